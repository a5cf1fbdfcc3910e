"""What an aggregate in WITH costs, beside DuckDB's self-join; and LEVELS beside a list."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import duckdb

import basketry
from benchmarks.measure import best_seconds
from benchmarks.report import Report
from benchmarks.shop import create_sales

_MINE = "MINE ITEMSETS {} OF {} PER order_id FROM sales HAVING frequency >= {} {}"
_REVENUE = "WITH (sum(price * quantity) AS revenue)"
# Lines of rare products are left out before the join, as a careful analyst would do.
_SELF_JOIN = """
    WITH lines AS (
        SELECT order_id, product, sum(price * quantity) AS amount FROM sales GROUP BY ALL),
    common AS (FROM lines QUALIFY count(*) OVER (PARTITION BY product) >= {0})
    SELECT [a.product, b.product] AS itemset, count(*) AS frequency, sum(a.amount + b.amount)
    FROM common AS a JOIN common AS b ON a.order_id = b.order_id AND a.product < b.product
    GROUP BY a.product, b.product HAVING count(*) >= {0}"""
_ONLINE_RETAIL = """
    CREATE TABLE sales AS
    SELECT InvoiceNo AS order_id, StockCode AS product, Quantity AS quantity,
           UnitPrice::DECIMAL(10, 3) AS price
    FROM read_parquet(?)"""
_TREE = """
    ALTER TABLE sales ADD COLUMN category VARCHAR; ALTER TABLE sales ADD COLUMN department VARCHAR;
    UPDATE sales SET category = 'category ' || hash(product) % 400,
                     department = 'department ' || hash(product) % 400 // 10"""
_PATHS = """[department, department || ' > ' || category,
             department || ' > ' || category || ' > ' || product]"""


def run(folder: Path | None) -> None:
    report = Report("Data", "Statement", "Rows", "ms", "Beside", "Its ms", "Ratio")
    if folder and (path := folder / "online_retail.parquet").exists():
        compare("Online Retail", lambda db: db.execute(_ONLINE_RETAIL, [str(path)]), 100, report)
    compare("20 million lines", lambda db: create_sales(db, 20_000_000), 2000, report)


def compare(name: str, create: Callable[..., object], floor: int, report: Report) -> None:
    with tempfile.TemporaryDirectory() as folder:
        with duckdb.connect(path := Path(folder, "sales.duckdb")) as database:
            create(database)
            database.execute(_TREE)
        with basketry.connect(path, read_only=True) as connection:
            connection.sql("SET mine_cache = '0'")
            time_statements(name, connection, floor, report)


def time_statements(name: str, connection: basketry.Connection, floor: int, report: Report) -> None:

    def timed(statement: str) -> float:
        def run() -> None:
            connection.sql(statement).arrow()

        first = best_seconds(run, 1)
        return min(first, best_seconds(run, min(15, 1 + int(8 / first))))

    def row(title: str, ours: str, beside: str, theirs: str) -> None:
        seconds, other = timed(ours), timed(theirs)
        times = f"{1000 * seconds:,.0f}", beside, f"{1000 * other:,.0f}"
        rows = f"{len(connection.sql(ours)):,}"
        report.row(name, title, rows, *times, f"{seconds / other:.2f}")

    for title, sizes in (("All sizes", ""), ("Pairs", "AND size = 2")):
        valued, plain = (_MINE.format(each, "product", floor, sizes) for each in (_REVENUE, ""))
        row(f"{title}, with revenue", valued, "without", plain)
    joined = _SELF_JOIN.format(floor)
    found = connection.sql(f"SELECT itemset, frequency, revenue FROM ({valued})").fetchall()
    if sorted(found) != sorted(connection.sql(joined).fetchall()):
        raise SystemExit(f"{name}: the self-join gives other pairs")
    row("Pairs, with revenue", valued, "self-join", joined)
    levels, listed = (
        _MINE.format("", each, 5 * floor, "AND size <= 3")
        for each in ("LEVELS (department, category, product)", _PATHS)
    )
    row("LEVELS", levels, "as a list", listed)
