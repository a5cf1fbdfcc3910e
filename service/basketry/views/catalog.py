"""Reads and writes the catalog with plain SQL, inside the caller's transaction."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path

from basketry.db.database import Database
from basketry.errors import Error
from basketry.sqltext import Sql, quote_name, quote_text
from basketry.views.marks import MARK_PATTERN, SCHEMA
lazy from basketry.views.catalog_upgrade import upgrade_sql  # Alembic is slow to import

MIGRATIONS = Path(str(files("basketry.migrations")))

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
    database: str
    schema: str
    name: str

    @property
    def sql_name(self) -> str:
        return ".".join(map(quote_name, (self.database, self.schema, self.name)))


@dataclass
class Catalog:
    database: Database
    _temporary: dict[str, str] = field(default_factory=dict)  # definitions of TEMP views, by id
    _known: tuple[object, list[MiningView]] | None = None

    def views(self) -> list[MiningView]:
        """Of all attached databases. Remembered until some connection changes a schema."""
        version = self.database.schema_version
        if self._known is None or self._known[0] != version:
            self._known = (
                version,
                [MiningView(*row) for row in self.database.rows(Sql(_MARKED), {})],
            )
        return self._known[1]

    def definition(self, view: MiningView) -> str:
        found = [(self._temporary[view.id],)] if view.id in self._temporary else []
        if view.database != "temp" and self._make_current(view.database, create=False):
            query = Sql(f"SELECT definition FROM {_table(view.database)} WHERE id = $id")
            found = self.database.rows(query, {"id": view.id})
        if not found:
            raise Error(
                f"The definition of {view.name} is missing from the catalog.",
                hint="Create the view again.",
                sqlstate="42P01",
            )
        return str(found[0][0])

    def add(self, view: MiningView, definition: str) -> None:
        if view.database == "temp":
            self._temporary[view.id] = definition
            return
        self._make_current(view.database, create=True)
        kind = "materialized" if view.is_materialized else "live"
        insert = (
            f"INSERT INTO {_table(view.database)} (id, kind, definition, created_at) "
            f"VALUES ($id, '{kind}', $definition, now())"
        )
        self.database.rows(Sql(insert), {"id": view.id, "definition": definition})
        self.tidy(view.database)

    def note_refresh(self, view: MiningView) -> None:
        update = Sql(f"UPDATE {_table(view.database)} SET refreshed_at = now() WHERE id = $id")
        self.database.rows(update, {"id": view.id})

    def tidy(self, database: str) -> None:
        """Forget the views that have been dropped or replaced, by whatever means."""
        if database != "temp" and self._make_current(database, create=False):
            ids = [view.id for view in self.views() if view.database == database]
            self.database.rows(
                Sql(f"DELETE FROM {_table(database)} WHERE NOT list_contains($ids::VARCHAR[], id)"),
                {"ids": ids},
            )

    @contextmanager
    def looking_from(self, database: str, schema: str) -> Iterator[None]:
        """Names are first looked up beside a view, as DuckDB does for its own."""
        here = Sql("SELECT current_database(), current_schema(), current_setting('search_path')")
        *current, path = self.database.row(here, {})
        if database == "temp" or current == [database, schema]:
            yield
            return
        places = [(database, schema), (database, "main"), current]
        before = path or ".".join(map(quote_name, current))
        self._search(",".join(".".join(map(quote_name, place)) for place in places))
        try:
            yield
        finally:
            self.database.clean_up(f"SET search_path = {quote_text(before)}")

    def _search(self, path: str) -> None:
        self.database.rows(Sql(f"SET search_path = {quote_text(path)}"), {})

    def _make_current(self, database: str, create: bool) -> bool:
        """Bring the database's catalog to the newest revision. False if it has none."""
        revision, known = self._revision(database), _revisions()
        if revision is not None and revision not in known:
            raise Error(
                f"The catalog in {database} was written by a newer Basketry (revision {revision}; "
                f"this one knows up to {known[-1]}).",
                hint=(
                    "Upgrade Basketry to use its mining views. Its tables can be read as they are."
                ),
                sqlstate="55000",
            )
        if revision != known[-1] and (revision or create):
            with self.database.snapshot(), self.looking_from(database, "main"):
                self.database.rows(Sql(upgrade_sql(MIGRATIONS, revision)), {})
        return revision is not None or create

    def _revision(self, database: str) -> str | None:
        exists = Sql(
            f"FROM duckdb_tables() WHERE database_name = $name AND schema_name = '{SCHEMA}' "
            "AND table_name = 'alembic_version'"
        )
        if not self.database.rows(exists, {"name": database}):
            return None
        return str(
            self.database.row(
                Sql(
                    f"SELECT max(version_num) FROM {quote_name(database)}.{SCHEMA}.alembic_version"
                ),
                {},
            )[0]
        )


def _table(database: str) -> str:
    return f"{quote_name(database)}.{SCHEMA}.views"


def _revisions() -> list[str]:
    """Each file's name starts with its revision, so that Alembic need not be asked."""
    return sorted(
        path.name.partition("_")[0] for path in (MIGRATIONS / "versions").glob("[0-9]*.py")
    )
