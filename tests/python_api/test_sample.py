from importlib.resources import files

import pyarrow.parquet as pq
from basketry.sample_db.generate import generate_sales

from tests.support import oracle
from tests.support.helpers import frequencies


def test_the_shipped_file_is_what_the_generator_makes():
    path = files("basketry.sample_db") / "sales.parquet"
    assert pq.read_table(path).equals(generate_sales())
    assert path.stat().st_size < 1_000_000


def test_mining_the_shop(shop):
    baskets = [
        row[0] for row in shop.sql("SELECT list(product) FROM sales GROUP BY order_id").fetchall()
    ]
    mined = shop.sql("MINE ITEMSETS OF product PER order_id FROM sales HAVING support >= 0.2%")
    assert frequencies(mined) == oracle.frequent(baskets, 40)


def test_patterns_differ_by_region_and_season(shop):
    def found(where):
        query = (
            f"MINE ITEMSETS OF product PER order_id FROM sales WHERE {where} HAVING support >= 3%"
        )
        return frequencies(shop.sql(query))

    assert ("scones", "tea") in found("region = 'North'").keys() - found("region = 'South'").keys()
    summer, winter = found("month(ordered_at) = 7"), found("month(ordered_at) = 1")
    assert ("burger buns", "charcoal") in summer.keys() - winter.keys()
