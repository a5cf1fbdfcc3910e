"""Carries an order's fields down from its first line, where an export writes them only there."""

from dataclasses import replace
from itertools import accumulate, pairwise

from basketry.loading.column_names import is_order_key
from basketry.loading.incoming import Reading, listed
from basketry.loading.options import as_list
from basketry.loading.order_lines import find_order_lines, likely_items, stands_together
from basketry.loading.sample import Column, Sample
from basketry.sqltext import quote_name

_BY_CHANCE = 0.05
_LINE, _START = '"MINE line"', '"MINE starts an order"'


def filled_down(select: str, names: list[str], sample: Sample, reading: Reading) -> str:
    """`names` are those of the sample's columns in `select`."""
    choices = as_list(reading.options.fill_down)
    if choices == ["none"]:
        return select
    told = [each for each in sample.chosen(choices, "--fill-down") if names[each.at]]
    with_gaps = [
        each for each in sample.columns if each.filled < len(sample.rows) and names[each.at]
    ]
    if not told and not any(column.filled for column in with_gaps):
        return select
    key, starts = _find_orders(sample, told, reading)
    if key is None:
        return select
    candidates = [
        each for each in with_gaps if all(s for c, s in zip(each.cells, starts, strict=True) if c)
    ]
    if not told and not any(each.filled >= 0.9 * sum(starts) for each in candidates):
        return select
    value = _or_null(names[key.at])
    is_start = f"{value} IS NOT NULL"
    if key not in candidates:
        is_start += f" AND {value} IS DISTINCT FROM lag({value}) OVER () OR {value} IS NULL"
    marked = f"SELECT *, row_number() OVER () AS {_LINE}, {is_start} AS {_START} FROM ({select})"
    carried = _confirmed(
        marked, [names[each.at] for each in candidates if each not in told], reading
    )
    if carried:
        reading.notices.append(
            f"{listed(carried)} had values only on an order's first line, which were carried down "
            "to its other lines; add up an amount among them once for each order. "
            "--fill-down none leaves the gaps."
        )
    window = f"OVER (ORDER BY {_LINE} ROWS UNBOUNDED PRECEDING)"
    entries = [
        f"coalesce({_or_null(name)}, (last_value(CASE WHEN {_START} THEN [{quote_name(name)}] END "
        f"IGNORE NULLS) {window})[1]) AS {quote_name(name)}"
        for name in dict.fromkeys([*carried, *(names[each.at] for each in told)])
    ]
    if not entries:
        return select
    return (
        f"SELECT * EXCLUDE ({_LINE}, {_START}) REPLACE ({', '.join(entries)}) FROM ({marked}) "
        f"ORDER BY {_LINE}"
    )


def _or_null(name: str) -> str:
    value = quote_name(name)
    return f"CASE WHEN trim({value}::VARCHAR) NOT IN ('', 'nan') THEN {value} END"


def _find_orders(
    sample: Sample, told: list[Column], reading: Reading
) -> tuple[Column | None, list[bool]]:
    """The key, and for each row whether it is the first of its order."""
    lines = find_order_lines(sample)
    keys = sample.chosen(as_list(reading.options.key), "--key")
    key = keys[0] if keys else lines.key if lines else None
    if key is not None and not (stands_together(key) or keys or is_order_key(key.name)):
        key = None
    is_order = key is not None and is_order_key(key.name) and not key.is_unique
    for column in keys or ([] if is_order else sample.columns[:3]):
        is_finer = key in (None, column) or (key is not None and len(key.counts) < column.filled)
        if is_finer and _starts_orders(column, sample, is_told=column in keys or column in told):
            return column, list(map(bool, column.cells))
    if key is None:
        return (told[0], list(map(bool, told[0].cells))) if told else (None, [])
    return key, [not cell or before != cell for before, cell in pairwise(["", *key.cells])]


def _starts_orders(column: Column, sample: Sample, is_told: bool) -> bool:
    """Whether it is a key that is written once for each order."""
    if not column.is_unique or not column.cells[0] or column.filled == len(sample.rows):
        return False
    is_named = is_order_key(column.name)
    is_first = not any(
        each.is_unique and each.filled == len(sample.rows) for each in sample.columns[: column.at]
    )
    is_likely = (column.at == 0 or is_named) and not column.is_amount and is_first
    filled = replace(
        column, cells=list(map(str, accumulate(map(bool, column.cells), initial=0)))[1:]
    )
    others = Sample(sample.source, sample.names, sample.rows)
    others.columns[column.at] = filled
    has_gaps = column.filled <= 0.9 * len(sample.rows)
    return is_told or (is_likely and has_gaps and bool(likely_items(others, [filled])))


def _confirmed(marked: str, names: list[str], reading: Reading) -> list[str]:
    """Those that, in all rows, have values on first lines only, and too many for chance."""
    counts = "".join(
        f", count({_or_null(name)}), count({_or_null(name)}) FILTER ({_START})" for name in names
    )
    rows, orders, *found = reading.row(
        f"SELECT count(*), count_if({_START}){counts} FROM ({marked})"
    )
    confirmed: list[str] = []
    unsure: list[str] = []
    for name, values, on_first_lines in zip(names, found[::2], found[1::2], strict=True):
        if values == on_first_lines > 0 and orders < rows:
            is_sure = 2 * values > orders or (orders / rows) ** values < _BY_CHANCE
            (confirmed if is_sure else unsure).append(name)
    if unsure:
        reading.notices.append(
            f"{listed(unsure)} had a few values, all on an order's first line, and were left so. "
            "If one describes the whole order, carry it down with --fill-down COLUMN."
        )
    return confirmed
