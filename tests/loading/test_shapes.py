"""Exports as shops and tools write them give the right baskets, with no options."""

import datetime as dt
import io
import json
import random
import zipfile
from itertools import starmap
from pathlib import Path

import pytest
import xlsxwriter

import basketry
from tests.loading.test_files import as_csv, as_xlsx
from tests.support.baskets import FOUR, assert_finds

INPUTS = Path(__file__).parent / "inputs"
GOODS = ["jam", "oats", "tea"]
SPELLINGS = {
    "de.csv": "Marmelade|Hafer|Tee",
    "cell_options.csv": "Jam|Oats|Tea (large, lemon)",
    "onehot_nohead.csv": "column2|column3|column4",
    "space_codes.txt": "JAM2|OAT3|TEA1",
    **dict.fromkeys(
        ["cell_with_quantities.csv", "shopify.csv", "square_items.csv"], "Jam|Oats|Tea"
    ),
}
OTHER_BASKETS = {
    "gbk.csv": [["牛奶", "面包"], ["牛奶", "面包"], ["酸奶"]],
    "ratings.dat": [[10, 20], [10, 20], [10]],
    "product_named_total.csv": [["tea", "jam", "Brite Total"]] * 2 + [["milk"]],
    "pandas_int_padded.csv": [
        [int(float(cell)) for cell in line.split(",") if cell]
        for line in (INPUTS / "pandas_int_padded.csv").read_text().split()[1:]
    ],
}


