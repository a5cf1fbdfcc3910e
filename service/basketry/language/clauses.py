"""Cuts a MINE into its clauses. Each stays the user's own text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import pairwise

from basketry.db.parser import is_expression
from basketry.errors import Error, InvalidSyntax
from basketry.language.head import SYNOPSIS
from basketry.language.tokens import Tokens
from basketry.query import Items
from basketry.sqltext import Sql, compose, join

_ITEMS = "the items to mine"
_ORDER = ("FROM", "WHERE", "GROUP BY", "HAVING", "QUALIFY", "ORDER BY", "LIMIT")
_CLAUSE_BY_FIRST_WORD = {name.split()[0]: name for name in (*_ORDER, "USING SAMPLE")}
_CLAUSE_BY_FIRST_WORD |= {"OFFSET": "LIMIT", "FETCH": "LIMIT"}
# What may follow a percentage. No operand starts like this, so `%` is not the remainder there.
_AFTER_PERCENT = frozenset(
    "AND OR THEN ELSE END WHEN IS IN BETWEEN NOT AS ) ] } , * / < <= = >= >".split()
)


@dataclass(frozen=True)
class Clauses:
    items: Items
    bodies: dict[str, Tokens]  # by name; LIMIT and USING SAMPLE keep their keywords
    in_any_group: bool  # then HAVING's body is what stands in its brackets

    def sql(self, name: str) -> Sql:
        return self.bodies[name].sql if name in self.bodies else Sql()


def cut_clauses(rest: Tokens) -> Clauses:
    """Of what follows OF."""
    subject, bodies = _split_clauses(rest)
    items = _parse_items(subject)
    if "FROM" not in bodies:
        raise rest.expected("FROM", subject.last, f"For example: {SYNOPSIS}")
    _refuse_late_per(bodies["FROM"], items)
    having, in_any_group = bodies.get("HAVING"), False
    if having and having.starts_with("ANY", "GROUP") and having.after(2).is_bracketed():
        bodies["HAVING"], in_any_group = having.inside(having.first + 2), True
    return Clauses(items, bodies, in_any_group)


def without_percentages(having: Tokens) -> Sql:
    """With `0.03` for `3%`."""
    return having.edited(_percentages(having))


def hint_for_percentage(error: Error) -> str | None:
    """For DuckDB's syntax error at a `40%` outside HAVING, or just after it."""
    if error.sqlstate != "42601" or not error.location:
        return None
    text, offset = error.location.text, error.location.offset
    found = re.search(
        r"(?<![\w.])(\d+(?:\.\d+)?)%\s*$", text[: offset + text.startswith("%", offset)]
    )
    if not found:
        return None
    return f"Only a MINE's HAVING takes percentages. Here write {Decimal(found[1]) / 100}."


def _percentages(tokens: Tokens) -> Iterator[tuple[int, int, Sql]]:
    for index in tokens.indices()[:-1]:
        number, sign = tokens.all[index], tokens.all[index + 1]
        if number.kind != "number" or sign.key != "%" or number.end != sign.start:
            continue
        if tokens.key(index - 1) == "$" or tokens.text(index).lower().startswith(("0x", "0b")):
            continue
        if index + 2 == tokens.last or tokens.key(index + 2) in _AFTER_PERCENT:
            digits, _, exponent = tokens.text(index).lower().partition("e")
            whole, _, decimals = digits.replace("_", "").partition(".")
            whole = whole.zfill(3)
            fraction = f"{whole[:-2]}.{whole[-2:]}{decimals}{exponent and 'e' + exponent} "
            yield number.start, sign.end, Sql.written(fraction, tokens.locate(index))


def _refuse_late_per(tables: Tokens, items: Items) -> None:
    per = tables.last - 2
    is_late = per > tables.first and tables.key(per) == "PER" and tables.name(per + 1)
    if (
        is_late
        and not items.keys
        and is_expression(f"FROM {tables.between(tables.first, per).sql.text}")
    ):
        hint = f"PER follows the items: OF {items.expression.text} PER {tables.text(per + 1)} FROM"
        raise InvalidSyntax("PER is out of place.", at=tables.locate(per), hint=hint)


