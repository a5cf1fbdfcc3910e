"""A filter around a MINE narrows its search, and gives the rows that it gives on a stored copy."""

import pytest

import basketry
from tests.support.helpers import failure, report_on

ROWS = "OF item PER k FROM t GROUP BY ROLLUP (store, month)"
MINES = {
    "itemsets": f"MINE ITEMSETS {ROWS} HAVING frequency >= 2",
    "closed": f"MINE CLOSED ITEMSETS {ROWS} HAVING frequency >= 2",
    "maximal": f"MINE MAXIMAL ITEMSETS {ROWS} HAVING frequency >= 4",
    "rules": f"MINE RULES WITH (itemset, improvement) {ROWS} HAVING frequency >= 3",
    "any group": f"MINE ITEMSETS {ROWS} HAVING ANY GROUP (support >= 0.6)",
    "top": f"MINE ITEMSETS {ROWS} ORDER BY frequency DESC LIMIT 30",
    "top of each store": f"MINE ITEMSETS {ROWS} HAVING frequency >= 2 QUALIFY row_number() OVER (PARTITION BY store ORDER BY frequency DESC) <= 4",
}  # fmt: skip
CONDITIONS = [
    "store = 1", "month = 'jan' AND store IN (0, 2)", "month IS NULL", "store = 1 OR size = 2", "NOT (store <> 2)",
    "size = 2", "size = '2.4'", "frequency >= '5.4'", "frequency > 6 AND size <= 2", "support >= 0.1 + 0.2",
    "support >= 1 / 3", "support >= 0.3333333333333333333333333334", "support >= 2", "frequency < 5", "support > 0.5::FLOAT",
    "'a' IN itemset", "NOT list_has_any(itemset, ['a', 'b'])", "'a' IN itemset OR frequency % 2 = 0",
    "size < (0.1e0 + 0.2e0) * 10", "size = 9 AND list_contains(itemset, chr(-1))", "itemset = ['a', NULL]", "store = $store", "1 = 0", "store = 1 AND (SELECT count(*) FROM t) > 0",
]  # fmt: skip
AROUND = [
    "SELECT * FROM {m} AS m WHERE m.store = 1 AND m.size = 2",
    "SELECT * FROM (SELECT size AS store, store AS size, frequency FROM {m}) WHERE store = 1",
    "SELECT * FROM (SELECT 1 AS store, * FROM {m}) WHERE store = 1",
    "SELECT * FROM (SELECT * REPLACE (1 AS store) FROM {m}) WHERE store = 1",
    "FROM (SELECT {{'size': 1}} AS s), LATERAL (SELECT s.* FROM {m}) WHERE size = 1",
    "SELECT * FROM {m} AS m(month, store) WHERE month = 1",
    "SELECT * FROM (SELECT *, count(*) OVER () AS n FROM {m}) WHERE store = 1",
    "SELECT * FROM (SELECT *, total() AS n FROM {m}) WHERE store = 1",
    "SELECT * FROM (FROM {m} ORDER BY ALL LIMIT 50) WHERE size = 2",
    "SELECT * FROM (SELECT DISTINCT ON (store) store, size FROM {m} ORDER BY store, size) WHERE size = 2",
    "SELECT * FROM (SELECT store, size FROM {m} GROUP BY ROLLUP (store, size)) WHERE store IS NULL",
    "SELECT store + 1 AS baskets, size FROM {m} WHERE baskets = 2",
    "SELECT r.range FROM range(5) r LEFT JOIN {m} AS m ON m.store = r.range WHERE m.store IS NULL",
    "SELECT r.range FROM {m} AS m RIGHT JOIN range(5) r ON m.store = r.range WHERE store IS NULL",
    "SELECT * FROM (SELECT 1 AS store) s FULL JOIN {m} AS m USING (store) WHERE m.size IS NULL",
    "SELECT m.* FROM (SELECT 1 AS store) s, {m} AS m WHERE s.store = 1",
    "SELECT m.* FROM {m} AS m JOIN range(3) r ON m.store = r.range WHERE m.month = 'jan'",
    "SELECT range FROM range(4) m(range) WHERE EXISTS (FROM {m} AS x WHERE m.range = 2 AND store = 2)",
    "WITH c AS (FROM {m}) SELECT *, (SELECT count(*) FROM c) FROM c WHERE store = 1",
    "WITH c AS (FROM {m}) SELECT *, (SELECT count(*) FROM query_table('c')) FROM c WHERE store = 1",
    "WITH c(month, store) AS (FROM {m}) FROM c WHERE month = 1",
    "WITH c AS (FROM {m}) SELECT count(*) FROM c UNION ALL (SELECT size FROM c LIMIT 0)",
    "SELECT count(*) FROM (FROM {m} LIMIT 0)",
    "SELECT count(*) FROM {m} WHERE store = 1 UNION ALL SELECT count(*) FROM {m} WHERE store = 2",
]  # fmt: skip


