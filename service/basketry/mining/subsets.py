"""Relations between itemsets and their subsets, in a list that is already counted."""

import numpy as np
from numpy.typing import NDArray

from basketry.mining.itemsets import (
    Index,
    Itemsets,
    build_index,
    concatenate,
    distinct,
    find,
    keep,
    look_up,
    sizes_of,
    take,
)
from basketry.mining.jit import Int32s, Int64s, kernel, signed


def rows_without(index: Index, rows: Int64s, ordinals: Int32s) -> Int64s:
    """The row of each given itemset less the given ordinal, or -1."""
    found = np.empty(len(rows), np.int64)
    scratch = np.empty(sizes_of(index.itemsets).max(initial=0), np.int32)
    _find_without(index, rows, ordinals, scratch, found)
    return found


def owners(itemsets: Itemsets) -> Int64s:
    """The row of each ordinal."""
    return np.repeat(np.arange(len(itemsets.counts)), sizes_of(itemsets))


def only_closed(frequent: Itemsets, maximal: bool) -> Itemsets:
    """Keep the closed or maximal ones of all frequent itemsets. The longest listed always stay."""
    rows = owners(frequent)
    subsets = rows_without(build_index(frequent), rows, frequent.ordinals)
    absorbed = subsets >= 0
    if not maximal:
        absorbed &= frequent.counts[subsets] == frequent.counts[rows]
    stays = np.ones(len(frequent.counts), np.bool_)
    stays[subsets[absorbed]] = False
    return keep(frequent, stays)


def less_one(itemsets: Itemsets, leaves: NDArray[np.bool_]) -> Itemsets:
    """The different non-empty sets that remain when a marked ordinal leaves its itemset."""
    rows = owners(itemsets)
    places = np.flatnonzero(leaves & (sizes_of(itemsets)[rows] > 1))
    whole = take(itemsets, rows[places])
    ordinals = np.delete(
        whole.ordinals, whole.offsets[:-1] + places - itemsets.offsets[rows[places]]
    )
    offsets = (whole.offsets - np.arange(len(whole.offsets))).astype(np.int32)
    return distinct(Itemsets(offsets, ordinals, np.zeros(len(places), np.int64)))


def missing_subsets(itemsets: Itemsets, limit: int) -> Itemsets | None:
    """All non-empty subsets of the itemsets that are not among them. None if over `limit`."""
    known, missing, newest = itemsets, [], itemsets
    while len(newest.counts):
        index = build_index(known)
        rows = np.arange(len(known.counts) - len(newest.counts), len(known.counts))
        unlisted = rows_without(index, rows[owners(newest)], newest.ordinals) < 0
        newest = less_one(newest, unlisted)
        missing.append(newest)
        known = concatenate([known, newest])
        if len(known.counts) > limit:
            return None
    return concatenate(missing)


def missing_sides(itemsets: Itemsets, may_conclude: NDArray[np.bool_]) -> Itemsets:
    """What else must be counted for rules that conclude one of the marked ordinals."""
    index = build_index(itemsets)
    unlisted = rows_without(index, owners(itemsets), itemsets.ordinals) < 0
    items = np.unique(itemsets.ordinals[may_conclude])
    singles = Itemsets(
        np.arange(len(items) + 1, dtype=np.int32), items, np.zeros(len(items), np.int64)
    )
    singles = keep(singles, find(index, singles) < 0)
    return distinct(concatenate([less_one(itemsets, unlisted & may_conclude), singles]))


@kernel
def _find_without(index: Index, rows: Int64s, gone: Int32s, scratch: Int32s, found: Int64s) -> None:
    offsets, ordinals, _ = index.itemsets
    for at in range(len(rows)):
        size = 0
        for place in range(offsets[rows[at]], offsets[rows[at] + 1]):
            scratch[size] = ordinals[place]
            size += ordinals[place] != gone[at]
        found[at] = look_up(index, scratch, signed(0), size)
