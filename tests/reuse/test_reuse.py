"""What is reused, that it gives the fresh answer, and that it keeps within its memory."""

import random
import time

import duckdb
import pytest

import basketry
from basketry.execution.executor import Executor
from basketry.runtime.cache import Cache
from basketry.runtime.memory_watch import WATCH
from basketry.scan.coded_columns import ColumnReader
from basketry.scan.coded_scanner import CodedScanner
from tests.support.helpers import failure, report_on

ROWS = "OF product PER order_id FROM sales"
FIRST = f"MINE ITEMSETS {ROWS} HAVING support >= 1%"
MANY = (
    "SELECT range // 4 AS k, 'item ' || hash(range) % 9 AS item, range % 7 AS v FROM range(300_000)"
)


def answer(con, sql):
    try:
        result = con.sql(sql)
    except basketry.Error as error:
        return error.message
    return sorted(map(repr, result.fetchall())), result.notices


def fresh_answer(con, sql):
    con.sql("SET mine_cache = '0'")
    found = answer(con, sql)
    con.sql("RESET mine_cache")
    return found


@pytest.mark.parametrize(
    ("sql", "reused"),
    [
        (FIRST, "result"),
        (f"MINE ITEMSETS {ROWS} HAVING frequency >= 900 AND size = 2", "result"),
        (f"MINE ITEMSETS {ROWS} HAVING support >= 2% AND 'milk' IN itemset AND 'tea' NOT IN itemset", "result"),
        (f"MINE CLOSED ITEMSETS {ROWS} HAVING support >= 1% AND size <= 2", "result"),
        (f"MINE MAXIMAL ITEMSETS {ROWS} HAVING support >= 2%", "result"),
        (f"MINE RULES {ROWS} HAVING support >= 1% AND lift > 2", "result"),
        (f"MINE ITEMSETS {ROWS} HAVING size > 1 ORDER BY support DESC LIMIT 5", "result"),
        (f"MINE ITEMSETS {ROWS} ORDER BY support DESC LIMIT 5000", "baskets"),
        (f"MINE ITEMSETS {ROWS} HAVING support >= 0.5%", "baskets"),
        (f"MINE ITEMSETS {ROWS} WHERE order_id % 3 = 0 HAVING support >= 1%", "baskets"),
        (f"MINE ITEMSETS {ROWS} WHERE product IN ('a', 'b', 'c', 'd', 'milk', 'tea') HAVING support >= 1%", "baskets"),
        (f"MINE ITEMSETS {ROWS} WHERE now() > '2020-01-01' HAVING support >= 1%", "baskets"),
        (f"MINE ITEMSETS {ROWS} GROUP BY ROLLUP (region) HAVING support >= 1%", "baskets"),
        (f"MINE ITEMSETS {ROWS} WHERE false HAVING support >= 1%", "baskets"),
        (f"MINE ITEMSETS {ROWS} HAVING support >= 99% AND 'no such' NOT IN itemset", "result"),
        ("MINE ITEMSETS OF upper(product) PER order_id FROM sales HAVING support >= 1%", "nothing"),
    ],
)  # fmt: skip
def test_after_a_first_statement(shop, sql, reused):
    expected = fresh_answer(shop, sql)
    assert report_on(shop, FIRST)["reused"] == "nothing"
    assert report_on(shop, sql)["reused"] == reused
    assert answer(shop, sql) == expected


