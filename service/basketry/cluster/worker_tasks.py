"""How a task runs on a worker: in the right version, open to a cancel, and with plain bytes."""

import pickle
import threading
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field
from typing import Any

import duckdb
lazy from distributed import get_worker

import basketry
from basketry.db.database import Database
from basketry.errors import Error, Interrupted
from basketry.runtime.threads import Workers

Versions = tuple[str, str]

_lock = threading.Lock()
_running: dict[Errand, str] = {}  # with its job
_cancelled: deque[str] = deque(maxlen=1000)  # for a task that starts just after its cancel


def versions() -> Versions:
    """DuckDB's counts too: its hash decides where the lines of a basket meet."""
    return basketry.__version__, duckdb.__version__


def require_same(worker: str, found: Versions, wanted: Versions) -> None:
    if found != wanted:
        raise Error(
            f"The worker {worker} has Basketry {found[0]} with DuckDB {found[1]}, "
            f"but the coordinator has Basketry {wanted[0]} with DuckDB {wanted[1]}.",
            hint="Install the same versions everywhere.",
            sqlstate="55000",
        )


@dataclass(eq=False)
class Errand:
    """A task has one thread, so that a worker's own number of threads decides its load."""

    worker: str
    workers: Workers = field(default_factory=lambda: Workers().alone())
    _database: Database | None = None

    def database(self) -> AbstractContextManager[Database]:
        self._database = Database(":memory:", False, self.workers.check)
        return closing(self._database)

    def interrupt(self) -> None:
        self.workers.interrupt()
        if self._database:
            self._database.interrupt()


def run_errand(job: str, wanted: Versions, function: Callable[..., Any], *arguments: Any) -> Any:
    errand = Errand(get_worker().address)
    require_same(errand.worker, versions(), wanted)  # it may have joined after the job began
    with _lock:
        if job in _cancelled:
            raise Interrupted
        _running[errand] = job
    try:
        return function(errand, *arguments)
    finally:
        with _lock:
            del _running[errand]


def cancel(job: str) -> None:
    """Dask drops the tasks that wait; this stops those that run."""
    with _lock:
        _cancelled.append(job)
        for errand in (errand for errand, own in _running.items() if own == job):
            errand.interrupt()


def packed(value: object) -> bytes:
    """Dask's own pickles give read-only or unaligned arrays, for which numba would compile anew."""
    return pickle.dumps(value, protocol=4)


unpacked = pickle.loads
