"""Finds the type of a rewritten expression by asking DuckDB about it, apart from its query."""

from dataclasses import replace

from basketry.db.parser import Node, select_of, spell_query
from basketry.errors import Error, Interrupted
from basketry.server.postgres.context import Context
from basketry.server.postgres.expression import (
    Expr,
    column,
    literal_type,
    operands,
    with_operands,
)
from basketry.server.postgres.sql_types import BOOLEAN, JSON, JSONB, UNKNOWN, UNTYPED, Type

_CONDITIONS = ("COMPARISON", "CONJUNCTION", "BETWEEN")
_KEEP_THE_DECLARATION = ("min", "max", "first_value", "last_value", "lag", "lead")


def type_of(expr: Expr, context: Context) -> Type:
    """For anything but a column or a scalar subquery, whose types come from their scope."""
    if expr["class"] == "CONSTANT":
        return literal_type(expr)
    if expr["class"] == "PARAMETER":
        return UNTYPED
    if expr["class"] in (*_CONDITIONS, "SUBQUERY"):
        return BOOLEAN
    if expr["class"] == "STAR" or expr.get("syntax_type") == "LAMBDA_KEYWORD":
        return UNKNOWN
    found, given = _asked(expr, context), [each.type for each in operands(expr)]
    if expr.name in _KEEP_THE_DECLARATION and (same := [t for t in given if t.name == found.name]):
        return same[-1] if expr["class"] == "WINDOW" else same[0]
    if found == JSON and JSONB in given:
        return JSONB
    is_rounded = found.element.kind == "numeric" and any(each.is_rounded for each in given)
    return replace(found, is_rounded=is_rounded)


def _asked(expr: Expr, context: Context) -> Type:
    """Each operand gives way to a column of its type, so that the answer can be used again."""
    columns: list[str] = []

    def stand_in(operand: Expr) -> Node:
        if operand["class"] == "PARAMETER":
            return {
                "class": "CONSTANT",
                "type": "VALUE_CONSTANT",
                "literal": {"kind": "NULL_LITERAL"},
            }
        if operand.is_constant or operand.type in (UNKNOWN, UNTYPED):
            return with_operands(operand, stand_in)
        columns.append(f"NULL::{operand.type.name} AS _c{len(columns)}")
        return column(f"_c{len(columns) - 1}", operand.type) | {"alias": operand.get("alias", "")}

    shape = with_operands(expr, stand_in)
    if expr.name == "GROUPING_FUNCTION":
        return Type("BIGINT")
    text = f"{spell_query(select_of([shape]))} FROM (SELECT {', '.join(columns) or 1})"
    try:
        found = context.result_types(text)
    except Interrupted:
        raise
    except Error:
        return UNKNOWN  # if it is a mistake, the statement itself will report it
    return Type(found[0].name) if len(found) == 1 else UNKNOWN
