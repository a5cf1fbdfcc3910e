"""GRANT and REVOKE, beside a real PostgreSQL."""

import gzip
import os
import shutil
from pathlib import Path

import psycopg
import pytest

import basketry
from basketry.server.auth.users import Users
from tests.server.test_guests import make_shop
from tests.support.helpers import run_cli
from tests.support.real_postgres import PASSWORD
from tests.support.serving import serving, value

STORED = Path(__file__).parents[1] / "stored"
NAMES = ["a", "b", "c", "v", "w", "m", "n", "s.a"]
STEPS = """
    CREATE TABLE a (x INT); CREATE TABLE b (x INT PRIMARY KEY); CREATE VIEW v AS SELECT 1 AS x
    CREATE MATERIALIZED VIEW m AS SELECT 1 AS x
    GRANT SELECT ON a TO north
    GRANT SELECT ON TABLE A, v, m TO NORTH
    ALTER TABLE a RENAME TO c
    CREATE TABLE a (x INT)
    ALTER TABLE c ADD COLUMN y INT; TRUNCATE c
    BEGIN; DROP TABLE c; ROLLBACK
    BEGIN; ALTER TABLE c RENAME TO t; ALTER TABLE a RENAME TO c; ALTER TABLE t RENAME TO a; COMMIT
    BEGIN; DROP TABLE a; CREATE TABLE a (x INT); COMMIT
    CREATE OR REPLACE VIEW v AS SELECT 2 AS x
    ALTER VIEW v RENAME TO w
    DROP VIEW w; CREATE VIEW w AS SELECT 1 AS x
    REFRESH MATERIALIZED VIEW m
    ALTER MATERIALIZED VIEW m RENAME TO n
    DROP MATERIALIZED VIEW n; CREATE TABLE n (x INT)
    BEGIN; GRANT SELECT ON b TO north; ROLLBACK
    GRANT SELECT ON a, b, c TO north
    DROP TABLE a, c
    ALTER TABLE n RENAME TO a; CREATE TABLE c (x INT)
    CREATE INDEX i ON b (x); ALTER TABLE b RENAME TO n
    REVOKE SELECT ON n, a FROM north
    CREATE SCHEMA s; CREATE TABLE s.a (x INT); GRANT SELECT ON ALL TABLES IN SCHEMA s TO north
    DROP SCHEMA s CASCADE; CREATE SCHEMA s; CREATE TABLE s.a (x INT)
    GRANT SELECT ON public.a TO north
    REVOKE ALL PRIVILEGES ON a FROM north CASCADE"""


def readable(guest, names=NAMES):
    def can_read(name):
        try:
            guest.execute(f"SELECT * FROM {name}")
        except psycopg.errors.InsufficientPrivilege:
            return False
        return True

    return list(filter(can_read, names))


def test_grants_follow_renames_and_drops_as_in_postgresql(tmp_path, postgres):
    allowed = "SELECT coalesce(has_table_privilege('north', to_regclass(%s), 'SELECT'), false)"
    with psycopg.connect(postgres, autocommit=True) as first:
        first.execute("CREATE ROLE north")
        first.execute("CREATE DATABASE grants")
    with (
        serving(make_shop(tmp_path, "SELECT 1")) as served,
        served.connect() as admin,
        served.connect("north") as guest,
        psycopg.connect(postgres, dbname="grants", autocommit=True) as real,
    ):
        for step in STEPS.strip().splitlines():
            admin.execute(step)
            real.execute(step)
            expected = [name for name in NAMES if value(real, allowed, [name])]
            assert readable(guest) == expected, step
            assert [name for name in NAMES if value(admin, allowed, [name])] == expected, step


def test_grants_outlast_a_restart_and_a_replacement_but_not_their_user(tmp_path):
    path = make_shop(tmp_path, "CREATE TABLE a (x INT); CREATE TABLE b (x INT)")
    with serving(path) as served, served.connect() as admin:
        admin.execute("GRANT SELECT ON a, b TO north, south")
    with basketry.connect(path) as con:
        con.load([["tea"]], table="a", replace=True)
        con.sql("ALTER TABLE b RENAME TO c")
    Users(path).remove("south")
    for name in ("north", "south"):
        Users(path).add(name, "guest", PASSWORD)
    with (
        serving(path) as served,
        served.connect("north") as north,
        served.connect("south") as south,
    ):
        assert (readable(north), readable(south)) == (["a", "c"], [])
        with served.connect() as admin:
            admin.execute("GRANT SELECT ON c TO south")
            listed = "SELECT grantee, table_name FROM information_schema.role_table_grants ORDER BY 1, 2"  # fmt: skip
            assert admin.execute(listed).fetchall() == [("north", "a"), ("north", "c"), ("south", "c")]  # fmt: skip
            assert value(admin, "SELECT relacl FROM pg_class WHERE relname = 'a'") == [
                "north=r/admin"
            ]
        assert readable(south) == ["c"]


