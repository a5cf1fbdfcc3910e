"""SQL that means more than its words show. No shortcut of the engine may change its answer."""

import pytest

import basketry
from tests.support.helpers import failure, frequencies

SETUP = """
    CREATE TABLE t AS FROM (VALUES (['a'], 1, 1), (['b'], 1, NULL), (['c'], NULL, 1)) AS _(items, x, y);
    CREATE TABLE n AS SELECT range AS i, [range] AS items FROM range(4);
    CREATE MACRO coin() AS random() < 0.5;
    CREATE MACRO big(v) AS v >= avg(v) OVER ();
    CREATE MACRO twice(v) AS unnest([v, v]);
    CREATE MACRO everything() AS TABLE FROM t;
    CREATE SEQUENCE turns;
    CREATE VIEW this_turn AS SELECT [currval('turns')] AS items;
    SELECT setseed(0.5), nextval('turns')"""


def mine(source, items="items"):
    return f"MINE ITEMSETS OF {items} FROM {source} HAVING frequency >= 1"


def rows(result):
    return sorted(result.fetchall(), key=repr)


@pytest.fixture
def db(con):
    con.sql(SETUP)
    return con


@pytest.mark.parametrize(
    "script",
    [
        [mine("t WHERE COLUMNS(*) IS NOT NULL"), mine("t WHERE items[1] LIKE 'c%'")],
        [mine("n WHERE i >= 2", "[big(i)]"), mine("n WHERE i < 2")],
        [mine("n", "[twice(i)]"), mine("n")],
        [mine("t"), "CREATE TABLE old AS WITH gone AS (DELETE FROM t WHERE x = 1 RETURNING *) FROM gone", mine("t")],
        [mine("t"), "WITH gone AS (TRUNCATE t) SELECT 1", mine("t")],
        [mine("this_turn"), "SELECT nextval('turns')", mine("this_turn")],
        [
            "SET default_collation = 'nocase'; CREATE TABLE u (word TEXT COLLATE C); INSERT INTO u VALUES ('a'), ('A')",
            *(mine(f"u WHERE word = '{word}'", "[word]") for word in "aA"),
        ],
        [
            "CREATE TABLE u AS SELECT [range] AS items, TIMESTAMPTZ '2024-01-01' + to_days(20 * range::INT) AS seen FROM range(40); SET Calendar = 'hebrew'",
            *(mine(f"u WHERE seen < DATE '2024-{month}-20'") for month in ("09", "12")),
        ],
    ],
)  # fmt: skip
def test_a_batch_equals_its_statements(db, script):
    with basketry.connect() as other:
        other.sql(SETUP)
        assert list(map(rows, db.batch(script))) == [rows(other.sql(each)) for each in script]


@pytest.mark.parametrize(
    "ending",
    [
        "WHERE consequent <> ALL([1, 2])",
        "WHERE consequent = SOME([1, 2])",
        "WHERE consequent IN (VALUES (1), (2))",
        "WHERE frequency >= size.multiply(2)",
        "WHERE #2 > 1",
        """WHERE list_has_any(antecedent, (SELECT '{"a": 1}'->>'$..a')::INT[])""",
        "QUALIFY rank(ORDER BY size DESC) OVER (ORDER BY support DESC) <= 1",
        "QUALIFY row_number() OVER (ORDER BY support DESC, size, antecedent, consequent) <= 3 AND NOT big(size)",
    ],
)
def test_clauses_mean_what_they_do_in_a_select(db, ending):
    rules = "MINE RULES OF range(if(range = 0, 5, 3)) FROM range(4) HAVING frequency >= 1"
    expected = rows(db.sql(f"FROM ({rules}) {ending}"))
    assert rows(db.sql(f"{rules} {ending.replace('WHERE', 'AND')}")) == expected != []


def test_a_macro_draws_for_each_row(db):
    drawn, _ = db.batch([mine("range(200) WHERE coin()", "[1]"), mine("range(200)", "[2]")])
    assert drawn.fetchall()[0][-1] == 1
    assert 60 < len(db.sql(mine("range(200)", "[range]") + " AND size > coin()::INT")) < 140


def test_a_common_table_over_a_sampled_view_is_drawn_once(db):
    db.sql("CREATE VIEW some_rows AS FROM range(1000) USING SAMPLE 50")
    query = f"WITH s AS (FROM some_rows) FROM ({mine('s', '[range]')}) JOIN s ON itemset = [range]"
    assert len(db.sql(query)) == 50


@pytest.mark.parametrize("source", ["everything()", "query('FROM t')", "query_table($$t$$)"])
def test_a_common_table_that_is_named_indirectly(db, source):
    result = db.sql(f"WITH t AS (FROM main.t WHERE y IS NULL) {mine(source)}")
    assert frequencies(result) == {("b",): 1}


def test_a_field_named_like_a_column(db):
    source = "(SELECT [1] AS items, 'Oslo' AS city, {'city': 'Rome'} AS ship) GROUP BY ship.city"
    result = db.sql(mine(f"{source} AS port, city"))
    assert (result.columns[:2], result.fetchall()[0][:2]) == (["port", "city"], ("Rome", "Oslo"))
    assert "already has a column named city" in failure(db, mine(f"{source}, city")).message


