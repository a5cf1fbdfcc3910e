"""Checks a whole MINE, before any time goes into mining it."""

from dataclasses import replace

from basketry.binding.analyzer import Analyzer
from basketry.binding.columns import Known, bind_form
from basketry.binding.common_tables import ReadyMine
from basketry.binding.hints import hint_for, needs_floor
from basketry.binding.labels import bind_label
from basketry.binding.text_comparisons import try_text_comparisons
from basketry.binding.totals import bind_aggregates
from basketry.binding.wide import require_one_collation, with_item_list
from basketry.db.database import Database, Values
from basketry.errors import Error
from basketry.language.constants import Constants
from basketry.language.mine import parse_mine
from basketry.language.splicing import is_finished, splice_sql
from basketry.planning.bound_query import BoundQuery, select_list_from
from basketry.planning.bounds import asks_for_absence, has_floor
from basketry.planning.dependencies import Dependencies, Trait
from basketry.planning.measures import measures_of
from basketry.query import MiningQuery
from basketry.sqltext import Sql, compose, fold, join, under_with_clauses


def constants_of(
    mine: ReadyMine, database: Database, analyzer: Analyzer, values: Values
) -> Constants:
    def select(expression: str) -> Sql:
        return under_with_clauses(mine.with_clauses, Sql(f"SELECT {expression}"))

    return Constants(
        values,
        lambda expression: database.row(select(expression), values)[0],
        lambda expression: database.binds(select(expression), values),
        lambda listed: analyzer.dependencies(f"SELECT {listed.text}", values),
    )


def bind(
    mine: ReadyMine, database: Database, analyzer: Analyzer, values: Values, known: Known | None
) -> BoundQuery:
    constants = constants_of(mine, database, analyzer, values)
    bound = None
    try:
        query = written = parse_mine(mine.tokens, mine.with_clauses, constants)
        if query.items.is_select_list:
            query = with_item_list(query, database, values)
        items, keys, groups = bind_form(query, database, values, known)
        bound = BoundQuery(
            query, items, keys, groups, *_basket_dependencies(written, analyzer, values)
        )
        if (written.items.is_select_list or written.items.levels) and not bound.items.is_plain:
            require_one_collation(written, database, values)
        if query.items.label:
            bound = replace(bound, naming_rows=bind_label(query, database, analyzer, values))
        _require_distinct_names(bound)
        if query.aggregates:
            is_steady = not bound.dependencies.has(Trait.DRAWS)
            aggregates, totals = bind_aggregates(
                query, items, is_steady, constants, database, values
            )
            bound = replace(bound, aggregates=aggregates, totals=totals)
        if not is_finished(bound):
            database.describe(
                under_with_clauses(mine.with_clauses, splice_sql(bound, None)), values
            )
            try_text_comparisons(bound, database, values)
    except Error as error:
        error.hint = error.hint or hint_for(error, mine.tokens, bound)
        raise
    having = bound.query.having
    if not (has_floor(having) or bound.query.ranking or asks_for_absence(having)):
        raise needs_floor(bound.query)
    return bound


def _basket_dependencies(
    query: MiningQuery, analyzer: Analyzer, values: Values
) -> tuple[Dependencies, bool]:
    """And whether it can share a scan, where each expression must give one steady value a row."""
    groups = (column.expression for column in query.grouping.columns)
    amounts = (compose("({})", aggregate.argument) for aggregate in query.aggregates)
    listed = join(", ", [*amounts, *query.items.keys, *groups, query.items.expression])
    select = select_list_from(replace(query.relation, with_clauses=()), listed, query.where)
    found = analyzer.dependencies(select.text, values)
    shares_scan = not (
        found.windows or found.has(Trait.DRAWS | Trait.UNNESTS | Trait.UNNAMED_COLUMNS)
    )
    if clauses := query.relation.with_clauses:
        found = analyzer.dependencies(under_with_clauses(clauses, select).text, values)
    return found, shares_scan


def _require_distinct_names(bound: BoundQuery) -> None:
    taken = set(measures_of(bound.query.target))
    for name, column in zip(bound.group_names, bound.groups, strict=True):
        if fold(name) in taken:
            raise Error(
                f"The result already has a column named {name}.",
                at=column.expression.locate(),
                hint=f"Rename the group column: GROUP BY {column.expression.text} AS group_{name}.",
                sqlstate="42701",
            )
        taken.add(fold(name))
    groups = set(map(fold, bound.group_names))
    if twice := groups & bound.query.target.taken & set(bound.query.presentation.extras):
        hint = f"Rename the group column with AS, or leave {min(twice)} out of WITH."
        message = f"The result already has a column named {min(twice)}."
        raise Error(message, at=bound.query.text.locate(), hint=hint, sqlstate="42701")
    for value in bound.query.values:
        if fold(value.name) in taken:
            raise Error(
                f"The result already has a column named {value.name}.",
                at=value.written_name.locate(),
                hint=f"Choose another name, such as own_{value.name}.",
                sqlstate="42701",
            )
