"""How each miner is called. Peers get ready-made input, and only their mining call is timed."""

import numpy as np
import pyarrow as pa

import basketry
from benchmarks.data import Case
from benchmarks.measure import Job, fingerprint, list_fingerprint

_PYFIM_OPTIONS = {
    "ITEMSETS": {"target": "s"},
    "CLOSED ITEMSETS": {"target": "c"},
    "MAXIMAL ITEMSETS": {"target": "m"},
    # Without mode "o", the floor would apply to the antecedent alone.
    "RULES": {"target": "r", "conf": 50, "zmin": 2, "mode": "o"},
}


def connect_uncached(*arguments, **options) -> basketry.Connection:
    """A job is timed several times, and must do all its work each time."""
    connection = basketry.connect(*arguments, **options)
    connection.sql("SET mine_cache = '0'")
    return connection


def connect_with(baskets: pa.ListArray) -> basketry.Connection:
    """A warm connection with the stored table `baskets(id, items)`."""
    connection = connect_uncached()
    connection.register("given", pa.table({"id": np.arange(1, len(baskets) + 1), "items": baskets}))
    connection.sql("CREATE TABLE baskets AS FROM given")
    connection.sql("MINE ITEMSETS OF [1, 2] FROM range(1) HAVING frequency >= 1")
    return connection


def table_fingerprint(table: pa.Table, baskets: int) -> tuple[int, int]:
    counts = table["frequency"].to_numpy()
    if "itemset" in table.column_names:
        return list_fingerprint(table["itemset"].combine_chunks(), counts, baskets)
    counts = counts * (1 + table["consequent"].to_numpy())
    return list_fingerprint(table["antecedent"].combine_chunks(), counts, 0)


def pyfim_fingerprint(found: list, baskets: int) -> tuple[int, int]:
    lists = pa.array([row[-2] for row in found], pa.list_(pa.int32()))
    if found and len(found[0]) == 3:
        return list_fingerprint(
            lists, np.array([count * (1 + head) for head, _, count in found]), 0
        )
    return list_fingerprint(lists, np.array([count for _, count in found]), baskets)


def basketry_statement(baskets: pa.ListArray, case: Case, settings: str = "") -> Job:
    connection = connect_with(baskets)
    connection.sql(settings)
    having = f"frequency >= {case.min_count}" + " AND confidence >= 0.5" * (case.target == "RULES")
    statement = f"MINE {case.target} OF items FROM baskets HAVING {having}"
    return Job(
        lambda: connection.sql(statement).arrow(),
        lambda table: table_fingerprint(table, len(baskets)),
    )


def pyfim_call(baskets: pa.ListArray, case: Case, algorithm: str) -> Job:
    import fim

    lists, options = baskets.to_pylist(), _PYFIM_OPTIONS[case.target]
    return Job(
        lambda: getattr(fim, algorithm)(lists, supp=-case.min_count, report="a", **options),
        lambda found: pyfim_fingerprint(found, len(baskets)),
    )


def rusket_call(baskets: pa.ListArray, case: Case, algorithm: str) -> Job:
    # The Rust entry point: faster than the public function, which also builds a data frame.
    from rusket import _rusket

    offsets, items = baskets.offsets.to_numpy().copy(), baskets.values.to_numpy().copy()
    item_count, mine = int(items.max()) + 1, getattr(_rusket, f"{algorithm}_from_csr")
    return Job(
        lambda: mine(offsets, items, item_count, case.min_count, None),
        lambda found: fingerprint(found[1], found[2], found[0], len(baskets)),
    )
