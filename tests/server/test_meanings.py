"""Where PostgreSQL's meaning ends: at a MINE, at DuckDB's own syntax, and at a stored view."""

import asyncio
from decimal import Decimal

import asyncpg
import psycopg
import pytest

import basketry
from tests.support.serving import serving, value

HALVES = "MINE ITEMSETS OF [n / 2] FROM {} HAVING support >= 1/20"


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        (f"SELECT itemset, frequency / 2 FROM ({HALVES.format('(SELECT 1 AS n, 1 / 2 AS m) WHERE m > 0')})", [([0.5], 0)]),
        (f"WITH w AS (SELECT 3 / 2 AS n) {HALVES.format('w')}", [([0.5], 1, 1, 1.0)]),
        (f"WITH w AS (SELECT 3 / 2 AS n) SELECT round(support::numeric / 3, 2) FROM mine($$ {HALVES.format('w')} $$)", [(Decimal("0.33"),)]),
        ("FROM (SELECT 7 AS a, 1 AS b) SELECT * EXCLUDE (b) REPLACE (a / 2 AS a), h: a // 2, h / 2 GROUP BY ALL ORDER BY ALL", [(3, 3, 1)]),
        ("SELECT list_transform([1], lambda x: x / 2), [x / 2 FOR x IN [1]], len(generate_series(1, 3)), {'a': 5}.a / 2, median(1), round(1.25::float, 1)", [([0.5], [0.5], 3, 2, 1.0, 1.3)]),
        ("SELECT max(COLUMNS('a')), 'abc'[-1], regexp_full_match('a.', 'a.'), product.upper() FROM (SELECT 1 AS a, 'x' AS product) WHERE regexp_matches(product, 'x') GROUP BY ALL", [(1, "c", True, "X")]),
        ("SELECT x / 2 FROM (PIVOT (SELECT 'x' AS k, 5 AS v) ON k USING max(v))", [(2,)]),
        ("WITH w AS (SELECT 'x' AS k, 5 / 2 AS v) PIVOT w ON k USING max(v)", [(2,)]),
        ("""SELECT "sum(a)", col0, unnest FROM (SELECT sum(a) FROM (SELECT 1 AS a)), (VALUES (2)), unnest([3]) AS u""", [(1, 2, 3)]),
        (f"SELECT count(*) / 2 FROM range(9) WHERE range IN ({', '.join(map(str, range(4, 5000)))})", [(2,)]),
        (f"SELECT ({' + '.join(['range'] * 200)}) / 3 FROM range(1, 2)", [(66,)]),
    ],
    ids=lambda each: str(each)[:40],
)  # fmt: skip
def test_duckdbs_text_beside_postgresqls(pg, sql, rows):
    assert pg.execute(sql).fetchall() == rows


