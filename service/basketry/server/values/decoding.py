"""Turns a value in PostgreSQL's binary format into its text format."""

import struct
from collections.abc import Callable
from decimal import Decimal
from uuid import UUID

from basketry.errors import InvalidValue
from basketry.server.values.binary import NEGATIVE, NUMBER_FORMATS
from basketry.server.values.columns import (
    DAYS_TO_2000,
    INFINITE_DAYS,
    INFINITE_MICROS,
    MICROS_A_DAY,
)
from basketry.server.values.moments import (
    spell_date,
    spell_interval,
    spell_offset,
    spell_time,
    spell_timestamp,
)
from basketry.server.values.types import BY_OID, PgType

_NOT_FINITE = {0xC000: "NaN", 0xD000: "Infinity", 0xF000: "-Infinity"}
_MOST_PLACES = 38  # of a DECIMAL
_MOST_DIMENSIONS, _MOST_DIGITS = 6, 400


def utf8(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise InvalidValue("The client sent text that is not UTF-8.", sqlstate="22021") from None


def from_binary(data: bytes, kind: PgType) -> str:
    try:
        if kind.element:
            return _array(data, kind.element)
        if kind.name in NUMBER_FORMATS:
            return str(struct.unpack(NUMBER_FORMATS[kind.name], data)[0]).lower()
        return _DECODERS.get(kind.name, utf8)(data)
    except struct.error, ValueError, OverflowError:
        message = f"The client sent a malformed binary value of type {kind.sql_name}."
        raise InvalidValue(message, sqlstate="22P03") from None


def _array(data: bytes, element: PgType) -> str:
    dimensions, _, oid = struct.unpack_from(">IiI", data)
    if dimensions > _MOST_DIMENSIONS or (element := BY_OID.get(oid, element)).element:
        raise ValueError
    lengths = struct.unpack_from(f">{2 * dimensions}i", data, 12)[::2]
    at, parts = 12 + 8 * dimensions, []
    while at < len(data):
        (size,) = struct.unpack_from(">i", data, at)
        start, at = at + 4, at + 4 + max(size, 0)
        text = from_binary(data[start:at], element) if size >= 0 else None
        escaped = text and text.replace("\\", "\\\\").replace('"', '\\"')
        parts.append("NULL" if text is None else f'"{escaped}"')
    if at > len(data) or (parts and min(lengths) < 1):
        raise ValueError
    for length in lengths[:0:-1] if parts else ():
        parts = [f"{{{','.join(parts[at : at + length])}}}" for at in range(0, len(parts), length)]
    if parts and len(parts) != lengths[0]:
        raise ValueError
    return f"{{{','.join(parts)}}}"


def _numeric(data: bytes) -> str:
    count, weight, sign, scale = struct.unpack_from(">HhHH", data)
    if sign in _NOT_FINITE:
        return _NOT_FINITE[sign]
    if max(4 * abs(weight), scale) > _MOST_DIGITS:
        raise ValueError
    digits = "".join(f"{group:04}" for group in struct.unpack(f">8x{count}H", data))
    number = Decimal(f"{'-' if sign == NEGATIVE else ''}0{digits}e{4 * (weight + 1 - count)}")
    if scale > _MOST_PLACES and Decimal(float(number)) == number:
        # asyncpg sends the float 0.9 with all its digits.
        return f"{Decimal(repr(float(number))):f}"
    return f"{number:.{scale}f}"


def _date(data: bytes) -> str:
    (days,) = struct.unpack(">i", data)
    return spell_date(days + DAYS_TO_2000 if abs(days) < INFINITE_DAYS else days)


def _timestamp(data: bytes, zone: str = "") -> str:
    (micros,) = struct.unpack(">q", data)
    shift = DAYS_TO_2000 * MICROS_A_DAY if abs(micros) < INFINITE_MICROS else 0
    return spell_timestamp(micros + shift, zone)


def _time_with_zone(data: bytes) -> str:
    micros, seconds_west = struct.unpack(">qi", data)
    return spell_time(micros) + spell_offset(-seconds_west)


_DECODERS: dict[str, Callable[[bytes], str]] = {
    "bytea": lambda data: f"\\x{data.hex()}",
    "numeric": _numeric,
    "date": _date,
    "time": lambda data: spell_time(*struct.unpack(">q", data)),
    "timestamp": _timestamp,
    "timestamptz": lambda data: _timestamp(data, "+00"),
    "timetz": _time_with_zone,
    "interval": lambda data: spell_interval(*struct.unpack(">qii", data)[::-1]),
    "uuid": lambda data: str(UUID(bytes=data)),
    "jsonb": lambda data: utf8(data[1:]),
}
