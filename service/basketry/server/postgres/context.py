"""What the translation of one statement may ask of its client's session, and what it has found."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from basketry.binding.analyzer import Analyzer
from basketry.binding.namespace import Namespace
from basketry.db.database import Database
from basketry.db.schema_changes import Listing
from basketry.errors import Error, Location
from basketry.language.tokens import Tokens
from basketry.planning.dependencies import Name, Trait
from basketry.server.postgres.catalog import CatalogNames
from basketry.server.postgres.declarations import declared_type
from basketry.server.postgres.expression import Expr
from basketry.server.postgres.sql_types import Type
from basketry.sqltext import Sql, quote_name

Ask = Callable[[str], list[tuple[Any, ...]]]  # runs the server's own query, as this client

_PRIMARY_KEY = """
    SELECT constraint_column_names FROM duckdb_constraints()
    WHERE constraint_type = 'PRIMARY KEY'"""
_ROUTINES = dict.fromkeys(("typinput", "typreceive", "typsend"), Type("UINTEGER", "regproc"))


class Column(NamedTuple):
    name: str
    type: Type
    literal: Expr | None = None  # the string or NULL that a query gives for it, still untyped
    default: str | None = None  # of a table's, as it is stored


class Asker(Protocol):
    """The client whose statement it is."""

    @property
    def catalog_names(self) -> CatalogNames: ...

    @property
    def namespace(self) -> Namespace: ...

    @property
    def database(self) -> Database: ...

    def ask(self, text: str) -> list[tuple[Any, ...]]: ...

    def describe(self, query: Sql) -> list[tuple[str, str, str | None]]:
        """The name, type and default of each column. A failure leaves the transaction alive."""

    def remembered[Answer](
        self, key: object, find: Callable[[], Answer], listing: Listing = "names"
    ) -> Answer:
        """Until that part of the schema, or the search path, may have changed."""

    def setting(self, name: str) -> str | None: ...

    def checked(self, statement: Tokens) -> Tokens:
        """By the guard."""

    def require_rights(self, statement: Tokens) -> None:
        """A guest's."""

    def evaluate(self, select: str) -> Any:
        """A query for one value, with parts that the client wrote."""

    def set_variable(self, name: str, value: str | None, is_local: bool) -> None: ...


@dataclass
class Context:
    client: Asker
    applies: bool  # the statement is about to run, so set_config takes effect
    is_stored: bool = False  # it defines a view, a macro or a table's column
    may_pad: bool = False  # it has met a type that is shown otherwise than it is held
    uses_catalog: bool = False
    is_repeatable: bool = True  # the same text would be translated alike, while the schema lasts
    parameters: dict[str, Type] = field(default_factory=dict)  # those that a rule has typed
    before: list[str] = field(default_factory=list)  # statements that must run around it
    after: list[str] = field(default_factory=list)

    def columns(self, query: Sql) -> list[Column]:
        """They are kept while the schema lasts, unless a file or a variable decides them."""
        if self.client.remembered(("is fixed", query.text), lambda: self._is_fixed(query)):
            return self.client.remembered(query.text, lambda: self._described(query))
        self.is_repeatable = False
        return self._described(query)

    def _is_fixed(self, query: Sql) -> bool:
        found = Analyzer(self.client.namespace).dependencies(query.text, {})
        return not found.has(Trait.FILES | Trait.UNKNOWN_TABLES | Trait.SESSION)

    def result_types(self, select: str) -> list[Type]:
        """Of one that reads no table."""
        key = select, self.client.namespace.search_path()
        found = self.client.remembered(key, lambda: self._described(Sql(select)), "functions")
        return [each.type for each in found]

    def table_columns(self, path: Sequence[str], at: Location | None) -> list[Column]:
        query = Sql(f"FROM {'.'.join(map(quote_name, path))}")
        try:
            if listed := path[0] == "_pg" and self.client.catalog_names.columns.get(
                tuple(path[1:])
            ):
                found = [Column(name, _ROUTINES.get(name) or Type(kind)) for name, kind in listed]
            elif "." in path[-1]:  # it may be a file
                found = self.columns(query)
            else:
                found = self.client.remembered(query.text, lambda: self._described(query))
        except Error as error:
            error.location = at
            raise
        self.may_pad |= any(each.type.is_shown_otherwise for each in found)
        return found

    def _described(self, query: Sql) -> list[Column]:
        return [
            Column(name, declared_type(kind, default), None, default)
            for name, kind, default in self.client.describe(query)
        ]

    def find_table(self, path: tuple[str, ...]) -> Name | None:
        """A table proper, not a view."""
        namespace = self.client.namespace
        found = namespace.resolve("table", path, namespace.search_path())
        return None if found in namespace.definitions().views else found

    def primary_key(self, path: tuple[str, ...]) -> list[str]:
        def listed() -> list[str]:
            query = Sql(f"{_PRIMARY_KEY} AND [database_name, schema_name, table_name] = $table")
            table = self.find_table(path) if path[0] != "_pg" else None
            rows = self.client.database.rows(query, {"table": list(table)}) if table else []
            return list(rows[0][0]) if rows else []

        return self.client.remembered(("primary key", path), listed)

    def setting(self, name: str) -> str | None:
        self.is_repeatable = False
        return self.client.setting(name)

    def value(self, expr: Expr) -> str | None:
        """As text, if it is constant and not NULL."""
        if expr["class"] == "CONSTANT":
            return expr.number or expr.string
        if not expr.is_constant:
            return None
        self.is_repeatable = False  # a cast may depend on the time zone
        value: str | None = self.client.evaluate(f"SELECT ({expr.sql})::VARCHAR")
        return value

    def has_public_schema(self) -> bool:
        return self.client.remembered("public", lambda: has_public_schema(self.client.ask))


def has_public_schema(ask: Ask) -> bool:
    return bool(ask("FROM duckdb_schemas() WHERE lower(schema_name) = 'public'"))
