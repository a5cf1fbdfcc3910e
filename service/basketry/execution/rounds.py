"""Takes jobs from their tasks to their findings. A top-k job may need several rounds."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from basketry.binding.columns import BoundQuery
from basketry.execution.pattern_sets import (
    Findings,
    RuleList,
    count_patterns,
    derive_rules,
    spread_over_groups,
)
from basketry.execution.query_plans import Job, Judge
from basketry.execution.solver import Solver
from basketry.execution.tasks import Found, Task
from basketry.execution.top_k import Wanted
from basketry.mining.itemsets import concatenate, count_rows
from basketry.mining.jit import Int64s
from basketry.planning.bounds import remaining_condition
from basketry.query import AllOf, Condition, Opaque, conjuncts, leaves
from basketry.sqltext import words_in

_GROWTH = 6  # of the itemsets wanted, after a round in which too few rows passed


@dataclass(frozen=True)
class Rounds:
    solver: Solver
    judge: Judge

    def run(self, jobs: list[Job]) -> list[dict[Task, Findings]]:
        """For each job, the findings of all its tasks in order."""
        results = self._search(jobs)
        for at, job in enumerate(jobs):
            if job.bound.query.in_any_group:
                results[at] = self._in_any_group(job, results[at])
            elif _ranks_across_groups(job):
                results[at] = self._with_all_ties(job, results[at])
        return results

    def _search(self, jobs: list[Job]) -> list[dict[Task, Findings]]:
        tasks = {task: job for job in jobs for task in self._hopeful(job)}
        wanted = {task: own for task, job in tasks.items() if (own := _wanted(job))}
        findings: dict[Task, Findings] = {task: [] for job in jobs for task in job.tasks}
        while tasks:
            found = self.solver.solve(list(tasks), wanted)
            wishes = {task: job.wish for task, job in tasks.items() if job.wish}
            partial = {task for task, job in tasks.items() if not job.has_all_subsets}
            findings |= found | derive_rules(self.solver.passes, found, wishes, partial)
            # A search that found fewer than it wanted has found everything.
            open_ended = {
                task: found[task]
                for task, own in wanted.items()
                if count_rows(found[task]) >= own.rows
            }
            tasks = {
                task: job for job in jobs for task in self._unsatisfied(job, findings, open_ended)
            }
            wanted = {
                task: replace(wanted[task], rows=_GROWTH * wanted[task].rows) for task in tasks
            }
        return [{task: findings[task] for task in job.tasks} for job in jobs]

    def _with_all_ties(self, job: Job, findings: dict[Task, Findings]) -> dict[Task, Findings]:
        """Further sort keys need the whole tie at the bar, but not each group's tie below it."""
        query, bar = job.bound.query, self._bar(job, findings, self._passing(job, findings))
        tasks = []
        for task in job.tasks:
            self.solver.passes.quota.hold(task, 0)
            tasks.append(task.raised_to(math.ceil(bar * _whole(job, task))))
        unranked = replace(job.bound, query=replace(query, top=None))
        return self._search([replace(job, bound=unranked, tasks=tasks)])[0]

    def _hopeful(self, job: Job) -> list[Task]:
        """A top-k search in a group that HAVING rules out would never find enough."""
        tasks = job.tasks
        about_groups = tuple(
            part
            for part in conjuncts(job.bound.query.having)
            if all(_is_same_within_group(leaf, job.bound) for leaf in leaves(part))
        )
        if about_groups and tasks:
            passing = self.judge(job.bound, job.shaper.one_row_each(tasks), AllOf(about_groups))
            tasks = [tasks[group] for group in passing]
        return [task for task in tasks if task.scopes]

    def _unsatisfied(
        self, job: Job, findings: dict[Task, Findings], open_ended: dict[Task, Found]
    ) -> list[Task]:
        """The tasks in which a row of the result may yet be hiding."""
        top, tasks = job.bound.query.top, [task for task in job.tasks if task in open_ended]
        if top is None or not tasks:
            return []
        passing = self._passing(job, {task: findings[task] for task in job.tasks})
        tasks = [task for task in tasks if len(passing[task]) < top.rows]
        if top.is_per_group:
            return tasks
        bar = self._bar(job, findings, passing)
        return [
            task
            for task in tasks
            if int(_counts(open_ended[task]).min()) >= bar * _whole(job, task)
        ]

    def _bar(
        self, job: Job, findings: dict[Task, Findings], passing: dict[Task, Int64s]
    ) -> Fraction:
        """The measure of the last row within the limit, over all groups; 0 if there are too few."""
        rows = job.bound.query.top.rows if job.bound.query.top else 0
        counts = np.concatenate([_counts(findings[task])[own] for task, own in passing.items()])
        wholes = np.repeat(
            [_whole(job, task) for task in passing], list(map(len, passing.values()))
        )
        if len(counts) < rows:
            return Fraction(0)
        last = np.argpartition(counts / wholes, -rows)[-rows]
        return Fraction(int(counts[last]), int(wholes[last]))

    def _passing(self, job: Job, findings: dict[Task, Findings]) -> dict[Task, Int64s]:
        """Each task's rows that pass the rest of HAVING."""
        sizes = [count_patterns(own) for own in findings.values()]
        starts, condition = np.cumsum([0, *sizes]), remaining_condition(job.bound.query.having)
        rows = np.arange(starts[-1])
        if condition != AllOf() and len(rows):
            rows = self.judge(job.bound, job.shaper.shape(findings), condition)
        parts = np.split(rows, np.searchsorted(rows, starts[1:-1]))
        return {
            task: part - start for task, part, start in zip(findings, parts, starts, strict=False)
        }

    def _in_any_group(self, job: Job, findings: dict[Task, Findings]) -> dict[Task, Findings]:
        passing = self._passing(job, findings)
        if not any(map(len, passing.values())):
            return {task: [] for task in findings}
        return spread_over_groups(self.solver.passes, findings, passing, job.wish)


def _is_same_within_group(leaf: Condition, bound: BoundQuery) -> bool:
    """This goes by words, and errs towards no."""
    if not isinstance(leaf, Opaque) or leaf.is_random:
        return False
    of_patterns = {*bound.query.target.pattern_columns, "columns", "mine"}
    return not words_in(leaf.sql.text) & of_patterns and "#" not in leaf.sql.text


def _ranks_across_groups(job: Job) -> bool:
    top = job.bound.query.top
    return top is not None and not (top.is_per_group or top.is_only_key) and len(job.tasks) > 1


def _wanted(job: Job) -> Wanted | None:
    if (top := job.bound.query.top) is None:
        return None
    cuts_ties = top.is_only_key or _ranks_across_groups(job)
    return Wanted(top.rows, cuts_ties, cuts_ties and job.wish is None)


def _whole(job: Job, task: Task) -> int:
    """What a count is divided by, to give the measure that the job ranks by."""
    top = job.bound.query.top
    return task.baskets if top and top.measure == "support" else 1


def _counts(findings: Findings) -> Int64s:
    if isinstance(findings, RuleList):
        return findings.index.itemsets.counts[findings.rules.unions]
    return concatenate(findings).counts
