"""Sums up all that a query's rows depend on besides its text. With equal stamps, they are equal."""

import datetime
import hashlib
import uuid
from collections.abc import Hashable
from dataclasses import dataclass
from decimal import Decimal

from basketry.binding.analyzer import Analyzer
from basketry.db.database import TUNING, Database, Values
from basketry.db.write_clock import Tables
from basketry.planning.dependencies import Dependencies, Name, Trait
from basketry.reuse.files import FileState, file_states
from basketry.sqltext import Sql

_UNSTEADY = (
    Trait.DRAWS
    | Trait.DRAWS_IN_VIEW
    | Trait.SEQUENCES
    | Trait.SESSION
    | Trait.CATALOG
    | Trait.UNKNOWN_TABLES
    | Trait.UNKNOWN_FILES
)
_LEFT_OUT = ("search_path", "schema", *TUNING)
_SETTINGS = f"FROM duckdb_settings() SELECT name, value WHERE name NOT IN {_LEFT_OUT}"
_SPELLED_EXACTLY = (
    type(None),
    bool,
    int,
    float,
    str,
    bytes,
    Decimal,
    uuid.UUID,
    datetime.timedelta,
)


@dataclass(frozen=True)
class Stamp:
    tables: Tables
    version: int
    files: tuple[FileState, ...]
    meaning: Hashable  # of its names, parameters and operators


class Stamper:
    """One for each connection. It is asked within a transaction."""

    def __init__(self, database: Database, analyzer: Analyzer) -> None:
        self._database, self._analyzer, self._namespace = database, analyzer, analyzer.namespace
        self._identity = uuid.uuid4()
        self._settings: tuple[Hashable, bytes] = None, b""

    def stamp(self, found: Dependencies, values: Values) -> Stamp | None:
        """None where Basketry cannot be sure."""
        if not self._database.sees_all_writes or found.has(_UNSTEADY) or found.writes.names:
            return None
        if not all(map(self._is_steady, found.tables)):
            return None
        parameters = tuple((name, _spelled(values.get(name))) for name in sorted(found.parameters))
        files = file_states(found.files, self._database)
        if files is None or any(value is None for _, value in parameters):
            return None
        targets = tuple(each.target for each in found.references)
        is_private = any(target and target.database == "temp" for target in targets)
        meaning = (
            targets,
            self._identity if is_private else None,
            self._namespace.search_path(),
            self._digest_of_settings(),
            parameters,
        )
        self._fix_snapshot(found.tables)
        tables = frozenset(found.table_names)
        version = self._database.writes.version(tables)
        return None if version is None else Stamp(tables, version, files, meaning)

    def _fix_snapshot(self, tables: frozenset[Name]) -> None:
        """DuckDB takes a database's snapshot at first use, which a kept answer would put off."""
        used = self._database.writes.databases_used
        for name in tables & self._namespace.stored_tables().keys():
            if name.database not in used:
                self._database.rows(Sql(f"SELECT 1 FROM {name.sql} LIMIT 0"), {})
                used.add(name.database)

    def _is_steady(self, name: Name) -> bool:
        """A registered frame, a live view or another system's table can change unseen."""
        if (table := self._namespace.stored_tables().get(name)) is None:
            return name in self._namespace.definitions().views
        formulas = (self._analyzer.dependencies(f"SELECT {each}", {}) for each in table.formulas)
        return not any(found.has(_UNSTEADY) for found in formulas)

    def _digest_of_settings(self) -> bytes:
        writes = self._database.writes
        state = writes.clock.last_change(frozenset()), writes.settings_changed
        if state != self._settings[0]:
            listed = sorted(self._database.rows(Sql(_SETTINGS), {}))
            self._settings = state, hashlib.sha256(repr(listed).encode()).digest()
        return self._settings[1]


def _spelled(value: object) -> str | None:
    """So that 1, 1.0 and True differ. None for a value that its text may not tell from others."""
    if type(value) in _SPELLED_EXACTLY:
        return repr(value)
    if type(value) in (datetime.date, datetime.time, datetime.datetime):
        return f"{value!r} {value}"  # with the offset of its zone
    if isinstance(value, list | tuple):
        parts = list(map(_spelled, value))
        return None if None in parts else f"{type(value).__name__}{parts}"
    return None
