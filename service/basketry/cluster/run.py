"""One batch's use of a Dask cluster: it submits tasks, waits for them, and tidies up."""

import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any
from uuid import uuid4
from weakref import WeakSet

from distributed import Client, Future, KilledWorker

from basketry.cluster import worker_tasks
from basketry.errors import Error
from basketry.runtime.threads import Threads
from basketry.settings import spell_bytes

_POLL_SECONDS = 0.05
_SURVEY_SECONDS = 1
_PATIENCE_SECONDS = 15  # for a worker to come back, once all are lost

# Partitions of the coordinator's tables travel in their tasks, so that Dask can repeat those.
warnings.filterwarnings("ignore", "Sending large graph", UserWarning, "distributed")


class ClusterRun:
    def __init__(self, client: Client, threads: Threads) -> None:
        self._client, self._threads = client, threads
        self._name, self._numbers = uuid4().hex, count()
        self._futures: WeakSet[Future] = WeakSet()
        self._sent = 0
        self._transfers: dict[str, list[int]] = {}  # each worker's bytes, at first and at last
        self._surveyed = self._last_seen = self._last_able = time.monotonic()
        with self._reported():
            found = self._survey()
            if not found:
                raise self._no_workers()
            self._require_versions()
        self.worker_count, self.threads = len(found), sum(each["nthreads"] for each in found)
        limits = [
            each["memory_limit"] // each["nthreads"] for each in found if each["memory_limit"]
        ]
        self.thread_bytes = min(limits, default=None)

    @property
    def bytes_moved(self) -> int:
        return self._sent + sum(last - first for first, last in self._transfers.values())

    def submit(self, kind: str, function: Callable[..., Any], *arguments: Any) -> Future:
        """The function gets a `WorkerTask`, then the arguments, with results for futures."""
        self._threads.check()
        self._sent += sum(len(each) for each in arguments if isinstance(each, bytes))
        key = f"basketry-{kind}-{self._name}{next(self._numbers):08}"
        given = self._name, worker_tasks.versions(), function, *arguments
        with self._reported():
            future = self._client.submit(worker_tasks.run_worker_task, *given, key=key)
        self._futures.add(future)
        return future

    def share(self, value: object) -> Future:
        """The value, pickled, for several tasks. It goes to each worker once."""
        return self.submit("plan", worker_tasks.keep, worker_tasks.pickled(value))

    def result(self, future: Future) -> Any:
        is_done, patience = threading.Event(), _SURVEY_SECONDS
        with self._reported():
            future.add_done_callback(lambda _: is_done.set())
            while True:
                self._threads.check()
                if future.done() or is_done.wait(_POLL_SECONDS):
                    with suppress(TimeoutError):
                        return worker_tasks.unpickled(future.result(patience))
                    patience *= 2  # it is large, or its worker has just been lost
                    is_done.clear()
                self._watch()

    def announce(self, phase: str, fraction: float) -> None:
        workers = f"{self.worker_count} worker{'' if self.worker_count == 1 else 's'}"
        moved = spell_bytes(self.bytes_moved)
        self._threads.progress.begin(f"{phase} on {workers}, {moved} moved", lambda: fraction)

    def close(self, has_failed: bool) -> None:
        with suppress(Error), self._reported():
            if self._client.status != "running":
                return
            is_busy = has_failed or not all(future.done() for future in self._futures)
            self._client.cancel(list(self._futures))
            if is_busy:
                self._client.run(
                    worker_tasks.cancel, self._name, on_error="ignore", callback_timeout=5
                )
            self._survey()

    def _watch(self) -> None:
        if (now := time.monotonic()) > self._surveyed + _SURVEY_SECONDS:
            if found := self._survey():
                self.worker_count, self._last_seen = len(found), now
                self._pass_over([each for each in found if _is_stalled(each)], len(found), now)
                # After a worker is lost, Dask can leave tasks queued beside idle workers. It looks
                # at its queue again whenever a future is dropped.
                self.submit("nudge", id).release()
            elif now > self._last_seen + _PATIENCE_SECONDS:
                raise self._no_workers()

    def _pass_over(self, stalled: list[dict[str, Any]], worker_count: int, now: float) -> None:
        """Dask leaves tasks with a worker that has paused, though it may never go on."""
        if len(stalled) < worker_count:
            self._last_able = now
            if stalled:
                self._client.run_on_scheduler(_moving_tasks(self._name))
        elif now > self._last_able + _PATIENCE_SECONDS:
            raise Error(
                "Every worker of the Dask cluster has paused, as it is short of memory.",
                hint="Restart them, give them a higher --memory-limit, or lower mine_memory.",
                sqlstate="53200",
            )

    def _survey(self) -> list[dict[str, Any]]:
        self._surveyed = time.monotonic()
        found = self._client.sync(
            self._client.scheduler.identity, n_workers=-1, callback_timeout=10
        )["workers"]
        with suppress(TimeoutError):  # one may have died, unknown to the scheduler as yet
            sent = self._client.run(
                lambda dask_worker: dask_worker.transfer_outgoing_bytes_total,
                on_error="ignore",
                callback_timeout=1,
            )
            for address, total in sent.items():
                self._transfers.setdefault(address, [total, total])[1] = total
        return list(found.values())

    def _require_versions(self) -> None:
        found = {}
        with suppress(TimeoutError):  # a worker may be frozen; each task checks again anyway
            # A lambda travels as code, so it runs also where Basketry is missing.
            found = self._client.run(
                lambda: (__import__("basketry").__version__, __import__("duckdb").__version__),
                on_error="return",
                callback_timeout=3,
            )
        for address, answer in found.items():
            if isinstance(answer, ImportError):
                raise Error(f"The worker {address} has no Basketry: {answer}.", sqlstate="55000")
            if not isinstance(answer, Exception):
                worker_tasks.require_same(address, answer, worker_tasks.versions())

    def _no_workers(self) -> Error:
        return Error(
            f"The Dask scheduler at {self._client.scheduler.address} has no workers.",
            hint=f"Start one with: dask worker {self._client.scheduler.address}",
            sqlstate="53000",
        )

    @contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            yield
        except KilledWorker:
            raise Error(
                "One part of this job has killed several workers in turn.",
                hint="They may be short of memory: give them more, or lower mine_memory.",
                sqlstate="53200",
            ) from None
        except (OSError, CancelledError, RuntimeError, AttributeError) as error:
            is_broken = isinstance(error, OSError | CancelledError)
            if not is_broken and self._client.status == "running":
                raise
            raise Error(
                f"The connection to the Dask cluster was lost: {error}", sqlstate="08006"
            ) from None


def _is_stalled(worker: dict[str, Any]) -> bool:
    """A paused worker still finishes what it has begun."""
    counts = worker["metrics"].get("task_counts", {})
    return worker["status"] == "paused" and not counts.get("executing")


def _moving_tasks(run: str) -> Callable[[Any], None]:
    """An inner function travels as code, so the scheduler needs no Basketry."""

    def move(dask_scheduler: Any) -> None:
        for worker in dask_scheduler.workers.values():
            for task in list(worker.processing) if worker.status.name == "paused" else ():
                if run in str(task.key) and task not in worker.executing:
                    dask_scheduler._reschedule(task.key, stimulus_id=f"basketry-{run}")

    return move
