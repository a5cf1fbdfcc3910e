"""The threads that run kernels, and the flag that stops them."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed, wait
from copy import copy

import numpy as np

from basketry.errors import Interrupted
from basketry.runtime.progress import Progress


class Threads:
    """The caller only waits, so that Ctrl-C reaches it while kernels run."""

    def __init__(self, count: int = 1) -> None:
        self.count = count
        self.stop = np.zeros(1, np.int64)  # kernels poll this
        self.progress = Progress()
        self._interrupted = False
        self._pool: ThreadPoolExecutor | None = _new_pool(count)

    def resize(self, count: int) -> None:
        if count != self.count:
            self.close()
            self.count, self._pool = count, _new_pool(count)

    def interrupt(self) -> None:
        self._interrupted = True
        self.stop[0] = 1

    def resume(self) -> None:
        self._interrupted = False
        self.stop[0] = 0

    def map[Work, Outcome](
        self, function: Callable[[Work], Outcome], tasks: Iterable[Work]
    ) -> list[Outcome]:
        """Run all tasks. On an error or an interrupt, stop the rest before raising."""

        listed = list(tasks)
        outcomes: dict[int, Outcome] = {}
        numbered = iter(list(enumerate(listed)))  # each thread takes the next, atomically

        def work() -> None:
            for number, task in numbered:
                self.check()
                outcomes[number] = function(task)

        if self._pool is None:
            work()
        else:
            self._run_each(self._pool, work, min(self.count, len(listed)))
        self.check()
        return [outcomes[number] for number in range(len(listed))]

    def _run_each(self, pool: ThreadPoolExecutor, work: Callable[[], None], count: int) -> None:
        futures = []
        try:
            for _ in range(count):
                futures.append(pool.submit(work))
            for future in as_completed(futures):
                future.result()
        except BaseException:
            self.stop[0] = 1
            wait(futures)
            self.stop[0] = self._interrupted
            raise

    def stream[Work, Outcome](
        self, function: Callable[[Work], Outcome], tasks: Iterable[Work]
    ) -> Iterator[Outcome]:
        """For short tasks that take time to come by: some run while the next ones are fetched."""
        if self._pool is None or self.count == 1:
            yield from map(function, tasks)
            return
        running: deque[Future[Outcome]] = deque()
        for task in tasks:
            running.append(self._pool.submit(function, task))
            if len(running) > self.count:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()

    def alone(self) -> Threads:
        """For use inside a task: runs its own tasks in turn, on the thread that asks."""
        inner = copy(self)
        inner.count, inner._pool, inner.progress = 1, None, Progress()
        return inner

    def deal[Work](self, tasks: Sequence[Work]) -> list[list[Work]]:
        """One share of the tasks for each thread that gets any; always at least one share."""
        shares = max(1, min(self.count, len(tasks)))
        return [list(tasks[first::shares]) for first in range(shares)]

    def checking[Work](self, steps: Iterable[Work]) -> Iterator[Work]:
        """For a loop in Python that may be long."""
        for step in steps:
            self.check()
            yield step

    def check(self) -> None:
        if self.stop[0]:
            raise Interrupted

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()


def _new_pool(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count, thread_name_prefix="basketry")
