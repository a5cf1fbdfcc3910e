"""Passes over encoded baskets, a partition at a time. Every method is built from these."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from basketry.execution.backend import Backend, Work
from basketry.execution.context import Slices, TaskContext
from basketry.execution.tasks import Task
from basketry.mining.baskets import frequent_codes
from basketry.mining.counting import Candidates, count, prepare_candidates
from basketry.mining.itemsets import Itemsets
from basketry.mining.jit import Int64s
from basketry.scan.basket_store import BasketStore, Partition, PartitionPlan


@dataclass(frozen=True)
class PassPlan:
    partitions: list[tuple[PartitionPlan, Slices]]

    @cached_property
    def slice_sizes(self) -> dict[Task, list[int]]:
        sizes: dict[Task, list[int]] = {}
        for partition, slices in self.partitions:
            for task, own in slices.items():
                sizes.setdefault(task, []).append(int(partition.sizes[own].sum()))
        return sizes


@dataclass(frozen=True)
class Passes(TaskContext):
    store: BasketStore
    backend: Backend

    def plan(self, tasks: Sequence[Task], fewest_partitions: bool = False) -> PassPlan:
        """Otherwise a cluster makes more partitions than memory needs, to use all its workers."""
        segments = tasks[0].segments
        if len(tasks) > 1:
            wanted = np.zeros(len(self.store.sizes), np.bool_)
            for task in tasks:
                wanted[task.segments] = True
            segments = np.flatnonzero(wanted)
        cut = BasketStore.plan if fewest_partitions else self.backend.cut
        partitions = []
        firsts, lasts = (np.array([task.segments[end] for task in tasks]) for end in (0, -1))
        for partition in cut(self.store, segments, self.capacity):
            near = np.flatnonzero(
                (firsts <= partition.segments[-1]) & (lasts >= partition.segments[0])
            )
            asked = self.threads.checking(map(tasks.__getitem__, near.tolist()))
            slices = {task: partition.positions_of(task.segments) for task in asked}
            partitions.append((partition, {task: own for task, own in slices.items() if len(own)}))
        return PassPlan(partitions)

    def scan[Outcome](
        self, plan: PassPlan, work: Work[Slices, Outcome], phase: str = "Mining"
    ) -> Iterator[Outcome]:
        """One pass. Each partition's outcome, in order."""
        return (outcome for _, outcome in self.scan_with(plan, dict, work, phase))

    def scan_with[Given: Mapping[Task, Any], Outcome](
        self,
        plan: PassPlan,
        specs: Callable[[Slices], Given],
        work: Work[Given, Outcome],
        phase: str,
    ) -> Iterator[tuple[Given, Outcome]]:
        """As `scan`, where the work on a partition is given what `specs` makes of its slices."""

        def partitions() -> Iterator[tuple[PartitionPlan, Given]]:
            for planned, slices in plan.partitions:
                self.profile.baskets_read += int(planned.sizes.sum())
                yield planned, specs(slices)

        self.profile.scans += 1
        return self.backend.map(self, self.store, partitions(), work, phase, len(plan.partitions))

    def count(self, candidates: dict[Task, Itemsets]) -> dict[Task, Itemsets]:
        """One pass that gives each task's candidates their counts."""
        different = {id(own): own for own in candidates.values()}  # ANY GROUP asks all for the same
        ready = {key: prepare_candidates(own, self.ordinals) for key, own in different.items()}
        work = partial(_count_partition, {task: ready[id(own)] for task, own in candidates.items()})
        totals = {task: np.zeros(len(own.counts), np.int64) for task, own in candidates.items()}
        for counts in self.scan(self.plan(list(candidates)), work, "Counting"):
            for task, own in counts.items():
                totals[task] += own
        return {task: own._replace(counts=totals[task]) for task, own in candidates.items()}


def count_items(context: TaskContext, partition: Partition, _: Slices) -> tuple[Int64s, Int64s]:
    """The codes that occur in the partition, and how often."""
    return frequent_codes(partition.baskets, 1, context.threads)


def _count_partition(
    candidates: dict[Task, Candidates], context: TaskContext, partition: Partition, slices: Slices
) -> dict[Task, Int64s]:
    with context.profile.timing("count"):
        return context.each(
            partition,
            slices,
            lambda task, baskets, threads: count(baskets, candidates[task], threads),
        )
