"""`basketry backup`. tests/server/test_many_clients.py takes one under stress."""

import stat
import threading
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

import basketry
from basketry.backup import back_up
from tests.server.test_guests import make_shop
from tests.support.helpers import run_cli
from tests.support.serving import serving, value

EVERYTHING = """
    CREATE TABLE staff (id INT PRIMARY KEY, boss INT REFERENCES staff (id), name TEXT COLLATE NOCASE);
    INSERT INTO staff VALUES (1, NULL, 'A'); INSERT INTO staff VALUES (2, 1, 'B');
    CREATE SEQUENCE numbers; SELECT nextval('numbers'); CREATE MACRO twice(x) AS 2 * x;
    CREATE VIEW live AS MINE ITEMSETS OF [name] FROM staff HAVING support > 0;
    CREATE MATERIALIZED VIEW kept AS FROM live; GRANT SELECT ON live TO north"""


@pytest.mark.parametrize("source", ["server", "file", "killed server"])
def test_a_backup_holds_everything(tmp_path, source):
    (day := tmp_path / "monday.csv").write_text("order_id,product\n1,tea\n1,jam\n2,tea\n")
    path, copy = make_shop(tmp_path, "SELECT 1"), tmp_path / "copy.duckdb"
    with serving(path) as served:
        with basketry.connect(served.url) as con:
            con.sql(EVERYTHING)
            con.load(day, table="sales")
            con.sql("BEGIN; DELETE FROM sales")
            if source == "server":
                assert run_cli("backup", served.url, copy)[0] == 0
                assert "locked by another process" in run_cli(path, "-c", "SELECT 1")[2]
        if source == "file":
            served.process.terminate()
            served.process.wait()
    if source != "server":
        assert run_cli("backup", path, copy)[0] == 0
    assert [each.name for each in tmp_path.glob("*copy*")] == [copy.name]
    assert stat.S_IMODE(copy.stat().st_mode) == 0o600
    with duckdb.connect(copy, read_only=True) as plain:
        assert plain.sql("SELECT count(*), twice(4) FROM sales").fetchall() == [(3, 8)]
    with basketry.connect(copy) as con:
        con.load(day, table="sales", append=True)
        con.sql("REFRESH MATERIALIZED VIEWS")
        assert con.sql("SELECT count(*), nextval('numbers') > 1 FROM sales").fetchall() == [
            (3, True)
        ]
    copy.replace(path)
    path.with_suffix(".duckdb.wal").unlink(missing_ok=True)
    with serving(path) as served, served.connect("north") as guest:
        assert value(guest, "SELECT count(*) FROM live") == 2


def test_backups_beside_large_commits_and_checkpoints(tmp_path):
    """Each transaction moves rows from one table to another, so their total never changes."""
    is_over = threading.Event()
    script = "CREATE TABLE a AS SELECT range AS n, md5(range::TEXT) AS s FROM range(400_000); CREATE TABLE b AS FROM a LIMIT 0"  # fmt: skip

    def write():
        with served.connect() as writer:
            while not is_over.is_set():
                for one, other in ("ab", "ba"):
                    writer.execute(f"INSERT INTO {other} FROM {one}; CREATE OR REPLACE TABLE {one} AS FROM {one} LIMIT 0")  # fmt: skip
                writer.execute("CHECKPOINT")

    with serving(make_shop(tmp_path, script)) as served, ThreadPoolExecutor() as pool:
        writing = pool.submit(write)
        try:
            for _ in range(8):
                back_up(served.url, tmp_path / "copy.duckdb", replaces=True)
                with basketry.connect(tmp_path / "copy.duckdb") as con:
                    sound = "SELECT count(*), count_if(s = md5(n::TEXT)) FROM (FROM a UNION ALL FROM b)"  # fmt: skip
                    assert con.sql(sound).fetchall() == [(400_000, 400_000)]
        finally:
            is_over.set()
        writing.result()


def test_a_database_in_memory(tmp_path):
    with serving("--sample") as served, basketry.connect(served.url) as con:
        con.sql("CREATE VIEW v AS MINE ITEMSETS OF product PER order_id FROM sales HAVING support >= 9%")  # fmt: skip
        assert run_cli("backup", served.url, tmp_path / "copy.duckdb")[0] == 0
        with basketry.connect(tmp_path / "copy.duckdb") as copy:
            assert (
                sorted(copy.sql("FROM v").fetchall()) == sorted(con.sql("FROM v").fetchall()) != []
            )


def test_refusals_lose_nothing(tmp_path, server):
    (earlier := tmp_path / "earlier").write_text("kept")
    for arguments, words in [
        ((server.url_of("viewer"), tmp_path / "new"), "needs the role writer"),
        ((server.url, earlier), "exists already"),
        ((server.url, server.path, "--replace"), "in use|locked"),
        ((server.path, tmp_path / "new"), "give its postgresql:// URL"),
        ((tmp_path / "nothing", tmp_path / "new"), "There is no database"),
        ((server.url, tmp_path / "no" / "folder"), "Cannot write"),
    ]:
        status, _, error = run_cli("backup", *arguments)
        assert (status, any(each in error for each in words.split("|"))) == (1, True), error
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("earlier", "kept")]
