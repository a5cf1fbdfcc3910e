"""Finds the types of parameters from where they stand."""

import json
from collections.abc import Sequence
from typing import Any

from basketry.language.spans import find_mines
from basketry.language.tokens import Tokens
from basketry.server.postgres.context import Ask
from basketry.server.postgres.edits import Edits
from basketry.server.postgres.parameter_typing import ParameterTyper
from basketry.server.postgres.written_casts import find_casts
from basketry.server.values.types import PgType, type_named
from basketry.sqltext import quote_text

_MOST_PLANS = 32


def cast_types(tokens: Tokens) -> dict[int, PgType]:
    """By their first token, the parameters that are cast."""
    types = {}
    for cast in find_casts(tokens):
        operand = cast.operand
        while operand.is_bracketed():
            operand = operand.inside(operand.first)
        if len(operand) == 2 and operand.starts_with("$"):
            types[operand.first] = cast.pg_type
    return types


def infer(tokens: Tokens, holes: Sequence[Tokens], ask: Ask) -> list[PgType | None]:
    """The type that the statement wants in each hole. No parameter may be outside them."""
    cast = cast_types(tokens)
    found = {hole.first: cast.get(hole.first) for hole in holes}
    if not all(found.values()) and not find_mines(tokens):
        unknown = [hole.first for hole in holes if hole.first not in cast]
        found |= (planned := _by_plan(tokens, holes, unknown, ask))
        if not planned and 1 < len(unknown) <= _MOST_PLANS:
            for first in unknown:
                found |= _by_plan(tokens, holes, [first], ask)
    if not all(found.values()):
        near = ParameterTyper.of(tokens, ask)
        for hole in holes:
            found[hole.first] = found[hole.first] or near.type_for(hole.first, hole.last)
    return [found[hole.first] for hole in holes]


def _by_plan(
    tokens: Tokens, holes: Sequence[Tokens], firsts: list[int], ask: Ask
) -> dict[int, PgType]:
    """The types of the holes that start at `firsts`. DuckDB tells only if it knows them all."""
    edits, marks = Edits(tokens), {first: f" ${number} " for number, first in enumerate(firsts, 1)}
    for hole in holes:
        edits.replace(hole.first, hole.last, marks.get(hole.first, " NULL "))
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
