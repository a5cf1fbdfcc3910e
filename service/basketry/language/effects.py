"""Whether a later MINE could see what an earlier statement writes.

This goes by words, and errs towards yes: a wrong yes only ends a batch early.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from basketry.language.tokens import Tokens

# The name and text of each view and macro. A table with a trigger is listed too, without text.
Definitions = list[tuple[str, str | None]]

_READERS = frozenset("SELECT FROM VALUES MINE DESCRIBE WITH (".split())
_WRITERS = frozenset("INSERT UPDATE DELETE MERGE CREATE COPY".split())
_BEFORE_TARGET = frozenset(
    "CREATE DROP INSERT OR REPLACE IGNORE INTO TEMP TEMPORARY TABLE IF NOT EXISTS".split()
)
_SEES_EVERYTHING = re.compile(
    r"(duckdb|pragma|pg|sqlite)_\w+|information_schema|show|query|query_table|currval|nextval|setseed"
)
_READS_FILES = re.compile(
    r"read_\w+|\w+_scan|glob|csv|tsv|parquet|json|jsonl|ndjson|gz|zst|db|duckdb"
)


@dataclass
class Effects:
    """What the statements so far would write, had they run."""

    read_definitions: Callable[[], Definitions]
    _tables: list[set[str]] = field(default_factory=list)
    _files: bool = False

    def add(self, statement: Tokens) -> bool:
        """Take note of one more statement. False if there is no telling what it changes."""
        keys = [statement.key(index) for index in statement.outermost()]
        if keys[0] in _READERS:
            return not any(statement.key(index) in _WRITERS for index in statement.indices())
        if keys[0] == "COPY":
            self._files = True
            return keys[1:3] == ["(", "TO"]
        target = statement.first
        while statement.key(target) in _BEFORE_TARGET:
            target += 1
        before = keys[: target - statement.first]
        while statement.key(target + 1) == ".":
            target += 2
        if (
            not {"TABLE", "INTO"} & set(before)
            or statement.key(target + 1) == ","
            or "CASCADE" in keys
        ):
            return False
        # A table may be named like one of the keywords that were skipped.
        name = statement.name(target) if statement.key(target) not in ("AS", "MINE") else None
        self._tables.append(_words(name or ""))
        return not any(
            _words(table) == self._tables[-1] for table, text in self._definitions if text is None
        )

    def touch(self, texts: Iterable[str]) -> bool:
        if not (self._tables or self._files):
            return False
        words = _words(" ".join(texts))
        unread = list(self._definitions)
        while reached := [each for each in unread if _words(each[0]) <= words]:
            words |= _words(" ".join(text or "" for _, text in reached))
            unread = [each for each in unread if each not in reached]
        return (
            any(table <= words for table in self._tables)
            or any(map(_SEES_EVERYTHING.fullmatch, words))
            or (self._files and any(map(_READS_FILES.fullmatch, words)))
        )

    @cached_property
    def _definitions(self) -> Definitions:
        return self.read_definitions()


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
