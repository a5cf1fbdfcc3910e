"""Builds PostgreSQL's catalog from sql/postgres, as a hidden database that nobody can change."""

import re
import tempfile
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import pyarrow as pa

from basketry.db.database import Database
from basketry.server.values.types import BY_OID, TEXT, type_modifier, type_named
from basketry.sqltext import RESERVED_WORDS, Sql, quote_name, quote_text, spell_name

_NAME_PART = re.compile(r'"((?:[^"]|"")*)"|([^".\s]+)')
_LISTED = """
    SELECT schema_name, false, table_name FROM duckdb_tables() WHERE database_name = '_pg'
    UNION SELECT schema_name, false, view_name FROM duckdb_views() WHERE database_name = '_pg'
    UNION SELECT schema_name, true, function_name FROM duckdb_functions()
          WHERE database_name = '_pg'"""


@dataclass(frozen=True)
class CatalogNames:
    tables: frozenset[str]
    functions: frozenset[str]
    information: frozenset[str]  # what stands for information_schema


@dataclass(frozen=True)
class SessionFacts:
    """What the catalog knows about the client who asks."""

    user: str
    pid: int
    secret: str  # names the client to the functions that list and cancel others
    may_write: bool
    settings: dict[str, str]
    definitions: dict[str, str]  # of the mining views, by id

    def sql(self) -> str:
        return (
            f"""SET VARIABLE "basketry session" = {{'user': {quote_text(self.user)}, """
            f"'pid': {self.pid}, 'secret': '{self.secret}', 'may_write': {self.may_write}, "
            f"'settings': {_map(self.settings)}, 'definitions': {_map(self.definitions)}}}"
        )


def install_catalog(database: Database) -> CatalogNames:
    def run(text: str) -> list[tuple[str, ...]]:
        return database.rows(Sql(text), {})

    _define_functions(database)
    run(SessionFacts("", 0, "", False, {}, {}).sql())
    ((home,),) = run("SELECT current_database()")
    # Only a file can be attached read-only. Once it is open, it needs no name.
    with tempfile.TemporaryDirectory(prefix="basketry-", ignore_cleanup_errors=True) as folder:
        path = quote_text(str(Path(folder, "catalog")))
        run(f"ATTACH {path} AS _pg (BLOCK_SIZE 16384); USE _pg")
        with database.snapshot(), database.registered("given_types", _types()):
            for script in sorted(files("basketry.sql").joinpath("postgres").iterdir(), key=str):
                run(script.read_text("utf-8"))
        listed = run(_LISTED)
        run(f"USE {quote_name(home)}; DETACH _pg; ATTACH {path} AS _pg (READ_ONLY, HIDDEN true)")
    return CatalogNames(
        frozenset(name for schema, is_call, name in listed if schema == "main" and not is_call),
        frozenset(name for schema, is_call, name in listed if schema == "main" and is_call),
        frozenset(name for schema, _, name in listed if schema == "info"),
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
    define("_basketry_type_oid", lambda name: type_named(name).oid, ["VARCHAR"], "BIGINT")
    define("_basketry_known_type", _known_type, ["VARCHAR"], "BIGINT")
    define("_basketry_type_modifier", type_modifier, ["VARCHAR"], "INTEGER")
    define("_basketry_format_type", _format_type, ["BIGINT", "INTEGER"], "VARCHAR")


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
    return name.replace("numeric", f"numeric({(modifier - 4) >> 16},{(modifier - 4) & 0xFFFF})")


def _map(entries: dict[str, str]) -> str:
    listed = ", ".join(f"{quote_text(key)}: {quote_text(value)}" for key, value in entries.items())
    return f"MAP {{{listed}}}::MAP(VARCHAR, VARCHAR)"
