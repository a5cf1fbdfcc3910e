"""Turns a value in PostgreSQL's text format into the text that DuckDB reads as the same value."""

import re
from collections.abc import Callable

from basketry.errors import InvalidValue
from basketry.server.values.types import PgType

_ESCAPE = re.compile(
    rb"\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})|(.))", re.DOTALL
)
_CONTROLS = {b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"v": b"\v"}
_ARRAY_PART = re.compile(r'([{},])|"((?:[^"\\]|\\.)*+)"|((?:[^{},"\\]|\\.)++)|(.)', re.DOTALL)
_ZONE = re.compile(r"(?<=\d)(?:Z|\s*[+-]\d\d(?::?\d\d){0,2})$")
_MOMENT = re.compile(r"(\d+-\d+-\d+)(.*?)( BC)?", re.DOTALL)
_AMBIGUOUS = r"^\s*\d{1,3}[-/\\ ]\d|\d\s*[AaPp]\.?[Mm]\b"


def unescaped(text: str) -> bytes:
    r"""The backslash escapes of E'...' strings and of COPY.

    >>> unescaped(r"a\tb\101\\")
    b'a\tbA\\'
    """

    def character(match: re.Match[bytes]) -> bytes:
        octal, hexadecimal, short, long, other = match.groups()
        if short or long:
            return chr(min(int(short or long, 16), 0x10FFFF)).encode(errors="surrogatepass")
        if other:
            return _CONTROLS.get(other, other)
        return bytes([int(octal, 8) & 255 if octal else int(hexadecimal, 16)])

    return _ESCAPE.sub(character, text.encode())


def for_duckdb(text: str, kind: PgType) -> str:
    """
    >>> from basketry.server.values.types import BY_NAME
    >>> for_duckdb('{a,"b c",NULL}', BY_NAME["_text"])
    '["a","b c",NULL]'
    >>> for_duckdb("2026-01-02 10:00:00+02", BY_NAME["timestamp"])
    '2026-01-02 10:00:00'
    """
    if kind.element:
        return _array(text, kind.element) if text.lstrip().startswith("{") else text
    return _RESPELLINGS[kind.name][1](text) if kind.name in _RESPELLINGS else text


def _array(text: str, element: PgType) -> str:
    parts = []
    for mark, quoted, bare, stray in (part.groups() for part in _ARRAY_PART.finditer(text)):
        if stray:
            raise InvalidValue(f"'{text[:80]}' is not a well-formed array.", sqlstate="22P02")
        if mark:
            parts.append({"{": "[", "}": "]", ",": ","}[mark])
        elif bare and bare.strip().upper() in ("NULL", ""):
            parts.append(bare.strip())
        else:
            value = re.sub(r"(?s)\\(.)", r"\1", bare.strip() if bare else quoted)
            escaped = for_duckdb(value, element).replace("\\", "\\\\").replace('"', '\\"')
            parts.append(f'"{escaped}"')
    return "".join(parts)


def _bytes(text: str) -> str:
    if text.startswith("\\x") and "\\" in text[2:]:
        return text  # DuckDB's own spelling
    try:
        data = bytes.fromhex(text[2:]) if text.startswith("\\x") else unescaped(text)
    except ValueError:
        raise InvalidValue(f"'{text[:80]}' is not hexadecimal.", sqlstate="22P02") from None
    return "\\x" + data.hex(" ").replace(" ", "\\x") if data else ""


def _moment(text: str, keeps_zone: bool = False) -> str:
    """Where the type has no zone, PostgreSQL ignores an offset and DuckDB would apply it."""
    if not (match := _MOMENT.fullmatch(_unambiguous(text))):
        return text
    day, clock, era = match.groups()
    if not keeps_zone:
        clock = _ZONE.sub("", f"0{clock}")[1:]
    return f"{day}{' (BC)' if era else ''}{clock}"


def _unambiguous(text: str) -> str:
    """DuckDB would take 1/2/26 for a day of the year 1, and pass over a PM."""
    if re.search(_AMBIGUOUS, text):
        hint = "Write it like 2026-01-02 15:04:05, or use basketry load."
        message = f"'{text[:80]}' needs a year of four digits first, and a 24-hour clock."
        raise InvalidValue(message, hint=hint, sqlstate="22007")
    return text


def _whole(text: str) -> str:
    if re.search("[.eE]", text):  # DuckDB would round it
        raise InvalidValue(f"'{text[:80]}' is not a whole number.", sqlstate="22P02")
    return text


def pattern_to_respell(kind: PgType) -> str | None:
    """Finds the texts that `for_duckdb` may change. None if it changes none."""
    return "" if kind.element else _RESPELLINGS.get(kind.name, (None,))[0]


_RESPELLINGS: dict[str, tuple[str, Callable[[str], str]]] = {
    "bytea": ("", _bytes),
    "bool": ("^[oO]", lambda text: {"on": "t", "off": "f"}.get(text.lower(), text)),
    **dict.fromkeys(("date", "timestamp"), (f"[Z+C]|[ T].*-|{_AMBIGUOUS}", _moment)),
    **dict.fromkeys(("time", "timetz"), (_AMBIGUOUS, _unambiguous)),
    "timestamptz": (f"C|{_AMBIGUOUS}", lambda text: _moment(text, keeps_zone=True)),
    "interval": (r"\+", lambda text: text.replace("+", "")),
    **dict.fromkeys(("int2", "int4", "int8"), ("[.eE]", _whole)),
}
# Text that matches none of this reads the same in both systems, whatever its type.
MAY_DIFFER = (
    r"^[+-]?\d*\.\d+([eE][+-]?\d+)?$|^\s*\{|^\\x|^\d{1,7}-\d\d?-\d.{0,40}(Z|[+-]\d\d(:?\d\d)*| BC)$"
)
