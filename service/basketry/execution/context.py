"""What the work on one load needs besides its baskets, wherever it runs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from basketry.execution.profile import Profile
from basketry.execution.tasks import Quota, Task
from basketry.mining.baskets import PART_LINES, Baskets
from basketry.mining.jit import Int32s, Int64s
from basketry.planning.partitions import Capacity
from basketry.runtime.threads import Workers
from basketry.scan.basket_store import Load

Slices = dict[Task, Int64s]  # the positions of each task's segments in one load


@dataclass(frozen=True)
class Bench:
    """On a cluster, work gets a copy. So what it holds in `quota` must be held again after."""

    labels: Int32s
    capacity: Capacity
    candidate_bytes: int
    kernel: str
    quota: Quota
    workers: Workers
    profile: Profile

    def each[Outcome](
        self, load: Load, slices: Slices, work: Callable[[Task, Baskets, Workers], Outcome]
    ) -> dict[Task, Outcome]:
        """Work on each slice. Small ones get a thread each, if there are enough of them."""
        sizes = {task: load.lines[own].sum() for task, own in slices.items()}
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
