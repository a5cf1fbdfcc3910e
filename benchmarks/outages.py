"""One reader does its worst, again and again, while another user runs a small MINE."""

import statistics
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psycopg

import basketry
from basketry.server.auth.users import Users
from benchmarks.report import Report
from tests.support.real_postgres import PASSWORD
from tests.support.serving import Served, serving

SMALL_MINE = "MINE ITEMSETS OF product PER order_id FROM sales HAVING support >= 2%"
ENDLESS_MINE = (
    "MINE ITEMSETS OF [range % 9] FROM range(10_000_000_000_000) WHERE hash(range) = 7 "
    "HAVING support > 0"
)
_WORDS = "SELECT md5(random()::TEXT) || repeat('x', 100) AS s FROM range({})"
_KEYED = "CREATE TEMP TABLE k (s TEXT PRIMARY KEY)"
MEMORY_MEGABYTES = 400
_SECONDS = 8


@dataclass(frozen=True)
class Hog:
    statement: str
    first: str = "SELECT 1"
    connections: int = 1
    is_idle: bool = False


HOGS = {
    "Fills a TEMP key at once": Hog(f"INSERT INTO k {_WORDS.format(10**9)}", _KEYED),
    "Fills a TEMP key by and by": Hog(f"INSERT INTO k {_WORDS.format(20_000)}", _KEYED),
    "Makes a 1.9 GB string": Hog("SELECT length(repeat('x', 1900000000))"),
    "Aggregates a huge list": Hog("SELECT len(list(range)) FROM range(10_000_000_000)"),
    "Sorts without end": Hog(f"{_WORDS.format(10**11)} ORDER BY s"),
    "Takes all mining memory": Hog(ENDLESS_MINE, f"SET mine_memory = '{MEMORY_MEGABYTES // 2}MB'"),
    "Runs four slow MINEs": Hog(ENDLESS_MINE, "SET mine_cache = '0'", connections=4),
    "Opens every connection": Hog("SELECT 1", connections=100, is_idle=True),
}


@contextmanager
def shop(folder: Path, *arguments: object, **options: object) -> Iterator[Served]:
    """The sample, served to the writer admin and the readers greedy and modest."""
    path = folder / "shop.duckdb"
    with basketry.connect(sample=True) as sample, basketry.connect(path) as stored:
        stored.load(sample.sql("FROM sales").arrow(), table="sales")
    for name, role in {"admin": "writer", "greedy": "reader", "modest": "reader"}.items():
        Users(path).add(name, role, PASSWORD)
    with serving(path, "--memory", f"{MEMORY_MEGABYTES}MB", *arguments, **options) as served:
        yield served


@contextmanager
def hogging(served: Served, hog: Hog) -> Iterator[Counter]:
    """It counts the SQLSTATEs that the reader meets."""
    met, is_over = Counter(), threading.Event()

    def work(connection: psycopg.Connection) -> None:
        connection.execute(hog.first)
        while not is_over.wait(0.001):
            try:
                connection.execute(hog.statement)
            except psycopg.Error as error:
                met[error.sqlstate] += not is_over.is_set()

    with ExitStack() as cleanup:
        connections = []
        for _ in range(hog.connections):
            try:
                connections.append(cleanup.enter_context(served.connect("greedy")))
            except psycopg.OperationalError:
                met["53300"] += 1
        pool = cleanup.enter_context(ThreadPoolExecutor(len(connections)))
        working = {} if hog.is_idle else {pool.submit(work, each): each for each in connections}
        try:
            yield met
        finally:
            is_over.set()
            while running := [each for future, each in working.items() if not future.done()]:
                for connection in running:
                    with suppress(psycopg.OperationalError):
                        connection.cancel_safe()
                time.sleep(0.05)


def _times(served: Served, seconds: float) -> list[float]:
    """In ms, from a new login, and without the cache."""
    times, end = [], time.monotonic() + seconds
    with served.connect("modest") as connection:
        connection.execute("SET mine_cache = '0'")
        while time.monotonic() < end:
            began = time.perf_counter()
            connection.execute(SMALL_MINE).fetchall()
            times.append(1000 * (time.perf_counter() - began))
            time.sleep(0.02)
    return sorted(times)


def run() -> None:
    report = Report(
        "The reader", "Median, ms", "Times the usual", "95%, ms", "Worst, ms", "It gets"
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        shop(Path(folder), stderr=subprocess.DEVNULL) as served,
    ):
        _times(served, 3)
        usual = None
        for name, hog in {"Does nothing": Hog("", is_idle=True), **HOGS}.items():
            with hogging(served, hog) as met:
                times = _times(served, _SECONDS)
            median = statistics.median(times)
            usual = usual or median
            figures = median, median / usual, times[len(times) * 95 // 100], times[-1]
            report.row(name, *(f"{each:.1f}" for each in figures), " ".join(+met) or "-")
