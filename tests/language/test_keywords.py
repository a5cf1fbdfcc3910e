"""Each keyword that DuckDB takes as a name is one in a MINE too."""

import duckdb
import pytest

from tests.support.helpers import spelled

MINE_WORDS = "mine itemsets rules closed maximal consequents per refresh".split()
WORDS = sorted({word for (word,) in duckdb.sql("SELECT keyword_name FROM duckdb_keywords()").fetchall()} | {*MINE_WORDS})  # fmt: skip
SHARES = 4


def is_name(word, probe=duckdb.connect()):  # noqa: B008
    """Whether DuckDB itself reads a table and a column by it."""
    query = f"WITH {word} AS (SELECT 7 AS {word}) SELECT ({word}) FROM {word} WHERE {word} = 7 GROUP BY {word}"
    try:
        return probe.execute(query).fetchall() == [(7,)]
    except duckdb.Error:
        return False


def mine_by(word):
    """The word's column has one value in both rows, and `i` tells them apart."""
    group = "g" if word in ("grouping_id", "label") else word  # the result has those already
    return f"""
        MINE ITEMSETS OF i + {word} PER {word} FROM {word} JOIN range(7, 8) AS u(n) ON {word} = n
        WHERE i < {word} GROUP BY {word}{" AS g" * (group != word)} HAVING {group} = 7 AND size = 2
        QUALIFY row_number() OVER (PARTITION BY {group} ORDER BY support DESC) <= 1"""


def failures(run, share):
    names = [word for word in WORDS[share::SHARES] if is_name(word)]
    assert len(names) > 300 / SHARES
    run(";".join(f"CREATE TEMP TABLE {word} AS SELECT 7 AS {word}, range AS i FROM range(2)" for word in names))  # fmt: skip
    failed = {}
    for word in names:
        try:
            assert run(mine_by(word)) == [(7, [7, 8], 2, 1, 1.0)]
            assert run(f"MINE ITEMSETS OF {word} PER i FROM {word} HAVING frequency >= 2") == [([7], 1, 2, 1.0)]  # fmt: skip
        except Exception as error:
            failed[word] = str(error).partition("\n")[0]
    return failed


@pytest.mark.parametrize("share", range(SHARES))
def test_directly(con, share):
    assert failures(lambda sql: con.sql(sql).fetchall(), share) == {}


@pytest.mark.parametrize("share", range(SHARES))
def test_through_the_server(pg, share):
    def run(sql):
        cursor = pg.execute(sql)
        return cursor.description and cursor.fetchall()

    assert failures(run, share) == {}


def test_on_conflict_ends_a_mine_only_as_a_clause(con):
    con.sql("""
        CREATE TABLE t AS SELECT ['a'] AS items, true AS conflict; CREATE TABLE r (frequency INT PRIMARY KEY);
        INSERT INTO r SELECT 1""")
    mine = (
        "MINE ITEMSETS OF items FROM t JOIN range(1) ON conflict WHERE true HAVING frequency >= 1"
    )
    assert spelled(con.sql(mine)) == {"a": 1}
    con.sql("CREATE TABLE s (itemset TEXT[], size INT, frequency INT PRIMARY KEY, support DOUBLE)")
    for ending in ("DO NOTHING", "(frequency) DO UPDATE SET size = 9"):
        con.sql(f"INSERT INTO s {mine} ON CONFLICT {ending}")
    assert con.sql("SELECT size FROM s").fetchall() == [(9,)]


def test_only_ascii_letters_ignore_case(con):
    con.sql("""CREATE TABLE t AS SELECT ['a'] AS items, 1 AS "É", 2 AS "é" """)
    result = con.sql(
        'MINE ITEMSETS OF items FROM t GROUP BY "É", é HAVING frequency >= 1 AND é = 2'
    )
    assert (result.columns[:2], result.fetchall()[0][:2]) == (["É", "é"], (1, 2))
    assert len(con.sql('MINE ITEMSETS OF COLUMNS ("É", é) FROM t HAVING frequency >= 1')) == 3
    tables = """WITH "É" AS (SELECT ['upper'] AS items), é AS (SELECT ['lower'] AS items)"""
    assert spelled(con.sql(f"{tables} MINE ITEMSETS OF items FROM É HAVING support > 0")) == {
        "upper": 1
    }
    con.sql("CREATE MATERIALIZED VIEW É AS SELECT 1; CREATE MATERIALIZED VIEW é AS SELECT 2")
    assert con.sql("DROP MATERIALIZED VIEW É; FROM é").fetchall() == [(2,)]
