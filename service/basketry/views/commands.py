"""Creates, refreshes and drops mining views. Each statement is one transaction."""

from collections.abc import Sequence
from contextlib import ExitStack
from itertools import groupby
from uuid import uuid4

from basketry.catalog.names import MARK
from basketry.catalog.store import MiningView
from basketry.errors import Error, NotSupported
from basketry.language.script import Statement
from basketry.language.tokens import Tokens, tokenize
from basketry.language.view_commands import (
    CreateView,
    DropView,
    Refresh,
    ViewCommand,
    name_parts,
    table_names,
)
from basketry.session import Session
from basketry.sqltext import Sql, compose, quote_name
from basketry.views.live import LiveViews, in_levels, live_views, prepare, view_body
from basketry.views.reach import Reach

Columns = list[tuple[str, str]]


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
            return _refresh(_chosen(command, session), session)
        _drop(command, statement, session)
        return []


def _create(command: CreateView, session: Session) -> list[str]:
    database, view_id = session.database, uuid4().hex
    kind = _kind_of(command.name, session)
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
    with session.catalog.looking_from(*_home(command, session)):
        columns = _columns(command.query, session)
    if len(command.columns) > len(columns):
        raise Error(f"The query has only {len(columns)} columns to name.", at=command.name.locate())
    columns[: len(command.columns)] = [
        (name, kind) for name, (_, kind) in zip(command.columns, columns, strict=False)
    ]
    if command.is_materialized:
        database.run(_table_sql(command.name.sql, view_id, columns), {})
    else:
        create = f"CREATE {'OR REPLACE' * command.replaces} {'TEMP' * command.is_temporary} VIEW"
        names = ", ".join(quote_name(name) for name, _ in columns)
        database.run(
            compose(
                "{} {} ({}) AS {}", create, command.name.sql, names, view_body(view_id, columns)
            ),
            {},
        )
    (view,) = (view for view in session.catalog.views() if view.id == view_id)
    session.catalog.add(view, command.query.sql.text)
    if kind and not command.is_temporary and _reads_itself(command):
        raise Error(f"A {wanted} cannot read itself.", at=command.query.locate(), sqlstate="42P17")
    return _refresh([view], session) if command.is_materialized else []


def _home(command: CreateView, session: Session) -> tuple[str, str]:
    """The database and schema that the view will be in."""
    qualifiers = [part.lower() for part in name_parts(command.name)[:-1]]
    here, own_schema = session.database.row(Sql("SELECT current_database(), current_schema()"), {})
    schemas = Sql("SELECT catalog_name, schema_name FROM information_schema.schemata")
    homes = (
        (database, schema)
        for database, schema in session.database.rows(schemas, {})
        if qualifiers in _spellings(database, schema, here, own_schema)
    )
    return next(homes, (here, own_schema))


def _spellings(database: str, schema: str, here: str, own_schema: str) -> list[list[str]]:
    """The qualifiers that may stand before the name of something in that schema."""
    return [
        [database.lower(), schema.lower()],
        *[[schema.lower()]] * (database == here),
        *[[database.lower()]] * (schema == "main"),
        *[[]] * ((database, schema) == (here, own_schema)),
    ]


def _reads_itself(command: CreateView) -> bool:
    query, name = command.query, name_parts(command.name)[-1].lower()
    uses = [index for index in query.indices() if (query.name(index) or "").lower() == name]
    is_common_table = any(query.has(index + 1, "AS", "(") for index in uses)
    return not is_common_table and any(query.key(index - 1) in ("FROM", "JOIN") for index in uses)


def _columns(query: Tokens, session: Session) -> Columns:
    from basketry.running.statement import MiningStatement

    with ExitStack() as cleanup:
        select = MiningStatement(session, tokenize(query.sql), {}, only_binds=True).resolve(cleanup)
        return _describe(select, session)


def _describe(select: Sql, session: Session) -> Columns:
    described = session.database.describe(select, {})
    return [
        ("mine" if "AS mine" in name else name, str(kind).replace('"NULL"', "INTEGER"))
        for name, kind in described
    ]


def _table_sql(name: Sql, view_id: str, columns: Columns) -> Sql:
    """The mark is a constraint, which stays through renames and comments, and is not copied."""
    listed = ", ".join(f"{quote_name(column)} {kind}" for column, kind in columns)
    return compose(
        "CREATE OR REPLACE TABLE {} ({}, CHECK ('{}' IS NOT NULL))", name, listed, MARK + view_id
    )


def _chosen(command: Refresh, session: Session) -> list[MiningView]:
    if command.names is None:
        (current,) = session.database.row(Sql("SELECT current_database()"), {})
        return [
            view
            for view in session.catalog.views()
            if view.is_materialized and view.database == current
        ]
    return list({_materialized(name, session): None for name in command.names})