@pytest.fixture(scope="module")
def stores():
    with basketry.connect() as con:
        con.sql("""
            CREATE TABLE t AS SELECT range // 4 AS k, k % 3 AS store, ['jan', 'feb'][1 + k % 2] AS month,
                chr(97 + (hash(range) % 6)::INT) AS item FROM range(288);
            CREATE MACRO total() AS count(*) OVER ()""")
        for name, mine in MINES.items():
            con.sql(f'CREATE VIEW "{name}" AS {mine}; CREATE TABLE "stored {name}" AS {mine}')
        yield con


def rows(con, sql):
    return sorted(map(repr, con.sql(sql, {"store": 1} if "$store" in sql else None).fetchall()))


@pytest.mark.parametrize("name", MINES)
@pytest.mark.parametrize("cache", ["0", "1GB"])
def test_conditions_keep_their_meaning(stores, name, cache):
    stores.sql(f"SET mine_cache = '{cache}'")
    source = f"({MINES[name]})" if cache == "0" else f'"{name}"'
    for condition in CONDITIONS + ["confidence >= 0.6", "consequent = 'a'"] * (name == "rules"):
        expected = rows(stores, f'FROM "stored {name}" WHERE {condition}')
        assert rows(stores, f"FROM {source} WHERE {condition}") == expected, condition


@pytest.mark.parametrize("query", AROUND)
def test_queries_keep_their_meaning(stores, query):
    stores.sql("SET mine_cache = '0'")
    expected = rows(stores, query.format(m='"stored itemsets"'))
    for source in ("itemsets", f"({MINES['itemsets']})"):
        assert rows(stores, query.format(m=source)) == expected


@pytest.mark.parametrize(
    "query",
    [
        "FROM itemsets WHERE store = 1",
        "FROM itemsets WHERE size = 1",
        "FROM itemsets WHERE 'a' IN itemset AND support > 0.3",
        "FROM rules WHERE consequent = 'a'",
        'FROM "top of each store" WHERE store = 1',
        f"FROM mine($${MINES['closed']}$$) WHERE month = 'jan'",
        "SELECT count(*) FROM (SELECT *, 1 AS one FROM itemsets) AS virtual_table WHERE virtual_table.store = 1",
        f"WITH m AS ({MINES['itemsets']}) SELECT m.* FROM m JOIN range(9) ON range = size WHERE m.store = 1",
    ],
)  # fmt: skip
def test_less_is_searched(stores, query):
    stores.sql("SET mine_cache = '0'")
    narrowed, whole = (report_on(stores, each) for each in (query, query.rpartition("WHERE")[0]))
    assert narrowed["queries"][0]["outer_filter"]
    assert 0 < narrowed["candidates"] < whole["candidates"]


@pytest.mark.parametrize(
    "query",
    ["FROM itemsets LIMIT 0", "SELECT count(*) FROM itemsets, t LIMIT 0", "FROM itemsets WHERE 1 = 0", f"{MINES['rules']} LIMIT 0"],
)  # fmt: skip
def test_no_rows_need_no_mining(stores, query):
    assert report_on(stores, query)["reason"] == "no MINE is read"
    assert stores.sql(query).types == stores.sql(query.replace("0", "1")).types


def test_another_group_cannot_fail_the_query(con):
    con.sql("""
        CREATE TABLE t AS SELECT 'tiny' AS store, range(40) AS items UNION ALL SELECT '7', [1, 2];
        CREATE VIEW v AS MINE ITEMSETS OF items FROM t GROUP BY store HAVING support >= 50%;
        CREATE VIEW w AS MINE ITEMSETS OF items FROM t GROUP BY store HAVING support >= 50% AND store <> 'tiny'""")
    assert "mine_max_results" in failure(con, "FROM v").message
    assert len(con.sql("FROM v WHERE store = '7'").fetchall()) == 3
    assert failure(con, "FROM w WHERE store = [1] + 2").location is not None


def test_a_view_that_another_reads_is_mined_whole(stores):
    stores.sql(
        "CREATE TEMP VIEW above AS MINE ITEMSETS OF itemset FROM itemsets HAVING frequency >= 1"
    )
    both = (
        "SELECT count(*) FROM itemsets WHERE store = 1 UNION ALL SELECT sum(frequency) FROM above"
    )
    assert (
        stores.sql(both).fetchall()[1]
        == stores.sql("SELECT sum(frequency) FROM above").fetchall()[0]
    )


@pytest.mark.parametrize(("condition", "values"), [("store = ?", [0, 1, 2]), ("? IN itemset", "abc"), ("store = getvariable('s') AND size <= ?", [2, 2, 2])])  # fmt: skip
def test_a_kept_result_is_for_its_filter_s_values(stores, condition, values):
    stores.sql("SET mine_cache = '0'; RESET mine_cache")
    for at, value in enumerate(values):
        stores.sql(f"SET VARIABLE s = {at}")
        live, stored = (stores.sql(f"FROM {each} WHERE {condition} ORDER BY ALL", [value]) for each in ("itemsets", '"stored itemsets"'))  # fmt: skip
        assert live.fetchall() == stored.fetchall() != []
