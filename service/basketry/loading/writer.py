"""Puts the incoming rows into their table, in one statement."""

from basketry.db.destination import Destination
from basketry.errors import Error
from basketry.loading.incoming import BadInput, Incoming, complain
from basketry.loading.options import Options
from basketry.sqltext import Sql, fold, quote_name


def existing_columns(table: str, options: Options, database: Destination) -> dict[str, str]:
    """The types of the table to append to, by lower-case name. Refuses what may not be written."""
    query = Sql(
        "SELECT table_type, table_catalog, table_name FROM information_schema.tables "
        "WHERE table_catalog = 'temp' "
        "OR table_catalog = current_database() AND table_schema = current_schema()"
    )
    found = [row for row in database.rows(query, {}) if fold(row[2]) == fold(table)]
    if found and (found[0][0] == "VIEW" or len(found) > 1 or found[0][1] == "temp"):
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
    if not found or options.replace:
        return {}
    columns = database.describe(Sql(f"FROM {quote_name(table)}"), {})
    return {name.lower(): str(kind) for name, kind in columns}


def write(incoming: Incoming, table: str, existing: dict[str, str], database: Destination) -> int:
    """Returns the number of rows added."""
    name, select = quote_name(table), incoming.select
    if incoming.layout != "table":
        last = 0
        if "basket_id" in existing:
            highest = Sql(f"SELECT coalesce(max(basket_id)::BIGINT, 0) FROM {name}")
            (last,) = database.row(highest, {})
        is_numbered = len(database.describe(Sql(select), {})) > 1
        number = "number" if is_numbered else "row_number() OVER ()"
        select = f"SELECT {last} + {number} AS basket_id, items FROM ({select})"
    statement = f"CREATE OR REPLACE TABLE {name} AS {select}"
    if existing:
        statement = f"INSERT INTO {name} BY NAME {_converted(select, table, existing, database)}"
    return int(database.row(Sql(statement), {})[0])


def _converted(select: str, table: str, existing: dict[str, str], database: Destination) -> str:
    columns = {name: str(kind) for name, kind in database.describe(Sql(select), {})}
    if set(map(str.lower, columns)) != set(existing):
        hint = "For a basket on each line, use --layout baskets."
        raise BadInput(
            f"The source has the columns ({', '.join(columns)}), "
            f"but {table} has ({', '.join(existing)}).",
            hint=hint if "items" in existing else None,
        )
    # DuckDB would match the names only where their ASCII letters differ in case.
    stored = database.describe(Sql(f"FROM {quote_name(table)}"), {})
    spellings, entries = {name.lower(): name for name, _ in stored}, []
    for name, kind in columns.items():
        value, target = quote_name(name), existing[name.lower()]
        if kind != target:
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
