"""Guesses a value's type from the words beside it, where DuckDB cannot be asked.

A client converts its value to the type that it is told, so any doubt goes to the wider one.
"""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from basketry.language.tokens import Tokens
from basketry.planning.measures import MEASURES
from basketry.server.postgres.edits import is_name, lower_name
from basketry.server.values.types import BY_NAME, TEXT, PgType, type_named
from basketry.sqltext import fold, quote_text

_COMPARISONS = frozenset("= <> != < <= > >= @> <@ && IN BETWEEN NOT + - * /".split())
_MEASURES = {
    measure.name: type_named(measure.type)
    for measure in MEASURES
    if measure.type in ("BIGINT", "DOUBLE")
}
_BEFORE_A_COUNT = ("LIMIT", "OFFSET")
_SAME_ARGUMENTS = "coalesce greatest least nullif ifnull list_has_any list_has_all".split()
_FIND_AN_ELEMENT = ("list_contains", "list_has", "array_contains", "contains")
_WHOLE = BY_NAME["int8"]
_ARITHMETIC = frozenset("+ - * / // % ^ ** ::".split())
_WIDER = {"N": "numeric", "D": "timestamp"}


def _widest(kinds: Collection[PgType]) -> PgType | None:
    """One that holds the values of all."""
    names, categories = {kind.name for kind in kinds}, {kind.category for kind in kinds}
    if len(names) == 1:
        return next(iter(kinds))
    if len(categories) != 1 or not categories <= _WIDER.keys():
        return None
    return BY_NAME[min(names & {"float8", "timestamptz"}, default=_WIDER[categories.pop()])]


@dataclass(frozen=True)
class ParameterTyper:
    tokens: Tokens
    columns: dict[tuple[str, str], set[PgType]]  # by table or alias, or "" for any; and name

    @classmethod
    def of(cls, tokens: Tokens, ask: Callable[[str], list[tuple[Any, ...]]]) -> ParameterTyper:
        aliases: dict[str, set[str]] = defaultdict(set)
        columns: dict[tuple[str, str], set[PgType]] = defaultdict(set)
        for index in tokens.indices():
            name, after = lower_name(tokens, index), index + 1 + (tokens.key(index + 1) == "AS")
            aliases[name] |= {"", name, lower_name(tokens, after)}
        listed = ", ".join(f"lower({quote_text(name)})" for name in aliases)
        for table, name, kind in ask(
            "SELECT table_name, column_name, data_type FROM duckdb_columns() "
            f"WHERE lower(table_name) IN ({listed})"
        ):
            for alias in aliases[fold(table)]:  # SQL's lower() also matches other tables
                columns[alias, fold(name)].add(type_named(kind))
        for index in tokens.indices():  # an expression may have taken a column's name
            if tokens.key(index - 1) == "AS" and ("", lower_name(tokens, index)) in columns:
                columns["", lower_name(tokens, index)].add(TEXT)
        for name, kind in _MEASURES.items():
            columns["", name].add(kind)
        for index in tokens.indices():
            if tokens.key(index) == "OF" and tokens.key(index + 2) in ("PER", "FROM", "FILTER"):
                for items in list(columns.get(("", lower_name(tokens, index + 1)), ())):
                    item = items.element or items
                    columns["", "consequent"].add(item)
                    for side in ("itemset", "antecedent"):
                        columns["", side].add(item.array)
        return cls(tokens, dict(columns))

    def type_for(self, first: int, last: int) -> PgType | None:
        tokens = self.tokens
        if tokens.key(first - 1) in _BEFORE_A_COUNT or tokens.has(first - 2, "UP", "TO"):
            return _WHOLE
        opener = tokens.enclosers[first]
        is_entry = tokens.key(first - 1) in ("(", ",", "SELECT") and tokens.key(last) in (")", ",")
        if opener is None or not is_entry:
            return self._compared(first, last)
        before, end = tokens.key(opener - 1), tokens.closers[opener] + 1
        if before in ("ANY", "ALL"):
            kind = self._compared(opener - 1, end) or TEXT
            return (kind.element or kind).array
        if before == "IN":
            return self._compared(opener, end)
        if not is_name(tokens, opener - 1):
            return self._compared(opener, end)
        return self._argument(lower_name(tokens, opener - 1), opener, first)

    def _argument(self, function: str, opener: int, first: int) -> PgType | None:
        tokens = self.tokens
        others = (
            self._type_at(index)
            for index in (opener + 1, tokens.closers[opener] - 1)
            if index not in (first, first + 1)
        )
        other = next(filter(None, others), None)
        if function in _SAME_ARGUMENTS:
            kind = other or self._compared(opener - 1, tokens.closers[opener] + 1)
            return BY_NAME["numeric"] if kind is _WHOLE else kind
        if function in _FIND_AN_ELEMENT:
            return other and other.element
        return BY_NAME["int4"] if function == "round" and first > opener + 1 else None

    def _compared(self, first: int, last: int) -> PgType | None:
        tokens, left = self.tokens, first - 1
        if tokens.key(left) == "AND":
            earlier = range(left - 2, left - 8, -1)
            left = next((at for at in earlier if tokens.key(at) in ("BETWEEN", "AND", "OR")), left)
        if tokens.key(left) in _COMPARISONS:
            kind = self._as_operand(left - 1 - (tokens.key(left - 1) == "NOT"), first, last)
            if kind:
                is_shift = kind.category == "D" and tokens.key(left) in ("+", "-")
                return BY_NAME["interval"] if is_shift else kind
        right = last + (tokens.key(last) == "NOT")
        if tokens.key(right) not in _COMPARISONS:
            return None
        right += 3 if tokens.has(right + 1, "ANY", "(") else 1
        is_among = tokens.key(right - 1) in ("IN", "(")
        while tokens.key(right + 1) == ".":
            right += 2
        kind = self._as_operand(right, first, last)
        return kind.element or kind if kind and is_among else kind

    def _type_at(self, index: int) -> PgType | None:
        tokens = self.tokens
        if tokens.kind(index) == "number" and tokens.key(index - 1) != "$":
            return _WHOLE if tokens.text(index).isdigit() else BY_NAME["numeric"]
        if tokens.key(index) == ")" and (opener := tokens.enclosers[index]) is not None:
            return _WHOLE if _counts(tokens, opener) else None
        table = lower_name(tokens, index - 2) if tokens.key(index - 1) == "." else ""
        name = lower_name(tokens, index)
        return _widest(self.columns.get((table, name)) or self.columns.get(("", name), ()))

    def _as_operand(self, index: int, first: int, last: int) -> PgType | None:
        """For the hole from `first` to `last`. In a calculation, it may meet wider values too."""
        tokens, kind, start = self.tokens, self._type_at(index), index
        start = tokens.opener(start) or start
        while tokens.key(start - 1) == "." or (
            start < index and is_name(tokens, start - 1) and tokens.key(start) == "("
        ):
            start -= 2 if tokens.key(start - 1) == "." else 1
        around = {tokens.key(at) for at in (start - 1, index + 1, first - 1, last)}
        if kind and kind.category in _WIDER and around & _ARITHMETIC:
            return _widest({kind, BY_NAME[_WIDER[kind.category]]})
        return kind


def _counts(tokens: Tokens, opener: int) -> bool:
    """Whether the bracket belongs to a call such as count(*) or rank() OVER (...)."""
    name = opener - 4 if tokens.has(opener - 3, "(", ")", "OVER") else opener - 1
    return lower_name(tokens, name) in ("count", "len", "row_number", "rank", "dense_rank")
