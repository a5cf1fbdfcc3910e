"""The tables that a query reads, as far as its words show."""

from basketry.language.spans import common_tables
from basketry.language.tokens import Tokens
from basketry.sqltext import words_in

_BEFORE_A_TABLE = frozenset(
    "FROM JOIN , ( . USING TABLE PIVOT UNPIVOT SUMMARIZE COPY LATERAL".split()
)
_OPEN_TABLES = frozenset("FROM JOIN TABLE PIVOT UNPIVOT SUMMARIZE".split())
_CLOSE_TABLES = frozenset(
    "SELECT WHERE GROUP HAVING WINDOW QUALIFY ORDER LIMIT WITH MINE VALUES".split()
)


def table_names(query: Tokens) -> set[str]:
    """Every name that may be a table's, in lower case, and some that are not."""
    names = {parts[-1] for parts in _quoted_tables(query)}
    for index in query.indices():
        if query.kind(index) == "string" and query.has(index - 2, "QUERY", "("):
            names |= words_in(query.text(index))
        elif query.kind(index) == "string" and query.key(index - 1) in ("(", "FROM", "JOIN"):
            names.add(_parts(query, index)[-1])
        elif query.key(index - 1) in _BEFORE_A_TABLE or query.key(index + 1) == "(":
            names.add((query.name(index) or "").lower())
    return names


def table_references(query: Tokens) -> set[tuple[str, ...]]:
    """The names that stand where a table does, in lower case and in parts; no common tables."""
    found, tables = _quoted_tables(query), common_tables(query)
    lists_tables: dict[int | None, bool] = {}  # for each bracket, whether FROM is its latest clause
    for index in query.indices():
        key, before, bracket = query.key(index), query.key(index - 1), query.enclosers[index]
        is_place = before in _OPEN_TABLES or (before in (",", "(") and lists_tables.get(bracket))
        if key == "(":
            lists_tables[index] = bool(is_place)
        elif key in _OPEN_TABLES | _CLOSE_TABLES:
            lists_tables[bracket] = key in _OPEN_TABLES
        elif is_place and query.name(index):
            end = index + 1
            while query.key(end) == ".":
                end += 2
            parts = query.between(index, min(end, query.last)).spelling()[::2]
            if not any(parts == (each.name,) and each.is_seen_at(index) for each in tables):
                found.add(parts)
    return found


def computes_names(query: Tokens) -> bool:
    return any(query.has(index, "QUERY", "(") for index in query.indices()) or any(
        given.kind(index) != "string" and given.key(index) not in ("[", ",", "]")
        for given in _given_to_query_table(query)
        for index in given.indices()
    )


def _given_to_query_table(query: Tokens) -> list[Tokens]:
    calls = (index + 1 for index in query.indices() if query.has(index, "QUERY_TABLE", "("))
    return [query.inside(opener) for opener in calls if opener in query.closers]


def _quoted_tables(query: Tokens) -> set[tuple[str, ...]]:
    return {
        _parts(query, index)
        for given in _given_to_query_table(query)
        for index in given.indices()
        if given.kind(index) == "string"
    }


def _parts(query: Tokens, index: int) -> tuple[str, ...]:
    return tuple(part.strip('"') for part in query.text(index).strip("'$").lower().split("."))
