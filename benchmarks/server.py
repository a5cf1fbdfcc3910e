"""`basketry serve` beside a real PostgreSQL, through the same clients on loopback."""

import asyncio
import gc
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

import asyncpg
import psycopg

from benchmarks.report import Report
from tests.support.helpers import command
from tests.support.real_postgres import running_postgres
from tests.support.serving import Served, serving

_TABLES = {
    "order lines": "n AS id, timestamp '2026-01-01' + n * interval '17 seconds' AS seen, "
    "'product ' || n % 5000 AS product, (n % 9973 / 100.0)::numeric(9,2) AS price",
    "itemsets": "ARRAY['product ' || n % 997, 'product ' || n % 89, 'tea'] AS itemset, "
    "3::int8 AS size, n % 7919 AS frequency, (n % 7919 + 100) / 90001::float8 AS support",
    "integers": "n",
}
_RUNS, _PINGS = 5, 3000


def run() -> None:
    with tempfile.TemporaryDirectory() as folder, running_postgres() as postgres:
        path = Path(folder, "shop.duckdb")
        generate = ("--table", "baskets", "--baskets", 1_000_000, "--items", 1000)
        subprocess.run(command("generate", path, *generate), check=True, capture_output=True)
        with serving(path, "--cache", 0) as served:
            _results(served.url, postgres)
            print()
            _latency(served, postgres)


def _results(*urls: str) -> None:
    gc.disable()  # or the client spends most of its time looking through the rows that it has
    report = Report("A million rows", "Client", "Basketry", "PostgreSQL", "Speed-up")
    for name, columns in _TABLES.items():
        for url in urls:
            with psycopg.connect(url, autocommit=True) as connection:
                connection.execute("DROP TABLE IF EXISTS result")
                rows = "generate_series(1, 1000000) AS numbers(n)"
                connection.execute(f"CREATE TABLE result AS SELECT {columns} FROM {rows}")
                connection.execute("CHECKPOINT")
        for client, fetch in {"libpq, text": _libpq, "asyncpg, binary": _asyncpg}.items():
            ours, theirs = map(
                min, zip(*([fetch(url) for url in urls] for _ in range(_RUNS)), strict=True)
            )
            report.row(name, client, f"{ours:.3f} s", f"{theirs:.3f} s", f"{theirs / ours:.2f}×")


def _libpq(url: str) -> float:
    with psycopg.connect(url, autocommit=True) as connection:
        start = time.perf_counter()
        count = connection.execute("SELECT * FROM result").rowcount
        return _checked(count, start)


def _asyncpg(url: str) -> float:
    async def fetch() -> float:
        connection = await asyncpg.connect(url)
        await connection.fetch("SELECT * FROM result LIMIT 1")  # it looks the types up
        start = time.perf_counter()
        seconds = _checked(len(await connection.fetch("SELECT * FROM result")), start)
        await connection.close()
        return seconds

    return asyncio.run(fetch())


def _checked(count: int, start: float) -> float:
    if count != 1_000_000:
        raise SystemExit(f"Got {count:,} rows.")
    return time.perf_counter() - start


def _latency(served: Served, postgres: str) -> None:
    report = Report("SELECT 1", "Median", "99th percentile", "Longest")

    def ping(name: str, url: str, pause: float = 0) -> None:
        with psycopg.connect(url, autocommit=True) as connection:
            times = [_timed(lambda: connection.execute("SELECT 1"), pause) for _ in range(_PINGS)]
        figures = statistics.median(times), statistics.quantiles(times, n=100)[-1], max(times)
        report.row(name, *(f"{1000 * seconds:.2f} ms" for seconds in figures))

    ping("PostgreSQL", postgres)
    ping("Basketry", served.url)
    is_done = threading.Event()

    def mine() -> None:
        with served.connect() as connection:
            while not is_done.is_set():
                rules = "MINE RULES OF items FROM baskets HAVING support >= 0.1%"
                connection.execute(f"SELECT count(*) FROM ({rules})")

    miner = threading.Thread(target=mine)
    miner.start()
    ping("Basketry, while another client mines", served.url, pause=0.003)
    is_done.set()
    miner.join()


def _timed(action: Callable[[], object], pause: float) -> float:
    time.sleep(pause)
    start = time.perf_counter()
    action()
    return time.perf_counter() - start
