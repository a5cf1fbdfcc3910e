"""Runs of SQL tokens. They come from DuckDB's tokenizer, so quotes and comments mean the same."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import duckdb

from basketry.errors import InvalidSyntax, Location
from basketry.runtime.memory_watch import WATCH, within_memory
from basketry.sqltext import Sql, fold

Kind = Literal["word", "quoted", "string", "number", "symbol"]

_KINDS: dict[str, Kind] = {
    "identifier": "word",
    "keyword": "word",
    "string_const": "string",
    "numeric_const": "number",
}
_OPENERS = {"(": ")", "[": "]", "{": "}", "CASE": "END"}
_FOUND_BYTES, _TOKEN_BYTES = 120, 240  # for a token, as DuckDB lists it and as it is kept
_NOT_ASCII = re.compile(r"[^\0-\x7f]")


class Token(NamedTuple):
    kind: Kind
    key: str  # a symbol, or in capitals a word that may be a keyword; otherwise empty
    start: int
    end: int


@dataclass(frozen=True)
class Tokens:
    """Tokens `first` to `last` (exclusive) of a text. Indices count from the text's first token."""

    source: Sql
    all: list[Token]
    closers: dict[int, int]  # for each bracket or CASE that is closed, where
    first: int
    last: int

    def __bool__(self) -> bool:
        return self.first < self.last

    def __len__(self) -> int:
        return max(0, self.last - self.first)

    @property
    def sql(self) -> Sql:
        return self.source.slice(*self.span) if self else Sql()

    @property
    def span(self) -> tuple[int, int]:
        return self.all[self.first].start, self.all[self.last - 1].end

    @cached_property
    def enclosers(self) -> dict[int, int | None]:
        """For each token, the nearest open bracket or CASE. A closing one has its own opener."""
        found: dict[int, int | None] = {}
        unclosed: list[int] = []
        for index in self.indices():
            found[index] = unclosed[-1] if unclosed else None
            if unclosed and self.closers[unclosed[-1]] == index:
                unclosed.pop()
            elif index in self.closers:
                unclosed.append(index)
        return found

    def opener(self, index: int) -> int | None:
        """Of the bracket that closes at `index`, if one does."""
        opener = self.enclosers.get(index)
        return opener if opener is not None and self.closers[opener] == index else None

    def edited(self, edits: Iterable[tuple[int, int, Sql]]) -> Sql:
        """Its text, with spans of the source replaced. They are given in ascending order."""
        origin = self.span[0] if self else 0
        return self.sql.replace((start - origin, end - origin, new) for start, end, new in edits)

    def indices(self) -> range:
        return range(self.first, self.last)

    def between(self, first: int, last: int) -> Tokens:
        return Tokens(self.source, self.all, self.closers, first, last)

    def after(self, count: int) -> Tokens:
        return self.between(self.first + count, self.last)

    def inside(self, opener: int) -> Tokens:
        return self.between(opener + 1, self.closers[opener])

    def key(self, index: int) -> str:
        return self.all[index].key if self.first <= index < self.last else ""

    def kind(self, index: int) -> Kind | None:
        return self.all[index].kind if self.first <= index < self.last else None

    def text(self, index: int) -> str:
        return self.source.text[self.all[index].start : self.all[index].end]

    def name(self, index: int) -> str | None:
        """The identifier at `index`, without its quotes."""
        if self.kind(index) == "quoted":
            return self.text(index)[1:-1].replace('""', '"')
        return self.text(index) if self.kind(index) == "word" else None

    def has(self, index: int, *keys: str) -> bool:
        """Whether these keys follow each other from `index` on."""
        return self.key(index) == keys[0] and (len(keys) == 1 or self.has(index + 1, *keys[1:]))

    def starts_with(self, *keys: str) -> bool:
        return self.has(self.first, *keys)

    def spelling(self) -> tuple[str, ...]:
        """Equal for two runs that differ only in spacing, case and the quotes around names."""
        return tuple(fold(self.name(index) or "") or self.text(index) for index in self.indices())

    def is_bracketed(self) -> bool:
        return self.starts_with("(") and self.closers.get(self.first) == self.last - 1

    def outermost(self) -> Iterator[int]:
        """The indices outside all brackets. A bracketed part counts as its opening bracket."""
        index = self.first
        while index < self.last:
            yield index
            index = self.closers.get(index, index) + 1

    def split_at(self, indices: list[int]) -> list[Tokens]:
        firsts, lasts = [self.first, *(index + 1 for index in indices)], [*indices, self.last]
        return [self.between(first, last) for first, last in zip(firsts, lasts, strict=True)]

    def split(self, key: str) -> list[Tokens]:
        return self.split_at([index for index in self.outermost() if self.key(index) == key])

    def listed(self, what: str) -> list[Tokens]:
        """The entries of a comma-separated list, which may end in a comma as in DuckDB."""
        entries = self.split(",")
        if len(entries) > 1 and not entries[-1]:
            entries.pop()
        return [entry.required(what) for entry in entries]

    def required(self, what: str) -> Tokens:
        if not self:
            raise self.expected(what, self.first)
        return self

    def locate(self, index: int | None = None) -> Location | None:
        index = self.first if index is None else index
        past_end = index >= len(self.all)
        return self.source.locate(self.all[-1].end if past_end else self.all[index].start)

    def expected(self, what: str, index: int, hint: str | None = None) -> InvalidSyntax:
        found = (
            f'"{self.text(index)[:40]}"' if index < len(self.all) else "the end of the statement"
        )
        return InvalidSyntax(
            f"Expected {what}, but found {found}.", at=self.locate(index), hint=hint
        )


def tokenize(source: Sql) -> Tokens:
    # DuckDB counts bytes. In an ASCII stand-in for the text, those are characters.
    text = _NOT_ASCII.sub(_stand_in, source.text)
    with within_memory("This SQL is very long. Run it in parts, or load its data from a file."):
        WATCH.require_room(_FOUND_BYTES * 2 * text.count(","))  # long texts are lists of values
        found = duckdb.tokenize(text)
        WATCH.require_room(_TOKEN_BYTES * len(found))
    ends = [start for start, _ in found[1:]] + [len(text)]
    tokens: list[Token] = []
    for (start, category), end in zip(found, ends, strict=False):
        if (name := category.name) == "comment":
            continue
        spelling, kind = text[start:end].rstrip(), _KINDS.get(name, "symbol")
        if spelling.startswith('"'):
            kind = "quoted"
        is_keyword = kind == "word" and not (tokens and tokens[-1].key in (".", "$", "::"))
        key = spelling.upper() if is_keyword or kind == "symbol" else ""
        tokens.append(Token(kind, key, start, start + len(spelling)))
    return Tokens(source, tokens, _match_brackets(tokens), 0, len(tokens))


def _stand_in(match: re.Match[str]) -> str:
    return " " if match[0].isspace() or match[0] in "\ufeff\u200b" else "_"


def _match_brackets(tokens: list[Token]) -> dict[int, int]:
    closers: dict[int, int] = {}
    unclosed: list[int] = []
    for index, token in enumerate(tokens):
        if token.key in _OPENERS:
            unclosed.append(index)
        elif token.key == ";":
            unclosed.clear()
        elif token.key in _OPENERS.values():
            while token.key != "END" and unclosed and tokens[unclosed[-1]].key == "CASE":
                unclosed.pop()  # it was a name, as in `AS case`
            if unclosed and _OPENERS[tokens[unclosed[-1]].key] == token.key:
                closers[unclosed.pop()] = index
    return closers