def test_random_queries_in_a_row_equal_fresh_ones(con):
    chance = random.Random(3)
    con.sql("""CREATE TABLE t AS SELECT nullif(hash(range) % 90, 7)::VARCHAR AS k, range % 4 AS v,
        nullif(chr(97 + (hash(range, 1) % 9 * (hash(range, 2) % 9) % 9)::INT), 'i') AS item FROM range(400);
        DELETE FROM t WHERE hash(k, item) % 11 = 0""")
    queries = []
    for _ in range(150):
        target = chance.choice(
            ["ITEMSETS", "ITEMSETS", "CLOSED ITEMSETS", "MAXIMAL ITEMSETS", "RULES"]
        )
        form = chance.choice(["item PER k"] * 4 + ["[item, v::VARCHAR]"])
        rows = chance.choice(["", "", "WHERE v > 0", "GROUP BY v % 2 AS g"])
        more = chance.choice(["true", "size <= 2", "size >= 2", "'a' IN itemset", "('b' IN itemset OR frequency > 9)", "'e' NOT IN itemset"])  # fmt: skip
        top = chance.choice(["", "", f"ORDER BY support DESC LIMIT {chance.randint(1, 40)}"])
        queries.append(f"MINE {target} OF {form} FROM t {rows} HAVING frequency >= {chance.randint(1, 12)} AND {more} {top}")  # fmt: skip
    kept = [answer(con, each) for each in queries]
    con.sql("SET mine_cache = '0'")
    assert kept == [answer(con, each) for each in queries]
    assert not any(isinstance(each, str) for each in kept)


def test_rows_that_where_drops_cannot_fail(con):
    con.sql("CREATE TABLE t AS FROM (VALUES (1, 'num', '5'), (1, 'num', '6'), (2, 'word', 'x')) v(k, kind, val)")  # fmt: skip
    con.sql("MINE ITEMSETS OF val PER k FROM t HAVING frequency >= 1")
    rest = "PER k FROM t WHERE kind = 'num' HAVING frequency >= 1"
    assert len(con.sql(f"MINE ITEMSETS OF val::INT {rest}").fetchall()) == 3
    sql = f"MINE RULES OF val {rest} AND consequent = 5"
    assert answer(con, sql) == fresh_answer(con, sql)
    assert len(con.sql(sql).fetchall()) == 1


@pytest.mark.parametrize("change", ["", "DELETE FROM t WHERE k % 5 = 1", "UPDATE t SET item = NULL WHERE v = 3", "SET preserve_insertion_order = false"])  # fmt: skip
@pytest.mark.parametrize("form", ["item PER k", "item PER 'order ' || k", "upper(item) PER k"])
def test_much_text_is_read_by_its_hashes(con, change, form):
    con.sql(f"CREATE TABLE t AS {MANY}; CREATE VIEW unchanged AS FROM t; {change}")
    for rows in ("", "WHERE v < 5", "WHERE v = 1 AND k < 99", "GROUP BY k % 3 AS g"):
        sql = f"MINE ITEMSETS OF {form} FROM {{}} {rows} HAVING support >= 5%"
        assert answer(con, sql.format("t")) == answer(con, sql.format("unchanged"))


def test_texts_with_one_hash_stay_apart(con):
    con.sql(f"CREATE TABLE t AS {MANY}")
    sql = "MINE ITEMSETS OF item PER k FROM t HAVING support >= 5%"
    expected = fresh_answer(con, sql)
    con.sql("CREATE MACRO hash(x) AS 7::UBIGINT")
    assert answer(con, sql) == expected


@pytest.mark.parametrize("when", ["between statements", "within a scan"])
def test_a_checkpoint_may_renumber_the_rows(tmp_path, monkeypatch, when):
    sql = "MINE ITEMSETS OF item PER k FROM t WHERE v < {} HAVING support >= 5%"
    with (
        basketry.connect(tmp_path / "d.duckdb") as con,
        basketry.connect(tmp_path / "d.duckdb") as other,
    ):
        con.sql(f"CREATE TABLE t AS {MANY}; CHECKPOINT; DELETE FROM t WHERE k % 4 > 0")
        expected, before = fresh_answer(con, sql.format(4)), con.sql("SELECT max(rowid) FROM t").fetchall()  # fmt: skip
        con.sql(sql.format(5))
        scan = CodedScanner.scan
        if when == "between statements":
            other.sql("CHECKPOINT")
        else:
            monkeypatch.setattr(CodedScanner, "scan", lambda *given: (other.sql("CHECKPOINT"), scan(*given))[1])  # fmt: skip
        assert answer(con, sql.format(4)) == expected
        assert (
            con.sql("SELECT max(rowid) FROM t").fetchall() < before or when == "within a scan"
        )  # which DuckDB may put off


