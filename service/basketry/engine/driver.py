"""Runs statements in turn, each by the route that it needs."""

from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from itertools import takewhile
from typing import Protocol

from basketry.db.destination import Destination
from basketry.engine.live_views import live_views, reworded
from basketry.engine.session import Session
from basketry.engine.view_listing import listing_views, lists_views
from basketry.engine.view_statements import run_view_command
from basketry.errors import Error, Interrupted, LimitExceeded
from basketry.language.clauses import hint_for_percentage
from basketry.language.commands import SettingCommand, parse_explain, parse_setting_command
from basketry.language.grant_commands import parse_grant_command
from basketry.language.script import Statement
from basketry.language.spans import find_mines
from basketry.language.statements import ENDS_TRANSACTION
from basketry.language.view_commands import parse_view_command
from basketry.result import Result
from basketry.runtime.memory_watch import tidy_up
from basketry.sqltext import Sql, compose, quote_name
from basketry.views.grants import following_grants, run_grant_command
from basketry.views.load_record import Load, kept_true, record
from basketry.views.uses import live_views_in, refuse_changes

# Plain SQL needs neither numba nor sqlglot, which these bring.
lazy from basketry.engine.batching import MAX_STATEMENTS, mine_ahead
lazy from basketry.engine.explain import explain
lazy from basketry.engine.statement import MiningStatement


class Driver(Protocol):
    """Runs a session's statements: here, or on a server."""

    @property
    def session(self) -> Session: ...

    @property
    def destination(self) -> Destination: ...

    def results(self, statements: list[Statement]) -> Iterator[Result]: ...

    def register(self, name: str, frame: object) -> None: ...

    def record_load(self, load: Load) -> None: ...

    def close(self) -> None: ...


def run_script(driver: Driver, statements: list[Statement]) -> Iterator[Result]:
    """Each statement runs when its result is asked for."""
    try:
        yield from driver.results(statements)
        return
    except Error as error:
        failure = reworded(error)
        failure.hint = failure.hint or hint_for_percentage(failure)
    # Whoever keeps an error would keep the frames that it passed, and all the rows in them.
    failure.__context__ = None
    failure = failure.with_traceback(None)
    if isinstance(failure, LimitExceeded | Interrupted):
        tidy_up()
    raise failure


@dataclass(frozen=True)
class LocalDriver:
    session: Session

    @property
    def destination(self) -> Destination:
        return self.session.database

    def register(self, name: str, frame: object) -> None:
        self.session.database.register(name, frame)
        self.session.database.changes.note("names", "views")

    def record_load(self, load: Load) -> None:
        record(load, self.session.catalog)

    def close(self) -> None:
        self.session.close()

    def results(self, statements: list[Statement]) -> Iterator[Result]:
        session, expected = self.session, None
        ahead: deque[MiningStatement | None] = deque()
        for position, statement in enumerate(statements):
            with session.turn, session.working():
                if position == 0:
                    session.threads.resume()
                if session.calls != expected:
                    ahead.clear()  # someone else may have written in between
                if not ahead and position + 1 < len(statements) and find_mines(statement.tokens):
                    following = statements[position : position + MAX_STATEMENTS]
                    ahead += mine_ahead(
                        list(takewhile(self._reads_no_live_view, following)), session
                    )
                expected = session.calls = session.calls + 1
                with (
                    kept_true(statement, session.catalog),
                    following_grants(statement.tokens, session.catalog),
                    self._hidden_writes(statement),
                ):
                    result = self._run(statement, ahead.popleft() if ahead else None)
            yield result

    def _hidden_writes(self, statement: Statement) -> AbstractContextManager[None]:
        """The database sees only a statement's own words, not those of its views and macros."""
        writes, tokens = self.session.database.writes, statement.tokens
        if not writes.clock.is_watched or tokens.key(tokens.first) in ENDS_TRANSACTION:
            return nullcontext()
        may_write = self.session.analyzer.may_write_unseen(tokens.sql.text, statement.values)
        return writes.unseen() if may_write else nullcontext()

    def _reads_no_live_view(self, statement: Statement) -> bool:
        """Nor their list. Either is made ready only in the statement's own turn."""
        return not (
            live_views_in(statement, self.session.catalog, self.session.analyzer)
            or lists_views(statement, self.session)
        )

    def _run(self, statement: Statement, mined_ahead: MiningStatement | None) -> Result:
        session, tokens = self.session, statement.tokens
        if command := parse_setting_command(tokens):
            return self._apply(command, statement)
        session.threads.progress.begin("Running", session.database.fraction_done)
        if tokens.key(tokens.first) in ENDS_TRANSACTION:  # a failed one would refuse any look-up
            return Result(session.database.run(tokens.sql, {}))
        if view_command := parse_view_command(tokens):
            return Result(None, run_view_command(view_command, statement, session))
        if grant_command := parse_grant_command(tokens):
            run_grant_command(grant_command, session.catalog)
            return Result(None)
        with listing_views(statement, session):
            return self._run_query(statement, mined_ahead)

    def _run_query(self, statement: Statement, mined_ahead: MiningStatement | None) -> Result:
        session, tokens = self.session, statement.tokens
        refuse_changes(statement, session.catalog, session.analyzer)
        views = [] if mined_ahead else live_views_in(statement, session.catalog, session.analyzer)
        has_mine = bool(mined_ahead or find_mines(tokens))
        if (views or has_mine) and (request := parse_explain(tokens)):
            return Result(*explain(request, statement.values, views, session))
        with live_views(session, views, reader=statement) as notices:
            if not has_mine:
                rows = session.database.run(tokens.sql, statement.values, session.host.recast)
                return Result(rows, notices)
            mining = mined_ahead or MiningStatement.of(statement, session)
            return Result(mining.run(), notices + mining.notices)

    def _apply(self, command: SettingCommand, statement: Statement) -> Result:
        session, value = self.session, None
        if command.verb == "SET":
            select = compose("SELECT coalesce(({})::VARCHAR, 'NULL')", command.value)
            (value,) = session.database.row(select, statement.values)
        try:
            if command.verb == "SHOW":
                show = Sql(f"SELECT $value AS {quote_name(command.name)}")
                shown = session.prepare_to_mine().shown(command.name)
                return Result(session.database.run(show, {"value": shown}))
            session.change_setting(command.name, value)
        except Error as error:
            error.location = statement.tokens.locate(statement.tokens.first + 1)
            raise
        return Result(None)
