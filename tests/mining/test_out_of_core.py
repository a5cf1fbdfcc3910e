"""Data that does not fit in `mine_memory`."""

import os
import random
import tempfile
import threading

import psutil
import pytest

import basketry
from basketry.synthetic import Quest
from tests.mining.test_kernels import drawn
from tests.python_api.test_connection import ENDLESS_SEARCH
from tests.support import oracle
from tests.support.helpers import explain, failure, frequencies, store, union, use

BASKETS = drawn(Quest(items=300, basket_size=6, patterns=100), 20_000)


@pytest.fixture
def tables(con):
    store(con, BASKETS)
    con.sql(
        "CREATE TABLE lines AS FROM (SELECT id, unnest(items) AS item FROM t) ORDER BY hash(id, item)"
    )
    return con


@pytest.mark.parametrize("memory", ["100KB", "2MB"])
@pytest.mark.parametrize(
    "source",
    [
        "items FROM t",
        "item PER id FROM lines",
        "item::DOUBLE PER 'k' || id, id % 3 FROM lines",
        "item::HUGEINT PER id::DOUBLE FROM lines",
    ],
)
def test_answers_equal_those_in_memory(tables, source, memory):
    query = f"MINE ITEMSETS OF {source} HAVING support >= 3%"
    expected = frequencies(tables.sql(query))
    use(tables, memory=memory)
    assert frequencies(tables.sql(query)) == expected
    report = explain(tables, query)
    assert (report["method"], report["scans"]) == ("pmm_plus", 2)
    assert report["scratch_bytes"] > 0


def test_groups_that_split_baskets(tables):
    query = "MINE ITEMSETS OF item PER id FROM lines GROUP BY CUBE (item % 2 AS odd, id % 3 AS third) HAVING support >= 2% ORDER BY size"
    expected = tables.sql(query).fetchall()
    use(tables, memory="1MB")
    assert tables.sql(query).fetchall() == expected


def test_later_batches_bring_other_items(con):
    con.sql(
        "CREATE TABLE t AS SELECT [range % 3, CASE WHEN range > 5000 THEN -1e12 ELSE 7 END]::BIGINT[] AS items FROM range(9000)"
    )
    use(con, memory="200KB")
    expected = oracle.frequent([items for (items,) in con.sql("FROM t").fetchall()], 900)
    assert frequencies(con.sql("MINE ITEMSETS OF items FROM t HAVING support >= 10%")) == expected


@pytest.mark.parametrize("partition", [None, 5000])
def test_overlapping_windows_share_a_search(tables, partition):
    use(tables, partition_baskets=partition)
    windows = [range(first, first + 10_000) for first in range(0, 10_000, 1000)]
    batch = [
        f"MINE ITEMSETS OF items FROM t WHERE id BETWEEN {ids[0]} AND {ids[-1]} HAVING support >= 1%"
        for ids in windows
    ]
    for ids, result in zip(windows, tables.batch(batch), strict=True):
        assert frequencies(result) == oracle.frequent(BASKETS[ids.start : ids.stop], 100)
    assert explain(tables, union(batch))["shared_searches"] >= 1


@pytest.mark.parametrize(("table", "items"), [("t", "items"), ("lines", "item PER id")])
def test_source_rows_are_read_at_most_twice(tables, table, items):
    tables.sql(
        f"CREATE SEQUENCE reads; CREATE VIEW counted AS FROM {table} WHERE nextval('reads') > 0"
    )
    use(tables, method="pmm_plus", partition_baskets=3000)
    batch = [
        f"MINE ITEMSETS OF {items} FROM counted WHERE id > {low} HAVING support >= 2%"
        for low in (0, 5000, 9000)
    ]
    batch += [
        f"MINE ITEMSETS OF [id % {base}] FROM counted HAVING support >= 2%" for base in (2, 3)
    ]
    tables.sql(f"SELECT count(*) FROM ({union(batch)})")
    ((reads, rows),) = tables.sql(f"SELECT currval('reads'), count(*) FROM {table}").fetchall()
    assert rows / 2 < reads <= 2 * rows


@pytest.mark.parametrize("method", ["pmm_plus", "seqa"])
def test_all_passes_see_one_draw(tables, method):
    use(tables, method=method, partition_baskets=500)
    result = tables.sql(
        "MINE ITEMSETS WITH (baskets) OF [0, 1 + (random() < 0.5)::INT] FROM t TABLESAMPLE 20% (bernoulli) "
        "WHERE random() < 0.5 HAVING support >= 40%"
    )
    found = frequencies(result)
    assert (
        found[0,] == found[1,] + found[2,] == found[0, 1] + found[0, 2] == result.fetchall()[0][-1]
    )


