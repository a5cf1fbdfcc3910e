"""The cookbook's own statements, against answers worked out in Python, and on noise."""

from collections import Counter, defaultdict
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest
from scipy.stats import hypergeom

import basketry
from tests.manual.test_examples import BLOCK, ROOT
from tests.support import oracle


def recipe(con, title):
    section = (ROOT / "docs/cookbook.md").read_text("utf-8").partition(f"\n## {title}")[2]
    return con.sql(BLOCK.search(section)[2]).fetchall()


@pytest.fixture(scope="module")
def orders():
    with basketry.connect(sample=True) as shop:
        lines = shop.sql("FROM sales").arrow().to_pylist()
    found = defaultdict(list)
    for line in lines:
        found[line["order_id"]].append(line)
    return [found[key] for key in sorted(found)]


def sets(orders, column="product"):
    return [{line[column] for line in order} for order in orders]


def count(baskets, *items):
    return sum(basket.issuperset(items) for basket in baskets)


def lift(baskets, left, right):
    both = count(baskets, *left, right)
    return both * len(baskets) / count(baskets, *left) / count(baskets, right)


def spent(lines):
    return sum(line["price"] * line["quantity"] for line in lines)


def store_sales(con, held):
    """From a matrix of orders by products. Each product is a category too."""
    orders, products = np.nonzero(held)
    con.register("given", pa.table({"order_id": orders, "item": products}))
    con.sql("""
        CREATE OR REPLACE TABLE sales AS
        SELECT order_id, 'p' || item AS product, product AS category FROM given""")


def noise(seed):
    random = np.random.default_rng(seed)
    held = random.random((3000, 25)) < random.uniform(0.05, 0.3, 25)
    return np.column_stack([held, np.ones(3000, bool)])  # so that no order is without lines


def test_bundles_by_revenue(shop, orders):
    frequent, revenue = oracle.frequent(sets(orders), 300), Counter()
    for order, products in zip(orders, sets(orders), strict=True):
        for bundle in (each for size in (2, 3, 4) for each in combinations(sorted(products), size)):
            if bundle in frequent:
                revenue[bundle] += spent(line for line in order if line["product"] in bundle)
    expected = [(", ".join(each), frequent[each], total) for each, total in revenue.most_common(3)]
    assert [row[:3] for row in recipe(shop, "Bundles by revenue")] == expected


def test_names_for_ids(shop, orders):
    pairs = Counter(pair for each in sets(orders) for pair in combinations(sorted(each), 2))
    expected = [(", ".join(pair), times) for pair, times in pairs.most_common(2)]
    assert [row[1:] for row in recipe(shop, "Names for ids")] == expected


def test_rules_across_categories(shop, orders):
    baskets = [a | b for a, b in zip(sets(orders), sets(orders, "category"), strict=True)]
    others = set().union(*sets(orders, "category")) - {"household"}
    best = sorted(others, key=lambda each: -lift(baskets, ["charcoal"], each))[:3]
    assert recipe(shop, "Rules across categories") == [
        (
            f"charcoal => {each}",
            count(baskets, "charcoal", each),
            round(lift(baskets, ["charcoal"], each), 1),
        )
        for each in best
    ]


def test_lift_within_bands(shop, orders):
    baskets, bands = sets(orders, "category"), defaultdict(list)
    for products, categories in zip(sets(orders), baskets, strict=True):
        bands[min(len(products), 12)].append(categories)
    for label, overall, within in recipe(shop, "Big baskets inflate lift"):
        left, right = label.split(" => ")
        expected = sum(
            count(each, left) * count(each, right) / len(each) for each in bands.values()
        )
        assert overall == round(lift(baskets, [left], right), 2)
        assert within == round(count(baskets, left, right) / expected, 2)


def test_bands_remove_the_lift_that_size_alone_gives(con):
    random = np.random.default_rng(0)
    store_sales(con, random.random((20_000, 25)) < random.choice([0.05, 0.25], (20_000, 1)))
    rows = recipe(con, "Big baskets inflate lift")
    assert [overall > 1.2 and within < 1.1 for _, overall, within in rows] == [True] * 3


def test_significant_rules(shop, orders):
    baskets = sets(orders)
    products = len(set().union(*baskets))
    for label, frequency, shown in recipe(shop, "Significant rules"):
        left, right = label.split(" => ")
        left = left.split(", ")
        sides = count(baskets, *left), count(baskets, right)
        assert (frequency, shown) == (
            count(baskets, *left, right),
            round(lift(baskets, left, right), 1),
        )
        assert hypergeom.sf(frequency - 1, len(baskets), *sides) * 2 * products**3 < 0.05


@pytest.mark.parametrize("seed", range(5))
def test_noise_has_no_significant_or_rare_pairs(con, seed):
    store_sales(con, noise(seed))
    assert recipe(con, "Significant rules") == []
    assert [row[-1] for row in recipe(con, "Products that are rarely")] == [False] * 3


def test_substitutes_that_never_meet_are_found(con):
    held = noise(0)
    held[:, 0], held[:, 1] = np.arange(3000) % 4 == 0, np.arange(3000) % 5 == 0
    held[:, 1] &= ~held[:, 0]
    store_sales(con, held)
    assert recipe(con, "Products that are rarely")[0] == (["p0", "p1"], 0, 113, True)


def test_groups_by_customers(shop, orders):
    firsts = {}
    for order in orders:
        firsts.setdefault((order[0]["store"], order[0]["order_id"] % 200), order)
    for region, customers, share, _ in recipe(shop, "Comparing groups"):
        baskets = sets(order for order in firsts.values() if order[0]["region"] == region)
        expected = count(baskets, "tea", "scones") / len(baskets)
        assert (customers, share) == (len(baskets), pytest.approx(expected, abs=0.0051))


@pytest.mark.parametrize("seed", range(5))
def test_habits_alone_make_no_groups_differ(con, seed):
    """Each customer always or never buys the pair, with the same chance in both regions."""
    con.sql(f"""
        CREATE TABLE sales AS
        SELECT range AS order_id, (range // 200 % 4)::VARCHAR AS store, store < '2' AS region,
               unnest(if(hash(store || range % 200 || '/{seed}') % 4 = 0, ['tea', 'scones'], ['jam'])) AS product
        FROM range(40_000)""")
    (_, _, one, margin), (_, _, other, its_margin) = recipe(con, "Comparing groups")
    assert abs(one - other) <= margin + its_margin


def test_binning_a_number(shop, orders):
    baskets = [
        products | {spent(order) >= 30}
        for order, products in zip(orders, sets(orders), strict=True)
    ]
    for label, confidence in recipe(shop, "Binning a number"):
        product = label.partition(" => ")[0]
        assert confidence == round(count(baskets, product, True) / count(baskets, product), 2)


def test_baskets_with_a_count(shop, orders):
    pairs = Counter(
        pair for each in sets(orders, "category") for pair in combinations(sorted(each), 2)
    )
    expected = [(list(pair), times) for pair, times in pairs.most_common(2)]
    assert recipe(shop, "Baskets that come with a count") == expected


def test_the_statement_for_users_of_mlxtend(shop, orders):
    counts = oracle.frequent(sets(orders), 400)
    expected = {
        (left, right)
        for itemset, both in counts.items()
        for left, right in oracle.splits(itemset, 9)
        if 5 * both >= 4 * counts[left]
    }
    assert {(tuple(row[0]), tuple(row[1])) for row in recipe(shop, "Coming from")} == expected
