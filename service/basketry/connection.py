"""The one way in: SQL text to Arrow."""

import os
import threading
from collections.abc import Iterator
from importlib.resources import as_file, files
from types import TracebackType
from typing import Self

from basketry.errors import Error, InvalidValue, LimitExceeded
from basketry.language.commands import SettingCommand, parse_setting_command
from basketry.language.script import Parameters, Statement, split_script
from basketry.language.spans import find_mines
from basketry.language.tokens import tokenize
from basketry.mining.workers import Workers
from basketry.result import Result
from basketry.settings import Settings
from basketry.sqltext import Sql, compose, quote_name
from basketry.store.database import Database


def connect(
    path: str | os.PathLike[str] | None = None, *, read_only: bool = False, sample: bool = False
) -> "Connection":
    """Open a DuckDB file, or without a path a database in memory.

    With `sample`, that database holds the synthetic shop as the table `sales`.
    """
    if sample and path is not None:
        raise InvalidValue("The sample shop opens in memory, so it takes no database file.")
    connection = Connection(os.fspath(path or ":memory:"), read_only)
    if sample:
        with as_file(files("basketry.sample_db") / "sales.parquet") as sales:
            connection.sql("CREATE TABLE sales AS FROM read_parquet(?)", [str(sales)])
    return connection


class Connection:
    """Runs one statement at a time; calls from several threads wait their turn."""

    def __init__(self, path: str, read_only: bool) -> None:
        self._workers = Workers()
        self._database = Database(path, read_only, self._workers.check)
        self._settings = Settings()
        self._turn = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()

    def close(self) -> None:
        with self._turn:
            self._workers.close()
            self._database.close()

    def sql(self, text: str, params: Parameters = None) -> Result:
        """Run a statement or a script now, and return the last result."""
        result, notices = Result(None), []
        for result in self.stream(text, params):
            notices += result.notices
        result.notices = notices
        return result

    def stream(self, text: str, params: Parameters = None) -> Iterator[Result]:
        """Run a script as its results are asked for, one for each statement."""
        if not isinstance(text, str):
            raise InvalidValue(f"SQL must be text, not {type(text).__name__}.")
        with self._turn:
            self._workers.resume()
            for statement in split_script(text, params):
                try:
                    yield self._run(statement)
                except MemoryError:
                    hint = "Raise the floor, or add a limit such as size <= 3 to HAVING."
                    raise LimitExceeded("Out of memory.", hint=hint, sqlstate="53200") from None

    def register(self, name: str, frame: object) -> None:
        """Let SQL read a pandas, Polars or Arrow table as `name`, without copying it."""
        with self._turn:
            self._database.register(name, frame)

    def interrupt(self) -> None:
        """Cancel the running statement. Call it from another thread."""
        self._workers.interrupt()
        self._database.interrupt()

    def _run(self, statement: Statement) -> Result:
        if command := parse_setting_command(statement.tokens):
            return self._apply(command, statement)
        if not find_mines(statement.tokens):
            return Result(self._database.run(statement.tokens.sql, statement.values))
        from basketry.runner import Runner  # plain SQL needs neither numba nor sqlglot

        self._workers.resize(self._database.setting("threads"))
        alone = Statement(tokenize(statement.tokens.sql), statement.values)
        runner = Runner(alone, self._database, self._settings, self._workers)
        return Result(runner.run(), tuple(runner.notices))

    def _apply(self, command: SettingCommand, statement: Statement) -> Result:
        value = None
        if command.verb == "SET":
            select = compose("SELECT coalesce(({})::VARCHAR, 'NULL')", command.value)
            (value,) = self._database.row(select, statement.values)
        try:
            if command.verb == "SHOW":
                show = Sql(f"SELECT $value AS {quote_name(command.name)}")
                return Result(
                    self._database.run(show, {"value": self._settings.shown(command.name)})
                )
            self._settings = self._settings.changed(command.name, value)
        except Error as error:
            error.location = statement.tokens.locate(statement.tokens.first + 1)
            raise
        return Result(None)
