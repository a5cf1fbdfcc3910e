"""Parses what stands between MINE and OF: the target and the extra columns."""

from collections.abc import Mapping
from difflib import get_close_matches

from basketry.errors import InvalidSyntax
from basketry.language.tokens import Tokens
from basketry.planning.measures import extra_columns, measures_of
from basketry.query import Target

SYNOPSIS = "MINE ITEMSETS OF product PER order_id FROM sales HAVING support >= 1%"

_MOST_CONSEQUENTS = 1_000_000


def parse_head(
    rest: Tokens, parameters: Mapping[str, object]
) -> tuple[Target, list[Tokens], Tokens]:
    """The target, the entries of WITH, and what follows OF."""
    target, rest = _parse_target(rest, parameters)
    entries: list[Tokens] = []
    if rest.starts_with("WITH"):
        if rest.key(rest.first + 1) != "(" or rest.first + 1 not in rest.closers:
            raise rest.expected("extra columns in brackets", rest.first + 1)
        listed = rest.inside(rest.first + 1)
        entries = listed.listed("an extra column")
        rest = rest.between(listed.last + 1, rest.last)
    for entry in entries:
        is_named = (
            len(entry) > 2 and entry.key(entry.last - 2) == "AS" and entry.name(entry.last - 1)
        )
        if not is_named and (len(entry) > 1 or entry.name(entry.first) is None):
            hint = "Give each value a name with AS, as in sum(quantity) AS units."
            raise entry.expected("AS and a name", entry.last, hint)
        if not is_named:
            _require_extra(entry, target)
    if not rest.starts_with("OF"):
        raise rest.expected("OF and the items", rest.first, f"For example: {SYNOPSIS}")
    return target, entries, rest.after(1)


def _require_extra(entry: Tokens, target: Target) -> None:
    name, allowed = (entry.name(entry.first) or "").lower(), extra_columns(target)
    if name in allowed:
        return
    hint = f"Choose from {', '.join(allowed)}; or name a value, as in sum(quantity) AS units."
    if name in measures_of(target):
        hint = f"The result has {name} anyway."
    elif name in measures_of(Target("rules")):
        hint = f"Only MINE RULES has {name}."
    elif close := get_close_matches(name, allowed, 1, 0.75):
        hint = f"Did you mean {close[0]}?"
    raise entry.expected("an extra column", entry.first, hint)


def _parse_target(rest: Tokens, parameters: Mapping[str, object]) -> tuple[Target, Tokens]:
    word = rest.key(rest.first)
    if word in ("CLOSED", "MAXIMAL"):
        if rest.key(rest.first + 1) == "RULES":
            raise InvalidSyntax(
                f"{word} applies to itemsets, not to rules.",
                at=rest.locate(),
                hint=f"Write MINE {word} ITEMSETS; or, for rules that no shorter one matches, "
                "MINE RULES ... HAVING ... AND improvement > 0.",
            )
        if rest.key(rest.first + 1) != "ITEMSETS":
            raise rest.expected("ITEMSETS", rest.first + 1)
        return Target("closed" if word == "CLOSED" else "maximal"), rest.after(2)
    if word == "ITEMSETS":
        return Target(), rest.after(1)
    if word != "RULES":
        raise rest.expected("ITEMSETS or RULES", rest.first, f"For example: {SYNOPSIS}")
    if rest.key(rest.first + 1) != "CONSEQUENTS":
        return Target("rules"), rest.after(1)
    hint, number = "For example: MINE RULES CONSEQUENTS UP TO 2 OF ...", rest.first + 4
    if not rest.has(rest.first + 2, "UP", "TO"):
        raise rest.expected("UP TO", rest.first + 2, hint)
    is_parameter = rest.key(number) == "$"
    text = rest.text(number + is_parameter) if rest.kind(number + is_parameter) else ""
    if is_parameter:
        text = str(parameters.get(text.lower()))
    if not (
        text.isascii() and text.isdigit() and len(text) < 8 and 1 <= int(text) <= _MOST_CONSEQUENTS
    ):
        raise rest.expected(f"a whole number from 1 to {_MOST_CONSEQUENTS:,}", number, hint)
    return Target("rules", int(text)), rest.between(number + is_parameter + 1, rest.last)
