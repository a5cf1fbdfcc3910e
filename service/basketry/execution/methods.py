"""The batch methods of the PMM+ paper, as compositions of passes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from basketry.execution.candidate_table import Pool, bytes_held
from basketry.execution.context import Bench, Slices
from basketry.execution.in_memory import mine_load, within
from basketry.execution.level_wise import common_counting
from basketry.execution.passes import Passes
from basketry.execution.small_partitions import with_small_loads
from basketry.execution.tasks import Found, Overflow, Scope, Task
from basketry.mining.itemsets import count_rows
from basketry.mining.memory import OverBudget
from basketry.planning.bounds import Bounds
from basketry.planning.overlap import Demand
from basketry.planning.thresholds import local_thresholds
from basketry.scan.basket_store import Load

Method = Callable[[Passes, Sequence[Task]], dict[Task, Found]]


class _Merger:
    """Collects local results, and then counts the candidates that they leave in doubt."""

    def __init__(self, passes: Passes, slices: dict[Task, list[int]]) -> None:
        self._passes, self._tasks = passes, list(slices)
        thresholds = {
            task: local_thresholds(sizes, task.bounds.min_count) for task, sizes in slices.items()
        }
        self._pools = {task: Pool(own) for task, own in thresholds.items()}
        self._next = {task: zip(own, slices[task], strict=True) for task, own in thresholds.items()}
        self._bytes = 0

    def next_bounds(self, task: Task) -> Bounds | None:
        """The bounds for the task's next slice, or None if there is no point in mining that."""
        threshold, size = next(self._next[task])
        return (
            replace(task.bounds, min_count=threshold)
            if task in self._pools and threshold <= size
            else None
        )

    def add(self, task: Task, found: Found | None, bounds: Bounds) -> None:
        """None stands for more local patterns than may be held."""
        if (pool := self._pools.pop(task, None)) is None:
            return  # it was given up while this slice was being mined
        self._bytes -= bytes_held(pool.itemsets)
        if found is not None:
            pool.add(found, bounds.min_count)
        rows, needed = len(pool.itemsets.counts), self._bytes + bytes_held(pool.itemsets)
        if (
            found is None
            or rows > self._passes.quota.room(task)
            or needed > self._passes.candidate_bytes
        ):
            self._passes.quota.hold(task, 0)
            return
        self._passes.quota.hold(task, rows)
        self._pools[task], self._bytes = pool, needed

    def finish(self, fallback: Method) -> dict[Task, Found]:
        """`fallback` takes the tasks whose local thresholds let too much through."""
        found, doubtful = {}, {}
        for task, pool in self._pools.items():
            self._passes.profile.candidates += len(pool.itemsets.counts)
            certain, unsure = pool.sort_out(task.bounds.min_count)
            found[task] = [certain]
            if len(unsure.counts):
                doubtful[task] = unsure
        self._pools.clear()
        for task, counted in self._passes.count(doubtful).items() if doubtful else ():
            found[task] += within([counted], task.bounds)
        for task, chunks in found.items():
            self._passes.quota.hold(task, count_rows(chunks))
        if failed := [task for task in self._tasks if task not in found]:
            found |= fallback(self._passes, failed)
        return found


def _level_wise(passes: Passes, tasks: Sequence[Task]) -> dict[Task, Found]:
    """Apriori holds only what is nearly frequent."""
    passes.profile.level_wise_fallbacks += len(tasks)
    return common_counting(passes, tasks)


def auto(passes: Passes, tasks: Sequence[Task]) -> dict[Task, Found]:
    """PMM+ on small loads where that promises to be quicker, and else on the largest possible."""
    if not (trial := with_small_loads(passes, tasks)):
        return pmm_plus(passes, tasks)
    if passes.profile.explains:
        passes.profile.small_loads = len(trial.plan(tasks).loads)
    return pmm_plus(trial, tasks, lambda _, failed: pmm_plus(passes, failed))


def pmm_plus(
    passes: Passes, tasks: Sequence[Task], fallback: Method = _level_wise
) -> dict[Task, Found]:
    """Mine each load once for all tasks; then one more pass for those that span loads."""
    plan = passes.plan(tasks)
    passes.profile.partitions += len(plan.loads)
    sizes = plan.slice_sizes if len(plan.loads) > 1 else {}
    spanning = {task: own for task, own in sizes.items() if len(own) > 1}
    merger, finished = _Merger(passes, spanning), {}

    def demands_on(slices: Slices) -> dict[Task, Demand]:
        bounds = {
            task: merger.next_bounds(task) if task in spanning else task.bounds for task in slices
        }
        return {
            task: Demand(slices[task], own, task.is_plain) for task, own in bounds.items() if own
        }

    for demands, results in passes.scan_with(
        plan, demands_on, partial(_mine, set(spanning)), "Mining"
    ):
        with passes.profile.timing("mine"):
            for task, found in results.items():
                if task in spanning:
                    merger.add(task, found, demands[task].bounds)
                else:
                    finished[task] = found or []
                    passes.quota.hold(task, count_rows(finished[task]))
                    passes.profile.candidates += count_rows(finished[task])
    return finished | merger.finish(fallback)


def _mine(
    spanning: set[Task], bench: Bench, load: Load, demands: dict[Task, Demand]
) -> dict[Task, Found | None]:
    with bench.profile.timing("mine"):
        return mine_load(bench, load, demands, spanning)


def once_for_twins(method: Method) -> Method:
    """Tasks with the same baskets and scopes share one answer, and so one set of candidates."""

    def run(passes: Passes, tasks: Sequence[Task]) -> dict[Task, Found]:
        firsts: dict[object, Task] = {}
        twins = [
            firsts.setdefault((task.segments.tobytes(), task.scopes), task)
            for task in passes.workers.checking(tasks)
        ]
        found = method(passes, list(firsts.values()))
        for task, twin in zip(tasks, twins, strict=True):
            if task is not twin:
                found[task] = list(found[twin])
                passes.quota.hold(task, count_rows(found[task]))
        return found

    return run


def one_by_one(method: Method) -> Method:
    return lambda passes, tasks: {task: method(passes, [task])[task] for task in tasks}


def mine_merge(method: Method) -> Method:
    """Mine each segment on its own, with the least β and the widest Φ of its tasks; then count."""

    def run(passes: Passes, tasks: Sequence[Task]) -> dict[Task, Found]:
        sizes = passes.stage.sizes
        merger = _Merger(passes, {task: sizes[task.segments].tolist() for task in tasks})
        users: dict[int, list[Task]] = {}
        for task in tasks:
            for segment in task.segments.tolist():
                users.setdefault(segment, []).append(task)
        for segment in sorted(users):
            wishes = {task: own for task in users[segment] if (own := merger.next_bounds(task))}
            if not wishes:
                continue
            intermediate = Task(
                np.array([segment]), int(sizes[segment]), (Scope(Bounds.around(wishes.values())),)
            )
            try:
                found = method(passes, [intermediate])[intermediate]
            except Overflow, OverBudget:
                found = None
            passes.quota.hold(intermediate, 0)
            for task, own in wishes.items():
                merger.add(task, None if found is None else within(found, own), own)
        return merger.finish(_level_wise)

    return run


METHODS: dict[str, Method] = {
    "auto": once_for_twins(auto),  # with one load, PMM+ is a single scan
    "pmm_plus": once_for_twins(pmm_plus),
    "seqp": one_by_one(pmm_plus),
    "common_counting": common_counting,
    "seqa": one_by_one(common_counting),
    "pmm": mine_merge(pmm_plus),
    "amm": mine_merge(common_counting),
}
