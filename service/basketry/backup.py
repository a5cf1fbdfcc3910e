"""Writes a consistent copy of a database, from its file or from the server that holds it."""

import os
import tempfile
from collections.abc import Generator
from contextlib import ExitStack, closing
from pathlib import Path

from basketry.addresses import is_server
from basketry.db.database import Database
from basketry.db.database_file import Piece, pieces_of
from basketry.errors import Error, InvalidValue
from basketry.opening import open_session
from basketry.sqltext import Sql
lazy from basketry.remote.link import Link

# DuckDB has the last two only during a checkpoint, or after a crash within one.
_SUFFIXES = ("", ".wal", ".wal.checkpoint", ".wal.recovery")


def back_up(source: str, target: Path, replaces: bool = False, password: str | None = None) -> None:
    """`target` appears only once it is whole, and only its owner can read it."""
    _require_free(source, target, replaces)
    pieces = _from_server(source, password) if is_server(source) else _from_file(source)
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".basketry-") as folder:
            copy = Path(folder, "copy.duckdb")
            _write(pieces, copy)
            with closing(Database(str(copy), False, lambda: None)) as database:
                database.rows(Sql("CHECKPOINT"), {})  # the log goes into the file
            copy.chmod(0o600)
            with open(copy, "rb+") as file:
                os.fsync(file.fileno())
            os.replace(copy, target)
    except OSError as error:
        raise Error(f"Cannot write {target}: {error.strerror}.", sqlstate="58030") from None


def _require_free(source: str, target: Path, replaces: bool) -> None:
    if not is_server(source) and not os.path.isfile(source):
        raise InvalidValue(f"There is no database {source}.")
    if target.is_dir():
        raise InvalidValue(f"{target} is a folder.", hint="Name a file in it.")
    if Path(f"{target}.wal").exists():
        raise InvalidValue(f"{target} is a database in use, or its log {target}.wal is left over.")
    if target.exists() and not replaces:
        raise InvalidValue(f"{target} exists already.", hint="Use --replace, or another name.")
    if target.exists():
        if not is_server(source) and target.samefile(source):
            raise InvalidValue("A backup cannot replace its own source.")
        try:
            open_session(target, read_only=True, sample=False).close()
        except Error as error:
            if error.sqlstate == "55006":  # it is locked; a damaged one may go
                raise


def _write(pieces: Generator[Piece], copy: Path) -> None:
    with closing(pieces), ExitStack() as cleanup:
        files = {}
        for suffix, data in pieces:
            if suffix not in _SUFFIXES:
                raise Error("The server sent something that is no part of a database.")
            if suffix not in files:
                files[suffix] = cleanup.enter_context(open(f"{copy}{suffix}", "wb"))
            files[suffix].write(data)


def _from_server(url: str, password: str | None) -> Generator[Piece]:
    with closing(Link(url, password, {})) as link:
        for message in link.download("BACKUP"):
            suffix, _, data = message.partition(b"\0")
            yield Piece(suffix.decode(errors="replace"), data)


def _from_file(path: str) -> Generator[Piece]:
    """DuckDB's lock keeps writers out, until this process closes any handle of the file."""
    with closing(open_session(path, read_only=True, sample=False)), ExitStack() as cleanup:
        for suffix in _SUFFIXES:
            if os.path.exists(name := os.path.realpath(path) + suffix):
                yield from pieces_of(cleanup.enter_context(open(name, "rb")), suffix)
