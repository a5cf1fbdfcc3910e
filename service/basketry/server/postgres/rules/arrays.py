"""Arrays, which DuckDB holds as lists, and the functions that give rows."""

from basketry.server.postgres.expression import Expr, cast, constant, each_element, fill, fill_as_is
from basketry.server.postgres.rules.call import Call
from basketry.server.postgres.rules.coercion import common_type, from_literal, unified
from basketry.server.postgres.rules.numbers import whole_quotient
from basketry.server.postgres.rules.output import as_output
from basketry.server.postgres.sql_types import (
    BIGINT,
    BOOLEAN,
    INTEGER,
    TEXT,
    TIMESTAMPTZ,
    UNTYPED,
    Type,
    decimal,
)

_VECTOR = Type("USMALLINT[]")  # the catalog's int2vector, which counts from 0
_TAKES_A_LIST = ("list", "array", "unnest", "len", "flatten", "apply", "filter", "reduce")


def _is_vector(call: Call, elements: Expr) -> bool:
    return call.context.uses_catalog and elements.type == _VECTOR


def _is_duckdbs(elements: Expr) -> bool:
    """A string, or a list as only DuckDB writes it."""
    return elements.type == UNTYPED or elements.name == "list_value"


def subscript(call: Call, elements: Expr, index: Expr) -> Expr | None:
    """There is nothing before the first. DuckDB counts a negative index from the end."""
    if _is_duckdbs(elements):
        return None
    if _is_vector(call, elements):
        return fill(elements.type.element, "$1[$2 + 1]", elements, index)
    if index.number is not None and int(index.number) >= 0:
        return call.expr.typed(elements.type.element)
    return fill(elements.type.element, "$1[if($2 < 0, 0, $2)]", elements, index)


def part(call: Call, elements: Expr, first: Expr, last: Expr) -> Expr | None:
    """The parser gives an empty list for a bound that is left out."""
    if _is_duckdbs(elements):
        return None
    bounds = [
        each
        if each.kind != "integer" or (each.number or "-")[0] != "-"
        else fill(each.type, f"if($1 < 0, {least}, $1)", each)
        for each, least in ((first, 1), (last, 0))
    ]
    return call.changed(elements, *bounds, type=elements.type)


def _alike(call: Call, left: Expr, right: Expr) -> list[Expr]:
    kind = common_type([left, right])
    if kind == UNTYPED:
        kind = TEXT.array
    typed = [
        from_literal(each, kind, call.context) if each.type == UNTYPED else each
        for each in (left, right)
    ]
    return unified(typed, call.context)


def contains(call: Call, left: Expr, right: Expr) -> Expr:
    """NULL is in no array. DuckDB passes over it."""
    left, right = _alike(call, left, right)
    whole, wanted = (right, left) if call.name == "<@" else (left, right)
    template = "list_has_all($1, $2) AND ($1 IS NULL OR list_count($2) = len($2) OR len($2) = 0)"
    return fill(BOOLEAN, template, whole, wanted)


def overlaps(call: Call, left: Expr, right: Expr) -> Expr:
    return call.changed(*_alike(call, left, right))


def joined(call: Call, left: Expr, right: Expr) -> Expr:
    """NULL counts as empty, unless both are. A value that is no array counts as one element."""
    is_element = {"array_append": (False, True), "array_prepend": (True, False)}.get(
        call.name, tuple(each.kind not in ("array", "untyped") for each in (left, right))
    )
    if any(is_element):
        other = right if is_element[0] else left
        left, right = (
            _listed(call, each, other) if is_one else each
            for each, is_one in zip((left, right), is_element, strict=True)
        )
    left, right = _alike(call, left, right)
    template = "if($1 IS NULL AND $2 IS NULL, NULL, list_concat($1, $2))"
    return fill(common_type([left, right]), template, left, right)


def _listed(call: Call, value: Expr, beside: Expr) -> Expr:
    if value.type == UNTYPED:
        kind = beside.type.element if beside.kind == "array" else TEXT
        value = cast(from_literal(value, kind, call.context), Type(kind.name))
    return fill(value.type.array, "[$1]", value)


def _flattened(elements: Expr) -> Expr:
    while elements.type.element.kind == "array":
        elements = fill(elements.type.element, "flatten($1)", elements)
    return elements


