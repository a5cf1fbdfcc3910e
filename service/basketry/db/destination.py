"""What a load needs of the database that it writes to, which may be a server's."""

from contextlib import AbstractContextManager
from typing import Any, Protocol

from duckdb.sqltypes import DuckDBPyType

from basketry.db.database import Values
from basketry.sqltext import Sql


class Destination(Protocol):
    def rows(self, query: Sql, values: Values) -> list[tuple[Any, ...]]: ...

    def row(self, query: Sql, values: Values) -> tuple[Any, ...]: ...

    def describe(self, query: Sql, values: Values) -> list[tuple[str, DuckDBPyType]]: ...

    def fraction_done(self) -> float | None: ...

    def turn_to_load(self) -> AbstractContextManager[None]:
        """A transaction that no other load runs beside, unless the user's is open."""

    def reading(self, select: str) -> AbstractContextManager[str]:
        """A query by which it reads the rows of this one, which reads local files."""
