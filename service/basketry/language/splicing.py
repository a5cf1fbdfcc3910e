"""What takes a MINE's place: its Arrow table as it is, or else a SELECT over that table."""

from typing import NamedTuple

from basketry.language.result_sql import select_result
from basketry.planning.bound_query import BoundQuery
from basketry.planning.bounds import remaining_condition
from basketry.planning.measures import count_columns, names_column, used_measures
from basketry.query import Aggregate, AllOf, MiningQuery, Presentation
from basketry.sqltext import Sql, compose, join, quote_name

_AS_MINED = Presentation((), Sql(), Sql(), Sql())


class MinedView(NamedTuple):
    """A mined table, registered with DuckDB."""

    name: str
    baskets: int  # without GROUP BY
    has_totals: bool = False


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


def splice_sql(bound: BoundQuery, view: MinedView | None) -> Sql:
    """Over the named view of the patterns; or without it, over no rows."""
    is_applied = bound.query.in_any_group and view is not None
    having = AllOf() if is_applied else remaining_condition(bound.query.having)
    return select_result(bound.query, bound.group_names, typed_rows(bound, view), having)


def typed_columns(bound: BoundQuery) -> Sql:
    """A row of NULLs with the result's names and types. It binds far sooner than a splice."""
    measures, sides = used_measures(bound.query), _sides(bound.query, bound.items.example)
    names = [*bound.group_names, *(measure.name for measure in measures)]
    values = [column.example for column in bound.groups] + [
        Sql(f"NULL::{each.type}")
        if each.type
        else sides.get(each.name, compose("[{}]", bound.items.example))
        for each in measures
    ]
    return compose(
        "FROM (SELECT {}) AS mine({})", join(", ", values), ", ".join(map(quote_name, names))
    )


def typed_rows(bound: BoundQuery, view: MinedView | None, *more: str) -> Sql:
    examples = {f"g{at}": column.example for at, column in enumerate(bound.groups)} | _sides(
        bound.query, bound.items.example
    )
    if bound.query.needs_names:
        sides = _sides(bound.query, bound.items.example)
        examples |= {names_column(side): Sql("NULL::VARCHAR[]") for side in sides}
    counts = count_columns(bound.query) | dict.fromkeys(("grouping_id", "baskets", *more), "BIGINT")
    names = [*bound.group_names, *list(examples)[len(bound.groups) :], *counts]
    columns: list[Sql | str] = [*examples.values(), *(f"1::{kind}" for kind in counts.values())]
    source = "LIMIT 0"
    if view:
        fixed = (
            {}
            if bound.groups
            else {"grouping_id": "0::BIGINT", "baskets": f"{view.baskets}::BIGINT"}
        )
        columns = [
            compose("cast_to_type({}, {})", quote_name(name), example)
            for name, example in examples.items()
        ]
        columns += [fixed.get(name, quote_name(name)) for name in counts]
        source = f"FROM temp.{quote_name(view.name)}"
    for number, aggregate in enumerate(bound.aggregates):
        names.append(Aggregate.column(number))
        columns.append(aggregate.formula if view and view.has_totals else aggregate.example)
    template = "FROM (SELECT {} {}) AS mine({})"
    return compose(template, join(", ", columns), source, ", ".join(map(quote_name, names)))


def _sides(query: MiningQuery, item: Sql) -> dict[str, Sql]:
    items = compose("[{}]", item)
    if query.target.kind != "rules":
        return {"itemset": items}
    return {"antecedent": items, "consequent": item if query.target.consequents is None else items}
