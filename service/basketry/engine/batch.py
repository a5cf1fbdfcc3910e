"""Runs a batch of MINEs through the pipeline: ScanPlan, encoded baskets, SearchPlan, tables."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

import pyarrow as pa

from basketry.binding.filters import bind_filters
from basketry.db.database import Values
from basketry.engine.session import Session
from basketry.engine.splicing import DuckDBFilter
from basketry.errors import LimitExceeded
from basketry.execution.backend import Backend
from basketry.execution.budget import Overflow, ResultBudget
from basketry.execution.executor import Executor
from basketry.execution.passes import Passes
from basketry.execution.profile import Profile
from basketry.execution.result_builder import PatternTable
from basketry.mining.itemsets import TooManyResults
from basketry.mining.memory import OverBudget
from basketry.planning.bound_query import NO_ROWS, BoundQuery
from basketry.planning.bounds import find_bounds, has_floor
from basketry.planning.partitions import Resources
from basketry.planning.query_plan import QueryPlan, plan_query
from basketry.planning.scan_plan import ScanPlan, plan_scans
from basketry.planning.search_plan import SearchPlan
from basketry.planning.tasks import Task
from basketry.reuse.baskets import Scanned, kept_listings, names_once, scan_once
from basketry.reuse.columns import ColumnKeeper
from basketry.reuse.results import Mined, results_once
from basketry.reuse.shelf import Shelf
from basketry.scan.item_names import find_item_names
from basketry.scan.named_items import find_named_items
from basketry.scan.scanner import EncodedBaskets, Groups, Scan, Scanner
from basketry.settings import Settings, spell_bytes
lazy from basketry.cluster.backend import cluster_backend  # it needs Dask

type Reused = Literal["nothing", "baskets", "result"]


@dataclass
class Explanation:
    """What EXPLAIN collects while a statement runs. Unless it `analyzes`, nothing is mined."""

    analyzes: bool
    queries: list[tuple[BoundQuery, Mined]] = field(default_factory=list)
    scans: list[tuple[Scan, list[BoundQuery]]] = field(default_factory=list)
    searches: list[SearchPlan] = field(default_factory=list)
    reused: set[Reused] = field(default_factory=set)
    splices: list[tuple[str, str]] = field(default_factory=list)  # each with the MINE it replaced
    profile: Profile = field(default_factory=Profile)


def mine_batch(
    queries: Sequence[BoundQuery], values: Values, session: Session, explanation: Explanation | None
) -> list[PatternTable | None]:
    """A table for each query, unless none of its rows is wanted. A plan gets empty ones."""
    wanted = [bound for bound in queries if bound.outer != NO_ROWS]
    tables = iter(_mine_wanted(wanted, values, session, explanation) if wanted else [])
    return [None if bound.outer == NO_ROWS else next(tables) for bound in queries]


def _mine_wanted(
    queries: Sequence[BoundQuery], values: Values, session: Session, explanation: Explanation | None
) -> list[PatternTable]:
    settings, report = session.prepare_to_mine(), explanation or Explanation(analyzes=True)
    batch = _Batch(session, values, settings, session.shelf(values), report, bool(explanation))
    if report.analyzes:
        found, is_any_kept = results_once(
            queries, batch.mine, batch.shelf, session.analyzer, settings
        )
        report.reused |= {"result"} if is_any_kept else set()
    else:
        found = batch.mine(queries)
    report.queries += zip(queries, found, strict=True)
    return [replace(each.patterns, notices=()) if explanation else each.patterns for each in found]


@dataclass(frozen=True)
class _Batch:
    session: Session
    values: Values
    settings: Settings
    shelf: Shelf
    report: Explanation
    is_explained: bool  # or else the report must not keep baskets alive

    def mine(self, queries: Sequence[BoundQuery]) -> list[Mined]:
        session, profile = self.session, self.report.profile
        database, threads = session.database, session.threads
        settings = session.host.within_share(self.settings)
        scan_plans = plan_scans(queries, bind_filters(queries, database, self.values))
        results: dict[int, Mined] = {}
        with (
            session.host.admit(settings.memory_bytes),
            database.with_plain_arrow(),
            _backend(session, profile) as backend,
            _naming_limits(settings),
        ):
            resources = backend.resources(settings, threads.count)
            resources.require_room()
            for scan_plan, positions in scan_plans:
                bound = [queries[position] for position in positions]
                with closing(self._scan(scan_plan, backend, resources)) as scanned:
                    if self.is_explained:
                        self.report.scans.append((scanned.scan, bound))
                    before = most = profile.scans
                    # These hold other columns of the same rows.
                    for encoded in scanned.scan.encoded:
                        profile.scans = before
                        budget = ResultBudget(resources.max_results)
                        ordinals, store = encoded.dictionary.ordinals, encoded.store
                        passes = Passes(
                            ordinals, resources, budget, threads, profile, store, backend
                        )
                        found = self._search(scanned, encoded, bound, passes)
                        results |= {positions[number]: each for number, each in found.items()}
                        most = max(most, profile.scans, before + (not scanned.is_reused))
                    profile.scans = most
                del scanned, encoded, store, passes  # before the next scan needs their memory
        return [results[position] for position in range(len(queries))]

    def _scan(self, plan: ScanPlan, backend: Backend, resources: Resources) -> Scanned:
        database, threads = self.session.database, self.session.threads
        threads.progress.begin("Reading baskets", database.fraction_done)
        scanner = Scanner(database, self.values, resources.capacity, threads)
        with self.report.profile.timing("scan"):
            if self.settings.mine_cluster:
                return Scanned(backend.scan(scanner, plan))
            return scan_once(plan, ColumnKeeper(scanner, self.session.analyzer, self.shelf))

    def _search(
        self,
        scanned: Scanned,
        encoded: EncodedBaskets,
        queries: Sequence[BoundQuery],
        passes: Passes,
    ) -> dict[int, Mined]:
        """For the queries whose baskets these are, by their number in the scan."""
        report, chosen = self.report, {number: queries[number] for number in encoded.groups}
        passes.resources.require_room(encoded.store.longest, len(encoded.dictionary.ordinals))
        duckdb, searches = DuckDBFilter(self.session.database, self.values), report.profile.searches
        with kept_listings(scanned, chosen, passes.budget.limit, self.shelf) as listings:
            known, labels = (
                listings if report.analyzes else {},
                partial(self._labels, scanned, encoded),
            )
            executor = Executor(encoded, passes, duckdb, known, labels)
            plan = executor.plan([self._plan(*each, executor) for each in chosen.items()])
            if self.is_explained:
                report.searches.append(plan)
            try:
                tables = self._run(executor, plan)
            except Overflow as overflow:
                task, number = overflow.task, overflow.task.query or 0
                groups, limit = encoded.groups[number], passes.budget.limit
                raise _too_many(task, queries[number], groups, limit) from None
        is_listed = any(each.known for each in listings.values())
        if not scanned.is_reused:
            report.reused.add("nothing")
        elif is_listed and report.profile.searches == searches:
            report.reused.add("result")
        else:
            report.reused.add("baskets")
        return {
            query.number: Mined(table, plan.prunes(query), len(query.tasks))
            for query, table in zip(plan.queries, tables, strict=True)
        }

    def _labels(self, scanned: Scanned, encoded: EncodedBaskets, bound: BoundQuery) -> pa.Array:
        find = partial(
            find_item_names, bound, encoded.dictionary, self.session.database, self.values
        )
        return names_once(scanned, bound, find, self.session.analyzer, self.shelf)

    def _run(self, executor: Executor, plan: SearchPlan) -> list[PatternTable]:
        if not self.report.analyzes:
            return executor.empty_results(plan)
        # EXPLAIN shows no notices, but a result that it leaves in the cache needs them.
        return executor.run(plan, gives_notices=not self.is_explained or bool(self.shelf.cache))

    def _plan(self, number: int, bound: BoundQuery, executor: Executor) -> QueryPlan:
        groups, dictionary = executor.encoded.groups[number], executor.encoded.dictionary
        named = find_named_items(bound, dictionary, self.session.database, self.values)
        sized = self.session.threads.checking(
            zip(groups.segments, groups.baskets.tolist(), strict=True)
        )
        hopeful = executor.hopeful_groups(number, bound)
        return plan_query(number, bound, sized, hopeful, named, dictionary.ordinals)


def _backend(session: Session, profile: Profile) -> AbstractContextManager[Backend]:
    """The cluster that `mine_cluster` names, or else this process."""
    if not (address := session.settings.mine_cluster):
        return nullcontext(Backend())
    client = session.schedulers.client(address)
    return cluster_backend(
        client, session.threads, session.analyzer, session.private_database, profile
    )


@contextmanager
def _naming_limits(settings: Settings) -> Iterator[None]:
    try:
        yield
    except OverBudget as short:
        raise LimitExceeded(
            f"mine_memory = '{settings.mine_memory}' is too small for {short.what}: "
            f"this job needs at least {spell_bytes(2 * short.needed)}.",
            hint="SET mine_memory higher, or raise the floor.",
            sqlstate="53200",
        ) from None
    except TooManyResults:
        message = "The candidates of one MINE hold over 2^31 items."
        raise LimitExceeded(message, hint="Raise the floor.") from None


def _too_many(task: Task, bound: BoundQuery, groups: Groups, limit: int) -> LimitExceeded:
    min_count, ranking = (
        find_bounds(bound.query.having, task.baskets).min_count,
        bound.query.ranking,
    )
    floor = f"{min_count:,} of {task.baskets:,} baskets"
    cause, hint = f"its floor is {floor}", "Raise the floor"
    if bound.groups:
        values = (
            f"{name} = {column[task.group] if column[task.group].is_valid else 'NULL'}"
            for name, column in zip(bound.group_names, groups.values, strict=True)
        )
        cause = f"the group ({', '.join(values)}) has a floor of {floor}"
        hint = f"Add AND frequency >= {max(10, 2 * min_count)} to HAVING for small groups"
    if ranking and not has_floor(bound.query.having):
        cause = "too many tie at the top, or too few of the most frequent pass HAVING"
        hint = "Add a floor" if ranking.is_only_key else "Sort by support alone, add a floor"
    if find_bounds(bound.wanted, 0).max_size > 3:
        hint += ", add a limit such as size <= 3"
    return LimitExceeded(
        f"This MINE would hold more than {limit:,} patterns (mine_max_results): {cause}.",
        at=bound.query.text.locate(),
        hint=f"{hint}, or raise mine_max_results.",
    )
