"""Elementary predicates: the WHERE clauses of a batch, taken apart into bands of columns.

Each comparison with a constant cuts its column before or after that value. The bands between the
cuts, and NULL, are the most that the clauses can tell apart. A row is then described by one band
for each column and one flag for each clause that is not made of such comparisons alone.
DuckDB places the cuts and the rows; nothing here compares values.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from basketry.query import AllOf, AnyOf, ColumnTest, Condition, Opaque, leaves

Mask = NDArray[np.bool_]
Bands = NDArray[np.int64]

_MOST_FILTER_RANGES = 8


class Point(NamedTuple):
    """A constant, as a value of its column's type."""

    rank: int
    sql: str


class _Cut(NamedTuple):
    point: Point
    is_after: bool


@dataclass(frozen=True)
class Axis:
    """Band b lies just below cuts[b]. One more lies above all cuts, and the last is NULL."""

    column: str
    points: Mapping[str, Point]  # by the constant's text
    cuts: tuple[_Cut, ...]
    places: Mapping[_Cut, int]

    @property
    def null_band(self) -> int:
        return len(self.cuts) + 1

    def band_sql(self) -> str:
        """An expression that finds a row's band by bisection."""

        def between(low: int, high: int) -> str:
            if low == high:
                return str(low)
            middle = (low + high) // 2
            below, above = between(low, middle), between(middle + 1, high)
            return f"CASE WHEN {self._below(middle)} THEN {below} ELSE {above} END"

        inner = between(0, len(self.cuts))
        return f"CASE WHEN {self.column} IS NULL THEN {self.null_band} ELSE {inner} END"

    def passing(self, test: ColumnTest) -> Mask:
        """Which bands pass. A comparison with NULL never does, negated or not."""
        bands = np.arange(self.null_band + 1)
        is_null = bands == self.null_band
        if test.constant is None:
            return np.asarray(is_null == (test.operator == "="))
        below = {cut.is_after: bands <= self.places[cut] for cut in _cuts(test, self.points)}
        if test.operator in ("=", "<>"):
            passes = (below[True] & ~below[False]) == (test.operator == "=")
        else:
            passes = next(iter(below.values())) == (test.operator in ("<", "<="))
        return np.asarray(passes & ~is_null)

    def describe(self, wanted: Mask) -> str | None:
        """SQL for these bands; None if they are all."""
        if wanted.all():
            return None
        ranges = [self._range(low, high) for low, high in _runs(wanted[:-1])]
        if wanted[-1]:
            ranges.append(f"{self.column} IS NULL")
        return f"({' OR '.join(ranges)})" if len(ranges) > 1 else (ranges or ["false"])[0]

    def _below(self, place: int) -> str:
        point, is_after = self.cuts[place]
        return f"{self.column} {'<=' if is_after else '<'} {point.sql}"

    def _range(self, low: int, high: int) -> str:
        ends = []
        if low > 0:
            point, is_after = self.cuts[low - 1]
            if high < len(self.cuts) and self.cuts[high].point == point:
                return f"{self.column} = {point.sql}"
            ends.append(f"{self.column} {'>' if is_after else '>='} {point.sql}")
        if high < len(self.cuts):
            ends.append(self._below(high))
        return " AND ".join(ends) or f"{self.column} IS NOT NULL"


