import csv
import io
import json
import signal
import subprocess
import time

import pytest

import basketry
from basketry.cli.formats import write_result
from tests.python_api.test_connection import ENDLESS_SCAN, ENDLESS_SEARCH
from tests.support.helpers import command, run_cli

AWKWARD = ['a,"b"', "line\nbreak", "", "日本", "\x1b[31m<b>|"]


def formatted(result, name):
    out = io.BytesIO()
    write_result(result, name, out)
    return out.getvalue().decode()


def test_a_script_from_each_source(tmp_path):
    script = "CREATE TABLE t AS SELECT 'é' AS x;\r\nSET threads = 1; FROM t; SELECT 2 AS y"
    path = tmp_path / "script.sql"
    path.write_text(script, encoding="utf-8-sig")
    expected = (0, "x\né\ny\n2\n", "")
    assert run_cli("--format", "csv", "-c", script) == expected
    assert run_cli("--format", "csv", "-f", path) == expected
    assert run_cli("--format", "csv", stdin=path.read_bytes()) == expected


def test_a_database_file_keeps_results(tmp_path):
    path = tmp_path / "shop.duckdb"
    mine = "MINE ITEMSETS OF x PER k FROM (VALUES (1, 'a'), (NULL, 'b')) v(k, x) HAVING support > 0"
    status, out, err = run_cli(path, "-c", f"CREATE TABLE r AS {mine}")
    assert (status, out) == (0, "")
    assert "Notice: 1 row was left out" in err
    _, out, _ = run_cli(path, "-c", "FROM r", "--format", "json")
    assert json.loads(out) == [{"itemset": ["a"], "size": 1, "frequency": 1, "support": 1.0}]


def test_an_error_keeps_earlier_results_and_fails():
    status, out, err = run_cli("--format", "csv", "-c", 'SELECT 1 AS a;\nSELECT "\x1b"; SELECT 2')
    assert (status, out) == (1, "a\n1\n")
    assert 'LINE 2: SELECT "\ufffd"; SELECT 2\n               ^' in err
    assert "Traceback" not in err


def test_unreadable_scripts(tmp_path):
    assert run_cli("-f", tmp_path / "no.sql")[::2] == (
        1,
        f"Error: Cannot read {tmp_path / 'no.sql'}: No such file or directory.\n",
    )
    status, _, err = run_cli(stdin="SELECT 1;\nSELECT 'é'".encode("cp1252"))
    assert status == 1
    assert "Line 2 of standard input is not UTF-8" in err


def test_a_closed_pipe_ends_quietly():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command("-c", "FROM range(1000000)"), **pipes) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize("query", [ENDLESS_SEARCH, ENDLESS_SCAN])
def test_ctrl_c(query):
    warm_up = "MINE ITEMSETS OF [1, 2] FROM range(1) HAVING support > 0"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        command("-c", f"{warm_up}; SET threads = 2; {query}"), **pipes
    ) as process:
        process.stdout.readline()
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[1].endswith(b"Interrupted.\n")
    assert process.returncode == 130


def test_csv_round_trips(con):
    result = con.sql("""SELECT unnest($1) AS "a,b", $1 AS list, 0.1::DOUBLE / 3 AS x""", [AWKWARD])
    header, *rows = csv.reader(io.StringIO(formatted(result, "csv")))
    assert header == ["a,b", "list", "x"]
    assert [(a, json.loads(b), float(c)) for a, b, c in rows] == result.fetchall()
    assert formatted(con.sql("SELECT '' AS a, NULL AS b"), "csv") == 'a,b\n"",\n'


def test_json_is_strict(con):
    result = con.sql(
        "SELECT 'inf'::DOUBLE a, ['-inf'::DOUBLE, 1.5] a, {'NaN': 'nan'::FLOAT} b, NULL c, $1 d "
        "FROM range(20000)",
        [AWKWARD],
    )
    row = {"a": "Infinity", "a_1": ["-Infinity", 1.5], "b": {"NaN": "NaN"}, "c": None, "d": AWKWARD}
    assert json.loads(formatted(result, "json")) == [row] * 20000
    assert json.loads(formatted(con.sql("FROM range(0)"), "json")) == []


def test_tables_align_and_keep_text_inert(con):
    result = con.sql("SELECT unnest($1) AS item, unnest([1, 20, NULL]) AS n", [[*AWKWARD[3:], "é"]])
    assert formatted(result, "table").splitlines() == [
        "item          n",
        "---------  ----",
        "日本          1",
        "\ufffd[31m<b>|    20",
        "é          NULL",
        "(3 rows)",
    ]
    assert formatted(result, "markdown").splitlines()[:4] == [
        "| item | n |",
        "| --- | ---: |",
        "| 日本 | 1 |",
        "| \ufffd[31m\\<b\\>\\| | 20 |",
    ]


def test_generate(tmp_path):
    path = tmp_path / "made.duckdb"
    common = ["generate", path, "--baskets", 120_000, "--items", 200]
    for options in (
        ["--table", "a"],
        ["--table", 'b"'],
        ["--table", "c", "--seed", 1, "--density", 0.05],
    ):
        assert run_cli(*common, *options)[0] == 0
    assert "already exists" in run_cli(*common, "--table", "a")[2]
    assert "from 0 to 1" in run_cli(*common, "--table", "d", "--density", 2)[2]
    with basketry.connect(path) as con:
        assert len(con.sql('FROM a EXCEPT FROM "b"""')) == 0
        for table in "ac":
            summary = f"SELECT count(DISTINCT basket_id), max(basket_id), avg(len(items)), max(list_max(items)) FROM {table}"
            assert con.sql(summary).fetchall() == [
                (120_000, 120_000, pytest.approx(10, rel=0.03), 199)
            ]
        triples = "MINE ITEMSETS OF items FROM {} HAVING support >= 0.1% AND size = 3"
        assert len(con.sql(triples.format("a"))) > 1000 > len(con.sql(triples.format("c"))) == 0
