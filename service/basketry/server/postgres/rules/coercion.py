"""Gives a literal the type that it meets, and values that stand side by side one type."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

from basketry.errors import InvalidValue
from basketry.server.postgres.context import Context
from basketry.server.postgres.expression import Expr, cast, constant, fill
from basketry.server.postgres.input_syntax import (
    exact_number,
    read_boolean,
    read_interval,
    read_moment,
)
from basketry.server.postgres.sql_types import (
    DOUBLE,
    MOMENTS,
    MOST_DIGITS,
    REAL,
    TEXT,
    UNKNOWN,
    UNTYPED,
    Type,
    decimal,
)
from basketry.server.values.spelling import for_duckdb
from basketry.server.values.types import type_named

_RELATIVE = {
    "now": "now()",
    "today": "today()",
    "tomorrow": "today() + 1",
    "yesterday": "today() - 1",
}
_FINITE_NUMBER = re.compile(r"\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*")
_LARGEST = {"real": 3.4028236e38, "double": math.inf}


def from_literal(value: Expr, target: Type, context: Context) -> Expr:
    """An untyped value as PostgreSQL reads it. A number keeps all its own places."""
    text, plain = value.string, Type(target.name)
    if value["class"] == "PARAMETER":
        context.parameters[value["identifier"]] = plain
    if target.kind in ("text", "json", "other", "row", "untyped"):
        return value
    if text is None:
        return cast(value, plain)
    if target.kind == "array":
        return _array(text, plain)
    if target.kind == "numeric":
        digits, kind = exact_number(text)
        return cast(constant(digits), kind)
    if target.kind in MOMENTS and (relative := _RELATIVE.get(text.strip().lower())):
        return cast(fill(UNKNOWN, relative), plain)
    return cast(constant(_respelled(text, target, context)), plain)


def _respelled(text: str, target: Type, context: Context) -> str:
    if target.kind in (*MOMENTS, "time"):
        return read_moment(text, target.kind, lambda: context.setting("DateStyle") or "")
    if target.kind == "interval":
        return read_interval(text)
    if target.kind == "boolean":
        return read_boolean(text)
    is_float = target.kind in _LARGEST and _FINITE_NUMBER.fullmatch(text)
    if is_float and abs(float(text)) >= _LARGEST[target.kind]:
        raise InvalidValue(f"{text} is out of range for its type.", sqlstate="22003")
    return for_duckdb(text, type_named(target.name))


def _array(text: str, target: Type) -> Expr:
    """PostgreSQL's array types have any number of dimensions."""
    element, depth = target.element, len(text) - len(text.lstrip("{"))
    if element.kind == "numeric":
        scales = (
            exact_number(each)[1].scale for each in re.findall(r"[\d.]+(?:[eE][+-]?\d+)?", text)
        )
        element = decimal(MOST_DIGITS, max(scales, default=0))
    if element.kind == "array":
        return cast(constant(for_duckdb(text, type_named("text[]"))), target)
    listed = constant(for_duckdb(text, type_named(element.name).array))
    if element.kind == "json":  # DuckDB would read the whole text as JSON
        listed = cast(listed, TEXT.array)
    return cast(listed, Type(element.name + "[]" * max(depth, 1)))


def common_type(values: Sequence[Expr]) -> Type:
    return _common([each.type for each in values if each.type != UNTYPED] or [UNTYPED])


def _common(types: Sequence[Type]) -> Type:
    kinds = {each.kind for each in types}
    if len(set(types)) == 1:
        return types[0]
    if kinds == {"array"}:
        return (
            UNKNOWN
            if (element := _common([t.element for t in types])) == UNKNOWN
            else element.array
        )
    if kinds == {"text"}:
        return TEXT
    if kinds <= set(MOMENTS):
        return Type(max(types, key=lambda each: MOMENTS.index(each.kind)).name)
    if not all(each.is_number for each in types):
        return Type(types[0].name) if len({each.name for each in types}) == 1 else UNKNOWN
    if "double" in kinds or "real" in kinds:
        return DOUBLE if "double" in kinds else REAL
    if kinds == {"integer"}:
        return replace(max(types, key=lambda each: each.digits), declared="")
    whole, scale = map(max, zip(*(each.digits for each in types), strict=True))
    return decimal(whole, scale, any(each.is_rounded for each in types))


def with_literals_typed(values: Sequence[Expr], context: Context) -> list[Expr]:
    """DuckDB types NULL and a parameter rightly by itself."""
    target = common_type(values)
    return [each if each.string is None else from_literal(each, target, context) for each in values]


def unified(values: Sequence[Expr], context: Context) -> list[Expr]:
    """Where 38 digits do not hold all of them, DuckDB would drop places, not whole digits."""
    typed = with_literals_typed(values, context)
    target, types = common_type(typed), {each.type for each in typed} - {UNTYPED}
    is_full = target.element.kind == "numeric" and sum(target.element.digits) == MOST_DIGITS
    is_narrow = not {"FLOAT", "SMALLINT"}.isdisjoint(each.name for each in types)
    if target == UNKNOWN or len({each.name for each in types}) < 2 or not (is_full or is_narrow):
        return typed
    return [each if each.type.name == target.name else cast(each, target) for each in typed]
