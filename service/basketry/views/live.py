"""A live view is a DuckDB view that runs whatever query a variable holds.

Before a statement, Basketry mines the live views that it may read and puts the SQL over their
results in those variables. So DuckDB resolves every reference, however it is qualified or nested.
Without the variable, as in plain DuckDB, the view has the right columns and raises an error.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import groupby

from basketry.engine.session import Session
from basketry.errors import Error, Interrupted, NotSupported
from basketry.language.script import Statement
from basketry.language.tokens import Tokens
from basketry.sqltext import Sql, quote_name, quote_text
from basketry.views.catalog import MiningView
from basketry.views.marks import MARK
from basketry.views.reach import Reach
lazy from basketry.engine.batching import mine_together  # plain SQL needs no numba
lazy from basketry.engine.statement import MiningStatement

_UNMINED = re.compile(r"^This is a live Basketry view.*\(id ([0-9a-f]{32})\)", re.DOTALL)


def view_body(view_id: str, columns: Sequence[tuple[str, object]]) -> str:
    message = (
        "This is a live Basketry view: it mines when it is read, which only Basketry can do. "
        "Open the database with Basketry and name the view in the query, "
        f"or materialize it (id {view_id})."
    )
    # No column may be a constant, or a filter on it could be folded into an empty answer.
    typed = ", ".join(f"error(live.reason)::{kind} AS {quote_name(name)}" for name, kind in columns)
    refusal = (
        f"SELECT {typed} FROM (SELECT {quote_text(message)}) AS live(reason) "
        "WHERE error(live.reason)"
    )
    return f"FROM query(coalesce(getvariable('{MARK}{view_id}'), {quote_text(refusal)}))"


class LiveViews:
    """Mines views on behalf of one statement."""

    def __init__(self, session: Session, cleanup: ExitStack) -> None:
        self._session, self._cleanup = session, cleanup
        self.reach = Reach(session)
        self.failures: dict[str, Error] = {}  # by id; raised only if the view is really read
        self.notices: list[str] = []

    def provide(self, views: Sequence[MiningView]) -> None:
        """Make the live ones readable, and first those that they read."""
        queries, met, pending = {}, set(), list(views)
        while pending:
            view = pending.pop(0)
            if not view.is_materialized and view not in met:
                met.add(view)
                with self._deferring(view):
                    queries[view] = self.reach.definition(view)
                    pending += self.reach.views(view)
        reads = {view: set(self.reach.views(view)) for view in queries}
        for level in in_levels(reads, lambda view: set(self.reach.surely(view))):
            for _, neighbours in groupby(level, key=lambda view: (view.database, view.schema)):
                self._mine({view: queries[view] for view in neighbours})

    def _mine(self, queries: dict[MiningView, Tokens]) -> None:
        first = next(iter(queries))
        with self._session.catalog.looking_from(first.database, first.schema):
            prepared = prepare(list(queries.values()), self._session)
            for view, run in zip(queries, prepared, strict=True):
                with self._deferring(view):
                    variable = quote_name(MARK + view.id)
                    select = run.resolve(self._cleanup)
                    self.notices += run.notices
                    self._session.database.rows(
                        Sql(f"SET VARIABLE {variable} = $sql"), {"sql": select.text}
                    )
                    self._cleanup.callback(
                        self._session.database.clean_up, f"RESET VARIABLE {variable}"
                    )

    @contextmanager
    def naming(self, view: MiningView) -> Iterator[None]:
        try:
            yield
        except Interrupted:
            raise
        except Error as error:
            cause = self.explained(error)
            message = f"In the view {view.name}: {cause.message}"
            raise type(cause)(
                message, at=cause.location, hint=cause.hint, sqlstate=cause.sqlstate
            ) from None

    @contextmanager
    def _deferring(self, view: MiningView) -> Iterator[None]:
        try:
            with self.naming(view):
                yield
        except Error as error:
            if isinstance(error, Interrupted) or self._session.database.is_aborted():
                raise
            self.failures[view.id] = error

    def explained(self, error: Error) -> Error:
        """The reason why a view could not be mined, in place of the refusal that it then gives."""
        refusal = _UNMINED.match(error.message)
        return self.failures.get(refusal[1], error) if refusal else error


def reworded(error: Error) -> Error:
    """A view's own refusal is meant for plain DuckDB. This is what it means in Basketry."""
    if not _UNMINED.match(error.message):
        return error
    return NotSupported(
        "A live view cannot be read through PREPARE, through computed SQL text, or by itself.",
        hint="Name the view in the statement, or materialize it.",
    )


@contextmanager
def live_views(session: Session, views: Sequence[MiningView]) -> Iterator[LiveViews]:
    with session.database.snapshot(), ExitStack() as cleanup:
        live = LiveViews(session, cleanup)
        try:
            live.provide(views)
            yield live
        except Error as error:
            raise live.explained(error) from None


def in_levels(
    reads: dict[MiningView, set[MiningView]], surely: Callable[[MiningView], set[MiningView]]
) -> Iterator[list[MiningView]]:
    """Each view after those that it may read; in a circle, after those that it surely does."""
    waiting = dict(reads)

    def free(sources: Callable[[MiningView], set[MiningView]]) -> list[MiningView]:
        return [view for view in waiting if waiting.keys().isdisjoint(sources(view) - {view})]

    while waiting:
        level = free(reads.__getitem__) or (free(surely) or list(waiting))[:1]
        yield level
        for view in level:
            del waiting[view]


def prepare(queries: list[Tokens], session: Session) -> list[MiningStatement]:
    """Mine the queries as one batch, as far as they allow. Each is then ready to `resolve`."""
    statements = [Statement(query, {}) for query in queries]
    ahead = mine_together(statements, session)
    return [
        run or MiningStatement.of(statement, session)
        for statement, run in zip(statements, ahead, strict=True)
    ]
