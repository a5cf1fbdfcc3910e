"""Tells whether a table has changed. DuckDB cannot, so Basketry counts the writes as they commit.

Tables go by their folded names, without schemas, which can only report too much.
"""

import re
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

type Tables = frozenset[str]

EVERYTHING: Tables = frozenset([""])  # no table has that name
# This function runs any statement, even from within a view, and commits it by itself.
HIDDEN_WRITER = "json_execute_serialized_sql"
_MOST_NAMES = 10_000

_QUERY = re.compile(
    r"(?i)\s*(\(|(SELECT|FROM|WITH|VALUES|TABLE|(UN)?PIVOT|DESC(RIBE)?|SHOW|SUMMARIZE"
    r"|(RE)?SET\s+(VARIABLE|search_path|schema)|USE|PREPARE|DEALLOCATE|COMMENT|CHECKPOINT)\b)"
)
_MAY_WRITE = re.compile(rf"(?i)\b(INSERT|UPDATE|DELETE|MERGE|COPY|{HIDDEN_WRITER})\b")
_OWN_SETTING = re.compile(r"(?i)(RE)?SET\s+SESSION\b")
_BEGINS, _UNDOES = re.compile(r"(?i)(BEGIN|START)\b"), re.compile(r"(?i)(ROLLBACK|ABORT)\b")
_COMMITS = re.compile(r"(?i)(COMMIT|END)\b")


class WriteClock:
    """One for each open database. It ticks with each commit that may have changed something."""

    def __init__(self) -> None:
        self.now = 0
        self.is_watched = False  # until then, nobody needs to know which tables a write changes
        self._changed_at: dict[str, int] = {}
        self._committing: Counter[str] = Counter()
        self._lock = threading.Lock()

    def last_change(self, tables: Tables) -> int | None:
        """None during a commit that changes them, since it takes effect at an unknown moment."""
        with self._lock:
            self.is_watched = True
            names = tables | EVERYTHING
            if any(self._committing[name] for name in names):
                return None
            return max(self._changed_at.get(name, 0) for name in names)

    @contextmanager
    def committing(self, tables: Tables) -> Iterator[None]:
        with self._lock:
            self._committing.update(tables)
        try:
            yield
        finally:
            with self._lock:
                self.now += 1
                if len(self._changed_at) > _MOST_NAMES:
                    self._changed_at = dict.fromkeys(EVERYTHING, self.now)
                self._changed_at |= dict.fromkeys(tables, self.now)
                self._committing -= Counter(tables)


class Writes:
    """One connection's part: what it has not committed yet, and how old its snapshot may be."""

    def __init__(self, clock: WriteClock) -> None:
        self.clock = clock
        self.tables_written_by: Callable[[str], Tables] = lambda _: EVERYTHING
        self.settings_changed = 0  # how often, for this connection alone
        self.databases_used: set[str] = set()  # in this transaction, as far as is known
        self._uncommitted: Tables = frozenset()
        self._began_at = 0

    def version(self, tables: Tables) -> int | None:
        """In a transaction: when the tables last changed, or None if it may see them otherwise."""
        changed_at = self.clock.last_change(tables)
        if changed_at is None or changed_at > self._began_at:
            return None
        return changed_at if self._uncommitted.isdisjoint(tables | EVERYTHING) else None

    def note_begin(self) -> None:
        """Just before a transaction begins."""
        self._began_at, self._uncommitted = self.clock.now, frozenset()
        self.databases_used = set()

    def ending(self, commits: bool) -> AbstractContextManager[None]:
        """Around the end of a transaction."""
        if commits and self._uncommitted:
            return self.clock.committing(self._uncommitted)
        return nullcontext()

    def unseen(self) -> AbstractContextManager[None]:
        """Around a statement that may write in a transaction of its own."""
        return self.clock.committing(EVERYTHING)

    def running(
        self, statement: str, in_transaction: Callable[[], bool]
    ) -> AbstractContextManager[None]:
        """Around any statement. One that is not known to be harmless counts as a write."""
        if _QUERY.match(statement) and not _MAY_WRITE.search(statement):
            return nullcontext()
        if _OWN_SETTING.match(statement):
            self.settings_changed += 1
            return nullcontext()
        if _COMMITS.match(statement) or _UNDOES.match(statement):
            return self.ending(commits=not _UNDOES.match(statement))
        is_open = in_transaction()
        if not is_open:
            self.note_begin()
        if _BEGINS.match(statement):
            return nullcontext()
        tables = self.tables_written_by(statement) if self.clock.is_watched else EVERYTHING
        self._uncommitted |= tables
        # What is unknown, such as SET or ATTACH, may take effect before the transaction ends.
        return self.ending(commits=not is_open or tables == EVERYTHING)
