"""Runs one statement: mines its MINEs as a batch, then lets DuckDB run the SQL around them."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from basketry.binding.binder import bind
from basketry.binding.columns import BoundQuery, Known
from basketry.cluster.visit import mining_backend
from basketry.db.database import Values
from basketry.db.rows import Rows
from basketry.engine.session import Session
from basketry.engine.splicing import DuckDBFilter, finished_rows, is_finished, splice_sql
from basketry.errors import LimitExceeded, NotSupported
from basketry.execution.batch import Batch
from basketry.execution.profile import Profile
from basketry.execution.result_builder import PatternTable
from basketry.language.script import MAX_NESTING, Statement
from basketry.language.spans import MineSpan, find_mines, find_random_table
from basketry.language.tokens import Tokens, tokenize
from basketry.language.where import with_where_parts
from basketry.sqltext import Sql, quote_name

MAX_MINES, MAX_TOKENS = 10_000, 1_000_000  # in one statement

_STORED_KINDS = ("MACRO", "FUNCTION", "TRIGGER")


@dataclass
class MiningStatement:
    """A MINE that reads another waits for a later round. `bind_round`, mine, `run`."""

    session: Session
    tokens: Tokens
    values: Values
    notices: list[str] = field(default_factory=list)
    rounds: list[tuple[list[BoundQuery], Profile]] = field(default_factory=list)
    splices: list[tuple[str, str]] = field(default_factory=list)  # and what each replaced
    ready: list[tuple[MineSpan, BoundQuery]] = field(default_factory=list)
    mined_ahead: list[PatternTable] | None = None
    only_binds: bool = False  # as for DESCRIBE

    @classmethod
    def of(cls, statement: Statement, session: Session) -> MiningStatement:
        _refuse_huge(statement.tokens)
        tokens = tokenize(statement.tokens.sql)
        _refuse_stored_mine(tokens)
        return cls(session, tokens, statement.values, only_binds=tokens.starts_with("DESCRIBE"))

    def bind_round(self, known: Known | None = None) -> list[BoundQuery]:
        spans = find_mines(self.tokens)
        if len(spans) > MAX_MINES:
            raise LimitExceeded(f"A statement can hold at most {MAX_MINES:,} MINEs.")
        self.ready = [
            (span, bind(span, self.session, self.values, known)) for span in spans if span.is_ready
        ]
        return [bound for _, bound in self.ready]

    def run(self, explains: bool = False, plan_only: bool = False) -> Rows | None:
        database = self.session.database
        if self.mined_ahead and self._is_bare():
            return self._bare_rows(self.mined_ahead[0])
        with database.snapshot(), ExitStack() as cleanup:
            for results in self._rounds(cleanup, explains, plan_only):
                if results[0] and self._is_bare():
                    return self._bare_rows(results[0])
                if plan_only and len(self.ready) == len(find_mines(self.tokens)):
                    return None
            self.session.threads.progress.begin("Finishing", database.fraction_done)
            rows = database.run(self.tokens.source, self.values, self.session.recast)
            return _without_internal_names(rows)

    def resolve(self, cleanup: ExitStack) -> Sql:
        """The statement without MINEs, over their results. Those last until `cleanup` closes."""
        for _ in self._rounds(cleanup, False, False):
            pass
        return self.tokens.source

    def as_written(self, text: str) -> str:
        """A part of the statement, with the MINEs that it held before they were run."""
        for select, mine in reversed(self.splices):
            text = text.replace(select, mine)
        return text

    def _rounds(
        self, cleanup: ExitStack, explains: bool, plan_only: bool
    ) -> Iterator[Sequence[PatternTable | None]]:
        """Yields each round's results, and then splices them in."""
        for _ in range(MAX_NESTING + 1):
            if not find_mines(self.tokens):
                return
            self._draw_random_tables(cleanup)
            results = self._mine_round(explains, plan_only)
            yield results
            self._splice(results, cleanup)
        raise LimitExceeded(f"MINEs read each other more than {MAX_NESTING} deep.")

    def _draw_random_tables(self, cleanup: ExitStack) -> None:
        """As in any SELECT, all who read a common table must see the same draw of it."""
        while not self.only_binds and (
            found := find_random_table(self.tokens, self.session.definitions)
        ):
            body, rows = found
            name = f"temp.{quote_name(f'MINE draw {next(self.session.numbers)}')}"
            cleanup.enter_context(self.session.database.stored(name, rows, self.values))
            self.tokens = tokenize(self.tokens.source.replace([(*body.span, Sql(f"FROM {name}"))]))

    def _mine_round(self, explains: bool, plan_only: bool) -> Sequence[PatternTable | None]:
        if self.mined_ahead:
            results, self.mined_ahead = self.mined_ahead, None
            return results
        queries = self.bind_round()
        if self.only_binds:
            return [None] * len(queries)
        self.rounds.append((queries, Profile(explains)))
        return mine_batch(queries, self.values, self.session, self.rounds[-1][1], plan_only)

    def _is_bare(self) -> bool:
        span, bound = self.ready[0]
        return len(span.tokens) == len(self.tokens) and is_finished(bound)

    def _bare_rows(self, patterns: PatternTable) -> Rows:
        self.notices += patterns.notices
        return finished_rows(self.ready[0][1], patterns)

    def _splice(self, results: Sequence[PatternTable | None], views: ExitStack) -> None:
        edits = []
        for (span, bound), patterns in zip(self.ready, results, strict=True):
            name = f"MINE result {next(self.session.numbers)}"
            if patterns:
                views.enter_context(self.session.database.registered(name, patterns.table))
                self.notices += patterns.notices
            select = splice_sql(bound, (name, patterns) if patterns else None)
            edits.append((*span.tokens.span, select))
            self.splices.append((select.text, span.tokens.sql.text))
        self.tokens = tokenize(self.tokens.source.replace(edits))


