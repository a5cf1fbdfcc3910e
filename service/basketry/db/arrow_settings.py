"""DuckDB can hand over Arrow data in several layouts. Mining and loading read the default one."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from basketry.db.failures import reported
from basketry.db.tidying import Tidying
from basketry.sqltext import quote_text

_DEFAULTS = {
    "arrow_output_version": "1.0",
    "arrow_large_buffer_size": "false",
    "arrow_lossless_conversion": "false",
    "arrow_output_list_view": "false",
    "produce_arrow_string_view": "false",
}
_VALUES = "SELECT " + ", ".join(f"current_setting('{name}')::VARCHAR" for name in _DEFAULTS)
_OWN = "SELECT name FROM duckdb_settings() WHERE scope = 'LOCAL'"


@contextmanager
def plain_arrow(connection: duckdb.DuckDBPyConnection, tidying: Tidying) -> Iterator[None]:
    """For this connection alone, and only for the while."""
    undoing = []
    try:
        with reported():
            values = dict(zip(_DEFAULTS, connection.execute(_VALUES).fetchall()[0], strict=True))
            changed = [name for name in _DEFAULTS if values[name] != _DEFAULTS[name]]
            own = connection.execute(_OWN).fetchall() if changed else []
            for name in changed:
                restore = f"SET SESSION {name} = {quote_text(values[name])}"
                undoing.append(restore if (name,) in own else f"RESET SESSION {name}")
                connection.execute(f"SET SESSION {name} = '{_DEFAULTS[name]}'")
        yield
    finally:
        tidying.owed += undoing
        tidying.settle()
