"""Consecutive statements are mined together, yet act as if run one by one."""

import pytest

import basketry
from basketry.scan.scanner import Scanner
from tests.support.helpers import explain, failure, spelled, store, use


def mine(table, where="true"):
    return f"MINE ITEMSETS OF items FROM {table} WHERE {where} HAVING frequency >= 1"


@pytest.fixture
def scans(con, monkeypatch):
    """How many queries each read of a relation served."""
    store(con, "a b")
    served, scan = [], Scanner.scan

    def counted(self, plan):
        served.append(len(plan.requests))
        return scan(self, plan)

    monkeypatch.setattr(Scanner, "scan", counted)
    return served


def test_fifty_tables_are_one_batch(con, scans):
    con.sql(
        "".join(
            f"DROP TABLE IF EXISTS r{n}; CREATE TABLE r{n} AS {mine('t', f'id >= {n}')};"
            for n in range(50)
        )
    )
    assert scans == [50]
    assert [spelled(con.sql(f"FROM r{n}")) for n in range(3)] == [{"a": 1, "b": 1}, {"b": 1}, {}]


@pytest.mark.parametrize(
    ("setup", "write", "source"),
    [
        ("", "INSERT INTO t VALUES (2, ['c'])", "t"),
        ("", "UPDATE t SET items = ['c']", "t"),
        ("", "WITH c AS (SELECT 2, ['c']) INSERT INTO t FROM c", "t"),
        ("", "CREATE TEMP TABLE t AS SELECT ['c'] AS items", "t"),
        ("", "CREATE TABLE u AS SELECT ['c'] AS items", "u"),
        (
            "CREATE VIEW v AS FROM t; CREATE MACRO m() AS TABLE FROM v",
            "INSERT INTO main.T VALUES (2, ['c'])",
            "m()",
        ),
        ('CREATE TABLE "a b" AS FROM t', """INSERT INTO "a b" VALUES (2, ['c'])""", '"a b"'),
        ("CREATE TABLE replace AS FROM t", "INSERT INTO replace VALUES (2, ['c'])", "replace"),
        (
            "CREATE TABLE replace AS FROM t",
            "INSERT INTO replace (id, items) VALUES (2, ['c'])",
            "replace",
        ),
        ("COPY t TO 'f.parquet'", "COPY (SELECT ['c'] AS items) TO 'f.parquet'", "'f.parquet'"),
        ("", "SET VARIABLE v = ['c']", "(SELECT coalesce(getvariable('v'), ['a']) AS items)"),
        ("", "CREATE TABLE c (x INT)", "(SELECT [table_name] AS items FROM duckdb_tables())"),
        (
            "CREATE TABLE log (x INT); CREATE TRIGGER copy_it AFTER INSERT ON log FOR EACH STATEMENT INSERT INTO t VALUES (2, ['c'])",
            "INSERT INTO log VALUES (1)",
            "t",
        ),
    ],
)
def test_a_later_statement_sees_a_write(con, scans, setup, write, source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    con.sql(setup)
    assert "c" in spelled(con.sql(f"{mine('t')}; {write}; {mine(source)}"))


def test_a_statement_reads_an_earlier_result(con, scans):
    first, _, last = con.batch(
        [mine("t"), f"CREATE TABLE r(items) AS {mine('t', 'id = 1')}", mine("r")]
    )
    assert (spelled(first), spelled(last)) == ({"a": 1, "b": 1}, {"b": 1})
    assert scans == [2, 1]


def test_a_write_between_streamed_results_is_seen(con, scans):
    results = con.stream(f"{mine('t')}; {mine('t')}")
    next(results)
    con.sql("INSERT INTO t VALUES (2, ['c'])")
    assert "c" in spelled(next(results))


@pytest.mark.parametrize("bad", ["nope", "error('no')", "id > 0 AND items[1]::INT = 1"])
def test_an_error_comes_in_its_turn(con, scans, bad):
    failure(
        con,
        ";".join(
            f"CREATE TABLE r{n} AS {mine('t', where)}"
            for n, where in enumerate(["true", bad, "true"])
        ),
    )
    assert con.sql("SELECT table_name FROM duckdb_tables() ORDER BY 1").fetchall() == [
        ("r0",),
        ("t",),
    ]


def test_an_error_in_a_transaction_is_the_real_one(con, scans):
    assert "nope" in failure(con, f"BEGIN; {mine('t')}; {mine('t', 'nope')}").message


def test_samples_are_drawn_apart(con):
    query = "MINE ITEMSETS OF [range] FROM range(100000) USING SAMPLE 20 HAVING support > 0"
    first, second = con.batch([query, query])
    assert sorted(first.fetchall()) != sorted(second.fetchall())


@pytest.mark.parametrize(
    "queries", ["SELECT 1", None, [1], [basketry.Query("t", "items", min_support="1; --")]]
)
def test_wrong_batches(con, queries):
    with pytest.raises(basketry.Error):
        con.batch(queries)


def test_explain_gives_the_tuples_in_text_order_and_does_not_mine(con):
    store(con, [list(range(40))])
    inner = "MINE ITEMSETS OF items FROM t WHERE id < 5 HAVING size < 39 AND support >= 3% AND 1 IN itemset"
    outer = (
        f"CREATE TABLE r AS MINE ITEMSETS OF itemset PER size FROM ({inner}) HAVING frequency > 2"
    )
    report = explain(con, outer, analyze=False)
    assert report["method"] == "single_scan"
    assert "scans" not in report
    assert report["queries"][0]["items"] == "itemset PER size"
    assert report["queries"][1] | {"prunes": None} == {
        "relation": "t",
        "target": "itemsets",
        "items": "items",
        "where": "id < 5",
        "having": "size < 39 AND 1 IN itemset",
        "floor": "support >= 0.03",
        "prunes": None,
        "outer_filter": None,
        "group_by": [],
        "groups": 1,
    }
    assert "size <= 38" in con.sql(f"EXPLAIN {inner}").fetchall()[0][-1]
    assert con.sql("FROM duckdb_tables() WHERE table_name = 'r'").fetchall() == []


def test_explain_analyze_counts(con):
    store(con, "ab ab ab c")
    use(con, partition_baskets=2)
    report = explain(con, "MINE ITEMSETS OF items FROM t HAVING frequency >= 3")
    assert [report[name] for name in ("scans", "partitions", "candidates", "source_rows")] == [
        2,
        2,
        3,
        4,
    ]
    assert report["peak_memory_bytes"] > 10**6
    assert set(report["seconds"]) >= {"scan", "mine", "count", "total"}
    assert (
        "Scans: 2"
        in con.sql(
            "EXPLAIN ANALYZE MINE ITEMSETS OF items FROM t HAVING frequency >= 3"
        ).fetchall()[0][-1]
    )


def test_explain_shows_an_inner_mine_as_written(con):
    store(con, "ab ab a")
    inner = "(MINE ITEMSETS OF items FROM t HAVING frequency >= 2)"
    plan = explain(con, f"MINE ITEMSETS OF itemset FROM {inner} HAVING frequency >= 1")
    assert plan["queries"][0]["relation"] == inner


@pytest.mark.parametrize(
    "guard",
    [
        "i = 1 AND x::INT = 1",
        "i = 1 AND (i = 2 OR x::INT = 1)",
        "i < 3 AND (i = 2 OR x::INT = 7) AND i = 1 OR x = '1'",
    ],
)
def test_a_where_guards_its_casts_in_a_batch_too(con, guard):
    con.sql("CREATE TABLE d AS SELECT 1 + range % 2 AS i, ['1', 'z'][i] AS x FROM range(100000)")
    mines = (
        f"MINE ITEMSETS OF [x] FROM d WHERE {where} HAVING support > 0"
        for where in (guard, "i = 1 AND x::INT = 2", "i = 2")
    )
    assert spelled(con.sql(" UNION ALL ".join(mines))) == {"1": 50000, "z": 50000}


def test_a_mine_call_takes_its_query_as_a_parameter(con):
    store(con, "ab a")
    query = "MINE ITEMSETS OF items FROM t HAVING frequency >= 1 AND 'a' IN itemset"
    assert spelled(con.sql("FROM mine(?) WHERE size = ?", [query, 2])) == {"ab": 1}


@pytest.mark.parametrize(
    "where",
    ["nope > 1", "row_number() OVER () < 5", "quantity > DATE '2026-01-01'", "quantity > 'x'"],
)
def test_a_bad_where_fails_in_a_batch_as_it_does_alone(shop, where):
    mine = "MINE ITEMSETS OF product PER order_id FROM sales WHERE {} HAVING support > 5%;"
    assert (
        failure(shop, mine.format("quantity > 1") + mine.format(where)).message
        == failure(shop, mine.format(where)).message
    )
