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
from basketry.runtime.threads import Threads

Versions = tuple[str, str]

_lock = threading.Lock()
_running: dict[WorkerTask, str] = {}  # with the name of its run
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
class WorkerTask:
    """A task has one thread, so that a worker's number of threads decides how busy it is."""

    worker: str
    threads: Threads = field(default_factory=lambda: Threads().alone())
    _database: Database | None = None

    def database(self) -> AbstractContextManager[Database]:
        self._database = Database(":memory:", False, self.threads.check)
        return closing(self._database)

    def interrupt(self) -> None:
        self.threads.interrupt()
        if self._database:
            self._database.interrupt()


def run_worker_task(
    run_name: str, wanted: Versions, function: Callable[..., Any], *arguments: Any
) -> Any:
    worker_task = WorkerTask(get_worker().address)
    require_same(worker_task.worker, versions(), wanted)  # it may have joined after the run began
    with _lock:
        if run_name in _cancelled:
            raise Interrupted
        _running[worker_task] = run_name
    try:
        return function(worker_task, *arguments)
    finally:
        with _lock:
            del _running[worker_task]


def cancel(run_name: str) -> None:
    """Dask drops the tasks that wait; this stops those that run."""
    with _lock:
        _cancelled.append(run_name)
        for worker_task, name in _running.items():
            if name == run_name:
                worker_task.interrupt()


def keep(_: WorkerTask, value: bytes) -> bytes:
    """Unlike scattered data, the result of a task comes back after a worker is lost."""
    return value


def pickled(value: object) -> bytes:
    """Dask's own pickles give read-only or unaligned arrays, for which numba would compile anew."""
    return pickle.dumps(value, protocol=4)


unpickled = pickle.loads
