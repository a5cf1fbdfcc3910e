"""Reads what a Python program holds: data frames, matrices, and lists of baskets."""

from typing import Any

import numpy as np
import pyarrow as pa

from basketry.db.frames import as_arrow, column_names, is_from, with_index
from basketry.errors import InvalidValue
from basketry.loading.basket_rows import NUMBER, basket_select, onehot_select
from basketry.loading.incoming import BadInput, Incoming, Reading, distinct_names
from basketry.loading.layout import judge
from basketry.loading.matrix import dense_item_lists, is_matrix, item_lists, note_quantities
from basketry.loading.python_rows import given_names, read_arrow, read_lists, sample_of
from basketry.loading.sample import rows_for
from basketry.loading.slots import is_padded
from basketry.loading.totals import says_total
from basketry.sqltext import quote_name

_NUMBERS = "biuf"  # numpy's kinds


def read_object(data: Any, reading: Reading) -> Incoming:
    try:
        return _read(data, reading)
    except (pa.ArrowInvalid, pa.ArrowTypeError, UnicodeError) as error:
        raise BadInput(f"The data has a value that SQL cannot hold: {error}") from None


def _read(data: Any, reading: Reading) -> Incoming:
    is_sparse = is_from("scipy.sparse", data, "spmatrix", "sparray")
    if is_sparse or (isinstance(data, np.ndarray) and data.ndim != 1):
        return _read_matrix(data, is_sparse, reading)
    if isinstance(data, list | tuple) or (isinstance(data, np.ndarray) and data.ndim == 1):
        return read_lists(list(data), reading)
    if reading.options.item_names is not None:
        raise InvalidValue("item_names is for a matrix. A table names its own columns.")
    if is_from("pandas", data, "DataFrame", "Series"):
        return _read_pandas(data, reading)
    if is_from("polars", data, "LazyFrame"):
        data = data.collect()
    if is_from("polars", data, "Series"):
        data = data.to_frame(data.name or "items")
    if is_from("polars", data, "DataFrame"):
        return read_arrow(as_arrow(data), reading)
    if isinstance(data, pa.Array | pa.ChunkedArray):
        return read_arrow(pa.table({"items": data}), reading)
    if hasattr(data, "__arrow_c_stream__") or isinstance(data, pa.RecordBatch):
        return read_arrow(pa.table(data), reading)
    raise InvalidValue(
        f"load() cannot read a {type(data).__name__}.",
        hint="It takes paths, a database URL, a data frame, a matrix, or a list of baskets.",
    )


def _read_pandas(data: Any, reading: Reading) -> Incoming:
    data = _without_margin(data, reading)
    index = data.index
    # An index of numbers without a name only counts rows, unless it repeats as a key does.
    is_data = any(index.names) or index.dtype.kind not in "iu" or (index[1:] == index[:-1]).any()
    is_data = is_data or (data.size == len(data) and not index.is_unique)
    frame = with_index(data, is_data)
    kinds = [getattr(kind, "subtype", kind) for kind in frame.dtypes]
    numbers = {
        at for at, kind in enumerate(kinds) if isinstance(kind, np.dtype) and kind.kind in _NUMBERS
    }
    if 2 * len(numbers) < len(kinds) or len(numbers) < 2 or not len(frame):
        return read_arrow(as_arrow(frame), reading)
    names = distinct_names(column_names(frame.columns))
    first_rows = frame.iloc[: rows_for(len(names))].to_numpy(object)
    roles = judge(sample_of(names, first_rows.tolist()), reading, reading.options.layout)
    items = roles.items(len(names))
    if roles.layout != "onehot" or not numbers.issuperset(items):
        return read_arrow(as_arrow(frame), reading)
    # Converting thousands of columns would take far longer than finding their few items.
    reading.notices.extend(roles.notices)
    block = frame.iloc[:, items] if len(items) < len(names) else frame
    if any(is_from("pandas", kind, "SparseDtype") for kind in block.dtypes):
        found = [np.flatnonzero(np.asarray(column) > 0) for _, column in block.items()]
        columns = np.repeat(np.arange(len(found)), list(map(len, found)))
        lists = item_lists(np.concatenate(found), columns, len(block))
    else:
        lists = _dense_lists(block.to_numpy(None if len(set(block.dtypes)) == 1 else np.float32))
    if not all(kinds[at].kind == "b" for at in items):
        most = block.max().tolist()
        note_quantities(
            [names[at] for at, top in zip(items, most, strict=True) if top > 1], reading
        )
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
    names, layout = given_names(matrix.shape[1], reading), reading.options.layout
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
            return read_lists(matrix.tolist(), reading)
        lists = _dense_lists(matrix)
    if names:
        return Incoming(onehot_select([lists], names, "", {}, reading), "onehot")
    reading.notices.append("The items are the columns' numbers, from 0. item_names= names them.")
    shared = reading.share(pa.table({"items": lists}))
    return Incoming(basket_select(shared, NUMBER, "items", {}), "onehot")


def _is_mostly_absence(matrix: Any) -> bool:
    sample = sample_of(None, matrix[: rows_for(matrix.shape[1])].tolist())
    return is_matrix(sample.columns, sample) and not is_padded(sample.columns)
