"""The common patterns of PostgreSQL's to_char for numbers, in DuckDB's terms."""

import re

from basketry.errors import NotSupported
from basketry.server.postgres.expression import refusal

_PATTERN = re.compile(r"(FM)?([$]?)([90](?:[90]|,[90]{3}(?![90]))*)(?:\.(0*9*))?(%?)")


def number_to_char(pattern: str) -> str:
    """SQL that spells the exact number $1, by a pattern such as FM999,990.00."""
    plain = pattern.upper().replace("G", ",").replace("D", ".")
    parts = _PATTERN.fullmatch(plain)
    if not parts or re.search(r"[90]{4}.*,", parts[3]) or parts[4] == "":
        hint = "It takes FM, a leading $, the digits 9 and 0, commas, a point and a final %."
        raise NotSupported(f"The pattern '{pattern}' is not supported.", hint=hint)
    is_trimmed, currency, whole, fraction, percent = parts.groups("")
    digits = whole.replace(",", "")
    rounded = f"round($1, {len(fraction)})"
    # Zeros are shown from the first 0 on. A pattern without a fraction always shows one digit.
    least = max(len(digits.lstrip("9")), 0 if fraction else 1)
    text = f"ltrim(trunc(abs({rounded}))::VARCHAR, '0')"
    too_long = f"length({text}) > {len(digits)}"
    text = f"lpad({text}, greatest(length({text}), {least})::INTEGER, '0')"
    if "," in whole:
        text = rf"ltrim(reverse(regexp_replace(reverse({text}), '\d{{3}}', '\0,', 'g')), ',')"
    text = f"if({rounded} < 0, '-', '') || {text}"
    if not is_trimmed:
        text = f"lpad({text}, {len(whole) + 1}, ' ')"
    if fraction:
        places = f"right({rounded}::DECIMAL(38, {len(fraction)})::VARCHAR, {len(fraction)})"
        if is_trimmed:
            places = rf"regexp_replace({places}, '^(.{{{fraction.count('0')}}}.*?)0*$', '\1')"
        text = f"{text} || '.' || {places}"
        if is_trimmed and not least and "0" not in fraction:
            text = f"if({rounded} = 0, '0.', {text})"
    fails = refusal(f"A number that is too long for the pattern {pattern}")
    return f"if({too_long}, {fails}, '{currency}' || {text} || '{percent}')"
