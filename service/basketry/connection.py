"""The one way in: SQL text to Arrow."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import fields
from itertools import islice
from typing import Any, Self

from basketry.db.frames import for_duckdb
from basketry.engine.driver import Driver, run_script
from basketry.engine.session import Session
from basketry.errors import InvalidValue
from basketry.language.script import Parameters, split_script
from basketry.query import Query
from basketry.result import Result
from basketry.runtime.forks import require_own_process
lazy from basketry.loading.loader import load
lazy from basketry.loading.options import Options
lazy from basketry.loading.summary import LoadSummary


class Connection:
    """Runs one statement at a time; calls from several threads wait their turn."""

    def __init__(self, driver: Driver) -> None:
        self._driver, self._process = driver, os.getpid()

    @property
    def _session(self) -> Session:
        require_own_process(self._process)
        return self._driver.session

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._process == os.getpid():  # a forked child must leave it to its parent
            with self._session.turn:
                self._driver.close()

    def sql(self, text: str, params: Parameters = None) -> Result:
        """Run a statement or a script now, and return the last result."""
        with self._session.turn:
            return _last(self.stream(text, params))

    def batch(self, queries: Iterable[str | Query]) -> list[Result]:
        """Run them in order, as one script. Returns a result for each."""
        if isinstance(queries, str | Query) or not isinstance(queries, Iterable):
            raise InvalidValue("batch() takes a list of SQL texts or Query tuples.")
        scripts = [
            split_script(each.sql() if isinstance(each, Query) else each) for each in queries
        ]
        with self._session.turn:
            results = run_script(self._driver, [each for script in scripts for each in script])
            return [_last(islice(results, len(script))) for script in scripts]

    def stream(self, text: str, params: Parameters = None) -> Iterator[Result]:
        """Run a script as its results are asked for, one for each statement."""
        require_own_process(self._process)
        return run_script(self._driver, split_script(text, params))

    def load(self, sources: object, table: str | None = None, **options: Any) -> LoadSummary:
        """Load files, a database's rows, or data in memory, with `basketry load`'s options."""
        if unknown := options.keys() - {field.name for field in fields(Options)}:
            raise InvalidValue(f"load() has no option {min(unknown)}.")
        session = self._session
        with session.turn, session.working(), session.database.with_plain_arrow():
            session.threads.resume()
            session.calls += 1
            return load(sources, Options(table, **options), self._driver)

    def register(self, name: str, frame: object) -> None:
        """Let SQL read a pandas, Polars or Arrow table as `name`."""
        with self._session.turn:
            self._session.calls += 1
            self._driver.register(name, for_duckdb(frame))

    def interrupt(self) -> None:
        """Cancel the running statement. Call it from another thread."""
        self._session.interrupt()

    def progress(self) -> tuple[str, float | None]:
        """The running statement's phase, and the part of it that is done if that is known."""
        return self._session.threads.progress.read()


def _last(results: Iterable[Result]) -> Result:
    """With the notices of all."""
    result, notices = Result(None), []
    for result in results:
        notices += result.notices
    result.notices = notices
    return result
