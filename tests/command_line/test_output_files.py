import datetime as dt
import json
import zipfile

import pyarrow.parquet as pq
import pytest
from python_calamine import CalamineWorkbook

from basketry.cli.export import export
from basketry.errors import Error
from tests.support.helpers import run_cli

ROW = "SELECT ['=1+1', 'b'] AS a, '=cmd()' AS b, 'inf'::DOUBLE AS c, 9007199254740993 AS d, DATE '2026-01-02' AS e, 0.1::DOUBLE AS f"


def test_each_format(con, tmp_path):
    for extension in ("csv", "json", "parquet", "XLSX"):
        export(con.sql(ROW), tmp_path / f"out.{extension}")
    assert (tmp_path / "out.csv").read_text().splitlines()[
        1
    ] == '"[""=1+1"",""b""]",=cmd(),inf,9007199254740993,2026-01-02,0.1'
    assert json.loads((tmp_path / "out.json").read_text())[0]["c"] == "Infinity"
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == con.sql(ROW).arrow().to_pylist()
    sheet = CalamineWorkbook.from_path(tmp_path / "out.XLSX").get_sheet_by_index(
        0, load_merged_cells=False
    )
    assert sheet.to_python()[1] == [
        "=1+1, b",
        "=cmd()",
        "Infinity",
        "9007199254740993",
        dt.date(2026, 1, 2),
        0.1,
    ]
    with zipfile.ZipFile(tmp_path / "out.XLSX") as book:
        assert b"<f>" not in book.read("xl/worksheets/sheet1.xml")


@pytest.mark.parametrize("query", ["FROM range(1100000)", "SELECT repeat('x', 40000)"])
def test_what_a_sheet_cannot_hold_leaves_the_old_file(con, tmp_path, query):
    (tmp_path / "out.xlsx").write_text("old")
    with pytest.raises(Error, match="holds"):
        export(con.sql(query), tmp_path / "out.xlsx")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_scripts_with_commands(tmp_path):
    (tmp_path / "inner.sql").write_text(".output first.csv\nSELECT 1 AS a;\n")
    script = (
        ".read inner.sql\n.mode csv\nSELECT '\n.mode json' AS b;\nSELECT 3 AS c; SET threads = 1"
    )
    (tmp_path / "a.sql").write_text(script)
    assert run_cli("-f", "a.sql", cwd=tmp_path) == (0, 'b\n"\n.mode json"\nc\n3\n', "")
    assert (tmp_path / "first.csv").read_text() == "a\n1\n"
    assert (
        run_cli(
            "-c", "SELECT 1 AS a; SELECT 2 AS b", "-o", "last.csv", "--format", "csv", cwd=tmp_path
        )[1]
        == "a\n1\n"
    )
    assert (tmp_path / "last.csv").read_text() == "b\n2\n"
    assert "LINE 3" in run_cli(stdin=b".timer off\nSELECT 1;\nSELECT nope;")[2]
    assert ".parquet" in run_cli("-c", "SELECT 1", "-o", "out.doc", cwd=tmp_path)[2]


def test_each_result_goes_to_one_place(tmp_path):
    script = (
        "SELECT 1 a;\n.output b.csv\nSELECT 2 b;\n.output t.csv\n.tables\n.mode json\nSELECT 3 c;"
    )
    assert run_cli("-c", script, "-o", "c.csv", "--format", "csv", cwd=tmp_path) == (
        0,
        "a\n1\n",
        "",
    )
    written = [(tmp_path / f"{name}.csv").read_text() for name in "btc"]
    assert written == ["b\n2\n", "name,kind,rows\n", "c\n3\n"]
    failing = run_cli("-c", "SELECT 1 a; FROM nope", "-o", "d.csv", "--format", "csv", cwd=tmp_path)
    assert failing[:2] == (1, "a\n1\n")
    assert "no result to write to e.csv" in run_cli("-c", ".output e.csv", cwd=tmp_path)[2]


def test_a_private_file_stays_private(con, tmp_path):
    (path := tmp_path / "out.csv").touch(0o600)
    export(con.sql("SELECT 1 AS n"), path)
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("n\n1\n", 0o600)
