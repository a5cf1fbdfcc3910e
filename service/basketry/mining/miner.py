"""Mines baskets that are in memory."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from basketry.mining import compiling_ahead
from basketry.mining.baskets import Baskets
from basketry.mining.itemsets import Itemsets, TooManyResults
from basketry.mining.jit import Int32s, UInt32s
from basketry.mining.records import compile_expansion, expand, split_records
from basketry.mining.root import Root, build_root
from basketry.mining.search import Search
from basketry.mining.shared_search import UNSHARED, records_of_query, share_between
from basketry.mining.spec import ALL, SearchSpec, Sizes
from basketry.runtime.threads import Threads


def mine(baskets: Baskets, spec: SearchSpec, ordinals: Int32s, threads: Threads) -> list[Itemsets]:
    """Every itemset that meets the spec, in chunks, with `ordinals[code]` written for each item."""
    root = build_root(baskets, spec, threads)
    return mine_root(root, spec, ordinals, threads) if root else []


def mine_root(root: Root, spec: SearchSpec, ordinals: Int32s, threads: Threads) -> list[Itemsets]:
    search = _prepare(root, spec, threads)
    column_ordinals = ordinals[search.root.codes]
    if spec.kind != ALL:
        shares = _run(search, lambda: search.closed_sets(column_ordinals), threads)
        return [chunk for share in shares for chunk in share]
    compiling_ahead.wait(meanwhile=compile_expansion)
    records = _run(search, lambda: search.records(UNSHARED), threads)
    return _expand(records, search.spec.sizes, column_ordinals, threads)


def mine_shared(
    baskets: Baskets,
    spec: SearchSpec,
    min_counts: list[int],
    members: NDArray[np.bool_],
    ordinals: Int32s,
    threads: Threads,
) -> list[list[Itemsets]]:
    """What `mine` would find for each query, in one search.

    Query q sees the blocks whose `members[block.segment, q]` is set. `spec` has the lowest of the
    `min_counts`, and limits the number of different itemsets.
    """
    root = build_root(baskets, spec, threads)
    if root is None:
        return [[] for _ in min_counts]
    search = _prepare(root, spec, threads)
    sharing, column_ordinals = share_between(min_counts, members), ordinals[search.root.codes]
    compiling_ahead.wait(meanwhile=compile_expansion)
    shares = _run(search, lambda: search.records(sharing), threads)

    def expand_query(query: int) -> list[Itemsets]:
        selected = [records_of_query(records, query, min_counts[query]) for records in shares]
        return _expand(selected, search.spec.sizes, column_ordinals, threads.alone())

    return threads.map(expand_query, range(len(min_counts)))


def _prepare(root: Root, spec: SearchSpec, threads: Threads) -> Search:
    sizes = Sizes(spec.sizes.least, min(spec.sizes.most, root.longest))
    return Search(root, spec._replace(sizes=sizes), threads.stop)


def _run[Share](search: Search, take_share: Callable[[], Share], threads: Threads) -> list[Share]:
    threads.progress.track(search.fraction_done)
    shares = threads.map(lambda _: take_share(), range(min(threads.count, len(search.root.codes))))
    if search.overflowed:
        raise TooManyResults
    return shares


def _expand(
    shares: Sequence[UInt32s], sizes: Sizes, ordinals: Int32s, threads: Threads
) -> list[Itemsets]:
    splits = threads.map(lambda records: list(split_records(records, sizes)), shares)
    chunks = [chunk for split in splits for chunk in split if chunk.itemset_count]
    return threads.map(lambda chunk: expand(chunk, ordinals), chunks)
