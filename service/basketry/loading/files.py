"""Finds the source files, and unpacks them."""

import bz2
import codecs
import csv
import glob
import gzip
import lzma
import os
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any

from basketry.loading.incoming import BadInput, Reading, listed

MAX_LINE_BYTES = 16_000_000
CHUNK_BYTES = 1 << 20

_SUFFIXES = {".xlsm": "xlsx", ".xls": "xlsx", ".ods": "xlsx", ".jsonl": "json", ".ndjson": "json"}
_SUFFIXES |= {f".{name}": name for name in ("csv", "xlsx", "parquet", "json", "arff")}
_SIGNATURES = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx", b'{"': "json", b"@relation": "arff"}
_PACKERS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}
_PACKED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_DAMAGE = (
    EOFError,
    gzip.BadGzipFile,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
    zipfile.BadZipFile,
)


@dataclass(frozen=True)
class SourceFile:
    name: str  # for messages
    path: Path
    format: str
    has_quotes: bool = True
    base_name: str = ""  # by which a load is recorded; empty for a stream
    partitions: dict[str, str] = field(default_factory=dict)  # the SQL of each column's value

    def rows(self, delimiter: str, trims_starts: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Each row of a text file, with the number of its first line."""
        csv.field_size_limit(MAX_LINE_BYTES)
        with self.path.open(encoding="utf-8-sig", newline="") as text:
            # The csv module takes only one character.
            mark = delimiter if len(delimiter) == 1 else "\x1f"
            lines = text if mark == delimiter else (each.replace(delimiter, mark) for each in text)
            reader = csv.reader(lines, delimiter=mark, skipinitialspace=trims_starts, strict=True)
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
        if not is_literal:  # '**' also gives folders, and Spark leaves a marker beside its files
            found = [each for each in found if os.path.basename(each) != "_SUCCESS"]
            found = [each for each in found if not os.path.isdir(each)] or found
        if folder := next(filter(os.path.isdir, found), None):
            raise BadInput(
                f"{folder} is a folder.", hint=f"Name its files, as in '{folder}/*.csv'."
            )
        names += found
    return names


def open_sources(name: str, reading: Reading) -> list[SourceFile]:
    """A stream is copied. A zip archive may hold several files."""
    path, label = Path(name), "standard input" if name == "-" else name
    reading.progress.begin(f"Reading {label}")
    base_name = path.name if name != "-" and path.is_file() else ""
    if not base_name:
        with nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb") as stream:
            path = _copy(stream, reading)
    try:
        if _start(path).startswith(b"PK\x03\x04") and zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if _WORKBOOK_PARTS.isdisjoint(archive.namelist()):
                    return list(_members(archive, label, bool(base_name), reading))
        return [_opened(label, name, path, base_name, reading)]
    except _DAMAGE as error:
        raise BadInput(f"{label} is packed, and damaged or truncated: {error}.") from None


def _members(
    archive: zipfile.ZipFile, label: str, is_recorded: bool, reading: Reading
) -> Iterator[SourceFile]:
    names = [
        name
        for name in sorted(archive.namelist())
        if not name.endswith("/") and not PurePath(name).name.startswith((".", "_SUCCESS"))
    ]
    notes = [name for name in names if PurePath(name).name.lower().startswith(("readme", "licen"))]
    if len(notes) == len(names):
        raise BadInput(f"{label} holds no data file.")
    chosen = [name for name in names if reading.options.sheet in (name, PurePath(name).name)]
    names, notes = (chosen, []) if chosen else (names, notes)
    if notes:
        reading.notices.append(f"{listed(notes)} in {label} was left out.")
    for name in (name for name in names if name not in notes):
        try:
            stream = archive.open(name)
        except RuntimeError as error:  # a password, or a method of packing that Python lacks
            raise BadInput(f"{label}: {error}.", hint="Unpack it first.") from None
        with stream:
            path = _copy(stream, reading)
        base_name = PurePath(name).name if is_recorded else ""
        yield _opened(f"{label}/{name}", name, path, base_name, reading)


def _opened(label: str, name: str, path: Path, base_name: str, reading: Reading) -> SourceFile:
    for signature, unpack in _PACKERS.items():
        if _start(path).startswith(signature):
            with unpack(path) as stream:
                path = _copy(stream, reading)
    start = _start(path).removeprefix(codecs.BOM_UTF8)
    if start.startswith(b"SQLite format 3"):
        hint = f"Name it as sqlite:///{name}, with --source-table or --query."
        raise BadInput(f"{label} is a SQLite database.", hint=hint)
    by_content = next((kind for mark, kind in _SIGNATURES.items() if start.startswith(mark)), "csv")
    by_name = _SUFFIXES.get(PurePath(_unpacked_name(name).lower()).suffix)
    kind = reading.options.format or by_name or by_content
    return SourceFile(label, path, kind, base_name=_unpacked_name(base_name))


def _unpacked_name(name: str) -> str:
    return name.rpartition(".")[0] if name.lower().endswith(_PACKED_SUFFIXES) else name


def _copy(stream: Any, reading: Reading) -> Path:
    with (path := reading.scratch_path()).open("wb") as copy:
        while chunk := stream.read(CHUNK_BYTES):
            reading.check_interrupt()
            copy.write(chunk)
    return path


def _start(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(16)
