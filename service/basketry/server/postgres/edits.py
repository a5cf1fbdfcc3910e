"""Changes to a statement, by token. Errors still point into the text that the client wrote."""

import re

from basketry.db.parser import reserved_words
from basketry.language.syntax import starts_operand
from basketry.language.tokens import Tokens, tokenize
from basketry.server.values.decoding import utf8
from basketry.server.values.spelling import unescaped
from basketry.sqltext import Sql, fold

_DOLLAR_QUOTED = re.compile(r"(\$\w*\$)(.*)\1", re.DOTALL)
# Reserved words that start an operand, and unreserved ones that are more often syntax than names.
_OPERAND_WORDS = ("CAST", "ARRAY", "GROUP")  # the last as in WITHIN GROUP
_SYNTAX_WORDS = frozenset("BETWEEN BY ESCAPE ILIKE IS JOIN LIKE SET ZONE".split())


class Edits:
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._edits: list[tuple[int, int, Sql]] = []
        self._openings: list[tuple[int, int, Sql]] = []

    def replace(self, first: int, last: int, text: str) -> None:
        """Tokens `first` to `last` (exclusive)."""
        self._edits.append((*self._tokens.between(first, last).span, Sql(text)))

    def before(self, index: int, text: str) -> None:
        """Also before what was put there earlier."""
        start = self._tokens.all[index].start
        self._openings.append((start, start, Sql(text)))

    def after(self, index: int, text: str) -> None:
        end = self._tokens.all[index].end
        self._edits.append((end, end, Sql(text)))

    def applied(self) -> Tokens:
        if not self._edits and not self._openings:
            return self._tokens
        ordered = sorted([*self._openings[::-1], *self._edits], key=lambda edit: edit[:2])
        return tokenize(self._tokens.edited(ordered))


def lower_name(tokens: Tokens, index: int) -> str:
    return fold(tokens.name(index) or "")


def string_at(tokens: Tokens, index: int) -> str | None:
    """The value of a string literal."""
    text = tokens.text(index) if tokens.kind(index) == "string" else ""
    if match := _DOLLAR_QUOTED.fullmatch(text):
        return match[2]
    prefix, _, body = text.partition("'")
    if prefix.upper() not in ("", "E", "N") or not body.endswith("'"):
        return None
    if prefix.upper() == "E":
        return utf8(unescaped(re.sub(r"(?s)(\\.)|''", lambda found: found[1] or "'", body[:-1])))
    return body[:-1].replace("''", "'")


def is_name(tokens: Tokens, index: int) -> bool:
    """Whether the token can start an operand, so that a bracket after it belongs to it."""
    key = tokens.key(index)
    if key in _SYNTAX_WORDS:
        return starts_operand(tokens, index)
    return tokens.name(index) is not None and (key in _OPERAND_WORDS or key not in reserved_words())


def operand_start(tokens: Tokens, index: int) -> int:
    """Where the name, call, literal or cast starts that ends with the token at `index`."""
    while True:
        if (opener := tokens.opener(index)) is not None:
            index = opener
            if tokens.key(index) == "[" and tokens.opener(index - 1) is not None:
                index -= 1
                continue
            if tokens.key(index) != "CASE" and is_name(tokens, index - 1):
                index -= 1
        if tokens.has(index - 2, ")", "WITHIN", "GROUP") or tokens.has(index - 2, ")", "OVER"):
            index -= 2
            continue
        if tokens.key(index) in ("FILTER", "OVER") and tokens.key(index - 1) == ")":
            index -= 1
            continue
        if tokens.key(index - 1) not in (".", "::"):
            return index - 1 if tokens.key(index - 1) == "$" else index
        index -= 2
