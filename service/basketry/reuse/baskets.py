"""Keeps the encoded baskets of a scan, and with them the itemsets that were listed from them."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

import pyarrow as pa

from basketry.binding.analyzer import Analyzer
from basketry.execution.listings import Listings
from basketry.planning.bound_query import BoundQuery
from basketry.planning.bounds import floor_of
from basketry.planning.scan_plan import ScanPlan
from basketry.reuse.columns import ColumnKeeper
from basketry.reuse.shelf import Key, Shelf
from basketry.scan.scanner import Scan

_LEAST_PART = 8  # of the cache stays beside a spill, for small results


@dataclass(frozen=True)
class Scanned:
    scan: Scan
    is_reused: bool = False  # its items and keys were not encoded again
    key: Key | None = None  # of this very scan, if it is shared; another may have other codes

    def close(self) -> None:
        if not self.key:
            self.scan.close()


def scan_once(plan: ScanPlan, keeper: ColumnKeeper) -> Scanned:
    shelf, source = keeper.shelf, reduce(or_, (each.dependencies for each in plan.requests))
    key = shelf.key((plan, keeper.scanner.capacity), source)
    with shelf.claiming([key]):
        if kept := shelf.get(key):
            return Scanned(replace(kept.scan, plan=plan, rows=0), True, kept.key)
        start = time.perf_counter()
        scan, is_reused = keeper.scan(plan)
        if not any(encoded.bytes_written for encoded in scan.encoded):
            scanned = Scanned(scan, is_reused, key and key.part(object()))
            is_kept = shelf.put(key, scanned, scan.size, time.perf_counter() - start)
            return scanned if is_kept else Scanned(scan, is_reused)
    # Partitions now fill one half of mine_memory, and candidates may need the other.
    if cache := shelf.cache:
        cache.shrink(max(cache.limit - keeper.scanner.capacity.bytes, cache.limit // _LEAST_PART))
    return Scanned(scan, is_reused)


@contextmanager
def kept_listings(
    scanned: Scanned, queries: Mapping[int, BoundQuery], max_results: int, shelf: Shelf
) -> Iterator[dict[int, Listings]]:
    """For each query, by its number in the scan. What is added to them meanwhile is kept."""
    if scanned.key is None:
        yield {}
        return
    keys = {number: scanned.key.part((number, max_results)) for number in queries}
    # Nobody waits for a search at another floor, which might take far longer than their own.
    turns = (keys[at].part(floor_of(bound.query.having)) for at, bound in queries.items())
    with shelf.claiming(turns):
        start = time.perf_counter()
        listings = {number: Listings(shelf.get(key) or {}) for number, key in keys.items()}
        yield listings
        seconds = (time.perf_counter() - start) / len(keys)
        for number, key in keys.items():
            if listings[number].added:
                shelf.put(key, *listings[number].added_to(shelf.get(key) or {}), seconds)


def names_once(
    scanned: Scanned,
    bound: BoundQuery,
    find: Callable[[], pa.Array],
    analyzer: Analyzer,
    shelf: Shelf,
) -> pa.Array:
    """The names that LABEL gives the items of these baskets."""
    rows = bound.naming_rows
    source = analyzer.dependencies(rows.text, shelf.values)
    key = scanned.key and shelf.key((scanned.key, bound.items, bound.keys, rows), source)
    if (names := shelf.get(key)) is None:
        start, names = time.perf_counter(), find()
        shelf.put(key, names, names.get_total_buffer_size(), time.perf_counter() - start)
    return names
