import datetime as dt
import sqlite3
from contextlib import closing
from decimal import Decimal
from uuid import UUID

import psycopg
import pymysql
import pytest

import basketry
from basketry.loading import databases
from tests.support.helpers import run_cli
from tests.support.real_mariadb import running_mariadb
from tests.support.real_postgres import PASSWORD

ID = UUID(int=5)
POSTGRES_VALUES = {
    "smallint": ("SMALLINT", 7),
    "bigint": ("BIGINT", 2**63 - 1),
    "numeric(10,2)": ("DECIMAL(10,2)", Decimal("1.50")),
    "numeric": ("DECIMAL(38,7)", Decimal("1.0000001")),
    "real": ("FLOAT", 0.5),
    "double precision": ("DOUBLE", 0.1),
    "boolean": ("BOOLEAN", True),
    "varchar(9)": ("VARCHAR", "007"),
    "date": ("DATE", dt.date(2026, 1, 2)),
    "timestamp": ("TIMESTAMP", dt.datetime(2026, 1, 2, 3, 4, 5, 6)),
    "timestamptz": ("TIMESTAMP WITH TIME ZONE", dt.datetime(2026, 1, 2, tzinfo=dt.UTC)),
    "interval": ("INTERVAL", dt.timedelta(days=-1, seconds=5)),
    "uuid": ("UUID", ID),
    "bytea": ("BLOB", b"\x00\\x'"),
    "text[]": ("VARCHAR[]", ["a,b", None]),
    "integer[]": ("INTEGER[]", [1, 2]),
}


@pytest.mark.parametrize(
    "options",
    [
        {"source_table": "public.All Types"},
        {"query": """SELECT * FROM "All Types" WHERE 'a:b' LIKE '%'"""},
    ],
)
def test_postgresql_keeps_its_types(con, postgres, options):
    columns = ", ".join(f"c{at} {kind}" for at, kind in enumerate(POSTGRES_VALUES))
    values = [value for _, value in POSTGRES_VALUES.values()]
    with psycopg.connect(postgres) as source:
        source.execute(
            f'DROP TABLE IF EXISTS "All Types"; CREATE TABLE "All Types" ({columns}, never integer)'
        )
        source.execute('INSERT INTO "All Types" (c0) SELECT NULL FROM generate_series(1, 25000)')
        source.execute(
            f'INSERT INTO "All Types" VALUES ({", ".join(["%s"] * len(values))})', values
        )
    assert con.load(postgres, "t", **options).rows == 25_001
    result = con.sql("FROM t WHERE c0 IS NOT NULL")
    assert result.types == [kind for kind, _ in POSTGRES_VALUES.values()] + ["INTEGER"]
    assert result.fetchall() == [(*values, None)]


def test_passwords_stay_secret(postgres, tmp_path):
    path = tmp_path / "shop.duckdb"
    wrong = postgres.replace(PASSWORD, f"{PASSWORD}x")
    attempts = [
        (postgres, "SELECT 1 AS x", 0),
        (postgres, "SELECT nope", 1),
        (wrong, "SELECT 1", 1),
        (postgres.replace("@", "@x@"), "SELECT 1", 1),
        (postgres.replace("postgresql", "nope"), "SELECT 1", 1),
    ]
    for url, query, expected in attempts:
        status, out, err = run_cli("load", path, url, "--query", query, "--replace")
        assert status == expected
        assert PASSWORD not in out + err
        assert "Traceback" not in err
    assert PASSWORD.encode() not in path.read_bytes()


def test_sqlite_columns_may_hold_anything(con, tmp_path):
    path = tmp_path / "shop.db"
    with closing(sqlite3.connect(path)) as source, source:
        source.execute(
            "CREATE TABLE lines (id INTEGER, n INTEGER, code INTEGER, day DATE, at DATE, paid BOOLEAN)"
        )
        source.executemany(
            "INSERT INTO lines VALUES (1, 2, 3, '2026-01-02', '2026-01-02', 1)", [()] * 25_000
        )
        source.execute(
            "INSERT INTO lines VALUES (2, 2.5, 'C7', '2026-01-03', '2026-01-03 10:00', 0)"
        )
    con.load(f"sqlite:///{path}", "lines")
    assert con.sql("FROM lines WHERE id = 2").fetchall() == [
        (2, 2.5, "C7", dt.date(2026, 1, 3), "2026-01-03 10:00", False)
    ]
    with pytest.raises(basketry.Error, match="one of: lines"):
        con.load(f"sqlite:///{path}", "other")
    with pytest.raises(basketry.Error, match="no file"):
        con.load(f"sqlite:///{path}x", "other")


def test_postgresql_keeps_months_and_digits(con, postgres):
    con.load(
        postgres,
        "t",
        query="SELECT interval '1 year 1 month -2 days 03:00:00.5' AS span, '{1.23456}'::numeric[] AS shares",
    )
    assert con.sql("SELECT span::VARCHAR, shares FROM t").fetchall() == [
        ("1 year 1 month -2 days 03:00:00.5", ["1.23456"])
    ]


