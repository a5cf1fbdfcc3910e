"""Builds a dbt project whose models use MINE, twice and then afresh, on loopback.

dbt is large, so this is not part of `make test`. Install it in an environment of its own, with a
Python that it supports:

    python3.12 -m venv ~/dbt
    ~/dbt/bin/pip install "dbt-postgres==1.9.*" "dbt-core==1.10.*"
    python -m tests.server.dbt_trial ~/dbt/bin/dbt
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import basketry
from tests.support.real_postgres import PASSWORD
from tests.support.serving import serving, value

PAIRS = "MINE ITEMSETS WITH (label) OF product PER order_id FROM sales HAVING frequency >= 400 AND size = 2"
MODELS = [
    *("pairs", "live_pairs", "kept_pairs", "pairs_by_delete_and_insert", "pairs_by_merge"),
    "pair_history WHERE dbt_valid_to IS NULL",
]
NEW_ORDER = "INSERT INTO sales (order_id, product) VALUES (1000000, 'bread'), (1000000, 'butter')"


def check(connection):
    def counts(source):
        return sorted(connection.execute(f"SELECT label, frequency FROM {source}").fetchall())

    for model in MODELS:
        assert counts(f"analytics.{model}") == counts(f"({PAIRS})") != [], model
    wrong = "SELECT count(*) FROM analytics.pairs_by_merge WHERE hundreds <> frequency // 100"
    assert value(connection, wrong) == 0
    assert value(connection, "SELECT array_agg(matviewname) FROM pg_matviews") == ["kept_pairs"]


def main(program):
    with tempfile.TemporaryDirectory() as folder:
        project = shutil.copytree(Path(__file__).with_name("dbt_project"), Path(folder, "project"))
        with basketry.connect(database := Path(folder, "shop.duckdb")) as con:
            con.register("given", basketry.connect(sample=True).sql("FROM sales").arrow())
            con.sql("CREATE TABLE sales AS FROM given")
        with serving(database) as served, served.connect() as connection:
            settings = {"BASKETRY_PORT": str(served.port), "BASKETRY_PASSWORD": PASSWORD, "DO_NOT_TRACK": "1"}  # fmt: skip

            def dbt(*arguments):
                subprocess.run([program, *arguments], cwd=project, env=os.environ | settings, check=True)  # fmt: skip

            dbt("build")
            check(connection)
            connection.execute(NEW_ORDER)
            dbt("build")
            check(connection)
            closed = (
                "SELECT array_agg(label) FROM analytics.pair_history WHERE dbt_valid_to IS NOT NULL"
            )
            assert value(connection, closed) == ["bread, butter"]
            dbt("build", "--full-refresh")
            check(connection)
            dbt("docs", "generate")
    print("Every model has the rows of its MINE.")


if __name__ == "__main__":
    main(os.path.abspath(sys.argv[1]))
