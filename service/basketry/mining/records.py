"""The search's compact output, and its expansion into sorted itemsets in Arrow's layout.

A record says: add `item` to the latest prefix of `size - 1` items; that set occurs `count` times,
and so does its union with any subset of the first `spares` perfect extensions. A perfect
extension is an item in every basket of a prefix. Its own record also makes it the next spare.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import comb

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
ITEM, COUNT, SIZE, SPARES = range(RECORD_WIDTH)
MAX_SPARES = 16  # further perfect extensions are searched like any item, so records stay small

LOWEST, HIGHEST = np.int32(-(2**31)), np.int32(2**31 - 1)
_CHUNK_ITEMS = 1 << 21

# [n, k]: how many subsets of at most k there are among n spares, and their total size
_SUBSETS = np.array([[comb(n, k) for k in range(MAX_SPARES + 1)] for n in range(MAX_SPARES + 1)])
_SUBSET_COUNTS = _SUBSETS.cumsum(axis=1)
_SUBSET_ITEMS = (_SUBSETS * np.arange(MAX_SPARES + 1)).cumsum(axis=1)


@dataclass(frozen=True)
class Chunk:
    """A run of records, with the prefix and the spares that earlier records left for it."""

    records: UInt32s
    sizes: Sizes
    prefix: UInt32s
    spares: UInt32s
    itemset_count: int
    item_count: int
    longest: int


@inline
def itemsets_in_record(size: int, spares: int, sizes: Sizes) -> int:
    return _SUBSET_COUNTS[spares, min(sizes.most - size, spares)] if size >= sizes.least else 0


def split_records(records: UInt32s, sizes: Sizes) -> Iterator[Chunk]:
    """Cut records into chunks that expand independently, each to a few megabytes."""
    prefix = np.zeros(sizes.most + 1, np.uint32)
    spares = np.zeros(MAX_SPARES + 1, np.uint32)
    while len(records):
        before = prefix[: records[0, SIZE]].copy(), spares.copy()
        taken, *extent = _measure_chunk(records, sizes, prefix, spares)
        yield Chunk(records[:taken], sizes, *before, *extent)
        records = records[taken:]


def expand(chunk: Chunk, labels: Int32s) -> Itemsets:
    """List a chunk's itemsets, writing `labels[item]` for each item."""
    out = Itemsets(
        allocate(chunk.itemset_count + 1, np.int32),
        allocate(chunk.item_count + NARROW_LANES, np.int32),
        allocate(chunk.itemset_count, np.int64),
    )
    stride = -(-chunk.longest // NARROW_LANES) * NARROW_LANES
    stack = allocate((chunk.longest + 1) * stride, np.int32)
    stack[:] = HIGHEST
    spares = labels[chunk.spares]
    _expand(chunk.records, chunk.sizes, chunk.prefix, spares, labels, stack, stride, out)
    return out._replace(labels=out.labels[: chunk.item_count])


@kernel
def _measure_chunk(
    records: UInt32s, sizes: Sizes, prefix: UInt32s, spares: UInt32s
) -> tuple[int, int, int, int]:
    taken, itemsets, items, longest = 0, 0, 0, 0
    while taken < len(records) and items < _CHUNK_ITEMS:
        size, spare_count = signed(records[taken, SIZE]), signed(records[taken, SPARES])
        prefix[size] = spares[spare_count] = records[taken, ITEM]
        room = min(sizes.most - size, spare_count)
        count = itemsets_in_record(size, spare_count, sizes)
        itemsets += count
        items += count * size + _SUBSET_ITEMS[spare_count, room]
        longest = max(longest, size + room)
        taken += 1
    return taken, itemsets, items, longest


@kernel
def _expand(
    records: UInt32s,
    sizes: Sizes,
    prefix: UInt32s,
    spares: Int32s,
    labels: Int32s,
    stack: Int32s,
    stride: int,
    out: Itemsets,
) -> None:
    """Row s of `stack` holds the latest set of s items, sorted and padded with HIGHEST."""
    for size in range(1, len(prefix)):
        _push(stack, stride, size, labels[prefix[size]], stack, size * stride)
    row, written = unsigned(0), 0
    out.offsets[0] = 0
    for record in range(len(records)):
        label, count = labels[records[record, ITEM]], records[record, COUNT]
        base, spare_count = signed(records[record, SIZE]), records[record, SPARES]
        spares[spare_count] = label
        if base < sizes.least:
            _push(stack, stride, base, label, stack, base * stride)
            continue
        # Counting in binary visits each subset after the one that lacks its lowest bit.
        subset = 0
        while subset < 1 << spare_count:
            size = base + popcount(subset)
            _push(stack, stride, size, label, out.labels, written)
            written += size
            out.counts[row] = count
            row += unsigned(1)
            out.offsets[row] = written
            subset += 1 if size < sizes.most else 1 << min(lowest_bit(subset), MAX_SPARES)
            label = spares[unsigned(min(lowest_bit(subset), MAX_SPARES))]


@inline
def _push(stack: Int32s, stride: int, size: int, label: np.int32, copy: Int32s, at: int) -> None:
    """Make row `size` from the row before it and `label`, and copy it to `copy[at:]`."""
    before, first = spread(LOWEST), 0
    while True:
        lanes = load(stack, (size - 1) * stride + first)
        merged = insert_sorted(before, lanes, label)
        store(stack, size * stride + first, merged)
        store(copy, at + first, merged)
        before, first = lanes, first + NARROW_LANES
        if first >= size:
            break
