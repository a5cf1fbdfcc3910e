"""Keeps what took long to make, within a number of bytes. Threads share it."""

import threading
from collections.abc import Callable, Collection, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from basketry.runtime.memory_watch import WATCH

_ENTRY_BYTES = 20_000  # for its key and its Python objects
_MOST_ENTRIES = 2000  # each eviction goes through them all
_CHECK_SECONDS = 0.02


@dataclass(slots=True)
class _Entry:
    value: Any
    size: int
    benefit: float  # the seconds that it saves, for each byte
    priority: float
    is_outdated: Callable[[], bool]


class Cache:
    """It evicts by GreedyDual-Size: first what saves least for its size, and has long lain idle."""

    def __init__(self, limit: int = 0) -> None:
        self.limit = limit
        self.size = 0
        self._entries: dict[Hashable, _Entry] = {}
        self._age = 0.0  # the priority of the last one evicted
        self._swept_at = 0
        self._claimed: set[Hashable] = set()
        self._changed = threading.Condition()
        WATCH.spare_memory.add(self)

    def get(self, key: Hashable) -> Any:
        """None if nothing is kept."""
        with self._changed:
            if (entry := self._entries.get(key)) is None:
                return None
            entry.priority = self._age + entry.benefit
            return entry.value

    def put(
        self,
        key: Hashable,
        value: object,
        size: int,
        seconds: float,
        is_outdated: Callable[[], bool],
    ) -> bool:
        """Whether it is kept."""
        size += _ENTRY_BYTES
        with self._changed:
            if key in self._entries:
                self._drop(key)
            if size <= self.limit:
                benefit = seconds / size
                self._entries[key] = _Entry(value, size, benefit, self._age + benefit, is_outdated)
                self.size += size
                self.shrink(self.limit)
            return key in self._entries

    def drop_outdated(self, now: int) -> None:
        """`now` is a count of the changes that could outdate something."""
        with self._changed:
            if now != self._swept_at:
                self._swept_at = now
                for key in [key for key, entry in self._entries.items() if entry.is_outdated()]:
                    self._drop(key)

    def resize(self, limit: int) -> None:
        self.limit = limit
        self.shrink(limit)

    def shrink(self, size: int) -> None:
        with self._changed:
            while self.size > size or len(self._entries) > _MOST_ENTRIES:
                key, entry = min(self._entries.items(), key=lambda pair: pair[1].priority)
                self._age = entry.priority
                self._drop(key)

    @contextmanager
    def claiming(self, keys: Collection[Hashable], check: Callable[[], None]) -> Iterator[None]:
        """Waits for whoever has claimed any of them, to find what they made or make it instead."""
        with self._changed:
            while not self._claimed.isdisjoint(keys):
                self._changed.wait(_CHECK_SECONDS)
                check()
            self._claimed.update(keys)
        try:
            yield
        finally:
            with self._changed:
                self._claimed.difference_update(keys)
                self._changed.notify_all()

    def _drop(self, key: Hashable) -> None:
        self.size -= self._entries.pop(key).size
