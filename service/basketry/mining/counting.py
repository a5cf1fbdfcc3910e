"""Counts given candidates in baskets: AND and popcount, on a cache-sized tile at a time."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from basketry.mining.baskets import Baskets, Block
from basketry.mining.intrinsics import WIDE_LANES, load, popcount, read_shared, spread, store, total
from basketry.mining.itemsets import Itemsets, sizes_of, take
from basketry.mining.jit import Int32s, Int64s, UInt32s, kernel, unsigned
from basketry.mining.memory import allocate
from basketry.runtime.threads import Threads

_TILE_CELLS = 1 << 19  # with fewer, many items leave each candidate too few words to count
_MOST_WORDS = 128


@dataclass(frozen=True)
class Candidates:
    """Itemsets in an order where neighbours share prefixes, with tile rows in place of ordinals."""

    order: Int64s
    offsets: Int32s
    rows: UInt32s
    row_of_code: UInt32s  # items in no candidate share the last row
    row_count: int
    longest: int


def prepare_candidates(itemsets: Itemsets, ordinals: Int32s) -> Candidates:
    """`ordinals[code]` is each item's ordinal."""
    buffers = [None, pa.py_buffer(itemsets.offsets * np.int64(4)), pa.py_buffer(itemsets.ordinals)]
    spellings = pa.Array.from_buffers(pa.large_binary(), len(itemsets.counts), buffers)
    order = np.from_dlpack(pc.sort_indices(spellings)).astype(np.int64)
    ordered = take(itemsets, order)
    used = np.unique(ordered.ordinals)
    row_of_code = np.where(np.isin(ordinals, used), np.searchsorted(used, ordinals), len(used))
    rows = np.searchsorted(used, ordered.ordinals).astype(np.uint32)
    longest = int(sizes_of(itemsets).max(initial=0))
    return Candidates(
        order, ordered.offsets, rows, row_of_code.astype(np.uint32), len(used) + 1, longest
    )


def count(
    baskets: Baskets,
    candidates: Candidates,
    threads: Threads,
    is_skipped: NDArray[np.bool_] | None = None,
) -> Int64s:
    """Each candidate's frequency, in the order in which they were given; 0 for a skipped one."""
    wanted = (
        np.arange(len(candidates.order))
        if is_skipped is None
        else np.flatnonzero(~is_skipped[candidates.order])
    )
    words = min(
        _TILE_CELLS // candidates.row_count, _MOST_WORDS, baskets.basket_count // 64 + WIDE_LANES
    )
    words = max(words // WIDE_LANES, 1) * WIDE_LANES
    tiles = [
        block.between(first, first + 64 * words)
        for block in baskets.blocks
        for first in range(0, block.basket_count, 64 * words)
    ]

    def count_share(share: list[Block]) -> Int64s:
        counts = np.zeros(len(candidates.order), np.int64)
        vectors = allocate(candidates.row_count * words, np.int64)
        prefixes = allocate((candidates.longest + 1) * words, np.int64)
        prefixes[:words] = -1
        for tile in share:
            _fill_tile(tile.offsets, tile.codes, candidates.row_of_code, words, vectors)
            _count_tile(
                candidates.offsets,
                candidates.rows,
                wanted,
                vectors,
                words,
                prefixes,
                counts,
                threads.stop,
            )
        return counts

    counts = np.empty(len(candidates.order), np.int64)
    counts[candidates.order] = np.sum(threads.map(count_share, threads.deal(tiles)), axis=0)
    return counts


@kernel
def _fill_tile(
    offsets: Int64s, codes: UInt32s, row_of_code: UInt32s, words: int, vectors: Int64s
) -> None:
    for cell in range(len(vectors)):
        vectors[cell] = 0
    for basket in range(len(offsets) - 1):
        word, bit = basket >> 6, 1 << (basket & 63)
        for line in range(unsigned(offsets[basket]), unsigned(offsets[basket + 1])):
            vectors[unsigned(row_of_code[codes[line]] * words + word)] |= bit


@kernel
def _count_tile(
    offsets: Int32s,
    rows: UInt32s,
    wanted: Int64s,
    vectors: Int64s,
    words: int,
    prefixes: Int64s,
    counts: Int64s,
    stop: Int64s,
) -> None:
    """Row d of `prefixes` is the AND of the previous candidate's first d items."""
    previous, known = 0, 0
    for candidate in wanted:
        if read_shared(stop, 0):
            return
        start = offsets[candidate]
        last, shared = offsets[candidate + 1] - start - 1, 0
        while shared < min(known, last) and rows[previous + shared] == rows[start + shared]:
            shared += 1
        for depth in range(shared, last):
            vector = rows[start + depth] * words
            for word in range(0, words, WIDE_LANES):
                both = load(prefixes, depth * words + word) & load(vectors, vector + word)
                store(prefixes, (depth + 1) * words + word, both)
        vector, found = rows[start + last] * words, spread(0)
        for word in range(0, words, WIDE_LANES):
            found = found + popcount(
                load(prefixes, last * words + word) & load(vectors, vector + word)
            )
        counts[candidate] += total(found)
        previous, known = start, last
