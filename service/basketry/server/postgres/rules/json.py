"""The JSON functions and operators that tools use to unfold a column."""

from basketry.server.postgres.expression import Expr, cast, fill, fill_as_is
from basketry.server.postgres.rules.call import Call
from basketry.server.postgres.sql_types import JSON, TEXT

PATH_OPERATORS = {"#>": "@>>", "#>>": "@>>>"}  # DuckDB's parser has no #; see respelling.py

_POINTER = (
    "coalesce(list_aggregate(list_transform($2, lambda _key: "
    "'/' || replace(replace(_key, '~', '~0'), '/', '~1')), 'string_agg', ''), '$')"
)


def at_path(call: Call, document: Expr, *keys: Expr) -> Expr:
    holes = ", ".join(f"${at}" for at in range(1, len(keys) + 1))
    path = keys[0] if call.expr.get("is_operator") else fill(TEXT.array, f"[{holes}]", *keys)
    if call.name.endswith(("_text", PATH_OPERATORS["#>>"])):
        return fill(TEXT, f"json_extract_string($1, {_POINTER})", document, path)
    return fill(document.type, f"json_extract($1, {_POINTER})", document, path)


def elements(call: Call, document: Expr) -> Expr:
    if call.name.endswith("_text"):
        return fill_as_is(TEXT, "unnest(json_extract_string($1, '$[*]'))", document)
    return fill_as_is(document.type, "unnest(json_extract($1, '$[*]'))", document)


def type_name(call: Call, document: Expr) -> Expr:
    number = "$1 IN ('BIGINT', 'UBIGINT', 'DOUBLE')"
    name = f"CASE WHEN $1 = 'VARCHAR' THEN 'string' WHEN {number} THEN 'number' ELSE lower($1) END"
    return fill(TEXT, name, fill(TEXT, "json_type($1)", document))


def contains(call: Call, left: Expr, right: Expr) -> Expr:
    raise call.refusal("Containment of JSON values is not supported.", "Compare their members.")


def renamed(call: Call, *given: Expr) -> Expr:
    name = "json_object" if call.name.endswith("object") else "json_array"
    return cast(call.changed(*given, name=name), JSON)
