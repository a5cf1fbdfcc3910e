"""Shares the server's mining memory. What does not fit waits, in order of arrival."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_CHECK_SECONDS = 0.05


class Admission:
    def __init__(self, total_bytes: int) -> None:
        self._total = self._free = total_bytes
        self._waiting: deque[object] = deque()
        self._changed = threading.Condition()

    @contextmanager
    def holding(self, size: int, check_interrupt: Callable[[], None]) -> Iterator[None]:
        size, ticket = min(size, self._total), object()
        with self._changed:
            self._waiting.append(ticket)
            try:
                while self._waiting[0] is not ticket or size > self._free:
                    self._changed.wait(_CHECK_SECONDS)
                    check_interrupt()
                self._free -= size
            finally:
                self._waiting.remove(ticket)
                self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._free += size
                self._changed.notify_all()
