"""Dates, times and intervals."""

from basketry.server.postgres.date_patterns import to_char, to_moment
from basketry.server.postgres.expression import Expr, cast, constant, failure, fill, refusal
from basketry.server.postgres.interval_parts import MICROS, MONTHS
from basketry.server.postgres.rules.call import Call
from basketry.server.postgres.rules.coercion import common_type
from basketry.server.postgres.sql_types import (
    DATE,
    DOUBLE,
    INTERVAL,
    TEXT,
    TIMESTAMP,
    TIMESTAMPTZ,
    Type,
    decimal,
)
from basketry.server.postgres.zones import zone_in_query
from basketry.server.values.columns import MICROS_A_DAY

_UNITS = {
    spelling: unit
    for unit, spellings in {
        "second": "s sec secs second seconds",
        "millisecond": "ms msec msecs millisecond milliseconds",
        "microsecond": "us usec usecs microsecond microseconds",
        "century": "c cent century centuries",
        "millennium": "mil mils millennium millennia",
        "quarter": "qtr quarter",
    }.items()
    for spelling in spellings.split()
}
_MAKERS = {
    "years": "to_years({}::INTEGER)",
    "months": "to_months({}::INTEGER)",
    "weeks": "to_weeks({}::INTEGER)",
    "days": "to_days({}::INTEGER)",
    "hours": "to_hours({}::BIGINT)",
    "mins": "to_minutes({}::BIGINT)",
    "secs": "to_microseconds(({}::DOUBLE * 1000000)::BIGINT)",
}


def _unit(call: Call, unit: Expr) -> str:
    name = call.constant(unit, "unit").lower()
    return _UNITS.get(name, name)


def extract(call: Call, unit: Expr, source: Expr) -> Expr | None:
    """`extract` gives a numeric and `date_part` a double. Seconds keep their fraction."""
    if not unit.is_constant:
        fractional = "regexp_matches($1, '(?i)^(s|ms|mill?is|epoch)')"
        fails = refusal("A unit of seconds that is not constant")
        return fill(DOUBLE, f"if({fractional}, {fails}, date_part($1, $2))::DOUBLE", unit, source)
    name = _unit(call, unit)
    if name == "epoch":
        units, places = _epoch_micros(source), 6
    elif name in ("second", "millisecond"):
        units, places = "microsecond($1)", 6 if name == "second" else 3
    elif name == "julian":
        day = "(date_diff('day', DATE '1970-01-01', $1::DATE) + 2440588)"
        fraction = f"{MICROS}::HUGEINT * {10**12} // {MICROS_A_DAY}"
        units, places = f"{day}::HUGEINT * {10**12} + {fraction}", 12
    else:
        units, places = "date_part($2, $1)", 0
    if source.kind == "date" and name in ("epoch", "julian"):
        units, places = f"({units}) // {10**places}", 0
    if call.is_written_as("date_part"):
        return fill(DOUBLE, f"({units})::DOUBLE / {10**places}", source, constant(name))
    kind = decimal(12 if name in ("epoch", "julian") else 10, places)
    exact = f"({units})::DECIMAL({sum(kind.digits)}, 0) * {10**-places:.{places}f}"
    return fill(kind, f"({exact if places else units})::{kind.name}", source, constant(name))


def _epoch_micros(source: Expr) -> str:
    if source.kind != "interval":
        return "epoch_us($1)"
    days = "year($1) * 36525 + month($1) * 3000 + day($1) * 100"  # in hundredths
    return f"({days}) * {MICROS_A_DAY // 100} + {MICROS}"


def truncate(call: Call, unit: Expr, source: Expr, zone: Expr | None = None) -> Expr | None:
    """A date counts as a timestamp with a zone, and a century begins with its year 1."""
    if source.kind == "time":
        source = fill(INTERVAL, "to_microseconds(epoch_us($1))", source)
    elif source.kind == "date" or zone is not None:
        source = cast(source, TIMESTAMPTZ)
    if zone is not None:
        local = truncate(call, unit, at_time_zone(call, zone, source))
        return local and at_time_zone(call, zone, local)
    kind = Type(source.type.name) if source.kind != "timestamp" else TIMESTAMP
    years = {"century": 100, "millennium": 1000}.get(_unit(call, unit) if unit.is_constant else "")
    if years and source.kind != "interval":
        first = f"make_date((year($1) - 1) // {years} * {years} + 1, 1, 1)"
        return fill(kind, f"{first}::{kind.name}", source)
    return fill(kind, "date_trunc($1, $2)", unit, source)


def at_time_zone(call: Call, zone: Expr, moment: Expr) -> Expr:
    if moment.kind == "date":
        moment = cast(moment, TIMESTAMPTZ)
    kind = TIMESTAMP if moment.kind == "timestamptz" else TIMESTAMPTZ
    if zone.kind == "interval":
        shifted = "timezone('UTC', $2) + $1" if kind == TIMESTAMP else "timezone('UTC', $2 - $1)"
        return fill(kind, shifted, zone, moment)
    if (name := call.context.value(zone)) is not None:
        return fill(kind, "timezone($1, $2)", constant(zone_in_query(name)), moment)
    fails = refusal("A time zone from a column, other than a region such as Europe/London,")
    region = f"CASE WHEN NOT regexp_matches($1, '(?i)/|^(UTC|GMT)$') THEN {fails} ELSE $1 END"
    return fill(kind, f"timezone({region}, $2)", zone, moment)


