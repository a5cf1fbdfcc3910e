"""PostgreSQL's regular expressions and SIMILAR TO patterns, as DuckDB's RE2 reads them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from basketry.errors import NotSupported

_WORD = r"\pL\pN_"  # RE2's own classes hold only ASCII
_IN_BRACKETS = {
    r"\w": _WORD,
    "[:word:]": _WORD,
    "[:alpha:]": r"\pL",
    "[:alnum:]": r"\pL\pN",
    "[:upper:]": r"\p{Lu}",
    "[:lower:]": r"\p{Ll}",
    r"\b": r"\x08",
    "[": r"\[",
}
_BOUNDARIES = (r"\y", r"\m", r"\M", "[[:<:]]", "[[:>:]]")
_OUTSIDE = {
    **dict.fromkeys(_BOUNDARIES, r"\b"),
    r"\w": f"[{_WORD}]",
    r"\W": f"[^{_WORD}]",
    r"\Y": r"\B",
    r"\Z": r"\z",
    r"\b": r"\x08",
    r"\B": r"\\",
}
_BRACKETS = r"\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]"
_PART = re.compile(rf"(?s)\\u[0-9a-fA-F]{{4}}|\\.|{_BRACKETS}|\(\?<?.|.")
_BRACKET_PART = re.compile(r"(?s)\[[:.=][^\]]*\]|\\u[0-9a-fA-F]{4}|\\.|.")
_SAME_ESCAPES = frozenset("dDsSAtnrfvax")
_WORDS_TO_CHOOSE = re.compile(r"(?:^|(?<=\()|(?<=\(\?:))[\w ]+(?:\|[\w ]+)+(?=\)|$)")
_SIMILAR = {"%": ".*", "_": ".", "(": "(?:", ".": r"\.", "^": r"\^", "$": r"\$"}


class Regex(NamedTuple):
    text: str
    groups: int
    needs_ascii: bool  # it has a word boundary, which RE2 finds only between ASCII letters


def translate(pattern: str, flags: str = "", is_test: bool = False) -> Regex:
    r"""With `is_test`, only whether it matches counts.

    >>> translate(r"(a|ab)\w", "i").text
    '(?si)(ab|a)[\\pL\\pN_]'
    """
    if unknown := set(flags) - set("gicnms"):
        raise _unsupported(f"The flag {min(unknown)}")
    # PostgreSQL takes the longest alternative, and RE2 the first.
    pattern = _WORDS_TO_CHOOSE.sub(
        lambda words: "|".join(sorted(words[0].split("|"), key=len, reverse=True)), pattern
    )
    parts = _PART.findall(pattern)
    spelled = list(map(_part, parts))
    for at in (at for at, part in enumerate(parts) if part in _BOUNDARIES):
        before, after = (_is_letter(side) for side in (reversed(parts[:at]), parts[at + 1 :]))
        if parts[at] != r"\y" and not (after if parts[at] in (r"\m", "[[:<:]]") else before):
            raise _unsupported(f"{parts[at]} without a letter beside it")
        if is_test and at == 0 and after:
            spelled[at] = f"(?:^|[^{_WORD}])"
        elif is_test and at == len(parts) - 1 and before:
            spelled[at] = f"(?:$|[^{_WORD}])"
    modes = ("m" if {"n", "m"} & set(flags) else "s") + ("i" if "i" in flags else "")
    needs_ascii = r"\b" in spelled or r"\B" in spelled
    return Regex(f"(?{modes}){''.join(spelled)}", parts.count("("), needs_ascii)


def from_similar(pattern: str) -> str:
    """A backslash escapes.

    >>> from_similar("%(tea|coffee)_")
    '.*(?:tea|coffee).'
    """
    parts = re.findall(rf"(?s)\\.|{_BRACKETS}|.", pattern)
    return "".join(_SIMILAR.get(part, part) for part in parts)


def _is_letter(parts: Iterable[str]) -> bool:
    nearest = next((part for part in parts if part not in ("(", "(?:", ")", "+")), "")
    return nearest.isalnum() or nearest in (r"\w", r"\d")


def _part(part: str) -> str:
    if part in _OUTSIDE:
        return _OUTSIDE[part]
    if part.startswith("(?") and part not in ("(?:", "(?i"):
        raise _unsupported(f"{part}...)")
    if part.startswith("[") and len(part) > 1:
        inner = _BRACKET_PART.findall(part[1:-1])
        return f"[{''.join(_IN_BRACKETS.get(each) or _escape(each) for each in inner)}]"
    return _escape(part)


def _escape(part: str) -> str:
    if part.startswith(("[.", "[=")):
        raise _unsupported(part)
    if not part.startswith("\\") or len(part) == 1 or part[1] in _SAME_ESCAPES:
        return part
    if len(part) > 2:
        return rf"\x{{{part[2:]}}}"
    if part[1] in "pP":  # PostgreSQL has none, so this is RE2's own
        return part
    if part[1].isascii() and part[1].isalnum():
        raise _unsupported(part)
    return part if part[1].isascii() else part[1]


def _unsupported(what: str) -> NotSupported:
    return NotSupported(f"{what} is not supported in a regular expression.")
