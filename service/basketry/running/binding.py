"""Checks a whole MINE, before any time goes into mining it."""

import re

from basketry.errors import Error
from basketry.language.clauses import parse_mine
from basketry.language.constants import Constants
from basketry.language.spans import MineSpan
from basketry.planning.bounds import has_floor
from basketry.query import EXTRA_COLUMNS, ITEMSET_COLUMNS
from basketry.running.stand_ins import is_finished, stand_in
from basketry.sqltext import Sql
from basketry.store.database import Database, Values
from basketry.store.source import BoundQuery, bind_query, within_scopes


def bind(span: MineSpan, database: Database, values: Values) -> BoundQuery:
    def evaluate(expression: str) -> object:
        return database.row(within_scopes(span.scopes, Sql(f"SELECT {expression}")), values)[0]

    try:
        bound = bind_query(parse_mine(span, Constants(values, evaluate)), database, values)
        _require_distinct_names(bound)
        if not is_finished(bound):
            database.describe(within_scopes(span.scopes, stand_in(bound, None)), values)
    except Error as error:
        error.hint = error.hint or _hint_for_unknown_name(error, span)
        raise
    if not has_floor(bound.query.having):
        raise Error(
            "MINE needs a floor: how often an itemset must occur.",
            at=bound.query.text.locate(),
            hint="Add HAVING support >= 1% (a share of the baskets) or HAVING frequency >= 10 "
            "(a number of baskets). Under OR, each side needs a floor.",
        )
    return bound


def _require_distinct_names(bound: BoundQuery) -> None:
    taken = {*ITEMSET_COLUMNS, *EXTRA_COLUMNS}
    for name, column in zip(bound.group_names, bound.groups, strict=True):
        if name.lower() in taken:
            raise Error(
                f"The result already has a column named {name}.",
                at=column.expression.locate(),
                hint=f"Rename the group column: GROUP BY {column.expression.text} AS group_{name}.",
                sqlstate="42701",
            )
        taken.add(name.lower())


def _hint_for_unknown_name(error: Error, span: MineSpan) -> str | None:
    unknown = re.match(r'Referenced (?:column|table) "(.*?)"', error.message)
    if unknown and unknown[1].lower() in ITEMSET_COLUMNS:
        return f"A condition on {unknown[1]} belongs in HAVING. WHERE selects rows before mining."
    is_nested = span.tokens.first > 0 and span.tokens.all[span.tokens.first - 1].key == "("
    if unknown and is_nested:
        return "A MINE sees only its own tables, not the query around it."
    return None
