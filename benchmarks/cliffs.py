"""Inputs that are hard for a miner, each beside an easy twin of about the same size."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from benchmarks.contenders import connect_uncached, connect_with
from benchmarks.measure import Job, measure
from benchmarks.report import Report
from tests.support.helpers import command

_MEMORY = "SET mine_memory = '1570MB'"
_OF = "OF items FROM baskets"


def run() -> None:
    report = Report("Input", "Its twin", "Seconds", "The twin's", "Ratio")
    for (name, twin), (prepare, hard, easy) in CLIFFS.items():
        seconds = [measure(prepare, *each).seconds for each in (hard, easy)]
        report.row(
            name, twin, *(f"{each:.2f}" for each in seconds), f"{seconds[0] / seconds[1]:.1f}"
        )
    print(f"\nThe first answer on an empty kernel cache: {first_answer():.1f} s")


def first_answer() -> float:
    mine = "MINE ITEMSETS OF product PER order_id FROM sales HAVING support >= 1%"
    with tempfile.TemporaryDirectory() as folder:
        start, empty = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": folder}
        subprocess.run(command("--sample", "-c", mine), env=empty, check=True, capture_output=True)
        return time.perf_counter() - start


def with_a_kit(count: int) -> Job:
    """One basket in a thousand also holds the same 26 items, whose subsets are all frequent."""
    items = np.random.default_rng(0).integers(26, 5000, (count, 36), np.int32)
    items[::1000, 10:] = np.arange(26)
    lengths = np.where(np.arange(count) % 1000, 10, 36)
    baskets = _lists(lengths, items[np.arange(36) < lengths[:, None]])
    return _job(connect_with(baskets), f"MINE CLOSED ITEMSETS {_OF} HAVING support >= 0.05%")


def of_many_lengths(is_sorted: bool, wanted: str) -> Job:
    chance = np.random.default_rng(0)
    lengths = np.ceil(chance.lognormal(np.log(150) - 0.5, 1, 200_000)).astype(int).clip(1, 5000)
    lengths = np.sort(lengths) if is_sorted else lengths
    weights = 1 / np.arange(200, 20_200) ** 0.8
    items = chance.choice(len(weights), lengths.sum(), p=weights / weights.sum()).astype(np.int32)
    return _job(connect_with(_lists(lengths, items)), f"MINE ITEMSETS {_OF} {wanted}")


def nearly_equal(items: int) -> Job:
    baskets = pa.array([[each for each in range(items) if each != gone] for gone in range(3)])
    return _job(connect_with(baskets), f"MINE RULES {_OF} ORDER BY support DESC LIMIT 10")


def one_hot(is_wide: bool) -> Job:
    holds = np.random.default_rng(0).random((20_136, 4065)) < 0.3 / np.arange(3, 4068) ** 0.5
    names = np.array([f"product {each}" for each in range(holds.shape[1])])
    keys, items = np.nonzero(holds)
    rows = dict(zip(names, holds.T, strict=True)) if is_wide else {"k": keys, "item": names[items]}
    connection = connect_uncached()
    connection.register("given", pa.table(rows))
    connection.sql("CREATE TABLE t AS FROM given")
    form = "COLUMNS (*)" if is_wide else "item PER k"
    return _job(connection, f"MINE ITEMSETS OF {form} FROM t HAVING support >= 0.5%")


def _lists(lengths, items) -> pa.ListArray:
    return pa.ListArray.from_arrays(np.append(0, np.cumsum(lengths)).astype(np.int32), items)


def _job(connection, statement: str) -> Job:
    connection.sql(_MEMORY)
    return Job(lambda: connection.sql(statement).arrow(), len)


_FLOOR, _TOP = "HAVING support >= 1%", "HAVING size >= 2 ORDER BY support DESC LIMIT 10"
CLIFFS: dict[tuple[str, str], tuple[Callable[..., Job], tuple, tuple]] = {
    ("Closed sets of 2.4 million baskets", "2 million, which fit"): (
        with_a_kit,
        (2_400_000,),
        (2_000_000,),
    ),
    ("Long baskets last", "In random order"): (of_many_lengths, (True, _FLOOR), (False, _FLOOR)),
    ("Their top 10", "In random order"): (of_many_lengths, (True, _TOP), (False, _TOP)),
    ("Top 10 rules of 3 baskets of 3,000", "Of 300"): (nearly_equal, (3000,), (300,)),
    ("20,136 × 4,065 booleans", "As order lines"): (one_hot, (True,), (False,)),
}
