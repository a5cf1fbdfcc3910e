"""Opens a database's file, also after a crash, and reads it for a backup."""

import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, NamedTuple

import duckdb

# DuckDB opens a file under only one configuration at a time. So this one keeps plain connections
# out, whose writes Basketry would not see.
_OURS = {"custom_user_agent": "basketry"}
# Where the log calls a function, as ALTER ... USING can, DuckDB would try to download what it has
# built in. Without a network, the file would not open.
_REPLAYING = _OURS | {"autoinstall_known_extensions": "false"}
_ONE_AT_A_TIME = threading.Lock()
_PIECE_BYTES = 1_000_000


class Piece(NamedTuple):
    suffix: str  # that its file has after the database's name, as the log has .wal
    data: bytes


def open_file(path: str, read_only: bool) -> tuple[duckdb.DuckDBPyConnection, bool]:
    """A connection to it, and whether only Basketry's connections can reach it."""
    with _ONE_AT_A_TIME:
        if os.path.exists(f"{path}.wal"):
            with suppress(duckdb.ConnectionException):  # this process has it open, so it is sound
                replayed = duckdb.connect(path, read_only=read_only, config=dict(_REPLAYING))
                if read_only:
                    return replayed, True
                replayed.close()
        # A plain connection may be there first, or the path may be DuckDB's :default: one.
        with suppress(duckdb.ConnectionException, duckdb.InvalidInputException):
            return duckdb.connect(path, read_only=read_only, config=dict(_OURS)), True
        return duckdb.connect(path, read_only=read_only), False


def pieces_of(file: IO[bytes], suffix: str) -> Iterator[Piece]:
    """As long as it is now, since others may lengthen it faster than it is read."""
    size = os.fstat(file.fileno()).st_size
    file.seek(0)
    for start in range(0, size, _PIECE_BYTES):
        yield Piece(suffix, file.read(min(_PIECE_BYTES, size - start)))
