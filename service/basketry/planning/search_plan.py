"""Plans the search of encoded baskets: each task's route, its partitions, and what tasks share.

Where the data turns a plan down as it runs, the executor asks for another, and reports an event.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from basketry.mining.spec import ALL
from basketry.planning.bounds import UNBOUNDED
from basketry.planning.overlap import PartitionSearch, SliceSpec, plan_sharing
from basketry.planning.partitions import Integers, Layout, PartitionPlan, Resources, mining_bytes
from basketry.planning.query_plan import QueryPlan
from basketry.planning.tasks import Task, TopK
from basketry.planning.thresholds import local_thresholds
from basketry.query import spell_condition

Slices = dict[Task, Integers]  # the positions of each task's segments in one partition
PassPlan = list[tuple[PartitionPlan, Slices]]

# Line for line, a partition in the processor's cache is searched up to three times as fast.
# These are fitted to timings.
_SMALL_PARTITION_BYTES = mining_bytes(200_000, 2_000_000)
_LEAST_PARTITIONS = 8
_LEAST_THRESHOLD = 32  # in one partition; below it, chance makes too many candidates
_FEW_CANDIDATE_BYTES = 12_000_000  # more take longer to count than small partitions save
_LEAST_RESULTS = 10_000_000  # so that the extra candidates are next to nothing in the budget

_SEARCH_BY_BRANCH = ("single_scan", "pmm_plus", "seqp")  # the others heed only a task's bounds


@dataclass(frozen=True)
class Listing:
    """How some tasks get all their frequent itemsets."""

    method: str
    tasks: list[Task]  # without the duplicates
    resources: Resources
    partition_count: int
    duplicates: Mapping[Task, Task] = field(default_factory=dict)  # each with its original
    # Only for a single scan and PMM+; the other methods are made of further listings and passes.
    searches: list[tuple[PartitionPlan, PartitionSearch]] | None = None
    thresholds: Mapping[Task, list[int]] = field(default_factory=dict)  # of those that span
    has_small_partitions: bool = False  # a trial, which is given up if candidates abound


@dataclass(frozen=True)
class SearchPlan:
    """Closed, maximal and top-k searches prune far more than a listing, but only in memory."""

    queries: Sequence[QueryPlan]
    top_k: Mapping[Task, TopK]
    in_memory: list[PassPlan]  # for those of them whose baskets fit there, whatever the method
    top_k_across: list[Task]  # the others: listings at a falling floor
    closed_across: list[Task]  # bit vectors, a listing that is sifted, or ranges of items
    listing: Listing
    layout: Layout
    partition_count: int  # of its longest pass

    @property
    def method(self) -> str:
        spans = self.partition_count > 1 and self.listing.method == "single_scan"
        return "pmm_plus" if spans else self.listing.method

    def prunes(self, query: QueryPlan) -> list[str]:
        """What narrows the query's search, besides its floor."""
        sizes, ranking = query.sizes, query.bound.query.ranking
        found = [f"size >= {sizes.min_size}"] if sizes.min_size > 1 else []
        found += [f"size <= {sizes.max_size}"] if sizes.max_size < UNBOUNDED else []
        is_listed = query.bound.query.target.kind in ("itemsets", "rules") and not ranking
        is_sifted = any(task.query == query.number for task in self.closed_across)
        if not is_sifted and (not is_listed or self.listing.method in _SEARCH_BY_BRANCH):
            note = " (in part)" if query.pruning.is_partial else ""
            found += [f"{spell_condition(each)}{note}" for each in query.pruning.conditions]
        found += ["no item with its ancestor"] if query.bound.items.keeps_relatives_apart else []
        return [*found, f"the top {ranking.rows:,} by {ranking.measure}"] if ranking else found


