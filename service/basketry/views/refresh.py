"""Fills materialized views, each after those that it reads."""

import hashlib
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import groupby

from basketry.engine.session import Session
from basketry.errors import Error
from basketry.language.tables import table_names
from basketry.language.tokens import Tokens
from basketry.sqltext import Sql, compose, quote_name
from basketry.views.catalog import MiningView
from basketry.views.live import LiveViews, in_levels, live_views, prepare
from basketry.views.marks import MARK
from basketry.views.reach import Reach

Columns = list[tuple[str, str]]
UNNAMED = "mine"  # for a column without an alias, which DuckDB would name after a stand-in


def columns_of(select: Sql, session: Session) -> Columns:
    described = session.database.describe(select, {})
    return [
        (UNNAMED if "AS mine" in name else name, str(kind).replace('"NULL"', "INTEGER"))
        for name, kind in described
    ]


def table_sql(name: Sql, view_id: str, columns: Columns, names: list[str] | None = None) -> Sql:
    """The mark is a constraint, which stays through renames and comments, and is not copied.

    It has a digest of the query's names, which tells a changed query from a renamed column.
    """
    names = names or [column for column, _ in columns]
    listed = ", ".join(
        f"{quote_name(own)} {kind}" for own, (_, kind) in zip(names, columns, strict=True)
    )
    mark = f"{MARK}{view_id} {_digest(columns)}"
    return compose("CREATE OR REPLACE TABLE {} ({}, CHECK ('{}' IS NOT NULL))", name, listed, mark)


def _digest(columns: Columns) -> str:
    return hashlib.sha256(repr([name for name, _ in columns]).encode()).hexdigest()[:16]


def refresh(views: Sequence[MiningView], session: Session) -> list[str]:
    reach, notices = Reach(session), []
    queries = {view: reach.definition(view) for view in views}
    _refuse_hidden_tables(queries, session)
    reads = {view: reach.through_live(view, reach.views) for view in views}
    for level in in_levels(reads, lambda view: reach.through_live(view, reach.surely)):
        read = [other for view in level for other in reach.views(view)]
        with live_views(session, list(dict.fromkeys(read))) as live:
            for place, grouped in groupby(level, key=lambda view: (view.database, view.schema)):
                with session.catalog.looking_from(*place):
                    notices += _store_all({view: queries[view] for view in grouped}, live, session)
    return notices


def _refuse_hidden_tables(queries: dict[MiningView, Tokens], session: Session) -> None:
    """A temporary table is found before a stored one, and its rows would be kept for everyone."""
    hiding = Sql(
        "SELECT lower(table_name) AS name FROM information_schema.tables "
        "GROUP BY name HAVING count(DISTINCT table_catalog = 'temp') = 2"
    )
    hidden = {name for (name,) in session.database.rows(hiding, {})}
    for view, query in queries.items():
        if names := hidden & table_names(query):
            raise Error(
                f"The view {view.name} reads {min(names)}, which a temporary table hides.",
                hint="Drop or rename the temporary one.",
                sqlstate="42P09",
            )


def _store_all(queries: dict[MiningView, Tokens], live: LiveViews, session: Session) -> list[str]:
    notices = []
    for view, run in zip(queries, prepare(list(queries.values()), session), strict=True):
        with ExitStack() as cleanup, live.naming(view):
            _store(view, run.resolve(cleanup), session)
        notices += run.notices
    return notices


def _store(view: MiningView, select: Sql, session: Session) -> None:
    database, name = session.database, Sql(view.sql_name)
    stored, fresh = columns_of(compose("FROM {}", name), session), columns_of(select, session)
    marked = Sql("SELECT any_value(sql) FROM duckdb_tables() WHERE contains(sql, $mark)")
    (declaration,) = database.row(marked, {"mark": MARK + view.id})
    has_same_names = len(stored) == len(fresh) and any(
        f"{view.id}{ending}'" in declaration for ending in ("", f" {_digest(fresh)}")
    )
    if has_same_names and [kind for _, kind in stored] == [kind for _, kind in fresh]:
        database.run(compose("DELETE FROM {}", name), {})  # which keeps its indexes and comments
    else:
        names = [name for name, _ in stored] if has_same_names else None
        database.run(table_sql(name, view.id, fresh, names), {})
    database.run(compose("INSERT INTO {} FROM ({})", name, select), {})
    session.catalog.note_refresh(view)
