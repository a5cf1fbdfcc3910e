"""Shapes the itemsets of one MINE, over all its groups, as an Arrow table."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from basketry.execution.tasks import Found, Task
from basketry.mining.itemsets import Itemsets, concatenate, no_itemsets, sizes_of
from basketry.mining.jit import Int64s
from basketry.mining.memory import allocate
from basketry.mining.workers import Workers
from basketry.query import ITEMSET_COLUMNS
from basketry.store.arrays import from_numpy
from basketry.store.codebook import Dictionary
from basketry.store.scan import Groups

_SMALL_CHUNK = 1 << 15  # rows; smaller chunks are joined, as each batch has a fixed cost


@dataclass(frozen=True)
class Patterns:
    """The itemsets within HAVING's bounds; the rest of HAVING has yet to be applied.

    The table has the group columns g0, g1, ..., then `ITEMSET_COLUMNS`. With GROUP BY, it ends
    in grouping_id and baskets; without, `baskets` stands here.
    """

    table: pa.Table
    baskets: int
    notices: tuple[str, ...]


def to_patterns(
    found: dict[Task, Found], groups: Groups, dictionary: Dictionary, workers: Workers
) -> Patterns:
    baskets = np.array([task.baskets for task in found], np.int64)

    def to_batch(chunks: list[tuple[int, Itemsets]]) -> pa.RecordBatch:
        itemsets = concatenate([chunk for _, chunk in chunks])
        if not groups.values:
            return _itemset_batch(itemsets, dictionary, baskets.sum())
        owners = np.repeat(
            [group for group, _ in chunks], [len(chunk.counts) for _, chunk in chunks]
        )
        batch = _itemset_batch(itemsets, dictionary, baskets[owners])
        for at, values in enumerate(groups.values):
            batch = batch.add_column(at, f"g{at}", values.take(from_numpy(owners)))
        batch = batch.append_column("grouping_id", from_numpy(groups.grouping_ids[owners]))
        return batch.append_column("baskets", from_numpy(baskets[owners]))

    table = pa.Table.from_batches(workers.map(to_batch, _bundles(found)))
    notices = []
    if groups.keyless_rows:
        rows = "1 row was" if groups.keyless_rows == 1 else f"{groups.keyless_rows:,} rows were"
        notices.append(f"{rows} left out for having NULL in the PER key.")
    return Patterns(table, int(baskets.sum()), tuple(notices))


def _bundles(found: dict[Task, Found]) -> Iterator[list[tuple[int, Itemsets]]]:
    """Chunks with their groups, in runs that are worth a batch. There is at least one run."""
    bundle, rows = [(0, no_itemsets())], 0
    for task, chunks in found.items():
        for chunk in chunks:
            if len(chunk.counts) >= _SMALL_CHUNK:
                yield [(task.group, chunk)]
                continue
            bundle.append((task.group, chunk))
            rows += len(chunk.counts)
            if rows >= _SMALL_CHUNK:
                yield bundle
                bundle, rows = [(0, no_itemsets())], 0
    yield bundle


def _itemset_batch(itemsets: Itemsets, dictionary: Dictionary, baskets: Int64s) -> pa.RecordBatch:
    items = dictionary.decode(itemsets.labels)
    list_type = pa.list_(pa.field("l", items.type))  # as DuckDB names the field
    lists = pa.ListArray.from_arrays(from_numpy(itemsets.offsets), items, list_type)
    support = np.divide(itemsets.counts, baskets, out=allocate(len(itemsets.counts), np.float64))
    columns = [lists, *map(from_numpy, (sizes_of(itemsets), itemsets.counts, support))]
    return pa.RecordBatch.from_arrays(columns, ITEMSET_COLUMNS)
