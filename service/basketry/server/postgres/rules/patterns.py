"""LIKE, SIMILAR TO and regular expressions."""

import re

from basketry.server.postgres.expression import (
    Expr,
    cast,
    constant,
    fill,
    fill_as_is,
    refusal,
)
from basketry.server.postgres.regexes import from_similar, translate
from basketry.server.postgres.rules.call import Call
from basketry.server.postgres.rules.catalog import with_default_schema
from basketry.server.postgres.rules.output import shown
from basketry.server.postgres.sql_types import BOOLEAN, INTEGER, TEXT, UNKNOWN

QUANTIFIED = {"ANY": "like any", "SOME": "like any", "ALL": "like all"}  # see respelling.py

_WITH_ESCAPE = {
    "~~": "like_escape",
    "!~~": "not_like_escape",
    "~~*": "ilike_escape",
    "!~~*": "not_ilike_escape",
}
_READ_OTHERWISE = r"\\[yYmMbBwWZ1-9]|\[:|\(\?[=!<]"
_CONDITIONS = ("CONJUNCTION", "CASE", "CAST", "COMPARISON")


def like(call: Call, text: Expr, pattern: Expr) -> Expr | None:
    """A backslash escapes by default."""
    escaping = rf"{_WITH_ESCAPE[call.name]}($1, $2, '\')"
    if pattern.name in QUANTIFIED.values():
        patterns = cast(pattern["arguments"][0]["expression"], TEXT.array)
        tests = f"list_transform($2, lambda _pattern: {escaping.replace('$2', '_pattern')})"
        decisive = "true" if pattern.name == "like any" else "false"
        verdict = (
            f"CASE WHEN list_contains($1, {decisive}) THEN {decisive} "
            f"WHEN list_count($1) = len($1) OR len($1) = 0 THEN NOT {decisive} END"
        )
        return fill(BOOLEAN, verdict, fill(BOOLEAN.array, tests, shown(text), patterns))
    text, pattern = with_default_schema(call, (text, pattern))
    if pattern.is_constant and "\\" not in (call.context.value(pattern) or ""):
        return call.changed(shown(text), pattern)
    return fill(BOOLEAN, escaping, shown(text), pattern)


def similar_to(call: Call, text: Expr, pattern: Expr) -> Expr | None:
    if call.is_written_as("regexp_full_match") or pattern.is_null:
        return None
    regex = translate(from_similar(call.constant(pattern, "pattern")))
    return call.changed(shown(text), constant(regex.text))


def _operands(
    call: Call, text: Expr, pattern: Expr, flags: Expr | None, is_test: bool = False
) -> tuple[Expr, Expr, int | None]:
    """The text and the pattern for RE2, and the number of groups if the pattern is constant."""
    letters = call.constant(flags, "set of flags") if flags else ""
    if (written := call.context.value(pattern)) is None:
        fails = refusal("A pattern from a column with classes, word boundaries or lookaround")
        modes = translate("", letters).text
        checked = f"if(regexp_matches($1, '{_READ_OTHERWISE}'), {fails}, '{modes}' || $1)"
        return text, fill(TEXT, checked, pattern), None
    regex = translate(written, letters, is_test)
    if regex.needs_ascii:
        fails = refusal("This word boundary, in text with letters beyond ASCII,")
        has_letters = r"regexp_matches($1, '[^\PL\x00-\x7f]')"
        text = fill(TEXT, f"CASE WHEN {has_letters} THEN {fails} ELSE $1 END", text)
    return text, constant(regex.text), regex.groups


def matches(call: Call, text: Expr, pattern: Expr, flags: Expr | None = None) -> Expr | None:
    """As an operator it is a test. As a function it gives rows, where rows can stand."""
    if call.is_written_as("regexp_matches"):
        parent = call.parents[0] if call.parents else {}
        is_condition = parent.get("class") in _CONDITIONS or parent.get("type") == "OPERATOR_NOT"
        is_condition = is_condition or parent.get("function_name") == "if" or "filter" in parent
        if not call.gives_rows or is_condition:
            return None  # DuckDB's own, which is a test
        found = _all_matches(call, text, pattern, flags)
        is_global = flags is not None and "g" in call.constant(flags, "set of flags")
        return fill_as_is(TEXT.array, "unnest($1)" if is_global else "unnest($1[1:1])", found)
    text, pattern = with_default_schema(call, (shown(text), pattern))
    return fill(BOOLEAN, "regexp_matches($1, $2)", *_operands(call, text, pattern, flags, True)[:2])


def _all_matches(call: Call, text: Expr, pattern: Expr, flags: Expr | None) -> Expr:
    """For each match its groups, or the whole if there are none."""
    call.constant(pattern, "pattern")
    text, pattern, count = _operands(call, text, pattern, flags)
    groups = ", ".join(
        f"regexp_extract_all($1, $2, {at})[_at]" for at in range(1, (count or 0) + 1)
    )
    listed = (
        f"list_transform(regexp_extract_all($1, $2, 0), lambda _whole, _at: [{groups or '_whole'}])"
    )
    return fill(TEXT.array.array, listed, text, pattern)


def first_match(call: Call, text: Expr, pattern: Expr, flags: Expr | None = None) -> Expr:
    return fill(TEXT.array, "$1[1]", _all_matches(call, text, pattern, flags))


def substring(call: Call, text: Expr, pattern: Expr, escape: Expr | None = None) -> Expr:
    """The first group, or the whole match if there is none."""
    if escape is not None:
        raise call.refusal(
            "substring with an escape is not supported.", "Use a regular expression."
        )
    call.constant(pattern, "pattern")
    text, pattern, count = _operands(call, text, pattern, None)
    return fill(TEXT, f"regexp_extract_all($1, $2, {min(count or 0, 1)})[1]", text, pattern)


def replace(call: Call, text: Expr, pattern: Expr, new: Expr, flags: Expr | None = None) -> Expr:
    if new.string is not None:
        escapes = {"&": r"\0", "\\": r"\\", **{digit: rf"\{digit}" for digit in "123456789"}}
        new = constant(
            re.sub(r"(?s)\\(.?)", lambda at: escapes.get(at[1], rf"\\{at[1]}"), new.string)
        )
    else:
        new = fill(TEXT, r"replace($1, '\&', '\0')", new)
    is_global = flags is not None and "g" in call.constant(flags, "set of flags")
    text, pattern, _ = _operands(call, text, pattern, flags)
    return fill(
        TEXT, f"regexp_replace($1, $2, $3, '{'g' if is_global else 'c'}')", text, pattern, new
    )


def split(call: Call, text: Expr, pattern: Expr, flags: Expr | None = None) -> Expr:
    parts = fill(
        TEXT.array, "regexp_split_to_array($1, $2)", *_operands(call, text, pattern, flags)[:2]
    )
    return fill_as_is(TEXT, "unnest($1)", parts) if call.name.endswith("table") else parts


def is_like(call: Call, text: Expr, pattern: Expr, flags: Expr | None = None) -> Expr:
    return fill(BOOLEAN, "regexp_matches($1, $2)", *_operands(call, text, pattern, flags, True)[:2])


def count(call: Call, text: Expr, pattern: Expr) -> Expr:
    listed = fill(UNKNOWN, "regexp_extract_all($1, $2)", *_operands(call, text, pattern, None)[:2])
    return fill(INTEGER, "len($1)::INTEGER", listed)


def whole_match(call: Call, text: Expr, pattern: Expr) -> Expr:
    return fill(TEXT, "regexp_extract_all($1, $2)[1]", *_operands(call, text, pattern, None)[:2])
