"""Whether a later MINE could see what an earlier statement writes.

This goes by words, and errs towards yes: a wrong yes only ends a batch early.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from basketry.language.definitions import Listed
from basketry.language.tokens import Tokens
from basketry.sqltext import words_in

_READERS = frozenset("SELECT FROM VALUES MINE DESCRIBE WITH (".split())
_WRITERS = frozenset("INSERT UPDATE DELETE MERGE CREATE COPY TRUNCATE".split())
_STATEFUL = frozenset(["setseed", "nextval"])
_WRITES_TABLE = re.compile(
    r"(?:CREATE (?:OR REPLACE )?(?:TEMP |TEMPORARY )?|DROP )TABLE (?:IF (?:NOT )?EXISTS )?"
    r"|INSERT (?:OR \w+ )?INTO "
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

    read_definitions: Callable[[], Listed]
    _tables: list[set[str]] = field(default_factory=list)
    _files: bool = False

    def add(self, statement: Tokens) -> bool:
        """Take note of one more statement. False if there is no telling what it changes."""
        keys = [statement.key(index) for index in statement.outermost()]
        if not _STATEFUL.isdisjoint(statement.spelling()):
            return False
        writers = {index for index in statement.indices() if statement.key(index) in _WRITERS}
        if keys[0] in _READERS or writers - {*statement.outermost()}:  # as in a WITH clause
            return not writers
        if keys[0] == "COPY":
            self._files = True
            return keys[1:3] == ["(", "TO"]
        head = _WRITES_TABLE.match(" ".join(key or "?" for key in keys))
        if not head or "CASCADE" in keys:
            return False
        target = statement.first + len(head[0].split())
        while statement.key(target + 1) == ".":
            target += 2
        written = words_in(statement.name(target) or "")
        self._tables.append(written)
        has_trigger = any(
            words_in(name) == written for name, text in self._definitions if text is None
        )
        return not has_trigger and statement.key(target + 1) != ","

    def touch(self, texts: Iterable[str]) -> bool:
        words = words_in(" ".join(texts))
        if not (self._tables or self._files):
            return not words.isdisjoint(("currval", "nextval"))
        unread = list(self._definitions)
        while reached := [each for each in unread if words_in(each[0]) <= words]:
            words |= words_in(" ".join(text or "" for _, text in reached))
            unread = [each for each in unread if each not in reached]
        return (
            any(table <= words for table in self._tables)
            or any(map(_SEES_EVERYTHING.fullmatch, words))
            or (self._files and any(map(_READS_FILES.fullmatch, words)))
        )

    @cached_property
    def _definitions(self) -> Listed:
        return self.read_definitions()
