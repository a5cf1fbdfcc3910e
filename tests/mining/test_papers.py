"""The papers' examples, and the small inputs on which their pseudo-code goes wrong."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from basketry import Query
from basketry.mining.baskets import Baskets, Block
from basketry.mining.fastarm import encode_vectors
from basketry.planning.thresholds import local_thresholds
from basketry.settings import METHODS
from basketry.synthetic import Quest
from tests.mining.test_kernels import drawn
from tests.support import oracle
from tests.support.helpers import explain, frequencies, spelled, store, union, use

FIGURE_2 = "A B B AB C A A A AC AC A C BC B C B A C A A BC B B B"


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("baskets", "partition", "having", "expected"),
    [
        ("a a", 1, "frequency >= 2", {"a": 2}),
        ("ab " * 7 + "c " * 93, 10, "support >= 0.07", {"a": 7, "b": 7, "ab": 7, "c": 93}),
        ("a a a b", 2, "support >= 75%", {"a": 3}),
        ("a a b c", 2, "support >= 50%", {"a": 2}),
        ("ab ab ab", 1, "frequency >= 3 AND size >= 2", {"ab": 3}),
        ("a a a b", 2, "support >= 25% AND frequency + 0 >= 3", {"a": 3}),
        ("aa a", 1, "frequency >= 1", {"a": 2}),
    ],
)
def test_partition_traps(con, method, baskets, partition, having, expected):
    store(con, baskets)
    use(con, method=method, partition_baskets=partition)
    assert spelled(con.sql(f"MINE ITEMSETS OF items FROM t HAVING {having}")) == expected


@pytest.mark.parametrize("method", METHODS)
def test_conditions_on_lines_nulls_and_empty_baskets(con, method):
    con.sql(
        """CREATE TABLE t AS FROM (VALUES (1, 'a', 1::DOUBLE, 1), (1, 'b', 9, 1), (2, 'a', NULL, 1),
           (3, NULL, 'nan', 1)) v(k, item, x, y)"""
    )
    use(con, method=method, partition_baskets=1)
    clauses = ["y = 1", "y = 1 AND x > 5", "y = 1 AND NOT x > 5"]
    results = con.batch([Query("t", "item PER k", where=where, min_support=0) for where in clauses])
    assert [sorted((row[0], row[3]) for row in result.fetchall()) for result in results] == [
        [(["a"], 2 / 3), (["a", "b"], 1 / 3), (["b"], 1 / 3)],
        [(["b"], 1 / 2)],
        [(["a"], 1)],
    ]


@pytest.mark.parametrize("method", METHODS)
def test_the_three_query_example(con, method):
    baskets = drawn(Quest(items=12, basket_size=4, patterns=8), 45)
    store(con, baskets)
    con.sql("CREATE TABLE r1 AS SELECT id AS attr1, items AS attr2 FROM t")
    use(con, method=method, partition_baskets=4)
    queries = {
        "5 < attr1 AND attr1 < 20": (3, range(6, 20)),
        "0 < attr1 AND attr1 < 15": (5, range(1, 15)),
        "5 < attr1 AND attr1 < 15 OR 30 < attr1 AND attr1 < 40": (
            4,
            [*range(6, 15), *range(31, 40)],
        ),
    }
    batch = [
        Query("r1", "attr2", where, f"frequency >= {least}")
        for where, (least, _) in queries.items()
    ]
    for result, (least, ids) in zip(con.batch(batch), queries.values(), strict=True):
        assert frequencies(result) == oracle.frequent([baskets[at] for at in ids], least)
    assert explain(con, union(query.sql() for query in batch), analyze=False)["segments"] == [
        {"predicate": "attr1 > 0 AND attr1 <= 5", "queries": [1]},
        {"predicate": "attr1 > 5 AND attr1 < 15", "queries": [0, 1, 2]},
        {"predicate": "attr1 >= 15 AND attr1 < 20", "queries": [0]},
        {"predicate": "attr1 > 30 AND attr1 < 40", "queries": [2]},
    ]


def test_only_combinations_that_occur_become_segments(con):
    con.sql("CREATE TABLE t AS SELECT range * 37 AS n FROM range(1, 21)")
    batch = union(
        f"MINE ITEMSETS OF [1] FROM t WHERE n & {2**bit} > 0 HAVING support > 0"
        for bit in range(10)
    )
    assert len(explain(con, batch, analyze=False)["segments"]) == 20


@pytest.mark.parametrize("method", ["pmm_plus", "pmm", "amm"])
def test_a_tiny_partition_does_not_explode(con, method):
    baskets = [*drawn(Quest(items=60, basket_size=3, patterns=20), 4000), list(range(100, 130))]
    store(con, baskets)
    use(con, method=method, partition_baskets=2000)
    batch = [Query("t", "items", where, min_support=0.01) for where in (None, "id < 4000")]
    assert frequencies(con.batch(batch)[0]) == oracle.frequent(baskets, 41)
    report = explain(con, union(query.sql() for query in batch))
    assert report["candidates"] < 2000
    assert report["level_wise_fallbacks"] == 0


def test_a_partition_of_repeated_long_baskets_falls_back_to_counting(con):
    store(con, [list(range(30))] * 8 + [[40, 41]] * 32)
    use(con, partition_baskets=8)
    query = "MINE ITEMSETS OF items FROM t HAVING frequency >= 10"
    assert frequencies(con.sql(query)) == {(40,): 32, (41,): 32, (40, 41): 32}
    assert explain(con, query)["level_wise_fallbacks"] == 1


@given(st.lists(st.integers(1, 500), min_size=1, max_size=12), st.integers(1, 600))
def test_local_thresholds_lose_nothing(slices, min_count):
    thresholds = local_thresholds(slices, [size * (size % 7) for size in slices], min_count)
    assert min(thresholds) >= 1
    assert sum(threshold - 1 for threshold in thresholds) < min_count
    assert min_count <= len(slices) or min(thresholds) >= 2


def test_each_method_makes_its_scans(con):
    store(con, "abc abc abd ab c d " * 4 + "e e e e e e")
    batch = union(
        f"MINE ITEMSETS OF items FROM t WHERE {where} HAVING support >= 25%"
        for where in ("id < 18", "id >= 6")
    )
    scans = {}
    for method in METHODS:
        use(con, method=method, partition_baskets=4)
        report = explain(con, batch)
        scans[report["method"]] = report["scans"]
    # Itemsets have up to three items, and the queries make three segments; the last has no triple.
    assert scans == {
        "pmm_plus": 2,
        "seqp": 2 * 2,
        "common_counting": 3,
        "seqa": 2 * 3,
        "pmm": 3 * 2 + 1,
        "amm": 3 + 3 + 2 + 1,
    }


@pytest.mark.parametrize("kernel", ["auto", "fastarm"])
def test_fastarm_figure_2(con, kernel):
    store(con, FIGURE_2)
    use(con, kernel=kernel)
    assert spelled(con.sql("MINE ITEMSETS OF items FROM t HAVING support >= 0.4")) == {
        "A": 11,
        "B": 10,
    }
    found = spelled(con.sql("MINE ITEMSETS OF items FROM t HAVING support > 0"))
    assert (found["C"], found["AB"]) == (8, 1)


def test_fastarm_keeps_the_words_of_figure_2():
    # Sixty empty baskets after each four make a word of each of the paper's partitions.
    words = FIGURE_2.split()
    baskets = [basket for at in range(0, 24, 4) for basket in words[at : at + 4][::-1] + [""] * 60]
    codes = np.array(["ABC".index(item) for item in "".join(baskets)], np.uint32)
    block = Block(np.cumsum([0, *map(len, baskets)]), codes)
    vectors, _ = encode_vectors(Baskets((block,), 3), np.array([0, 1]), np.array([24, 24]))
    tables = [
        dict(zip(vectors.keys[start:end] + 1, vectors.words[start:end], strict=True))
        for start, end in zip(vectors.starts, vectors.ends, strict=True)
    ]
    assert tables == [{1: 9, 2: 7, 3: 14, 5: 11}, {1: 7, 4: 13, 6: 15}]


@pytest.mark.parametrize("method", METHODS)
def test_closed_sets_and_rules_that_no_partition_has(con, method):
    store(con, "ab ac")
    use(con, method=method, partition_baskets=1)
    assert spelled(con.sql("MINE CLOSED ITEMSETS OF items FROM t HAVING support >= 50%")) == {
        "a": 2,
        "ab": 1,
        "ac": 1,
    }
    assert spelled(con.sql("MINE MAXIMAL ITEMSETS OF items FROM t HAVING support >= 100%")) == {
        "a": 2
    }
    store(con, "ab a ab c c c")
    use(con, method=method, partition_baskets=2)
    rules = con.sql(
        "MINE RULES OF items FROM t HAVING support >= 1/3 AND confidence >= 2/3 AND consequent = 'b'"
    )
    assert rules.fetchall() == [(["a"], "b", 2, 2, 1 / 3, 2 / 3, 2.0)]
