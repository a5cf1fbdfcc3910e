"""Lets a guest's query through only if all that it names is granted or known to be harmless."""

import re
from collections import Counter
from collections.abc import Callable, Container
from dataclasses import dataclass

from basketry.binding.namespace import split_name
from basketry.db.parser import require_parsable, walk
from basketry.engine.session import Session
from basketry.errors import Error, Forbidden, LimitExceeded, RowError
from basketry.language.clauses import cut_clauses
from basketry.language.commands import parse_setting_command
from basketry.language.head import parse_head
from basketry.language.spans import common_tables, find_mines
from basketry.language.statements import QUERIES, read_head
from basketry.language.syntax import Syntax, as_select, has_open_pivot, parse_statement
from basketry.language.tokens import Tokens, tokenize
from basketry.planning.dependencies import Name
from basketry.server.guests.barriers import with_barriers
from basketry.server.guests.functions import BASKETRYS_OWN, FUNCTIONS, TABLE_FUNCTIONS
from basketry.server.named_objects import Named, named_objects
from basketry.server.postgres.catalog import NO_RULES, CatalogNames
from basketry.server.postgres.catalog_names import catalog_name, with_catalog_names
from basketry.server.postgres.rules import has_rule
from basketry.server.postgres.rules.json import MEMBERS
from basketry.server.postgres.rules.patterns import QUANTIFIED
from basketry.sqltext import Sql, compose, fold

_SHOW_TABLES = "SELECT table_name AS name FROM information_schema.tables ORDER BY 1"
_SUGGESTION = re.compile(r"(?s)\s*Did you mean.*")


@dataclass
class GuestRights:
    session: Session
    catalog: CatalogNames
    granted: Callable[[], Container[Name]]
    has_read_views: bool = False  # ever, since a cursor's rows can fail much later

    def require_as_written(self, statement: Tokens) -> None:
        """Before its translation, which asks DuckDB about the tables that it names."""
        if query := _query_in(statement):
            self._views_read(query, _syntax(query), is_translated=False)

    def runnable(self, statement: Tokens) -> Tokens:
        """What DuckDB is about to get, after one more check. It decides alone, if need be."""
        if not (query := _query_in(statement)):
            return statement
        if not statement.starts_with("SET"):
            statement = query = with_catalog_names(
                query, self.session.namespace, self.catalog, True
            )
        syntax = _syntax(query)
        views = self._views_read(query, syntax, is_translated=True)
        if views and statement is not query:
            raise Forbidden("A guest's setting cannot read a view.", at=statement.locate())
        return with_barriers(query, syntax, views) if views else statement

    def _views_read(self, query: Tokens, syntax: Syntax, is_translated: bool) -> list[Named]:
        """The ordinary ones that DuckDB does not shield itself. It raises for all else."""
        views, granted = [], self.granted()
        for named in named_objects(syntax.tree):
            is_catalog = named.parts[0] == "_pg" if is_translated else self._is_catalog(named)
            if named.kind == "column" or is_catalog or named.parts == split_name(NO_RULES):
                continue
            if named.kind in ("table", "rules"):
                if self._is_open_view(self._granted_table(named, granted, syntax, query)):
                    views.append(named)
            elif not self._is_harmless(named, is_translated):
                what = "" if named.kind == "unknown" else f"{named.kind} "
                raise Forbidden(
                    f"There is no {what}{named.parts[-1]} that a guest may use.",
                    at=(named.written(syntax, query) or query).locate(),
                )
        return views

    def _is_catalog(self, named: Named) -> bool:
        """Or one of PostgreSQL's functions, which is judged by what it is translated to."""
        is_call = named.kind in ("function", "table function")
        is_known = has_rule(named.name) or named.name in (*MEMBERS, *QUANTIFIED.values())
        is_ruled = is_call and len(named.parts) == 1 and is_known
        return is_ruled or catalog_name(named, self.catalog, is_guest=True) is not None

    def _granted_table(
        self, named: Named, granted: Container[Name], syntax: Syntax, query: Tokens
    ) -> Name:
        """One that does not exist gets the same answer, so that names cannot be guessed."""
        namespace = self.session.namespace
        table = namespace.resolve("table", named.parts, namespace.search_path())
        if table is None or table not in granted:
            raise Forbidden(
                f"Permission denied: no table or view {'.'.join(named.parts)} was granted to you.",
                at=(named.written(syntax, query) or query).locate(),
                hint="A writer can run GRANT SELECT ON name TO user.",
            )
        return table

    def _is_open_view(self, table: Name) -> bool:
        namespace = self.session.namespace
        self.has_read_views |= table not in namespace.stored_tables()
        if (definition := namespace.definitions().views.get(table)) is None:
            return False
        describe = Sql(f"DESCRIBE {table.sql}")
        try:  # so that `for_guest` can tell a broken view from a mistake in the query
            namespace.remembered(
                describe.text, "names", lambda: self.session.database.rows_unless_unbound(describe)
            )
        except Error as error:
            error.message = f"In the view {table.name}: {error.message}"  # for the log alone
            raise
        return not definition.startswith("CREATE SECURE ")

    def _is_harmless(self, named: Named, is_translated: bool) -> bool:
        namespace = self.session.namespace
        path = namespace.search_path()
        if named.kind == "type":
            return namespace.resolve("type", named.parts, path) is None
        is_table = named.kind == "table function"
        if is_table and named.name in BASKETRYS_OWN:
            return len(named.parts) == 1
        # In PostgreSQL any function can stand for a table.
        is_listed = (named.name in TABLE_FUNCTIONS and is_table) or (
            named.name in FUNCTIONS and not (is_table and is_translated)
        )
        # A stored macro may have taken the name. The second is a method, as in name.lower().
        meanings = (
            namespace.resolve("function", at, path) for at in (named.parts, named.parts[-1:])
        )
        is_built_in = all(each.database == "system" for each in meanings if each)
        return named.kind != "unknown" and is_listed and is_built_in


