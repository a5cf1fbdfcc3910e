"""A machine that is full, read-only or busy, and a user who cancels."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

import basketry
from basketry.mining.jit import _cache_folder
from basketry.runtime import memory_watch
from basketry.runtime.progress import Progress
from basketry.settings import parse_bytes
from tests.support.helpers import command, failure, run_cli, use

COUNT = "SELECT count(*) FROM (MINE {} ITEMSETS OF [1, 2, 3] FROM range(9) HAVING support > 0)"


def count_in_csv(target="", kernel="auto"):
    """On an empty kernel cache, fastarm is the quickest to compile."""
    return "--format", "csv", "-c", f"SET mine_kernel = {kernel}; {COUNT.format(target)}"


def leave_room(monkeypatch, size):
    memory_watch.tidy_up()
    machine = (memory_watch._held() + size) / memory_watch._FULL
    monkeypatch.setattr(memory_watch.WATCH, "machine_bytes", int(machine))


def small_files():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))


@pytest.mark.parametrize("items", ["[range % 7, 9]", "range % 7 PER range // 3"])
def test_a_full_scratch_disk(items):
    script = (
        f"SET mine_memory = '1MB'; MINE ITEMSETS OF {items} FROM range(500000) HAVING support >= 1%"
    )
    status, _, err = run_cli("-c", script, preexec_fn=small_files)
    assert (status, "File too large" in err, "TMPDIR" in err, "Traceback" in err) == (
        1,
        True,
        True,
        False,
    )


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx"])
def test_a_full_disk_under_a_result(tmp_path, name):
    query = "SELECT md5(range::VARCHAR) FROM range(5000)"
    status, _, err = run_cli("-c", query, "-o", tmp_path / name, preexec_fn=small_files)
    assert (status, "File too large" in err, "Traceback" in err) == (1, True, False)
    assert not list(tmp_path.iterdir())


def test_a_full_disk_under_the_kernel_cache(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    status, out, _ = run_cli(
        *count_in_csv(kernel="fastarm"), env=environment, preexec_fn=small_files
    )
    assert (status, out.split()[-1]) == (0, "7")


def test_a_home_that_cannot_be_written():
    environment = {"HOME": os.devnull, "PATH": os.environ["PATH"]}
    status, out, err = run_cli(*count_in_csv(kernel="fastarm"), env=environment)
    assert (status, out.split()[-1], "NUMBA_CACHE_DIR" in err) == (0, "7", True)


def test_two_first_runs_at_once_and_then_an_upgrade(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    expected = {"": "7", "CLOSED": "1"}
    runs = [
        subprocess.Popen(
            command(*count_in_csv(target)), env=environment, stdout=subprocess.PIPE, text=True
        )
        for target in expected
    ]
    assert [run.communicate()[0].split()[-1] for run in runs] == list(expected.values())
    for target, count in expected.items():
        _, out, err = run_cli(*count_in_csv(target), env=environment)
        assert (out.split()[-1], err) == (count, "")

    # The change is to a function that a kernel in another file calls, which numba would miss.
    copy = shutil.copytree(Path(basketry.__file__).parent, tmp_path / "next" / "basketry")
    script = """if True:
        import numpy as np
        from basketry.mining import itemsets
        print(itemsets.build_index(itemsets.from_matrix(np.ones((1, 1), np.int32), np.ones(1, np.int64))).buckets.argmax())"""

    def bucket():
        return subprocess.check_output(
            [sys.executable, "-c", script], cwd=copy.parent, env=environment
        )

    before, lines = bucket(), copy / "mining" / "lines.py"
    lines.write_text(
        lines.read_text().replace("return value ^ value >> 32", "return ~(value ^ value >> 32)")
    )
    assert bucket() != before


@pytest.mark.parametrize(
    "phase", ["Reading baskets", "Mining", "Counting", "Making rules", "Finishing"]
)
def test_a_cancel_in_each_phase_stores_nothing(shop, monkeypatch, phase):
    statement = (
        "CREATE TABLE rules AS MINE RULES OF product PER order_id FROM sales HAVING support >= 1%"
    )
    begin = Progress.begin

    def begin_and_cancel(self, name, *more):
        begin(self, name, *more)
        if name.startswith(phase):
            shop.interrupt()

    use(shop, partition_baskets=5000)
    with monkeypatch.context() as patch:
        patch.setattr(Progress, "begin", begin_and_cancel)
        assert isinstance(failure(shop, statement), basketry.Interrupted)
    shop.sql(statement)
    assert len(shop.sql("FROM rules")) > 100


@pytest.mark.parametrize(
    "statement",
    [
        "MINE ITEMSETS OF range(24) FROM range(2) HAVING support > 0",
        "MINE RULES WITH (improvement) OF range(19) FROM range(2) HAVING support > 0",
        "MINE ITEMSETS OF range(100_000) FROM range(2) HAVING support > 0 AND size = 100_000",
        "SELECT repeat('x', 100) || range FROM range(30_000_000)",
        pytest.param(f"SELECT 1 IN ({'1,' * 3_000_000})", id="long"),
    ],
)
def test_a_statement_stops_before_memory_runs_out(con, monkeypatch, statement):
    con.sql(COUNT.format(""))
    leave_room(monkeypatch, 100_000_000)
    assert failure(con, statement).sqlstate == "53200"
    assert con.sql(COUNT.format("")).fetchall() == [(7,)]


def test_a_kept_error_keeps_no_rows(con):
    use(con, max_results=5_000_000)
    before = pa.total_allocated_bytes()
    error = failure(con, "MINE RULES OF range(21) FROM range(2) HAVING support > 0")
    assert ("mine_max_results" in error.message, pa.total_allocated_bytes() - before < 10**6) == (
        True,
        True,
    )


@pytest.mark.parametrize("convert", ["fetchall", "df", "pl"])
def test_a_conversion_stops_before_memory_runs_out(con, monkeypatch, convert):
    result = con.sql("MINE ITEMSETS OF range(1000, 1022) FROM range(2) HAVING support > 0")
    leave_room(monkeypatch, 150_000_000)
    with pytest.raises(basketry.LimitExceeded, match=r"Use arrow\(\)"):
        getattr(result, convert)()


def test_a_server_s_result_stops_before_memory_runs_out(server, monkeypatch):
    with basketry.connect(server.url) as remote:
        leave_room(monkeypatch, 100_000_000)
        endless = "SELECT repeat('x', 100) || range FROM range(30_000_000)"
        assert failure(remote, endless).sqlstate == "53200"
        assert remote.sql("SELECT 1").fetchall() == [(1,)]


def test_duckdb_leaves_memory_for_mining_unless_told_otherwise(con, tmp_path):
    ask = "SELECT current_setting('memory_limit')"
    with duckdb.connect(tmp_path / "shop.duckdb") as own:
        ours, default = (parse_bytes(each.sql(ask).fetchall()[0][0]) for each in (con, own))
        assert ours / default == pytest.approx(50 / 80, rel=0.1)
        own.sql("SET memory_limit = '300MiB'")
        with basketry.connect(tmp_path / "shop.duckdb") as second:
            assert second.sql(ask).fetchall() == [("300.0 MiB",)]


def test_a_storm_of_cancels_leaves_no_transaction_behind(con):
    query = f"CREATE OR REPLACE TABLE t AS {COUNT.format('')}"
    con.sql(query)

    def cancel_until(done, delay):
        done.wait(delay)
        while not done.wait(0.0001):
            con.interrupt()

    for turn in range(40):
        storm = threading.Thread(target=cancel_until, args=[done := threading.Event(), turn / 8000])
        storm.start()
        with suppress(basketry.Interrupted):
            con.sql(query)
        done.set()
        storm.join()
        con.sql("BEGIN; ROLLBACK")
        assert con.sql(
            "FROM t, (SELECT count(*) FROM duckdb_views() WHERE NOT internal)"
        ).fetchall() == [(7, 0)]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_kernel_cache_mends_itself(tmp_path, suffix):
    folder = shutil.copytree(_cache_folder(), tmp_path / _cache_folder().name)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    run_cli(*count_in_csv(), env=environment)
    for file in folder.glob(f"*/baskets.count_codes*.{suffix}"):
        file.write_bytes(b"")
    first, second = (run_cli(*count_in_csv(), env=environment) for _ in range(2))
    assert (first[0], first[1].split()[-1], "Compiling" in first[2]) == (0, "7", True)
    assert second == (0, first[1], "")