def test_a_stored_view_gives_everyone_what_its_maker_meant(tmp_path):
    query = f"SELECT n / 2 AS half, initcap('a b'), avg(n) OVER () AS mean, size FROM t, ({HALVES.format('t')} LIMIT 1) ORDER BY n DESC"  # fmt: skip
    with basketry.connect(path := tmp_path / "shop.duckdb") as con:
        con.sql("CREATE TABLE t AS SELECT unnest([1, NULL, 4]) AS n; CREATE VIEW ducks AS SELECT n / 2 FROM t ORDER BY n DESC")  # fmt: skip
    expected = [(None, "A B", 2.5, 1), (2, "A B", 2.5, 1), (0, "A B", 2.5, 1)]
    with serving(path) as served, served.connect() as pg:
        pg.execute(f"CREATE VIEW live AS {query}; CREATE MATERIALIZED VIEW kept AS {query}")
        pg.execute("CREATE VIEW plain AS SELECT n / 2 FROM t ORDER BY n DESC")
        pg.execute("CREATE TABLE typed (id serial, code varchar(2)); CREATE INDEX ON typed (code); INSERT INTO typed (code) VALUES ('a')")  # fmt: skip
        pg.execute("ALTER TABLE typed RENAME TO altered; ALTER TABLE altered ADD rate numeric DEFAULT 0.5; ALTER TABLE t ALTER n TYPE int")  # fmt: skip
        pg.execute("CREATE TABLE retyped AS SELECT 2.5::float AS x, 'a' AS y; ALTER TABLE retyped ALTER x TYPE numeric; ALTER TABLE retyped ALTER y TYPE char(2)")  # fmt: skip
        assert pg.execute("FROM live").fetchall() == expected
        assert pg.execute("FROM ducks").fetchall() == [(2.0,), (0.5,), (None,)]
        with basketry.connect(served.url) as remote:
            assert remote.sql("SELECT 1 / 2").fetchall() == [(0.5,)]
    with basketry.connect(path) as con:  # the server was killed, so this replays its log
        con.sql("REFRESH MATERIALIZED VIEWS; INSERT INTO altered (code) VALUES ('b')")
        assert con.sql("FROM live").fetchall() == con.sql("FROM kept").fetchall() == expected
        assert con.sql("FROM plain").fetchall() == [(None,), (2,), (0,)]
        assert con.sql("FROM altered").fetchall() == [(1, "a", 0.5), (2, "b", 0.5)]
        assert con.sql("FROM retyped").fetchall() == [(2.5, "a")]


def test_a_translation_follows_the_types_of_its_tables(pg):
    for kind, half in (("int", 0), ("numeric", 0.5), ("int", 0)):
        with pg.transaction(force_rollback=True):
            pg.execute(f"CREATE TEMP TABLE changing AS SELECT 1::{kind} AS n")
            assert value(pg, "SELECT n / 2 FROM changing") == half


def test_columns_get_postgresqls_names(pg, postgres):
    query = """SELECT *, count(*) OVER (), N, n::text, 1::int, 1 + 1, CASE WHEN true THEN 1 END, coalesce(n), (SELECT max(1)), trim(' '), extract(day FROM now()),
        now() AT TIME ZONE 'UTC', ARRAY[1], (ARRAY[n])[1], EXISTS (SELECT 1), 'a' ~ 'b', interval '1 day', current_date, 'a'::varchar(2), nullif(1, 2)
        FROM (SELECT 1 AS n, upper('a')) AS s, generate_series(1, 1) AS g, (VALUES (1)) AS v"""
    with psycopg.connect(postgres) as real:
        for sql in (query, query.replace("*, count", "count")):
            ours, theirs = ([column.name for column in each.execute(sql).description] for each in (pg, real))  # fmt: skip
            assert ours == theirs


@pytest.mark.parametrize(
    ("sql", "sqlstate", "place"),
    [
        ("SELECT 1 / 0", "22012", None),
        ("SELECT sum(price) / 0 FROM sales", "22012", None),
        ("SELECT 1e999", "22003", None),
        ("SELECT order_id / 2, nope FROM sales", "42703", "nope"),
        ("SELECT nope / 2 FROM sales", "42703", "nope"),
        ("SELECT 1 FROM nope", "42P01", "nope"),
        ("SELECT nope(1)", "42883", "nope"),
        ("SELECT 1 FROM sales WHERE", "42601", None),
        ("SELECT 10000000000000000000.0 / 3", "0A000", None),
    ],
)
def test_errors(pg, sql, sqlstate, place):
    with pytest.raises(psycopg.Error) as raised:
        pg.execute(sql)
    assert raised.value.sqlstate == sqlstate
    assert not place or int(raised.value.diag.statement_position) == sql.index(place) + 1


