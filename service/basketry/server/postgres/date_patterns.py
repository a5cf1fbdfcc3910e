"""The patterns of PostgreSQL's to_char, to_date and to_timestamp, in DuckDB's terms."""

import re

from basketry.errors import NotSupported
from basketry.server.postgres.expression import refusal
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
    "MONTH": "%B",
    "MON": "%b",
    "DAY": "%A",
    "DY": "%a",
}
_COMPUTED = {
    "OF": "printf('%+03d', timezone_hour($1)) "
    "|| if(timezone_minute($1) = 0, '', printf(':%02d', abs(timezone_minute($1))))",
    "Q": "quarter($1)::VARCHAR",
    "D": "(dayofweek($1) + 1)::VARCHAR",
    "WW": "lpad(((dayofyear($1) + 6) // 7)::VARCHAR, 2, '0')",
    "W": "((day($1) + 6) // 7)::VARCHAR",
}
_OF_A_SPAN = {  # each with its width
    "DD": ("day($1)", 2),
    "HH24": ("hour($1)", 2),
    "MI": ("minute($1)", 2),
    "SS": ("second($1)", 2),
}
_READ = {
    **dict.fromkeys(("YYYY", "IYYY"), r"\d{4}"),
    **dict.fromkeys(("YY", "MM", "IW", "DD", "HH24", "HH12", "HH", "MI", "SS"), r"\d\d?"),
    **dict.fromkeys(("MS", "DDD"), r"\d{1,3}"),
    **dict.fromkeys(("MONTH", "MON", "DAY", "DY", "AM", "PM"), "[A-Za-z]+"),
    "US": r"\d{1,6}",
    "ID": r"\d",
}
_WORDS = ("MONTH", "MON", "DAY", "DY", "AM", "PM")
_FIELDS = "|".join(sorted([*_FORMATS, *_COMPUTED], key=len, reverse=True))
_PART = re.compile(rf'(?is)(FM)?(?!SSSS|IDDD)({_FIELDS})|"([^"]*)"|([^a-z\d]|T(?!H|Z))|(.)')


def to_char(pattern: str, kind: str) -> str:
    """SQL that spells $1, whose type is of this kind."""
    spell = _spelled if kind.startswith("timestamp") else _spelled_span
    pieces = [
        spell(field, is_trimmed) if field else quote_text(literal)
        for is_trimmed, field, literal in _parts(pattern)
    ]
    return f"if($1 IS NULL, NULL, {' || '.join(pieces) or 'NULL'})"


def to_moment(pattern: str) -> str:
    """SQL that reads $1. Any sign matches any other, and what follows the pattern is ignored."""
    fields = [field.upper() for _, field, _ in _parts(pattern) if field]
    if not fields or not set(fields) <= _READ.keys():
        raise _unsupported(pattern)
    regex = r"^\s*" + "".join(
        f"({_READ[field.upper()]})"
        if field
        else re.escape(text)
        if text.isalnum()
        else r"[^\pL\pN]*"
        for _, field, text in _parts(pattern)
    )
    groups = [f"regexp_extract($1, {quote_text(regex)}, {at})" for at in range(1, len(fields) + 1)]
    formats = " ".join(_FORMATS[field] for field in fields).replace("%g", "%f")
    texts = (
        f"rpad({group}, 6, '0')" if field in ("MS", "US") else group
        for group, field in zip(groups, fields, strict=True)
    )
    moment = f"strptime(concat_ws(' ', {', '.join(texts)}), '{formats}')"
    if "YY" in fields:  # DuckDB takes 69 for 1969
        moment = f"{moment} + to_years(if({groups[fields.index('YY')]} = '69', 100, 0))"
    if not {"YYYY", "IYYY", "YY"} & set(fields):  # the year is then 1 BC, not 1900
        moment = f"{moment} - to_years(1900)"
    fails = refusal(f"Reading text that lacks a part of the pattern {pattern}")
    is_unlike = f"NOT regexp_matches($1, {quote_text(regex)})"
    return f"CASE WHEN {is_unlike} THEN {fails} WHEN $1 IS NOT NULL THEN {moment} END"


def _parts(pattern: str) -> list[tuple[bool, str, str]]:
    found = _PART.findall(pattern)
    if any(unknown for *_, unknown in found):
        raise _unsupported(pattern)
    return [(bool(trim), field, quoted or plain) for trim, field, quoted, plain, _ in found]


def _spelled(field: str, is_trimmed: bool) -> str:
    name = field.upper()
    text = _COMPUTED.get(name) or f"strftime($1, '{_FORMATS[name]}')"
    if name not in _WORDS:
        return f"{text}::INTEGER::VARCHAR" if is_trimmed else text
    if field.isupper() or field.islower():
        text = f"{'upper' if field.isupper() else 'lower'}({text})"
    return f"rpad({text}, 9, ' ')" if name in ("MONTH", "DAY") and not is_trimmed else text


def _spelled_span(field: str, is_trimmed: bool) -> str:
    """Of an interval or a time."""
    if field.upper() not in _OF_A_SPAN:
        raise _unsupported(field)
    count, width = _OF_A_SPAN[field.upper()]
    return f"if({count} < 0, '-', '') || printf('%0{1 if is_trimmed else width}d', abs({count}))"


def _unsupported(pattern: str) -> NotSupported:
    hint = "Use strftime or strptime."
    return NotSupported(f"The pattern '{pattern}' is not supported.", hint=hint)
