"""Passes over encoded baskets, a partition at a time. Every method is built from these."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass
from functools import partial

import numpy as np

from basketry.execution.backend import Backend, Work
from basketry.execution.context import TaskContext
from basketry.mining.baskets import Baskets, frequent_codes
from basketry.mining.counting import Candidates, count, prepare_candidates
from basketry.mining.itemsets import Itemsets
from basketry.mining.jit import Int64s
from basketry.mining.root import repeat_much
from basketry.planning.partitions import PartitionPlan
from basketry.planning.search_plan import PassPlan, Planner, Slices
from basketry.planning.tasks import Task
from basketry.runtime.threads import Threads
from basketry.scan.basket_store import BasketStore, Partition


@dataclass(frozen=True)
class Passes(TaskContext):
    store: BasketStore
    backend: Backend

    @property
    def planner(self) -> Planner:
        def measure(partition: PartitionPlan, support: float) -> bool:
            return repeat_much(self.store.read(partition).baskets, support, self.threads)

        return Planner(self.store.layout, self.resources, measure, self.threads.checking)

    def scan[Given: Iterable[Task], Outcome](
        self,
        plan: Iterable[tuple[PartitionPlan, Given]],
        work: Work[Given, Outcome],
        phase: str = "Mining",
        count: int = 0,
    ) -> Iterator[Outcome]:
        """One pass. Each partition's outcome, in order. A plan without a length needs `count`."""
        self.profile.scans += 1
        count = len(plan) if isinstance(plan, Sized) else count
        return self.backend.map(self, self.store, plan, work, phase, count)

    def count(self, candidates: dict[Task, Itemsets]) -> dict[Task, Itemsets]:
        """One pass that gives each task's candidates their counts."""
        return self._count(candidates, self.planner.plan_pass(list(candidates)), None)

    def complete(
        self,
        candidates: dict[Task, Itemsets],
        reporters: Mapping[Task, Int64s],
        planned: Sequence[Task],
    ) -> dict[Task, Itemsets]:
        """Like `count`, but it adds to their counts what the partitions without a bit there hold.

        The partitions are those of a pass for the `planned` tasks.
        """
        counted = self._count(candidates, self.planner.plan_pass(planned), reporters)
        return {
            task: each._replace(counts=each.counts + candidates[task].counts)
            for task, each in counted.items()
        }

    def _count(
        self,
        candidates: dict[Task, Itemsets],
        plan: PassPlan,
        reporters: Mapping[Task, Int64s] | None,
    ) -> dict[Task, Itemsets]:
        if not candidates:
            return {}
        different = {id(each): each for each in candidates.values()}  # ANY GROUP's are all one
        ready = {key: prepare_candidates(each, self.ordinals) for key, each in different.items()}
        prepared = {task: ready[id(itemsets)] for task, itemsets in candidates.items()}
        shares = [
            (
                partition,
                _Share({task: at for task, at in slices.items() if task in candidates}, number),
            )
            for number, (partition, slices) in enumerate(plan)
            if not candidates.keys().isdisjoint(slices)
        ]
        totals = {task: np.zeros(len(each.counts), np.int64) for task, each in candidates.items()}
        for by_task in self.scan(
            shares, partial(_count_partition, prepared, reporters), "Counting"
        ):
            for task, counts in by_task.items():
                totals[task] += counts
        return {task: each._replace(counts=totals[task]) for task, each in candidates.items()}


@dataclass(frozen=True)
class _Share:
    """One partition's part in a counting pass."""

    slices: Slices
    number: int

    def __iter__(self) -> Iterator[Task]:
        return iter(self.slices)


def count_items(context: TaskContext, partition: Partition, _: Slices) -> tuple[Int64s, Int64s]:
    """The codes that occur in the partition, and how often."""
    return frequent_codes(partition.baskets, 1, context.threads)


def _count_partition(
    candidates: dict[Task, Candidates],
    reporters: Mapping[Task, Int64s] | None,
    context: TaskContext,
    partition: Partition,
    share: _Share,
) -> dict[Task, Int64s]:
    def count_slice(task: Task, baskets: Baskets, threads: Threads) -> Int64s:
        is_known = (reporters[task] >> share.number & 1) > 0 if reporters else None
        return count(baskets, candidates[task], threads, is_known)

    with context.profile.timing("count"):
        return context.each(partition, share.slices, count_slice)
