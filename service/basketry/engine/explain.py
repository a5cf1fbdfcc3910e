"""EXPLAIN of a statement with MINEs: the batch as JSON, or as text for people."""

import json
import textwrap
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

lazy import psutil

from basketry.binding.columns import BoundQuery
from basketry.db.database import Values
from basketry.db.rows import Rows
from basketry.engine.session import Session
from basketry.engine.statement import MiningStatement
from basketry.execution.profile import Profile
from basketry.language.commands import Explain
from basketry.language.result_sql import spell_condition
from basketry.language.script import Statement
from basketry.planning.bounds import UNBOUNDED, find_bounds, floor_of, without_floor
from basketry.query import ItemTest, leaves
from basketry.settings import Settings, spell_bytes
from basketry.sqltext import Sql, join

Report = dict[str, Any]

_COUNTERS = (
    "scans partitions candidates source_rows baskets_read searches shared_searches "
    "level_wise_fallbacks scratch_bytes"
).split()
_SEGMENTS_FOR_PEOPLE = 40
_SAMPLING_SECONDS = 0.002


def explain(command: Explain, values: Values, session: Session) -> tuple[Rows | None, list[str]]:
    statement = MiningStatement.of(Statement(command.statement, values), session)
    start = time.perf_counter()
    with _memory_samples() as memory:
        statement.run(explains=True, plan_only=not command.analyze)
    seconds = time.perf_counter() - start
    report = _plan(statement.rounds, session.prepare_to_mine())
    if len(statement.rounds) > 1:
        for entry in report["queries"] + report["segments"]:
            texts = {name: text for name, text in entry.items() if isinstance(text, str)}
            entry.update({name: statement.as_written(text) for name, text in texts.items()})
    profiles = [profile for _, profile in statement.rounds]
    if address := session.settings.mine_cluster:
        report["cluster"] = address
        report["workers"] = max((profile.workers for profile in profiles), default=0)
        report["read_by"] = sorted({reader for profile in profiles for reader in profile.readers})
        report["bytes_moved"] = sum(profile.bytes_moved for profile in profiles)
    if command.analyze:
        report |= {name: sum(getattr(profile, name) for profile in profiles) for name in _COUNTERS}
        phases: Counter[str] = Counter()
        for profile in profiles:
            phases.update(profile.seconds)
        report["peak_memory_bytes"] = max(memory)
        report["seconds"] = {**phases, "other": seconds - sum(phases.values()), "total": seconds}
    text = json.dumps(report, ensure_ascii=False) if command.as_json else "\n".join(_lines(report))
    select = Sql("SELECT 'mining_plan' AS explain_key, $plan AS explain_value")
    return session.database.run(select, {"plan": text}), statement.notices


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


def _plan(rounds: list[tuple[list[BoundQuery], Profile]], settings: Settings) -> Report:
    places = [
        (number, at) for number, (queries, _) in enumerate(rounds) for at in range(len(queries))
    ]

    def offset(place: tuple[int, int]) -> int:
        location = rounds[place[0]][0][place[1]].query.text.locate()
        return location.offset if location else 0

    numbers = {place: number for number, place in enumerate(sorted(places, key=offset))}
    profiles = [profile for _, profile in rounds]
    method, reason = _method(profiles, settings)
    return {
        "method": method,
        "reason": reason,
        "kernel": settings.mine_kernel,
        "queries": [
            _tuple(rounds[number][0][at], profiles[number].groups[at]) for number, at in numbers
        ],
        "segment_count": sum(profile.segment_count for profile in profiles),
        "segments": [
            {"predicate": predicate, "queries": sorted(numbers[number, at] for at in users)}
            for number, profile in enumerate(profiles)
            for predicate, users in profile.segments
        ],
    }


def _method(profiles: list[Profile], settings: Settings) -> tuple[str, str]:
    partitions = max((profile.most_partitions for profile in profiles), default=0)
    needed = spell_bytes(2 * max((profile.mining_bytes for profile in profiles), default=0))
    limits = f"mine_memory is {settings.mine_memory}"
    if settings.mine_partition_baskets:
        limits += f" and mine_partition_baskets is {settings.mine_partition_baskets:,}"
    if settings.mine_cluster:
        limits += ", on a cluster"
    facts = (
        f"{sum(profile.baskets for profile in profiles):,} baskets need about {needed}; {limits}, "
        f"so they {f'make {partitions:,} partitions' if partitions > 1 else 'fit at once'}"
    )
    if settings.mine_method != "auto":
        return settings.mine_method, f"set by mine_method; {facts}"
    if small := max((profile.small_partitions for profile in profiles), default=0):
        return "pmm_plus", f"{facts}, but {small:,} small partitions promise to be quicker"
    return "pmm_plus" if partitions > 1 else "single_scan", facts


def _tuple(bound: BoundQuery, groups: int) -> Report:
    query, bounds = bound.query, find_bounds(bound.query.having, 0)
    keys = join(", ", query.items.keys).text
    prunes = [f"size >= {bounds.min_size}"] * (bounds.min_size > 1)
    prunes += [f"size <= {bounds.max_size}"] * (bounds.max_size < UNBOUNDED)
    prunes += [
        leaf.sql.text
        for leaf in leaves(query.having)
        if isinstance(leaf, ItemTest) and (leaf.side == "itemset" or not leaf.negated)
    ]
    prunes += (
        [f"the top {query.ranking.rows:,} by {query.ranking.measure}"] if query.ranking else []
    )
    return {
        "relation": join(" ", filter(None, [query.relation.tables, query.relation.sample])).text,
        "target": query.target.kind,
        "items": (query.items.spelling or query.items.expression).text + (keys and f" PER {keys}"),
        "where": query.where.text or None,
        "having": spell_condition(without_floor(query.having)),
        "floor": spell_condition(floor_of(query.having)),
        "prunes": prunes,
        "group_by": bound.group_names,
        "groups": groups,
    }


def _lines(report: Report) -> Iterator[str]:
    yield f"Method: {report['method']} ({report['reason']})"
    yield f"Kernel: {report['kernel']}"
    if "cluster" in report:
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
        if query["prunes"]:
            yield f"  Φ prunes the search by {'; '.join(query['prunes'])}"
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
        yield f"Peak memory of the process: {spell_bytes(report['peak_memory_bytes'])}"
        yield "Time: " + ", ".join(
            f"{name} {value * 1000:,.1f} ms" for name, value in report["seconds"].items()
        )
