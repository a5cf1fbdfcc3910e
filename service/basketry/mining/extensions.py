"""The two steps from a projection and a pivot to the next one: count the columns, then descend.

A pivot is extended only by the columns before it, so each itemset is reached once. BITS are counted
by intersecting tidsets, as in Eclat, and LISTS by tallying the pivot's baskets, as in LCM.
"""

from typing import NamedTuple

import numpy as np

from basketry.mining.intrinsics import (
    NARROW_LANES,
    WIDE_LANES,
    at_least,
    load,
    lowest_bit,
    popcount,
    prefetch,
    spread,
    store,
)
from basketry.mining.jit import Int64s, UInt32s, inline, signed, step, unsigned
from basketry.mining.lines import (
    TRIAL_BASKETS,
    Lines,
    MergeTable,
    allocate_lines,
    allocate_merge_table,
    count_pairs,
    first_lines,
    merge_repeats,
    shift_of,
    tally,
)
from basketry.mining.projection import (
    BITS,
    Projection,
    bits,
    choose_form,
    fill_bits,
    fill_lists,
    header,
    lay_out,
    lists,
)

_TILE_ROWS = 64  # rows whose cache lines stay near while their columns are swept
_FETCH_AHEAD = 24  # occurrences; their baskets lie far apart in a large projection
_FEW_WORDS = 4  # no projection this short is worth merging, or listing


class Extensions(NamedTuple):
    """The columns that are frequent together with the pivot, and how often."""

    columns: Int64s
    counts: Int64s


class BitScratch(NamedTuple):
    """The rows in which the pivot's word is not zero: where they start, that word, its tag."""

    starts: Int64s
    masks: Int64s
    tags: Int64s
    totals: Int64s


class ListScratch(NamedTuple):
    projected: Lines
    merged: Lines
    table: MergeTable
    totals: Int64s  # all zero between steps
    renamed: UInt32s  # all zero between steps
    cursors: Int64s


def allocate_bit_scratch(width: int, words: int) -> BitScratch:
    starts, masks, tags = np.empty((3, words + 1), np.int64)
    return BitScratch(starts, masks, tags, np.empty(width + WIDE_LANES, np.int64))


def allocate_list_scratch(width: int, words: int, lines: int) -> ListScratch:
    return ListScratch(
        allocate_lines(lines, words),
        allocate_lines(lines, words),
        allocate_merge_table(words, width),
        np.zeros(width + WIDE_LANES, np.int64),
        np.zeros(width, np.uint32),
        np.empty(width, np.int64),
    )


@inline
def _pick_frequent(totals: Int64s, columns: int, min_count: int, out: Extensions) -> int:
    found = 0
    for first in range(0, columns, WIDE_LANES):
        passed = at_least(load(totals, first), spread(min_count))
        passed &= (1 << min(columns - first, WIDE_LANES)) - 1
        while passed:
            column = unsigned(first + lowest_bit(passed))
            out.columns[found], out.counts[found] = column, totals[column]
            found += 1
            passed &= passed - 1
    return found


@inline
def select_rows(cells: Int64s, projection: Projection, scratch: BitScratch) -> int:
    """List the rows of a BITS projection with a non-zero pivot word; return their number."""
    matrix, tags = bits(cells, projection)
    rows, width, pivot = 0, projection.width, projection.pivot
    for word in range(projection.words):
        mask, row = matrix[unsigned(word * width + pivot)], unsigned(rows)
        scratch.starts[row], scratch.masks[row] = word * width, mask
        scratch.tags[row] = tags[word]
        rows += mask != 0
    return rows


@inline
def count_bits(
    cells: Int64s,
    projection: Projection,
    rows: int,
    columns: int,
    min_count: int,
    scratch: BitScratch,
    out: Extensions,
) -> int:
    """Find which of the first `columns` are frequent in the selected rows; return their number."""
    matrix = bits(cells, projection).matrix
    shift_bits = spread(shift_of(signed(-1)))  # the bits of a tag that hold its shift
    for tile in range(0, rows, _TILE_ROWS):
        for first in range(0, columns, WIDE_LANES):
            total = load(scratch.totals, first) if tile else spread(0)
            for row in range(unsigned(tile), unsigned(min(tile + _TILE_ROWS, rows))):
                both = load(matrix, scratch.starts[row] + first) & spread(scratch.masks[row])
                total = total + (popcount(both) << (spread(scratch.tags[row]) & shift_bits))
            store(scratch.totals, first, total)
    return _pick_frequent(scratch.totals, columns, min_count, out) if rows else 0


