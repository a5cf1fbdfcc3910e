"""Closed and maximal sets of dense data that does not fit in memory as baskets.

Its frequent itemsets would be too many to list. But at one bit for each basket and frequent item,
it is small: two passes build those bit vectors, and the pruning search runs on them.
"""

from functools import partial

import numpy as np

from basketry.execution.budget import ItemsetChunks, blaming
from basketry.execution.context import TaskContext
from basketry.execution.in_memory import spec_for
from basketry.execution.passes import Passes, count_items
from basketry.mining.itemsets import count_rows
from basketry.mining.jit import Int64s
from basketry.mining.miner import mine_root
from basketry.mining.root import Root, build_bit_root, join_bit_roots
from basketry.mining.spec import SearchSpec
from basketry.planning.search_plan import Slices
from basketry.planning.tasks import Task
from basketry.scan.basket_store import Partition

LEAST_DENSITY = 0.05  # of set bits
_LEVELS = 4  # the search's levels below the root take some times its size


def condense_dense(passes: Passes, task: Task) -> ItemsetChunks | None:
    """None if the data is sparse, or too large even so."""
    plan = passes.planner.plan_pass([task])
    counts, words = np.zeros(len(passes.ordinals), np.int64), 0
    for (codes, found), partition_words in passes.scan(plan, _survey):
        counts[codes] += found
        words += partition_words
    codes = np.flatnonzero(counts >= task.bounds.min_count)
    codes = codes[np.argsort(-counts[codes], kind="stable")]
    if len(codes) < task.bounds.min_size:
        return []
    needed = 8 * words * len(codes) * _LEVELS * passes.threads.count
    is_sparse = counts[codes].mean() < LEAST_DENSITY * task.baskets
    if is_sparse or needed > passes.resources.candidate_bytes:
        return None
    root = join_bit_roots(passes.scan(plan, partial(_to_bits, codes)), codes, words)
    spec = spec_for(task.bounds, passes.budget.room(task))._replace(kind=task.kind)
    passes.profile.partitions += len(plan)
    with blaming(task):
        closed = passes.backend.run(passes, partial(_search, root, spec))
    passes.budget.hold(task, count_rows(closed))
    return closed


def _survey(
    context: TaskContext, partition: Partition, slices: Slices
) -> tuple[tuple[Int64s, Int64s], int]:
    words = sum(part.basket_count // 64 + 1 for part in partition.baskets.parts())
    return count_items(context, partition, slices), words


def _to_bits(codes: Int64s, context: TaskContext, partition: Partition, _: Slices) -> Root:
    return build_bit_root(partition.baskets, codes, context.threads)


def _search(root: Root, spec: SearchSpec, context: TaskContext) -> ItemsetChunks:
    with context.profile.timing("mine"):
        return mine_root(root, spec, context.ordinals, context.threads)
