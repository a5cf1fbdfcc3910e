"""One thread's search state, and the steps that every kind of search takes in it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from basketry.mining.extensions import (
    BitScratch,
    Extensions,
    ListScratch,
    allocate_bit_scratch,
    allocate_list_scratch,
    descend_bits,
    descend_lists,
    narrow,
)
from basketry.mining.gaps import descend_without_gaps, words_without_gaps
from basketry.mining.intrinsics import carve
from basketry.mining.jit import Int64s, inline
from basketry.mining.lines import Lines
from basketry.mining.memory import allocate
from basketry.mining.merging import MergeScratch, allocate_merge_scratch
from basketry.mining.projection import BITS, LEAVES, PROJECTION, bits, header, lay_out
from basketry.mining.root import Root
from basketry.mining.spec import SearchSpec

SORT_UP_TO = 48  # columns; insertion sort is quadratic


class Workspace(NamedTuple):
    projections: NDArray[Any]  # the path from the root
    arena: Int64s  # the blocks of all projections but the root
    extensions: Extensions
    bits: BitScratch
    lists: ListScratch
    merging: MergeScratch
    best: Int64s  # a min-heap of the highest counts so far, when the floor rises


def allocate_workspace(root: Root, spec: SearchSpec) -> Workspace:
    width, words = root.projection["width"].item(), root.projection["words"].item()
    projections = np.zeros(spec.sizes.most + 1, PROJECTION)
    projections[:1] = root.projection
    projections["pivot"][0] = projections["last_pivot"][0] + 1  # no column is claimed yet
    return Workspace(
        projections,
        allocate(1 << 16, np.int64),
        Extensions(*np.empty((2, width + 1), np.int64)),
        allocate_bit_scratch(width, words),
        allocate_list_scratch(width, words if root.projection_lines else 0, root.projection_lines),
        allocate_merge_scratch(words),
        np.zeros(spec.top, np.int64),
    )


@inline
def insert_extension(kept: Extensions, at: int, column: int, count: int, in_order: bool) -> None:
    """With the commonest columns first, rare pivots meet the most candidates, and refuse most."""
    while in_order and at and kept.counts[at - 1] < count:
        kept.columns[at], kept.counts[at] = kept.columns[at - 1], kept.counts[at - 1]
        at -= 1
    kept.columns[at], kept.counts[at] = column, count


@inline
def descend(
    cells: Int64s,
    depth: int,
    space: Workspace,
    width: int,
    rows: int,
    lines: Lines,
    has_body: bool,
    may_merge: bool,
) -> bool:
    """Build the child from the first `width` extensions. Returns False if the arena is too small.

    `rows` or `lines` hold the pivot's baskets, as counting left them.
    """
    projection, child = space.projections[depth], space.projections[depth + 1]
    columns = carve(space.extensions.columns, 0, width, np.int64)
    counts = carve(space.extensions.counts, 0, width, np.int64)
    child.start = projection.end if depth else 0  # the root's block is not in the arena
    child.whole, child.tried = projection.whole, projection.tried
    gapless = 0
    if not has_body:
        lay_out(child, LEAVES, width, 0, 0)
    elif projection.form == BITS:
        gapless = words_without_gaps(space.bits, rows, counts)
        lay_out(child, BITS, width, gapless or rows, 0)
    else:
        lines = narrow(lines, Extensions(columns, counts), space.lists, child, may_merge)
    if child.end > len(space.arena):
        return False
    items, below = header(cells, projection).items, header(space.arena, child)
    for index in range(width):
        below.items[index], below.counts[index] = items[columns[index]], counts[index]
    if gapless:
        descend_without_gaps(
            bits(cells, projection).matrix, space.bits, rows, columns, space.arena, child
        )
    elif has_body and projection.form == BITS:
        descend_bits(cells, projection, space.bits, columns, space.arena, child)
    elif has_body:
        descend_lists(lines, space.lists, space.arena, child)
    return True
