"""Mines baskets that are in memory."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from basketry.mining.baskets import Baskets
from basketry.mining.itemsets import Itemsets, TooManyResults
from basketry.mining.jit import Int32s, UInt32s
from basketry.mining.records import Sizes, expand, split_records
from basketry.mining.root import Root, build_root
from basketry.mining.search import FOUND, Goal, new_shared_cells, search
from basketry.mining.sharing import UNSHARED, Sharing, records_of_query, share_between
from basketry.mining.workers import Workers


def mine(baskets: Baskets, goal: Goal, labels: Int32s, workers: Workers) -> list[Itemsets]:
    """Every itemset that meets the goal, in chunks, with `labels[code]` written for each item."""
    root = build_root(baskets, goal.min_count, goal.sizes, workers)
    if root is None:
        return []
    sizes, shares = _search(root, goal, UNSHARED, workers)
    return _expand(shares, sizes, labels[root.codes], workers)


def mine_together(
    baskets: Baskets,
    goal: Goal,
    min_counts: list[int],
    members: NDArray[np.bool_],
    labels: Int32s,
    workers: Workers,
) -> list[list[Itemsets]]:
    """What `mine` would find for each query, in one search.

    Query q sees the blocks whose `members[block.segment, q]` is set. `goal` has the lowest of the
    `min_counts`, and limits the number of different itemsets.
    """
    root = build_root(baskets, goal.min_count, goal.sizes, workers)
    if root is None:
        return [[] for _ in min_counts]
    sizes, shares = _search(root, goal, share_between(min_counts, members), workers)
    column_labels = labels[root.codes]

    def expand_query(query: int) -> list[Itemsets]:
        own = [records_of_query(records, query, min_counts[query]) for records in shares]
        return _expand(own, sizes, column_labels, workers.alone())

    return workers.map(expand_query, range(len(min_counts)))


def _search(
    root: Root, goal: Goal, sharing: Sharing, workers: Workers
) -> tuple[Sizes, list[UInt32s]]:
    goal = goal._replace(sizes=Sizes(goal.sizes.least, min(goal.sizes.most, root.longest)))
    shared = new_shared_cells()
    searchers = range(min(workers.threads, len(root.codes)))
    shares = workers.map(lambda _: search(root, goal, sharing, shared, workers.stop), searchers)
    if shared[FOUND] > goal.max_results:
        raise TooManyResults
    return goal.sizes, shares


def _expand(
    shares: Sequence[UInt32s], sizes: Sizes, labels: Int32s, workers: Workers
) -> list[Itemsets]:
    splits = workers.map(lambda records: list(split_records(records, sizes)), shares)
    chunks = [chunk for split in splits for chunk in split if chunk.itemset_count]
    return workers.map(lambda chunk: expand(chunk, labels), chunks)
