"""What the work on one partition needs besides its baskets, wherever it runs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from basketry.execution.profile import Profile
from basketry.execution.tasks import ResultBudget, Task
from basketry.mining.baskets import PART_LINES, Baskets
from basketry.mining.jit import Int32s, Int64s
from basketry.planning.partitions import Capacity
from basketry.runtime.threads import Threads
from basketry.scan.basket_store import Partition

Slices = dict[Task, Int64s]  # the positions of each task's segments in one partition


@dataclass(frozen=True)
class TaskContext:
    """On a cluster, work gets a copy. So what it holds in `budget` must be held again after."""

    ordinals: Int32s
    capacity: Capacity
    candidate_bytes: int
    kernel: str
    budget: ResultBudget
    threads: Threads
    profile: Profile

    def each[Outcome](
        self,
        partition: Partition,
        slices: Slices,
        work: Callable[[Task, Baskets, Threads], Outcome],
    ) -> dict[Task, Outcome]:
        """Work on each slice. Small ones get a thread each, if there are enough of them."""
        sizes = {task: partition.lines[own].sum() for task, own in slices.items()}
        most = min(2 * PART_LINES, sum(sizes.values()) / (2 * self.threads.count))
        small = sorted((task for task in slices if sizes[task] <= most), key=sizes.__getitem__)[
            ::-1
        ]
        small = small if len(small) >= 2 * self.threads.count else []

        def run(threads: Threads, task: Task) -> Outcome:
            return work(task, partition.select(slices[task]), threads)

        done = dict(
            zip(small, self.threads.map(partial(run, self.threads.alone()), small), strict=True)
        )
        return {task: done[task] if task in done else run(self.threads, task) for task in slices}
