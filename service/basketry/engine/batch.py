"""Runs a batch of MINEs through the pipeline: ScanPlan, encoded baskets, SearchPlan, tables."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass, field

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
from basketry.planning.bound_query import BoundQuery
from basketry.planning.bounds import find_bounds, has_floor
from basketry.planning.query_plan import plan_query
from basketry.planning.scan_plan import plan_scans
from basketry.planning.search_plan import SearchPlan
from basketry.planning.tasks import Task
from basketry.scan.named_items import find_named_items
from basketry.scan.scanner import EncodedBaskets, Groups, Scan, Scanner
from basketry.settings import Settings, spell_bytes
lazy from basketry.cluster.backend import cluster_backend  # it needs Dask


@dataclass
class Explanation:
    """What EXPLAIN collects while a statement runs. Unless it `analyzes`, nothing is mined."""

    analyzes: bool
    scans: list[tuple[Scan, list[BoundQuery]]] = field(default_factory=list)
    searches: list[SearchPlan] = field(default_factory=list)
    splices: list[tuple[str, str]] = field(default_factory=list)  # each with the MINE it replaced
    profile: Profile = field(default_factory=Profile)


def mine_batch(
    queries: Sequence[BoundQuery], values: Values, session: Session, explanation: Explanation | None
) -> list[PatternTable]:
    """A table for each query. They are empty if the batch is only planned."""
    database, threads, settings = session.database, session.threads, session.prepare_to_mine()
    profile = explanation.profile if explanation else Profile()
    scan_plans = plan_scans(queries, bind_filters(queries, database, values))
    results: dict[int, PatternTable] = {}
    with (
        session.host.admit(settings.memory_bytes, threads.check),
        _backend(session, profile) as backend,
        _naming_limits(settings),
    ):
        resources = backend.resources(settings, threads.count)
        resources.require_room()
        for scan_plan, positions in scan_plans:
            bound = [queries[position] for position in positions]
            threads.progress.begin("Reading baskets", database.fraction_done)
            with profile.timing("scan"):
                scan = backend.scan(
                    Scanner(database, values, resources.capacity, threads), scan_plan
                )
            with closing(scan):
                if explanation:
                    explanation.scans.append((scan, bound))
                before = most = profile.scans
                for encoded in scan.encoded:  # these hold other columns of the same rows
                    profile.scans = before
                    budget = ResultBudget(resources.max_results)
                    ordinals, store = encoded.dictionary.ordinals, encoded.store
                    passes = Passes(ordinals, resources, budget, threads, profile, store, backend)
                    tables = mine_encoded(
                        encoded, bound, passes, DuckDBFilter(database, values), explanation
                    )
                    results |= {positions[number]: table for number, table in tables.items()}
                    most = max(most, profile.scans, before + 1)
                    encoded.close()
                profile.scans = most
    return [results[position] for position in range(len(queries))]


def mine_encoded(
    encoded: EncodedBaskets,
    queries: Sequence[BoundQuery],
    passes: Passes,
    duckdb: DuckDBFilter,
    explanation: Explanation | None,
) -> dict[int, PatternTable]:
    """For the queries whose baskets these are, by their number in the scan."""
    layout, dictionary = encoded.store.layout, encoded.dictionary
    passes.resources.require_room(encoded.store.longest, len(dictionary.ordinals))
    query_plans = []
    for number, groups in encoded.groups.items():
        named = find_named_items(queries[number], dictionary, duckdb.database, duckdb.values)
        sized = (
            (each, int(layout.sizes[each].sum()))
            for each in passes.threads.checking(groups.segments)
        )
        query_plans.append(plan_query(number, queries[number], sized, named, dictionary.ordinals))
    executor = Executor(encoded, passes, duckdb)
    plan = executor.plan(query_plans)
    if explanation:
        explanation.searches.append(plan)
    try:
        if explanation and not explanation.analyzes:
            tables = executor.empty_results(plan)
        else:
            tables = executor.run(plan, gives_notices=not explanation)
    except Overflow as overflow:
        number, limit = overflow.task.query or 0, passes.budget.limit
        raise _too_many(overflow.task, queries[number], encoded.groups[number], limit) from None
    return dict(zip(encoded.groups, tables, strict=True))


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
    return LimitExceeded(
        f"This MINE would hold more than {limit:,} patterns (mine_max_results): {cause}.",
        at=bound.query.text.locate(),
        hint=f"{hint}, add a limit such as size <= 3, or raise mine_max_results.",
    )
