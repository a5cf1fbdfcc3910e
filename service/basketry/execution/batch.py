"""Runs a batch of mining queries: one read of each relation, then the chosen method."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np

from basketry.binding.columns import BoundQuery
from basketry.db.database import Database, Values
from basketry.errors import LimitExceeded
from basketry.execution.backend import Backend
from basketry.execution.methods import METHODS
from basketry.execution.notices import find_notices
from basketry.execution.passes import Passes
from basketry.execution.profile import ElementaryPredicate, Profile
from basketry.execution.query_plans import QueryPlan, ResidualFilter, plan_query
from basketry.execution.result_builder import PatternTable
from basketry.execution.rounds import Rounds
from basketry.execution.small_partitions import with_small_partitions
from basketry.execution.solver import Solver
from basketry.execution.tasks import Overflow, ResultBudget, Task
from basketry.mining.baskets import MAX_LINES
from basketry.mining.itemsets import TooManyResults
from basketry.mining.memory import OverBudget
from basketry.mining.spec import ALL
from basketry.planning.bounds import find_bounds, has_floor
from basketry.planning.partitions import Capacity, mining_bytes
from basketry.runtime.threads import Threads
from basketry.scan.scanner import EncodedBaskets, Groups, Scan, Scanner
from basketry.settings import Settings, spell_bytes
from basketry.sqltext import Sql

_LEAST_PARTITION_BYTES = 8_000
_LEAST_CANDIDATE_BYTES = 32_000_000  # less than this is lost among the libraries' own needs
_ITEM_BYTES = 16  # counters that each partition has for every item
_MOST_PREDICATE_TERMS = 400_000


@dataclass(frozen=True)
class Batch:
    """Half of `mine_memory` holds a partition, and the other half candidates."""

    database: Database
    parameters: Values
    settings: Settings
    threads: Threads
    residual_filter: ResidualFilter
    profile: Profile
    backend: Backend

    def run(self, queries: Sequence[BoundQuery], plan_only: bool = False) -> list[PatternTable]:
        """With `plan_only`, the baskets are read but not mined, and all results are empty."""
        results: dict[int, PatternTable] = {}
        try:
            self._require_partition_bytes("a partition", _LEAST_PARTITION_BYTES)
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
        return self.backend.most_bytes(self.settings.memory_bytes)

    @property
    def _capacity(self) -> Capacity:
        most = mining_bytes(0, MAX_LINES // 2)
        return Capacity(min(self._memory_bytes // 2, most), self.settings.mine_partition_baskets)

    def _require_partition_bytes(self, what: str, needed: int) -> None:
        if needed > self._capacity.bytes:
            raise OverBudget(what, needed)

    def _run_relation(
        self, queries: list[BoundQuery], positions: list[int], plan_only: bool
    ) -> list[PatternTable]:
        profile = self.profile
        results: dict[int, PatternTable] = {}
        with ExitStack() as cleanup:
            self.threads.progress.begin("Reading baskets", self.database.fraction_done)
            with profile.timing("scan"):
                scanner = Scanner(self.database, self.parameters, self._capacity, self.threads)
                scan = self.backend.scan(scanner, queries, cleanup)
            if profile.explains:
                self._describe(scan, queries, positions)
            before = most = profile.scans
            for encoded in scan.encoded:
                # Stores of one relation hold other columns of the same rows.
                profile.scans = before
                results |= self._mine(encoded, queries, plan_only)
                most = max(most, profile.scans, before + 1)
                encoded.store.close()
            profile.scans = most
        return [results[query] for query in range(len(queries))]

    def _mine(
        self, encoded: EncodedBaskets, queries: list[BoundQuery], plan_only: bool
    ) -> dict[int, PatternTable]:
        store, ordinals, settings = encoded.store, encoded.dictionary.ordinals, self.settings
        self._require_partition_bytes(
            f"the longest basket ({store.longest:,} lines)", mining_bytes(1, store.longest)
        )
        self._require_partition_bytes(
            "the item counters", _ITEM_BYTES * len(ordinals) - _LEAST_CANDIDATE_BYTES
        )
        query_plans = {
            number: plan_query(
                number, queries[number], encoded, self.database, self.parameters, self.threads
            )
            for number in encoded.groups
        }
        candidate_bytes = max(self._memory_bytes // 2, _LEAST_CANDIDATE_BYTES)
        budget = ResultBudget(settings.mine_max_results)
        passes = Passes(
            ordinals,
            self._capacity,
            candidate_bytes,
            settings.mine_kernel,
            budget,
            self.threads,
            self.profile,
            store,
            self.backend,
        )
        if plan_only:
            if settings.mine_method == "auto":
                self._foresee_small_partitions(passes, query_plans.values())
            return {
                number: query_plan.builder.build({}) for number, query_plan in query_plans.items()
            }
        solver = Solver(passes, METHODS[settings.mine_method])
        try:
            pattern_sets = Rounds(solver, self.residual_filter).run(list(query_plans.values()))
        except Overflow as overflow:
            number = overflow.task.query or 0
            raise self._too_many(overflow.task, queries[number], encoded.groups[number]) from None
        results = {}
        for number, query_plan in query_plans.items():
            own = pattern_sets.pop(0)
            notices = () if self.profile.explains else tuple(find_notices(query_plan, own, solver))
            with self.profile.timing("output"):
                results[number] = replace(query_plan.builder.build(own), notices=notices)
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
                ElementaryPredicate(
                    predicate, sorted(user for where in wheres for user in by_number[where])
                )
            )
        profile.source_rows += scan.rows
        for encoded in scan.encoded:
            partitions = self.backend.cut(
                encoded.store, np.flatnonzero(encoded.store.sizes), self._capacity
            )
            profile.most_partitions = max(profile.most_partitions, len(partitions))
            profile.baskets += int(encoded.store.sizes.sum())
            profile.mining_bytes = max(profile.mining_bytes, encoded.store.mining_bytes)
            profile.scratch_bytes += encoded.bytes_written
            profile.groups |= {
                positions[query]: len(own.segments) for query, own in encoded.groups.items()
            }

    def _foresee_small_partitions(self, passes: Passes, query_plans: Iterable[QueryPlan]) -> None:
        listing = [
            task
            for query_plan in query_plans
            if not query_plan.bound.query.ranking
            for task in query_plan.tasks
        ]
        tasks = [task for task in listing if task.kind == ALL and task.constraints]
        if small := with_small_partitions(passes, tasks):
            self.profile.small_partitions = len(small.plan(tasks).partitions)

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
        if bound.query.ranking and not has_floor(bound.query.having):
            cause = "too many tie at the top, or too few of the most frequent pass HAVING"
            hint = (
                "Add a floor"
                if bound.query.ranking.is_only_key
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
