"""Finds the itemsets of each task, by the route that suits it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from basketry.execution.context import Bench, Slices
from basketry.execution.dense import condense_dense
from basketry.execution.in_memory import mine_scopes, within
from basketry.execution.methods import Method, auto, pmm_plus
from basketry.execution.passes import Passes, Plan
from basketry.execution.small_partitions import with_few_candidates, with_small_loads
from basketry.execution.tasks import Found, Scope, Task, blaming
from basketry.execution.top_k import InMemory, Wanted, top_across_loads
from basketry.mining.baskets import Baskets
from basketry.mining.itemsets import concatenate, count_rows
from basketry.mining.miner import mine
from basketry.mining.spec import ALL, MAXIMAL
from basketry.mining.subsets import only_closed
from basketry.planning.bounds import UNBOUNDED, Bounds
from basketry.runtime.threads import Workers
from basketry.scan.basket_store import Load


@dataclass(frozen=True)
class Solver:
    """The papers' methods list all frequent itemsets.

    Closed, maximal and top-k searches prune far more, but need all of a task's baskets at once.
    So those run in memory if the task fits there, whatever the method.
    """

    passes: Passes
    method: Method

    def solve(self, tasks: Sequence[Task], wanted: dict[Task, Wanted]) -> dict[Task, Found]:
        special = [task for task in tasks if task.kind != ALL or task in wanted]
        found: dict[Task, Found] = {}
        passes, plans = self.passes, self._resident_plans(special)
        if plans:
            plan = Plan([load for each in plans for load in each.loads])
            passes.profile.scans += len(plans) - 1
            passes.profile.partitions += len(plan.loads)
            for own in passes.scan(plan, partial(_mine_whole, wanted)):
                for task, chunks in own.items():
                    passes.quota.hold(task, count_rows(chunks))
                    passes.profile.searches += 1
                    passes.profile.candidates += count_rows(chunks)
                found |= own
        for task in special:
            if task in wanted and task not in found:
                found[task] = self._top_across_loads(task, wanted[task])
        return found | self._by_method(self.method, [task for task in tasks if task not in found])

    def fits(self, task: Task) -> bool:
        return len(self.passes.plan([task], fewest_loads=True).loads) == 1

    def _resident_plans(self, tasks: list[Task]) -> list[Plan]:
        """Plans in which each task that fits in memory lies within one load."""
        if not tasks:
            return []
        plan = self.passes.plan(tasks)
        cut = {task for task in tasks if len(plan.loads) > 1 and len(plan.slice_sizes[task]) > 1}
        loads = [
            (load, {task: own for task, own in slices.items() if task not in cut})
            for load, slices in plan.loads
        ]
        plans = [Plan([(load, slices) for load, slices in loads if slices])]
        plans += [
            self.passes.plan([task], fewest_loads=True)
            for task in tasks
            if task in cut and self.fits(task)
        ]
        return [plan for plan in plans if plan.loads]

    def _top_across_loads(self, task: Task, wanted: Wanted) -> Found:
        passes = self.passes
        (floor,) = passes.scan(
            Plan(passes.plan([task]).loads[:1]), partial(_estimate_floor, wanted)
        )

        def run(attempt: Task) -> Found:
            found = self._by_method(auto, [attempt])[attempt]
            passes.quota.hold(attempt, 0)
            return found

        def run_if_few(attempt: Task) -> Found | None:
            few = with_small_loads(passes, [attempt]) or with_few_candidates(passes)
            found = pmm_plus(few, [attempt], fallback=lambda *_: {}).get(attempt)
            passes.quota.hold(attempt, 0)
            return found

        passes.quota.hold(task, 0)
        found = top_across_loads(task, wanted, floor, run, run_if_few)
        passes.quota.hold(task, count_rows(found))
        return found

    def _by_method(self, method: Method, tasks: list[Task]) -> dict[Task, Found]:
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
                self.passes.quota.hold(widened, 0)
                found[task] = within([closed], task.bounds)
        return found


def _mine_whole(
    wanted: dict[Task, Wanted], bench: Bench, load: Load, slices: Slices
) -> dict[Task, Found]:
    """For tasks whose baskets are all in this load."""

    def search(task: Task, baskets: Baskets, workers: Workers) -> Found:
        labels, room = bench.labels, bench.quota.room(task)
        if task in wanted:
            found = InMemory(task, baskets, labels, room, workers).top(wanted[task])
        else:
            with blaming(task):
                found = mine_scopes(
                    mine, baskets, task.scopes, 1, room, labels, workers, kind=task.kind
                )
        bench.quota.hold(task, count_rows(found))
        return found

    with bench.profile.timing("mine"):
        return bench.each(load, slices, search)


def _estimate_floor(wanted: Wanted, bench: Bench, load: Load, slices: Slices) -> int:
    (task,) = slices
    with blaming(task):
        sample = InMemory(task, load.baskets, bench.labels, bench.quota.limit, bench.workers)
        return sample.estimate_floor(wanted.rows)


def _widened(task: Task) -> Task:
    bounds = Bounds(
        task.bounds.min_count, task.bounds.min_size, min(task.bounds.max_size + 1, UNBOUNDED)
    )
    return replace(task, kind=ALL, scopes=(Scope(bounds),))
