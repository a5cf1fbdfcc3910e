"""The first rows of any source, as text, and what they show about each column."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, zip_longest
from operator import eq
from typing import Any

from duckdb.sqltypes import DuckDBPyType

from basketry.db.destination import Destination
from basketry.loading.incoming import BadInput
from basketry.loading.numbers import CURRENCY, MISSING_WORDS
from basketry.sqltext import Sql, quote_name

SAMPLE_ROWS, SAMPLE_CELLS = 2000, 200_000
MANY_ROWS = 20  # in fewer, values recur or fail to by chance

_NUMBER = (
    rf"[-+(]?(?:{CURRENCY}\s?)?-?[\d.,]*\d(?:e[-+]?\d+)?"
    rf"(?:(?:\s\d{{3}})*(?:[.,]\d+)?\s?{CURRENCY}|%)?\)?"
)
_MOMENT = (
    r"(?:(?:\d{1,4}|[A-Za-z]{3})[-/.](?:\d\d?|[A-Za-z]{3,9})[-/.]\d{1,4}"
    r"|\d\d? \w{3,9} \d{4}|\w{3,9} \d\d?, \d{4}|\d\d?:\d\d)(?:[ T:,].*)?"
)
TYPED = re.compile(rf"{_NUMBER}|{_MOMENT}|true|false", re.IGNORECASE)
MOMENT = re.compile(_MOMENT)
_AMOUNT = re.compile(rf"(?!-?\d+(\.0)?$){_NUMBER}", re.IGNORECASE)
_QUERIED_ROWS = 1000
_TRIED_VALUES = 100
_LEAST_TRANSPOSED = 64


@dataclass(eq=False)
class Column:
    at: int
    name: str  # empty if it has none
    cells: Sequence[str]  # trimmed

    @cached_property
    def counts(self) -> Counter[str]:
        counts = Counter(self.cells)
        del counts[""]
        return counts

    @cached_property
    def filled(self) -> int:
        return self.counts.total()

    @property
    def is_unique(self) -> bool:
        return 0 < len(self.counts) == self.filled

    @cached_property
    def neighbours(self) -> int:
        """How many cells equal the one above."""
        pairs = sum(map(eq, self.cells, self.cells[1:], strict=False))
        if self.filled < len(self.cells):
            pairs -= sum(not (a or b) for a, b in zip(self.cells, self.cells[1:], strict=False))
        return pairs

    @cached_property
    def is_typed(self) -> bool:
        """It holds numbers, dates or truth values."""
        return self._typed_share > 0.8

    @property
    def is_all_typed(self) -> bool:
        return self._typed_share == 1

    @cached_property
    def _typed_share(self) -> float:
        return self._share(TYPED)

    @cached_property
    def is_temporal(self) -> bool:
        return self.is_typed and self._share(MOMENT) > 0.8

    @cached_property
    def is_amount(self) -> bool:
        """Prices and weights, which name nothing."""
        return self.is_typed and self._share(_AMOUNT) > 0.2

    @cached_property
    def patterns(self) -> set[str]:
        return set(map(pattern_of, islice(self.counts, _TRIED_VALUES)))

    def _share(self, pattern: re.Pattern[str]) -> float:
        tried = [
            (pattern.fullmatch(value) is not None, count)
            for value, count in islice(self.counts.items(), _TRIED_VALUES)
            if value.lower() not in MISSING_WORDS
        ]
        return sum(count for fits, count in tried if fits) / (sum(n for _, n in tried) or 1)


@dataclass(eq=False)
class Sample:
    source: str  # for messages
    names: Sequence[str] | None
    rows: Sequence[Sequence[str]]
    is_ragged: bool = False  # the rows were written with different numbers of cells

    @cached_property
    def columns(self) -> list[Column]:
        """Of a few very long baskets, only the start."""
        names = self.names or []
        most = max(len(names), _LEAST_TRANSPOSED, 10 * SAMPLE_CELLS // max(len(self.rows), 1))
        transposed = islice(zip_longest(names, *self.rows, fillvalue=""), most)
        return [Column(at, cells[0], cells[1:]) for at, cells in enumerate(transposed)]

    def chosen(self, choices: Sequence[str | int], option: str) -> list[Column]:
        """The columns that an option names, or numbers from 1."""
        if not choices:
            return []
        known = {f"{lead}{each.at + 1}": each for lead in ("", "column") for each in self.columns}
        known |= {" ".join(each.name.lower().split()): each for each in reversed(self.columns)}
        try:
            return [known[" ".join(str(choice).lower().split())] for choice in choices]
        except KeyError as error:
            listed = ", ".join(filter(None, (self.names or [])[:30]))
            raise BadInput(
                f"There is no column {error.args[0]}.",
                hint=f"{option} takes a number from 1"
                + (listed and f", or one of: {listed}")
                + ".",
            ) from None


def pattern_of(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)


def rows_for(width: int) -> int:
    return max(20, min(_QUERIED_ROWS, SAMPLE_CELLS // max(width, 1)))


def text_sql(name: str, kind: DuckDBPyType) -> str:
    """A data frame turns whole numbers into floats once a cell is empty. 2.0 is still item 2."""
    text = f"{quote_name(name)}::VARCHAR"
    if kind.id in ("float", "double"):
        return rf"nullif(regexp_replace({text}, '\.0$', ''), 'nan')"
    return text


def queried_sample(
    source: str, select: str, columns: dict[str, DuckDBPyType], database: Destination
) -> Sample:
    texts = ", ".join(text_sql(*column) for column in columns.items())
    query = Sql(f"SELECT {texts} FROM ({select} LIMIT {rows_for(len(columns))})")
    rows: list[Any] = database.rows(query, {})
    return Sample(source, list(columns), [[(c or "").strip() for c in row] for row in rows])
