"""Where a batch's baskets are read and worked on. This one is local; see also cluster/."""

from collections.abc import Callable, Iterable, Iterator

from basketry.execution.context import TaskContext
from basketry.planning.partitions import PartitionPlan, Resources
from basketry.planning.scan_plan import ScanPlan
from basketry.planning.tasks import Task
from basketry.scan.basket_store import BasketStore, Partition
from basketry.scan.scanner import Scan, Scanner
from basketry.settings import Settings

# It can be pickled, and repeated. What it is given lists the tasks that it is for.
type Work[Given, Outcome] = Callable[[TaskContext, Partition, Given], Outcome]


class Backend:
    def resources(self, settings: Settings, threads: int) -> Resources:
        return Resources.of(settings, settings.memory_bytes, threads, cluster_threads=0)

    def scan(self, scanner: Scanner, plan: ScanPlan) -> Scan:
        return scanner.scan(plan)

    def map[Given: Iterable[Task], Outcome](
        self,
        context: TaskContext,
        store: BasketStore,
        partitions: Iterable[tuple[PartitionPlan, Given]],
        work: Work[Given, Outcome],
        phase: str,
        count: int,
    ) -> Iterator[Outcome]:
        """Yields the `count` outcomes in order. A partition may be taken ahead of its turn."""
        for number, (planned, given) in enumerate(partitions, 1):
            context.threads.check()
            context.threads.progress.begin(
                f"{phase} partition {number:,} of {count:,}" if count > 1 else phase
            )
            context.profile.baskets_read += int(planned.sizes.sum())
            with context.profile.timing("gather"):
                partition = store.read(planned)
            outcome = work(context, partition, given)
            del partition
            yield outcome

    def run[Outcome](self, context: TaskContext, work: Callable[[TaskContext], Outcome]) -> Outcome:
        """Does work that needs no baskets."""
        return work(context)
