"""Which text columns hold dates or times. One value suggests the spellings; all must then fit."""

import re
from typing import NamedTuple

from basketry.loading.incoming import BadInput
from basketry.loading.numbers import MISSING_SQL

_CLOCK = r"\d\d?:\d\d(:\d\d(\.\d{1,6})?)?"
_ISO = r"\d{4}[-/]\d\d?[-/]\d\d?"
_ZONE = r" ?(Z|UTC|[-+]\d\d(:?\d\d)?)"
_TIGHT_ZONE = "replace(replace({0}, ' +', '+'), ' -', '-')"  # DuckDB takes no space before it
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_ANY_TIME = rf"( {_CLOCK}( [AaPp][Mm])?)?"
_NAMED_MONTHS = {
    r"\d\d?-[A-Za-z]{3}-\d{4}": ["%d-%b-%Y"],
    r"\d\d?-[A-Za-z]{3}-\d\d": ["%d-%b-%y"],
    r"[A-Za-z]{3}-\d\d?-\d\d": ["%b-%d-%y"],
    r"\d\d? [A-Za-z]{3,9} \d{4}": ["%d %b %Y", "%d %B %Y"],
    r"[A-Za-z]{3,9} \d\d?, \d{4}": ["%b %d, %Y", "%B %d, %Y"],
}


class Spelling(NamedTuple):
    pattern: str
    parse: str  # SQL over {}, NULL where it fails
    order: str | None = None  # where the spelling does not show it

    def fits_sql(self, value: str) -> str:
        return (
            f"bool_and(CASE WHEN {value} IS NULL THEN true "
            f"WHEN regexp_full_match({value}, ' *{self.pattern} *') "
            f"THEN {self.parse.format(value)} IS NOT NULL "
            f"ELSE lower(trim({value})) IN {MISSING_SQL} END)"
        )


def spellings_like(example: str, order: str | None) -> list[Spelling]:
    found = [
        Spelling(rf"{_ISO}([ T]{_CLOCK})?", "TRY_CAST({} AS TIMESTAMP)"),
        Spelling(rf"{_ISO}[ T]{_CLOCK}{_ZONE}", f"TRY_CAST({_TIGHT_ZONE} AS TIMESTAMPTZ)"),
        Spelling(rf"{_ISO}[ T]\d\d:\d\d:\d\d\.\d{{7,9}}", "TRY_CAST({} AS TIMESTAMP_NS)"),
        Spelling(r"\d\d:\d\d:\d\d(\.\d{1,6})?", "TRY_CAST({} AS TIME)"),
        *(_spelling(pattern, formats, example) for pattern, formats in _NAMED_MONTHS.items()),
    ]
    for mark in "/-.":
        # With dots the day comes first wherever they are used, and 1.2.11 is rather a version.
        orders = [order] if order else ["dmy"] if mark == "." else ["dmy", "mdy"]
        long = rf"\d\d?\{mark}\d\d?\{mark}\d{{4}}"
        short = r"\d\d\.\d\d\.\d\d" if mark == "." else rf"\d\d?\{mark}\d\d?\{mark}\d\d"
        for field_order in orders:
            fields = mark.join(f"%{letter}" for letter in field_order)
            found.append(_spelling(long, [fields.replace("y", "Y")], example, field_order))
        for field_order in orders if order or mark == "." else [*orders, "ymd"]:
            fields = mark.join(f"%{letter}" for letter in field_order)
            found.append(_spelling(short, [fields], example, field_order))
    return [spelling for spelling in found if re.fullmatch(spelling.pattern, example)]


def cast_sql(value: str, name: str, example: str, fitting: list[Spelling], has_time: bool) -> str:
    if len(fitting) > 1:
        orders = " or ".join(f"--date-order {spelling.order}" for spelling in fitting)
        raise BadInput(
            f"The dates in column {name}, such as {example}, can be read in more than one way.",
            hint=f"Use {orders}.",
        )
    parsed = fitting[0].parse.format(value)
    return parsed if has_time else f"{parsed}::DATE"


def _spelling(pattern: str, formats: list[str], example: str, order: str | None = None) -> Spelling:
    likeliest = sorted(_TIMES, key=lambda time: time.count(":") != example.count(":"))
    listed = ", ".join(f"'{date}{time}'" for time in likeliest for date in formats)
    return Spelling(pattern + _ANY_TIME, f"try_strptime({{}}, [{listed}])", order)
