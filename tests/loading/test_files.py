"""Each layout, saved as people save it, loads as the clean file does, or says why not."""

import csv
import datetime as dt
import gzip
import io
import json

import pytest
import xlsxwriter

import basketry
from tests.support.helpers import frequencies

DAY = dt.date(2026, 3, 25)
LINES = [
    ["order_id", "day", "product", "price"],
    [1, DAY, "café", 2.5],
    [1, DAY, 'tea, "green"', 1.25],
    [2, DAY, "café", 2.5],
    [2, DAY, "milk", 0.99],
    [3, DAY, "milk", 1.0],
]
BASKETS = [
    ["café", "milk", "tea, hot"],
    ["milk"],
    ["tea, hot", "café"],
    ["jam", "milk", "café", "tea, hot"],
    ["jam"],
]
ITEMS = ["café", "jam", "milk", "tea, hot"]
FLAGS = [[item in basket for item in ITEMS] for basket in BASKETS]
NUMBERED = list(enumerate(BASKETS, 1))
SORTED = [(number, sorted(basket)) for number, basket in NUMBERED]
FILES = {
    "order lines": (LINES, [tuple(row) for row in LINES[1:]]),
    "ragged": (BASKETS, NUMBERED),
    "padded": ([[*basket, "", "", ""][:4] for basket in BASKETS], NUMBERED),
    "with ids": ([[f"T{10 * number}", *basket] for number, basket in NUMBERED], NUMBERED),
    "with a header": (
        [["id", "Item 1", "Item 2", "Item 3", "Item 4"]]
        + [[number, *basket] for number, basket in NUMBERED],
        NUMBERED,
    ),
    "one-hot": ([ITEMS] + [list(map(int, row)) for row in FLAGS], SORTED),
    "one-hot with an index": (
        [["", *ITEMS]] + [[at, *row] for at, row in enumerate(FLAGS)],
        SORTED,
    ),
}


def as_csv(rows, delimiter=",", end="\n", spell=lambda cell: cell, **options):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, lineterminator=end, **options).writerows(
        [list(map(spell, row)) for row in rows]
    )
    return out.getvalue()


def european(cell):
    return (
        f"{cell:%d.%m.%Y}"
        if isinstance(cell, dt.date)
        else str(cell).replace(".", ",")
        if isinstance(cell, float)
        else cell
    )


def as_xlsx(*sheets):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"default_date_format": "dd/mm/yy"}) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    return out.getvalue()


WAYS = {
    "clean": lambda rows: as_csv(rows).encode(),
    "tabs": lambda rows: as_csv(rows, "\t").encode(),
    "semicolons": lambda rows: as_csv(rows, ";", "\r\n", european).encode("cp1252"),
    "utf-16": lambda rows: as_csv(rows, "\t", "\r\n").encode("utf-16"),
    "byte-order mark": lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "declared separator": lambda rows: ("sep=;\n" + as_csv(rows, ";")).encode(),
    "title": lambda rows: as_csv([["Sales in March", "", "", ""], [], *rows]).encode(),
    "empty rows": lambda rows: as_csv(
        [*rows[:2], [], ["", "", "", ""], [" "], *rows[2:], []]
    ).encode(),
    "mixed line ends": lambda rows: (
        as_csv(rows[:2], end="\r\n") + as_csv(rows[2:]).rstrip("\n")
    ).encode(),
    "gzip": lambda rows: gzip.compress(as_csv(rows).encode()),
    "xlsx": lambda rows: as_xlsx([["Sales in March"], [], *rows], []),
}


@pytest.fixture
def load(con, tmp_path):
    def load(content, name="data [1]", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        con.load(path, "t", **options)
        return con.sql("FROM t")

    return load


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("layout", FILES)
def test_layouts(load, layout, way):
    rows, expected = FILES[layout]
    assert load(WAYS[way](rows)).fetchall() == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1 2 3 \n2  4\n\n3\n", [[1, 2, 3], [2, 4], [3]]),
        (
            "@CONVERTED_FROM_TEXT\n@ITEM=1=it's\n@ITEM=2=tea\n# note\n1 2\r\n2\n",
            [["it's", "tea"], ["tea"]],
        ),
        ("a, b ,c\n b\nc,\u00a0a\n", [["a", "b", "c"], ["b"], ["c", "a"]]),
        ("5,007\n007\n5,7,007\n", [["5", "007"], ["007"], ["5", "7", "007"]]),
        ("1,5,7\n2,7\n3,5,2,7\n4,5\n", [[5, 7], [7], [5, 2, 7], [5]]),
        ('a,"b\nc"\n"b\nc"\nd,a,e\n', [["a", "b\nc"], ["b\nc"], ["d", "a", "e"]]),
        (
            "item 7\nitem 1,item 2\nitem 2,item 7,item 1\n",
            [["item 7"], ["item 1", "item 2"], ["item 2", "item 7", "item 1"]],
        ),
        ("a,b\n0,0\n1,0\n", [[], ["a"]]),
    ],
)
def test_basket_files(load, content, expected):
    assert [items for _, items in load(content).fetchall()] == expected


