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
from basketry.mining.spec import ALL, SearchSpec, Sizes
from basketry.runtime.threads import Threads

Miner = Callable[[Baskets, SearchSpec, Int32s, Threads], list[Itemsets]]


def mine_constrained(
    miner: Miner,
    baskets: Baskets,
    spec: SearchSpec,
    required: Collection[int],
    excluded: Collection[int],
    ordinals: Int32s,
    threads: Threads,
) -> list[Itemsets]:
    """`required` and `excluded` are codes. Closed and maximal sets are judged among all items."""
    if not required and not excluded:
        return miner(baskets, spec, ordinals, threads)
    ignored = np.zeros(baskets.item_count, np.bool_)
    ignored[list(excluded)] = True
    if required:
        blocks = threads.map(lambda block: reduce(_holding, required, block), baskets.parts())
        baskets = replace(baskets, blocks=tuple(blocks))
    if not required or spec.kind != ALL:  # a closed set holds what is in all its baskets anyway
        return miner(replace(baskets, ignored=ignored), spec, ordinals, threads)

    ignored[list(required)] = True
    fixed, count = np.sort(ordinals[list(required)]), baskets.basket_count
    if count < spec.min_count or len(fixed) > spec.sizes.most:
        return []
    found = [from_matrix(fixed[None], np.array([count]))] if len(fixed) >= spec.sizes.least else []
    if len(found) > spec.max_results:
        raise TooManyResults
    sizes = Sizes(max(1, spec.sizes.least - len(fixed)), spec.sizes.most - len(fixed))
    rest = spec._replace(sizes=sizes, max_results=spec.max_results - len(found))
    chunks = miner(replace(baskets, ignored=ignored), rest, ordinals, threads) if sizes.most else []
    return found + threads.map(lambda chunk: _with_ordinals(chunk, fixed), chunks)


def _holding(block: Block, code: int) -> Block:
    first, last = block.offsets[[0, -1]]
    lines = first + np.flatnonzero(block.codes[first:last] == code)
    rows = np.unique(np.searchsorted(block.offsets, lines, side="right")) - 1
    return gather_rows(block, rows, rows + 1)


def _with_ordinals(itemsets: Itemsets, fixed: Int32s) -> Itemsets:
    offsets = itemsets.offsets + len(fixed) * np.arange(len(itemsets.offsets))
    if offsets[-1] >= 2**31:
        raise TooManyResults
    out = Itemsets(offsets.astype(np.int32), allocate(offsets[-1], np.int32), itemsets.counts)
    _merge_rows(itemsets, fixed, out.ordinals)
    return out


@kernel
def _merge_rows(itemsets: Itemsets, fixed: Int32s, out: Int32s) -> None:
    offsets, ordinals, counts = itemsets
    written = 0
    for row in range(len(counts)):
        at, end, taken = offsets[row], offsets[row + 1], 0
        while at < end or taken < len(fixed):
            if at == end or (taken < len(fixed) and fixed[taken] < ordinals[at]):
                out[unsigned(written)], taken = fixed[taken], taken + 1
            else:
                out[unsigned(written)], at = ordinals[at], at + 1
            written += 1
