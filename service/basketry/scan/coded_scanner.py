"""The scan of a stored table whose items or keys are encoded already."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from basketry.db.arrays import from_numpy, to_numpy
from basketry.db.row_stream import Batches
from basketry.mining.baskets import count_codes
from basketry.mining.jit import Int64s
from basketry.planning.bound_query import BoundColumn
from basketry.planning.dependencies import Trait
from basketry.planning.scan_plan import ScanPlan
from basketry.scan.coded_columns import CodedColumn, TableRows
from basketry.scan.condensing import filled
from basketry.scan.item_columns import flatten
from basketry.scan.scanner import Scanner


@dataclass(frozen=True)
class CodedScanner(Scanner):
    rows: TableRows
    coded: Mapping[BoundColumn, CodedColumn]
    # How often each code occurs in the rows that WHERE keeps.
    _counts: dict[BoundColumn, Int64s] = field(default_factory=dict)

    def _batches(self, plan: ScanPlan, batch_rows: int) -> Batches:
        columns = [*plan.values, *plan.keys]
        coded = {at: column for at, column in enumerate(columns) if column in self.coded}
        if any(plan.wheres):
            for column in filter(self.coded.__contains__, plan.values):
                self._counts[column] = np.zeros(len(self.coded[column].values), np.int64)
        is_in_order = (
            self.rows.keeps_order
            and not any(plan.wheres)
            and all(column.is_bare for column in columns)
            and not (
                plan.amounts
                and any(each.dependencies.has(Trait.SUBQUERIES) for each in plan.requests)
            )
            and all(key.can_be_hashed for key in plan.keys)  # others are numbered by sorting
        )
        if is_in_order and len(coded) == len(columns) and not plan.amounts:
            for first in range(0, self.rows.count or 1, batch_rows):
                arrays = [self.coded[each].codes.slice(first, batch_rows) for each in columns]
                yield _batch_of(arrays)
            return

        def complete(batch: pa.RecordBatch, first: int) -> pa.RecordBatch:
            arrays = batch.columns
            rowids = None if is_in_order else to_numpy(arrays.pop())
            for at, column in coded.items():
                known = self.coded[column]
                codes = (
                    known.codes.slice(first, len(batch))
                    if rowids is None
                    else known.of_rows(rowids)
                )
                if column in self._counts:
                    count_codes(to_numpy(flatten(codes)[1]), self._counts[column])
                arrays.insert(at, codes)
            return _batch_of(arrays)

        select, first = plan.select(coded, with_rowid=not is_in_order), 0
        with closing(self.database.batches(select, self.parameters, batch_rows)) as batches:
            for batch in filled(batches, batch_rows):
                yield complete(batch, first)
                first += len(batch)

    def _items(self, column: BoundColumn, seen: pa.Array) -> pa.Array:
        """Those that only other rows hold become NULL, since HAVING could fail on them."""
        if column not in self.coded:
            return seen
        values, codes = self.coded[column].values, to_numpy(seen)
        if column in self._counts and not pa.types.is_integer(values.type):
            return values.take(from_numpy(codes, valid=self._counts[column][codes] > 0))
        return values.take(seen)


def _batch_of(arrays: list[pa.Array]) -> pa.RecordBatch:
    return pa.record_batch(arrays, [f"c{at}" for at in range(len(arrays))])
