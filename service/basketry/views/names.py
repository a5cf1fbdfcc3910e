"""Finds what a name in a statement about views stands for."""

from basketry.engine.session import Session
from basketry.errors import Error
from basketry.language.tokens import Tokens
from basketry.language.view_commands import (
    CreateView,
    name_parts,
)
from basketry.sqltext import Sql
from basketry.views.catalog import MiningView


def home_of(command: CreateView, session: Session) -> tuple[str, str]:
    """The database and schema that the view will be in."""
    qualifiers = [part.lower() for part in name_parts(command.name)[:-1]]
    here, own_schema = session.database.row(Sql("SELECT current_database(), current_schema()"), {})
    schemas = Sql("SELECT catalog_name, schema_name FROM information_schema.schemata")
    homes = (
        (database, schema)
        for database, schema in session.database.rows(schemas, {})
        if qualifiers in spellings(database, schema, here, own_schema)
    )
    return next(homes, (here, own_schema))


def spellings(database: str, schema: str, here: str, own_schema: str) -> list[list[str]]:
    """The qualifiers that may stand before the name of something in that schema."""
    return [
        [database.lower(), schema.lower()],
        *[[schema.lower()]] * (database == here),
        *[[database.lower()]] * (schema == "main"),
        *[[]] * ((database, schema) == (here, own_schema)),
    ]


def materialized_view(name: Tokens, session: Session) -> MiningView:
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


def kind_of(name: Tokens, session: Session) -> str | None:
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
        if qualifiers in spellings(database, schema, here, own_schema):
            return (database, schema, table), "view" if kind == "VIEW" else "table"
    return None, None
