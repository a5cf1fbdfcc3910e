"""Data frames in a form that DuckDB reads faithfully.

Left to itself, it judges a column of Python objects by a few of them, prints sets as text, and
does not see an index.
"""

import sys
from collections.abc import Iterable, Set
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from basketry.errors import InvalidValue

LOAD_HINT = 'con.load(data, table="name") also takes matrices and lists, and finds their layout.'

_COLLECTIONS = (list, tuple, Set, np.ndarray)


def is_from(library: str, data: object, *classes: str) -> bool:
    """Without importing a library that the program does not use."""
    module = sys.modules.get(library)
    return module is not None and isinstance(data, tuple(getattr(module, each) for each in classes))


def for_duckdb(data: Any) -> Any:
    """The frame itself, wherever DuckDB gets it right."""
    if isinstance(data, _COLLECTIONS) or is_from("scipy.sparse", data, "spmatrix", "sparray"):
        raise InvalidValue(
            f"register() takes a table with named columns, which a {type(data).__name__} is not.",
            hint=LOAD_HINT,
        )
    if is_from("polars", data, "Series"):
        data = data.to_frame(data.name or "items")
    if is_from("polars", data, "DataFrame") and any(kind.is_object() for kind in data.dtypes):
        return as_arrow(data)
    if is_from("pandas", data, "DataFrame", "Series"):
        data = with_index(data, any(name is not None for name in data.index.names))
        kinds = set(data.dtypes)
        is_plain = all(map(_is_plain, kinds - {np.dtype(object)})) and data.columns.nlevels == 1
        if not is_plain or not all(map(_holds_text, _object_columns(data))):
            return as_arrow(data)
    return data


def with_index(data: Any, is_data: bool) -> Any:
    """A pandas frame. An index that `is_data` becomes its first columns."""
    if data.ndim == 1:
        data = data.to_frame("items" if data.name is None else data.name)
    if not is_data:
        return data
    index, data = data.index, data.reset_index(drop=True)
    levels: dict[object, Any] = {}
    for at, name in enumerate(index.names):
        values = index.get_level_values(at).to_series().reset_index(drop=True)
        if name in data.columns and values.equals(data[name]):  # as after set_index(drop=False)
            continue
        is_taken = name in data.columns or name in levels
        levels[f"{name}_{at + 1}" if is_taken else name or f"index{at or ''}"] = values
    pandas = sys.modules["pandas"]
    data = data.set_axis(column_names(data.columns), axis="columns")
    return pandas.concat([pandas.DataFrame(levels), data], axis="columns") if levels else data


def column_names(labels: Iterable[object]) -> list[str]:
    """A pivot table's have several levels, of which the first only says what was counted."""
    parts = [tuple(map(str, each)) if isinstance(each, tuple) else (str(each),) for each in labels]
    shared = {each[0] for each in parts if all(each[1:]) and len(each) > 1}
    return [
        " ".join(filter(None, each[1:] if len(shared) == 1 and all(each) and each[1:] else each))
        for each in parts
    ]


def as_arrow(frame: Any) -> pa.Table:
    if is_from("polars", frame, "DataFrame"):
        columns = [
            from_objects(each.to_list(), each.name) if each.dtype.is_object() else each.to_arrow()
            for each in frame
        ]
        return pa.table(columns, frame.columns)
    names = column_names(frame.columns)
    columns = [
        _from_series(each, name) for (_, each), name in zip(frame.items(), names, strict=True)
    ]
    return pa.table(columns, names)