@dataclass(frozen=True)
class Planner:
    layout: Layout
    resources: Resources
    repeat_much: Callable[[PartitionPlan, float], bool]  # measures baskets, at a support
    checking: Callable[[Iterable[Any]], Iterator[Any]] = iter  # lets a long loop be interrupted

    def plan_search(
        self, queries: Sequence[QueryPlan], top_k: Mapping[Task, TopK], tasks: Sequence[Task]
    ) -> SearchPlan:
        special = [task for task in tasks if task.kind != ALL or task in top_k]
        in_memory = self._whole_passes(special)
        fitting = {task for plan in in_memory for _, slices in plan for task in slices}
        across = [task for task in special if task not in fitting]
        listed = [task for task in tasks if task.kind == ALL and task not in top_k]
        listing = self.plan_listing(self.resources.method, listed)
        counts = [listing.partition_count, len(self.plan_pass(across)), *map(len, in_memory)]
        return SearchPlan(
            queries,
            top_k,
            in_memory,
            [task for task in across if task in top_k],
            [task for task in across if task not in top_k],
            listing,
            self.layout,
            max(counts),
        )

    def plan_pass(self, tasks: Sequence[Task], fewest_partitions: bool = False) -> PassPlan:
        """Without `fewest_partitions`, a cluster gets enough of them to use all its workers."""
        if not tasks:
            return []
        segments = tasks[0].segments
        if len(tasks) > 1:
            wanted = np.zeros(len(self.layout.sizes), np.bool_)
            for task in tasks:
                wanted[task.segments] = True
            segments = np.flatnonzero(wanted)
        resources = self.resources
        if fewest_partitions:
            resources = replace(resources, cluster_threads=0)
        firsts, lasts = (np.array([task.segments[end] for task in tasks]) for end in (0, -1))
        plan = []
        for partition in self.layout.cut(segments, resources):
            is_near = (firsts <= partition.segments[-1]) & (lasts >= partition.segments[0])
            near = self.checking(map(tasks.__getitem__, np.flatnonzero(is_near).tolist()))
            slices = {task: partition.positions_of(task.segments) for task in near}
            plan.append((partition, {task: each for task, each in slices.items() if len(each)}))
        return plan

    def plan_listing(self, method: str, tasks: Sequence[Task]) -> Listing:
        if method not in ("auto", "pmm_plus"):
            return Listing(method, list(tasks), self.resources, len(self.plan_pass(tasks)))
        firsts: dict[object, Task] = {}
        duplicates = {}
        for task in self.checking(tasks):
            first = firsts.setdefault((task.segments.tobytes(), task.constraints), task)
            if first != task:
                duplicates[task] = first
        distinct = list(firsts.values())
        trial = self.with_small_partitions(distinct) if method == "auto" else None
        listing = (trial or self)._plan_pmm_plus(distinct)
        if method == "auto" and listing.partition_count <= 1:
            listing = replace(listing, method="single_scan")
        return replace(listing, duplicates=duplicates, has_small_partitions=trial is not None)

    def with_small_partitions(self, tasks: Sequence[Task]) -> Planner | None:
        """A planner that cuts baskets although they fit at once; None unless that should pay."""
        layout, resources = self.layout, self.resources
        is_plain = resources.kernel == "auto" and not resources.cluster_threads
        if not is_plain or resources.max_results < _LEAST_RESULTS:
            return None
        is_large = layout.mining_bytes >= _LEAST_PARTITIONS * _SMALL_PARTITION_BYTES
        if not is_large or resources.capacity.bytes <= _SMALL_PARTITION_BYTES:
            return None
        per_partition = layout.sizes.sum() * _SMALL_PARTITION_BYTES / layout.mining_bytes
        spanning = [task for task in tasks if task.baskets > per_partition]
        if not any(task.baskets >= _LEAST_PARTITIONS * per_partition for task in spanning):
            return None
        support = min(task.bounds.min_count / task.baskets for task in spanning)
        if support * per_partition < _LEAST_THRESHOLD:
            return None
        capacity = replace(resources.capacity, bytes=_SMALL_PARTITION_BYTES)
        small = replace(resources, capacity=capacity)
        if self.repeat_much(layout.cut(spanning[0].segments, small)[0], support):
            return None  # the more of them are in memory at once, the more are merged
        return replace(self, resources=small).with_few_candidates()

    def with_few_candidates(self) -> Planner:
        """A planner for an attempt that is soon given up if candidates abound."""
        resources = replace(self.resources, candidate_bytes=_FEW_CANDIDATE_BYTES)
        return replace(self, resources=resources)

    def _plan_pmm_plus(self, tasks: list[Task]) -> Listing:
        """Each partition is mined once for all tasks, at a local threshold for those that span."""
        plan = self.plan_pass(tasks)
        thresholds = {
            task: local_thresholds(*sizes, task.bounds.min_count)
            for task, sizes in _spanning(plan).items()
        }
        coming = {task: iter(each) for task, each in thresholds.items()}
        searches = []
        for partition, slices in plan:
            specs = {}
            for task, positions in self.checking(slices.items()):
                if task not in coming:
                    specs[task] = SliceSpec(positions, task.bounds, task.is_plain)
                elif (threshold := next(coming[task])) <= partition.sizes[positions].sum():
                    bounds = replace(task.bounds, min_count=threshold)
                    specs[task] = SliceSpec(positions, bounds, task.is_plain, is_local=True)
            searches.append((partition, plan_sharing(specs, partition, self.resources)))
        return Listing("pmm_plus", tasks, self.resources, len(plan), {}, searches, thresholds)

    def _whole_passes(self, tasks: list[Task]) -> list[PassPlan]:
        """Passes in which each task that fits in memory lies within one partition."""
        plan = self.plan_pass(tasks)
        cut = _spanning(plan)
        uncut = (
            (partition, {task: each for task, each in slices.items() if task not in cut})
            for partition, slices in plan
        )
        apart = (self.plan_pass([task], fewest_partitions=True) for task in cut)
        passes = [[(partition, slices) for partition, slices in uncut if slices]]
        return [each for each in passes if each] + [each for each in apart if len(each) == 1]


def _spanning(plan: PassPlan) -> dict[Task, tuple[list[int], list[int]]]:
    """The tasks that lie in several partitions, with their baskets and their lines in each."""
    sizes: dict[Task, tuple[list[int], list[int]]] = {}
    for partition, slices in plan if len(plan) > 1 else ():
        for task, positions in slices.items():
            baskets, lines = sizes.setdefault(task, ([], []))
            baskets.append(int(partition.sizes[positions].sum()))
            lines.append(int(partition.lines[positions].sum()))
    return {task: each for task, each in sizes.items() if len(each[0]) > 1}
