"""What a query reads, writes and calls."""

from contextlib import closing
from itertools import product

import pytest

import basketry
from basketry.engine.session import Session
from basketry.language.script import script_tokens
from basketry.planning.dependencies import Trait
from basketry.sqltext import Sql
from tests.support.helpers import explain, failure, spelled, store

SETUP = """
    CREATE TABLE a (x INT); CREATE TABLE b (x INT); CREATE TABLE log (x INT); CREATE SEQUENCE turns;
    CREATE VIEW over_a AS FROM a; CREATE VIEW drawn AS FROM b USING SAMPLE 1;
    CREATE MACRO via(name) AS TABLE FROM query_table(name); CREATE MACRO most() AS (SELECT max(x) FROM over_a);
    CREATE TRIGGER logs AFTER INSERT ON b FOR EACH STATEMENT INSERT INTO log VALUES (1)"""
FAILING = "MINE ITEMSETS OF [error('mined')::INT] FROM t HAVING support > 0"
PLAIN = "MINE ITEMSETS OF items FROM t HAVING support > 0"


@pytest.fixture(scope="module")
def session():
    with closing(Session(":memory:", read_only=False)) as opened:
        opened.database.rows(Sql(SETUP), {})
        yield opened


def analyze(session, sql):
    return session.analyzer.of_statement(script_tokens(sql), {"1": "b"})


@pytest.mark.parametrize(
    ("sql", "tables"),
    [
        ("SELECT b, 'log' FROM log: a", "a"),
        ("SELECT x IS DISTINCT FROM b FROM over_a", "a over_a"),
        ("WITH a AS (FROM b), unused AS (FROM log) FROM a", "b"),
        ("WITH a AS (FROM a) FROM a", "a"),
        ("WITH RECURSIVE a AS (FROM b UNION FROM a) FROM a", "b"),
        ("WITH a AS (FROM b) FROM over_a", "a over_a"),
        ("SELECT most()", "a over_a"),
        ("FROM via('a'), via(name := b)", "a b"),
        ("FROM via($1), query('FROM a')", "a b"),
        ("PIVOT a ON x USING count(b)", "a"),
        (
            "MINE RULES OF x PER (FROM b) FROM a GROUP BY x AS log HAVING ANY GROUP (support > 5%)",
            "a b",
        ),
        (
            "CREATE TABLE log AS MINE ITEMSETS OF x FILTER (x IN (FROM b)) PER x FROM a LIMIT 1",
            "a b",
        ),
    ],
)
def test_reads(session, sql, tables):
    found = analyze(session, sql)
    assert sorted(table.name for table in found.tables) == tables.split()
    assert not found.has(Trait.UNKNOWN_TABLES)


@pytest.mark.parametrize(
    ("sql", "names"),
    [
        ("SELECT 1 AS insert, 'DELETE FROM a' AS update", ""),
        ("WITH gone AS (DELETE FROM a RETURNING *) SELECT 1", "a"),
        ("WITH w AS (FROM log) UPDATE main.A SET x = 1 FROM w", "a"),
        ("DROP TABLE IF EXISTS a", "a"),
        ("INSERT INTO b FROM a", None),
        ("SELECT nextval('turns')", None),
        ("ALTER TABLE a RENAME TO c", None),
    ],
)
def test_writes(session, sql, names):
    writes = analyze(session, sql).writes
    assert (None if writes.is_unknown else " ".join(sorted(writes.names))) == names


@pytest.mark.parametrize(
    ("sql", "traits"),
    [
        ("SELECT random, uuid, sample FROM a", Trait(0)),
        ("SELECT x.round() + random() FROM a", Trait.DRAWS),
        ("FROM drawn", Trait.DRAWS_IN_VIEW),
        ("SELECT age(TIMESTAMP '2026-01-01')", Trait.SESSION),
        ("SELECT current_date", Trait.SESSION),
        ("SELECT generate_subscripts([1], 1), sum(1)", Trait.UNNESTS | Trait.AGGREGATES),
        ("SELECT (SELECT sum(x) FROM unnest([1]) AS _(x))", Trait.SUBQUERIES),
        ("FROM 'a.csv'", Trait.FILES),
        ("FROM information_schema.tables", Trait.CATALOG),
        ("FROM via(chr(97))", Trait.UNKNOWN_TABLES),
    ],
)
def test_traits(session, sql, traits):
    assert analyze(session, sql).traits == traits


