"""Hands mined tables on: to the user as they are, or to DuckDB for the rest of HAVING."""

from dataclasses import dataclass

import numpy as np

from basketry.db.arrays import from_numpy, to_numpy
from basketry.db.database import Database, Values
from basketry.db.rows import Rows
from basketry.execution.result_builder import PatternTable
from basketry.language.result_sql import select_groups, select_passing
from basketry.language.splicing import MinedView, typed_rows
from basketry.mining.jit import Int64s
from basketry.planning.bound_query import BoundQuery, Total
from basketry.planning.bounds import group_condition
from basketry.planning.measures import used_measures
from basketry.query import Condition
from basketry.sqltext import quote_name, under_with_clauses

_ROW = "mine row"


def finished_rows(bound: BoundQuery, patterns: PatternTable) -> Rows:
    measures = [measure for measure in used_measures(bound.query) if not measure.is_extra]
    names = [*bound.group_names, *(measure.name for measure in measures)]
    types = (
        *(column.type for column in bound.groups),
        *(measure.type or f"{bound.items.type}[]" for measure in measures),
    )
    return Rows(patterns.table.select(range(len(names))).rename_columns(names), types)


@dataclass(frozen=True)
class DuckDBFilter:
    database: Database
    values: Values

    def __call__(self, bound: BoundQuery, patterns: PatternTable, condition: Condition) -> Int64s:
        table = patterns.table.append_column(_ROW, [from_numpy(np.arange(len(patterns.table)))])
        has_totals = Total.column_name(0) in table.column_names
        rows = typed_rows(bound, MinedView("MINE trial", patterns.baskets, has_totals), _ROW)
        if group_condition(condition) == condition:  # which spares DuckDB the measures' formulas
            select = select_groups(quote_name(_ROW), rows, condition)
        else:
            select = select_passing(bound.query, quote_name(_ROW), rows, condition)
        with self.database.registered("MINE trial", table):
            passing = self.database.table(
                under_with_clauses(bound.query.relation.with_clauses, select), self.values
            )
        return np.sort(to_numpy(passing.column(0).combine_chunks()))