@pytest.mark.parametrize(
    ("usual", "late", "kind", "value"),
    [
        ("7", "2.55", "DOUBLE", 2.55),
        ("7", "00123", "VARCHAR", "00123"),
        ("7", "12E3", "VARCHAR", "12E3"),
        ("7", "C536379", "VARCHAR", "C536379"),
        ("7", "9007199254740993", "BIGINT", 9007199254740993),
        ("7.5", "9007199254740993", "VARCHAR", "9007199254740993"),
        ("7", "NA", "BIGINT", None),
        ("", "5", "BIGINT", 5),
        ("1.5", '"1,234.5"', "DOUBLE", 1234.5),
        ("true", "FALSE", "BOOLEAN", False),
        ("01/02/2011", "13/02/2011", "DATE", dt.date(2011, 2, 13)),
        ("1/2/2011 8:05", "2/13/2011 1:05 PM", "TIMESTAMP", dt.datetime(2011, 2, 13, 13, 5)),
        ("2011-01-02", "2011-01-02 10:00:00", "TIMESTAMP", dt.datetime(2011, 1, 2, 10)),
        ("2011-01-02", "2011-02-30", "VARCHAR", "2011-02-30"),
        ("2011-01-02 10:00", "2011-01-02 10:00+02", "VARCHAR", "2011-01-02 10:00+02"),
        ("2-Jan-2011", "3-Feb-2011", "DATE", dt.date(2011, 2, 3)),
    ],
)
def test_types_are_judged_on_all_rows(load, usual, late, kind, value):
    result = load("id,x\n" + f"2,{usual}\n" * 30_000 + f"3,{late}\n")
    assert (result.types[1], result.fetchall()[-1]) == (kind, (3, value))


@pytest.mark.parametrize(
    ("content", "words", "options", "last"),
    [
        ("id,x\n5,01/02/11\n", "--date-order dmy", {"date_order": "dmy"}, (5, dt.date(2011, 2, 1))),
        ("id;x\n5;1.234\n", "--decimal", {"decimal": ","}, (5, 1234)),
        ("1,2\n1,3\n2,1\n2,3\n", "--layout", {"layout": "table"}, (2, 3)),
        (as_xlsx(LINES, [["id", "x"], [5, "007"]]), "--sheet", {"sheet": "sheet2"}, (5, "007")),
        ("Report\n" + "a,b\nb\n" * 40, "--skip", {"skip": 1}, (80, ["b"])),
        ("D1,a,b\nD1,b\nD2,b,c,a\n", "--id-column", {"id_column": 1}, (3, ["b", "c", "a"])),
    ],
)
def test_an_open_choice_names_its_option(load, content, words, options, last):
    with pytest.raises(basketry.Error) as caught:
        load(content)
    assert words in str(caught.value)
    assert load(content, **options).fetchall()[-1] == last


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("id,x,y\n" + "5,a,b\n" * 5000 + "6,a\n7,a,b\n", "line 5002: 2 fields"),
        ('id,x\n5,"a\nb"\n' + "5,a\n" * 20 + "6,a,b\n", "line 24: 3 fields"),
        ("id,x\n" + "5,a\n" * 20 + '6,"a\n7,b\n', "line 22"),
        ("id,é\n".encode() + b"5,a\n" * 300_000 + b"6,caf\xe9\n", "line 300002"),
        ("a,b\n" + "0,1\n" * 5000 + "1,maybe\n", "line 5002: Column b"),
        ("1 2 3\n" * 60 + "1 -1 2 -2\n", "line 61"),
        ('{"a": 1}\n{"a": \n{"a": 3}\n', "line"),
        (gzip.compress(b"id,x\n" + b"5,a\n" * 9999)[:-12], "truncated"),
        (b"PK\x03\x04 no sheet", "spreadsheet"),
        (b"PAR1 no table", "cannot be read"),
        ("\n\n", "no rows"),
    ],
    ids=lambda value: None if len(value) < 30 else "file",
)
def test_a_bad_file_is_named_and_changes_nothing(con, load, content, words):
    con.sql("CREATE TABLE t AS SELECT 'old' AS x; BEGIN")
    with pytest.raises(basketry.Error) as caught:
        load(content, replace=True)
    assert words in caught.value.message
    assert "data [1]" in caught.value.message
    assert con.sql("ROLLBACK; FROM t").fetchall() == [("old",)]


