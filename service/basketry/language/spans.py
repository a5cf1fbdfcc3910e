"""Finds the MINEs of a statement, and the enclosing WITH clauses that each one reads."""

import re
from bisect import bisect_left
from dataclasses import dataclass

from basketry.errors import NotSupported
from basketry.language.definitions import Definitions
from basketry.language.tokens import Tokens
from basketry.sqltext import Sql, compose, join, under_with_clauses

_RANDOM_CALLS = frozenset("RANDOM UUID GEN_RANDOM_UUID UUIDV4 UUIDV7 NEXTVAL".split())
_READS_NO_TABLE = re.compile(r"(?i)read_\w+|range|generate_series|unnest|lateral")
_ANY_NAME = "\0"  # a table macro, or query(), may read any common table
_TARGETS = ("ITEMSETS", "RULES", "CLOSED", "MAXIMAL")
_SET_OPERATORS = ("UNION", "EXCEPT", "INTERSECT")
_SET_MODIFIERS = ("ALL", "DISTINCT", "BY", "NAME")
_ENDINGS = (
    *((word,) for word in (*_SET_OPERATORS, ")", "]", "RETURNING")),
    ("ON", "CONFLICT"),
    ("WITH", "DATA"),
    ("WITH", "NO", "DATA"),
)
_ENDINGS_OF_AN_OPERAND = (*_ENDINGS, ("ORDER", "BY"), ("LIMIT",), ("OFFSET",), ("FETCH",))


@dataclass(frozen=True)
class MineSpan:
    tokens: Tokens
    with_clauses: tuple[Sql, ...]  # WITH clauses, outermost first
    is_ready: bool  # it reads no MINE that has yet to run


@dataclass(frozen=True)
class CommonTable:
    name: str
    tokens: Tokens
    clause: int  # where its WITH stands
    recursive: bool
    reach: int  # where its name goes out of scope

    def is_seen_at(self, index: int) -> bool:
        return (self.tokens.first if self.recursive else self.tokens.last) <= index < self.reach


def find_mines(statement: Tokens) -> list[MineSpan]:
    """In text order."""
    starts = [index for index in statement.indices() if _starts_mine(statement, index)]
    tables = common_tables(statement) if starts else []
    spans = []
    for start in starts:
        tokens = statement.between(start, _end_of_mine(statement, start))
        needed = _needed_tables(tokens, tables)
        inputs = [tokens.after(1), *(table.tokens for table in needed)]
        is_ready = all(
            bisect_left(starts, part.first) == bisect_left(starts, part.last) for part in inputs
        )
        spans.append(MineSpan(tokens, _with_clauses(needed), is_ready))
    return spans


def find_random_table(statement: Tokens, definitions: Definitions) -> tuple[Tokens, Sql] | None:
    """The first random common table that a MINE reads: its body, and a query for its rows."""
    starts = [index for index in statement.indices() if _starts_mine(statement, index)]
    tables = common_tables(statement)
    for start in starts if tables else ():
        needed = _needed_tables(statement.between(start, _end_of_mine(statement, start)), tables)
        for count, table in enumerate(needed, 1):
            if any(other in table.tokens.indices() for other in starts):
                break
            body = table.tokens.inside(max(table.tokens.outermost()))
            if any(map(is_random, [body, *definitions.used_by(body)])):
                rows = compose(
                    "FROM {}", table.tokens.between(table.tokens.first, table.tokens.first + 1).sql
                )
                return body, under_with_clauses(_with_clauses(needed[:count]), rows)
    return None


def is_random(tokens: Tokens) -> bool:
    """A column may be named sample or uuid, so those count only where they are called."""
    return any(
        (tokens.key(index + 1) == "(" and (tokens.name(index) or "").upper() in _RANDOM_CALLS)
        or tokens.has(index, "USING", "SAMPLE")
        or tokens.key(index) == "TABLESAMPLE"
        for index in tokens.indices()
    )


