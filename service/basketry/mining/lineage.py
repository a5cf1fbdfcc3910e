"""Which items are each other's ancestors, as nested intervals.

Each item spans itself and all below it. So two are related exactly if their spans overlap.
"""

import numpy as np
from numpy.typing import NDArray

from basketry.mining.itemsets import Itemsets
from basketry.mining.jit import Int64s, inline
from basketry.mining.rows import offsets_of
from basketry.mining.subsets import owners

NO_LINEAGE = np.zeros((0, 2), np.int64)


def spans_of(parents: Int64s) -> Int64s:
    """For each item, where its span starts and ends. A parent of -1 is none.

    >>> spans_of(np.array([2, -1, -1, 2])).tolist()
    [[2, 3], [0, 1], [1, 4], [3, 4]]
    """
    levels, sizes = [np.flatnonzero(parents < 0)], np.ones(len(parents), np.int64)
    while len(below := np.flatnonzero(np.isin(parents, levels[-1]))):
        levels.append(below[np.argsort(parents[below], kind="stable")])
    for level in reversed(levels[1:]):
        np.add.at(sizes, parents[level], sizes[level])
    starts = np.full(len(parents) + 1, -1)  # the last stands for the parent -1
    for level in levels:
        before = np.cumsum(sizes[level]) - sizes[level]
        eldest = np.searchsorted(parents[level], parents[level])
        starts[level] = starts[parents[level]] + 1 + before - before[eldest]
    return np.column_stack([starts[:-1], starts[:-1] + sizes])


@inline
def are_related(spans: Int64s, one: int, other: int) -> bool:
    return bool(spans[one, 0] < spans[other, 1] and spans[other, 0] < spans[one, 1])


def overlap(spans: Int64s, others: Int64s) -> NDArray[np.bool_]:
    """`are_related` for whole arrays of spans."""
    return np.asarray((spans[..., 0] < others[..., 1]) & (others[..., 0] < spans[..., 1]))


def without_ancestors(itemsets: Itemsets, spans: Int64s) -> Itemsets:
    """`spans` are by ordinal. In order of their starts, a descendant follows its ancestor."""
    starts, ends = (spans[itemsets.ordinals] + (owners(itemsets) << 32)[:, None]).T
    order = np.argsort(starts)
    stays = np.ones(len(order), np.bool_)
    stays[order[:-1]] = starts[order[1:]] >= ends[order[:-1]]
    offsets = offsets_of(stays)[itemsets.offsets].astype(np.int32)
    return Itemsets(offsets, itemsets.ordinals[stays], itemsets.counts)
