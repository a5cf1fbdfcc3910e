"""Stops statements before the system would kill the process for its memory.

Settings bound what DuckDB and a search hold, but not how large a result is.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from basketry.errors import Interrupted

_FULL = 0.85  # the rest is for what statements allocate while they stop
_SMALL_BYTES = 16_000_000  # a statement that grows less is not to blame
_FASTEST_GROWTH = 8e9  # bytes a second
_PAUSE_SECONDS = 0.005, 0.1


@dataclass(eq=False)
class _Watched:
    interrupt: Callable[[], None]
    least: int | None = None  # that the process has held while it ran
    is_stopped: bool = False


class MemoryWatch:
    def __init__(self) -> None:
        self.machine_bytes = 2**62  # until a connection has asked DuckDB, which knows containers
        self._watched: set[_Watched] = set()
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None

    @contextmanager
    def watching(self, interrupt: Callable[[], None], resume: Callable[[], None]) -> Iterator[None]:
        """Raises MemoryError if it has interrupted the work."""
        watched = _Watched(interrupt)
        with self._lock:
            self._watched.add(watched)
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._watch, name="basketry", daemon=True)
                self._thread.start()
        try:
            yield
        except Interrupted:
            if watched.is_stopped:
                raise MemoryError from None
            raise
        finally:
            with self._lock:
                self._watched.remove(watched)
                if watched.is_stopped:
                    resume()

    def require_room(self, size: int) -> None:
        """Before filling that much in one step, which cannot be interrupted."""
        if size > _SMALL_BYTES and _held() + size > _FULL * self.machine_bytes:
            raise MemoryError

    def _watch(self) -> None:
        shortest, longest = _PAUSE_SECONDS
        room = self.machine_bytes / 2
        while True:
            time.sleep(min(max(room / _FASTEST_GROWTH, shortest), longest))
            with self._lock:
                if not self._watched:
                    self._thread = None
                    return
                room = _FULL * self.machine_bytes - (held := _held())
                for each in self._watched:
                    each.least = min(each.least or held, held)
                    if room < 0 and held - each.least > _SMALL_BYTES:
                        each.is_stopped = True
                        each.interrupt()


def _held() -> int:
    """Without the pages of files, which the system can drop."""
    import psutil

    memory = psutil.Process().memory_info()
    return int(memory.rss - getattr(memory, "shared", 0))


WATCH = MemoryWatch()