@dataclass(frozen=True)
class Selector:
    """Tells which of several WHERE clauses a row passes."""

    conditions: tuple[Condition, ...]  # each is opaque as a whole, or has no opaque part
    axes: Mapping[str, Axis]
    flags: tuple[Opaque, ...]

    def passing(
        self, bands: Mapping[str, Bands], flags: Sequence[Mask], rows: int
    ) -> Iterator[Mask]:
        """For each condition, which of the described rows pass it."""
        flagged = dict(zip(self.flags, flags, strict=True))

        def evaluate(condition: Condition) -> Mask:
            if isinstance(condition, Opaque):
                return flagged[condition]
            if len(columns := _columns(condition)) == 1:
                column = columns.pop()
                return self._reach(condition, column)[bands[column]]
            assert isinstance(condition, AllOf | AnyOf)
            return _combine(condition, list(map(evaluate, condition.parts)), rows)

        return map(evaluate, self.conditions)

    def range_filter(self) -> str | None:
        """Ranges that hold every selected row, simple enough for DuckDB to skip row groups by."""
        ranges = []
        for column, axis in self.axes.items():
            wanted = np.any([self._reach(each, column) for each in self.conditions], axis=0)
            if len(runs := list(_runs(wanted[:-1]))) > _MOST_FILTER_RANGES:
                wanted[runs[0][0] : runs[-1][1]] = True
            ranges.append(axis.describe(wanted))
        return " AND ".join(filter(None, ranges)) or None

    def describe(self, bands: Mapping[str, Bands], flags: Sequence[Mask], rows: Bands) -> str:
        """SQL for just these described rows, with neighbouring bands of one column merged."""
        widest = max(self.axes.values(), key=lambda axis: axis.null_band, default=None)
        boxes: dict[tuple[str, ...], list[int]] = {}
        for row in rows:
            terms = [
                axis.describe(np.arange(axis.null_band + 1) == bands[column][row]) or "true"
                for column, axis in self.axes.items()
                if axis is not widest
            ]
            for flag, passed in zip(self.flags, flags, strict=True):
                terms.append(f"({flag.sql.text}){'' if passed[row] else ' IS NOT TRUE'}")
            boxes.setdefault(tuple(terms), []).append(bands[widest.column][row] if widest else 0)
        texts = []
        for others, held in boxes.items():
            merged = (
                widest.describe(np.isin(np.arange(widest.null_band + 1), held)) if widest else None
            )
            texts.append(" AND ".join(filter(None, [merged, *others])) or "true")
        return " OR ".join(texts)

    def _reach(self, condition: Condition, column: str) -> Mask:
        """The column's bands in which the condition can hold."""
        axis = self.axes[column]
        if isinstance(condition, ColumnTest) and condition.column == column:
            return axis.passing(condition)
        if isinstance(condition, AllOf | AnyOf):
            parts = [self._reach(part, column) for part in condition.parts]
            return _combine(condition, parts, axis.null_band + 1)
        return np.ones(axis.null_band + 1, np.bool_)


def build_selector(
    clauses: Sequence[tuple[Opaque, Condition]], points: Mapping[str, Mapping[str, Point]]
) -> Selector:
    """From each clause whole and in parts, and the constants that could be placed, by column."""

    def is_placed(leaf: Condition) -> bool:
        if not isinstance(leaf, ColumnTest) or leaf.column not in points:
            return False
        return leaf.constant is None or leaf.constant in points[leaf.column]

    conditions = tuple(
        parts if all(map(is_placed, leaves(parts))) else whole for whole, parts in clauses
    )
    cuts: dict[str, set[_Cut]] = {}
    for condition in conditions:
        for leaf in leaves(condition):
            if isinstance(leaf, ColumnTest):
                cuts.setdefault(leaf.column, set()).update(_cuts(leaf, points[leaf.column]))
    axes = {}
    for column, found in cuts.items():
        ordered = tuple(sorted(found))
        places = {cut: at for at, cut in enumerate(ordered)}
        axes[column] = Axis(column, points[column], ordered, places)
    flags = tuple(each for each in conditions if isinstance(each, Opaque))
    return Selector(conditions, axes, flags)


def _columns(condition: Condition) -> set[str]:
    return {leaf.column for leaf in leaves(condition) if isinstance(leaf, ColumnTest)}


def _cuts(test: ColumnTest, points: Mapping[str, Point]) -> list[_Cut]:
    if test.constant is None:
        return []
    one_sided = {"<": [False], ">=": [False], "<=": [True], ">": [True]}
    sides = one_sided.get(test.operator, [False, True])
    return [_Cut(points[test.constant], is_after) for is_after in sides]


def _combine(condition: AllOf | AnyOf, parts: list[Mask], length: int) -> Mask:
    if not parts:
        return np.ones(length, np.bool_)
    return np.asarray((np.all if isinstance(condition, AllOf) else np.any)(parts, axis=0))


def _runs(wanted: Mask) -> Iterator[tuple[int, int]]:
    """The first and last index of each run of True."""
    edges = np.flatnonzero(np.diff(wanted, prepend=False, append=False)).tolist()
    return ((first, end - 1) for first, end in zip(edges[::2], edges[1::2], strict=True))
