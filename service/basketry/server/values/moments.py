"""PostgreSQL's spelling of single dates, times and intervals. They count from 1970."""

from datetime import date, timedelta

from basketry.server.values.columns import INFINITE_DAYS, INFINITE_MICROS, MICROS_A_DAY

_DAYS_IN_400_YEARS = 146_097


def spell_date(days: int, rest: str = "") -> str:
    """
    >>> spell_date(0), spell_date(-735_160), spell_date(INFINITE_DAYS)
    ('1970-01-01', '0044-03-15 BC', 'infinity')
    """
    if abs(days) >= INFINITE_DAYS:
        return "infinity" if days > 0 else "-infinity"
    cycles, days = divmod(days, _DAYS_IN_400_YEARS)  # Python's dates end with the year 9999
    day = date(1970, 1, 1) + timedelta(days)
    year = day.year + 400 * cycles
    return f"{year if year > 0 else 1 - year:04}-{day:%m-%d}{rest}{'' if year > 0 else ' BC'}"


def spell_time(micros: int) -> str:
    seconds, fraction = divmod(micros, 10**6)
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{clock}.{fraction:06}".rstrip("0") if fraction else clock


def spell_timestamp(micros: int, zone: str = "") -> str:
    if abs(micros) >= INFINITE_MICROS:
        return spell_date(micros)
    days, micros = divmod(micros, MICROS_A_DAY)
    return spell_date(days, f" {spell_time(micros)}{zone}")


def spell_offset(seconds: int) -> str:
    clock = spell_time(abs(seconds) * 10**6).removesuffix(":00").removesuffix(":00")
    return f"{'-' if seconds < 0 else '+'}{clock}"


def spell_interval(months: int, days: int, micros: int) -> str:
    """
    >>> spell_interval(14, -3, 1_500_000), spell_interval(0, 0, 0)
    ('1 year 2 mons -3 days +00:00:01.5', '00:00:00')
    """
    years = int(months / 12)
    parts, was_negative = [], False
    for count, unit in ((years, "year"), (months - 12 * years, "mon"), (days, "day")):
        if count:
            sign = "+" if was_negative and count > 0 else ""
            parts.append(f"{sign}{count} {unit}{'' if count == 1 else 's'}")
            was_negative = count < 0
    if micros or not parts:
        sign = "-" if micros < 0 else "+" if was_negative else ""
        parts.append(sign + spell_time(abs(micros)))
    return " ".join(parts)
