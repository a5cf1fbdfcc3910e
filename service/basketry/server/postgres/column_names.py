"""PostgreSQL's names for columns without an alias. DuckDB's would show the rewritten SQL."""

import re

from basketry.db.parser import Node
from basketry.server.postgres.masking import Masked
from basketry.server.postgres.sql_types import read_type
from basketry.server.values.types import type_named

UNNAMED = "?column?"

_BY_TYPE = {
    "OPERATOR_COALESCE": "coalesce",
    "ARRAY_CONSTRUCTOR": "array",
    "GROUPING_FUNCTION": "grouping",
}
_TRIMS = {"trim": "btrim", "ltrim": "ltrim", "rtrim": "rtrim"}
_CALL = re.compile(r'(?:\w+\.)*"?(\w+)"?\s*\(')
_OPERATORS = ("regexp_matches", "regexp_full_match", "like_escape", "ilike_escape")


def column_name(item: Node, masked: Masked) -> str:
    """Of an item of a select list, before it is rewritten."""
    return _proper_name(item, masked) or _last_resort(item, masked) or UNNAMED


def _proper_name(item: Node, masked: Masked) -> str | None:
    match item["class"], item["type"]:
        case "COLUMN_REF", _:
            return str(item["column_names"][-1])
        case (("FUNCTION" | "WINDOW"), _) if not item.get("is_operator"):
            return _function_name(item, masked)
        case (("CAST" | "COLLATE"), _):
            return _proper_name(item["child"], masked)
        case "CASE", _:
            return _proper_name(item["else_expr"], masked)
        case "SUBQUERY", _:
            return _subquery_name(item, masked)
        case _, ("ARRAY_EXTRACT" | "ARRAY_SLICE"):
            return _proper_name(item["children"][0], masked)
    return _BY_TYPE.get(item["type"])


def _function_name(call: Node, masked: Masked) -> str | None:
    """As it was written: the parser turns `extract` into date_part, and `~` into a call."""
    name, text = call["function_name"].lower(), masked.written(call)
    written = found[1].lower() if (found := _CALL.match(text)) else None
    if name in ("timezone", "row"):
        return str(name)
    if name in _OPERATORS and written != name:
        return None
    if text[:8].lower() == "interval":
        return "interval"
    return _TRIMS[name] if written == "trim" else written


def _subquery_name(item: Node, masked: Masked) -> str | None:
    if item["subquery_type"] != "SCALAR":
        return "exists" if item["subquery_type"] == "EXISTS" else None
    if masked.written(item)[:5].lower() == "array":
        return "array"
    query = item["subquery"]["node"]
    while "select_list" not in query:
        query = query["children"][0] if "children" in query else query["left"]
    first = query["select_list"][0]
    return str(first.get("alias") or column_name(first, masked))


def _last_resort(item: Node, masked: Masked) -> str | None:
    if item["class"] != "CAST":
        return "case" if item["class"] == "CASE" else None
    written = masked.written_type(item)
    found = read_type(written)
    family = found.declared.partition("(")[0] if found else ""
    kind = type_named(found.name if found else written)
    return {"char": "bpchar"}.get(family, family) or (kind.element or kind).name