def test_scratch_files_are_removed(tables, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    descriptors = psutil.Process().num_fds()
    use(tables, memory="1MB")
    tables.sql("MINE ITEMSETS OF item PER id FROM lines HAVING support >= 3%")
    failure(
        tables,
        "MINE ITEMSETS OF CASE WHEN rowid > 100000 THEN error('late') ELSE item END PER id FROM lines HAVING support >= 3%",
    )
    use(tables, partition_baskets=2500)
    threading.Timer(0.5, tables.interrupt).start()
    assert isinstance(failure(tables, ENDLESS_SEARCH), basketry.Interrupted)
    assert os.listdir(tmp_path) == []
    assert psutil.Process().num_fds() == descriptors


def test_an_unusable_scratch_folder(tables, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    use(tables, memory="1MB")
    assert "TMPDIR" in failure(tables, "MINE ITEMSETS OF items FROM t HAVING support >= 3%").hint


def test_too_little_memory_says_how_much_is_needed(con):
    query = "MINE ITEMSETS OF range PER 1 FROM range(50000) HAVING support > 0 AND size = 1"
    use(con, memory="1KB")
    for _ in range(2):
        needed = failure(con, query).message.split("at least ")[1].rstrip(".")
        use(con, memory=needed)
    assert len(con.sql(query)) == 50000


@pytest.mark.parametrize("kernel", ["auto", "fastarm"])
def test_a_tiny_group_that_explodes_is_named(con, kernel):
    con.sql(
        "CREATE TABLE t AS SELECT 'big' AS store, [1] AS items FROM range(999) UNION ALL SELECT 'kiosk', range(30)"
    )
    use(con, kernel=kernel, max_results=100_000)
    error = failure(con, "MINE ITEMSETS OF items FROM t GROUP BY store HAVING support >= 1%")
    assert "store = kiosk" in error.message
    assert "frequency >= " in error.hint


def test_the_result_limit_spans_groups(con):
    use(con, max_results=100)
    query = "MINE ITEMSETS OF [1, 2, 3] FROM range({}) GROUP BY range HAVING support > 0"
    assert len(con.sql(query.format(14))) == 98
    assert "mine_max_results" in failure(con, query.format(15)).message


KIT = "SELECT if(range % 50 = 0, range(100, 126), []) || [hash(range) % 40, hash(range, 1) % 40, 41] || if(range % 9 > 0, [42], []) AS items FROM range(3000)"  # fmt: skip


@pytest.mark.parametrize("target", ["CLOSED", "MAXIMAL"])
@pytest.mark.parametrize("rest", ["HAVING frequency >= 4", "HAVING frequency >= 3 AND size BETWEEN 3 AND 29 AND 7 IN itemset"])  # fmt: skip
def test_closed_sets_beyond_memory_need_no_list_of_all_frequent_ones(con, monkeypatch, target, rest):  # fmt: skip
    monkeypatch.setattr("basketry.execution.dense.LEAST_DENSITY", 2)
    con.sql(f"CREATE TABLE t AS {KIT}")
    query = f"MINE {target} ITEMSETS OF items FROM t {rest}"
    expected = frequencies(con.sql(query))
    use(con, memory="400KB", max_results=100_000)
    assert frequencies(con.sql(query)) == expected
    assert any("ranges of items" in event for event in explain(con, query)["events"])


@pytest.mark.parametrize("seed", range(8))
def test_ranges_of_items_give_the_closed_sets(con, monkeypatch, seed):
    monkeypatch.setattr("basketry.execution.dense.LEAST_DENSITY", 2)
    monkeypatch.setattr("basketry.execution.solver.pmm_plus", lambda *_: {})
    chance = random.Random(seed)
    store(con, [[item for item in [*range(9), 3] if chance.random() < 0.9 / (1 + item / 2)] for _ in range(60)])  # fmt: skip
    for target in ("CLOSED", "MAXIMAL"):
        query = f"MINE {target} ITEMSETS OF items FROM t HAVING frequency >= {1 + seed} AND size <= {3 + seed % 4}"  # fmt: skip
        use(con)
        expected = frequencies(con.sql(query))
        use(con, partition_baskets=25)
        assert frequencies(con.sql(query)) == expected


def test_a_hopeless_listing_is_refused_without_a_pass_for_each_size(con, monkeypatch):
    con.sql(f"CREATE TABLE t AS {KIT}")
    use(con, memory="400KB")
    monkeypatch.setattr("basketry.execution.methods.common_counting", None)
    assert "mine_max_results" in failure(con, "MINE ITEMSETS OF items FROM t HAVING frequency >= 30").message  # fmt: skip


def test_long_baskets_may_come_last(con):
    con.sql("""CREATE TABLE t AS SELECT [hash(range, place) % 300 FOR place IN range(if(range < 60_000, 3, 40))] AS items
        FROM range(70_000)""")
    for wanted in ("HAVING frequency >= 220", "HAVING size > 1 ORDER BY support DESC LIMIT 10"):
        query = f"MINE ITEMSETS OF items FROM t {wanted}"
        use(con)
        expected = frequencies(con.sql(query))
        use(con, memory="12MB")
        assert frequencies(con.sql(query)) == expected
        report = explain(con, query)
        assert (report["events"], report["candidates"] < 50_000) == ({}, True)
