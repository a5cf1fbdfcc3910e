"""One search for several queries. Each word's baskets lie in one segment, so a pivot's count
splits by segment, and from there by query. The search leaves a branch once no query needs it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from basketry.mining.intrinsics import WIDE_LANES, at_least, load, popcount, spread, store
from basketry.mining.jit import Int64s, UInt32s, inline, kernel, step, unsigned
from basketry.mining.lines import segment_of, shift_of
from basketry.mining.projection import BITS, Projection, bits, header, lists
from basketry.mining.records import COUNT, RECORD_WIDTH


class Sharing(NamedTuple):
    """The queries of a search, padded to whole lanes. It is empty if there is only one query."""

    min_counts: Int64s
    members: Int64s  # a row for each segment: all bits set under the queries that see it


def share_between(min_counts: list[int], members: NDArray[np.bool_]) -> Sharing:
    """`members[segment, query]` says whether the query sees the segment."""
    padding = -len(min_counts) % WIDE_LANES
    masks = np.where(np.pad(members, ((0, 0), (0, padding))), -1, 0)
    return Sharing(np.array(min_counts + [2**62] * padding, np.int64), masks.ravel())


UNSHARED = Sharing(np.zeros(0, np.int64), np.zeros(0, np.int64))


@step
def count_by_query(cells: Int64s, projection: Projection, sharing: Sharing, counts: Int64s) -> bool:
    """Count the projection's pivot for each query, and say whether it is frequent for any."""
    width, pivot, tags, needed = len(counts), projection.pivot, header(cells, projection).tags, 0
    for first in range(0, width, WIDE_LANES):
        found = spread(0)
        if projection.form == BITS:
            matrix = bits(cells, projection).matrix
            for word in range(projection.words):
                mask = matrix[unsigned(word * projection.width + pivot)]
                count = popcount(mask) << shift_of(tags[word])
                found = found + _for_members(sharing, tags[word], first, count)
        else:
            bounds, slots, _, _, _ = lists(cells, projection)
            for occurrence in range(unsigned(bounds[pivot]), unsigned(bounds[pivot + 1])):
                tag = tags[np.uint32(slots[occurrence] >> 6)]
                found = found + _for_members(sharing, tag, first, 1 << shift_of(tag))
        store(counts, first, found)
        needed |= at_least(found, load(sharing.min_counts, first))
    return needed != 0


@inline
def _for_members(sharing: Sharing, tag: int, first: int, count: int) -> object:
    return load(sharing.members, segment_of(tag) * len(sharing.min_counts) + first) & spread(count)


def records_of_query(records: UInt32s, query: int, min_count: int) -> UInt32s:
    """The records that a search for this query alone could have written."""
    out = np.empty((len(records) + 1, RECORD_WIDTH), np.uint32)
    return out[: _select(records, RECORD_WIDTH + query, min_count, out)]


@kernel
def _select(records: UInt32s, column: int, min_count: int, out: UInt32s) -> int:
    kept = 0
    for record in range(len(records)):
        for field in range(RECORD_WIDTH):
            out[unsigned(kept), field] = records[record, field]
        out[unsigned(kept), COUNT] = records[record, unsigned(column)]
        kept += records[record, unsigned(column)] >= min_count
    return kept
