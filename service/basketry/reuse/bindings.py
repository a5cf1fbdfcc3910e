"""Keeps what binding found out about a MINE. With its result kept, that is most of the time."""

import time
from dataclasses import replace

from basketry.binding.analyzer import Analyzer
from basketry.binding.binder import bind, constants_of
from basketry.binding.columns import Known
from basketry.binding.common_tables import ReadyMine
from basketry.binding.outer_filters import OuterFilter
from basketry.binding.pushdown import Pushdown
from basketry.db.database import Database
from basketry.planning.bound_query import BoundQuery
from basketry.reuse.shelf import Shelf
from basketry.sqltext import under_with_clauses


def bind_once(
    mine: ReadyMine,
    outer: OuterFilter,
    known: Known | None,
    database: Database,
    analyzer: Analyzer,
    shelf: Shelf,
) -> BoundQuery:
    text, values = under_with_clauses(mine.with_clauses, mine.tokens.sql), shelf.values
    # A binding points into its statement for errors, so only that same statement can use it.
    subject = text, text.runs, known is None
    key = shelf.key(subject, analyzer.dependencies(text.text, values)) if shelf.cache else None
    if (bound := shelf.get(key)) is None:
        start, bound = time.perf_counter(), bind(mine, database, analyzer, values, known)
        size = sum(map(len, {run.origin.text for run in text.runs if run.origin}))
        shelf.put(key, bound, size, time.perf_counter() - start)
    pushdown = Pushdown(bound, database, constants_of(mine, database, analyzer, values))
    pushed: BoundQuery = replace(bound, outer=pushdown.condition(outer))
    return pushed
