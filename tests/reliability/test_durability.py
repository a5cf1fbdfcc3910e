"""A load or refresh that dies halfway leaves the old contents whole."""

import resource
import signal
import subprocess
import time

import pytest

import basketry
from tests.support.helpers import command, run_cli

ROWS = 3_000_000


@pytest.fixture(scope="module")
def big_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("big") / "lines.csv"
    with basketry.connect() as con:
        con.sql(
            f"COPY (SELECT range // 3 AS id, md5(range::VARCHAR) AS item FROM range({ROWS})) TO '{path}'"
        )
    return path


@pytest.fixture(params=["replace", "append", "refresh"])
def change(request, tmp_path, big_file):
    """The database, with one row in `t`, and the arguments that write millions more."""
    path = tmp_path / "shop.duckdb"
    with basketry.connect(path) as con:
        if request.param != "refresh":
            con.sql("CREATE TABLE t AS SELECT 1::BIGINT AS id, 'old' AS item")
            return path, ["load", path, big_file, "--table", "t", f"--{request.param}"]
        con.sql(
            """CREATE TABLE source AS SELECT 1 AS n;
               CREATE MATERIALIZED VIEW t AS SELECT md5(itemset::VARCHAR) AS item
               FROM (MINE ITEMSETS OF range(n) FROM source HAVING support > 0);
               UPDATE source SET n = 22"""
        )
    return path, [path, "-c", "REFRESH MATERIALIZED VIEWS"]


def rows_in(path):
    with basketry.connect(path) as con:
        return con.sql("SELECT count(*) FROM t").fetchall()[0][0]


def test_kill_9(change, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    path, arguments = change
    before = path.stat().st_size
    with subprocess.Popen(command(*arguments), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and path.stat().st_size < before + 5_000_000:
            time.sleep(0.002)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert rows_in(path) == 1


def test_a_full_disk(change):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (8_000_000, 8_000_000))

    path, arguments = change
    status, _, err = run_cli(*arguments, preexec_fn=limit_files)
    assert status == 1
    assert "File too large" in err
    assert "Traceback" not in err
    assert rows_in(path) == 1


def test_loading_from_standard_input(tmp_path):
    status, out, _ = run_cli(
        "load", tmp_path / "shop.duckdb", "-", "--table", "t", stdin=b"a,b\nb\nb,c,a\n"
    )
    assert (status, out.splitlines()[0]) == (
        0,
        "Loaded 3 rows into t (layout baskets). It holds 3 baskets of 3 different items. Try:",
    )
    assert "[a, b]" in run_cli(tmp_path / "shop.duckdb", "-c", out.splitlines()[1])[1]
