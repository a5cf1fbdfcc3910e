"""The JSON functions and operators that tools use to unfold a column."""

import re

import duckdb

from basketry.server.postgres.expression import Expr, cast, each_element, fill, fill_as_is
from basketry.server.postgres.rules.call import Call
from basketry.server.postgres.rules.output import as_output, shown
from basketry.server.postgres.sql_types import JSON, JSONB, TEXT, Type
from basketry.sqltext import quote_text

# DuckDB's parser has no #, and its arrow binds more loosely than AND. See respelling.py.
PATH_OPERATORS, ARROW = {"#>": "@>>", "#>>": "@>>>"}, "@>>>>"
MEMBERS = ("json_each_text", "jsonb_each", "jsonb_each_text")  # tables of keys and values

_HAS_TIMES = re.compile("TIMESTAMP|INTERVAL")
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


def member(call: Call, document: Expr, key: Expr) -> Expr:
    return fill(JSONB if document.type == JSONB else JSON, "json_extract($1, $2)", document, key)


def members(function: str, document: Expr) -> list[Expr]:
    kind, extract = (TEXT, "json_extract_string") if "text" in function else (JSONB, "json_extract")
    keys = fill_as_is(TEXT, "unnest(json_keys($1))", document)
    return [keys, fill_as_is(kind, f"unnest({extract}($1, '$.*'))", document)]


def keys(call: Call, document: Expr) -> Expr:
    return members(call.name, document)[0]


def for_json(value: Expr) -> Expr:
    """A time has a T in it, as in ISO 8601."""
    if value.kind in ("timestamp", "timestamptz"):
        text = r"regexp_replace(replace($1::VARCHAR, ' ', 'T'), '(:\d\d[.\d]*[+-]\d\d)$', '\1:00')"
        return fill(TEXT, text, value)
    if value.kind == "array":
        return each_element(value, for_json)
    if (
        value.kind == "row"
        and value.type.name.startswith("STRUCT")
        and _HAS_TIMES.search(value.type.name)
    ):
        names, kinds = zip(*duckdb.sqltype(value.type.name).children, strict=True)
        fields = [
            for_json(fill(Type(str(kind)), f"struct_extract($1, {quote_text(name)})", value))
            for name, kind in zip(names, kinds, strict=True)
        ]
        listed = ", ".join(f"{quote_text(name)}, ${at}" for at, name in enumerate(names, 2))
        return fill(JSON, f"if($1 IS NULL, NULL, json_object({listed}))", value, *fields)
    return as_output(value) if value.kind == "interval" else shown(value)


def to_json(call: Call, value: Expr) -> Expr:
    return fill(JSON, "to_json($1)", for_json(value))


def list_of(call: Call, value: Expr) -> Expr:
    """An aggregate. Without rows it is NULL."""
    return fill(JSON, "to_json($1)", call.changed(for_json(value), name="list"))


def object_of(call: Call, key: Expr, value: Expr) -> Expr:
    """An aggregate."""
    entries = call.changed(
        fill(JSON, "json_object($1::VARCHAR, $2)", key, for_json(value)), name="list"
    )
    inner = "list_transform($1, lambda _entry: (_entry::VARCHAR)[2:-2])"
    return fill(
        JSON, f"('{{' || list_aggregate({inner}, 'string_agg', ',') || '}}')::JSON", entries
    )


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
    return cast(call.changed(*map(for_json, given), name=name), JSON)
