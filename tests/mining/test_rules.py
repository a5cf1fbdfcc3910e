"""Rules, their measures and `recommend`, on cases that other miners get wrong."""

import math

import pytest
from scipy.stats import fisher_exact

from tests.support.helpers import failure, store


def rules(con, extras, having, source="items FROM t"):
    """{label: {column: value}}"""
    result = con.sql(f"MINE RULES WITH (label, {extras}) OF {source} HAVING {having}")
    return {row["label"]: row for row in result.arrow().to_pylist()}


def test_filter_and_where_give_other_denominators(con):
    store(con, "ab ab z z")
    lines = "(SELECT id, unnest(items) AS item FROM t)"
    filtered = rules(
        con, "baskets", "frequency >= 1", f"item FILTER (WHERE item <> 'z') PER id FROM {lines}"
    )
    removed = rules(con, "baskets", "frequency >= 1", f"item PER id FROM {lines} WHERE item <> 'z'")
    assert (filtered["a => b"]["support"], filtered["a => b"]["lift"]) == (0.5, 2)
    assert (removed["a => b"]["support"], removed["a => b"]["lift"]) == (1, 1)


def test_no_rules_still_have_columns_and_types(con):
    store(con, "a b")
    result = con.sql("MINE RULES OF items FROM t HAVING frequency >= 2")
    assert result.fetchall() == []
    assert result.types == [
        "VARCHAR[]",
        "VARCHAR",
        "BIGINT",
        "BIGINT",
        "DOUBLE",
        "DOUBLE",
        "DOUBLE",
    ]


def test_a_redundant_rule_has_no_improvement(con):
    store(con, "abc abc ac ac b d")
    rule = rules(con, "improvement", "frequency >= 1 AND consequent = 'c'")["a, b => c"]
    assert (rule["confidence"], rule["improvement"]) == (1, 0)


@pytest.mark.parametrize(("baskets", "conviction"), [("ab ab b c", math.inf), ("ab ab b b", None)])
def test_conviction_at_full_confidence(con, baskets, conviction):
    store(con, baskets)
    assert rules(con, "conviction", "frequency >= 1")["a => b"]["conviction"] == conviction


def test_any_group_compares_quarters(con):
    store(con, "ab a b c ab ab c c")
    result = con.sql(
        "MINE RULES OF items FROM t GROUP BY id // 4 AS quarter HAVING ANY GROUP (frequency >= 2) ORDER BY consequent DESC LIMIT 2"
    )
    assert result.fetchall() == [
        (0, ["a"], "b", 2, 1, 0.25, 0.5, 1.0),
        (1, ["a"], "b", 2, 2, 0.5, 1.0, 2.0),
    ]


@pytest.mark.parametrize("target", ["RULES", "RULES CONSEQUENTS UP TO 2"])
def test_recommend(con, target):
    store(con, "ab ab abc ac c d")
    con.sql(f"CREATE TABLE rules AS MINE {target} OF items FROM t HAVING frequency >= 1")
    result = con.sql("FROM recommend('rules', ['a', 'c'], 5)")
    assert result.columns == ["item", "confidence", "lift", "antecedent"]
    assert result.fetchall() == [("b", 0.75, 1.5, ["a"])]
    assert [row[0] for row in con.sql("FROM recommend('rules', ?, ?)", [["b"], 1]).fetchall()] == [
        "a"
    ]


@pytest.mark.parametrize(
    ("total", "left", "right", "both"),
    [
        (1_000_000, 300_000, 400_000, 120_500),
        (1_000_000, 300_000, 400_000, 119_000),
        (1_000_000, 300_000, 400_000, 126_000),
        (1_000_000, 20, 30, 3),
        (1_000_000, 999_990, 999_980, 999_975),
        (100, 40, 35, 1),
    ],
)
def test_p_value_agrees_with_scipy(con, total, left, right, both):
    start = left - both
    source = f"[if(range < {left}, 1, NULL), if(range BETWEEN {start} AND {start + right - 1}, 2, NULL)] FROM range({total})"
    table = [[both, left - both], [right - both, total - left - right + both]]
    expected = fisher_exact(table, alternative="greater").pvalue
    assert rules(con, "p_value", "frequency >= 1", source)["1 => 2"]["p_value"] == pytest.approx(
        expected, rel=1e-8, abs=0
    )


def test_long_rules_need_no_list_of_all_subsets(con):
    store(con, [list(range(70)), list(range(69))])
    found = rules(con, "baskets", "frequency >= 1 AND size = 70 AND confidence < 1")
    assert [(row["consequent"], row["confidence"]) for row in found.values()] == [(69, 0.5)]


def test_rules_count_towards_the_result_limit(con):
    store(con, [list(range(8))])
    con.sql("SET mine_max_results = 500")
    assert (
        "mine_max_results"
        in failure(con, "MINE RULES OF items FROM t HAVING frequency >= 1").message
    )
    assert (
        len(con.sql("MINE RULES OF items FROM t HAVING frequency >= 1 AND consequent = 3")) == 127
    )


def test_recommend_items_that_are_structs(con):
    con.sql(
        "CREATE TABLE rules AS MINE RULES OF [{'p': 'a,'}, {'p': 'b'}] FROM range(1) HAVING support > 0"
    )
    assert con.sql("SELECT item FROM recommend('rules', [{'p': 'b'}], 3)").fetchall() == [
        ({"p": "a,"},)
    ]


@pytest.mark.parametrize("operator", ["=", ">=", "<="])
@pytest.mark.parametrize("hits", [2, 5])
def test_a_confidence_copied_from_a_result_finds_its_rule(con, operator, hits):
    rules = f"MINE RULES OF [1, if(range < {hits}, 2, NULL)] FROM range(6) HAVING frequency >= 1 AND consequent = 2"
    assert len(con.sql(f"{rules} AND confidence {operator} ?", [hits / 6])) == 1
