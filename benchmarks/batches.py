"""Batches: against pyfim called once a query, and against the same queries run one by one."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.contenders import connect_with, pyfim_fingerprint, table_fingerprint
from benchmarks.data import load
from benchmarks.measure import Job, measure
from benchmarks.report import Report, require_agreement

Window = tuple[int, int, int]  # first and last basket, counted from 1, and the minimum count

WINDOWS: dict[str, list[Window]] = {
    "Case 1 of the paper's Table 1": [
        (1, 70_000, 700),
        (20_001, 100_000, 800),
        (30_001, 60_000, 300),
    ],
    "16 windows of 50,000 at 0.1%": [(1 + 3000 * at, 50_000 + 3000 * at, 50) for at in range(16)],
    "12 growing ranges at 0.1%": [(1, 8000 * at, 8 * at) for at in range(1, 13)],
}
_MINE = "MINE ITEMSETS OF items FROM baskets"
_SMALL_GROUPS = "HAVING frequency >= 5"
UNRELATED = [
    f"{_MINE} WHERE hash(id + {at} * 1e6) % 10 = 0 HAVING support >= 0.5%" for at in range(200)
]
ONE_BY_ONE = {
    "1,000 groups": (
        [f"{_MINE} GROUP BY id % 1000 {_SMALL_GROUPS}"],
        [f"{_MINE} WHERE id % 1000 = {at} {_SMALL_GROUPS}" for at in range(1000)],
    ),
    "200 unrelated filters": (UNRELATED, UNRELATED),
}


def run(folder: Path | None) -> None:
    baskets = load("T10I4D100K" if folder else "quest-100k", folder)
    report = Report("Batch", "Basketry ms", "pyfim ms", "Speed-up")
    for name, windows in WINDOWS.items():
        ours = measure(window_batch, baskets, windows)
        peers = [measure(pyfim_windows, baskets, windows, each) for each in ("fpgrowth", "eclat")]
        require_agreement(name, ours, *peers)
        seconds = min(peer.seconds for peer in peers)
        report.row(
            name,
            f"{ours.seconds * 1000:,.1f}",
            f"{seconds * 1000:,.1f}",
            f"{seconds / ours.seconds:.1f}×",
        )
    print()
    report = Report("Batch", "EXPLAIN ms", "Batch ms", "One by one ms", "Speed-up")
    for name, (together, apart) in ONE_BY_ONE.items():
        union = " UNION ALL ".join(together)
        planned = measure(statements, baskets, [f"EXPLAIN (FORMAT JSON) {union}"], False)
        batched = measure(statements, baskets, together, True)
        alone = measure(statements, baskets, apart, False)
        require_agreement(name, batched, alone)
        times = (f"{each.seconds * 1000:,.0f}" for each in (planned, batched, alone))
        report.row(name, *times, f"{alone.seconds / batched.seconds:.1f}×")
    print()


def window_batch(baskets: pa.ListArray, windows: list[Window]) -> Job:
    connection = connect_with(baskets)
    batch = [
        f"{_MINE} WHERE id BETWEEN {first} AND {last} HAVING frequency >= {least}"
        for first, last, least in windows
    ]
    return Job(
        lambda: [result.arrow() for result in connection.batch(batch)],
        lambda tables: [table_fingerprint(table, 0) for table in tables],
    )


def pyfim_windows(baskets: pa.ListArray, windows: list[Window], algorithm: str) -> Job:
    import fim

    lists = baskets.to_pylist()
    ready = [(lists[first - 1 : last], least) for first, last, least in windows]
    return Job(
        lambda: [
            getattr(fim, algorithm)(own, target="s", supp=-least, report="a")
            for own, least in ready
        ],
        lambda results: [pyfim_fingerprint(found, 0) for found in results],
    )


def statements(baskets: pa.ListArray, texts: list[str], as_batch: bool) -> Job:
    connection = connect_with(baskets)

    def digest(results: list) -> tuple[int, int] | None:
        if "itemset" not in results[0].columns:
            return None
        prints = [table_fingerprint(result.arrow(), 0) for result in results]
        return tuple(np.array(prints, np.uint64).sum(axis=0).tolist())

    return Job(
        lambda: connection.batch(texts) if as_batch else list(map(connection.sql, texts)), digest
    )
