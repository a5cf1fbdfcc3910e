"""Reads literals in the many spellings that PostgreSQL takes, and gives DuckDB's."""

import calendar
import re
from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from fractions import Fraction

from basketry.errors import Error, InvalidValue, NotSupported
from basketry.server.postgres.sql_types import DOUBLE, MOST_DIGITS, Type, decimal
from basketry.server.postgres.zones import zone_in_query
from basketry.server.values.columns import MICROS_A_DAY

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*"
_DAYS = {  # each spelling with the order of its fields; None stands for that of DateStyle
    r"(\d{3,7})[-/.](\d\d?)[-/.](\d\d?)": "YMD",
    r"(\d{4})(\d\d)(\d\d)": "YMD",
    r"(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d?)": None,
    rf"({_MONTH})[- ]+(\d\d?)[-, ]+(\d{{4}})": "MDY",
    rf"(\d\d?)[- ]*({_MONTH})[-, ]*(\d{{4}})": "DMY",
    rf"(\d{{4}})[- ]({_MONTH})[- ](\d\d?)": "YMD",
}
_CLOCK = re.compile(
    r"(?i)(?:[ T]*(?P<hour>\d\d?):(?P<minute>\d\d?)(?::(?P<second>\d\d?(?:\.\d*)?))?)? *"
    r"(?P<half>[AP]M)? *(?P<zone>(?!BC)[a-z][\w/+:-]*|[+-]\d\d?(?::?\d\d){0,2})? *(?P<era>BC)?"
)
_UNITS = {  # each as months, days or microseconds
    name: (field, size)
    for names, field, size in (
        ("millennium millennia millenniums", 0, 12_000),
        ("century centuries", 0, 1200),
        ("decade decades", 0, 120),
        ("y yr yrs year years", 0, 12),
        ("mon mons month months", 0, 1),
        ("w week weeks", 1, 7),
        ("d day days", 1, 1),
        ("h hr hrs hour hours", 2, 3_600_000_000),
        ("m min mins minute minutes", 2, 60_000_000),
        ("s sec secs second seconds", 2, 1_000_000),
        ("ms msec msecs millisecond milliseconds", 2, 1000),
        ("us usec usecs microsecond microseconds", 2, 1),
    )
    for name in names.split()
}
_NUMBER = r"[+-]? *(?:\d{1,18}(?:\.\d{0,18})?|\.\d{1,18})"
_INTERVAL_PART = re.compile(
    rf" *(?:(?P<sign>[+-]?)(?:(?P<clock>\d+:\d+(?::\d+(?:\.\d*)?)?)|(?P<years>\d+)-(?P<months>\d+))"
    rf"|(?P<count>{_NUMBER}) *(?P<unit>[a-z]*)) *,?"
)
_ISO_UNITS = {"y": "y", "m": "mon", "w": "w", "d": "d"}


def exact_number(text: str) -> tuple[str, Type]:
    """Its digits, and the type that keeps just those. That is a double if no decimal can.

    >>> exact_number("1.5e3"), exact_number("NaN")[1].name
    (('1500', Type(name='DECIMAL(4,0)', declared='', is_rounded=False)), 'DOUBLE')
    """
    try:
        number = Decimal(text)
    except InvalidOperation:
        raise InvalidValue(f"'{text[:80]}' is not a number.", sqlstate="22P02") from None
    if not number.is_finite():
        return text, DOUBLE
    whole, scale = max(number.adjusted() + 1, 1), max(-int(number.as_tuple().exponent), 0)
    if whole + scale <= MOST_DIGITS:
        return f"{number:f}", decimal(whole, scale)
    if number and abs(float(number)) in (0, float("inf")):
        raise NotSupported(f"A number such as {text[:80]} is not supported.")
    return text, DOUBLE


def read_boolean(text: str) -> str:
    word = text.strip().lower()
    if word in ("1", "on") or (word and any(each.startswith(word) for each in ("true", "yes"))):
        return "true"
    if word in ("0", "of", "off") or (
        word and any(each.startswith(word) for each in ("false", "no"))
    ):
        return "false"
    raise InvalidValue(f"'{text[:80]}' is not true or false.", sqlstate="22P02")


