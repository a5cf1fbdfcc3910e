"""Knows a file by its path, inode, size and times, and a pattern by the files that it matches."""

import os
import stat
import time
from collections.abc import Iterable
from typing import NamedTuple

from basketry.db.database import Database
from basketry.sqltext import Sql

# A second write within one tick of the file system's clock would leave the same times.
_TICK_NS, _COARSE_TICK_NS = 50_000_000, 2_000_000_000


class FileState(NamedTuple):
    path: str
    device: int
    inode: int
    size: int
    modified_ns: int
    changed_ns: int


def file_states(patterns: Iterable[str], database: Database) -> tuple[FileState, ...] | None:
    """None unless they all match ordinary local files that are at rest."""
    states = []
    for pattern in sorted(patterns):
        if "://" in pattern:
            return None
        paths = database.rows(Sql("FROM glob($pattern)"), {"pattern": pattern})
        states += [_state_of(path) for (path,) in paths] or [None]
    known = tuple(filter(None, states))
    return known if len(known) == len(states) else None


def _state_of(path: str) -> FileState | None:
    try:
        found = os.stat(path)
    except OSError:
        return None
    times = found.st_mtime_ns, found.st_ctime_ns
    tick = _TICK_NS if found.st_mtime_ns % 10**9 else _COARSE_TICK_NS
    is_at_rest = all(abs(time.time_ns() - each) > tick for each in times)
    if not (stat.S_ISREG(found.st_mode) and found.st_size and is_at_rest):
        return None
    return FileState(path, found.st_dev, found.st_ino, found.st_size, *times)
