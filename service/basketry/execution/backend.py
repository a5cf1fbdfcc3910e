"""Where a batch's baskets are read and worked on. This one is here; cluster/backend.py is on Dask."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from basketry.binding.columns import BoundQuery
from basketry.execution.context import Bench
from basketry.execution.tasks import Task
from basketry.mining.jit import Int64s
from basketry.planning.partitions import Capacity
from basketry.scan.basket_store import Load, LoadPlan, Stage
from basketry.scan.scanner import Scan, Scanner

type Work[Given, Outcome] = Callable[
    [Bench, Load, Given], Outcome
]  # it can be pickled, and repeated


class Site:
    cuts_small = False  # whether `cut` itself keeps loads well below their capacity

    def most_bytes(self, wanted: int) -> int:
        """How much memory the work on one load may use."""
        return wanted

    def scan(self, scanner: Scanner, queries: Sequence[BoundQuery], cleanup: ExitStack) -> Scan:
        return scanner.scan(queries, cleanup)

    def cut(self, stage: Stage, segments: Int64s, capacity: Capacity) -> list[LoadPlan]:
        return stage.plan(segments, capacity)

    def map[Given: Mapping[Task, Any], Outcome](
        self,
        bench: Bench,
        stage: Stage,
        loads: Iterable[tuple[LoadPlan, Given]],
        work: Work[Given, Outcome],
        phase: str,
        count: int,
    ) -> Iterator[tuple[Given, Outcome]]:
        """In order. The next of the `count` loads may be asked for before an outcome is used."""
        for number, (planned, given) in enumerate(loads, 1):
            bench.workers.check()
            bench.workers.progress.begin(
                phase + f" partition {number:,} of {count:,}" * (count > 1)
            )
            with bench.profile.timing("load"):
                load = stage.read(planned)
            outcome = work(bench, load, given)
            del load
            yield given, outcome

    def run[Outcome](self, bench: Bench, work: Callable[[Bench], Outcome]) -> Outcome:
        """For work that needs no baskets."""
        return work(bench)
