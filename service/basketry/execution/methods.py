"""The batch methods of the PMM+ paper, as compositions of passes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from basketry.execution.candidate_table import CandidateTable, bytes_held
from basketry.execution.context import Slices, TaskContext
from basketry.execution.in_memory import mine_partition, within
from basketry.execution.level_wise import common_counting
from basketry.execution.passes import Passes
from basketry.execution.small_partitions import with_small_partitions
from basketry.execution.tasks import ItemConstraints, ItemsetChunks, Overflow, Task
from basketry.mining.itemsets import count_rows
from basketry.mining.memory import OverBudget
from basketry.planning.bounds import Bounds
from basketry.planning.overlap import SliceSpec
from basketry.planning.thresholds import local_thresholds
from basketry.scan.basket_store import Partition

Method = Callable[[Passes, Sequence[Task]], dict[Task, ItemsetChunks]]


class _Merger:
    """Collects local results, and then counts the candidates that they leave in doubt."""

    def __init__(self, passes: Passes, slices: dict[Task, list[int]]) -> None:
        self._passes, self._tasks = passes, list(slices)
        thresholds = {
            task: local_thresholds(sizes, task.bounds.min_count) for task, sizes in slices.items()
        }
        self._tables = {task: CandidateTable(own) for task, own in thresholds.items()}
        self._next = {task: zip(own, slices[task], strict=True) for task, own in thresholds.items()}
        self._bytes = 0

    def next_bounds(self, task: Task) -> Bounds | None:
        """The bounds for the task's next slice, or None if there is no point in mining that."""
        threshold, size = next(self._next[task])
        return (
            replace(task.bounds, min_count=threshold)
            if task in self._tables and threshold <= size
            else None
        )

    def add(self, task: Task, found: ItemsetChunks | None, bounds: Bounds) -> None:
        """None stands for more local patterns than may be held."""
        if (table := self._tables.pop(task, None)) is None:
            return  # it was given up while this slice was being mined
        self._bytes -= bytes_held(table.itemsets)
        if found is not None:
            table.add(found, bounds.min_count)
        rows, needed = len(table.itemsets.counts), self._bytes + bytes_held(table.itemsets)
        if (
            found is None
            or rows > self._passes.budget.room(task)
            or needed > self._passes.candidate_bytes
        ):
            self._passes.budget.hold(task, 0)
            return
        self._passes.budget.hold(task, rows)
        self._tables[task], self._bytes = table, needed

    def finish(self, fallback: Method) -> dict[Task, ItemsetChunks]:
        """`fallback` takes the tasks whose local thresholds let too much through."""
        found, doubtful = {}, {}
        for task, table in self._tables.items():
            self._passes.profile.candidates += len(table.itemsets.counts)
            certain, unsure = table.sort_out(task.bounds.min_count)
            found[task] = [certain]
            if len(unsure.counts):
                doubtful[task] = unsure
        self._tables.clear()
        for task, counted in self._passes.count(doubtful).items() if doubtful else ():
            found[task] += within([counted], task.bounds)
        for task, chunks in found.items():
            self._passes.budget.hold(task, count_rows(chunks))
        if failed := [task for task in self._tasks if task not in found]:
            found |= fallback(self._passes, failed)
        return found


def _level_wise(passes: Passes, tasks: Sequence[Task]) -> dict[Task, ItemsetChunks]:
    """Apriori holds only what is nearly frequent."""
    passes.profile.level_wise_fallbacks += len(tasks)
    return common_counting(passes, tasks)


def auto(passes: Passes, tasks: Sequence[Task]) -> dict[Task, ItemsetChunks]:
    """PMM+ on small partitions where that promises to be quicker, and else on the largest."""
    if not (trial := with_small_partitions(passes, tasks)):
        return pmm_plus(passes, tasks)
    if passes.profile.explains:
        passes.profile.small_partitions = len(trial.plan(tasks).partitions)
    return pmm_plus(trial, tasks, lambda _, failed: pmm_plus(passes, failed))


