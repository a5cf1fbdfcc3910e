"""The experiments of the PMM+ paper: its Table 1, and the sweeps of its Figures 3 to 5."""

import json
from statistics import mean

import basketry
from benchmarks.batches import WINDOWS
from benchmarks.contenders import connect_with, table_fingerprint
from benchmarks.data import load
from benchmarks.measure import best_seconds
from benchmarks.report import Report

Range = tuple[int, int, float]  # first and last basket, and the support in percent

METHODS = ("seqa", "seqp", "amm", "pmm", "pmm_plus", "common_counting", "auto")
_TITLES = ("SEQA", "SEQP", "AMM", "PMM", "PMM+", "Common Counting", "auto")
_ALL, _MOST = (1, 100_000), (1, 70_000)
# Each batch, and the paper's seconds for the first five methods.
TABLE_1: dict[str, tuple[list[Range], tuple[int, ...]]] = {
    "1": ([(*_MOST, 1), (20_001, 100_000, 1), (30_001, 60_000, 1)], (53, 25, 36, 19, 13)),
    "2a": ([(*_MOST, 2), (50_001, 100_000, 1)], (24, 14, 28, 18, 12)),
    "2b": ([(*_MOST, 1.5), (50_001, 100_000, 1.5)], (22, 13, 24, 17, 11)),
    "3a": ([(*_MOST, 1), (20_001, 100_000, 1)], (44, 21, 36, 20, 14)),
    "3b": ([(*_MOST, 2), (20_001, 100_000, 2)], (20, 16, 20, 16, 10)),
    "4a": ([(*_MOST, 2), (60_001, 100_000, 2)], (15, 12, 20, 16, 10)),
    "4b": ([(*_MOST, 5), (60_001, 100_000, 5)], (8, 10, 13, 14, 9)),
    "5": ([(*_MOST, 1), (30_001, 100_000, 5)], (26, 16, 29, 18, 12)),
    "6a": ([(*_ALL, 1), (10_001, 30_000, 1)], (35, 16, 36, 20, 14)),
    "6b": ([(*_ALL, 5), (10_001, 30_000, 1)], (13, 12, 19, 16, 10)),
    "7a": ([(*_ALL, 10), (10_001, 20_000, 1)], (10, 9, 16, 14, 10)),
    "7b": ([(*_ALL, 5), (10_001, 20_000, 1)], (11, 10, 16, 15, 11)),
    "7c": ([(*_ALL, 3), (10_001, 20_000, 1)], (16, 11, 21, 16, 11)),
    "7d": ([(*_ALL, 1), (10_000, 20_000, 1)], (32, 15, 36, 19, 14)),
}


def run(folder) -> None:
    connection = connect_with(load("T10I4D100K" if folder else "quest-100k", folder))
    connection.sql("SET mine_partition_baskets = 10000")
    report = Report("Batch", *_TITLES, "auto against the best", "The paper's seconds")
    times = []
    for name, (batch, seconds) in TABLE_1.items():
        times.append(_compare(connection, batch, report, name, " ".join(map(str, seconds))))
    for name in ("amm", "pmm", "seqa", "seqp"):
        at = METHODS.index(name)
        ours = 1 - mean(row[4] / row[at] for row in times)
        papers = [seconds for _, seconds in TABLE_1.values()]
        theirs = 1 - mean(row[4] / row[at] for row in papers)
        print(
            f"\nPMM+ takes {ours:.0%} less than {_TITLES[at]}; in the paper, {theirs:.0%}.", end=""
        )
    print("\n")
    report = Report("Support, overlap", *_TITLES, "auto against the best")
    for support in (1, 3, 5):
        for overlap in range(0, 101, 20):
            shift = 500 * (100 - overlap)
            batch = [(1, 50_000, support), (1 + shift, 50_000 + shift, support)]
            _compare(connection, batch, report, f"{support}%, {overlap}%")
    print()
    connection.sql("RESET mine_partition_baskets")
    report = Report("Without partitions", *_TITLES, "auto against the best")
    for name, windows in WINDOWS.items():
        batch = [(first, last, 100 * least / (last - first + 1)) for first, last, least in windows]
        _compare(connection, batch, report, name)
    print()


def _compare(
    connection: basketry.Connection, batch: list[Range], report: Report, name: str, *more: str
) -> list[float]:
    """Prints each method's milliseconds, with its scans in brackets."""
    queries = [
        f"MINE ITEMSETS OF items FROM baskets WHERE id BETWEEN {first} AND {last} "
        f"HAVING support >= {support:g}%"
        for first, last, support in batch
    ]
    explained = f"EXPLAIN (ANALYZE, FORMAT JSON) {' UNION ALL '.join(queries)}"
    answers, scans, times = set(), [], [float("inf")] * len(METHODS)
    for method in METHODS:
        connection.sql(f"SET mine_method = {method}")
        answers.add(tuple(table_fingerprint(each.arrow(), 0) for each in connection.batch(queries)))
        scans.append(json.loads(connection.sql(explained).fetchall()[0][1])["scans"])
    if len(answers) > 1:
        raise SystemExit(f"The methods' answers on {name} differ.")
    for _ in range(5):  # in turns, so that a slow moment of the machine hits all alike
        for at, method in enumerate(METHODS):
            connection.sql(f"SET mine_method = {method}")
            times[at] = min(times[at], best_seconds(lambda: connection.batch(queries), runs=1))
    cells = (f"{1000 * seconds:.0f} ({count})" for seconds, count in zip(times, scans, strict=True))
    report.row(name, *cells, f"{times[-1] / min(times[:-1]):.2f}", *more)
    return times
