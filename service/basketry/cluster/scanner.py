"""The coordinator's part in a scan on the workers. It never holds a basket."""

from dataclasses import dataclass

import numpy as np
from distributed import Future

from basketry.cluster.files import Files
from basketry.cluster.reading import (
    BucketSummary,
    FormSpec,
    PieceSummary,
    ReadSpec,
    form_baskets,
    keep,
    pick,
    read_piece,
)
from basketry.cluster.run import ClusterRun
from basketry.cluster.worker_tasks import pickled
from basketry.mining.jit import UInt32s
from basketry.planning.intervals import Mask
from basketry.planning.partitions import Capacity
from basketry.planning.scan_plan import BasketForm, ScanPlan
from basketry.runtime.threads import Threads
from basketry.scan.basket_builder import BasketBuilder
from basketry.scan.basket_store import BasketStore
from basketry.scan.row_sets import Family, RowSets
from basketry.scan.scanner import Scanner
from basketry.scan.segments import Segments

_MOST_BUCKET_BITS = 16


class RemoteStore(BasketStore):
    """Its runs are the results of tasks."""

    is_on_workers = True

    def __init__(self) -> None:
        super().__init__()
        self.futures: list[Future] = []
        self.run_sizes: list[int] = []
        self.cuts: dict[object, Future] = {}  # parts of runs that partitions have needed

    def adopt(self, summary: BucketSummary, runs: list[Future]) -> None:
        _, own, firsts, lasts, _ = summary.pieces
        self.run_sizes += np.bincount(own, lasts - firsts, len(runs)).astype(int).tolist()
        summary.pieces[1] += len(self.futures)
        self._parts.append(summary.pieces)
        self.futures += runs
        self.longest = max(self.longest, summary.longest)

    def close(self) -> None:
        self.futures, self.cuts = [], {}


class _RemoteBuilder(BasketBuilder):
    """Keeps the common codebook, and has the workers form the baskets."""

    store: RemoteStore

    def __init__(
        self, form: BasketForm, capacity: Capacity, threads: Threads, cluster_run: ClusterRun
    ) -> None:
        super().__init__(len(form) - 1, capacity, threads)
        self.store, self._form, self._cluster_run = RemoteStore(), form, cluster_run
        self.parts: list[list[Future]] = []  # by piece, then by bucket
        self.numberings: list[tuple[UInt32s, UInt32s]] = []  # each piece's codes and segments
        self.wanted: Mask = np.ones(1, np.bool_)
        self.has_segments = False

    def finish(self, row_sets: RowSets) -> None:
        cluster_run = self._cluster_run
        plan = cluster_run.submit(
            "plan", keep, pickled(FormSpec(self._form, self.wanted, row_sets, self.has_segments))
        )
        if self._keys:
            numberings = cluster_run.submit("plan", keep, pickled(self.numberings))
            inputs = [(numberings, *parts) for parts in zip(*self.parts, strict=True)]
        else:
            inputs = [
                (pickled([own]), *parts)
                for own, parts in zip(self.numberings, self.parts, strict=True)
            ]
        formed = [cluster_run.submit("form", form_baskets, plan, *each) for each in inputs]
        summaries = [cluster_run.submit("summary", pick, each, None) for each in formed]
        self.parts.clear()  # so that the workers drop them as they are used
        inputs.clear()
        for number, future in enumerate(summaries):
            cluster_run.announce("Forming baskets", number / len(summaries))
            summary: BucketSummary = cluster_run.result(future)
            runs = [
                cluster_run.submit("run", pick, formed[number], run)
                for run in range(summary.run_count)
            ]
            self.store.adopt(summary, runs)
            self.keyless += summary.keyless


@dataclass(frozen=True)
class RemoteScanner(Scanner):
    cluster_run: ClusterRun
    files: Files
    settings: list[str]
    piece_lines: int
    bucket_lines: int  # at most

    def _builder(self, form: BasketForm) -> BasketBuilder:
        return _RemoteBuilder(form, self.capacity, self.threads, self.cluster_run)

    def _read(
        self,
        scan_plan: ScanPlan,
        segments: Segments,
        builders: dict[BasketForm, BasketBuilder],
        families: dict[BasketForm, list[Family]],
    ) -> int:
        cluster_run, rows = self.cluster_run, 0
        remote = {form: each for form, each in builders.items() if isinstance(each, _RemoteBuilder)}
        bits = min(
            _MOST_BUCKET_BITS, (max(self.files.values - 1, 0) // self.bucket_lines).bit_length()
        )
        reading = ReadSpec(
            scan_plan, self.parameters, self.settings, list(remote), list(segments.codebooks), bits
        )
        plan, summaries = cluster_run.submit("plan", keep, pickled(reading)), []
        for number, piece in enumerate(self.files.pieces(self.piece_lines)):
            read = cluster_run.submit(
                "read", read_piece, plan, number, self.files.select(piece), pickled(piece.files)
            )
            summaries.append(cluster_run.submit("summary", pick, read, None))
            for at, (form, builder) in enumerate(remote.items()):
                own = range(1 << bits if len(form) > 1 else 1)
                builder.parts.append(
                    [cluster_run.submit("part", pick, read, f"{at} {bucket}") for bucket in own]
                )
        del read
        for number, future in enumerate(summaries):
            cluster_run.announce("Reading baskets", number / len(summaries))
            summary: PieceSummary = cluster_run.result(future)
            rows += summary.rows
            (own_segments,) = (
                [np.zeros(0, np.uint32)]
                if segments.is_single
                else segments.assign([summary.examples])
            )
            for builder, items in zip(remote.values(), summary.items, strict=True):
                builder.numberings.append((builder.codebook.encode([items])[0], own_segments))
        for form, builder in remote.items():
            builder.wanted = segments.passing_any({family.where for family in families[form]})
            builder.has_segments = not segments.is_single
        return rows
