"""A load can be run again, also by two at once, here or through a server."""

import gzip
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from uuid import uuid4

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import basketry
from tests.loading.test_files import as_xlsx
from tests.support.helpers import run_cli

MONDAY, TUESDAY = "order,item\n1,tea\n1,jam\n", "order,item\n2,tea\n2,oats\n3,jam\n"


@pytest.fixture
def days(tmp_path):
    (tmp_path / "mon.csv").write_text(MONDAY)
    (tmp_path / "tue.csv").write_text(TUESDAY)
    return tmp_path


@pytest.fixture(params=["file", "server"])
def place(request, tmp_path):
    """Where to connect. Tests make their tables in a schema of their own."""
    return (
        tmp_path / "shop.duckdb"
        if request.param == "file"
        else request.getfixturevalue("server").url
    )


@pytest.fixture
def db(place):
    with basketry.connect(place) as con:
        schema = f"s{uuid4().hex}"
        con.sql(f"CREATE SCHEMA {schema}; USE {schema}")
        yield con
        con.sql(f"USE main; DROP SCHEMA {schema} CASCADE")


def count(con, table="t"):
    return con.sql(f"SELECT count(*) FROM {table}").fetchall()[0][0]


def test_a_file_is_appended_once(db, days):
    db.load(days / "mon.csv", "t")
    summary = db.load(days / "*.csv", "T", append=True)
    assert (summary.rows, count(db)) == (3, 5)
    assert "mon.csv: already loaded" in summary.notices[0]
    (days / "copy").mkdir()
    (days / "copy" / "tue.csv.gz").write_bytes(gzip.compress(TUESDAY.encode()))
    again = db.load(days / "copy" / "tue.csv.gz", "t", append=True)
    assert (again.rows, again.baskets, count(db)) == (0, 3, 5)
    assert db.load(days / "mon.csv", "t", append=True, force=True).rows == 2
    assert db.load(shutil.copy(days / "mon.csv", days / "other.csv"), "t", append=True).rows == 2


def test_a_grown_file_is_refused_and_a_new_one_of_its_name_is_not(db, days):
    db.load(path := days / "mon.csv", "t")
    path.write_text(MONDAY + "5,oats\n")
    with pytest.raises(basketry.Error, match=r"(?s)mon.csv has grown.*--force"):
        db.load([days / "tue.csv", path], "t", append=True)
    assert count(db) == 2
    path.write_text(TUESDAY)
    assert db.load(path, "t", append=True).rows == 3


@pytest.mark.parametrize(
    ("change", "rows"),
    [
        ("DROP TABLE t", 2),
        ("DROP TABLE t; CREATE TABLE t AS SELECT 9::BIGINT AS \"order\", 'x' AS item", 2),
        ("CREATE OR REPLACE TABLE t AS FROM t LIMIT 1", 2),
        ("TRUNCATE t", 2),
        ("PREPARE p AS DELETE FROM t; EXECUTE p; INSERT INTO t VALUES (9, 'x')", 2),
        ("DELETE FROM t; INSERT INTO t VALUES (9, 'x')", 2),
        ("DELETE FROM t WHERE item = 'tea'; UPDATE t SET item = upper(item)", 0),
        ("BEGIN; DROP TABLE t; ROLLBACK; CREATE TABLE IF NOT EXISTS t (a INT)", 0),
        ("ALTER TABLE t RENAME TO u; CREATE TABLE t AS FROM u", 2),
        ("ALTER TABLE t RENAME TO u; ALTER TABLE u RENAME TO t", 0),
    ],
)
def test_when_files_are_forgotten(db, days, change, rows):
    db.load(days / "mon.csv", "t")
    db.sql(change)
    assert db.load(days / "mon.csv", "t", append=True).rows == rows


def test_replacing_and_rolling_back_forget(db, days):
    db.load(days / "mon.csv", "t")
    db.load(pa.table({"order": [7], "item": ["x"]}), "t", replace=True)
    db.sql("BEGIN")
    assert db.load(days / "mon.csv", "t", append=True).rows == 2
    db.sql("ROLLBACK")
    assert db.load(days / "mon.csv", "t", append=True).rows == 2


def test_a_table_that_another_program_emptied(days):
    assert run_cli("load", days / "shop.duckdb", days / "mon.csv")[0] == 0
    with duckdb.connect(days / "shop.duckdb") as plain:
        plain.sql("DELETE FROM mon")
    assert "Loaded 2 rows" in run_cli("load", days / "shop.duckdb", days / "mon.csv", "--append")[1]


def test_a_table_that_another_program_dropped(days):
    with duckdb.connect() as plain, basketry.connect(plain) as con:
        con.load(days / "mon.csv", "t")
        plain.sql("DROP TABLE t")
        con.load(pa.table({"order": [7], "item": ["x"]}), "t")
        assert con.load(days / "mon.csv", "t", append=True).rows == 2


def test_two_sheets_of_one_workbook(con, tmp_path):
    (path := tmp_path / "b.xlsx").write_bytes(
        as_xlsx([["id", "x"], [1, "a"]], [["id", "x"], [2, "b"]])
    )
    assert [con.load(path, sheet=f"sheet{n}", append=True).rows for n in (1, 2, 1)] == [1, 1, 0]


def test_appends_at_once(place, tmp_path):
    table = f"t{uuid4().hex}"
    for number in range(3):
        (tmp_path / f"{number}.csv").write_text(f"a,b\nb\nb,c,a,n{number}\n" * 500)

    def append(number):
        with basketry.connect(place) as con:
            source = tmp_path / f"{number // 2}.csv" if number < 6 else [["a"], ["b", "c"]]
            return con.load(source, table, append=True).rows

    with basketry.connect(place) as con, ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(append, range(8))) == 4504
        assert con.sql(f"SELECT count(DISTINCT basket_id), count(*) FROM {table}").fetchall() == [
            (4504, 4504)
        ]
        con.sql(f"DROP TABLE {table}")


