"""What top-k and conditions on items save, against the same question asked without them."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.contenders import connect_with, table_fingerprint
from benchmarks.data import GENERATED, PUBLIC, load
from benchmarks.measure import Job, measure
from benchmarks.report import Report, require_agreement

_TOP = "MINE ITEMSETS OF items FROM baskets HAVING size >= 2 {}"
_RULES = "SET mine_max_results = 1e8; MINE RULES OF items FROM baskets HAVING frequency >= 4 {}"


def run(folder: Path | None) -> None:
    report = Report("Data", "Top 100 ms", "Given the floor ms", "Ratio")
    for name in dict.fromkeys(case.data for case in (PUBLIC if folder else GENERATED)):
        baskets = load(name, folder)
        ranked = _TOP.format("ORDER BY support DESC LIMIT 100")
        floor = connect_with(baskets).sql(ranked).fetchall()[-1][2]
        # "+ 0" hides the ranking, so that this one is mined at the floor and then sorted.
        given = _TOP.format(f"AND frequency >= {floor} ORDER BY frequency + 0 DESC LIMIT 100")
        top, known = (measure(statement, baskets, text) for text in (ranked, given))
        require_agreement(name, top, known)
        report.row(
            name,
            *(f"{each.seconds * 1000:,.1f}" for each in (top, known)),
            f"{top.seconds / known.seconds:.2f}",
        )
    print()
    baskets = load("retail" if folder else "quest-100k", folder)
    counts = np.bincount(baskets.values.to_numpy())
    order = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= 4)]
    report = Report("Rules at a count of 4", "Rules", "ms", "Speed-up")
    everything = measure(statement, baskets, _RULES.format(""))
    report.row("All", f"{everything.digest[0]:,}", f"{everything.seconds * 1000:,.1f}", "")
    for rank in (100, len(order) // 2):
        one = measure(statement, baskets, _RULES.format(f"AND consequent = {order[rank - 1]}"))
        ratio = everything.seconds / one.seconds
        report.row(
            f"Consequent of rank {rank:,}",
            f"{one.digest[0]:,}",
            f"{one.seconds * 1000:,.1f}",
            f"{ratio:.0f}×",
        )
    print()


def statement(baskets: pa.ListArray, text: str) -> Job:
    connection = connect_with(baskets)
    return Job(lambda: connection.sql(text).arrow(), lambda table: table_fingerprint(table, 0))
