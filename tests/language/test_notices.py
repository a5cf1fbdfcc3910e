import pytest

from tests.support.helpers import store, use


@pytest.mark.parametrize("partition", [None, 2])
@pytest.mark.parametrize(
    ("query", "words"),
    [
        (
            "RULES OF item PER id FROM lines WHERE item = 1 HAVING support > 0",
            "No basket has more than one item",
        ),
        (
            "ITEMSETS OF items FROM t HAVING support > 0 AND 2 IN itemset",
            "'2' in HAVING does not occur",
        ),
        (
            "RULES OF items FROM t HAVING support > 0 AND NOT antecedent && [1, 7, 8]",
            "'7', '8' in HAVING do not",
        ),
        (
            "ITEMSETS OF items FROM t HAVING support > 90%",
            "any item is 75% (3 of 4 baskets), where the floor is 4",
        ),
        ("RULES OF items FROM t HAVING support > 60%", "any pair of items is 50% (2 of 4 baskets)"),
        ("ITEMSETS OF items FROM t WHERE id < 0 HAVING support > 0", "no baskets"),
        ("ITEMSETS OF items FROM t HAVING support > 60%", None),
        ("ITEMSETS OF items FROM t HAVING support > 0 AND 3 NOT IN itemset", None),
        ("RULES OF items FROM t HAVING support > 0 AND lift > 99", None),
    ],
)
def test_notices(con, query, words, partition):
    store(con, [[1, 3], [1, 3], [1, 1], [4]])
    con.sql("CREATE VIEW lines AS SELECT id, unnest(items) AS item FROM t")
    use(con, partition_baskets=partition)
    notices = con.sql(f"MINE {query}").notices
    assert [words in notice for notice in notices] == [True] if words else not notices
