"""Takes queries from their tasks to their findings. A top-k query may need several rounds."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from basketry.binding.columns import BoundQuery
from basketry.execution.pattern_sets import (
    PatternSet,
    RuleList,
    count_patterns,
    derive_rules,
    spread_over_groups,
)
from basketry.execution.query_plans import QueryPlan, ResidualFilter
from basketry.execution.solver import Solver
from basketry.execution.tasks import ItemsetChunks, Task
from basketry.execution.top_k import TopK
from basketry.mining.itemsets import concatenate, count_rows
from basketry.mining.jit import Int64s
from basketry.planning.bounds import remaining_condition
from basketry.planning.measures import pattern_columns
from basketry.query import AllOf, Condition, Opaque, conjuncts, leaves
from basketry.sqltext import words_in

_GROWTH = 6  # of the itemsets wanted, after a round in which too few rows passed


@dataclass(frozen=True)
class Rounds:
    solver: Solver
    residual_filter: ResidualFilter

    def run(self, query_plans: list[QueryPlan]) -> list[dict[Task, PatternSet]]:
        """For each query, the findings of all its tasks in order."""
        results = self._search(query_plans)
        for at, query_plan in enumerate(query_plans):
            if query_plan.bound.query.in_any_group:
                results[at] = self._in_any_group(query_plan, results[at])
            elif _ranks_across_groups(query_plan):
                results[at] = self._with_all_ties(query_plan, results[at])
        return results

    def _search(self, query_plans: list[QueryPlan]) -> list[dict[Task, PatternSet]]:
        tasks = {
            task: query_plan for query_plan in query_plans for task in self._hopeful(query_plan)
        }
        wanted = {task: own for task, query_plan in tasks.items() if (own := _wanted(query_plan))}
        pattern_sets: dict[Task, PatternSet] = {
            task: [] for query_plan in query_plans for task in query_plan.tasks
        }
        while tasks:
            found = self.solver.solve(list(tasks), wanted)
            specs = {
                task: query_plan.rule_spec
                for task, query_plan in tasks.items()
                if query_plan.rule_spec
            }
            partial = {task for task, query_plan in tasks.items() if not query_plan.has_all_subsets}
            pattern_sets |= found | derive_rules(self.solver.passes, found, specs, partial)
            # A search that found fewer than it wanted has found everything.
            open_ended = {
                task: found[task]
                for task, own in wanted.items()
                if count_rows(found[task]) >= own.rows
            }
            tasks = {
                task: query_plan
                for query_plan in query_plans
                for task in self._unsatisfied(query_plan, pattern_sets, open_ended)
            }
            wanted = {
                task: replace(wanted[task], rows=_GROWTH * wanted[task].rows) for task in tasks
            }
        return [
            {task: pattern_sets[task] for task in query_plan.tasks} for query_plan in query_plans
        ]

    def _with_all_ties(
        self, query_plan: QueryPlan, pattern_sets: dict[Task, PatternSet]
    ) -> dict[Task, PatternSet]:
        """Further sort keys need the whole tie at the bar, but not each group's tie below it."""
        query, bar = (
            query_plan.bound.query,
            self._bar(query_plan, pattern_sets, self._passing(query_plan, pattern_sets)),
        )
        tasks = []
        for task in query_plan.tasks:
            self.solver.passes.budget.hold(task, 0)
            tasks.append(task.raised_to(math.ceil(bar * _whole(query_plan, task))))
        unranked = replace(query_plan.bound, query=replace(query, ranking=None))
        return self._search([replace(query_plan, bound=unranked, tasks=tasks)])[0]

    def _hopeful(self, query_plan: QueryPlan) -> list[Task]:
        """A top-k search in a group that HAVING rules out would never find enough."""
        tasks = query_plan.tasks
        about_groups = tuple(
            part
            for part in conjuncts(query_plan.bound.query.having)
            if all(_is_same_within_group(leaf, query_plan.bound) for leaf in leaves(part))
        )
        if about_groups and tasks:
            passing = self.residual_filter(
                query_plan.bound, query_plan.builder.one_row_each(tasks), AllOf(about_groups)
            )
            tasks = [tasks[group] for group in passing]
        return [task for task in tasks if task.constraints]

    def _unsatisfied(
        self,
        query_plan: QueryPlan,
        pattern_sets: dict[Task, PatternSet],
        open_ended: dict[Task, ItemsetChunks],
    ) -> list[Task]:
        """The tasks in which a row of the result may yet be hiding."""
        top, tasks = (
            query_plan.bound.query.ranking,
            [task for task in query_plan.tasks if task in open_ended],
        )
        if top is None or not tasks:
            return []
        passing = self._passing(query_plan, {task: pattern_sets[task] for task in query_plan.tasks})
        tasks = [task for task in tasks if len(passing[task]) < top.rows]
        if top.is_per_group:
            return tasks
        bar = self._bar(query_plan, pattern_sets, passing)
        return [
            task
            for task in tasks
            if int(_counts(open_ended[task]).min()) >= bar * _whole(query_plan, task)
        ]

    def _bar(
        self,
        query_plan: QueryPlan,
        pattern_sets: dict[Task, PatternSet],
        passing: dict[Task, Int64s],
    ) -> Fraction:
        """The measure of the last row within the limit, over all groups; 0 if there are too few."""
        rows = query_plan.bound.query.ranking.rows if query_plan.bound.query.ranking else 0
        counts = np.concatenate([_counts(pattern_sets[task])[own] for task, own in passing.items()])
        wholes = np.repeat(
            [_whole(query_plan, task) for task in passing], list(map(len, passing.values()))
        )
        if len(counts) < rows:
            return Fraction(0)
        last = np.argpartition(counts / wholes, -rows)[-rows]
        return Fraction(int(counts[last]), int(wholes[last]))

    def _passing(
        self, query_plan: QueryPlan, pattern_sets: dict[Task, PatternSet]
    ) -> dict[Task, Int64s]:
        """Each task's rows that pass the rest of HAVING."""
        sizes = [count_patterns(own) for own in pattern_sets.values()]
        starts, condition = (
            np.cumsum([0, *sizes]),
            remaining_condition(query_plan.bound.query.having),
        )
        rows = np.arange(starts[-1])
        if condition != AllOf() and len(rows):
            rows = self.residual_filter(
                query_plan.bound, query_plan.builder.build(pattern_sets), condition
            )
        parts = np.split(rows, np.searchsorted(rows, starts[1:-1]))
        return {
            task: part - start
            for task, part, start in zip(pattern_sets, parts, starts, strict=False)
        }

    def _in_any_group(
        self, query_plan: QueryPlan, pattern_sets: dict[Task, PatternSet]
    ) -> dict[Task, PatternSet]:
        passing = self._passing(query_plan, pattern_sets)
        if not any(map(len, passing.values())):
            return {task: [] for task in pattern_sets}
        return spread_over_groups(self.solver.passes, pattern_sets, passing, query_plan.rule_spec)


