"""The search step for closed and maximal itemsets, after LCM (Uno, Kiyomi and Arimura).

A pivot is counted against all columns, not only the earlier ones. Earlier columns that are in all
its baskets join the prefix. If a later one is, every set below has a superset with the same count,
which that column's own visit finds: this is LCM's prefix-preserving closure test. So later columns
are carried down as witnesses, after the `candidates` that may become pivots. A closed set is
maximal if no other column is frequent with it.
"""

from typing import NamedTuple

import numpy as np

from basketry.mining.extensions import BitScratch, Extensions, count_bits, count_lists, select_rows
from basketry.mining.intrinsics import NARROW_LANES, insert_sorted, load, popcount, spread, store
from basketry.mining.itemsets import Itemsets
from basketry.mining.jit import Int32s, Int64s, inline, signed, step, unsigned
from basketry.mining.lines import shift_of
from basketry.mining.memory import allocate
from basketry.mining.merging import may_merge_equal, merge_equal
from basketry.mining.projection import BITS, LISTS, Projection, bits, header
from basketry.mining.records import HIGHEST, LOWEST
from basketry.mining.spec import MAXIMAL, SearchSpec
from basketry.mining.workspace import SORT_UP_TO, Workspace, descend, insert_extension

_CHUNK_ROWS, _CHUNK_ORDINALS = 1 << 17, 1 << 20


class Lister(NamedTuple):
    itemsets: Itemsets
    ordinals: Int32s  # of the root's columns
    prefix: Int32s  # ordinals, in the order they joined
    witnesses: Extensions


def allocate_lister(ordinals: Int32s, longest: int) -> Lister:
    witnesses = Extensions(*np.empty((2, len(ordinals)), np.int64))
    return Lister(allocate_chunk(longest), ordinals, np.empty(longest + 1, np.int32), witnesses)


def allocate_chunk(longest: int) -> Itemsets:
    offsets = allocate(_CHUNK_ROWS + 1, np.int32)
    offsets[0] = 0
    ordinals = allocate(_CHUNK_ORDINALS + longest + 2 * NARROW_LANES, np.int32)
    return Itemsets(offsets, ordinals, allocate(_CHUNK_ROWS, np.int64))


@inline
def has_room_for_itemset(out: Lister, written: int) -> bool:
    return bool(written < _CHUNK_ROWS and out.itemsets.offsets[written] < _CHUNK_ORDINALS)


@inline
def visit_closed(
    cells: Int64s,
    depth: int,
    min_count: int,
    spec: SearchSpec,
    space: Workspace,
    out: Lister,
    written: int,
) -> tuple[int, int, bool]:
    """Like `visit_all`, but it writes finished itemsets."""
    projection, kept, sizes = space.projections[depth], space.extensions, spec.sizes
    items, counts, _ = header(cells, projection)
    pivot, is_bundle = projection.pivot, projection.pivot + 1 == projection.bundle
    count = projection.bundle_count if is_bundle else counts[pivot]
    if count < min_count or projection.size + 1 + pivot < sizes.least:
        return written, 0, False
    rows, lines, frequent = 0, space.lists.projected, 1
    if projection.form == BITS:
        rows = select_rows(cells, projection, space.bits)
        for column in range(pivot if is_bundle else 0):
            _restrict_rows(bits(cells, projection).matrix, column, rows, space.bits)
        frequent = count_bits(
            cells, projection, rows, projection.width, min_count, space.bits, kept
        )
    elif projection.form == LISTS:
        frequent, lines = count_lists(
            cells, projection, projection.width, min_count, space.lists, kept
        )
    else:
        kept.columns[0], kept.counts[0] = pivot, count

    size, candidates, witnesses = projection.size, 0, 0
    for index in range(frequent):
        column, together = kept.columns[index], kept.counts[index]
        if together == count:
            if column > pivot or size == sizes.most:
                return written, 0, False
            out.prefix[size] = out.ordinals[items[column]]
            size += 1
        elif column < pivot:
            insert_extension(kept, candidates, column, together, candidates < SORT_UP_TO)
            candidates += 1
        else:
            out.witnesses.columns[witnesses], out.witnesses.counts[witnesses] = column, together
            witnesses += 1
    width = candidates + witnesses
    found = signed(size >= sizes.least and (spec.kind != MAXIMAL or width == 0))
    if found:
        _write(out.itemsets, written, out.prefix, size, count)
    if candidates == 0 or size == sizes.most or size + candidates < sizes.least:
        return written + found, found, False

    for index in range(witnesses):
        kept.columns[candidates + index] = out.witnesses.columns[index]
        kept.counts[candidates + index] = out.witnesses.counts[index]
    child = space.projections[depth + 1]
    is_built = descend(cells, depth, space, width, rows, lines, width > 1, width > 0)
    child.size, child.last_pivot, child.bundle = size, candidates - 1, 0
    keys = width if spec.kind == MAXIMAL else candidates  # MAXIMAL needs witnesses' counts
    if is_built and child.form == BITS and may_merge_equal(child, keys):
        merge_equal(space.arena, child, keys, count, min_count, space.merging)
    if is_built and spec.kind == MAXIMAL and child.form == BITS and candidates > 1:
        _bundle(space.arena, child, min_count, space.bits.masks)
    return written + found, found, True


@inline
def _restrict_rows(matrix: Int64s, column: int, rows: int, scratch: BitScratch) -> None:
    for row in range(rows):
        scratch.masks[row] &= matrix[unsigned(scratch.starts[row] + column)]


@step
def _bundle(arena: Int64s, projection: Projection, min_count: int, masks: Int64s) -> None:
    """Move to the front as many candidates as are frequent all together, and start at the last.

    That one visit takes them all. Any other maximal set has a pivot outside the bundle.
    """
    items, counts, tags = header(arena, projection)
    matrix, width = bits(arena, projection).matrix, projection.width
    for word in range(projection.words):
        masks[word] = -1
    for column in range(projection.last_pivot + 1):
        together, front = 0, projection.bundle
        for word in range(projection.words):
            both = masks[word] & matrix[unsigned(word * width + column)]
            together += popcount(both) << shift_of(tags[word])
        if together < min_count:
            continue
        for word in range(projection.words):
            cell, front_cell = unsigned(word * width + column), unsigned(word * width + front)
            masks[word] &= matrix[cell]
            matrix[cell], matrix[front_cell] = matrix[front_cell], matrix[cell]
        items[column], items[front] = items[front], items[column]
        counts[column], counts[front] = counts[front], counts[column]
        projection.pivot, projection.bundle, projection.bundle_count = front, front + 1, together


@inline
def _write(out: Itemsets, row: int, prefix: Int32s, size: int, count: int) -> None:
    """Sort the prefix into the output, one vector of it at a time."""
    start = signed(out.offsets[row])
    if size <= NARROW_LANES:
        lanes = spread(HIGHEST)
        for index in range(size):
            lanes = insert_sorted(spread(LOWEST), lanes, prefix[index])
        store(out.ordinals, start, lanes)
    else:
        for first in range(0, size, NARROW_LANES):
            store(out.ordinals, start + first, spread(HIGHEST))
        for index in range(size):
            before = spread(LOWEST)
            for first in range(start, start + index + 1, NARROW_LANES):
                lanes = load(out.ordinals, first)
                store(out.ordinals, first, insert_sorted(before, lanes, prefix[index]))
                before = lanes
    out.offsets[row + 1], out.counts[row] = start + size, count