def _split_clauses(rest: Tokens) -> tuple[Tokens, dict[str, Tokens]]:
    """What stands between OF and the first clause, and each clause's body by its name."""
    starts: dict[str, int] = {}
    for index in rest.outermost():
        if rest.key(index) == "(" and index not in rest.closers:
            raise InvalidSyntax("This bracket is never closed.", at=rest.locate(index))
        name = _clause_at(rest, index)
        if name is None or (name == "LIMIT" and name in starts):
            continue
        later = _ORDER[_ORDER.index(name) :] if name in _ORDER else (name,)
        if any(other in starts for other in later):
            hint = f"Each clause stands once, in this order: {', '.join(_ORDER)}."
            raise InvalidSyntax(f"{name} is out of place.", at=rest.locate(index), hint=hint)
        starts[name] = index
    cuts = [*starts.values(), rest.last]
    clauses = {}
    for name, (first, last) in zip(starts, pairwise(cuts), strict=True):
        body = rest.between(first + len(name.split()), last).required(f"more after {name}")
        clauses[name] = rest.between(first, last) if name in ("LIMIT", "USING SAMPLE") else body
    return rest.between(rest.first, cuts[0]), clauses


def _clause_at(rest: Tokens, index: int) -> str | None:
    name = _CLAUSE_BY_FIRST_WORD.get(rest.key(index))
    if name is None or rest.key(index - 1) == "AS" or rest.has(index - 1, "DISTINCT", "FROM"):
        return None
    return name if name == "LIMIT" or rest.has(index, *name.split()) else None


def _parse_items(subject: Tokens) -> Items:
    if subject.starts_with("COLUMNS", "(") and subject.first + 1 in subject.closers:
        entries = subject.inside(subject.first + 1)
        if entries.last + 1 < subject.last:
            raise subject.expected("FROM", entries.last + 1, "With COLUMNS, each row is a basket.")
        return Items(entries.required("a column").sql, (), is_select_list=True)
    per = _find_keyword(subject, "PER")
    value, condition = _without_filter(subject.between(subject.first, per).required(_ITEMS))
    keys = (
        subject.between(per + 1, subject.last).listed("a basket key") if per < subject.last else []
    )
    items = _parse_levels(value) if value.starts_with("LEVELS", "(") else _parse_labelled(value)
    items = replace(items, keys=tuple(key.sql for key in keys))
    if not condition:
        return items
    filtered = compose("CASE WHEN ({}) THEN ({}) END", condition, items.expression)
    return replace(items, expression=filtered, filter=condition, unfiltered=items.expression)


def _without_filter(value: Tokens) -> tuple[Tokens, Sql]:
    for index in value.outermost():
        is_last = value.has(index, "FILTER", "(") and value.closers[index + 1] == value.last - 1
        if is_last and index > value.first:
            condition = value.inside(index + 1)
            condition = condition.after(condition.starts_with("WHERE")).required("a condition")
            return value.between(value.first, index), condition.sql
    return value, Sql()


def _parse_levels(value: Tokens) -> Items:
    listed = value.inside(value.first + 1)
    if listed.last + 1 < value.last:
        hint = "Its labels are its last steps." if value.key(listed.last + 1) == "LABEL" else None
        raise value.expected("FILTER, PER or FROM after LEVELS (...)", listed.last + 1, hint)
    levels = tuple(level.sql for level in listed.listed("a level"))
    steps = join(", ", (compose("({})::VARCHAR", level) for level in levels))
    return Items(compose("row({})", steps), (), spelling=value.sql, levels=levels)


def _parse_labelled(value: Tokens) -> Items:
    if len(value.split(",")) > 1:
        hint = f"To mine several values of a row together, make them a list: OF [{value.sql.text}]."
        raise value.expected("PER or FROM", value.split(",")[0].last, hint)
    cut = _find_keyword(value, "LABEL")
    if cut == value.last:
        return Items(value.sql, ())
    label = value.between(cut + 1, value.last).required("a name for the item")
    item = value.between(value.first, cut)
    if _without_filter(item)[1]:
        hint = "Write OF item LABEL name FILTER (WHERE ...) PER key."
        raise InvalidSyntax("LABEL is out of place.", at=value.locate(cut), hint=hint)
    return Items(item.sql, (), label=label.sql)


def _find_keyword(subject: Tokens, word: str) -> int:
    """A column may have that name too. It is the keyword only right after an expression."""
    places = [index for index in subject.outermost() if subject.key(index) == word]
    places = [index for index in places if index > subject.first]
    for index in places:
        before = _without_filter(subject.between(subject.first, index))[0]
        named = (
            before.after(_find_keyword(before, "LABEL") - before.first + 1)
            if word == "PER"
            else None
        )
        if is_expression((named or before).sql.text):
            return index
    # DuckDB cannot parse an inner MINE, and is yet to report any mistake.
    ended = (
        index
        for index in places
        if subject.key(index - 1) == ")" or (word == "PER" and index + 1 < subject.last)
    )
    return next(ended, subject.last)
