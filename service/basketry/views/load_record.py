"""The catalog's record of the files in each table."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from basketry.db.destination import Destination
from basketry.db.marks import SCHEMA
from basketry.errors import InvalidValue
from basketry.language.script import Statement
from basketry.planning.dependencies import Name
from basketry.sqltext import Sql, quote_name, words_in
from basketry.views.catalog import OF_TABLE, Catalog

_TABLE = "loaded_files"
_FILE = "file_name, sha256, start_bytes, start_sha256"
_RECORDS = (
    "SELECT database_name FROM duckdb_tables() "
    f"WHERE schema_name = '{SCHEMA}' AND table_name = '{_TABLE}'"
)
_CHANGES_SCHEMA = ("CREATE", "DROP", "ALTER")
_MAY_DELETE = ("DELETE", "TRUNCATE", "MERGE", "WITH")
_OIDS = "SELECT table_oid, database_name, schema_name, table_name FROM duckdb_tables()"


class LoadedFile(NamedTuple):
    name: str  # without folders, but for those that gave columns
    sha256: str
    start_bytes: int  # all of it, or what precedes its first total
    start_sha256: str


class Load(NamedTuple):
    schema: str
    table: str
    starts_afresh: bool  # the table held no rows before it
    files: list[LoadedFile]

    @classmethod
    def from_json(cls, text: str) -> Load:
        try:
            schema, table, starts_afresh, files = json.loads(text)
            return cls(schema, table, starts_afresh, [LoadedFile(*file) for file in files])
        except ValueError, TypeError:
            raise InvalidValue("This is not the record of a load.") from None


def loaded_files(schema: str, table: str, database: Destination) -> list[LoadedFile]:
    if not database.rows(Sql(f"{_RECORDS} AND database_name = current_database()"), {}):
        return []
    query = f"SELECT {_FILE} FROM {SCHEMA}.{_TABLE} WHERE {OF_TABLE} AND file_name <> ''"
    return [
        LoadedFile(*row) for row in database.rows(Sql(query), {"schema": schema, "table": table})
    ]


def record(load: Load, catalog: Catalog) -> None:
    """Two transactions that load one table take the same number, so only one of them commits."""
    database = catalog.database
    home = catalog.namespace.search_path()[0].database
    if not load.files and load.starts_afresh and (home,) not in database.rows(Sql(_RECORDS), {}):
        return
    catalog.upgrade(home)
    files, values = _files_in(home), {"schema": load.schema, "table": load.table}
    (last,) = database.row(
        Sql(f"SELECT coalesce(max(number), 0) FROM {files} WHERE {OF_TABLE}"), values
    )
    # Of an append without files, only the latest is kept.
    stale = "true" if load.starts_afresh else "file_name IS NULL"
    database.rows(Sql(f"DELETE FROM {files} WHERE {OF_TABLE} AND {stale}"), values)
    entries = [(last + at, *file) for at, file in enumerate(load.files or [(None,) * 4], 1)]
    insert = (
        f"INSERT INTO {files} SELECT $schema, $table, entry ->> 0, entry ->> 1, entry ->> 2, "
        "entry ->> 3, entry ->> 4, now() FROM unnest($entries::JSON::JSON[]) AS _(entry)"
    )
    database.rows(Sql(insert), values | {"entries": json.dumps(entries)})
    database.changes.note("views")


@contextmanager
def kept_true(statement: Statement, catalog: Catalog) -> Iterator[None]:
    """Around a statement. A table's record follows a rename, and ends with its last row."""
    if not (tables := _recorded_tables_in(statement, catalog)):
        yield
        return
    database = catalog.database

    def has_rows(table: Name) -> bool:
        return bool(database.rows(Sql(f"SELECT 1 FROM {table.sql} LIMIT 1"), {}))

    with database.snapshot():
        before = {Name(*name): oid for oid, *name in database.rows(Sql(_OIDS), {})}
        filled = [table for table in tables if table in before and has_rows(table)]
        yield
        after = {oid: Name(*name) for oid, *name in database.rows(Sql(_OIDS), {})}
        homes = {home for (home,) in database.rows(Sql(_RECORDS), {})}
        places = {
            table: after.get(before.get(table)) for table in tables if table.database in homes
        }
        for table, place in places.items():
            is_replaced = place is None and (table in before or table in after.values())
            if is_replaced or (place and table in filled and not has_rows(place)):
                _move(table, None, catalog)
        for table, place in places.items():
            if place not in (None, table):
                _move(table, place, catalog)


def _recorded_tables_in(statement: Statement, catalog: Catalog) -> list[Name]:
    """Those that it may drop, rename or empty. Words can only name too many."""
    tokens = statement.tokens
    verb = tokens.key(tokens.first)
    if verb == "EXECUTE":
        return _recorded_tables(catalog)
    if verb not in (*_CHANGES_SCHEMA, *_MAY_DELETE):
        return []
    words = words_in(tokens.sql.text)
    if verb in _MAY_DELETE and words.isdisjoint(("delete", "truncate")):
        return []
    return [
        table
        for table in _recorded_tables(catalog)
        if words_in(table.name) <= words or ("schema" in words and words_in(table.schema) <= words)
    ]


def _move(table: Name, place: Name | None, catalog: Catalog) -> None:
    key = {"schema": table.schema, "table": table.name}
    catalog.move_rows(_files_in(table.database), key, place)
    catalog.database.changes.note("views")


def _recorded_tables(catalog: Catalog) -> list[Name]:
    def read() -> list[Name]:
        rows = catalog.database.rows
        return [
            Name(home, *names)
            for (home,) in rows(Sql(_RECORDS), {})
            for names in rows(
                Sql(f"SELECT DISTINCT table_schema, table_name FROM {_files_in(home)}"), {}
            )
        ]

    return catalog.namespace.remembered("tables with loads", "views", read)


def _files_in(database: str) -> str:
    return f"{quote_name(database)}.{SCHEMA}.{_TABLE}"
