"""Finds the types of parameters and literals from where they stand."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from basketry.language.spans import find_mines
from basketry.language.tokens import Tokens
from basketry.server.postgres.casts import find_casts
from basketry.server.postgres.edits import Edits, lower_name
from basketry.server.values.types import BY_NAME, TEXT, PgType, type_named
from basketry.sqltext import quote_text

Ask = Callable[[str], list[tuple[Any, ...]]]  # runs the server's own query, as this client

_COMPARISONS = frozenset("= <> != < <= > >= @> <@ && IN BETWEEN NOT + - * /".split())
_COUNTS = "size frequency baskets antecedent_frequency consequent_frequency"
_SHARES = "support confidence lift leverage conviction improvement p_value"
_MEASURES = {
    **dict.fromkeys(_COUNTS.split(), BY_NAME["int8"]),
    **dict.fromkeys(_SHARES.split(), BY_NAME["float8"]),
}
_BEFORE_A_COUNT = ("LIMIT", "OFFSET")
_PREFIXED = ("DATE", "TIME", "TIMESTAMP", "TIMESTAMPTZ", "INTERVAL")


def cast_types(tokens: Tokens) -> dict[int, PgType]:
    """By their first token, the operands that are cast, and literals such as DATE '...'."""
    types = {
        index: type_named("timestamptz" if tokens.has(index - 3, "WITH", "TIME") else word)
        for index in tokens.indices()
        if tokens.kind(index) == "string"
        and ((word := tokens.key(index - 1)) in _PREFIXED or tokens.has(index - 3, "WITH", "TIME"))
    }
    for cast in find_casts(tokens):
        operand = cast.operand
        while operand.is_bracketed():
            operand = operand.inside(operand.first)
        if len(operand) == 1 + operand.starts_with("$"):
            types[operand.first] = cast.pg_type
    return types


def infer(tokens: Tokens, holes: Sequence[Tokens], ask: Ask) -> list[PgType | None]:
    """The type that the statement wants in each hole. No parameter may be outside them."""
    cast = cast_types(tokens)
    found = {hole.first: cast.get(hole.first) for hole in holes}
    if not all(found.values()) and not find_mines(tokens):
        found |= _by_plan(tokens, holes, cast, ask)
    if not all(found.values()):
        columns = _columns(tokens, ask)
        openers = {closer: opener for opener, closer in tokens.closers.items()}
        for hole in holes:
            found[hole.first] = found[hole.first] or _by_neighbour(tokens, hole, columns, openers)
    return [found[hole.first] for hole in holes]


def _by_plan(
    tokens: Tokens, holes: Sequence[Tokens], cast: dict[int, PgType], ask: Ask
) -> dict[int, PgType]:
    """DuckDB tells only if it knows them all."""
    edits, firsts = Edits(tokens), []
    for hole in holes:
        if hole.first not in cast:
            firsts.append(hole.first)
        edits.replace(
            hole.first, hole.last, " NULL " if hole.first in cast else f" ${len(firsts)} "
        )
    text = quote_text(edits.applied().sql.text)
    ((plan,),) = ask(f"SELECT json_serialize_plan({text}, optimize := false)")
    types = {}

    def note(node: dict[str, Any]) -> dict[str, Any]:
        if "parameter_data" in node:
            types[firsts[int(node["identifier"]) - 1]] = type_named(_spelled(node["return_type"]))
        return node

    json.loads(plan, object_hook=note)
    return types


def _spelled(kind: dict[str, Any]) -> str:
    details = kind["type_info"] or {}
    if kind["id"] in ("LIST", "ARRAY"):
        return f"{_spelled(details['child_type'])}[]"
    return str(details.get("alias") or kind["id"])


def _columns(tokens: Tokens, ask: Ask) -> dict[str, PgType]:
    tables = ", ".join(map(quote_text, {lower_name(tokens, index) for index in tokens.indices()}))
    listed = ask(
        "SELECT lower(column_name), data_type FROM duckdb_columns() "
        f"WHERE lower(table_name) IN ({tables})"
    )
    columns = _MEASURES | {name: type_named(kind) for name, kind in listed}
    for index in tokens.indices():
        if tokens.key(index) == "OF" and (items := columns.get(lower_name(tokens, index + 1))):
            item = items.element or items
            columns |= {"itemset": item.array, "antecedent": item.array, "consequent": item}
    return columns


def _by_neighbour(
    tokens: Tokens, hole: Tokens, columns: dict[str, PgType], openers: dict[int, int]
) -> PgType | None:
    """The type of the column that it is compared with."""
    if tokens.key(hole.first - 1) in _BEFORE_A_COUNT:
        return BY_NAME["int8"]
    for index, shape in _neighbours(tokens, hole, openers):
        kind = columns.get(lower_name(tokens, index))
        if tokens.kind(index) == "number":
            kind = BY_NAME["int8" if tokens.text(index).isdigit() else "numeric"]
        if kind or shape == "array":
            kind = kind or TEXT
            if tokens.key(index + 1) in ("+", "-") and kind.category == "D":
                return BY_NAME["interval"]
            scalar = kind.element or kind
            return {"same": kind, "array": scalar.array, "element": scalar}[shape]
    return None


def _neighbours(tokens: Tokens, hole: Tokens, openers: dict[int, int]) -> Iterator[tuple[int, str]]:
    left, shape = hole.first - 1, "same"
    if tokens.key(left) == "(" and tokens.key(left - 1) in ("ANY", "ALL"):
        left, shape = left - 2, "array"
    elif tokens.key(left) == "AND":
        earlier = range(left - 2, left - 8, -1)
        left = next((at for at in earlier if tokens.key(at) in ("BETWEEN", "AND", "OR")), left)
    elif tokens.key(left) in ("(", ","):
        end = hole.last
        while end < tokens.last and end not in openers:
            end = tokens.closers.get(end, end) + 1
        left = openers.get(end, left) - 1
    if tokens.key(left) in _COMPARISONS:
        yield left - 1 - (tokens.key(left - 1) == "NOT"), shape
    right = hole.last + (tokens.key(hole.last) == "NOT")
    if tokens.key(right) in _COMPARISONS:
        is_among = tokens.key(right) == "IN" or tokens.has(right + 1, "ANY", "(")
        right += 1 + 2 * tokens.has(right + 1, "ANY", "(")
        while tokens.key(right + 1) == ".":
            right += 2
        yield right, "element" if is_among else "same"