@pytest.mark.parametrize(("line", "words"), [("0.0000000000001\ta", "does not fit"), ("1e-30\ta", "20 places"), ("1\tabc", "too long")])  # fmt: skip
def test_copy_cuts_nothing_short(pg, line, words):
    pg.execute("CREATE TEMP TABLE copied (rate numeric, code char(2))")
    with pg.cursor().copy("COPY copied FROM STDIN") as copy:
        copy.write("0.00049\ta  \n")
    with pytest.raises(psycopg.Error, match=words), pg.cursor().copy("COPY copied FROM STDIN") as copy:  # fmt: skip
        copy.write(f"{line}\n")
    assert pg.execute("FROM copied").fetchall() == [(Decimal("0.00049"), "a ")]


@pytest.mark.parametrize("zone", ["America/Vancouver", "Europe/Berlin", "Australia/Lord_Howe"])
def test_times_are_sent_in_the_zone_data_that_calculates_them(pg, zone):
    pg.execute(f"SET TIME ZONE '{zone}'")
    result = pg.pgconn.exec_(b"SELECT at, at::text FROM generate_series(timestamptz '2026-01-01', '2027-06-01', '331 minutes') AS at")  # fmt: skip
    sent, cast = ([result.get_value(row, at) for row in range(result.ntuples)] for at in (0, 1))
    assert sent == cast != []


def test_a_materialized_view_is_renamed_and_listed_once(server):
    def listed(*catalogs):
        names = {"pg_tables": "tablename", "pg_views": "viewname", "pg_matviews": "matviewname", "pg_class": "relname", "information_schema.tables": "table_name"}  # fmt: skip
        parts = " UNION ALL ".join(f"SELECT {names[each]} AS name FROM {each}" for each in catalogs)
        return value(pg, f"SELECT count(*) FROM ({parts}) AS listed WHERE name = 'new'")

    with server.connect() as pg, pg.transaction(force_rollback=True):
        pg.execute(f"CREATE MATERIALIZED VIEW old AS {HALVES.format('range(1) t(n)')}; CREATE INDEX ON old (size)")  # fmt: skip
        pg.execute("ALTER MATERIALIZED VIEW IF EXISTS nope RENAME TO other")
        assert pg.execute("ALTER MATERIALIZED VIEW old RENAME TO new").statusmessage == "ALTER MATERIALIZED VIEW"  # fmt: skip
        pg.execute("REFRESH MATERIALIZED VIEW new")
        assert value(pg, "SELECT hasindexes AND definition LIKE 'MINE%' FROM pg_matviews WHERE matviewname = 'new'")  # fmt: skip
        for catalogs in (["pg_matviews"], ["pg_class"], ["information_schema.tables"], ["pg_tables", "pg_views"], ["pg_tables", "pg_views", "pg_matviews"]):  # fmt: skip
            assert listed(*catalogs) == 1, catalogs


def test_statements_are_described_before_their_values_are_known(server):
    async def answers():
        connection = await asyncpg.connect(server.url, server_settings={"work_mem": "64MB"})
        started = [await connection.fetchval("SELECT pg_postmaster_start_time()") for _ in range(2)]
        assert started[0] == started[1]
        await connection.execute("CREATE TEMP TABLE advice AS SELECT ['tea'] AS antecedent, 'jam' AS consequent, 1::float AS confidence, 2::float AS lift")  # fmt: skip
        found = [
            await connection.fetchrow("FROM recommend($1, $2, $3)", "advice", ["tea"], 5),
            await connection.fetchrow("SELECT round(7 / 2.0, $1), 7 / $2, to_char(date_trunc($3, date '2026-02-03'), $4), 'ab' ~ $5", 2, 2, "month", "DD", "^a"),
            await connection.fetchrow("SELECT percentile_cont($1) WITHIN GROUP (ORDER BY range) FROM range(3)", 0.25),
        ]  # fmt: skip
        await connection.close()
        return list(map(tuple, found))

    assert asyncio.run(answers()) == [
        ("jam", 1, 2, ["tea"]),
        (Decimal("3.50"), 3, "01", True),
        (0.5,),
    ]
