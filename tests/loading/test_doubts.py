"""Files that could be misread: each is read rightly, refused, or loaded with a notice."""

import io
import random
import sqlite3
import zipfile
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

import basketry
from tests.support.helpers import run_cli

MANY = "milk,jam\ntea\njam,tea,milk\n"


@pytest.fixture
def load(con, tmp_path):
    def load(content, **options):
        path = tmp_path / "data"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        notices = con.load(path, "t", **options).notices
        return con.sql("FROM t").fetchall(), " ".join(notices)

    return load


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("a,b,c\nyes,no,yes\nno,yes,yes\n", {"layout": "onehot"}, [["a", "c"], ["b", "c"]]),
        (
            "CO₂,tea\ntea,jam\njam,CO₂,tea\n",
            {"layout": "baskets"},
            [["CO₂", "tea"], ["tea", "jam"], ["jam", "CO₂", "tea"]],
        ),
        ("101,102\n1,0\n0,1\n1,1\n", {}, [["101"], ["102"], ["101", "102"]]),
        ("Transaction,Products bought\nT1,a,b\nT2,c\nT3,b,c,a\n", {}, ["T1", "T2", "T3"]),
        ("1,milk\n1,tea\n2,milk\n", {}, ["milk", "tea", "milk"]),
        ("a,b\nt,?\n?,t\nt,t\n", {"layout": "onehot"}, [["a"], ["b"], ["a", "b"]]),
        (
            "Artikel1;Artikel2;Artikel3\na;b;\nb;;\nc;a;b\n",
            {},
            [["a", "b"], ["b"], ["c", "a", "b"]],
        ),
        ("['a', 'b, c']\n[]\n['it\\'s', nan, None]\n", {}, [["a", "b, c"], [], ["it's"]]),
        ("id,Q1,Q2,Q3\n1,7,9,3\n2,9,3,8\n3,8,7,9\n", {}, [3, 8, 9]),
        ("a,b,c\na,c,d\na,b,d\nb,c,d\nb,c,e\n", {}, list(map(list, "abc acd abd bcd bce".split()))),
        (
            "x,baby products\na,b,c\nb\na,c\n",
            {},
            [["x", "baby products"], list("abc"), ["b"], ["a", "c"]],
        ),
        ("order,item,n\n1,a,1\n1 Total,,1\n2,b,2\n2 Total,,2\nGrand Total,,3\n", {}, [1, 2]),
        ("id,a,b\n1,1,0\n2,1,1\nTotal,2,1\n", {}, [["a"], ["a", "b"]]),
        ('{"sku":"12-10-11"}\n{"sku":"2026-01-02"}\n', {}, ["12-10-11", "2026-01-02"]),
        ('{"json":12345678901234567890123}\n{"json":1}\n', {}, ["12345678901234567890123", "1"]),
        ('{"items":["a","b"]}\n{"items":"c"}\n{}\n', {}, [["a", "b"], ["c"], None]),
        ('["a","b"]\n', {"format": "json"}, [["a", "b"]]),
        ('[["a","b"],\n["b"]]', {"format": "json"}, [["a", "b"], ["b"]]),
        ('[{"a":1.5},\n{"a":2}]', {"format": "json"}, [1.5, 2]),
        ("{a,b}\n\n{b}\n", {}, [["a", "b"], ["b"]]),
        ("items\n[1, 2]\n[2]\n", {"skip": 1}, [[1, 2], [2]]),
        (
            "100,1,3,4\n200,2,3,5\n300,1,2,3,5\n400,2,5\n",
            {},
            [[1, 3, 4], [2, 3, 5], [1, 2, 3, 5], [2, 5]],
        ),
        (
            'id,v\n1,"{\'a\', \'b\'}"\n2,"(\'a\',)"\n3,"{a,nan bread}"\n4,"(big) a,b (c)"\n',
            {"split": "v"},
            [["a", "b"], ["a"], ["a", "nan bread"], ["(big) a", "b (c)"]],
        ),
        ("order,item\n1,1.1\n1,1.10\n2,1.2\n", {}, ["1.1", "1.10", "1.2"]),
        ("order,price\n1,1.1\n1,1.10\n", {}, [1.1, 1.1]),
        ("1 8\n1 9\n2 8\n2 4\n", {"layout": "table", "delimiter": " "}, [8, 9, 8, 4]),
        ("1,8\n1,9\n2,8\n2,1\n", {"header": False}, [8, 9, 8, 1]),
    ],
)
def test_read_rightly(load, content, options, expected):
    assert [row[-1] for row in load(content, **options)[0]] == expected


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("a,b,c\n1,0,1\n0,maybe,1\n1,1,0\n", {"layout": "onehot"}, "line 3: Column b"),
        ("1,2\n1,3\n2,1\n2,3\n3,1\n3,2\n", {}, "--layout table"),
        ("1 8\n1 9\n2 8\n2 4\n", {}, "--layout table"),
        ("```csv\n" + MANY + "```\n", {}, "code fence"),
        ("Date,Items\n" + MANY, {}, "--skip"),
        ("name,fav,second\nann,tea,milk\nbob,milk,\ncy,jam,tea\ndi,tea,\n", {}, "--layout table"),
        ("A,bread\nA,milk\nB,bread\nB,jam\n", {"layout": "table"}, "--no-header"),
        ("items\n[1, 2]\n[2]\n", {}, "line 1.*--skip"),
        ("id,v\n1,['a\\xa0b']\n", {"split": "v"}, "line 2.*escapes"),
        ("id,v\n1,a;b\n", {"split_on": ";"}, "needs --split"),
        ("id,day\n1,25/03/2024\n", {"date_order": "mdy"}, "--date-order"),
    ],
)
def test_refused(load, content, options, cause):
    with pytest.raises(basketry.Error, match=f"(?s){cause}"):
        load(content, **options)


