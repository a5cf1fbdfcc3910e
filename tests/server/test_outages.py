"""No reader can take the service from others. `python -m benchmarks outages` gives the times."""

import itertools
import select
import shutil
import signal
import socket
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psycopg
import pytest

import basketry
from basketry.runtime.memory_watch import WATCH, _held
from basketry.server.served_database import ServeOptions
from benchmarks.outages import ENDLESS_MINE, HOGS, SMALL_MINE, hogging, shop
from tests.support.helpers import failure, run_cli
from tests.support.serving import SLOW, Raw, packed, serving, serving_here, value, wait_until

FILLS_A_KEY = "INSERT INTO k SELECT md5(random()::TEXT) FROM range(100_000)"
WAITING = "SELECT usename FROM pg_stat_activity WHERE wait_event = 'mining'"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with shop(tmp_path_factory.mktemp("outages")) as served:
        yield served


def active(connection, user):
    listed = "SELECT count(*) FROM pg_stat_activity WHERE usename = %s AND state = 'active'"
    return value(connection, listed, [user])


def refusal(connection, sql):
    with pytest.raises(psycopg.Error) as caught:
        connection.execute(sql)
    return caught.value


@pytest.mark.parametrize(
    ("name", "sqlstate"),
    list(zip(HOGS, ["53200", "53200", "54000", "53200", None, None, None, "53300"], strict=True)),
)
def test_others_are_served_while_a_reader_does_its_worst(served, name, sqlstate):
    with served.connect() as admin, hogging(served, HOGS[name]) as met:
        expected = len(admin.execute(SMALL_MINE).fetchall())
        with served.connect("modest") as modest:
            modest.execute("SET mine_cache = '0'; SET statement_timeout = '30s'")
            for number in itertools.count():
                assert len(modest.execute(SMALL_MINE).fetchall()) == expected
                if number > 10 and (met[sqlstate] if sqlstate else active(admin, "greedy")):
                    break
        admin.execute("CREATE OR REPLACE TABLE written AS FROM sales")
        assert set(+met) <= {sqlstate}
    with served.connect() as admin:
        wait_until(lambda: value(admin, "SELECT count(*) FROM pg_stat_activity") == 1)


def test_a_reader_gets_room_again_by_dropping_its_table(served):
    with served.connect("greedy") as greedy:
        greedy.execute("CREATE TEMP TABLE k (s TEXT PRIMARY KEY)")
        with pytest.raises(psycopg.errors.OutOfMemory, match="keys and indexes"):  # noqa: PT012
            while True:
                greedy.execute(FILLS_A_KEY)
        greedy.execute("DROP TABLE k")

        def can_write():
            with suppress(psycopg.errors.OutOfMemory):
                return greedy.execute("CREATE TEMP TABLE k (s TEXT PRIMARY KEY); " + FILLS_A_KEY)

        wait_until(can_write)


def test_a_writers_index_is_not_held_against_a_reader(served):
    with served.connect() as writer, served.connect("modest") as reader, ThreadPoolExecutor() as pool:  # fmt: skip
        reader.execute("CREATE TEMP TABLE plain (n INT)")
        script = f"CREATE TEMP TABLE k (s TEXT PRIMARY KEY); {FILLS_A_KEY.replace('100_000', '1_600_000')}"  # fmt: skip
        writing = pool.submit(writer.execute, script)
        while not writing.done():
            reader.execute("INSERT INTO plain VALUES (1)")
        assert writing.result()


HUGE = [
    "repeat('x', 1900000000)",
    "system.main.repeat('x', 1900000000)",
    "\"REPEAT\"('x', 1900000000)",
    "('x').repeat(1900000000)",
    "repeat([1], 1900000000)",
    "max(repeat('x', 1000000 + range)) FROM range(2048)",
    "lpad('x', 1900000000, 'y')",
    "rpad('x', 1900000000, 'y')",
    "printf('%1900000000d', 1)",
    "format('{:>' || 1900000000 || '}', 1)",
    "replace(repeat('x', 50000), 'x', repeat('y', 50000))",
    "regexp_replace(repeat('x', 50000), 'x', repeat('y', 50000), 'g')",
    "array_to_string(range(50000), repeat('y', 50000))",
    "range(1900000000)",
    "generate_series(-1900000000, 0)",
    "range(TIMESTAMP '2000-01-01', TIMESTAMP '2030-01-01', INTERVAL 1 SECOND)",
    "range(1, 1900000000)",
    "list_resize([1], 1900000000)",
    "bitstring('1', 1900000000)",
    "* FROM (MINE ITEMSETS OF [repeat('x', 1900000000)] FROM range(1) HAVING support > 0)",
    "* FROM range(length(repeat('x', 1900000000)))",
]


