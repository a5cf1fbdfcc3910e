"""The search's compact output, and its expansion into sorted itemsets in Arrow's layout.

A record says: add `item` to the latest prefix of `size - 1` items; that set occurs `count` times,
and so does its union with any subset of the first `perfect` perfect extensions. A perfect
extension is an item in every basket of a prefix. It has a record too, whose `perfect` is the place
that it takes in the list of perfect extensions.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, comb

import numpy as np

from basketry.mining.intrinsics import (
    NARROW_LANES,
    insert_sorted,
    load,
    lowest_bit,
    popcount,
    spread,
    store,
)
from basketry.mining.itemsets import Itemsets
from basketry.mining.jit import Int32s, UInt32s, inline, kernel, signed, unsigned
from basketry.mining.memory import allocate
from basketry.mining.spec import Sizes

RECORD_WIDTH = 4
ITEM, COUNT, SIZE, PERFECT = range(RECORD_WIDTH)
MAX_PERFECT = 16  # further perfect extensions are searched like any item, so records stay small

LOWEST, HIGHEST = np.int32(-(2**31)), np.int32(2**31 - 1)
_CHUNK_ITEMS = 1 << 21

# [n, k]: how many subsets of at most k there are among n perfect extensions, and their total size
_SUBSETS = np.array([[comb(n, k) for k in range(MAX_PERFECT + 1)] for n in range(MAX_PERFECT + 1)])
_SUBSET_COUNTS = _SUBSETS.cumsum(axis=1)
_SUBSET_ITEMS = (_SUBSETS * np.arange(MAX_PERFECT + 1)).cumsum(axis=1)


@dataclass(frozen=True)
class Chunk:
    """A run of records, with the prefix and the perfect extensions that earlier records left."""

    records: UInt32s
    sizes: Sizes
    prefix: UInt32s
    perfect: UInt32s
    itemset_count: int
    item_count: int
    longest: int


@inline
def itemsets_in_record(size: int, perfect: int, sizes: Sizes) -> int:
    return _SUBSET_COUNTS[perfect, min(sizes.most - size, perfect)] if size >= sizes.least else 0


def split_records(records: UInt32s, sizes: Sizes) -> Iterator[Chunk]:
    """Cut records into chunks that expand independently, each to a few megabytes."""
    prefix = np.zeros(sizes.most + 1, np.uint32)
    perfect = np.zeros(MAX_PERFECT + 1, np.uint32)
    while len(records):
        before = prefix[: records[0, SIZE]].copy(), perfect.copy()
        taken, *extent = _measure_chunk(records, sizes, prefix, perfect)
        yield Chunk(records[:taken], sizes, *before, *extent)
        records = records[taken:]


def expand(chunk: Chunk, ordinals: Int32s) -> Itemsets:
    """List a chunk's itemsets, writing `ordinals[item]` for each item."""
    out = Itemsets(
        allocate(chunk.itemset_count + 1, np.int32),
        allocate(chunk.item_count + NARROW_LANES, np.int32),
        allocate(chunk.itemset_count, np.int64),
    )
    stride = ceil(chunk.longest / NARROW_LANES) * NARROW_LANES
    stack = allocate((chunk.longest + 1) * stride, np.int32)
    stack[:] = HIGHEST
    perfect = ordinals[chunk.perfect]
    _expand(chunk.records, chunk.sizes, chunk.prefix, perfect, ordinals, stack, stride, out)
    return out._replace(ordinals=out.ordinals[: chunk.item_count])


def compile_expansion() -> None:
    (chunk,) = split_records(np.array([[0, 1, 1, 0]], np.uint32), Sizes(1, 1))
    expand(chunk, np.zeros(1, np.int32))


@kernel
def _measure_chunk(
    records: UInt32s, sizes: Sizes, prefix: UInt32s, perfect: UInt32s
) -> tuple[int, int, int, int]:
    taken, itemsets, items, longest = 0, 0, 0, 0
    while taken < len(records) and items < _CHUNK_ITEMS:
        size, perfect_count = signed(records[taken, SIZE]), signed(records[taken, PERFECT])
        prefix[size] = perfect[perfect_count] = records[taken, ITEM]
        room = min(sizes.most - size, perfect_count)
        count = itemsets_in_record(size, perfect_count, sizes)
        itemsets += count
        items += count * size + _SUBSET_ITEMS[perfect_count, room]
        longest = max(longest, size + room)
        taken += 1
    return taken, itemsets, items, longest


@kernel
def _expand(
    records: UInt32s,
    sizes: Sizes,
    prefix: UInt32s,
    perfect: Int32s,
    ordinals: Int32s,
    stack: Int32s,
    stride: int,
    out: Itemsets,
) -> None:
    """Row s of `stack` holds the latest set of s items, sorted and padded with HIGHEST."""
    for size in range(1, len(prefix)):
        _push(stack, stride, size, ordinals[prefix[size]], stack, size * stride)
    row, written = unsigned(0), 0
    out.offsets[0] = 0
    for record in range(len(records)):
        ordinal, count = ordinals[records[record, ITEM]], records[record, COUNT]
        base, perfect_count = signed(records[record, SIZE]), records[record, PERFECT]
        perfect[perfect_count] = ordinal
        if base < sizes.least:
            _push(stack, stride, base, ordinal, stack, base * stride)
            continue
        # Counting in binary visits each subset after the one that lacks its lowest bit.
        subset = 0
        while subset < 1 << perfect_count:
            size = base + popcount(subset)
            _push(stack, stride, size, ordinal, out.ordinals, written)
            written += size
            out.counts[row] = count
            row += unsigned(1)
            out.offsets[row] = written
            subset += 1 if size < sizes.most else 1 << min(lowest_bit(subset), MAX_PERFECT)
            ordinal = perfect[unsigned(min(lowest_bit(subset), MAX_PERFECT))]


@inline
def _push(stack: Int32s, stride: int, size: int, ordinal: np.int32, copy: Int32s, at: int) -> None:
    """Make row `size` from the row before it and `ordinal`, and copy it to `copy[at:]`."""
    before, first = spread(LOWEST), 0
    while True:
        lanes = load(stack, (size - 1) * stride + first)
        merged = insert_sorted(before, lanes, ordinal)
        store(stack, size * stride + first, merged)
        store(copy, at + first, merged)
        before, first = lanes, first + NARROW_LANES
        if first >= size:
            break
