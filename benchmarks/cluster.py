"""Order lines in Parquet on one and two Dask workers, beside Spark MLlib's FPGrowth."""

import os
import tempfile
from pathlib import Path

import pyarrow as pa

import basketry
from basketry.synthetic import SCHEMA, Quest, generate
from benchmarks.contenders import connect_uncached, table_fingerprint
from benchmarks.measure import Job, measure
from benchmarks.report import Report, require_agreement
from tests.support.real_cluster import running_cluster

_FILES, _SUPPORT = 8, 0.001
_SPARK_PARTITIONS = 32
# Baskets, and how long Spark may take with its start and its warm-up.
_SIZES = {103_000: 150, 10_300_000: 150}


def run() -> None:
    report = Report("Order lines", "Where", "Seconds", "Against two workers", "Coordinator's MB")
    for baskets, spark_seconds in _SIZES.items():
        with tempfile.TemporaryDirectory() as folder:
            lines, found = fill(Path(folder), baskets), {}
            # In turns, so that a slow minute of the machine does not hit just one.
            for name, count in [("One worker", 1), ("Two workers", 2)] * 2:
                with running_cluster(count) as cluster:
                    own = measure(mine, folder, cluster.address, least_runs=3)
                found[name] = min(found.get(name, own), own, key=lambda each: each.seconds)
            found["No cluster"] = measure(mine, folder, "none")
            for name, own in found.items():
                ratio = own.seconds / found["Two workers"].seconds
                report.row(
                    f"{lines:,}",
                    name,
                    f"{own.seconds:.2f}",
                    f"{ratio:.2f}",
                    f"{own.peak_megabytes:,.0f}",
                )
            theirs = measure(spark, folder, limit=spark_seconds, least_runs=1)
            require_agreement("the order lines", *filter(None, [*found.values(), theirs]))
            cells = [f"stopped after {spark_seconds}", ""]
            if theirs:
                cells = [
                    f"{theirs.seconds:.0f}",
                    f"{theirs.seconds / found['Two workers'].seconds:.0f}",
                ]
            report.row(f"{lines:,}", "Spark, local[2]", *cells, "")


def fill(folder: Path, baskets: int) -> int:
    """Each basket's lines are spread over all files."""
    with basketry.connect() as connection:
        made = pa.RecordBatchReader.from_batches(SCHEMA, generate(Quest(), baskets))
        connection.register("made", made)
        connection.sql("CREATE TABLE lines AS SELECT basket_id, unnest(items) AS item FROM made")
        for number in range(_FILES):
            own = f"FROM lines WHERE hash(basket_id, item) % {_FILES} = {number}"
            connection.sql(f"COPY ({own}) TO '{folder}/{number}.parquet'")
        return connection.sql("SELECT count(*) FROM lines").fetchall()[0][0]


def mine(folder: str, address: str) -> Job:
    connection = connect_uncached(cluster=address)
    source = f"item PER basket_id FROM '{folder}/*.parquet'"
    query = f"MINE ITEMSETS OF {source} HAVING support >= {_SUPPORT}"
    return Job(lambda: connection.sql(query).arrow(), lambda table: table_fingerprint(table, 0))


def spark(folder: str) -> Job:
    from pyspark.ml.fpm import FPGrowth
    from pyspark.sql import SparkSession, functions

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = {
        "spark.driver.memory": "14g",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.local.dir": str(Path(folder, "_spark")),
        "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "8",
    }
    session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()

    def mine_lines(lines) -> pa.Table:
        baskets = (
            lines.groupBy("basket_id").agg(functions.collect_set("item").alias("items")).cache()
        )
        found = (
            FPGrowth(minSupport=_SUPPORT, numPartitions=_SPARK_PARTITIONS).fit(baskets).freqItemsets
        )
        return found.toDF("itemset", "frequency").toArrow()

    mine_lines(
        session.read.parquet(folder).where("basket_id <= 20000 AND item < 300")
    )  # so that the JVM is warm
    return Job(
        lambda: mine_lines(session.read.parquet(folder)), lambda table: table_fingerprint(table, 0)
    )
