"""Casts. Many of PostgreSQL's types are DuckDB's only by name."""

import re
from dataclasses import replace

from basketry.server.postgres.context import Context
from basketry.server.postgres.expression import Expr, cast, each_element, failure, fill, refusal
from basketry.server.postgres.rules.call import Call
from basketry.server.postgres.rules.coercion import from_literal
from basketry.server.postgres.rules.numbers import float_as_decimal, unless_too_small
from basketry.server.postgres.rules.output import as_text
from basketry.server.postgres.sql_types import (
    NUMERIC,
    OBJECT_TYPES,
    QUOTIENT,
    QUOTIENT_SCALE,
    TEXT,
    TIME,
    TIMESTAMP,
    TIMESTAMPTZ,
    UNKNOWN,
    UNTYPED,
    Type,
    decimal,
    read_type,
)
from basketry.server.postgres.zones import ABBREVIATION_AT_END

_READ_ALIKE = re.compile(
    r"(?i)int[248]?|integer|bigint|float8|text|varchar|bool(ean)?|date|timestamp(tz)?"
)
_ROUNDING = ("round", "trunc", "floor", "ceil", "ceiling")
_MAY_BE_MISREAD = r"^\s*\d{1,3}[-/. ]\d|\d\s*[AaPp]\.?[Mm]\b"
_OFFSET_AT_END = r"(:\d\d(?:\.\d*)?)(?:Z|\s*[+-]\d\d(?::?\d\d){0,2})$"
_BOOLEANS = {
    "true": "t|tr|tru|true|y|ye|yes|on|1",
    "false": "f|fa|fal|fals|false|n|no|of|off|0",
}


def explicit_cast(call: Call, value: Expr) -> Expr | None:
    target = read_type(written := call.masked.written_type(call.expr))
    if target is None and written.endswith("]") and (value.string or "").startswith("{"):
        return call.changed(from_literal(value, TEXT.array, call.context))  # of an enum, say
    if re.match(r"(?i)(var)?bit\b.*\(", written):
        raise call.refusal("A cast to a bit string with a length is not supported.")
    if target is None or call.expr.get("try_cast"):
        return None
    if target.element.declared in OBJECT_TYPES:
        return _object(call, value, target)
    call.context.may_pad |= target.is_shown_otherwise
    is_rounded = any(
        parent.get("function_name", "").lower() in _ROUNDING or parent["class"] == "CAST"
        for parent in call.parents
    )
    if target == NUMERIC and value.kind in ("double", "real") and not is_rounded:
        value = unless_too_small(value)
    result = converted(value, target, call.context)
    operand = result["child"] if result["class"] == "CAST" else None
    is_plain = operand is value or (operand and value.string and operand.string == value.string)
    is_as_written = is_plain and _READ_ALIKE.fullmatch(written) and result.type.name == target.name
    return call.expr.typed(target) if is_as_written else result  # this spares many a rewrite


def _object(call: Call, value: Expr, target: Type) -> Expr:
    """It is compared as an oid, and shown as a name."""
    if call.parents and call.parents[0].get("function_name") in ("nextval", "currval", "setval"):
        return value
    if target.kind == "array":
        return cast(value, Type(target.name))
    call.context.uses_catalog = call.context.may_pad = True
    if value.kind == "integer":
        return cast(value, target)
    return fill(target, f"_pg.own.{target.declared}_oid($1)", value)


def converted(value: Expr, target: Type, context: Context) -> Expr:
    if value.type == UNTYPED:
        value = from_literal(value, target, context)
        if value.type == UNTYPED:
            value = cast(value, Type(target.name))
    if value.type == UNKNOWN:
        return cast(value, target)
    if target.kind == "array":
        return _array(value, target, context)
    if target == NUMERIC:
        exact = _unlimited_numeric(value)
        return exact.typed(replace(exact.type, declared=NUMERIC.declared))
    result = special_cast(value, target) or value
    if (length := target.modifier("varchar", "char")) is not None:
        cut = f"left($1, {length})"
        return fill(target, f"rtrim({cut}, ' ')" if target.modifier("char") else cut, result)
    result = (
        result
        if result.type.name == target.name and result.number is None
        else cast(result, target)
    )
    return with_precision(result, target).typed(target)