def test_two_transactions_cannot_take_the_same_numbers(tmp_path):
    with (
        basketry.connect(tmp_path / "s.duckdb") as one,
        basketry.connect(tmp_path / "s.duckdb") as other,
    ):
        for _ in range(2):
            one.load([["a"], ["a", "b"]], "t", append=True)
        for con in (one, other):
            con.sql("BEGIN; FROM t")
        one.load([{"c"}], "t", append=True)
        one.sql("COMMIT")
        with pytest.raises(basketry.Error):
            other.load([{"d"}], "t", append=True), other.sql("COMMIT")
        assert one.sql("SELECT list(basket_id) FROM t").fetchall() == [([1, 2, 3, 4, 5],)]


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_folders_give_columns(con, tmp_path, kind):
    con.sql(
        "COPY (SELECT 1 AS n, unnest(['tea', 'jam']) AS item, store, 'a/b c' AS area FROM (VALUES (7), (8), (NULL)) _(store)) "
        f"TO '{tmp_path}/h' (FORMAT {kind}, PARTITION_BY (store, area))"
    )
    con.load(f"{tmp_path}/h/*=[7_]*/*/*.{kind}", "t", append=True)
    for _ in range(2):
        con.load(next(tmp_path.glob("h/store=8/*/*")), "t", append=True)
    rows = con.sql("SELECT store, area, count(*) FROM t GROUP BY ALL ORDER BY 1").fetchall()
    assert rows == [(7, "a/b c", 2), (8, "a/b c", 2), (None, "a/b c", 2)]
    con.load(f"{tmp_path}/h/**", "u", partitions=False)
    assert con.sql("FROM u").columns == ["n", "item"]


def test_folders_beside_baskets(con, tmp_path):
    for store in ("07", "8"):
        (tmp_path / f"store={store}").mkdir()
        (tmp_path / f"store={store}" / "b.csv").write_text("a,b\nb\nb,c,a\n")
        pq.write_table(
            pa.table({"a": [True], "b": [False]}), tmp_path / f"store={store}" / "b.parquet"
        )
    con.load(tmp_path / "*" / "b.csv", "t")
    con.load(tmp_path / "*" / "b.parquet", "t", append=True)
    assert con.sql("FROM t WHERE basket_id IN (1, 8)").fetchall() == [
        (1, ["a", "b"], "07"),
        (8, ["a"], "8"),
    ]


def test_a_target_schema(db, days):
    schema = f"Raw {uuid4().hex}"
    db.load(days / "tue.csv", "t")
    for rows in (3, 0):
        summary = db.load(days / "tue.csv", "t", schema=schema, append=True)
        assert (summary.rows, len(db.sql(summary.statement))) == (rows, 1)
    db.sql(f'DROP SCHEMA "{schema}" CASCADE')


@pytest.mark.parametrize("stored", ["format-0001", "format-0002"])
def test_a_load_upgrades_a_catalog_and_keeps_its_views(days, stored):
    packed = Path(__file__).parents[1] / "stored" / f"{stored}.duckdb.gz"
    (path := days / "old.duckdb").write_bytes(gzip.decompress(packed.read_bytes()))
    with basketry.connect(path) as con:
        views = [
            name
            for (name,) in con.sql(
                "SELECT table_name FROM information_schema.tables WHERE table_schema = 'main'"
            ).fetchall()
        ]
        before = [sorted(map(str, con.sql(f"FROM {view}").fetchall())) for view in views]
        assert [con.load(days / "mon.csv", append=True).rows for _ in range(2)] == [2, 0]
        con.sql("REFRESH MATERIALIZED VIEWS")
        assert [sorted(map(str, con.sql(f"FROM {view}").fetchall())) for view in views] == before
        assert con.sql("FROM _basketry.alembic_version").fetchall() == [("0004",)]


def test_a_stored_record(days):
    """The file holds mon.csv in `sales`, and the view `pairs`. Never write it again."""
    packed = Path(__file__).parents[1] / "stored" / "format-0003.duckdb.gz"
    (path := days / "old.duckdb").write_bytes(gzip.decompress(packed.read_bytes()))
    with basketry.connect(path) as con:
        assert con.load(days / "*.csv", "sales", append=True).rows == 3
        assert sorted(con.sql("SELECT itemset FROM pairs").fetchall()) == [
            (["jam", "tea"],),
            (["oats", "tea"],),
        ]


def test_a_report_that_has_grown_above_its_total(con, tmp_path):
    start = "order_id,product,qty\n1,tea,2\n1,jam,3\n"
    (path := tmp_path / "report.csv").write_text(start + "Total,,5\n")
    assert [con.load(path, append=True).rows for _ in range(2)] == [2, 0]
    path.write_text(start + "2,tea,1\nTotal,,6\n")
    with pytest.raises(basketry.Error, match="has grown"):
        con.load(path, append=True)


@pytest.mark.parametrize(
    ("first", "second", "last"),
    [
        (
            "basket_id,item1,item2\n100,a,b\n107,b,\n",
            "basket_id,item1,item2\n120,a,\n130,b,a\n",
            (4, ["b", "a"], 130),
        ),
        ('id,items\n1,"a, b"\n2,b\n3,"b, a"\n', "id,items\n4,a\n5,b\n", (5, ["b"])),
    ],
)
def test_a_later_file_is_read_as_the_table_is(con, tmp_path, first, second, last):
    for name, content in (("1.csv", first), ("2.csv", second)):
        (tmp_path / name).write_text(content)
        con.load(tmp_path / name, "t", append=True)
    assert con.sql("FROM t").fetchall()[-1] == last
