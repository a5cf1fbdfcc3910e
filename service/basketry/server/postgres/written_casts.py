"""Casts to types that DuckDB lacks, or that hold fewer digits there."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from basketry.language.tokens import Tokens
from basketry.server.postgres.edits import Edits, lower_name, only_string, operand_start
from basketry.server.values.types import PgType, type_named

_LONGER_NAMES = (
    ("PRECISION",),
    ("VARYING",),
    ("WITH", "TIME", "ZONE"),
    ("WITHOUT", "TIME", "ZONE"),
)
_NUMERIC = ("numeric", "decimal")
_RENAMED = {
    "float": "DOUBLE",  # DuckDB's FLOAT has 7 digits,
    **dict.fromkeys(_NUMERIC, "DECIMAL(38, 12)"),  # and its DECIMAL 3 places
    "name": "VARCHAR",
    "jsonb": "JSON",
    "int2vector": "USMALLINT[]",
    "oidvector": "USMALLINT[]",
}
_OBJECT_TYPES = ("regclass", "regtype", "regproc", "regnamespace")
_DIGITS = re.compile(r"\s*+[+-]?0*+(\d*+)(?:\.(\d*+))?\s*+")
_MOST_DIGITS = 38
# Where two types meet and need over 38 digits, DuckDB drops places. So these are no wider than
# they must be, and a whole number has places for the prices that its sum may meet.
_LEAST_NUMERIC = "DECIMAL(19, 4)"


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


def rewrite_casts(tokens: Tokens) -> Tokens:
    edits, casts = Edits(tokens), list(find_casts(tokens))
    by_operand = {(cast.operand.first, cast.operand.last): cast for cast in casts}
    for cast in casts:
        first, outer = cast.type.first, by_operand.get((cast.whole.first, cast.whole.last))
        name = lower_name(tokens, first)
        if name in _OBJECT_TYPES and len(cast.type) == 1:
            _object_cast(cast, name, outer, tokens, edits)
        elif name in _OBJECT_TYPES:
            edits.replace(first, first + 1, "UINTEGER")
        elif name in _NUMERIC and len(cast.type) == 1:
            _numeric_cast(cast, _is_rounded(cast, outer, tokens), edits)
        elif name in _RENAMED and tokens.key(first + 1) != "(":
            edits.replace(first, first + 1, _RENAMED[name])
    return edits.applied()


def _numeric_cast(cast: Cast, is_rounded: bool, edits: Edits) -> None:
    """PostgreSQL's numeric keeps every digit. So a number keeps its own places, with more room."""
    operand = cast.operand
    is_number = len(operand) == 1 and operand.kind(operand.first) == "number"
    literal = operand.sql.text if is_number else only_string(operand)
    if literal is not None or operand.spelling() == ("null",):
        edits.replace(cast.type.first, cast.type.last, holding(literal or "0"))
        return
    if is_rounded:  # a double goes by its digits: 0.145 is a tie, although its bits are less
        as_text = "NULL::DOUBLE, NULL::VARCHAR), NULL::VARCHAR, NULL::DECIMAL(38, 20)"
        _wrap(cast, "(replace_type(replace_type(", f", {as_text}) + 0::{_LEAST_NUMERIC})", edits)
        return
    from_text = f"NULL::VARCHAR, NULL::{_RENAMED['numeric']}"
    _wrap(cast, "(replace_type(", f", {from_text}) + 0::{_LEAST_NUMERIC})", edits)


def _is_rounded(cast: Cast, outer: Cast | None, tokens: Tokens) -> bool:
    first, last = cast.whole.first, cast.whole.last
    if outer:
        return outer.pg_type.name.startswith("int")
    is_argument = tokens.key(first - 1) == "(" and tokens.key(last) in (",", ")")
    return is_argument and lower_name(tokens, first - 2) in ("round", "trunc")


def _wrap(cast: Cast, opening: str, closing: str, edits: Edits) -> None:
    """Put these around the operand, in place of the cast."""
    if cast.whole.first < cast.operand.first:
        edits.replace(cast.whole.first, cast.operand.first, opening)
    else:
        edits.before(cast.whole.first, opening)
    edits.replace(cast.operand.last, cast.whole.last, closing)


def holding(number: str) -> str:
    """The type that keeps just this number's digits."""
    if "e" in number.lower() and (match := re.fullmatch(r"(.*)[eE]([+-]?\d{1,2})", number)):
        whole, _, fraction = match[1].lstrip("+-").partition(".")
        before, after = max(0, len(whole) + int(match[2])), max(0, len(fraction) - int(match[2]))
    elif match := _DIGITS.fullmatch(number):
        before, after = len(match[1]), len(match[2] or "")
    else:
        return "DOUBLE"  # NaN and infinity
    width = min(max(before + after, after + 1), _MOST_DIGITS)
    return f"DECIMAL({width}, {max(0, min(after, width - before))})"


def _object_cast(cast: Cast, kind: str, outer: Cast | None, tokens: Tokens, edits: Edits) -> None:
    """PostgreSQL compares such a value as an oid and shows it as a name. Here it is one of them."""
    whole = cast.whole
    before, after = tokens.key(whole.first - 1), tokens.key(whole.last)
    if outer:
        is_shown = outer.pg_type.category == "S"
    else:
        is_listed = before in ("SELECT", "DISTINCT", ",") and after not in (")", "=", "IN")
        is_shown = is_listed and after not in ("<>", "!=")
    opening, closing = f"_pg.own.{kind}_oid(", ")"
    if tokens.has(whole.first - 2, "NEXTVAL", "("):
        opening = "("
    elif is_shown:
        opening, closing = f"_pg.own.{kind}_name({opening}", "))"
    _wrap(cast, opening, closing, edits)
