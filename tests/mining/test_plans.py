"""EXPLAIN prints the plans that are carried out."""

import pytest

from tests.support.helpers import explain, store, use

MINE = "MINE ITEMSETS OF product PER order_id FROM sales {} HAVING support >= 1%"


@pytest.mark.parametrize(
    ("condition", "prunes"),
    [
        ("('milk' IN itemset OR frequency % 2 = 0)", []),
        ("('milk' IN itemset OR frequency < 300)", []),
        ("('milk' IN itemset OR 'milk' NOT IN itemset)", []),
        ("itemset <> ['milk']", []),
        ("'milk' IN itemset AND frequency % 2 = 0", ["'milk' IN itemset"]),
        ("('milk' IN itemset AND frequency % 2 = 0 OR 'tea' IN itemset)", ["('milk' IN itemset OR 'tea' IN itemset)"]),
        ("('milk' IN itemset OR size = 1)", ["('milk' IN itemset OR size = 1)"]),
        ("size < 3", ["size <= 2"]),
    ],
)  # fmt: skip
def test_pruning_is_claimed_just_where_it_happens(shop, condition, prunes):
    plain, report = (explain(shop, MINE.format("") + more) for more in ("", f" AND {condition}"))
    assert report["queries"][0]["prunes"] == prunes
    assert (report["candidates"] < plain["candidates"]) == bool(prunes)


def test_apriori_prunes_by_no_item(shop):
    use(shop, method="common_counting")
    assert explain(shop, MINE.format("") + " AND 'milk' IN itemset")["queries"][0]["prunes"] == []


def test_sharing_is_planned_before_it_happens(shop):
    wheres = ["order_id > 100", "order_id > 200", "order_id > 200"]
    union = " UNION ALL ".join(MINE.format(f"WHERE {each}") for each in wheres)
    planned, run = (explain(shop, union, analyze) for analyze in (False, True))
    assert planned["plans"] == run["plans"]
    assert [planned["plans"][0][name] for name in ("tasks", "duplicates", "shared")] == [3, 1, 2]
    assert (run["searches"], run["shared_searches"], run["events"]) == (1, 1, {})


def test_a_fallback_is_an_event(con):
    store(con, [list(range(12))] * 2 + [[item] for item in range(100, 200)])
    use(con, partition_baskets=2, max_results=500)
    report = explain(con, "MINE ITEMSETS OF items FROM t HAVING frequency >= 3")
    assert (report["level_wise_fallbacks"], ["Apriori" in event for event in report["events"]]) == (1, [True])  # fmt: skip
