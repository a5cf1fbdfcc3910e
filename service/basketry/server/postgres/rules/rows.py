"""A table's name, where it stands for the whole row."""

from basketry.server.postgres.expression import Expr, fill_as_is
from basketry.server.postgres.rules.call import Call
from basketry.server.postgres.sql_types import UNKNOWN
from basketry.sqltext import quote_name

_TESTS = {"OPERATOR_IS_NULL": " AND ", "OPERATOR_IS_NOT_NULL": " OR "}


def whole_row(call: Call) -> Expr | None:
    """DuckDB gives a struct, also for a function's one value and for a row that a join lacks."""
    name, *fields = call.expr["column_names"]
    if fields or not (source := call.scope.source(name)) or call.scope.has(name):
        return None
    columns = [f"{quote_name(name)}.{quote_name(each.name)}" for each in source.columns()]
    if source.is_function and len(columns) == 1:
        return fill_as_is(source.columns()[0].type, columns[0])
    test = _TESTS.get(call.parents[0]["type"]) if call.parents else None
    if not test and not source.may_be_missing:
        return None
    is_null = (test or " AND ").join(f"{each} IS NULL" for each in columns)
    found = fill_as_is(UNKNOWN, f"CASE WHEN NOT ({is_null}) THEN $1 END", call.expr)
    return Expr(found, lambda _: call.expr.type)
