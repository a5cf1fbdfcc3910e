"""Reads a table or query of another database through SQLAlchemy, a batch at a time.

Drivers return Python values, and SQLite's may differ from row to row. So they go to a scratch file
as text, and each column gets its declared type if that holds all its values, or else one that does.
"""

import datetime
import json
import os
import re
import urllib.parse
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any
from uuid import UUID

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy
from psycopg.pq import Format
from psycopg.types.string import TextLoader
lazy import sqlglot

from basketry.loading.incoming import BadInput, Reading, distinct_names
from basketry.sqltext import literal_path, quote_name

_BATCH_ROWS = 20_000
_TYPES: dict[type, str] = {
    bool: "BOOLEAN",
    int: "BIGINT",
    float: "DOUBLE",
    str: "VARCHAR",
    Decimal: "DECIMAL",
    datetime.date: "DATE",
    datetime.datetime: "TIMESTAMP",
    datetime.time: "TIME",
    datetime.timedelta: "INTERVAL",
    UUID: "UUID",
    bytes: "BLOB",
    memoryview: "BLOB",
    dict: "JSON",
}
_READ_ONLY = {
    "postgresql": "SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY",
    "mysql": "SET SESSION TRANSACTION READ ONLY",
    "mariadb": "SET SESSION TRANSACTION READ ONLY",
    "sqlite": "PRAGMA query_only = ON",
}
# All numbers have 64 bits there.
_SQLITE_TYPES = {"INTEGER": "BIGINT", "SMALLINT": "BIGINT", "FLOAT": "DOUBLE"}


@dataclass
class _DriverColumn:
    declared: str | None
    seen: set[str] = field(default_factory=set)
    whole_digits: int = 0
    decimals: int = 0
    depths: set[int] = field(default_factory=set)  # of its arrays, which PostgreSQL leaves open

    def spell(self, values: Sequence[Any]) -> list[str | None]:
        kinds = set(map(type, values)) - {type(None)}
        if kinds <= {str}:
            self.seen |= {"VARCHAR"} if kinds else set()
            return list(values)
        return [None if value is None else self._spell(value) for value in values]

    def inferred(self) -> str:
        if self.seen == {"DECIMAL"} and self.whole_digits + self.decimals <= 38:
            return f"DECIMAL(38,{self.decimals})"
        if self.seen == {"BIGINT", "DOUBLE"} and self.whole_digits <= 15:
            return "DOUBLE"
        if self.seen == {"BIGINT"} and self.whole_digits > 18:
            return "HUGEINT"
        return min(self.seen) if len(self.seen) == 1 and self.seen != {"DECIMAL"} else "VARCHAR"

    def _spell(self, value: Any) -> str:
        if isinstance(value, dict) or (self.declared == "JSON" and not isinstance(value, str)):
            self.seen.add("JSON")
            return json.dumps(value, default=str, ensure_ascii=False)
        if isinstance(value, list):
            self.seen.add("LIST")
            self.depths |= {_depth(value)} if value else set()
            return json.dumps(value, default=_element_text, ensure_ascii=False)
        kind = _TYPES.get(type(value), "VARCHAR")
        self.seen.add(kind + "TZ" if getattr(value, "tzinfo", None) else kind)
        if kind == "BIGINT" and not -(10**15) < value < 10**15:
            self.whole_digits = max(self.whole_digits, 18 if -(2**63) <= value < 2**63 else 19)
        elif kind == "DECIMAL":
            whole, _, fraction = f"{value:f}".lstrip("-").partition(".")
            self.whole_digits = max(self.whole_digits, len(whole) if value.is_finite() else 99)
            self.decimals = max(self.decimals, len(fraction))
            return f"{value:f}"
        elif kind == "BLOB":
            return _element_text(value)
        elif kind == "INTERVAL":
            return f"{value.days} days {value.seconds} seconds {value.microseconds} microseconds"
        return str(value)


def _depth(value: object) -> int:
    return 1 + _depth(value[0]) if isinstance(value, list) and value else 0


def _element_text(value: object) -> str:
    if isinstance(value, bytes | memoryview):
        return "".join(f"\\x{byte:02X}" for byte in bytes(value))
    return f"{value:f}" if isinstance(value, Decimal) else str(value)


