"""Clients mine, load and cancel at once, during a backup and until the server is killed.

Every answer is checked, and so are both files.
"""

import random
import subprocess
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path

import psutil
import psycopg

from basketry.backup import back_up
from benchmarks.report import Report
from tests.support.serving import SLOW, Served, serving

_PARTS, _BASKETS, _ROWS_A_LOAD = 4, 20_000, 200
_MINE = "MINE ITEMSETS OF items FROM baskets WHERE part = %s HAVING frequency >= 45"
_VIEWS = {"live": "VIEW", "kept": "MATERIALIZED VIEW"}
_LONG_MINE = (
    "MINE ITEMSETS OF [range % 9] FROM range(10_000_000_000) WHERE hash(range) = 7 "
    "HAVING support > 0"
)


@dataclass
class Run:
    expected: list[dict[tuple[int, ...], int]]  # for each part, by brute force
    backup_seconds: float = 0
    is_killed: bool = False
    done: Counter = field(default_factory=Counter)
    acknowledged: list[int] = field(default_factory=list)
    megabytes: list[float] = field(default_factory=list)  # the server's, at each tenth


def stress(folder: Path, clients: int, seconds: float) -> Run:
    path, copy = folder / "shop.duckdb", folder / "backup.duckdb"
    with serving(path, stderr=subprocess.DEVNULL) as served, ThreadPoolExecutor(clients) as pool:
        run = Run(_fill(served))
        working = [pool.submit(_work, served, run, number) for number in range(clients)]
        for tenth in range(10):
            time.sleep(seconds / 10)
            run.megabytes.append(psutil.Process(served.process.pid).memory_info().rss / 1e6)
            if tenth == 6:
                before_backup = list(run.acknowledged)
                backing_up = time.monotonic()
                back_up(served.url, copy)
                run.backup_seconds = time.monotonic() - backing_up
        run.is_killed = True
        served.process.kill()
        served.process.wait()
    for client in working:
        client.result()
    _check(path, run.acknowledged, run)
    _check(copy, before_backup, run)
    return run


def _check(path: Path, acknowledged: list[int], run: Run) -> None:
    with serving(path, stderr=subprocess.DEVNULL) as served, served.connect() as reopened:
        kept = dict(reopened.execute("SELECT load, count(*) FROM loaded GROUP BY load"))
        listed = {load for (load,) in reopened.execute("SELECT load FROM loads")}
        views = [
            reopened.execute(f"SELECT itemset, frequency FROM {name}").fetchall() for name in _VIEWS
        ]
    if set(acknowledged) - listed or listed != set(kept) or set(kept.values()) - {_ROWS_A_LOAD}:
        raise AssertionError(
            f"In {path.name}, an acknowledged load is lost, or one is kept in part."
        )
    if any({tuple(items): count for items, count in rows} != run.expected[0] for rows in views):
        raise AssertionError(f"In {path.name}, a view gives a wrong answer.")


def _fill(served: Served) -> list[dict[tuple[int, ...], int]]:
    draw, counts = random.Random(0), [Counter() for _ in range(_PARTS)]
    with served.connect() as connection:
        connection.execute("CREATE TABLE baskets (part INT, items INT[])")
        connection.execute("CREATE TABLE loaded (load BIGINT, items INT[])")
        connection.execute("CREATE TABLE loads (load BIGINT)")
        with connection.cursor().copy("COPY baskets FROM STDIN") as copy:
            for number in range(_BASKETS):
                items = sorted(draw.sample(range(20), 5))
                copy.write_row((number % _PARTS, items))
                for size in range(1, 6):
                    counts[number % _PARTS].update(combinations(items, size))
        for name, kind in _VIEWS.items():
            connection.execute(f"CREATE {kind} {name} AS {_MINE % 0}")
    return [{items: count for items, count in own.items() if count >= 45} for own in counts]


def _work(served: Served, run: Run, number: int) -> None:
    draw = random.Random(number)
    try:
        with closing(served.connect()) as connection:
            while True:
                kind = draw.choice(list(_ACTIONS))
                _ACTIONS[kind](connection, run, draw)
                run.done[kind] += 1
    except psycopg.OperationalError:
        if not run.is_killed:
            raise


def _mine(connection, run: Run, draw: random.Random) -> None:
    part = draw.randrange(_PARTS)
    rows = connection.execute(_MINE, [part]).fetchall()
    if {tuple(items): count for items, _, count, _ in rows} != run.expected[part]:
        raise AssertionError("A MINE gave a wrong answer.")


def _load(connection, run: Run, draw: random.Random) -> None:
    load = draw.getrandbits(62)
    with connection.transaction():
        with connection.cursor().copy("COPY loaded FROM STDIN") as copy:
            copy.write(f"{load}\t{{1,2,3}}\n" * _ROWS_A_LOAD)
        connection.execute("INSERT INTO loads VALUES (%s)", [load])
    run.acknowledged.append(load)


def _cancel(connection, run: Run, draw: random.Random) -> None:
    has_ended = threading.Event()

    def cancel_soon(delay: float) -> None:
        while not has_ended.wait(delay):
            with suppress(psycopg.OperationalError):
                connection.cancel_safe()

    canceller = threading.Thread(target=cancel_soon, args=[draw.uniform(0.005, 0.1)])
    canceller.start()
    try:
        with suppress(psycopg.errors.QueryCanceled):
            connection.execute(draw.choice([SLOW, _LONG_MINE]))
    finally:
        has_ended.set()
        canceller.join()


_ACTIONS = {"mine": _mine, "load": _load, "cancel": _cancel}


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        outcome = stress(Path(folder), clients=32, seconds=60)
    Report("MINEs checked", "Loads, all kept", "Cancels", "Backup, s", "Server's MB, each 6 s").row(
        *(f"{outcome.done[kind]:,}" for kind in _ACTIONS),
        f"{outcome.backup_seconds:.1f}",
        " ".join(f"{size:.0f}" for size in outcome.megabytes),
    )
