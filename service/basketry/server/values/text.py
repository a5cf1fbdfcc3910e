"""Columns in PostgreSQL's text format."""

import math
from collections.abc import Callable
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basketry.db.arrays import from_numpy, to_booleans, to_numpy
from basketry.server.values.columns import (
    MICROS_A_DAY,
    as_bytes,
    each_value,
    interval_fields,
    joined,
    joined_in_lists,
    mended,
    with_nulls,
)
from basketry.server.values.moments import (
    spell_date,
    spell_interval,
    spell_offset,
    spell_time,
    spell_timestamp,
)
from basketry.server.values.types import PgType
from basketry.server.values.zones import offsets_at

_FIRST_DAY, _LAST_DAY = -719_160, 2_932_894  # Arrow spells the years 1 to 9999
_NEEDS_QUOTES = r'(?i)^$|^null$|[{},"\\ \t\n\r\v\f]'


def as_text(values: pa.Array, kind: PgType) -> pa.Array:
    if values.null_count == len(values):
        return pa.nulls(len(values), pa.binary())
    if kind.element:
        return _array(values, kind.element)
    return as_bytes(_ENCODERS.get(kind.name, _plain)(values))


def _plain(values: pa.Array) -> pa.Array:
    return values.cast(pa.string())


def _array(lists: pa.Array, element: PgType) -> pa.Array:
    elements = as_text(lists.flatten(), element)
    if element.category not in "NB":
        coded = elements.dictionary_encode()  # items repeat
        texts = coded.dictionary
        escaped = pc.replace_substring_regex(texts, r'["\\]', r"\\\0")
        needs_quotes = pc.match_substring_regex(texts, _NEEDS_QUOTES)
        elements = pc.if_else(needs_quotes, joined(b'"', escaped, b'"'), texts).take(coded.indices)
    listed = joined_in_lists(lists, elements.fill_null(b"NULL"), b",")
    return with_nulls(joined(b"{", listed, b"}"), lists)


def _vector(lists: pa.Array) -> pa.Array:
    return with_nulls(joined_in_lists(lists, _plain(lists.flatten()), b" "), lists)


def _floats(values: pa.Array, kind: pa.DataType, plain_below: float) -> pa.Array:
    values = values.cast(kind)
    sizes = np.abs(values.fill_null(0).to_numpy())
    is_usual = (sizes == 0) | ((sizes >= 1e-4) & (sizes < min(plain_below, 1e10)))

    def spell(value: float) -> str:
        if not math.isfinite(value):
            return str(Decimal(value))
        number = sizes.dtype.type(value)
        if 1e-4 <= abs(number) < plain_below:
            return np.format_float_positional(number, trim="-")
        return np.format_float_scientific(number, trim="-", exp_digits=2)

    return mended(_plain(values), ~is_usual, values, spell)


def _numeric(values: pa.Array) -> pa.Array:
    texts = _plain(values)
    has_exponent = to_booleans(pc.match_substring(texts, "E", ignore_case=False).fill_null(False))
    return mended(texts, has_exponent, texts, lambda text: f"{Decimal(text):f}")


def _date(values: pa.Array) -> pa.Array:
    days = values.cast(pa.date32()).view(pa.int32())
    counts = to_numpy(days.fill_null(0))
    is_odd = (counts < _FIRST_DAY) | (counts > _LAST_DAY)
    return mended(_plain(days.view(pa.date32())), is_odd, days, spell_date)


def _time(values: pa.Array) -> pa.Array:
    micros = values.cast(pa.time64("us")).view(pa.int64())
    is_odd = to_numpy(micros.fill_null(0)) == MICROS_A_DAY
    return mended(_trimmed(_plain(micros.view(pa.time64("us")))), is_odd, micros, spell_time)


def _timestamp(values: pa.Array, has_zone: bool = False) -> pa.Array:
    zone = getattr(values.type, "tz", None)
    micros = values.cast(pa.timestamp("us", zone)).view(pa.int64())
    counts = to_numpy(micros.fill_null(0))
    is_odd = (counts < _FIRST_DAY * MICROS_A_DAY) | (counts > _LAST_DAY * MICROS_A_DAY)
    utc = local = np.where(is_odd, 0, counts)
    if has_zone:
        local = utc + offsets_at(utc, zone or "UTC")
    if (local % 10**6).any():
        texts = _trimmed(_plain(from_numpy(local).view(pa.timestamp("us"))))
    else:
        texts = _plain(from_numpy(local // 10**6).view(pa.timestamp("s")))
    if has_zone:
        texts = joined(texts, each_value(from_numpy((local - utc) // 10**6), spell_offset))
    suffix = "+00" if has_zone else ""
    return mended(with_nulls(texts, values), is_odd, micros, lambda at: spell_timestamp(at, suffix))


def _trimmed(clocks: pa.Array) -> pa.Array:
    return pc.ascii_rtrim(pc.ascii_rtrim(clocks, "0"), ".")


def _interval(values: pa.Array) -> pa.Array:
    fields = interval_fields(values).tolist()
    texts = [spell_interval(months, days, nanos // 1000) for months, days, nanos in fields]
    return with_nulls(pa.array(texts), values)


_ENCODERS: dict[str, Callable[[pa.Array], pa.Array]] = {
    "bool": lambda values: pc.if_else(values.cast(pa.bool_()), "t", "f"),
    "bytea": lambda values: each_value(values, lambda data: f"\\x{data.hex()}"),
    "float4": lambda values: _floats(values, pa.float32(), 1e6),
    "float8": lambda values: _floats(values, pa.float64(), 1e15),
    "numeric": _numeric,
    "date": _date,
    "time": _time,
    "timestamp": _timestamp,
    "timestamptz": lambda values: _timestamp(values, has_zone=True),
    "interval": _interval,
    "int2vector": _vector,
}