def difference(call: Call, later: Expr, earlier: Expr) -> Expr:
    """It is the time that has passed. DuckDB would count days by the wall clock."""
    kind = common_type([later, earlier])
    moments = (each if each.kind == kind.kind else cast(each, kind) for each in (later, earlier))
    if kind.kind == "timestamptz":
        return fill(INTERVAL, "timezone('UTC', $1) - timezone('UTC', $2)", *moments)
    return fill(INTERVAL, "$1 - $2", *moments)


def shifted(call: Call, moment: Expr, span: Expr) -> Expr:
    """By months, then days, then time. Across a change of the clocks, that order matters."""
    if moment.kind != "timestamptz" or _has_one_part(span):
        return call.changed(moment, span)
    parts = (
        f"to_months({MONTHS}::INTEGER)",
        "to_days(day($1)::INTEGER)",
        f"to_microseconds({MICROS})",
    )
    return fill(TIMESTAMPTZ, f" {call.name} ".join(("$2", *parts)), span, moment)


def _has_one_part(span: Expr) -> bool:
    """Whether it is a literal, as `read_interval` spells it, of which two parts are zero."""
    literal = span["child"].string if span["class"] == "CAST" else None
    return (literal or "").split()[::2].count("0") >= 2


def age(call: Call, *given: Expr) -> Expr:
    local = [cast(each, TIMESTAMP) for each in given]
    return fill(
        INTERVAL, "age($1, $2)" if len(given) > 1 else "age(today()::TIMESTAMP, $1)", *local
    )


def bin_start(call: Call, stride: Expr, moment: Expr, origin: Expr) -> Expr:
    """Bins have a fixed length, whatever the clocks do."""
    kind = common_type([moment, origin])
    kind = TIMESTAMP if kind.kind == "timestamp" else TIMESTAMPTZ
    width = f"(day($1) * {MICROS_A_DAY} + {MICROS})"
    past = f"((epoch_us($2) - epoch_us($3)) % {width} + {width}) % {width}"
    fails = failure("22008", "date_bin takes a stride above zero, without months or years.")
    is_wrong = f"year($1) <> 0 OR month($1) <> 0 OR {width} <= 0"
    template = f"if({is_wrong}, {fails}, $2 - to_microseconds({past}))"
    return fill(kind, template, stride, cast(moment, kind), cast(origin, kind))


def scaled_interval(call: Call, left: Expr, right: Expr) -> Expr:
    span, factor = (left, right) if left.kind == "interval" else (right, left)
    if call.name == "*":
        return fill(
            INTERVAL, "$1 * $2", span, factor if factor.kind == "integer" else cast(factor, DOUBLE)
        )
    fails = failure("22012", "Division by zero.")
    template = f"if($2 = 0 AND $1 IS NOT NULL, {fails}, $1 / $2)"
    return fill(INTERVAL, template, span, cast(factor, DOUBLE))


def justify(call: Call, span: Expr) -> Expr:
    months, days, micros = MONTHS, "day($1)", MICROS
    if call.name != "justify_hours":
        months, days = "0", f"(30 * {months} + {days})"
    if call.name != "justify_days":
        total = f"({days} * {MICROS_A_DAY} + {micros})"
        days, micros = f"({total} // {MICROS_A_DAY})", f"{total} % {MICROS_A_DAY}"
    if call.name != "justify_hours":
        months, days = f"({days} // 30)", f"({days} % 30)"
    made = f"to_months({months}::INTEGER) + to_days({days}::INTEGER) + to_microseconds({micros})"
    return fill(INTERVAL, made, span)


def make_interval(call: Call, *given: Expr) -> Expr | None:
    names = [each.get("alias", name).lower() for each, name in zip(given, _MAKERS, strict=False)]
    if len(names) < len(given) or not set(names) <= _MAKERS.keys():
        return None
    parts = (_MAKERS[name].format(f"${at}") for at, name in enumerate(names, 1))
    return fill(INTERVAL, " + ".join(parts) or "to_days(0)", *given)


def spell(call: Call, moment: Expr, pattern: Expr) -> Expr:
    if moment.kind == "date":
        moment = cast(moment, TIMESTAMPTZ)
    return fill(TEXT, to_char(call.constant(pattern, "pattern"), moment.kind), moment)


def read(call: Call, text: Expr, pattern: Expr) -> Expr:
    moment = fill(TIMESTAMP, to_moment(call.constant(pattern, "pattern")), text)
    return cast(moment, DATE if call.name == "to_date" else TIMESTAMPTZ)


def clock(call: Call) -> Expr:
    """DuckDB's only clock that moves within a transaction is that of its UUIDs, in milliseconds."""
    moving = "uuid_extract_timestamp(uuidv7())" if call.name == "clock_timestamp" else "NULL"
    return fill(TIMESTAMPTZ, f"greatest({moving}, now() + INTERVAL 1 MICROSECOND)")
