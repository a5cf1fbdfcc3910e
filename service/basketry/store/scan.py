"""Reads a source into encoded baskets."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basketry.errors import LimitExceeded
from basketry.mining.baskets import MAX_LINES, Baskets, Block, group_rows
from basketry.mining.jit import Int64s, UInt32s
from basketry.mining.workers import Workers
from basketry.sqltext import compose
from basketry.store.arrays import from_numpy, to_booleans, to_numpy
from basketry.store.codebook import Dictionary, Encoded, encode, sorted_dictionary
from basketry.store.database import Database, Values
from basketry.store.source import Source

_SMALL_CODES = 1 << 14  # counters for this many items cost next to nothing


@dataclass(frozen=True)
class Scan:
    baskets: Baskets
    dictionary: Dictionary
    keyless_rows: int


def scan_baskets(source: Source, database: Database, values: Values, workers: Workers) -> Scan:
    table = database.table(source.scan, values)
    row_count = len(table)
    if any(key.null_count for key in table.columns[1:]):
        table = table.filter(reduce(pc.and_, (key.is_valid() for key in table.columns[1:])))
    items, *keys = (column.chunks or [pa.nulls(0, column.type)] for column in table.columns)
    offsets, flat = zip(*workers.map(_flatten if source.is_list else _as_rows, items), strict=True)
    line_count = sum(map(len, flat))
    if max(line_count, len(table)) > MAX_LINES:
        raise LimitExceeded(f"One MINE can read at most {MAX_LINES:,} rows, or items.")

    encoded = encode(flat, max(_SMALL_CODES, line_count // 32), workers)
    if not source.is_plain:
        encoded = _as_duckdb_compares(encoded, source, database, values)
    blocks = tuple(map(Block, offsets, encoded.codes))
    if keys:
        blocks = (group_rows(blocks, *_number_baskets(keys, workers)),)
    dictionary = sorted_dictionary(encoded.values)
    if not source.is_plain:
        labels = np.arange(len(encoded.values), dtype=np.int32)
        dictionary = Dictionary(labels, encoded.values.type, encoded.values)
    return Scan(Baskets(blocks, len(encoded.values)), dictionary, row_count - len(table))


def _flatten(lists: pa.Array) -> tuple[Int64s, pa.Array]:
    """Each row's range among the items, and the items without NULLs."""
    lengths = to_numpy(pc.list_value_length(lists))
    if lists.null_count:
        lengths = lengths * to_booleans(lists.is_valid())
    offsets, items = _offsets(lengths), lists.flatten()
    if items.null_count:
        valid_before, items = _as_rows(items)
        offsets = valid_before[offsets]
    return offsets, items


def _as_rows(items: pa.Array) -> tuple[Int64s, pa.Array]:
    """Like `_flatten`, for one item or none in each row."""
    if not items.null_count:
        return np.arange(len(items) + 1), items
    return _offsets(to_booleans(items.is_valid())), items.drop_null()


def _offsets(lengths: np.typing.ArrayLike) -> Int64s:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def _number_baskets(keys: list[list[pa.Array]], workers: Workers) -> tuple[list[UInt32s], int]:
    """Each row's basket number, and a bound on those numbers."""
    spread = max(_SMALL_CODES, 2 * sum(map(len, keys[0])))
    baskets = encode(keys[0], spread, workers)
    for column in keys[1:]:
        key = encode(column, spread, workers)
        pairs = [
            from_numpy(first.astype(np.uint64) * len(key.values) + second)
            for first, second in zip(baskets.codes, key.codes, strict=True)
        ]
        baskets = encode(pairs, spread, workers)
    return baskets.codes, len(baskets.values)


def _as_duckdb_compares(
    encoded: Encoded, source: Source, database: Database, values: Values
) -> Encoded:
    """Merge the values that DuckDB holds equal, and number them in its order."""
    codes = from_numpy(np.arange(len(encoded.values)))
    ranking = compose(
        "SELECT dense_rank() OVER (ORDER BY cast_to_type(item, {}) ASC) - 1 "
        'FROM temp."MINE items" ORDER BY code ASC',
        source.example,
    )
    with database.registered("MINE items", pa.table([encoded.values, codes], ["item", "code"])):
        ranks = to_numpy(database.table(ranking, values).column(0).combine_chunks())
    firsts = np.unique(ranks, return_index=True)[1]
    ranks = ranks.astype(np.uint32)
    return Encoded([ranks[part] for part in encoded.codes], encoded.values.take(from_numpy(firsts)))
