"""Passes over staged baskets, a load at a time. Every method is built from these."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from basketry.execution.profile import Profile
from basketry.execution.tasks import Quota, Task
from basketry.mining.baskets import PART_LINES, Baskets
from basketry.mining.counting import count, prepare_candidates
from basketry.mining.itemsets import Itemsets
from basketry.mining.jit import Int32s, Int64s
from basketry.mining.workers import Workers
from basketry.planning.loads import Capacity
from basketry.store.stage import Load, LoadPlan, Stage

Outcome = TypeVar("Outcome")
Slices = dict[Task, Int64s]  # the positions of each task's segments in one load


@dataclass(frozen=True)
class Plan:
    loads: list[tuple[LoadPlan, Slices]]

    def slice_sizes(self, task: Task) -> list[int]:
        return [
            int(load.sizes[slices[task]].sum()) for load, slices in self.loads if task in slices
        ]


@dataclass(frozen=True)
class Passes:
    stage: Stage
    labels: Int32s
    capacity: Capacity
    candidate_bytes: int
    kernel: str
    quota: Quota
    workers: Workers
    profile: Profile

    def plan(self, tasks: Sequence[Task]) -> Plan:
        segments = tasks[0].segments
        if len(tasks) > 1:
            wanted = np.zeros(len(self.stage.sizes), np.bool_)
            for task in tasks:
                wanted[task.segments] = True
            segments = np.flatnonzero(wanted)
        loads = []
        for load in self.stage.plan(segments, self.capacity):
            slices = {task: load.positions_of(task.segments) for task in tasks}
            loads.append((load, {task: own for task, own in slices.items() if len(own)}))
        return Plan(loads)

    def scan(self, plan: Plan, phase: str = "Mining") -> Iterator[tuple[Load, Slices]]:
        self.profile.scans += 1
        for number, (planned, slices) in enumerate(plan.loads):
            self.workers.check()
            which = f" partition {number + 1:,} of {len(plan.loads):,}" * (len(plan.loads) > 1)
            self.workers.progress.begin(phase + which)
            self.profile.baskets_read += int(planned.sizes.sum())
            with self.profile.timing("load"):
                load = self.stage.read(planned)
            yield load, slices

    def each(
        self, load: Load, slices: Slices, work: Callable[[Task, Baskets, Workers], Outcome]
    ) -> dict[Task, Outcome]:
        """Work on each slice. Small ones get a thread each, if there are enough of them."""
        lines_per_basket = load.baskets.line_count / load.baskets.basket_count
        sizes = {task: load.sizes[own].sum() * lines_per_basket for task, own in slices.items()}
        most = min(2 * PART_LINES, sum(sizes.values()) / (2 * self.workers.threads))
        small = sorted((task for task in slices if sizes[task] <= most), key=sizes.__getitem__)[
            ::-1
        ]
        small = small if len(small) >= 2 * self.workers.threads else []

        def run(workers: Workers, task: Task) -> Outcome:
            return work(task, load.select(slices[task]), workers)

        done = dict(
            zip(small, self.workers.map(partial(run, self.workers.alone()), small), strict=True)
        )
        return {task: done[task] if task in done else run(self.workers, task) for task in slices}

    def count(self, candidates: dict[Task, Itemsets]) -> dict[Task, Itemsets]:
        """One pass that gives each task's candidates their counts."""
        different = {id(own): own for own in candidates.values()}  # ANY GROUP asks all for the same
        ready = {key: prepare_candidates(own, self.labels) for key, own in different.items()}
        prepared = {task: ready[id(own)] for task, own in candidates.items()}
        totals = {task: np.zeros(len(own.counts), np.int64) for task, own in candidates.items()}
        for load, slices in self.scan(self.plan(list(candidates)), "Counting"):
            with self.profile.timing("count"):
                counts = self.each(
                    load,
                    slices,
                    lambda task, baskets, workers: count(baskets, prepared[task], workers),
                )
            for task, own in counts.items():
                totals[task] += own
        return {task: own._replace(counts=totals[task]) for task, own in candidates.items()}
