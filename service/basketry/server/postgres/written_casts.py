"""Finds the casts among tokens, for the types of parameters, which also stand in a MINE."""

from collections.abc import Iterator
from dataclasses import dataclass

from basketry.language.tokens import Tokens
from basketry.server.postgres.edits import operand_start
from basketry.server.values.types import PgType, type_named

_LONGER_NAMES = (
    ("PRECISION",),
    ("VARYING",),
    ("WITH", "TIME", "ZONE"),
    ("WITHOUT", "TIME", "ZONE"),
)


@dataclass(frozen=True)
class Cast:
    whole: Tokens
    operand: Tokens
    type: Tokens

    @property
    def pg_type(self) -> PgType:
        return type_named(self.type.sql.text.replace('"', ""))


def find_casts(tokens: Tokens) -> Iterator[Cast]:
    """Both `x::type` and `CAST(x AS type)`. Inner ones come first."""
    starts: dict[int, int] = {}  # of the casts so far, by their end
    for index in tokens.indices():
        if tokens.key(index) == "::" and index > tokens.first and tokens.name(index + 1):
            end = _type_end(tokens, index + 1)
            start = starts[index] if index in starts else operand_start(tokens, index - 1)
            starts[end] = start
            operand, written_type = tokens.between(start, index), tokens.between(index + 1, end)
            yield Cast(tokens.between(start, end), operand, written_type)
        elif tokens.key(index) == ")" and (opener := tokens.opener(index)) is not None:
            parts = tokens.inside(opener).split("AS") if tokens.key(opener - 1) == "CAST" else []
            if len(parts) == 2 and all(parts):
                yield Cast(tokens.between(opener - 1, index + 1), *parts)


def _type_end(tokens: Tokens, index: int) -> int:
    index += 1
    while True:
        if tokens.key(index) in ("(", "[") and index in tokens.closers:
            index = tokens.closers[index] + 1
        elif words := next((each for each in _LONGER_NAMES if tokens.has(index, *each)), None):
            index += len(words)
        else:
            return index
