"""The miner on inputs large enough to reach each of its strategies."""

import numpy as np
import pytest

from basketry.synthetic import Independent, Quest, generate
from tests.support import oracle
from tests.support.helpers import frequencies, store


def drawn(model, count, seed=1):
    return [items for batch in generate(model, count, seed) for items in batch["items"].to_pylist()]


def repeated(baskets, count):
    picks = np.random.default_rng(0).zipf(1.3, count) % len(baskets)
    return [baskets[pick] for pick in picks]


def with_dense_core():
    """Sparse as a whole, but the baskets of one rare item are dense and repeat."""
    core = [[*basket, 5000] for basket in repeated(drawn(Independent(10, 0.8), 40), 700)]
    noise = [[item + 10 for item in basket] for basket in drawn(Independent(4000, 0.002), 12_000)]
    return core + noise + [[item] for item in range(10)] * 300


def with_sparse_levels():
    """One item's baskets are many and sparse, so the level below it is a list too."""
    return [
        [*basket, 9000, 9001][: len(basket) + 1 + number % 2]
        for number, basket in enumerate(drawn(Independent(700, 0.004), 6000))
    ] + [[item] for item in range(700)]


SHAPES = {
    "sparse": (lambda: drawn(Quest(items=600, patterns=300), 5000), 12),
    "dense": (lambda: drawn(Independent(14, 0.7), 1500), 100),
    "many words": (lambda: drawn(Independent(9, 0.5), 70_000), 500),
    "repeats of few items": (lambda: repeated(drawn(Independent(20, 0.4), 300), 70_000), 4000),
    "repeats of many items": (lambda: repeated(drawn(Quest(500, 6), 400), 60_000), 150),
    "dense core": (with_dense_core, 25),
    "sparse levels": (with_sparse_levels, 2),
    "long itemsets": (lambda: [list(range(17))] * 2 + [list(range(3, 19))], 2),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_shapes_of_data(con, shape):
    make, min_count = SHAPES[shape]
    baskets = make()
    store(con, baskets)
    expected = oracle.frequent(baskets, min_count)
    assert max(map(len, expected)) >= 3
    condensed = {
        target: oracle.condensed(expected, 1, target == "MAXIMAL")
        for target in ("CLOSED", "MAXIMAL")
    }
    for threads, least, most in [(1, 1, 99), (4, 1, 99), (2, 1, 1), (2, 2, 2), (2, 3, 4)]:
        con.sql(f"SET threads = {threads}")
        having = f"HAVING frequency >= {min_count} AND size BETWEEN {least} AND {most}"
        result = con.sql(f"MINE ITEMSETS OF items FROM t {having}")
        wanted = {key: count for key, count in expected.items() if least <= len(key) <= most}
        assert frequencies(result) == wanted
        for target, reduced in condensed.items():
            result = con.sql(f"MINE {target} ITEMSETS OF items FROM t {having}")
            assert frequencies(result) == {key: reduced[key] for key in wanted if key in reduced}
    order = sorted(expected, key=lambda itemset: (-expected[itemset], len(itemset), itemset))
    top = con.sql("MINE ITEMSETS OF items FROM t HAVING size > 1 ORDER BY support DESC LIMIT 12")
    assert list(frequencies(top)) == [itemset for itemset in order if len(itemset) > 1][:12]


def test_lists_longer_than_a_vector_stay_sorted(con):
    basket = np.random.default_rng(3).choice(2**32, 70, replace=False) - 2**31
    basket[:2] = -(2**31), 2**31 - 1
    store(con, [basket.tolist()])
    result = con.sql("MINE ITEMSETS OF items FROM t HAVING frequency >= 1 AND size >= 69")
    whole = sorted(basket.tolist())
    expected = [whole] + [whole[:gap] + whole[gap + 1 :] for gap in range(70)]
    assert sorted(frequencies(result)) == sorted(map(tuple, expected))


def test_a_result_of_many_chunks(con):
    store(con, [list(range(20))])
    summary = con.sql(
        "SELECT count(*), count(DISTINCT itemset), sum(size), bool_and(itemset = list_sort(itemset)) "
        "FROM (MINE ITEMSETS OF items FROM t HAVING frequency >= 1)"
    )
    assert summary.fetchall() == [(2**20 - 1, 2**20 - 1, 20 * 2**19, True)]


def test_more_records_than_the_first_buffer_holds(con):
    store(con, [list(range(1200))])
    con.sql("SET threads = 1")
    pairs = "MINE ITEMSETS OF items FROM t HAVING frequency >= 1 AND size = 2"
    assert con.sql(f"SELECT count(DISTINCT itemset) FROM ({pairs})").fetchall() == [(600 * 1199,)]


def test_closed_sets_fill_several_chunks(con):
    store(con, [[item for item in range(18) if item != gap] for gap in range(18)])
    query = "MINE CLOSED ITEMSETS OF items FROM t HAVING frequency >= 1"
    summary = f"SELECT count(DISTINCT itemset), bool_and(itemset = list_sort(itemset) AND size + frequency = 18) FROM ({query})"
    assert con.sql(summary).fetchall() == [(2**18 - 2, True)]
