"""Cuts baskets, in order of segment, into equal partitions that each fit in memory."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]

# What mining holds for each line and each basket: its codes, their lines, the root, and scratch.
LINE_BYTES = BASKET_BYTES = 32


@dataclass(frozen=True)
class Capacity:
    bytes: int
    baskets: int | None = None

    def holds(self, baskets: int, lines: int) -> bool:
        return mining_bytes(baskets, lines) <= self.bytes and baskets <= (self.baskets or baskets)


def mining_bytes(baskets: int, lines: int) -> int:
    return BASKET_BYTES * baskets + LINE_BYTES * lines


def cut_partitions(
    segments: Integers, baskets: Integers, lines: Integers, capacity: Capacity
) -> list[int]:
    """Where each partition starts and the last one ends, in baskets through the given pieces.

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
