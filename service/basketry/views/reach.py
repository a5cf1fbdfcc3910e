"""Which mining views a query may read, directly or through ordinary views and macros."""

from collections.abc import Callable, Iterable
from functools import cached_property

from basketry.engine.session import Session
from basketry.language.tables import computes_names, table_names, table_references
from basketry.language.tokens import Tokens, tokenize
from basketry.sqltext import Sql
from basketry.views.catalog import MiningView
from basketry.views.names import spellings


class Reach:
    """Finds the mining views that a query reads, by name: finding too many only costs time."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._definitions: dict[MiningView, Tokens] = {}

    def named_in(self, query: Tokens, values: Iterable[object] = ()) -> list[MiningView]:
        """It does not look into the mining views that it finds."""
        views = self._session.catalog.views()
        if not views:
            return []
        names = table_names(query) | {value.lower() for value in values if isinstance(value, str)}
        unread = self._ordinary
        while reached := [text for name, text in unread if name in names]:
            unread = [(name, text) for name, text in unread if name not in names]
            names = names.union(*(table_names(tokenize(Sql(text))) for text in reached))
        return [view for view in views if view.name.lower() in names]

    def views(self, view: MiningView) -> list[MiningView]:
        """Those that it may read. A computed name may be that of any materialized one."""
        query = self.definition(view)
        stored = (other for other in self._session.catalog.views() if other.is_materialized)
        return [*self.named_in(query), *(stored if computes_names(query) else ())]

    def surely(self, view: MiningView) -> list[MiningView]:
        """Those that stand where a table does, also in the ordinary views and macros there."""
        references, unread = table_references(self.definition(view)), self._ordinary
        while reached := [
            each for each in unread if each[0] in {parts[-1] for parts in references}
        ]:
            unread = [each for each in unread if each not in reached]
            references = references.union(
                *(table_references(tokenize(Sql(text))) for _, text in reached)
            )
        return [
            other
            for other in self._session.catalog.views()
            for qualifiers in spellings(other.database, other.schema, view.database, view.schema)
            if (*qualifiers, other.name.lower()) in references
        ]

    def through_live(
        self, view: MiningView, sources: Callable[[MiningView], list[MiningView]]
    ) -> set[MiningView]:
        """Its sources, and those of the live ones among them."""
        found: set[MiningView] = set()
        pending = sources(view)
        while pending:
            source = pending.pop()
            if source not in found and not source.is_materialized:
                pending += sources(source)
            found.add(source)
        return found

    def definition(self, view: MiningView) -> Tokens:
        if view not in self._definitions:
            self._definitions[view] = tokenize(Sql.written(self._session.catalog.definition(view)))
        return self._definitions[view]

    @cached_property
    def _ordinary(self) -> list[tuple[str, str]]:
        return [(name.lower(), text) for name, text in self._session.database.definitions() if text]
