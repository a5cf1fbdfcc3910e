"""A Dask cluster as the place where partitions are worked on."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any

from distributed import Client, Future

from basketry.binding.analyzer import Analyzer
from basketry.cluster.files import File, list_files
from basketry.cluster.parquet import FILES, ParquetRelation, find_parquet
from basketry.cluster.run import ClusterRun
from basketry.cluster.scanner import RemoteScanner, RemoteStore
from basketry.cluster.worker_tasks import WorkerTask, pickled, unpickled
from basketry.db.database import Database
from basketry.errors import Error, Interrupted
from basketry.execution.backend import Backend, Work
from basketry.execution.context import TaskContext
from basketry.execution.profile import Profile
from basketry.mining.baskets import Block
from basketry.planning.partitions import CLUSTER_LINES, PartitionPlan, Resources, equal_share
from basketry.planning.scan_plan import ScanPlan
from basketry.planning.tasks import Task
from basketry.runtime.threads import Threads
from basketry.scan.basket_store import BasketStore, cut_run
from basketry.scan.scanner import Scan, Scanner
from basketry.settings import Settings
from basketry.sqltext import Sql, quote_text

_PIECE_LINES = 8_000_000
_MOST_PIECES = 250  # and buckets, as far as memory allows: each pair of them is a task
_READING_BYTES = 96  # for a line, while its piece is read
_SHARED_SETTINGS = (
    "TimeZone Calendar default_collation default_null_order default_order integer_division "
    "ieee_floating_point_ops binary_as_string"
).split()


PrivateDatabase = Callable[[], AbstractContextManager[Database]]


@contextmanager
def cluster_backend(
    client: Client, threads: Threads, analyzer: Analyzer, private: PrivateDatabase, profile: Profile
) -> Iterator[Backend]:
    """A backend that lasts for one batch."""
    run, has_failed = ClusterRun(client, threads), True
    try:
        yield ClusterBackend(run, analyzer, private, profile)
        has_failed = False
    finally:
        run.close(has_failed)
        profile.workers = max(profile.workers, run.worker_count)
        profile.bytes_moved += run.bytes_moved


@dataclass
class ClusterBackend(Backend):
    _run: ClusterRun
    _analyzer: Analyzer
    _private_database: PrivateDatabase
    _profile: Profile
    _files: list[File] = field(default_factory=list)

    def resources(self, settings: Settings, threads: int) -> Resources:
        """The other half of a worker's memory is for the baskets that it keeps."""
        wanted = settings.memory_bytes
        memory = min(wanted, (self._run.thread_bytes or 2 * wanted) // 2)
        return Resources.of(settings, memory, 1, self._run.threads)

    def scan(self, scanner: Scanner, plan: ScanPlan) -> Scan:
        relation = None if plan.amounts else find_parquet(plan, self._analyzer)
        remote = relation and self._remote_scanner(scanner, plan.reading(relation.tables), relation)
        self._files = [file for file, _ in remote.files.groups] if remote else []
        self._profile.readers.add("workers" if remote else "coordinator")
        if relation and remote:
            return remote.scan(plan.reading(relation.tables))
        return scanner.scan(plan)

    def _remote_scanner(
        self, here: Scanner, plan: ScanPlan, relation: ParquetRelation
    ) -> RemoteScanner | None:
        database, values, run = here.database, here.parameters, self._run
        files = list_files(relation, database, values)
        if not files or any(not key.can_be_hashed for key in plan.keys):
            return None
        settings = [
            f"SET {name} = {quote_text(str(database.setting(name)))}" for name in _SHARED_SETTINGS
        ]
        with self._private_database() as clean:  # it knows as little as a worker's
            try:
                clean.rows(Sql(f"CREATE TEMP VIEW {FILES} AS {files.select(None)}"), {})
                clean.describe(plan.sql, values)
            except Interrupted:
                raise
            except Error:
                return None
        most, least = here.capacity.bytes // _READING_BYTES, files.values // _MOST_PIECES
        sizes = (
            equal_share(files.values, min(most, max(least, lines)), run.threads)
            for lines in (_PIECE_LINES, CLUSTER_LINES)
        )
        return RemoteScanner(
            database, values, here.capacity, here.threads, run, files, settings, *sizes
        )

    def map[Given: Iterable[Task], Outcome](
        self,
        context: TaskContext,
        store: BasketStore,
        partitions: Iterable[tuple[PartitionPlan, Given]],
        work: Work[Given, Outcome],
        phase: str,
        count: int,
    ) -> Iterator[Outcome]:
        run, shared = self._run, self._shared(context, (work, store.assembly))
        for file in self._files:
            file.require_unchanged()

        def submit(planned: PartitionPlan, given: Given) -> Future:
            context.profile.baskets_read += int(planned.sizes.sum())
            order = pickled((context.budget.excerpt(given), planned, given))
            return run.submit(phase.lower(), _work_on, shared, order, *self._blocks(store, planned))

        # Enough to keep all busy. The coordinator's own partitions wait in memory, though.
        ahead = 4 * run.threads
        if not isinstance(store, RemoteStore):
            fitting = context.resources.capacity.bytes // (16 * CLUSTER_LINES)
            ahead = max(2, min(2 * run.threads, fitting))
        submitted = (submit(*partition) for partition in partitions)
        waiting = deque(islice(submitted, ahead))
        for number in range(count):
            run.announce(phase, number / count)
            outcome = self._collect(waiting.popleft(), context)
            waiting += islice(submitted, 1)
            yield outcome

    def run[Outcome](self, context: TaskContext, work: Callable[[TaskContext], Outcome]) -> Outcome:
        shared, budget = self._shared(context, work), pickled(context.budget.excerpt({}))
        future = self._run.submit("mining", _work_alone, shared, budget)
        outcome: Outcome = self._collect(future, context)
        return outcome

    def _shared(self, context: TaskContext, work: object) -> Future:
        """What is the same for all partitions goes to each worker once."""
        fixed = partial(TaskContext, context.ordinals, context.resources)
        return self._run.share((fixed, work))

    def _blocks(self, store: BasketStore, planned: PartitionPlan) -> list[Future] | list[bytes]:
        if not isinstance(store, RemoteStore):
            return list(map(pickled, store.blocks(planned)))
        blocks = []
        for number, firsts, lasts in planned.by_run():
            if (name := (number, firsts.tobytes(), lasts.tobytes())) not in store.cuts:
                block = store.futures[number]
                if (lasts - firsts).sum() != store.run_sizes[number]:
                    block = self._run.submit("cut", _cut, block, pickled((firsts, lasts)))
                store.cuts[name] = block
            blocks.append(store.cuts[name])
        return blocks

    def _collect(self, future: Future, context: TaskContext) -> Any:
        with context.profile.timing("workers"):
            outcome, profile = self._run.result(future)
        context.profile.searches += profile.searches
        context.profile.shared_searches += profile.shared_searches
        context.profile.events += profile.events
        return outcome


def _work_on(worker_task: WorkerTask, shared: bytes, order: bytes, *blocks: Block | bytes) -> bytes:
    (fixed, (work, assembly)), (budget, planned, given) = unpickled(shared), unpickled(order)
    context = fixed(budget, worker_task.threads, Profile())
    unpacked = [unpickled(block) if isinstance(block, bytes) else block for block in blocks]
    return pickled((work(context, assembly.partition(planned, unpacked), given), context.profile))


def _work_alone(worker_task: WorkerTask, shared: bytes, budget: bytes) -> bytes:
    fixed, work = unpickled(shared)
    context = fixed(unpickled(budget), worker_task.threads, Profile())
    return pickled((work(context), context.profile))


def _cut(_: WorkerTask, run: Block, ranges: bytes) -> Block:
    return cut_run(run, *unpickled(ranges))
