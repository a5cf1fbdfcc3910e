"""EXPLAIN prints the plans that are carried out."""

from contextlib import closing

import pytest

from basketry.engine.batch import mine_encoded
from basketry.engine.splicing import DuckDBFilter
from basketry.engine.statement import MiningStatement
from basketry.execution.backend import Backend
from basketry.execution.budget import ResultBudget
from basketry.execution.passes import Passes
from basketry.execution.profile import Profile
from basketry.language.script import split_script
from basketry.opening import open_session
from basketry.planning.scan_plan import plan_scans
from basketry.scan.scanner import Scanner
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


@pytest.mark.parametrize("memory", ["1GB", "200KB"])
def test_encoded_baskets_serve_several_searches_after_their_table_is_gone(shop, memory):
    queries = [MINE.format("") + more for more in ("", " AND support >= 5%", " AND size = 2")]
    with closing(open_session(None, read_only=False, sample=True)) as session:
        session.change_setting("mine_memory", memory)
        database, threads, backend = session.database, session.threads, Backend()
        statements = [MiningStatement.of(*split_script(each), session) for each in queries]
        bound = [each.bind_round(each.common_tables(), None) for each in statements]
        (plan,) = {plan_scans(each, {})[0][0] for each in bound}  # HAVING is no part of the key
        resources = backend.resources(session.prepare_to_mine(), threads.count)
        with closing(Scanner(database, {}, resources.capacity, threads).scan(plan)) as scan:
            database.clean_up("DROP TABLE sales")
            (encoded,) = scan.encoded
            for query, each in zip(queries, bound, strict=True):
                context = (
                    encoded.dictionary.ordinals,
                    resources,
                    ResultBudget(10**6),
                    threads,
                    Profile(),
                )
                passes = Passes(*context, encoded.store, backend)
                found = mine_encoded(encoded, each, passes, DuckDBFilter(database, {}), None)[
                    0
                ].table
                assert sorted(found["itemset"].to_pylist()) == sorted(shop.sql(query).arrow()["itemset"].to_pylist())  # fmt: skip
