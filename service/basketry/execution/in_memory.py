"""Mines one partition for all the tasks that have baskets in it, as its plan says."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from basketry.execution.budget import ItemsetChunks, Overflow
from basketry.execution.context import TaskContext
from basketry.mining.baskets import Baskets
from basketry.mining.constrained import Miner, mine_constrained
from basketry.mining.fastarm import mine_fastarm
from basketry.mining.itemsets import TooManyResults, count_rows, keep, sizes_of
from basketry.mining.jit import Int32s
from basketry.mining.miner import mine, mine_shared
from basketry.mining.packed_search import mine_packed
from basketry.mining.spec import SearchSpec, Sizes
from basketry.planning.bounds import Bounds
from basketry.planning.overlap import PartitionSearch, SliceSpec
from basketry.planning.tasks import ItemConstraints, Task, without_floors
from basketry.runtime.threads import Threads
from basketry.scan.basket_store import Partition

CANDIDATE_BYTES = 96  # to hold one and merge it with others, if it is of a usual size
_PACKED_RESULTS = 500_000  # more take longer to sort into their groups than to find apart

Mined = dict[Task, ItemsetChunks | None]


def mine_partition(context: TaskContext, partition: Partition, plan: PartitionSearch) -> Mined:
    """Too many patterns raise `Overflow`; a task at a local threshold gets None instead."""
    profile, specs = context.profile, plan.specs
    miner = _PartitionMiner(context, partition, specs)
    found: Mined = {}
    with profile.timing("mine"):
        for tasks in plan.shared:
            try:
                found |= miner.shared(tasks)
                profile.shared_searches += 1
                profile.searches += 1
            except TooManyResults:  # mined apart below, which shows who has too many
                profile.note("A shared search found too much, so its tasks were searched apart.")
        profile.searches += len(specs) - len(found) - len(plan.subsumed)
        for results in context.threads.map(miner.packed, plan.packed):
            found |= results
        apart = (task for task in specs if task not in found and task not in plan.subsumed)
        slices = {task: specs[task].segments for task in apart}
        found |= context.each(partition, slices, miner.alone)
        for task, subsuming in plan.subsumed.items():
            if (superset := found[subsuming]) is not None:
                found[task] = miner.settle(task, within(superset, specs[task].bounds))
        left = {task: spec.segments for task, spec in specs.items() if task not in found}
        return found | context.each(partition, left, miner.alone)


@dataclass(frozen=True)
class _PartitionMiner:
    context: TaskContext
    partition: Partition
    specs: dict[Task, SliceSpec]

    def alone(self, task: Task, baskets: Baskets, threads: Threads) -> ItemsetChunks | None:
        resources, spec, chunks = self.context.resources, self.specs[task], None
        miner: Miner = mine
        if resources.kernel == "fastarm":
            budget = resources.capacity.bytes + resources.candidate_bytes
            miner = partial(mine_fastarm, budget=budget)
        # The local threshold takes the place of every branch's floor.
        branches = without_floors(task.constraints) if spec.is_local else task.constraints
        floor, room, ordinals = spec.bounds.min_count, self._room(task), self.context.ordinals
        with suppress(TooManyResults):
            chunks = mine_branches(miner, baskets, branches, floor, room, ordinals, threads)
        return self.settle(task, chunks)

    def shared(self, tasks: list[Task]) -> Mined:
        context, specs = self.context, [self.specs[task] for task in tasks]
        positions = np.unique(np.concatenate([spec.segments for spec in specs]))
        members = np.column_stack([np.isin(positions, spec.segments) for spec in specs])
        # Segments that only other queries tell apart are one to this search.
        members, classes = np.unique(members, axis=0, return_inverse=True)
        blocks = tuple(
            replace(block, segment=number)
            for number in range(len(members))
            for block in self.partition.select(positions[classes.ravel() == number]).blocks
        )
        min_counts = [spec.bounds.min_count for spec in specs]
        record_bytes = 4 * 4 * (len(tasks) + 12)  # a count for each, in a buffer that quadruples
        room = min(context.resources.candidate_bytes // record_bytes, *map(self._room, tasks))
        search = spec_for(replace(specs[0].bounds, min_count=min(min_counts)), room)
        baskets = replace(self.partition.baskets, blocks=blocks)
        results = mine_shared(
            baskets, search, min_counts, members, context.ordinals, context.threads
        )
        return {
            task: self.settle(task, chunks) for task, chunks in zip(tasks, results, strict=True)
        }

    def packed(self, tasks: list[Task]) -> Mined:
        room = min(_PACKED_RESULTS, *map(self._room, tasks))
        search = spec_for(self.specs[tasks[0]].bounds, room)
        groups = {task: self.partition.select(self.specs[task].segments) for task in tasks}
        threads = self.context.threads.alone()
        try:
            results = mine_packed(list(groups.values()), search, self.context.ordinals, threads)
        except TooManyResults:
            self.context.profile.note(
                "A packed search found too much, so its tasks were searched apart."
            )
            return {task: self.alone(task, baskets, threads) for task, baskets in groups.items()}
        return {
            task: self.settle(task, [chunk]) for task, chunk in zip(tasks, results, strict=True)
        }

    def settle(self, task: Task, chunks: ItemsetChunks | None) -> ItemsetChunks | None:
        try:
            if chunks is None:
                raise Overflow(task)
            self.context.budget.hold(task, count_rows(chunks))
        except Overflow:
            if not self.specs[task].is_local:
                raise
            return None
        return chunks

    def _room(self, task: Task) -> int:
        room = self.context.budget.room(task)
        most = self.context.resources.candidate_bytes // CANDIDATE_BYTES
        return min(room, most) if self.specs[task].is_local else room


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
