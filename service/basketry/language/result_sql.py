"""The SELECT that stands in for a MINE: measures, the rest of HAVING, ORDER BY and LIMIT."""

from collections.abc import Sequence
from fractions import Fraction

from basketry.db.parser import is_expression
from basketry.language.tokens import Tokens, tokenize
from basketry.planning.measures import MEASURES, formula_of, shown_columns, used_measures
from basketry.query import (
    AllOf,
    AnyOf,
    Comparison,
    Condition,
    ItemTest,
    MiningQuery,
    Opaque,
)
from basketry.sqltext import Sql, compose, join, quote_name

_DENOMINATORS = {measure.name: measure.exact_over for measure in MEASURES}
_LARGEST_COUNT = 2**60


def select_result(
    query: MiningQuery, groups: Sequence[str], patterns: Sql, having: Condition
) -> Sql:
    """`patterns` has the named group columns, and the counts that the measures are made of."""
    shown, names = query.presentation, tuple(map(quote_name, groups))
    columns = shown_columns(query.target)
    sides = columns[: columns.index("size")]
    keys = (*names, "grouping_id", "size", *sides) if names else ("size", *sides)
    ties, order_by = ", ".join(f"{key} ASC NULLS LAST" for key in keys), shown.order_by
    if order_by and order_by.text.split()[0].upper() != "ALL":
        order_by = join(", ", [order_by, ties])
    clauses = [
        select_passing(
            query, ", ".join([*names, *columns, *map(quote_name, shown.extras)]), patterns, having
        ),
        shown.qualify and compose("QUALIFY ({})", _number_ties_in_order(shown.qualify, ties)),
        order_by and compose("ORDER BY {}", order_by),
        shown.limit,
    ]
    return join(" ", filter(None, clauses))


def select_passing(query: MiningQuery, columns: str, patterns: Sql, having: Condition) -> Sql:
    formulas = ", ".join(
        f"{formula_of(measure, query)} AS {measure.name}"
        for measure in used_measures(query)
        if measure.formula
    )
    rows = compose("SELECT *, {} FROM ({})", formulas, patterns)
    for value in query.values:
        rows = compose(
            "SELECT *, ({}) AS {} FROM ({})", value.formula, quote_name(value.name), rows
        )
    return compose("SELECT {} FROM ({}) AS mine WHERE {}", columns, rows, _condition_sql(having))


def select_groups(column: str, groups: Sql, condition: Condition) -> Sql:
    """For a condition that uses no measure of a pattern."""
    return compose(
        "SELECT {} FROM ({}) AS mine WHERE {}", column, groups, _condition_sql(condition)
    )


def _number_ties_in_order(qualify: Sql, ties: str) -> Sql:
    """Add the keys that break ties to each row_number() that runs over the result."""
    tokens, edits, index = tokenize(qualify), [], 0
    while index < tokens.last:
        if tokens.key(index) == "(" and tokens.key(index + 1) in ("SELECT", "FROM", "WITH"):
            index = tokens.closers[index]
        elif tokens.has(index, "ROW_NUMBER", "(", ")", "OVER", "("):
            window = tokens.inside(index + 4)
            end = _start_of_frame(window)
            has_order = any(window.has(at, "ORDER", "BY") for at in window.outermost())
            lead = " ORDER BY" if not has_order else "" if tokens.key(end - 1) == "," else ","
            edits.append((tokens.all[end].start, tokens.all[end].start, Sql(f"{lead} {ties} ")))
        index += 1
    return qualify.replace(edits)


def _start_of_frame(window: Tokens) -> int:
    """A column may be named rows too, but then what starts with it is no frame."""
    frames = (
        index
        for index in window.outermost()
        if window.key(index) in ("ROWS", "RANGE", "GROUPS")
        and is_expression(f"f() OVER (ORDER BY 1 {window.between(index, window.last).sql.text})")
    )
    return next(frames, window.last)


def _condition_sql(condition: Condition) -> Sql:
    match condition:
        case Opaque() | ItemTest():
            return compose("({})", condition.rewritten or condition.sql)
        case Comparison():
            return Sql(_comparison_sql(condition))
        case AllOf(()):
            return Sql("true")
        case AllOf(parts):
            return compose("({})", join(" AND ", map(_condition_sql, parts)))
        case AnyOf(parts):
            return compose("({})", join(" OR ", map(_condition_sql, parts)))
    raise AssertionError(f"{condition} is not part of a HAVING")


def _comparison_sql(comparison: Comparison) -> str:
    """Compare in whole numbers, because a DOUBLE would round near the bound."""
    operator, value = comparison.operator, comparison.value
    whole = _DENOMINATORS.get(comparison.measure)
    is_ratio = whole is not None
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
    if max(abs(near.numerator), near.denominator) < 2**20:  # BIGINT is quicker, up to 2^43 baskets
        return f"frequency * {near.denominator} {operator} {whole} * {near.numerator}"
    return f"frequency::HUGEINT * {near.denominator} {operator} {whole}::HUGEINT * {near.numerator}"