def _is_same_within_group(leaf: Condition, bound: BoundQuery) -> bool:
    """This goes by words, and errs towards no."""
    if not isinstance(leaf, Opaque) or leaf.is_random:
        return False
    of_patterns = {*pattern_columns(bound.query.target), "columns", "mine"}
    return not words_in(leaf.sql.text) & of_patterns and "#" not in leaf.sql.text


def _ranks_across_groups(query_plan: QueryPlan) -> bool:
    top = query_plan.bound.query.ranking
    return (
        top is not None and not (top.is_per_group or top.is_only_key) and len(query_plan.tasks) > 1
    )


def _wanted(query_plan: QueryPlan) -> TopK | None:
    if (top := query_plan.bound.query.ranking) is None:
        return None
    cuts_ties = top.is_only_key or _ranks_across_groups(query_plan)
    return TopK(top.rows, cuts_ties, cuts_ties and query_plan.rule_spec is None)


def _whole(query_plan: QueryPlan, task: Task) -> int:
    """What a count is divided by, to give the measure that the query ranks by."""
    top = query_plan.bound.query.ranking
    return task.baskets if top and top.measure == "support" else 1


def _counts(pattern_sets: PatternSet) -> Int64s:
    if isinstance(pattern_sets, RuleList):
        return pattern_sets.index.itemsets.counts[pattern_sets.rules.unions]
    return concatenate(pattern_sets).counts