def read_moment(text: str, kind: str, date_style: Callable[[], str]) -> str:
    """A type without a zone ignores one that is given.

    >>> read_moment("1/2/26 3:04 PM EST", "timestamptz", lambda: "ISO, MDY")
    '2026-01-02 15:04:00 Etc/GMT+5'
    """
    if (written := text.strip()).lower().lstrip("+-") in ("infinity", "epoch"):
        return written
    day, rest = _day(written, date_style)
    if not (clock := _CLOCK.fullmatch(rest)) or not (clock["hour"] if kind == "time" else day):
        raise _unreadable(text, kind)
    hour = int(clock["hour"] or 0)
    if clock["half"] and hour <= 12:
        hour = hour % 12 + (12 if clock["half"].upper() == "PM" else 0)
    second = round(Decimal(clock["second"] or 0), 6)  # DuckDB would cut it off
    time = f"{hour:02}:{int(clock['minute'] or 0):02}:{second:09.6f}".removesuffix(".000000")
    day += " (BC)" if clock["era"] else ""
    if kind != "timestamptz" or not clock["zone"]:
        return {"date": day, "time": time}.get(kind, f"{day} {time}")
    if offset := re.fullmatch(r"([+-])(\d\d?)((?::?\d\d)*)", clock["zone"]):
        return f"{day} {time}{offset[1]}{int(offset[2]):02}{offset[3]}"
    return f"{day} {time} {zone_in_query(clock['zone'])}"


def _day(text: str, date_style: Callable[[], str]) -> tuple[str, str]:
    """With the rest of the text."""
    for spelling, order in _DAYS.items():
        if found := re.match(rf"(?i){spelling}(?!\d)", text):
            order = order or date_style()[-3:]
            order = "MDY" if order == "YMD" and len(found[3]) == 4 else order
            year, month, day = (found[order.index(field) + 1] for field in "YMD")
            century = 0 if len(year) > 2 else 2000 if int(year) < 70 else 1900
            number = int(month) if month.isdigit() else _MONTHS.index(month[:3].lower()) + 1
            days = calendar.monthrange(2000 + int(year) % 400, number)[1] if 0 < number < 13 else 0
            if not 0 < int(day) <= days:
                raise InvalidValue(f"There is no such day as '{found[0]}'.", sqlstate="22008")
            return f"{century + int(year):04}-{number:02}-{int(day):02}", text[found.end() :]
    return "", text


def read_interval(text: str) -> str:
    """The fraction of a month becomes days, and that of a day hours.

    >>> read_interval("1.5 months"), read_interval("P1Y2M") == read_interval("1-2")
    ('1 months 15 days 0 microseconds', True)
    """
    written, fields = _from_iso(text.strip().lower().lstrip("@")), [0, 0, 0]
    sign, written, at = -1 if written.endswith("ago") else 1, written.removesuffix("ago"), 0
    while at < len(written) or not at:
        if not (part := _INTERVAL_PART.match(written, at)):
            raise _unreadable(text, "interval")
        at = part.end()
        unit = part["unit"] or ("d" if ":" in written[at:] else "s")
        if part["count"] and unit not in _UNITS:
            return text  # DuckDB knows quarters too
        for count, name in _counts(part, unit):
            _add(fields, sign * count, *_UNITS[name])
    return "{} months {} days {} microseconds".format(*fields)


def _from_iso(text: str) -> str:
    if not (parts := re.fullmatch(r"p([-\d.ymwd]*)(?:t([-\d.hms]+))?", text)):
        return text
    days = re.sub("[ymwd]", lambda unit: f" {_ISO_UNITS[unit[0]]} ", parts[1])
    return days + re.sub("[hms]", r" \g<0> ", parts[2] or "")


def _counts(part: re.Match[str], unit: str) -> list[tuple[Fraction, str]]:
    if part["count"]:
        return [(Fraction(part["count"].replace(" ", "")), unit)]
    given = part["clock"].split(":") if part["clock"] else [part["years"], part["months"]]
    units = ("h", "m", "s") if part["clock"] else ("y", "mon")
    return [
        (Fraction(part["sign"] + count), name) for count, name in zip(given, units, strict=False)
    ]


def _add(fields: list[int], count: Fraction, field: int, size: int) -> None:
    amount = count * size
    if field == 2 or size >= 12:  # the fraction of a year stops at months
        fields[field] += round(amount)
        return
    fields[field] += int(amount)
    _add(fields, (amount - int(amount)) * (30 if field == 0 else MICROS_A_DAY), field + 1, 1)


def _unreadable(text: str, kind: str) -> Error:
    if not re.search(r"\d", text):
        return InvalidValue(f"'{text[:80]}' is no {kind}.", sqlstate="22007")
    example = "1 day 02:03:04" if kind == "interval" else "2026-01-02 15:04:05"
    message = f"The spelling '{text[:80]}' of a {kind} is not supported."
    return NotSupported(message, hint=f"Write it like '{example}'.")
