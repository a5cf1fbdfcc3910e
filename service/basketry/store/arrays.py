"""Arrow and numpy views of each other. pyarrow's own conversions would import pandas."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


@dataclass(frozen=True)
class ArrowStream:
    """Shows DuckDB a table as a bare stream.

    Given the table itself, DuckDB would import pandas and leave its filters to pyarrow.
    """

    table: pa.Table

    def __arrow_c_schema__(self) -> Any:
        return self.table.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self.table.__arrow_c_stream__(requested_schema)


def to_numpy(array: pa.Array) -> NDArray[Any]:
    """A read-only view of integers. What stands under a NULL is arbitrary."""
    kind = "i" if pa.types.is_signed_integer(array.type) else "u"
    dtype = np.dtype(f"{kind}{array.type.byte_width}")
    data = array.buffers()[1] if len(array) else b""
    return np.frombuffer(data, dtype, len(array), array.offset * dtype.itemsize if data else 0)


def to_booleans(array: pa.Array) -> NDArray[np.bool_]:
    """For an array without NULLs."""
    return to_numpy(array.cast(pa.uint8())).view(np.bool_)


def from_numpy(values: NDArray[Any], valid: NDArray[np.bool_] | None = None) -> pa.Array:
    validity = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, buffer])


def from_booleans(values: NDArray[np.bool_]) -> pa.Array:
    return from_numpy(values.view(np.uint8)).cast(pa.bool_())
