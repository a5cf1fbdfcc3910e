"""The batch methods of the PMM+ paper, as compositions of passes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from basketry.execution.budget import ItemsetChunks, Overflow
from basketry.execution.candidate_table import CandidateTable, bytes_held
from basketry.execution.hopeless import refuse_if_hopeless
from basketry.execution.in_memory import mine_partition, within
from basketry.execution.level_wise import common_counting
from basketry.execution.passes import Passes
from basketry.mining.itemsets import count_rows
from basketry.mining.memory import OverBudget
from basketry.planning.bounds import Bounds
from basketry.planning.overlap import PartitionSearch, plan_sharing
from basketry.planning.partitions import PartitionPlan
from basketry.planning.search_plan import Listing
from basketry.planning.tasks import ItemConstraints, Task
from basketry.planning.thresholds import local_thresholds

ItemsetsByTask = dict[Task, ItemsetChunks]

_MOST_BITS = 63

# The methods that run another: for one task at a time, or for one segment at a time.
_ONE_BY_ONE = {"seqp": "pmm_plus", "seqa": "common_counting"}
_MINE_MERGE = {"pmm": "pmm_plus", "amm": "common_counting"}


def list_itemsets(passes: Passes, listing: Listing) -> ItemsetsByTask:
    """All the frequent itemsets of each of its tasks."""
    method, tasks, plan = listing.method, listing.tasks, passes.planner.plan_listing
    if not tasks:
        return {}
    if method == "common_counting":
        return common_counting(passes, tasks)
    if inner := _ONE_BY_ONE.get(method):
        return {task: list_itemsets(passes, plan(inner, [task]))[task] for task in tasks}
    if inner := _MINE_MERGE.get(method):
        found = _mine_merge(passes, tasks, inner)
    else:
        found = pmm_plus(passes, listing)
    if failed := [task for task in tasks if task not in found]:
        if listing.has_small_partitions:
            passes.profile.note("Small partitions gave too many candidates, so PMM+ began again.")
            found |= list_itemsets(passes, plan("pmm_plus", failed))
        else:  # Apriori holds only what is nearly frequent
            for task in failed:
                refuse_if_hopeless(passes, task)
            passes.profile.note("Local thresholds gave too many candidates, so Apriori took over.")
            passes.profile.level_wise_fallbacks += len(failed)
            found |= common_counting(passes, failed)
    for task, original in listing.duplicates.items():
        found[task] = list(found[original])
        passes.budget.hold(task, count_rows(found[task]))
    return found


def pmm_plus(passes: Passes, listing: Listing) -> ItemsetsByTask:
    """Mines each partition once, then counts. It leaves out a task with too many candidates."""
    passes, finished = replace(passes, resources=listing.resources), {}
    merger, searches = _Merger(passes, listing.thresholds), listing.searches or []

    def remaining() -> Iterator[tuple[PartitionPlan, PartitionSearch]]:
        for partition, search in searches:
            if not merger.given_up.isdisjoint(search):
                specs = {task: search.specs[task] for task in search if task not in merger.given_up}
                search = plan_sharing(specs, partition, passes.resources)
            yield partition, search

    passes.profile.partitions += len(searches)
    outcomes = passes.scan(remaining(), mine_partition, count=len(searches))
    # With few partitions, each gets a bit, and need not count what it has reported.
    bits = [1 << at if len(searches) <= _MOST_BITS else 0 for at in range(len(searches))]
    for results, (_, search), bit in zip(outcomes, searches, bits, strict=True):
        with passes.profile.timing("mine"):
            for task, chunks in results.items():
                if (spec := search.specs[task]).is_local:
                    merger.add(task, chunks, spec.bounds.min_count, bit)
                else:
                    finished[task] = chunks or []
                    passes.budget.hold(task, count_rows(finished[task]))
                    passes.profile.candidates += count_rows(finished[task])
    return finished | merger.finish(listing.tasks if any(bits) else None)


def _mine_merge(passes: Passes, tasks: Sequence[Task], method: str) -> ItemsetsByTask:
    """Mines each segment alone, with the least β and the widest Φ of its tasks; then counts."""
    sizes, lines = passes.store.layout.sizes, passes.store.layout.lines
    thresholds = {
        task: local_thresholds(
            sizes[task.segments].tolist(), lines[task.segments].tolist(), task.bounds.min_count
        )
        for task in tasks
    }
    merger = _Merger(passes, thresholds)
    users: dict[int, dict[Task, Bounds]] = {}
    for task in tasks:
        for segment, threshold in zip(task.segments.tolist(), thresholds[task], strict=True):
            if threshold <= sizes[segment]:
                users.setdefault(segment, {})[task] = replace(task.bounds, min_count=threshold)
    for segment in sorted(users):
        wanted = {
            task: each for task, each in users[segment].items() if task not in merger.given_up
        }
        if not wanted:
            continue
        widest = ItemConstraints(Bounds.around(wanted.values()))
        merged = Task(np.array([segment]), int(sizes[segment]), (widest,))
        try:
            found = list_itemsets(passes, passes.planner.plan_listing(method, [merged]))[merged]
        except Overflow, OverBudget:
            found = None
        passes.budget.hold(merged, 0)
        for task, bounds in wanted.items():
            merger.add(task, None if found is None else within(found, bounds), bounds.min_count)
    return merger.finish()


class _Merger:
    """Collects local results, and then counts the candidates that they leave in doubt."""

    def __init__(self, passes: Passes, thresholds: Mapping[Task, list[int]]) -> None:
        self._passes, self._bytes = passes, 0
        self._tables = {task: CandidateTable(each) for task, each in thresholds.items()}
        self.given_up: set[Task] = set()

    def add(self, task: Task, found: ItemsetChunks | None, threshold: int, bit: int = 0) -> None:
        """None stands for more local patterns than may be held."""
        if (table := self._tables.pop(task, None)) is None:
            return  # it was given up while this slice was being mined
        budget, resources = self._passes.budget, self._passes.resources
        self._bytes -= bytes_held(table.itemsets)
        if found is not None:
            table.add(found, threshold, bit)
        rows, needed = len(table.itemsets.counts), self._bytes + bytes_held(table.itemsets)
        if found is None or rows > budget.room(task) or needed > resources.candidate_bytes:
            self.given_up.add(task)
            rows = 0
        else:
            self._tables[task], self._bytes = table, needed
        budget.hold(task, rows)

    def finish(self, planned: Sequence[Task] | None = None) -> ItemsetsByTask:
        """`planned` are the tasks from which the partitions with bits were cut."""
        found, doubtful, reporters = {}, {}, {}
        for task, table in self._tables.items():
            self._passes.profile.candidates += len(table.itemsets.counts)
            certain, unsure, reporters[task] = table.sort_out(task.bounds.min_count)
            found[task] = [certain]
            if len(unsure.counts):
                doubtful[task] = unsure
        self._tables.clear()
        passes = self._passes
        totals = (
            passes.complete(doubtful, reporters, planned) if planned else passes.count(doubtful)
        )
        for task, counted in totals.items():
            found[task] += within([counted], task.bounds)
        for task, chunks in found.items():
            self._passes.budget.hold(task, count_rows(chunks))
        return found
