"""Runs a batch of mining queries: one read of each relation, then the chosen method."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np

from basketry.binding.columns import BoundQuery
from basketry.db.database import Database, Values
from basketry.errors import LimitExceeded
from basketry.execution.backend import Site
from basketry.execution.methods import METHODS
from basketry.execution.notices import find_notices
from basketry.execution.passes import Passes
from basketry.execution.profile import Profile, Segment
from basketry.execution.query_plans import Job, Judge, make_job
from basketry.execution.result_builder import Patterns
from basketry.execution.rounds import Rounds
from basketry.execution.small_partitions import with_small_loads
from basketry.execution.solver import Solver
from basketry.execution.tasks import Overflow, Quota, Task
from basketry.mining.baskets import MAX_LINES
from basketry.mining.itemsets import TooManyResults
from basketry.mining.memory import OverBudget
from basketry.mining.spec import ALL
from basketry.planning.bounds import find_bounds, has_floor
from basketry.planning.partitions import Capacity, mining_bytes
from basketry.runtime.threads import Workers
from basketry.scan.scanner import Groups, Scan, Scanner, Staged
from basketry.settings import Settings, spell_bytes
from basketry.sqltext import Sql

_LEAST_LOAD_BYTES = 8_000
_LEAST_CANDIDATE_BYTES = 32_000_000  # less than this is lost among the libraries' own needs
_ITEM_BYTES = 16  # counters that each load has for every item
_MOST_PREDICATE_TERMS = 400_000


@dataclass(frozen=True)
class Batch:
    """Half of `mine_memory` holds a load, and the other half candidates."""

    database: Database
    parameters: Values
    settings: Settings
    workers: Workers
    judge: Judge
    profile: Profile
    site: Site

    def run(self, queries: Sequence[BoundQuery], plan_only: bool = False) -> list[Patterns]:
        """With `plan_only`, the baskets are read but not mined, and all results are empty."""
        results: dict[int, Patterns] = {}
        try:
            self._require_load_bytes("a partition", _LEAST_LOAD_BYTES)
            for positions in _by_relation(queries):
                own = [queries[position] for position in positions]
                results.update(
                    zip(positions, self._run_relation(own, positions, plan_only), strict=True)
                )
        except OverBudget as short:
            raise LimitExceeded(
                f"mine_memory = '{self.settings.mine_memory}' is too small for {short.what}: "
                f"this job needs at least {spell_bytes(2 * short.needed)}.",
                hint="SET mine_memory higher, or raise the floor.",
                sqlstate="53200",
            ) from None
        except TooManyResults:
            raise LimitExceeded(
                "The candidates of one MINE hold over 2^31 items.", hint="Raise the floor."
            ) from None
        return [results[position] for position in range(len(queries))]

    @property
    def _memory_bytes(self) -> int:
        return self.site.most_bytes(self.settings.memory_bytes)

    @property
    def _capacity(self) -> Capacity:
        most = mining_bytes(0, MAX_LINES // 2)
        return Capacity(min(self._memory_bytes // 2, most), self.settings.mine_partition_baskets)

    def _require_load_bytes(self, what: str, needed: int) -> None:
        if needed > self._capacity.bytes:
            raise OverBudget(what, needed)

    def _run_relation(
        self, queries: list[BoundQuery], positions: list[int], plan_only: bool
    ) -> list[Patterns]:
        profile = self.profile
        results: dict[int, Patterns] = {}
        with ExitStack() as cleanup:
            self.workers.progress.begin("Reading baskets", self.database.fraction_done)
            with profile.timing("scan"):
                scanner = Scanner(self.database, self.parameters, self._capacity, self.workers)
                scan = self.site.scan(scanner, queries, cleanup)
            if profile.explains:
                self._describe(scan, queries, positions)
            before = most = profile.scans
            for staged in scan.staged:
                # Stages of one relation hold other columns of the same rows.
                profile.scans = before
                results |= self._mine(staged, queries, plan_only)
                most = max(most, profile.scans, before + 1)
                staged.stage.close()
            profile.scans = most
        return [results[query] for query in range(len(queries))]

    def _mine(
        self, staged: Staged, queries: list[BoundQuery], plan_only: bool
    ) -> dict[int, Patterns]:
        stage, labels, settings = staged.stage, staged.dictionary.labels, self.settings
        self._require_load_bytes(
            f"the longest basket ({stage.longest:,} lines)", mining_bytes(1, stage.longest)
        )
        self._require_load_bytes(
            "the item counters", _ITEM_BYTES * len(labels) - _LEAST_CANDIDATE_BYTES
        )
        jobs = {
            number: make_job(
                number, queries[number], staged, self.database, self.parameters, self.workers
            )
            for number in staged.groups
        }
        candidate_bytes = max(self._memory_bytes // 2, _LEAST_CANDIDATE_BYTES)
        quota = Quota(settings.mine_max_results)
        passes = Passes(
            labels,
            self._capacity,
            candidate_bytes,
            settings.mine_kernel,
            quota,
            self.workers,
            self.profile,
            stage,
            self.site,
        )
        if plan_only:
            if settings.mine_method == "auto":
                self._foresee_small_loads(passes, jobs.values())
            return {number: job.shaper.shape({}) for number, job in jobs.items()}
        solver = Solver(passes, METHODS[settings.mine_method])
        try:
            findings = Rounds(solver, self.judge).run(list(jobs.values()))
        except Overflow as overflow:
            number = overflow.task.query or 0
            raise self._too_many(overflow.task, queries[number], staged.groups[number]) from None
        results = {}
        for number, job in jobs.items():
            own = findings.pop(0)
            notices = () if self.profile.explains else tuple(find_notices(job, own, solver))
            with self.profile.timing("output"):
                results[number] = replace(job.shaper.shape(own), notices=notices)
        return results

    def _describe(self, scan: Scan, queries: list[BoundQuery], positions: list[int]) -> None:
        profile = self.profile
        users: dict[Sql, list[int]] = {where: [] for where in scan.query.wheres}
        for bound, position in zip(queries, positions, strict=True):
            users[bound.query.where].append(position)
        by_number = list(users.values())
        count, predicates = scan.segments.predicates(_MOST_PREDICATE_TERMS // len(users))
        profile.segment_count += count
        for predicate, wheres in predicates:
            profile.segments.append(
                Segment(predicate, sorted(user for where in wheres for user in by_number[where]))
            )
        profile.source_rows += scan.rows
        for staged in scan.staged:
            loads = self.site.cut(staged.stage, np.flatnonzero(staged.stage.sizes), self._capacity)
            profile.most_loads = max(profile.most_loads, len(loads))
            profile.baskets += int(staged.stage.sizes.sum())
            profile.mining_bytes = max(profile.mining_bytes, staged.stage.mining_bytes)
            profile.scratch_bytes += staged.bytes_written
            profile.groups |= {
                positions[query]: len(own.segments) for query, own in staged.groups.items()
            }

    def _foresee_small_loads(self, passes: Passes, jobs: Iterable[Job]) -> None:
        listing = [task for job in jobs if not job.bound.query.top for task in job.tasks]
        tasks = [task for task in listing if task.kind == ALL and task.scopes]
        if small := with_small_loads(passes, tasks):
            self.profile.small_loads = len(small.plan(tasks).loads)

    def _too_many(self, task: Task, bound: BoundQuery, groups: Groups) -> LimitExceeded:
        min_count = find_bounds(bound.query.having, task.baskets).min_count
        floor = f"{min_count:,} of {task.baskets:,} baskets"
        cause, hint = f"its floor is {floor}", "Raise the floor"
        if bound.groups:
            values = (
                f"{name} = {column[task.group]}"
                if column[task.group].is_valid
                else f"{name} = NULL"
                for name, column in zip(bound.group_names, groups.values, strict=True)
            )
            cause = f"the group ({', '.join(values)}) has a floor of {floor}"
            least = max(10, 2 * min_count)
            hint = f"Add AND frequency >= {least} to HAVING for small groups"
        if bound.query.top and not has_floor(bound.query.having):
            cause = "too many tie at the top, or too few of the most frequent pass HAVING"
            hint = (
                "Add a floor"
                if bound.query.top.is_only_key
                else "Sort by support alone, add a floor"
            )
        return LimitExceeded(
            f"This MINE would hold more than {self.settings.mine_max_results:,} patterns "
            f"(mine_max_results): {cause}.",
            at=bound.query.text.locate(),
            hint=f"{hint}, add a limit such as size <= 3, or raise mine_max_results.",
        )


def _by_relation(queries: Sequence[BoundQuery]) -> list[list[int]]:
    scans: dict[object, list[int]] = {}
    for position, bound in enumerate(queries):
        key = bound.query.relation if bound.query.shares_scan else position
        scans.setdefault(key, []).append(position)
    return list(scans.values())
