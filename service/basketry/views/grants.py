"""The catalog's record of who was granted what. Only the server holds anyone to it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from basketry.db.marks import SCHEMA
from basketry.errors import Error, NotSupported
from basketry.language.grant_commands import GrantCommand
from basketry.language.statements import inner_statement, name_parts
from basketry.language.tokens import Tokens
from basketry.planning.dependencies import Name, Place
from basketry.sqltext import Sql, fold, quote_name
from basketry.views.catalog import OF_TABLE, Catalog

_HOMES = (
    "SELECT database_name FROM duckdb_tables() "
    f"WHERE schema_name = '{SCHEMA}' AND table_name = 'grants'"
)
# Those in a schema within a schema would pass for others of their name.
_RELATIONS = """
    SELECT * EXCLUDE (schema_oid) FROM (
        SELECT table_oid, database_name, schema_name, table_name, schema_oid FROM duckdb_tables()
        UNION ALL SELECT view_oid, database_name, schema_name, view_name, schema_oid
        FROM duckdb_views() WHERE NOT internal)
    WHERE schema_oid IN (SELECT oid FROM duckdb_schemas() WHERE parent_schema IS NULL)"""


class Grant(NamedTuple):
    table: Name
    grantee: str
    granted_at: float  # in seconds since 1970
    oid: int = 0  # of the table; DuckDB numbers them anew each time it opens the file


def grants_in(database: str, catalog: Catalog) -> list[Grant]:
    """Of the tables and views that exist."""
    namespace, path = catalog.namespace, (Place(database, "main"),)
    return [
        grant._replace(table=table)
        for grant in _recorded(database, catalog)
        if (table := namespace.resolve("table", grant.table, path))
    ]


def with_oids(grants: list[Grant], catalog: Catalog) -> list[Grant]:
    oids = _oids(catalog) if grants else {}
    return [grant._replace(oid=oids.get(_folded(grant.table), 0)) for grant in grants]


def run_grant_command(command: GrantCommand, catalog: Catalog) -> None:
    database = catalog.database
    with database.snapshot():
        for table in _named(command, catalog):
            catalog.upgrade(table.database)
            grants = _table_in(table.database)
            change = f"INSERT OR REPLACE INTO {grants} VALUES ($schema, $table, $grantee, now())"
            if command.revokes:
                change = f"DELETE FROM {grants} WHERE {OF_TABLE} AND grantee = $grantee"
            for grantee in command.grantees:
                database.rows(Sql(change), _key(table) | {"grantee": grantee})
            database.changes.note_grant(_folded(table))
        database.changes.note("grants")
        if command.revokes:
            database.changes.note("revocations")


@contextmanager
def following_grants(statement: Tokens, catalog: Catalog) -> Iterator[None]:
    """Around a statement. Grants follow a rename, end with a drop, and outlast OR REPLACE."""
    inner = inner_statement(statement)
    changes_schema = inner.key(inner.first) in ("CREATE", "DROP", "ALTER")
    changes = catalog.database.changes
    if not changes_schema or not (changes.unseen_grants() or _granted_tables(catalog)):
        yield
        return
    with catalog.database.snapshot():
        granted, before = _granted_tables(catalog), _oids(catalog)
        yield
        after = _oids(catalog)
        if gone := changes.unseen_grants() & before.keys() - after.keys():
            message = f"Another transaction has just changed the grants of {min(gone)[-1]}."
            raise Error(message, hint="Run it again.", sqlstate="40001")
        names = {oid: name for name, oid in after.items()}
        for table in granted & after.keys() - before.keys():  # another program dropped the old one
            _move(table, None, catalog)
        for table in granted & before.keys() - after.keys():
            _move(table, names.get(before[table]), catalog)


def _named(command: GrantCommand, catalog: Catalog) -> list[Name]:
    namespace, tables = catalog.namespace, list[Name]()
    path = namespace.search_path()
    for name in command.names:
        parts = name_parts(name)
        if command.names_schemas:
            if not (schema := namespace.home_of((*parts, ""))):
                raise Error(f"There is no schema {parts[-1]}.", at=name.locate(), sqlstate="3F000")
            inside = schema.database, fold(schema.schema)
            tables += (table for table in _oids(catalog) if table[:2] == inside)
        elif table := namespace.resolve("table", parts, path):
            tables.append(table)
        else:
            message = f"There is no table or view {name.sql.text}."
            raise Error(message, at=name.locate(), sqlstate="42P01")
        if any(each.database in ("temp", "system") or each.schema == SCHEMA for each in tables):
            message = "Only the database's own stored tables and views can be granted."
            raise NotSupported(message, at=name.locate())
    return tables


def _recorded(database: str, catalog: Catalog) -> list[Grant]:
    if not catalog.has_table(database, "grants"):
        return []
    query = (
        f"SELECT table_schema, table_name, grantee, epoch(granted_at) FROM {_table_in(database)}"
    )
    rows = catalog.database.rows(Sql(query), {})
    return [Grant(Name(database, schema, name), *rest) for schema, name, *rest in rows]


def _granted_tables(catalog: Catalog) -> set[Name]:
    def read() -> set[Name]:
        homes = (home for (home,) in catalog.database.rows(Sql(_HOMES), {}))
        return {grant.table for home in homes for grant in _recorded(home, catalog)}

    return catalog.namespace.remembered("granted tables", "grants", read)


def _oids(catalog: Catalog) -> dict[Name, int]:
    """By the names that the record would have."""
    rows = catalog.database.rows(Sql(_RELATIONS), {})
    return {_folded(Name(*name)): oid for oid, *name in rows}


def _folded(table: Name) -> Name:
    return Name(table.database, fold(table.schema), fold(table.name))


def _move(table: Name, place: Name | None, catalog: Catalog) -> None:
    catalog.move_rows(_table_in(table.database), _key(table), place)
    catalog.database.changes.note("grants")


def _key(table: Name) -> dict[str, str]:
    return {"schema": fold(table.schema), "table": fold(table.name)}


def _table_in(database: str) -> str:
    return f"{quote_name(database)}.{SCHEMA}.grants"
