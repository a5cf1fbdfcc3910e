"""The shell, `basketry load` and Python, through a server."""

import os
import resource
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import date
from decimal import Decimal

import pandas
import pexpect
import pytest

import basketry
from tests.support.helpers import command, failure, run_cli
from tests.support.serving import PASSWORD, SLOW, serving, value, wait_until


@pytest.fixture
def remote(server):
    with basketry.connect(server.url) as connection:
        yield connection


@pytest.mark.parametrize(
    "script",
    [
        "MINE RULES OF product PER order_id FROM sales HAVING support >= 2% ORDER BY ALL LIMIT 5; MINE ITEMSETS OF product PER order_id FROM sales HAVING support >= 99%",
        "SELECT 1 / 2, count(*), {'a': [1.50]}, 'x'::ENUM('x'), '\\x41'::BLOB, TIMESTAMPTZ '2026-01-01', 1 AS n, 2 AS n, '{a}'",
        "SELECT 1;\nSET mine_method = 'seqa'; SHOW mine_method;\nSELECT 'é', nope FROM sales; SELECT 2",
        ".schema sales\n.profile sales product order_id",
    ],
)
def test_the_same_output_as_from_a_file(server, script):
    assert run_cli(server.url, "-c", script) == run_cli("--sample", "-c", script)


def test_python(remote, con):
    given = [
        None,
        "it's",
        0.1,
        Decimal("1.50"),
        date(2026, 1, 2),
        ["a, b", "'"],
        b"\0",
        [],
        2**70,
        [None, None],
        pandas.NaT,
    ]
    select = f"SELECT {', '.join('?' * len(given))}"
    assert remote.sql(select, given).fetchall() == con.sql(select, given).fetchall()
    remote.register("frame", pandas.DataFrame({"items": [["a", "b"], ["a"]]}))
    assert [
        len(result)
        for result in remote.batch(
            [f"MINE ITEMSETS OF items FROM frame HAVING frequency >= {n}" for n in (1, 2)]
        )
    ] == [3, 1]
    assert failure(remote, "CREATE TEMP TABLE kept AS SELECT 1; FROM nope").sqlstate == "42P01"
    assert len(remote.sql("FROM kept")) == 1
    assert len(remote.sql("FROM range(100000)")) == 100_000


def test_interrupt(remote, pg):
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(remote.sql, SLOW)
        wait_until(
            lambda: value(
                pg,
                "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'basketry' AND state = 'active'",
            )
        )
        remote.interrupt()
        assert isinstance(slow.exception(), basketry.Interrupted)


def test_load_and_generate(tmp_path):
    lines, baskets, path = (
        tmp_path / "lines.csv",
        tmp_path / "baskets.dat",
        tmp_path / "shop.duckdb",
    )
    lines.write_text(
        "order;item;day;price\n1;tea;31.01.2026;1,50\n1;milk;31.01.2026;0,90\n2;tea;01.02.2026;1,50\n"
    )
    baskets.write_text("1 2 3\n2 3\n4\n")
    steps = [
        ("load", lines),
        ("load", lines),
        ("load", lines, "--append"),
        ("load", baskets, "--layout", "baskets"),
        ("load", baskets, "--table", "lines", "--append"),
        ("generate", "--table", "made", "--baskets", 50, "--items", 20),
    ]
    with serving(path) as served:
        for verb, *rest in steps:
            assert run_cli(verb, served.url, *rest) == run_cli(
                verb, tmp_path / "local.duckdb", *rest
            )
        script = "FROM lines; FROM baskets; FROM made; DESCRIBE lines;\n.tables"
        assert run_cli(served.url, "-c", script) == run_cli(tmp_path / "local.duckdb", "-c", script)

        def append(_):
            with basketry.connect(served.url) as connection:
                connection.load(baskets, append=True, force=True, layout="baskets")

        with ThreadPoolExecutor(4) as pool, served.connect() as connection:
            list(pool.map(append, range(8)))
            assert value(connection, "SELECT count(DISTINCT basket_id) FROM baskets") == 27


def test_a_locked_file_says_what_to_do(server):
    status, _, message = run_cli(server.path, "-c", "SELECT 1")
    assert (status, message.count("\n"), "postgresql://" in message) == (1, 1, True)


def test_connections_that_fail(server, postgres, tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n1,2\n")
    assert (
        "is a reader"
        in run_cli("load", server.url_of("viewer"), tmp_path / "a.csv", "--layout", "table")[2]
    )
    for url, words in {
        server.url_of("nobody", "hunter2"): "authentication failed",
        postgres: "PostgreSQL itself",
        "postgresql://a:hunter2%@127.0.0.1/": "malformed",
        server.url.replace(f":{PASSWORD}", ""): "BASKETRY_PASSWORD",
    }.items():
        status, _, message = run_cli(url, "-c", "SELECT 1")
        assert (status, words in message, "hunter2" in message) == (1, True, False), message


def test_the_shell_asks_for_the_password_and_cancels(server, pg, tmp_path, monkeypatch):
    monkeypatch.setenv("BASKETRY_HISTORY", str(tmp_path / "history"))
    program, *arguments = command(server.url.replace(f":{PASSWORD}", ""))
    with pexpect.spawn(program, arguments, encoding="utf-8") as shell:
        shell.expect("Password:")
        shell.sendline(PASSWORD)
        shell.expect("basketry>")
        shell.send(f"{SLOW};\r")
        wait_until(
            lambda: value(
                pg,
                "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'basketry' AND state = 'active' "
                "AND query LIKE '%range(%'",
            )
        )
        shell.sendintr()
        shell.expect("Interrupted")
        shell.expect("basketry>")
        shell.send(".views\r")
        shell.expect("materialized view")


def test_each_statement_has_its_own_notices(remote):
    mines = [
        f"MINE ITEMSETS OF product PER order_id FROM sales HAVING support >= {n}%"
        for n in (5, 99, 5)
    ]
    assert [len(result.notices) for result in remote.batch(mines)] == [0, 1, 0]


def test_a_socket_with_a_high_number(server):
    """select() takes none above 1023."""
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with ExitStack() as files:
        files.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2048), limits[1]))
        for _ in range(1024):
            files.enter_context(open(os.devnull))
        with basketry.connect(server.url) as remote:
            assert remote.sql("SELECT count(*) FROM range(9)").fetchall() == [(9,)]
