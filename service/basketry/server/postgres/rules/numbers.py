"""Arithmetic. Integers stay whole, decimals stay exact, and no result is silently infinite."""

from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

from basketry.errors import InvalidValue
from basketry.server.postgres.expression import Expr, cast, constant, failure, fill, refusal
from basketry.server.postgres.input_syntax import exact_number
from basketry.server.postgres.number_patterns import number_to_char
from basketry.server.postgres.rules.call import Call
from basketry.server.postgres.rules.coercion import common_type
from basketry.server.postgres.sql_types import (
    DOUBLE,
    INTEGER,
    MOST_DIGITS,
    QUOTIENT,
    QUOTIENT_SCALE,
    REAL,
    TEXT,
    Type,
    decimal,
)

_WHOLE_OF_A_QUOTIENT = MOST_DIGITS - QUOTIENT_SCALE
_SHORT_DIGITS = 18  # up to here DuckDB calculates in 64 bits, and does not widen a product
_ENOUGH_WHOLE_DIGITS = 14
_OUT_OF_RANGE = failure("22003", "The value is out of range.")


def number_literal(call: Call) -> Expr | None:
    """1e3 is numeric, where DuckDB has a double."""
    if (text := call.expr.number) is None or "e" not in text.lower() or "x" in text.lower():
        return None
    if abs(float(text)) == float("inf"):
        raise InvalidValue(f"{text} is out of range.", sqlstate="22003")
    digits, kind = exact_number(text)
    return None if kind == DOUBLE else cast(constant(digits), kind)


def whole_arithmetic(call: Call, left: Expr, right: Expr) -> Expr:
    """DuckDB would calculate in a smallint's own type, beside a literal that fits it."""
    kind = common_type([left, right])
    name = {"/": "//", "mod": "%"}.get(call.name, call.name)
    if any(each.type.digits < INTEGER.digits for each in (left, right)):
        left, right = (each if each.type == kind else cast(each, kind) for each in (left, right))
    return call.operator(name, left, right).typed(Type(kind.name))


def float_arithmetic(call: Call, left: Expr, right: Expr) -> Expr:
    """Only two reals give a real. DuckDB's // divides floats too, and fails on zero."""
    kind = REAL if left.kind == right.kind == "real" else DOUBLE
    given = [each if each.kind == kind.kind else cast(each, kind) for each in (left, right)]
    formula = f"$1 {'//' if call.name == '/' else call.name} $2"
    known = [Decimal(each.number) for each in (left, right) if each.number]
    cannot_overflow = {
        "+": bool(known),
        "-": bool(known),
        "*": any(abs(each) <= 1 for each in known),
        "/": abs(Decimal(right.number or 0)) >= 1,
    }
    if cannot_overflow[call.name]:
        return fill(kind, formula, *given)
    return finite(formula, *given, kind=kind)


def finite(formula: str, *given: Expr, kind: Type = DOUBLE) -> Expr:
    """It fails where finite arguments have no finite result."""
    are_finite = " AND ".join(f"isfinite(${at})" for at in range(1, len(given) + 1))
    overflows = f"NOT isfinite({formula}) AND {are_finite}"
    return fill(kind, f"CASE WHEN {overflows} THEN {_OUT_OF_RANGE} ELSE {formula} END", *given)


def multiply(call: Call, left: Expr, right: Expr) -> Expr:
    (left_whole, left_scale), (right_whole, right_scale) = left.type.digits, right.type.digits
    whole, scale = left_whole + right_whole, left_scale + right_scale
    if scale > QUOTIENT_SCALE and whole + scale > MOST_DIGITS:
        return _long_product(left, right)
    is_short = max(sum(left.type.digits), sum(right.type.digits)) <= _SHORT_DIGITS
    if is_short and _SHORT_DIGITS - scale < min(whole, _ENOUGH_WHOLE_DIGITS):
        left = cast(left, decimal(MOST_DIGITS, left_scale, left.type.is_rounded))
    return call.operator("*", left, right)


