"""Data larger than memory: up to 10 million baskets in a DuckDB file, with and without limits."""

import tempfile
from pathlib import Path

import pyarrow as pa

import basketry
from basketry.synthetic import SCHEMA, Quest, generate
from benchmarks.contenders import connect_uncached, table_fingerprint
from benchmarks.measure import Job, measure
from benchmarks.report import Report, require_agreement

LIMITS = "SET mine_memory = '128MB'; SET memory_limit = '256MB'"
SHAPES = {"lists": "items FROM baskets", "unsorted lines": "item PER basket_id FROM lines"}


def run(sizes: tuple[int, ...] = (1_000_000, 10_000_000)) -> None:
    report = Report(
        "Baskets",
        "Input",
        "Results",
        "Default s",
        "Limited s",
        "Ratio",
        "Default MB",
        "Limited MB",
    )
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "baskets.duckdb"
            fill(path, size)
            for name, source in SHAPES.items():
                query = f"MINE ITEMSETS OF {source} HAVING support >= 0.1%"
                free, limited = (
                    measure(statement, path, settings, query) for settings in ("", LIMITS)
                )
                require_agreement(name, free, limited)
                report.row(
                    f"{size:,}",
                    name,
                    f"{free.digest[0]:,}",
                    *(f"{each.seconds:.2f}" for each in (free, limited)),
                    f"{limited.seconds / free.seconds:.1f}×",
                    *(f"{each.peak_megabytes:,.0f}" for each in (free, limited)),
                )
    print()


def fill(path: Path, size: int) -> None:
    with basketry.connect(path) as connection:
        connection.register(
            "made", pa.RecordBatchReader.from_batches(SCHEMA, generate(Quest(), size))
        )
        connection.sql("CREATE TABLE baskets AS FROM made")
        connection.sql(
            "CREATE TABLE lines AS FROM (SELECT basket_id, unnest(items) AS item FROM baskets) "
            "ORDER BY hash(basket_id, item)"
        )


def statement(path: Path, settings: str, query: str) -> Job:
    connection = connect_uncached(path, read_only=True)
    connection.sql(settings)
    return Job(lambda: connection.sql(query).arrow(), lambda table: table_fingerprint(table, 0))
