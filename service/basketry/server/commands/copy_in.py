"""COPY FROM STDIN. The data waits in a scratch file, and is inserted a block at a time."""

import codecs
import os
import re
import struct
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, islice
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from basketry.db.arrays import to_booleans
from basketry.errors import Error, InvalidValue, LimitExceeded, NotSupported
from basketry.runtime.scratch import scratch_errors, scratch_file
from basketry.server.commands.client import Client
from basketry.server.commands.copy_command import BINARY_SIGNATURE, CopyCommand
from basketry.server.commands.portals import Outcome, Transfer
from basketry.server.commands.queries import checked_insert, describe_query
from basketry.server.postgres.refusals import as_refusal
from basketry.server.values.columns import mended
from basketry.server.values.decoding import from_binary, utf8
from basketry.server.values.spelling import for_duckdb, pattern_to_respell, unescaped
from basketry.server.values.types import PgType
from basketry.sqltext import Sql

_BLOCK_BYTES = 16_000_000  # a row must fit in one
_COPIED = "MINE copied rows"
_CHECKED_ALREADY = ("int2", "int4", "int8", "bool", "date")
_BINARY_ROWS = 100_000
_END_MARK = re.compile(rb"(?m)^\\\.\r?$")
_PLAIN_ARRAYS = {
    "_text": r"^\{[\w.,-]*\}$",
    **dict.fromkeys(("_int2", "_int4", "_int8"), r"^\{[\d,-]*\}$"),
}


def copy_in(client: Client, command: CopyCommand) -> Outcome:
    if command.escape != command.quote:  # Arrow's reader would apply it outside quotes too
        raise NotSupported("COPY FROM STDIN takes no ESCAPE.", hint="Double the quotes instead.")
    columns = describe_query(client, command.select_from_table())
    types = [column.type for column in columns]
    names = [f"c{number}" for number in range(len(types))]
    values = [f"#{at}" for at in range(1, len(types) + 1)]
    if command.format != "arrow":
        values = list(map(_as_read, names, types, strict=True))
    texts = pa.table([pa.array([], pa.string())] * len(types), names)
    if client.member.user.is_guest:
        raise client.refusal_to_write()
    client.enter_to_store()
    with client.session.database.registered(_COPIED, texts):
        insert = checked_insert(client, command.subject, values, f'temp."{_COPIED}"')
    receive = partial(_receive, client, command, insert, types)
    is_binary = command.format in ("binary", "arrow")
    return Outcome("COPY {}", transfer=Transfer(len(columns), is_binary, receive=receive))


def _as_read(text: str, kind: PgType) -> str:
    if kind.name in _CHECKED_ALREADY:  # so that the rules add no check for each row
        return f"cast_to_type({text}, NULL::{kind.duck})"
    # DuckDB would read the text of a list of JSON values as JSON itself.
    return f"cast_to_type({text}, NULL::VARCHAR[])" if kind.duck == "JSON[]" else text


def _receive(
    client: Client, command: CopyCommand, insert: Sql, types: list[PgType], data: Iterator[bytes]
) -> int:
    rows = 0
    database = client.session.database
    with scratch_errors():
        file = scratch_file()
    with file:
        for chunk in _tidied(data, command):
            with scratch_errors():
                file.write(chunk)
        try:
            for batch in _batches(file, command, types):
                client.enter_to_store()
                with database.registered(_COPIED, pa.Table.from_batches([batch])):
                    database.run(insert, {})
                rows += len(batch)
        except (pa.ArrowException, struct.error, LookupError, UnicodeError, OSError) as error:
            raise Error(f"The data of the COPY is malformed: {error}", sqlstate="22P04") from None
        except Error as error:
            raise as_refusal(error, command.subject) from None
    return rows


def _tidied(data: Iterator[bytes], command: CopyCommand) -> Iterator[bytes]:
    """Sees to what Arrow's reader would get wrong: open quotes, escapes, and the end mark."""
    if command.format in ("binary", "arrow"):
        yield from data
        return
    quotes, has_ended = 0, False
    escaped = re.compile(rb"(\\\\)|\\(%s|\n)" % re.escape(command.delimiter.encode()))
    for lines in _whole_lines(data):
        mark = _END_MARK.search(lines) if b"\\." in lines else None
        is_csv = command.format == "csv"
        if mark and is_csv and (quotes + lines.count(command.quote.encode(), 0, mark.start())) % 2:
            mark = None  # it is inside quotes
        lines = b"" if has_ended else lines[: mark.start()] if mark else lines
        has_ended = has_ended or mark is not None
        if is_csv:
            quotes += _count_quotes(lines, quotes % 2, command)
        elif b"\\" in lines:
            lines = escaped.sub(lambda found: found[1] or b"\\%03o" % found[2][0], lines)
        yield lines
    if quotes % 2:
        raise Error("The data of the COPY has a quote that is never closed.", sqlstate="22P04")


