"""Reads and writes the catalog with plain SQL, inside the caller's transaction."""

from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path

from basketry.binding.namespace import Namespace
from basketry.db.database import Database
from basketry.db.marks import MARK_PATTERN, SCHEMA
from basketry.errors import Error
from basketry.planning.dependencies import Name, Place
from basketry.sqltext import Sql, quote_name, words_in
from basketry.views.definitions import Definition
lazy from basketry.views.catalog_upgrade import upgrade_sql  # Alembic is slow to import

MIGRATIONS = Path(str(files("basketry.migrations")))
# In the records of loads and of grants, one table's rows.
OF_TABLE = "table_schema = $schema AND table_name = $table"

_MARKED = f"""
    SELECT regexp_extract(sql, '{MARK_PATTERN}', 1) AS id, false,
           database_name, schema_name, view_name
    FROM duckdb_views() WHERE NOT internal AND id <> ''
    UNION ALL
    SELECT regexp_extract(sql, '{MARK_PATTERN}', 1) AS id, true,
           database_name, schema_name, table_name
    FROM duckdb_tables() WHERE id <> ''
    ORDER BY 3, 4, 5"""


@dataclass(frozen=True)
class MiningView:
    id: str
    is_materialized: bool
    name: Name


@dataclass
class Catalog:
    database: Database
    namespace: Namespace
    _temporary: dict[str, Definition] = field(default_factory=dict)  # of TEMP views, by id

    def views(self) -> list[MiningView]:
        """Of all attached databases."""

        def read() -> list[MiningView]:
            rows = self.database.rows(Sql(_MARKED), {})
            return [MiningView(view_id, is_table, Name(*name)) for view_id, is_table, *name in rows]

        return self.namespace.remembered("mining views", "names", read)

    def view_named(self, name: Name | None) -> MiningView | None:
        return next((view for view in self.views() if view.name == name), None)

    def view_words(self, materialized: bool) -> list[set[str]]:
        """Of each one's name. It may list a dropped one, so that new tables need not renew it."""

        def read() -> list[set[str]]:
            views = (view for view in self.views() if view.is_materialized == materialized)
            return [words_in(view.name.name) for view in views]

        return self.namespace.remembered(f"words of views {materialized}", "views", read)

    def definition(self, view: MiningView) -> Definition:
        """From any format, so that a database can be read without being written."""
        database = view.name.database
        if view.id in self._temporary:
            return self._temporary[view.id]
        if database != "temp" and self._revision(database):
            query = (
                f"SELECT COLUMNS('^(definition|bindings)$') FROM {_table(database)} WHERE id = $id"
            )
            for text, *bindings in self.database.rows(Sql(query), {"id": view.id}):
                return Definition.read(text, bindings[0] if bindings else None, database)
        message = "Its definition is missing from the catalog."
        raise Error(message, hint="Create the view again.", sqlstate="42P01")

    def add(self, view_id: str, definition: Definition) -> MiningView:
        """For the object that has just been made with this id."""
        self.database.changes.note("views")
        (view,) = (view for view in self.views() if view.id == view_id)
        if (database := view.name.database) == "temp":
            self._temporary[view.id] = definition
            return view
        self.upgrade(database)
        kind = "materialized" if view.is_materialized else "live"
        insert = (
            f"INSERT INTO {_table(database)} (id, kind, definition, bindings, created_at) "
            f"VALUES ($id, '{kind}', $text, $bindings, now())"
        )
        values = {"id": view.id, "text": definition.text, "bindings": definition.bindings(database)}
        self.database.rows(Sql(insert), values)
        self.tidy(database)
        return view

    def refreshed_at(self, view: MiningView) -> str | None:
        if not view.is_materialized or not self._revision(view.name.database):
            return None
        query = (
            f"SELECT max(refreshed_at)::VARCHAR FROM {_table(view.name.database)} WHERE id = $id"
        )
        moment: str | None = self.database.row(Sql(query), {"id": view.id})[0]
        return moment

    def note_refresh(self, view: MiningView) -> None:
        update = f"UPDATE {_table(view.name.database)} SET refreshed_at = now() WHERE id = $id"
        self.database.rows(Sql(update), {"id": view.id})

    def tidy(self, database: str) -> None:
        """Forget the views that have been dropped or replaced, by whatever means."""
        if database != "temp" and self._revision(database):
            ids = [view.id for view in self.views() if view.name.database == database]
            self.database.rows(
                Sql(f"DELETE FROM {_table(database)} WHERE NOT list_contains($ids::VARCHAR[], id)"),
                {"ids": ids},
            )

    def move_rows(self, record: str, key: dict[str, str], place: Name | None) -> None:
        """One table's rows in a record follow it to its new place. Without one, they go."""
        change, values = f"DELETE FROM {record}", key
        if place:
            change = f"UPDATE {record} SET table_schema = $new_schema, table_name = $new_table"
            values = key | {"new_schema": place.schema, "new_table": place.name}
        self.database.rows(Sql(f"{change} WHERE {OF_TABLE}"), values)

    def has_table(self, database: str, name: str) -> bool:
        table = Name(database, SCHEMA, name)
        return self.namespace.resolve("table", table, (Place(database, SCHEMA),)) is not None

    def is_current(self, database: str) -> bool:
        return self._revision(database) == _revisions()[-1]

    def upgrade(self, database: str) -> None:
        """To the newest revision, from an older one or from none."""
        if (revision := self._revision(database)) != _revisions()[-1]:
            with self.namespace.searching((Place(database, "main"),)):
                new = files("basketry.sql").joinpath("catalog.sql").read_text("utf-8")
                self.database.rows(Sql(upgrade_sql(MIGRATIONS, revision) if revision else new), {})
            self.database.changes.note("names", "views")

    def _revision(self, database: str) -> str | None:
        """None if the database has no catalog. One that is too new is refused."""
        table = Name(database, SCHEMA, "alembic_version")
        if not self.has_table(database, table.name):
            return None
        (revision,) = self.database.row(Sql(f"SELECT max(version_num) FROM {table.sql}"), {})
        if revision not in (known := _revisions()):
            raise Error(
                f"The catalog in {database} was written by a newer Basketry (revision {revision}; "
                f"this one knows up to {known[-1]}).",
                hint="Upgrade Basketry to use its mining views, or to load files. "
                "Its tables can still be read.",
                sqlstate="55000",
            )
        return str(revision)


def _table(database: str) -> str:
    return f"{quote_name(database)}.{SCHEMA}.views"


def _revisions() -> list[str]:
    """Each file's name starts with its revision, so that Alembic need not be asked."""
    return sorted(
        path.name.partition("_")[0] for path in (MIGRATIONS / "versions").glob("[0-9]*.py")
    )
