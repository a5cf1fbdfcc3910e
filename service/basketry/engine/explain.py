"""EXPLAIN of a statement that mines: its plans as JSON, or as text for people."""

import json
import textwrap
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

lazy import psutil

from basketry.db.database import Values
from basketry.db.rows import Rows
from basketry.engine.batch import Explanation
from basketry.engine.live_views import live_views
from basketry.engine.session import Session
from basketry.engine.statement import MiningStatement
from basketry.language.commands import Explain
from basketry.language.script import Statement
from basketry.planning.bound_query import BoundQuery
from basketry.planning.bounds import floor_of, without_floor
from basketry.planning.search_plan import SearchPlan
from basketry.query import spell_condition
from basketry.reuse.results import Mined
from basketry.runtime.threads import Threads
from basketry.scan.scanner import Scan
from basketry.settings import Settings, spell_bytes
from basketry.sqltext import Sql, join
from basketry.views.catalog import MiningView

Report = dict[str, Any]

_COUNTERS = (
    "scans partitions candidates source_rows baskets_read searches shared_searches "
    "level_wise_fallbacks scratch_bytes"
).split()
_SHARING = {
    "duplicates": "duplicates",
    "subsumed": "subsumed",
    "shared": "in shared searches",
    "packed": "in packed searches",
}
_REUSED = ("nothing", "baskets", "result")
_MOST_PREDICATE_TERMS = 400_000
_SEGMENTS_FOR_PEOPLE = 40
_SAMPLING_SECONDS = 0.002


def explain(
    command: Explain, values: Values, views: list[MiningView], session: Session
) -> tuple[Rows | None, list[str]]:
    explanation, start = Explanation(command.analyze), time.perf_counter()
    explained = Statement(command.statement, values)
    with _memory_samples() as memory, live_views(session, views, explanation, explained) as notices:
        statement = MiningStatement.of(explained, session, explanation)
        statement.run()
    seconds, profile = time.perf_counter() - start, explanation.profile
    report = _report(explanation, session.prepare_to_mine(), session.threads)
    if address := session.settings.mine_cluster:
        report |= {
            "cluster": address,
            "workers": profile.workers,
            "read_by": sorted(profile.readers),
        }
        report["bytes_moved"] = profile.bytes_moved
    if command.analyze:
        scans = [scan for scan, _ in explanation.scans]
        counts = vars(profile) | {
            "source_rows": sum(scan.rows for scan in scans),
            "scratch_bytes": sum(each.bytes_written for scan in scans for each in scan.encoded),
        }
        report |= {name: counts[name] for name in (*_COUNTERS, "events")}
        # The least that holds for all its MINEs.
        report["reused"] = next((each for each in _REUSED if each in explanation.reused), "nothing")
        report["peak_memory_bytes"] = max(memory)
        other = seconds - sum(profile.seconds.values())
        report["seconds"] = {**profile.seconds, "other": other, "total": seconds}
    text = json.dumps(report, ensure_ascii=False) if command.as_json else "\n".join(_lines(report))
    select = Sql("SELECT 'mining_plan' AS explain_key, $plan AS explain_value")
    return session.database.run(select, {"plan": text}), notices + statement.notices


