"""What the names in a query stand for, by DuckDB's rules of lookup."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

from basketry.db.database import Database
from basketry.db.marks import MARK_PATTERN
from basketry.db.schema_changes import Listing
from basketry.planning.dependencies import Dependencies, Kind, Name, Place, SearchPath, Trait
from basketry.sqltext import Sql, fold, quote_name, quote_text, words_in

TEMPORARY = Place("temp", "main")
_SYSTEM = (Place("system", "main"), Place("system", "pg_catalog"))
_MOST_ANALYSES = 200
_NAME_PART = re.compile(r'"((?:[^"]|"")*)"|([^".,\s]+)|(,)')

_NAMES = {
    "table": """
        SELECT database_name, schema_name, table_name FROM duckdb_tables()
        UNION ALL SELECT database_name, schema_name, view_name FROM duckdb_views()""",
    "type": "SELECT database_name, schema_name, type_name FROM duckdb_types() WHERE NOT internal",
    "sequence": "SELECT database_name, schema_name, sequence_name FROM duckdb_sequences()",
    "schema": "SELECT database_name, schema_name, '' FROM duckdb_schemas()",
}
_STATEMENTS = f"""
    SELECT database_name, schema_name, view_name, sql, false FROM duckdb_views()
    WHERE NOT internal AND sql <> '' AND NOT regexp_matches(sql, '{MARK_PATTERN}')
    UNION ALL SELECT database_name, schema_name, table_name, sql, true FROM duckdb_triggers()"""
_FUNCTIONS = """
    SELECT database_name, schema_name, function_name,
           list((parameters, if(function_type = 'macro', 'SELECT ', '') || macro_definition))
               FILTER (macro_definition IS NOT NULL),
           bool_or(stability = 'VOLATILE'), bool_and(stability = 'CONSISTENT_WITHIN_QUERY'),
           bool_or(function_type = 'aggregate')
    FROM duckdb_functions() GROUP BY ALL"""
# Those of DuckDB's own local databases, which change only through this process.
_STORED_TABLES = """
    SELECT t.database_name, schema_name, table_name,
           contains(sql, 'GENERATED ALWAYS'), contains(lower(sql), 'rowid')
    FROM duckdb_tables() t JOIN duckdb_databases() d USING (database_oid)
    WHERE d.type = 'duckdb' AND NOT contains(coalesce(path, ''), '://')"""
_FORMULAS = """
    SELECT generation_expression FROM duckdb_columns()
    WHERE is_generated AND (database_name, schema_name, table_name) = ($1, $2, $3)"""
# Where DuckDB's own flags mislead: age(t) counts from today, and error() is no draw.
_KNOWN_TRAITS = {
    "age": Trait.SESSION,
    "error": Trait(0),
    "timezone": Trait(0),
    "currval": Trait.SEQUENCES,
    **dict.fromkeys(("nextval", "setval", "setseed"), Trait.SEQUENCES | Trait.DRAWS),
}


class Function(NamedTuple):
    traits: Trait
    overloads: list[tuple[list[str], str]]  # of a macro: its parameters, and its body as a query


class StoredTable(NamedTuple):
    formulas: list[str]  # of its generated columns
    has_rowid: bool  # DuckDB's own, which a column of that name would hide


@dataclass(frozen=True)
class Definitions:
    views: dict[Name, str]  # the CREATE statement of each that is not a mining view
    triggers: dict[Name, list[str]]  # by table


class Namespace:
    """Each list is read when it is first needed, and again when the schema may have changed."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lists: dict[str, tuple[object, Any]] = {}
        self._analyses: tuple[object, dict[tuple[str, SearchPath], Dependencies]] = None, {}

    def remembered[Listed](self, name: str, listing: Listing, read: Callable[[], Listed]) -> Listed:
        version = self._database.changes.version(listing)
        if name not in self._lists or self._lists[name][0] != version:
            self._lists[name] = version, read()
            self._database.changes.note_reading(listing)
        listed: Listed = self._lists[name][1]
        return listed

    def analyses(self) -> dict[tuple[str, SearchPath], Dependencies]:
        """By query, for the analyzer to fill. It is emptied when any list may have changed."""
        version = [self._database.changes.version(each) for each in get_args(Listing)]
        if version != self._analyses[0] or len(self._analyses[1]) > _MOST_ANALYSES:
            self._analyses = version, {}
        return self._analyses[1]

    def forget(self, *listings: Listing) -> None:
        """A plain DuckDB connection in this process may have changed the schema unseen."""
        self._database.changes.doubt(*listings)

    def search_path(self) -> SearchPath:
        """The session's. TEMP objects come before it, and DuckDB's own after it."""
        return self.remembered("path", "names", self._read_search_path)

    @contextmanager
    def searching(self, path: SearchPath) -> Iterator[None]:
        """Has DuckDB look names up along this path."""
        before = self.search_path()
        if path == before:
            yield
            return
        (setting,) = self._database.row(Sql("SELECT current_setting('search_path')"), {})
        self._database.rows(Sql(f"SET search_path = {quote_text(_spelled(path))}"), {})
        try:
            yield
        finally:
            self._database.clean_up(f"SET search_path = {quote_text(setting or _spelled(before))}")

    def resolve(
        self, kind: Kind, parts: tuple[str, ...], path: SearchPath, temporary: bool = True
    ) -> Name | None:
        """Without `temporary`, as if there were no TEMP objects."""
        names = self._names(kind)
        places = _places(parts[:-1], (TEMPORARY, *path) if temporary else path, path[0].database)
        return next(filter(None, (names.get(_key(place, parts[-1])) for place in places)), None)

    def home_of(self, parts: tuple[str, ...]) -> Place | None:
        """The schema in which something of this name would be made."""
        path = self.search_path()
        return next(
            filter(None, map(self.schema, _places(parts[:-1], path, path[0].database))), None
        )

    def schema(self, place: Place) -> Place | None:
        """As it is spelled in the database, if it exists."""
        found = self._names("schema").get(_key(place, ""))
        return found and Place(found.database, found.schema)

    def definitions(self) -> Definitions:
        def read() -> Definitions:
            found = Definitions({}, {})
            for *name, text, is_trigger in self._database.rows(Sql(_STATEMENTS), {}):
                if is_trigger:
                    found.triggers.setdefault(Name(*name), []).append(text)
                else:
                    found.views[Name(*name)] = text
            return found

        return self.remembered("definitions", "views", read)

    def stored_tables(self) -> dict[Name, StoredTable]:
        def read() -> dict[Name, StoredTable]:
            found = {}
            for *name, generates, says_rowid in self._database.rows(Sql(_STORED_TABLES), {}):
                values = dict(zip("123", name, strict=True))
                formulas = self._database.rows(Sql(_FORMULAS), values) if generates else []
                found[Name(*name)] = StoredTable([each for (each,) in formulas], not says_rowid)
            return found

        return self.remembered("stored tables", "names", read)

    def functions(self) -> dict[Name, Function]:
        def read() -> dict[Name, Function]:
            found = {}
            for *name, overloads, draws, varies, aggregates in self._database.rows(
                Sql(_FUNCTIONS), {}
            ):
                flags = {Trait.DRAWS: draws, Trait.SESSION: varies, Trait.AGGREGATES: aggregates}
                traits = Trait(sum(trait.value for trait, is_set in flags.items() if is_set))
                found[Name(*name)] = Function(_KNOWN_TRAITS.get(name[-1], traits), overloads or [])
            return found

        return self.remembered("functions", "functions", read)

    def is_in_any_definition(self, word: str) -> bool:
        """Of a view or a macro. This takes a fraction of the time that `functions` does."""

        def is_in(listing: Listing, texts: str) -> bool:
            query = Sql(f"SELECT 1 FROM ({texts}) AS t(text) WHERE contains(lower(text), $word)")
            return self.remembered(
                f"{word} in {listing}",
                listing,
                lambda: bool(self._database.rows(query, {"word": word})),
            )

        return is_in("views", "SELECT sql FROM duckdb_views()") or is_in(
            "functions", "SELECT macro_definition FROM duckdb_functions()"
        )

    def named_by(self, kind: Kind, words: set[str]) -> list[Name]:
        """In any schema, those whose names have only these words."""
        return [name for name in self._names(kind).values() if words_in(name.name) <= words]

    def _names(self, kind: str) -> dict[Name, Name]:
        """By their folded spelling."""

        def read() -> dict[Name, Name]:
            rows = (
                self.functions()
                if kind == "function"
                else self._database.rows(Sql(_NAMES[kind]), {})
            )
            return {Name(*map(fold, row)): Name(*row) for row in rows}

        return self.remembered(kind, "functions" if kind == "function" else "names", read)

    def _read_search_path(self) -> SearchPath:
        asked = Sql("SELECT current_database(), current_setting('search_path')")
        database, setting = self._database.row(asked, {})
        entries: list[list[str]] = [[]]
        for quoted, bare, comma in _NAME_PART.findall(setting):
            if comma:
                entries.append([])
            else:
                entries[-1].append(bare or quoted.replace('""', '"'))
        places = [
            Place(entry[0] if entry[1:] else database, entry[-1], len(entry) > 1)
            for entry in filter(None, entries)
        ]
        return tuple(dict.fromkeys([*places, Place(database, "main", False)]))


