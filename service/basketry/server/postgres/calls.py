"""Calls and operators that DuckDB spells, or understands, in another way."""

import re

from basketry.errors import NotSupported
from basketry.language.syntax import may_be_call, may_read
from basketry.language.tokens import Tokens
from basketry.server.postgres.date_patterns import strptime_format, to_char
from basketry.server.postgres.edits import Edits, arguments, calls, is_name, lower_name, only_string
from basketry.sqltext import quote_text

_RENAMED = {
    "json_build_object": "json_object",
    "jsonb_build_object": "json_object",
    "json_build_array": "json_array",
    "json_agg": "json_group_array",
    "jsonb_agg": "json_group_array",
    "to_jsonb": "to_json",
    "every": "bool_and",
    "statement_timestamp": "now",
    "clock_timestamp": "now",
    "date_bin": "time_bucket",
}
_PARSED_AS = {"to_date": "DATE", "to_timestamp": "TIMESTAMPTZ"}
_PLACEHOLDER = re.compile(r"%([sIL%])|[{}]")
_FORMATTERS = {"s": "concat(", "I": "_pg.main.quote_ident(", "L": "_pg.main.quote_nullable("}
_CLAUSES = frozenset("SELECT FROM JOIN ON WHERE HAVING BY SET OF ( [ {".split())
_REACH = 1000  # tokens; looking further back for each call would take quadratic time
_TAKE_NO_LIST = ("cast", "date_trunc", "date_part", "to_char", "to_timestamp", "date")
_VECTORS = ("indkey", "indoption", "indclass", "indcollation")  # these count from 0


def rewrite_calls(tokens: Tokens) -> Tokens:
    edits = Edits(tokens)
    for index, name in calls(tokens):
        is_known = name in _RENAMED or name in _REWRITES
        if not is_known or tokens.key(index - 1) == "." or not may_be_call(tokens, index):
            continue
        if name in _RENAMED:
            edits.replace(index, index + 1, _RENAMED[name])
        else:
            _REWRITES[name](tokens, index, edits)
    for index in tokens.indices():
        if tokens.key(index) in ("LIKE", "ILIKE") and tokens.key(index + 1) not in ("ANY", "ALL"):
            _add_escape(tokens, index + 1, edits)
        elif tokens.key(index) == "[" and _is_vector(tokens, index - 1):
            edits.after(index, "1 + ")
    return edits.applied()


def _is_vector(tokens: Tokens, index: int) -> bool:
    return lower_name(tokens, index) in _VECTORS and may_read(tokens, "pg_index")


def _add_escape(tokens: Tokens, index: int, edits: Edits) -> None:
    """In PostgreSQL a backslash escapes by default."""
    end = index - 1
    while end < index or tokens.key(end) in ("::", "||", "."):
        is_call = tokens.name(end + 1) is not None and end + 2 in tokens.closers
        end = tokens.closers.get(end + 1 + is_call, end + 1) + 1
    pattern = tokens.between(index, min(end, tokens.last))
    if "\\" in pattern.sql.text and tokens.key(end) not in ("ESCAPE", "["):
        edits.after(pattern.last - 1, " ESCAPE '\\'")


def _with_pattern(tokens: Tokens, index: int, edits: Edits) -> None:
    name, given = lower_name(tokens, index), arguments(tokens, index)
    if len(given) != 2 or not all(given):
        return
    if (pattern := only_string(given[1])) is None:
        raise NotSupported(f"{name} needs a constant pattern.", at=given[1].locate())
    if name in _PARSED_AS:
        start, end = "strptime(", f", {quote_text(strptime_format(pattern))})::{_PARSED_AS[name]}"
    else:
        start, end = "list_transform([", f"], lambda moment: {to_char(pattern)})[1]"
    edits.replace(index, index + 2, start)
    edits.replace(given[0].last, given[1].last + 1, end)


