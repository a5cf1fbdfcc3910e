"""The DuckDB objects that stand for mining views. Each carries its view's id in its own SQL.

A materialized view is a table. A live view is a DuckDB view that runs whatever query a variable
holds; without the variable, as in plain DuckDB, it has the right columns and raises an error.
"""

import hashlib
import re
from collections.abc import Callable

from duckdb.sqltypes import DuckDBPyType

from basketry.binding.columns import which_are_collated
from basketry.db.database import Database
from basketry.db.marks import MARK
from basketry.planning.bound_query import numbered
from basketry.sqltext import Sql, compose, quote_name, quote_text
from basketry.views.catalog import MiningView
from basketry.views.definitions import ViewQuery

Columns = list[tuple[str, str]]  # names and types
UNNAMED = "mine"  # for a column without an alias, which DuckDB would name after spliced SQL
UNMINED = re.compile(r"This is a live Basketry view.*\(id ([0-9a-f]{32})\)", re.DOTALL)


def columns_of(select: Sql, database: Database, query: ViewQuery | None = None) -> Columns:
    columns = []
    for name, kind in database.describe(select, {}):
        name = UNNAMED if "AS mine" in name else query.as_written(name) if query else name
        columns.append((name, str(kind).replace('"NULL"', "INTEGER")))
    return columns


def live_body(view_id: str, columns: Columns) -> str:
    message = (
        "This is a live Basketry view: it mines when it is read, which only Basketry can do. "
        "Open the database with Basketry and name the view in the query, "
        f"or materialize it (id {view_id})."
    )
    # No column may be a constant, or a filter on it could be folded into an empty answer.
    typed = ", ".join(f"error(live.reason)::{kind} AS {quote_name(name)}" for name, kind in columns)
    refusal = (
        f"SELECT {typed} FROM (SELECT {quote_text(message)}) AS live(reason) "
        "WHERE error(live.reason)"
    )
    return f"FROM query(coalesce(getvariable('{MARK}{view_id}'), {quote_text(refusal)}))"


def table_sql(name: Sql, view_id: str, columns: Columns, names: list[str] | None = None) -> Sql:
    """The mark is a constraint, which stays through renames and comments, and is not copied.

    It has a digest of the query's names, which tells a changed query from a renamed column.
    """
    names = names or [column for column, _ in columns]
    listed = ", ".join(
        f"{quote_name(column)} {kind}" for column, (_, kind) in zip(names, columns, strict=True)
    )
    mark = f"{MARK}{view_id} {_digest(columns)}"
    return compose("CREATE OR REPLACE TABLE {} ({}, CHECK ('{}' IS NOT NULL))", name, listed, mark)


def fill_table(view: MiningView, select: Sql, query: ViewQuery, database: Database) -> None:
    table = Sql(view.name.sql)
    rows = compose("FROM {}", table)
    stored, fresh = columns_of(rows, database), columns_of(select, database, query)
    marked = Sql("SELECT any_value(sql) FROM duckdb_tables() WHERE contains(sql, $mark)")
    (declaration,) = database.row(marked, {"mark": MARK + view.id})
    has_same_names = len(stored) == len(fresh) and any(
        f"{view.id}{ending}'" in declaration for ending in ("", f" {_digest(fresh)}")
    )
    collated = _collated_examples(select, database)
    has_same_types = [kind for _, kind in stored] == [kind for _, kind in fresh]
    if has_same_names and has_same_types and collated == _collated_examples(rows, database):
        database.run(compose("DELETE FROM {}", table), {})  # which keeps its indexes and comments
    else:
        names = [name for name, _ in (stored if has_same_names else fresh)]
        database.run(table_sql(table, view.id, fresh, names), {})
        for position, example in collated.items():  # CREATE TABLE cannot spell these within a list
            column = quote_name(names[position])
            change = f"ALTER {column} TYPE USING cast_to_type({column}, {example})"
            database.run(compose("ALTER TABLE {} {}", table, change), {})
    database.run(compose("INSERT INTO {} FROM ({})", table, select), {})


def _collated_examples(select: Sql, database: Database) -> dict[int, str]:
    """By position, a value of the type of each column that holds text with a collation."""
    kinds = [kind for _, kind in database.describe(select, {})]
    rows, texts = numbered(select, len(kinds)), []

    def note(text: str) -> str:
        texts.append(text)
        return ""

    for position, kind in enumerate(kinds):
        _example(f"c{position}", kind, note)
    if not which_are_collated(texts, rows, database, {}):
        return {}
    # Only a table's own SQL names a collation.
    listed = ", ".join(f"{text} AS t{number}" for number, text in enumerate(texts))
    with database.stored('"MINE texts"', compose("SELECT {} FROM {} LIMIT 0", listed, rows), {}):
        (declaration,) = database.row(
            Sql("SELECT sql FROM duckdb_tables() WHERE table_name = 'MINE texts'"), {}
        )
    collations = dict(zip(texts, re.findall(r"t\d+ VARCHAR([^,)]*)", declaration), strict=True))
    examples = (
        _example(f"c{position}", kind, lambda text: f"NULL::VARCHAR{collations[text]}")
        for position, kind in enumerate(kinds)
    )
    return {position: each for position, each in enumerate(examples) if " COLLATE " in each}


def _example(value: str, kind: DuckDBPyType, of_text: Callable[[str], str]) -> str:
    """SQL for a value of this type. `of_text` makes that for each text within `value`."""
    fields = (
        [(name, inner) for name, inner in kind.children if isinstance(inner, DuckDBPyType)]
        if kind.id in ("list", "struct")
        else []
    )
    if kind.id == "list":
        return f"[{_example(f'{value}[1]', fields[0][1], of_text)}]"
    if fields and all(name for name, _ in fields):
        parts = (
            f"{quote_text(name)}: {_example(f'{value}[{quote_text(name)}]', inner, of_text)}"
            for name, inner in fields
        )
        return f"{{{', '.join(parts)}}}"
    return of_text(value) if str(kind) == "VARCHAR" else f"NULL::{kind}"


def _digest(columns: Columns) -> str:
    return hashlib.sha256(repr([name for name, _ in columns]).encode()).hexdigest()[:16]