def cardinality(call: Call, elements: Expr) -> Expr:
    return fill(INTEGER, "len($1)::INTEGER", _flattened(elements))


def bound(call: Call, elements: Expr, dimension: Expr) -> Expr:
    """An empty array has no dimensions."""
    lengths, inner, kind = [], "$1", elements.type
    while kind.kind == "array":
        lengths.append(f"nullif(len({inner}), 0)")
        inner, kind = f"{inner}[1]", kind.element
    length = f"[{', '.join(lengths)}][if($2 < 0, 0, $2)]"
    first = 0 if _is_vector(call, elements) else 1
    formulas = {"array_length": length, "array_upper": f"{length} + {first - 1}"}
    formula = formulas.get(call.name, f"0 * {length} + {first}")
    return fill(INTEGER, f"({formula})::INTEGER", elements, dimension)


def to_string(call: Call, elements: Expr, separator: Expr, null: Expr | None = None) -> Expr:
    texts = each_element(_flattened(elements), as_output)
    if null is not None:
        texts = fill(
            TEXT.array, "list_transform($1, lambda _text: coalesce(_text, $2))", texts, null
        )
    rest = "list_reduce($1, lambda _all, _text: _all || $2 || _text)"
    present = fill(TEXT.array, "list_filter($1::VARCHAR[], lambda _text: _text IS NOT NULL)", texts)
    if separator.string is not None:
        rest = "list_aggregate($1, 'string_agg', $2)"
    return fill(TEXT, f"if($2 IS NULL, NULL, if(len($1) = 0, '', {rest}))", present, separator)


def without(call: Call, elements: Expr, unwanted: Expr) -> Expr:
    template = "list_filter($1, lambda _element: _element IS DISTINCT FROM $2)"
    return fill(elements.type, template, elements, unwanted)


def with_replaced(call: Call, elements: Expr, old: Expr, new: Expr) -> Expr:
    template = "list_transform($1, lambda _element: if(_element IS DISTINCT FROM $2, _element, $3))"
    return fill(elements.type, template, elements, old, new)


def unnest(call: Call, elements: Expr) -> Expr | None:
    """ARRAY[[1, 2], [3, 4]] has four elements. A list of lists is DuckDB's own, and has two."""
    if elements.name == "ARRAY_CONSTRUCTOR" and elements.type.element.kind == "array":
        return call.changed(_flattened(elements))
    return None


def subscripts(call: Call, elements: Expr, dimension: Expr) -> Expr:
    shift = 1 if _is_vector(call, elements) else 0
    return fill_as_is(INTEGER, f"($1 - {shift})::INTEGER", call.expr)


def series(call: Call, start: Expr, stop: Expr, step: Expr | None = None) -> Expr | None:
    """It gives rows. DuckDB's gives a list, which stays where only a list can stand."""
    parent = call.parents[0] if call.parents else {}
    needs_list = parent.get("function_name", "").lower().startswith(_TAKES_A_LIST)
    if not call.gives_rows or needs_list or parent.get("type") in ("ARRAY_EXTRACT", "ARRAY_SLICE"):
        return None
    step = step or constant(1)
    if step.kind == "interval":
        kind = common_type([start, stop])
        kind = kind if kind.kind == "timestamp" else TIMESTAMPTZ
        return fill_as_is(
            kind, "unnest(generate_series($1, $2, $3))", cast(start, kind), cast(stop, kind), step
        )
    kind = common_type([start, stop, step])
    if kind.kind == "integer":
        kind = kind if kind == BIGINT else INTEGER
        return fill_as_is(
            kind, f"unnest(generate_series($1, $2, $3)::{kind.name}[])", start, stop, step
        )
    kind = decimal(kind.digits[0], max(start.type.scale, step.type.scale))
    steps = whole_quotient(call, call.operator("-", stop, start), step)
    is_empty = "sign($2 - $1) * sign($3) < 0"
    counts = f"range(if({is_empty}, 0, $4::BIGINT + 1))"
    numbers = f"list_transform({counts}, lambda _at: ($1 + _at * $3)::{kind.name})"
    return fill_as_is(kind, "unnest($1)", fill(kind.array, numbers, start, stop, step, steps))
