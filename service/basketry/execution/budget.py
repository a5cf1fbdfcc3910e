"""Keeps the patterns that each MINE holds within `mine_max_results`."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from basketry.mining.itemsets import Itemsets, TooManyResults
from basketry.planning.tasks import Task

ItemsetChunks = list[Itemsets]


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

    _lock = threading.Lock()  # one for all budgets, so that each can be pickled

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
