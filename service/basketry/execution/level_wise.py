"""Apriori for several tasks at once, with one pass for each size: Common Counting."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from basketry.execution.budget import ItemsetChunks, blaming
from basketry.execution.candidate_table import CandidateTable, bytes_held
from basketry.execution.context import TaskContext
from basketry.execution.in_memory import within
from basketry.execution.passes import Passes
from basketry.mining.apriori import Level
from basketry.mining.baskets import Baskets
from basketry.mining.itemsets import Itemsets, count_rows, from_matrix, keep
from basketry.mining.jit import Int32s
from basketry.mining.memory import OverBudget
from basketry.mining.miner import mine
from basketry.mining.spec import SearchSpec, Sizes
from basketry.planning.search_plan import Slices
from basketry.planning.tasks import Task
from basketry.runtime.threads import Threads
from basketry.scan.basket_store import Partition


def common_counting(passes: Passes, tasks: Sequence[Task]) -> dict[Task, ItemsetChunks]:
    levels: dict[Task, ItemsetChunks] = {task: [] for task in tasks}
    passes.profile.partitions += len(passes.planner.plan_pass(tasks))
    size = 0
    while active := [task for task in tasks if _goes_on(task, levels[task], size)]:
        size += 1
        counted = (
            _count_small(passes, active, levels, size)
            if size <= 2
            else _count_next(passes, active, levels, size)
        )
        for task, candidates in counted.items():
            passes.profile.candidates += len(candidates.counts)
            levels[task].append(keep(candidates, candidates.counts >= task.bounds.min_count))
            passes.budget.hold(task, count_rows(levels[task]))
    return {task: within(levels[task], task.bounds) for task in tasks}


def _goes_on(task: Task, levels: ItemsetChunks, size: int) -> bool:
    """An itemset of size + 1 has that many frequent subsets of the size before."""
    enough = not levels or len(levels[-1].counts) > size
    return len(levels) == size < task.bounds.max_size and enough


def _count_small(
    passes: Passes, tasks: list[Task], levels: dict[Task, ItemsetChunks], size: int
) -> dict[Task, Itemsets]:
    """All items are candidates, then all pairs of frequent ones. Only those that occur are held."""
    tables = {task: CandidateTable([]) for task in tasks}
    frequent = {task: levels[task][0].ordinals for task in tasks} if size == 2 else None
    plan = passes.planner.plan_pass(tasks)
    for found in passes.scan(plan, partial(_tally, frequent), "Counting"):
        for task, chunks in found.items():
            with passes.profile.timing("count"):
                tables[task].add(chunks, 1)
            passes.budget.hold(task, count_rows([*levels[task], tables[task].itemsets]))
        _require_room(passes, sum(bytes_held(table.itemsets) for table in tables.values()))
    return {task: table.itemsets for task, table in tables.items()}


def _tally(
    frequent: dict[Task, Int32s] | None, context: TaskContext, partition: Partition, slices: Slices
) -> dict[Task, ItemsetChunks]:
    """All items that occur; or, given the ordinals of the frequent ones, all their pairs."""
    size = 1 if frequent is None else 2
    spec = SearchSpec(1, Sizes(size, size), context.budget.limit)

    def tally(task: Task, baskets: Baskets, threads: Threads) -> ItemsetChunks:
        if frequent is not None:
            baskets = replace(baskets, ignored=~np.isin(context.ordinals, frequent[task]))
        with blaming(task):
            return mine(baskets, spec, context.ordinals, threads)

    with context.profile.timing("count"):
        return context.each(partition, slices, tally)


def _count_next(
    passes: Passes, tasks: list[Task], levels: dict[Task, ItemsetChunks], size: int
) -> dict[Task, Itemsets]:
    candidates, held = {}, 0
    for task in tasks:
        with passes.profile.timing("candidates"):
            level, parts, rows = Level.of(levels[task][-1], size - 1), [], 0
            for lefts in level.chunks():
                passes.threads.check()
                parts.append(level.unions(level.joins(lefts)))
                rows += len(parts[-1])
                passes.budget.hold(task, count_rows(levels[task]) + rows)
        if rows:
            candidates[task] = from_matrix(np.concatenate(parts), np.zeros(rows, np.int64))
            _require_room(passes, held := held + bytes_held(candidates[task]))
    return passes.count(candidates)


def _require_room(passes: Passes, needed: int) -> None:
    if needed > passes.resources.candidate_bytes:
        raise OverBudget("its candidate itemsets", needed)
