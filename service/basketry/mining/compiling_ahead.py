"""A second process compiles the search into the cache, while this one compiles other kernels.

The search takes as long as all those together, and numba compiles on one thread only.
"""

import atexit
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

_SCRIPT = (
    "import gc; gc.disable(); from basketry.mining.search import compile_search; compile_search()"
)
_LONGEST_SECONDS = 60

_started: list[subprocess.Popen[bytes]] = []


def start() -> None:
    """If that fails in any way, this process compiles the search itself."""
    is_python = Path(sys.executable or "").name.lower().startswith("python")
    is_helper = _SCRIPT in sys.orig_argv
    if _started or is_helper or not is_python or (os.process_cpu_count() or 1) < 2:
        return
    with suppress(OSError):
        quiet = subprocess.DEVNULL
        command = [sys.executable, "-P", "-c", _SCRIPT]
        _started.append(subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet))
        atexit.register(_stop)


def wait(meanwhile: Callable[[], object]) -> None:
    for helper in _started:
        if helper.poll() is None:
            meanwhile()
            with suppress(subprocess.TimeoutExpired):
                helper.wait(_LONGEST_SECONDS)


def _stop() -> None:
    for helper in _started:
        helper.kill()
        helper.wait()
