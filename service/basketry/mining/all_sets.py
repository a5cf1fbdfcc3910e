"""The search step that records every frequent itemset: Eclat with perfect extension pruning."""

from typing import NamedTuple

import numpy as np

from basketry.mining.extensions import count_bits, count_lists, select_rows
from basketry.mining.jit import Int64s, UInt32s, inline, unsigned
from basketry.mining.lineage import are_related
from basketry.mining.memory import allocate
from basketry.mining.merging import may_merge_equal, merge_equal
from basketry.mining.projection import BITS, header
from basketry.mining.records import (
    COUNT,
    ITEM,
    MAX_PERFECT,
    PERFECT,
    RECORD_WIDTH,
    SIZE,
    itemsets_in_record,
)
from basketry.mining.shared_search import Sharing, count_by_query
from basketry.mining.spec import SearchSpec, Sizes
from basketry.mining.workspace import SORT_UP_TO, Workspace, descend, insert_extension


class Recorder(NamedTuple):
    records: UInt32s
    sharing: Sharing
    query_counts: Int64s  # the pivot's count for each query; they end a shared search's records
    lineage: Int64s  # by the root's columns; empty unless relatives are kept apart


def allocate_recorder(sharing: Sharing, lineage: Int64s, rows: int) -> Recorder:
    fields = RECORD_WIDTH + len(sharing.min_counts)
    records = allocate(rows * fields, np.uint32).reshape(rows, fields)
    return Recorder(records, sharing, np.zeros_like(sharing.min_counts), lineage)


@inline
def has_room_for_records(out: Recorder, written: int) -> bool:
    return written + MAX_PERFECT < len(out.records)


@inline
def drop_dead_ends(out: Recorder, written: int, size: int, sizes: Sizes) -> int:
    """Forget prefixes that were too short to report and led to nothing longer."""
    while size < sizes.least and written and size <= out.records[written - 1, SIZE] < sizes.least:
        written -= 1
    return written


@inline
def visit_all(
    cells: Int64s,
    depth: int,
    min_count: int,
    spec: SearchSpec,
    space: Workspace,
    out: Recorder,
    written: int,
) -> tuple[int, int, bool]:
    """Record the projection's pivot, and lay out the projection below it.

    Returns the new number of records, the itemsets found, and whether there is a projection below.
    """
    projection, kept = space.projections[depth], space.extensions
    size, sizes = depth + 1, spec.sizes
    items, counts, _ = header(cells, projection)
    pivot, perfect, count = projection.pivot, projection.perfect, counts[projection.pivot]
    if count < min_count or size + pivot < sizes.least:
        return written, 0, False
    is_shared = len(out.query_counts) > 0
    if is_shared and not count_by_query(cells, projection, out.sharing, out.query_counts):
        return written, 0, False
    found = _record(out, written, items[pivot], count, size, perfect, sizes)
    written += 1
    if pivot == 0 or size == sizes.most:
        return written, found, False

    rows, lines = 0, space.lists.projected
    if projection.form == BITS:
        rows = select_rows(cells, projection, space.bits)
        frequent = count_bits(cells, projection, rows, pivot, min_count, space.bits, kept)
    else:
        frequent, lines = count_lists(cells, projection, pivot, min_count, space.lists, kept)
    # Perfect extensions are combined without a look at them, which could pair relatives.
    width, most_perfect = 0, 0 if len(out.lineage) else MAX_PERFECT
    for index in range(frequent):
        column, together = kept.columns[index], kept.counts[index]
        if len(out.lineage) and are_related(out.lineage, items[pivot], items[column]):
            continue
        if together == count and perfect < most_perfect and size + 1 >= sizes.least:
            found += _record(out, written, items[column], count, size + 1, perfect, sizes)
            written, perfect = written + 1, perfect + 1
        else:
            insert_extension(kept, width, column, together, frequent <= SORT_UP_TO)
            width += 1
    if width == 0 or size + width < sizes.least:
        return written, found, False
    has_body = is_shared or (width > 1 and size + 1 < sizes.most)
    child = space.projections[depth + 1]
    is_built = descend(cells, depth, space, width, rows, lines, has_body, not is_shared)
    child.perfect = perfect
    goes_deep = is_built and not is_shared and sizes.most - size > 3
    if goes_deep and child.form == BITS and may_merge_equal(child, width):
        merge_equal(space.arena, child, width, count, min_count, space.merging)
    return written, found, True


@inline
def _record(
    out: Recorder, index: int, item: int, count: int, size: int, perfect: int, sizes: Sizes
) -> int:
    records, row = out.records, unsigned(index)
    for query in range(len(out.query_counts)):
        records[row, RECORD_WIDTH + query] = out.query_counts[query]
    records[row, ITEM], records[row, COUNT] = item, count
    records[row, SIZE], records[row, PERFECT] = size, perfect
    return itemsets_in_record(size, perfect, sizes)
