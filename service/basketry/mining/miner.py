"""Mines baskets that are in memory."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from basketry.mining.baskets import Baskets
from basketry.mining.itemsets import Itemsets, TooManyResults
from basketry.mining.jit import Int32s, UInt32s
from basketry.mining.records import expand, split_records
from basketry.mining.root import Root, build_root
from basketry.mining.search import Search
from basketry.mining.shared_search import UNSHARED, records_of_query, share_between
from basketry.mining.spec import ALL, Goal, Sizes
from basketry.runtime.threads import Workers


def mine(baskets: Baskets, goal: Goal, labels: Int32s, workers: Workers) -> list[Itemsets]:
    """Every itemset that meets the goal, in chunks, with `labels[code]` written for each item."""
    root = build_root(baskets, goal, workers)
    return mine_root(root, goal, labels, workers) if root else []


def mine_root(root: Root, goal: Goal, labels: Int32s, workers: Workers) -> list[Itemsets]:
    search = _prepare(root, goal, workers)
    column_labels = labels[search.root.codes]
    if goal.kind != ALL:
        shares = _run(search, lambda: search.closed_sets(column_labels), workers)
        return [chunk for share in shares for chunk in share]
    records = _run(search, lambda: search.records(UNSHARED), workers)
    return _expand(records, search.goal.sizes, column_labels, workers)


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
    root = build_root(baskets, goal, workers)
    if root is None:
        return [[] for _ in min_counts]
    search = _prepare(root, goal, workers)
    sharing, column_labels = share_between(min_counts, members), labels[search.root.codes]
    shares = _run(search, lambda: search.records(sharing), workers)

    def expand_query(query: int) -> list[Itemsets]:
        own = [records_of_query(records, query, min_counts[query]) for records in shares]
        return _expand(own, search.goal.sizes, column_labels, workers.alone())

    return workers.map(expand_query, range(len(min_counts)))


def _prepare(root: Root, goal: Goal, workers: Workers) -> Search:
    sizes = Sizes(goal.sizes.least, min(goal.sizes.most, root.longest))
    return Search(root, goal._replace(sizes=sizes), workers.stop)


def _run[Share](search: Search, take_share: Callable[[], Share], workers: Workers) -> list[Share]:
    workers.progress.track(search.fraction_done)
    shares = workers.map(
        lambda _: take_share(), range(min(workers.threads, len(search.root.codes)))
    )
    if search.overflowed:
        raise TooManyResults
    return shares


def _expand(
    shares: Sequence[UInt32s], sizes: Sizes, labels: Int32s, workers: Workers
) -> list[Itemsets]:
    splits = workers.map(lambda records: list(split_records(records, sizes)), shares)
    chunks = [chunk for split in splits for chunk in split if chunk.itemset_count]
    return workers.map(lambda chunk: expand(chunk, labels), chunks)