@pytest.mark.parametrize(
    ("content", "options", "option"),
    [
        ("bread,milk\neggs,jam\ntea,jam\n", {}, "--no-header"),
        ("ann,bread,milk\nbob,milk,jam,tea\ncy,milk\n", {}, "--id-column 1"),
        ("1,2,3\n2,5\n3,4,5,1\n", {}, "--id-column none"),
        ("a,b,c\n1,,1\n,,\n,1,1\n", {}, "empty rows"),
        ("id,v\n1,a;b\n", {"split": "v"}, "--split-on ';'"),
    ],
)
def test_a_guess_is_told(load, content, options, option):
    assert option in load(content, **options)[1]


@pytest.mark.parametrize("end", ["Grand Total,,4\n", "Total,,4\n\nMade by the till,,\n"])
def test_totals_and_subtotals_are_no_orders(load, end):
    rows, notices = load(f"order,item,count\n1,a,1\n1,Total,2\nSubtotal,,3\n2,a,1\n{end}")
    assert rows == [(1, "a", 1), (1, "Total", 2), (2, "a", 1)]
    assert "totals" in notices


@pytest.mark.parametrize(("top", "left"), [(0, 0), (3, 2)])
def test_merged_cells_count_in_each_row(load, top, left):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out) as book:
        sheet = book.add_worksheet()
        sheet.write(top, left, "order")
        sheet.merge_range(top + 1, left, top + 2, left, 7)
        sheet.write_column(top, left + 1, ["item", "a", "b", "c"])
    assert load(out.getvalue())[0] == [(7, "a"), (7, "b"), (None, "c")]


def test_a_sqlite_file_is_named_as_one(con, tmp_path):
    sqlite3.connect(tmp_path / "s.db").execute("CREATE TABLE t (a)").connection.close()
    with pytest.raises(basketry.Error, match="sqlite:///"):
        con.load(tmp_path / "s.db")


def test_a_data_file_is_no_database(tmp_path):
    for name in ("jan.csv", "feb.csv"):
        (tmp_path / name).write_text("order,item\n1,a\n")
    status, _, error = run_cli("load", "jan.csv", "feb.csv", cwd=tmp_path)
    assert status == 1
    assert "jan.csv is a data file" in error


def test_an_open_document_sheet(load):
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(
        f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>"
        for row in [("order", "item"), (1, "a"), (1, "b")]
    )
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="s">'
            f"{rows}</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    assert load(out.getvalue())[0] == [(1, "a"), (1, "b")]


@pytest.mark.parametrize(
    ("columns", "options", "expected"),
    [
        (
            {"order_id": [8, 9], "x": [2, 3], "y": [3.0, None]},
            {"layout": "baskets"},
            [(1, [2, 3], 8), (2, [3], 9)],
        ),
        (
            {"a": [True, False], "b": [True, True], "order_id": [8, 9]},
            {},
            [(1, ["a", "b"], 8), (2, ["b"], 9)],
        ),
        ({"o": [1, 1], "item": ["a", "b"], "id": [5, 6]}, {}, [(1, "a", 5), (1, "b", 6)]),
    ],
)
def test_parquet_in_a_folder_named_like_a_column(con, tmp_path, columns, options, expected):
    (tmp_path / "o=9").mkdir()
    pq.write_table(pa.table(columns), tmp_path / "o=9" / "t.parquet")
    con.load(tmp_path / "o=9" / "t.parquet", **options)
    assert con.sql("FROM t").fetchall() == expected


