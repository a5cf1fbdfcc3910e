"""Turns `OF COLUMNS (...)` into a list of text items, now that its columns can be looked up."""

from dataclasses import replace

from duckdb.sqltypes import DuckDBPyType

from basketry.binding.columns import which_are_collated
from basketry.db.database import Database, Values
from basketry.errors import Error
from basketry.language.tokens import Tokens, tokenize
from basketry.planning.bound_query import numbered, select_list_from
from basketry.query import Items, MiningQuery
from basketry.sqltext import Sql, compose, fold, join, quote_name, quote_text, words_in


def with_item_list(query: MiningQuery, database: Database, values: Values) -> MiningQuery:
    taken: set[str] = set()

    def claim(select_list: Sql) -> list[tuple[str, DuckDBPyType]]:
        """Its columns. The items of two with one name could not be told apart."""
        columns = database.describe(select_list_from(query.relation, select_list), values)
        if twice := taken & {fold(name) for name, _ in columns}:
            raise Error(
                f"Two entries of COLUMNS give a column named {min(twice)}.",
                at=select_list.locate(),
                hint="Leave one out with EXCLUDE, or give it another name with AS or RENAME.",
                sqlstate="42701",
            )
        taken.update(fold(name) for name, _ in columns)
        return columns

    entries = tokenize(query.items.expression).listed("a column")
    lists = []
    for entry in entries:
        if _is_column(entry) and len(entries) > 1:
            continue
        is_name = _is_column(entry.split("AS")[0])  # a column may be named like `user`
        if not is_name and database.binds(compose("SELECT {}", entry.sql), values):
            raise Error(
                "COLUMNS takes columns, and this is a constant.",
                at=entry.locate(),
                hint="List the columns, or write * or * EXCLUDE (id). To pick them by a pattern, "
                "write COLUMNS (COLUMNS('pattern')).",
                sqlstate="42804",
            )
        if _star_at(entry) is not None:
            star = _without_groups(entry, query, database, values)
            columns = claim(star)
            named = _by_name(tokenize(star), columns, query)  # under half the time, if possible
            if not named or not database.binds(select_list_from(query.relation, named), values):
                named = _unpacked(compose("COLUMNS({})", star), columns)
            lists.append(named)
        elif any(entry.has(index, "COLUMNS", "(") for index in entry.indices()):
            lists.append(_unpacked(compose("({})", entry.sql), claim(entry.sql)))
        else:
            column = claim(entry.sql)[0]
            lists.append(compose("[{}]", _item(_without_alias(entry, column[0]), *column)))
    # One look-up serves all the plain columns.
    if plain := [entry.sql for entry in entries if _is_column(entry) and len(entries) > 1]:
        described = claim(join(", ", plain))
        items = (_item(column, *kind) for column, kind in zip(plain, described, strict=True))
        lists.append(compose("[{}]", join(", ", items)))
    expression = compose("list_concat({})", join(", ", lists)) if len(lists) > 1 else lists[0]
    return replace(
        query, items=Items(expression, (), spelling=compose("COLUMNS ({})", query.items.expression))
    )


def require_one_collation(written: MiningQuery, database: Database, values: Values) -> None:
    """All items have one type, so one column's collation would merge the values of the others."""
    select = select_list_from(written.relation, written.items.expression)
    kinds = [str(kind) for _, kind in database.describe(select, values)]
    texts = [f"c{at}" for at, kind in enumerate(kinds) if kind == "VARCHAR"]
    if len(which_are_collated(texts, numbered(select, len(kinds)), database, values)) < len(texts):
        raise Error(
            "Only some text columns of COLUMNS have a collation.",
            at=written.items.expression.locate(),
            hint="Give all the same one, or write lower(name COLLATE C) AS name for those.",
            sqlstate="42P21",
        )


def _without_groups(written: Tokens, query: MiningQuery, database: Database, values: Values) -> Sql:
    """A group column may not be among those that this star stands for."""

    def binds(select_list: Sql) -> bool:
        return database.binds(select_list_from(query.relation, select_list), values)

    star = written
    expressions = (_unbracketed(tokenize(column.expression)) for column in query.grouping.columns)
    for column in filter(_is_column, expressions):
        narrower = _excluding(star, column.sql)
        if not _is_modified(star, column) and binds(compose("{}, 1", narrower)):
            star = tokenize(narrower)
    if star is not written and not binds(star.sql):
        raise Error("This * stands for no column but those of GROUP BY.", at=written.locate())
    return star.sql


