"""The kinds of SQL that BI tools generate. Where both can answer, a real PostgreSQL is the judge."""

import asyncio
from datetime import datetime
from decimal import Decimal

import asyncpg
import psycopg
import pytest

from tests.support.serving import value

MOMENT = "timestamp '2026-02-03 14:05:06.25'"
EXPRESSIONS = [
    *(f"date_trunc('{unit}', {MOMENT})" for unit in ("hour", "day", "week", "month", "quarter", "year")),
    *(f"extract({part} FROM {MOMENT})::float" for part in ("epoch", "isodow", "doy", "week", "quarter", "minute")),
    *(f"to_char({MOMENT}, '{pattern}')" for pattern in ('YYYY-MM-DD"T"HH24:MI:SS.MS', "FMMonth FMDD, Dy", "MONTH day", "Q D WW IW DDD", "HH12 am")),
    "to_char(NULL::date, 'YYYY')", "to_date('03.02.2026', 'DD.MM.YYYY')", "to_timestamp('2026-02-03 14', 'YYYY-MM-DD HH24')", "to_timestamp(5)",
    f"{MOMENT} + make_interval(days => 2, mins => 3)", f"date_bin(interval '15 minutes', {MOMENT}, timestamp '2026-01-01')", f"{MOMENT} = '2026-02-03 14:05:06.25+02'",
    "CAST(16777217 AS float) / 3", "round(CAST(0.016554::float8 AS numeric), 5)::float8", "20000000::numeric * 20000000::numeric * 2::numeric * 1.5::numeric", "('1.2' || '3456')::numeric", "1.25::numeric(6,2) > '1.245'", "coalesce('1.25', 1.5)", "'{{1,2},{3,4}}'::int[]", "(SELECT count FROM (SELECT count(*) FROM (SELECT date_trunc('day', generate_series(date '2026-01-01', date '2026-01-03', interval '1 day'))::date) AS days) AS counted)", "'0.1234567'::numeric", "div(7, 2)", "div(-9007199254740995, 2)", "width_bucket(5.0, 0, 10, 4)",
    "(SELECT coalesce(whole::numeric, 0.49) FROM (SELECT NULL::int8 AS whole) AS s)", "(SELECT greatest(sum(n::numeric), sum(2.75)) FROM (SELECT 1::int8 AS n) AS s)", "CASE WHEN false THEN 2::int8 * '1.1'::numeric ELSE 0.49 END",
    "round((29 / 200.0)::float8::numeric, 2)", "trunc(0.29::float8::numeric, 2)", "2.5::float8::numeric::int", "round(CAST(1e-30::float8 AS numeric), 3)", "round(7::int8::numeric, 2)",
    "count(*) FILTER (WHERE true)::numeric", "sum(1) OVER ()::numeric", "(SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY 2)::numeric)", "upper('a_b') LIKE upper('%a\\_b%')", "'axb' LIKE 'a\\_' || lower('B')",
    "'a_c' LIKE 'a\\_c'", "'abc' LIKE 'a\\_c'", "'50%' ILIKE '%\\%' || ''", "'abc' ~ 'b'", "'abc' OPERATOR(pg_catalog.~) '^b' COLLATE pg_catalog.default",
    "substring('order 42' FROM '[0-9]+')", "substring('abc' FROM 2)", "substring('tea (green)' FROM '[^(]+')", "(regexp_match('ab', 'a(.)'))[1]", "substring('abc' FROM 'x')", "initcap('green tea-pot')", "btrim('xax', 'x')",
    "format('%I.%I %s %L 5%% {x}', 'a', 'B c', NULL, 'it''s')", "quote_ident('select')", "quote_literal('a''b')", "parse_ident('A.\"B c\"')", "E'\\u00e9\\n\\'' || $q$'$q$",
    "2 = ANY('{1,2}')", "'b c' = ANY('{a,\"b c\"}'::text[])", "ARRAY['a', 'b'] @> '{a}'", "'{\"a\": 1}'::text", "array_upper(ARRAY[5, 6], 1)", "array_remove(ARRAY[1, 2], 1)",
    "json_build_object('a', 1)", "pg_catalog.lower('A')::pg_catalog.name", "'int4'::regtype::oid", "1009::regtype::text", "'pg_class'::regclass::oid", "format_type(1700, 458758)",
    "current_setting('standard_conforming_strings')", "current_setting('no.such', true)", "(SELECT sum(n) FROM (SELECT generate_series(1, 3) AS n) AS s)",
    "(SELECT max(part[i]) FROM generate_series(1, 2) AS i, string_to_array('a,b', ',') part)",
]  # fmt: skip


