"""Runs the statements about mining views. Each statement is one transaction."""

from contextlib import ExitStack
from uuid import uuid4

from basketry.engine.session import Session
from basketry.errors import Error, NotSupported
from basketry.language.script import Statement
from basketry.language.tokens import tokenize
from basketry.language.view_commands import (
    CreateView,
    DropView,
    Refresh,
    ViewCommand,
)
from basketry.sqltext import Sql, compose, quote_name
from basketry.views.catalog import MiningView
from basketry.views.live import view_body
from basketry.views.names import home_of, kind_of, materialized_view
from basketry.views.reach import Reach
from basketry.views.refresh import UNNAMED, Columns, columns_of, refresh, table_sql
lazy from basketry.engine.statement import MiningStatement


def run_view_command(command: ViewCommand, statement: Statement, session: Session) -> list[str]:
    """Returns the notices."""
    if statement.values:
        message = "A view cannot have parameters."
        raise NotSupported(
            message, at=statement.tokens.locate(), hint="Write the values into its query."
        )
    with session.database.snapshot():
        if isinstance(command, CreateView):
            return _create(command, session)
        if isinstance(command, Refresh):
            return refresh(_chosen(command, session), session)
        _drop(command, statement, session)
        return []


def _create(command: CreateView, session: Session) -> list[str]:
    database, view_id = session.database, uuid4().hex
    kind = kind_of(command.name, session)
    wanted = "materialized view" if command.is_materialized else "view"
    if kind and command.if_missing:
        return []
    if kind and not command.is_temporary and (kind != wanted or not command.replaces):
        hint = (
            "Write CREATE OR REPLACE."
            if kind == wanted
            else f"Drop the {kind} first, or choose another name."
        )
        raise Error(
            f"There already is a {kind} named {command.name.sql.text}.",
            at=command.name.locate(),
            hint=hint,
            sqlstate="42P07",
        )
    if command.is_materialized and command.is_temporary:
        raise NotSupported(
            "A materialized view cannot be temporary.", hint="Use CREATE TEMP TABLE ... AS."
        )
    with session.catalog.looking_from(*home_of(command, session)):
        columns = _columns(command, session)
    definition = command.query.sql
    if len(command.columns) > len(columns):
        raise Error(f"The query has only {len(columns)} columns to name.", at=command.name.locate())
    names = [*command.columns, *(name for name, _ in columns[len(command.columns) :])]
    # Any other name is the query's, and changes when its columns do.
    if fixed := names if UNNAMED in names else command.columns:
        definition = compose(
            "FROM ({}) AS named({})", definition, ", ".join(map(quote_name, fixed))
        )
    columns = [(name, kind) for name, (_, kind) in zip(names, columns, strict=True)]
    if command.is_materialized:
        database.run(table_sql(command.name.sql, view_id, columns), {})
    else:
        create = f"CREATE {'OR REPLACE' * command.replaces} {'TEMP' * command.is_temporary} VIEW"
        database.run(
            compose("{} {} AS {}", create, command.name.sql, view_body(view_id, columns)), {}
        )
    (view,) = (view for view in session.catalog.views() if view.id == view_id)
    session.catalog.add(view, definition.text)
    reach = Reach(session)
    if kind and not command.is_temporary and view in reach.through_live(view, reach.surely):
        raise Error(f"A {wanted} cannot read itself.", at=command.query.locate(), sqlstate="42P17")
    return refresh([view], session) if command.is_materialized else []


def _columns(command: CreateView, session: Session) -> Columns:
    with ExitStack() as cleanup:
        select = MiningStatement(session, tokenize(command.query.sql), {}, only_binds=True).resolve(
            cleanup
        )
        columns = columns_of(select, session)
        if not command.is_materialized:  # as it will be read, which a PIVOT without IN cannot be
            session.database.describe(Sql("FROM query($text)"), {"text": select.text})
        return columns


def _chosen(command: Refresh, session: Session) -> list[MiningView]:
    if command.names is None:
        (current,) = session.database.row(Sql("SELECT current_database()"), {})
        return [
            view
            for view in session.catalog.views()
            if view.is_materialized and view.database == current
        ]
    return list({materialized_view(name, session): None for name in command.names})


def _drop(command: DropView, statement: Statement, session: Session) -> None:
    before = session.catalog.views()
    for name in command.names:
        kind = kind_of(name, session)
        if command.is_materialized and (kind or not command.if_exists):
            session.database.run(Sql(f"DROP TABLE {materialized_view(name, session).sql_name}"), {})
        elif kind == "materialized view":
            hint = "Write DROP MATERIALIZED VIEW."
            raise Error(
                f"{name.sql.text} is a materialized view.",
                at=name.locate(),
                hint=hint,
                sqlstate="42809",
            )
    if not command.is_materialized:
        session.database.run(statement.tokens.sql, {})
    for database in {view.database for view in set(before) - set(session.catalog.views())}:
        session.catalog.tidy(database)