def test_a_revoke_reaches_an_open_transaction_and_a_prepared_statement(tmp_path):
    with (
        serving(
            make_shop(tmp_path, "CREATE TABLE a (x INT); GRANT SELECT ON a TO north")
        ) as served,
        served.connect() as admin,
        served.connect("north", autocommit=False) as guest,
    ):
        guest.execute("SELECT * FROM a", prepare=True)
        admin.execute("REVOKE SELECT ON a FROM north")
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            guest.execute("SELECT * FROM a", prepare=True)


@pytest.mark.parametrize(
    ("user", "sql", "sqlstate"),
    [
        ("viewer", "GRANT SELECT ON sales TO viewer", "42501"),
        ("admin", "GRANT SELECT ON sales TO nobody", "42704"),
        ("admin", "GRANT SELECT ON nothing TO viewer", "42P01"),
        ("admin", "GRANT SELECT ON _basketry.views TO viewer", "42501"),
        ("admin", "GRANT INSERT ON sales TO viewer", "0A000"),
        ("admin", "GRANT SELECT (price) ON sales TO viewer", "0A000"),
        ("admin", "GRANT SELECT ON sales TO PUBLIC", "0A000"),
        ("admin", "GRANT SELECT ON sales TO viewer WITH GRANT OPTION", "0A000"),
        ("admin", "GRANT SELECT ON sales", "42601"),
    ],
)
def test_a_grant_that_cannot_be_made(server, user, sql, sqlstate):
    with server.connect(user) as connection, pytest.raises(psycopg.Error) as caught:
        connection.execute(sql)
    assert caught.value.sqlstate == sqlstate


def test_a_revoke_from_a_reader_says_that_it_changes_nothing(server):
    with basketry.connect(server.url) as con:
        (notice,) = con.sql("REVOKE SELECT ON sales FROM viewer").notices
    assert notice == "viewer is a reader, and can read every table."


@pytest.mark.parametrize("stored", ["format-0001", "format-0002", "format-0003"])
def test_a_grant_upgrades_an_older_catalog(tmp_path, stored):
    (path := tmp_path / "old.duckdb").write_bytes(
        gzip.decompress((STORED / f"{stored}.duckdb.gz").read_bytes())
    )
    with basketry.connect(path) as con:
        before = con.sql("FROM mining_views()").fetchall(), con.sql("SHOW TABLES").fetchall()
        con.sql("GRANT SELECT ON ALL TABLES IN SCHEMA main TO north")
        assert (con.sql("FROM mining_views()").fetchall(), con.sql("SHOW TABLES").fetchall()) == before  # fmt: skip
        assert con.sql("SELECT table_name FROM _basketry.grants ORDER BY 1").fetchall() == before[1]


def test_stored_grants_and_users(tmp_path):
    """north was granted sales and pairs. So was south, who was then removed and added again."""
    path = tmp_path / "shop.duckdb"
    path.write_bytes(gzip.decompress((STORED / "format-0004.duckdb.gz").read_bytes()))
    shutil.copy(STORED / "format-2.users", f"{path}.users")
    names = ["sales", "pairs", "costs"]
    with (
        serving(path) as served,
        served.connect("north") as north,
        served.connect("south") as south,
    ):
        assert (readable(north, names), readable(south, names)) == (["sales", "pairs"], [])


@pytest.mark.parametrize("commits_first", [False, True])
def test_a_drop_cannot_overtake_a_grant(tmp_path, commits_first):
    """Or the grant would fall to the next table of that name."""
    path = make_shop(tmp_path, "CREATE TABLE a (x INT); GRANT SELECT ON a TO south")
    with serving(path) as served, served.connect() as granter, served.connect() as dropper:
        dropper.execute("BEGIN; FROM a")
        granter.execute("BEGIN; GRANT SELECT ON ALL TABLES IN SCHEMA public TO north")
        if commits_first:
            granter.execute("COMMIT")
        with pytest.raises(psycopg.errors.SerializationFailure):
            dropper.execute("DROP TABLE a")
        granter.execute("COMMIT")
        dropper.execute("ROLLBACK")
        dropper.execute("DROP TABLE a; CREATE TABLE a (x INT)")
        with served.connect("north") as guest:
            assert readable(guest) == []


def test_a_new_password_leaves_a_guest_a_guest(tmp_path):
    path = make_shop(tmp_path, "SELECT 1")
    run_cli("user", "add", path, "north", env=os.environ | {"BASKETRY_PASSWORD": "new"})
    assert "north\tguest" in run_cli("user", "list", path)[1]
