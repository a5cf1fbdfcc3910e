"""Reads what a Python program holds: data frames, matrices, and lists of baskets."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from basketry.db.frames import as_arrow, as_code, column_names, from_objects, is_from, with_index
from basketry.errors import InvalidValue
from basketry.loading.basket_rows import NUMBER, basket_select, onehot_select
from basketry.loading.cell_lists import trimmed_items
from basketry.loading.head import Row
from basketry.loading.header import is_header
from basketry.loading.incoming import BadInput, Incoming, Reading, distinct_names
from basketry.loading.layout import Roles, Unclear, judge
from basketry.loading.matrix import dense_item_lists, is_matrix, item_lists
from basketry.loading.sample import Sample, rows_for
from basketry.loading.slots import is_padded
from basketry.loading.totals import says_total
from basketry.loading.typed_rows import laid_out
from basketry.sqltext import quote_name

_SOURCE = "the data"
_NUMBERS = "biuf"  # numpy's kinds


def read_object(data: Any, reading: Reading) -> Incoming:
    is_sparse = is_from("scipy.sparse", data, "spmatrix", "sparray")
    if is_sparse or (isinstance(data, np.ndarray) and data.ndim != 1):
        return _read_matrix(data, is_sparse, reading)
    if isinstance(data, list | tuple) or (isinstance(data, np.ndarray) and data.ndim == 1):
        return _read_lists(list(data), reading)
    if reading.options.item_names is not None:
        raise InvalidValue("item_names is for a matrix. A table names its own columns.")
    if is_from("pandas", data, "DataFrame", "Series"):
        return _read_pandas(data, reading)
    if is_from("polars", data, "LazyFrame"):
        data = data.collect()
    if is_from("polars", data, "Series"):
        data = data.to_frame(data.name or "items")
    if is_from("polars", data, "DataFrame"):
        return _read_arrow(as_arrow(data), reading)
    if isinstance(data, pa.Array | pa.ChunkedArray):
        return _read_arrow(pa.table({"items": data}), reading)
    if hasattr(data, "__arrow_c_stream__") or isinstance(data, pa.RecordBatch):
        return _read_arrow(pa.table(data), reading)
    raise InvalidValue(
        f"load() cannot read a {type(data).__name__}.",
        hint="It takes paths, a database URL, a data frame, a matrix, or a list of baskets.",
    )


def _read_arrow(table: pa.Table, reading: Reading, roles: Roles | None = None) -> Incoming:
    if not table.num_columns:
        raise BadInput("The data has no columns.")
    table = table.rename_columns(distinct_names(table.column_names))
    return laid_out(_SOURCE, f"FROM {reading.share(table)}", reading, roles=roles)


def _read_pandas(data: Any, reading: Reading) -> Incoming:
    data = _without_margin(data, reading)
    index = data.index
    # An index of numbers without a name only counts rows, unless explode() has repeated it.
    is_data = any(index.names) or index.dtype.kind not in "iu" or (index[1:] == index[:-1]).any()
    frame = with_index(data, is_data)
    kinds = [getattr(kind, "subtype", kind) for kind in frame.dtypes]
    numbers = {
        at for at, kind in enumerate(kinds) if isinstance(kind, np.dtype) and kind.kind in _NUMBERS
    }
    if 2 * len(numbers) < len(kinds) or len(numbers) < 2 or not len(frame):
        return _read_arrow(as_arrow(frame), reading)
    names = distinct_names(column_names(frame.columns))
    first_rows = frame.iloc[: rows_for(len(names))].to_numpy(object)
    roles = judge(_sample(names, first_rows.tolist()), reading, reading.options.layout)
    items = roles.items(len(names))
    if roles.layout != "onehot" or not numbers.issuperset(items):
        return _read_arrow(as_arrow(frame), reading)
    # Converting thousands of columns would take far longer than finding their few items.
    reading.notices.extend(roles.notices)
    block = frame.iloc[:, items] if len(items) < len(names) else frame
    if any(is_from("pandas", kind, "SparseDtype") for kind in block.dtypes):
        found = [np.flatnonzero(np.asarray(column) > 0) for _, column in block.items()]
        columns = np.repeat(np.arange(len(found)), list(map(len, found)))
        lists = item_lists(np.concatenate(found), columns, len(block))
    else:
        lists = _dense_lists(block.to_numpy(None if len(set(block.dtypes)) == 1 else np.float32))
    select, others = "", {names[at]: quote_name(names[at]) for at in roles.kept}
    if others:
        select = (
            f"FROM {reading.share(as_arrow(frame.iloc[:, roles.kept]).rename_columns([*others]))}"
        )
    return Incoming(
        onehot_select([lists], [names[at] for at in items], select, others, reading), "onehot"
    )


def _without_margin(data: Any, reading: Reading) -> Any:
    """pandas labels the totals of a pivot table "All"."""
    if data.ndim == 1 or len(data) < 3 or reading.options.keep_totals:
        return data
    label = data.index[-1]
    if not isinstance(label, str) or not (label == "All" or says_total(label.lower())):
        return data
    numbers = data.select_dtypes("number")
    if numbers.empty or not np.allclose(numbers.iloc[:-1].sum(), numbers.iloc[-1].fillna(0)):
        return data
    reading.notices.append(f"Left out 1 row of totals, {label}. --keep-totals keeps it.")
    return data.iloc[:-1]


def _dense_lists(matrix: Any) -> pa.Array:
    return dense_item_lists(matrix if matrix.dtype == bool else matrix > 0)


def _read_matrix(matrix: Any, is_sparse: bool, reading: Reading) -> Incoming:
    if matrix.ndim != 2:
        raise BadInput("A matrix must have two dimensions, with a row for each basket.")
    names, layout = _item_names(matrix.shape[1], reading), reading.options.layout
    if is_sparse and layout not in (None, "onehot"):
        raise InvalidValue("A sparse matrix has the layout onehot.")
    if is_sparse:
        cells = matrix.tocsr(copy=True)
        cells.sum_duplicates()
        rows, columns = (cells > 0).nonzero()
        lists = item_lists(rows, columns, matrix.shape[0])
    else:
        matrix = np.asarray(matrix)
        is_numeric = matrix.dtype.kind in _NUMBERS and layout in (None, "onehot")
        is_told = bool(names or layout) or matrix.dtype == bool
        if not is_numeric or not (is_told or _is_mostly_absence(matrix)):
            return _read_lists(matrix.tolist(), reading)
        lists = _dense_lists(matrix)
    if names:
        return Incoming(onehot_select([lists], names, "", {}, reading), "onehot")
    reading.notices.append("The items are the columns' numbers, from 0. item_names= names them.")
    shared = reading.share(pa.table({"items": lists}))
    return Incoming(basket_select(shared, NUMBER, "items", {}), "onehot")


def _is_mostly_absence(matrix: Any) -> bool:
    sample = _sample(None, matrix[: rows_for(matrix.shape[1])].tolist())
    return is_matrix(sample.columns, sample) and not is_padded(sample.columns)


def _item_names(width: int, reading: Reading) -> list[str] | None:
    given = reading.options.item_names
    if given is None:
        return None
    names = (
        list(map(str, given)) if isinstance(given, Iterable) and not isinstance(given, str) else []
    )
    if not len(names) == len(set(names)) == width:
        raise InvalidValue(f"item_names must list {width:,} different names, one for each column.")
    return names


def _read_lists(rows: list[Any], reading: Reading) -> Incoming:
    options = reading.options
    if stray := [row for row in rows if not isinstance(row, list | tuple | Set | np.ndarray)][:1]:
        raise InvalidValue(
            f"Each basket must be a list, a tuple or a set, but one is {stray[0]!r:.60}.",
            hint="For records, make a data frame of them first.",
        )
    widths = set(map(len, rows))
    if len(widths) == 1 and 0 not in widths and not any(isinstance(row, Set) for row in rows):
        names = _item_names(len(rows[0]), reading)
        first, *body = (
            Row(0, list(cells), len(cells), False) for cells in _sample(None, rows[:200]).rows
        )
        is_named = options.header
        if is_named is None:
            has_numbers = bool(body) and any(not isinstance(cell, str) for cell in rows[1])
            is_named = (
                has_numbers
                and all(isinstance(cell, str) for cell in rows[0])
                and is_header(first, body)
            )
        if is_named and not names:
            names, rows = list(map(str, rows[0])), rows[1:]
        # A program's list has no id unless it says so.
        without_id = replace(
            reading, options=replace(options, id_column=options.id_column or "none")
        )
        try:
            roles = judge(
                _sample(names, rows[: rows_for(len(first.cells))]),
                reading if names else without_id,
                options.layout,
            )
        except Unclear:
            roles = Roles("baskets")
        if roles.layout != "baskets" or roles.kept or roles.left_out or roles.padding:
            labels = distinct_names(names or [""] * len(first.cells))
            columns = [
                from_objects([row[at] for row in rows], name) for at, name in enumerate(labels)
            ]
            return _read_arrow(pa.table(columns, labels), reading, roles)
    elif options.layout not in (None, "baskets"):
        raise BadInput(f"The layout {options.layout} needs rows of one length.")
    lists = from_objects(rows, "items") if rows else pa.array([], pa.list_(pa.string()))
    items = "list_filter(items, lambda item: item IS NOT NULL)"
    if pa.types.is_string(lists.type.value_type):
        items = trimmed_items("items")
    return Incoming(
        basket_select(reading.share(pa.table({"items": lists})), NUMBER, items, {}), "baskets"
    )


def _sample(names: list[str] | None, rows: Sequence[Sequence[Any]]) -> Sample:
    def spelled(cell: Any) -> str:
        if cell is True or cell is False:
            return "true" if cell else "false"
        text = as_code(cell).strip()
        return "" if not isinstance(cell, str) and text in ("None", "nan", "<NA>", "NaT") else text

    return Sample(_SOURCE, names, [list(map(spelled, row)) for row in rows])