@pytest.fixture
def load(con, tmp_path):
    def load(content, name="data", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return con.load(path, "t", replace=True, **options)

    return load


@pytest.mark.parametrize("name", sorted(path.name for path in INPUTS.iterdir()))
def test_stored_inputs(con, name):
    spelled = dict(zip(GOODS, SPELLINGS.get(name, "jam|oats|tea").split("|"), strict=True))
    baskets = OTHER_BASKETS.get(name) or [[spelled[item] for item in each] for each in FOUR]
    assert_finds(con, con.load(INPUTS / name), baskets)


def day(number):
    return dt.date(2026, 3, 1) + dt.timedelta(number // 40)


def per_basket(header, row, **options):
    return lambda baskets: as_csv(
        [*filter(None, [header and header.split(",")]), *starmap(row, enumerate(baskets, 1))],
        **options,
    )


def per_line(header, row, **options):
    def write(baskets):
        lines = (
            row(n, at, item) for n, each in enumerate(baskets, 1) for at, item in enumerate(each)
        )
        return as_csv([*filter(None, [header and header.split(",")]), *lines], **options)

    return write


def padded(basket, word=""):
    return [*basket, word, word][:3]


def flags(basket, yes=1, no=0):
    return [yes if item in basket else no for item in GOODS]


def first(at, value):
    return "" if at else value


def with_totals(label):
    lines = per_line(
        "Bon,Artikel,Menge,Preis", lambda n, at, item: [n, item, 2, "1,50"], delimiter=";"
    )
    return lambda baskets: (
        lines(baskets)
        + f"{label};;{2 * (n := sum(map(len, baskets)))};{1.5 * n:.2f}\n".replace(".", ",")
    )


def with_subtotals(baskets):
    rows = [["order", "item", "count"]]
    for n, basket in enumerate(baskets, 1):
        rows += [*([f"A{n}", item, 3] for item in basket), [f"A{n} Yhteensä", "", 3 * len(basket)]]
    return as_csv([*rows, ["Kaikki", "", 3 * sum(map(len, baskets))]])


def zipped(baskets):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr("README.txt", "Our sales.")
        archive.writestr("__MACOSX/._sales.csv", b"\0\1")
        archive.writestr("export/sales.csv", SHAPES["German"](baskets))
    return out.getvalue()


SHAPES = {
    "a bill's number": per_line("BillNo,Itemname,Quantity,Date,Price,CustomerID,Country", lambda n, at, item: [n, item, 1, f"{day(n):%d.%m.%Y} 08:26", "2,55", 17 + n // 3, "UK"], delimiter=";"),
    "German": per_line("Bon,Artikel,Menge", lambda n, at, item: [n, item, 1 + at % 2], delimiter=";"),
    "unknown names": per_line("Päivä,Kuitti,Määrä,Tuote", lambda n, at, item: [day(n), f"K{n}", 1 + at, item]),
    "no header": per_line(None, lambda n, at, item: [day(n), n, item]),
    "double colons": lambda baskets: per_line(None, lambda n, at, item: [n, item, n % 5, 978300760 + 9 * n + at])(baskets).replace(",", "::"),
    "order fields once": per_line("Name,Status,Created at,Lineitem name,Lineitem sku,Shipping Country,Id", lambda n, at, item: [f"#{1000 + n}", first(at, "paid"), f"{day(n)} 09:55:16 -0400", item, item[0], first(at, "US"), first(at, 7000 + n)]),
    "the key once": per_line("order_id,product,quantity", lambda n, at, item: [first(at, 1000 + n), item, 1 + at]),
    "money": per_line("Date,Category,Item,Gross Sales,Discounts,Transaction ID,Customer ID", lambda n, at, item: [day(n), "Food", item, f"${n}.50", "-$1.00", f"aA{n}", ""]),
    "Gesamt": with_totals("Gesamt"),
    "Итого": with_totals("Итого"),
    "totals in any language": with_totals("Jumlah"),
    "subtotals": with_subtotals,
    "a Python list": per_basket("Transaction_ID,Customer_Name,Product", lambda n, each: [n, f"c{n // 3}", each]),
    "a plain list": per_basket("order_id,items", lambda n, each: [n, ", ".join(each)]),
    "a list of lines": per_basket("Order,Bought", lambda n, each: [n, "\n".join(each)]),
    "a list with quantities": per_basket("Date,Transaction ID,Net Sales,Description", lambda n, each: [day(n), f"a{n}", "$3.50", ", ".join(f"2 x {item}" if (n + len(item)) % 2 else item for item in each)]),
    "comments": lambda baskets: "# export of March\n# till 2\n" + as_csv(baskets),
    "slots after a date": per_basket("order_id,date,item1,item2,item3", lambda n, each: [n, day(n), *padded(each)]),
    "slots before a total": per_basket("receipt,item 1,item 2,item 3,total", lambda n, each: [n, *padded(each), "2.50"]),
    "slots and no header": per_basket(None, lambda n, each: [day(n), f"T{n}", *each]),
    "NA": per_basket(None, lambda n, each: padded(each, "NA")),
    "pandas' index": per_basket(",0,1,2", lambda n, each: [n - 1, *padded(each)]),
    "R without quotes": per_basket(",itemList", lambda n, each: [n, *each]),
    "spaces": lambda baskets: as_csv(baskets, " "),
    "no-break spaces": per_line("order,item", lambda n, at, item: [n, item + "\u00a0" * (n % 2)]),
    "no-break spaces in baskets": per_basket(None, lambda n, each: [f"\u00a0{item}\u00a0" if n % 2 else item for item in each]),
    "yes and no": per_basket("jam,oats,tea", lambda n, each: flags(each, "Yes", "No")),
    "quantities": per_basket("InvoiceNo,jam,oats,tea", lambda n, each: [1000 + n, *flags(each, 1 + n % 3)]),
    "flags after a date": per_basket("order_id,date,store,jam,oats,tea", lambda n, each: [n, day(n), 1 + n % 2, *flags(each)]),
    "Orange": lambda baskets: "jam\toats\ttea\nd\td\td\n\t\t\n" + as_csv([flags(each, 1, "") for each in baskets], "\t"),
    "ARFF": lambda baskets: "@relation shop\n" + "".join(f"@attribute {item} {{t}}\n" for item in GOODS) + "@data\n" + as_csv([flags(each, "t", "?") for each in baskets]),
    "sparse ARFF": lambda baskets: "@relation shop\n" + "".join(f"@attribute {item} {{0,1}}\n" for item in GOODS) + "@data\n" + "".join("{" + ",".join(f"{at} 1" for at, item in enumerate(GOODS) if item in each) + "}\n" for each in baskets),
    "late names": lambda baskets: "@ITEM=0=jam\n" + as_csv([map(GOODS.index, each) for each in baskets], " ") + "@ITEM=1=oats\n@ITEM=2=tea\n",
    "checked": per_basket("record_id,jam,oats,tea", lambda n, each: [n, *flags(each, "Checked", "Unchecked")]),
    "flags after figures": per_basket("card,owner,income,jam,oats,tea", lambda n, each: [70 + n, "YES" if n % 2 else "NO", 20000 + n, *flags(each, "T", "F")]),
    "lines with many gaps": per_line("Kvitto,Namn,Variant,Enhet,Antal,Rabatt,Kod,Ean", lambda n, at, item: [n, item, "", "", 1, 0, "", ""]),
    "records in a cell": per_basket("Order ID,Product Details", lambda n, each: [n, "|".join(f"Product Qty: {n}, Product Name: {item}, Price: 2.50" for item in each)]),
    "a printed table": lambda baskets: " order | item \n-------+------\n" + per_line(None, lambda n, at, item: [f"{n:6} ", f" {item:5}"], delimiter="|")(baskets) + "(7 rows)\n",
    "a footer": lambda baskets: SHAPES["a bill's number"](baskets) + "\nMade by the till\n",
    "wrapped JSON": lambda baskets: json.dumps({"object": "list", "data": [{"id": n, "ways": ["card"], "line_items": {"data": [{"n": 1, "name": item} for item in each]}} for n, each in enumerate(baskets)]}),
    "lines with many flags": per_line("order_id,product," + ",".join(f"is_{each}" for each in "abcdefghi"), lambda n, at, item: [n, item, *((n + at) >> bit & 1 for bit in range(9))]),
    "zip": zipped,
    "a read-me sheet": lambda baskets: as_xlsx([["Read me"], ["Made on", dt.date(2026, 3, 1)], ["By", "the till"], ["Unit", "pieces"]], [["order", "item"], *([n, item] for n, each in enumerate(baskets) for item in each)]),
}  # fmt: skip


@pytest.mark.parametrize("copies", [1, 500])
@pytest.mark.parametrize("shape", SHAPES)
def test_shapes(con, load, shape, copies):
    later = FOUR * (copies - 1)
    baskets = FOUR + random.Random(1).sample(later, len(later))
    assert_finds(con, load(SHAPES[shape](baskets)), baskets)


@pytest.mark.parametrize("copies", [1, 500])
def test_other_items_at_both_sizes(con, load, copies):
    def respelled(*names):
        return [[names[GOODS.index(item)] for item in each] for each in FOUR * copies]

    baskets = respelled("面包", "酸奶", "牛奶")
    assert_finds(con, load(SHAPES["German"](baskets).encode("gbk")), baskets)
    baskets = respelled("Jam", "Oats [1, kg]", "Tea (large, lemon)")
    assert_finds(con, load(SHAPES["a plain list"](baskets)), baskets)
    baskets = respelled(102, 103, 101)
    floats = per_basket("0,1,2", lambda n, each: padded([each[0], *map(float, each[1:])]))
    assert_finds(con, load(floats(baskets)), baskets)
    assert_finds(
        con,
        load(per_basket("item1,item2,item3", lambda n, each: padded(each, 0))(baskets)),
        baskets,
    )
    baskets = respelled("Poco X3", "Poco X5", "case")
    assert_finds(con, load(SHAPES["a plain list"](baskets)), baskets)
    baskets = respelled("column2", "column3", "column4")
    assert_finds(
        con, load(per_basket(None, lambda n, each: [n, *flags(each)])(FOUR * copies)), baskets
    )
    baskets = respelled("Brite Total", "Total", "tea")
    lines = per_line(
        "product,order_id,discount", lambda n, at, item: [item, n, first(at, 0) or n % 2 or ""]
    )
    assert_finds(con, load(lines(baskets), fill_down="none"), baskets)


@pytest.mark.parametrize("copies", [1, 500])
def test_order_fields_reach_every_line(con, load, copies):
    summary = load(SHAPES["order fields once"](FOUR * copies))
    assert "Status, Shipping Country, Id" in " ".join(summary.notices)
    query = (
        """SELECT count(*) FROM t WHERE "Shipping Country" = 'US' AND Id = 6000 + Name[2:]::INT"""
    )
    assert con.sql(query).fetchall() == [(7 * copies,)]
    assert con.sql("""SELECT min("Created at") = '2026-03-01 13:55:16Z' FROM t""").fetchall() == [
        (True,)
    ]
    load(SHAPES["order fields once"](FOUR * copies), fill_down="none")
    assert con.sql(query).fetchall() == [(4 * copies,)]


def test_a_line_s_own_value_is_not_carried(con, load):
    start = "".join(f"{n},tea,paid,{n}\n{n},jam,,\n" for n in range(1, 1500))
    load(f"order,item,status,discount\n{start}1500,tea,paid,\n1500,jam,,5\n")
    assert con.sql("SELECT count(status), count(discount) FROM t").fetchall() == [(3000, 1500)]


def test_a_rare_value_on_a_first_line_is_left_open(con, load):
    content = "order,item,status,code\n1,tea,paid,X\n1,jam,,\n2,tea,paid,\n2,jam,,\n"
    assert "--fill-down COLUMN" in " ".join(load(content).notices)
    assert con.sql("SELECT count(code) FROM t").fetchall() == [(1,)]
    load(content, fill_down="code")
    assert con.sql("SELECT count(code), count(status) FROM t").fetchall() == [(2, 4)]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$3.50", "-$1.00", "($2.00)", "$1,234.50"], [3.5, -1, -2, 1234.5]),
        (["3,50 €", "1.234,50\u00a0€"], [3.5, 1234.5]),
        (["$3.50", "€3.50"], ["$3.50", "€3.50"]),
    ],
)
def test_money(con, load, cells, expected):
    content = as_csv([["id", "price"], *enumerate(cells)])
    load(content)
    assert [price for _, price in con.sql("FROM t").fetchall()] == expected
    load(content, text="price")
    assert [price for _, price in con.sql("FROM t").fetchall()] == cells


def test_totals_are_counted_and_shown(load):
    content = with_subtotals(FOUR)
    assert "5 rows of totals" in (notices := " ".join(load(content).notices))
    assert "line 13: Kaikki, 21" in notices
    assert load(content, keep_totals=True).rows == 12


def test_a_total_that_is_no_sum_stays(load):
    content = "order,item,count\n1,a,1\n1,b,2\n2,a,1\nTotal,,5\n"
    summary = load(content)
    assert (summary.rows, "--footer" in " ".join(summary.notices)) == (4, True)
    assert load(content, footer=1).rows == 3


@pytest.mark.parametrize("seed", range(8))
def test_no_row_is_lost_to_a_sum_by_chance(con, load, seed):
    draw = random.Random(seed)
    for _ in range(6):
        rows = [
            [
                f"A{at // 2}",
                draw.choice(["tea", "jam", "Brite Total", ""]),
                draw.choice([1, 1, 2, 3]),
                draw.choice(["", 1, 2]),
            ]
            for at in range(draw.randint(2, 9))
        ]
        assert load(as_csv([["order", "item", "n", "off"], *rows]), layout="table").rows == len(
            rows
        )


@pytest.mark.parametrize(
    ("header", "row", "key"),
    [
        ("receipt,date,item", lambda n, at, item: [n % 40, day(n), item], "receipt, date"),
        ("store,receipt,item", lambda n, at, item: [n // 900, n % 900, item], "receipt, store"),
        ("nr,dag,vara", lambda n, at, item: [n % 40, day(n), item], "nr, dag"),
        ("customer,date,item", lambda n, at, item: [n % 40, day(n), item], "customer, date"),
    ],
)
def test_a_key_of_two_columns(con, load, header, row, key):
    summary = load(per_line(header, row)(FOUR * 500))
    assert f"PER {key} " in summary.statement
    assert "--key" in str(summary)
    assert_finds(con, summary, FOUR * 500)


@pytest.mark.parametrize(
    "order", [lambda row: row[1], lambda row: random.Random(str(row)).random()]
)
def test_lines_in_another_order(con, load, order):
    rows = [[n, item, 1] for n, each in enumerate(FOUR * 2000) for item in each]
    assert_finds(
        con, load(as_csv([["order_id", "product", "n"], *sorted(rows, key=order)])), FOUR * 2000
    )


def test_what_is_unclear_is_said_and_can_be_settled(con, load):
    content = per_line("a,b,c", lambda n, at, item: [n, item, "xyz"[(n + at) % 3]])(FOUR * 10)
    assert "would hold" in str(summary := load(content))
    assert "also be c; --item" in summary.doubts[0]
    settled = load(content, key="a", item="c")
    assert (settled.doubts, "OF c PER a " in settled.statement) == ([], True)
    assert "--key" in str(load("name,colour\nann,red\nbob,red\n"))
    with pytest.raises(basketry.Error, match="no column nope"):
        load(content, key="nope")


def test_names_and_addresses_are_no_lists(con, load):
    people = ["Roe, Ann", "Doe, Bob", "Doe, Ann"]
    places = ["1 High St, Leeds", "Flat 2, 3 Low Rd, Leeds", "4 Mill Rd, York"]
    load(as_csv([["id", "name", "address"], *zip(range(3), people, places, strict=True)]))
    assert con.sql("FROM t").types == ["BIGINT", "VARCHAR", "VARCHAR"]


def test_a_pack_s_size_is_no_quantity(con, load):
    load('id,items\n1,"2 x Jam, 6 x 330ml Cola"\n2,"Jam, 2 x 6 x 330ml Cola"\n3,6 x 330ml Cola\n')
    assert con.sql("SELECT DISTINCT unnest(items) FROM t ORDER BY 1").fetchall() == [
        ("6 x 330ml Cola",),
        ("Jam",),
    ]


@pytest.mark.parametrize("count", [4, 2000])
def test_lost_cells_are_named(con, load, count):
    with xlsxwriter.Workbook(out := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["order", "", "item", "price"])
        for n in range(count):
            sheet.merge_range(2 * n + 1, 0, 2 * n + 2, 1, n)
            sheet.write_column(2 * n + 1, 2, ["tea", "jam"])
            sheet.write_column(2 * n + 1, 3, [2.5, 1.5])
        sheet.write_formula("D3", "=NA()", None, "#N/A")
        sheet.write_formula("D5", "=1+1", None, "")
    summary = load(out.getvalue())
    assert_finds(con, summary, [["tea", "jam"]] * count)
    assert "#N/A in D3" in summary.notices[0]
    assert "without a stored value and became NULL, such as D5" in summary.notices[1]


def test_a_ledger_s_kinds_of_rows_are_named(load):
    rows = [
        [n, kind, item]
        for n, each in enumerate(FOUR * 5)
        for kind, item in [*(("Line", item) for item in each), ("Payment", "Cash")]
    ]
    assert "kinds of type (Line, Payment)" in str(
        load(as_csv([["receipt", "type", "item"], *rows]))
    )


@pytest.mark.parametrize(
    "content",
    [
        "item1,item2,item3\ntea,jam,oats\njam,tea,\ngreen tea,,\n",
        "item1,item2,item3\ntea,jam,oats\njam,tea\n\ngreen tea\n",
        "order,jam,oats,tea\nNo 1,1,1,1\nNo 2,1,,1\nNo 3,,,\n",
        "name,age,town\nAnn Roe,30,York\nBob Roe,31,Hull\nCy Doe,,\n",
    ],
)
def test_a_sparse_last_row_is_no_note(load, content):
    assert load(content).rows == 3


@pytest.mark.parametrize(
    "content",
    [
        "order_id,product,qty,price\n1,tea,1,2\n1,jam,2,3\n2,tea,1,2\n2,hamper,,7\n",
        "0,1,2\n1,2,4\n0,2,3\n1,3,4\n",
    ],
)
def test_a_row_that_only_resembles_a_total_or_a_header(load, content):
    assert load(content).rows == 4


def test_a_truncated_row_is_no_note(load):
    with pytest.raises(basketry.Error, match="line 4"):
        load("product,order_id,qty\ntea,1,1\njam,1,2\ngreen te")


def test_counts_about_customers_are_no_items(load):
    rows = [
        [n, f"c{n}", "UK", n % 2 * 3, n % 3 // 2, n % 4 // 3 * 2, 0 if n % 3 else 9]
        for n in range(99)
    ]
    header = "customer_id,name,country,orders,returns,reviews,points".split(",")
    assert load(as_csv([header, *rows])).layout == "table"


def test_a_late_number_among_flags_is_named(load):
    summary = load("tea,jam,coupon\n" + "1,0,\n0,1,\n" * 1500 + "1,1,2041\n")
    assert "In coupon, a number" in summary.notices[0]


@pytest.mark.parametrize(
    ("name", "options", "first_row"),
    [
        ("quantity_pivot.csv", {"layout": "table"}, (1001, 2, 0, 1)),
        ("cell_plain.csv", {"layout": "table"}, (1, "tea, jam")),
        (
            "onehot_with_date.csv",
            {"id_column": "order_id"},
            (1, ["jam", "tea"], dt.date(2026, 3, 14)),
        ),
        (
            "cell_with_quantities.csv",
            {"split": 4, "text": [1, 3, 4]},
            ("2026-03-14", "aA1", "$12.00", ["Tea", "2 x Jam"]),
        ),
        ("space_codes.txt", {"delimiter": ","}, ("TEA1 JAM2 OAT3",)),
        ("comment_lines.csv", {"skip": 0, "header": False}, (1, ["# export of March"])),
    ],
)
def test_options_undo_a_judgement(con, name, options, first_row):
    con.load(INPUTS / name, "t", **options)
    assert con.sql("FROM t LIMIT 1").fetchall() == [first_row]
