"""Turns a file's bytes into UTF-8 text, which DuckDB and the csv module can read."""

import codecs
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

lazy import chardet

from basketry.loading.files import CHUNK_BYTES, MAX_LINE_BYTES, SourceFile
from basketry.loading.incoming import BadInput, Reading

_WESTERN = "Windows-1252"
_WESTERN_FAVOUR = 8  # another encoding must be this many times as likely
# Long runs of ASCII would make any language look English. UTF-16 needs them cut in pairs.
_ASCII_RUN = re.compile(rb"[\t-~]{8,}")
_HINT = "Name its encoding with --encoding, such as utf-8, cp1252, cp1251, gbk or utf-16-le."


def _encoding_of(path: Path) -> str:
    with path.open("rb") as stream:
        chunks = iter(lambda: stream.read(CHUNK_BYTES), b"")
        start = next((chunk for chunk in chunks if not chunk.isascii() or b"\0" in chunk), b"")
    if not start:
        return "utf-8"
    verdicts = chardet.detect_all(
        _ASCII_RUN.sub(lambda run: run[0][: 2 + len(run[0]) % 2] + run[0][-2:], start),
        ignore_threshold=True,
        prefer_superset=True,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
    )
    favour = {_WESTERN: _WESTERN_FAVOUR}
    best = max(
        verdicts, key=lambda each: each["confidence"] * favour.get(each["encoding"] or "", 1)
    )
    return best["encoding"] or "utf-8"


def as_utf8(source: SourceFile, reading: Reading) -> SourceFile:
    """Checks all of a text file, and copies it unless it is UTF-8 without a byte-order mark."""
    with source.path.open("rb") as stream:
        has_mark = stream.read(3) == codecs.BOM_UTF8
    encoding = reading.options.encoding or _encoding_of(source.path)
    if not reading.options.encoding and not encoding.lower().startswith("utf-8"):
        reading.notices.append(f"{source.name} was read as {encoding}. --encoding names another.")
    is_ready = codecs.lookup(encoding).name == "utf-8" and not has_mark
    path, has_quotes = source.path if is_ready else reading.scratch_path(), False
    with open(os.devnull if is_ready else path, "w", encoding="utf-8", newline="") as copy:
        for text in _decoded(source, encoding, reading):
            has_quotes = has_quotes or '"' in text
            if not is_ready:
                copy.write(text)
    return replace(source, path=path, has_quotes=has_quotes)


def _decoded(source: SourceFile, encoding: str, reading: Reading) -> Iterator[str]:
    decoder, line, done = codecs.getincrementaldecoder(encoding)(), 1, 0
    size, unbroken = source.path.stat().st_size, 0
    reading.progress.begin(f"Reading {source.name}", lambda: done / max(size, 1))
    with source.path.open("rb") as stream:
        while done < size:
            reading.check_interrupt()
            chunk = stream.read(CHUNK_BYTES)
            try:
                text = decoder.decode(chunk, not chunk or done + len(chunk) >= size)
            except UnicodeError as error:
                line += chunk.count(b"\n", 0, getattr(error, "start", 0))
                raise BadInput(
                    f"{source.name}, line {line}: this is not {encoding} text.", hint=_HINT
                ) from None
            if "\0" in text:
                line += text.count("\n", 0, text.index("\0"))
                raise BadInput(
                    f"{source.name}, line {line}: a NUL character, which text has not.",
                    hint=_HINT,
                )
            unbroken = 0 if "\n" in text or "\r" in text else unbroken + len(chunk)
            if unbroken > MAX_LINE_BYTES and source.format == "csv":
                raise BadInput(
                    f"{source.name}, line {line}: longer than {MAX_LINE_BYTES:,} bytes.",
                    sqlstate="54000",
                )
            yield text if done else text.removeprefix("\ufeff")
            line, done = line + text.count("\n"), done + len(chunk) if chunk else size
