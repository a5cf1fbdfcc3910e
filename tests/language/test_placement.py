"""Where a MINE may stand, and how it mixes with the SQL around it."""

from datetime import timedelta

import pytest

from tests.support.helpers import failure, spelled, store

MINE = "MINE ITEMSETS OF items FROM t HAVING frequency >= 2"
ROWS = [(["a"], 1, 3, 0.75), (["a", "b"], 2, 2, 0.5), (["b"], 1, 2, 0.5)]


@pytest.fixture(autouse=True)
def table(con):
    store(con, "ab ab ac d")


@pytest.mark.parametrize(
    "template",
    [
        "{}",
        "/* é */ {} -- done",
        "({});;",
        "FROM ({})",
        "SELECT m.* FROM t JOIN ({}) m ON t.id = 0",
        "WITH m AS ({}) FROM m",
        "WITH unused AS (SELECT 1) {}",
        "WITH m(a, b, c, d) AS MATERIALIZED ({}), n AS (FROM m) FROM n",
        "{0} UNION {0}",
        "{0} INTERSECT ALL ({0} ORDER BY size LIMIT 5)",
        "{0} EXCEPT {0} AND size > 5",
        "SELECT ['b'] AS itemset WHERE false UNION ALL BY NAME {}",
        "CREATE TABLE r AS {}; FROM r",
        "CREATE TEMP TABLE r AS ({}); FROM r",
        "CREATE TABLE r AS {0} LIMIT 0; INSERT INTO r {0}; FROM r",
        "CREATE TABLE r AS {0} WITH NO DATA; INSERT INTO r BY NAME {0} RETURNING *",
        "CREATE TABLE r (i VARCHAR[], s INT, f INT, p DOUBLE, UNIQUE (s, f)); "
        "INSERT INTO r (i, s, f, p) {} ON CONFLICT DO NOTHING; FROM r",
        "CREATE OR REPLACE TABLE t AS {}; FROM t",
        "FROM mine($${}$$)",
        "FROM mine($q$ {}; -- why\n$q$) AS m",
        "SELECT * FROM MINE('{} AND ''z'' NOT IN itemset')",
        "FROM mine($$ FROM mine('{}') $$)",
        "BEGIN; CREATE TABLE r AS {}; COMMIT; FROM r",
    ],
)
def test_positions(con, template):
    assert sorted(con.sql(template.format(MINE)).fetchall()) == ROWS


def test_copy(con, tmp_path):
    path = tmp_path / "out.parquet"
    assert sorted(con.sql(f"COPY ({MINE}) TO '{path}'; FROM '{path}'").fetchall()) == ROWS


def test_order_by_after_a_set_operation_belongs_to_the_whole(con):
    result = con.sql(f"{MINE} UNION ALL {MINE} ORDER BY frequency DESC LIMIT 2")
    assert result.fetchall() == [ROWS[0]] * 2


def test_common_tables_are_visible(con):
    result = con.sql(
        """
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2),
             t AS (SELECT items FROM main.t, n), banned AS (SELECT 'b' AS item)
        FROM (WITH t AS (FROM t WHERE len(items) > 1)
              MINE ITEMSETS OF items FROM t
              HAVING frequency >= (SELECT max(i) FROM n)
                 AND NOT EXISTS (FROM banned WHERE item IN itemset))
        """
    )
    assert spelled(result) == {"a": 6, "c": 2, "ac": 2}


@pytest.mark.parametrize(
    "template",
    [
        "MINE ITEMSETS OF itemset FROM ({}) HAVING frequency >= 2",
        "WITH first AS ({}), second AS (FROM first) "
        "MINE ITEMSETS OF itemset FROM second HAVING frequency >= 2",
    ],
)
def test_a_mine_reads_another(con, template):
    assert spelled(con.sql(template.format(MINE))) == {"a": 2, "b": 2}


def test_ties_are_ordered_by_size_then_itemset(con):
    result = con.sql(
        "MINE ITEMSETS OF items FROM t HAVING support > 0 ORDER BY support, LIMIT 4 OFFSET 1"
    )
    assert list(spelled(result)) == ["d", "ac", "b", "ab"]
    assert list(spelled(con.sql(f"{MINE} ORDER BY ALL"))) == ["a", "ab", "b"]
    assert list(spelled(con.sql(f"{MINE} ORDER BY 2 DESC, label DESC"))) == ["ab", "b", "a"]


def test_labels_quote_like_csv(con):
    result = con.sql(
        """MINE ITEMSETS WITH (label, baskets) OF ['', 'a,b', 'c"', 'd=>', 'e f'] FROM range(3)
           HAVING support >= 100% AND size = 5"""
    )
    assert result.fetchall()[0][4:] == ('"", "a,b", "c""", "d=>", e f', 3)


