"""DuckDB's help with an Arrow table, away from every user's connection."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import duckdb
import pyarrow as pa

from basketry.db.arrays import ArrowStream
from basketry.db.failures import reported


@cache
def _private_database() -> duckdb.DuckDBPyConnection:
    return duckdb.connect()


def private_cursor() -> duckdb.DuckDBPyConnection:
    return _private_database().cursor()


@contextmanager
def private_view(table: pa.Table) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection to no user's database, in which `given` is the table."""
    with reported(), private_cursor() as cursor:
        cursor.register("given", ArrowStream(table))
        yield cursor


@cache
def default_memory_limit() -> str:
    """DuckDB's, which is 80% of what the machine or container has."""
    with private_cursor() as cursor:
        return str(cursor.sql("SELECT current_setting('memory_limit')").fetchall()[0][0])
