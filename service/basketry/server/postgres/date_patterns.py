"""The patterns of PostgreSQL's to_char, to_date and to_timestamp, in DuckDB's terms."""

import re

from basketry.errors import NotSupported
from basketry.sqltext import quote_text

_FORMATS = {
    "YYYY": "%Y",
    "IYYY": "%G",
    "YY": "%y",
    "MM": "%m",
    "IW": "%V",
    "DDD": "%j",
    "DD": "%d",
    "HH24": "%H",
    "HH12": "%I",
    "HH": "%I",
    "MI": "%M",
    "SS": "%S",
    "MS": "%g",
    "US": "%f",
    "ID": "%u",
    "AM": "%p",
    "PM": "%p",
    "OF": "%z",
    "MONTH": "%B",
    "MON": "%b",
    "DAY": "%A",
    "DY": "%a",
}
_COMPUTED = {
    "Q": "quarter(moment)::VARCHAR",
    "D": "(dayofweek(moment) + 1)::VARCHAR",
    "WW": "lpad(((dayofyear(moment) + 6) // 7)::VARCHAR, 2, '0')",
    "W": "((day(moment) + 6) // 7)::VARCHAR",
}
_WORDS = ("MONTH", "MON", "DAY", "DY", "AM", "PM")
_FIELDS = "|".join(sorted([*_FORMATS, *_COMPUTED], key=len, reverse=True))
_PART = re.compile(rf'(?is)(FM)?(?!SSSS|IDDD)({_FIELDS})|"([^"]*)"|([^a-z\d]|T(?!H|Z))|(.)')


def to_char(pattern: str) -> str:
    """SQL that spells a value named `moment`."""
    pieces = [
        _spelled(field, is_trimmed) if field else quote_text(literal)
        for is_trimmed, field, literal in _parts(pattern)
    ]
    return f"if(moment IS NULL, NULL, {' || '.join(pieces) or quote_text('')})"


def strptime_format(pattern: str) -> str:
    """
    >>> strptime_format('YYYY-MM-DD"T"HH24')
    '%Y-%m-%dT%H'
    """
    parts = _parts(pattern)
    if any(field.upper() in _COMPUTED for _, field, _ in parts):
        raise _unsupported(pattern)
    return "".join(
        _FORMATS[field.upper()] if field else text.replace("%", "%%") for _, field, text in parts
    )


def _parts(pattern: str) -> list[tuple[bool, str, str]]:
    found = _PART.findall(pattern)
    if any(unknown for *_, unknown in found):
        raise _unsupported(pattern)
    return [(bool(trim), field, quoted or plain) for trim, field, quoted, plain, _ in found]


def _spelled(field: str, is_trimmed: bool) -> str:
    name = field.upper()
    text = _COMPUTED.get(name) or f"strftime(moment, '{_FORMATS[name]}')"
    if name not in _WORDS:
        return f"{text}::INTEGER::VARCHAR" if is_trimmed else text
    if field.isupper() or field.islower():
        text = f"{'upper' if field.isupper() else 'lower'}({text})"
    return f"rpad({text}, 9, ' ')" if name in ("MONTH", "DAY") and not is_trimmed else text


def _unsupported(pattern: str) -> NotSupported:
    hint = "Use strftime or strptime for dates, and format or round for numbers."
    return NotSupported(f"The pattern '{pattern}' is not supported.", hint=hint)
