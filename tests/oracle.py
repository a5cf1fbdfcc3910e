"""Answers by brute force, straight from the definitions."""

from collections import Counter
from itertools import combinations


def count_itemsets(baskets, most=None):
    """{sorted tuple: frequency} for every itemset that occurs."""
    counts = Counter()
    for basket in baskets:
        items = sorted({item for item in basket or () if item is not None})
        for size in range(1, min(len(items), most or len(items)) + 1):
            counts.update(combinations(items, size))
    return counts


def frequent(baskets, min_count, most=None):
    """Grows sets one item at a time, which reaches larger inputs than listing all subsets."""
    holders = {}
    for number, basket in enumerate(baskets):
        for item in basket or ():
            if item is not None:
                holders.setdefault(item, set()).add(number)
    found = {}

    def grow(prefix, extensions):
        extensions = [(item, held) for item, held in extensions if len(held) >= min_count]
        for index, (item, held) in enumerate(extensions):
            found[*prefix, item] = len(held)
            if len(prefix) + 1 != most:
                later = [(other, held & theirs) for other, theirs in extensions[index + 1 :]]
                grow((*prefix, item), later)

    grow((), sorted(holders.items()))
    return found
