"""Finds the common tables that a MINE reads, since it runs apart from the statement around it."""

from bisect import bisect_left
from dataclasses import dataclass

from basketry.binding.analyzer import Analyzer
from basketry.db.database import Values
from basketry.errors import NotSupported
from basketry.language.spans import CommonTable, common_tables, find_mines
from basketry.language.statements import CHANGES_ROWS, read_head
from basketry.language.tokens import Tokens
from basketry.planning.dependencies import Dependencies, Trait
from basketry.sqltext import Sql, compose, join, under_with_clauses, words_in


@dataclass(frozen=True)
class ReadyMine:
    tokens: Tokens
    with_clauses: tuple[Sql, ...]  # outermost first


class CommonTables:
    def __init__(self, statement: Tokens, analyzer: Analyzer, values: Values) -> None:
        self._statement, self._analyzer, self._values = statement, analyzer, values
        self.mines = find_mines(statement)
        self._starts = [mine.first for mine in self.mines]
        self._tables = common_tables(statement) if self.mines else []
        self._known: dict[tuple[int, int], Dependencies] = {}

    def unused_mines(self) -> list[Tokens]:
        """The outermost of those in common tables that nothing reads."""
        if not any(self._holds_mine(table.tokens) for table in self._tables):
            return []
        used, origin = self._dependencies(self._statement).mines, self._statement.span[0]
        unused: list[Tokens] = []
        for mine in self.mines if used is not None else ():
            is_inner = unused and mine.first < unused[-1].last
            if not is_inner and mine.span[0] - origin not in (used or ()):
                unused.append(mine)
        return unused

    def ready_mines(self) -> list[ReadyMine]:
        """Those that read no other MINE."""
        ready = []
        for mine in self.mines:
            needed = self._needed_by(mine)
            if not any(map(self._holds_mine, [mine.after(1), *(each.tokens for each in needed)])):
                ready.append(ReadyMine(mine, _with_clauses(needed)))
        return ready

    def first_random(self) -> tuple[Tokens, Sql] | None:
        """Of the random common tables that a MINE reads: its body, and a query for its rows."""
        for mine in self.mines:
            needed = self._needed_by(mine)
            for count, table in enumerate(needed, 1):
                if self._holds_mine(table.tokens):
                    break
                if self._dependencies(table.body).has(Trait.DRAWS | Trait.DRAWS_IN_VIEW):
                    name = table.tokens.between(table.tokens.first, table.tokens.first + 1)
                    rows = compose("FROM {}", name.sql)
                    return table.body, under_with_clauses(_with_clauses(needed[:count]), rows)
        return None

    def _needed_by(self, mine: Tokens) -> list[CommonTable]:
        readers, needed = [mine], []
        for table in reversed(self._tables):
            if not table.tokens.first < mine.first < table.reach:
                continue
            if table.tokens.last <= mine.first:
                if any(self._reads(reader, table) for reader in readers):
                    needed.append(table)
                    readers.append(table.body)
            elif table.is_recursive_union and any(
                table.name in self._dependencies(reader).table_names for reader in readers
            ):
                raise NotSupported(
                    f"A MINE cannot read {table.name}, the recursive query that it is part of.",
                    at=mine.locate(),
                    hint="Finish the recursive query first, and mine its result.",
                )
        return needed[::-1]

    def _reads(self, query: Tokens, table: CommonTable) -> bool:
        found = self._dependencies(query)
        if not found.has(Trait.UNKNOWN_TABLES):
            return table.name in found.table_names
        writes = read_head(table.body).verb in CHANGES_ROWS  # which must not run in vain
        return not writes or words_in(table.name) <= words_in(query.sql.text)

    def _dependencies(self, query: Tokens) -> Dependencies:
        key = query.first, query.last
        if key not in self._known:
            self._known[key] = self._analyzer.dependencies(query.sql.text, self._values)
        return self._known[key]

    def _holds_mine(self, part: Tokens) -> bool:
        return bisect_left(self._starts, part.first) != bisect_left(self._starts, part.last)


def _with_clauses(tables: list[CommonTable]) -> tuple[Sql, ...]:
    clauses: dict[int, list[CommonTable]] = {}
    for table in tables:
        clauses.setdefault(table.clause, []).append(table)
    return tuple(
        compose(
            "WITH RECURSIVE {}" if clause[0].recursive else "WITH {}",
            join(", ", (table.tokens.sql for table in clause)),
        )
        for clause in clauses.values()
    )
