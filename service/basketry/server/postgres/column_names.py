"""PostgreSQL's names for result columns without an alias. DuckDB's would show the rewritten SQL."""

from basketry.language.tokens import Tokens
from basketry.server.postgres.casts import find_casts
from basketry.server.postgres.edits import Edits, calls, is_name, lower_name
from basketry.sqltext import quote_name

_AFTER_THE_LIST = frozenset(
    "FROM WHERE GROUP HAVING WINDOW QUALIFY ORDER LIMIT OFFSET UNION EXCEPT INTERSECT".split()
)
_UNNAMED = "?column?"
_CONSTANTS = ("NULL", "TRUE", "FALSE")


def column_names(statement: Tokens, given: list[str]) -> list[str]:
    entries = _select_list(statement)
    if len(entries) != len(given) or not all(entries) or any(map(_may_be_several, entries)):
        return given
    return [_name(entry) or name for entry, name in zip(entries, given, strict=True)]


def name_calls(tokens: Tokens) -> Tokens:
    """Give a selected call its function's name, if the statement refers to it by that."""
    called = dict(calls(tokens))
    bare = {lower_name(tokens, index) for index in tokens.indices() if index not in called}
    edits = Edits(tokens)
    if wanted := bare & set(called.values()):
        inner = (tokens.inside(index) for index in tokens.indices() if index in tokens.closers)
        for query in (tokens, *inner):
            entries = _select_list(query)
            taken = {lower_name(entry, entry.last - 1) for entry in entries}
            for entry in filter(None, entries):
                name = called.get(entry.first)
                is_free = name in wanted and name not in taken
                if is_free and entry.key(entry.last - 1) == ")" and _name(entry) == name:
                    edits.after(entry.last - 1, f" AS {quote_name(name or '')}")
    return edits.applied()


def _select_list(statement: Tokens) -> list[Tokens]:
    outer = list(statement.outermost())
    start = next((at for at, index in enumerate(outer) if statement.key(index) == "SELECT"), None)
    if start is None or statement.key(statement.first) not in ("SELECT", "WITH"):
        return []
    ends = (
        index
        for index in outer[start:]
        if statement.key(index) in _AFTER_THE_LIST
        and statement.key(index - 1) not in ("DISTINCT", "WITHIN", "AS")
    )
    listed = statement.between(outer[start] + 1, next(ends, statement.last))
    if listed.starts_with("DISTINCT", "ON"):
        return []
    return listed.after(listed.key(listed.first) in ("DISTINCT", "ALL")).split(",")


def _may_be_several(entry: Tokens) -> bool:
    stars = (index for index in entry.outermost() if entry.key(index) == "*")
    has_star = any(index == entry.first or entry.key(index - 1) == "." for index in stars)
    return has_star or any(entry.has(index, "COLUMNS", "(") for index in entry.indices())


def _name(entry: Tokens) -> str | None:
    """None where DuckDB's name is right: for an alias, or a column."""
    first, last = entry.first, entry.last - 1
    if entry.key(first + 1) == ":":  # DuckDB's `alias: value`
        return None
    for cast in find_casts(entry) if len(entry) > 2 else ():
        if len(cast.whole) == len(entry):
            name = _inner_name(cast.operand)
            return cast.pg_type.name if name == _UNNAMED else name
    if entry.is_bracketed():
        inside = entry.inside(first)
        return _inner_name(next(iter(_select_list(inside)), inside))
    while entry.key(first + 1) == ".":
        first += 2
    if first == last and entry.key(last).startswith(("CURRENT_", "SESSION_USER")):
        return lower_name(entry, last)
    if entry.key(first) == "CASE" and entry.closers.get(first) == last:
        return "case"
    end = entry.closers.get(first + 1, first) + 1
    is_call = entry.name(first) is not None and first + 1 in entry.closers
    has_suffix = entry.key(end) in ("OVER", "FILTER") and entry.key(last) == ")"
    if is_call and (end > last or has_suffix):
        return lower_name(entry, first)
    is_word = entry.name(last) is not None and entry.key(last) not in _CONSTANTS
    has_alias = entry.key(last - 1) in ("AS", ")", "]") or (
        entry.kind(last - 1) in ("string", "number") or is_name(entry, last - 1)
    )
    return None if is_word and (first == last or has_alias) else _UNNAMED


def _inner_name(entry: Tokens) -> str:
    return (entry and (_name(entry) or entry.name(entry.last - 1))) or _UNNAMED