def test_long_decimals_are_not_rounded(con, tmp_path):
    pq.write_table(
        pa.table({"n": pa.array([Decimal(1)], pa.decimal256(50, 2))}), tmp_path / "t.parquet"
    )
    with pytest.raises(basketry.Error, match="38 digits"):
        con.load(tmp_path / "t.parquet")


def test_files_agree_on_their_ids(con, tmp_path):
    (tmp_path / "t1.csv").write_text("1,a,b\n2,b\n3,c,a,b\n4,a\n")
    (tmp_path / "t2.csv").write_text("5,a,b\n")
    with pytest.raises(basketry.Error, match="--id-column 1"):
        con.load(tmp_path / "t*.csv")
    assert con.load(tmp_path / "t*.csv", id_column=1).items == 3


def test_appending_keeps_a_time_zone(load):
    load("id,at\n1,2026-01-02 10:00:00\n")
    with pytest.raises(basketry.Error, match="retyped"):
        load("id,at\n2,2026-01-02 23:30:00-05:00\n", append=True)


def test_a_declared_date_is_not_invented(con, tmp_path):
    other = sqlite3.connect(tmp_path / "s.db")
    other.executescript("CREATE TABLE t (day DATE); INSERT INTO t VALUES ('25/03/26')")
    other.close()
    con.load(f"sqlite:///{tmp_path}/s.db", "t")
    assert con.sql("FROM t").fetchall() == [("25/03/26",)]


def random_file(kind, draw, rows):
    """Its rows, and the table that they should give."""
    goods = [
        f"{size} {name}"
        for size in ("small", "large")
        for name in "milk tea jam rice soap ham oil".split()
    ]
    baskets = [
        draw.sample(goods, 3 if kind == "sorted" else draw.randint(1, 5)) for _ in range(rows)
    ]
    if kind == "sorted":
        baskets = sorted(map(sorted, baskets))
    tables = {
        "lines": [
            ["bill", "what"],
            *([f"A{at}", item] for at, items in enumerate(baskets) for item in items),
        ],
        "ranking": [["Q1", "Q2", "Q3", "Q4"], *(draw.sample(range(1, 5), 4) for _ in baskets)],
    }
    if kind in tables:
        return tables[kind], list(map(tuple, tables[kind][1:]))
    written = {
        "padded": [(items + [""] * 5)[:5] for items in baskets],
        "ids": [[1001 + at, *items] for at, items in enumerate(baskets)],
    }
    return written.get(kind, baskets), list(enumerate(baskets, 1))


@pytest.mark.parametrize("kind", ["ragged", "padded", "sorted", "ids", "lines", "ranking"])
def test_random_files_need_no_option(load, kind):
    for seed, count in enumerate([30, 30, 100, 100, 500]):
        rows, expected = random_file(kind, random.Random(seed), count)
        text = "".join(",".join(map(str, row)) + "\n" for row in rows)
        assert load(text, replace=True)[0] == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("item", ["½kg", "5€", "m²", "Ø-ring", "±5", "ÄÖÜ", "™mark"])
def test_signs_among_few_letters(load, encoding, item):
    rows, _ = load(f"{item},tea\n{item}\ntea,{item}\n".encode(encoding), layout="baskets")
    assert [items for _, items in rows] == [[item, "tea"], [item], ["tea", item]]


@pytest.mark.parametrize("shift", range(3))
def test_a_character_across_the_end_of_the_first_megabyte(load, shift):
    rows, notices = load("x" * shift + "牛乳\n" + "牛乳牛乳牛\n" * 70_000, layout="baskets", skip=1)
    assert (rows[-1], "1252" in notices) == ((70_000, ["牛乳牛乳牛"]), False)


