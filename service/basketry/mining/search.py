"""Depth-first search for frequent itemsets. Threads claim the root's columns one at a time."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from basketry.mining.intrinsics import add_shared, carve, read_shared
from basketry.mining.jit import Int64s, UInt32s, inline, kernel, unsigned
from basketry.mining.levels import BITS, LEAVES, LEVEL, header, lay_out
from basketry.mining.memory import allocate
from basketry.mining.projection import (
    BitScratch,
    Extensions,
    ListScratch,
    allocate_bit_scratch,
    allocate_list_scratch,
    count_bits,
    count_lists,
    descend_bits,
    descend_lists,
    narrow,
)
from basketry.mining.records import (
    COUNT,
    ITEM,
    MAX_SPARES,
    RECORD_WIDTH,
    SIZE,
    SPARES,
    Sizes,
    itemsets_in_record,
)
from basketry.mining.root import Root
from basketry.mining.sharing import Sharing, count_by_query

NEXT_PIVOT, FOUND = 0, 8  # cells that all threads share, a cache line apart
_FINISHED, _NEEDS_RECORDS, _NEEDS_ARENA = range(3)
_REPORT_EVERY = 4096  # itemsets
_SORT_UP_TO = 48  # columns; insertion sort is quadratic


class Goal(NamedTuple):
    min_count: int
    sizes: Sizes
    max_results: int


class _Workspace(NamedTuple):
    levels: NDArray[Any]  # levels[d] extends a prefix of d items
    arena: Int64s  # the blocks of all levels but the root
    records: UInt32s
    extensions: Extensions
    bits: BitScratch
    lists: ListScratch
    sharing: Sharing
    query_counts: Int64s  # the pivot's; they end each record of a shared search


def new_shared_cells() -> Int64s:
    return np.zeros(FOUND + 1, np.int64)


def search(root: Root, goal: Goal, sharing: Sharing, shared: Int64s, stop: Int64s) -> UInt32s:
    """One thread's share of the records.

    They are incomplete if `stop[0]` was set, or if `shared[FOUND]` ends above `goal.max_results`.
    """
    width, words = root.level["width"].item(), root.level["words"].item()
    levels = np.zeros(goal.sizes.most + 1, LEVEL)
    levels[:1] = root.level
    levels["last_pivot"][0] = -1
    fields = RECORD_WIDTH + len(sharing.min_counts)
    space = _Workspace(
        levels,
        allocate(1 << 16, np.int64),
        allocate((1 << 21) // fields * fields, np.uint32).reshape(-1, fields),
        Extensions(*np.empty((2, width + 1), np.int64)),
        allocate_bit_scratch(width, words),
        allocate_list_scratch(width, words if root.projection_lines else 0, root.projection_lines),
        sharing,
        np.zeros_like(sharing.min_counts),
    )
    depth = written = 0
    while True:
        outcome, depth, written = _search(root.cells, goal, shared, stop, space, depth, written)
        if outcome == _FINISHED:
            return space.records[:written]
        if outcome == _NEEDS_RECORDS:
            space = space._replace(records=_enlarged(space.records, 4 * written))
        else:
            space = space._replace(arena=_enlarged(space.arena, 2 * levels["end"][depth + 1]))


def _enlarged(array: NDArray[Any], length: int) -> NDArray[Any]:
    larger = allocate(length * array[0].size, array.dtype.type).reshape(length, *array.shape[1:])
    larger[: len(array)] = array
    return larger


@kernel
def _search(
    root: Int64s,
    goal: Goal,
    shared: Int64s,
    stop: Int64s,
    space: _Workspace,
    depth: int,
    written: int,
) -> tuple[int, int, int]:
    """Search until finished or short of room; the returned depth and record count resume it."""
    outcome, unreported = _FINISHED, 0
    while not read_shared(stop, 0):
        level = space.levels[depth]
        if level.pivot > level.last_pivot:
            if depth:
                depth -= 1
                continue
            level.pivot = level.last_pivot = add_shared(shared, NEXT_PIVOT, 1)
            if level.pivot >= level.width:
                break
        if written + MAX_SPARES + 1 > len(space.records):
            outcome = _NEEDS_RECORDS
            break
        if unreported >= _REPORT_EVERY:
            total, unreported = add_shared(shared, FOUND, unreported) + unreported, 0
            if total > goal.max_results:
                break
        written = _drop_dead_ends(space.records, written, depth + 1, goal.sizes)
        cells = space.arena if depth else root
        end, found, descended = _visit(cells, depth, goal, space, written)
        if descended and space.levels[depth + 1].end > len(space.arena):
            outcome = _NEEDS_ARENA
            break
        written, unreported = end, unreported + found
        level.pivot += 1
        depth += descended
    add_shared(shared, FOUND, unreported)
    return outcome, depth, written


@inline
def _drop_dead_ends(records: UInt32s, written: int, size: int, sizes: Sizes) -> int:
    """Forget prefixes that were too short to report and led to nothing longer."""
    while size < sizes.least and written and size <= records[written - 1, SIZE] < sizes.least:
        written -= 1
    return written


@inline
def _visit(
    cells: Int64s, depth: int, goal: Goal, space: _Workspace, written: int
) -> tuple[int, int, bool]:
    """Record the level's pivot, and build the level below it if the arena has room.

    Returns the new record count, the itemsets found, and whether there is a level below.
    """
    level, child, size = space.levels[depth], space.levels[depth + 1], depth + 1
    items, counts, _ = header(cells, level)
    pivot, spares, sizes, kept = level.pivot, level.spares, goal.sizes, space.extensions
    count = counts[pivot]
    if count < goal.min_count or size + pivot < sizes.least:
        return written, 0, False
    is_shared = len(space.query_counts) > 0
    if is_shared and not count_by_query(cells, level, space.sharing, space.query_counts):
        return written, 0, False
    found = _record(space, written, items[pivot], count, size, spares, sizes)
    written += 1
    if pivot == 0 or size == sizes.most:
        return written, found, False

    rows, lines = 0, space.lists.projected
    if level.form == BITS:
        frequent, rows = count_bits(cells, level, pivot, goal.min_count, space.bits, kept)
    else:
        frequent, lines = count_lists(cells, level, pivot, goal.min_count, space.lists, kept)
    width = 0
    for index in range(frequent):
        column, together = kept.columns[index], kept.counts[index]
        if together == count and spares < MAX_SPARES and size + 1 >= sizes.least:
            found += _record(space, written, items[column], count, size + 1, spares, sizes)
            written, spares = written + 1, spares + 1
        else:
            _insert_extension(kept, width, column, together, frequent <= _SORT_UP_TO)
            width += 1
    if width == 0 or size + width < sizes.least:
        return written, found, False

    kept = Extensions(
        carve(kept.columns, 0, width, np.int64), carve(kept.counts, 0, width, np.int64)
    )
    child.start, child.spares = level.end if depth else 0, spares
    if not is_shared and (width == 1 or size + 1 == sizes.most):
        lay_out(child, LEAVES, width, 0, 0)
    elif level.form == BITS:
        lay_out(child, BITS, width, rows, 0)
    else:
        lines = narrow(lines, kept, space.lists, child, not is_shared)
    if child.end <= len(space.arena):
        below = header(space.arena, child)
        for index in range(width):
            below.items[index], below.counts[index] = items[kept.columns[index]], kept.counts[index]
        if child.form != LEAVES and level.form == BITS:
            descend_bits(cells, level, space.bits, kept.columns, space.arena, child)
        elif child.form != LEAVES:
            descend_lists(lines, space.lists, space.arena, child)
    return written, found, True


@inline
def _record(
    space: _Workspace, index: int, item: int, count: int, size: int, spares: int, sizes: Sizes
) -> int:
    records, row = space.records, unsigned(index)
    for query in range(len(space.query_counts)):
        records[row, RECORD_WIDTH + query] = space.query_counts[query]
    records[row, ITEM], records[row, COUNT] = item, count
    records[row, SIZE], records[row, SPARES] = size, spares
    return itemsets_in_record(size, spares, sizes)


@inline
def _insert_extension(kept: Extensions, at: int, column: int, count: int, in_order: bool) -> None:
    """With the commonest columns first, rare pivots meet the most candidates, and refuse most."""
    while in_order and at and kept.counts[at - 1] < count:
        kept.columns[at], kept.counts[at] = kept.columns[at - 1], kept.counts[at - 1]
        at -= 1
    kept.columns[at], kept.counts[at] = column, count
