"""Scratch files. They have no name, so they vanish when closed, however the process ends."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from basketry.errors import Error


def scratch_file() -> IO[bytes]:
    return tempfile.TemporaryFile(prefix="basketry-")


@contextmanager
def scratch_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Error(
            f"Cannot write scratch files in {tempfile.gettempdir()}: {error.strerror or error}.",
            hint="Free some space there, point TMPDIR elsewhere, or raise mine_memory.",
            sqlstate="53100",
        ) from None


def discard(file: IO[bytes] | None) -> None:
    if file:
        with suppress(OSError):  # on a full disk, closing tries the failed write again
            file.close()
