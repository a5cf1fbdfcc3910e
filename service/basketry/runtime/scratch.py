"""Scratch files. They have no name, so they vanish when closed, however the process ends."""

import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO
from weakref import WeakSet

from basketry.errors import Error

_OPEN: WeakSet[IO[bytes]] = WeakSet()
_LISTING = threading.Lock()


def scratch_folder() -> str:
    return tempfile.gettempdir()


def scratch_file(bytes_in_memory: int = 0) -> IO[bytes]:
    """With `bytes_in_memory`, it goes to disk only once it is larger."""
    file: IO[bytes] = (
        tempfile.SpooledTemporaryFile(bytes_in_memory, prefix="basketry-")  # noqa: SIM115
        if bytes_in_memory
        else tempfile.TemporaryFile(prefix="basketry-")  # noqa: SIM115
    )
    with _LISTING:
        _OPEN.add(file)
    return file


def scratch_bytes() -> int:
    """Of all that this process has on disk."""
    with _LISTING:
        files = list(_OPEN)
    size = 0
    for file in files:
        with suppress(OSError, TypeError, ValueError):  # closed, or in memory and so without a name
            size += os.stat(file.name).st_size
    return size


@contextmanager
def scratch_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Error(
            f"Cannot write scratch files in {scratch_folder()}: {error.strerror or error}.",
            hint="Free some space there, point TMPDIR elsewhere, or raise mine_memory.",
            sqlstate="53100",
        ) from None


def discard(file: IO[bytes] | None) -> None:
    if file:
        with suppress(OSError):  # on a full disk, closing tries the failed write again
            file.close()