def test_huge_values_are_refused_at_once(served):
    with basketry.connect(served.url_of("greedy")) as con, served.connect("greedy") as pg:
        assert {
            each for each in HUGE if failure(con, f"SELECT {each}").sqlstate != "54000"
        } == set()
        for sql in ("SET VARIABLE v = {}", "CREATE TEMP MACRO m() AS {}; SELECT m()", "CREATE TEMP TABLE t AS SELECT {}"):  # fmt: skip
            assert failure(con, sql.format(HUGE[0])).sqlstate == "54000"
        assert "width" in failure(con, "SELECT printf('%*d', 1900000000, 1)").message
        for sql in ("SELECT {}", "SELECT current_setting({})", "SELECT 1 WHERE 'a' SIMILAR TO {}"):
            assert refusal(pg, sql.format(HUGE[0])).sqlstate == "54000"


def test_a_capped_call_gives_what_duckdb_gives(served):
    calls = """
        repeat(product, quantity), repeat([quantity], quantity), repeat(NULL, quantity), repeat(product, -quantity),
        lpad(product, quantity + 5, '.'), rpad(product, NULL + quantity, '.'), replace(product, 'a', store), replace(product, '', region),
        regexp_replace(product, '(.)a', '\\1\\1', 'g'), regexp_replace(product, 'a', store), array_to_string([product, NULL, store], ', and then there is also '),
        range(quantity), range(1, quantity), generate_series(quantity, 0, -1), generate_series(quantity), range(0, quantity, NULL),
        range(ordered_at, ordered_at + INTERVAL 3 DAY, INTERVAL 1 DAY), list_resize([1], quantity, 0), bitstring('1', quantity)::TEXT,
        printf('%' || quantity || 'd of 2026', 7), format('{} in 2026', product), length(repeat(product, 5000)), (SELECT count(*) FROM range(5000)),
        replace(replace(replace(product, 'a', 'aa'), 'e', 'ee'), 'i', (SELECT 'ii'))"""
    queries = [
        f"SELECT {calls} FROM (FROM sales WHERE quantity > 0 ORDER BY ALL LIMIT 50)",
        "SELECT product.repeat(quantity) AS a, upper(product).replace('A', store) AS b FROM (FROM sales WHERE quantity > 0 ORDER BY ALL LIMIT 5)",
        "SELECT replace(region, 'e', 'ee'), repeat('*', count(*) // 9000) FROM sales GROUP BY replace(region, 'e', 'ee') ORDER BY 1",
        "SELECT range('2026-01-01', TIMESTAMP '2026-01-03', '1 day'), * REPLACE (1 AS a, 2 AS b, 3 AS c) FROM t: range(2000, 2002), (VALUES (0, 0, 0)) AS replace(a, b, c)",
        "SELECT DISTINCT (repeat(region, size) || 'x'), -length(region.repeat(size)), CASE WHEN true THEN format(region, 1) END, to_json(t) FROM (SELECT region, 2 AS size, lpad(region, size, '.') FROM sales) AS t ORDER BY ALL",
        "MINE ITEMSETS OF COLUMNS (replace(region, 'e', store), (repeat(store, 2))) FROM sales GROUP BY repeat(region, 2) HAVING support >= 30% ORDER BY ALL",
        "SELECT sum(length(regexp_replace(repeat(product, 500), 'zzz', repeat('y', 99), 'g'))), array_to_string(['a', 'b'], sep := '-') FROM (FROM sales LIMIT 3000)",
        "CREATE TEMP TABLE c (s TEXT CHECK (replace(s, ' ', '__') <> ''), t AS (regexp_replace(s, ' ', '[space]', 'g'))); INSERT INTO c VALUES ('a b'); FROM c",
        "MINE ITEMSETS OF replace(product, 'a', 'aa') PER order_id FROM sales HAVING support >= 9% ORDER BY itemset",
    ]
    with (
        basketry.connect(served.url_of("modest")) as reader,
        basketry.connect(served.url) as writer,
    ):
        for sql in queries:
            capped, plain = reader.sql(sql), writer.sql(sql)
            assert (capped.columns, capped.types) == (plain.columns, plain.types)
            assert capped.fetchall() == plain.fetchall()


def test_mining_is_shared_and_who_waits_can_be_seen(served):
    with ExitStack() as cleanup, basketry.connect(served.url) as admin:
        pool = cleanup.enter_context(ThreadPoolExecutor(5))
        for number in range(4):
            greedy = cleanup.enter_context(closing(served.connect("greedy")))
            pool.submit(greedy.execute, f"{ENDLESS_MINE} AND size < {9 + number}")
        wait_until(lambda: admin.sql(WAITING).fetchall() == [("greedy",)] * 2)
        # Nor does anyone wait behind a MINE that they want too, and that has yet to get its turn.
        pool.submit(cleanup.enter_context(closing(served.connect("greedy"))).execute, f"{SMALL_MINE} AND size < 7")  # fmt: skip
        wait_until(lambda: len(admin.sql(WAITING)) == 3)
        assert admin.sql(f"{SMALL_MINE} AND size < 7").fetchall()
        status, out, _ = run_cli(served.url, "--format", "csv", "-c", "FROM pg_stat_activity")
        assert (status, out.count(",Lock,mining,")) == (0, 3)
        ended = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'greedy'"
        assert admin.sql(ended).fetchall() == [(True,)] * 5


