"""What takes a MINE's place: its Arrow table as it is, or else a SELECT over that table."""

from basketry.execution.patterns import Patterns
from basketry.language.result_sql import select_result
from basketry.planning.bounds import remaining_condition
from basketry.query import ITEMSET_COLUMNS, AllOf, Presentation
from basketry.sqltext import Sql, compose, join, quote_name
from basketry.store.database import Rows
from basketry.store.source import BoundQuery

_AS_MINED = Presentation((), Sql(), Sql(), Sql())
_COUNTS = ("size", "frequency", "grouping_id", "baskets")


def is_finished(bound: BoundQuery) -> bool:
    """Whether the mined table is the result as it stands. A trip through DuckDB would copy it."""
    return (
        all(
            column.is_plain and "ZONE" not in column.type for column in (bound.items, *bound.groups)
        )
        and bound.query.presentation == _AS_MINED
        and remaining_condition(bound.query.having) == AllOf()
    )


def finished_rows(bound: BoundQuery, patterns: Patterns) -> Rows:
    names = [*bound.group_names, *ITEMSET_COLUMNS]
    types = (
        *(column.type for column in bound.groups),
        f"{bound.items.type}[]",
        "BIGINT",
        "BIGINT",
        "DOUBLE",
    )
    return Rows(patterns.table.select(range(len(names))).rename_columns(names), types)


def stand_in(bound: BoundQuery, view: tuple[str, Patterns] | None) -> Sql:
    """Over the named view of the patterns; or without it, over no rows."""
    examples = [*(column.example for column in bound.groups), compose("[{}]", bound.items.example)]
    values, counts, source = examples, ["1::BIGINT"] * len(_COUNTS), "LIMIT 0"
    if view:
        stored = [*(f"g{at}" for at in range(len(bound.groups))), "itemset"]
        values = [
            compose("cast_to_type({}, {})", *each) for each in zip(stored, examples, strict=True)
        ]
        counts = (
            [*_COUNTS]
            if bound.groups
            else [*_COUNTS[:2], "0::BIGINT", f"{view[1].baskets}::BIGINT"]
        )
        source = f"FROM temp.{quote_name(view[0])}"
    names = ", ".join(map(quote_name, [*bound.group_names, "itemset", *_COUNTS]))
    rows = compose("FROM (SELECT {} {}) AS mine({})", join(", ", [*values, *counts]), source, names)
    return select_result(
        bound.query, bound.group_names, rows, remaining_condition(bound.query.having)
    )
