"""The kinds of arguments that a rule takes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from basketry.server.postgres.context import Context
from basketry.server.postgres.expression import Expr, cast
from basketry.server.postgres.rules.coercion import from_literal
from basketry.server.postgres.sql_types import (
    BIGINT,
    BYTEA,
    DATE,
    DOUBLE,
    INTEGER,
    INTERVAL,
    JSON,
    MOMENTS,
    NUMERIC,
    REAL,
    TEXT,
    TIME,
    TIMESTAMPTZ,
    UNTYPED,
    Type,
    decimal,
)

_INTERVAL = re.compile(r"(?i)(\s*[+-]?[\d.]+\s*[a-z]+)+\s*")
# Each with the kinds of type that it takes, and the type of a literal in its place.
_KINDS: dict[str, tuple[tuple[str, ...], Type | None]] = {
    **{each.kind: ((each.kind,), each) for each in (INTEGER, REAL, TEXT, BYTEA, JSON)},
    **{each.kind: ((each.kind,), each) for each in (DATE, TIME, INTERVAL)},
    "exact": (("integer", "numeric"), NUMERIC),
    "float": (("integer", "real", "double"), DOUBLE),  # PostgreSQL takes an integer for a double
    "number": (("integer", "numeric", "real", "double"), DOUBLE),
    "moment": (MOMENTS, TIMESTAMPTZ),
    "temporal": ((*MOMENTS, "time", "interval"), TIMESTAMPTZ),
    "array": (("array",), TEXT.array),
    "list": (("array",), None),  # its rule reads a literal, as the type of the other operand
}


@dataclass(frozen=True)
class Signature:
    kinds: tuple[str, ...]
    least: int
    is_variadic: bool

    @classmethod
    def read(cls, text: str) -> Signature:
        entries = text.split(", ") if text else []
        least = sum(not entry.endswith(("?", "...")) for entry in entries)
        return cls(tuple(entry.rstrip("?.") for entry in entries), least, text.endswith("..."))

    def fitted(self, given: Sequence[Expr], context: Context) -> list[Expr] | None:
        """The arguments as the rule takes them; None if they do not fit."""
        extra = len(given) - len(self.kinds)
        if len(given) < self.least or (extra > 0 and not self.is_variadic):
            return None
        pairs = list(zip(given, self.kinds + self.kinds[-1:] * extra, strict=False))
        if not all(_fits(value, kind) for value, kind in pairs):
            return None
        return [_as_kind(value, kind, given, context) for value, kind in pairs]


def _fits(value: Expr, kind: str) -> bool:
    if kind in ("any", "scalar"):
        return kind == "any" or value.kind != "array"
    if value.type == UNTYPED and kind in ("date", "moment", "time"):
        # As in `now() - '1 day'`, it may be an interval instead.
        return not _INTERVAL.fullmatch(value.string or "")
    return value.type == UNTYPED or value.kind in _KINDS[kind][0]


def _as_kind(value: Expr, kind: str, given: Sequence[Expr], context: Context) -> Expr:
    if kind not in _KINDS:
        return value
    kinds, target = _KINDS[kind]
    if value.kind == "numeric" and not value.type.name.startswith("DECIMAL"):
        return cast(value, decimal(*value.type.digits))  # DuckDB takes a huge integer for a double
    if value.type != UNTYPED or target is None:
        return value
    if target == JSON:
        return cast(value, JSON)
    others = [each.type for each in given if each.kind in kinds]
    if kind == "moment" and others:
        target = others[0]
    elif kind == "integer" and BIGINT in others:
        target = BIGINT
    return from_literal(value, target, context)
