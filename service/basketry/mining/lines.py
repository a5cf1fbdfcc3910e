"""Baskets as flat (item, slot) pairs: the form in which whole baskets are copied and merged.

A basket occupies a slot, and 64 slots make a word. A word's tag holds a shift: each of its baskets
stands for 2 ** shift real ones, so a weighted count is a shifted popcount. In a shared search,
the tag also holds their segment.
Flat loops over lines have no branch per basket, which the processor could not predict.
"""

from typing import NamedTuple

import numpy as np

from basketry.mining.intrinsics import NARROW_LANES, carve
from basketry.mining.jit import Int64s, UInt32s, inline, signed, step
from basketry.mining.memory import allocate

WEIGHT_BITS = 32
SEGMENT_BIT = 6
TRIAL_BASKETS = signed(2048)
_GOLDEN = signed(-0x61C8864680B583EB)  # 2 ** 64 over the golden ratio


class Lines(NamedTuple):
    """A basket's lines are adjacent and hold no item twice; slots ascend."""

    items: UInt32s
    slots: UInt32s
    tags: Int64s


class MergeTable(NamedTuple):
    """Scratch for `merge_repeats`. The last four arrays have one entry per distinct basket."""

    buckets: UInt32s
    marks: Int64s
    signatures: Int64s
    weights: Int64s
    starts: UInt32s
    ends: UInt32s


def allocate_lines(lines: int, words: int) -> Lines:
    items, slots = allocate(2 * (lines + NARROW_LANES), np.uint32).reshape(2, -1)
    return Lines(items, slots, np.zeros(words + WEIGHT_BITS, np.int64))


def allocate_merge_table(words: int, width: int) -> MergeTable:
    baskets = 64 * (words + WEIGHT_BITS)
    signatures, weights = allocate(2 * baskets, np.int64).reshape(2, -1)
    starts, ends = allocate(2 * baskets, np.uint32).reshape(2, -1)
    buckets = allocate(4 * baskets, np.uint32)
    return MergeTable(buckets, np.empty(width, np.int64), signatures, weights, starts, ends)


@inline
def shift_of(tag: int) -> int:
    return tag & ((1 << SEGMENT_BIT) - 1)


@inline
def segment_of(tag: int) -> int:
    return tag >> SEGMENT_BIT


@inline
def first_lines(lines: Lines, count: int, words: int) -> Lines:
    return Lines(
        carve(lines.items, 0, count, np.uint32),
        carve(lines.slots, 0, count, np.uint32),
        carve(lines.tags, 0, words, np.int64),
    )


@step
def tally(lines: Lines, counts: Int64s) -> None:
    """Add each item's weighted frequency to `counts`."""
    items, slots, tags = lines
    shifts = 0
    for tag in tags:
        shifts |= shift_of(tag)
    if not shifts:  # the usual case, where no baskets were merged
        for item in items:
            counts[item] += 1
        return
    for line in range(len(items)):
        counts[items[line]] += 1 << shift_of(tags[np.uint32(slots[line] >> 6)])


@step
def count_pairs(lines: Lines) -> int:
    """How many pairs of lines share a basket."""
    pairs, earlier = 0, 0
    for line in range(1, len(lines.slots)):
        earlier = (earlier + 1) * (lines.slots[line] == lines.slots[line - 1])
        pairs += earlier
    return pairs


@step
def merge_repeats(lines: Lines, width: int, trial: int, table: MergeTable, out: Lines) -> Lines:
    """Merge equal baskets into `out`; or return `lines`, if the first `trial` hardly repeat.

    Items are below `width`, and tags hold no segment. A basket of weight 5 is written twice, with
    shifts 0 and 2.
    """
    distinct = _find_distinct(lines, width, trial, table)
    if distinct == 0:
        return lines
    count, slot = 0, 0
    weight_bits = 0
    for basket in range(distinct):
        weight_bits |= table.weights[basket]
    for shift in range(WEIGHT_BITS):
        if not weight_bits >> shift & 1:
            continue
        for basket in range(distinct):
            if table.weights[basket] >> shift & 1:
                for line in range(table.starts[basket], table.ends[basket]):
                    out.items[count] = lines.items[line]
                    out.slots[count] = slot
                    count += 1
                out.tags[slot >> 6] = shift
                slot += 1
        slot = (slot + 63) & ~63
    return first_lines(out, count, slot >> 6) if slot >> 6 < len(lines.tags) else lines


@inline
def _find_distinct(lines: Lines, width: int, trial: int, table: MergeTable) -> int:
    """Enter the distinct baskets in `table`, with their summed weights, and return their number.

    The table is probed linearly. A bucket holds a basket's number plus one, and there are at least
    two buckets for each slot. A basket's items come in any order, so its signature is a sum.
    Returns 0 if over three quarters of the first `trial` are distinct; a `trial` of 0 never stops.
    """
    items, slots, tags = lines
    mask = 127
    while mask < 128 * len(tags) - 1:
        mask = 2 * mask + 1
    for bucket in range(mask + 1):
        table.buckets[bucket] = 0
    for item in range(width):
        table.marks[item] = -1
    distinct, seen, end = 0, 0, 0
    while end < len(items):
        start, slot, signature = end, slots[end], 0
        while end < len(items) and slots[end] == slot:
            # Up to 64 items, the signature is the basket itself, and needs no second look.
            signature += 1 << items[end] if width <= 64 else scramble(items[end] + 1)
            end += 1
        bucket = scramble(signature) & mask
        while table.buckets[bucket]:
            basket = table.buckets[bucket] - 1
            if table.signatures[basket] == signature and (
                width <= 64 or _is_same_basket(items, start, end, table, basket)
            ):
                break
            bucket = (bucket + 1) & mask
        else:  # the probe reached an empty bucket, so the basket is new
            basket = distinct
            distinct += 1
            table.buckets[bucket] = distinct
            table.signatures[basket], table.weights[basket] = signature, 0
            table.starts[basket], table.ends[basket] = start, end
        table.weights[basket] += 1 << tags[slot >> 6]
        seen += 1
        if seen == trial and 4 * distinct > 3 * seen:
            return 0
    return distinct


@inline
def scramble(value: int) -> int:
    value = (value ^ value >> 32) * _GOLDEN
    value = (value ^ value >> 32) * _GOLDEN
    return value ^ value >> 32


@inline
def _is_same_basket(items: UInt32s, start: int, end: int, table: MergeTable, basket: int) -> bool:
    """Marks hold `start`, which differs for each basket, so they need no clearing."""
    other = signed(table.starts[basket])
    same = table.ends[basket] - other == end - start
    for line in range(start, end):
        table.marks[items[line]] = start
    for line in range(other, table.ends[basket]):
        same &= table.marks[items[line]] == start
    return bool(same)
