"""Mines only the itemsets that hold some items and lack others, from the baskets that can."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import reduce

import numpy as np

from basketry.mining.baskets import Baskets, Block
from basketry.mining.itemsets import Itemsets, TooManyResults, from_matrix
from basketry.mining.jit import Int32s, kernel, unsigned
from basketry.mining.memory import allocate
from basketry.mining.rows import gather_rows
from basketry.mining.spec import ALL, Goal, Sizes
from basketry.runtime.threads import Workers

Miner = Callable[[Baskets, Goal, Int32s, Workers], list[Itemsets]]


def mine_focused(
    miner: Miner,
    baskets: Baskets,
    goal: Goal,
    required: Collection[int],
    excluded: Collection[int],
    labels: Int32s,
    workers: Workers,
) -> list[Itemsets]:
    """`required` and `excluded` are codes. Closed and maximal sets are judged among all items."""
    if not required and not excluded:
        return miner(baskets, goal, labels, workers)
    ignored = np.zeros(baskets.item_count, np.bool_)
    ignored[list(excluded)] = True
    if required:
        blocks = workers.map(lambda block: reduce(_holding, required, block), baskets.parts())
        baskets = replace(baskets, blocks=tuple(blocks))
    if not required or goal.kind != ALL:  # a closed set holds what is in all its baskets anyway
        return miner(replace(baskets, ignored=ignored), goal, labels, workers)

    ignored[list(required)] = True
    fixed, count = np.sort(labels[list(required)]), baskets.basket_count
    if count < goal.min_count or len(fixed) > goal.sizes.most:
        return []
    found = [from_matrix(fixed[None], np.array([count]))] * (len(fixed) >= goal.sizes.least)
    if len(found) > goal.max_results:
        raise TooManyResults
    sizes = Sizes(max(1, goal.sizes.least - len(fixed)), goal.sizes.most - len(fixed))
    rest = goal._replace(sizes=sizes, max_results=goal.max_results - len(found))
    chunks = miner(replace(baskets, ignored=ignored), rest, labels, workers) if sizes.most else []
    return found + workers.map(lambda chunk: _with_labels(chunk, fixed), chunks)


def _holding(block: Block, code: int) -> Block:
    first, last = block.offsets[[0, -1]]
    lines = first + np.flatnonzero(block.codes[first:last] == code)
    rows = np.unique(np.searchsorted(block.offsets, lines, side="right")) - 1
    return gather_rows(block, rows, rows + 1)


def _with_labels(itemsets: Itemsets, fixed: Int32s) -> Itemsets:
    offsets = itemsets.offsets + len(fixed) * np.arange(len(itemsets.offsets))
    if offsets[-1] >= 2**31:
        raise TooManyResults
    out = Itemsets(offsets.astype(np.int32), allocate(offsets[-1], np.int32), itemsets.counts)
    _merge_rows(itemsets, fixed, out.labels)
    return out


@kernel
def _merge_rows(itemsets: Itemsets, fixed: Int32s, out: Int32s) -> None:
    offsets, labels, counts = itemsets
    written = 0
    for row in range(len(counts)):
        at, end, taken = offsets[row], offsets[row + 1], 0
        while at < end or taken < len(fixed):
            if at == end or (taken < len(fixed) and fixed[taken] < labels[at]):
                out[unsigned(written)], taken = fixed[taken], taken + 1
            else:
                out[unsigned(written)], at = labels[at], at + 1
            written += 1
