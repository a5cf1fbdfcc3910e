"""What the work on one partition needs besides its baskets, wherever it runs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from basketry.execution.budget import ResultBudget
from basketry.execution.profile import Profile
from basketry.mining.baskets import PART_LINES, Baskets
from basketry.mining.jit import Int32s
from basketry.planning.partitions import Resources
from basketry.planning.search_plan import Slices
from basketry.planning.tasks import Task
from basketry.runtime.threads import Threads
from basketry.scan.basket_store import Partition


@dataclass(frozen=True)
class TaskContext:
    """On a cluster, work gets a copy. So what it holds in `budget` must be held again after."""

    ordinals: Int32s
    resources: Resources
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
        sizes = {task: partition.lines[at].sum() for task, at in slices.items()}
        most = min(8 * PART_LINES, sum(sizes.values()) / (2 * self.threads.count))
        small = sorted((task for task in slices if sizes[task] <= most), key=lambda at: -sizes[at])
        small = small if len(small) >= 2 * self.threads.count else []

        def run(threads: Threads, task: Task) -> Outcome:
            return work(task, partition.select(slices[task]), threads)

        outcomes = self.threads.map(partial(run, self.threads.alone()), small)
        done = dict(zip(small, outcomes, strict=True))
        return {task: done[task] if task in done else run(self.threads, task) for task in slices}
