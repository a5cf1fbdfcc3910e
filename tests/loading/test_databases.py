import datetime as dt
import sqlite3
from contextlib import closing
from decimal import Decimal
from uuid import UUID

import psycopg
import pytest

import basketry
from tests.support.helpers import run_cli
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
