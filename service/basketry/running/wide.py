"""Turns `OF COLUMNS (...)` into a list of text items, now that its columns can be looked up."""

from dataclasses import replace

from duckdb.sqltypes import DuckDBPyType

from basketry.errors import Error
from basketry.language.tokens import Tokens, tokenize
from basketry.query import Items, MiningQuery
from basketry.sqltext import Sql, compose, join, quote_text
from basketry.store.database import Database, Values
from basketry.store.source import select_list_from


def with_item_list(query: MiningQuery, database: Database, values: Values) -> MiningQuery:
    def describe(select_list: Sql) -> list[tuple[str, DuckDBPyType]]:
        return database.describe(select_list_from(query.relation, select_list), values)

    bare_groups = [
        column.expression
        for column in query.grouping.columns
        if _is_column(tokenize(column.expression))
    ]
    grouped = (
        {name.lower() for name, _ in describe(join(", ", bare_groups))} if bare_groups else set()
    )
    entries = tokenize(query.items.expression).listed("a column")
    lists = []
    for entry in entries:
        if _is_column(entry) and len(entries) > 1:
            continue
        if database.binds(compose("SELECT {}", entry.sql), values):
            raise Error(
                "COLUMNS takes columns, and this is a constant.",
                at=entry.locate(),
                hint="List the columns, or write * or * EXCLUDE (id). To pick them by a pattern, "
                "write COLUMNS (COLUMNS('pattern')).",
                sqlstate="42804",
            )
        lists.append(_items_of(entry, describe(entry.sql), grouped))
    # One look-up serves all the plain columns.
    if plain := [entry.sql for entry in entries if _is_column(entry) and len(entries) > 1]:
        described = describe(join(", ", plain))
        items = (_item(column, *kind) for column, kind in zip(plain, described, strict=True))
        lists.append(compose("[{}]", join(", ", items)))
    expression = compose("list_concat({})", join(", ", lists)) if len(lists) > 1 else lists[0]
    return replace(
        query, items=Items(expression, (), spelling=compose("COLUMNS ({})", query.items.expression))
    )


def _is_column(entry: Tokens) -> bool:
    names = all(entry.name(index) for index in entry.indices()[::2])
    is_literal = entry.key(entry.first) in ("NULL", "TRUE", "FALSE")
    return (
        names
        and not is_literal
        and len(entry) % 2 == 1
        and all(entry.key(index) == "." for index in entry.indices()[1::2])
    )


def _items_of(entry: Tokens, columns: list[tuple[str, DuckDBPyType]], grouped: set[str]) -> Sql:
    is_star = any(
        entry.key(index) == "*"
        and entry.key(index - 1) in ("", ".")
        and entry.kind(index - 1) in (None, "symbol")
        for index in entry.outermost()
    )
    has_many = any(entry.has(index, "COLUMNS", "(") for index in entry.indices())
    if not is_star and not has_many:
        return compose("[{}]", _item(_without_alias(entry, columns[0][0]), *columns[0]))
    texts = compose(
        "[UNPACK({}::VARCHAR)]", compose("COLUMNS({})" if is_star else "({})", entry.sql)
    )
    prefixes = ", ".join(
        "NULL"
        if is_star and name.lower() in grouped
        else quote_text(name if kind.id == "boolean" else f"{name}=")
        for name, kind in columns
    )
    flags = ", ".join(str(kind.id == "boolean") for _, kind in columns)
    # DuckDB allows no operators in an expression with UNPACK, so these are all functions.
    template = (
        "list_transform({}, lambda value, place: list_extract([{}]::VARCHAR[], place) || CASE "
        "WHEN list_extract([{}], place) = false THEN value WHEN value = 'true' THEN '' END)"
    )
    return compose(template, texts, prefixes, flags)


def _without_alias(entry: Tokens, name: str) -> Sql:
    if entry.key(entry.first + 1) == ":":
        return entry.after(2).sql
    last = entry.last - 1
    if len(entry) > 1 and entry.name(last) == name and entry.key(last - 1) != ".":
        return entry.between(entry.first, last - (entry.key(last - 1) == "AS")).sql
    return entry.sql


def _item(value: Sql, name: str, kind: DuckDBPyType) -> Sql:
    if kind.id == "boolean":
        return compose("CASE WHEN {} THEN {} END", value, quote_text(name))
    return compose("{} || ({})::VARCHAR", quote_text(f"{name}="), value)
