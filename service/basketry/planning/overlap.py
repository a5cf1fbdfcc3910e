"""Decides which searches over one partition are merged, from their sizes, floors and overlap."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from basketry.planning.bounds import Bounds
from basketry.planning.partitions import Integers, PartitionPlan, Resources
from basketry.planning.tasks import Task

MOST_SHARERS = 32
LEAST_OVERLAP = 1.5  # how often the average basket would be searched
LEAST_SEGMENT_BASKETS = 512  # on average; smaller segments leave their words half empty
_WIDEST_FLOOR_RATIO = 3  # the shared search runs at the lowest floor, on everyone's baskets
_SMALL_LINES = 1 << 15  # above this, starting a search costs little beside running it
_PACKED_LINES = 1 << 18
_MOST_PACKED = 1 << 12


@dataclass(frozen=True, slots=True)
class SliceSpec:
    """What one task wants of its slice of a partition."""

    segments: Integers  # ascending positions among the partition's segments
    bounds: Bounds
    is_plain: bool  # it asks for all itemsets within the bounds
    is_local: bool = False  # its floor is a local threshold, so its itemsets are only candidates


@dataclass(frozen=True)
class PartitionSearch:
    """How a partition is searched. A task that is not subsumed, shared or packed goes alone."""

    specs: dict[Task, SliceSpec]
    subsumed: dict[Task, Task]  # each with the task whose result holds all of its own
    shared: list[list[Task]]  # these overlap, and one search counts for each of them
    packed: list[list[Task]]  # these are small, and lie side by side in one search

    def __iter__(self) -> Iterator[Task]:
        return iter(self.specs)


def plan_sharing(
    specs: dict[Task, SliceSpec], partition: PartitionPlan, resources: Resources
) -> PartitionSearch:
    plain = {task: spec for task, spec in specs.items() if spec.is_plain}
    subsumed = _find_subsumed(plain)
    plain = {task: spec for task, spec in plain.items() if task not in subsumed}
    if resources.kernel != "auto" or len(plain) < 2:
        return PartitionSearch(specs, subsumed, [], [])
    shared = _find_shared(plain, partition.sizes)
    for task in (task for tasks in shared for task in tasks):
        del plain[task]
    packed = _find_packed(plain, partition.lines, resources.threads)
    return PartitionSearch(specs, subsumed, shared, packed)


def _find_subsumed(specs: dict[Task, SliceSpec]) -> dict[Task, Task]:
    def generosity(task: Task) -> tuple[int, ...]:
        bounds = specs[task].bounds
        return bounds.min_count, bounds.min_size, -bounds.max_size

    subsumed = {}
    searched: dict[bytes, list[Task]] = {}
    for task in sorted(specs, key=generosity):
        same_rows = searched.setdefault(specs[task].segments.tobytes(), [])
        covering = (other for other in same_rows if specs[other].bounds.covers(specs[task].bounds))
        if other := next(covering, None):
            subsumed[task] = other
        else:
            same_rows.append(task)
    return subsumed


def _find_shared(specs: dict[Task, SliceSpec], baskets: Integers) -> list[list[Task]]:
    """The sets of tasks that are quicker to search as one. `baskets` is each segment's size."""
    alike: list[list[Task]] = []

    def likeness(task: Task) -> tuple[int, ...]:
        bounds = specs[task].bounds
        return bounds.min_size, bounds.max_size, bounds.min_count

    for task in sorted(specs, key=likeness):
        *sizes, min_count = likeness(task)
        *last_sizes, lowest = likeness(alike[-1][0]) if alike else (0, 0, 0)
        is_near = sizes == last_sizes and min_count <= _WIDEST_FLOOR_RATIO * lowest
        if is_near and len(alike[-1]) < MOST_SHARERS:
            alike[-1].append(task)
        else:
            alike.append([task])
    return [tasks for tasks in alike if _pays([specs[task] for task in tasks], baskets)]


def _find_packed(specs: dict[Task, SliceSpec], lines: Integers, threads: int) -> list[list[Task]]:
    """The sets of small tasks that are searched side by side. `lines` is each segment's size."""
    alike: dict[Bounds, dict[Task, int]] = {}
    for task, spec in specs.items():
        if (size := int(lines[spec.segments].sum())) <= _SMALL_LINES:
            alike.setdefault(spec.bounds, {})[task] = size
    packed = []
    for sizes in alike.values():
        count = math.ceil(max(sum(sizes.values()) / _PACKED_LINES, len(sizes) / _MOST_PACKED))
        count = count if count < 2 else math.ceil(count / threads) * threads
        packed += [list(sizes)[first::count] for first in range(count)]
    return [tasks for tasks in packed if len(tasks) > 1]


def _pays(specs: list[SliceSpec], baskets: Integers) -> bool:
    searched = np.concatenate([spec.segments for spec in specs])
    united = baskets[np.flatnonzero(np.bincount(searched))]
    overlap = baskets[searched].sum() / united.sum()
    return bool(overlap >= LEAST_OVERLAP and united.mean() >= LEAST_SEGMENT_BASKETS)
