"""Mines baskets that are in memory."""

from basketry.mining.baskets import Baskets
from basketry.mining.jit import Int32s
from basketry.mining.records import Itemsets, Sizes, expand, split_records
from basketry.mining.root import build_root
from basketry.mining.search import FOUND, Goal, new_shared_cells, search
from basketry.mining.workers import Workers


class TooManyResults(Exception):
    """More than `Goal.max_results` itemsets qualify. The caller knows what to tell the user."""


def mine(baskets: Baskets, goal: Goal, labels: Int32s, workers: Workers) -> list[Itemsets]:
    """Every itemset that meets the goal, in chunks, with `labels[code]` written for each item."""
    if goal.sizes.least > goal.sizes.most:
        return []
    root = build_root(baskets, goal.min_count, goal.sizes, workers)
    if root is None:
        return []
    goal = goal._replace(sizes=Sizes(goal.sizes.least, min(goal.sizes.most, root.longest)))
    shared = new_shared_cells()
    searchers = range(min(workers.threads, len(root.codes)))
    shares = workers.map(lambda _: search(root, goal, shared, workers.stop), searchers)
    if shared[FOUND] > goal.max_results:
        raise TooManyResults
    splits = workers.map(lambda records: list(split_records(records, goal.sizes)), shares)
    chunks = [chunk for split in splits for chunk in split if chunk.itemset_count]
    column_labels = labels[root.codes]
    return workers.map(lambda chunk: expand(chunk, column_labels), chunks)
