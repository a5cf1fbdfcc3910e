"""Arrow and numpy views of each other. pyarrow's own conversions would import pandas."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_TRIAL_ROWS = 1024

# Arrow would garble these types, so they cross it as text.
_LOSSY_TYPES = re.compile(r"\b(UHUGEINT|BIT|TIME WITH TIME ZONE)\b")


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


def safe_for_arrow(value: str, type_name: str) -> str:
    """SQL for a value of this type in a form that Arrow holds exactly."""
    if type_name == "INTERVAL":  # Arrow's nanoseconds overflow at 292 years, but its days do not
        days = f"(hour({value}) // 24 * (abs(hour({value})) > 2_000_000)::INTEGER)"
        return f"{value} - to_hours(24 * {days}) + to_days({days}::INTEGER)"
    for lossy in set(_LOSSY_TYPES.findall(type_name)):
        value = f"replace_type({value}, NULL::{lossy}, NULL::VARCHAR)"
    return value


def to_numpy(array: pa.Array) -> NDArray[Any]:
    """A read-only view of integers. What stands under a NULL is arbitrary."""
    kind = "i" if pa.types.is_signed_integer(array.type) else "u"
    dtype = np.dtype(f"{kind}{array.type.byte_width}")
    data = array.buffers()[1] if len(array) else b""
    numbers = np.frombuffer(data, dtype, len(array), array.offset * dtype.itemsize if data else 0)
    numbers.flags.writeable = False  # also where Arrow's is not, or numba would compile for both
    return numbers


def to_booleans(array: pa.Array) -> NDArray[np.bool_]:
    """For an array without NULLs."""
    return to_numpy(array.cast(pa.uint8())).view(np.bool_)


def from_numpy(values: NDArray[Any], valid: NDArray[np.bool_] | None = None) -> pa.Array:
    validity = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, buffer])


def from_booleans(values: NDArray[np.bool_]) -> pa.Array:
    return from_numpy(values.view(np.uint8)).cast(pa.bool_())


def from_texts(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(encoded), buffers)


def arrow_file(schema: pa.Schema, *batches: pa.RecordBatch) -> bytes:
    """In Arrow's stream format."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
    return bytes(sink.getvalue())


def run_starts(columns: Sequence[pa.Array]) -> NDArray[np.int64]:
    """The rows that differ from the one before, as any NULL does. There must be a row."""
    differs = np.zeros(len(columns[0]), np.bool_)
    differs[0] = True
    for column in columns:
        if pa.types.is_integer(column.type) and not column.null_count:  # several times as fast
            numbers = to_numpy(column)
            differs[1:] |= numbers[1:] != numbers[:-1]
            continue
        unequal = pc.not_equal(column[1:], column[:-1])
        if unequal.null_count:
            unequal = pc.or_kleene(unequal, unequal.is_null())
        differs[1:] |= to_booleans(unequal)
    return np.flatnonzero(differs)


def has_runs(columns: Sequence[pa.Array]) -> bool:
    """Whether most of the first rows equal the one before, as order lines mostly do."""
    can_compare = not any(pa.types.is_floating(column.type) for column in columns)  # 0.0 is -0.0
    if len(columns[0]) < _TRIAL_ROWS or not can_compare:
        return False
    return 2 * len(run_starts([column[:_TRIAL_ROWS] for column in columns])) <= _TRIAL_ROWS
