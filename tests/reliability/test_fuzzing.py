"""Damaged statements, files and options. Only a result or a `basketry.Error` may come out."""

import gzip
import re
from contextlib import suppress

import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

import basketry
from tests.support.helpers import failure, store

STATEMENTS = [
    "MINE RULES CONSEQUENTS UP TO 2 WITH (label, p_value) OF items FROM t WHERE id < 3 HAVING support >= 5% AND 'a' IN antecedent ORDER BY lift DESC LIMIT 3",
    "WITH u AS (FROM t) SELECT * FROM (MINE CLOSED ITEMSETS OF items[1] FILTER (WHERE id > 0) PER id FROM u GROUP BY ROLLUP (id % 2 AS g) HAVING ANY GROUP (frequency BETWEEN 1 AND 2))",
    "EXPLAIN (ANALYZE, FORMAT JSON) MINE ITEMSETS OF COLUMNS (* EXCLUDE (items)) FROM t GROUP BY id QUALIFY row_number() OVER (PARTITION BY id ORDER BY support DESC) <= 2",
    "SET mine_method = 'amm'; CREATE OR REPLACE TEMP VIEW v AS FROM mine($$ MINE MAXIMAL ITEMSETS OF items FROM t HAVING support > 1 / 3 $$); FROM v",
]
FILES = [
    b'order_id;product;price;day\r\n1;tea;2,50;25.03.2026\r\n1;"j;am";1,00;25.03.2026\r\n',
    b"tea,jam\njam\nmilk,tea,jam\n",
    b"@ITEM=1=tea\n1 2 3\n2 3\n",
    b"id,tea,jam\n1,0,1\n2,1,1\n",
    b'{"id": 1, "items": ["a"]}\n{"id": 2, "items": []}\n',
    gzip.compress(b"['a', 'b']\n['b']\n", mtime=0),
]
WORDS = sorted(set(re.findall(r"\w+|\S", " ".join(STATEMENTS))))


@st.composite
def damaged(draw, originals, spares):
    parts = list(draw(st.sampled_from(originals)))
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(parts)))
        parts[at : at + draw(st.integers(0, 2))] = draw(st.lists(spares, max_size=2))
    return parts


@given(damaged([statement.split() for statement in STATEMENTS], st.sampled_from(WORDS)))
def test_statements(shared, words):
    store(shared, "ab abc b")
    with suppress(basketry.Error):
        shared.sql(" ".join(words))
    assert len(shared.sql("MINE ITEMSETS OF [1, 2] FROM range(2) HAVING support > 0")) == 3


@given(damaged(FILES, st.sampled_from(list(b'\0\n\r\t ",;[]{}1a\xff'))))
def test_files(shared, tmp_path_factory, content):
    (path := tmp_path_factory.mktemp("damaged") / "data").write_bytes(bytes(content))
    shared.sql("CREATE OR REPLACE TABLE data AS FROM range(77)")
    try:
        rows = shared.load(path, replace=True).rows
    except basketry.Error:
        rows = 77
    assert len(shared.sql("FROM data")) == rows


@pytest.mark.parametrize(
    "options",
    [{"encoding": each} for each in ("", "undefined", "a\0", 5)]
    + [
        {"skip": 10**20},
        {"skip": "1"},
        {"header": "no"},
        {"delimiter": 1},
        {"split": 5.0},
        {"split": [1.5]},
    ],
)
def test_options(con, tmp_path, options):
    (path := tmp_path / "data.csv").write_bytes(FILES[0])
    with pytest.raises(basketry.Error, match=next(iter(options))):
        con.load(path, **options)


@pytest.mark.parametrize(("value", "style"), [(1767225600, "[h]:mm:ss"), (-1e20, "yyyy-mm-dd")])
def test_times_that_no_spreadsheet_can_show(con, tmp_path, value, style):
    with xlsxwriter.Workbook(tmp_path / "data.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["order_id", "day"])
        sheet.write_row(1, 0, [value, value], book.add_format({"num_format": style}))
    with pytest.raises(basketry.Error, match="cannot be read as a spreadsheet"):
        con.load(tmp_path / "data.xlsx")


MINE = "MINE ITEMSETS OF [1] FROM range(2) HAVING "


@pytest.mark.parametrize(
    ("statement", "parameters", "words"),
    [
        (f"{MINE}frequency >= {'0+' * 2000}1", None, "too long"),
        (f"{MINE}{'(' * 70}frequency >= 1{')' * 70}", None, "at most 64 deep"),
        (
            f"{'MINE ITEMSETS OF itemset FROM (' * 1000}FROM t{') HAVING support > 0' * 1000}",
            None,
            "at most 64 deep",
        ),
        (f"{MINE}frequency IN ({'1,' * 500_000}1)", None, "1,000,000 words"),
        (f"SELECT ${'9' * 5000}", None, "No value"),
        (f"{MINE}support >= ?", [10**5000], "4,096 bits"),
    ],
    ids=range(6),
)
def test_huge_statements(con, statement, parameters, words):
    assert words in failure(con, statement, parameters).message


def test_the_deepest_condition(con, caplog):
    assert len(con.sql(f"{MINE}{'(size > 0 AND ' * 64}frequency >= 1{')' * 64}")) == 1
    assert "reset" in failure(con, f"{MINE}support > 0 AND reset >= size").message
    assert not [record for record in caplog.records if record.name == "sqlglot"]