def test_some_connections_are_kept_for_writers():
    with serving_here(connections=4) as served, ExitStack() as cleanup:
        for _ in range(2):
            cleanup.enter_context(served.connect("viewer"))
        with pytest.raises(psycopg.OperationalError, match="the rest are for others"):
            served.connect("viewer")
        cleanup.enter_context(served.connect())
        with pytest.raises(psycopg.OperationalError, match="kept for writers"):
            served.connect("viewer")
        cleanup.enter_context(served.connect())


@pytest.mark.parametrize(
    "sql",
    [
        HOGS["Sorts without end"].statement,
        "CREATE TEMP TABLE t AS SELECT md5(range::TEXT) FROM range(10_000_000_000)",
        "BEGIN; DECLARE c CURSOR FOR SELECT md5(range::TEXT) FROM range(10_000_000_000); SELECT 1",
    ],
)
def test_spilling_leaves_room_on_the_disk(monkeypatch, sql):
    """On a disk with 300 MB free."""
    real, free = shutil.disk_usage, shutil.disk_usage(Path.cwd()).free
    monkeypatch.setattr(shutil, "disk_usage", lambda at: real(at)._replace(free=min(free, 300 * 10**6)))  # fmt: skip
    with serving_here(options=ServeOptions(memory="100MB")) as served, served.connect("viewer") as reader:  # fmt: skip
        assert value(reader, "SELECT current_setting('max_temp_directory_size')") == "143.0 MiB"
        if "CURSOR" in sql:
            reader.execute("BEGIN")
            sql = sql.removeprefix("BEGIN; ")
        assert refusal(reader, sql).sqlstate in ("53100", "53200")


def test_the_spill_folder_holds_nobodys_files(tmp_path):
    (tmp_path / "shop.duckdb.tmp").mkdir()
    (secret := tmp_path / "shop.duckdb.tmp" / "secret.csv").write_text("a\n1\n")
    with shop(tmp_path) as served, served.connect("greedy") as reader:
        for sql in (f"FROM '{secret}'", f'FROM "{secret}"', f"FROM query_table('\"{secret}\"')"):
            assert refusal(reader, sql).sqlstate == "42501"
    assert secret.exists()


def test_short_memory_stops_only_the_likeliest_cause(monkeypatch):
    with basketry.connect() as bystander, basketry.connect() as cause, ThreadPoolExecutor() as pool:
        running = pool.submit(bystander.sql, SLOW)
        wait_until(lambda: (bystander.progress()[1] or 0) >= 0 and WATCH._watched)
        assert cause.sql("SELECT count(*) FROM range(300_000_000) WHERE hash(range) = 7")
        monkeypatch.setattr(WATCH, "machine_bytes", int((_held() + 4e8) / 0.85))
        error = failure(cause, "SELECT md5(range::TEXT) FROM range(10_000_000_000)")
        assert (error.sqlstate, running.done()) == ("53200", False)
        bystander.interrupt()
        assert running.exception().sqlstate == "57014"


def invalidate(execute):
    """DuckDB gives up if memory runs out while it commits to an index."""
    execute("CREATE TEMP TABLE k (s TEXT PRIMARY KEY)")
    while True:
        try:
            execute(FILLS_A_KEY)
        except (psycopg.Error, basketry.Error) as error:
            if error.sqlstate == "57P02":
                return error


def test_the_server_reopens_an_invalidated_database(tmp_path):
    with (
        open(tmp_path / "log", "w") as log,
        serving(tmp_path / "shop.duckdb", "--memory", "64MB", stderr=log) as served,
    ):
        for number in (1, 2):
            with served.connect() as writer, closing(served.connect()) as idle:
                writer.execute(f"CREATE TABLE t{number} AS FROM range({number})")
                idle.execute("BEGIN; CREATE TABLE uncommitted AS SELECT 1")
                assert "opening the database again" in str(invalidate(writer.execute))
            with served.connect() as later:
                assert value(later, "SELECT count(*) FROM pg_tables") == number
                assert value(later, f"MINE ITEMSETS OF [range] FROM t{number} HAVING support > 0 AND 0 IN itemset") == [0]  # fmt: skip
    events = [line.split()[2] for line in (tmp_path / "log").read_text().splitlines()]
    assert [each for each in events if each in ("invalidated", "reopened", "fault")] == ["invalidated", "reopened"] * 2  # fmt: skip


