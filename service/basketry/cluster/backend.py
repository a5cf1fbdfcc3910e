"""A Dask cluster as the place where partitions are worked on."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from distributed import Future

from basketry.binding.columns import BoundQuery
from basketry.cluster.files import File, list_files
from basketry.cluster.parquet import FILES, find_parquet
from basketry.cluster.reading import keep
from basketry.cluster.run import ClusterRun
from basketry.cluster.scanner import RemoteScanner, RemoteStore
from basketry.cluster.worker_tasks import WorkerTask, pickled, unpickled
from basketry.engine.session import Session
from basketry.errors import Error, Interrupted
from basketry.execution.backend import Backend, Work
from basketry.execution.context import TaskContext
from basketry.execution.profile import Profile
from basketry.execution.tasks import Task
from basketry.mining.baskets import PART_LINES, Block
from basketry.mining.jit import Int64s
from basketry.planning.partitions import LINE_BYTES, Capacity
from basketry.scan.basket_store import BasketStore, PartitionPlan, cut_run
from basketry.scan.scan_query import plan_scan
from basketry.scan.scanner import Scan, Scanner
from basketry.sqltext import Sql, quote_text

# Larger partitions are no faster for each line, and lose more when a worker is lost.
_PARTITION_LINES = 4_000_000
_PIECE_LINES = 8_000_000
_MOST_PIECES = 250  # and buckets, as far as memory allows: each pair of them is a task
_READING_BYTES = 96  # for a line, while its piece is read
_SHARED_SETTINGS = (
    "TimeZone Calendar default_collation default_null_order default_order integer_division "
    "ieee_floating_point_ops binary_as_string"
).split()


class ClusterBackend(Backend):
    cuts_small = True

    def __init__(self, cluster_run: ClusterRun, session: Session, profile: Profile) -> None:
        self._cluster_run, self._session, self._profile = cluster_run, session, profile
        self._files: list[File] = []

    def most_bytes(self, wanted: int) -> int:
        """The other half of a worker's memory is for the baskets that it keeps."""
        return min(wanted, (self._cluster_run.thread_bytes or 2 * wanted) // 2)

    def scan(self, scanner: Scanner, queries: Sequence[BoundQuery], cleanup: ExitStack) -> Scan:
        remote = self._remote_scanner(scanner, queries)
        self._files = [file for file, _ in remote.files.groups] if remote else []
        self._profile.readers.add("workers" if remote else "coordinator")
        return (remote or scanner).scan(queries, cleanup)

    def _remote_scanner(self, here: Scanner, queries: Sequence[BoundQuery]) -> RemoteScanner | None:
        database, values = here.database, here.parameters
        relation = find_parquet(queries, database)
        if not relation or not (files := list_files(relation, database, values)):
            return None
        query = plan_scan(queries, database, values, relation.tables)
        if any(not key.can_be_hashed for key in query.keys):
            return None
        settings = [
            f"SET {name} = {quote_text(str(database.setting(name)))}" for name in _SHARED_SETTINGS
        ]
        with self._session.private_database() as clean:  # it knows as little as a worker's
            try:
                clean.rows(Sql(f"CREATE VIEW {FILES} AS {files.select(None)}"), {})
                clean.describe(query.sql, values)
            except Interrupted:
                raise
            except Error:
                return None
        most = here.capacity.bytes // _READING_BYTES
        least = files.values // _MOST_PIECES
        sizes = (
            self._share(files.values, min(most, max(least, lines)))
            for lines in (_PIECE_LINES, _PARTITION_LINES)
        )
        return RemoteScanner(
            database,
            values,
            here.capacity,
            here.threads,
            self._cluster_run,
            query,
            files,
            settings,
            *sizes,
        )

    def _share(self, total: int, most: int) -> int:
        """The size of equal parts, of which each thread gets as many as the others."""
        parts = self._cluster_run.threads * math.ceil(
            total / (max(most, 1) * self._cluster_run.threads)
        )
        return math.ceil(total / parts) if parts else 1

    def cut(self, store: BasketStore, segments: Int64s, capacity: Capacity) -> list[PartitionPlan]:
        total = store.bytes_to_mine(segments)
        if total < 2 * PART_LINES * LINE_BYTES:
            return store.plan(segments, capacity)
        if isinstance(store, RemoteStore) and len(segments) == 1:  # then no basket has to move
            return store.plan(segments, capacity, run_by_run=True)
        most = min(capacity.bytes, _PARTITION_LINES * LINE_BYTES)
        size = min(capacity.bytes, math.ceil(1.02 * self._share(total, most)))
        return store.plan(segments, replace(capacity, bytes=size))

    def map[Given: Mapping[Task, Any], Outcome](
        self,
        context: TaskContext,
        store: BasketStore,
        partitions: Iterable[tuple[PartitionPlan, Given]],
        work: Work[Given, Outcome],
        phase: str,
        count: int,
    ) -> Iterator[tuple[Given, Outcome]]:
        cluster_run, shared = self._cluster_run, self._shared(context, (work, store.assembly))
        for file in self._files:
            file.require_unchanged()

        def submit(planned: PartitionPlan, given: Given) -> tuple[Given, Future]:
            order = pickled((context.budget.excerpt(given), planned, given))
            return given, cluster_run.submit(
                phase.lower(), _work_on, shared, order, *self._blocks(store, planned)
            )

        # Enough to keep all busy. The coordinator's own partitions wait in memory, though.
        ahead = 4 * cluster_run.threads
        if not isinstance(store, RemoteStore):
            ahead = max(
                2, min(2 * cluster_run.threads, context.capacity.bytes // (16 * _PARTITION_LINES))
            )
        submitted = (submit(*partition) for partition in partitions)
        waiting = deque(islice(submitted, ahead))
        for number in range(count):
            cluster_run.announce(phase, number / count)
            given, future = waiting.popleft()
            outcome = self._collect(future, context)
            waiting += islice(submitted, 1)
            yield given, outcome

    def run[Outcome](self, context: TaskContext, work: Callable[[TaskContext], Outcome]) -> Outcome:
        future = self._cluster_run.submit(
            "mining", _work_alone, self._shared(context, work), pickled(context.budget.excerpt({}))
        )
        outcome: Outcome = self._collect(future, context)
        return outcome

    def _shared(self, context: TaskContext, work: object) -> Future:
        """What is the same for all partitions goes to each worker once."""
        fixed = partial(
            TaskContext, context.ordinals, context.capacity, context.candidate_bytes, context.kernel
        )
        return self._cluster_run.submit("plan", keep, pickled((fixed, work)))

    def _blocks(self, store: BasketStore, planned: PartitionPlan) -> list[Future] | list[bytes]:
        if not isinstance(store, RemoteStore):
            return list(map(pickled, store.blocks(planned)))
        blocks = []
        for run, firsts, lasts in planned.by_run():
            if (name := (run, firsts.tobytes(), lasts.tobytes())) not in store.cuts:
                is_whole = (lasts - firsts).sum() == store.run_sizes[run]
                source = store.futures[run]
                store.cuts[name] = (
                    source
                    if is_whole
                    else self._cluster_run.submit("cut", _cut, source, pickled((firsts, lasts)))
                )
            blocks.append(store.cuts[name])
        return blocks

    def _collect(self, future: Future, context: TaskContext) -> Any:
        with context.profile.timing("workers"):
            outcome, profile = self._cluster_run.result(future)
        context.profile.searches += profile.searches
        context.profile.shared_searches += profile.shared_searches
        return outcome


def _work_on(worker_task: WorkerTask, shared: bytes, order: bytes, *blocks: Block | bytes) -> bytes:
    (fixed, (work, assembly)), (budget, planned, given) = unpickled(shared), unpickled(order)
    context = fixed(budget, worker_task.threads, Profile())
    partition = assembly.partition(
        planned, [unpickled(each) if isinstance(each, bytes) else each for each in blocks]
    )
    return pickled((work(context, partition, given), context.profile))


def _work_alone(worker_task: WorkerTask, shared: bytes, budget: bytes) -> bytes:
    fixed, work = unpickled(shared)
    context = fixed(unpickled(budget), worker_task.threads, Profile())
    return pickled((work(context), context.profile))


def _cut(_: WorkerTask, run: Block, ranges: bytes) -> Block:
    return cut_run(run, *unpickled(ranges))
