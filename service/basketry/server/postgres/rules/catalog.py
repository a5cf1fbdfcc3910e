"""Names that lead to PostgreSQL's catalog in sql/postgres, and calls about the session."""

from collections.abc import Sequence

from basketry.binding.namespace import split_name
from basketry.server.postgres.context import Context
from basketry.server.postgres.expression import Expr, cast, constant, fill, fill_as_is
from basketry.server.postgres.input_syntax import read_boolean
from basketry.server.postgres.rules.call import Call
from basketry.server.postgres.sequences import sequence_of
from basketry.server.postgres.sql_types import (
    DATE,
    TEXT,
    TIME,
    TIMESTAMP,
    TIMESTAMPTZ,
    UNKNOWN,
    UNTYPED,
)
from basketry.server.postgres.typer import type_of
from basketry.server.values.types import type_named
from basketry.sqltext import fold

_USER = "(_pg.own.session()).user"
_VALUE_WORDS = {
    **dict.fromkeys(("current_user", "session_user", "current_role", "user"), (TEXT, _USER)),
    "current_date": (DATE, "today()"),
    "current_timestamp": (TIMESTAMPTZ, "now()"),
    "localtimestamp": (TIMESTAMP, "now()::TIMESTAMP"),
    "localtime": (TIME, "now()::TIMESTAMP::TIME"),
    "current_schema": (TEXT, "current_schema()"),
    "current_catalog": (TEXT, "current_database()"),
}
_SCHEMA_COLUMNS = ("nspname", "schemaname", "table_schema", "schema_name")


def catalog_table(path: Sequence[str], tables: set[str], context: Context) -> list[str] | None:
    """`tables` are all that the statement names."""
    *qualifiers, name = map(fold, path)
    names = context.client.catalog_names
    if qualifiers[-1:] == ["information_schema"] and name in names.information:
        schema = "info"
    elif qualifiers or name not in names.tables:
        return None
    else:
        # A tool that lists only tables and views must find the materialized ones too.
        lists_all = name == "pg_views" and "pg_tables" in tables and "pg_matviews" not in tables
        schema, name = ("own", "all_views") if lists_all else ("main", name)
    context.uses_catalog = True
    return ["_pg", schema, name]


def catalog_function(call: Call) -> Expr:
    call.context.uses_catalog = True
    path = {"path": ["_pg", *call.expr["qualified_name"]["path"][:-1], call.name]}
    path["path"][1:-1] = ["info" if len(path["path"]) > 2 else "main"]
    node = call.expr | {"qualified_name": path, "catalog": "_pg", "schema": path["path"][1]}
    return Expr(node, lambda expr: type_of(expr, call.context))


def value_word(call: Call) -> Expr | None:
    """DuckDB parses these words as columns, which an alias may hide, and knows only one user."""
    parts = call.expr.get("column_names", [call.name])
    if len(parts) > 1 or not (found := _VALUE_WORDS.get(parts[0].lower())):
        return None
    is_word = "column_names" in call.expr
    if is_word and (call.masked.written(call.expr)[:1] == '"' or call.scope.has(parts[0])):
        return None
    call.context.uses_catalog |= found[1] == _USER
    return fill(*found)


def with_default_schema(call: Call, given: Sequence[Expr]) -> Sequence[Expr]:
    """A tool that asks the catalog about the schema public is answered from the schema main."""
    is_schema = any(fold(each.get("column_names", [""])[-1]) in _SCHEMA_COLUMNS for each in given)
    if not is_schema or not call.context.uses_catalog or call.context.has_public_schema():
        return given
    names = {"public": "main", "^(public)$": "^(main)$"}
    return [constant(names[each.string]) if each.string in names else each for each in given]


def current_setting(call: Call, name: Expr, may_be_missing: Expr | None = None) -> Expr | None:
    """A view must not keep its maker's value."""
    value = None if call.context.is_stored else call.context.setting(call.context.value(name) or "")
    if value is None and may_be_missing is None:
        return None  # it may be one of DuckDB's
    return fill(TEXT, "NULL::VARCHAR") if value is None else cast(constant(value), TEXT)


def set_config(call: Call, name: Expr, value: Expr, is_local: Expr) -> Expr:
    text = call.context.value(value)
    call.context.is_repeatable = False
    if call.context.applies:
        if not value.is_constant or call.context.is_stored:
            raise call.refusal("set_config takes only constants, and cannot be stored.")
        word = read_boolean(call.constant(cast(is_local, TEXT), "third argument"))
        call.context.client.set_variable(call.constant(name, "name"), text, word == "true")
    return cast(value, TEXT)


def serial_sequence(call: Call, table: Expr, name: Expr) -> Expr:
    """As a constant, which is all that DuckDB's setval takes."""
    if table.string is None or name.string is None:
        return catalog_function(call)
    columns = call.context.table_columns(split_name(table.string), None)
    found = (sequence_of(each) for each in columns if fold(each.name) == fold(name.string))
    return (
        cast(constant(sequence), TEXT)
        if (sequence := next(found, None))
        else fill(TEXT, "NULL::VARCHAR")
    )


def type_name(call: Call, value: Expr) -> Expr | None:
    if value.type == UNKNOWN:
        return None
    family = value.type.declared.partition("(")[0]
    name = {"varchar": "character varying", "char": "character"}.get(family)
    name = "unknown" if value.type == UNTYPED else name or type_named(value.type.name).sql_name
    # The value stays in it, since it may be the query's only aggregate.
    return fill(TEXT, "if($1 IS NULL, $2, $2)", value, constant(name))


def no_rows(call: Call, *given: Expr) -> Expr:
    """It is called both as a table and as a value, and a macro can be only one of them."""
    return fill_as_is(UNKNOWN, "unnest([]::UINTEGER[])")
