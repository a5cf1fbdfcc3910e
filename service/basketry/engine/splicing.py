"""What takes a MINE's place: its Arrow table as it is, or else a SELECT over that table."""

from dataclasses import dataclass

import numpy as np

from basketry.binding.columns import BoundQuery
from basketry.db.arrays import from_numpy, to_numpy
from basketry.db.database import Database, Values
from basketry.db.rows import Rows
from basketry.execution.result_builder import PatternTable
from basketry.language.result_sql import select_passing, select_result
from basketry.mining.jit import Int64s
from basketry.planning.bounds import remaining_condition
from basketry.planning.measures import count_columns, used_measures
from basketry.query import AllOf, Condition, MiningQuery, Presentation
from basketry.sqltext import Sql, compose, join, quote_name, under_with_clauses

_AS_MINED = Presentation((), Sql(), Sql(), Sql())
_ROW = "mine row"


def is_finished(bound: BoundQuery) -> bool:
    """Whether the mined table is the result as it stands. A trip through DuckDB would copy it."""
    query = bound.query
    return (
        query.target.kind != "rules"
        and all(
            column.is_plain and "ZONE" not in column.type for column in (bound.items, *bound.groups)
        )
        and query.presentation == _AS_MINED
        and remaining_condition(query.having) == AllOf()
    )


def finished_rows(bound: BoundQuery, patterns: PatternTable) -> Rows:
    measures = [measure for measure in used_measures(bound.query) if not measure.is_extra]
    names = [*bound.group_names, *(measure.name for measure in measures)]
    types = (
        *(column.type for column in bound.groups),
        *(measure.type or f"{bound.items.type}[]" for measure in measures),
    )
    return Rows(patterns.table.select(range(len(names))).rename_columns(names), types)


def splice_sql(bound: BoundQuery, view: tuple[str, PatternTable] | None) -> Sql:
    """Over the named view of the patterns; or without it, over no rows."""
    is_applied = bound.query.in_any_group and view is not None
    having = AllOf() if is_applied else remaining_condition(bound.query.having)
    return select_result(bound.query, bound.group_names, _typed_rows(bound, view), having)


@dataclass(frozen=True)
class DuckDBFilter:
    database: Database
    values: Values

    def __call__(self, bound: BoundQuery, patterns: PatternTable, condition: Condition) -> Int64s:
        table = patterns.table.append_column(_ROW, [from_numpy(np.arange(len(patterns.table)))])
        rows = _typed_rows(bound, ("MINE trial", patterns), _ROW)
        select = select_passing(bound.query, quote_name(_ROW), rows, condition)
        with self.database.registered("MINE trial", table):
            passing = self.database.table(
                under_with_clauses(bound.query.relation.with_clauses, select), self.values
            )
        return np.sort(to_numpy(passing.column(0).combine_chunks()))


def _typed_rows(bound: BoundQuery, view: tuple[str, PatternTable] | None, *more: str) -> Sql:
    examples = {f"g{at}": column.example for at, column in enumerate(bound.groups)} | _sides(
        bound.query, bound.items.example
    )
    counts = count_columns(bound.query) | dict.fromkeys(("grouping_id", "baskets", *more), "BIGINT")
    names = [*bound.group_names, *list(examples)[len(bound.groups) :], *counts]
    columns: list[Sql | str] = [*examples.values(), *(f"1::{kind}" for kind in counts.values())]
    source = "LIMIT 0"
    if view:
        fixed = (
            {}
            if bound.groups
            else {"grouping_id": "0::BIGINT", "baskets": f"{view[1].baskets}::BIGINT"}
        )
        columns = [compose("cast_to_type({}, {})", *each) for each in examples.items()]
        columns += [fixed.get(name, quote_name(name)) for name in counts]
        source = f"FROM temp.{quote_name(view[0])}"
    template = "FROM (SELECT {} {}) AS mine({})"
    return compose(template, join(", ", columns), source, ", ".join(map(quote_name, names)))


def _sides(query: MiningQuery, item: Sql) -> dict[str, Sql]:
    items = compose("[{}]", item)
    if query.target.kind != "rules":
        return {"itemset": items}
    return {"antecedent": items, "consequent": item if query.target.consequents is None else items}