def _long_product(left: Expr, right: Expr) -> Expr:
    """All its places would leave no room before the point, so it keeps those of a quotient."""
    kind = decimal(MOST_DIGITS, QUOTIENT_SCALE, left.type.is_rounded or right.type.is_rounded)
    fractions = [f"(${at} - trunc(${at}))::DECIMAL(20, 19)" for at in (1, 2)]
    first, second = (f"${at}::{kind.name}" for at in (1, 2))
    in_parts = (
        f"trunc($1) * {second} + ({first} - trunc($1)) * trunc($2) "
        f"+ round({' * '.join(fractions)}, {QUOTIENT_SCALE})"
    )
    if (room := (MOST_DIGITS - left.type.scale - right.type.scale) // 2) > 0:
        is_small = f"abs(trunc($1)) < {10**room} AND abs(trunc($2)) < {10**room}"
        at_once = f"($1::DECIMAL(38, {left.type.scale}) * $2)::{kind.name}"
        in_parts = f"if({is_small}, {at_once}, ({in_parts})::{kind.name})"
    return fill(kind, f"({in_parts})::{kind.name}", left, right)


def divide(call: Call, left: Expr, right: Expr) -> Expr:
    """To 20 places. Where that needs more than 38 digits on the way, to 15 significant ones."""
    if factor := _short_reciprocal(right):  # as for the bins of a histogram
        product = multiply(call, _as_decimal(left), factor)
        return product.typed(replace(product.type, is_rounded=True))
    (whole, scale), room = left.type.digits, _WHOLE_OF_A_QUOTIENT - right.type.scale
    if whole <= room:
        kind = decimal(whole + right.type.scale, QUOTIENT_SCALE, is_rounded=True)
        return cast(fill(kind, f"decimal_division($1, $2, {QUOTIENT_SCALE})", left, right), kind)
    quotient = _significant("$1::DOUBLE // $2::DOUBLE", QUOTIENT)
    if room > 0 and room + scale <= MOST_DIGITS:
        narrow = f"TRY_CAST($1 AS {decimal(room, scale).name})"
        quotient = f"coalesce(decimal_division({narrow}, $2, {QUOTIENT_SCALE}), {quotient})"
    return fill(QUOTIENT, quotient, left, right)


def _short_reciprocal(divisor: Expr) -> Expr | None:
    if not divisor.number or divisor.type == DOUBLE or not Decimal(divisor.number):
        return None
    reciprocal = 1 / Fraction(divisor.number)
    if 10**6 % reciprocal.denominator or abs(reciprocal) > 10**6:
        return None
    digits, kind = exact_number(str(Decimal(reciprocal.numerator) / reciprocal.denominator))
    return cast(constant(digits), kind)


def _as_decimal(value: Expr) -> Expr:
    return value if value.kind == "numeric" else cast(value, decimal(*value.type.digits))


def remainder(call: Call, left: Expr, right: Expr) -> Expr:
    """Of two decimals that 38 digits do not hold, DuckDB would give a double."""
    kind = common_type([_as_decimal(left), _as_decimal(right)])
    return fill(kind, "$1 % $2", cast(left, kind), cast(right, kind))


def whole_quotient(call: Call, left: Expr, right: Expr) -> Expr:
    scale = max(left.type.scale, right.type.scale)
    units = [f"(${at}::DECIMAL(38, {scale}) * {10**scale})::HUGEINT" for at in (1, 2)]
    kind = decimal(MOST_DIGITS, 0)
    if scale > _WHOLE_OF_A_QUOTIENT // 2:
        return fill(kind, "trunc($1)", divide(call, left, right))
    return fill(kind, f"({' // '.join(units)})::{kind.name}", left, right)


def _significant(double: str, kind: Type) -> str:
    """A double goes by its first 15 digits: 0.145 is a tie, although its bits are a little less."""
    return f"printf('%.14e', {double})::{kind.name}"


def float_as_decimal(value: Expr, kind: Type) -> Expr:
    digits = "printf('%.5e', $1::DOUBLE)::" + kind.name
    return fill(kind, digits if value.kind == "real" else _significant("$1", kind), value)


def unless_too_small(value: Expr) -> Expr:
    """A double whose digits lie past the places of a quotient would silently lose them."""
    is_lost = f"abs($1) < 1e-8 AND abs($1 - round($1, {QUOTIENT_SCALE})) > abs($1) * 1e-12"
    fails = refusal(f"A numeric with more than {QUOTIENT_SCALE} places")
    return fill(value.type, f"CASE WHEN {is_lost} THEN {fails} ELSE $1 END", value)


def through_double(call: Call, *given: Expr) -> Expr:
    """For sqrt, ln and the like: of a numeric they are numeric, and of any other a double."""
    name = "power" if call.name == "^" else call.name
    holes = ", ".join(f"${at}" for at in range(1, len(given) + 1))
    result = finite(f"{name}({holes})", *(cast(each, DOUBLE) for each in given))
    kinds = {each.kind for each in given}
    is_exact = "numeric" in kinds or (name == "log" and len(given) == 2)
    return (
        float_as_decimal(result, QUOTIENT)
        if is_exact and not kinds & {"real", "double"}
        else result
    )


def round_float(call: Call, value: Expr) -> Expr:
    """A tie goes to the even neighbour."""
    is_tie = "abs($1 - trunc($1)) = 0.5"
    return fill(DOUBLE, f"if({is_tie}, 2 * round($1 / 2), round($1))", cast(value, DOUBLE))


def of_double(call: Call, value: Expr) -> Expr:
    """For trunc and the like, which have no form for integers or reals."""
    given = value if value.type == DOUBLE else cast(value, DOUBLE)
    return cast(call.changed(given), DOUBLE) if call.name == "sign" else call.changed(given)


def of_decimal(call: Call, value: Expr) -> Expr:
    if call.name == "sign":
        return cast(call.changed(value), decimal(1, 0))
    whole, scale = value.type.digits
    return cast(call.changed(value), decimal(whole + 1, 0)) if scale else value


def round_to_places(call: Call, value: Expr, places: Expr) -> Expr:
    """The result has just these places, as its text shows."""
    count = int(call.constant(places, "number of places"))
    whole, _ = value.type.digits
    rounded = call.changed(cast(value, decimal(whole + 1, value.type.scale)), constant(count))
    return cast(rounded, decimal(whole + 1, min(max(count, 0), QUOTIENT_SCALE)))


def width_bucket(call: Call, value: Expr, low: Expr, high: Expr, count: Expr) -> Expr:
    kind = common_type([value, low, high])
    if kind.kind == "numeric":
        offset, width = (call.operator("-", cast(each, kind), low) for each in (value, high))
        share = divide(call, multiply(call, offset, count), width)
    else:
        given = (cast(each, DOUBLE) for each in (value, low, high))
        share = fill(DOUBLE, "$4 * (($1 - $2) // ($3 - $2))", *given, count)
    bucket = "CASE WHEN $1 < 0 THEN 0 WHEN $1 >= $2 THEN $2 + 1 ELSE floor($1)::INTEGER + 1 END"
    return fill(INTEGER, f"({bucket})::INTEGER", share, count)


def spell(call: Call, value: Expr, pattern: Expr) -> Expr:
    exact = value if value.kind in ("integer", "numeric") else float_as_decimal(value, QUOTIENT)
    return fill(TEXT, number_to_char(call.constant(pattern, "number pattern")), exact)
