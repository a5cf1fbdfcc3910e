"""Aggregates, also as window functions."""

from basketry.server.postgres.expression import (
    Expr,
    cast,
    constant,
    fill,
    fill_as_is,
    with_operands,
)
from basketry.server.postgres.interval_parts import MICROS, MONTHS
from basketry.server.postgres.rules.call import Call
from basketry.server.postgres.rules.coercion import unified
from basketry.server.postgres.rules.numbers import divide, float_as_decimal
from basketry.server.postgres.sql_types import (
    BIGINT,
    DOUBLE,
    INTERVAL,
    MOST_DIGITS,
    QUOTIENT,
    UNKNOWN,
    decimal,
)


def sum_of_integers(call: Call, value: Expr) -> Expr:
    """Of bigints it is numeric, and else a bigint, which divides as a whole number."""
    return cast(call.expr, decimal(MOST_DIGITS, 0) if value.type == BIGINT else BIGINT)


def sum_of_intervals(call: Call, value: Expr) -> Expr:
    if call.expr.get("distinct"):
        raise call.refusal(f"{call.name}(DISTINCT) of intervals is not supported.")
    parts = {
        "to_months($1::INTEGER)": MONTHS,
        "to_days($2::INTEGER)": "day($1)",
        "to_microseconds($3::BIGINT)": MICROS,
    }
    sums = (call.changed(fill(BIGINT, part, value), name="sum") for part in parts.values())
    return fill(INTERVAL, " + ".join(parts), *sums)


def average_of_intervals(call: Call, value: Expr) -> Expr:
    count = call.changed(value, name="count", type=BIGINT)
    return fill(INTERVAL, "$1 / nullif($2, 0)::DOUBLE", sum_of_intervals(call, value), count)


def average(call: Call, value: Expr) -> Expr:
    kind = decimal(MOST_DIGITS, value.type.scale, value.type.is_rounded)
    total = cast(call.changed(value, name="sum"), kind)
    # Without rows the sum is NULL, so the count of zero does no harm.
    return divide(call, total, call.changed(value, name="count", type=BIGINT))


def spread(call: Call, value: Expr) -> Expr:
    """A variance or a standard deviation of exact numbers is numeric."""
    return float_as_decimal(call.expr, QUOTIENT)


def regression(call: Call, *given: Expr) -> Expr:
    """Where a variance is zero, the answer is NULL."""
    return fill(DOUBLE, "if(isnan($1), NULL, $1)", call.expr)


def percentile(call: Call, fraction: Expr) -> Expr | None:
    """DuckDB would round the result to the places of a decimal."""
    orders = call.expr.get("order_bys", {}).get("orders", [])
    if fraction["class"] == "PARAMETER":
        call.context.parameters[fraction["identifier"]] = DOUBLE
    is_of_numbers = len(orders) == 1 and orders[0]["expression"].type.is_number
    if call.name == "quantile_disc" or not is_of_numbers:
        return None
    order = orders[0] | {"expression": cast(orders[0]["expression"], DOUBLE)}
    node = call.expr | {"order_bys": call.expr["order_bys"] | {"orders": [order]}}
    return Expr(node, DOUBLE.array if fraction.kind == "array" else DOUBLE)


def mode(call: Call) -> Expr | None:
    """Of equally common values, it is the first in the order given."""
    orders = call.expr.get("order_bys", {}).get("orders", [])
    if len(orders) != 1:
        return None
    value, way = orders[0]["expression"], "DESC" if orders[0]["type"] == "DESCENDING" else "ASC"
    listed = Expr(call.changed(value, name="list") | {"order_bys": {"type": "ORDER_MODIFIER"}})
    return fill_as_is(value.type, f"list_mode(list_sort($1, '{way}'))", listed)


def joined_text(call: Call, value: Expr, separator: Expr) -> Expr | None:
    return call.changed(value, constant("")) if separator.is_null else None


def neighbour(call: Call, value: Expr, offset: Expr, default: Expr) -> Expr:
    """DuckDB would cast the default of lag and lead to the type of the value."""
    value, default = unified([value, default], call.context)
    if value.type.is_number and default.type.is_number and value.type != default.type:
        value = call.operator("+", value, fill(default.type, f"0::{default.type.name}"))
    return call.changed(value, offset, default)


def filtered_first(aggregate: Expr) -> Expr:
    """DuckDB evaluates arguments on all rows, so avg(a / b) FILTER (WHERE b <> 0) would fail."""
    condition = aggregate.get("filter") or aggregate["filter_expr"]

    def guarded(value: Expr) -> Expr:
        if value.is_constant or value["class"] in ("COLUMN_REF", "STAR"):
            return value
        lazily = fill_as_is(UNKNOWN, "CASE WHEN $1 THEN $2 END", condition, value)
        return Expr(lazily, lambda _: value.type)

    inputs = {field: aggregate[field] for field in aggregate.keys() & {"arguments", "order_bys"}}
    return Expr(aggregate | with_operands(inputs, guarded), lambda _: aggregate.type)
