import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

import basketry
from tests.support.helpers import failure, spelled, store

MINE = "MINE ITEMSETS OF items FROM t HAVING frequency >= 2"
# No 30 of these items meet in 50 baskets, but finding that out would take years.
ENDLESS_SEARCH = """
    MINE ITEMSETS OF list_filter(range(100), lambda i: hash(i * 7919 + range * 104729) % 10 < 8)
    FROM range(5000) HAVING frequency >= 50 AND size >= 30"""
ENDLESS_SCAN = (
    "MINE ITEMSETS OF [1] FROM range(10_000_000_000_000) WHERE hash(range) = 1 HAVING support > 0"
)


@pytest.mark.parametrize("query", [ENDLESS_SEARCH, ENDLESS_SCAN])
def test_interrupt_stops_a_statement_that_would_never_end(con, query):
    store(con, "a a")
    con.sql(MINE)
    threading.Timer(0.3, con.interrupt).start()
    assert isinstance(failure(con, query), basketry.Interrupted)
    assert spelled(con.sql(MINE)) == {"a": 2}


def test_an_interrupt_while_idle_cancels_nothing(con):
    store(con, "a a")
    con.interrupt()
    assert spelled(con.sql(MINE)) == {"a": 2}


def test_threads_share_a_connection(con):
    store(con, "ab ab a")
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(con.sql, [f"FROM ({MINE})"] * 12))
    assert [spelled(result) for result in results] == [{"a": 3, "b": 2, "ab": 2}] * 12


def test_a_file_is_mined_read_only_and_unchanged(tmp_path):
    path = tmp_path / "shop.duckdb"
    with basketry.connect(path) as con:
        store(con, "ab ab")
    before = path.read_bytes()
    with basketry.connect(path, read_only=True) as con:
        result = con.sql(f"{MINE} ORDER BY size DESC LIMIT 1")
        assert "read-only" in failure(con, f"CREATE TABLE r AS {MINE}").message
    assert result.fetchall() == [(["a", "b"], 2, 2, 1.0)]
    assert path.read_bytes() == before


def test_mining_imports_no_heavy_library():
    script = (
        "import basketry, sys; con = basketry.connect(sample=True);"
        "con.sql('MINE ITEMSETS OF product PER order_id FROM sales HAVING support > 0.1 LIMIT 1');"
        "print(*{'pandas', 'polars', 'sqlalchemy', 'alembic'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


@pytest.mark.parametrize("rows", ["", "LIMIT 0", "WHERE n = 1"])
def test_a_data_frame_is_the_one_that_duckdb_gives(con, rows):
    query = f"""SELECT n, n / 2 AS half, nullif(n, 1) AS holed, 'x' || n AS word, nullif(word, 'x1') AS maybe, [word, 'y'][:n] AS words, [n::INT] AS numbers,
        [maybe] AS holes, if(n = 1, NULL, [0.5::DOUBLE]) AS missing, [1, 2]::INT[2] AS fixed, n::DECIMAL AS exact FROM range(3) AS t(n) {rows}"""
    ours, theirs = con.sql(query).df(), duckdb.connect().sql(query).df()
    assert (ours.dtypes.to_dict(), ours.map(repr).to_dict()) == (
        theirs.dtypes.to_dict(),
        theirs.map(repr).to_dict(),
    )
    assert all(each.flags.writeable for each in ours["numbers"])