CHANGES = [
    "DROP TABLE kept",
    "DELETE FROM kept RETURNING n",
    "WITH gone AS (SELECT 1) DELETE FROM kept",
    "WITH gone AS (DELETE FROM kept RETURNING n) SELECT * FROM gone",
    "SELECT 1; COMMIT; DROP TABLE kept",
    "TRUNCATE kept",
]


def assert_unchanged(con, url):
    for change in CHANGES:
        with pytest.raises(basketry.Error):
            con.load(url, "t", query=change, replace=True)
        con.load(url, "t", query="SELECT n FROM kept", replace=True)
        assert con.sql("FROM t").fetchall() == [(1,)]


@pytest.mark.parametrize("form", ["sqlite:///{}", "sqlite:///file:{}?uri=true"])
def test_sqlite_is_only_read(con, tmp_path, form):
    with closing(sqlite3.connect(path := tmp_path / "my shop.db")) as source:
        source.executescript("CREATE TABLE kept (n); INSERT INTO kept VALUES (1)")
    assert_unchanged(con, form.format(path))


def test_postgresql_is_only_read(con, postgres):
    with psycopg.connect(postgres) as source:
        source.execute("CREATE TABLE kept AS SELECT 1 AS n")
    assert_unchanged(con, postgres.replace("postgresql:", "postgres:"))


def test_mariadb_is_only_read_and_shows_all_columns(con):
    with running_mariadb() as port:
        with pymysql.connect(host="127.0.0.1", port=port, autocommit=True) as source:
            for statement in (
                "CREATE DATABASE shop",
                "CREATE TABLE shop.kept (n INT, price DECIMAL(5, 2) INVISIBLE) ENGINE MyISAM",
                "INSERT INTO shop.kept (n, price) VALUES (1, 2.5)",
            ):
                source.cursor().execute(statement)
        url = f"mysql+pymysql://root@127.0.0.1:{port}/shop"
        assert_unchanged(con, url)
        con.load(url, "kept")
    assert con.sql("FROM kept").fetchall() == [(1, Decimal("2.50"))]


def test_another_database_is_sent_only_queries():
    databases._require_query("WITH a AS (SELECT TOP 5 n FROM t) SELECT * FROM a", "mssql")
    for change in [*CHANGES, "SELECT n INTO other FROM kept"]:
        for dialect in ("mssql", "unheard_of"):
            with pytest.raises(basketry.Error, match="plain SELECT"):
                databases._require_query(change, dialect)


@pytest.mark.parametrize("options", [{"source_table": "odd"}, {"query": "SELECT * FROM odd"}])
def test_postgresql_s_odd_values(con, postgres, options):
    values = {
        r"ARRAY['\x00ff'::bytea, NULL]": ("BLOB[]", r"['\\x00\\xFF', NULL]"),
        """'"12"'::jsonb""": ("JSON", '"12"'),
        "'[0.12345678901234567890123]'::jsonb": ("JSON", "[0.12345678901234567890123]"),
        """ARRAY['{"a": 1}'::jsonb]""": ("JSON[]", '[{"a": 1}]'),
        "ARRAY['so so', 'fine']::mood[]": ("VARCHAR[]", "[so so, fine]"),
        "'infinity'::date": ("DATE", "infinity"),
        "'-infinity'::timestamptz": ("TIMESTAMP WITH TIME ZONE", "-infinity"),
        "'0044-03-15 BC'::date": ("VARCHAR", "0044-03-15 BC"),
        "ARRAY['2026-01-02'::date, 'infinity']": ("DATE[]", "[2026-01-02, infinity]"),
        "ARRAY[[1, 2], [3, 4]]": ("INTEGER[][]", "[[1, 2], [3, 4]]"),
    }
    with psycopg.connect(postgres) as source:
        source.execute("DROP TABLE IF EXISTS odd; DROP TYPE IF EXISTS mood")
        source.execute("CREATE TYPE mood AS ENUM ('fine', 'so so')")
        source.execute(
            f"CREATE TABLE odd AS SELECT {', '.join(f'{value} AS c{at}' for at, value in enumerate(values))}"
        )
    con.load(postgres, "t", **options)
    (texts,) = con.sql("SELECT COLUMNS(*)::VARCHAR FROM t").fetchall()
    assert list(zip(con.sql("FROM t").types, texts, strict=True)) == list(values.values())


def test_a_numeric_may_gain_places(con, postgres):
    for value in ("1.5", "2.125", "3"):
        con.load(postgres, "t", query=f"SELECT {value}::numeric AS price", append=True)
    assert con.sql("FROM t").fetchall() == [(Decimal("1.5"),), (Decimal("2.125"),), (3,)]


def test_a_served_database_is_a_source_too(con, server):
    assert con.load(server.url, "t", query="SELECT order_id, product FROM sales LIMIT 9").rows == 9
