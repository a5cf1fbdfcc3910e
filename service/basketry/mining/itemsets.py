"""Lists of itemsets with their counts, in Arrow's layout, and an index over them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from basketry.mining.jit import Int32s, Int64s, inline, kernel, signed, unsigned
from basketry.mining.lines import scramble
from basketry.mining.memory import allocate
from basketry.runtime.memory_watch import WATCH

_MAX_ORDINALS = 2**31 - 1


class TooManyResults(Exception):
    """More patterns qualify than may be held. The caller knows what to tell the user."""


class Itemsets(NamedTuple):
    """Itemset i is ordinals[offsets[i]:offsets[i + 1]], ascending. Ordinals sort like items."""

    offsets: Int32s
    ordinals: Int32s
    counts: Int64s


class Index(NamedTuple):
    """An open-addressing table of row numbers, each plus one."""

    itemsets: Itemsets
    buckets: Int32s


def no_itemsets() -> Itemsets:
    return Itemsets(np.zeros(1, np.int32), np.zeros(0, np.int32), np.zeros(0, np.int64))


def from_matrix(rows: Int32s, counts: Int64s) -> Itemsets:
    """Make a list from itemsets of one size, given as a row each."""
    if rows.size > _MAX_ORDINALS:
        raise TooManyResults
    return Itemsets(np.arange(len(rows) + 1, dtype=np.int32) * rows.shape[1], rows.ravel(), counts)


def sizes_of(itemsets: Itemsets) -> Int64s:
    sizes = allocate(len(itemsets.counts), np.int64)
    np.subtract(itemsets.offsets[1:], itemsets.offsets[:-1], out=sizes)
    return sizes


def count_rows(chunks: Sequence[Itemsets]) -> int:
    return sum(len(chunk.counts) for chunk in chunks)


def concatenate(chunks: Sequence[Itemsets]) -> Itemsets:
    if len(chunks) < 2:
        return chunks[0] if chunks else no_itemsets()
    WATCH.require_room(sum(array.nbytes for chunk in chunks for array in chunk))
    offsets, length = [chunks[0].offsets[:1]], 0
    for chunk in chunks:
        if length + len(chunk.ordinals) > _MAX_ORDINALS:
            raise TooManyResults
        offsets.append(chunk.offsets[1:] + length)
        length += len(chunk.ordinals)
    ordinals, counts = [chunk.ordinals for chunk in chunks], [chunk.counts for chunk in chunks]
    return Itemsets(np.concatenate(offsets), np.concatenate(ordinals), np.concatenate(counts))


def take(itemsets: Itemsets, rows: Int64s) -> Itemsets:
    ends = np.cumsum(itemsets.offsets[rows + 1] - itemsets.offsets[rows], dtype=np.int64)
    if len(ends) and ends[-1] > _MAX_ORDINALS:
        raise TooManyResults
    offsets = np.concatenate([[0], ends]).astype(np.int32)
    out = Itemsets(offsets, allocate(offsets[-1], np.int32), itemsets.counts[rows])
    _copy_rows(itemsets, rows, out)
    return out


def keep(itemsets: Itemsets, wanted: NDArray[np.bool_]) -> Itemsets:
    return itemsets if wanted.all() else take(itemsets, np.flatnonzero(wanted))


def build_index(itemsets: Itemsets) -> Index:
    """Of equal itemsets, the first is the one that is found."""
    buckets = 2 ** (len(itemsets.counts).bit_length() + 1)  # so the table is under half full
    index = Index(itemsets, np.zeros(buckets, np.int32))
    _fill_index(index)
    return index


def distinct(itemsets: Itemsets) -> Itemsets:
    return keep(itemsets, find(build_index(itemsets), itemsets) == np.arange(len(itemsets.counts)))


def find(index: Index, wanted: Itemsets) -> Int64s:
    """The row of each wanted itemset, or -1."""
    rows = np.empty(len(wanted.counts), np.int64)
    _find_all(index, wanted, rows)
    return rows


@inline
def look_up(index: Index, ordinals: Int32s, start: int, end: int) -> int:
    """The row of the itemset `ordinals[start:end]`, or -1."""
    return signed(index.buckets[_find_bucket(index, ordinals, start, end)]) - 1


@inline
def _find_bucket(index: Index, ordinals: Int32s, start: int, end: int) -> int:
    """The bucket that holds the itemset, or else the empty one where it belongs."""
    (offsets, held, _), buckets = index
    digest = 0
    for at in range(unsigned(start), unsigned(end)):
        digest = digest * 0x100000001B3 + ordinals[at] + 1
    bucket = scramble(digest) & (len(buckets) - 1)
    while buckets[unsigned(bucket)]:
        row = unsigned(buckets[unsigned(bucket)] - 1)
        same, first = 0, signed(offsets[row])
        if offsets[signed(row) + 1] - first == end - start:
            while (
                same < end - start
                and held[unsigned(first + same)] == ordinals[unsigned(start + same)]
            ):
                same += 1
            if same == end - start:
                break
        bucket = (bucket + 1) & (len(buckets) - 1)
    return bucket


@kernel
def _fill_index(index: Index) -> None:
    (offsets, ordinals, counts), buckets = index
    for row in range(len(counts)):
        bucket = _find_bucket(index, ordinals, signed(offsets[row]), signed(offsets[row + 1]))
        buckets[bucket] = buckets[bucket] or row + 1


@kernel
def _find_all(index: Index, wanted: Itemsets, rows: Int64s) -> None:
    offsets, ordinals, _ = wanted
    for row in range(len(rows)):
        rows[row] = look_up(index, ordinals, signed(offsets[row]), signed(offsets[row + 1]))


@kernel
def _copy_rows(itemsets: Itemsets, rows: Int64s, out: Itemsets) -> None:
    written = 0
    for row in rows:
        for at in range(unsigned(itemsets.offsets[row]), unsigned(itemsets.offsets[row + 1])):
            out.ordinals[unsigned(written)] = itemsets.ordinals[at]
            written += 1