@inline
def descend_bits(
    cells: Int64s,
    projection: Projection,
    scratch: BitScratch,
    columns: Int64s,
    arena: Int64s,
    child: Projection,
) -> None:
    """Fill `child`, already laid out as BITS, from the rows that `count_bits` left."""
    source = bits(cells, projection).matrix
    target, tags = bits(arena, child)
    rows, width = child.words, child.width
    for row in range(rows):
        tags[row] = scratch.tags[row]
    for tile in range(0, rows, _TILE_ROWS):
        for column in range(width):
            cell, origin = tile * width + column, columns[column]
            for row in range(unsigned(tile), unsigned(min(tile + _TILE_ROWS, rows))):
                word = source[unsigned(scratch.starts[row] + origin)]
                target[unsigned(cell)] = word & scratch.masks[row]
                cell += width


@step
def count_lists(
    cells: Int64s,
    projection: Projection,
    columns: int,
    min_count: int,
    scratch: ListScratch,
    out: Extensions,
) -> tuple[int, Lines]:
    """Like `count_bits` for a LISTS projection. Also returns the pivot's baskets."""
    lines, totals = _project(cells, projection, projection.pivot, scratch.projected), scratch.totals
    tally(lines, totals)
    if columns <= WIDE_LANES * len(lines.items):
        found = _pick_frequent(totals, columns, min_count, out)
        for column in range(columns):
            totals[column] = 0
        return found, lines
    found = 0
    for column in lines.items:
        out.columns[found], out.counts[found] = column, totals[column]
        found += totals[column] >= min_count
        totals[column] = 0
    return found, lines


@inline
def _project(cells: Int64s, projection: Projection, pivot: int, out: Lines) -> Lines:
    """Copy what precedes the pivot in each of its baskets; if `whole`, the entire baskets."""
    bounds, slots, positions, starts, columns = lists(cells, projection)
    tags = header(cells, projection).tags
    count, slot, tag = 0, 0, 0
    for occurrence in range(unsigned(bounds[pivot]), unsigned(bounds[pivot + 1])):
        ahead = unsigned(min(signed(occurrence) + _FETCH_AHEAD, len(slots) - 1))
        prefetch(starts, slots[ahead])
        prefetch(columns, positions[ahead])
        source = slots[occurrence]
        if tags[np.uint32(source >> 6)] != tag:
            tag, slot = tags[np.uint32(source >> 6)], (slot + 63) & ~63
        out.tags[unsigned(slot >> 6)] = tag
        start = signed(starts[source])
        length, copied = positions[occurrence] - start, 0
        while True:
            store(out.items, count + copied, load(columns, start + copied))
            store(out.slots, count + copied, spread(np.uint32(slot)))
            copied += NARROW_LANES
            if copied >= length:
                break
        count += length
        slot += length > 0
    return first_lines(out, count, (slot + 63) >> 6)


@step
def narrow(
    lines: Lines, kept: Extensions, scratch: ListScratch, child: Projection, may_merge: bool
) -> Lines:
    """Keep only the lines of the `kept` columns, renumbered, and lay `child` out for them."""
    width, renamed = len(kept.columns), scratch.renamed
    for column in range(width):
        renamed[kept.columns[column]] = column + 1
    count = 0
    for line in range(len(lines.items)):
        name = renamed[lines.items[line]]
        lines.items[unsigned(count)], lines.slots[unsigned(count)] = name - 1, lines.slots[line]
        count += name != 0
    for column in range(width):
        renamed[kept.columns[column]] = 0
    lines, form = first_lines(lines, count, len(lines.tags)), BITS
    # A dense projection is searched deeply, so that fewer words repay the merging.
    is_dense = width >= 8 and 4 * count > 64 * len(lines.tags) * width
    if may_merge and is_dense and len(lines.tags) > _FEW_WORDS:
        lines = merge_repeats(lines, width, TRIAL_BASKETS, scratch.table, scratch.merged)
    if len(lines.tags) > _FEW_WORDS:
        form = choose_form(kept.counts, len(lines.tags), len(lines.items), count_pairs(lines))
    lay_out(child, form, width, len(lines.tags), len(lines.items))
    return lines


@step
def descend_lists(lines: Lines, scratch: ListScratch, arena: Int64s, child: Projection) -> None:
    """Fill `child` from the lines that `narrow` returned."""
    tags, origin = header(arena, child).tags, signed(0)
    for word in range(child.words):
        tags[word] = lines.tags[word]
    if child.form == BITS:
        fill_bits(arena, child, lines, origin)
        return
    bounds = lists(arena, child).bounds
    for column in range(len(bounds)):
        bounds[column] = 0
    for column in lines.items:
        bounds[column + 1] += 1
    for column in range(child.width):
        bounds[column + 1] += bounds[column]
    fill_lists(arena, child, lines, origin, origin, bounds, scratch.cursors)
