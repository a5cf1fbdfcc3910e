"""How kernels are compiled, and where the machine code is kept."""

import hashlib
import logging
import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
import platformdirs
from numba.core import caching, event
from numpy.typing import NDArray
lazy from filelock import FileLock

from basketry.mining import compiling_ahead
from basketry.mining.compilers import KernelCompiler, StepCompiler, StepDispatcher

Int32s = NDArray[np.int32]
Int64s = NDArray[np.int64]
UInt32s = NDArray[np.uint32]  # numba skips the negative-index test for unsigned indices

# Casts for kernels. An unsigned index skips that same test, but must not mix with signed numbers.
signed = cast(Callable[[Any], int], np.int64)
unsigned = cast(Callable[[Any], int], np.uint64)

# Kernels allocate nothing, so reference counting (`_nrt`) would only slow their calls.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_LOCK_SECONDS = 10
_SAME_PAUSE_SECONDS = 5  # between two kernels that one statement needs


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    compiled = numba.njit(nogil=True, pipeline_class=KernelCompiler, **_OPTIONS)(function)
    if folder := _cache_folder():
        # numba reads this setting once, as a cache is made; other libraries keep their own.
        original, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
        try:
            compiled._cache = _QuickCache(function)
        finally:
            numba.config.CACHE_DIR = original
    return cast(Function, compiled)


def step[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only other compiled functions call."""
    return cast(Function, _for_kernels(function))


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `step`, for a function that is cheaper than a call."""
    return cast(Function, _for_kernels(function, forceinline=True))


def _for_kernels(function: Callable[..., Any], **more: bool) -> Any:
    options = {
        "nopython": True,
        "no_cpython_wrapper": True,
        "boundscheck": None,
        **_OPTIONS,
        **more,
    }
    return StepDispatcher(function, targetoptions=options, pipeline_class=StepCompiler)


class _QuickCache(caching.FunctionCache):  # type: ignore[misc]
    """Loads machine code without first importing numba's whole compiler, which takes 0.1 s."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            loaded = self._load_overload(signature, context)
        except Exception:  # a damaged file can raise nearly anything when it is unpickled
            with suppress(OSError):
                self.flush()  # so that the kernel is compiled and saved again
            return None
        # numba lists a file before it writes it, so an older one may still lie there.
        return loaded if loaded and loaded.signature.args == tuple(signature) else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Without the lock, two processes could give two versions of a kernel the same file."""
        with suppress(OSError), FileLock(Path(self.cache_path, "lock"), timeout=_LOCK_SECONDS):
            super().save_overload(signature, compiled)


@cache
def _cache_folder() -> Path | None:
    """A folder named after all kernel sources: numba misses changes to another file's callee."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    digest = hashlib.sha256(sources + str(numba.config.BOUNDSCHECK).encode()).hexdigest()[:16]
    home = numba.config.CACHE_DIR or platformdirs.user_cache_dir("basketry", appauthor=False)
    folder = Path(home) / f"kernels-{digest}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains each pause when a kernel is not in the cache."""

    last_seen = -math.inf

    def on_start(self, started: event.Event) -> None:
        if not started.data["dispatcher"].__module__.startswith(__package__):
            return
        is_new_pause = time.monotonic() - self.last_seen > _SAME_PAUSE_SECONDS
        self.last_seen, folder = time.monotonic(), _cache_folder()
        if not is_new_pause:
            return
        how_often = (
            "They are kept for later runs"
            if folder
            else "Set NUMBA_CACHE_DIR to a writable folder to do this only once"
        )
        logging.getLogger("basketry").warning(
            "Compiling the mining kernels for this processor (some seconds). %s.", how_often
        )

    def on_end(self, ended: event.Event) -> None:
        if ended.data["dispatcher"].__module__.startswith(__package__):
            self.last_seen = time.monotonic()


event.register("numba:compile", _CompileNotice())
if (_folder := _cache_folder()) and not any(_folder.glob("*/search._search-*")):
    compiling_ahead.start()
