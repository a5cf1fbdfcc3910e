"""Passwords, roles, the server's files, and its limits."""

import shutil
import stat
import struct
from pathlib import Path

import psycopg
import pytest
import trustme
from psycopg import errors

from basketry.server.served_database import ServeOptions
from tests.support.helpers import run_cli
from tests.support.serving import Raw, packed, serving, serving_here, startup, value, wait_until

WRITES = [
    "DELETE FROM sales", "SELECT 1; DELETE FROM sales", "COMMIT; DELETE FROM sales", "BEGIN READ WRITE; DELETE FROM sales", "SET default_transaction_read_only = off; DROP VIEW pairs",
    "EXPLAIN ANALYZE DELETE FROM sales", "EXPLAIN (ANALYZE) COMMIT; DELETE FROM sales", "PREPARE p AS DELETE FROM sales; EXECUTE p", "WITH gone AS (DELETE FROM sales RETURNING 1) SELECT * FROM gone",
    "CREATE TEMP MACRO next() AS nextval('numbers'); SELECT next()", "CREATE MACRO m() AS 1", "CREATE TABLE t AS MINE ITEMSETS OF [1] FROM sales HAVING support > 0", "REFRESH MATERIALIZED VIEWS",
    "CREATE VIEW v AS MINE ITEMSETS OF [1] FROM sales HAVING support > 0", "SELECT 1 INTO t", "TRUNCATE sales", "COMMENT ON TABLE sales IS 'x'", "ALTER TABLE sales RENAME TO s", "COPY sales FROM STDIN",
    "COPY (DELETE FROM sales RETURNING 1) TO STDOUT", "CHECKPOINT", "FROM checkpoint()", "BEGIN; SAVEPOINT a; ROLLBACK TO a; DELETE FROM sales", "DISCARD ALL; DELETE FROM sales", "SET mine_max_results = nextval('numbers')",
]  # fmt: skip
BEYOND = [
    "FROM read_text('{secret}')", "FROM '{secret}'", "FROM read_blob('{path}')", "FROM system.main.\"READ_BLOB\" /* */ ('{path}.wal')", "FROM read_text('{path}.users')", "FROM glob('*')", "FROM query_table('{secret}')",
    "FROM query('FROM read_blob(''{path}'')')", "FROM mine($$MINE ITEMSETS OF [content] FROM read_blob('{path}') HAVING support > 0$$)", "CREATE TEMP MACRO m(p) AS TABLE FROM read_blob(p)",
    "COPY sales TO '{path}'", "EXPLAIN ANALYZE COPY sales TO '{path}'", "PREPARE p AS COPY sales TO '{path}'", "WITH a AS (COPY sales TO '{path}') SELECT 1", "COPY sales FROM '{secret}'", "EXPORT DATABASE '{path}.tmp'",
    "WITH a AS (pg_catalog.COPY sales TO '{path}') SELECT 1",
    "FROM read_blob COLLATE c ('{path}')",
    "FROM OPERATOR(query)('SELECT 1')",
    "SET search_path = '_basketry'",
    "INSTALL httpfs", "LOAD json", "ATTACH ':memory:' AS other", "EXPLAIN ANALYZE ATTACH ':memory:'", "DETACH _pg", "CREATE SECRET (TYPE http)", "CALL enable_logging()", "PRAGMA threads = 64",
    "SET memory_limit = '1TB'", "SET GLOBAL TimeZone = 'Asia/Tokyo'", "SET enable_external_access = true", "RESET lock_configuration", "SELECT set_config('threads', '64', false)", "EXPLAIN ANALYZE SET GLOBAL TimeZone = 'Asia/Tokyo'",
    "SET mine_memory = '100TB'", "SET mine_max_results = 20000001", "SET VARIABLE \"Basketry view 1\" = 'x'", "DELETE FROM _basketry.views",
]  # fmt: skip


@pytest.mark.parametrize("sql", WRITES)
def test_a_reader_cannot_write(server, pg, sql):
    pg.execute("CREATE SEQUENCE IF NOT EXISTS numbers")
    with server.connect("viewer") as reader, pytest.raises(errors.InsufficientPrivilege):
        reader.execute(sql)
    pg.execute("DROP SEQUENCE numbers")
    assert value(pg, "SELECT count(*) FROM sales") > 0


