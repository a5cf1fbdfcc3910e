"""Completes the key of order lines. A basket has one day and one place.

Receipt numbers restart, and a customer comes again. A table's first rows may not show that, so this
looks at all rows of the first few keys.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from duckdb.sqltypes import DuckDBPyType

from basketry.db.destination import Destination
from basketry.loading.column_names import PERSON_RANK, is_place, key_rank
from basketry.loading.order_lines import stands_together
from basketry.loading.sample import Column, Sample, queried_sample
from basketry.sqltext import quote_name

Kinds = dict[str, DuckDBPyType]
Spell = Callable[[str], str]

_PROBED_ROWS = 100
_DAY_LENGTH = len("2026-03-25")


@dataclass(frozen=True)
class Key:
    columns: list[Column]
    spelled: list[str]  # as SQL
    doubt: str | None = None


def rows_of_first_keys(table: str, key: str, kinds: Kinds, database: Destination) -> Sample:
    value = quote_name(key)
    firsts = (
        f"SELECT list(DISTINCT {value}) FROM (SELECT {value} FROM {table} LIMIT {_PROBED_ROWS})"
    )
    select = f"FROM {table} WHERE {value} IN (SELECT unnest(({firsts}))) ORDER BY rowid"
    return queried_sample(table, select, kinds, database)


def completed_key(first: Column, probe: Sample, kinds: Kinds, spell: Spell) -> Key:
    columns, spelled, rank = [first], [spell(first.name)], key_rank(first.name)
    if rank > PERSON_RANK and stands_together(first):
        return Key(columns, spelled)
    rows = len(probe.rows)
    full = [each for each in probe.columns if each.filled == rows and each is not first]
    times = [each for each in full if each.is_temporal and ":" not in each.cells[0][:3]]
    for column in [
        *(each for each in full if is_place(each.name)),
        *times[: not first.is_temporal],
    ]:
        value, is_day = (
            spell(column.name),
            column.is_temporal and len(column.cells[0]) <= _DAY_LENGTH,
        )
        if kinds[column.name].id.startswith("timestamp"):
            days = replace(column, cells=[cell[:_DAY_LENGTH] for cell in column.cells])
            is_per_line = 2 * (rows - _count([*columns, column])) < rows - _count([*columns, days])
            if rank > PERSON_RANK or is_per_line:
                column, value = days, f"{value}::DATE"
        # A column that leaves nearly every line alone describes lines, as a shipping date may.
        if 1.2 * _count(columns) <= _count([*columns, column]) <= rows / 1.2 or (
            rank == PERSON_RANK and is_day
        ):
            columns.append(column)
            spelled.append(value)
    if till := _what_tells_runs_apart(columns, full):
        columns.append(till)
        spelled.append(spell(till.name))
    return Key(columns, spelled, _doubt(first, spelled))


def _what_tells_runs_apart(key: list[Column], others: list[Column]) -> Column | None:
    """Where lines come in runs and a key has several, a column that gives each run its own."""
    runs = _runs(key)
    if runs > 0.8 * len(key[0].cells) or _count(key) > 0.8 * runs:
        return None
    fitting = (
        column
        for column in others
        if not column.is_amount and not column.is_temporal
        if _count([*key, column]) >= 0.98 * _runs([*key, column]) <= 1.2 * runs
    )
    return min(fitting, key=lambda column: len(column.counts), default=None)


def _count(key: Sequence[Column]) -> int:
    return len(set(zip(*(column.cells for column in key), strict=True)))


def _runs(key: Sequence[Column]) -> int:
    return sum(1 for _ in groupby(zip(*(column.cells for column in key), strict=True)))


def _doubt(first: Column, spelled: list[str]) -> str | None:
    rank = key_rank(first.name)
    if first.is_temporal or rank == PERSON_RANK:
        return "No column was found that numbers the orders; --key names one."
    if len(spelled) > 1:
        return (
            f"A {first.name} comes again with another {', '.join(spelled[1:])}; --key settles it."
        )
    if not stands_together(first) and (not rank or first.neighbours > first.filled / 4):
        return (
            f"Values of {first.name} come again far apart. If it takes more columns to tell "
            "baskets apart, name each with --key."
        )
    return None
