"""Mines the live views that a statement reads, before it runs.

The SQL over their results goes into the variables that the views run. So it is DuckDB that
resolves every reference to them, however it is qualified or nested.
"""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial

from basketry.binding.outer_filters import NO_FILTER, OuterFilter, find_outer_filters
from basketry.db.database import Values
from basketry.db.marks import MARK
from basketry.engine.session import Session
from basketry.errors import Error, Interrupted, Invalidated, NotSupported
from basketry.language.script import Statement
from basketry.planning.dependencies import Name, Place, SearchPath, Trait
from basketry.sqltext import Sql, behind_barrier, compose, quote_name
from basketry.views.catalog import MiningView
from basketry.views.definitions import ViewQuery, prepare_query
from basketry.views.stored_forms import UNMINED, columns_of
from basketry.views.uses import in_order, views_among
lazy from basketry.engine.batch import Explanation
lazy from basketry.engine.batching import mine_together
lazy from basketry.engine.statement import MiningStatement


@contextmanager
def live_views(
    session: Session,
    views: Sequence[MiningView],
    explanation: Explanation | None = None,
    reader: Statement | None = None,
) -> Iterator[list[str]]:
    """Within it, the live ones among them can be read. It gives their notices.

    They may then lack the rows that the `reader` filters out.
    """
    if not views:
        yield []
        return
    with session.database.snapshot(), ExitStack() as cleanup:
        miner = _LiveViews(session, explanation, cleanup)
        try:
            miner.provide(views, reader)
            if explanation and miner.failures:
                raise next(iter(miner.failures.values()))
            yield [] if session.is_guest else miner.notices  # they may tell of hidden rows
        except Error as error:
            # A view that could not be mined gives its refusal, in place of the reason.
            refusal = UNMINED.search(error.message)
            raise (miner.failures.get(refusal[1], error) if refusal else error) from None


def reworded(error: Error) -> Error:
    """A view's own refusal is meant for plain DuckDB. This is what it means in Basketry."""
    if not UNMINED.search(error.message):
        return error
    return NotSupported(
        "A live view cannot be read through PREPARE, through computed SQL text, or by itself.",
        hint="Name the view in the statement, or materialize it.",
    )


def query_of(view: MiningView, session: Session) -> ViewQuery:
    with naming(view):
        return prepare_query(view.name, session.catalog.definition(view), session.analyzer)


def mine_views(
    queries: dict[MiningView, ViewQuery],
    session: Session,
    explanation: Explanation | None = None,
    filters: Mapping[int | Name, OuterFilter] | None = None,
    values: Values | None = None,
) -> Generator[tuple[MiningView, MiningStatement]]:
    """Those with one search path are one batch. Each is to be resolved as it is given.

    `values` are for the parameters in the `filters` around them.
    """

    def begin(view: MiningView) -> MiningStatement:
        outer = (filters or {}).get(view.name, NO_FILTER)
        return MiningStatement.of(
            Statement(queries[view].tokens, values or {}), session, explanation, outer
        )

    by_path: dict[SearchPath, list[MiningView]] = {}
    for view, query in queries.items():
        by_path.setdefault(query.path, []).append(view)
    for path, views in by_path.items():
        with session.namespace.searching(path):
            try:
                ahead = mine_together(
                    [partial(begin, each) for each in views], session, explanation
                )
            except Error as error:  # it has ended the transaction, so none can be tried alone
                text = error.location and error.location.text
                causes = [view for view in views if queries[view].tokens.source.text == text]
                with naming(*causes or views):
                    raise
            for view, run in zip(views, ahead, strict=True):
                with naming(view):
                    begun = run or begin(view)
                yield view, begun


@contextmanager
def naming(*views: MiningView) -> Iterator[None]:
    try:
        yield
    except Interrupted, Invalidated:
        raise
    except Error as error:
        message = f"In the view {' or '.join(view.name.name for view in views)}: {error.message}"
        raise type(error)(
            message, at=error.location, hint=error.hint, sqlstate=error.sqlstate
        ) from None


class _LiveViews:
    def __init__(
        self, session: Session, explanation: Explanation | None, cleanup: ExitStack
    ) -> None:
        self._session, self._explanation, self._cleanup = session, explanation, cleanup
        self.failures: dict[str, Error] = {}  # by id; raised only if the view is really read
        self.notices: list[str] = []

    def provide(self, views: Sequence[MiningView], reader: Statement | None) -> None:
        """Make the live ones readable, and first those that they read."""
        session, queries, sources, pending = self._session, {}, {}, list(views)
        for view in pending:
            if not (view.is_materialized or view in queries or view.id in self.failures):
                with self._deferring(view):
                    queries[view] = query_of(view, session)
                    sources[view] = set(views_among(queries[view].dependencies, session.catalog))
                    pending += sources[view]
        values, filters = reader.values if reader else {}, {}
        if reader and not unsure_of(queries):
            filters = find_outer_filters(reader.tokens, session.analyzer, values, NO_FILTER)
        for source in (source for each in sources.values() for source in each):
            filters.pop(source.name, None)  # another view needs all its rows
        for ready in in_order(sources, unsure_of(queries)):
            chosen = {view: queries[view] for view in ready}
            with closing(mine_views(chosen, session, self._explanation, filters, values)) as runs:
                for view, run in runs:
                    with self._deferring(view), naming(view):
                        self._set_variable(view, queries[view], run.resolve(self._cleanup))
                        self.notices += run.notices

    def _set_variable(self, view: MiningView, query: ViewQuery, select: Sql) -> None:
        database, variable = self._session.database, quote_name(MARK + view.id)
        if query.qualified:
            names = ", ".join(quote_name(name) for name, _ in columns_of(select, database, query))
            select = compose("FROM ({}) AS named({})", select, names)
        # DuckDB would look up the names in its macros beside the view, whatever our search path.
        is_away = query.path[0] != Place(view.name.database, view.name.schema)
        references = query.dependencies.references
        if (
            is_away
            and view.name.database != "temp"
            and any(each.offset is None for each in references)
        ):
            table = f"temp.{quote_name(f'MINE view {next(self._session.numbers)}')}"
            self._cleanup.enter_context(database.stored(table, select, {}))
            select = Sql(f"FROM {table}")
        if self._session.is_guest:
            select = behind_barrier(select)
        database.rows(Sql(f"SET VARIABLE {variable} = $sql"), {"sql": select.text})
        self._cleanup.callback(database.clean_up, f"RESET VARIABLE {variable}")

    @contextmanager
    def _deferring(self, view: MiningView) -> Iterator[None]:
        try:
            yield
        except Error as error:
            if isinstance(error, Interrupted) or self._session.database.is_aborted():
                raise
            refusal = UNMINED.search(error.message)
            self.failures[view.id] = self.failures.get(refusal[1], error) if refusal else error


def unsure_of(queries: dict[MiningView, ViewQuery]) -> set[MiningView]:
    return {view for view, query in queries.items() if query.dependencies.has(Trait.UNKNOWN_TABLES)}
