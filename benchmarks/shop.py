"""Generated order lines as a chain of shops would have them."""

import numpy as np
import pyarrow as pa

from basketry.synthetic import Quest, generate

_MODEL = Quest(items=8_000, basket_size=10, patterns=6_000)
_STORES, _DAYS = 20, 730
_PRODUCT = """
    ['Organic', 'Classic', 'Family size', 'Smoked', 'Fresh', 'Frozen', 'Light'][1 + item % 7]
    || ' ' || ['milk', 'rye bread', 'cheddar', 'tomatoes', 'coffee beans'][1 + item % 5]
    || ' ' || item || ' g'"""


def create_sales(duckdb, lines: int) -> None:
    """The table `sales`, in order of time. An order has one store and day, and ten lines or so."""
    orders = lines * 100 // 1027
    duckdb.register("orders", pa.Table.from_batches(generate(_MODEL, orders)))
    weights = np.cumsum(1 / np.sqrt(np.arange(1, _STORES + 1)))
    limits = (weights / weights[-1] * 1000).astype(int).tolist()
    duckdb.execute(f"""
        CREATE TABLE sales AS
        SELECT order_id, day, store_id, {_PRODUCT} AS product,
               (1 + hash(order_id, item) % 23 // 10)::INTEGER AS quantity,
               (0.5 + item % 400 / 20)::DECIMAL(8, 2) AS price
        FROM (
            SELECT basket_id AS order_id,
                   DATE '2025-01-01' + ((basket_id - 1) * {_DAYS} // {orders})::INTEGER AS day,
                   (1 + len([1 FOR most IN {limits} IF most <= hash(basket_id) % 1000]))::INTEGER
                       AS store_id,
                   unnest(items) AS item
            FROM orders
        )""")
    duckdb.unregister("orders")
    duckdb.execute("CHECKPOINT")