def _format(tokens: Tokens, index: int, edits: Edits) -> None:
    """PostgreSQL's has %s where DuckDB's has {}."""
    template, *values = arguments(tokens, index) or [tokens.between(0, 0)]
    text = only_string(template) or ""
    kinds = [kind for kind in _PLACEHOLDER.findall(text) if kind in _FORMATTERS]
    if re.search(r"%[-\d*$]+[sIL]", text):
        raise NotSupported("format takes no positions or widths here.", at=template.locate())
    if not kinds or "{}" in text or len(kinds) != len(values) or not all(values):
        return
    braced = _PLACEHOLDER.sub(lambda at: {None: at[0] * 2, "%": "%"}.get(at[1], "{}"), text)
    edits.replace(template.first, template.last, quote_text(braced))
    for kind, value in zip(kinds, values, strict=True):
        edits.after(value.first - 1, _FORMATTERS[kind])
        edits.before(value.last, ")")


def _clause_of(tokens: Tokens, index: int) -> str:
    """The keyword that the token stands under, or the bracket that it stands in."""
    earlier = index - 1
    while earlier > max(tokens.first, index - _REACH) and (
        tokens.key(earlier) not in _CLAUSES or tokens.has(earlier - 1, "DISTINCT", "FROM")
    ):
        opener = tokens.opener(earlier)
        earlier = (earlier if opener is None else opener) - 1
    return tokens.key(earlier)


def _series(tokens: Tokens, index: int, edits: Edits) -> None:
    """In a select list it gives rows. DuckDB's gives a list, which stays where one is needed."""
    end, outer = tokens.closers[index + 1], index
    while (opener := tokens.enclosers[outer]) is not None and _clause_of(tokens, outer) == "(":
        if is_name(tokens, opener - 1) and lower_name(tokens, opener - 1) not in _TAKE_NO_LIST:
            return
        outer = opener
    if _clause_of(tokens, outer) == "SELECT" and tokens.key(end + 1) not in ("[", "."):
        edits.replace(index, index + 1, "unnest(generate_series")
        edits.replace(end, end + 1, "))")


def _subscripts(tokens: Tokens, index: int, edits: Edits) -> None:
    given = arguments(tokens, index)
    if given and _is_vector(tokens, given[0].last - 1):
        edits.before(index, "(")
        edits.after(tokens.closers[index + 1], " - 1)")


def _substring(tokens: Tokens, index: int, edits: Edits) -> None:
    parts = tokens.inside(index + 1).split("FROM")
    if len(parts) == 2 and not (only_string(parts[1]) or "0").lstrip("-").isdigit():
        _first_match(index, parts[0], parts[1], edits, "[1]")


def _first_group(tokens: Tokens, index: int, edits: Edits) -> None:
    given, end = arguments(tokens, index), tokens.closers[index + 1]
    subscript = tokens.between(end + 3, end + 5)
    is_indexed = tokens.has(end + 1, ")", "[") and subscript.spelling() == ("1", "]")
    if is_indexed and len(given) == 2 and only_string(given[1]):
        _first_match(index, given[0], given[1], edits, "")


def _first_match(index: int, text: Tokens, pattern: Tokens, edits: Edits, then: str) -> None:
    """Extracts the pattern's first group, or the whole match if it has none."""
    unquoted = re.sub(r"\\.|\[\^?\]?[^]]*\]", "", only_string(pattern) or "")
    group = int(re.search(r"\((?!\?)", unquoted) is not None)
    edits.replace(index, index + 1, "regexp_extract_all")
    edits.replace(text.last, pattern.first, ", ")
    edits.replace(pattern.last, pattern.last + 1, f", {group}){then}")


def _value_as_table(tokens: Tokens, index: int, edits: Edits) -> None:
    """In FROM, it is a table of one value."""
    if tokens.key(index - 1) in (",", "FROM") and _clause_of(tokens, index) == "FROM":
        edits.before(index, "unnest([")
        edits.after(tokens.closers[index + 1], "])")


def _no_rows(tokens: Tokens, index: int, edits: Edits) -> None:
    """It is called both as a table and as a value, and a macro can be only one of them."""
    edits.replace(index, tokens.closers[index + 1] + 1, "unnest([]::UINTEGER[])")


_REWRITES = {
    **dict.fromkeys(("to_char", *_PARSED_AS), _with_pattern),
    "format": _format,
    "generate_series": _series,
    "generate_subscripts": _subscripts,
    "pg_partition_ancestors": _no_rows,
    "string_to_array": _value_as_table,
    **dict.fromkeys(("regexp_match", "regexp_matches"), _first_group),
    "substring": _substring,
}
