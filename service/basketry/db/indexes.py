"""DuckDB will not rename a table that has an index, so its indexes are dropped and made anew."""

from basketry.db.database import Database
from basketry.sqltext import Sql, quote_name

_OF_TABLE = "WHERE [database_name, schema_name, table_name] = $table"
_ANY = f"FROM duckdb_tables() {_OF_TABLE} AND index_count > 0"
_LISTED = f"SELECT index_name, is_unique, expressions::VARCHAR[] FROM duckdb_indexes() {_OF_TABLE}"


def around_renaming(
    database: Database, table: tuple[str, str, str], new_name: str
) -> tuple[list[str], list[str]]:
    """The statements to run before it and after it, in its transaction."""
    home, drops, creates = ".".join(map(quote_name, table[:2])), [], []
    # The list of indexes fails in a snapshot older than another such renaming, so it is avoided.
    has_indexes = database.rows(Sql(_ANY), values := {"table": list(table)})
    for name, is_unique, keys in database.rows(Sql(_LISTED), values) if has_indexes else ():
        drops.append(f"DROP INDEX {home}.{quote_name(name)}")
        creates.append(
            f"CREATE {'UNIQUE INDEX' if is_unique else 'INDEX'} {quote_name(name)} "
            f"ON {home}.{quote_name(new_name)} ({', '.join(keys)})"
        )
    return drops, creates
