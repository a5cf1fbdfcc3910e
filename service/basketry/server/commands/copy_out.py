"""COPY TO STDOUT."""

import re
from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from basketry.server.commands.client import Client
from basketry.server.commands.copy_command import BINARY_SIGNATURE, CopyCommand
from basketry.server.commands.portals import Outcome, Transfer
from basketry.server.commands.queries import run_queries
from basketry.server.protocol.backend import message
from basketry.server.values.columns import joined, with_nulls
from basketry.server.values.rows import encoded, field_messages, line_messages

_LETTERS = {"\\": "\\", "\n": "n", "\r": "r", "\t": "t", "\b": "b", "\f": "f", "\v": "v"}
_ESCAPES = {character: "\\" + letter for character, letter in _LETTERS.items()}


def copy_out(client: Client, command: CopyCommand) -> Outcome:
    subject = command.subject
    if subject.is_bracketed():
        query = subject.inside(subject.first).required("a query")
    else:
        query = command.select_from_table()
    (rows,) = run_queries(client, [query])
    if not rows.columns:
        raise query.expected("a query that gives rows", query.first)
    is_binary = command.format == "binary"
    messages = _binary(rows) if is_binary else _lines(rows, command)
    transfer = Transfer(len(rows.columns), is_binary, messages=messages)
    return Outcome("COPY {}", notices=rows.notices, transfer=transfer, close=rows.close)


def _binary(rows: Outcome) -> Iterator[tuple[memoryview | bytes, int]]:
    columns = [replace(column, is_binary=True) for column in rows.columns]
    head = BINARY_SIGNATURE + bytes(8)
    for batch in rows.take(None):
        if head:  # psycopg wants it in one message with the first row
            first_row = bytes(field_messages(b"d", encoded(batch[:1], columns))[5:])
            yield message(b"d", head + first_row), 1
            head, batch = b"", batch[1:]
        if len(batch):
            yield field_messages(b"d", encoded(batch, columns)), len(batch)
    yield message(b"d", head + b"\xff\xff"), 0


def _lines(rows: Outcome, command: CopyCommand) -> Iterator[tuple[memoryview | bytes, int]]:
    def lines(fields: list[pa.Array]) -> memoryview:
        protect = _quoted if command.format == "csv" else _escaped
        safe = (protect(values, command).fill_null(command.null.encode()) for values in fields)
        return line_messages(joined(*safe, between=command.delimiter.encode()))

    if command.has_header:
        yield lines([pa.array([column.name.encode()]) for column in rows.columns]), 0
    for batch in rows.take(None):
        yield lines(encoded(batch, rows.columns)), len(batch)


def _escaped(values: pa.Array, command: CopyCommand) -> pa.Array:
    delimiter = command.delimiter
    escapes = _ESCAPES | {delimiter: _ESCAPES.get(delimiter, "\\" + delimiter)}
    if pc.any(pc.match_substring_regex(values, _any_of("".join(escapes)))).as_py():
        for character, escape in escapes.items():
            values = pc.replace_substring(values, character, escape)
    return values


def _quoted(values: pa.Array, command: CopyCommand) -> pa.Array:
    quote, marks = command.quote.encode(), _any_of(command.delimiter + command.quote + "\r\n")
    pattern = "" if command.quotes_all else rf"{marks}|^(\\\.|{re.escape(command.null)})$"
    needs_quotes = pc.match_substring_regex(values, pattern)
    if not pc.any(needs_quotes).as_py():
        return values
    inner = values
    for mark in dict.fromkeys((command.escape, command.quote)):
        inner = pc.replace_substring(inner, mark, command.escape + mark)
    return with_nulls(pc.if_else(needs_quotes, joined(quote, inner, quote), values), values)


def _any_of(characters: str) -> str:
    return "[" + "".join(f"\\x{ord(each):02x}" for each in characters) + "]"