def test_a_reader_mines_and_has_temporary_tables(server):
    with server.connect("viewer") as reader:
        reader.execute(
            "SET mine_method = 'pmm_plus'; CREATE TEMP TABLE t AS FROM pairs; CREATE TEMP VIEW v AS MINE ITEMSETS OF itemset FROM t HAVING frequency > 0 AND size = 2"
        )
        assert (
            value(reader, "SELECT count(*) FROM v")
            == value(reader, "SELECT count(*) FROM pairs")
            > 0
        )


@pytest.mark.parametrize("native", ["", "-c basketry.native=on"])
def test_no_client_reaches_past_the_database(server, tmp_path, native):
    (secret := tmp_path / "secret.csv").write_text("a\n1\n")
    with server.connect(options=native) as writer:

        def refusal(sql):
            with pytest.raises(psycopg.Error) as caught:
                writer.execute(sql.format(secret=secret, path=server.path))
            return caught.value.sqlstate

        assert [
            sql
            for sql in BEYOND
            if refusal(sql) not in ("42501", *(["42883", "42601"] if native else []))
        ] == []
        assert refusal("DROP VIEW _pg.main.pg_class") == "25006"
        assert refusal("SELECT $é$ $è$; COMMIT; SELECT $è$ $é$") == "42601"
        assert refusal("SET mine_cluster = 'tcp://127.0.0.1:1'") == "42501"


def test_the_folder_that_the_operator_names(tmp_path):
    (folder := tmp_path / "shared").mkdir()
    (tmp_path / "outside.csv").write_text("n\n1\n")
    (folder / "link.csv").symlink_to(tmp_path / "outside.csv")
    with (
        serving_here(options=ServeOptions(folder=folder)) as served,
        served.connect() as writer,
        served.connect("viewer") as reader,
    ):
        writer.execute("COPY (SELECT 7 AS n) TO 'seven.csv'")
        assert [
            value(reader, f"FROM {source}")
            for source in ("'seven.csv'", "read_csv(['seven.csv'])", f"read_csv('{folder}/s*.csv')")
        ] == [7, 7, 7]
        for sql in (
            "COPY (SELECT 1) TO 'one.csv'",
            "FROM read_csv('../outside.csv')",
            "FROM '../outside.csv'",
            "FROM read_csv('link.csv')",
            "FROM 'link.csv'",
            "FROM read_csv('se' || 'ven.csv')",
        ):
            with pytest.raises(errors.InsufficientPrivilege):
                reader.execute(sql)
    assert "must not reach" in run_cli("serve", tmp_path / "shop.duckdb", "--files", tmp_path)[2]


def test_users(tmp_path, monkeypatch):
    path = tmp_path / "shop.duckdb"
    with serving(path, password="") as served:
        first = served.printed.split("\n")[0].split()[-1]
        monkeypatch.setenv("BASKETRY_PASSWORD", "pâss \u00a0word")
        assert run_cli("user", "add", path, "Ana B", "--role", "reader")[0] == 0
        assert run_cli("user", "list", path)[1] == "Ana B\treader\nadmin\twriter\n"
        with psycopg.connect(
            served.url, user="Ana B", password="pâss \u00a0word", autocommit=True
        ) as connection:
            assert run_cli("user", "remove", path, "Ana B")[0] == 0
            with pytest.raises(psycopg.OperationalError, match="removed"):
                wait_until(lambda: not value(connection, "SELECT 1"))
        assert "no user nobody" in run_cli("user", "remove", path, "nobody")[2]
    stored = tmp_path / "shop.duckdb.users"
    assert (stat.S_IMODE(stored.stat().st_mode), first in stored.read_text()) == (0o600, False)
    with serving(path) as served, psycopg.connect(served.url, password=first):
        assert "admin," not in served.printed