def read_database(address: str, reading: Reading) -> str:
    """A query for the rows."""
    path, query = reading.scratch_path(), reading.options.query or ""
    with _connected(address) as connection:
        declared: list[str | None] = []
        if not query:
            query, declared = _table_query(connection, reading.options.source_table or "")
        elif connection.dialect.name not in _READ_ONLY:
            _require_query(query, connection.dialect.name)
        streaming = connection.execution_options(stream_results=True, no_parameters=True)
        result = streaming.exec_driver_sql(query)
        if not result.returns_rows:
            raise BadInput("--query must be a query, and this gives no rows.")
        names = distinct_names(result.keys())
        declared = declared or _query_types(connection, result.cursor.description, len(names))
        columns = [_DriverColumn(_in_duckdb(kind, connection.dialect.name)) for kind in declared]
        schema, rows = pa.schema({f"c{at}": pa.large_string() for at in range(len(names))}), 0
        with pq.ParquetWriter(path, schema) as writer:
            for batch in result.partitions(_BATCH_ROWS):
                reading.check_interrupt()
                by_column = zip(columns, zip(*batch, strict=True), strict=True)
                texts = [column.spell(values) for column, values in by_column]
                writer.write_batch(pa.record_batch(texts, schema=schema))
                rows += len(batch)
                reading.progress.begin(f"Reading the database ({rows:,} rows)")
    source = f"read_parquet({literal_path(path)}, hive_partitioning = false)"
    casts = (_cast(f"c{at}", column, source, reading) for at, column in enumerate(columns))
    named = (f"{cast} AS {quote_name(name)}" for cast, name in zip(casts, names, strict=True))
    return f"SELECT {', '.join(named)} FROM {source}"


@contextmanager
def _connected(address: str) -> Iterator[sqlalchemy.Connection]:
    """It is opened read-only, and no password gets into a message."""
    try:
        url = sqlalchemy.make_url(re.sub(r"^postgres\b", "postgresql", address))
    except sqlalchemy.exc.ArgumentError, ValueError:
        hint = "Write it as postgresql://user:password@host/database or sqlite:///file.db."
        raise BadInput("The database URL is malformed.", hint=hint) from None
    if "@" in (url.host or ""):
        raise BadInput(
            "The database URL has more than one @.", hint="Write an @ in a password as %40."
        )
    is_file = url.get_backend_name() == "sqlite" and "uri" not in url.query
    if is_file and not os.path.exists(url.database or ""):
        raise BadInput(f"There is no file {url.database}.", sqlstate="58P01")
    if is_file:
        path = urllib.parse.quote(os.path.abspath(url.database or ""))
        url = url.set(database=f"file:{path}").update_query_dict({"uri": "true", "mode": "ro"})
    given = (value for values in url.normalized_query.values() for value in values)
    secrets = [url.password, *(value for value in given if len(value) > 3 and not is_file)]
    try:
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        with engine.connect() as connection:
            if setting := _READ_ONLY.get(engine.dialect.name):
                connection.exec_driver_sql(setting)
                connection.commit()
            if engine.driver == "psycopg":
                _read_as_text(connection)
            yield connection
    except (sqlalchemy.exc.SQLAlchemyError, ImportError) as error:
        message = str(getattr(error, "orig", None) or error).strip()
        for secret in filter(None, secrets):
            message = message.replace(str(secret), "***")
        advice = "Install the database's Python driver with pip."
        raise BadInput(
            f"The {url.get_backend_name()} database cannot be read: {message}",
            hint=advice if isinstance(error, ImportError) else None,
            sqlstate="HV000",
        ) from None


def _read_as_text(connection: sqlalchemy.Connection) -> None:
    """Python's values would make a month 30 days, round JSON's numbers, and fail at infinity."""
    driver: Any = connection.connection.driver_connection
    connection.exec_driver_sql("SET DateStyle = ISO")
    for name in ("interval", "json", "jsonb", "date", "timestamp", "timestamptz"):
        driver.adapters.register_loader(name, TextLoader)
    texts = driver.adapters.get_loader(driver.adapters.types["text"].array_oid, Format.TEXT)
    for (oid,) in connection.exec_driver_sql("SELECT typarray FROM pg_type WHERE typtype = 'e'"):
        driver.adapters.register_loader(int(oid), texts)


