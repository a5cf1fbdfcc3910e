"""Explains results that would puzzle. The checks read the store, and only when there is cause."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basketry.execution.budget import Overflow
from basketry.execution.context import TaskContext
from basketry.execution.passes import Passes, count_items
from basketry.execution.pattern_sets import PatternSet, RuleList, count_patterns
from basketry.execution.solver import solve
from basketry.mining.baskets import has_pair
from basketry.mining.itemsets import concatenate
from basketry.mining.memory import OverBudget
from basketry.mining.spec import ALL
from basketry.planning.bounds import Bounds, asks_for_absence, find_bounds, has_floor
from basketry.planning.query_plan import QueryPlan
from basketry.planning.search_plan import Slices
from basketry.planning.tasks import ItemConstraints, Task, TopK
from basketry.query import MiningQuery
from basketry.scan.basket_store import Partition
from basketry.scan.codebook import Dictionary
from basketry.sqltext import quote_text

_ABSENT = r"(?i)=(0|0\.0+|no?|false)$"
_MOST_NAMED = 10
_MOST_PROBED = 1000  # groups; each takes a search of its own, which is far slower than mining it


def find_notices(
    plan: QueryPlan, pattern_sets: Mapping[Task, PatternSet], keyless: int, passes: Passes
) -> Iterator[str]:
    if keyless:
        rows = "1 row was" if keyless == 1 else f"{keyless:,} rows were"
        yield f"{rows} left out for having NULL in the PER key."
    if not plan.tasks:
        yield "There are no baskets" + ("." if keyless else ": FROM and WHERE select no rows.")
        return
    if asks_for_absence(plan.bound.query.having):
        yield (
            "Patterns with a frequency of 0 are never listed. To find items that never meet, "
            "cross join the frequent items and leave out the pairs that MINE finds."
        )
        return
    if absent := _absent_items(plan, passes):
        listed = ", ".join(map(quote_text, absent[:_MOST_NAMED]))
        listed += ", ..." if len(absent) > _MOST_NAMED else ""
        verb, items = "does" if len(absent) == 1 else "do", plan.bound.query.items
        advice = " An item of LEVELS is its whole path, as in 'Food > milk'." * bool(items.levels)
        advice += " HAVING takes items, not their names from LABEL." * bool(items.label)
        yield f"{listed} in HAVING {verb} not occur in any basket.{advice}"
    having = plan.bound.query.having
    bounds, is_empty = find_bounds(having, 0), not any(map(count_patterns, pattern_sets.values()))
    has_long_pattern = any(map(_has_long_pattern, pattern_sets.values()))
    if bounds.max_size > 1 and not has_long_pattern and not _has_pair(plan, passes):
        advice = " Is the PER key the one that a basket's rows share?" if plan.bound.keys else ""
        if plan.bound.query.where:
            advice = (
                " WHERE removes rows before baskets are made; "
                "to ask about one item, write HAVING ... AND 'milk' IN itemset."
            )
        yield f"No basket has more than one item.{advice}"
    elif is_empty and not absent and has_floor(having) and len(plan.tasks) <= _MOST_PROBED:
        size = 2 if plan.rule_spec or bounds.min_size > 1 else 1
        yield from _nothing_reached_the_floor(plan, passes, size)


def absence_notices(query: MiningQuery, dictionary: Dictionary) -> Iterator[str]:
    """COLUMNS makes an item of every value, also of the zeros in a one-hot table."""
    if not query.items.spelling or query.items.levels or dictionary.values is None:
        return
    if not pa.types.is_string(dictionary.type) and not pa.types.is_large_string(dictionary.type):
        return
    found = dictionary.values.filter(pc.match_substring_regex(dictionary.values, _ABSENT))
    if len(found) > 1:
        example = found[0].as_py()
        value = example.rpartition("=")[2]
        test = "> 0" if value.startswith("0") else f"<> {quote_text(value)}"
        yield (
            f"Absence is mined too, as in {example}. If the columns say which items a basket "
            f"holds, write OF COLUMNS (COLUMNS(*) {test}), with EXCLUDE after * for other columns."
        )


def _has_long_pattern(patterns: PatternSet) -> bool:
    if isinstance(patterns, RuleList):
        return len(patterns) > 0
    return any(len(chunk.ordinals) > len(chunk.counts) for chunk in patterns)


def _has_pair(plan: QueryPlan, passes: Passes) -> bool:
    return any(passes.scan(passes.planner.plan_pass(plan.tasks), _partition_has_pair))


def _partition_has_pair(context: TaskContext, partition: Partition, _: Slices) -> bool:
    return any(has_pair(block.offsets, block.codes) for block in partition.baskets.blocks)


def _absent_items(plan: QueryPlan, passes: Passes) -> list[str]:
    """The dictionary may list more than these baskets hold, so only a count can tell."""
    unseen = {code for item in plan.named for code in item.codes}
    if unseen:
        for codes, _ in passes.scan(passes.planner.plan_pass(plan.tasks), count_items):
            unseen -= set(np.intersect1d(codes, list(unseen)).tolist())
            if not unseen:
                break
    return [item.text for item in plan.named if item.codes <= unseen]


def _nothing_reached_the_floor(plan: QueryPlan, passes: Passes, size: int) -> Iterator[str]:
    having = plan.bound.query.having
    floors = {task: find_bounds(having, task.baskets).min_count for task in plan.tasks}
    best: dict[Task, int] = {}
    for tasks in (plan.tasks[:1], plan.tasks[1:]):  # the first alone may show that it is not so
        try:
            best |= _highest_counts(tasks, passes, size)
        except Overflow, OverBudget:
            return  # a notice is not worth an error
        if any(count >= floors[task] for task, count in best.items()):
            return
    task = max(best, key=lambda task: best[task] / task.baskets)
    what, share = "pair of items" if size > 1 else "item", best[task] / task.baskets
    where = " in its group" if plan.bound.groups else ""
    yield (
        f"Nothing reached the floor. The highest support of any {what} is {100 * share:.3g}% "
        f"({best[task]:,} of {task.baskets:,} baskets{where}), "
        f"where the floor is {floors[task]:,}."
    )


def _highest_counts(tasks: list[Task], passes: Passes, size: int) -> dict[Task, int]:
    probes = {
        replace(task, kind=ALL, constraints=(ItemConstraints(Bounds(1, size, size)),)): task
        for task in tasks
    }
    top_one = dict.fromkeys(probes, TopK(1, True))
    found = solve(passes, passes.planner.plan_search([], top_one, list(probes)))
    return {
        probes[probe]: int(concatenate(chunks).counts.max(initial=0))
        for probe, chunks in found.items()
    }