def pmm_plus(
    passes: Passes, tasks: Sequence[Task], fallback: Method = _level_wise
) -> dict[Task, ItemsetChunks]:
    """Mine each partition once for all tasks; then one more pass for those that span partitions."""
    plan = passes.plan(tasks)
    passes.profile.partitions += len(plan.partitions)
    sizes = plan.slice_sizes if len(plan.partitions) > 1 else {}
    spanning = {task: own for task, own in sizes.items() if len(own) > 1}
    merger, finished = _Merger(passes, spanning), {}

    def demands_on(slices: Slices) -> dict[Task, SliceSpec]:
        bounds = {
            task: merger.next_bounds(task) if task in spanning else task.bounds for task in slices
        }
        return {
            task: SliceSpec(slices[task], own, task.is_plain) for task, own in bounds.items() if own
        }

    for slice_specs, results in passes.scan_with(
        plan, demands_on, partial(_mine, set(spanning)), "Mining"
    ):
        with passes.profile.timing("mine"):
            for task, found in results.items():
                if task in spanning:
                    merger.add(task, found, slice_specs[task].bounds)
                else:
                    finished[task] = found or []
                    passes.budget.hold(task, count_rows(finished[task]))
                    passes.profile.candidates += count_rows(finished[task])
    return finished | merger.finish(fallback)


def _mine(
    spanning: set[Task],
    context: TaskContext,
    partition: Partition,
    slice_specs: dict[Task, SliceSpec],
) -> dict[Task, ItemsetChunks | None]:
    with context.profile.timing("mine"):
        return mine_partition(context, partition, slice_specs, spanning)


def once_for_duplicates(method: Method) -> Method:
    """Tasks with the same baskets and branches share one answer, and so one set of candidates."""

    def run(passes: Passes, tasks: Sequence[Task]) -> dict[Task, ItemsetChunks]:
        firsts: dict[object, Task] = {}
        originals = [
            firsts.setdefault((task.segments.tobytes(), task.constraints), task)
            for task in passes.threads.checking(tasks)
        ]
        found = method(passes, list(firsts.values()))
        for task, original in zip(tasks, originals, strict=True):
            if task is not original:
                found[task] = list(found[original])
                passes.budget.hold(task, count_rows(found[task]))
        return found

    return run


def one_by_one(method: Method) -> Method:
    return lambda passes, tasks: {task: method(passes, [task])[task] for task in tasks}


def mine_merge(method: Method) -> Method:
    """Mine each segment on its own, with the least β and the widest Φ of its tasks; then count."""

    def run(passes: Passes, tasks: Sequence[Task]) -> dict[Task, ItemsetChunks]:
        sizes = passes.store.sizes
        merger = _Merger(passes, {task: sizes[task.segments].tolist() for task in tasks})
        users: dict[int, list[Task]] = {}
        for task in tasks:
            for segment in task.segments.tolist():
                users.setdefault(segment, []).append(task)
        for segment in sorted(users):
            specs = {task: own for task in users[segment] if (own := merger.next_bounds(task))}
            if not specs:
                continue
            intermediate = Task(
                np.array([segment]),
                int(sizes[segment]),
                (ItemConstraints(Bounds.around(specs.values())),),
            )
            try:
                found = method(passes, [intermediate])[intermediate]
            except Overflow, OverBudget:
                found = None
            passes.budget.hold(intermediate, 0)
            for task, own in specs.items():
                merger.add(task, None if found is None else within(found, own), own)
        return merger.finish(_level_wise)

    return run


METHODS: dict[str, Method] = {
    "auto": once_for_duplicates(auto),  # with one partition, PMM+ is a single scan
    "pmm_plus": once_for_duplicates(pmm_plus),
    "seqp": one_by_one(pmm_plus),
    "common_counting": common_counting,
    "seqa": one_by_one(common_counting),
    "pmm": mine_merge(pmm_plus),
    "amm": mine_merge(common_counting),
}
