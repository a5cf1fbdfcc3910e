import json
import os
import subprocess
import sys

import pyarrow as pa
import pytest

import basketry


def store(con, baskets, name="t", item_type=None):
    """Make the table `name(id, items)`. In a string, each word is a basket and each letter an item."""
    if isinstance(baskets, str):
        baskets, item_type = [list(word) for word in baskets.split()], pa.string()
    items = pa.array(baskets, pa.list_(item_type or pa.int32()))
    con.register("given", pa.table({"id": pa.array(range(len(items)), pa.int32()), "items": items}))
    con.sql(f"CREATE OR REPLACE TABLE {name} AS FROM given")


def frequencies(result):
    """{itemset: frequency}, after checking that no itemset is listed twice."""
    table = result.arrow()
    found = dict(
        zip(map(tuple, table["itemset"].to_pylist()), table["frequency"].to_pylist(), strict=True)
    )
    assert len(found) == len(table)
    return found


def spelled(result):
    """Like `frequencies`, with each itemset as one word."""
    return {"".join(itemset): count for itemset, count in frequencies(result).items()}


def failure(con, sql, params=None):
    with pytest.raises(basketry.Error) as caught:
        con.sql(sql, params)
    return caught.value


def command(*arguments):
    return [sys.executable, "-m", "basketry", *map(str, arguments)]


def run_cli(*arguments, stdin=b"", **options):
    done = subprocess.run(command(*arguments), input=stdin, capture_output=True, **options)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def explain(con, sql, analyze=True):
    """The report on a run that reuses nothing."""
    con.sql("SET mine_cache = '0'")
    try:
        return report_on(con, sql, analyze)
    finally:
        con.sql("RESET mine_cache")


def report_on(con, sql, analyze=True, params=None):
    options = "ANALYZE, FORMAT JSON" if analyze else "FORMAT JSON"
    return json.loads(con.sql(f"EXPLAIN ({options}) {sql}", params).fetchall()[0][-1])


def use(con, **settings):
    """Set these mining settings, and reset the others."""
    for name in ("method", "kernel", "memory", "partition_baskets", "max_results"):
        value = settings.get(name)
        con.sql(f"RESET mine_{name}" if value is None else f"SET mine_{name} = '{value}'")


def union(queries):
    return " UNION ALL ".join(
        f"SELECT {at} AS q, * FROM ({query})" for at, query in enumerate(queries)
    )


def require(found, what):
    """Skip a test whose program is not installed, except in CI."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
    return found
