"""A served database, as the destination of a load. Files are read on this side."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import duckdb
from duckdb.sqltypes import DuckDBPyType

from basketry.db.arrays import safe_for_arrow
from basketry.db.database import BATCH_ROWS, Database, Values
from basketry.errors import Error
from basketry.language.script import Statement, find_parameters, split_script
from basketry.remote.link import Link
from basketry.result import Result
from basketry.sqltext import Sql, compose, quote_name, quote_text


class RemoteDatabase:
    def __init__(self, link: Link, local: Database) -> None:
        self._link, self._local = link, local

    def rows(self, query: Sql, values: Values) -> list[tuple[Any, ...]]:
        result = self._run(query, values)
        return result.fetchall() if result.columns else [(result.rows.affected,)]

    def row(self, query: Sql, values: Values) -> tuple[Any, ...]:
        return self.rows(query, values)[0]

    def describe(self, query: Sql, values: Values) -> list[tuple[str, DuckDBPyType]]:
        listed = self.rows(compose("DESCRIBE {}", query), values)
        return [(name, duckdb.sqltype(kind)) for name, kind, *_ in listed]

    def fraction_done(self) -> None:
        return None

    @contextmanager
    def turn_to_load(self) -> Iterator[None]:
        if self._link.in_transaction:
            yield
            return
        try:
            list(self._link.run(Sql("BEGIN; LOCK")))
            yield
        except BaseException:
            with suppress(Error):
                self._run(Sql("ROLLBACK"), {})
            raise
        self._run(Sql("COMMIT"), {})

    @contextmanager
    def reading(self, select: str) -> Iterator[str]:
        name = "MINE incoming rows"
        try:
            self.copy(select, name)
            yield f"FROM temp.{quote_name(name)}"
        finally:
            with suppress(Error):
                self._run(Sql(f"DROP TABLE IF EXISTS temp.{quote_name(name)}"), {})

    def copy(self, select: str, name: str) -> None:
        """Put a local query's rows into a temporary table on the server."""
        columns = [
            (quote_name(column), str(kind).replace('"NULL"', "INTEGER"))
            for column, kind in self._local.describe(Sql(select), {})
        ]
        listed = ", ".join(f"{column} {kind}" for column, kind in columns)
        self._run(Sql(f"CREATE OR REPLACE TEMP TABLE {quote_name(name)} ({listed})"), {})
        entries = ", ".join(safe_for_arrow(*column) for column in columns)
        safe = Sql(f"SELECT {entries} FROM ({select})")
        with closing(self._local.batches(safe, {}, BATCH_ROWS)) as batches:
            self._link.upload(f"temp.{quote_name(name)}", batches)

    def with_values(self, statement: Statement) -> Sql:
        """The statement, with literals in place of its parameters."""
        tokens, edits = statement.tokens, []
        for index, name in find_parameters(tokens):
            value = statement.values[name]
            is_bare = tokens.has(index - 2, "UP", "TO") and isinstance(value, int)  # as it must be
            literal = Sql(f" {value if is_bare else self._literal(value)} ")
            edits.append((*tokens.between(index, index + 2).span, literal))
        return tokens.edited(edits)

    def _literal(self, value: object) -> str:
        if value is None or isinstance(value, str):
            return "NULL" if value is None else quote_text(value)
        text, kind = self._local.row(
            Sql("SELECT $value::VARCHAR, typeof($value)"), {"value": value}
        )
        if text is None or re.fullmatch(r'"NULL"(\[\])+', kind):
            return str(text or "NULL")
        kind = kind.replace('"NULL"', "INTEGER")
        return f"CAST({quote_text(text)} AS {kind})"

    def _run(self, query: Sql, values: Values) -> Result:
        (statement,) = split_script(query, values)
        (result,) = self._link.run(self.with_values(statement))
        return result