def test_expressions_mean_the_same(pg, postgres):
    def answers(connection):
        return {sql: value(connection, f"SELECT {sql}") for sql in EXPRESSIONS}

    with psycopg.connect(postgres) as real:
        assert answers(pg) == answers(real)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT column_name, data_type, udt_name, is_nullable, numeric_precision, numeric_scale, ordinal_position FROM information_schema.columns WHERE table_name = 'probe' ORDER BY 7",
        "SELECT attname, format_type(atttypid, atttypmod), attnotnull, col_description(attrelid, attnum) FROM pg_attribute WHERE attrelid = 'probe'::regclass AND attnum > 0 ORDER BY attnum",
        "SELECT contype, conkey, pg_get_constraintdef(oid), conrelid::regclass FROM pg_constraint WHERE conrelid = CAST('probe' AS regclass) ORDER BY 1",
        "SELECT indkey, indkey[0], indisprimary FROM pg_catalog.pg_index WHERE indrelid = to_regclass('probe') ORDER BY 3",
        "SELECT t.typname, t.typlen, t.typtype, t.typcategory, e.typname FROM pg_type t JOIN pg_proc p ON p.oid = t.typreceive JOIN pg_type e ON e.oid = t.typelem WHERE p.proname = 'array_recv' AND e.typname IN ('int8', 'text', 'numeric') ORDER BY 1",
        "SELECT column_name FROM information_schema.key_column_usage JOIN information_schema.table_constraints c USING (constraint_name) WHERE c.table_name = 'probe' AND constraint_type = 'PRIMARY KEY'",
    ],
)
def test_the_catalog_says_the_same(server, postgres, query):
    def answer(url):
        with psycopg.connect(url) as connection, connection.transaction(force_rollback=True):
            connection.execute(
                "CREATE TABLE probe (a int8 PRIMARY KEY, b text[] NOT NULL, c numeric(9,2), d timestamptz, e float8, UNIQUE (e, c)); COMMENT ON COLUMN probe.c IS 'net'"
            )
            return connection.execute(query).fetchall()

    assert answer(server.url) == answer(postgres) != []


@pytest.mark.parametrize(
    "setting",
    [
        *(f"SET TimeZone = '{zone}'" for zone in ("GMT-05:30", "UTC+3:30", "+05:45", "GMT+2", "-02:00", "2", "-3")),
        *(f"SELECT set_config('TimeZone', 'Asia/Tokyo', {is_local})" for is_local in ("true", "'t'", "'no'::bool", "FALSE")),
    ],
)  # fmt: skip
def test_a_time_zone_is_set_the_same(server, postgres, setting):
    def local_time(url):
        with psycopg.connect(url, autocommit=True, options="-c TimeZone=UTC") as connection:
            connection.execute(setting)
            return value(connection, "SELECT '2026-01-01 00:00Z'::timestamptz::timestamp")

    assert local_time(server.url) == local_time(postgres)


PRICES = """
    CREATE TEMP TABLE lines (id int8, item text, qty int8, price numeric(10, 2), version text, seen timestamp, confidence int);
    CREATE TEMP TABLE releases (id int8, version numeric(5, 2), seen date);
    INSERT INTO lines VALUES (1, 'a', 2, 2.40, '1.10', '2026-01-01 09:00', 1), (1, 'b', 3, 2.75, '1.1', '2026-01-01 15:00', 1), (2, 'a', 1, 0.49, '2', NULL, 1);
    INSERT INTO releases VALUES (1, 1.1, '2026-01-01')"""
JOINED = "lines l JOIN releases USING (id)"


