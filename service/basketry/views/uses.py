"""Which mining views a statement reads or would change, and the order in which views are mined."""

from collections.abc import Iterator, Mapping

from basketry.binding.analyzer import Analyzer
from basketry.errors import Error, Location
from basketry.language.script import Statement
from basketry.language.statements import inner_statement, read_head
from basketry.planning.dependencies import Dependencies, Name
from basketry.views.catalog import Catalog, MiningView


def live_views_in(statement: Statement, catalog: Catalog, analyzer: Analyzer) -> list[MiningView]:
    """Those that running it would read; not those that they read in turn."""
    if not _may_name(statement, catalog.view_words(materialized=False), analyzer):
        return []
    tokens = statement.tokens
    if not read_head(
        inner_statement(tokens) if tokens.starts_with("EXPLAIN") else tokens
    ).reads_rows:
        return []
    tables = analyzer.of_statement(tokens, statement.values).tables
    return [view for view in catalog.views() if not view.is_materialized and view.name in tables]


def refuse_changes(statement: Statement, catalog: Catalog, analyzer: Analyzer) -> None:
    """A materialized view would lose them at its next refresh."""
    if _may_name(statement, catalog.view_words(materialized=True), analyzer):
        for table in analyzer.of_statement(statement.tokens, statement.values).writes.changed:
            require_plain_table(table, catalog, statement.tokens.locate())


def require_plain_table(table: Name | None, catalog: Catalog, at: Location | None = None) -> None:
    if (view := catalog.view_named(table)) and view.is_materialized:
        raise Error(
            f"{view.name.name} is a materialized view, so only a refresh can change it.",
            at=at,
            hint="Change the tables that it reads, or copy it with CREATE TABLE ... AS.",
            sqlstate="42809",
        )


def views_among(found: Dependencies, catalog: Catalog) -> list[MiningView]:
    return [view for view in catalog.views() if view.name in found.tables]


def in_order(
    sources: Mapping[MiningView, set[MiningView]], unsure: set[MiningView]
) -> Iterator[list[MiningView]]:
    """Views that can be mined together, each after its sources.

    An `unsure` view may read others than those, or not all of them. It waits as long as it can.
    """
    waiting = dict(sources)
    while waiting:
        free = [view for view in waiting if waiting.keys().isdisjoint(waiting[view] - {view})]
        sure = [view for view in free if view not in unsure]
        ready = sure or (free or [view for view in waiting if view in unsure] or list(waiting))[:1]
        yield ready
        for view in ready:
            del waiting[view]


def _may_name(statement: Statement, names: list[set[str]], analyzer: Analyzer) -> bool:
    """This spares nearly all other statements a syntax tree."""
    if not names:
        return False
    words = analyzer.words_behind(statement.tokens.sql.text, statement.values)
    return any(map(words.issuperset, names))