def beside(name: Name, path: SearchPath) -> SearchPath:
    """The path along which DuckDB looks up the names in a view."""
    if name.database == TEMPORARY.database:
        return path
    home = Place(name.database, name.schema), Place(name.database, "main")
    return tuple(dict.fromkeys([*home, *path]))


def split_name(text: str) -> tuple[str, ...]:
    """The parts of a name that is given as text.

    >>> split_name('eu."Sales 2026"')
    ('eu', 'Sales 2026')
    """
    parts = (bare or quoted.replace('""', '"') for quoted, bare, _ in _NAME_PART.findall(text))
    return (tuple(parts) if '"' in text else tuple(text.split("."))) or ("",)


def _places(qualifiers: tuple[str, ...], path: SearchPath, database: str) -> list[Place]:
    if not qualifiers:
        return [*path, *_SYSTEM]
    if len(qualifiers) > 1:
        return [Place(qualifiers[0], qualifiers[1])] if len(qualifiers) == 2 else []
    # It is a schema or a database. DuckDB refuses a name that could be either.
    name = fold(qualifiers[0])
    as_schema = [place for place in path if fold(place.schema) == name]
    as_database = [place for place in path if fold(place.database) == name and place.is_qualified]
    as_database = as_database or [Place(name, "main")]
    return [*as_schema, Place(database, name), *as_database, Place("system", name)]


def _key(place: Place, name: str) -> Name:
    return Name(fold(place.database), fold(place.schema), fold(name))


def _spelled(path: SearchPath) -> str:
    return ",".join(f"{quote_name(place.database)}.{quote_name(place.schema)}" for place in path)
