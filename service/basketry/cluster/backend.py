"""A Dask cluster as the place where loads are worked on."""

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
from basketry.cluster.run import Job
from basketry.cluster.scanner import RemoteScanner, RemoteStage
from basketry.cluster.worker_tasks import Errand, packed, unpacked
from basketry.engine.session import Session
from basketry.errors import Error, Interrupted
from basketry.execution.backend import Site, Work
from basketry.execution.context import Bench
from basketry.execution.profile import Profile
from basketry.execution.tasks import Task
from basketry.mining.baskets import PART_LINES, Block
from basketry.mining.jit import Int64s
from basketry.planning.partitions import LINE_BYTES, Capacity
from basketry.scan.basket_store import LoadPlan, Stage, cut_run
from basketry.scan.scan_query import plan_scan
from basketry.scan.scanner import Scan, Scanner
from basketry.sqltext import Sql, quote_text

# Larger loads are no faster for each line, and lose more when a worker is lost.
_LOAD_LINES = 4_000_000
_PIECE_LINES = 8_000_000
_MOST_PIECES = 250  # and buckets, as far as memory allows: each pair of them is a task
_READING_BYTES = 96  # for a line, while its piece is read
_SHARED_SETTINGS = (
    "TimeZone Calendar default_collation default_null_order default_order integer_division "
    "ieee_floating_point_ops binary_as_string"
).split()


class ClusterSite(Site):
    cuts_small = True

    def __init__(self, job: Job, session: Session, profile: Profile) -> None:
        self._job, self._session, self._profile = job, session, profile
        self._files: list[File] = []

    def most_bytes(self, wanted: int) -> int:
        """The other half of a worker's memory is for the baskets that it keeps."""
        return min(wanted, (self._job.thread_bytes or 2 * wanted) // 2)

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
            for lines in (_PIECE_LINES, _LOAD_LINES)
        )
        return RemoteScanner(
            database, values, here.capacity, here.workers, self._job, query, files, settings, *sizes
        )

    def _share(self, total: int, most: int) -> int:
        """The size of equal parts, of which each thread gets as many as the others."""
        parts = self._job.threads * math.ceil(total / (max(most, 1) * self._job.threads))
        return math.ceil(total / parts) if parts else 1

    def cut(self, stage: Stage, segments: Int64s, capacity: Capacity) -> list[LoadPlan]:
        total = stage.bytes_to_mine(segments)
        if total < 2 * PART_LINES * LINE_BYTES:
            return stage.plan(segments, capacity)
        if isinstance(stage, RemoteStage) and len(segments) == 1:  # then no basket has to move
            return stage.plan(segments, capacity, run_by_run=True)
        most = min(capacity.bytes, _LOAD_LINES * LINE_BYTES)
        size = min(capacity.bytes, math.ceil(1.02 * self._share(total, most)))
        return stage.plan(segments, replace(capacity, bytes=size))

    def map[Given: Mapping[Task, Any], Outcome](
        self,
        bench: Bench,
        stage: Stage,
        loads: Iterable[tuple[LoadPlan, Given]],
        work: Work[Given, Outcome],
        phase: str,
        count: int,
    ) -> Iterator[tuple[Given, Outcome]]:
        job, shared = self._job, self._shared(bench, (work, stage.assembly))
        for file in self._files:
            file.require_unchanged()

        def submit(planned: LoadPlan, given: Given) -> tuple[Given, Future]:
            order = packed((bench.quota.excerpt(given), planned, given))
            return given, job.submit(
                phase.lower(), _work_on, shared, order, *self._blocks(stage, planned)
            )

        # Enough to keep all busy. The coordinator's own partitions wait in memory, though.
        ahead = 4 * job.threads
        if not isinstance(stage, RemoteStage):
            ahead = max(2, min(2 * job.threads, bench.capacity.bytes // (16 * _LOAD_LINES)))
        submitted = (submit(*load) for load in loads)
        waiting = deque(islice(submitted, ahead))
        for number in range(count):
            job.announce(phase, number / count)
            given, future = waiting.popleft()
            outcome = self._collect(future, bench)
            waiting += islice(submitted, 1)
            yield given, outcome

    def run[Outcome](self, bench: Bench, work: Callable[[Bench], Outcome]) -> Outcome:
        future = self._job.submit(
            "mining", _work_alone, self._shared(bench, work), packed(bench.quota.excerpt({}))
        )
        outcome: Outcome = self._collect(future, bench)
        return outcome

    def _shared(self, bench: Bench, work: object) -> Future:
        """What is the same for all loads goes to each worker once."""
        fixed = partial(Bench, bench.labels, bench.capacity, bench.candidate_bytes, bench.kernel)
        return self._job.submit("plan", keep, packed((fixed, work)))

    def _blocks(self, stage: Stage, planned: LoadPlan) -> list[Future] | list[bytes]:
        if not isinstance(stage, RemoteStage):
            return list(map(packed, stage.blocks(planned)))
        blocks = []
        for run, firsts, lasts in planned.by_run():
            if (name := (run, firsts.tobytes(), lasts.tobytes())) not in stage.cuts:
                is_whole = (lasts - firsts).sum() == stage.run_sizes[run]
                source = stage.futures[run]
                stage.cuts[name] = (
                    source
                    if is_whole
                    else self._job.submit("cut", _cut, source, packed((firsts, lasts)))
                )
            blocks.append(stage.cuts[name])
        return blocks

    def _collect(self, future: Future, bench: Bench) -> Any:
        with bench.profile.timing("workers"):
            outcome, profile = self._job.result(future)
        bench.profile.searches += profile.searches
        bench.profile.shared_searches += profile.shared_searches
        return outcome


def _work_on(errand: Errand, shared: bytes, order: bytes, *blocks: Block | bytes) -> bytes:
    (fixed, (work, assembly)), (quota, planned, given) = unpacked(shared), unpacked(order)
    bench = fixed(quota, errand.workers, Profile())
    load = assembly.load(
        planned, [unpacked(each) if isinstance(each, bytes) else each for each in blocks]
    )
    return packed((work(bench, load, given), bench.profile))


def _work_alone(errand: Errand, shared: bytes, quota: bytes) -> bytes:
    fixed, work = unpacked(shared)
    bench = fixed(unpacked(quota), errand.workers, Profile())
    return packed((work(bench), bench.profile))


def _cut(_: Errand, run: Block, ranges: bytes) -> Block:
    return cut_run(run, *unpacked(ranges))