def for_guest(error: Error, query: str, has_read_views: bool) -> Error:
    """Without DuckDB's suggestions, and without what lies behind a view."""
    if error.message.startswith("In the view "):
        return _from_view(error)
    location = error.location if error.location and error.location.text == query else None
    message = _SUGGESTION.sub("", error.message)
    if isinstance(error, RowError) and has_read_views:
        message = f"A value failed ({error.condition}). It is not shown, as a view may hide it."
    return Error(message, at=location, hint=error.hint, sqlstate=error.sqlstate)


def _from_view(error: Error) -> Error:
    if isinstance(error, LimitExceeded):
        message = "A granted view is past a limit of mining, such as mine_max_results."
        return Error(message, sqlstate=error.sqlstate)
    hint = "A writer who reads it will see why."
    return Error("A granted view cannot be read at present.", hint=hint, sqlstate="55000")


def _query_in(statement: Tokens) -> Tokens | None:
    """None for a command about a mining setting that computes nothing."""
    if command := parse_setting_command(statement):
        return tokenize(compose("SELECT ({})", command.value)) if command.value else None
    if statement.spelling() in (("show", "tables"), ("show", "all", "tables")):
        return tokenize(Sql(_SHOW_TABLES))
    if read_head(statement).verb not in QUERIES:
        raise Forbidden("A guest can only SELECT and MINE.", at=statement.locate())
    return statement


def _syntax(query: Tokens) -> Syntax:
    if not (syntax := parse_statement(query.sql.text)):
        for mine in find_mines(query):  # for the sake of their errors
            cut_clauses(parse_head(mine.after(1), {})[-1])
        require_parsable(as_select(query))
        raise Forbidden("A guest cannot run this query: it is too long, or of an unknown kind.")
    clauses = [node["cte_map"]["map"] for node in walk(syntax.tree) if node.get("cte_map")]
    names = Counter(fold(entry["key"]) for clause in clauses for entry in clause)
    # These two run apart from their statement. If they lost sight of a common table, its name would
    # mean a stored one.
    if names and find_mines(query) and names != Counter(each.name for each in common_tables(query)):
        raise Forbidden("Beside a MINE, a guest must write WITH name AS (query) plainly.")
    if names and has_open_pivot(query):
        hint = "List its values with IN (...), or write subqueries in place of WITH."
        raise Forbidden(
            "A guest cannot use WITH beside a PIVOT that finds its own values.", hint=hint
        )
    return syntax