@pytest.mark.parametrize(
    ("sql", "params"),
    [
        (
            "SELECT ?, count(*) FROM (MINE ITEMSETS OF items FROM t WHERE id < ? HAVING frequency >= ? AND ? IN itemset LIMIT ?)",
            ["x", 3, 2, "b", 9],
        ),
        (
            "SELECT $3, count(*) FROM (MINE ITEMSETS OF items FROM t WHERE id <= $1 HAVING frequency >= $1 AND $2 IN itemset)",
            (2, "b", "x"),
        ),
        (
            "SELECT $Tag, count(*) FROM mine($$MINE ITEMSETS OF items FROM t HAVING support >= $limit AND $from IN itemset$$)",
            {"Tag": "x", "limit": 0.5, "from": "b"},
        ),
        ("CREATE TABLE r AS SELECT ? AS a; SELECT a, ?/*?*/ FROM r WHERE '?' = '?'", ["x", 2]),
    ],
)
def test_parameters(con, sql, params):
    assert con.sql(sql, params).fetchall() == [("x", 2)]


def test_the_new_keywords_stay_usable_as_names(con):
    con.sql("CREATE TABLE mine AS SELECT id AS per, unnest(items) AS itemsets FROM t")
    assert con.sql("SELECT mine itemsets FROM (SELECT 1 AS mine)").columns == ["itemsets"]
    assert con.sql("SELECT count(*) FROM mine itemsets").fetchall() == [(7,)]
    assert con.sql("CREATE MACRO mine(x) AS TABLE SELECT x; FROM mine('a')").fetchall() == [("a",)]
    result = con.sql("mine itemsets of itemsets per per from mine having frequency >= 2")
    assert sorted(result.fetchall()) == ROWS
    result = con.sql("MINE ITEMSETS OF 1 + per PER mine.itemsets FROM mine HAVING frequency >= 2")
    assert len(result) == 4


def test_any_from_and_where(con):
    result = con.sql(
        """MINE ITEMSETS OF CASE WHEN u.x IS DISTINCT FROM 'b' THEN upper(u.x) END PER t.id
           FROM t, unnest(t.items) u(x) JOIN (VALUES (0), (1), (2)) v(id) ON true
           WHERE t.id = v.id AND t.id IS DISTINCT FROM 9 USING SAMPLE 100%
           HAVING frequency >= 1"""
    )
    assert spelled(result) == {"A": 3, "C": 1, "AC": 1}


def test_other_sql_reaches_duckdb_unchanged(con):
    assert con.sql("SELECT 7%4, 'MINE ITEMSETS OF x; ?'").fetchall() == [
        (3, "MINE ITEMSETS OF x; ?")
    ]
    assert con.sql("PREPARE p AS SELECT ? + 1; EXECUTE p(2)").fetchall() == [(3,)]
    assert con.sql("PIVOT (SELECT 'a' AS k) ON k").columns == ["a"]
    assert con.sql("SELECT $1, ? LIMIT?", [1, 2, 3]).fetchall() == [(1, 2)]
    assert con.sql("SELECT INTERVAL 3000001 HOUR").fetchall() == [(timedelta(hours=3000001),)]
    assert con.sql('DELETE FROM t WHERE id = 3 RETURNING id AS "Count"').fetchall() == [(3,)]
    assert con.sql('SELECT 1 AS "Count"').fetchall() == [(1,)]
    assert con.sql("CREATE TABLE r AS SELECT 1").columns == con.sql("-- nothing").columns == []


def test_mining_sees_the_session_and_leaves_nothing_in_it(con):
    con.sql("BEGIN; CREATE TEMP TABLE u AS FROM t; SET VARIABLE least = 3")
    query = "FROM (MINE ITEMSETS OF items FROM u HAVING frequency >= getvariable('least'))"
    assert spelled(con.sql(query)) == {"a": 3}
    assert con.sql("ROLLBACK; SHOW TABLES").fetchall() == [("given",), ("t",)]


def test_describe_does_not_mine(con):
    described = con.sql("DESCRIBE MINE ITEMSETS OF range(40) FROM t HAVING support > 0")
    assert [row[:2] for row in described.fetchall()][:2] == [
        ("itemset", "BIGINT[]"),
        ("size", "BIGINT"),
    ]


def test_a_script_stops_at_its_first_error(con):
    failure(
        con, f"CREATE TABLE a AS {MINE}; CREATE TABLE b AS {MINE} AND nope; CREATE TABLE c (x INT)"
    )
    assert con.sql("SHOW TABLES").fetchall() == [("a",), ("given",), ("t",)]


def test_settings(con):
    assert con.sql("SHOW mine_max_results").fetchall() == [(20_000_000,)]
    assert con.sql("SET mine_max_results TO 1e3; SHOW MINE_MAX_RESULTS").fetchall() == [(1000,)]
    assert con.sql("RESET mine_max_results; SHOW mine_max_results").fetchall() == [(20_000_000,)]


def test_a_random_common_table_is_drawn_once(con):
    result = con.sql(
        """WITH few AS (FROM range(1000) USING SAMPLE 10), tagged(tag) AS (SELECT uuid() FROM few)
           SELECT count(*), (SELECT count(*) FROM (MINE ITEMSETS OF [range] FROM few HAVING support > 0) JOIN few ON range = itemset[1])
           FROM (MINE ITEMSETS OF [tag] FROM tagged HAVING support > 0) JOIN tagged ON tag = itemset[1]"""
    )
    assert result.fetchall() == [(10, 10)]
    assert result.columns[1] == "mine"
    assert con.sql("SHOW TABLES").fetchall() == [("given",), ("t",)]
