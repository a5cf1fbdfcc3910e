"""How a served database is named."""

PASSWORD_VARIABLE = "BASKETRY_PASSWORD"
DEFAULT_PORT = 5433

# Basketry's own clients start with this setting. They get DuckDB's dialect as it is, results in
# Arrow's format, and a commit after each statement.
NATIVE = "basketry.native"


def is_server(name: object) -> bool:
    return isinstance(name, str) and name.startswith(("postgresql://", "postgres://"))