def test_python_says_how_to_go_on_after_an_invalidation(tmp_path):
    with basketry.connect(tmp_path / "shop.duckdb") as con:
        con.sql("CREATE TABLE t AS SELECT 7; SET memory_limit = '64MB'")
        error = invalidate(con.sql)
        assert "fatal error: Failed to flush" in error.message
        assert "connect again" in failure(con, "FROM t").hint
    with basketry.connect(tmp_path / "shop.duckdb") as con:
        assert con.sql("FROM t").fetchall() == [(7,)]


def test_a_client_can_only_lower_the_operators_time_limits():
    with serving_here(statement_seconds=0.3) as served, served.connect("viewer") as reader:
        for asked, shown in {
            "0": "300ms",
            "'1h'": "300ms",
            "100": "100",
            "DEFAULT": "300ms",
        }.items():
            reader.execute(f"SET statement_timeout = {asked}")
            assert value(reader, "SHOW statement_timeout") == shown
            assert refusal(reader, SLOW).sqlstate == "57014"
        with served.connect("viewer", options="-c statement_timeout=0") as another:
            assert refusal(another, ENDLESS_MINE).sqlstate == "57014"
        with served.connect() as writer:
            assert value(writer, "SHOW statement_timeout") == "0"


def test_a_connection_that_idles_in_a_transaction_is_ended(server):
    with Raw(server) as raw:
        raw.exchange(packed(b"Q", "SET idle_in_transaction_session_timeout = 50; BEGIN"))
        assert raw.exchange() == "25P03"


def test_pipelined_inserts_end_with_their_client():
    """Its hang-up waits behind all that it has sent, so only an answer can show that it is gone."""
    slow_row = "INSERT INTO t SELECT count(*) FROM range(20_000_000) WHERE hash(range) = 7"
    row = packed(b"B", "", "", struct.pack(">HHH", 0, 0, 0)) + packed(b"E", "", bytes(4))
    with serving_here() as served, served.connect() as watcher:
        watcher.execute("CREATE TABLE t (n BIGINT)")
        with Raw(served) as raw:
            raw.send(packed(b"P", "", slow_row, bytes(2)))
            raw.socket.setblocking(False)
            with suppress(BlockingIOError):
                while True:
                    raw.send(row * 1000)
        wait_until(lambda: value(watcher, "SELECT count(*) FROM pg_stat_activity") == 1)
        assert value(watcher, "SELECT count(*) FROM t") == 0


@pytest.mark.parametrize("says_goodbye", [False, True])
def test_a_hang_up_is_seen_without_pollrdhup(monkeypatch, says_goodbye):
    monkeypatch.delattr(select, "POLLRDHUP", raising=False)
    with serving_here() as served, served.connect() as watcher:
        with Raw(served) as raw:
            raw.send(packed(b"Q", SLOW))
            wait_until(lambda: active(watcher, "admin") == 2)
            raw.send(packed(b"X") if says_goodbye else b"")
            raw.socket.shutdown(socket.SHUT_RDWR)
        wait_until(lambda: active(watcher, "admin") == 1)


def test_sighup_is_logged_and_the_server_goes_on():
    with serving(stderr=subprocess.PIPE) as served:
        served.process.send_signal(signal.SIGHUP)
        assert next(line for line in served.process.stderr if "SIGHUP" in line)
        assert served.accepts("admin")


def test_a_read_only_server_shares_its_file(tmp_path):
    with shop(tmp_path, "--read-only") as served, served.connect() as admin:
        assert admin.execute(SMALL_MINE).fetchall()
        assert refusal(admin, "DROP TABLE sales").sqlstate == "25006"
        assert run_cli(tmp_path / "shop.duckdb", "--read-only", "-c", "FROM sales LIMIT 1")[0] == 0
        assert run_cli("backup", served.url, tmp_path / "copy.duckdb")[0] == 0


def test_a_forked_child_is_told_to_connect_itself(tmp_path):
    script = """if True:
        import os, basketry
        con = basketry.connect("shop.duckdb")
        query = "MINE ITEMSETS OF [range % 2] FROM range(9) HAVING support > 0"
        con.sql(query)
        if not os.fork():
            for use in (lambda: con.sql(query), lambda: basketry.connect("shop.duckdb")):
                try:
                    use()
                except basketry.Error as error:
                    print("forked" in error.message)
            con.close()
            print(len(basketry.connect().sql(query)), flush=True)
            os._exit(0)
        os.wait()
        print(len(con.sql(query)))"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.stdout.split() == [b"True", b"True", b"2", b"2"], done.stderr
