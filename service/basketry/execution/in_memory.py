"""Mines one partition for all the tasks that have baskets in it, sharing what searches it can."""

import functools
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from basketry.execution.context import TaskContext
from basketry.execution.tasks import ItemConstraints, ItemsetChunks, Overflow, Task, without_floors
from basketry.mining.baskets import Baskets
from basketry.mining.constrained import Miner, mine_constrained
from basketry.mining.fastarm import mine_fastarm
from basketry.mining.itemsets import TooManyResults, count_rows, keep, sizes_of
from basketry.mining.jit import Int32s
from basketry.mining.miner import mine, mine_shared
from basketry.mining.packed_search import mine_packed
from basketry.mining.spec import SearchSpec, Sizes
from basketry.planning.bounds import Bounds
from basketry.planning.overlap import (
    SliceSpec,
    find_packed_searches,
    find_shared_searches,
    find_subsuming,
)
from basketry.runtime.threads import Threads
from basketry.scan.basket_store import Partition

CANDIDATE_BYTES = 96  # to hold one and merge it with others, if it is of a usual size
_PACKED_RESULTS = 500_000  # more take longer to sort into their groups than to find apart


Mined = dict[Task, ItemsetChunks | None]


def mine_partition(
    context: TaskContext,
    partition: Partition,
    slice_specs: dict[Task, SliceSpec],
    partial: set[Task],
) -> Mined:
    """Too many patterns raise `Overflow`; a `partial` task, at a local threshold, gets None."""
    miner, tasks = _PartitionMiner(context, partition, slice_specs, partial), list(slice_specs)
    subsuming = [tasks[at] for at in find_subsuming(list(slice_specs.values()))]
    searched = {task: slice_specs[task] for task in subsuming}
    found: Mined = {}

    def left(wanted: dict[Task, SliceSpec]) -> dict[Task, SliceSpec]:
        return {task: slice_spec for task, slice_spec in wanted.items() if task not in found}

    may_merge = context.kernel == "auto" and len(searched) > 1
    for shared in find_shared_searches(searched, partition.sizes) if may_merge else ():
        with suppress(TooManyResults):  # mined apart below, which shows who has too many
            found |= miner.shared(shared)
            context.profile.shared_searches += 1
            context.profile.searches += 1
    context.profile.searches += len(left(searched))
    if may_merge:
        packed_searches = find_packed_searches(
            left(searched), partition.lines, context.threads.count
        )
        for own in context.threads.map(miner.packed, packed_searches):
            found |= own
    found |= miner.apart(left(searched))
    for task, subsumer in zip(tasks, subsuming, strict=True):
        if (superset := found[subsumer]) is not None and task not in found:
            found[task] = miner.settle(task, within(superset, slice_specs[task].bounds))
    return found | miner.apart(left(slice_specs))


@dataclass(frozen=True)
class _PartitionMiner:
    context: TaskContext
    partition: Partition
    slice_specs: dict[Task, SliceSpec]
    partial: set[Task]

    def apart(self, slice_specs: dict[Task, SliceSpec]) -> Mined:
        slices = {task: slice_spec.segments for task, slice_spec in slice_specs.items()}
        return self.context.each(self.partition, slices, self._alone)

    def shared(self, tasks: list[Task]) -> Mined:
        specs, room = [self.slice_specs[task] for task in tasks], min(map(self._room, tasks))
        results = _mine_shared(self.context, self.partition, specs, room)
        return {task: self.settle(task, own) for task, own in zip(tasks, results, strict=True)}

    def packed(self, tasks: list[Task]) -> Mined:
        spec = spec_for(
            self.slice_specs[tasks[0]].bounds, min(_PACKED_RESULTS, *map(self._room, tasks))
        )
        groups = {task: self.partition.select(self.slice_specs[task].segments) for task in tasks}
        threads = self.context.threads.alone()
        try:
            results = mine_packed(list(groups.values()), spec, self.context.ordinals, threads)
        except TooManyResults:
            return {task: self._alone(task, baskets, threads) for task, baskets in groups.items()}
        return {task: self.settle(task, [own]) for task, own in zip(tasks, results, strict=True)}

    def settle(self, task: Task, chunks: ItemsetChunks | None) -> ItemsetChunks | None:
        try:
            if chunks is None:
                raise Overflow(task)
            self.context.budget.hold(task, count_rows(chunks))
        except Overflow:
            if task not in self.partial:
                raise
            return None
        return chunks

    def _room(self, task: Task) -> int:
        room, most = self.context.budget.room(task), self.context.candidate_bytes // CANDIDATE_BYTES
        return min(room, most) if task in self.partial else room

    def _alone(self, task: Task, baskets: Baskets, threads: Threads) -> ItemsetChunks | None:
        context, chunks = self.context, None
        miner: Miner = mine
        if context.kernel == "fastarm":
            miner = functools.partial(
                mine_fastarm, budget=context.capacity.bytes + context.candidate_bytes
            )
        # The local threshold takes the place of every branch's floor.
        constraints = without_floors(task.constraints) if task in self.partial else task.constraints
        floor, room = self.slice_specs[task].bounds.min_count, self._room(task)
        with suppress(TooManyResults):
            chunks = mine_branches(
                miner, baskets, constraints, floor, room, context.ordinals, threads
            )
        return self.settle(task, chunks)


def mine_branches(
    miner: Miner,
    baskets: Baskets,
    constraints: tuple[ItemConstraints, ...],
    floor: int,
    limit: int,
    ordinals: Int32s,
    threads: Threads,
    **options: Any,
) -> ItemsetChunks:
    """Each branch at its own floor, or this one if higher. `options` are fields of `SearchSpec`."""
    found: ItemsetChunks = []
    for branch in constraints:
        spec = spec_for(branch.bounds, limit - count_rows(found))
        spec = spec._replace(min_count=max(spec.min_count, floor), **options)
        found += mine_constrained(
            miner, baskets, spec, branch.required, branch.excluded, ordinals, threads
        )
    return found


def spec_for(bounds: Bounds, max_results: int) -> SearchSpec:
    return SearchSpec(bounds.min_count, Sizes(bounds.min_size, bounds.max_size), max_results)


def within(chunks: ItemsetChunks, bounds: Bounds) -> ItemsetChunks:
    kept = []
    for chunk in chunks:
        sizes = sizes_of(chunk)
        fits = (sizes >= bounds.min_size) & (sizes <= bounds.max_size)
        kept.append(keep(chunk, fits & (chunk.counts >= bounds.min_count)))
    return kept


def _mine_shared(
    context: TaskContext, partition: Partition, shared: list[SliceSpec], room: int
) -> list[ItemsetChunks]:
    positions = np.unique(np.concatenate([rule_spec.segments for rule_spec in shared]))
    members = np.column_stack([np.isin(positions, rule_spec.segments) for rule_spec in shared])
    # Segments that only other queries tell apart are one to this search.
    members, classes = np.unique(members, axis=0, return_inverse=True)
    blocks = [
        replace(block, segment=number)
        for number in range(len(members))
        for block in partition.select(positions[classes.ravel() == number]).blocks
    ]
    min_counts = [rule_spec.bounds.min_count for rule_spec in shared]
    record_bytes = 4 * 4 * (len(shared) + 12)  # a count for each query, in a buffer that quadruples
    spec = spec_for(
        replace(shared[0].bounds, min_count=min(min_counts)),
        min(room, context.candidate_bytes // record_bytes),
    )
    baskets = Baskets(tuple(blocks), partition.baskets.item_count)
    return mine_shared(baskets, spec, min_counts, members, context.ordinals, context.threads)
