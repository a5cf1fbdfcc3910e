"""What to write instead, when a MINE does not bind."""

import re

from basketry.errors import Error
from basketry.language.tokens import Tokens
from basketry.language.values import AGGREGATE_HINT, calls_aggregate
from basketry.planning.bound_query import BoundQuery
from basketry.planning.measures import MEASURES
from basketry.query import MiningQuery, Opaque, leaves
from basketry.sqltext import fold, words_in


def needs_floor(query: MiningQuery) -> Error:
    what = "MINE"
    hint = (
        "Add HAVING support >= 1% (a share of the baskets) or HAVING frequency >= 10 (a number of "
        "baskets). Under OR, each side needs a floor, and a very long or deep one is not seen."
    )
    if query.target.kind == "maximal" or query.in_any_group:
        what = "ANY GROUP" if query.in_any_group else "MAXIMAL"
    elif used := [each for each in query.values if fold(each.name) in _late_words(query)]:
        hint = (
            f"A value such as {used[0].name} can rise with an itemset's size, so filtering "
            "or ranking by it sets none. Add HAVING frequency >= 10, or support >= 1%."
        )
    elif query.presentation.order_by or query.presentation.qualify:
        hint += " Only a plain ORDER BY support DESC LIMIT k finds its own floor."
    else:
        hint += " Or ask for the commonest with ORDER BY support DESC LIMIT 20."
    message = f"{what} needs a floor: how often a pattern must occur."
    return Error(message, at=query.text.locate(), hint=hint)


def _late_words(query: MiningQuery) -> set[str]:
    tests = [leaf.sql for leaf in leaves(query.having) if isinstance(leaf, Opaque)]
    parts = *tests, query.presentation.qualify, query.presentation.order_by
    return {word for part in parts for word in words_in(part.text)}


def hint_for(error: Error, mine: Tokens, bound: BoundQuery | None) -> str | None:
    """`bound` is None if the error lies in the clauses that select rows."""
    if re.search(r"STAR/COLUMNS|\*COLUMNS\(\)|UNNEST\(\) on a struct", error.message):
        return "Select the columns in a subquery, and mine COLUMNS (*) of that."
    later = (bound.query.presentation.qualify, bound.query.presentation.order_by) if bound else ()
    if any(calls_aggregate(f"SELECT 1 ORDER BY {clause.text}") for clause in later if clause):
        return AGGREGATE_HINT
    unknown = re.match(r'Referenced (column|table) "(.*?)"', error.message)
    if not unknown:
        return None
    kind, name = unknown[1], fold(unknown[2])
    if bound and any(fold(value.name) == name for value in bound.query.values):
        return "A value can use only earlier ones, and not inside an aggregate."
    if bound and any(name in words_in(value.formula.text) for value in bound.query.values):
        return f"Outside an aggregate, WITH sees only the result's columns. Try sum({name})."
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
