"""Runs CREATE, REFRESH, ALTER and DROP of mining views. Each statement is one transaction."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from uuid import uuid4

from basketry.binding.namespace import TEMPORARY
from basketry.db.indexes import around_renaming
from basketry.engine.live_views import live_views, mine_views, naming, query_of, unsure_of
from basketry.engine.session import Session
from basketry.errors import Error, NotSupported
from basketry.language.script import Statement
from basketry.language.statements import name_parts
from basketry.language.tokens import Tokens
from basketry.language.view_commands import CreateView, DropView, Refresh, Rename, ViewCommand
from basketry.planning.dependencies import Name, Trait
from basketry.sqltext import Sql, quote_name
from basketry.views.catalog import MiningView
from basketry.views.definitions import ViewQuery, define, prepare_query
from basketry.views.stored_forms import (
    UNNAMED,
    Columns,
    columns_of,
    fill_table,
    live_body,
    table_sql,
)
from basketry.views.uses import in_order, views_among
lazy from basketry.engine.statement import MiningStatement


def run_view_command(command: ViewCommand, statement: Statement, session: Session) -> list[str]:
    """Returns the notices."""
    if statement.values:
        hint = "Write the values into its query."
        raise NotSupported(
            "A view cannot have parameters.", at=statement.tokens.locate(), hint=hint
        )
    with session.database.turns(refreshed_ids(command, session)), session.database.snapshot():
        if isinstance(command, CreateView):
            return _create(command, session)
        if isinstance(command, Refresh):
            return _refresh(_chosen(command, session), session)
        if isinstance(command, Rename):
            _rename(command, session)
        else:
            _drop(command, statement, session)
        return []


def refreshed_ids(command: ViewCommand, session: Session) -> list[str]:
    """Two refreshes of one view must take turns, or the later one would fail."""
    if not isinstance(command, Refresh):
        return []
    session.namespace.forget("names", "views")
    return [view.id for view in _chosen(command, session)]


def _create(command: CreateView, session: Session) -> list[str]:
    if command.is_materialized and command.is_temporary:
        hint = "Use CREATE TEMP TABLE ... AS."
        raise NotSupported("A materialized view cannot be temporary.", hint=hint)
    namespace, parts, view_id = session.namespace, name_parts(command.name), uuid4().hex
    home = TEMPORARY if command.is_temporary else namespace.home_of(parts)
    if home is None:
        message = f"There is no schema {'.'.join(parts[:-1])}."
        raise Error(message, at=command.name.locate(), sqlstate="3F000")
    name = Name(home.database, home.schema, parts[-1])
    existing = namespace.resolve("table", name, (home,))
    if existing and command.if_missing:
        return []
    if existing:
        _require_replaceable(_kind_of(existing, session), command)
    definition, notices = define(command.query.sql.text, home, session.analyzer)
    query = prepare_query(name, definition, session.analyzer, command.query.sql)
    columns = _columns(query, command.is_materialized, session)
    if len(command.columns) > len(columns):
        raise Error(f"The query has only {len(columns)} columns to name.", at=command.name.locate())
    names = [*command.columns, *(column for column, _ in columns[len(command.columns) :])]
    # Any other name is the query's, and changes when its columns do.
    if fixed := names if UNNAMED in names else command.columns:
        text = f"FROM ({definition.text}) AS named({', '.join(map(quote_name, fixed))})"
        definition = replace(definition, text=text)
    columns = [(column, kind) for column, (_, kind) in zip(names, columns, strict=True)]
    if command.is_materialized:
        session.database.run(table_sql(Sql(name.sql), view_id, columns), {})
    else:
        create = "CREATE OR REPLACE TEMP VIEW" if home == TEMPORARY else "CREATE OR REPLACE VIEW"
        session.database.run(Sql(f"{create} {name.sql} AS {live_body(view_id, columns)}"), {})
    view = session.catalog.add(view_id, definition)
    if existing and view in _sources(view, {}, session, only_sure=True):
        kind = _kind_of(view.name, session)
        raise Error(f"A {kind} cannot read itself.", at=command.query.locate(), sqlstate="42P17")
    return notices + _refresh([view], session) if command.is_materialized else notices


def _require_replaceable(kind: str, command: CreateView) -> None:
    is_alike = kind == ("materialized view" if command.is_materialized else "view")
    if not (is_alike and command.replaces):
        hint = f"Drop the {kind} first, or choose another name."
        raise Error(
            f"There already is a {kind} named {command.name.sql.text}.",
            at=command.name.locate(),
            hint="Write CREATE OR REPLACE." if is_alike else hint,
            sqlstate="42P07",
        )


def _columns(query: ViewQuery, is_materialized: bool, session: Session) -> Columns:
    with session.namespace.searching(query.path), ExitStack() as cleanup:
        select = MiningStatement(session, query.tokens, {}, only_binds=True).resolve(cleanup)
        columns = columns_of(select, session.database, query)
        if not is_materialized:  # as it will be read, which a PIVOT without IN cannot be
            session.database.describe(Sql("FROM query($text)"), {"text": select.text})
        return columns


def _refresh(views: Sequence[MiningView], session: Session) -> list[str]:
    """Each after those that it reads."""
    queries: dict[MiningView, ViewQuery] = {}
    sources = {view: _sources(view, queries, session) for view in views}
    unsure, notices = unsure_of(queries), []
    for ready in in_order(sources, {view for view in views if unsure & {view, *sources[view]}}):
        read = [
            each
            for view in ready
            for each in views_among(queries[view].dependencies, session.catalog)
        ]
        chosen = {view: queries[view] for view in ready}
        with live_views(session, read), closing(mine_views(chosen, session)) as runs:
            for view, run in runs:
                with ExitStack() as cleanup, naming(view):
                    fill_table(view, run.resolve(cleanup), queries[view], session.database)
                    session.catalog.note_refresh(view)
                notices += run.notices
    return notices


def _sources(
    view: MiningView,
    queries: dict[MiningView, ViewQuery],
    session: Session,
    only_sure: bool = False,
) -> set[MiningView]:
    """The views that it reads, also through live ones. It adds their queries to `queries`."""
    found: set[MiningView] = set()
    pending = [view]
    for reader in pending:
        if reader not in queries:
            queries[reader] = query_of(reader, session)
        dependencies = queries[reader].dependencies
        if not (only_sure and dependencies.has(Trait.UNKNOWN_TABLES)):
            new = set(views_among(dependencies, session.catalog)) - found
            found |= new
            pending += (source for source in new if not source.is_materialized)
    return found


def _chosen(command: Refresh, session: Session) -> list[MiningView]:
    if command.names is not None:
        return list({_materialized_view(name, session): None for name in command.names})
    (current,) = session.database.row(Sql("SELECT current_database()"), {})
    views = session.catalog.views()
    return [view for view in views if view.is_materialized and view.name.database == current]


def _rename(command: Rename, session: Session) -> None:
    if not command.if_exists or _find(command.name, session, temporary=False):
        view = _materialized_view(command.name, session)
        (new_name,) = name_parts(command.new_name)
        drops, creates = around_renaming(session.database, view.name, new_name)
        rename = f"ALTER TABLE {view.name.sql} RENAME TO {quote_name(new_name)}"
        for statement in (*drops, rename, *creates):
            session.database.run(Sql(statement), {})


def _drop(command: DropView, statement: Statement, session: Session) -> None:
    before = session.catalog.views()
    for name in command.names:
        found = _find(name, session, temporary=not command.is_materialized)
        if command.is_materialized and (found or not command.if_exists):
            session.database.run(
                Sql(f"DROP TABLE {_materialized_view(name, session).name.sql}"), {}
            )
        elif found and _kind_of(found, session) == "materialized view":
            message, hint = (
                f"{name.sql.text} is a materialized view.",
                "Write DROP MATERIALIZED VIEW.",
            )
            raise Error(message, at=name.locate(), hint=hint, sqlstate="42809")
    if not command.is_materialized:
        session.database.run(statement.tokens.sql, {})
    for database in {view.name.database for view in set(before) - set(session.catalog.views())}:
        session.catalog.tidy(database)


def _materialized_view(name: Tokens, session: Session) -> MiningView:
    found = _find(name, session, temporary=False)
    if (view := session.catalog.view_named(found)) and view.is_materialized:
        return view
    if not found:
        message = f"There is no materialized view {name.sql.text}."
        raise Error(message, at=name.locate(), sqlstate="42P01")
    message = f"{name.sql.text} is a {_kind_of(found, session)}, not a materialized view."
    hint = "A live view is never stale." if view else None
    raise Error(message, at=name.locate(), hint=hint, sqlstate="42809")


def _find(name: Tokens, session: Session, temporary: bool) -> Name | None:
    namespace = session.namespace
    return namespace.resolve("table", name_parts(name), namespace.search_path(), temporary)


def _kind_of(name: Name, session: Session) -> str:
    if view := session.catalog.view_named(name):
        return "materialized view" if view.is_materialized else "view"
    listed = "FROM duckdb_tables() WHERE [database_name, schema_name, table_name] = $name"
    return "table" if session.database.rows(Sql(listed), {"name": list(name)}) else "view"
