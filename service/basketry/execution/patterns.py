"""Runs one mining query, from its table to Arrow."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from basketry.errors import LimitExceeded
from basketry.mining.memory import allocate
from basketry.mining.miner import TooManyResults, mine
from basketry.mining.records import Itemsets, Sizes
from basketry.mining.search import Goal
from basketry.mining.workers import Workers
from basketry.planning.bounds import Bounds, find_bounds
from basketry.query import ITEMSET_COLUMNS, MiningQuery
from basketry.settings import Settings
from basketry.store.arrays import from_numpy
from basketry.store.codebook import Dictionary
from basketry.store.database import Database, Values
from basketry.store.scan import scan_baskets
from basketry.store.source import Source

_NO_ITEMSETS = Itemsets(np.zeros(1, np.int32), np.zeros(0, np.int32), *np.zeros((2, 0), np.int64))


@dataclass(frozen=True)
class Patterns:
    """The itemsets within HAVING's bounds; the rest of HAVING has yet to be applied."""

    table: pa.Table
    baskets: int
    notices: tuple[str, ...]


def find_patterns(
    query: MiningQuery,
    source: Source,
    values: Values,
    database: Database,
    settings: Settings,
    workers: Workers,
) -> Patterns:
    scan = scan_baskets(source, database, values, workers)
    baskets = scan.baskets.basket_count
    bounds = find_bounds(query.having, baskets)
    goal = Goal(
        bounds.min_count, Sizes(bounds.min_size, bounds.max_size), settings.mine_max_results
    )
    try:
        chunks = mine(scan.baskets, goal, scan.dictionary.labels, workers) or [_NO_ITEMSETS]
    except TooManyResults:
        raise _too_many(query, bounds, baskets, settings) from None
    batches = workers.map(lambda chunk: _to_arrow(chunk, scan.dictionary, baskets), chunks)
    notices = []
    if scan.keyless_rows:
        rows = "1 row was" if scan.keyless_rows == 1 else f"{scan.keyless_rows:,} rows were"
        notices.append(f"{rows} left out for having NULL in the PER key.")
    return Patterns(pa.Table.from_batches(batches), baskets, tuple(notices))


def _to_arrow(itemsets: Itemsets, dictionary: Dictionary, baskets: int) -> pa.RecordBatch:
    items = dictionary.decode(itemsets.labels)
    list_type = pa.list_(pa.field("l", items.type))  # as DuckDB names the field
    lists = pa.ListArray.from_arrays(from_numpy(itemsets.offsets), items, list_type)
    support = np.divide(itemsets.counts, baskets, out=allocate(len(itemsets.counts), np.float64))
    columns = [lists, *map(from_numpy, (itemsets.sizes, itemsets.counts, support))]
    return pa.RecordBatch.from_arrays(columns, ITEMSET_COLUMNS)


def _too_many(
    query: MiningQuery, bounds: Bounds, baskets: int, settings: Settings
) -> LimitExceeded:
    return LimitExceeded(
        f"This MINE has more than {settings.mine_max_results:,} itemsets (mine_max_results): "
        f"its floor is {bounds.min_count:,} of {baskets:,} baskets.",
        at=query.text.locate(),
        hint="Raise the floor, add a limit such as size <= 3 to HAVING, "
        "or SET mine_max_results higher.",
    )