def _unbracketed(entry: Tokens) -> Tokens:
    while entry.is_bracketed():
        entry = entry.inside(entry.first)
    return entry


def _is_column(entry: Tokens) -> bool:
    names = all(entry.name(index) for index in entry.indices()[::2])
    is_literal = entry.key(entry.first) in ("NULL", "TRUE", "FALSE")
    return (
        names
        and not is_literal
        and len(entry) % 2 == 1
        and all(entry.key(index) == "." for index in entry.indices()[1::2])
    )


def _star_at(entry: Tokens) -> int | None:
    stars = (index for index in entry.outermost() if entry.key(index) == "*")
    return next(
        (index for index in stars if index == entry.first or entry.key(index - 1) == "."), None
    )


def _is_modified(star: Tokens, column: Tokens) -> bool:
    """Whether the star's EXCLUDE, REPLACE or RENAME names the column, which DuckDB allows once."""
    wanted = column.spelling()
    for index in star.outermost():
        if (word := star.key(index)) not in ("EXCLUDE", "REPLACE", "RENAME"):
            continue
        is_list = index + 1 in star.closers
        entries = star.inside(index + 1) if is_list else star.between(index + 1, star.last)
        for entry in entries.split(","):
            named = entry.split("AS")[-(word == "REPLACE")].spelling()
            shared = min(len(named), len(wanted))
            if shared and named[-shared:] == wanted[-shared:]:
                return True
    return False


def _excluding(star: Tokens, column: Sql) -> Sql:
    at = _star_at(star) or star.first
    before, rest = star.between(star.first, at + 1), star.between(at + 1, star.last)
    if not rest.starts_with("EXCLUDE"):
        return compose("{} EXCLUDE ({}) {}", before.sql, column, rest.sql)
    end = rest.closers.get(at + 2, at + 2)
    others = rest.inside(at + 2) if at + 2 in rest.closers else rest.between(end, end + 1)
    return compose(
        "{} EXCLUDE ({}, {}) {}",
        before.sql,
        column,
        others.sql,
        rest.between(end + 1, rest.last).sql,
    )


def _by_name(
    star: Tokens, columns: list[tuple[str, DuckDBPyType]], query: MiningQuery
) -> Sql | None:
    at = _star_at(star) or star.first
    after = {star.key(index) for index in range(at, star.last)}
    may_merge = (
        "." in after
        and at == star.first
        and {"using", "natural"} & words_in(query.relation.tables.text)
    )
    if may_merge or after & {"REPLACE", "RENAME"}:
        return None  # a name may then stand for something else
    if len({fold(name) for name, _ in columns}) < len(columns):
        return None
    table = star.between(star.first, at).sql
    items = (_item(compose("{}{}", table, quote_name(name)), name, kind) for name, kind in columns)
    return compose("[{}]", join(", ", items))


def _unpacked(several: Sql, columns: list[tuple[str, DuckDBPyType]]) -> Sql:
    texts = compose("[UNPACK({}::VARCHAR)]", several)
    prefixes = ", ".join(
        quote_text(name if kind.id == "boolean" else f"{name}=") for name, kind in columns
    )
    flags = ", ".join(str(kind.id == "boolean") for _, kind in columns)
    # DuckDB allows no operators in an expression with UNPACK, so these are all functions.
    template = (
        "list_transform({}, lambda value, place: list_extract([{}]::VARCHAR[], place) || CASE "
        "WHEN list_extract([{}], place) = false THEN value "
        "WHEN value = 'true' THEN '' END)"
    )
    return compose(template, texts, prefixes, flags)


def _without_alias(entry: Tokens, name: str) -> Sql:
    if entry.key(entry.first + 1) == ":":
        return entry.after(2).sql
    last = entry.last - 1
    if (
        len(entry) > 1
        and (entry.name(last) or entry.text(last).strip("'")) == name
        and entry.key(last - 1) != "."
    ):
        return entry.between(entry.first, last - (entry.key(last - 1) == "AS")).sql
    return entry.sql


def _item(value: Sql, name: str, kind: DuckDBPyType) -> Sql:
    if kind.id == "boolean":
        return compose("CASE WHEN {} THEN {} END", value, quote_text(name))
    return compose("{} || ({})::VARCHAR", quote_text(f"{name}="), value)
