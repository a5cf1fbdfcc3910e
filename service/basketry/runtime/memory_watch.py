"""Stops statements before the system would kill the process for its memory.

Settings bound what DuckDB and a search hold, but not how large a result is.
"""

import ctypes
import gc
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Protocol
from weakref import WeakSet

lazy import psutil
lazy import pyarrow as pa

from basketry.errors import Interrupted, LimitExceeded
from basketry.runtime.blame import SMALL_BYTES, Rise, likeliest_cause

_FULL = 0.85  # the rest is for what statements allocate while they stop
_BRIMMING = 0.93  # from here on, there is no time to wait for one before the next is stopped
_STOPPING_SECONDS = 2  # for one to end and free its memory
_FASTEST_GROWTH = 8e9  # bytes a second
_PAUSE_SECONDS = 0.005, 0.1


class SpareMemory(Protocol):
    def shrink(self, size: int) -> None: ...


@dataclass(eq=False)
class _Watched:
    interrupt: Callable[[], None]
    rise: Rise = field(default_factory=lambda: Rise(time.monotonic()))
    stopped_at: float | None = None


class MemoryWatch:
    def __init__(self) -> None:
        self.machine_bytes = 2**62  # until a connection has asked DuckDB, which knows containers
        self.spare_memory: WeakSet[SpareMemory] = WeakSet()  # given up before anything is stopped
        self._last_room = math.inf
        self._unjudged = 0  # bytes; a race over it only moves the next look
        self._start_afresh()
        if hasattr(
            os, "register_at_fork"
        ):  # a child has none of the threads, but may have the lock
            os.register_at_fork(after_in_child=self._start_afresh)

    def _start_afresh(self) -> None:
        self._watched: set[_Watched] = set()
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None

    @contextmanager
    def watching(self, interrupt: Callable[[], None], resume: Callable[[], None]) -> Iterator[None]:
        """Raises MemoryError if it has interrupted the work."""
        watched = _Watched(interrupt)
        with self._lock:
            if not self._watched:
                self._unjudged = 0
            self._watched.add(watched)
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._watch, name="basketry", daemon=True)
                self._thread.start()
        try:
            yield
        except Interrupted:
            if watched.stopped_at:
                raise MemoryError from None
            raise
        finally:
            with self._lock:
                self._watched.remove(watched)
                if watched.stopped_at:
                    resume()

    def require_room(self, size: int) -> None:
        """Before filling that much in one step, which cannot be interrupted. Small ones add up."""
        self._unjudged += size
        if self._unjudged > 2 * SMALL_BYTES:
            self._unjudged = 0
            if self._room(size) < size:
                raise MemoryError

    def _room(self, wanted: int) -> float:
        if _FULL * self.machine_bytes - _held() < wanted:
            _give_back()
        if _FULL * self.machine_bytes - _held() < wanted:
            for spare in list(self.spare_memory):
                spare.shrink(0)
            _give_back()
        self._last_room = _FULL * self.machine_bytes - _held()
        return self._last_room

    def _watch(self) -> None:
        shortest, longest = _PAUSE_SECONDS
        while True:
            time.sleep(min(max(self._last_room / _FASTEST_GROWTH, shortest), longest))
            with self._lock:
                if not self._watched:
                    self._thread = None
                    return
                is_short, held = self._room(0) < 0, _held()
                for each in self._watched:
                    each.rise.note(held)
                if is_short:
                    self._stop_one(is_brimming=held > _BRIMMING * self.machine_bytes)
                for each in self._watched:
                    if each.stopped_at:  # an interrupt that falls between two queries is lost
                        each.interrupt()

    def _stop_one(self, is_brimming: bool) -> None:
        now = time.monotonic()
        latest = max(each.stopped_at or -math.inf for each in self._watched)
        if is_brimming or now > latest + _STOPPING_SECONDS:
            running = {each: each.rise for each in self._watched if not each.stopped_at}
            if cause := likeliest_cause(running, now):
                cause.stopped_at = now


def tidy_up() -> None:
    """After work that was stopped. Its exceptions, and the arrays in their frames, form cycles."""
    gc.collect()
    _give_back()


def _give_back() -> None:
    """Allocators keep what was freed, and one cannot use what another keeps."""
    pa.allocate_buffer(1)  # the pool ignores a thread that has never used it
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _held() -> int:
    """Without the pages of files, which the system can drop."""
    memory = psutil.Process().memory_info()
    return int(memory.rss - getattr(memory, "shared", 0))


WATCH = MemoryWatch()


@contextmanager
def within_memory(hint: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        message = f"Out of memory: the process has nearly all {WATCH.machine_bytes // 10**6}MB."
        raise LimitExceeded(message, hint=hint, sqlstate="53200") from None