def test_a_file_that_changes_while_it_is_read_is_read_again(con, tmp_path):
    path = tmp_path / "lines.csv"
    path.write_text("k,item\n1,a\n1,b\n")
    time.sleep(0.06)
    sql = f"MINE ITEMSETS OF item PER k FROM '{path}' HAVING frequency >= 1"
    assert [report_on(con, sql)["reused"] for _ in range(2)] == ["nothing", "result"]
    for item in "cde":  # within one tick of the file system's clock
        path.write_text(f"k,item\n1,{item}\n2,{item}\n")
        assert con.sql(sql).fetchall() == [([item], 1, 2, 1.0)]


@pytest.mark.parametrize(
    "change",
    ["CREATE TABLE notes AS SELECT 1", "CREATE VIEW v AS FROM sales", "BEGIN; DELETE FROM sales; ROLLBACK", "SET VARIABLE x = 1", "EXPLAIN SELECT 1", "SELECT count(*) FROM sales"],
)  # fmt: skip
def test_what_changes_no_source_keeps_the_result(shop, change):
    shop.sql(f"{FIRST}; SELECT 1")
    shop.sql(change)
    assert report_on(shop, FIRST)["reused"] == "result"


def test_a_refresh_of_unchanged_sources_mines_nothing(shop, monkeypatch):
    shop.sql(FIRST.replace("1%", "2%"))
    shop.sql(f"CREATE MATERIALIZED VIEW first AS {FIRST}; CREATE MATERIALIZED VIEW m AS {FIRST}")
    before = answer(shop, "FROM m")
    monkeypatch.setattr("basketry.engine.batch.plan_scans", None)
    shop.sql("REFRESH MATERIALIZED VIEW m")
    assert answer(shop, "FROM m") == before


@pytest.mark.parametrize("setting", ["mine_cache = '0'", "mine_cache = '1KB'", "mine_method = pmm_plus", "mine_kernel = fastarm"])  # fmt: skip
def test_settings_that_reuse_nothing(shop, setting):
    shop.sql(f"{FIRST}; SET {setting}; {FIRST}")
    assert report_on(shop, FIRST)["reused"] == "nothing"


def test_a_listing_does_not_lift_a_lower_limit(shop):
    sql = f"MINE ITEMSETS {ROWS} ORDER BY frequency DESC LIMIT 4"
    shop.sql(f"{FIRST}; SET mine_max_results = 4")
    assert answer(shop, sql) == fresh_answer(shop, sql)


def test_duckdb_s_default_connection_is_shared_with_others():
    with basketry.connect(":default:") as con:
        assert [report_on(con, "MINE ITEMSETS OF [1] FROM range(1) HAVING support = 1")["reused"] for _ in range(2)] == ["nothing"] * 2  # fmt: skip


def test_a_borrowed_connection_keeps_nothing():
    plain = duckdb.connect()
    plain.execute("CREATE TABLE t AS SELECT [1] AS items")
    with basketry.connect(plain) as con:
        for item in (2, 3):
            plain.execute(f"UPDATE t SET items = [{item}]")
            assert con.sql("MINE ITEMSETS OF items FROM t HAVING support = 1").fetchall()[0][0] == [
                item
            ]


def test_a_plain_connection_cannot_write_unseen(tmp_path):
    path, sql = tmp_path / "d.duckdb", "MINE ITEMSETS OF items FROM t HAVING support = 1"
    with basketry.connect(path), pytest.raises(duckdb.ConnectionException):
        duckdb.connect(path)
    with duckdb.connect(path) as plain, basketry.connect(path) as con:  # it was there first
        for item in (2, 3):
            plain.execute(f"CREATE OR REPLACE TABLE t AS SELECT [{item}] AS items")
            assert con.sql(sql).fetchall()[0][0] == [item]


