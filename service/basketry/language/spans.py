"""Finds the MINEs of a statement, and the common tables around them."""

from dataclasses import dataclass

from basketry.language.statements import name_parts
from basketry.language.tokens import Tokens
from basketry.sqltext import fold

_TARGETS = ("ITEMSETS", "RULES", "CLOSED", "MAXIMAL")
_SET_OPERATORS = ("UNION", "EXCEPT", "INTERSECT")
_SET_MODIFIERS = ("ALL", "DISTINCT", "BY", "NAME")
_ENDINGS = (
    *((word,) for word in (*_SET_OPERATORS, ")", "]", "RETURNING")),
    ("WITH", "DATA"),
    ("WITH", "NO", "DATA"),
)
_ENDINGS_OF_AN_OPERAND = (*_ENDINGS, ("ORDER", "BY"), ("LIMIT",), ("OFFSET",), ("FETCH",))


@dataclass(frozen=True)
class CommonTable:
    name: str
    tokens: Tokens
    clause: int  # where its WITH stands
    recursive: bool
    reach: int  # where its name goes out of scope

    @property
    def is_recursive_union(self) -> bool:
        body = self.body
        return self.recursive and any(body.key(index) == "UNION" for index in body.indices())

    @property
    def body(self) -> Tokens:
        return self.tokens.inside(max(self.tokens.outermost()))


def find_mines(statement: Tokens) -> list[Tokens]:
    """In text order, so that each comes before those within it."""
    starts = (index for index in statement.indices() if statement.all[index].key == "MINE")
    return [
        statement.between(start, _end_of_mine(statement, start))
        for start in starts
        if _starts_mine(statement, start)
    ]


def _starts_mine(statement: Tokens, index: int) -> bool:
    """`mine` is no reserved word: `SELECT mine itemsets FROM t` names a column."""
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
    on_conflict = statement.last
    for index in statement.between(start, statement.last).outermost():
        # A join may be ON a column named conflict. The clause of an INSERT is the last before DO.
        if statement.has(index, "ON", "CONFLICT"):
            on_conflict = index
        if statement.key(index) == "DO" and on_conflict < index:
            return on_conflict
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
                name = fold(name_parts(statement.between(first, first + 1))[0])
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
