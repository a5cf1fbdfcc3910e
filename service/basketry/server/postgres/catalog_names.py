"""Points names at the server's catalog in text that the dialect does not translate.

That is a MINE, and all that Basketry's own client sends. Most users need it only to see and cancel
statements. A guest must never reach DuckDB's own catalog, which lists every table.
"""

import re

from basketry.binding.namespace import Namespace
from basketry.language.syntax import parse_statement
from basketry.language.tokens import Tokens
from basketry.server.named_objects import Named, named_objects
from basketry.server.postgres.catalog import CatalogNames
from basketry.server.postgres.edits import Edits
from basketry.sqltext import fold

_ABOUT_CLIENTS = ("pg_stat_activity", "pg_backend_pid", "pg_cancel_backend", "pg_terminate_backend")
_MAY_ASK = re.compile("(?i)" + "|".join(_ABOUT_CLIENTS))
_LISTINGS = ("duckdb_tables", "duckdb_views")  # the shell's .tables reads them


def catalog_name(named: Named, catalog: CatalogNames, is_guest: bool) -> str | None:
    *qualifiers, name = map(fold, named.parts)
    if not is_guest and name not in _ABOUT_CLIENTS:
        return None
    if qualifiers[-1:] == ["information_schema"] and name in catalog.information:
        return f"_pg.info.{name}"
    if named.kind == "table function" and not qualifiers and name in _LISTINGS:
        return f"_pg.own.{name}"
    known = catalog.tables if named.kind == "table" else catalog.functions
    is_known = named.kind in ("table", "function", "table function") and name in known
    return f"_pg.main.{name}" if is_known and qualifiers in ([], ["pg_catalog"]) else None


def with_catalog_names(
    statement: Tokens, namespace: Namespace, catalog: CatalogNames, is_guest: bool
) -> Tokens:
    text = statement.sql.text
    if not (is_guest or _MAY_ASK.search(text)) or not (syntax := parse_statement(text)):
        return statement
    places: dict[tuple[int, int], str] = {}
    for named in named_objects(syntax.tree):
        if not (full := catalog_name(named, catalog, is_guest)):
            continue
        own = namespace.resolve("table", named.parts, namespace.search_path())
        is_users_own = not is_guest and own is not None and own.database != "system"
        if not is_users_own and (name := named.written(syntax, statement)):
            places[name.first, name.last] = full
    edits = Edits(statement)
    for (first, last), full in places.items():
        edits.replace(first, last, full)
    return edits.applied()
