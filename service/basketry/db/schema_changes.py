"""Tells a connection when what it has listed of the schema may be out of date."""

import os
import re
import threading
from collections import Counter
from typing import Literal
from weakref import WeakKeyDictionary, WeakValueDictionary

from basketry.db.turns import Turns
from basketry.db.write_clock import WriteClock

Listing = Literal["names", "views", "functions", "grants", "revocations"]
type Table = tuple[str, str, str]

_ANYTHING = r"ATTACH|DETACH|IMPORT|COPY\s+FROM|EXPLAIN\W+ANALY"
# The later listings are slow to read, so what only makes or drops a table leaves them alone.
_CHANGED_BY: dict[Listing, re.Pattern[str]] = {
    "names": re.compile(
        rf"(?is){_ANYTHING}|CREATE|DROP|ALTER|USE|(RE)?SET\b.*(search_path|schema)"
    ),
    "views": re.compile(
        rf"(?is){_ANYTHING}|ALTER|(CREATE|DROP)(?!\s+(OR\s+REPLACE\s+)?(TEMP\w*\s+)?TABLE\b)"
    ),
    "functions": re.compile(
        rf"(?is){_ANYTHING}|LOAD|(CREATE|DROP|ALTER)\b.*\b(MACRO|FUNCTION|SCHEMA)\b"
    ),
    "grants": re.compile(r"(?i)ATTACH|DETACH"),
}


class Shared:
    """What the connections to one database have in common."""

    def __init__(self) -> None:
        self.counts: Counter[Listing] = Counter()
        self.clock = WriteClock()
        self.granting: WeakKeyDictionary[SchemaChanges, frozenset[Table]] = WeakKeyDictionary()
        self.granted: dict[Table, int] = {}  # each with the count of "grants" at its commit
        self.turns = Turns()
        self.process = os.getpid()


_BY_DATABASE: WeakValueDictionary[str, Shared] = WeakValueDictionary()
_FINDING = threading.Lock()


def shared_by(path: str) -> Shared:
    """A process opens each file once, so all its connections to that file count together."""
    if path == ":memory:":
        return Shared()
    name = path if path.startswith(":memory:") else os.path.realpath(path)
    with _FINDING:
        return _BY_DATABASE.setdefault(name, Shared())


class SchemaChanges:
    def __init__(self, shared: Shared) -> None:
        self.shared = shared
        self._at_begin: Counter[Listing] = Counter()
        self._uncommitted: set[Listing] = set()
        self._overtaken: Counter[Listing] = Counter()

    def version(self, listing: Listing) -> tuple[int, int]:
        return self.shared.counts[listing], self._overtaken[listing]

    def is_behind(self, listing: Listing) -> bool:
        """Whether it may have changed since this connection's transaction began."""
        return self.shared.counts[listing] != self._at_begin[listing]

    def note_grant(self, table: Table) -> None:
        self.shared.granting[self] = self.shared.granting.get(self, frozenset()) | {table}

    def unseen_grants(self) -> set[Table]:
        """The tables that others are granting, or have granted since this transaction began."""
        pending = (each for who, each in self.shared.granting.copy().items() if who is not self)
        granted = self.shared.granted.copy().items()
        return {table for table, at in granted if at > self._at_begin["grants"]}.union(*pending)

    def note(self, *listings: Listing) -> None:
        self.shared.counts.update(listings)
        self._uncommitted.update(listings)

    def doubt(self, *listings: Listing) -> None:
        """For this connection alone."""
        self._overtaken.update(listings)

    def note_statement(self, text: str) -> None:
        self.note(*(listing for listing, words in _CHANGED_BY.items() if words.match(text)))

    def note_begin(self) -> None:
        self._at_begin, self._uncommitted = self.shared.counts.copy(), set()

    def note_reading(self, listing: Listing) -> None:
        if self._uncommitted:  # it may show changes that are yet to be rolled back
            self._uncommitted.add(listing)

    def note_end(self) -> None:
        """Others now see what this transaction changed, and it sees what they did meanwhile."""
        self._overtaken.update(self.shared.counts - self._at_begin)
        self.shared.counts.update(self._uncommitted)
        if tables := self.shared.granting.get(self):
            self.shared.granted |= dict.fromkeys(tables, self.shared.counts["grants"])
            del self.shared.granting[self]
        self._uncommitted = set()