def test_names_resolve_as_in_duckdb():
    places = ["temp.main", "memory.main", "memory.eu", "other.main", "other.eu", "other.us"]
    qualifiers = ["", "main", "eu", "us", "memory", "other", "temp", *places]
    paths = ["", "eu", "memory.eu,other.us", "other.eu", "other.us,memory.main"]
    for missing in range(3):
        with closing(Session(":memory:", read_only=False)) as opened:
            run, namespace = (lambda sql: opened.database.rows(Sql(sql), {})), opened.namespace
            run(
                "ATTACH ':memory:' AS other; CREATE SCHEMA eu; CREATE SCHEMA other.eu; CREATE SCHEMA other.us"
            )
            for place in places[missing:]:
                run(
                    f"CREATE {'TEMP' * place.startswith('temp')} TABLE {place}.t AS SELECT '{place}'"
                )
            for path, qualifier in product(paths, qualifiers):
                run(f"SET search_path = '{path}'")
                parts = (*filter(None, qualifier.split(".")), "t")
                try:
                    ((expected,),) = run(f"FROM {'.'.join(parts)}")
                except basketry.Error:
                    continue
                found = namespace.resolve("table", parts, namespace.search_path())
                assert f"{found.database}.{found.schema}" == expected, (missing, path, parts)


@pytest.mark.parametrize(
    "statement",
    [
        f"WITH unused AS ({FAILING}) {PLAIN}",
        f"WITH unused AS ({FAILING}), also AS (FROM unused) SELECT itemset, frequency, 1 AS unused FROM ({PLAIN})",
        f"WITH w AS ({FAILING}) FROM (WITH w AS ({PLAIN}) FROM w)",
        f"CREATE TABLE c AS WITH unused AS (FROM ({FAILING})), w AS ({PLAIN}) FROM w; FROM c",
        f"CREATE VIEW v AS WITH unused AS ({FAILING}) {PLAIN}; FROM v",
        f"WITH unused AS ({FAILING}) SELECT 1; {PLAIN}",
    ],
)
def test_a_mine_in_an_unused_common_table_is_not_mined(con, statement):
    store(con, "a")
    assert spelled(con.sql(statement)) == {"a": 1}


@pytest.mark.parametrize("reader", ["FROM w", "FROM query_table('w')", "FROM query_table(chr(119))", "FROM m()"])  # fmt: skip
def test_one_that_is_read_in_any_way_is(con, reader):
    store(con, "a")
    con.sql("CREATE TABLE w (x INT); CREATE MACRO m() AS TABLE FROM w")
    assert spelled(con.sql(f"WITH w AS ({PLAIN}) {reader}")) == {"a": 1}
    assert "mined" in failure(con, f"WITH w AS ({FAILING}) {reader}").message


@pytest.mark.parametrize(
    "where",
    ["val::INT > 5 AND kind = 'num'", "val = 7 AND kind = 'num'", "val::INT BETWEEN 6 AND 8 AND big < 5"],
)  # fmt: skip
def test_a_where_means_in_a_batch_what_it_does_alone(con, where):
    con.sql("CREATE TABLE d AS FROM (VALUES ('7', 'num', 1), ('x', 'txt', 2_000_000_000)) AS _(val, kind, big)")  # fmt: skip
    mines = [f"MINE ITEMSETS OF [val] FROM d WHERE {each} HAVING support > 0" for each in (where, "kind = 'txt'")]  # fmt: skip
    assert [spelled(con.sql(each)) for each in mines] == [{"7": 1}, {"x": 1}]
    con.sql(f"CREATE MATERIALIZED VIEW a AS {mines[0]}; CREATE MATERIALIZED VIEW b AS {mines[1]}")
    for statement in (" UNION ALL ".join(mines), "REFRESH MATERIALIZED VIEWS; FROM a UNION FROM b"):
        assert spelled(con.sql(statement)) == {"7": 1, "x": 1}
    assert list(map(spelled, con.batch([f"BEGIN; {mines[0]}", mines[1]]))) == [{"7": 1}, {"x": 1}]


def test_filters_that_cannot_fail_still_share_a_scan(shop):
    wheres = ["month(ordered_at) = 3 AND region = 'North'", "product LIKE 't%' OR order_id % 2 = 0", "price * quantity > 5"]  # fmt: skip
    mines = (f"MINE ITEMSETS OF product PER order_id FROM sales WHERE {each} HAVING support > 5%" for each in wheres)  # fmt: skip
    assert len(explain(shop, " UNION ALL ".join(mines))["plans"]) == 1