def mine_batch(
    queries: list[BoundQuery],
    values: Values,
    session: Session,
    profile: Profile,
    plan_only: bool = False,
) -> list[PatternTable]:
    if len({bound.query.where for bound in queries}) > 1:
        queries = [replace(bound, query=with_where_parts(bound.query)) for bound in queries]
    settings, residual_filter = session.prepare_to_mine(), DuckDBFilter(session.database, values)
    with session.admit(settings.memory_bytes), mining_backend(session, profile) as backend:
        batch = Batch(
            session.database, values, settings, session.threads, residual_filter, profile, backend
        )
        return batch.run(queries, plan_only)


def _without_internal_names(rows: Rows) -> Rows:
    """DuckDB names a column without an alias after its expression, stand-ins included."""
    names = ["mine" if '"MINE result ' in name else name for name in rows.table.column_names]
    return replace(rows, table=rows.table.rename_columns(names))


def _refuse_huge(statement: Tokens) -> None:
    """The time that DuckDB takes to bind a statement grows faster than its size or depth."""
    if len(statement) > MAX_TOKENS:
        raise LimitExceeded(f"A statement with a MINE can have {MAX_TOKENS:,} words and signs.")
    closers = statement.closers
    if len(closers) <= MAX_NESTING:
        return
    done = 0
    for mine in (span.tokens for span in find_mines(statement) if span.tokens.first >= done):
        done, unclosed = mine.last, list[int]()
        for index in filter(closers.__contains__, mine.indices()):
            unclosed = [end for end in unclosed if end > index] + [closers[index]]
            if len(unclosed) > MAX_NESTING:
                message = f"Brackets in a MINE can nest at most {MAX_NESTING} deep."
                raise LimitExceeded(message, at=mine.locate(index))


def _refuse_stored_mine(statement: Tokens) -> None:
    head = [statement.key(index) for index in statement.indices()[:6]]
    kind = next((key for key in head if key in (*_STORED_KINDS, "TABLE")), None)
    if head[0] == "PREPARE" or (head[0] == "CREATE" and kind in _STORED_KINDS):
        raise NotSupported(
            f"A MINE cannot be stored in a {(kind or 'prepared statement').lower()}.",
            at=find_mines(statement)[0].tokens.locate(),
            hint="Keep its result with CREATE TABLE ... AS MINE, or run it with parameters.",
        )
