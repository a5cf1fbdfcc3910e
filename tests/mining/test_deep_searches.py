"""Many baskets, where levels of the search are merged or packed. A table of all sets judges."""

import numpy as np
import pytest

from tests.support.helpers import frequencies, store

ITEMS, BASKETS = 16, 40_000


def count_every_set(masks):
    counts = np.bincount(masks, minlength=1 << ITEMS)
    for item in range(ITEMS):
        halves = counts.reshape(-1, 2, 1 << item)
        halves[:, 0] += halves[:, 1]
    return counts


@pytest.mark.parametrize("target", ["", "CLOSED", "MAXIMAL"])
@pytest.mark.parametrize(
    ("seed", "densities"),
    [*((seed, (0.55, 0.9)) for seed in range(4)), (9, (0.05, 0.3)), (40, (0.1, 0.5))],
)
def test_against_all_counts(con, target, seed, densities):
    random = np.random.default_rng(seed)
    has = random.random((BASKETS, ITEMS)) < random.uniform(*densities, ITEMS)
    for item in range(0, ITEMS - 2, 4):  # so that many sets are not closed
        has[:, item] |= has[:, item + 1] & has[:, item + 2]
    store(con, [np.flatnonzero(row).tolist() for row in has])
    counts, sets = count_every_set(has @ (1 << np.arange(ITEMS))), np.arange(1 << ITEMS)
    floor = BASKETS // (10 + 15 * seed)
    best_superset = np.max(
        [np.where(sets >> item & 1, 0, counts[sets | 1 << item]) for item in range(ITEMS)], axis=0
    )
    passes = {"": True, "CLOSED": best_superset < counts, "MAXIMAL": best_superset < floor}[target]
    expected = {
        tuple(item for item in range(ITEMS) if each >> item & 1): counts[each]
        for each in np.flatnonzero(passes & (counts >= floor) & (sets > 0))
    }
    assert (
        frequencies(con.sql(f"MINE {target} ITEMSETS OF items FROM t HAVING frequency >= {floor}"))
        == expected
    )
