"""From a boolean data frame to rules in a data frame, beside mlxtend."""

import numpy as np
import pandas

from benchmarks.contenders import connect_uncached
from benchmarks.measure import Job, measure
from benchmarks.report import Report

# No count or confidence lies exactly on these, where mlxtend's floats could round either way.
_SUPPORT, _CONFIDENCE = 0.00202, 0.200001


def run() -> None:
    report = Report("Frame", "Rules", "Basketry s", "mlxtend s", "Speed-up")
    for shape in ((1_000, 50), (20_000, 4_000), (500_000, 100)):
        ours, theirs = (measure(prepare, *shape) for prepare in (_basketry, _mlxtend))
        assert ours.digest == theirs.digest, "the rules differ"
        report.row(
            "{:,} × {:,}".format(*shape),
            f"{len(ours.digest):,}",
            f"{ours.seconds:.2f}",
            f"{theirs.seconds:.2f}",
            f"{theirs.seconds / ours.seconds:.1f}×",
        )
    print()


def _frame(rows: int, columns: int) -> pandas.DataFrame:
    shares = 0.2 / np.sqrt(np.arange(1, columns + 1))
    cells = np.random.default_rng(0).random((rows, columns), np.float32) < shares
    return pandas.DataFrame(cells, columns=[f"item {at}" for at in range(columns)])


def _digest(antecedents, consequents) -> set:
    return set(zip(map(frozenset, antecedents), map(frozenset, consequents), strict=True))


def _basketry(*shape: int) -> Job:
    frame = _frame(*shape)
    mine = (
        "MINE RULES CONSEQUENTS UP TO 9 OF items FROM t "
        f"HAVING support >= {_SUPPORT} AND confidence >= {_CONFIDENCE}"
    )

    def rules() -> pandas.DataFrame:
        with connect_uncached() as connection:
            connection.load(frame, "t")
            return connection.sql(mine).df()

    return Job(rules, lambda found: _digest(found.antecedent, found.consequent))


def _mlxtend(*shape: int) -> Job:
    from mlxtend.frequent_patterns import association_rules, fpgrowth

    frame = _frame(*shape)

    def rules() -> pandas.DataFrame:
        itemsets = fpgrowth(frame, _SUPPORT, use_colnames=True)
        return association_rules(itemsets, min_threshold=_CONFIDENCE)

    return Job(rules, lambda found: _digest(found.antecedents, found.consequents))
