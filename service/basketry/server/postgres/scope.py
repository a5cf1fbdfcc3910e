"""The columns that an expression can see, with their types."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache

from basketry.errors import Error, Interrupted
from basketry.server.postgres.context import Column, Context
from basketry.server.postgres.expression import Expr
from basketry.server.postgres.sql_types import UNKNOWN, Type
from basketry.sqltext import Sql, compose, fold, quote_name, words_in

Columns = Callable[[], list[Column]]  # found only when needed, since DuckDB must bind their query


@dataclass(frozen=True)
class Source:
    """A table in a FROM clause, or a common table."""

    name: str  # folded
    columns: Columns
    primary_key: Callable[[], list[str]] = list  # only a table has one
    is_function: bool = False
    may_be_missing: bool = False  # it is on the far side of an outer join

    def type_of(self, name: str) -> Type | None:
        found = [each for each in self.columns() if fold(each.name) == fold(name)]
        return found[0].type.settled if found else None

    def stand_in(self) -> str:
        """A query with its columns."""
        listed = (
            f"NULL::{each.type.settled.name or 'INTEGER'} AS {quote_name(each.name)}"
            for each in self.columns()
        )
        return f"(SELECT {', '.join(listed)})"


@dataclass(frozen=True)
class Scope:
    outer: Scope | None = None
    sources: tuple[Source, ...] = ()
    common_tables: Mapping[str, Source] = field(default_factory=dict)
    aliases: Mapping[str, Expr] = field(default_factory=dict)  # of the select list so far

    def outwards(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer

    def common_table(self, name: str) -> Source | None:
        return next(filter(None, (each.common_tables.get(name) for each in self.outwards())), None)

    def type_of(self, parts: list[str]) -> Type | None:
        """None if it is no column: a field of a struct, a whole row, or a mistake."""
        *qualifiers, name = parts
        for scope in self.outwards():
            for source in scope.sources:
                is_meant = not qualifiers or fold(qualifiers[-1]) == source.name
                if is_meant and (found := source.type_of(name)):
                    return found
            if not qualifiers and (item := scope.aliases.get(fold(name))):
                return item.type.settled
        return None

    def source(self, name: str) -> Source | None:
        sources = (source for scope in self.outwards() for source in scope.sources)
        return next((each for each in sources if each.name == fold(name)), None)

    def has(self, name: str) -> bool:
        return self.type_of([name]) is not None

    def describe(self, query: Sql, context: Context) -> list[Column]:
        """The columns of a query that stands in this scope."""
        try:
            return context.columns(self._with_common_tables(query))
        except Interrupted:
            raise
        except Error:
            sources = [source for scope in self.outwards() for source in scope.sources]
            if not sources:
                raise
        for source in sources:  # it may be correlated
            around = f"{source.stand_in()} AS {quote_name(source.name or '_')}"
            query = compose("SELECT _inner.* FROM {}, LATERAL ({}) AS _inner", around, query)
        return context.columns(self._with_common_tables(query))

    def type_of_other(self, reference: Expr, context: Context) -> Type:
        try:
            return self.describe(Sql(f"SELECT {reference.sql}"), context)[0].type
        except Interrupted:
            raise
        except Error:
            return UNKNOWN

    def _with_common_tables(self, query: Sql) -> Sql:
        words = words_in(query.text)
        names = {name for scope in self.outwards() for name in scope.common_tables}
        used = filter(None, (self.common_table(name) for name in names if words_in(name) <= words))
        listed = ", ".join(f"{quote_name(each.name)} AS {each.stand_in()}" for each in used)
        return compose("WITH {} FROM ({})", listed, query) if listed else query


def renamed(columns: Columns, names: list[str]) -> Columns:
    @cache
    def found() -> list[Column]:
        given = columns()
        named = (each._replace(name=name) for each, name in zip(given, names, strict=False))
        return [*named, *given[len(names) :]]

    return found
