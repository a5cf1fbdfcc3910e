"""Finds the itemsets of each task, by the route that suits it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from basketry.execution.context import Slices, TaskContext
from basketry.execution.dense import condense_dense
from basketry.execution.in_memory import mine_branches, within
from basketry.execution.methods import Method, auto, pmm_plus
from basketry.execution.passes import Passes, PassPlan
from basketry.execution.small_partitions import with_few_candidates, with_small_partitions
from basketry.execution.tasks import ItemConstraints, ItemsetChunks, Task, blaming
from basketry.execution.top_k import TopK, TopKSearch, top_across_partitions
from basketry.mining.baskets import Baskets
from basketry.mining.itemsets import concatenate, count_rows
from basketry.mining.miner import mine
from basketry.mining.spec import ALL, MAXIMAL
from basketry.mining.subsets import only_closed
from basketry.planning.bounds import UNBOUNDED, Bounds
from basketry.runtime.threads import Threads
from basketry.scan.basket_store import Partition


@dataclass(frozen=True)
class Solver:
    """The papers' methods list all frequent itemsets.

    Closed, maximal and top-k searches prune far more, but need all of a task's baskets at once.
    So those run in memory if the task fits there, whatever the method.
    """

    passes: Passes
    method: Method

    def solve(self, tasks: Sequence[Task], wanted: dict[Task, TopK]) -> dict[Task, ItemsetChunks]:
        special = [task for task in tasks if task.kind != ALL or task in wanted]
        found: dict[Task, ItemsetChunks] = {}
        passes, plans = self.passes, self._resident_plans(special)
        if plans:
            plan = PassPlan([partition for each in plans for partition in each.partitions])
            passes.profile.scans += len(plans) - 1
            passes.profile.partitions += len(plan.partitions)
            for own in passes.scan(plan, partial(_mine_whole, wanted)):
                for task, chunks in own.items():
                    passes.budget.hold(task, count_rows(chunks))
                    passes.profile.searches += 1
                    passes.profile.candidates += count_rows(chunks)
                found |= own
        for task in special:
            if task in wanted and task not in found:
                found[task] = self._top_across_partitions(task, wanted[task])
        return found | self._by_method(self.method, [task for task in tasks if task not in found])

    def fits(self, task: Task) -> bool:
        return len(self.passes.plan([task], fewest_partitions=True).partitions) == 1

    def _resident_plans(self, tasks: list[Task]) -> list[PassPlan]:
        """Plans in which each task that fits in memory lies within one partition."""
        if not tasks:
            return []
        plan = self.passes.plan(tasks)
        cut = {
            task for task in tasks if len(plan.partitions) > 1 and len(plan.slice_sizes[task]) > 1
        }
        partitions = [
            (partition, {task: own for task, own in slices.items() if task not in cut})
            for partition, slices in plan.partitions
        ]
        plans = [PassPlan([(partition, slices) for partition, slices in partitions if slices])]
        plans += [
            self.passes.plan([task], fewest_partitions=True)
            for task in tasks
            if task in cut and self.fits(task)
        ]
        return [plan for plan in plans if plan.partitions]

    def _top_across_partitions(self, task: Task, wanted: TopK) -> ItemsetChunks:
        passes = self.passes
        (floor,) = passes.scan(
            PassPlan(passes.plan([task]).partitions[:1]), partial(_estimate_floor, wanted)
        )

        def run(attempt: Task) -> ItemsetChunks:
            found = self._by_method(auto, [attempt])[attempt]
            passes.budget.hold(attempt, 0)
            return found

        def run_if_few(attempt: Task) -> ItemsetChunks | None:
            few = with_small_partitions(passes, [attempt]) or with_few_candidates(passes)
            found = pmm_plus(few, [attempt], fallback=lambda *_: {}).get(attempt)
            passes.budget.hold(attempt, 0)
            return found

        passes.budget.hold(task, 0)
        found = top_across_partitions(task, wanted, floor, run, run_if_few)
        passes.budget.hold(task, count_rows(found))
        return found

    def _by_method(self, method: Method, tasks: list[Task]) -> dict[Task, ItemsetChunks]:
        """A set may be closed in no partition and yet overall, so that is judged after counting."""
        dense = {task: condense_dense(self.passes, task) for task in tasks if task.kind != ALL}
        found = {task: own for task, own in dense.items() if own is not None}
        plain = {
            task: task if task.kind == ALL else _widened(task)
            for task in tasks
            if task not in found
        }
        found |= method(self.passes, list(plain.values())) if plain else {}
        for task, widened in plain.items():
            if widened is not task:
                closed = only_closed(concatenate(found.pop(widened)), task.kind == MAXIMAL)
                self.passes.budget.hold(widened, 0)
                found[task] = within([closed], task.bounds)
        return found


def _mine_whole(
    wanted: dict[Task, TopK], context: TaskContext, partition: Partition, slices: Slices
) -> dict[Task, ItemsetChunks]:
    """For tasks whose baskets are all in this partition."""

    def search(task: Task, baskets: Baskets, threads: Threads) -> ItemsetChunks:
        ordinals, room = context.ordinals, context.budget.room(task)
        if task in wanted:
            found = TopKSearch(task, baskets, ordinals, room, threads).top(wanted[task])
        else:
            with blaming(task):
                found = mine_branches(
                    mine, baskets, task.constraints, 1, room, ordinals, threads, kind=task.kind
                )
        context.budget.hold(task, count_rows(found))
        return found

    with context.profile.timing("mine"):
        return context.each(partition, slices, search)


def _estimate_floor(
    wanted: TopK, context: TaskContext, partition: Partition, slices: Slices
) -> int:
    (task,) = slices
    with blaming(task):
        sample = TopKSearch(
            task, partition.baskets, context.ordinals, context.budget.limit, context.threads
        )
        return sample.estimate_floor(wanted.rows)


def _widened(task: Task) -> Task:
    bounds = Bounds(
        task.bounds.min_count, task.bounds.min_size, min(task.bounds.max_size + 1, UNBOUNDED)
    )
    return replace(task, kind=ALL, constraints=(ItemConstraints(bounds),))