@pytest.mark.parametrize(
    "write",
    [
        "FROM json_execute_serialized_sql(json_serialize_sql('WITH gone AS (DELETE FROM t WHERE k = 1 RETURNING k) FROM gone'))",
        "FROM hidden",
        "EXPLAIN ANALYZE DELETE FROM t WHERE k = 1",
        "COPY FROM DATABASE spare TO memory (DATA)",
    ],
)  # fmt: skip
def test_writes_that_do_not_look_like_one(con, write):
    con.sql("CREATE TABLE t AS FROM (VALUES (1, 'a'), (2, 'b')) v(k, item); ATTACH ':memory:' AS spare; CREATE TABLE spare.t AS SELECT 3 AS k, 'c' AS item")  # fmt: skip
    if "hidden" in write:
        con.sql("CREATE VIEW hidden AS FROM json_execute_serialized_sql(json_serialize_sql('WITH gone AS (DELETE FROM t WHERE k = 1 RETURNING k) FROM gone'))")  # fmt: skip
    sql = "MINE ITEMSETS OF item PER k FROM t HAVING frequency >= 1"
    before = answer(con, sql)
    con.sql(write)
    assert before != answer(con, sql) == fresh_answer(con, sql)


def test_a_size_is_checked_and_shown(con):
    assert "is not a size" in failure(con, "SET mine_cache = 'much'").message
    con.sql("SET mine_memory = '100MB'")
    assert con.sql("SHOW mine_cache").fetchall() == [("50MB",)]
    assert con.sql("SET mine_cache = 0; SHOW mine_cache").fetchall() == [("0",)]


def test_lists_too_large_to_keep_are_tried_once(con, monkeypatch):
    con.sql("CREATE TABLE t AS SELECT range(range % 5, 60) AS items FROM range(3000); SET mine_memory = '1MB'")  # fmt: skip
    sql = "MINE ITEMSETS OF items FROM t HAVING support >= {} AND size = 1"
    assert len(con.sql(sql.format(0.9)).fetchall()) == 56
    monkeypatch.setattr(ColumnReader, "read", None)
    assert len(con.sql(sql.format(0.1)).fetchall()) == 60


class TestEviction:
    def test_what_saves_least_for_its_size_goes_first(self):
        cache = Cache(3_500_000)
        for key, seconds in {"slow": 9, "quick": 1, "middling": 5, "new": 4}.items():
            cache.put(key, key, 1_000_000, seconds, lambda: False)
        assert [cache.get(key) for key in ("slow", "quick", "middling", "new")] == ["slow", None, "middling", "new"]  # fmt: skip
        assert not cache.put("huge", 1, 4_000_000, 99, lambda: False)
        assert cache.size <= cache.limit

    def test_what_lies_idle_goes_in_the_end(self):
        cache = Cache(2_500_000)
        cache.put("idle", 1, 1_000_000, 9, lambda: False)
        for key in range(30):
            cache.put(key, 1, 1_000_000, 1, lambda: False)
        assert cache.get("idle") is None

    def test_memory_is_given_up_before_a_statement_fails(self, shop, monkeypatch):
        shop.sql(FIRST)
        cache = shop._session.cache
        monkeypatch.setattr("basketry.runtime.memory_watch._held", lambda: WATCH.machine_bytes * bool(cache.size))  # fmt: skip
        WATCH.require_room(100_000_000)
        assert cache.size == 0


def test_explain_leaves_out_a_batch_that_failed(shop, monkeypatch):
    shop.sql(f"CREATE VIEW a AS {FIRST}; CREATE VIEW b AS {FIRST} AND size = 2")
    run = Executor.run

    def only_alone(executor, plan, gives_notices):
        if plan.queries[1:]:
            raise basketry.Error("Too much at once.")
        return run(executor, plan, gives_notices)

    monkeypatch.setattr(Executor, "run", only_alone)
    assert len(report_on(shop, "FROM a UNION ALL FROM b")["plans"]) == 2
