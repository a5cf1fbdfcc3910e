"""The first and last rows of a result, as text that reads well."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from duckdb import DuckDBPyRelation
from duckdb.sqltypes import DuckDBPyType

_NUMBERS = ("int", "integer", "decimal", "float", "double", "bignum")  # how their type names end
_NEEDS_QUOTES = re.compile(r'^$|[,"]')
_LONGEST_CELL = 2000


@dataclass(frozen=True)
class Preview:
    """`gap` is the position in `rows` where the rest were left out. A NULL cell is None."""

    rows: list[list[str | None]]
    is_number: list[bool]
    total: int
    gap: int | None

    @property
    def summary(self) -> str:
        count = f"{self.total:,} {'row' if self.total == 1 else 'rows'}"
        return count if self.gap is None else f"{count}; the first and last {self.gap} are shown"


def is_number(kind: DuckDBPyType) -> bool:
    return kind.id.endswith(_NUMBERS)


def preview(ends: DuckDBPyRelation, total: int) -> Preview:
    """`ends` has all of `total` rows, or else as many from the start as from the end."""
    casts = {"list": "VARCHAR[]", "array": "VARCHAR[]", "double": "DOUBLE", "float": "DOUBLE"}
    entries = (
        f"{name}::{casts.get(kind.id, 'VARCHAR')}"
        for name, kind in zip(ends.columns, ends.types, strict=True)
    )
    rows = ends.project(", ".join(entries)).fetchall()
    columns = [_spell_column(values) for values in zip(*rows, strict=True)]
    gap = len(rows) // 2 if len(rows) < total else None
    cells = [list(row) for row in zip(*columns, strict=True)]
    return Preview(cells, list(map(is_number, ends.types)), total, gap)


def spell_items(items: Sequence[str | None]) -> str:
    """Quoted only where it would be unclear.

    >>> print(spell_items(["tea", "jam, red"]))
    tea, "jam, red"
    """
    return ", ".join(map(_spell_item, items)) or "[]"


def _spell_item(item: str | None) -> str:
    if item is None:
        return "NULL"
    return '"' + item.replace('"', '""') + '"' if _NEEDS_QUOTES.search(item) else item


def _spell_column(values: Sequence[Any]) -> list[str | None]:
    if any(isinstance(value, float) for value in values):
        return _spell_floats(values)
    texts = (spell_items(value) if isinstance(value, list) else value for value in values)
    return [
        text and (text if len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + "…")
        for text in texts
    ]


def _spell_floats(values: Sequence[float | None]) -> list[str | None]:
    """The same decimals down a column: enough to show three digits of its smallest value."""
    sizes = [abs(value) for value in values if value and math.isfinite(value)]
    decimals = max(2, 2 - math.floor(math.log10(min(sizes, default=1))))
    if decimals > 7 or max(sizes, default=1) >= 1e15:
        return [None if value is None else f"{value:.2e}" for value in values]
    while decimals > 1 and all(round(size, decimals - 1) == size for size in sizes):
        decimals -= 1
    return [None if value is None else f"{value:.{decimals}f}" for value in values]
