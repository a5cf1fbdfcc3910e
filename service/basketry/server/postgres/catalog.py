"""Builds PostgreSQL's catalog from sql/postgres, as a hidden database that nobody can change."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib.resources import files
from pathlib import Path

import pyarrow as pa

from basketry.db.database import Database
from basketry.server.postgres.declarations import declared_type, split_default
from basketry.server.values.types import BY_NAME, BY_OID, TEXT, type_modifier, type_named
from basketry.sqltext import RESERVED_WORDS, Sql, quote_name, quote_text, spell_name
from basketry.views.grants import Grant

NO_RULES = "_pg.own.no_rules"  # for `recommend`, until it is told which table to read
_NAME_PART = re.compile(r'"((?:[^"]|"")*)"|([^".\s]+)')
_LISTED = """
    SELECT schema_name, false, table_name FROM duckdb_tables() WHERE database_name = '_pg'
    UNION SELECT schema_name, false, view_name FROM duckdb_views() WHERE database_name = '_pg'
    UNION SELECT schema_name, true, function_name FROM duckdb_functions()
          WHERE database_name = '_pg'"""
_COLUMNS = """
    SELECT schema_name, table_name, list([column_name, data_type] ORDER BY column_index)
    FROM duckdb_columns() WHERE database_name = '_pg' GROUP BY ALL"""


@dataclass(frozen=True)
class CatalogNames:
    tables: frozenset[str]
    functions: frozenset[str]
    information: frozenset[str]  # what stands for information_schema
    columns: Mapping[tuple[str, ...], Sequence[tuple[str, ...]]]  # names and types, by table


@dataclass(frozen=True)
class SessionFacts:
    """What the catalog knows about the client who asks."""

    user: str
    pid: int
    secret: str  # names the client to the functions that list and cancel others
    may_write: bool
    settings: dict[str, str]
    definitions: dict[str, str]  # of the mining views, by id
    guests: list[str]  # those that it may know of, such as itself
    grants: list[Grant]  # likewise

    def sql(self) -> str:
        guests = ", ".join(map(quote_text, self.guests))
        grants = ", ".join(
            f"({each.oid}, {', '.join(map(quote_text, (each.grantee, *each.table[1:])))})"
            for each in self.grants
        )
        return (
            f"""SET VARIABLE "basketry session" = {{'user': {quote_text(self.user)}, """
            f"'pid': {self.pid}, 'secret': '{self.secret}', 'may_write': {self.may_write}, "
            f"'settings': {_map(self.settings)}, 'definitions': {_map(self.definitions)}, "
            f"'is_guest': {self.user in self.guests}, 'guests': [{guests}]::VARCHAR[], "
            f"'grants': [{grants}]::STRUCT(oid BIGINT, grantee TEXT, schema TEXT, name TEXT)[]}}"
        )


def install_catalog(database: Database) -> CatalogNames:
    def run(text: str) -> list[tuple[str, ...]]:
        return database.rows(Sql(text), {})

    _define_functions(database)
    run(SessionFacts("", 0, "", False, {}, {}, [], []).sql())
    ((home,),) = run("SELECT current_database()")
    # Only a file can be attached read-only. Once it is open, it needs no name.
    with tempfile.TemporaryDirectory(prefix="basketry-", ignore_cleanup_errors=True) as folder:
        path = quote_text(str(Path(folder, "catalog")))
        run(f"ATTACH {path} AS _pg (READ_WRITE, BLOCK_SIZE 16384); USE _pg")
        with database.snapshot(), database.registered("given_types", _types()):
            for script in sorted(files("basketry.sql").joinpath("postgres").iterdir(), key=str):
                run(script.read_text("utf-8"))
        listed, columns = run(_LISTED), database.rows(Sql(_COLUMNS), {})
        run(f"USE {quote_name(home)}; DETACH _pg; ATTACH {path} AS _pg (READ_ONLY, HIDDEN true)")
    return CatalogNames(
        frozenset(name for schema, is_call, name in listed if schema == "main" and not is_call),
        frozenset(name for schema, is_call, name in listed if schema == "main" and is_call),
        frozenset(name for schema, _, name in listed if schema == "info"),
        {(schema, table): list(map(tuple, found)) for schema, table, found in columns},
    )


def _types() -> pa.Table:
    fields = ("oid", "name", "size", "category", "array_oid")
    return pa.Table.from_pylist(
        [
            {field: getattr(each, field) for field in fields}
            | {"element": each.element.oid if each.element else 0}
            for each in BY_OID.values()
        ]
    )


def _define_functions(database: Database) -> None:
    reserved = {word for (word,) in database.rows(Sql(RESERVED_WORDS), {})}

    def quoted(name: str) -> str:
        """PostgreSQL would fold any other name to lower case."""
        is_lower = name.isascii() and name == name.lower()
        return spell_name(name, reserved) if is_lower else quote_name(name)

    define = database.define
    define("_basketry_quote_name", quoted, ["VARCHAR"], "VARCHAR")
    define("_basketry_name_parts", _name_parts, ["VARCHAR"], "VARCHAR[]")
    column = ["VARCHAR", "VARCHAR"]  # its type and its default
    define(
        "_basketry_type_oid", lambda kind, default: _declaration(kind, default)[0], column, "BIGINT"
    )
    define(
        "_basketry_type_modifier",
        lambda kind, default: _declaration(kind, default)[1],
        column,
        "INTEGER",
    )
    define("_basketry_default", lambda text: split_default(text)[1] or "", ["VARCHAR"], "VARCHAR")
    define("_basketry_known_type", _known_type, ["VARCHAR"], "BIGINT")
    define("_basketry_format_type", _format_type, ["BIGINT", "INTEGER"], "VARCHAR")


@lru_cache(4096)
def _declaration(stored_type: str, default: str) -> tuple[int, int]:
    """The oid of a column's type, and its modifier as PostgreSQL packs it."""
    kind, declared = type_named(stored_type), declared_type(stored_type, default)
    if (length := declared.modifier("varchar", "char")) is not None:
        text = BY_NAME["bpchar" if declared.modifier("char") else "varchar"]
        return (text.array if kind.element else text).oid, length + 4
    if declared.declared == "jsonb" and not kind.element:
        return BY_NAME["jsonb"].oid, -1
    if (places := declared.modifier("timestamp", "timestamptz", "time")) is not None:
        return kind.oid, places
    return kind.oid, -1 if declared.declared == "numeric" else type_modifier(stored_type)


def _name_parts(text: str) -> list[str]:
    return [bare.lower() or quoted.replace('""', '"') for quoted, bare in _NAME_PART.findall(text)]


def _known_type(name: str) -> int:
    name = name.removeprefix("pg_catalog.").strip('"')
    exact = next((each for each in BY_OID.values() if name in (each.name, each.sql_name)), None)
    kind = exact or type_named(name)
    return kind.oid if exact or (kind.element or kind) is not TEXT else 0


def _format_type(oid: int, modifier: int) -> str:
    if oid not in BY_OID:
        return "???" if oid else "-"
    name = BY_OID[oid].sql_name
    if modifier < 0:
        return name
    if (kind := BY_OID[oid].element or BY_OID[oid]).category == "D":
        return name.replace(" ", f"({modifier}) ", 1)
    size = modifier - 4
    given = f"{size >> 16},{size & 0xFFFF}" if kind.name == "numeric" else size
    return name.replace(kind.sql_name, f"{kind.sql_name}({given})")


def _map(entries: dict[str, str]) -> str:
    listed = ", ".join(f"{quote_text(key)}: {quote_text(value)}" for key, value in entries.items())
    return f"MAP {{{listed}}}::MAP(VARCHAR, VARCHAR)"
