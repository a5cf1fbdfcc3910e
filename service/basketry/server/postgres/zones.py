"""PostgreSQL's names for time zones, as DuckDB's. All offsets come from DuckDB's zone data."""

import re

from basketry.errors import InvalidValue

# In hours east. In PostgreSQL each is a fixed offset, where DuckDB has a region, or another one.
_ABBREVIATIONS = {
    name: hours
    for hours, names in {
        -10: "HST",
        -9: "AKST",
        -8: "PST AKDT",
        -7: "MST PDT",
        -6: "CST MDT",
        -5: "EST CDT",
        -4: "AST EDT",
        -3.5: "NST",
        -3: "ADT BRT",
        -2.5: "NDT",
        0: "UTC UT UCT GMT Z ZULU WET",
        1: "CET MET BST WAT",
        2: "CEST MEST EET IST SAST",
        3: "EEST EAT IDT MSK",
        5: "PKT",
        7: "ICT",
        8: "HKT SGT AWST PHT MYT",
        9: "JST KST",
        9.5: "ACST",
        10: "AEST",
        10.5: "ACDT",
        11: "AEDT",
        12: "NZST",
        13: "NZDT",
    }.items()
    for name in names.split()
}
_ALSO_REGIONS = frozenset("UTC UCT GMT ZULU EST MST HST CET MET EET WET PRC ROC ROK GB NZ".split())
_OFFSET = re.compile(r"(?i)([a-z]{3,})?([+-]?)(\d\d?)(?::(\d\d))?")
_SHORT_NAME = re.compile(r"[A-Za-z]{1,3}")

ABBREVIATION_AT_END = r"(?i)\d\s+(?:[a-fh-tv-z][a-z]{2,3})\s*$"  # but not GMT or UTC


def zone_in_query(name: str) -> str:
    """For AT TIME ZONE. An offset counts westwards.

    >>> zone_in_query("BST"), zone_in_query("+03:30"), zone_in_query("Asia/Tokyo")
    ('Etc/GMT-1', 'GMT-03:30', 'Asia/Tokyo')
    """
    if (hours := _ABBREVIATIONS.get(name.upper())) is not None:
        return fixed_zone(int(hours * 60))
    if parts := _OFFSET.fullmatch(name):
        return fixed_zone(-_minutes(parts))
    return _region(name)


def session_zone(name: str) -> str:
    """For SET TIME ZONE, where only a bare number counts eastwards.

    >>> session_zone("GMT+2"), session_zone("2"), session_zone("UTC-05:30")
    ('Etc/GMT+2', 'Etc/GMT-2', 'GMT+05:30')
    """
    if re.fullmatch(r"[+-]?\d\d?(\.\d+)?", name):
        return fixed_zone(round(float(name) * 60))
    if parts := _OFFSET.fullmatch(name):
        return fixed_zone(-_minutes(parts))
    return _region(name)


def fixed_zone(minutes_east: int) -> str:
    hours, minutes = divmod(abs(minutes_east), 60)
    if minutes or hours > 12:
        return f"GMT{'-' if minutes_east < 0 else '+'}{hours:02}:{minutes:02}"
    return f"Etc/GMT{'+' if minutes_east < 0 else '-'}{hours}" if hours else "UTC"


def _minutes(offset: re.Match[str]) -> int:
    return (-1 if offset[2] == "-" else 1) * (60 * int(offset[3]) + int(offset[4] or 0))


def _region(name: str) -> str:
    """DuckDB knows old names of three letters, such as ART for Cairo, that mean something else."""
    if _SHORT_NAME.fullmatch(name) and name.upper() not in _ALSO_REGIONS:
        hint = "Name a region, such as Europe/London."
        raise InvalidValue(f"The time zone {name} is not supported.", hint=hint, sqlstate="0A000")
    return name
