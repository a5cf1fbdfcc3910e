"""Finds the source files, and makes each a plain file that DuckDB can read."""

import codecs
import csv
import glob
import gzip
import os
import re
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import chardet

from basketry.loading.incoming import BadInput, Reading

MAX_LINE_BYTES = 16_000_000

_CHUNK_BYTES = 1 << 20
_SUFFIXES = {".xlsm": "xlsx", ".xls": "xlsx", ".ods": "xlsx", ".jsonl": "json", ".ndjson": "json"}
_SUFFIXES |= {f".{name}": name for name in ("csv", "xlsx", "parquet", "json")}
_SIGNATURES = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx", b'{"': "json"}
# Among more than these, a short file is often taken for the wrong one.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
_NO_WESTERN_WORD = re.compile(rb"[\xa1-\xff]{4}")  # any bytes decode as Windows-1252
_ENCODING_HINT = (
    "Name its encoding with --encoding, such as utf-8, cp1252, cp1251, shift_jis or utf-16-le."
)


@dataclass(frozen=True)
class SourceFile:
    name: str  # for messages
    path: Path
    format: str
    has_quotes: bool = True

    def rows(self, delimiter: str, trims_starts: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Each row of a text file, with the number of its first line."""
        csv.field_size_limit(MAX_LINE_BYTES)
        with self.path.open(encoding="utf-8-sig", newline="") as text:
            reader = csv.reader(
                text, delimiter=delimiter, skipinitialspace=trims_starts, strict=True
            )
            line = 1
            try:
                for row in reader:
                    yield line, row
                    line = reader.line_num + 1
            except csv.Error as error:
                hint = 'A value in quotes must end in one, and a quote inside it is written "".'
                raise BadInput(f"{self.name}, line {line}: {error}.", hint=hint) from None


def expand(sources: list[str]) -> list[str]:
    names = []
    for source in sources:
        path = os.path.expanduser(source)
        is_literal = source == "-" or os.path.exists(path)
        found = [path] if is_literal else sorted(glob.glob(path, recursive=True))
        if not found:
            raise BadInput(f"There is no file {source}.", sqlstate="58P01")
        if folder := next(filter(os.path.isdir, found), None):
            raise BadInput(
                f"{folder} is a folder.", hint=f"Name its files, as in '{folder}/*.csv'."
            )
        names += found
    return names


def open_source(name: str, reading: Reading) -> SourceFile:
    """Copies a stream, and unpacks gzip."""
    path, label = Path(name), "standard input" if name == "-" else name
    reading.progress.begin(f"Reading {label}")
    if name == "-" or not path.is_file():
        path = reading.scratch_path()
        with (
            nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb") as stream,
            path.open("wb") as copy,
        ):
            shutil.copyfileobj(stream, copy)
    if _start(path).startswith(b"\x1f\x8b"):
        packed, path = path, reading.scratch_path()
        try:
            with gzip.open(packed) as stream, path.open("wb") as copy:
                while chunk := stream.read(_CHUNK_BYTES):
                    reading.check_interrupt()
                    copy.write(chunk)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise BadInput(f"{label} is a damaged or truncated gzip file: {error}.") from None
    if _start(path, 15) == b"SQLite format 3":
        hint = f"Name it as sqlite:///{name}, with --source-table or --query."
        raise BadInput(f"{label} is a SQLite database.", hint=hint)
    start = _start(path).removeprefix(codecs.BOM_UTF8)
    by_content = next((kind for mark, kind in _SIGNATURES.items() if start.startswith(mark)), "csv")
    by_name = _SUFFIXES.get(Path(name.lower().removesuffix(".gz")).suffix)
    return SourceFile(label, path, reading.options.format or by_name or by_content)


def as_utf8(source: SourceFile, reading: Reading) -> SourceFile:
    """Checks all of a text file, and copies it unless it is UTF-8 without a byte-order mark."""
    start = _first_beyond_ascii(source.path, reading)
    if not (encoding := reading.options.encoding):
        found = chardet.detect(start, max_bytes=_CHUNK_BYTES, include_encodings=_ENCODINGS)
        encoding = found["encoding"] or "utf-8"
        if encoding == "Windows-1252" and _NO_WESTERN_WORD.search(start):
            raise BadInput(
                f"{source.name} is not text in UTF-8, UTF-16 or Windows-1252.", hint=_ENCODING_HINT
            )
        if encoding == "Windows-1252":
            reading.notices.append(f"{source.name} was read as {encoding}. {_ENCODING_HINT}")
    is_ready = codecs.lookup(encoding).name == "utf-8" and not start.startswith(codecs.BOM_UTF8)
    path, has_quotes = source.path if is_ready else reading.scratch_path(), False
    with open(os.devnull if is_ready else path, "w", encoding="utf-8", newline="") as copy:
        for text in _decoded(source, encoding, reading):
            has_quotes = has_quotes or '"' in text
            if not is_ready:
                copy.write(text)
    return replace(source, path=path, has_quotes=has_quotes)


def _first_beyond_ascii(path: Path, reading: Reading) -> bytes:
    """The first chunk that can tell encodings apart; empty if none can."""
    with path.open("rb") as stream:
        while (chunk := stream.read(_CHUNK_BYTES)) and chunk.isascii():
            reading.check_interrupt()
    return chunk


def _decoded(source: SourceFile, encoding: str, reading: Reading) -> Iterator[str]:
    decoder, line, done = codecs.getincrementaldecoder(encoding)(), 1, 0
    size, unbroken = source.path.stat().st_size, 0
    reading.progress.begin(f"Reading {source.name}", lambda: done / max(size, 1))
    with source.path.open("rb") as stream:
        while done < size:
            reading.check_interrupt()
            chunk = stream.read(_CHUNK_BYTES)
            try:
                text = decoder.decode(chunk, not chunk or done + len(chunk) >= size)
            except UnicodeError as error:
                line += chunk.count(b"\n", 0, getattr(error, "start", 0))
                raise BadInput(
                    f"{source.name}, line {line}: this is not {encoding} text.", hint=_ENCODING_HINT
                ) from None
            if "\0" in text:
                line += text.count("\n", 0, text.index("\0"))
                raise BadInput(
                    f"{source.name}, line {line}: a NUL character, which text has not.",
                    hint=_ENCODING_HINT,
                )
            unbroken = 0 if "\n" in text or "\r" in text else unbroken + len(chunk)
            if unbroken > MAX_LINE_BYTES and source.format == "csv":
                raise BadInput(
                    f"{source.name}, line {line}: longer than {MAX_LINE_BYTES:,} bytes.",
                    sqlstate="54000",
                )
            yield text if done else text.removeprefix("\ufeff")
            line, done = line + text.count("\n"), done + len(chunk) if chunk else size


def _start(path: Path, length: int = 8) -> bytes:
    with path.open("rb") as stream:
        return stream.read(length)
