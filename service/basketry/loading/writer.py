"""Puts the incoming rows into their table, in one statement."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from basketry.db.destination import Destination
from basketry.db.marks import SCHEMA
from basketry.errors import Error, InvalidValue
from basketry.loading.incoming import BadInput, Incoming, complain
from basketry.loading.options import Options
from basketry.sqltext import Sql, fold, quote_name
from basketry.views.load_record import Load, LoadedFile, loaded_files

_WIDEST_DECIMAL = re.compile(r"DECIMAL\(38,(\d+)\)")


@dataclass(frozen=True)
class Target:
    """The table of a load. One that exists is spelled as it is in the database."""

    schema: str
    name: str
    parts: tuple[str, ...]  # as the user named it
    exists: bool
    types: dict[str, str]  # by lower-case name, if it is appended to
    has_rows: bool  # that will stay

    @property
    def sql(self) -> str:
        return ".".join(map(quote_name, self.parts))

    def loaded_files(self, database: Destination) -> list[LoadedFile]:
        return loaded_files(self.schema, self.name, database) if self.has_rows else []

    def load_of(self, files: Sequence[LoadedFile] = ()) -> Load:
        return Load(self.schema, self.name, not self.has_rows, list(files))


def find_target(options: Options, database: Destination) -> Target:
    """Refuses what may not be written."""
    query = Sql(
        "SELECT 'schema', schema_name, '' FROM duckdb_schemas() "
        "WHERE database_name = current_database() "
        "UNION ALL SELECT 'current', current_schema(), '' "
        "UNION ALL SELECT if(table_type = 'BASE TABLE', 'table', 'other'), "
        "if(table_catalog = 'temp', '', table_schema), table_name FROM information_schema.tables "
        "WHERE table_catalog IN ('temp', current_database())"
    )
    objects, table = database.rows(query, {}), options.table or ""
    schema = options.schema or next(name for kind, name, _ in objects if kind == "current")
    if fold(schema) == SCHEMA:
        raise InvalidValue(f"The schema {SCHEMA} is Basketry's own.")
    schema = next((name for _, name, _ in objects if fold(name) == fold(schema)), schema)
    hiding = (schema, "") if options.schema is None or schema == "main" else (schema,)
    found = [row for row in objects if row[1] in hiding and fold(row[2]) == fold(table)]
    if any(kind == "other" for kind, _, _ in found):
        raise Error(
            f"{table} is a view or a temporary table.",
            hint="Choose another name with --table.",
            sqlstate="42809",
        )
    if found and not (options.append or options.replace):
        raise Error(
            f"The table {table} already exists.",
            hint="Use --append or --replace, or another --table.",
            sqlstate="42P07",
        )
    parts = (schema, table) if options.schema else (table,)
    if not found or options.replace:
        return Target(schema, table, parts, bool(found), {}, False)
    rows = f"FROM {'.'.join(map(quote_name, parts))}"
    types = {name.lower(): str(kind) for name, kind in database.describe(Sql(rows), {})}
    has_rows = bool(database.rows(Sql(f"SELECT 1 {rows} LIMIT 1"), {}))
    return Target(schema, found[0][2], parts, True, types, has_rows)


def write(incoming: Incoming, target: Target, notices: list[str], database: Destination) -> int:
    """Returns the number of rows added."""
    select = incoming.select
    if not target.types:
        if len(target.parts) > 1:
            database.rows(Sql(f"CREATE SCHEMA IF NOT EXISTS {quote_name(target.schema)}"), {})
        return int(database.row(Sql(f"CREATE OR REPLACE TABLE {target.sql} AS {select}"), {})[0])
    if incoming.layout != "table" and "basket_id" in target.types:
        highest = Sql(f"SELECT coalesce(max(basket_id)::BIGINT, 0) FROM {target.sql}")
        number = f"{database.row(highest, {})[0]} + basket_id"
        select = f"SELECT * REPLACE ({number} AS basket_id) FROM ({select})"
    converted = _converted(select, target, notices, database)
    return int(database.row(Sql(f"INSERT INTO {target.sql} BY NAME {converted}"), {})[0])


def _converted(select: str, into: Target, notices: list[str], database: Destination) -> str:
    table, existing = into.name, into.types
    columns = {name: str(kind) for name, kind in database.describe(Sql(select), {})}
    if set(map(str.lower, columns)) != set(existing):
        hint = "Name its layout, as in --layout baskets or onehot. --id-column leaves out an id."
        raise BadInput(
            f"The source has the columns ({', '.join(columns)}), "
            f"but {table} has ({', '.join(existing)}).",
            hint=hint if "items" in existing else None,
        )
    # DuckDB would match the names only where their ASCII letters differ in case.
    stored = database.describe(Sql(f"FROM {into.sql}"), {})
    spellings, entries = {name.lower(): name for name, _ in stored}, []
    for name, kind in columns.items():
        value, target = quote_name(name), existing[name.lower()]
        places = [int(each[1]) for each in map(_WIDEST_DECIMAL.fullmatch, (target, kind)) if each]
        if len(places) == 2 and places[0] < places[1]:  # a source's numeric has no fixed scale
            column = quote_name(spellings[name.lower()])
            database.rows(Sql(f"ALTER TABLE {into.sql} ALTER {column} TYPE {kind}"), {})
            notices.append(f"Column {name} of {table} now has {places[1]} decimal places.")
        elif kind != target:
            # A value is kept only if it comes back from the table's type just as it went in.
            cast = f"TRY_CAST({value} AS {target})"
            is_kept = f"TRY_CAST({cast} AS {kind}) IS NOT DISTINCT FROM {value}"
            is_text = kind.startswith(("VARCHAR", "ENUM", "UUID", "JSON"))
            changes_zone = ("TIME ZONE" in kind) != ("TIME ZONE" in target)
            if not is_text and (target.startswith("VARCHAR") or changes_zone):
                is_kept = f"{value} IS NULL"
            complaint = complain(
                f"Column {name} of {table} holds {target} values, and none is rounded or retyped",
                name,
                value,
            )
            value = f"CASE WHEN {is_kept} THEN {cast} ELSE {complaint} END"
        entries.append(f"{value} AS {quote_name(spellings[name.lower()])}")
    return f"SELECT {', '.join(entries)} FROM ({select})"
