"""A projection, or conditional database: a prefix's baskets, cut down to its frequent extensions.

Each extension is a column. A projection is a block of int64 cells: the columns' items, their
counts, the words' tags, then a body in one of three forms.

- BITS: Eclat's tidsets as bit vectors, in a matrix with a row per word. One vector instruction
  serves eight columns, and rows where the pivot column is zero are skipped.
- LISTS: for sparse data, baskets sorted by column and each column's occurrences in them, as in LCM.
- LEAVES: no body, because no column can be extended.

A thread stacks its blocks in an arena. A child starts at its parent's `end`, where it overwrites
its finished sibling, so nothing is freed. Places are cell numbers, and hold when the arena moves.
"""

from typing import Any, NamedTuple

import numpy as np

from basketry.mining.intrinsics import NARROW_LANES, WIDE_LANES, carve
from basketry.mining.jit import Int64s, UInt32s, inline, signed, step, unsigned
from basketry.mining.lines import Lines

LEAVES, BITS, LISTS = range(3)

Projection = Any  # one record of PROJECTION
PROJECTION = np.dtype(
    [
        ("form", np.int64),
        ("width", np.int64),  # columns
        ("words", np.int64),
        ("lines", np.int64),
        ("start", np.int64),  # first cell of the block
        ("end", np.int64),
        ("pivot", np.int64),  # the next column to visit
        ("last_pivot", np.int64),
        ("perfect", np.int64),  # perfect extensions of the prefix
        ("claimable", np.int64),  # of the root: how many columns may be pivots
        ("tried", np.int64),  # how many key columns there were at the last try to merge baskets
        # Only for closed and maximal sets:
        ("whole", np.int64),  # whether pivots are counted against all columns
        ("size", np.int64),  # of the prefix
        ("bundle", np.int64),  # how many leading columns are frequent all together
        ("bundle_count", np.int64),
    ],
    align=True,
)


class Header(NamedTuple):
    items: Int64s
    counts: Int64s
    tags: Int64s


class Bits(NamedTuple):
    matrix: Int64s  # row after row, each of `width` cells
    tags: Int64s


class Lists(NamedTuple):
    bounds: Int64s  # column c occurs at bounds[c]:bounds[c + 1] of `slots` and `positions`
    slots: UInt32s
    positions: UInt32s  # where in `columns`; in a `whole` projection, where the basket ends
    starts: UInt32s  # where each slot's basket starts in `columns`
    columns: UInt32s


@inline
def header(cells: Int64s, projection: Projection) -> Header:
    return Header(
        carve(cells, projection.start, projection.width, np.int64),
        carve(cells, projection.start + projection.width, projection.width, np.int64),
        carve(cells, projection.start + 2 * projection.width, projection.words, np.int64),
    )


@inline
def _body_start(projection: Projection) -> int:
    """The end of the header, rounded up to eight cells so that the body starts a cache line."""
    header_end = projection.start + 2 * projection.width + projection.words
    return signed(header_end + WIDE_LANES - 1) & -WIDE_LANES


@inline
def bits(cells: Int64s, projection: Projection) -> Bits:
    matrix = carve(
        cells, _body_start(projection), projection.width * projection.words + WIDE_LANES, np.int64
    )
    return Bits(matrix, header(cells, projection).tags)


def bit_arrays(cells: Int64s, projection: Projection) -> list[Int64s]:
    """The items, counts, tags and matrix of a BITS projection, as views that Python can use."""
    start, width, words, end = (
        int(projection[name]) for name in ("start", "width", "words", "end")
    )
    head = np.split(cells[start : start + 2 * width + words], [width, 2 * width])
    return [*head, cells[end - WIDE_LANES - width * words : end - WIDE_LANES].reshape(words, width)]


@inline
def lists(cells: Int64s, projection: Projection) -> Lists:
    """A cell holds two uint32: n lines take (n + 1) // 2 cells, and a word's 64 slots take 32."""
    bounds = _body_start(projection)
    slots = bounds + projection.width + 1
    positions = slots + (projection.lines + 1) // 2
    starts = positions + (projection.lines + 1) // 2
    columns = starts + 32 * projection.words
    return Lists(
        carve(cells, bounds, projection.width + 1, np.int64),
        carve(cells, slots, projection.lines, np.uint32),
        carve(cells, positions, projection.lines, np.uint32),
        carve(cells, starts, 64 * projection.words, np.uint32),
        carve(cells, columns, projection.lines + NARROW_LANES, np.uint32),
    )


@inline
def lay_out(projection: Projection, form: int, width: int, words: int, lines: int) -> None:
    """Give a projection, whose `start` is set, its shape and its `end`.

    The sizes must agree with `bits` and `lists`. A block ends in eight cells of padding, because a
    vector load that starts at the last value reads past it.
    """
    projection.form, projection.width = form, width
    projection.words, projection.lines = words, lines
    projection.pivot, projection.last_pivot = 0, width - 1
    body = width * words
    if form == LISTS:  # the bounds, three arrays with an entry per line, and the starts
        body = width + 1 + 3 * ((lines + 1) // 2) + 32 * words
    projection.end = _body_start(projection) + body + WIDE_LANES


@step
def choose_form(counts: Int64s, words: int, lines: int, pairs: int) -> int:
    """Choose the form that counts all pairs in fewer cycles, but never a mostly empty matrix."""
    bits_cost = 0.0
    for column in range(len(counts)):
        bits_cost += words + min(words, counts[column]) * column / WIDE_LANES
    lists_cost = pairs + 4 * lines  # fitted to timings of both forms
    return BITS if bits_cost <= lists_cost and len(counts) * words <= 4 * lines + 4096 else LISTS


@step
def fill_bits(cells: Int64s, projection: Projection, lines: Lines, first_word: int) -> None:
    """Write the rows of `lines`, from row `first_word` on."""
    width = projection.width
    rows = carve(
        bits(cells, projection).matrix, first_word * width, len(lines.tags) * width, np.int64
    )
    for cell in range(len(rows)):
        rows[cell] = 0
    for line in range(len(lines.items)):
        slot = lines.slots[line]
        rows[unsigned((slot >> 6) * width + lines.items[line])] |= 1 << (slot & 63)


@step
def fill_lists(
    cells: Int64s,
    projection: Projection,
    lines: Lines,
    first_word: int,
    first_line: int,
    firsts: Int64s,
    cursors: Int64s,
) -> None:
    """Write the baskets of `lines`; column c's occurrences go from `firsts[c]` on.

    Dealing lines out by column and gathering them again sorts every basket in linear time.
    """
    _, slots, positions, starts, columns = lists(cells, projection)
    for column in range(projection.width):
        cursors[column] = firsts[column]
    for line in range(len(lines.items)):
        column, slot = lines.items[line], np.uint32(64 * first_word + lines.slots[line])
        slots[unsigned(cursors[column])] = slot
        cursors[column] += 1
        starts[slot] = first_line + line + 1
    for column in range(projection.width if projection.whole else 0):
        for occurrence in range(unsigned(firsts[column]), unsigned(cursors[column])):
            positions[occurrence] = starts[slots[occurrence]]
    for column in range(projection.width - 1, -1, -1):
        for occurrence in range(unsigned(firsts[column]), unsigned(cursors[column])):
            slot = slots[occurrence]
            position = np.uint32(starts[slot] - 1)
            starts[slot], columns[position] = position, column
            if not projection.whole:
                positions[occurrence] = position
