"""Finds a table's basket key and its item.

A key repeats, mostly on neighbouring rows. An item differs within a basket and recurs across them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from basketry.loading.column_names import is_measure, is_order_key, item_rank, key_rank
from basketry.loading.sample import MANY_ROWS, Column, Sample

_MOST_KEYS = 12  # each is tried against every column


@dataclass(frozen=True)
class OrderLines:
    key: Column
    item: Column

    @property
    def is_evident(self) -> bool:
        """Evident enough to outweigh a block of flags or slots beside them."""
        is_named = is_order_key(self.key.name)
        return is_named or (stands_together(self.key) and not self.key.is_temporal)


def find_order_lines(sample: Sample) -> OrderLines | None:
    for key in likely_keys(sample)[:_MOST_KEYS]:
        if items := likely_items(sample, [key]):
            return OrderLines(key, items[0])
    return None


def stands_together(column: Column) -> bool:
    """Whether equal values are neighbours, as the lines of one order are."""
    repeats = column.filled - len(column.counts)
    apart = repeats - column.neighbours
    return repeats > 0 and 10 * apart <= min(repeats, len(column.counts))


def _is_clustered(column: Column) -> bool:
    """Runs of a value that comes again later, as receipt numbers do that restart each day."""
    by_chance = sum(count * (count - 1) for count in column.counts.values()) / column.filled
    repeats = column.filled - len(column.counts)
    return column.neighbours > max(2 * by_chance, 0.4 * repeats)


def likely_keys(sample: Sample) -> list[Column]:
    """The likeliest first."""
    rows = sum(len(row) > 1 and any(row[1:]) for row in sample.rows)  # without groups' headings
    repeating = [
        column
        for column in sample.columns
        if column.filled > max(len(column.counts), rows * (0.5 if key_rank(column.name) else 0.9))
        and (len(column.counts) > 1 or key_rank(column.name))
        and (key_rank(column.name) or not (column.is_amount or is_measure(column.name)))
    ]
    times = [column for column in repeating if column.is_temporal and stands_together(column)]
    repeating = [column for column in repeating if not column.is_temporal]
    together = [column for column in repeating if stands_together(column)]
    named = [column for column in repeating if key_rank(column.name)]
    clustered = [column for column in repeating if _is_clustered(column)]
    # A basket is the finest grouping: a customer, a day or a store has several.
    baskets = {
        column: column.filled - column.neighbours if column in clustered else len(column.counts)
        for column in {*(together or clustered), *named}
    }
    most = max((n for each, n in baskets.items() if each.neighbours != 1), default=1)

    def likelihood(key: Column) -> tuple[float, ...]:
        is_order = is_order_key(key.name) and 2 * baskets[key] >= most
        is_item = item_rank(key.name) > 0 and not key_rank(key.name)
        finest = min(baskets[key] / most, 0.9)
        return (
            is_order,
            not is_item,
            key.neighbours > 1,
            finest,
            key in together,
            key_rank(key.name),
            -key.at,
        )

    first = [column for column in repeating if column.at == 0 and len(sample.columns) == 2]
    if first and first[0].is_typed and not sample.columns[1].is_typed:
        return first  # a number and a name, even if sorted by the name
    times.sort(key=lambda column: -len(column.counts))
    return list(dict.fromkeys([*sorted(baskets, key=likelihood, reverse=True), *times, *first]))


def likely_items(sample: Sample, keys: Sequence[Column]) -> list[Column]:
    """The likeliest, and then those that differ from it and are no less likely."""
    baskets: list[object] = list(zip(*(key.cells for key in keys), strict=True))
    if len(keys) == 1 and keys[0].filled and _is_clustered(keys[0]):  # each run is a basket
        baskets = [number for number, (_, run) in enumerate(groupby(baskets)) for _ in run]
    count, is_key_named = len(set(baskets)), any(key_rank(key.name) for key in keys)
    spreads: dict[Column, float] = {}  # the share of a basket's further lines that are news
    recurring = []
    for column in sample.columns:
        if column in keys or not _may_be_item(column, baskets, count):
            continue
        lines = {line for line in zip(baskets, column.cells, strict=True) if line[1]}
        if len(lines) > len(column.counts):
            recurring.append(column)
        recurs = column in recurring or len(baskets) < MANY_ROWS
        spread = (len(lines) - len({basket for basket, _ in lines})) / max(len(baskets) - count, 1)
        is_named = item_rank(column.name) > 0
        if (is_named and is_key_named and (recurs or item_rank(column.name) > 1)) or (
            recurs and spread >= (0.1 if is_key_named else 0.5)
        ):
            spreads[column] = spread
    # Amounts differ from line to line by chance, so they set no standard.
    labels = [each for each in spreads if not each.is_typed or item_rank(each.name)] or [*spreads]
    labels = [each for each in labels if each in recurring or item_rank(each.name)] or labels
    widest = max((spreads[column] for column in labels), default=0)
    close = [column for column in labels if spreads[column] >= 0.75 * widest]
    most = max((len(column.counts) for column in close), default=0)

    def likelihood(item: Column) -> tuple[int, ...]:
        is_fine = 2 * len(item.counts) >= most or (item.is_typed and not item_rank(item.name))
        return is_fine or item_rank(item.name) > 1, item_rank(item.name), not item.is_typed

    if not (ranked := sorted(close, key=likelihood, reverse=True)):
        return []
    best, *others = ranked
    return [best] + [
        other
        for other in others
        if likelihood(other) == likelihood(best) and not _are_aliases(best, other)
    ]


def _may_be_item(column: Column, baskets: list[object], count: int) -> bool:
    if 2 * column.filled < count or is_measure(column.name) or key_rank(column.name):
        return False
    if not column.is_typed or item_rank(column.name) > 1:
        return column.filled > 0
    is_flag = all(value.lower() in ("true", "false") for value in column.counts)
    is_figure = column.is_temporal or column.is_amount or is_flag
    return not is_figure and not _numbers_the_lines(column, baskets)


def _numbers_the_lines(column: Column, baskets: list[object]) -> bool:
    starts = {
        cell
        for cell, (before, basket) in zip(column.cells, pairwise([(), *baskets]), strict=True)
        if before != basket
    }
    return len(starts) == 1 and starts <= {"0", "1"} and len(set(baskets)) > 2


def _are_aliases(one: Column, other: Column) -> bool:
    """Such as a product's code and its name."""
    pairs = len(set(zip(one.cells, other.cells, strict=True)))
    return pairs <= 1.1 * min(len(set(one.cells)), len(set(other.cells)))
