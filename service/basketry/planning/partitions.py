"""Cuts baskets, in order of segment, into equal partitions that each fit in memory."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from basketry.mining.baskets import MAX_LINES, PART_LINES
from basketry.mining.memory import OverBudget
from basketry.mining.rows import offsets_of
from basketry.runtime.memory_watch import WATCH
from basketry.settings import Settings

Integers = NDArray[np.int64]

# What mining holds for each line and each basket: its codes, their lines, the root, and scratch.
LINE_BYTES = BASKET_BYTES = 32
CLUSTER_LINES = 4_000_000  # larger partitions are no faster, and lose more when a worker is lost
_LEAST_PARTITION_BYTES = 8_000
_LEAST_CANDIDATE_BYTES = 32_000_000  # less than this is lost among the libraries' own needs
_MUCH_LONGER, _PIECES_IN_A_PARTITION, _GOLDEN_RATIO = 1.5, 64, (5**0.5 - 1) / 2
_ITEM_BYTES = 16  # counters that each partition has for every item
_EXTENT_BYTES = 100  # while extents are sorted or planned; many groups make millions of them


@dataclass(frozen=True)
class Capacity:
    bytes: int
    baskets: int | None = None

    def holds(self, baskets: int, lines: int) -> bool:
        return mining_bytes(baskets, lines) <= self.bytes and baskets <= (self.baskets or baskets)


def mining_bytes(baskets: int, lines: int) -> int:
    return BASKET_BYTES * baskets + LINE_BYTES * lines


@dataclass(frozen=True)
class Resources:
    """What a search may use. Half of `mine_memory` holds a partition, and half candidates."""

    method: str
    kernel: str
    capacity: Capacity
    candidate_bytes: int
    max_results: int
    threads: int  # that work on one partition
    cluster_threads: int  # each works on a partition of its own; 0 without a cluster

    @classmethod
    def of(cls, settings: Settings, memory: int, threads: int, cluster_threads: int) -> Resources:
        most = min(memory // 2, mining_bytes(0, MAX_LINES // 2))
        return cls(
            settings.mine_method,
            settings.mine_kernel,
            Capacity(most, settings.mine_partition_baskets),
            max(memory // 2, _LEAST_CANDIDATE_BYTES),
            settings.mine_max_results,
            threads,
            cluster_threads,
        )

    def require_room(self, longest: int = 0, items: int = 0) -> None:
        needs = {
            "a partition": _LEAST_PARTITION_BYTES,
            f"the longest basket ({longest:,} lines)": mining_bytes(1, longest),
            "the item counters": _ITEM_BYTES * items - _LEAST_CANDIDATE_BYTES,
        }
        for what, needed in needs.items():
            if needed > self.capacity.bytes:
                raise OverBudget(what, needed)


class Extents(NamedTuple):
    """Extent i is the baskets firsts[i]:lasts[i] of a run. They are in order of segment."""

    segments: Integers
    runs: Integers
    firsts: Integers
    lasts: Integers


@dataclass(frozen=True)
class PartitionPlan:
    extents: Extents
    segments: Integers  # ascending
    sizes: Integers  # baskets of each
    lines: Integers  # of each; an estimate where the partition ends within an extent

    @property
    def mean_length(self) -> float:
        return float(self.lines.sum() / self.sizes.sum())

    def positions_of(self, segments: Integers) -> Integers:
        """Where those of a planned query's segments stand that are in this partition."""
        first, last = np.searchsorted(segments, [self.segments[0], self.segments[-1] + 1])
        return np.searchsorted(self.segments, segments[first:last])

    def by_run(self) -> list[tuple[int, Integers, Integers]]:
        """Each run that it draws on, with the ranges of baskets."""
        _, runs, firsts, lasts = self.extents
        return [(int(runs[at[0]]), firsts[at], lasts[at]) for at in self.extents_by_run()]

    def extents_by_run(self) -> list[Integers]:
        order = np.argsort(self.extents.runs, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(self.extents.runs[order])) + 1)