@pytest.mark.parametrize("listed", ["user, b", "user AS user, b", "*", "COLUMNS('.')"])
def test_one_column_s_collation_stays_out_of_the_others(db, listed):
    db.sql(
        "CREATE TABLE u (user TEXT COLLATE NOCASE, b TEXT); INSERT INTO u VALUES ('k', 'x'), ('k', 'X')"
    )
    assert "collation" in failure(db, mine("u", f"COLUMNS ({listed})")).message
    found = frequencies(db.sql(mine("u", "COLUMNS (u.user COLLATE C AS a, b)") + " AND size = 1"))
    assert found == {("a=k",): 2, ("b=x",): 1, ("b=X",): 1}
    assert len(db.sql(mine("u", "COLUMNS (user, b COLLATE NOCASE AS b)"))) == 3


@pytest.mark.parametrize(
    "key",
    [
        "max(support) OVER (PARTITION BY g) DESC",
        "row_number() OVER (PARTITION BY g ORDER BY support DESC)",
        "(SELECT count(*) OVER ())",
    ],
)
def test_windows_that_need_only_the_top_rows(db, key):
    groups = "MINE ITEMSETS OF [range % 2, 9 + range % 5] FROM range(29) GROUP BY range % 3 AS g"
    ending = f"QUALIFY row_number() OVER (PARTITION BY g ORDER BY support DESC) <= 2 ORDER BY {key}, g, itemset"
    expected = db.sql(f"{groups} HAVING support > 0 {ending.replace('<= 2', '+ 0 <= 2')}")
    assert rows(db.sql(f"{groups} {ending}")) == rows(expected)


class TestViews:
    def test_names_follow_their_columns(self, db):
        counts = f"SELECT x, size, frequency FROM ({mine('t WHERE x > 0 GROUP BY x', '[1]')})"
        db.sql(f"""
            CREATE MATERIALIZED VIEW kept AS PIVOT ({counts}) ON x USING first(frequency);
            CREATE VIEW live AS SELECT t.* FROM t, ({mine("n")} LIMIT 1);
            CREATE OR REPLACE TABLE t AS SELECT ['a'] AS items, 8 AS y, 7 AS x;
            REFRESH MATERIALIZED VIEWS""")
        assert db.sql('SELECT x, y, "7" FROM live, kept').fetchall() == [(7, 8, 1)]
        live_pivot = f"CREATE VIEW p AS PIVOT ({counts}) ON x USING first(frequency)"
        assert "PIVOT" in failure(db, live_pivot).message

    def test_a_renamed_column_keeps_its_name_and_index(self, db):
        db.sql(f"""
            CREATE MATERIALIZED VIEW kept AS {mine("t")};
            ALTER TABLE kept RENAME frequency TO times; CREATE INDEX by_times ON kept (times);
            REFRESH MATERIALIZED VIEW kept""")
        assert db.sql(
            "SELECT DISTINCT times, index_name FROM kept, duckdb_indexes()"
        ).fetchall() == [(1, "by_times")]

    @pytest.mark.parametrize("kind", ["", "MATERIALIZED"])
    def test_given_names_stay(self, db, kind):
        db.sql(f"""
            CREATE {kind} VIEW named (things) AS {mine("t")};
            CREATE {kind} VIEW unnamed AS SELECT (SELECT count(*) FROM ({mine("t")}));
            REFRESH MATERIALIZED VIEWS""")
        assert db.sql(
            "SELECT max(things), sum(size), max(mine) FROM named, unnamed"
        ).fetchall() == [(["c"], 3, 3)]

    @pytest.mark.parametrize("kind", ["", "MATERIALIZED"])
    @pytest.mark.parametrize(
        ("first", "source"),
        [
            (mine("t").replace("OF", "WITH (baskets) OF"), "pairs"),
            (f"WITH baskets AS (FROM t) {mine('baskets')}", "main.pairs"),
            (mine("raw.baskets"), "(SELECT 1), pairs"),
            (mine("query_table('t')"), "query_table(['pairs'])"),
        ],
    )
    def test_a_view_comes_after_the_one_that_it_really_reads(self, db, kind, first, source):
        db.sql(f"""
            CREATE SCHEMA raw; CREATE VIEW raw.baskets AS FROM t;
            CREATE {kind} VIEW pairs AS {first};
            CREATE {kind} VIEW baskets AS {mine(source, "itemset")};
            INSERT INTO t VALUES (['d'], 1, 1);
            REFRESH MATERIALIZED VIEWS""")
        assert len(db.sql("FROM baskets")) == len(db.sql("FROM pairs")) == 4

    def test_a_computed_name_comes_last(self, db):
        db.sql(f"""
            CREATE MATERIALIZED VIEW pairs AS {mine("t")}; SET VARIABLE name = 'pairs';
            CREATE MATERIALIZED VIEW baskets AS {mine("query_table(getvariable('name'))", "itemset")};
            INSERT INTO t VALUES (['d'], 1, 1);
            REFRESH MATERIALIZED VIEWS""")
        assert len(db.sql("FROM baskets")) == 4

    @pytest.mark.parametrize("source", ["main.kept", "over_it", "n, query_table('kept')"])
    def test_none_may_read_itself_by_a_detour(self, db, source):
        db.sql(f"CREATE MATERIALIZED VIEW kept AS {mine('t')}; CREATE VIEW over_it AS FROM kept")
        again = f"CREATE OR REPLACE MATERIALIZED VIEW kept AS {mine(source, 'itemset')}"
        assert "cannot read itself" in failure(db, again).message
        assert len(db.sql("FROM kept")) == 3