@pytest.mark.parametrize(
    ("encoding", "item", "verdict"),
    [
        ("cp1251", "молоко", "Windows-1251"),
        ("cp1250", "mąka pszenna, żurek śląski", "Windows-1250"),
        ("gbk", "牛奶和面包", "GB18030"),
        ("cp932", "牛乳とパン", "CP932"),
        ("cp1252", "£3 meal", "Windows-1252"),
        ("utf-16-le", "tea", "utf-16-le"),
    ],
)
def test_an_encoding_is_found_among_english_words(load, encoding, item, verdict):
    content = "id;note;item\n" + f"5;paid, and sent to the door;{item}\n" * 50
    rows, notices = load(content.encode(encoding))
    assert rows[-1] == (5, "paid, and sent to the door", item)
    assert f"read as {verdict}" in notices


def test_a_named_encoding_wins(load):
    assert load("id,item\n5,masło\n".encode("cp1250"), encoding="cp1250") == ([(5, "masło")], "")


ORDERS = "".join(f"{1001 + at // 2},item {at % 3},{1 + at % 4},2.5\n" for at in range(12))
NAMES = "order_id,product,quantity,price\n"


@pytest.mark.parametrize(
    ("header", "options"),
    [
        (NAMES + ",,pcs,EUR\n", {}),
        ("Sales in March\n\n" + NAMES + ",,pcs,EUR\n", {}),
        ("order_id,product,Amount,\n,,quantity,price\n", {}),
        (NAMES + "id,name,pcs,EUR\n", {"subheader": True}),
        ("Order,Item,Item,Item\n" + NAMES, {"skip": 1}),
    ],
)
def test_a_header_of_two_rows(load, con, header, options):
    clean, _ = load(NAMES + ORDERS)
    if options:
        with pytest.raises(basketry.Error, match=r"(?s)line 2.*--subheader.*--skip 1"):
            load(header + ORDERS, replace=True)
    rows, notices = load(header + ORDERS, replace=True, **options)
    assert (rows, ",".join(con.sql("FROM t").columns)) == (clean, NAMES.strip())
    assert ("--no-subheader" in notices) == (not options)


@pytest.mark.parametrize(
    ("row", "options"),
    [
        (",,pcs,EUR", {"subheader": False}),
        ("1000,tea,#DIV/0!,2.5", {}),
        (",item 1,some,", {}),
        ("A1,socks,XL,", {}),
        (",caviar,-,", {}),
    ],
)
def test_an_odd_first_row_stays(load, row, options):
    rows, notices = load(f"{NAMES}{row}\n{ORDERS}", **options)
    assert (len(rows), "quantity stays text" in notices) == (13, True)


@pytest.mark.parametrize(
    ("last", "items"), [("1,NA,0", ["tea"]), ("0,2,0", ["jam"]), ("6,6,6", ["milk"])]
)
def test_an_odd_last_row_in_a_one_hot_table(load, last, items):
    assert load("tea,jam,milk\n" + "1,0,0\n0,1,0\n0,0,1\n" * 6 + last)[0][-1][1] == items


def test_a_title_above_short_rows(load):
    assert len(load("Sales report\nmilk,bread,jam\n1,1,1\n1,1,\n1,,\n1,,1\n,1,1\n1,1,1\n")[0]) == 6


def test_whole_baskets_in_one_column(load):
    content = '"jam"\n' + '"tea,jam"\n"milk,tea"\n' * 15
    assert load(content)[0][:2] == [(["jam"],), (["tea", "jam"],)]


def test_vectors_as_r_writes_them(load):
    assert load('c("a", "b")\nc("a","c")\n')[0] == [(1, ["a", "b"]), (2, ["a", "c"])]
    cells = 'id,items\n1,"c(""a"", ""b"")"\n2,cocoa\n'
    assert load(cells, split="items", replace=True)[0] == [(1, ["a", "b"]), (2, ["cocoa"])]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_first_accent_after_megabytes(load, encoding):
    assert load(("id,item\n" + "1,tea\n" * 400_000 + "2,café\n").encode(encoding))[0][-1] == (
        2,
        "café",
    )


def test_ids_written_as_floats_still_make_baskets(con, tmp_path):
    (path := tmp_path / "lines.csv").write_text("order_id,product\n1.0,tea\n1.0,jam\n2.0,tea\n")
    assert "product PER order_id" in con.load(path).statement


@pytest.mark.parametrize("padded", [" tea", "tea "])
def test_spaces_around_one_late_value_are_kept_and_named(load, padded):
    clean = "receipt,product\n" + "".join(f"{number},green tea\n" for number in range(1, 3000))
    assert load(clean)[1] == ""
    rows, notices = load(f"{clean}3000,{padded}\n", replace=True)
    assert rows[-1] == (3000, padded)
    assert 'trim("product")' in notices
