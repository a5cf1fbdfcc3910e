"""Whole commands against their yardsticks: starting, writing CSV, and loading a gigabyte."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import pexpect

import basketry
from basketry.cli.export import export
from benchmarks.report import Report

_BASKETRY = [sys.executable, "-m", "basketry"]
_DEMO = (
    "MINE ITEMSETS OF product PER order_id FROM sales HAVING support >= 1% ORDER BY support DESC"
)
_MILLION = (
    "MINE ITEMSETS OF list_transform(range(20), lambda n: 'item ' || n) "
    "FROM range(3) HAVING support > 0"
)
_LINES = """
    SELECT range // 10 AS order_id, TIMESTAMP '2026-01-01' + to_seconds(range) AS ordered_at,
           'product ' || hash(range) % 5000 AS product, 1 + range % 7 AS quantity,
           (hash(range) % 9999 / 100)::DECIMAL(5, 2) AS price, 'store ' || range // 10 % 90 AS store
    FROM range(18_000_000)"""
_BASKETS = """
    SELECT list_transform(
        range(1 + range % 19), lambda n: 'product ' || hash(range * 19 + n) % 5000
    ).array_to_string(',')
    FROM range(8_000_000)"""


def run() -> None:
    report = Report("Job", "Yardstick", "Basketry s", "Yardstick s", "Ratio", "Basketry MB")

    def row(job: str, yardstick: str, ours: float, theirs: float, megabytes: str = "") -> None:
        report.row(
            job, yardstick, f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}", megabytes
        )

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for job, start, modules in [
            (
                "A MINE on the sample",
                lambda: _command(*_BASKETRY, "--sample", "-c", _DEMO),
                "duckdb, sqlglot, pyarrow, numba",
            ),
            ("The shell's prompt", lambda: _prompt(folder), "duckdb, prompt_toolkit, rich"),
        ]:
            ours = min(start()[0] for _ in range(7))
            theirs = min(_command(sys.executable, "-c", f"import {modules}")[0] for _ in range(7))
            row(job, f"importing {modules}", ours, theirs)
        row("A million itemsets to CSV", "DuckDB's COPY", *_csv(folder))
        for job, query, options in [
            ("order lines", _LINES, ""),
            ("baskets", _BASKETS, "(HEADER false, QUOTE '')"),
        ]:
            source = folder / "source.csv"
            duckdb.sql(f"COPY ({query}) TO '{source}' {options}")
            gigabytes = source.stat().st_size / 1e9
            if job == "order lines":
                read = f"CREATE TABLE t AS FROM read_csv('{source}', sample_size = -1)"
                script = f'import duckdb; duckdb.connect("{folder}/plain.duckdb").sql("{read}")'
                theirs = _command(sys.executable, "-c", script)[0] / gigabytes
            seconds, megabytes = _command(*_BASKETRY, "load", folder / f"{len(job)}.duckdb", source)
            row(
                f"Loading {job}, per GB",
                "`read_csv` of the order lines, `sample_size = -1`",
                seconds / gigabytes,
                theirs,
                f"{megabytes:,.0f}",
            )
    print()


def _command(*words) -> tuple[float, float]:
    """Time and peak memory. A small parent starts it, as a child inherits its parent's peak."""
    parent = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    seconds, kilobytes = subprocess.check_output([sys.executable, "-c", parent, *words]).split()
    return float(seconds), int(kilobytes) / 1024


def _prompt(folder: Path) -> tuple[float]:
    start = time.perf_counter()
    shell = pexpect.spawn(
        _BASKETRY[0],
        [*_BASKETRY[1:], "--sample"],
        env=os.environ | {"BASKETRY_HISTORY": str(folder / "history")},
    )
    shell.expect("basketry>")
    seconds = time.perf_counter() - start
    shell.close(force=True)
    return (seconds,)


def _csv(folder: Path) -> tuple[float, float]:
    result, plain = basketry.connect().sql(_MILLION), duckdb.connect()
    plain.register("given", result.arrow())
    plain.sql("CREATE TABLE t AS FROM given")

    def timed(write) -> float:
        start = time.perf_counter()
        write()
        return time.perf_counter() - start

    writers = (
        lambda: export(result, folder / "a.csv"),
        lambda: plain.sql(f"COPY t TO '{folder}/b.csv'"),
    )
    return tuple(min(timed(write) for _ in range(3)) for write in writers)
