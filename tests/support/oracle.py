"""Answers by brute force, straight from the definitions."""

from collections import Counter
from fractions import Fraction
from itertools import combinations
from math import comb, inf, sqrt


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


def condensed(counts, min_count, maximal):
    """The closed or maximal ones among the itemsets that reach `min_count`."""
    reached = {itemset: count for itemset, count in counts.items() if count >= min_count}
    absorbed = {
        subset
        for itemset, count in reached.items()
        for subset in combinations(itemset, len(itemset) - 1)
        if maximal or reached.get(subset) == count
    }
    return {itemset: count for itemset, count in reached.items() if itemset not in absorbed}


def splits(itemset, most):
    """Each (antecedent, consequent) of an itemset."""
    for size in range(1, min(most, len(itemset) - 1) + 1):
        for consequent in combinations(itemset, size):
            yield tuple(item for item in itemset if item not in consequent), consequent


def ratio(above, below):
    return Fraction(above, below) if below else None


def itemset_row(itemset, counts, baskets):
    return {
        "itemset": list(itemset),
        "size": len(itemset),
        "frequency": counts[itemset],
        "support": Fraction(counts[itemset], baskets),
        "baskets": baskets,
        "label": ", ".join(map(str, itemset)),
    }


def rule_row(antecedent, consequent, counts, baskets):
    def count(items):
        return counts[tuple(sorted(items))] if items else baskets

    both, left, right = count(antecedent + consequent), count(antecedent), count(consequent)
    simpler = [
        subset for size in range(len(antecedent)) for subset in combinations(antecedent, size)
    ]
    confidence, conviction = (
        ratio(both, left),
        ratio((baskets - right) * left, baskets * (left - both)),
    )
    luck = sum(
        comb(right, hits) * comb(baskets - right, left - hits) for hits in range(both, left + 1)
    )
    return itemset_row(tuple(sorted(antecedent + consequent)), counts, baskets) | {
        "antecedent": list(antecedent),
        "consequent": list(consequent),
        "antecedent_frequency": left,
        "consequent_frequency": right,
        "confidence": confidence,
        "lift": ratio(both * baskets, left * right),
        "leverage": Fraction(both * baskets - left * right, baskets**2),
        "conviction": inf if confidence == 1 and right < baskets else conviction,
        "improvement": confidence
        - max(Fraction(count(each + consequent), count(each)) for each in simpler)
        if left
        else None,
        "p_value": Fraction(luck, comb(baskets, left)),
        "antecedent_label": ", ".join(map(str, antecedent)),
        "consequent_label": ", ".join(map(str, consequent)),
        "label": " => ".join(", ".join(map(str, side)) for side in (antecedent, consequent)),
    }


def more_measures(row, items, most_consequents):
    """Of a `rule_row`, in a group with so many distinct items."""
    f, a, c = row["frequency"], row["antecedent_frequency"], row["consequent_frequency"]
    n, size = row["baskets"], row["size"]
    above, below = f * (n - a - c + f), (a - f) * (c - f)
    tried = comb(items, size) * len(list(splits(range(size), most_consequents)))
    return {
        "jaccard": ratio(f, a + c - f),
        "cosine": sqrt(f * f / (a * c)) if a * c else None,
        "kulczynski": (Fraction(f, a) + Fraction(f, c)) / 2 if a * c else None,
        "imbalance": ratio(abs(a - c), a + c - f),
        "zhang": ratio(f * n - a * c, max(f * (n - a), a * (c - f))),
        "odds_ratio": inf if above and not below else ratio(above, below),
        "chi_square": ratio(n * (f * n - a * c) ** 2, a * c * (n - a) * (n - c)),
        "p_adjusted": min(1, row["p_value"] * 2 ** (size - 1) * max(tried, 1)),
    }
