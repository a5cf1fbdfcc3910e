"""Runs one statement: mines its MINEs as a batch, then lets DuckDB run the SQL around them."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import count

from basketry.binding.columns import Known
from basketry.binding.common_tables import CommonTables
from basketry.binding.outer_filters import NO_FILTER, OuterFilter, find_outer_filters
from basketry.db.database import Values
from basketry.db.rows import Rows
from basketry.engine.batch import Explanation, mine_batch
from basketry.engine.session import Session
from basketry.engine.splicing import finished_rows
from basketry.errors import LimitExceeded, NotSupported
from basketry.execution.result_builder import PatternTable
from basketry.language.script import MAX_NESTING, Statement
from basketry.language.spans import find_mines
from basketry.language.splicing import MinedView, is_finished, splice_sql
from basketry.language.statements import read_head
from basketry.language.tokens import Tokens, tokenize
from basketry.planning.bound_query import BoundQuery
from basketry.reuse.bindings import bind_once
from basketry.sqltext import Sql, quote_name

MAX_MINES, MAX_TOKENS = 10_000, 1_000_000  # in one statement

_STORED_KINDS = ("MACRO", "FUNCTION", "TRIGGER")
_UNUSED = Sql("SELECT error('A MINE that seemed unused was read after all.')")


@dataclass
class MiningStatement:
    """Its MINEs give way to their results in rounds: one that reads another waits for the next."""

    session: Session
    tokens: Tokens
    values: Values
    explanation: Explanation | None = None
    only_binds: bool = False  # as for DESCRIBE
    outer: OuterFilter = NO_FILTER  # of a view: what its reader asks
    notices: list[str] = field(default_factory=list)
    ready: list[tuple[Tokens, BoundQuery]] = field(default_factory=list)  # this round's MINEs
    mined_ahead: list[PatternTable | None] | None = None  # their results, from a batch

    @classmethod
    def of(
        cls,
        statement: Statement,
        session: Session,
        explanation: Explanation | None = None,
        outer: OuterFilter = NO_FILTER,
    ) -> MiningStatement:
        _refuse_huge(statement.tokens)
        _refuse_stored_mine(statement.tokens)
        tokens = statement.tokens
        if len(tokens) < len(tokens.all):  # hints must not look at other statements
            tokens = tokenize(tokens.sql)
        return cls(
            session, tokens, statement.values, explanation, tokens.starts_with("DESCRIBE"), outer
        )

    def run(self) -> Rows | None:
        """None if it is only planned."""
        database = self.session.database
        if self.mined_ahead and (patterns := self.mined_ahead[0]) and self._is_bare():
            return self._bare_rows(patterns)
        with database.snapshot(), ExitStack() as cleanup:
            for depth in count():
                if not (results := self._mine_round(depth, cleanup)):
                    break
                if results[0] and self._is_bare():
                    return self._bare_rows(results[0])
                self._splice(results, cleanup)
            if self.explanation and not self.explanation.analyzes:
                return None
            self.session.threads.progress.begin("Finishing", database.fraction_done)
            rows = database.run(self.tokens.sql, self.values, self.session.host.recast)
            return _without_internal_names(rows)

    def resolve(self, cleanup: ExitStack) -> Sql:
        """The statement without MINEs, over their results. Those last until `cleanup` closes."""
        for depth in count():
            if not (results := self._mine_round(depth, cleanup)):
                break
            self._splice(results, cleanup)
        return self.tokens.sql

    def common_tables(self) -> CommonTables:
        """It first drops the MINEs that nothing reads, as DuckDB does with a common table."""
        tables = CommonTables(self.tokens, self.session.analyzer, self.values)
        if len(tables.mines) > MAX_MINES:
            raise LimitExceeded(f"A statement can hold at most {MAX_MINES:,} MINEs.")
        if not (unused := tables.unused_mines()):
            return tables
        self.tokens = tokenize(self.tokens.edited((*mine.span, _UNUSED) for mine in unused))
        return CommonTables(self.tokens, self.session.analyzer, self.values)

    def bind_round(self, tables: CommonTables, known: Known | None) -> list[BoundQuery]:
        database, analyzer, values = self.session.database, self.session.analyzer, self.values
        self.ready = []
        if not (mines := tables.ready_mines()):
            return []
        filters = (
            {} if self.only_binds else find_outer_filters(self.tokens, analyzer, values, self.outer)
        )
        shelf = self.session.shelf(values)
        for mine in mines:
            outer = filters.get(mine.tokens.span[0] - self.tokens.span[0], NO_FILTER)
            self.ready.append(
                (mine.tokens, bind_once(mine, outer, known, database, analyzer, shelf))
            )
        return [bound for _, bound in self.ready]

    def _mine_round(self, depth: int, cleanup: ExitStack) -> Sequence[PatternTable | None]:
        """Nothing, once no MINE is left."""
        if self.mined_ahead:
            results, self.mined_ahead = self.mined_ahead, None
            return results
        tables = self.common_tables()
        if tables.mines and depth >= MAX_NESTING:
            raise LimitExceeded(f"MINEs read each other more than {MAX_NESTING} deep.")
        # As in any SELECT, all who read a common table must see the same draw of it.
        while not self.only_binds and (found := tables.first_random()):
            body, rows = found
            name = f"temp.{quote_name(f'MINE draw {next(self.session.numbers)}')}"
            cleanup.enter_context(self.session.database.stored(name, rows, self.values))
            self.tokens = tokenize(self.tokens.edited([(*body.span, Sql(f"FROM {name}"))]))
            tables = self.common_tables()
        queries = self.bind_round(tables, None)
        if self.only_binds or not queries:
            return [None] * len(queries)
        return mine_batch(queries, self.values, self.session, self.explanation)

    def _is_bare(self) -> bool:
        mine, bound = self.ready[0]
        return len(mine) == len(self.tokens) and is_finished(bound)

    def _bare_rows(self, patterns: PatternTable) -> Rows:
        self.notices += patterns.notices
        return finished_rows(self.ready[0][1], patterns)

    def _splice(self, results: Sequence[PatternTable | None], cleanup: ExitStack) -> None:
        edits = []
        for (mine, bound), patterns in zip(self.ready, results, strict=True):
            name = f"MINE result {next(self.session.numbers)}"
            if patterns:
                cleanup.enter_context(self.session.database.registered(name, patterns.table))
                self.notices += patterns.notices
            select = splice_sql(
                bound, MinedView(name, patterns.baskets, True) if patterns else None
            )
            edits.append((*mine.span, select))
            if self.explanation:
                self.explanation.splices.append((select.text, mine.sql.text))
        self.tokens = tokenize(self.tokens.edited(edits))


def _without_internal_names(rows: Rows) -> Rows:
    """DuckDB names a column without an alias after its expression, spliced SQL included."""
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
    for mine in (mine for mine in find_mines(statement) if mine.first >= done):
        done, unclosed = mine.last, list[int]()
        for index in filter(closers.__contains__, mine.indices()):
            unclosed = [end for end in unclosed if end > index] + [closers[index]]
            if len(unclosed) > MAX_NESTING:
                message = f"Brackets in a MINE can nest at most {MAX_NESTING} deep."
                raise LimitExceeded(message, at=mine.locate(index))


def _refuse_stored_mine(statement: Tokens) -> None:
    head = read_head(statement)
    if head.verb == "PREPARE" or (head.verb == "CREATE" and head.kind in _STORED_KINDS):
        raise NotSupported(
            f"A MINE cannot be stored in a {(head.kind or 'prepared statement').lower()}.",
            at=find_mines(statement)[0].locate(),
            hint="Keep its result with CREATE TABLE ... AS MINE, or run it with parameters.",
        )
