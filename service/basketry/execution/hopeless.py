"""Tells early that a task has too many itemsets, which Apriori would take minutes to find out."""

import math
from functools import partial

import numpy as np

from basketry.execution.budget import Overflow
from basketry.execution.context import TaskContext
from basketry.execution.passes import Passes
from basketry.mining.itemsets import (
    Itemsets,
    TooManyResults,
    concatenate,
    no_itemsets,
    sizes_of,
    take,
)
from basketry.mining.miner import mine
from basketry.mining.spec import MAXIMAL, SearchSpec, Sizes
from basketry.planning.bounds import UNBOUNDED, Bounds
from basketry.planning.search_plan import Slices
from basketry.planning.tasks import Task
from basketry.scan.basket_store import Partition

_MOST_FOUND, _MOST_COUNTED = 500_000, 100
_LONGEST = 200  # a longer set proves no more


def refuse_if_hopeless(passes: Passes, task: Task) -> None:
    """All subsets of a frequent set are frequent. So one long set, once counted, can prove it."""
    room = passes.budget.room(task)
    size = next((size for size in range(_LONGEST) if _subsets(size, task.bounds) > room), None)
    if size is None or not task.is_plain or passes.store.assembly.lineage is not None:
        return
    plan = passes.planner.plan_pass([task])[:1]
    (long,) = passes.scan(plan, partial(_find_long_sets, size))
    if len(long.counts) and passes.count({task: long})[task].counts.max() >= task.bounds.min_count:
        raise Overflow(task)


def _subsets(size: int, bounds: Bounds) -> int:
    """Apriori holds the shorter ones too."""
    return sum(math.comb(size, each) for each in range(1, min(size, bounds.max_size) + 1))


def _find_long_sets(
    size: int, context: TaskContext, partition: Partition, slices: Slices
) -> Itemsets:
    (task,) = slices
    floor = math.ceil(task.bounds.min_count * partition.baskets.basket_count / task.baskets)
    spec = SearchSpec(floor, Sizes(1, UNBOUNDED), _MOST_FOUND, MAXIMAL)  # short ones bound its time
    try:
        found = concatenate(mine(partition.baskets, spec, context.ordinals, context.threads))
    except TooManyResults:
        return no_itemsets()
    long = np.flatnonzero(sizes_of(found) >= size)
    return take(found, long[np.argsort(-found.counts[long])[:_MOST_COUNTED]])
