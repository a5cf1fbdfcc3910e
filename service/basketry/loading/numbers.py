"""Which text columns hold numbers or truth values. Each value vouches for readings, as bits."""

from basketry.loading.column_names import is_measure
from basketry.loading.incoming import BadInput
from basketry.sqltext import quote_text

INTEGER, POINT, COMMA, BOOLEAN, NO_POINT, NO_COMMA, MISSING = (1 << bit for bit in range(7))
MISSING_WORDS = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "none", "\\n", "<na>"])
MISSING_SQL = f"({', '.join(map(quote_text, sorted(MISSING_WORDS)))})"
CURRENCY = r"(?:(?:[A-Z]{1,2})?[$]|[€£¥₹₽₩₺₪฿]|zł|Kč|kr\.?|CHF|EUR|USD|GBP)"

_ANY = 2 * MISSING - 1
_WHOLE = INTEGER | POINT | COMMA | NO_POINT | NO_COMMA


def _pattern(mark: str, grouping: str) -> str:
    """No leading zero, no more digits than a DOUBLE keeps, and no bare exponent as in 12E3."""
    whole = rf"(0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}(\{grouping}\d{{3}}){{1,4}})"
    fraction = rf"\{mark}\d{{1,20}}"
    return rf"-?({whole}({fraction})?|{fraction}|\d{fraction}[eE][-+]?\d\d?|\d[eE][-+]\d\d?)"


def without_currency(value: str, sign: str) -> str:
    """Any other sign stays, and keeps the column text. Accountants put a loss in brackets."""
    bare = f"replace({value}, {quote_text(sign)}, '')"
    is_plain = f"TRY_CAST({bare} AS DOUBLE) IS NOT NULL"
    tight = rf"regexp_replace({bare}, '[\s\pZ]', '', 'g')"
    return (
        rf"CASE WHEN {is_plain} THEN {bare} ELSE regexp_replace({tight}, '^\((.*)\)$', '-\1') END"
    )


def vouch_sql(value: str) -> str:
    """An aggregate: the readings that fit every value. The common cases come first, for speed."""
    trimmed = f"trim({value})"
    tests = {
        POINT: f"regexp_full_match({trimmed}, '{_pattern('.', ',')}')",
        COMMA: f"regexp_full_match({trimmed}, '{_pattern(',', '.')}')",
        INTEGER: f"TRY_CAST({trimmed} AS BIGINT)::VARCHAR = {trimmed}",
        BOOLEAN: f"lower({trimmed}) IN ('true', 'false')",
        NO_POINT: f"NOT contains({value}, '.')",
        NO_COMMA: f"NOT contains({value}, ',')",
    }
    bits = " + ".join(f"CASE WHEN {test} THEN {bit} ELSE 0 END" for bit, test in tests.items())
    return (
        f"bit_and(CASE WHEN {value} IS NULL THEN {_ANY} "
        f"WHEN strlen({value}) < 16 AND TRY_CAST({value} AS BIGINT)::VARCHAR = {value} "
        f"THEN {_WHOLE} "
        rf"WHEN regexp_full_match({value}, '-?(0|[1-9]\d{{0,14}})\.(\d\d?|\d{{4,20}})') "
        rf"THEN {POINT | NO_COMMA} "
        f"WHEN lower({trimmed}) IN {MISSING_SQL} THEN {_ANY} ELSE {bits} END)"
    )


def is_readable(bits: int) -> bool:
    return bool(bits & (INTEGER | POINT | COMMA | BOOLEAN)) and not bits & MISSING


def shown_mark(all_bits: list[int]) -> str | None:
    """The decimal mark, if some columns leave no doubt and they agree."""
    marks = {"." for bits in all_bits if bits & (POINT | COMMA | NO_POINT) == POINT}
    marks |= {"," for bits in all_bits if bits & (POINT | COMMA | NO_COMMA) == COMMA}
    return marks.pop() if len(marks) == 1 else None


def cast_sql(
    value: str, name: str, bits: int, given: str | None, shown: str | None, delimiter: str
) -> str:
    """For a readable column. `given` is the user's decimal mark, and `shown` the file's."""
    if bits & BOOLEAN:
        return f"TRY_CAST(trim({value}) AS BOOLEAN)"
    if bits & INTEGER:
        return f"TRY_CAST({value} AS BIGINT)"
    fitting = [mark for mark, bit in ((".", POINT), (",", COMMA)) if bits & bit]
    if given and given not in fitting:
        return value
    usual = "." if delimiter != ";" and bits & NO_COMMA else None
    mark = given or (fitting[0] if len(fitting) == 1 else shown or usual)
    if not given and delimiter == "," and bits & NO_POINT and (mark != "." or shown != "."):
        if mark == ".":
            return value  # such as 101,205,310: a list, as likely as a number
        mark = mark if is_measure(name) and len(fitting) == 1 else None
    if bits & NO_POINT and bits & NO_COMMA:
        mark = "."
    if mark is None:
        raise BadInput(
            f"Column {name} can be read in two ways: is 1,234 or 1.234 a decimal?",
            hint=(
                "Use --decimal . or --decimal , to name the decimal mark, "
                f"or --split {name} for a list."
            ),
        )
    if mark == "." and bits & NO_COMMA:
        return f"nullif(TRY_CAST({value} AS DOUBLE), 'nan')"
    if mark == ".":
        plain, is_whole = f"replace({value}, ',', '')", bits & NO_POINT
    else:
        plain, is_whole = f"replace(replace({value}, '.', ''), ',', '.')", bits & NO_COMMA
    if is_whole:
        return f"TRY_CAST({plain} AS BIGINT)"
    return f"nullif(TRY_CAST({plain} AS DOUBLE), 'nan')"
