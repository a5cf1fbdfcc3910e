"""Queries that could never finish if all frequent itemsets were listed first."""

from itertools import combinations, islice

import pytest

from tests.support.helpers import frequencies, store, use

MINE = "MINE ITEMSETS OF items FROM t"


@pytest.fixture(autouse=True)
def table(con):
    store(con, [list(range(40))] * 2 + [[0, 50, 51], [50, 51], [52]])


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("50 IN itemset", 4),
        ("list_has_any(itemset, [51, 52])", 5),
        ("NOT list_has_any(itemset, range(2, 40))", 10),
        ("NOT (size > 1 AND 52 NOT IN itemset)", 43),
        ("itemset <@ [1, 2, 3]", 7),
        ("itemset = [1, 2, 3]", 1),
        ("itemset @> range(38)", 4),
        ("(52 IN itemset OR frequency >= 3)", 2),
        ("99 IN itemset", 0),
        ("size IN (1, 40)", 44),
    ],
)
def test_item_conditions(con, condition, rows):
    assert len(con.sql(f"{MINE} HAVING frequency >= 1 AND {condition}")) == rows


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("consequent = 50", 3),
        ("antecedent = [0, 1]", 38),
        ("consequent = 1 AND NOT antecedent && range(3, 40)", 3),
        ("list_has_any(antecedent, [51])", 4),
    ],
)
def test_conditions_on_a_side(con, condition, rows):
    assert len(con.sql(f"MINE RULES OF items FROM t HAVING frequency >= 1 AND {condition}")) == rows


@pytest.mark.parametrize("partition", [None, 2])
def test_the_top_of_a_huge_tie(con, partition):
    use(con, partition_baskets=partition)
    found = frequencies(con.sql(f"{MINE} HAVING size >= 2 ORDER BY support DESC LIMIT 3"))
    assert found == {(0, 1): 2, (0, 2): 2, (0, 3): 2}
    top = con.sql("MINE RULES OF items FROM t ORDER BY frequency DESC LIMIT 1")
    assert top.fetchall()[0][:2] == ([0], 1)


def test_a_huge_tie_within_one_size(con):
    found = frequencies(con.sql(f"{MINE} HAVING size >= 20 ORDER BY support DESC LIMIT 30"))
    assert list(found) == list(islice(combinations(range(40), 20), 30))


def test_top_k_skips_groups_that_cannot_pass(con):
    query = f"{MINE} GROUP BY id < 2 AS long HAVING NOT long QUALIFY row_number() OVER (PARTITION BY long ORDER BY support DESC) <= 1"
    assert con.sql(query).fetchall() == [(False, [50], 1, 2, 2 / 3)]


def test_parameters_and_other_spellings_of_the_limit(con):
    for tail in (
        "ORDER BY 4 DESC LIMIT ? OFFSET 0",
        "ORDER BY support DESC, size FETCH FIRST ? ROWS ONLY",
        "QUALIFY ? >= row_number() OVER (ORDER BY frequency DESC)",
    ):
        assert frequencies(con.sql(f"{MINE} {tail}", [2])) == {(0,): 3, (1,): 2}


@pytest.mark.parametrize("method", ["auto", "seqa"])
def test_pruning_holds_across_partitions(con, method):
    use(con, method=method, partition_baskets=1)
    assert len(con.sql("MINE MAXIMAL ITEMSETS OF items FROM t HAVING frequency >= 1")) == 3
    assert len(con.sql(f"{MINE} HAVING frequency >= 1 ORDER BY support DESC LIMIT 3")) == 3


def test_a_second_sort_key_lists_no_tie_below_the_bar(con):
    store(con, [list(range(40))] + [[1, 2]] * 3)
    result = con.sql(f"{MINE} GROUP BY id = 0 AS long ORDER BY frequency DESC, size DESC LIMIT 1")
    assert result.fetchall() == [(False, [1, 2], 2, 3, 1.0)]


@pytest.mark.parametrize(
    "condition",
    ["consequent IN ('A' COLLATE NOCASE, 'b')", "consequent = ANY (SELECT unnest(['a', 'B']))"],
)
def test_item_conditions_compare_as_duckdb_does(con, condition):
    store(con, "aB")
    assert len(con.sql(f"MINE RULES OF items FROM t HAVING frequency >= 1 AND {condition}")) == 2


def test_maximal_has_one_floor_under_or(con):
    store(con, "ab a a c")
    having = "(frequency >= 3 AND 'a' IN itemset) OR (frequency >= 1 AND 'c' IN itemset)"
    assert frequencies(con.sql(f"MINE MAXIMAL ITEMSETS OF items FROM t HAVING {having}")) == {
        ("c",): 1
    }


@pytest.mark.parametrize("head", ["", "CONSEQUENTS UP TO 2"])
@pytest.mark.parametrize("having", ["true", "size = 3", "antecedent[1] % 7 = 5", "antecedent[1] > consequent[1]"])  # fmt: skip
def test_top_rules_cut_a_huge_tie(con, monkeypatch, head, having):
    if "consequent" in having and not head:
        having = "antecedent[1] > consequent"
    monkeypatch.setattr("basketry.execution.top_k._SPARE_ROWS", 0)
    monkeypatch.setattr("basketry.execution.top_k._SPARE_FACTOR", 2)
    store(con, [[each for each in range(25) if each != gone] for gone in range(3)])
    rules = f"MINE RULES {head} OF items FROM t HAVING size <= 3 AND {having}"
    listed = f"FROM ({rules} AND frequency >= 1) ORDER BY support DESC, size, antecedent, consequent LIMIT 30"
    assert (
        con.sql(f"{rules} ORDER BY support DESC LIMIT 30").fetchall() == con.sql(listed).fetchall()
    )


def test_top_rules_of_long_and_nearly_equal_baskets(con):
    store(con, [[each for each in range(3000) if each != gone] for gone in range(3)])
    con.sql("SET mine_max_results = 100_000")
    rules = con.sql("MINE RULES OF items FROM t ORDER BY support DESC LIMIT 3").fetchall()
    assert [row[:2] for row in rules] == [([3], 4), ([3], 5), ([3], 6)]
