"""Mines one load for all the tasks that have baskets in it, sharing what searches it can."""

import functools
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from basketry.execution.context import Bench
from basketry.execution.tasks import Found, Overflow, Scope, Task, without_floors
from basketry.mining.baskets import Baskets
from basketry.mining.constrained import Miner, mine_focused
from basketry.mining.fastarm import mine_fastarm
from basketry.mining.itemsets import TooManyResults, count_rows, keep, sizes_of
from basketry.mining.jit import Int32s
from basketry.mining.miner import mine, mine_together
from basketry.mining.packed_search import mine_side_by_side
from basketry.mining.spec import Goal, Sizes
from basketry.planning.bounds import Bounds
from basketry.planning.overlap import Demand, find_crowds, find_suppliers, find_teams
from basketry.runtime.threads import Workers
from basketry.scan.basket_store import Load

CANDIDATE_BYTES = 96  # to hold one and merge it with others, if it is of a usual size
_CROWD_RESULTS = 500_000  # more take longer to sort into their groups than to find apart


Mined = dict[Task, Found | None]


def mine_load(bench: Bench, load: Load, demands: dict[Task, Demand], partial: set[Task]) -> Mined:
    """Too many patterns raise `Overflow`; a `partial` task, at a local threshold, gets None."""
    miner, tasks = _LoadMiner(bench, load, demands, partial), list(demands)
    suppliers = [tasks[at] for at in find_suppliers(list(demands.values()))]
    searched = {task: demands[task] for task in suppliers}
    found: Mined = {}

    def left(wanted: dict[Task, Demand]) -> dict[Task, Demand]:
        return {task: demand for task, demand in wanted.items() if task not in found}

    may_merge = bench.kernel == "auto" and len(searched) > 1
    for team in find_teams(searched, load.sizes) if may_merge else ():
        with suppress(TooManyResults):  # mined apart below, which shows who has too many
            found |= miner.team(team)
            bench.profile.shared_searches += 1
            bench.profile.searches += 1
    bench.profile.searches += len(left(searched))
    if may_merge:
        crowds = find_crowds(left(searched), load.lines, bench.workers.threads)
        for own in bench.workers.map(miner.crowd, crowds):
            found |= own
    found |= miner.apart(left(searched))
    for task, supplier in zip(tasks, suppliers, strict=True):
        if (supplied := found[supplier]) is not None and task not in found:
            found[task] = miner.settle(task, within(supplied, demands[task].bounds))
    return found | miner.apart(left(demands))


@dataclass(frozen=True)
class _LoadMiner:
    bench: Bench
    load: Load
    demands: dict[Task, Demand]
    partial: set[Task]

    def apart(self, demands: dict[Task, Demand]) -> Mined:
        slices = {task: demand.segments for task, demand in demands.items()}
        return self.bench.each(self.load, slices, self._alone)

    def team(self, tasks: list[Task]) -> Mined:
        wishes, room = [self.demands[task] for task in tasks], min(map(self._room, tasks))
        results = _mine_team(self.bench, self.load, wishes, room)
        return {task: self.settle(task, own) for task, own in zip(tasks, results, strict=True)}

    def crowd(self, tasks: list[Task]) -> Mined:
        goal = goal_for(self.demands[tasks[0]].bounds, min(_CROWD_RESULTS, *map(self._room, tasks)))
        groups = {task: self.load.select(self.demands[task].segments) for task in tasks}
        workers = self.bench.workers.alone()
        try:
            results = mine_side_by_side(list(groups.values()), goal, self.bench.labels, workers)
        except TooManyResults:
            return {task: self._alone(task, baskets, workers) for task, baskets in groups.items()}
        return {task: self.settle(task, [own]) for task, own in zip(tasks, results, strict=True)}

    def settle(self, task: Task, chunks: Found | None) -> Found | None:
        try:
            if chunks is None:
                raise Overflow(task)
            self.bench.quota.hold(task, count_rows(chunks))
        except Overflow:
            if task not in self.partial:
                raise
            return None
        return chunks

    def _room(self, task: Task) -> int:
        room, most = self.bench.quota.room(task), self.bench.candidate_bytes // CANDIDATE_BYTES
        return min(room, most) if task in self.partial else room

    def _alone(self, task: Task, baskets: Baskets, workers: Workers) -> Found | None:
        bench, chunks = self.bench, None
        miner: Miner = mine
        if bench.kernel == "fastarm":
            miner = functools.partial(
                mine_fastarm, budget=bench.capacity.bytes + bench.candidate_bytes
            )
        # The local threshold takes the place of every scope's floor.
        scopes = without_floors(task.scopes) if task in self.partial else task.scopes
        floor, room = self.demands[task].bounds.min_count, self._room(task)
        with suppress(TooManyResults):
            chunks = mine_scopes(miner, baskets, scopes, floor, room, bench.labels, workers)
        return self.settle(task, chunks)


def mine_scopes(
    miner: Miner,
    baskets: Baskets,
    scopes: tuple[Scope, ...],
    floor: int,
    limit: int,
    labels: Int32s,
    workers: Workers,
    **options: Any,
) -> Found:
    """Each scope at its own floor, or this one if higher. `options` are fields of `Goal`."""
    found: Found = []
    for scope in scopes:
        goal = goal_for(scope.bounds, limit - count_rows(found))
        goal = goal._replace(min_count=max(goal.min_count, floor), **options)
        found += mine_focused(miner, baskets, goal, scope.required, scope.excluded, labels, workers)
    return found


def goal_for(bounds: Bounds, max_results: int) -> Goal:
    return Goal(bounds.min_count, Sizes(bounds.min_size, bounds.max_size), max_results)


def within(chunks: Found, bounds: Bounds) -> Found:
    kept = []
    for chunk in chunks:
        sizes = sizes_of(chunk)
        fits = (sizes >= bounds.min_size) & (sizes <= bounds.max_size)
        kept.append(keep(chunk, fits & (chunk.counts >= bounds.min_count)))
    return kept


def _mine_team(bench: Bench, load: Load, team: list[Demand], room: int) -> list[Found]:
    positions = np.unique(np.concatenate([wish.segments for wish in team]))
    members = np.column_stack([np.isin(positions, wish.segments) for wish in team])
    # Segments that only other queries tell apart are one to this team.
    members, classes = np.unique(members, axis=0, return_inverse=True)
    blocks = [
        replace(block, segment=number)
        for number in range(len(members))
        for block in load.select(positions[classes.ravel() == number]).blocks
    ]
    min_counts = [wish.bounds.min_count for wish in team]
    record_bytes = 4 * 4 * (len(team) + 12)  # a count for each query, in a buffer that quadruples
    goal = goal_for(
        replace(team[0].bounds, min_count=min(min_counts)),
        min(room, bench.candidate_bytes // record_bytes),
    )
    baskets = Baskets(tuple(blocks), load.baskets.item_count)
    return mine_together(baskets, goal, min_counts, members, bench.labels, bench.workers)