def test_wrong_passwords():
    with serving_here(wrong_passwords=2, lockout_seconds=3) as served:
        for user in ("viewer", "viewer", "nobody"):
            with pytest.raises(
                psycopg.OperationalError, match=f'password authentication failed for user "{user}"'
            ):
                psycopg.connect(served.url_of(user, "wrong"))
        with pytest.raises(psycopg.OperationalError, match="Too many wrong passwords"):
            served.connect("viewer")
        served.connect().close()
        wait_until(lambda: served.accepts("viewer"))


def test_tls(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "root.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        tmp_path / "own.pem"
    )
    with serving_here(tls=[tmp_path / "own.pem"], needs_tls=True) as served:
        with served.connect(
            sslmode="verify-full", sslrootcert=str(tmp_path / "root.pem"), channel_binding="require"
        ) as connection:
            assert len(connection.execute("FROM range(200000)").fetchall()) == 200_000
        served.connect(channel_binding="disable").close()
        with pytest.raises(psycopg.OperationalError, match="needs TLS"):
            served.connect(sslmode="disable")
        with Raw(served, logs_in=False) as raw:
            assert raw.exchange(struct.pack(">II", 8, 80877103), startup()) == "08P01"
    assert "needs TLS" in run_cli("serve", "--host", "0.0.0.0")[2]  # refused before it listens


@pytest.mark.parametrize(
    "data",
    [
        b"GET / HTTP/1.1\r\n\r\n",
        bytes(8),
        struct.pack(">II", 8, 2 << 16),
        startup()[:-1] + b"x",
        startup() + packed(b"Q", "SELECT 1"),
        startup() + packed(b"p", "SCRAM-SHA-256", b"\0\0\0\1x"),
    ],
)
def test_a_bad_start_is_refused(server, data):
    with Raw(server, logs_in=False) as raw:
        assert raw.exchange(data).split()[-1] in ("08P01", "0A000")


def test_limits():
    with (
        serving_here(
            connections=3,
            handshakes=2,
            handshake_seconds=1,
            stall_seconds=0.5,
            idle_transaction_seconds=0.2,
            sql_bytes=1000,
            portals=2,
        ) as served,
        served.connect() as bystander,
    ):
        with (
            Raw(served, logs_in=False) as oldest,
            Raw(served, logs_in=False),
            Raw(served) as first,
            Raw(served) as second,
        ):
            assert oldest.read() is None
            with pytest.raises(psycopg.OperationalError, match="3 connections"):
                served.connect()
            assert first.exchange(packed(b"Q", "SELECT 1" + " " * 1000)) == "54000 Z"
            assert (
                first.exchange(
                    packed(
                        b"Q",
                        "".join(f"DECLARE {name} CURSOR WITH HOLD FOR SELECT 1;" for name in "abc"),
                    )
                )
                == "C C 54000 Z"
            )
            assert first.exchange(b"Q" + struct.pack(">I", 2**31)) == "08P01"
            assert second.exchange(b"Q\0\0\0\x09half") == "08006"
        with Raw(served) as idle, Raw(served) as deaf:
            deaf.send(packed(b"Q", "FROM range(10_000_000_000_000)"))
            assert (idle.exchange(packed(b"Q", "BEGIN")), idle.exchange()) == ("C Z", "25P03")
            wait_until(lambda: value(bystander, "SELECT count(*) FROM pg_stat_activity") == 1)


def test_a_reader_cancels_only_their_own(server, pg):
    with server.connect("viewer") as reader, server.connect("viewer") as twin:
        assert reader.execute("SELECT DISTINCT usename FROM pg_stat_activity").fetchall() == [
            ("viewer",)
        ]
        assert value(reader, f"SELECT pg_terminate_backend({pg.info.backend_pid})") is False
        assert reader.execute(
            f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = '{twin.info.backend_pid}'"
        ).fetchall() == [(True,)]
        with pytest.raises(psycopg.OperationalError):
            twin.execute("SELECT 1")
        assert value(reader, "SELECT 1") == value(pg, "SELECT 1")


def test_a_stored_users_file_still_lets_its_users_in(tmp_path):
    shutil.copy(
        Path(__file__).parents[1] / "stored" / "format-1.users", tmp_path / "shop.duckdb.users"
    )
    with serving(tmp_path / "shop.duckdb") as served, served.connect("viewer") as connection:
        assert value(connection, "SHOW transaction_read_only") == "on"
