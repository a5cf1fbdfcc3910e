"""A task is one mining query: a MINE, or one group of it."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count

from basketry.mining.itemsets import Itemsets, TooManyResults
from basketry.mining.jit import Int64s
from basketry.mining.spec import ALL
from basketry.planning.bounds import Bounds

ItemsetChunks = list[Itemsets]  # in chunks


@dataclass(frozen=True)
class ItemConstraints:
    """The itemsets within the bounds that hold some item codes and lack others."""

    bounds: Bounds
    required: frozenset[int] = frozenset()
    excluded: frozenset[int] = frozenset()


def without_floors(constraints: tuple[ItemConstraints, ...]) -> tuple[ItemConstraints, ...]:
    return tuple(
        replace(branch, bounds=replace(branch.bounds, min_count=1)) for branch in constraints
    )


@dataclass(frozen=True, eq=False, slots=True)
class Task:
    """A method may return any itemsets within `bounds`, but must return all in the branches."""

    segments: Int64s
    baskets: int
    constraints: tuple[ItemConstraints, ...]  # disjoint
    kind: int = ALL
    query: int | None = None  # None for an intermediate query of Mine Merge
    group: int = 0
    _serial: int = field(default_factory=count().__next__, init=False)

    def __hash__(self) -> int:
        return self._serial

    def __eq__(self, other: object) -> bool:
        """A task is equal only to itself, and to its copy that comes back from a cluster."""
        return isinstance(other, Task) and self._serial == other._serial

    @property
    def bounds(self) -> Bounds:
        if len(self.constraints) == 1:
            return self.constraints[0].bounds
        return Bounds.around([branch.bounds for branch in self.constraints])

    def raised_to(self, floor: int) -> Task:
        raised = (
            replace(
                branch, bounds=replace(branch.bounds, min_count=max(floor, branch.bounds.min_count))
            )
            for branch in self.constraints
        )
        return replace(
            self,
            constraints=tuple(
                branch for branch in raised if branch.bounds.is_reachable(self.baskets)
            ),
        )

    @property
    def is_plain(self) -> bool:
        return len(self.constraints) == 1 and not (
            self.constraints[0].required or self.constraints[0].excluded
        )


class Overflow(Exception):
    """The task's MINE would hold more patterns than it may."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.task = task


@contextmanager
def blaming(task: Task) -> Iterator[None]:
    """Kernels know no tasks, so this says whose search found too much."""
    try:
        yield
    except TooManyResults:
        raise Overflow(task) from None


class ResultBudget:
    """How many patterns each MINE holds, over all its groups. Threads share it."""

    _lock = threading.Lock()  # not its own, so that it can be pickled

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._by_task: dict[Task, int] = {}
        self._by_query: Counter[int | None] = Counter()

    def excerpt(self, tasks: Iterable[Task]) -> ResultBudget:
        """A copy for work on these tasks elsewhere."""
        copy = ResultBudget(self.limit)
        copy._by_query = self._by_query.copy()
        copy._by_task = {task: self._by_task[task] for task in tasks if task in self._by_task}
        return copy

    def room(self, task: Task) -> int:
        """How many the task may hold, in place of those that it holds now."""
        return self.limit - self._by_query[task.query] + self._by_task.get(task, 0)

    def hold(self, task: Task, patterns: int) -> None:
        with self._lock:
            if patterns > self.room(task):
                peers = (other for other in self._by_task if other.query == task.query)
                largest = max(peers, key=self._by_task.__getitem__, default=task)
                raise Overflow(largest if self._by_task.get(largest, 0) > patterns else task)
            self._by_query[task.query] += patterns - self._by_task.pop(task, 0)
            if patterns:
                self._by_task[task] = patterns