def _refresh(views: Sequence[MiningView], session: Session) -> list[str]:
    reach, notices = Reach(session), []
    queries = {view: reach.definition(view) for view in views}
    _refuse_hidden_tables(queries, session)
    for level in in_levels(
        {view: _sources(query, reach) - {view} for view, query in queries.items()}
    ):
        read = [other for view in level for other in reach.views(queries[view])]
        with live_views(session, list(dict.fromkeys(read))) as live:
            for place, grouped in groupby(level, key=lambda view: (view.database, view.schema)):
                with session.catalog.looking_from(*place):
                    notices += _store_all({view: queries[view] for view in grouped}, live, session)
    return notices


def _refuse_hidden_tables(queries: dict[MiningView, Tokens], session: Session) -> None:
    """A temporary table is found before a stored one, and its rows would be kept for everyone."""
    hiding = Sql(
        "SELECT lower(table_name) AS name FROM information_schema.tables "
        "GROUP BY name HAVING count(DISTINCT table_catalog = 'temp') = 2"
    )
    hidden = {name for (name,) in session.database.rows(hiding, {})}
    for view, query in queries.items():
        if names := hidden & table_names(query):
            raise Error(
                f"The view {view.name} reads {min(names)}, which a temporary table hides.",
                hint="Drop or rename the temporary one.",
                sqlstate="42P09",
            )


def _sources(query: Tokens, reach: Reach) -> set[MiningView]:
    """The mining views that it reads, also by way of live ones."""
    found: set[MiningView] = set()
    pending = reach.views(query)
    while pending:
        view = pending.pop()
        if view not in found and not view.is_materialized:
            pending += reach.views(reach.definition(view))
        found.add(view)
    return found


def _store_all(queries: dict[MiningView, Tokens], live: LiveViews, session: Session) -> list[str]:
    notices = []
    for view, run in zip(queries, prepare(list(queries.values()), session), strict=True):
        with ExitStack() as cleanup, live.naming(view):
            _store(view, run.resolve(cleanup), session)
        notices += run.notices
    return notices


def _store(view: MiningView, select: Sql, session: Session) -> None:
    database, name = session.database, Sql(view.sql_name)
    stored, fresh = _describe(compose("FROM {}", name), session), _describe(select, session)
    if [kind for _, kind in stored] == [kind for _, kind in fresh]:
        database.run(compose("DELETE FROM {}", name), {})  # which keeps its indexes and comments
    else:
        renamed = [(old, kind) for (old, _), (_, kind) in zip(stored, fresh, strict=False)]
        database.run(_table_sql(name, view.id, renamed if len(stored) == len(fresh) else fresh), {})
    database.run(compose("INSERT INTO {} FROM ({})", name, select), {})
    session.catalog.note_refresh(view)


def _drop(command: DropView, statement: Statement, session: Session) -> None:
    before = session.catalog.views()
    for name in command.names:
        kind = _kind_of(name, session)
        if command.is_materialized and (kind or not command.if_exists):
            session.database.run(Sql(f"DROP TABLE {_materialized(name, session).sql_name}"), {})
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


def _materialized(name: Tokens, session: Session) -> MiningView:
    place, kind = _find(name, session)
    view = _view_at(place, session)
    if view is None or not view.is_materialized:
        message = (
            f"{name.sql.text} is a {kind}, not a materialized view."
            if kind
            else f"There is no materialized view {name.sql.text}."
        )
        hint = "A live view is never stale." if view else None
        raise Error(message, at=name.locate(), hint=hint, sqlstate="42809" if kind else "42P01")
    return view


def _kind_of(name: Tokens, session: Session) -> str | None:
    place, kind = _find(name, session)
    return "materialized view" if kind == "table" and _view_at(place, session) else kind


def _view_at(place: tuple[str, ...] | None, session: Session) -> MiningView | None:
    views = session.catalog.views()
    return next((view for view in views if (view.database, view.schema, view.name) == place), None)


def _find(name: Tokens, session: Session) -> tuple[tuple[str, ...] | None, str | None]:
    """The table or view of this name in the current schema, or in the one that the name gives."""
    *qualifiers, last = (part.lower() for part in name_parts(name))
    query = Sql(
        "SELECT table_catalog, table_schema, table_name, table_type, current_database(), "
        "current_schema() "
        "FROM information_schema.tables WHERE lower(table_name) = $name"
    )
    for database, schema, table, kind, here, own_schema in session.database.rows(
        query, {"name": last}
    ):
        if qualifiers in _spellings(database, schema, here, own_schema):
            return (database, schema, table), "view" if kind == "VIEW" else "table"
    return None, None
