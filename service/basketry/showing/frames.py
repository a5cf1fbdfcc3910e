"""The usual columns of a mining result, as DuckDB would give them to pandas, but sooner.

DuckDB makes a new string for each item of each itemset. Here equal items are one object.
"""

from typing import Any

import numpy as np
import pyarrow as pa

_NUMBERS = ("SMALLINT", "INTEGER", "BIGINT", "DOUBLE")
_SCALARS = (pa.int16(), pa.int32(), pa.int64(), pa.float64(), pa.string())
_LAYOUTS = [*_SCALARS, *map(pa.list_, _SCALARS)]  # DuckDB's settings can choose others


def plain_column(column: pa.ChunkedArray, type_name: str) -> Any:
    """None for a column that must be left to DuckDB."""
    if not len(column) or column.type not in _LAYOUTS:
        return None
    if type_name == "VARCHAR" and column.null_count < len(column):
        return column.to_pandas()
    if column.null_count:
        return None
    if type_name in _NUMBERS:
        return np.concatenate([chunk.to_numpy() for chunk in column.chunks])
    return _lists(column) if type_name.removesuffix("[]") in (*_NUMBERS, "VARCHAR") else None


def _lists(column: pa.ChunkedArray) -> Any:
    chunks = [chunk.flatten() for chunk in column.chunks]
    if any(items.null_count for items in chunks):
        return None
    if pa.types.is_string(chunks[0].type):
        return column.to_pandas()
    flat = np.concatenate([items.to_numpy() for items in chunks])  # Arrow's would be read-only
    ends = np.cumsum(np.concatenate([np.diff(chunk.offsets) for chunk in column.chunks])).tolist()
    return np.fromiter(
        map(flat.__getitem__, map(slice, [0, *ends], ends, strict=False)), object, len(column)
    )
