"""Parses GROUP BY into its columns and the sets of them that make groups."""

from collections.abc import Callable
from itertools import chain, compress, product

from basketry.errors import InvalidSyntax, LimitExceeded
from basketry.language.script import MAX_NESTING
from basketry.language.tokens import Tokens
from basketry.query import GroupColumn, Grouping
from basketry.sqltext import fold

MAX_GROUPING_SETS = 4096
MAX_GROUP_COLUMNS = 62  # grouping_id has a bit for each

_Set = tuple[int, ...]


def parse_grouping(tokens: Tokens, is_same: Callable[[str, str], bool]) -> Grouping:
    """`is_same` tells whether two names mean one column."""
    reader = _Reader(is_same)
    sets: list[_Set] = [()]
    for entry in tokens.listed("a group column"):
        choices = reader.sets(entry, 0)
        _require_few(len(sets) * len(choices), entry)
        sets = [before + choice for before in sets for choice in choices]
    return Grouping(tuple(reader.columns), tuple(tuple(sorted(set(each))) for each in sets))


class _Reader:
    def __init__(self, is_same: Callable[[str, str], bool]) -> None:
        self._is_same = is_same
        self.columns: list[GroupColumn] = []
        self._known: dict[tuple[str, ...], int] = {}

    def sets(self, entry: Tokens, depth: int) -> list[_Set]:
        if depth > MAX_NESTING:
            raise LimitExceeded(
                f"GROUPING SETS nest more than {MAX_NESTING} deep.", at=entry.locate()
            )
        if entry.starts_with("GROUPING", "SETS") and entry.after(2).is_bracketed():
            sets: list[_Set] = []
            for inner in entry.inside(entry.first + 2).listed("a grouping set"):
                sets += self.sets(inner, depth + 1)
                _require_few(len(sets), inner)
            return sets
        if entry.key(entry.first) not in ("ROLLUP", "CUBE") or not entry.after(1).is_bracketed():
            return [self._unit(entry)]
        units = [
            self._unit(unit) for unit in entry.inside(entry.first + 1).listed("a group column")
        ]
        if entry.starts_with("ROLLUP"):
            return [tuple(chain(*units[:kept])) for kept in range(len(units), -1, -1)]
        _require_few(2 ** len(units), entry)
        picks = product([True, False], repeat=len(units))
        return [tuple(chain(*compress(units, pick))) for pick in picks]

    def _unit(self, entry: Tokens) -> _Set:
        """One column, or any number in brackets."""
        if not entry.is_bracketed() or entry.key(entry.first + 1) in ("SELECT", "FROM", "WITH"):
            return (self._column(entry),)
        inner = entry.inside(entry.first)
        return tuple(map(self._column, inner.listed("a group column"))) if inner else ()

    def _column(self, entry: Tokens) -> int:
        alias = entry.name(entry.last - 1) if entry.key(entry.last - 2) == "AS" else None
        if alias is not None:
            entry = entry.between(entry.first, entry.last - 2).required("a group column")
        if len(entry) == 1 and (entry.kind(entry.first) == "number" or entry.starts_with("ALL")):
            hint = "MINE has no select list to refer to. Name the columns, as in GROUP BY store."
            raise entry.expected("a group column", entry.first, hint)
        spelling = entry.spelling()
        # `t.store` and `store` may be one column, whose short name would then be ambiguous.
        same = (
            known
            for known, index in self._known.items()
            if (_qualifies(known, spelling) or _qualifies(spelling, known))
            and self._is_same(entry.sql.text, self.columns[index].expression.text)
        )
        index = self._known.setdefault(next(same, spelling), len(self.columns))
        if index == len(self.columns):
            self.columns.append(GroupColumn(entry.sql, alias))
        elif alias is not None:
            if fold(self.columns[index].alias or alias) != fold(alias):
                raise InvalidSyntax(
                    "This group column already has another name.", at=entry.locate()
                )
            self.columns[index] = GroupColumn(self.columns[index].expression, alias)
        if alias is not None:
            self._known.setdefault((fold(alias),), index)  # later sets may use the name alone
        if len(self.columns) > MAX_GROUP_COLUMNS:
            raise LimitExceeded(
                f"GROUP BY takes at most {MAX_GROUP_COLUMNS} columns.", at=entry.locate()
            )
        return index


def _qualifies(longer: tuple[str, ...], name: tuple[str, ...]) -> bool:
    return len(name) == 1 and longer[1:] == (".", *name)


def _require_few(sets: int, where: Tokens) -> None:
    if sets > MAX_GROUPING_SETS:
        raise LimitExceeded(
            f"GROUP BY makes more than {MAX_GROUPING_SETS:,} grouping sets.", at=where.locate()
        )
