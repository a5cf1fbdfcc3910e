"""The one way in: SQL text to Arrow."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import fields
from itertools import islice, takewhile
from types import TracebackType
from typing import Any, Self

from basketry.db.database import Database
from basketry.engine.session import Session
from basketry.errors import Error, Interrupted, InvalidValue, LimitExceeded
from basketry.language.commands import SettingCommand, parse_explain, parse_setting_command
from basketry.language.script import Parameters, Statement, split_script
from basketry.language.spans import find_mines
from basketry.language.view_commands import parse_view_command, reads_rows
from basketry.query import Query
from basketry.result import Result
from basketry.runtime.memory_watch import tidy_up
from basketry.settings import Settings
from basketry.sqltext import Sql, compose, quote_name
from basketry.views.catalog import MiningView
from basketry.views.commands import run_view_command
from basketry.views.live import live_views, reworded
from basketry.views.reach import Reach
lazy from basketry.engine.batching import MAX_STATEMENTS, mine_ahead
lazy from basketry.engine.explain import explain
lazy from basketry.engine.statement import MiningStatement
lazy from basketry.loading.destination import Destination
lazy from basketry.loading.loader import Sources, load
lazy from basketry.loading.options import Options
lazy from basketry.loading.summary import LoadSummary


class Connection:
    """Runs one statement at a time; calls from several threads wait their turn."""

    def __init__(self, place: str | Database, read_only: bool, cluster: object = None) -> None:
        self._session = session = Session(place, read_only)
        try:
            if isinstance(cluster, str):
                session.settings = session.settings.changed("mine_cluster", cluster)
            elif cluster is not None:
                session.settings = Settings(mine_cluster=session.schedulers.adopt(cluster))
        except Error:
            session.close()
            raise
        self._database, self._threads = self._session.database, self._session.threads
        self._turn = threading.RLock()
        self._statements_run = 0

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
            self._session.close()

    def sql(self, text: str, params: Parameters = None) -> Result:
        """Run a statement or a script now, and return the last result."""
        with self._turn:
            return _last(self.stream(text, params))

    def batch(self, queries: Iterable[str | Query]) -> list[Result]:
        """Run them in order, as one script. Returns a result for each."""
        if isinstance(queries, str | Query) or not isinstance(queries, Iterable):
            raise InvalidValue("batch() takes a list of SQL texts or Query tuples.")
        scripts = [
            split_script(each.sql() if isinstance(each, Query) else each) for each in queries
        ]
        with self._turn:
            results = self._run_all([statement for script in scripts for statement in script])
            return [_last(islice(results, len(script))) for script in scripts]

    def stream(self, text: str, params: Parameters = None) -> Iterator[Result]:
        """Run a script as its results are asked for, one for each statement."""
        return self._run_all(split_script(text, params))

    def load(self, sources: Sources, table: str | None = None, **options: Any) -> LoadSummary:
        """Load files, or rows of another database. The options are those of `basketry load`."""
        if unknown := options.keys() - {field.name for field in fields(Options)}:
            raise InvalidValue(f"load() has no option {min(unknown)}.")
        with self._turn, self._session.working():
            self._threads.resume()
            self._statements_run += 1
            return load(sources, Options(table, **options), self._session, self._destination)

    def register(self, name: str, frame: object) -> None:
        """Let SQL read a pandas, Polars or Arrow table as `name`, without copying it."""
        with self._turn:
            self._statements_run += 1
            self._database.register(name, frame)

    def interrupt(self) -> None:
        """Cancel the running statement. Call it from another thread."""
        self._session.interrupt()

    def progress(self) -> tuple[str, float | None]:
        """The running statement's phase, and the part of it that is done if that is known."""
        return self._threads.progress.read()

    @property
    def _destination(self) -> Destination:
        return self._database

    def _run_all(self, statements: list[Statement]) -> Iterator[Result]:
        try:
            yield from self._results(statements)
            return
        except Error as error:
            failure = reworded(error)
        # Whoever keeps an error would keep the frames that it passed, and all the rows in them.
        failure.__context__ = None
        failure = failure.with_traceback(None)
        if isinstance(failure, LimitExceeded | Interrupted):
            tidy_up()
        raise failure

    def _results(self, statements: list[Statement]) -> Iterator[Result]:
        ahead: deque[MiningStatement | None] = deque()
        expected = None
        for position, statement in enumerate(statements):
            with self._turn, self._session.working():
                if position == 0:
                    self._threads.resume()
                if self._statements_run != expected:
                    ahead.clear()  # someone else may have written in between
                if not ahead and position + 1 < len(statements) and find_mines(statement.tokens):
                    following = statements[position : position + MAX_STATEMENTS]
                    if batchable := list(
                        takewhile(lambda each: not self._live_views(each), following)
                    ):
                        ahead += mine_ahead(batchable, self._session)
                expected = self._statements_run = self._statements_run + 1
                result = self._run(statement, ahead.popleft() if ahead else None)
            yield result

    def _run(self, statement: Statement, mining: MiningStatement | None) -> Result:
        if command := parse_setting_command(statement.tokens):
            return self._apply(command, statement)
        self._threads.progress.begin("Running", self._database.fraction_done)
        if view_command := parse_view_command(statement.tokens):
            return Result(None, run_view_command(view_command, statement, self._session))
        if mining or not (views := self._live_views(statement)):
            return self._run_query(statement, mining)
        with live_views(self._session, views) as live:
            result = self._run_query(statement, None)
        result.notices[:0] = live.notices
        return result

    def _live_views(self, statement: Statement) -> list[MiningView]:
        if not reads_rows(statement.tokens):
            return []
        views = Reach(self._session).named_in(statement.tokens, statement.values.values())
        return [view for view in views if not view.is_materialized]

    def _run_query(self, statement: Statement, mining: MiningStatement | None) -> Result:
        if not mining and not find_mines(statement.tokens):
            return Result(
                self._database.run(statement.tokens.sql, statement.values, self._session.recast)
            )
        # Imported here, because plain SQL needs neither numba nor sqlglot.
        if request := parse_explain(statement.tokens):
            return Result(*explain(request, statement.values, self._session))
        mining = mining or MiningStatement.of(statement, self._session)
        return Result(mining.run(), mining.notices)

    def _apply(self, command: SettingCommand, statement: Statement) -> Result:
        value = None
        if command.verb == "SET":
            select = compose("SELECT coalesce(({})::VARCHAR, 'NULL')", command.value)
            (value,) = self._database.row(select, statement.values)
        try:
            if command.verb == "SHOW":
                show = Sql(f"SELECT $value AS {quote_name(command.name)}")
                return Result(
                    self._database.run(
                        show, {"value": self._session.prepare_to_mine().shown(command.name)}
                    )
                )
            self._session.settings = self._session.settings.changed(command.name, value)
        except Error as error:
            error.location = statement.tokens.locate(statement.tokens.first + 1)
            raise
        return Result(None)


def _last(results: Iterable[Result]) -> Result:
    """With the notices of all."""
    result, notices = Result(None), []
    for result in results:
        notices += result.notices
    result.notices = notices
    return result
