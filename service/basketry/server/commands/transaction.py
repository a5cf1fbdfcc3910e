"""PostgreSQL's transaction states, over DuckDB's transactions.

Every statement runs in a transaction that was begun here, and a reader's are all read-only. So it
is DuckDB that refuses a write, by whatever path it comes.
"""

from collections.abc import Callable
from contextlib import ExitStack

from basketry.db.database import Database
from basketry.errors import Error, NotSupported
from basketry.server.registry import Member


class Transaction:
    def __init__(
        self,
        database: Database,
        member: Member,
        may_write: bool,
        before_end: Callable[[bool], None],
    ) -> None:
        """`before_end` is told whether the transaction commits."""
        self._database, self._may_write, self._before_end = database, may_write, before_end
        self._member = member
        self.is_explicit = self.has_failed = False
        self.is_read_only: bool | None = None  # None: as the session's default
        self.isolation: str | None = None  # likewise
        self.held = ExitStack()  # closed when it ends
        self.is_open = self._began_read_only = False
        self._writes = self.snapshots = 0
        self._savepoints: list[tuple[str, int]] = []  # each with the writes before it

    @property
    def status(self) -> bytes:
        return b"E" if self.has_failed else b"T" if self.is_explicit else b"I"

    @property
    def is_idle(self) -> bool:
        return not self.is_open and not self.is_explicit

    def require_sound(self) -> None:
        if self.has_failed:
            message = "The transaction has failed, so statements are ignored until its end."
            raise Error(message, hint="Run ROLLBACK.", sqlstate="25P02")

    def require_explicit(self, what: str) -> None:
        if not self.is_explicit:
            raise Error(f"{what} needs a transaction.", hint="Run BEGIN first.", sqlstate="25P01")

    def enter(self, writes: bool, read_only_by_default: bool) -> None:
        """Call it before each statement. It returns only inside a transaction."""
        self.require_sound()
        self._writes += writes
        self._member.writes += writes
        self._member.is_writing |= writes
        if not self.is_open:
            self.is_open = True  # even if that fails, there may be something to roll back
            self.snapshots += 1
            self._began_read_only = self.forbids_writes(read_only_by_default)
            self._database.begin(self._began_read_only)

    def forbids_writes(self, by_default: bool) -> bool:
        return not self._may_write or (
            by_default if self.is_read_only is None else self.is_read_only
        )

    def set_read_only(self, read_only: bool) -> None:
        if self._writes and read_only:
            raise Error("The transaction has written already.", sqlstate="25001")
        if not self._writes and read_only != self._began_read_only:
            self._close(commits=False)
        self.is_read_only = read_only

    def pause(self) -> bool:
        """If it has written nothing, the next statement will get a new snapshot."""
        if not self._writes:
            self._close(commits=False)
        return not self._writes

    def end(self, commits: bool) -> None:
        commits = commits and not self.has_failed
        try:
            with self.held:
                self._before_end(commits)
                # Rows that nobody has read may have failed, and DuckDB would roll back silently.
                may_have_failed = self._writes and self._database.has_streamed
                if commits and may_have_failed and self._database.is_aborted():
                    self._before_end(False)
                    self._close(commits=False)
                    message = "A query in this transaction has failed, so it was rolled back."
                    raise Error(message, sqlstate="40000")
                self._close(commits)
        finally:
            self.is_explicit = self.has_failed = False
            self.is_read_only, self.isolation, self._writes, self._savepoints = None, None, 0, []

    def finish(self) -> None:
        """Commit, unless the client has begun a transaction of its own."""
        if not self.is_explicit:
            self.end(commits=True)

    def fail(self) -> None:
        if self.is_explicit:
            self.has_failed = True
            if self._writes and not self._savepoints:  # nothing can save it, and others may wait
                with self.held:
                    self._before_end(False)
                    self._close(commits=False)
        else:
            self.end(commits=False)

    def save(self, name: str) -> None:
        self.require_explicit("SAVEPOINT")
        self._savepoints.append((name, self._writes))

    def release(self, name: str) -> None:
        del self._savepoints[self._find(name) :]

    def roll_back_to(self, name: str, keeps_snapshot: bool) -> None:
        """DuckDB has no savepoints. This works if there is nothing to undo, or nothing to keep."""
        place = self._find(name)
        writes_before = self._savepoints[place][1]
        is_intact = writes_before == self._writes and not self._database.is_aborted()
        if not is_intact and (writes_before or keeps_snapshot):
            raise NotSupported(
                "DuckDB cannot undo only a part of a transaction.", hint="Run ROLLBACK."
            )
        if not is_intact:
            self._close(commits=False)  # the next statement gets a new snapshot
        del self._savepoints[place + 1 :]
        self._writes, self.has_failed = writes_before, False

    def _find(self, name: str) -> int:
        self.require_explicit("A savepoint")
        for place in reversed(range(len(self._savepoints))):
            if self._savepoints[place][0] == name:
                return place
        raise Error(f"There is no savepoint {name}.", sqlstate="3B001")

    def _close(self, commits: bool) -> None:
        if self.is_open:
            self.is_open = False
            self._member.is_writing |= bool(self._writes) and self._member.is_working
            try:
                with self._member.committing:
                    self._database.end(commits)
            finally:
                self._member.writes += bool(self._writes)
