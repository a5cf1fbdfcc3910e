"""Builds the server's messages."""

import struct
from collections.abc import Sequence

from basketry.errors import Error
from basketry.server.values.rows import ResultColumn
from basketry.server.values.types import PgType

_LONGEST_FIELD = 8000  # libpq takes a longer error before the login for garbage


def message(kind: bytes, body: bytes = b"") -> bytes:
    return kind + struct.pack(">I", len(body) + 4) + body


PARSE_COMPLETE, BIND_COMPLETE, CLOSE_COMPLETE = message(b"1"), message(b"2"), message(b"3")
NO_DATA, EMPTY_QUERY, PORTAL_SUSPENDED = message(b"n"), message(b"I"), message(b"s")
COPY_DONE = message(b"c")
ACCEPTED, SASL, SASL_CONTINUE, SASL_FINAL = 0, 10, 11, 12


def authentication(step: int, data: bytes = b"") -> bytes:
    return message(b"R", struct.pack(">I", step) + data)


def oldest_protocol(unknown_options: Sequence[str]) -> bytes:
    head = struct.pack(">II", 3 << 16, len(unknown_options))
    return message(b"v", head + b"".join(map(_text, unknown_options)))


def key_data(pid: int, key: bytes) -> bytes:
    return message(b"K", struct.pack(">I", pid) + key)


def parameter_status(name: str, value: str) -> bytes:
    return message(b"S", _text(name) + _text(value))


def ready(status: bytes) -> bytes:
    return message(b"Z", status)


def complete(tag: str) -> bytes:
    return message(b"C", _text(tag))


def parameter_description(types: Sequence[PgType]) -> bytes:
    return message(b"t", struct.pack(f">H{len(types)}I", len(types), *(each.oid for each in types)))


def row_description(columns: Sequence[ResultColumn]) -> bytes:
    if not columns:
        return NO_DATA
    fields = (
        _text(each.name)
        + struct.pack(">6xIhih", each.type.oid, each.type.size, each.modifier, each.is_binary)
        for each in columns
    )
    return message(b"T", struct.pack(">H", len(columns)) + b"".join(fields))


def copy_response(is_incoming: bool, is_binary: bool, columns: int) -> bytes:
    formats = struct.pack(f">?H{columns}H", is_binary, columns, *[is_binary] * columns)
    return message(b"G" if is_incoming else b"H", formats)


def error_response(error: Error, query: str = "", severity: str = "ERROR") -> bytes:
    """A place in some other text than the query, such as a view's, goes into the detail."""
    fields = {"S": severity, "V": severity, "C": error.sqlstate, "M": error.message}
    if error.hint:
        fields["H"] = error.hint
    if error.location and error.location.text == query:
        fields["P"] = str(error.location.offset + 1)
    elif error.location:
        fields["D"] = error.location.excerpt()
    return _report(b"E", fields)


def notice(text: str) -> bytes:
    return _report(b"N", {"S": "NOTICE", "V": "NOTICE", "C": "00000", "M": text})


def _report(kind: bytes, fields: dict[str, str]) -> bytes:
    listed = (_text(letter + value[:_LONGEST_FIELD]) for letter, value in fields.items())
    return message(kind, b"".join(listed) + b"\0")


def _text(value: str) -> bytes:
    """A NUL in a user's name or data would end the field."""
    return value.replace("\0", "\ufffd").encode(errors="replace") + b"\0"
