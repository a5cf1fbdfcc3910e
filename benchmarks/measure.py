"""Times one contender in a process of its own, so that its memory can be told apart."""

import gc
import multiprocessing
import re
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

_ENOUGH_SECONDS = 1
_MOST_RUNS = 15


@dataclass(frozen=True)
class Job:
    """`run` is timed. `digest` reduces its outcome to something that peers can be compared on."""

    run: Callable[[], object]
    digest: Callable[[object], object]


@dataclass(frozen=True)
class Measurement:
    seconds: float
    megabytes: float  # the rise in peak resident memory during the first run
    peak_megabytes: float  # of the whole process, over all runs
    digest: object


def measure(
    prepare: Callable[..., Job], *arguments, limit: float = 300, least_runs: int = 2
) -> Measurement | None:
    """The best of two to fifteen runs. None if that takes over `limit` seconds."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            return pool.apply_async(_measure, (prepare, least_runs, *arguments)).get(limit)
        except multiprocessing.TimeoutError:
            return None


def _measure(prepare: Callable[..., Job], least_runs: int, *arguments) -> Measurement:
    job = prepare(*arguments)
    gc.collect()
    gc.disable()
    pa.default_memory_pool().release_unused()
    before = _reset_peak()
    times, peak, outcome = [], None, None
    while len(times) < least_runs or (len(times) < _MOST_RUNS and sum(times) < _ENOUGH_SECONDS):
        outcome = None
        start = time.perf_counter()
        outcome = job.run()
        times.append(time.perf_counter() - start)
        peak = peak or peak_megabytes()
    return Measurement(min(times), peak - before, peak_megabytes(), job.digest(outcome))


def best_seconds(run: Callable[[], object], runs: int = 4) -> float:
    """In this process, for where memory is not measured. Garbage collection is off."""
    return min(timeit.repeat(run, number=1, repeat=runs))


def _reset_peak() -> float:
    if Path("/proc/self/clear_refs").exists():
        Path("/proc/self/clear_refs").write_text("5")
    return peak_megabytes()


def peak_megabytes() -> float:
    """NaN except on Linux."""
    if not Path("/proc/self/status").exists():
        return float("nan")
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def fingerprint(offsets, items, counts, baskets: int) -> tuple[int, int]:
    """The number of itemsets and a hash of them with their counts, whatever their order.

    Itemsets in every basket are left out, because pyfim does not report them.
    """
    if not len(counts):
        return 0, 0
    keys = np.random.default_rng(0).integers(2**63, size=items.max() + 1, dtype=np.uint64)
    sums = np.add.reduceat(keys[items], offsets[:-1].astype(np.int64))
    hashes = ((sums ^ sums >> 29) * (2 * counts.astype(np.uint64) + 1))[counts != baskets]
    return len(hashes), int(hashes.sum())


def list_fingerprint(lists: pa.Array, counts, baskets: int) -> tuple[int, int]:
    return fingerprint(lists.offsets.to_numpy(), lists.values.to_numpy(), counts, baskets)
