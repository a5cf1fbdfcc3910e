"""Where a batch's baskets are read and worked on. This one is local; see also cluster/."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from basketry.binding.columns import BoundQuery
from basketry.execution.context import TaskContext
from basketry.execution.tasks import Task
from basketry.mining.jit import Int64s
from basketry.planning.partitions import Capacity
from basketry.scan.basket_store import BasketStore, Partition, PartitionPlan
from basketry.scan.scanner import Scan, Scanner

type Work[Given, Outcome] = Callable[
    [TaskContext, Partition, Given], Outcome
]  # it can be pickled, and repeated


class Backend:
    cuts_small = False  # whether `cut` itself keeps partitions well below their capacity

    def most_bytes(self, wanted: int) -> int:
        """How much memory the work on one partition may use."""
        return wanted

    def scan(self, scanner: Scanner, queries: Sequence[BoundQuery], cleanup: ExitStack) -> Scan:
        return scanner.scan(queries, cleanup)

    def cut(self, store: BasketStore, segments: Int64s, capacity: Capacity) -> list[PartitionPlan]:
        return store.plan(segments, capacity)

    def map[Given: Mapping[Task, Any], Outcome](
        self,
        context: TaskContext,
        store: BasketStore,
        partitions: Iterable[tuple[PartitionPlan, Given]],
        work: Work[Given, Outcome],
        phase: str,
        count: int,
    ) -> Iterator[tuple[Given, Outcome]]:
        """In order. The next of the `count` partitions may be taken before an outcome is used."""
        for number, (planned, given) in enumerate(partitions, 1):
            context.threads.check()
            context.threads.progress.begin(
                phase + f" partition {number:,} of {count:,}" * (count > 1)
            )
            with context.profile.timing("load"):
                partition = store.read(planned)
            outcome = work(context, partition, given)
            del partition
            yield given, outcome

    def run[Outcome](self, context: TaskContext, work: Callable[[TaskContext], Outcome]) -> Outcome:
        """For work that needs no baskets."""
        return work(context)
