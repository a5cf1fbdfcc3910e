"""Makes the synthetic sample shop. Run `python -m basketry.sample_db.generate` to rewrite it.

A shopper comes for a few meals or errands, buys most of what each needs, and adds some loose
products. Errands differ by region, season and weekday; those are the planted patterns.
"""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

SEED = 2026
ORDERS = 20_000
YEAR = 2026

# Store: region and relative size
STORES = {
    "Highfield": ("North", 5),
    "Millbrook": ("North", 3),
    "Stonegate": ("North", 2),
    "Harbour": ("South", 5),
    "Seaview": ("South", 3),
    "Old Town": ("South", 2),
    "Riverside": ("West", 4),
    "Orchard Lane": ("West", 2),
}

# Category: products with prices, best sellers first
SHELVES = {
    "bakery": "bread 1.80, croissants 2.20, burger buns 1.40, tortillas 1.60, scones 1.90",
    "dairy": "milk 1.15, eggs 2.40, butter 2.30, cheddar 3.20, yogurt 1.30, cream 1.45, "
    "parmesan 3.80, feta 2.10",
    "produce": "bananas 1.10, apples 2.00, tomatoes 1.50, potatoes 1.70, onions 0.90, "
    "carrots 0.70, lemons 1.20, cucumber 0.80, avocado 1.25, strawberries 2.90, basil 1.00, "
    "oranges 2.10",
    "meat and fish": "chicken 5.50, minced beef 4.60, bacon 2.80, sausages 3.30, salmon 6.40",
    "pantry": "pasta 1.05, rice 1.85, tomato sauce 1.55, cereal 2.75, jam 1.95, oats 1.35, "
    "honey 3.60, flour 1.20, sugar 1.10, olive oil 6.20, olives 1.90, salsa 1.75, ketchup 2.15, "
    "cinnamon 1.30",
    "drinks": "coffee 4.90, tea 2.60, orange juice 2.25, beer 5.80, red wine 8.50, "
    "sparkling water 0.75, white wine 7.90",
    "snacks": "chocolate 1.65, crisps 1.50, biscuits 1.25, ice cream 3.40, peanuts 1.70",
    "household": "toilet paper 4.20, dish soap 1.60, sponges 1.10, nappies 7.50, baby wipes 1.90, "
    "charcoal 5.90",
}


@dataclass(frozen=True)
class Errand:
    products: str
    chance: float
    region: str | None = None  # where, and in which months, it is several times as likely
    months: tuple[int, ...] = ()
    weekends: bool = False


ERRANDS = (
    Errand("bread, butter, jam", 0.10),
    Errand("cereal, milk, bananas", 0.10),
    Errand("pasta, tomato sauce, parmesan, basil", 0.08),
    Errand("coffee, milk", 0.07),
    Errand("nappies, baby wipes", 0.03),
    Errand("dish soap, sponges", 0.025),
    Errand("bacon, eggs, sausages, bread", 0.02, weekends=True),
    Errand("beer, crisps, peanuts", 0.02, weekends=True),
    Errand("tea, scones, cream, jam", 0.02, region="North"),
    Errand("oats, honey, milk", 0.012, region="North", months=(1, 2, 3, 10, 11, 12)),
    Errand("feta, olives, cucumber, tomatoes", 0.02, region="South"),
    Errand("salmon, lemons, white wine", 0.012, region="South"),
    Errand("tortillas, avocado, salsa, chicken", 0.02, region="West"),
    Errand("charcoal, burger buns, minced beef, ketchup", 0.015, months=(6, 7, 8)),
    Errand("strawberries, cream", 0.015, months=(5, 6, 7)),
    Errand("red wine, oranges, cinnamon", 0.015, months=(11, 12)),
    Errand("flour, sugar, butter, eggs", 0.02, months=(12,)),
)
_FAVOURED = 6
_REMEMBERED = 0.8  # the chance of buying each product of an errand
_RETURNED = 0.01  # such a line has a negative quantity

SCHEMA = pa.schema(
    {
        "order_id": pa.int32(),
        "ordered_at": pa.timestamp("us"),
        "region": pa.string(),
        "store": pa.string(),
        "product": pa.string(),
        "category": pa.string(),
        "quantity": pa.int32(),
        "price": pa.decimal128(6, 2),
    }
)


def generate_sales() -> pa.Table:
    rows = [dict(zip(SCHEMA.names, line, strict=True)) for line in _lines(random.Random(SEED))]
    return pa.Table.from_pylist(rows, SCHEMA)


def _lines(chance: random.Random) -> Iterator[tuple[object, ...]]:
    catalogue, popularity = {}, []
    for category, shelf in SHELVES.items():
        for rank, entry in enumerate(shelf.split(", "), 1):
            product, tag = entry.rsplit(" ", 1)
            catalogue[product] = category, Decimal(tag)
            popularity.append(1 / rank)
    times = sorted(_opening_time(chance) for _ in range(ORDERS))
    for order_id, time in enumerate(times, 1):
        (store,) = chance.choices(list(STORES), [size for _, size in STORES.values()])
        region = STORES[store][0]
        products = [
            product
            for errand in ERRANDS
            if chance.random() < _likelihood(errand, region, time)
            for product in errand.products.split(", ")
            if chance.random() < _REMEMBERED
        ]
        products += chance.choices(list(catalogue), popularity, k=1 + int(chance.expovariate(0.5)))
        for product in dict.fromkeys(products):
            category, price = catalogue[product]
            quantity = -1 if chance.random() < _RETURNED else 1 + int(chance.expovariate(1.2))
            yield order_id, time, region, store, product, category, quantity, price


def _opening_time(chance: random.Random) -> datetime:
    day, minute = int(chance.random() * 365), int(chance.triangular(8 * 60, 21 * 60, 17 * 60))
    return datetime(YEAR, 1, 1) + timedelta(days=day, minutes=minute)


def _likelihood(errand: Errand, region: str, time: datetime) -> float:
    favours = [errand.region == region, time.month in errand.months]
    favours.append(errand.weekends and time.weekday() >= 5)
    return errand.chance * _FAVOURED if any(favours) else errand.chance


if __name__ == "__main__":
    pq.write_table(generate_sales(), Path(__file__).with_name("sales.parquet"), compression="zstd")