def _count_quotes(lines: bytes, open_quotes: int, command: CopyCommand) -> int:
    """PostgreSQL drops quotes that stand in the middle of a field, and Arrow would keep them."""
    data = np.frombuffer(b"\n%s\n" % lines.removeprefix(codecs.BOM_UTF8), np.uint8)
    places = np.flatnonzero(data == ord(command.quote))
    outside = np.append(places[open_quotes::2] - 1, places[1 - open_quotes :: 2] + 1)
    if not np.isin(data[outside], list(f"\r\n{command.delimiter}{command.quote}".encode())).all():
        hint = "Put the whole field in quotes, and write a quote inside it twice."
        message = "The data of the COPY has a quote in the middle of a field."
        raise Error(message, hint=hint, sqlstate="22P04")
    return len(places)


def _whole_lines(data: Iterator[bytes]) -> Iterator[bytes]:
    rest = bytearray()
    for chunk in data:
        if end := chunk.rfind(b"\n") + 1:
            yield bytes(rest) + chunk[:end]
            rest.clear()
        rest += chunk[end:]
        if len(rest) > _BLOCK_BYTES:
            raise LimitExceeded(f"A row of a COPY can have at most {_BLOCK_BYTES:,} bytes.")
    yield bytes(rest)


def _batches(
    file: IO[bytes], command: CopyCommand, types: list[PgType]
) -> Iterator[pa.RecordBatch]:
    size = file.tell()
    if command.format == "arrow":
        file.seek(0)
        while file.tell() < size:  # a stream for each batch, as their dictionaries may differ
            for batch in pa.ipc.open_stream(file):
                batch.validate(full=True)
                yield batch
        return
    names = [f"c{number}" for number in range(len(types))]
    texts = _binary(file, types) if command.format == "binary" else _delimited(file, command, names)
    for columns in texts:
        yield pa.record_batch(list(map(_for_duckdb, columns, types, strict=True)), names)


def _delimited(file: IO[bytes], command: CopyCommand, names: list[str]) -> Iterator[list[pa.Array]]:
    if not file.tell():
        return
    file.seek(0)
    is_csv = command.format == "csv"
    reading = csv.ReadOptions(
        column_names=names,
        skip_rows_after_names=command.has_header,
        block_size=_BLOCK_BYTES,
        encoding=command.encoding,
        use_threads=False,
    )
    parsing = csv.ParseOptions(
        delimiter=command.delimiter,
        quote_char=is_csv and command.quote,
        newlines_in_values=is_csv,
        ignore_empty_lines=len(names) > 1,
    )
    converting = csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()),
        null_values=[command.null],
        strings_can_be_null=True,
        quoted_strings_can_be_null=False,
    )
    for batch in csv.open_csv(file, reading, parsing, converting):
        columns = batch.columns
        yield columns if is_csv else [_respelled(texts, r"\\", _unescape) for texts in columns]


def _unescape(text: str) -> str:
    return utf8(unescaped(text))


def _binary(file: IO[bytes], types: list[PgType]) -> Iterator[list[pa.Array]]:
    def number(form: str) -> int:
        return int(struct.unpack(form, file.read(struct.calcsize(form)))[0])

    def field(kind: PgType) -> str | None:
        size = number(">i")
        if not -1 <= size <= _BLOCK_BYTES or len(data := file.read(max(size, 0))) < size:
            raise struct.error("a field is cut off, or too long")
        return from_binary(data, kind) if size >= 0 else None

    def rows() -> Iterator[list[str | None]]:
        for row in count(1):
            if file.tell() == end or (fields := number(">h")) == -1:  # ADBC sends no end mark
                return
            if fields != len(types):
                raise struct.error(f"row {row} has {fields} fields, not {len(types)}")
            yield [field(kind) for kind in types]

    end = file.tell()
    file.seek(0)
    if file.read(len(BINARY_SIGNATURE) + 4)[:-4] != BINARY_SIGNATURE:
        raise InvalidValue("The data is not in COPY's binary format.", sqlstate="22P04")
    file.seek(number(">I"), os.SEEK_CUR)
    remaining = rows()
    while block := list(islice(remaining, _BINARY_ROWS)):
        yield [pa.array(column, pa.string()) for column in zip(*block, strict=True)]


def _for_duckdb(texts: pa.Array, kind: PgType) -> pa.Array:
    spell = partial(for_duckdb, kind=kind)
    if kind.name in _PLAIN_ARRAYS:  # these differ only in their brackets
        is_plain = pc.match_substring_regex(texts, _PLAIN_ARRAYS[kind.name]).fill_null(True)
        plain = pc.replace_substring(pc.replace_substring(texts, "{", "["), "}", "]")
        return mended(plain, ~to_booleans(is_plain), texts, spell).view(pa.string())
    pattern = pattern_to_respell(kind)
    return texts if pattern is None else _respelled(texts, pattern, spell)


def _respelled(texts: pa.Array, pattern: str, spell: Callable[[str], str]) -> pa.Array:
    is_odd = to_booleans(pc.match_substring_regex(texts, pattern).fill_null(False))
    return mended(texts, is_odd, texts, spell).view(pa.string())
