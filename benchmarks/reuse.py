"""An analyst's statements in a row, and a dashboard that ten people open, beside no reuse."""

import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import duckdb

from benchmarks.report import Report
from benchmarks.shop import create_sales
from tests.support.serving import serving

_ROWS = "OF product PER order_id FROM sales"
_FIRST = f"MINE ITEMSETS {_ROWS} HAVING support >= 0.1%"
_LATER = {
    "A higher floor": f"MINE ITEMSETS {_ROWS} HAVING support >= 0.2%",
    "A lower floor": f"MINE ITEMSETS {_ROWS} HAVING support >= 0.05%",
    "Rules": f"MINE RULES {_ROWS} HAVING support >= 0.1% AND confidence >= 0.5",
    "One product": f"MINE RULES {_ROWS} HAVING support >= 0.01% "
    "AND 'Organic milk 35 g' IN antecedent",
    "Closed": f"MINE CLOSED ITEMSETS {_ROWS} HAVING support >= 0.1%",
    "Top 20": f"MINE ITEMSETS {_ROWS} HAVING size >= 2 ORDER BY support DESC LIMIT 20",
    "A quarter": f"MINE ITEMSETS {_ROWS} WHERE day >= '2026-10-01' HAVING support >= 0.1%",
    "One store": f"MINE ITEMSETS {_ROWS} WHERE store_id = 7 HAVING support >= 0.1%",
    "Each store": f"MINE ITEMSETS {_ROWS} GROUP BY store_id HAVING support >= 0.1%",
}
_RUNS = 3

_VIEW = f"""
    CREATE VIEW rules AS MINE RULES WITH (label) {_ROWS}
    GROUP BY store_id, date_trunc('month', day) AS month
    HAVING support >= 0.5% AND frequency >= 4 AND size <= 3 AND confidence >= 0.3"""
_TILES = [
    "SELECT count(*) FROM rules WHERE store_id = {store}",
    "SELECT month, count(*) FROM rules WHERE store_id = {store} GROUP BY month ORDER BY month",
    "SELECT label, lift FROM rules WHERE store_id = {store} AND month = '2026-12-01' "
    "ORDER BY lift DESC, label LIMIT 10",
    "SELECT label, max(frequency) FROM rules WHERE store_id = {store} AND size = 2 "
    "GROUP BY label ORDER BY 2 DESC, 1 LIMIT 10",
    "SELECT consequent, count(*) FROM rules WHERE store_id = {store} AND month >= '2026-10-01' "
    "GROUP BY consequent ORDER BY 2 DESC, 1 LIMIT 10",
    "SELECT max(confidence) FROM rules WHERE store_id = {store} AND lift > 10",
    "SELECT store_id, count(*) FROM rules WHERE month = '2026-12-01' GROUP BY 1 ORDER BY 1",
    "SELECT label FROM rules WHERE store_id = {store} AND confidence >= 0.9 ORDER BY 1 LIMIT 20",
]
_CLIENTS = 10


def run(baseline: Path | None) -> None:
    """`baseline` holds another version's package, which is timed in place of mine_cache = '0'."""
    with tempfile.TemporaryDirectory() as folder:
        large, small = Path(folder, "large.duckdb"), Path(folder, "small.duckdb")
        for path, lines in ((large, 20_000_000), (small, 1_500_000)):
            with duckdb.connect(path) as connection:
                create_sales(connection, lines)
        report = Report("Job", "Basketry ms", "Baseline ms", "Speed-up")
        explore(large, baseline, report)
        dashboard(small, baseline, report)


def explore(path: Path, baseline: Path | None, report: Report) -> None:
    statements = [_FIRST, *_LATER.values(), _FIRST]
    ours, theirs = [], []
    for _ in range(_RUNS):
        ours.append(_timed(path, statements, None))
        theirs.append(
            _timed(path, [*_without_cache(baseline), *statements], baseline)[-len(statements) :]
        )
    if len({tuple(digest for _, digest in each) for each in ours + theirs}) > 1:
        raise SystemExit("The answers differ.")
    best = [
        [min(seconds for seconds, _ in each) for each in zip(*runs, strict=True)]
        for runs in (ours, theirs)
    ]
    for at, name in enumerate(["The first statement", *_LATER, "The first again"]):
        _row(report, name, best[0][at], best[1][at])
    _row(report, "The nine between", sum(best[0][1:-1]), sum(best[1][1:-1]))


def dashboard(path: Path, baseline: Path | None, report: Report) -> None:
    outcomes = []
    for package, options in ((None, []), (baseline, [] if baseline else ["--cache", "0"])):
        with tempfile.TemporaryDirectory() as folder, _using(package):
            served = path.copy(Path(folder, path.name))
            outcomes.append(_open_dashboard(served, options))
    (ours, answers), (theirs, expected) = outcomes
    if answers != expected:
        raise SystemExit("The tiles differ.")
    _row(report, f"{_CLIENTS} clients with {len(_TILES)} tiles each", ours, theirs)


def _open_dashboard(path: Path, options: list[str]) -> tuple[float, list]:
    with serving(path, *options) as served, ExitStack() as cleanup:
        clients = [cleanup.enter_context(served.connect()) for _ in range(_CLIENTS)]
        clients[0].execute(_VIEW)
        for client in clients:  # another table, so this only loads the kernels
            client.execute("CREATE TEMP TABLE few AS SELECT * FROM sales LIMIT 300000")
            client.execute(_VIEW.partition(" AS ")[2].replace("sales", "few"))

        def tiles(number: int) -> list:
            return [
                clients[number].execute(each.format(store=number + 1)).fetchall() for each in _TILES
            ]

        with ThreadPoolExecutor(_CLIENTS) as pool:
            start = time.perf_counter()
            answers = list(pool.map(tiles, range(_CLIENTS)))
            return time.perf_counter() - start, answers


def _timed(path: Path, statements: list[str], package: Path | None) -> list:
    """The first of two connections only loads the kernels."""
    with _using(package):
        printed = subprocess.check_output(
            [sys.executable, Path(__file__).with_name("stopwatch.py")],
            input=json.dumps([str(path), [statements, statements]]).encode(),
        )
    return json.loads(printed)[-1]


def _without_cache(baseline: Path | None) -> list[str]:
    return [] if baseline else ["SET mine_cache = '0'"]


def _using(package: Path | None):
    return mock.patch.dict(os.environ, {"PYTHONPATH": str(package)} if package else {})


def _row(report: Report, name: str, ours: float, theirs: float) -> None:
    report.row(name, f"{ours * 1000:,.0f}", f"{theirs * 1000:,.0f}", f"{theirs / ours:,.1f}×")
