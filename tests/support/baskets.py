"""The same few baskets, which many tests load in different shapes."""

from collections import Counter
from itertools import combinations

FOUR = [["tea", "jam"], ["tea", "jam", "oats"], ["tea"], ["oats"]]


def itemset_counts(baskets):
    return Counter(
        subset
        for basket in baskets
        for size in range(1, len(set(basket)) + 1)
        for subset in combinations(sorted(set(basket)), size)
    )


def assert_finds(con, summary, baskets):
    """The summary counts these baskets, and its statement mines them."""
    found = con.sql(summary.statement.partition(" HAVING ")[0] + " HAVING support > 0").fetchall()
    assert {tuple(sorted(row[0])): row[2] for row in found} == itemset_counts(baskets)
    assert (summary.baskets, summary.items) == (len(baskets), len(set().union(*baskets)))
