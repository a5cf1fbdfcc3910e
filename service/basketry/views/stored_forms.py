"""The DuckDB objects that stand for mining views. Each carries its view's id in its own SQL.

A materialized view is a table. A live view is a DuckDB view that runs whatever query a variable
holds; without the variable, as in plain DuckDB, it has the right columns and raises an error.
"""

import hashlib
import re

from basketry.db.database import Database
from basketry.db.marks import MARK
from basketry.sqltext import Sql, compose, quote_name, quote_text
from basketry.views.catalog import MiningView
from basketry.views.definitions import ViewQuery

Columns = list[tuple[str, str]]  # names and types
UNNAMED = "mine"  # for a column without an alias, which DuckDB would name after spliced SQL
_FRESH = 'temp."MINE fresh"'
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
    """The mark is a constraint, which stays through renames and comments, and is not copied."""
    names = names or [column for column, _ in columns]
    listed = ", ".join(
        f"{quote_name(column)} {kind}" for column, (_, kind) in zip(names, columns, strict=True)
    )
    template = "CREATE OR REPLACE TABLE {} ({}, CHECK ({} IS NOT NULL))"
    return compose(template, name, listed, _mark(view_id, columns))


def fill_table(view: MiningView, select: Sql, query: ViewQuery, database: Database) -> None:
    table = Sql(view.name.sql)
    stored = columns_of(compose("FROM {}", table), database)
    fresh = columns_of(select, database, query)
    marked = Sql("SELECT any_value(sql) FROM duckdb_tables() WHERE contains(sql, $mark)")
    (declaration,) = database.row(marked, {"mark": MARK + view.id})
    marks = (_mark(view.id, fresh), f"'{MARK}{view.id}'")
    has_same_names = len(stored) == len(fresh) and any(mark in declaration for mark in marks)
    names = [name for name, _ in (stored if has_same_names else fresh)]
    empty = compose("FROM ({}) AS named({}) LIMIT 0", select, ", ".join(map(quote_name, names)))
    with database.stored(_FRESH, empty, {}):
        collations = _collations(_FRESH, database)
    has_same_types = [kind for _, kind in stored] == [kind for _, kind in fresh]
    if has_same_names and has_same_types and collations == _collations(table.text, database):
        database.run(compose("DELETE FROM {}", table), {})  # which keeps its indexes and comments
    elif not collations:
        database.run(table_sql(table, view.id, fresh, names), {})
    else:
        # Only a query can give a list's items a collation. Its table takes no CHECK, so the mark
        # goes into a default. ALTER TYPE would not do: DuckDB cannot replay it after a crash.
        database.run(compose("CREATE OR REPLACE TABLE {} AS {}", table, empty), {})
        default = f"CASE WHEN {_mark(view.id, fresh)} IS NULL THEN NULL END"
        change = f"ALTER {quote_name(names[0])} SET DEFAULT {default}"
        database.run(compose("ALTER TABLE {} {}", table, change), {})
    database.run(compose("INSERT INTO {} FROM ({})", table, select), {})


def _collations(table: str, database: Database) -> list[str]:
    """Of each text in its columns. Only a plan shows those within a list."""
    plan = Sql("SELECT json_serialize_plan($query, optimize := false)")
    (text,) = database.row(plan, {"query": f"FROM {table}"})
    found = re.findall(r'"collation":"([^"]*)"|"id":"VARCHAR"', text)
    return found if any(found) else []


def _mark(view_id: str, columns: Columns) -> str:
    """Its digest of the query's names tells a changed query from a renamed column."""
    digest = hashlib.sha256(repr([name for name, _ in columns]).encode()).hexdigest()[:16]
    return f"'{MARK}{view_id} {digest}'"
