"""Encodes one expression for all rows of a stored table, whatever WHERE and GROUP BY may be.

A scan then asks DuckDB for each row's `rowid` in place of the value, and looks its code up.
"""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from basketry.db.arrays import from_numpy, to_numpy
from basketry.db.database import BATCH_ROWS, Database, Values
from basketry.mining.hash_index import find_hashes, index_hashes
from basketry.mining.jit import Int64s, UInt32s
from basketry.mining.memory import allocate
from basketry.planning.bound_query import BoundColumn, numbered, select_from
from basketry.query import Relation
from basketry.runtime.threads import Threads
from basketry.scan.basket_builder import row_cost
from basketry.scan.codebook import Codebook
from basketry.scan.condensing import condense
from basketry.scan.item_columns import with_codes, with_items_listed
from basketry.sqltext import Sql, compose

LEAST_HASHED_ROWS = 200_000  # with fewer, a second query costs more than it saves
ROWID = Sql("rowid")


@dataclass(frozen=True)
class TableRows:
    """Deleted rows leave gaps among the rowids, which a checkpoint may close at any time."""

    relation: Relation
    count: int
    end: int  # of the rowids
    checksum: int | None  # their sum if there are gaps; to close one lowers it
    keeps_order: bool  # DuckDB gives bare columns in order of rowid, and there are no gaps

    @classmethod
    def of(cls, relation: Relation, database: Database) -> TableRows:
        asked = "SELECT count(*), max(rowid), current_setting('preserve_insertion_order') FROM {}"
        count, last, keeps_order = database.row(compose(asked, relation.tables), {})
        end = 0 if last is None else last + 1
        if end == count:
            return cls(relation, count, end, None, keeps_order)
        (checksum,) = database.row(compose("SELECT sum(rowid) FROM {}", relation.tables), {})
        return cls(relation, count, end, checksum, False)


@dataclass(frozen=True)
class CodedColumn:
    """Code c stands for `values[c]`."""

    codes: pa.Array  # one for each row, or a list of them
    values: pa.Array
    places: UInt32s | None  # in `codes`, by rowid; None if that is the rowid itself

    @property
    def size(self) -> int:
        held = self.codes.get_total_buffer_size() + self.values.get_total_buffer_size()
        return int(held) + (0 if self.places is None else self.places.nbytes)

    def of_rows(self, rowids: Int64s) -> pa.Array:
        places = rowids if self.places is None else self.places.take(rowids)
        is_one_range = (
            len(places)
            and int(places[-1]) - int(places[0]) == len(places) - 1
            and (places[1:] > places[:-1]).all()
        )
        if is_one_range:
            return self.codes.slice(places[0], len(places))
        return self.codes.take(from_numpy(places))


@dataclass(frozen=True)
class ColumnReader:
    rows: TableRows
    database: Database
    parameters: Values
    threads: Threads

    def read(self, column: BoundColumn, most_bytes: int) -> CodedColumn | None:
        """None if storing its baskets would take more memory than that."""
        is_large = self.rows.count >= LEAST_HASHED_ROWS
        by_hash = self._by_hash(column) if column.is_text and is_large else None
        return by_hash or self._by_value(column, most_bytes)

    def _by_hash(self, column: BoundColumn) -> CodedColumn | None:
        """DuckDB holds text as dictionaries, and hashes each entry once. So it hands hashes over
        far faster than text. They stand for it exactly once the distinct values' prove distinct."""
        rows = numbered(select_from(self.rows.relation, [column.expression]), 1)
        listed = compose("SELECT c0, hash(c0) FROM (SELECT DISTINCT c0 FROM {})", rows)
        distinct = self.database.table(listed, self.parameters)
        if has_null := distinct.column(0).null_count:
            distinct = distinct.sort_by(distinct.column_names[0])  # which puts NULL last
        values, hashes = (each.combine_chunks() for each in distinct.columns)
        if (index := index_hashes(to_numpy(hashes))) is None:
            return None
        codes, places = allocate(self.rows.count, np.uint32), self._new_places(column)

        def encode(numbered_batch: tuple[int, pa.RecordBatch]) -> bool:
            first, batch = numbered_batch
            out = codes[first : first + len(batch)]
            return len(out) == len(batch) and find_hashes(index, to_numpy(batch.column(0)), out)

        with closing(self._batches(compose("hash(({}))", column.expression), places)) as batches:
            if not all(list(self.threads.stream(encode, batches))):
                return None
        valid = codes != len(values) - 1 if has_null else None
        return CodedColumn(from_numpy(codes, valid), values.drop_null(), places)

    def _by_value(self, column: BoundColumn, most_bytes: int) -> CodedColumn | None:
        codebook, places, chunks = Codebook(self.threads), self._new_places(column), []
        with closing(self._batches(column.expression, places)) as batches:
            listed = (with_items_listed([column], each) for _, each in batches)
            for batch in condense(listed, [0], False, self.threads):
                if (most_bytes := most_bytes - row_cost(batch)) < 0:
                    return None
                chunks.append(batch.column(0))
        codes = with_codes(chunks, codebook)
        return CodedColumn(pa.concat_arrays(codes), codebook.values, places)

    def _new_places(self, column: BoundColumn) -> UInt32s | None:
        return (
            None if self.rows.keeps_order and column.is_bare else np.zeros(self.rows.end, np.uint32)
        )

    def _batches(
        self, expression: Sql, places: UInt32s | None
    ) -> Generator[tuple[int, pa.RecordBatch]]:
        """Each with the number of rows before it. It fills `places` in."""
        select = select_from(
            self.rows.relation, [expression] if places is None else [expression, ROWID]
        )
        first = 0
        with closing(self.database.batches(select, self.parameters, BATCH_ROWS)) as batches:
            for batch in batches:
                if places is not None:
                    places[to_numpy(batch.column(1))] = np.arange(first, first + len(batch))
                yield first, batch.select([0])
                first += len(batch)
