"""Decides which searches over one load are merged, from their sizes, floors and overlap."""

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
_CROWD_LINES = 1 << 18
_LARGEST_CROWD = 1 << 12


@dataclass(frozen=True, slots=True)
class Demand:
    """One query's wish to have some segments of the load mined."""

    segments: NDArray[np.int64]  # ascending positions among the load's segments
    bounds: Bounds
    is_plain: bool = True  # it asks for all itemsets within the bounds


def find_suppliers(demands: Sequence[Demand]) -> list[int]:
    """For each demand, the one whose result holds all of its own: often itself."""

    def generosity(index: int) -> tuple[int, ...]:
        bounds = demands[index].bounds
        return bounds.min_count, bounds.min_size, -bounds.max_size

    suppliers = list(range(len(demands)))
    searched: dict[bytes, list[int]] = {}
    for index in sorted(suppliers, key=generosity):
        if not demands[index].is_plain:
            continue
        same_rows = searched.setdefault(demands[index].segments.tobytes(), [])
        covering = (
            other for other in same_rows if demands[other].bounds.covers(demands[index].bounds)
        )
        suppliers[index] = next(covering, index)
        if suppliers[index] == index:
            same_rows.append(index)
    return suppliers


def find_teams[Name](demands: dict[Name, Demand], baskets: NDArray[np.int64]) -> list[list[Name]]:
    """The sets of demands that are quicker to search as one. `baskets` is each segment's size."""
    teams: list[list[Name]] = []

    def likeness(name: Name) -> tuple[int, ...]:
        bounds = demands[name].bounds
        return bounds.min_size, bounds.max_size, bounds.min_count

    for name in sorted((name for name in demands if demands[name].is_plain), key=likeness):
        *sizes, min_count = likeness(name)
        *team_sizes, lowest = likeness(teams[-1][0]) if teams else (0, 0, 0)
        if (
            sizes == team_sizes
            and min_count <= _WIDEST_FLOOR_RATIO * lowest
            and len(teams[-1]) < MOST_SHARERS
        ):
            teams[-1].append(name)
        else:
            teams.append([name])
    return [team for team in teams if _pays([demands[name] for name in team], baskets)]


def find_crowds[Name](
    demands: dict[Name, Demand], lines: NDArray[np.int64], threads: int
) -> list[list[Name]]:
    """The sets of small demands that are searched side by side. `lines` is each segment's size."""
    alike: dict[Bounds, dict[Name, int]] = {}
    for name, demand in demands.items():
        if demand.is_plain and (size := lines[demand.segments].sum()) <= _SMALL_LINES:
            alike.setdefault(demand.bounds, {})[name] = int(size)
    crowds = []
    for sizes in alike.values():
        count = math.ceil(max(sum(sizes.values()) / _CROWD_LINES, len(sizes) / _LARGEST_CROWD))
        count = count if count < 2 else math.ceil(count / threads) * threads
        crowds += [list(sizes)[first::count] for first in range(count)]
    return [crowd for crowd in crowds if len(crowd) > 1]


def _pays(team: list[Demand], baskets: NDArray[np.int64]) -> bool:
    searched = np.concatenate([demand.segments for demand in team])
    united = baskets[np.flatnonzero(np.bincount(searched))]
    overlap = baskets[searched].sum() / united.sum()
    return bool(overlap >= LEAST_OVERLAP and united.mean() >= LEAST_SEGMENT_BASKETS)