def _require_query(text: str, dialect: str) -> None:
    """For a database that cannot be told to refuse changes."""
    with suppress(sqlglot.errors.SqlglotError):
        known = {"mssql": "tsql"}.get(dialect, dialect)
        trees = sqlglot.parse(text, known if sqlglot.Dialect.get(known) else None)
        writes = (sqlglot.exp.DML, sqlglot.exp.DDL, sqlglot.exp.Into, sqlglot.exp.Command)
        if all(isinstance(tree, sqlglot.exp.Query) and not tree.find(*writes) for tree in trees):
            return
    raise BadInput(
        "--query must be a plain SELECT, so that it cannot change the database.",
        hint="Put the query into a view there, and name that with --source-table.",
    )


def _table_query(connection: sqlalchemy.Connection, table: str) -> tuple[str, list[str | None]]:
    inspector = sqlalchemy.inspect(connection)
    schema, _, name = ("", "", table) if inspector.has_table(table) else table.rpartition(".")
    if not inspector.has_table(name, schema or None):
        listed = ", ".join(sorted(inspector.get_table_names() + inspector.get_view_names())[:20])
        problem = f"The database has no table {table}." if table else "Which rows of the database?"
        raise BadInput(problem, hint=f"Use --query, or --source-table with one of: {listed}.")
    declared: list[str | None] = []
    columns = inspector.get_columns(name, schema or None)
    for column in columns:
        declared.append(None)
        with suppress(sqlalchemy.exc.CompileError):
            declared[-1] = column["type"].compile(connection.dialect)
    quote = connection.dialect.identifier_preparer.quote_identifier
    listed = ", ".join(quote(column["name"]) for column in columns)  # * omits invisible ones
    return f"SELECT {listed} FROM {'.'.join(map(quote, filter(None, (schema, name))))}", declared


def _query_types(
    connection: sqlalchemy.Connection, description: Any, count: int
) -> list[str | None]:
    if connection.dialect.name != "postgresql" or not description:
        return [None] * count
    named = sqlalchemy.text("SELECT format_type(:oid, NULL)")
    kinds = [connection.execute(named, {"oid": column[1]}).scalar_one() for column in description]
    return [
        f"numeric({column[4]},{column[5]})" if kind == "numeric" and column[4] else kind
        for kind, column in zip(kinds, description, strict=True)
    ]


def _in_duckdb(declared: str | None, dialect: str) -> str | None:
    if declared is None or declared.upper().rstrip("[]") in ("NUMERIC", "DECIMAL", "BIT"):
        return None
    try:
        kind = str(duckdb.sqltype(declared.upper().replace("JSONB", "JSON")))
    except duckdb.Error:
        return None
    return _SQLITE_TYPES.get(kind, kind) if dialect == "sqlite" else kind


def _cast(value: str, column: _DriverColumn, source: str, reading: Reading) -> str:
    inferred, declared = column.inferred(), column.declared
    if inferred == "LIST":
        if len(column.depths) > 1:
            return f"{value}::JSON"
        # The elements get their type from their text, without JSON's quotes.
        brackets = "[]" * max(column.depths, default=1)
        element = declared.rstrip("[]") if declared and declared.endswith("[]") else "VARCHAR"
        return f"{value}::JSON::VARCHAR{brackets}::{element}{brackets}"
    if declared == "JSON" and inferred == "VARCHAR":
        is_json = f"SELECT coalesce(bool_and(json_valid({value})), true) FROM {source}"
        return f"{value}::JSON" if reading.row(is_json)[0] else value
    if declared is None or declared == inferred:
        return f"{value}::{inferred}"
    if (declared, inferred) == ("INTERVAL", "VARCHAR"):
        value = f"replace({value}, '+', '')"
    is_dated = declared.startswith(("DATE", "TIMESTAMP"))
    same_as = "TIMESTAMPTZ" if inferred == "VARCHAR" and is_dated else inferred
    if declared == "BOOLEAN":
        holds = f"lower({value}) IN ('0', '1', 'true', 'false')"
    elif declared == "INTERVAL":
        holds = f"TRY_CAST({value} AS INTERVAL) IS NOT NULL"
    else:
        returned = f"TRY_CAST(TRY_CAST({value} AS {declared})::VARCHAR AS {same_as})"
        holds = f"{returned} = TRY_CAST({value} AS {same_as})"
    if is_dated:  # DuckDB reads 25/03/26 as the year 25
        holds = rf"regexp_matches({value}, '^(\d{{4}}|-?infinity)') AND {holds}"
        holds += f" AND NOT suffix({value}, 'BC')"
    check = f"SELECT count(*) = 0 FROM {source} WHERE {value} IS NOT NULL AND ({holds}) IS NOT TRUE"
    return f"{value}::{declared if reading.row(check)[0] else inferred}"
