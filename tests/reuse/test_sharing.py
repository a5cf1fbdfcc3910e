"""Clients of one server who ask at the same moment."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import psycopg
import pytest

from basketry.errors import Error
from basketry.execution import executor
from basketry.scan.scanner import Scanner
from basketry.server.served_database import ServeOptions
from tests.support.serving import serving_here, value, wait_until

MINE = "MINE ITEMSETS OF product PER order_id FROM sales HAVING support >= 1%"


@pytest.fixture
def held(monkeypatch):
    """Counts scans and searches, and holds the first search until it is let go."""
    state = SimpleNamespace(scans=0, searches=0, go=threading.Event(), fails=False)
    scan, solve = Scanner.scan, executor.solve

    def counted_scan(*given):
        state.scans += 1
        return scan(*given)

    def held_solve(passes, plan):
        state.searches += bool(plan.listing.tasks)
        while state.searches == 1 and not state.go.wait(0.01):
            passes.threads.check()
        if state.fails and state.searches == 1:
            raise Error("The first search fails.")
        return solve(passes, plan)

    monkeypatch.setattr(Scanner, "scan", counted_scan)
    monkeypatch.setattr(executor, "solve", held_solve)
    return state


def rows(client, sql=MINE):
    return sorted(client.execute(sql).fetchall())


def wait_for_mines(served, count):
    with served.connect() as watcher:
        active = "SELECT count(*) FROM pg_stat_activity WHERE state = 'active'"
        wait_until(lambda: value(watcher, active) > count)


@pytest.mark.parametrize(("first_one", "searches"), [("finishes", 1), ("cancels", 2), ("fails", 2)])
def test_one_scan_and_one_search_serve_all(held, first_one, searches):
    with serving_here() as served, ThreadPoolExecutor(4) as pool:
        clients = [served.connect(user) for user in ("admin", "admin", "viewer", "viewer")]
        first = pool.submit(rows, clients[0])
        wait_until(lambda: held.searches)
        texts = [MINE, MINE.lower(), f"SELECT * FROM ({MINE}) WHERE size > 0"]
        others = [pool.submit(rows, *each) for each in zip(clients[1:], texts, strict=True)]
        wait_for_mines(served, 4)
        held.fails = first_one == "fails"
        if first_one == "cancels":
            clients[0].cancel_safe()
        else:
            held.go.set()
        assert (first.exception() is None) == (first_one == "finishes")
        assert len({repr(each.result()) for each in others}) == 1
        assert (held.scans, held.searches) == (1, searches)
        clients[1].execute("SET mine_cache = '0'")
        held.go.set()
        assert rows(clients[1]) == others[0].result()
        for client in clients:
            client.close()


def test_one_who_waits_can_cancel(held):
    with serving_here() as served, served.connect() as one, served.connect() as two, ThreadPoolExecutor(2) as pool:  # fmt: skip
        first = pool.submit(rows, one)
        wait_until(lambda: held.searches)
        second = pool.submit(rows, two)
        wait_for_mines(served, 2)
        two.cancel_safe()
        assert isinstance(second.exception(), psycopg.errors.QueryCanceled)
        held.go.set()
        assert first.result()


def test_a_write_during_a_search_is_seen_afterwards(held):
    with serving_here() as served, served.connect() as one, served.connect() as two, ThreadPoolExecutor(1) as pool:  # fmt: skip
        first = pool.submit(rows, one)
        wait_until(lambda: held.searches)
        two.execute("DELETE FROM sales")
        held.go.set()
        assert first.result()
        assert rows(one) == rows(two) == []


def test_a_client_can_only_opt_out():
    def reused(client):
        return json.loads(client.execute(f"EXPLAIN (ANALYZE, FORMAT JSON) {MINE}").fetchone()[1])["reused"]  # fmt: skip

    with serving_here(options=ServeOptions(sample=True, cache="70MB")) as served, served.connect() as one, served.connect("viewer") as two:  # fmt: skip
        assert [value(two, "SHOW mine_cache"), reused(one), reused(two)] == ["70MB", "nothing", "result"]  # fmt: skip
        with pytest.raises(psycopg.errors.InsufficientPrivilege, match="--cache"):
            two.execute("SET mine_cache = '1MB'")
        two.execute("SET mine_cache = '0'")
        assert [reused(two), reused(one)] == ["nothing", "result"]
        two.execute("RESET mine_cache")
        assert reused(two) == "result"
