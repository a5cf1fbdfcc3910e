"""Reads a program's rows: lists of baskets, or of a table's cells."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from basketry.db.frames import as_code, from_objects
from basketry.errors import InvalidValue
from basketry.loading.basket_rows import NUMBER, basket_select
from basketry.loading.cell_lists import trimmed_items
from basketry.loading.head import Row
from basketry.loading.header import is_header
from basketry.loading.incoming import BadInput, Incoming, Reading, distinct_names
from basketry.loading.layout import Roles, Unclear, judge
from basketry.loading.sample import Sample, rows_for
from basketry.loading.typed_rows import laid_out

_SOURCE = "the data"


def read_lists(rows: list[Any], reading: Reading) -> Incoming:
    if stray := [row for row in rows if not isinstance(row, list | tuple | Set | np.ndarray)][:1]:
        raise InvalidValue(
            f"Each basket must be a list, a tuple or a set, but one is {stray[0]!r:.60}.",
            hint="For records, make a data frame of them first.",
        )
    widths, options = set(map(len, rows)), reading.options
    if len(widths) == 1 and 0 not in widths and not any(isinstance(row, Set) for row in rows):
        names = given_names(len(rows[0]), reading)
        if not names and _starts_with_names(rows, reading):
            names, rows = list(map(str, rows[0])), rows[1:]
        roles = _judge_even_rows(names, rows, reading)
        if roles.layout != "baskets" or roles.kept or roles.left_out or roles.padding:
            labels = distinct_names(names or [""] * widths.pop())
            columns = [
                from_objects([row[at] for row in rows], name) for at, name in enumerate(labels)
            ]
            return read_arrow(pa.table(columns, labels), reading, roles)
    elif options.layout not in (None, "baskets") or options.item_names is not None:
        raise BadInput("item_names, and any layout but baskets, need rows of one length.")
    lists = from_objects(rows, "items") if rows else pa.array([], pa.list_(pa.string()))
    items = "list_filter(items, lambda item: item IS NOT NULL)"
    if pa.types.is_string(lists.type.value_type):
        items = trimmed_items("items")
    shared = reading.share(pa.table({"items": lists}))
    return Incoming(basket_select(shared, NUMBER, items, {}), "baskets")


def _starts_with_names(rows: list[Any], reading: Reading) -> bool:
    if reading.options.header is not None:
        return reading.options.header
    are_texts = [all(isinstance(cell, str) for cell in row) for row in rows[:2]]
    first, *body = (
        Row(0, list(each), len(each), False) for each in sample_of(None, rows[:200]).rows
    )
    return are_texts == [True, False] and bool(is_header(first, body))


def _judge_even_rows(names: list[str] | None, rows: list[Any], reading: Reading) -> Roles:
    """A program's rows are baskets, without ids, unless their values show otherwise."""
    options, sample = (
        reading.options,
        sample_of(names, rows[: rows_for(len(rows[0]) if rows else 1)]),
    )
    if names:
        return judge(sample, reading, options.layout)
    are_words = not any(
        each.is_typed or len(each.patterns) == 1 < len(each.counts) for each in sample.columns
    )
    without_id = replace(reading, options=replace(options, id_column=options.id_column or "none"))
    try:
        roles = judge(sample, without_id, options.layout)
    except Unclear:
        return Roles("baskets")
    if roles.layout != "table" or options.layout or options.is_about_table:
        return roles
    notice = 'The rows were taken for a table\'s. If each is a basket, use layout="baskets".'
    return Roles("baskets") if are_words else Roles("table", notices=[notice])


def read_arrow(table: pa.Table, reading: Reading, roles: Roles | None = None) -> Incoming:
    if not table.num_columns:
        raise BadInput("The data has no columns.")
    table = table.rename_columns(distinct_names(table.column_names))
    return laid_out(_SOURCE, f"FROM {reading.share(table)}", reading, roles=roles)


def given_names(width: int, reading: Reading) -> list[str] | None:
    given = reading.options.item_names
    if given is None:
        return None
    if isinstance(given, Mapping) and set(given.values()) == set(range(width)):
        given = sorted(given, key=given.__getitem__)  # as scikit-learn's vocabularies are
    is_listed = isinstance(given, Iterable) and not isinstance(given, str | Set | Mapping)
    names = list(map(str, given)) if is_listed and isinstance(given, Iterable) else []
    if not len(names) == len(set(names)) == width:
        raise InvalidValue(f"item_names must list {width:,} different names, one for each column.")
    return names


def sample_of(names: list[str] | None, rows: Sequence[Sequence[Any]]) -> Sample:
    def spelled(cell: Any) -> str:
        if cell is True or cell is False:
            return "true" if cell else "false"
        text = as_code(cell).strip()
        return "" if not isinstance(cell, str) and text in ("None", "nan", "<NA>", "NaT") else text

    return Sample(_SOURCE, names, [list(map(spelled, row)) for row in rows])
