"""Many clients at once, clients that vanish, and servers that stop."""

import signal
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

import basketry
from basketry.server.served_database import ServeOptions
from benchmarks.stress import stress
from tests.support.serving import SLOW, Raw, packed, serving, serving_here, value, wait_until

ENDLESS_MINE = "MINE ITEMSETS OF [range % 2] FROM range(10_000_000_000_000) WHERE hash(range) = 7 HAVING support > 0"
SMALL_MINE = "MINE ITEMSETS OF [1] FROM range(3) HAVING support > 0"


def running(connection, query):
    return value(
        connection,
        "SELECT count(*) FROM pg_stat_activity WHERE query = %s AND state = 'active'",
        [query],
    )


@pytest.mark.parametrize("query", [SLOW, ENDLESS_MINE])
def test_a_dropped_connection_cancels_its_query(server, pg, query):
    with Raw(server) as raw:
        raw.send(packed(b"Q", query), packed(b"X"))
        wait_until(lambda: running(pg, query))
        assert value(pg, SMALL_MINE) == [1]
    wait_until(lambda: not running(pg, query))


def test_mining_waits_for_memory():
    with (
        serving_here(options=ServeOptions(memory="400MB", cache="0")) as served,
        served.connect() as greedy,
        served.connect() as other,
        served.connect() as watcher,
        ThreadPoolExecutor() as pool,
    ):
        value(other, SMALL_MINE)
        greedy.execute("SET mine_memory = '200MB'")
        long = pool.submit(greedy.execute, ENDLESS_MINE)
        other.execute("SET statement_timeout = 300")

        def waits():
            try:
                return not other.execute(SMALL_MINE)
            except psycopg.errors.QueryCanceled:
                return True

        wait_until(waits)
        other.execute("RESET statement_timeout")
        queued = pool.submit(value, other, SMALL_MINE)
        wait_until(lambda: running(watcher, SMALL_MINE))
        assert not queued.done()
        greedy.cancel_safe()
        assert (queued.result(), long.exception().sqlstate) == ([1], "57014")


def test_sigterm_ends_cleanly(tmp_path):
    path = tmp_path / "shop.duckdb"
    with (
        serving(path) as served,
        served.connect() as idle,
        Raw(served) as busy,
        Raw(served) as deaf,
        Raw(served, logs_in=False),
    ):
        idle.execute("CREATE TABLE t AS SELECT 1 AS n")
        busy.send(packed(b"Q", f"INSERT INTO t VALUES (2); {SLOW}"))
        deaf.send(packed(b"Q", "FROM range(10_000_000_000_000)"))
        wait_until(
            lambda: value(idle, "SELECT count(*) FROM pg_stat_activity WHERE state = 'active'") == 3
        )
        served.process.send_signal(signal.SIGTERM)
        assert (served.process.wait(), busy.exchange()) == (0, "C 57P01")
        with pytest.raises(psycopg.errors.AdminShutdown):
            idle.execute("SELECT 1")
    assert not path.with_suffix(".duckdb.wal").exists()
    with basketry.connect(path) as reopened:
        assert reopened.sql("FROM t").fetchall() == [(1,)]


def test_many_clients_and_a_kill(tmp_path):
    """A short run of `python -m benchmarks stress`, which raises at a wrong answer or a lost write."""
    done = stress(tmp_path, clients=32, seconds=6).done
    assert min(done[kind] for kind in ("mine", "load", "cancel")) > 0


@pytest.mark.parametrize(
    ("kind", "field"),
    [
        *(("timestamp", each) for each in ("2026-01-02 03:04:05 PM", "1/2/26", "25-03-26")),
        *(("time", "03:04:05 pm"), ("date", "01-02-03"), ("timestamptz", "1/2/26"), ("int", "1e3")),
        *(("text", each) for each in ('a"b"c', '"a"b"c"', ' "a"')),
    ],
)
def test_copy_refuses_what_would_be_read_otherwise_than_in_postgresql(pg, kind, field):
    pg.execute(f"CREATE TEMP TABLE odd (value {kind})")
    with (
        pytest.raises(psycopg.DataError),
        pg.cursor().copy("COPY odd FROM STDIN (FORMAT csv)") as copy,
    ):
        copy.write(f"{field}\n")
    assert pg.execute("SELECT count(*) FROM odd").fetchone() == (0,)


def test_a_quote_means_nothing_in_a_text_copy(pg):
    pg.execute("CREATE TEMP TABLE menu (dish TEXT)")
    with pg.cursor().copy("COPY menu FROM STDIN") as copy:
        copy.write('12" pizza\n\\.\n')
    assert pg.execute("SELECT * FROM menu").fetchall() == [('12" pizza',)]
