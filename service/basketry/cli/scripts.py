"""Reads the text of a script."""

import sys
from pathlib import Path

from basketry.errors import Error

FORMATS = ("table", "csv", "json", "markdown")


def read_script(file: Path | None) -> str:
    """Without a file, from standard input."""
    name = file or "standard input"
    try:
        return (file.read_bytes() if file else sys.stdin.buffer.read()).decode("utf-8-sig")
    except OSError as error:
        raise Error(f"Cannot read {name}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Error(f"Line {line} of {name} is not UTF-8 text.", hint="Save it as UTF-8.") from None
