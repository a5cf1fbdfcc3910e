"""Comparisons, and the expressions that choose one of several values."""

from functools import reduce

from basketry.server.postgres.expression import Expr, cast, constant, fill, fill_as_is, operands
from basketry.server.postgres.rules.call import Call
from basketry.server.postgres.rules.catalog import with_default_schema
from basketry.server.postgres.rules.coercion import (
    common_type,
    from_literal,
    unified,
    with_literals_typed,
)
from basketry.server.postgres.sql_types import (
    BOOLEAN,
    DOUBLE,
    JSONB,
    UNKNOWN,
    UNTYPED,
    decimal,
)

_SYMBOLS = {
    "COMPARE_EQUAL": "=",
    "COMPARE_NOTEQUAL": "<>",
    "COMPARE_LESSTHAN": "<",
    "COMPARE_GREATERTHAN": ">",
    "COMPARE_LESSTHANOREQUALTO": "<=",
    "COMPARE_GREATERTHANOREQUALTO": ">=",
}


def compare(call: Call, *given: Expr) -> Expr | None:
    """Also for BETWEEN and IN."""
    if all(map(_is_row, given)) and (by_field := _compare_rows(call, *given)):
        return by_field
    return call.changed(*comparable(call, *with_default_schema(call, given)))


def comparable(call: Call, *given: Expr) -> list[Expr]:
    if any(each.type.modifier("char") for each in given):  # its trailing spaces do not count
        given = tuple(
            each if each.string is None else constant(each.string.rstrip(" ")) for each in given
        )
    if any(each.type == JSONB for each in given):
        raise call.refusal("Comparing jsonb values is not supported.", "Compare members, by ->>.")
    typed = with_literals_typed(given, call.context)
    enums = [each.type for each in typed if each.type.name.startswith("ENUM")]
    if enums and call.name.endswith(("THAN", "THANOREQUALTO", "BETWEEN")):  # not as text
        return [each if each.string is None else cast(each, enums[0]) for each in typed]
    kinds = {each.kind for each in typed}
    if "real" in kinds and not kinds.isdisjoint(("integer", "numeric")):
        return [cast(each, DOUBLE) for each in typed]
    return typed


def _is_row(value: Expr) -> bool:
    return value.name == "row" and "arguments" in value


def _compare_rows(call: Call, left: Expr, *others: Expr) -> Expr | None:
    """In DuckDB's rows a NULL equals another, and sorts last."""
    symbol = "=" if call.name in ("COMPARE_IN", "COMPARE_NOT_IN") else _SYMBOLS.get(call.name)
    if not symbol or len({len(each["arguments"]) for each in (left, *others)}) > 1:
        return None
    tests = []
    for right in others:
        pairs = [
            comparable(call, *pair) for pair in zip(operands(left), operands(right), strict=True)
        ]
        test = fill(BOOLEAN, f"$1 {symbol} $2", *pairs[-1])
        for pair in reversed(pairs[:-1]):
            template = {"=": "$1 = $2 AND $3", "<>": "$1 <> $2 OR $3"}.get(symbol)
            ordered = f"CASE WHEN $1 = $2 THEN $3 ELSE $1 {symbol} $2 END"
            test = fill(BOOLEAN, template or ordered, *pair, test)
        tests.append(test)
    found = Expr({"class": "CONJUNCTION", "type": "CONJUNCTION_OR", "children": tests}, BOOLEAN)
    found = tests[0] if len(tests) == 1 else found
    return fill(BOOLEAN, "NOT $1", found) if call.name == "COMPARE_NOT_IN" else found


def row_is_null(call: Call, value: Expr) -> Expr | None:
    """It is, or is not, only if that holds for all its fields."""
    if not _is_row(value):
        return None
    tests = (call.changed(field, type=BOOLEAN) for field in operands(value))
    return reduce(lambda left, right: fill(BOOLEAN, "$1 AND $2", left, right), tests)


def any_of_array(call: Call, *given: Expr) -> Expr | None:
    """DuckDB parses `x = ANY(array)` as a subquery, which has no rows if the array is NULL."""
    query = call.expr["subquery"]["node"]
    item = query.get("select_list", [{}])[0]
    if not given or item.get("function_name") != "unnest" or "query_location" in item:
        return None
    (value,), (elements,) = given, operands(item)
    if elements.type == UNTYPED and value.type != UNKNOWN:
        elements = from_literal(elements, value.type.settled.array, call.context)
    elif value.string is not None and elements.kind == "array":
        value = from_literal(value, elements.type.element, call.context)
    unnested = query | {"select_list": [fill_as_is(UNKNOWN, "unnest($1)", elements)]}
    test = Expr(call.expr | {"child": value, "subquery": {"node": unnested}})
    if elements["class"] == "PARAMETER" or elements.name in ("ARRAY_CONSTRUCTOR", "list_value"):
        return test.typed(BOOLEAN)
    return fill_as_is(BOOLEAN, "CASE WHEN $1 IS NOT NULL THEN $2 END", elements, test)


def one_of(call: Call, *given: Expr) -> Expr | None:
    """coalesce, greatest, least and ARRAY[...]."""
    if not given:
        return None
    united = unified(given, call.context)
    kind = common_type(united)
    if kind.kind == "interval" and call.name in ("greatest", "least"):  # DuckDB's misjudge some
        listed = ", ".join(f"${at}" for at in range(1, len(given) + 1))
        return fill(
            kind, f"list_{'max' if call.name == 'greatest' else 'min'}([{listed}])", *united
        )
    return call.changed(*united)


def case(call: Call, *given: Expr) -> Expr:
    """Its operands are each WHEN with its THEN, and last the ELSE."""
    results = unified([*given[1::2], given[-1]], call.context)
    paired = (each for pair in zip(given[:-1:2], results, strict=False) for each in pair)
    return call.changed(*paired, results[-1])


def null_if(call: Call, value: Expr, other: Expr) -> Expr:
    """The result has the type in which the first is compared. DuckDB's evaluates it twice."""
    left, right = comparable(call, value, other)
    if left.type in (UNKNOWN, UNTYPED):
        return call.changed(left, right)
    if value.kind == "real":
        left = value
    elif left.kind in ("integer", "numeric") and right.kind == "double":
        left = cast(left, DOUBLE)
    elif left.kind == "integer" and right.kind == "numeric":
        left = cast(left, decimal(*left.type.digits))
    return fill(left.type, "CASE WHEN $1 = $2 THEN NULL ELSE $1 END", left, right)
