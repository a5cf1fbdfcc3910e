"""Columns in PostgreSQL's binary format."""

import re
import struct
from collections.abc import Callable
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from basketry.db.arrays import to_booleans, to_numpy
from basketry.server.values.columns import (
    DAYS_TO_2000,
    MICROS_A_DAY,
    all_bytes,
    byte_lengths,
    each_value,
    from_bytes,
    interval_fields,
    joined,
    joined_in_lists,
    list_lengths,
    with_nulls,
)
from basketry.server.values.text import as_text
from basketry.server.values.types import BY_NAME, PgType

# The types whose binary form is one number, as `struct` and numpy write it.
NUMBER_FORMATS = {
    "bool": "?",
    "int2": ">h",
    "int4": ">i",
    "int8": ">q",
    "oid": ">I",
    "float4": ">f",
    "float8": ">d",
}
NEGATIVE = 0x4000  # the sign of a numeric


def as_binary(values: pa.Array, kind: PgType) -> pa.Array:
    if values.null_count == len(values):
        return pa.nulls(len(values), pa.binary())
    if kind.element or kind.name == "int2vector":
        return with_nulls(_array(values, kind.element or BY_NAME["int2"]), values)
    if kind.name in NUMBER_FORMATS:
        wire = np.dtype(NUMBER_FORMATS[kind.name])
        numbers = values.cast(pa.from_numpy_dtype(wire.newbyteorder("=")))
        numbers = numbers.fill_null(wire.type(0)) if values.null_count else numbers
        return with_nulls(from_bytes(numbers.to_numpy(zero_copy_only=False).astype(wire)), values)
    if kind.name in _ENCODERS:
        return with_nulls(_ENCODERS[kind.name](values), values)
    return as_text(values, kind)


def length_prefixes(values: pa.Array) -> pa.Array:
    return from_bytes(byte_lengths(values).astype(">i4"))


def _array(lists: pa.Array, element: PgType) -> pa.Array:
    elements, lengths = as_binary(lists.flatten(), element), list_lengths(lists)
    heads = np.empty((len(lists), 5), ">i4")  # dimensions, has NULLs, type, length, first index
    heads[:] = 1, elements.null_count > 0, element.oid, 0, 1
    heads[:, 3] = lengths
    head = pc.if_else(pa.array(lengths > 0), from_bytes(heads), struct.pack(">8xI", element.oid))
    if not len(elements):
        return head
    return joined(head, joined_in_lists(lists, joined(length_prefixes(elements), elements), b""))


def _since_2000(counts: pa.Array, shift: int) -> pa.Array:
    numbers = to_numpy(counts)
    infinite = np.iinfo(numbers.dtype).max
    moved = np.where(np.abs(numbers) == infinite, numbers - (numbers < 0), numbers - shift)
    return from_bytes(moved.astype(numbers.dtype.newbyteorder(">")))


def _timestamp(values: pa.Array) -> pa.Array:
    micros = values.cast(pa.timestamp("us", getattr(values.type, "tz", None)))
    return _since_2000(micros.view(pa.int64()), DAYS_TO_2000 * MICROS_A_DAY)


def _interval(values: pa.Array) -> pa.Array:
    given = interval_fields(values)
    fields = np.empty(len(values), ">i8, >i4, >i4")
    fields["f0"] = given["nanos"] // 1000
    fields["f1"], fields["f2"] = given["days"], given["months"]
    return from_bytes(fields)


def _time_with_zone(text: str) -> bytes:
    clock, sign, offset = re.split(r"([+-])", text)
    seconds = [
        sum(float(part) * 60 ** (2 - at) for at, part in enumerate(each.split(":")))
        for each in (clock, offset)
    ]
    return struct.pack(">qi", round(seconds[0] * 1e6), int(seconds[1]) * (-1 if sign == "+" else 1))


def _numeric(values: pa.Array) -> pa.Array:
    """Digits in base 10,000, without the zeros at either end, after a head of four numbers."""
    texts = as_text(values, BY_NAME["numeric"]).fill_null(b"0").view(pa.string())
    scale = getattr(values.type, "scale", 0)
    digits = _groups_of_four(pc.replace_substring(pc.ascii_ltrim(texts, "-"), ".", ""), -scale % 4)
    is_used = np.maximum.accumulate(digits, axis=1) > 0
    weights = is_used.sum(axis=1) - (scale + 3) // 4 - 1
    is_used &= np.maximum.accumulate(digits[:, ::-1], axis=1)[:, ::-1] > 0
    counts = is_used.sum(axis=1)
    signs = NEGATIVE * to_booleans(pc.starts_with(texts, "-"))
    heads = np.column_stack([counts, weights * (counts > 0), signs, np.full(len(values), scale)])
    return joined(
        from_bytes(heads.astype(">i2")), from_bytes(digits[is_used].astype(">i2"), 2 * counts)
    )


def _groups_of_four(digits: pa.Array, zeros_after: int) -> NDArray[Any]:
    width = (int(byte_lengths(digits).max()) + zeros_after + 3) // 4 * 4
    padded = pc.ascii_rpad(pc.ascii_lpad(digits, width - zeros_after, "0"), width, "0")
    groups = (np.frombuffer(all_bytes(padded), np.uint8) - ord("0")).reshape(len(digits), -1, 4)
    return groups @ np.array([1000, 100, 10, 1], np.int16)


_ENCODERS: dict[str, Callable[[pa.Array], pa.Array]] = {
    "bytea": lambda values: values.cast(pa.binary()),
    "numeric": _numeric,
    "date": lambda values: _since_2000(values.cast(pa.date32()).view(pa.int32()), DAYS_TO_2000),
    "time": lambda values: _since_2000(values.cast(pa.time64("us")).view(pa.int64()), 0),
    "timestamp": _timestamp,
    "timestamptz": _timestamp,
    "timetz": lambda values: each_value(values, _time_with_zone),
    "interval": _interval,
    "uuid": lambda values: each_value(values, lambda text: UUID(text).bytes),
}
