"""Shrinks each batch of a scan as it arrives, so that the rows as read are never all held."""

from collections.abc import Collection, Generator, Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from basketry.db.arrays import from_numpy, has_runs, run_starts
from basketry.runtime.threads import Threads
from basketry.scan.item_columns import as_lists, flatten

_JOINED_BYTES = 8_000_000


def filled(batches: Iterator[pa.RecordBatch], rows: int) -> Iterator[pa.RecordBatch]:
    """Joins small batches. A filter leaves one for each row group, and each has a fixed cost."""
    pending: list[pa.RecordBatch] = []
    count = size = 0
    for batch in batches:
        is_small = 2 * len(batch) < rows and batch.get_total_buffer_size() < _JOINED_BYTES
        if pending and (not is_small or count + len(batch) > rows or size > _JOINED_BYTES):
            yield pa.concat_batches(pending) if pending[1:] else pending[0]
            pending, count, size = [], 0, 0
        if is_small:
            pending.append(batch)
            count, size = count + len(batch), size + batch.get_total_buffer_size()
        else:
            yield batch
    if pending:
        yield pa.concat_batches(pending) if pending[1:] else pending[0]


def condense(
    batches: Iterator[pa.RecordBatch], items: Collection[int], may_join: bool, threads: Threads
) -> Generator[pa.RecordBatch]:
    """The `items` columns get dictionaries, unless they hold integers.

    With `may_join`, adjacent rows that agree in all other columns may become one, with a list of
    their items. The first batch decides that, so that all keep one schema.
    """
    first = next(batches)
    shrink = partial(_shrink, items, may_join and has_runs(_others(first, items)))
    # With nothing to hash, handing a batch to a thread takes longer than shrinking it.
    is_light = all(pa.types.is_integer(first.column(at).type) for at in items)
    yield shrink(first)
    del first
    yield from (threads.alone() if is_light else threads).stream(shrink, batches)


def _others(batch: pa.RecordBatch, items: Collection[int]) -> list[pa.Array]:
    return [column for at, column in enumerate(batch.columns) if at not in items]


def _shrink(items: Collection[int], joins: bool, batch: pa.RecordBatch) -> pa.RecordBatch:
    columns = batch.columns
    starts = run_starts(_others(batch, items)) if joins else None
    for at, column in enumerate(columns):
        if at not in items:
            columns[at] = column if starts is None else column.take(from_numpy(starts))
        elif starts is not None and not (column.null_count or pa.types.is_nested(column.type)):
            columns[at] = as_lists(np.append(starts, len(column)), _with_dictionary(column))
        elif joins or pa.types.is_nested(column.type):
            offsets, values = flatten(column)
            offsets = offsets if starts is None else np.append(offsets[starts], offsets[-1])
            columns[at] = as_lists(offsets, _with_dictionary(values))
        else:
            columns[at] = _with_dictionary(column)
    return pa.record_batch(columns, batch.schema.names)


def _with_dictionary(values: pa.Array) -> pa.Array:
    return values if pa.types.is_integer(values.type) else values.dictionary_encode()
