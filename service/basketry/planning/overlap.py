"""Decides which searches over one partition are merged, from their sizes, floors and overlap."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from basketry.planning.bounds import Bounds

MOST_SHARERS = 32
LEAST_OVERLAP = 1.5  # how often the average basket would be searched
LEAST_SEGMENT_BASKETS = 512  # on average; smaller segments leave their words half empty
_WIDEST_FLOOR_RATIO = 3  # the shared search runs at the lowest floor, on everyone's baskets
_SMALL_LINES = 1 << 15  # above this, starting a search costs little beside running it
_PACKED_LINES = 1 << 18
_LARGEST_PACKED = 1 << 12


@dataclass(frozen=True, slots=True)
class SliceSpec:
    """One query's wish to have some segments of the partition mined."""

    segments: NDArray[np.int64]  # ascending positions among the partition's segments
    bounds: Bounds
    is_plain: bool = True  # it asks for all itemsets within the bounds


def find_subsuming(slice_specs: Sequence[SliceSpec]) -> list[int]:
    """For each demand, the one whose result holds all of its own: often itself."""

    def generosity(index: int) -> tuple[int, ...]:
        bounds = slice_specs[index].bounds
        return bounds.min_count, bounds.min_size, -bounds.max_size

    subsuming = list(range(len(slice_specs)))
    searched: dict[bytes, list[int]] = {}
    for index in sorted(subsuming, key=generosity):
        if not slice_specs[index].is_plain:
            continue
        same_rows = searched.setdefault(slice_specs[index].segments.tobytes(), [])
        covering = (
            other
            for other in same_rows
            if slice_specs[other].bounds.covers(slice_specs[index].bounds)
        )
        subsuming[index] = next(covering, index)
        if subsuming[index] == index:
            same_rows.append(index)
    return subsuming


def find_shared_searches[Name](
    slice_specs: dict[Name, SliceSpec], baskets: NDArray[np.int64]
) -> list[list[Name]]:
    """The sets of demands that are quicker to search as one. `baskets` is each segment's size."""
    shared_searches: list[list[Name]] = []

    def likeness(name: Name) -> tuple[int, ...]:
        bounds = slice_specs[name].bounds
        return bounds.min_size, bounds.max_size, bounds.min_count

    for name in sorted((name for name in slice_specs if slice_specs[name].is_plain), key=likeness):
        *sizes, min_count = likeness(name)
        *shared_sizes, lowest = likeness(shared_searches[-1][0]) if shared_searches else (0, 0, 0)
        if (
            sizes == shared_sizes
            and min_count <= _WIDEST_FLOOR_RATIO * lowest
            and len(shared_searches[-1]) < MOST_SHARERS
        ):
            shared_searches[-1].append(name)
        else:
            shared_searches.append([name])
    return [
        shared
        for shared in shared_searches
        if _pays([slice_specs[name] for name in shared], baskets)
    ]


def find_packed_searches[Name](
    slice_specs: dict[Name, SliceSpec], lines: NDArray[np.int64], threads: int
) -> list[list[Name]]:
    """The sets of small demands that are searched side by side. `lines` is each segment's size."""
    alike: dict[Bounds, dict[Name, int]] = {}
    for name, slice_spec in slice_specs.items():
        if slice_spec.is_plain and (size := lines[slice_spec.segments].sum()) <= _SMALL_LINES:
            alike.setdefault(slice_spec.bounds, {})[name] = int(size)
    packed_searches = []
    for sizes in alike.values():
        count = math.ceil(max(sum(sizes.values()) / _PACKED_LINES, len(sizes) / _LARGEST_PACKED))
        count = count if count < 2 else math.ceil(count / threads) * threads
        packed_searches += [list(sizes)[first::count] for first in range(count)]
    return [packed for packed in packed_searches if len(packed) > 1]


def _pays(shared: list[SliceSpec], baskets: NDArray[np.int64]) -> bool:
    searched = np.concatenate([slice_spec.segments for slice_spec in shared])
    united = baskets[np.flatnonzero(np.bincount(searched))]
    overlap = baskets[searched].sum() / united.sum()
    return bool(overlap >= LEAST_OVERLAP and united.mean() >= LEAST_SEGMENT_BASKETS)
