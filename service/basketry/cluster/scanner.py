"""The coordinator's part in a scan on the workers. It never holds a basket."""

from dataclasses import dataclass

import numpy as np
from distributed import Future

from basketry.cluster import reading
from basketry.cluster.files import Files
from basketry.cluster.reading import BucketSummary, FormSpec, PieceSummary, ReadSpec, pick
from basketry.cluster.run import ClusterRun
from basketry.cluster.worker_tasks import pickled
from basketry.mining.jit import UInt32s
from basketry.planning.intervals import Mask
from basketry.planning.partitions import Capacity
from basketry.planning.scan_plan import BasketForm, ScanPlan
from basketry.runtime.threads import Threads
from basketry.scan.basket_builder import BasketBuilder
from basketry.scan.basket_store import BasketStore
from basketry.scan.ledger import LedgerWriter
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
        _, run_numbers, firsts, lasts, _ = summary.extents
        self.run_sizes += np.bincount(run_numbers, lasts - firsts, len(runs)).astype(int).tolist()
        summary.extents[1] += len(self.futures)
        self._parts.append(summary.extents)
        self.futures += runs
        self.longest = max(self.longest, summary.longest)

    def close(self) -> None:
        self.futures, self.cuts = [], {}


class _RemoteBuilder(BasketBuilder):
    """Keeps the common codebook, and has the workers form the baskets."""

    store: RemoteStore

    def __init__(
        self, form: BasketForm, capacity: Capacity, threads: Threads, run: ClusterRun
    ) -> None:
        super().__init__(len(form) - 1, capacity, threads)
        self.store, self._form, self._run = RemoteStore(), form, run
        self.parts: list[list[Future]] = []  # by piece, then by bucket
        self.numberings: list[tuple[UInt32s, UInt32s]] = []  # each piece's codes and segments
        self.wanted: Mask = np.ones(1, np.bool_)
        self.has_segments = False

    def finish(self, row_sets: RowSets) -> None:
        run = self._run
        spec = run.share(FormSpec(self._form, self.wanted, row_sets, self.has_segments))
        if self._keys:
            numberings = run.share(self.numberings)
            inputs = [(numberings, *parts) for parts in zip(*self.parts, strict=True)]
        else:
            inputs = [
                (pickled([numbering]), *parts)
                for numbering, parts in zip(self.numberings, self.parts, strict=True)
            ]
        formed = [run.submit("form", reading.form_baskets, spec, *given) for given in inputs]
        summaries = [run.submit("summary", pick, bucket, None) for bucket in formed]
        self.parts.clear()  # so that the workers drop them as they are used
        inputs.clear()
        for number, future in enumerate(summaries):
            run.announce("Forming baskets", number / len(summaries))
            summary: BucketSummary = run.result(future)
            kept = [run.submit("run", pick, formed[number], at) for at in range(summary.run_count)]
            self.store.adopt(summary, kept)
            self.keyless += summary.keyless


@dataclass(frozen=True)
class RemoteScanner(Scanner):
    run: ClusterRun
    files: Files
    settings: list[str]
    piece_lines: int
    bucket_lines: int  # at most

    def _builder(self, form: BasketForm) -> BasketBuilder:
        return _RemoteBuilder(form, self.capacity, self.threads, self.run)

    def _read(
        self,
        plan: ScanPlan,
        segments: Segments,
        builders: dict[BasketForm, BasketBuilder],
        families: dict[BasketForm, list[Family]],
        ledger: LedgerWriter | None,
    ) -> int:
        run, rows = self.run, 0
        remote = {form: each for form, each in builders.items() if isinstance(each, _RemoteBuilder)}
        last_bucket = max(self.files.values - 1, 0) // self.bucket_lines
        bits, groups = min(_MOST_BUCKET_BITS, last_bucket.bit_length()), list(segments.codebooks)
        spec = run.share(ReadSpec(plan, self.parameters, self.settings, list(remote), groups, bits))
        summaries = []
        for number, piece in enumerate(self.files.pieces(self.piece_lines)):
            select, files = self.files.select(piece), pickled(piece.files)
            read = run.submit("read", reading.read_piece, spec, number, select, files)
            summaries.append(run.submit("summary", pick, read, None))
            for at, (form, builder) in enumerate(remote.items()):
                names = (f"{at} {bucket}" for bucket in range(1 << bits if len(form) > 1 else 1))
                builder.parts.append([run.submit("part", pick, read, name) for name in names])
        del read
        for number, future in enumerate(summaries):
            run.announce("Reading baskets", number / len(summaries))
            summary: PieceSummary = run.result(future)
            rows += summary.rows
            segment_of_class = np.zeros(0, np.uint32)
            if not segments.is_single:
                (segment_of_class,) = segments.assign([summary.examples])
            for builder, items in zip(remote.values(), summary.items, strict=True):
                builder.numberings.append((builder.codebook.encode([items])[0], segment_of_class))
        for form, builder in remote.items():
            builder.wanted = segments.passing_any({family.where for family in families[form]})
            builder.has_segments = not segments.is_single
        return rows
