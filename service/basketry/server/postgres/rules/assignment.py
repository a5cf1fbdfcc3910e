"""What happens to a value that is stored in a column. Unlike a cast, it is never cut short."""

from basketry.server.postgres.context import Context
from basketry.server.postgres.expression import Expr, each_element, failure, fill
from basketry.server.postgres.rules.casts import converted, special_cast, with_precision
from basketry.server.postgres.rules.coercion import from_literal
from basketry.server.postgres.rules.numbers import unless_too_small
from basketry.server.postgres.sql_types import (
    COLUMN_SCALE,
    NUMERIC,
    UNKNOWN,
    UNTYPED,
    Type,
)


def assigned(value: Expr, target: Type, context: Context) -> Expr:
    """The value itself, if DuckDB stores it rightly."""
    if value["class"] in ("DEFAULT", "PARAMETER") or value.is_null or target == UNKNOWN:
        return value
    if value.type == UNTYPED:
        value = from_literal(value, target, context)
    if value.type in (target, UNKNOWN):
        return value
    if target.kind == "array":
        if value.kind != "array" or value.type.element.kind == "untyped":
            return value
        return each_element(value, lambda each: assigned(each, target.element, context))
    if target.is_unlimited:
        return _exactly(value, target, context)
    value = special_cast(value, target) or value
    if (length := target.modifier("varchar", "char")) is not None:
        return _within_length(value, target, length)
    if target.modifier("timestamp", "timestamptz", "time") is not None:
        return with_precision(converted(value, Type(target.name), context), target)
    return value


def _exactly(value: Expr, target: Type, context: Context) -> Expr:
    """PostgreSQL would keep every place. Only a quotient, rounded anyway, may lose some."""
    if value.kind in ("double", "real"):
        value = unless_too_small(value)
    if value.kind not in ("integer", "numeric"):
        value = converted(value, NUMERIC, context)
    places = target.scale
    if value.type.scale <= places or (value.type.is_rounded and places >= COLUMN_SCALE):
        return value
    message = f" does not fit: this numeric column keeps {places} decimal places."
    fails = failure("0A000", message, "rtrim($1::VARCHAR, '0')")
    return fill(value.type, f"CASE WHEN $1 <> round($1, {places}) THEN {fails} ELSE $1 END", value)


def _within_length(value: Expr, target: Type, length: int) -> Expr:
    """Only spaces may be dropped."""
    kept = "rtrim($1, ' ')" if target.modifier("char") else f"left($1, {length})"
    fails = failure("22001", f"The value is too long for type {target.declared}.")
    template = f"CASE WHEN length(rtrim($1, ' ')) > {length} THEN {fails} ELSE {kept} END"
    return fill(target, template, value)
