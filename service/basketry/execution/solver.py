"""Finds the itemsets of each task, by the route that its `SearchPlan` gives it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from basketry.execution.budget import ItemsetChunks, blaming
from basketry.execution.context import TaskContext
from basketry.execution.dense import condense_dense
from basketry.execution.in_memory import mine_branches, within
from basketry.execution.methods import ItemsetsByTask, list_itemsets, pmm_plus
from basketry.execution.passes import Passes
from basketry.execution.projecting import condense_projected
from basketry.execution.top_k import TopKSearch, top_across_partitions
from basketry.mining.baskets import Baskets
from basketry.mining.itemsets import concatenate, count_rows
from basketry.mining.miner import mine
from basketry.mining.spec import ALL, MAXIMAL
from basketry.mining.subsets import only_closed
from basketry.planning.bounds import UNBOUNDED
from basketry.planning.search_plan import Listing, SearchPlan, Slices
from basketry.planning.tasks import ItemConstraints, Task, TopK
from basketry.runtime.threads import Threads
from basketry.scan.basket_store import Partition

_FEW_PROJECTIONS = 30  # each takes a pass, and together they beat counting many candidates


def solve(passes: Passes, plan: SearchPlan) -> ItemsetsByTask:
    found: ItemsetsByTask = {}
    if plan.in_memory:
        partitions = [partition for each in plan.in_memory for partition in each]
        passes.profile.scans += len(plan.in_memory) - 1
        passes.profile.partitions += len(partitions)
        for results in passes.scan(partitions, partial(_mine_whole, plan.top_k)):
            for task, chunks in results.items():
                passes.budget.hold(task, count_rows(chunks))
                passes.profile.searches += 1
                passes.profile.candidates += count_rows(chunks)
            found |= results
    for task in plan.top_k_across:
        found[task] = _top_k_across(passes, task, plan.top_k[task])
    if plan.closed_across:
        found |= _closed_across(passes, plan.closed_across, plan.listing, passes.resources.method)
    else:
        found |= list_itemsets(passes, plan.listing)
    return found


def _closed_across(
    passes: Passes, tasks: list[Task], others: Listing, method: str
) -> ItemsetsByTask:
    """A set may be closed in no partition and yet overall, so that is judged after counting."""
    dense = {task: condense_dense(passes, task) for task in tasks}
    found = {task: chunks for task, chunks in dense.items() if chunks is not None}
    for task in tasks if method == "auto" else ():
        if task not in found and (chunks := _condense_sparse(passes, task)) is not None:
            found[task] = chunks
    wider = {task: widened(task) for task in tasks if task not in found}
    if wider:
        listed_tasks = [*others.tasks, *others.duplicates, *wider.values()]
        others = passes.planner.plan_listing(method, listed_tasks)
    found |= list_itemsets(passes, others)
    for task, listed in wider.items():
        found[task] = _sifted(passes, task, listed, found.pop(listed))
    return found


def _condense_sparse(passes: Passes, task: Task) -> ItemsetChunks | None:
    """A listing takes two passes, but one long pattern has too many subsets for it."""
    planner, listed = passes.planner, widened(task)
    projections = sum(partition.mean_length for partition, _ in planner.plan_pass([task]))
    if projections <= _FEW_PROJECTIONS:
        planner = planner.with_few_candidates()
    if (
        frequent := pmm_plus(passes, planner.plan_listing("pmm_plus", [listed])).get(listed)
    ) is not None:
        return _sifted(passes, task, listed, frequent)
    passes.profile.note("Frequent sets abound, so closed ones were sought by ranges of items.")
    return condense_projected(passes, task)


def _sifted(passes: Passes, task: Task, listed: Task, frequent: ItemsetChunks) -> ItemsetChunks:
    passes.profile.note("Closed sets were sifted from all frequent ones, for want of memory.")
    closed = only_closed(concatenate(frequent), task.kind == MAXIMAL)
    passes.budget.hold(listed, 0)
    return within([closed], task.bounds)


def _top_k_across(passes: Passes, task: Task, wanted: TopK) -> ItemsetChunks:
    planner = passes.planner
    # Too high a floor costs another pass, and too low a one can cost without bound.
    longest = max(planner.plan_pass([task]), key=lambda each: each[0].mean_length)
    alike = int(passes.store.layout.lines[task.segments].sum() / (longest[0].mean_length or 1))
    (floor,) = passes.scan([longest], partial(_estimate_floor, wanted, alike))

    def run(attempt: Task) -> ItemsetChunks:
        if attempt.kind == ALL:
            found = list_itemsets(passes, planner.plan_listing("auto", [attempt]))
        else:
            found = _closed_across(passes, [attempt], planner.plan_listing("auto", []), "auto")
        passes.budget.hold(attempt, 0)
        return found[attempt]

    def run_if_few(attempt: Task) -> ItemsetChunks | None:
        few = planner.with_small_partitions([attempt]) or planner.with_few_candidates()
        found = pmm_plus(passes, few.plan_listing("pmm_plus", [attempt]))
        passes.budget.hold(attempt, 0)
        return found.get(attempt)

    passes.budget.hold(task, 0)
    found = top_across_partitions(task, wanted, floor, run, run_if_few)
    passes.budget.hold(task, count_rows(found))
    return found


def _mine_whole(
    wanted: Mapping[Task, TopK], context: TaskContext, partition: Partition, slices: Slices
) -> dict[Task, ItemsetChunks]:
    """Mines the tasks whose baskets are all in this partition."""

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
    wanted: TopK, baskets: int, context: TaskContext, partition: Partition, slices: Slices
) -> int:
    """As if the task had this many baskets like the partition's."""
    (task,) = slices
    limit = context.budget.limit
    search = TopKSearch(
        replace(task, baskets=baskets), partition.baskets, context.ordinals, limit, context.threads
    )
    with blaming(task):
        return search.estimate_floor(wanted.rows)


def widened(task: Task) -> Task:
    """To tell whether a set is closed takes the counts of those one item longer."""
    bounds = replace(task.bounds, max_size=min(task.bounds.max_size + 1, UNBOUNDED))
    return replace(task, kind=ALL, constraints=(ItemConstraints(bounds),))
