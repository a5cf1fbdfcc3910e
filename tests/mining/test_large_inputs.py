"""The routes that only many rows or many groups take. Each is held against a count in Python."""

from collections import Counter, defaultdict
from itertools import combinations

import numpy as np
import pandas
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import basketry.result
from basketry.execution.result_builder import PatternTable, ResultBuilder
from basketry.planning import search_plan
from basketry.planning.partitions import mining_bytes
from basketry.scan import row_sets, scanner
from tests.support.helpers import explain, failure, frequencies, store, union, use


def frequent(baskets, floor):
    counts = Counter(
        subset
        for basket in baskets
        for size in range(1, len(basket) + 1)
        for subset in combinations(sorted(basket), size)
    )
    return {itemset: count for itemset, count in counts.items() if count >= floor}


def by_store(result):
    found = defaultdict(dict)
    for shop, itemset, _, frequency, _ in result.fetchall():
        found[shop][tuple(itemset)] = frequency
    assert sum(map(len, found.values())) == len(result)
    return found


@pytest.mark.parametrize("memory", [None, "600KB"])
@pytest.mark.parametrize("spell", [int, "item {}".format])
@pytest.mark.parametrize("order", ["sorted", "sorted at first", "shuffled"])
def test_order_lines_in_any_order(con, memory, spell, order):
    random = np.random.default_rng(1)
    rows = [
        (
            None if random.random() < 0.01 else f"receipt {line // 5}",
            f"store {(line + 2) // 700}",
            None if random.random() < 0.05 else spell(int(random.zipf(1.5) % (30 + line // 100))),
        )
        for line in range(12_000)
    ]
    kept = {"sorted": len(rows), "sorted at first": 3000, "shuffled": 0}[order]
    rows[kept:] = [rows[kept + at] for at in random.permutation(len(rows) - kept)]
    con.register(
        "t", pa.table(list(map(list, zip(*rows, strict=True))), ["receipt", "store", "item"])
    )
    baskets = defaultdict(lambda: defaultdict(set))
    for receipt, shop, item in rows:
        for group in (shop, None) if receipt else ():
            baskets[group][receipt] |= {item} - {None}
    use(con, memory=memory)
    result = con.sql(
        "MINE ITEMSETS OF item PER receipt FROM t GROUP BY ROLLUP (store) HAVING support >= 2%"
    )
    expected = {shop: frequent(own.values(), len(own) / 50) for shop, own in baskets.items()}
    assert by_store(result) == expected
    assert result.notices[0].startswith(f"{sum(row[0] is None for row in rows)} rows were left out")


def test_the_items_as_their_own_groups(con):
    con.sql(
        "CREATE TABLE t AS SELECT range // 8 AS id, 'item ' || range // 4 % 3 AS item FROM range(4800)"
    )
    result = con.sql("MINE ITEMSETS OF item PER id FROM t GROUP BY item HAVING frequency >= 1")
    assert by_store(result) == {f"item {n}": {(f"item {n}",): 400} for n in range(3)}


def test_thousands_of_small_groups(con):
    random = np.random.default_rng(2)
    baskets = [(random.zipf(1.4, random.integers(6)) % 50 - 7).tolist() for _ in range(30_000)]
    store(con, baskets)
    query = "MINE ITEMSETS OF items FROM t GROUP BY id % 5000 HAVING frequency >= 2"
    expected = {shop: frequent(map(set, baskets[shop::5000]), 2) for shop in range(5000)}
    assert by_store(con.sql(query)) == {shop: own for shop, own in expected.items() if own}
    use(con, max_results=sum(map(len, expected.values())) - 1)
    assert "mine_max_results" in failure(con, query).message


class TestSmallLoads:
    QUERY = "MINE ITEMSETS OF items FROM t HAVING frequency >= 400"

    @pytest.fixture
    def baskets(self, con, monkeypatch):
        monkeypatch.setattr(search_plan, "_SMALL_PARTITION_BYTES", mining_bytes(2000, 12_000))
        baskets = (np.random.default_rng(3).zipf(1.1, (20_000, 6)) % 40).tolist()
        store(con, baskets)
        return list(map(set, baskets))

    def test_give_the_same_answer(self, con, baskets):
        assert frequencies(con.sql(self.QUERY)) == frequent(baskets, 400)
        plan = explain(con, self.QUERY)
        assert (plan["method"], plan["partitions"], plan["scratch_bytes"]) == ("pmm_plus", 10, 0)

    def test_are_given_up_if_candidates_abound(self, con, baskets, monkeypatch):
        monkeypatch.setattr(search_plan, "_FEW_CANDIDATE_BYTES", 2000)
        assert frequencies(con.sql(self.QUERY)) == frequent(baskets, 400)
        assert explain(con, self.QUERY)["level_wise_fallbacks"] == 0

    def test_are_not_for_fastarm(self, con, baskets):
        use(con, kernel="fastarm")
        assert frequencies(con.sql(self.QUERY)) == frequent(baskets, 400)
        assert explain(con, self.QUERY)["partitions"] == 1

    def test_are_not_for_low_floors_or_repeating_baskets(self, con, baskets):
        assert explain(con, self.QUERY.replace("400", "40"))["partitions"] == 1
        store(con, [sorted(basket) for basket in baskets[:50]] * 500)
        assert explain(con, self.QUERY)["partitions"] == 1


@pytest.mark.parametrize(
    ("target", "count"), [("", 210_000), ("CLOSED", 70_000), ("MAXIMAL", 70_000)]
)
def test_more_items_than_sixteen_bits_can_number(con, target, count):
    items = "['a' || range % 70_000, 'b' || range % 70_000]"
    found = frequencies(
        con.sql(f"MINE {target} ITEMSETS OF {items} FROM range(140_000) HAVING frequency >= 2")
    )
    assert len(found) == count
    assert all(found[f"a{n}", f"b{n}"] == 2 for n in range(70_000))


def test_a_basket_of_100_000_items(con):
    baskets = "OF CASE WHEN range = 0 THEN range(100_000) ELSE [1, 99_999] END FROM range(9)"
    found = frequencies(con.sql(f"MINE ITEMSETS {baskets} HAVING frequency >= 2"))
    assert found == {(1,): 9, (99_999,): 9, (1, 99_999): 9}
    assert len(con.sql(f"MINE ITEMSETS {baskets} HAVING frequency >= 1 AND size = 1")) == 100_000
    assert (
        "mine_max_results" in failure(con, f"MINE ITEMSETS {baskets} HAVING frequency >= 1").message
    )


def test_counts_whose_products_pass_63_bits(con, monkeypatch):
    """Each basket stands for 10^12, which changes no ratio."""
    store(con, "ab ab ab abc a b c c bc")
    query = """MINE RULES WITH (leverage, conviction, improvement) OF items FROM t
        HAVING frequency >= 1 AND (confidence > 0.333333333333 OR lift > 1) ORDER BY antecedent, consequent"""
    before, build = con.sql(query).fetchall(), ResultBuilder.build

    def scaled(self, pattern_sets):
        patterns = build(self, pattern_sets)
        columns = {
            name: pc.multiply(column, 10**12) if "frequency" in name or "rival" in name else column
            for name, column in zip(
                patterns.table.column_names, patterns.table.columns, strict=True
            )
        }
        return PatternTable(pa.table(columns), patterns.baskets * 10**12)

    monkeypatch.setattr(ResultBuilder, "build", scaled)
    con.sql("SET mine_cache = '0'")
    after = con.sql(query).fetchall()
    assert [(*row[:3], row[3] * 10**12) for row in before] == [row[:4] for row in after]
    assert [row[4:] for row in after] == [pytest.approx(row[4:]) for row in before]


def test_arrow_s_large_buffers(con):
    con.sql("SET arrow_large_buffer_size = true")
    lines = "(SELECT 'k' || range // 4 AS k, 'i' || range % 2 AS item FROM range(4000))"
    for items in ("item PER k", "[item] PER k"):
        found = frequencies(con.sql(f"MINE ITEMSETS OF {items} FROM {lines} HAVING support = 1"))
        assert found == {("i0",): 1000, ("i1",): 1000, ("i0", "i1"): 1000}


class TestTheLimitOnGroups:
    MINE = "MINE ITEMSETS OF [1] FROM range({}) {} HAVING support > 0"

    @pytest.fixture(autouse=True)
    def low_limit(self, monkeypatch):
        for module in (row_sets, scanner):
            monkeypatch.setattr(module, "MAX_ROW_SETS", 6)

    @pytest.mark.parametrize(
        ("grouping", "groups"),
        [
            ("range % 6", 6),
            ("GROUPING SETS (range % 3 AS a, range // 3 % 3 AS b)", 6),
            ("(if(range % 2 = 0, 'a', 'A') || range % 5) COLLATE NOCASE", 5),
        ],
    )
    def test_counts_groups_and_not_their_parts(self, con, grouping, groups):
        assert len(con.sql(self.MINE.format(100, f"GROUP BY {grouping}"))) == groups

    def test_counts_totals_and_whole_queries(self, con):
        seven = union(self.MINE.format(9, f"WHERE range >= {first}") for first in range(7))
        for query in (seven, self.MINE.format(9, "GROUP BY ROLLUP (range % 6)")):
            assert "more than 6 groups" in failure(con, query).message

    def test_does_not_wait_for_the_last_row(self, con):
        use(con, memory="1MB")
        assert (
            "more than 6 groups" in failure(con, self.MINE.format(10**15, "GROUP BY range")).message
        )


def test_two_gigabytes_of_different_items(con):
    query = "MINE ITEMSETS OF [repeat('x', 8000) || range] FROM range(280_000) HAVING support > 0"
    assert isinstance(failure(con, query), basketry.LimitExceeded)


@pytest.mark.parametrize("item", ["range", "'item ' || range", "DATE '2026-01-01' + range::INT"])
def test_a_result_converted_in_pieces_is_the_same(con, monkeypatch, item):
    found = con.sql(f"""
        SELECT [{item}, {item}][:range % 3] AS list, if(range < 90, NULL, [{item}]), {{'a': {item}}},
               if(range < 90, NULL, {item}) FROM range(100)""")
    rows, frame = found.fetchall(), found.df()
    monkeypatch.setattr(basketry.result, "_PIECE_BYTES", 5000)
    assert found.fetchall() == rows
    pandas.testing.assert_frame_equal(found.df(), frame)
