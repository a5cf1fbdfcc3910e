"""Closes the gaps that a pivot leaves in the words of the BITS projection below it."""

from basketry.mining.extensions import BitScratch
from basketry.mining.intrinsics import WIDE_LANES, extract, has_quick_extract, popcount
from basketry.mining.jit import Int64s, inline, signed, step, unsigned
from basketry.mining.projection import Projection, bits

# Fitted to timings. Costs are in cycles.
_LEAST_ROWS = 8
_VISIT_COST = 4  # of a row, for each pivot


@inline
def words_without_gaps(scratch: BitScratch, rows: int, counts: Int64s) -> int:
    """How many words the selected rows would fill; or 0, unless that repays closing the gaps."""
    if rows < _LEAST_ROWS:
        return 0
    slot = 0
    for row in range(rows):
        slot = _first_slot(scratch, row, slot) + popcount(scratch.masks[row])
    words, saved = (slot + 63) >> 6, 0
    for column in range(len(counts)):
        visited = min(rows, counts[column]) - min(words, counts[column])
        saved += _VISIT_COST * (rows - words) + visited * column // WIDE_LANES
    cost = len(counts) * (rows if has_quick_extract() else 2 * slot)
    return words if saved > cost else 0


@step
def descend_without_gaps(
    source: Int64s,
    scratch: BitScratch,
    rows: int,
    columns: Int64s,
    arena: Int64s,
    child: Projection,
) -> None:
    """Like `descend_bits`, for a child that has `words_without_gaps`."""
    (target, tags), width, slot = bits(arena, child), len(columns), 0
    for cell in range(len(target)):
        target[cell] = 0
    for row in range(rows):
        start, mask = scratch.starts[row], scratch.masks[row]
        slot = _first_slot(scratch, row, slot)
        if not mask:
            continue
        last_slot = slot + popcount(mask) - 1
        tags[unsigned(slot >> 6)] = tags[unsigned(last_slot >> 6)] = scratch.tags[row]
        low, shift = (slot >> 6) * width, slot & 63
        high = min(low + width, (child.words - 1) * width)  # the last word never overflows
        for column in range(width):
            gapless = extract(source[unsigned(start + columns[column])], mask)
            target[unsigned(low + column)] |= gapless << shift
            # This takes two shifts because a single shift by 64 is undefined.
            carried = unsigned(gapless) >> unsigned(1) >> unsigned(63 - shift)
            target[unsigned(high + column)] |= signed(carried)
        slot += popcount(mask)


@inline
def _first_slot(scratch: BitScratch, row: int, free: int) -> int:
    """Baskets with different tags cannot share a word."""
    is_new = row > 0 and scratch.tags[unsigned(row)] != scratch.tags[unsigned(row - 1)]
    return (free + 63) & ~63 if is_new else free
