"""Mines one load for all the tasks that have baskets in it, sharing what searches it can."""

import functools
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from basketry.execution.bench import Bench
from basketry.execution.tasks import Found, Overflow, Scope, Task, without_floors
from basketry.mining.baskets import Baskets
from basketry.mining.fastarm import mine_fastarm
from basketry.mining.focus import Miner, mine_focused
from basketry.mining.goal import Goal, Sizes
from basketry.mining.itemsets import TooManyResults, count_rows, keep, sizes_of
from basketry.mining.jit import Int32s
from basketry.mining.miner import mine, mine_together
from basketry.mining.workers import Workers
from basketry.planning.bounds import Bounds
from basketry.planning.overlap import Demand, find_suppliers, find_teams
from basketry.store.stage import Load

CANDIDATE_BYTES = 96  # to hold one and merge it with others, if it is of a usual size


def mine_load(
    bench: Bench, load: Load, demands: dict[Task, Demand], partial: set[Task]
) -> dict[Task, Found | None]:
    """Too many patterns raise `Overflow`; a `partial` task, at a local threshold, gets None."""
    tasks, wishes = list(demands), list(demands.values())
    suppliers = find_suppliers(wishes)
    searched = {index: wishes[index] for index in dict.fromkeys(suppliers)}
    found: dict[Task, Found | None] = {}
    miner: Miner = mine
    if bench.kernel == "fastarm":
        miner = functools.partial(mine_fastarm, budget=bench.capacity.bytes + bench.candidate_bytes)

    def room(task: Task) -> int:
        room = bench.quota.room(task)
        return min(room, bench.candidate_bytes // CANDIDATE_BYTES) if task in partial else room

    def settle(task: Task, chunks: Found | None) -> Found | None:
        try:
            if chunks is None:
                raise Overflow(task)
            bench.quota.hold(task, count_rows(chunks))
        except Overflow:
            if task not in partial:
                raise
            return None
        return chunks

    def mine_alone(task: Task, baskets: Baskets, workers: Workers) -> Found | None:
        scopes, chunks = task.scopes, None
        if task in partial:  # the local threshold takes the place of every scope's floor
            scopes = without_floors(scopes)
        with suppress(TooManyResults):
            chunks = mine_scopes(
                miner,
                baskets,
                scopes,
                demands[task].bounds.min_count,
                room(task),
                bench.labels,
                workers,
            )
        return settle(task, chunks)

    for team in (
        find_teams(searched, load.sizes) if bench.kernel == "auto" and len(searched) > 1 else ()
    ):
        with suppress(TooManyResults):  # mined apart below, which shows who has too many
            results = _mine_team(
                bench,
                load,
                [wishes[index] for index in team],
                min(room(tasks[index]) for index in team),
            )
            found |= {
                tasks[index]: settle(tasks[index], own)
                for index, own in zip(team, results, strict=True)
            }
            bench.profile.shared_searches += 1
            bench.profile.searches += 1
    rest = {
        tasks[index]: wish.segments for index, wish in searched.items() if tasks[index] not in found
    }
    found |= bench.each(load, rest, mine_alone)
    bench.profile.searches += len(rest)
    for task, supplier in zip(tasks, suppliers, strict=True):
        if (supplied := found[tasks[supplier]]) is not None and task not in found:
            found[task] = settle(task, within(supplied, demands[task].bounds))
    unsupplied = {task: wish.segments for task, wish in demands.items() if task not in found}
    return found | bench.each(load, unsupplied, mine_alone)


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
