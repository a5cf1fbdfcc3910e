"""SQL text that remembers which parts the user wrote, and where.

DuckDB is sent the user's own words inside generated SQL. Its errors are traced back through them.
"""

import os
import re
from bisect import bisect_right
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from string import Formatter, ascii_lowercase, ascii_uppercase
from typing import NamedTuple

from basketry.errors import Location

RESERVED_WORDS = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'"
_ASCII_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)


class _Run(NamedTuple):
    start: int
    origin: Location | None  # None for generated text


@dataclass(frozen=True)
class Sql:
    """Two texts are equal when they read the same, wherever they came from."""

    text: str = ""
    runs: tuple[_Run, ...] = field(default=(_Run(0, None),), compare=False, repr=False)

    @classmethod
    def written(cls, text: str, at: Location | None = None) -> Sql:
        """The user's own text, or text that stands for what they wrote `at` a place."""
        return cls(text, (_Run(0, at or Location(text, 0)),))

    def __bool__(self) -> bool:
        return bool(self.text)

    def slice(self, start: int, end: int) -> Sql:
        first, last = self._run_index(start), self._run_index(max(start, end - 1))
        later = (_Run(run.start - start, run.origin) for run in self.runs[first + 1 : last + 1])
        return Sql(self.text[start:end], (_Run(0, self._origin(first, start)), *later))

    def locate(self, offset: int = 0) -> Location | None:
        """The user's place for `offset`. In generated text, where their words last ended."""
        index = self._run_index(offset)
        while index >= 0 and self.runs[index].origin is None:
            index, offset = index - 1, self.runs[index].start
        if index < 0:
            return next((run.origin for run in self.runs if run.origin), None)
        return self._origin(index, offset)

    def replace(self, edits: Iterable[tuple[int, int, Sql]]) -> Sql:
        """Replace spans, given as (start, end, new text) in ascending order."""
        parts, done = [], 0
        for start, end, new in edits:
            parts += [self.slice(done, start), new]
            done = end
        return join("", [*parts, self.slice(done, len(self.text))])

    def _run_index(self, offset: int) -> int:
        return bisect_right(self.runs, offset, key=lambda run: run.start) - 1

    def _origin(self, index: int, offset: int) -> Location | None:
        start, origin = self.runs[index]
        return origin and Location(origin.text, origin.offset + offset - start)


def join(separator: str, parts: Iterable[Sql | str]) -> Sql:
    texts: list[str] = []
    runs: list[_Run] = []
    length = 0
    for index, part in enumerate(parts):
        for piece in (separator if index else "", part):
            fragment = Sql(piece) if isinstance(piece, str) else piece
            if fragment:
                runs += [_Run(length + start, origin) for start, origin in fragment.runs]
                texts.append(fragment.text)
                length += len(fragment.text)
    return Sql("".join(texts), tuple(runs)) if runs else Sql()


def compose(template: str, *parts: Sql | str) -> Sql:
    """`str.format` for SQL. A `str` part must be text that Basketry generated.

    >>> query = compose("SELECT {} FROM t", Sql.written("a + b"))
    >>> query.text, query.locate(11).offset
    ('SELECT a + b FROM t', 4)
    """
    remaining = iter(parts)
    pieces: list[Sql | str] = []
    for literal, hole, _, _ in Formatter().parse(template):
        pieces += [literal] if hole is None else [literal, next(remaining)]
    return join("", pieces)


def under_with_clauses(with_clauses: Sequence[Sql], query: Sql) -> Sql:
    """The query under these WITH clauses, outermost first."""
    for scope in reversed(with_clauses):
        query = compose("{} SELECT * FROM ({})", scope, query)
    return query


def behind_barrier(query: Sql) -> Sql:
    """DuckDB moves no outer condition past an OFFSET, so none can fail on a row that is hidden."""
    return compose("FROM ({}) OFFSET 0", query)


def fold(name: str) -> str:
    """Equal for names that DuckDB takes for the same. It ignores the case of ASCII letters only.

    >>> fold("CAFÉ")
    'cafÉ'
    """
    return name.lower() if name.isascii() else name.translate(_ASCII_LOWER)


def quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def spell_name(name: str, reserved: Container[str]) -> str:
    """For people: in quotes only if it needs them. `reserved` is what RESERVED_WORDS lists."""
    is_plain = re.fullmatch(r"[A-Za-z_]\w*", name) and name.lower() not in reserved
    return name if is_plain else quote_name(name)


def quote_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def words_in(text: str) -> set[str]:
    """In lower case, wherever they stand: also in quotes and comments."""
    return set(re.findall(r"\w+", text.lower()))


def literal_path(path: str | os.PathLike[str]) -> str:
    """As an argument for DuckDB's readers, which would take brackets and stars for a pattern."""
    return quote_text(re.sub(r"[\[*?]", r"[\g<0>]", os.path.abspath(path)))
