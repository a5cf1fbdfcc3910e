"""Checks a whole MINE, before any time goes into mining it."""

import re
from dataclasses import replace

from basketry.binding.analyzer import Analyzer
from basketry.binding.columns import Known, bind_form
from basketry.binding.common_tables import ReadyMine
from basketry.binding.wide import require_one_collation, with_item_list
from basketry.db.database import Database, Values
from basketry.errors import Error
from basketry.language.constants import Constants
from basketry.language.mine import parse_mine
from basketry.language.splicing import is_finished, splice_sql
from basketry.language.tokens import Tokens
from basketry.planning.bound_query import BoundQuery, select_list_from
from basketry.planning.bounds import has_floor
from basketry.planning.dependencies import Dependencies, Trait
from basketry.planning.measures import MEASURES, measures_of
from basketry.query import MiningQuery
from basketry.sqltext import Sql, fold, join, under_with_clauses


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
        if written.items.is_select_list and not bound.items.is_plain:
            require_one_collation(written, database, values)
        _require_distinct_names(bound)
        if not is_finished(bound):
            database.describe(
                under_with_clauses(mine.with_clauses, splice_sql(bound, None)), values
            )
    except Error as error:
        error.hint = error.hint or _hint_for_unknown_name(error, mine.tokens, bound)
        raise
    if not has_floor(bound.query.having) and not bound.query.ranking:
        raise _needs_floor(bound.query)
    return bound


def _basket_dependencies(
    query: MiningQuery, analyzer: Analyzer, values: Values
) -> tuple[Dependencies, bool]:
    """And whether it can share a scan, where each expression must give one steady value a row."""
    groups = (column.expression for column in query.grouping.columns)
    listed = join(", ", [*query.items.keys, *groups, query.items.expression])
    select = select_list_from(replace(query.relation, with_clauses=()), listed, query.where)
    found = analyzer.dependencies(select.text, values)
    shares_scan = not (
        found.windows or found.has(Trait.DRAWS | Trait.UNNESTS | Trait.UNNAMED_COLUMNS)
    )
    if clauses := query.relation.with_clauses:
        found = analyzer.dependencies(under_with_clauses(clauses, select).text, values)
    return found, shares_scan


def _needs_floor(query: MiningQuery) -> Error:
    what = "MINE"
    hint = (
        "Add HAVING support >= 1% (a share of the baskets) or HAVING frequency >= 10 (a number of "
        "baskets). Under OR, each side needs a floor, and a very long or deep one is not seen."
    )
    if query.target.kind == "maximal" or query.in_any_group:
        what = "ANY GROUP" if query.in_any_group else "MAXIMAL"
    elif query.presentation.order_by or query.presentation.qualify:
        hint += " Only a plain ORDER BY support DESC LIMIT k finds its own floor."
    else:
        hint += " Or ask for the commonest with ORDER BY support DESC LIMIT 20."
    message = f"{what} needs a floor: how often a pattern must occur."
    return Error(message, at=query.text.locate(), hint=hint)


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


def _hint_for_unknown_name(error: Error, mine: Tokens, bound: BoundQuery | None) -> str | None:
    """`bound` is None if the error lies in the clauses that select rows."""
    if re.search(r"STAR/COLUMNS|\*COLUMNS\(\)|UNNEST\(\) on a struct", error.message):
        return "Select the columns in a subquery, and mine COLUMNS (*) of that."
    unknown = re.match(r'Referenced (column|table) "(.*?)"', error.message)
    if not unknown:
        return None
    kind, name = unknown[1], fold(unknown[2])
    if bound is None and any(name == each.name and not each.is_extra for each in MEASURES):
        return f"A condition on {name} belongs in HAVING. WHERE selects rows before mining."
    if bound and any(name == each.name for each in MEASURES):
        return f"Only MINE RULES has {name}."
    around = (mine.between(0, mine.first), mine.between(mine.last, len(mine.all)))
    if mine.first and any(name in part.spelling() for part in around):
        return "A MINE sees only its own tables, not the query around it."
    if bound and any(name in column.expression.text.lower() for column in bound.groups):
        return "Give the group column a name with AS, and use that name here."
    if bound and kind == "column":
        return "HAVING sees only the result's columns. Test for an item with 'x' IN itemset."
    return None
