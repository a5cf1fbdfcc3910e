"""Every target, clause, kind of input and interface, at sizes ten times apart."""

import subprocess
import tempfile
from pathlib import Path

import pyarrow as pa

import basketry
from basketry.synthetic import SCHEMA, Independent, Quest, generate
from benchmarks.contenders import connect_uncached, connect_with
from benchmarks.data import load
from benchmarks.measure import Job, best_seconds, measure
from benchmarks.report import Report
from tests.support.helpers import command
from tests.support.serving import serving

SIZES = (1000, 100_000, 1_000_000, 10_000_000)
_FLOOR = "HAVING support >= 0.2% AND frequency >= 10"
_LISTS = "OF items FROM baskets"
QUERIES = {
    "Itemsets": f"ITEMSETS {_LISTS} {_FLOOR}",
    "Closed": f"CLOSED ITEMSETS {_LISTS} {_FLOOR}",
    "Maximal": f"MAXIMAL ITEMSETS {_LISTS} {_FLOOR}",
    "Rules, with all measures": f"RULES WITH (label, improvement, p_value) {_LISTS} {_FLOOR}",
    "Rules, two consequents": f"RULES CONSEQUENTS UP TO 2 {_LISTS} {_FLOOR} AND confidence >= 0.8",
    "Top 100": f"ITEMSETS {_LISTS} HAVING size >= 2 ORDER BY support DESC LIMIT 100",
    "One item required": f"ITEMSETS {_LISTS} {_FLOOR} AND 7 IN itemset",
    "WHERE, half the rows": f"ITEMSETS {_LISTS} WHERE store < 5 {_FLOOR}",
    "ROLLUP of 10 stores": f"ITEMSETS {_LISTS} GROUP BY ROLLUP (store) {_FLOOR}",
    "ANY GROUP": f"ITEMSETS {_LISTS} GROUP BY store HAVING ANY GROUP ({_FLOOR[7:]})",
    "Lists of text": f"ITEMSETS OF words FROM baskets {_FLOOR}",
    "Lines, integers": f"ITEMSETS OF item PER basket_id FROM lines {_FLOOR}",
    "Lines, text items": f"ITEMSETS OF word PER basket_id FROM lines {_FLOOR}",
    "Lines, text items and keys": f"ITEMSETS OF word PER receipt FROM lines {_FLOOR}",
    "COLUMNS, 10 of them": f"ITEMSETS OF COLUMNS (*) FROM wide {_FLOOR}",
    "Dense": "ITEMSETS OF items FROM dense HAVING support >= 5%",
}
_TABLES = f"""
    CREATE TABLE baskets AS
    SELECT *, basket_id % 10 AS store, list_transform(items, lambda n: 'product ' || n) AS words
    FROM sparse_rows;
    CREATE TABLE lines AS
    SELECT basket_id, 'R-' || basket_id AS receipt, unnest(items) AS item, unnest(words) AS word
    FROM baskets;
    CREATE TABLE dense AS FROM dense_rows;
    CREATE TABLE wide AS
    SELECT {", ".join(f"'v' || hash(basket_id, {n}) % {2 + 2 * n} AS c{n}" for n in range(10))}
    FROM baskets"""
# Searches of about a second on one thread: the data, and the rest of the statement.
LONG_SEARCHES = [
    ("quest-long", "ITEMSETS {} HAVING frequency >= 25 AND size <= 3"),
    ("independent-dense", "ITEMSETS {} HAVING frequency >= 1400"),
    ("independent-dense", "CLOSED ITEMSETS {} HAVING frequency >= 1600"),
    ("quest-long", "MAXIMAL ITEMSETS {} HAVING frequency >= 100"),
]


def run(sizes: tuple[int, ...] = SIZES) -> None:
    with tempfile.TemporaryDirectory() as folder:
        paths = [fill(Path(folder, f"{size}.duckdb"), size) for size in sizes]
        titles = [f"{size:,} baskets" for size in sizes]
        report = Report("ms (MB)", *titles, "Growth of time", "Growth of memory")
        for name, query in QUERIES.items():
            *_, small, large = found = [measure(statement, path, f"MINE {query}") for path in paths]
            cells = (f"{each.seconds * 1000:,.0f} ({each.megabytes:,.0f})" for each in found)
            growths = (large.seconds / small.seconds, large.megabytes / small.megabytes)
            report.row(name, *cells, *(f"{growth:.1f}×" for growth in growths))
        print()
        _interfaces(paths, Report("Itemsets, ms", *titles))
    print()


def fill(path: Path, size: int) -> Path:
    with basketry.connect(path) as connection:
        for name, model in {"sparse_rows": Quest(), "dense_rows": Independent(20, 0.5)}.items():
            connection.register(
                name, pa.RecordBatchReader.from_batches(SCHEMA, generate(model, size))
            )
        connection.sql(_TABLES)
    return path


def statement(path: Path, query: str) -> Job:
    with basketry.connect(sample=True) as spare:  # loads the kernels, which are not its memory
        spare.sql("MINE RULES OF product PER order_id FROM sales HAVING support >= 5%")
    connection = connect_uncached(path, read_only=True)
    return Job(lambda: connection.sql(query).arrow(), len)


def _interfaces(paths: list[Path], report: Report) -> None:
    query = f"MINE {QUERIES['Itemsets']}"

    def data_frame(path: Path) -> float:
        with connect_uncached(path) as connection:
            return best_seconds(lambda: connection.sql(query).df())

    def command_line(path: Path) -> float:
        words = command(path, "--format", "csv", "-c", query)
        return best_seconds(lambda: subprocess.run(words, check=True, capture_output=True))

    def server(path: Path) -> float:
        with serving(path, "--cache", 0) as served, served.connect() as connection:
            return best_seconds(lambda: connection.execute(query).fetchall())

    ways = {
        "Python, to pandas": data_frame,
        "Command line, to CSV": command_line,
        "Server, to psycopg": server,
    }
    for name, timed in ways.items():
        report.row(name, *(f"{timed(path) * 1000:,.0f}" for path in paths))


def run_threads() -> None:
    report = Report("Data", "Search", "Results", "One thread s", "Two threads s", "Speed-up")
    for name, text in LONG_SEARCHES:
        baskets, query = load(name, None), f"MINE {text.format(_LISTS)}"
        one, two = (measure(on_threads, baskets, query, count, least_runs=3) for count in (1, 2))
        times = (f"{each.seconds:.2f}" for each in (one, two))
        report.row(
            name,
            text.replace("{} HAVING", "at").lower(),
            f"{two.digest:,}",
            *times,
            f"{one.seconds / two.seconds:.2f}×",
        )
    print()


def on_threads(baskets: pa.ListArray, query: str, threads: int) -> Job:
    connection = connect_with(baskets)
    connection.sql(f"SET threads = {threads}")
    return Job(lambda: connection.sql(query).arrow(), len)
