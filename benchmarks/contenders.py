"""How each miner is called. Peers get ready-made input, and only their mining call is timed."""

import numpy as np
import pyarrow as pa

import basketry
from benchmarks.measure import Job, fingerprint, list_fingerprint


def connect_with(baskets: pa.ListArray) -> basketry.Connection:
    """A warm connection with the stored table `baskets(id, items)`."""
    connection = basketry.connect()
    connection.register("given", pa.table({"id": np.arange(1, len(baskets) + 1), "items": baskets}))
    connection.sql("CREATE TABLE baskets AS FROM given")
    connection.sql("MINE ITEMSETS OF [1, 2] FROM range(1) HAVING frequency >= 1")
    return connection


def table_fingerprint(table: pa.Table, baskets: int) -> tuple[int, int]:
    lists = table["itemset"].combine_chunks()
    return list_fingerprint(lists, table["frequency"].to_numpy(), baskets)


def pyfim_fingerprint(found: list, baskets: int) -> tuple[int, int]:
    lists = pa.array([itemset for itemset, _ in found], pa.list_(pa.int32()))
    return list_fingerprint(lists, np.array([count for _, count in found]), baskets)


def basketry_statement(baskets: pa.ListArray, min_count: int) -> Job:
    connection = connect_with(baskets)
    statement = f"MINE ITEMSETS OF items FROM baskets HAVING frequency >= {min_count}"
    return Job(
        lambda: connection.sql(statement).arrow(),
        lambda table: table_fingerprint(table, len(baskets)),
    )


def pyfim_call(baskets: pa.ListArray, min_count: int, algorithm: str) -> Job:
    import fim

    lists = baskets.to_pylist()
    return Job(
        lambda: getattr(fim, algorithm)(lists, target="s", supp=-min_count, report="a"),
        lambda found: pyfim_fingerprint(found, len(baskets)),
    )


def rusket_call(baskets: pa.ListArray, min_count: int, algorithm: str) -> Job:
    # The Rust entry point: faster than the public function, which also builds a data frame.
    from rusket import _rusket

    offsets, items = baskets.offsets.to_numpy().copy(), baskets.values.to_numpy().copy()
    item_count, mine = int(items.max()) + 1, getattr(_rusket, f"{algorithm}_from_csr")
    return Job(
        lambda: mine(offsets, items, item_count, min_count, None),
        lambda found: fingerprint(found[1], found[2], found[0], len(baskets)),
    )
