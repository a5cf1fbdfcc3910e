"""The SELECT that stands in for a MINE: measures, the rest of HAVING, ORDER BY and LIMIT."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from importlib.resources import files

from basketry.query import (
    ITEMSET_COLUMNS,
    AllOf,
    AnyOf,
    Comparison,
    Condition,
    MiningQuery,
    Opaque,
)
from basketry.sqltext import Sql, compose, join, quote_name

_LARGEST_COUNT = 2**60


def select_result(
    query: MiningQuery, groups: Sequence[str], patterns: Sql, having: Condition
) -> Sql:
    """`patterns` has the named group columns, grouping_id, baskets, itemset, size and frequency."""
    shown = query.presentation
    order_by, names = shown.order_by, tuple(map(quote_name, groups))
    ties = (*names, "grouping_id", "size", "itemset") if names else ("size", "itemset")
    if order_by and order_by.text.split()[0].upper() != "ALL":
        order_by = join(", ", [order_by, *(f"{name} ASC NULLS LAST" for name in ties)])
    clauses = [
        compose(
            "SELECT {} FROM (SELECT *, {} FROM ({})) AS mine",
            ", ".join(names + ITEMSET_COLUMNS + shown.extras),
            _measures(),
            patterns,
        ),
        compose("WHERE {}", _condition_sql(having)),
        shown.qualify and compose("QUALIFY ({})", shown.qualify),
        order_by and compose("ORDER BY {}", order_by),
        shown.limit,
    ]
    return join(" ", filter(None, clauses))


@cache
def _measures() -> str:
    return files("basketry.sql").joinpath("itemset_measures.sql").read_text(encoding="utf-8")


def _condition_sql(condition: Condition) -> Sql:
    match condition:
        case Opaque(sql):
            return compose("({})", sql)
        case Comparison():
            return Sql(_comparison_sql(condition))
        case AllOf(()):
            return Sql("true")
        case AllOf(parts):
            return compose("({})", join(" AND ", map(_condition_sql, parts)))
        case AnyOf(parts):
            return compose("({})", join(" OR ", map(_condition_sql, parts)))
    raise AssertionError(f"{condition} is not part of a HAVING")


def spell_condition(condition: Condition) -> str | None:
    """For people to read. None if there is no condition."""
    match condition:
        case Opaque(sql):
            return sql.text
        case Comparison(measure, operator, value):
            is_short = abs(value) < _LARGEST_COUNT and Fraction(f"{float(value):.12g}") == value
            return f"{measure} {operator} {f'{float(value):.12g}' if is_short else value}"
        case AllOf(parts):
            return " AND ".join(filter(None, map(spell_condition, parts))) or None
        case AnyOf(parts):
            return f"({' OR '.join(spell_condition(part) or 'true' for part in parts)})"
    return None


def _comparison_sql(comparison: Comparison) -> str:
    """Compare in whole numbers, because a DOUBLE would round near the bound."""
    operator, value = comparison.operator, comparison.value
    is_ratio = comparison.measure == "support"
    # No measure lies between the value and its nearest neighbour that fits in a HUGEINT product.
    limit = 2 if is_ratio else _LARGEST_COUNT
    near = max(Fraction(-1), min(value, Fraction(limit)))
    near = near.limit_denominator(_LARGEST_COUNT if is_ratio else 1)
    if near != value:
        if operator in ("=", "<>"):
            return "false" if operator == "=" else "true"
        if operator in (">", ">="):
            operator = ">=" if near > value else ">"
        else:
            operator = "<" if near > value else "<="
    if not is_ratio:
        return f"{comparison.measure} {operator} {near}"
    return f"frequency::HUGEINT * {near.denominator} {operator} baskets::HUGEINT * {near.numerator}"
