"""The scan on the workers. Each reads a piece; then the lines of each basket meet on one of them.

A piece numbers its items and classes of rows by itself. The coordinator sees each once, and tells
the second step their common numbers. Both steps give the same again if they are repeated.
"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basketry.cluster.files import File
from basketry.cluster.parquet import FILES
from basketry.cluster.worker_tasks import WorkerTask, pickled, unpickled
from basketry.db.arrays import arrow_file, from_numpy, to_numpy
from basketry.db.database import BATCH_ROWS, Values
from basketry.mining.baskets import Block
from basketry.mining.jit import Int64s, UInt32s
from basketry.mining.rows import offsets_of
from basketry.planning.bound_query import BoundColumn
from basketry.planning.intervals import Mask
from basketry.planning.partitions import Capacity
from basketry.planning.scan_plan import BasketForm, ScanPlan
from basketry.scan.basket_builder import BasketBuilder
from basketry.scan.basket_store import renamed
from basketry.scan.codebook import Codebook
from basketry.scan.condensing import condense
from basketry.scan.item_columns import with_codes, with_items_listed
from basketry.scan.row_sets import RowSets
from basketry.scan.segments import Segments
from basketry.sqltext import Sql, compose

_UNBOUNDED = Capacity(2**62)  # pieces and buckets are small enough already


@dataclass(frozen=True)
class ReadSpec:
    plan: ScanPlan
    values: Values
    settings: list[str]  # statements that make a DuckDB calculate as the coordinator's does
    forms: list[BasketForm]
    groups: list[BoundColumn]
    bucket_bits: int


@dataclass(frozen=True)
class PieceSummary:
    rows: int
    items: list[pa.Array]  # by form, then by code
    examples: pa.RecordBatch  # a row of each class


@dataclass(frozen=True)
class FormSpec:
    form: BasketForm
    wanted: Mask  # segments
    row_sets: RowSets
    has_segments: bool


@dataclass(frozen=True)
class BucketSummary:
    extents: Int64s  # of its runs, as a store lists them
    run_count: int
    longest: int
    keyless: list[Int64s]


def read_piece(
    worker_task: WorkerTask, shared: bytes, number: int, select: str, files: bytes
) -> dict[object, bytes]:
    """Gives its summary under None, and its rows under the numbers of form and bucket."""
    spec: ReadSpec = unpickled(shared)
    plan, threads = spec.plan, worker_task.threads
    batches = _read(worker_task, spec, number, select, unpickled(files))
    segments = Segments(plan, spec.groups, threads)
    classes = None if segments.is_single else segments.classify(batches)
    parts: dict[object, bytes] = {}
    items = []
    for at, form in enumerate(spec.forms):
        codebook, (item, *keys) = Codebook(threads), plan.positions(form)
        values = [batch.column(item) for batch in batches]
        columns = [pa.chunked_array(with_codes(values, codebook))]
        columns += [pa.chunked_array([batch.column(key) for batch in batches]) for key in keys]
        if len(codebook.values) < 2**16 and not form[0].is_list:
            columns[0] = columns[0].cast(pa.uint16(), safe=False)
        if _has_one_number(form):
            columns[1] = _high_bits(columns[1], spec.bucket_bits)
        columns += [from_numpy(np.concatenate(classes))] if classes else []
        table = pa.table(columns, [str(place) for place in range(len(columns))]).combine_chunks()
        items.append(codebook.values)
        if not keys:
            parts[f"{at} 0"] = arrow_file(table.schema, *table.to_batches())
            continue
        digits = np.concatenate([to_numpy(batch[f"bucket{at}"]) for batch in batches])
        order = np.argsort(digits, kind="stable")
        bounds = offsets_of(np.bincount(digits, minlength=1 << spec.bucket_bits))
        for bucket, (first, last) in enumerate(pairwise(bounds)):
            lines = table.take(from_numpy(order[first:last]))
            parts[f"{at} {bucket}"] = arrow_file(table.schema, *lines.to_batches())
    summary = PieceSummary(sum(map(len, batches)), items, _examples(batches, classes))
    return parts | {None: pickled(summary)}


def _read(
    worker_task: WorkerTask, spec: ReadSpec, number: int, select: str, files: Sequence[File]
) -> list[pa.RecordBatch]:
    digits = "".join(
        f", {_bucket(spec, form, number)} AS bucket{at}"
        for at, form in enumerate(spec.forms)
        if len(form) > 1
    )
    setup = [*spec.settings, "SET threads = 1", f"CREATE VIEW {FILES} AS {select}"]
    with worker_task.database() as database:
        for file in files:
            file.require_unchanged(worker_task.worker)
        try:
            for statement in setup:
                database.rows(Sql(statement), {})
            query = compose("SELECT *{} FROM ({})", digits, spec.plan.sql)
            with closing(database.batches(query, spec.values, BATCH_ROWS)) as stream:
                return [with_items_listed(spec.plan.values, batch) for batch in stream]
        finally:
            for file in files:
                file.require_unchanged(worker_task.worker)


def _bucket(spec: ReadSpec, form: BasketForm, piece: int) -> str:
    """SQL for where a line goes. Rows without a key are only counted, so they need not all meet."""
    keys = [f"#{position + 1}" for position in spec.plan.positions(form)[1:]]
    spread = f"(hash({', '.join(keys)}) >> 32)::BIGINT"
    if _has_one_number(form):
        spread = f"xor((hash({keys[0]} >> {spec.bucket_bits}) >> 32)::BIGINT, {keys[0]})"
    has_key = " AND ".join(f"{key} IS NOT NULL" for key in keys)
    return f"(if({has_key}, {spread}, {piece}) & {(1 << spec.bucket_bits) - 1})::USMALLINT"


def _has_one_number(form: BasketForm) -> bool:
    return len(form) == 2 and form[1].type_id in ("integer", "bigint")


def _high_bits(keys: pa.ChunkedArray, bits: int) -> pa.ChunkedArray:
    """Within a bucket these tell keys apart, and lie close enough together to need no hashing."""
    high = pc.shift_right(keys, pa.scalar(bits, keys.type))
    try:
        return high.cast(pa.int32())
    except pa.ArrowInvalid:
        return high


def _examples(batches: list[pa.RecordBatch], classes: list[UInt32s] | None) -> pa.RecordBatch:
    numbers = np.concatenate(classes) if classes else np.zeros(0, np.uint32)
    rows = np.zeros(int(numbers.max()) + 1 if len(numbers) else 0, np.int64)
    rows[numbers] = np.arange(len(numbers))
    if not len(rows):
        return batches[0].take(from_numpy(rows))
    return pa.Table.from_batches(batches).take(from_numpy(rows)).combine_chunks().to_batches()[0]


def form_baskets(
    worker_task: WorkerTask, shared: bytes, numberings: bytes, *parts: bytes
) -> dict[object, bytes | Block]:
    """Unites a bucket's part of each piece. Gives its summary under None, its runs by number."""
    spec: FormSpec = unpickled(shared)
    tables = []
    for part, (codes, segment_of_class) in zip(parts, unpickled(numberings), strict=True):
        for batch in pa.ipc.open_stream(part):
            columns = [_renumbered(batch.column(0), codes), *batch.columns[1:]]
            if spec.has_segments:
                columns[-1] = from_numpy(segment_of_class).take(columns[-1])
            tables.append(pa.table(columns, batch.schema.names))
    if not any(map(len, tables)):
        return {None: pickled(BucketSummary(np.zeros((5, 0), np.int64), 0, 0, []))}
    builder = BasketBuilder(len(spec.form) - 1, _UNBOUNDED, worker_task.threads)
    # In one batch, each key is hashed only once.
    batches = pa.concat_tables(tables, promote_options="permissive").combine_chunks().to_batches()
    batches = list(condense(iter(batches), [0], len(spec.form) > 1, worker_task.threads))
    segments = [to_numpy(batch.columns[-1]) for batch in batches] if spec.has_segments else None
    columns = [batch.columns[: len(spec.form)] for batch in batches]
    builder.add(columns, segments, spec.wanted, fits=True)
    builder.finish(spec.row_sets)
    extents, runs = builder.store.contents()
    common = to_numpy(builder.codebook.values)
    if not np.array_equal(common, np.arange(len(common))):
        runs = [renamed(run, common) for run in runs]
    summary = pickled(BucketSummary(extents, len(runs), builder.store.longest, builder.keyless))
    return {None: summary, **dict(enumerate(runs))}


def _renumbered(items: pa.Array, codes: UInt32s) -> pa.Array:
    if pa.types.is_nested(items.type):
        return pa.LargeListArray.from_arrays(items.offsets, _renumbered(items.values, codes))
    if np.array_equal(codes, np.arange(len(codes))):
        return items.cast(pa.uint32())
    return from_numpy(codes).take(items)


def pick(_: WorkerTask, parts: dict[object, object], name: object) -> object:
    return parts[name]