def special_cast(value: Expr, target: Type) -> Expr | None:
    """None where DuckDB's own cast does the same."""
    match value.kind, target.kind:
        case kind, "text" if kind != "text" and not target.name.startswith("ENUM"):
            return as_text(value)
        case (("double" | "real"), "numeric"):
            return float_as_decimal(value, target)
        case "json", "integer":  # DuckDB would round it as a double
            return cast(value, QUOTIENT)
        case "text", _:
            return _from_text(value, target)
        case "timestamptz", "time":
            return cast(value, TIMESTAMP)
        case "interval", "time":
            return fill(TIME, "TIME '00:00' + $1", value)
        case "time", "interval":
            return fill(target, "to_microseconds(epoch_us($1))", value)
    return None


def with_precision(value: Expr, target: Type) -> Expr:
    """For timestamp(0) and the like. A tie goes away from the year 2000, or from midnight."""
    if (places := target.modifier("timestamp", "timestamptz", "time")) is None:
        return value
    micros = "epoch_us($1)" if target.kind == "time" else "(epoch_us($1) - 946684800000000)"
    shifted = f"$1 + to_microseconds(round({micros}, {places - 6}) - {micros})"
    return fill(
        target, shifted if target.kind == "time" else f"if(isfinite($1), {shifted}, $1)", value
    )


def _unlimited_numeric(value: Expr) -> Expr:
    """It keeps every digit, so an exact number keeps its own places."""
    exact = replace(QUOTIENT, is_rounded=False)
    if value.kind in ("integer", "numeric"):
        kind = decimal(*value.type.digits, value.type.is_rounded)
        return value if kind.name == value.type.name else cast(value, kind)
    if value.kind in ("double", "real"):
        return float_as_decimal(value, exact)
    if value.kind != "text":
        return cast(value, exact)
    is_lost = rf"regexp_matches($1, '\.\d{{{QUOTIENT_SCALE},}}[1-9]')"
    is_lost += f" OR ($1::DOUBLE <> 0 AND $1::{exact.name} = 0)"
    fails = refusal(f"A numeric with more than {QUOTIENT_SCALE} places")
    return fill(exact, f"CASE WHEN {is_lost} THEN {fails} ELSE $1::{exact.name} END", value)


def _from_text(value: Expr, target: Type) -> Expr | None:
    """DuckDB would round 2.5, take 1/2/26 for a day of the year 1, and pass over a PM."""
    if target.kind == "integer":
        fails = failure("22P02", " is not a whole number.", "$1")
        return fill(TEXT, f"CASE WHEN regexp_matches($1, '[.eE]') THEN {fails} ELSE $1 END", value)
    if target.kind == "boolean":
        words = (
            f"WHEN regexp_full_match(trim($1), '(?i){each}') THEN '{name}'"
            for name, each in _BOOLEANS.items()
        )
        return fill(TEXT, f"CASE {' '.join(words)} ELSE $1 END", value)
    if target.kind not in ("date", "timestamp", "timestamptz", "time"):
        return None
    doubtful, text = _MAY_BE_MISREAD, rf"regexp_replace($1, '{_OFFSET_AT_END}', '\1')"
    if target.kind == TIMESTAMPTZ.kind:
        doubtful, text = f"{doubtful}|{ABBREVIATION_AT_END}", "$1"
    fails = refusal("Casting text to a date or time that is not written as in ISO 8601")
    return fill(
        TEXT, f"CASE WHEN regexp_matches($1, '{doubtful}') THEN {fails} ELSE {text} END", value
    )


def _array(value: Expr, target: Type, context: Context) -> Expr:
    if value.kind == "text":
        value = _array_from_text(value)
    if value.kind != "array" or value.type.element == Type('"NULL"'):
        return cast(value, target)
    if value.type.element.kind == "array":
        inner = target if target.element.kind != "array" else target.element
        return each_element(value, lambda each: converted(each, inner, context))
    if value.type.name == target.name and not target.declared:
        return value
    return each_element(value, lambda each: converted(each, target.element, context))


def _array_from_text(text: Expr) -> Expr:
    """Text in square brackets is one of DuckDB's lists."""
    parts = r"""regexp_extract_all($1, '(?s)"(?:[^"\\]|\\.)*"|[^{},\s](?:[^{},]*[^{},\s])?')"""
    unquoted = r"""regexp_replace(if(_part ^@ '"', _part[2:-2], _part), '(?s)\\(.)', '\1', 'g')"""
    elements = f"list_transform({parts}, lambda _part: if(_part ILIKE 'null', NULL, {unquoted}))"
    fails = refusal("Casting text to an array of several dimensions")
    template = rf"""CASE WHEN regexp_matches($1, '^\s*\{{\s*\{{') THEN {fails}
        WHEN regexp_matches($1, '(?s)^\s*\{{.*\}}\s*$') THEN {elements} ELSE $1::VARCHAR[] END"""
    return fill(TEXT.array, template, text)
