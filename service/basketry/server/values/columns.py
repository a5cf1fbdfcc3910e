"""Building blocks that work on whole columns of bytes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from basketry.db.arrays import to_booleans, to_numpy

# DuckDB and PostgreSQL both keep infinity as the largest number.
INFINITE_DAYS, INFINITE_MICROS = 2**31 - 1, 2**63 - 1
MICROS_A_DAY = 86_400_000_000
DAYS_TO_2000 = 10_957  # PostgreSQL counts from that year

_NOTHING = pa.scalar(b"")


def from_bytes(data: NDArray[Any], sizes: NDArray[Any] | None = None) -> pa.Array:
    """Each row of `data` as a value; or, with `sizes`, that many of its bytes each."""
    if sizes is None:
        width = data.nbytes // len(data)
        offsets = np.arange(0, data.nbytes + 1, width, dtype=np.int32)
    else:
        offsets = np.concatenate(([0], np.cumsum(sizes))).astype(np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(np.ascontiguousarray(data))]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)


def all_bytes(values: pa.Array) -> memoryview:
    """The values, end to end."""
    _, offsets, data = values.buffers()
    first, last = np.frombuffer(offsets, np.int32)[[values.offset, values.offset + len(values)]]
    return memoryview(data)[first:last]


def as_bytes(values: pa.Array) -> pa.Array:
    return values.view(pa.binary()) if values.type == pa.string() else values


def joined(*parts: pa.Array | bytes, between: bytes = b"") -> pa.Array:
    """Row by row. A NULL counts as empty."""
    values = (pa.scalar(part) if isinstance(part, bytes) else as_bytes(part) for part in parts)
    return pc.binary_join_element_wise(
        *values, pa.scalar(between) if between else _NOTHING, null_handling="replace"
    )


def joined_in_lists(lists: pa.Array, elements: pa.Array, between: bytes) -> pa.Array:
    """`elements` stands for the flattened lists, and has no NULLs."""
    offsets = np.concatenate(([0], np.cumsum(list_lengths(lists)))).astype(np.int32)
    return pc.binary_join(pa.ListArray.from_arrays(offsets, as_bytes(elements)), between)


def list_lengths(lists: pa.Array) -> NDArray[Any]:
    return to_numpy(pc.list_value_length(lists).fill_null(0))


def byte_lengths(values: pa.Array) -> NDArray[np.int32]:
    """-1 for NULL, as on the wire."""
    offsets = np.frombuffer(values.buffers()[1], np.int32, len(values) + 1, 4 * values.offset)
    lengths: NDArray[np.int32] = offsets[1:] - offsets[:-1]
    if values.null_count:
        lengths[to_booleans(values.is_null())] = -1
    return lengths


def with_nulls(values: pa.Array, like: pa.Array) -> pa.Array:
    if not like.null_count:
        return values
    return pc.if_else(like.is_valid(), values, pa.scalar(None, values.type))


def each_value(values: pa.Array, spell: Callable[[Any], str | bytes]) -> pa.Array:
    """The slow way, for rare types and rare values. Equal values are spelled once."""
    coded = values.dictionary_encode()
    return pa.array(map(spell, coded.dictionary.to_pylist()), pa.binary()).take(coded.indices)


def mended(
    usual: pa.Array, is_odd: NDArray[np.bool_], values: pa.Array, spell: Callable[[Any], str]
) -> pa.Array:
    """`usual`, with the odd values spelled one by one."""
    if not is_odd.any():
        return usual
    mask = pa.array(is_odd)
    return pc.replace_with_mask(as_bytes(usual), mask, each_value(values.filter(mask), spell))


def interval_fields(intervals: pa.Array) -> NDArray[Any]:
    fields = np.dtype([("months", "i4"), ("days", "i4"), ("nanos", "i8")])
    return np.frombuffer(intervals.buffers()[1], fields, len(intervals), 16 * intervals.offset)
