"""The whole job, from order lines with text items to a data frame, against list() and pyfim."""

from pathlib import Path
from statistics import geometric_mean

import duckdb
import numpy as np
import pandas
import pyarrow as pa

from benchmarks.contenders import connect_uncached, table_fingerprint
from benchmarks.data import load
from benchmarks.measure import Job, measure
from benchmarks.report import Report, require_agreement

# The data, the floor as one basket in so many, and whether to roll up over stores.
PUBLIC = [
    ("retail", 5000, False),
    ("online_retail", 200, False),
    ("T10I4D100K", 1000, False),
    ("BMS-WebView-2", 2000, False),
    ("retail", 200, True),
    ("T10I4D100K", 200, True),
]
GENERATED = [("quest-1m", 2000, False), ("quest-1m", 500, True)]
_LINES = """
    CREATE TABLE lines AS
    SELECT id AS order_id, 'store ' || hash(id) % 100 AS store,
           'product number ' || unnest(items) AS product
    FROM given"""


def run(folder: Path | None) -> None:
    report = Report(
        "Data", "Groups", "Floor", "Results", "Basketry ms", "list() and pyfim ms", "Speed-up"
    )
    ratios: dict[bool, list[float]] = {False: [], True: []}
    for name, one_in, rolls_up in [*PUBLIC * bool(folder), *GENERATED]:
        case = load(name, folder), one_in, rolls_up
        ours = measure(with_basketry, *case)
        peers = [measure(with_pyfim, *case, algorithm) for algorithm in ("fpgrowth", "eclat")]
        require_agreement(name, ours, *peers)
        seconds = min(peer.seconds for peer in peers)
        ratios[rolls_up].append(seconds / ours.seconds)
        report.row(
            name,
            "ROLLUP of 100 stores" * rolls_up,
            f"{100 / one_in:g}%",
            f"{ours.digest[0]:,}",
            *(f"{each * 1000:,.0f}" for each in (ours.seconds, seconds)),
            f"{seconds / ours.seconds:.1f}×",
        )
    plain, rolled = map(geometric_mean, ratios.values())
    print(f"\nGeometric means: {plain:.1f}× without groups, and {rolled:.1f}× with.\n")


def with_basketry(baskets: pa.ListArray, one_in: int, rolls_up: bool) -> Job:
    connection = _filled(connect_uncached(), baskets)
    grouping = "GROUP BY ROLLUP (store)" * rolls_up
    query = (
        f"MINE ITEMSETS OF product PER order_id FROM lines {grouping} HAVING support >= 1/{one_in}"
    )
    return Job(lambda: connection.sql(query).df(), _digest)


def with_pyfim(baskets: pa.ListArray, one_in: int, rolls_up: bool, algorithm: str) -> Job:
    import fim

    connection = _filled(duckdb.connect(), baskets)

    def mine(lists: list) -> pandas.DataFrame:
        found = getattr(fim, algorithm)(lists, target="s", supp=len(lists) // -one_in, report="a")
        frame = pandas.DataFrame(found, columns=["itemset", "frequency"])
        return frame.assign(support=frame["frequency"] / len(lists))

    def whole() -> pandas.DataFrame:
        rows = connection.sql("SELECT list(product) FROM lines GROUP BY order_id").fetchall()
        return mine([items for (items,) in rows])

    def rolled_up() -> pandas.DataFrame:
        stores: dict[str | None, list] = {None: []}
        query = "SELECT any_value(store), list(product) FROM lines GROUP BY order_id"
        for store, items in connection.sql(query).fetchall():
            stores.setdefault(store, []).append(items)
            stores[None].append(items)
        return pandas.concat(mine(lists).assign(store=store) for store, lists in stores.items())

    return Job(rolled_up if rolls_up else whole, _digest)


def _filled(connection, baskets: pa.ListArray):
    connection.register("given", pa.table({"id": np.arange(len(baskets)), "items": baskets}))
    connection.sql(_LINES)
    return connection


def _digest(frame: pandas.DataFrame) -> tuple[int, int]:
    numbers = [[int(item.rpartition(" ")[2]) for item in items] for items in frame["itemset"]]
    return table_fingerprint(
        pa.table({"itemset": numbers, "frequency": frame["frequency"].to_numpy()}), 0
    )
