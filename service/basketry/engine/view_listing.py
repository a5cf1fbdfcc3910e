"""Gives `mining_views()` its rows."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from basketry.engine.session import Session
from basketry.errors import Error
from basketry.language.script import Statement
from basketry.sqltext import Sql
from basketry.views.catalog import MiningView

_FUNCTION, _VARIABLE = "mining_views", '"basketry views"'


def lists_views(statement: Statement, session: Session) -> bool:
    return session.analyzer.may_call(_FUNCTION, statement.tokens.sql.text)


@contextmanager
def listing_views(statement: Statement, session: Session) -> Iterator[None]:
    """Within it, the statement can read `mining_views()`: itself, or through an ordinary view."""
    if not lists_views(statement, session):
        yield
        return
    database, home = session.database, session.namespace.search_path()[0].database
    with database.snapshot():
        views = (view for view in session.catalog.views() if view.name.database in (home, "temp"))
        rows = [_row(view, session) for view in views if session.may_read(view.name)]
        database.rows(Sql(f"SET VARIABLE {_VARIABLE} = $rows"), {"rows": json.dumps(rows)})
        try:
            yield
        finally:
            database.clean_up(f"RESET VARIABLE {_VARIABLE}")


def _row(view: MiningView, session: Session) -> dict[str, str | None]:
    definition = refreshed_at = None
    with suppress(Error):  # a view that cannot be used can still be listed
        refreshed_at = session.catalog.refreshed_at(view)
        definition = None if session.is_guest else session.catalog.definition(view).text
    return {
        "schema": "temp" if view.name.database == "temp" else view.name.schema,
        "name": view.name.name,
        "kind": "materialized" if view.is_materialized else "live",
        "definition": definition,
        "refreshed_at": refreshed_at,
    }
