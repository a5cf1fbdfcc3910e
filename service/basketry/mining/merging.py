"""LCM's database reduction for BITS: merges equal baskets, where a deep search will repay that.

The fewer columns are left, the more baskets agree in all of them. Only the first `keys` columns
need agree. The others are witnesses of closed sets, of which only one thing is ever asked: whether
they are in all of some baskets. So a merged basket has those that all its parts have.
"""

from typing import NamedTuple

import numpy as np

from basketry.mining.intrinsics import lowest_bit
from basketry.mining.jit import Int64s, UInt32s, inline, signed, step, unsigned
from basketry.mining.lines import WEIGHT_BITS, scramble, shift_of
from basketry.mining.memory import allocate
from basketry.mining.projection import BITS, Projection, bits, header, lay_out

# These three are fitted to timings.
_LEAST_WORDS = 64
_LEAST_DEPTH = 6
_KEYS_BETWEEN_TRIES = 4
_MOST_DISTINCT = 1 << 16


class MergeScratch(NamedTuple):
    square: Int64s  # 64 by 64 bits
    buckets: UInt32s
    baskets: Int64s  # a bit for each column
    weights: Int64s


def allocate_merge_scratch(words: int) -> MergeScratch:
    most = min(_MOST_DISTINCT, 32 * words) + 64
    baskets, weights = allocate(2 * most, np.int64).reshape(2, -1)
    return MergeScratch(np.empty(64, np.int64), allocate(4 * most, np.uint32), baskets, weights)


@inline
def may_merge_equal(projection: Projection, keys: int) -> bool:
    is_narrower = not projection.tried or keys <= projection.tried - _KEYS_BETWEEN_TRIES
    return bool(projection.words >= _LEAST_WORDS and projection.width <= 64 and is_narrower)


@step
def merge_equal(
    arena: Int64s, projection: Projection, keys: int, count: int, floor: int, scratch: MergeScratch
) -> None:
    """Merge the `count` baskets, all of one segment, if that saves over a quarter of the words."""
    counts, expected = header(arena, projection).counts, float(count)
    for column in range(min(keys, _LEAST_DEPTH)):  # as if the commonest were independent
        expected *= counts[column] / count
    if keys < _LEAST_DEPTH or expected < floor:
        return
    projection.tried = keys
    distinct = _find_distinct(arena, projection, keys, scratch)
    words, weight_bits = 0, 0
    for basket in range(distinct):
        weight_bits |= scratch.weights[basket]
    for shift in range(WEIGHT_BITS):
        if weight_bits >> shift & 1:
            slots = 0
            for basket in range(distinct):
                slots += scratch.weights[basket] >> shift & 1
            words += (slots + 63) >> 6
    if distinct and 4 * words < 3 * projection.words:
        last_pivot = projection.last_pivot
        lay_out(projection, BITS, projection.width, words, signed(0))
        projection.last_pivot = last_pivot
        _write(arena, projection, distinct, weight_bits, scratch)


@inline
def _find_distinct(arena: Int64s, projection: Projection, keys: int, scratch: MergeScratch) -> int:
    """Enter the distinct baskets in `scratch`, and return their number, or 0 if too many differ.

    Transposing a row of the matrix gives its 64 baskets, each an integer with a bit per column.
    They are hashed on their key bits; a bucket holds a basket's number plus one. The limit is
    tested once per row, so the arrays have room for 64 baskets beyond it.
    """
    (matrix, tags), (square, buckets, baskets, weights) = bits(arena, projection), scratch
    most, mask = min(len(baskets) - 64, 32 * projection.words), 127
    while mask < 2 * most - 1:
        mask = 2 * mask + 1
    for bucket in range(mask + 1):
        buckets[bucket] = 0
    distinct, key_bits = 0, signed(-1) if keys == 64 else (1 << keys) - 1
    for word in range(projection.words):
        present, weight = 0, 1 << shift_of(tags[word])
        for column in range(64):
            square[column] = (
                matrix[unsigned(word * projection.width + column)]
                if column < projection.width
                else 0
            )
            present |= square[column] if column < keys else 0
        _transpose(square)
        while present:  # a basket without a key column is dropped, as no pivot can select it
            basket = square[unsigned(lowest_bit(present))]
            present &= present - 1
            bucket = scramble(basket & key_bits) & mask
            while buckets[bucket] and (baskets[buckets[bucket] - 1] ^ basket) & key_bits:
                bucket = (bucket + 1) & mask
            if not buckets[bucket]:
                baskets[distinct], weights[distinct] = basket, 0
                distinct += 1
                buckets[bucket] = distinct
            baskets[buckets[bucket] - 1] &= basket  # keeps the witnesses that all parts have
            weights[buckets[bucket] - 1] += weight
        if distinct > most:
            return 0
    return distinct


@inline
def _write(
    arena: Int64s, projection: Projection, distinct: int, weight_bits: int, scratch: MergeScratch
) -> None:
    """Write the distinct baskets back as rows. One of weight 5 goes twice, with shifts 0 and 2."""
    (matrix, tags), square, word = bits(arena, projection), scratch.square, 0
    for shift in range(WEIGHT_BITS):
        basket = 0 if weight_bits >> shift & 1 else distinct
        while basket < distinct:
            filled = 0
            while basket < distinct and filled < 64:
                square[filled] = scratch.baskets[basket]
                filled += scratch.weights[basket] >> shift & 1
                basket += 1
            if filled:
                for slot in range(filled, 64):
                    square[slot] = 0
                _transpose(square)
                for column in range(projection.width):
                    matrix[unsigned(word * projection.width + column)] = square[column]
                tags[word] = shift
                word += 1


@step
def _transpose(square: Int64s) -> None:
    """Bit j of word i becomes bit i of word j: swap the off-diagonal halves, then their halves."""
    size, mask = 32, signed(0xFFFFFFFF)
    while size:
        for first in range(0, 64, 2 * size):
            for row in range(unsigned(first), unsigned(first + size)):
                other = row + unsigned(size)
                swapped = (square[row] >> size ^ square[other]) & mask
                square[row] ^= swapped << size
                square[other] ^= swapped
        size >>= 1
        mask ^= mask << size