def _starts_mine(statement: Tokens, index: int) -> bool:
    """`mine` is no reserved word: `SELECT mine itemsets FROM t` names a column."""
    if statement.key(index) != "MINE":
        return False
    after = index + 1
    while statement.key(after) in _TARGETS:
        after += 1
    if index == statement.first:
        return True
    if statement.key(index - 1) == "(" and statement.key(index + 2) == "OF":
        return True  # with a misspelt target
    return after > index + 1 and (
        statement.key(after) in ("OF", "CONSEQUENTS")
        or statement.has(after, "WITH", "(")
        or (statement.key(index - 1) == "(" and statement.key(after) == "FROM")
    )


def _end_of_mine(statement: Tokens, start: int) -> int:
    before = start - 1
    while statement.key(before) in _SET_MODIFIERS:
        before -= 1
    endings = _ENDINGS_OF_AN_OPERAND if statement.key(before) in _SET_OPERATORS else _ENDINGS
    firsts = {ending[0] for ending in endings}
    for index in statement.between(start, statement.last).outermost():
        if statement.key(index) in firsts and any(statement.has(index, *each) for each in endings):
            return index
    return statement.last


def common_tables(statement: Tokens) -> list[CommonTable]:
    tables: list[CommonTable] = []
    reaches = [statement.last]
    for index in statement.indices():
        if index == reaches[-1]:
            reaches.pop()
        elif statement.key(index) == "(" and index in statement.closers:
            reaches.append(statement.closers[index])
        elif statement.key(index) == "WITH":
            recursive = statement.key(index + 1) == "RECURSIVE"
            first = index + 1 + recursive
            while end := _end_of_common_table(statement, first):
                name = (statement.name(first) or statement.text(first).strip("'")).lower()
                tokens = statement.between(first, end)
                tables.append(CommonTable(name, tokens, index, recursive, reaches[-1]))
                if statement.key(end) != ",":
                    break
                first = end + 1
    return tables


def _end_of_common_table(statement: Tokens, first: int) -> int | None:
    """Read `name [(columns)] [USING KEY (...)] AS [[NOT] MATERIALIZED] (query)`."""
    has_as = False
    for index in statement.between(first + 1, statement.last).outermost():
        key = statement.key(index)
        if key == "(" and has_as and index in statement.closers:
            return statement.closers[index] + 1
        if key not in ("(", "USING", "KEY", "AS", "NOT", "MATERIALIZED"):
            break
        has_as |= key == "AS"
    return None


def _needed_tables(mine: Tokens, tables: list[CommonTable]) -> list[CommonTable]:
    """Those that the MINE names, directly or not. A like-named column only adds a spare one."""
    names, needed = _names(mine) if tables else set(), []
    for table in reversed(tables):
        is_named = table.name in names or (_ANY_NAME in names and not _writes(table.tokens))
        if not is_named or not table.tokens.first < mine.first < table.reach:
            continue
        if table.tokens.last <= mine.first:
            needed.append(table)
            names |= _names(table.tokens.after(1))
        elif table.recursive and _is_union(table.tokens) and table.name in _table_names(mine):
            raise NotSupported(
                f"A MINE cannot read {table.name}, the recursive query that it is part of.",
                at=mine.locate(),
                hint="Finish the recursive query first, and mine its result.",
            )
    return needed[::-1]


def _writes(table: Tokens) -> bool:
    return table.key(max(table.outermost()) + 1) in ("INSERT", "UPDATE", "DELETE", "MERGE")


def _is_union(table: Tokens) -> bool:
    return any(table.key(index) == "UNION" for index in table.indices())


def _names(tokens: Tokens) -> set[str]:
    """Strings count too, as in `FROM 'name'` and `query_table('name')`."""
    spellings = (tokens.name(index) or tokens.text(index).strip("'") for index in tokens.indices())
    names = {spelling.lower() for spelling in spellings}
    for index in tokens.indices():
        is_call = tokens.key(index - 1) in ("FROM", "JOIN") and tokens.key(index + 1) == "("
        if is_call and (name := tokens.name(index)) and not _READS_NO_TABLE.fullmatch(name):
            names.add(_ANY_NAME)
    return names


def _table_names(tokens: Tokens) -> set[str]:
    places = (index + 1 for index in tokens.indices() if tokens.key(index) in ("FROM", "JOIN", ","))
    return {(tokens.name(index) or "").lower() for index in places}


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
