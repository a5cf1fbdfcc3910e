"""The measures of a rule against SciPy and in noise, and sides compared as sets."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial import distance

from tests.support.helpers import failure, store, use

SHOP = "OF product PER order_id FROM sales"


@pytest.fixture
def matrix(con):
    random = np.random.default_rng(1)
    held = random.random((400, 6)) < random.random((400, 1)) * np.linspace(0.2, 1, 6)
    store(con, [np.flatnonzero(row).tolist() for row in held])
    return held


def rules_with(con, extras):
    query = f"MINE RULES CONSEQUENTS UP TO 9 WITH ({extras}) OF items FROM t HAVING frequency >= 20"
    rules = con.sql(query).arrow().to_pylist()
    assert len(rules) > 50
    return rules


def test_measures_agree_with_scipy(con, matrix):
    for rule in rules_with(con, "jaccard, cosine, odds_ratio, chi_square"):
        left, right = (matrix[:, rule[side]].all(axis=1) for side in ("antecedent", "consequent"))
        table = stats.contingency.crosstab(left, right).count
        expected = {
            "jaccard": 1 - distance.jaccard(left, right),
            "cosine": 1 - distance.cosine(left * 1.0, right * 1.0),
            "odds_ratio": stats.contingency.odds_ratio(table, kind="sample").statistic,
            "chi_square": stats.chi2_contingency(table, correction=False).statistic,
        }
        assert {name: rule[name] for name in expected} == pytest.approx(expected)


def test_measures_agree_with_mlxtend(con, matrix):
    peer = pytest.importorskip("mlxtend.frequent_patterns")
    found = peer.association_rules(peer.apriori(pd.DataFrame(matrix), 20 / 400), min_threshold=0)
    expected = found.set_index(["antecedents", "consequents"]).to_dict("index")
    for rule in rules_with(con, "jaccard, kulczynski, zhang AS zhangs_metric"):
        theirs = expected.pop((frozenset(rule["antecedent"]), frozenset(rule["consequent"])))
        for name in ("jaccard", "kulczynski", "zhangs_metric"):
            assert rule[name] == pytest.approx(theirs[name])
    assert not expected


def test_noise_rarely_passes_the_adjusted_level(con):
    """Each of 200 runs is a group of its own."""
    random = np.random.default_rng(7)
    held = random.random((200 * 300, 25)) < random.uniform(0.02, 0.3, 25)
    store(con, [np.flatnonzero(row).tolist() for row in held])
    passed = "SELECT count(DISTINCT run) FROM (MINE RULES OF items FROM t GROUP BY id // 300 AS run HAVING frequency >= 3 AND {} < 0.05)"
    assert con.sql(passed.format("p_value")).fetchall() == [(200,)]
    assert con.sql(passed.format("p_adjusted")).fetchall()[0][0] <= 10


def test_the_adjustment_survives_huge_counts_and_tiny_p_values(con):
    """There are 10^365 rules of that size, and p is 10^-600."""
    con.sql("""
        CREATE TABLE t AS
        SELECT if(range < 1000, range(100), range(range * 100, range * 100 + 100)) AS items
        FROM range(2000)""")
    found = con.sql("""
        MINE RULES WITH (p_value, p_adjusted) OF items FROM t HAVING frequency >= 2 AND size = 100""")
    ((p_value, p_adjusted),) = {row[-2:] for row in found.fetchall()}
    assert p_value == 0
    assert 0 < p_adjusted < 1e-200


@pytest.mark.parametrize(
    ("condition", "labels"),
    [
        ("antecedent = ['b', 'a']", ["a, b => c"]),
        ("['b', 'a', 'b'] = antecedent", ["a, b => c"]),
        ("antecedent = $items", ["a, b => c"]),
        ("antecedent IN (['c', 'a'], ['b', 'a'])", ["a, b => c", "a, c => b"]),
        ("antecedent <> ['b', 'a']", ["a, c => b", "b, c => a"]),
        ("antecedent NOT IN (['c', 'a'], ['b', 'a'])", ["b, c => a"]),
        ("antecedent = ['b', 'a'] OR lift > 9", ["a, b => c"]),
        ("if(antecedent = ['b', 'a'], 1, 0) = 1", ["a, b => c"]),
        ("itemset = ['c', 'b', 'a'] AND consequent = 'a'", ["b, c => a"]),
        ("antecedent = ['b', 'a', 'z']", []),
    ],
)
def test_sides_are_compared_as_sets(con, condition, labels):
    store(con, "abc abc d")
    found = con.sql(
        f"MINE RULES WITH (label) OF items FROM t HAVING frequency >= 1 AND size = 3 AND ({condition}) ORDER BY label",
        {"items": ["b", "a"]} if "$" in condition else None,
    )
    assert [row[-1] for row in found.fetchall()] == labels


def test_outside_a_mine_lists_keep_their_order(con):
    store(con, "ab")
    query = "FROM (MINE ITEMSETS OF items FROM t HAVING frequency >= 1) WHERE itemset = {}"
    assert [len(con.sql(query.format(each))) for each in (["a", "b"], ["b", "a"])] == [1, 0]


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ("antecedent = 'tea'", "antecedent = ['tea']"),
        ("lift > 'high'", "'high'"),
        ("consequent = ['tea', 'jam']", "VARCHAR[]"),
        ("lfit > 1", "lfit"),
    ],
)
def test_a_mistake_in_having_is_found_before_mining(shop, condition, words):
    use(shop, max_results=10)  # which mining would exceed
    assert words in str(failure(shop, f"MINE RULES {SHOP} HAVING frequency >= 1 AND {condition}"))


@pytest.mark.parametrize(
    "condition", ["frequency = 0", "support <= 0 AND size = 2", "frequency < 1"]
)
def test_asking_for_absent_patterns_gets_a_notice(shop, condition):
    result = shop.sql(f"MINE ITEMSETS {SHOP} HAVING {condition}")
    assert (len(result), ["never listed" in each for each in result.notices]) == (0, [True])


def test_the_limit_s_hint_fits_the_query(shop):
    use(shop, max_results=10)
    query = f"MINE ITEMSETS {SHOP} HAVING frequency >= 1"
    assert "size" in failure(shop, query).hint
    assert "size" not in failure(shop, f"{query} AND size = 2").hint


def test_a_percentage_outside_having_gets_a_hint(shop):
    query = f"FROM (MINE ITEMSETS {SHOP} HAVING frequency >= 100) WHERE support > 40%"
    assert "0.4" in failure(shop, query).hint