class Layout:
    """Where the baskets of each segment lie in a store, without the baskets themselves."""

    def __init__(self, parts: list[Integers], segment_count: int, is_on_workers: bool) -> None:
        """Each part has the rows of `Extents`, and a fifth with their lines."""
        WATCH.require_room(_EXTENT_BYTES * sum(part.shape[1] for part in parts))
        table = np.concatenate(parts, axis=1)
        self._table = table[:, np.argsort(table[0], kind="stable")]
        self._is_on_workers = is_on_workers
        self._first_extents = np.searchsorted(self._table[0], np.arange(segment_count + 1))
        ends = offsets_of(self._table[3] - self._table[2])
        self.sizes: Integers = np.diff(ends[self._first_extents])  # baskets of each segment
        self.lines: Integers = np.diff(offsets_of(self._table[4])[self._first_extents])
        self.mining_bytes = mining_bytes(int(self.sizes.sum()), int(self._table[4].sum()))

    @property
    def size(self) -> int:
        return self._table.nbytes + self._first_extents.nbytes + self.sizes.nbytes

    def cut(self, segments: Integers, resources: Resources) -> list[PartitionPlan]:
        table, capacity = self._extents_of(segments), resources.capacity
        if not (self._is_on_workers or capacity.baskets):
            table = _interleaved(table, capacity)
        ids, runs, firsts, lasts, lines = table
        baskets, threads = lasts - firsts, resources.cluster_threads
        places, total = offsets_of(baskets), mining_bytes(int(baskets.sum()), int(lines.sum()))
        is_per_extent = False
        if threads and total >= 2 * PART_LINES * LINE_BYTES:
            if self._is_on_workers and len(segments) == 1:  # then no basket has to move
                is_per_extent = all(map(capacity.holds, baskets, lines, strict=True))
            else:
                share = equal_share(total, min(capacity.bytes, CLUSTER_LINES * LINE_BYTES), threads)
                capacity = replace(capacity, bytes=min(capacity.bytes, math.ceil(1.02 * share)))
        cuts = places.tolist() if is_per_extent else cut_partitions(ids, baskets, lines, capacity)
        plans = []
        for start, end in pairwise(cuts):
            at = slice(np.searchsorted(places, start, "right") - 1, np.searchsorted(places, end))
            extents = Extents(ids[at], runs[at], firsts[at].copy(), lasts[at].copy())
            extents.firsts[0] += start - places[at.start]
            extents.lasts[-1] -= places[at.stop] - end
            starts = np.flatnonzero(np.diff(extents.segments, prepend=-1))
            taken = extents.lasts - extents.firsts
            taken_lines = lines[at] * taken // baskets[at]
            sums = np.add.reduceat(taken, starts), np.add.reduceat(taken_lines, starts)
            plans.append(PartitionPlan(extents, extents.segments[starts], *sums))
        return plans

    def _extents_of(self, segments: Integers) -> Integers:
        counts = self._first_extents[segments + 1] - self._first_extents[segments]
        WATCH.require_room(_EXTENT_BYTES * int(counts.sum()))
        skips = np.repeat(self._first_extents[segments] - offsets_of(counts)[:-1], counts)
        return self._table[:, skips + np.arange(len(skips))]


def is_skewed(baskets: Integers, lines: Integers) -> bool:
    """Whether over a tenth of the lines lie in stretches of much longer baskets than the mean."""
    is_long = lines * float(baskets.sum()) > _MUCH_LONGER * baskets * float(lines.sum())
    return bool(10 * lines[is_long].sum() > lines.sum())


def _interleaved(table: Integers, capacity: Capacity) -> Integers:
    """Skewed extents, in an order that gives each partition of a segment a sample of all of it.

    Otherwise the partition with the long baskets would find far too many local candidates.
    """
    baskets, lines = table[3] - table[2], table[4]
    costs = BASKET_BYTES * baskets + LINE_BYTES * lines
    count = math.ceil(costs.sum() / capacity.bytes)
    if count < 2 or not is_skewed(baskets, lines):
        return table
    pieces = np.minimum(baskets, costs * _PIECES_IN_A_PARTITION // capacity.bytes + 1)
    owners = np.repeat(np.arange(len(pieces)), pieces)
    numbers = np.arange(len(owners)) - offsets_of(pieces)[owners]
    starts, ends = (baskets[owners] * each // pieces[owners] for each in (numbers, numbers + 1))
    ids, runs, firsts = table[:3, owners]
    shares = lines[owners] * (ends - starts) // baskets[owners]
    # The golden ratio spreads any stretch of the new order evenly over the old one.
    order = np.lexsort([np.arange(len(ids)) * _GOLDEN_RATIO % 1, ids])
    return np.array([ids, runs, firsts + starts, firsts + ends, shares])[:, order]


def equal_share(total: int, most: int, threads: int) -> int:
    """The size of equal parts, of which each thread gets as many as the others."""
    parts = threads * math.ceil(total / (max(most, 1) * threads))
    return math.ceil(total / parts) if parts else 1


def cut_partitions(
    segments: Integers, baskets: Integers, lines: Integers, capacity: Capacity
) -> list[int]:
    """Where each partition starts and the last one ends, in baskets through the given extents.

    >>> segments, baskets, lines = np.array([[0, 1], [45, 55], [90, 110]])
    >>> cut_partitions(segments, baskets, lines, Capacity(10**6, 60))
    [0, 45, 100]
    """
    places = np.concatenate([[0], np.cumsum(baskets)])
    costs = np.concatenate([[0], np.cumsum(BASKET_BYTES * baskets + LINE_BYTES * lines)])
    segment_starts = places[np.flatnonzero(np.diff(segments, prepend=-1))]
    total, most = int(places[-1]), capacity.baskets or int(places[-1])

    def cost_from(place: int) -> float:
        return float(costs[-1] - np.interp(place, places, costs))

    def partitions_from(place: int) -> int:
        return max(math.ceil(cost_from(place) / capacity.bytes), math.ceil((total - place) / most))

    cuts = [0]
    while (start := cuts[-1]) < total:
        left, spent = partitions_from(start), costs[-1] - cost_from(start)
        fitting = int(np.interp(spent + capacity.bytes + 0.5, costs, places))
        end = max(start + 1, min(start + math.ceil((total - start) / left), fitting))
        # A segment that stays whole may spare its queries the counting pass.
        snapped = int(segment_starts[np.searchsorted(segment_starts, end, side="right") - 1])
        is_free = left > 1 and 2 * snapped > start + end and partitions_from(snapped) < left
        cuts.append(snapped if is_free else end)
    return cuts
