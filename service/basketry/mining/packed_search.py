"""The packed search: many small groups of baskets in one, which saves the cost of starting each.

Each group gets item codes of its own, so no itemset can reach from one group into another.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from basketry.mining.baskets import Baskets, Block
from basketry.mining.itemsets import Itemsets, concatenate, take
from basketry.mining.jit import Int32s, Int64s, UInt32s, kernel, unsigned
from basketry.mining.memory import allocate
from basketry.mining.miner import mine
from basketry.mining.rows import join_rows, offsets_of
from basketry.mining.spec import SearchSpec
from basketry.runtime.threads import Threads


def mine_packed(
    groups: Sequence[Baskets], spec: SearchSpec, ordinals: Int32s, threads: Threads
) -> list[Itemsets]:
    """What `mine` would find in each group. The spec limits their results together."""
    joined = join_rows([block for group in groups for block in group.blocks])
    firsts = offsets_of([group.basket_count for group in groups])
    offsets, ends = np.zeros(len(joined.offsets), np.int64), np.zeros(len(groups), np.int64)
    renamed, origins = allocate(2 * (joined.line_count + 1), np.uint32).reshape(2, -1)
    scratch = np.zeros(len(ordinals), np.int64)
    _rename(
        joined.offsets,
        joined.codes,
        firsts,
        spec.min_count,
        scratch,
        offsets,
        renamed,
        origins,
        ends,
    )

    owners = np.repeat(np.arange(len(groups), dtype=np.uint16), np.diff(ends, prepend=0))
    item_ordinals = ordinals[origins[: ends[-1]]]
    order = np.argsort((owners.astype(np.int64) << 32) + item_ordinals)
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.arange(len(order))
    lineage = None if groups[0].lineage is None else groups[0].lineage[origins[: ends[-1]]]
    packed = Baskets((Block(offsets, renamed),), len(ranks), lineage=lineage)
    found = concatenate(mine(packed, spec, ranks, threads))

    finders = owners.take(found.ordinals.take(found.offsets[:-1]))
    found = take(found, np.argsort(finders, kind="stable"))
    items = item_ordinals[order].take(found.ordinals)
    first_rows = offsets_of(np.bincount(finders, minlength=len(groups))).tolist()
    return [
        Itemsets(
            found.offsets[first : last + 1] - found.offsets[first],
            items[found.offsets[first] : found.offsets[last]],
            found.counts[first:last],
        )
        for first, last in pairwise(first_rows)
    ]


@kernel
def _rename(
    offsets: Int64s,
    codes: UInt32s,
    firsts: Int64s,
    min_count: int,
    scratch: Int64s,
    out_offsets: Int64s,
    out_codes: UInt32s,
    origins: UInt32s,
    ends: Int64s,
) -> None:
    """Keep each group's frequent items. New code c stands for the old code `origins[c]`.

    Group g's codes end at `ends[g]`. `scratch` holds an item's count, then its new code inverted.
    """
    written, named = 0, 0
    for group in range(len(ends)):
        lines = range(unsigned(offsets[firsts[group]]), unsigned(offsets[firsts[group + 1]]))
        for line in lines:
            scratch[codes[line]] += 1
        for line in lines:
            if scratch[codes[line]] >= min_count:
                scratch[codes[line]], origins[named] = ~named, codes[line]
                named += 1
        for basket in range(firsts[group], firsts[group + 1]):
            for line in range(unsigned(offsets[basket]), unsigned(offsets[basket + 1])):
                out_codes[unsigned(written)] = ~scratch[codes[line]]
                written += scratch[codes[line]] < 0
            out_offsets[basket + 1] = written
        for line in lines:
            scratch[codes[line]] = 0
        ends[group] = named