@contextmanager
def _memory_samples() -> Iterator[list[int]]:
    """The resident size of the process, which also covers DuckDB and the result."""
    process, done = psutil.Process(), threading.Event()
    samples = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(_SAMPLING_SECONDS):
            samples[0] = max(samples[0], process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield samples
    finally:
        done.set()
        watcher.join()


def _report(explanation: Explanation, settings: Settings, threads: Threads) -> Report:
    texts: dict[str, int] = {}  # a live view's own comes before the statement's

    def place(bound: BoundQuery) -> tuple[int, int]:
        location = bound.query.text.locate()
        return (
            (texts.setdefault(location.text, len(texts)), location.offset) if location else (0, 0)
        )

    queries = sorted(explanation.queries, key=lambda pair: place(pair[0]))
    numbers = {id(bound): number for number, (bound, _) in enumerate(queries)}
    plans = [_describe_search(plan, numbers, settings) for plan in explanation.searches]
    nothing = {"method": "none", "reason": "the result was kept" if queries else "no MINE is read"}
    largest = max(plans, key=lambda plan: (plan["partitions"], plan["baskets"]), default=nothing)
    report: Report = {
        "method": largest["method"],
        "reason": largest["reason"],
        "kernel": settings.mine_kernel,
        "queries": [_describe_query(*each) for each in queries],
        "plans": plans,
        "segment_count": 0,
        "segments": [],
    }
    for scan, bound in explanation.scans:
        count, segments = _describe_segments(scan, [numbers[id(each)] for each in bound], threads)
        report["segment_count"] += count
        report["segments"] += segments
    for entry in report["queries"] + report["segments"] if len(explanation.scans) > 1 else ():
        for name in (name for name, text in entry.items() if isinstance(text, str)):
            for select, mine in reversed(explanation.splices):  # inner MINEs, as they were written
                entry[name] = entry[name].replace(select, mine)
    return report


def _describe_search(plan: SearchPlan, numbers: dict[int, int], settings: Settings) -> Report:
    listing, count, baskets = plan.listing, plan.partition_count, int(plan.layout.sizes.sum())
    limits = f"mine_memory is {settings.mine_memory}"
    if settings.mine_partition_baskets:
        limits += f" and mine_partition_baskets is {settings.mine_partition_baskets:,}"
    if settings.mine_cluster:
        limits += ", on a cluster"
    outcome = f"so they make {count:,} partitions" if count > 1 else "so they fit at once"
    if listing.has_small_partitions:
        outcome = f"but {count:,} small partitions promise to be quicker"
    needed = spell_bytes(2 * plan.layout.mining_bytes)
    reason = f"{baskets:,} baskets need about {needed}; {limits}, {outcome}"
    searches = [search for _, search in listing.searches or ()]
    return {
        "queries": sorted(numbers[id(query.bound)] for query in plan.queries),
        "method": plan.method,
        "reason": reason if settings.mine_method == "auto" else f"set by mine_method; {reason}",
        "baskets": baskets,
        "partitions": count,
        "tasks": sum(len(query.tasks) for query in plan.queries),
        "duplicates": len(listing.duplicates),
        "subsumed": len({task for each in searches for task in each.subsumed}),
        "shared": len({task for each in searches for tasks in each.shared for task in tasks}),
        "packed": len({task for each in searches for tasks in each.packed for task in tasks}),
    }


def _describe_query(bound: BoundQuery, mined: Mined) -> Report:
    query = bound.query
    keys = join(", ", query.items.keys).text
    return {
        "relation": join(" ", filter(None, [query.relation.tables, query.relation.sample])).text,
        "target": query.target.kind,
        "items": (query.items.spelling or query.items.expression).text + (keys and f" PER {keys}"),
        "where": query.where.text or None,
        "having": spell_condition(without_floor(query.having)),
        "floor": spell_condition(floor_of(query.having)),
        "prunes": mined.prunes,
        "outer_filter": spell_condition(bound.outer),
        "group_by": bound.group_names,
        "groups": mined.groups,
    }


def _describe_segments(
    scan: Scan, numbers: list[int], threads: Threads
) -> tuple[int, list[Report]]:
    """How many elementary predicates occur, and the first of them. `numbers` are by request."""
    users: dict[Sql, list[int]] = {where: [] for where in scan.plan.wheres}
    for request, number in zip(scan.plan.requests, numbers, strict=True):
        users[request.where].append(number)
    by_where = list(users.values())
    count, predicates = scan.segments.predicates(_MOST_PREDICATE_TERMS // len(users), threads)
    return count, [
        {"predicate": predicate, "queries": sorted(user for at in wheres for user in by_where[at])}
        for predicate, wheres in predicates
    ]


def _lines(report: Report) -> Iterator[str]:
    yield f"Method: {report['method']} ({report['reason']})"
    yield f"Kernel: {report['kernel']}"
    if report.get("read_by"):
        yield (
            f"Cluster: {report['cluster']}, workers: {report['workers']:,}; "
            f"rows read by the {' and the '.join(report['read_by'])}; "
            f"{spell_bytes(report['bytes_moved'])} moved"
        )
    for number, query in enumerate(report["queries"]):
        parts = [query[name] or "∅" for name in ("relation", "items", "where", "having", "floor")]
        yield f"Query {number}: (R, a, Σ, Φ, β) = ({' '.join(', '.join(parts).split())})"
        if query["group_by"]:
            yield f"  {query['groups']:,} groups by {', '.join(query['group_by'])}"
        if query["outer_filter"]:
            yield f"  The query around it wants only {query['outer_filter']}"
        if query["prunes"]:
            yield f"  Φ prunes the search by {'; '.join(query['prunes'])}"
    for plan in report["plans"]:
        shares = [f"{plan[name]:,} {words}" for name, words in _SHARING.items() if plan[name]]
        if shares and plan["tasks"] > 1:
            yield f"Of {plan['tasks']:,} tasks: {', '.join(shares)}"
    yield f"Elementary predicates: {report['segment_count']:,}"
    shown = report["segments"][:_SEGMENTS_FOR_PEOPLE]
    for segment in shown:
        predicate = textwrap.shorten(segment["predicate"], 200, placeholder=" ...")
        yield f"  {predicate}  (queries {', '.join(map(str, segment['queries']))})"
    if len(shown) < report["segment_count"]:
        yield f"  and {report['segment_count'] - len(shown):,} more"
    if "scans" in report:
        yield from (
            f"{name.replace('_', ' ').capitalize()}: {report[name]:,}" for name in _COUNTERS
        )
        yield f"Reused: {report['reused']}"
        yield from (f"Event: {event} ({times:,}×)" for event, times in report["events"].items())
        yield f"Peak memory of the process: {spell_bytes(report['peak_memory_bytes'])}"
        yield "Time: " + ", ".join(
            f"{name} {value * 1000:,.1f} ms" for name, value in report["seconds"].items()
        )
