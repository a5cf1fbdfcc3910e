"""Reads a served database's files for a backup, while others go on writing.

Only a checkpoint changes the blocks that a database file's header leads to. So while none runs, the
file and the log so far are what a crash would have left, and DuckDB replays whole commits from it.
"""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from basketry.db.database import Database
from basketry.db.database_file import Piece, pieces_of
from basketry.errors import Error
from basketry.server.registry import SessionRegistry
from basketry.sqltext import Sql, quote_name, quote_text

CHECKPOINT = "checkpoint"  # the turn that a backup and a CHECKPOINT take
_HEADER_BYTES = 3 * 4096


def pieces_of_file(
    file: IO[bytes], database: Database, registry: SessionRegistry, check: Callable[[], None]
) -> Iterator[Piece]:
    with (
        database.changes.shared.turns.taken([CHECKPOINT], database, check),
        _no_checkpoints(database),
    ):
        registry.await_commits(check)  # one of those may have begun a checkpoint
        header = _header(file)
        if os.path.exists(log := f"{file.name}.wal"):
            with open(log, "rb") as logged:
                yield from pieces_of(logged, ".wal")
        yield from pieces_of(file, "")  # after the log, whose large commits lie in this file
        if _header(file) != header:
            raise Error("A checkpoint changed the file during the backup.", hint="Run it again.")


def pieces_of_memory(name: str, database: Database, folder: Path) -> Iterator[Piece]:
    """`folder` is the only one that DuckDB may write to."""
    with ExitStack() as cleanup:
        own = Path(cleanup.enter_context(tempfile.TemporaryDirectory(dir=folder)))
        copy = quote_name(own.name)
        database.rows(Sql(f"ATTACH {quote_text(str(own / 'copy'))} AS {copy} (HIDDEN true)"), {})
        try:
            database.rows(Sql(f"COPY FROM DATABASE {quote_name(name)} TO {copy}"), {})
        finally:
            database.clean_up(f"DETACH {copy}")
        yield from pieces_of(cleanup.enter_context(open(own / "copy", "rb")), "")


@contextmanager
def _no_checkpoints(database: Database) -> Iterator[None]:
    database.tune("SET GLOBAL checkpoint_threshold = '1000TB'")
    try:
        yield
    finally:
        database.tune("RESET GLOBAL checkpoint_threshold")


def _header(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read(_HEADER_BYTES)
