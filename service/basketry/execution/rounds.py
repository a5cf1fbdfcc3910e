"""Takes jobs from their tasks to their findings. A top-k job may need several rounds."""

import re
from dataclasses import dataclass

import numpy as np

from basketry.execution.findings import (
    Findings,
    RuleList,
    count_patterns,
    derive_rules,
    spread_over_groups,
)
from basketry.execution.jobs import Job, Judge
from basketry.execution.solver import Solver
from basketry.execution.tasks import Found, Task
from basketry.execution.top import Wanted
from basketry.mining.itemsets import concatenate, count_rows
from basketry.mining.jit import Int64s
from basketry.planning.bounds import has_floor, remaining_condition
from basketry.query import AllOf, Opaque, conjuncts, leaves

_GROWTH = 6  # of the itemsets wanted, after a round in which too few rows passed


@dataclass(frozen=True)
class Rounds:
    solver: Solver
    judge: Judge
    follows_method: bool  # the user chose one, so a floor is mined by it even under a LIMIT

    def run(self, jobs: list[Job]) -> list[dict[Task, Findings]]:
        """For each job, the findings of all its tasks in order."""
        tasks = {task: job for job in jobs for task in self._hopeful(job)}
        wanted = {task: own for task, job in tasks.items() if (own := self._wanted(task, job))}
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
                task: Wanted(
                    _GROWTH * max(wanted[task].rows, 1),
                    wanted[task].cuts_ties,
                    wanted[task].cuts_within_size,
                )
                for task in tasks
            }
        results = [{task: findings[task] for task in job.tasks} for job in jobs]
        return [
            self._in_any_group(job, own) if job.bound.query.in_any_group else own
            for job, own in zip(jobs, results, strict=True)
        ]

    def _hopeful(self, job: Job) -> list[Task]:
        """A top-k search in a group that HAVING rules out would never find enough."""
        query, tasks = job.bound.query, job.tasks
        own_columns = {*query.target.columns, *query.target.extras, "columns"} - {
            "grouping_id",
            "baskets",
        }
        about_groups = tuple(
            part
            for part in conjuncts(query.having)
            if all(
                isinstance(leaf, Opaque) and not own_columns & _words(leaf.sql.text)
                for leaf in leaves(part)
            )
        )
        if about_groups and tasks:
            passing = self.judge(job.bound, job.shaper.one_row_each(tasks), AllOf(about_groups))
            tasks = [tasks[group] for group in passing]
        return [task for task in tasks if task.scopes]

    def _wanted(self, task: Task, job: Job) -> Wanted | None:
        query = job.bound.query
        if query.top is None or (
            has_floor(query.having) and (self.follows_method or not self.solver.fits(task))
        ):
            return None
        return Wanted(
            query.top.rows, query.top.is_only_key, query.top.is_only_key and job.wish is None
        )

    def _unsatisfied(
        self, job: Job, findings: dict[Task, Findings], open_ended: dict[Task, Found]
    ) -> list[Task]:
        """The tasks in which a row of the result may yet be hiding."""
        top, tasks = job.bound.query.top, [task for task in job.tasks if task in open_ended]
        if top is None or not tasks:
            return []
        passing = self._passing(job, {task: findings[task] for task in job.tasks})
        tasks = [task for task in tasks if len(passing[task]) < top.rows]
        if top.is_per_group or sum(map(len, passing.values())) < top.rows:
            return tasks

        def measured(task: Task, counts: Int64s) -> np.typing.NDArray[np.float64]:
            return counts / (task.baskets if top.measure == "support" else 1)

        best = np.concatenate(
            [measured(task, _counts(findings[task])[rows]) for task, rows in passing.items()]
        )
        bar = np.partition(best, -top.rows)[-top.rows]
        return [task for task in tasks if measured(task, _counts(open_ended[task])).min() >= bar]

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


def _counts(findings: Findings) -> Int64s:
    if isinstance(findings, RuleList):
        return findings.index.itemsets.counts[findings.rules.unions]
    return concatenate(findings).counts


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
