"""Which mining views a query may read, directly or through ordinary views and macros."""

from collections.abc import Iterable
from functools import cached_property

from basketry.catalog.store import MiningView
from basketry.language.tokens import Tokens, tokenize
from basketry.language.view_commands import table_names
from basketry.session import Session
from basketry.sqltext import Sql


class Reach:
    """This goes by names, so it may find too many. That costs time, and nothing else."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def views(self, query: Tokens, values: Iterable[object] = ()) -> list[MiningView]:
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

    def definition(self, view: MiningView) -> Tokens:
        return tokenize(Sql.written(self._session.catalog.definition(view)))

    @cached_property
    def _ordinary(self) -> list[tuple[str, str]]:
        return [(name.lower(), text) for name, text in self._session.database.definitions() if text]
