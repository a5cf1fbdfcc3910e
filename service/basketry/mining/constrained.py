"""Mines only the itemsets that hold some items and lack others, from the baskets that can."""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from basketry.mining.baskets import Baskets, Block
from basketry.mining.itemsets import Itemsets, TooManyResults, from_matrix
from basketry.mining.jit import Int32s, Int64s, UInt32s, kernel, unsigned
from basketry.mining.lineage import overlap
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
    baskets = holding_all(baskets, required, threads)
    if not required or spec.kind != ALL:  # a closed set holds what is in all its baskets anyway
        return miner(replace(baskets, ignored=ignored), spec, ordinals, threads)

    ignored[list(required)] = True
    if baskets.lineage is not None:
        related = overlap(baskets.lineage[:, None], baskets.lineage[list(required)])
        if related[list(required)].sum() > len(required):
            return []
        ignored |= related.any(axis=1)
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


def holding_all(baskets: Baskets, codes: Collection[int], threads: Threads) -> Baskets:
    for code in codes:
        is_wanted = np.zeros(baskets.item_count, np.bool_)
        is_wanted[code] = True
        baskets = holding_any(baskets, is_wanted, threads)
    return baskets


def holding_any(baskets: Baskets, is_wanted: NDArray[np.bool_], threads: Threads) -> Baskets:
    def holding(block: Block) -> Block:
        rows = allocate(block.basket_count + 1, np.int64)
        rows = rows[: _find_holding(block.offsets, block.codes, is_wanted, rows)]
        return gather_rows(block, rows, rows + 1)

    return replace(baskets, blocks=tuple(threads.map(holding, baskets.parts())))


@kernel
def _find_holding(
    offsets: Int64s, codes: UInt32s, is_wanted: NDArray[np.bool_], rows: Int64s
) -> int:
    """It goes by lines: the processor could not foresee the end of each basket's loop."""
    count, basket, line = 0, 0, offsets[0]
    while line < offsets[len(offsets) - 1]:
        if is_wanted[codes[unsigned(line)]]:
            while offsets[unsigned(basket + 1)] <= line:
                basket += 1
            rows[unsigned(count)] = basket
            count, line = count + 1, offsets[unsigned(basket + 1)]
        else:
            line += 1
    return count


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