def test_totals_and_spare_separators_are_not_data(load):
    assert load("id,item,n,\n1,a,2,\n1,b,3,\nTotal,,5,\n").fetchall() == [(1, "a", 2), (1, "b", 3)]


def test_splitting_a_column(load):
    cells = ["a, b,c", "['a', \"it's\"]", '["\\u00e9", "x,y"]', ""]
    result = load(as_csv([["id", "Items"], *enumerate(cells)]), split="items")
    assert [row[1] for row in result.fetchall()] == [
        ["a", "b", "c"],
        ["a", "it's"],
        ["é", "x,y"],
        None,
    ]


def test_json_lines_and_parquet(con, load, tmp_path):
    rows = [{"id": 1, "day": "01/02/11", "items": ["a"]}] * 30_000 + [
        {"id": "C2", "items": [], "late": 2.5}
    ]
    expected = ("C2", None, [], 2.5)
    result = load("\n".join(map(json.dumps, rows)).encode("utf-16"), "t.jsonl")
    assert (result.fetchall()[0], result.fetchall()[-1]) == (
        ("1", "01/02/11", ["a"], None),
        expected,
    )
    con.sql(f"COPY t TO '{tmp_path}/t.parquet'")
    assert con.load(tmp_path / "t.parquet", "u", layout="baskets").baskets == 30_001


def test_patterns_and_appending(con, load, tmp_path):
    (tmp_path / "m1.csv").write_text("Order,item\n1,7\n1,8\n")
    (tmp_path / "m2.csv").write_text("ITEM;order\n8;2\n007;2\n")
    summary = con.load(str(tmp_path / "m?.csv"))
    assert (summary.table, summary.rows, summary.baskets, summary.items) == ("m", 4, 2, 3)
    assert frequencies(con.sql(summary.statement)) == {("7", "8"): 1, ("007", "8"): 1}
    load("a,b\nb\nb,c,a\n")
    with pytest.raises(basketry.Error, match="--append or --replace"):
        load("a,b\nb\n")
    assert load("1 2\n", append=True).fetchall()[-1] == (4, ["1", "2"])


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("2.5,1,a", "line 3.*'2.5'"),
        ("007,1,a", "'007'"),
        ("1,1.234,a", "'1.234'"),
        ("3000000000,1,a", "INTEGER"),
    ],
)
def test_appending_never_rounds(con, load, row, words):
    con.sql("CREATE TABLE t (id INTEGER, price DECIMAL(5, 2), code VARCHAR)")
    with pytest.raises(basketry.Error, match=words):
        load(f"id,price,code\n1,2.5,a\n{row}\n", append=True)
    assert [
        str(value) for value in load("code,id,price\n1.50,2.0,2.5\n", append=True).fetchall()[0]
    ] == ["2", "2.50", "1.50"]


@pytest.mark.parametrize(
    "options",
    [
        {"layout": "wide"},
        {"nope": 1},
        {"encoding": "hex"},
        {"append": True, "replace": True},
        {"split": "nope"},
    ],
)
def test_wrong_options(load, options):
    with pytest.raises(basketry.Error):
        load("id,x\n5,a\n", **options)


def test_wide_tables(con, tmp_path):
    def written(width):
        rows = (",".join(f"{lead}{at}" for at in range(width)) for lead in ("question ", "v", "w"))
        (tmp_path / "wide.csv").write_text("\n".join(rows))
        return tmp_path / "wide.csv"

    con.sql("SET memory_limit = '512MB'")
    assert con.load(written(600), layout="table").rows == 2
    assert (
        len(con.sql("MINE ITEMSETS OF COLUMNS (*) FROM wide HAVING size = 1 AND support > 0"))
        == 1200
    )
    with pytest.raises(basketry.Error, match="4,097 columns"):
        con.load(written(4097), layout="table", replace=True)


def test_a_table_s_name_folds_as_in_duckdb_and_a_header_in_any_alphabet(con, tmp_path):
    (first := tmp_path / "a.csv").write_text("id,Catégorie\n5,a\n6,b\n", encoding="utf-8")
    (second := tmp_path / "b.csv").write_text("ID,CATÉGORIE\n7,a\n8,b\n", encoding="utf-8")
    con.sql('CREATE TABLE "té" AS SELECT 1 AS other')
    con.load(first, table="tÉ", layout="table")
    con.load(second, table="TÉ", layout="table", append=True)
    assert con.sql('FROM "tÉ"').fetchall() == [(5, "a"), (6, "b"), (7, "a"), (8, "b")]
    assert con.sql('FROM "té"').fetchall() == [(1,)]