def from_objects(values: Iterable[Any], name: str) -> pa.Array:
    """A type that holds every value. Codes that are numbers here and text there become text."""
    values = [
        each[()] if isinstance(each, np.ndarray) and not each.ndim else each for each in values
    ]
    values = [None if _is_missing(value) else value for value in values]
    kinds = set(map(type, values)) - {type(None)}
    lists = {kind for kind in kinds if issubclass(kind, _COLLECTIONS) or hasattr(kind, "to_numpy")}
    lists -= {kind for kind in lists if not issubclass(kind, Iterable)}
    if lists and lists == kinds:
        return _from_lists(values, name)
    has_text = any(issubclass(kind, str) for kind in kinds)
    if has_text and all(issubclass(kind, str | int | float | np.number) for kind in kinds):
        values = [
            value if value is None or isinstance(value, str) else as_code(value) for value in values
        ]
    elif len({_family(kind) for kind in kinds}) > 1:
        raise _unfaithful(name, f"mixes values of {', '.join(sorted(k.__name__ for k in kinds))}")
    if kinds == {int} and any(value and abs(value) >= 2**63 for value in values):
        values = [value if value is None else Decimal(value) for value in values]
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError) as error:
        raise _unfaithful(name, f"has a value that no SQL type holds ({error})") from None


def as_code(number: object) -> str:
    return (
        str(number).removesuffix(".0") if isinstance(number, float | np.floating) else str(number)
    )


def _from_lists(lists: list[Any], name: str) -> pa.Array:
    """A set has no order, so it gets one that does not change from run to run."""
    ordered = [
        () if each is None else sorted(each, key=_sort_key) if isinstance(each, Set) else each
        for each in lists
    ]
    items = from_objects((item for each in ordered for item in each), name)
    items = items.cast(pa.string()) if pa.types.is_null(items.type) else items
    offsets = np.cumsum([0, *map(len, ordered)])
    return pa.LargeListArray.from_arrays(
        offsets, items, mask=pa.array([each is None for each in lists], pa.bool_())
    )


def _sort_key(item: Any) -> tuple[bool, Any]:
    is_number = isinstance(item, int | float | np.number)
    return not is_number, item if is_number else str(item)


def _family(kind: type) -> type:
    if issubclass(kind, bool | np.bool_):
        return bool
    if issubclass(kind, int | float | np.number) or kind is Decimal:
        return float
    return next(
        base
        for base in reversed(kind.__mro__[:-1] or (kind,))
        if base.__name__ != "date" or kind is base
    )


def _from_series(column: Any, name: str) -> pa.Array:
    kind = column.dtype
    if is_from("pandas", kind, "SparseDtype"):
        return _from_series(column.sparse.to_dense(), name)
    if is_from("pandas", kind, "CategoricalDtype") and not _is_plain(kind):
        codes = column.cat.codes.to_numpy()
        labels = _from_series(kind.categories.to_series(), name)
        return labels.take(pa.array(codes, mask=codes < 0))
    if is_from("pandas", kind, "IntervalDtype", "PeriodDtype"):
        return pa.array(column.astype(str).where(column.notna()), from_pandas=True)
    if kind == np.dtype(object) and not _holds_text(column):
        return from_objects(column, name)
    try:
        return pa.array(column.astype("float32") if kind == "float16" else column, from_pandas=True)
    except pa.ArrowException as error:
        raise _unfaithful(name, f"is of a type that SQL lacks ({error})") from None


def _is_plain(kind: Any) -> bool:
    if is_from("pandas", kind, "CategoricalDtype"):
        return _holds_text(kind.categories)
    is_odd = is_from("pandas", kind, "SparseDtype", "IntervalDtype", "PeriodDtype")
    return not is_odd and kind not in ("float16", "complex64", "complex128")


def _object_columns(frame: Any) -> list[Any]:
    return [frame.iloc[:, at] for at, kind in enumerate(frame.dtypes) if kind == np.dtype(object)]


def _holds_text(column: Any) -> bool:
    return bool(sys.modules["pandas"].api.types.infer_dtype(column, skipna=True) == "string")


def _is_missing(value: object) -> bool:
    is_nan = isinstance(value, float | np.floating) and value != value
    return value is None or bool(is_nan) or type(value).__name__ in ("NAType", "NaTType")


def _unfaithful(name: str, problem: str) -> InvalidValue:
    return InvalidValue(
        f"Column {name} {problem}.", hint=f"Give it one type, as astype(str) does. {LOAD_HINT}"
    )