@pytest.mark.parametrize(
    ("query", "values"),
    [
        ("SELECT sum(price * qty * $1) FROM lines", [Decimal("1.19")]),
        ("SELECT count(*) FROM lines WHERE price * qty > $1 AND qty = ANY($2)", [Decimal("4.9"), [2, 3]]),
        (f"SELECT count(*), '1.0' FROM {JOINED} WHERE l.version = '1.10'", []),
        ("MINE RULES OF item PER id FROM lines HAVING frequency > 0 AND confidence * 100 >= $1", [50.5]),
        ("MINE RULES OF item PER id FROM lines HAVING frequency > 0 AND confidence >= $1", [0.6]),
        ("MINE ITEMSETS OF item PER id FROM lines WHERE price * qty < $1 HAVING frequency > 0", [Decimal("0.5")]),
        (f"MINE ITEMSETS OF item PER id FROM {JOINED} WHERE l.version = '1.10' HAVING frequency > 0", []),
        (f"MINE ITEMSETS OF item PER id FROM {JOINED} WHERE l.seen >= $1 HAVING frequency > 0", [datetime(2026, 1, 1, 12)]),
        ("SELECT count(*) FROM lines WHERE qty > $1 * price", [0.9]),
        ("MINE RULES OF item PER id FROM lines HAVING frequency > 0 AND confidence >= 1 - $1", [0.4]),
        ("MINE ITEMSETS OF price::text PER id FROM lines HAVING frequency > 0 AND '2.40' IN itemset", []),
        ("MINE ITEMSETS OF [0, least(range, 1)] FROM range(6) HAVING support >= $1", [5 / 6]),
    ],
)  # fmt: skip
def test_a_guessed_type_loses_nothing(server, con, query, values):
    async def served():
        connection = await asyncpg.connect(server.url)
        await connection.execute(PRICES)
        rows = await connection.fetch(query, *values)
        await connection.close()
        return sorted(map(tuple, rows))

    con.sql(PRICES)
    assert asyncio.run(served()) == sorted(con.sql(query, values).fetchall())


def test_a_literal_is_read_for_the_table_that_the_batch_has_made(pg):
    mine = "MINE ITEMSETS OF [{}] FROM {} HAVING frequency > 0"
    pg.execute("CREATE TEMP TABLE every (v numeric(5, 2))")
    words = mine.format("word", "unnest(['1.1', '1.10']) AS _(word)")
    cursor = pg.execute(f"""
        CREATE OR REPLACE TEMP TABLE every AS SELECT itemset[1] AS v FROM ({words});
        {mine.format("v", "every WHERE v = '1.10'")}""")
    cursor.nextset()
    assert [row[0] for row in cursor] == [["1.10"]]


