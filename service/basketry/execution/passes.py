"""Passes over staged baskets, a load at a time. Every method is built from these."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from basketry.execution.backend import Site, Work
from basketry.execution.context import Bench, Slices
from basketry.execution.tasks import Task
from basketry.mining.baskets import frequent_codes
from basketry.mining.counting import Candidates, count, prepare_candidates
from basketry.mining.itemsets import Itemsets
from basketry.mining.jit import Int64s
from basketry.scan.basket_store import Load, LoadPlan, Stage


@dataclass(frozen=True)
class Plan:
    loads: list[tuple[LoadPlan, Slices]]

    @cached_property
    def slice_sizes(self) -> dict[Task, list[int]]:
        sizes: dict[Task, list[int]] = {}
        for load, slices in self.loads:
            for task, own in slices.items():
                sizes.setdefault(task, []).append(int(load.sizes[own].sum()))
        return sizes


@dataclass(frozen=True)
class Passes(Bench):
    stage: Stage
    site: Site

    def plan(self, tasks: Sequence[Task], fewest_loads: bool = False) -> Plan:
        """Otherwise a cluster makes more loads than memory calls for, to use all its workers."""
        segments = tasks[0].segments
        if len(tasks) > 1:
            wanted = np.zeros(len(self.stage.sizes), np.bool_)
            for task in tasks:
                wanted[task.segments] = True
            segments = np.flatnonzero(wanted)
        cut = Stage.plan if fewest_loads else self.site.cut
        loads = []
        firsts, lasts = (np.array([task.segments[end] for task in tasks]) for end in (0, -1))
        for load in cut(self.stage, segments, self.capacity):
            near = np.flatnonzero((firsts <= load.segments[-1]) & (lasts >= load.segments[0]))
            asked = self.workers.checking(map(tasks.__getitem__, near.tolist()))
            slices = {task: load.positions_of(task.segments) for task in asked}
            loads.append((load, {task: own for task, own in slices.items() if len(own)}))
        return Plan(loads)

    def scan[Outcome](
        self, plan: Plan, work: Work[Slices, Outcome], phase: str = "Mining"
    ) -> Iterator[Outcome]:
        """One pass. Each load's outcome, in order."""
        return (outcome for _, outcome in self.scan_with(plan, dict, work, phase))

    def scan_with[Given: Mapping[Task, Any], Outcome](
        self, plan: Plan, wishes: Callable[[Slices], Given], work: Work[Given, Outcome], phase: str
    ) -> Iterator[tuple[Given, Outcome]]:
        """As `scan`, where the work on a load is given what `wishes` makes of its slices."""

        def loads() -> Iterator[tuple[LoadPlan, Given]]:
            for planned, slices in plan.loads:
                self.profile.baskets_read += int(planned.sizes.sum())
                yield planned, wishes(slices)

        self.profile.scans += 1
        return self.site.map(self, self.stage, loads(), work, phase, len(plan.loads))

    def count(self, candidates: dict[Task, Itemsets]) -> dict[Task, Itemsets]:
        """One pass that gives each task's candidates their counts."""
        different = {id(own): own for own in candidates.values()}  # ANY GROUP asks all for the same
        ready = {key: prepare_candidates(own, self.labels) for key, own in different.items()}
        work = partial(_count_load, {task: ready[id(own)] for task, own in candidates.items()})
        totals = {task: np.zeros(len(own.counts), np.int64) for task, own in candidates.items()}
        for counts in self.scan(self.plan(list(candidates)), work, "Counting"):
            for task, own in counts.items():
                totals[task] += own
        return {task: own._replace(counts=totals[task]) for task, own in candidates.items()}


def count_items(bench: Bench, load: Load, _: Slices) -> tuple[Int64s, Int64s]:
    """The codes that occur in the load, and how often."""
    return frequent_codes(load.baskets, 1, bench.workers)


def _count_load(
    candidates: dict[Task, Candidates], bench: Bench, load: Load, slices: Slices
) -> dict[Task, Int64s]:
    with bench.profile.timing("count"):
        return bench.each(
            load, slices, lambda task, baskets, workers: count(baskets, candidates[task], workers)
        )
