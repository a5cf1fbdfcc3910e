"""Runs a statement that holds MINEs: mine each, then let DuckDB run the SQL around the results."""

import re
from contextlib import ExitStack
from dataclasses import dataclass, field

from basketry.errors import Error, LimitExceeded, NotSupported
from basketry.execution.patterns import Patterns, find_patterns
from basketry.language.clauses import parse_mine
from basketry.language.constants import Constants
from basketry.language.result_sql import select_result
from basketry.language.script import MAX_NESTING, Statement
from basketry.language.spans import MineSpan, find_mines
from basketry.language.tokens import Tokens, tokenize
from basketry.mining.workers import Workers
from basketry.planning.bounds import has_floor, remaining_condition
from basketry.query import ITEMSET_COLUMNS, AllOf, MiningQuery, Presentation
from basketry.settings import Settings
from basketry.sqltext import Sql, compose, quote_name
from basketry.store.database import Database, Rows
from basketry.store.source import Source, bind_source, within_scopes

_AS_MINED = Presentation((), Sql(), Sql(), Sql())
_STORED_KINDS = ("VIEW", "MACRO", "FUNCTION", "TRIGGER")


@dataclass
class Runner:
    statement: Statement
    database: Database
    settings: Settings
    workers: Workers
    notices: list[str] = field(default_factory=list)
    _mined: int = 0

    def run(self) -> Rows | None:
        tokens = self.statement.tokens
        spans = find_mines(tokens)
        _refuse_stored_mine(tokens, spans[0])
        with self.database.snapshot(), ExitStack() as results:
            for _ in range(MAX_NESTING):
                bound = [(span, *self._bind(span)) for span in spans if span.is_ready]
                edits = []
                for span, query, source in bound:
                    patterns = None if tokens.starts_with("DESCRIBE") else self._mine(query, source)
                    if patterns and span.tokens == tokens and _is_finished(query, source):
                        types = (f"{source.item_type}[]", "BIGINT", "BIGINT", "DOUBLE")
                        return Rows(patterns.table, types)
                    edits.append(
                        (*span.tokens.span, self._select(query, source, patterns, results))
                    )
                sql = tokens.source.replace(edits)
                tokens = tokenize(sql)
                if not (spans := find_mines(tokens)):
                    return self.database.run(sql, self.statement.values)
        raise LimitExceeded(f"MINEs read each other more than {MAX_NESTING} deep.")

    def _bind(self, span: MineSpan) -> tuple[MiningQuery, Source]:
        """Check the whole MINE before any time goes into mining it."""
        values = self.statement.values

        def evaluate(expression: str) -> object:
            select = within_scopes(span.scopes, Sql(f"SELECT {expression}"))
            return self.database.row(select, values)[0]

        try:
            query = parse_mine(span, Constants(values, evaluate))
            source = bind_source(query, self.database, values)
            if not _is_finished(query, source):
                empty = select_result(
                    query, _no_patterns(source), remaining_condition(query.having)
                )
                self.database.types(within_scopes(span.scopes, empty), values)
        except Error as error:
            error.hint = error.hint or _hint_for_unknown_name(error, span)
            raise
        if not has_floor(query.having):
            raise Error(
                "MINE needs a floor: how often an itemset must occur.",
                at=query.text.locate(),
                hint="Add HAVING support >= 1% (a share of the baskets) or HAVING frequency >= 10 "
                "(a number of baskets). Under OR, each side needs a floor.",
            )
        return query, source

    def _mine(self, query: MiningQuery, source: Source) -> Patterns:
        values = self.statement.values
        patterns = find_patterns(query, source, values, self.database, self.settings, self.workers)
        self.notices += patterns.notices
        return patterns

    def _select(
        self, query: MiningQuery, source: Source, patterns: Patterns | None, results: ExitStack
    ) -> Sql:
        rows = _no_patterns(source)
        if patterns:
            self._mined += 1
            name = f"MINE {self._mined}"
            results.enter_context(self.database.registered(name, patterns.table))
            rows = compose(
                "SELECT cast_to_type(itemset, [{}]) AS itemset, size, frequency, "
                "{}::BIGINT AS baskets FROM temp.{}",
                source.example,
                str(patterns.baskets),
                quote_name(name),
            )
        return select_result(query, rows, remaining_condition(query.having))


def _hint_for_unknown_name(error: Error, span: MineSpan) -> str | None:
    unknown = re.match(r'Referenced (?:column|table) "(.*?)"', error.message)
    if unknown and unknown[1].lower() in ITEMSET_COLUMNS:
        return f"A condition on {unknown[1]} belongs in HAVING. WHERE selects rows before mining."
    is_nested = span.tokens.first > 0 and span.tokens.all[span.tokens.first - 1].key == "("
    return (
        "A MINE sees only its own tables, not the query around it."
        if unknown and is_nested
        else None
    )


def _no_patterns(source: Source) -> Sql:
    return compose(
        "SELECT [{}] AS itemset, 1::BIGINT AS size, 1::BIGINT AS frequency, 1::BIGINT AS baskets "
        "LIMIT 0",
        source.example,
    )


def _is_finished(query: MiningQuery, source: Source) -> bool:
    """Whether the mined table is the result as it stands. A trip through DuckDB would copy it."""
    return (
        source.is_plain
        and "TIME ZONE" not in source.item_type
        and query.presentation == _AS_MINED
        and remaining_condition(query.having) == AllOf()
    )


def _refuse_stored_mine(statement: Tokens, mine: MineSpan) -> None:
    head = [statement.key(index) for index in statement.indices()[:6]]
    kind = next((key for key in head if key in (*_STORED_KINDS, "TABLE")), None)
    if head[0] == "PREPARE" or (head[0] == "CREATE" and kind in _STORED_KINDS):
        raise NotSupported(
            f"A MINE cannot be stored in a {(kind or 'prepared statement').lower()}.",
            at=mine.tokens.locate(),
            hint="Keep its result with CREATE TABLE ... AS MINE, or run it with parameters.",
        )