def test_what_tools_send_first(server):
    with server.connect("viewer", application_name="tool") as connection:
        for statement in (
            "SET extra_float_digits = 3",
            "SET DateStyle TO 'ISO'",
            "SET NAMES 'utf8'",
            'SET search_path = "$user", public',
            "SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL READ UNCOMMITTED",
            "SET SESSION AUTHORIZATION DEFAULT; RESET ALL; CLOSE ALL; UNLISTEN *; SELECT pg_advisory_unlock_all(); DISCARD SEQUENCES; DISCARD TEMP",
        ):
            assert connection.execute(statement).statusmessage == "SET"
        assert connection.execute(
            "-- a tool's remark\nSELECT current_user, current_schema(), pg_backend_pid(), current_setting('server_version_num')::int / 100"
        ).fetchone() == ("viewer", "main", connection.info.backend_pid, 1500)
        assert (
            value(connection, "SHOW search_path"),
            value(connection, "SHOW application_name"),
            value(connection, "SELECT setting FROM pg_settings WHERE name = 'mine_method'"),
        ) == ("main", "tool", "auto")
        assert connection.execute(
            "SELECT has_table_privilege('sales', 'SELECT'), has_table_privilege(current_user, 'sales', 'UPDATE')"
        ).fetchone() == (True, False)
        assert value(
            connection, "SELECT n_live_tup FROM pg_stat_user_tables WHERE relname = 'sales'"
        ) == value(connection, "SELECT count(*) FROM public.sales")
        connection.execute(
            'SELECT 1 AS n INTO TEMPORARY TABLE "#a"; CREATE LOCAL TEMPORARY TABLE "#b" (n INTEGER) ON COMMIT PRESERVE ROWS; SET TIME ZONE \'GMT-2\'; SET mine_method = seqa'
        )
        assert (
            value(connection, 'SELECT n FROM "#a"'),
            value(connection, "SELECT '2026-01-01 00:00Z'::timestamptz::text"),
        ) == (1, "2026-01-01 02:00:00+02")
        connection.execute("DISCARD ALL")
        assert (
            value(connection, "SELECT to_regclass('\"#a\"')"),
            value(connection, "SHOW mine_method"),
            connection.info.parameter_status("TimeZone"),
        ) == (None, "auto", "UTC")


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("CREATE VIEW named AS SELECT quote_ident(product) FROM sales", "wherever else"),
        ("SELECT to_char(1.5, '9.9EEEE')", "not supported"),
        (f"SELECT to_char({MOMENT}, 'SSSS')", "not supported"),
        ("SELECT set_config('TimeZone', 'UTC', 1 > 2 AND x)", "needs a constant"),
        ("SELECT format('%10s', 1)", "not %10s"),
        ("COPY stores FROM STDIN (ENCODING 'SJIS')", "cannot read the encoding"),
        ("SELECT 'nope'::regclass::oid", "no table or view nope"),
        ("SET client_encoding = 'LATIN1'", "always 'UTF8'"),
        ("SET nope = 1", "no setting nope"),
        ("BEGIN ISOLATION LEVEL SERIALIZABLE", "REPEATABLE READ"),
        ("SELECT '{a,\"b}'::text[]", "well-formed array"),
    ],
)
def test_what_cannot_be_done_is_refused(pg, sql, words):
    with pytest.raises(psycopg.Error, match=words):
        pg.execute(sql)


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("CREATE TEMP TABLE checkpoint (id INT PRIMARY KEY); CREATE INDEX i ON checkpoint (id); INSERT INTO temp.checkpoint (id) VALUES (1); FROM checkpoint", [(1,)]),
        ("CREATE TEMP TABLE query (id INT PRIMARY KEY); CREATE TEMP TABLE every (id INT REFERENCES query (id)); FROM every", []),
        ("CREATE TEMP VIEW query (x) AS SELECT 1; FROM query", [(1,)]),
        ("WITH query(x) AS (SELECT 1) FROM query", [(1,)]),
        ("WITH every(x) AS (SELECT 1) FROM every", [(1,)]),
        ("WITH one AS (SELECT 1), version(x) AS (FROM one) SELECT x FROM version, one AS read_csv(z)", [(1,)]),
        ("SELECT x FROM (VALUES (1), (2)) AS t(x) QUALIFY (rank() OVER (ORDER BY x))::numeric = 1", [(1,)]),
        ("SELECT zone[1]::numeric = 5 FROM (SELECT [5] AS zone) ORDER BY (1 + 1)::numeric + zone[1]", [(True,)]),
        ("SELECT indkey[1] FROM (SELECT [10, 20] AS indkey) t", [(10,)]),
    ],
)  # fmt: skip
def test_a_name_is_not_taken_for_its_namesake(pg, sql, rows):
    cursor = pg.execute(sql)
    while cursor.nextset():
        pass
    assert cursor.fetchall() == rows


@pytest.mark.parametrize(
    "sql",
    [
        "WITH query(x) AS (SELECT 'SELECT 1') FROM query(x)",
        'WITH w AS (FROM read_text("passwd")) SELECT 1',
        "CREATE TEMP TABLE checkpoint AS FROM checkpoint(x)",
        "CREATE TEMP MACRO m(x) AS TABLE FROM query(x)",
        "MINE ITEMSETS OF x FROM query(x) HAVING support > 0",
    ],
)
def test_a_refused_function_stays_refused_beside_its_namesake(pg, sql):
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        pg.execute(sql)
