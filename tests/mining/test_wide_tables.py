import pytest

from tests.support.helpers import failure, frequencies


@pytest.mark.parametrize(
    ("columns", "items"),
    [
        ("*", ["it's=x", "n=1", "paid"]),
        ("t.* EXCLUDE (n)", ["it's=x", "paid"]),
        ("* REPLACE (n + 1 AS n)", ["it's=x", "n=2", "paid"]),
        ("n", ["n=1"]),
        ("t.n, paid, late, gap, region,", ["n=1", "paid", "region=W"]),
        (
            "n > 0 AS positive, n * 2 twice, half: n / 2, NOT late",
            ["(NOT late)", "half=0.5", "positive", "twice=2"],
        ),
        ("COLUMNS('^(n|paid)$'), upper(region) AS r", ["n=1", "paid", "r=W"]),
    ],
)
def test_columns(con, columns, items):
    con.sql(
        """CREATE TABLE t AS SELECT 'W' AS region, 1 AS n, true AS paid, false AS late, NULL::INT AS gap, 'x' AS "it's" """
    )
    result = con.sql(
        f"MINE MAXIMAL ITEMSETS OF COLUMNS ({columns}) FROM t GROUP BY region HAVING support > 0"
    )
    assert result.fetchall() == [("W", items, len(items), 1, 1.0)]


def test_products_and_their_categories_together(shop):
    found = frequencies(
        shop.sql(
            "MINE ITEMSETS OF [product, category] PER order_id FROM sales HAVING support >= 20% AND 'milk' IN itemset"
        )
    )
    assert found["milk",] == found["dairy", "milk"]


def test_a_star_leaves_out_only_the_group_column_itself(con):
    source = "FROM (SELECT 1 AS s) a, (SELECT 2 AS s) b GROUP BY b.s HAVING support > 0"
    for star in ("*", "a.*"):
        assert frequencies(con.sql(f"MINE ITEMSETS OF COLUMNS ({star}) {source}")) == {("s=1",): 1}


@pytest.mark.parametrize(
    ("star", "group"),
    [
        ("* EXCLUDE (i)", "i"),
        ("* EXCLUDE i", "i"),
        ("*", "(i) AS k"),
        ("* REPLACE (i + 1 AS x)", "i"),
    ],
)
def test_a_group_column_is_left_out_however_it_is_written(con, star, group):
    mine = f"MINE ITEMSETS OF COLUMNS ({star}) FROM (SELECT 1 AS i, 2 AS x) GROUP BY {group} HAVING support > 0"
    assert con.sql(f"SELECT itemset FROM ({mine})").fetchall() == [(["x=2"],)]


def test_a_star_needs_more_than_the_group_columns(con):
    mine = "MINE ITEMSETS OF COLUMNS (*) FROM (SELECT 1 AS i) GROUP BY i HAVING support > 0"
    assert "no column but" in failure(con, mine).message


def test_stars_of_several_tables(con):
    tables = "FROM (SELECT 1 AS id, 2 AS x) a JOIN (SELECT 1 AS id, 3 AS y) b ON a.id = b.id HAVING support > 0"
    found = con.sql(
        f"MINE MAXIMAL ITEMSETS OF COLUMNS (a.* EXCLUDE (a.id), b.*, x IS NOT NULL AS n) {tables}"
    )
    assert frequencies(found) == {("id=1", "n", "x=2", "y=3"): 1}
    assert "named id" in failure(con, f"MINE ITEMSETS OF COLUMNS (a.*, b.*) {tables}").message
    patterns = f"MINE ITEMSETS OF COLUMNS (COLUMNS('x'), COLUMNS('y')) {tables}"
    assert "subquery" in failure(con, patterns).hint


def test_a_column_that_using_has_merged(con):
    tables = "FROM (SELECT 1 AS id) a LEFT JOIN (SELECT 2 AS id) b USING (id) HAVING support > 0"
    for star in ("*", "a.*", "b.*"):
        (value,) = con.sql(f"SELECT {star} {tables.partition('HAVING')[0]}").fetchall()[0]
        found = frequencies(con.sql(f"MINE ITEMSETS OF COLUMNS ({star}) {tables}"))
        assert found == ({("id=1",): 1} if value else {})


@pytest.mark.parametrize("pattern", ["* SIMILAR TO 'a.'", "* NOT SIMILAR TO 'id|b.'", "* LIKE 'a%'", "t.* GLOB 'a?'"])  # fmt: skip
def test_a_star_with_a_pattern(con, pattern):
    con.sql("CREATE TABLE t AS SELECT 1 AS id, true AS a1, 2 AS a2, 3 AS b1")
    mined = con.sql(f"MINE MAXIMAL ITEMSETS OF COLUMNS ({pattern}) FROM t JOIN range(2) u(id) USING (id) HAVING frequency > 0")  # fmt: skip
    assert [row[0] for row in mined.fetchall()] == [["a1", "a2=2"]]
