"""Finds the types of parameters and literals from where they stand."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from basketry.language.spans import find_mines
from basketry.language.tokens import Tokens
from basketry.server.postgres.casts import find_casts
from basketry.server.postgres.edits import Edits, is_name, lower_name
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
_SAME_ARGUMENTS = "coalesce greatest least nullif ifnull list_has_any list_has_all".split()
_FIND_AN_ELEMENT = ("list_contains", "list_has", "array_contains", "contains")
_WHOLE = BY_NAME["int8"]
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
        near = _Neighbours(tokens, _columns(tokens, ask))
        for hole in holes:
            found[hole.first] = found[hole.first] or near.type_for(hole.first, hole.last)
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


@dataclass(frozen=True)
class _Neighbours:
    """Takes the type of a hole from the column or number that it meets."""

    tokens: Tokens
    columns: dict[str, PgType]

    def type_for(self, first: int, last: int) -> PgType | None:
        tokens = self.tokens
        if tokens.key(first - 1) in _BEFORE_A_COUNT or tokens.has(first - 2, "UP", "TO"):
            return _WHOLE
        opener = tokens.enclosers[first]
        is_entry = tokens.key(first - 1) in ("(", ",", "SELECT") and tokens.key(last) in (")", ",")
        if opener is None or not is_entry:
            return self._compared(first, last)
        before, end = tokens.key(opener - 1), tokens.closers[opener] + 1
        if before in ("ANY", "ALL"):
            kind = self._compared(opener - 1, end) or TEXT
            return (kind.element or kind).array
        if before == "IN":
            return self._compared(opener, end)
        if not is_name(tokens, opener - 1):
            return self._compared(opener, end)
        return self._argument(lower_name(tokens, opener - 1), opener, first)

    def _argument(self, function: str, opener: int, first: int) -> PgType | None:
        tokens = self.tokens
        others = (
            self._type_at(index)
            for index in (opener + 1, tokens.closers[opener] - 1)
            if index not in (first, first + 1)
        )
        other = next(filter(None, others), None)
        if function in _SAME_ARGUMENTS:
            kind = other or self._compared(opener - 1, tokens.closers[opener] + 1)
            return BY_NAME["numeric"] if kind is _WHOLE else kind
        if function in _FIND_AN_ELEMENT:
            return other and other.element
        return BY_NAME["int4"] if function == "round" and first > opener + 1 else None

    def _compared(self, first: int, last: int) -> PgType | None:
        tokens, left = self.tokens, first - 1
        if tokens.key(left) == "AND":
            earlier = range(left - 2, left - 8, -1)
            left = next((at for at in earlier if tokens.key(at) in ("BETWEEN", "AND", "OR")), left)
        if tokens.key(left) in _COMPARISONS:
            kind = self._type_at(left - 1 - (tokens.key(left - 1) == "NOT"))
            if kind:
                is_shift = kind.category == "D" and tokens.key(left) in ("+", "-")
                return BY_NAME["interval"] if is_shift else kind
        right = last + (tokens.key(last) == "NOT")
        if tokens.key(right) not in _COMPARISONS:
            return None
        right += 1 + 2 * tokens.has(right + 1, "ANY", "(")
        is_among = tokens.key(right - 1) in ("IN", "(")
        while tokens.key(right + 1) == ".":
            right += 2
        kind = self._type_at(right)
        return kind.element or kind if kind and is_among else kind

    def _type_at(self, index: int) -> PgType | None:
        tokens = self.tokens
        if tokens.kind(index) == "number" and tokens.key(index - 1) != "$":
            return _WHOLE if tokens.text(index).isdigit() else BY_NAME["numeric"]
        if tokens.key(index) == ")" and (opener := tokens.enclosers[index]) is not None:
            return _WHOLE if _counts(tokens, opener) else None
        return self.columns.get(lower_name(tokens, index))


def _counts(tokens: Tokens, opener: int) -> bool:
    """Whether the bracket belongs to a call such as count(*) or rank() OVER (...)."""
    name = opener - 4 if tokens.has(opener - 3, "(", ")", "OVER") else opener - 1
    return lower_name(tokens, name) in ("count", "len", "row_number", "rank", "dense_rank")
