"""The clients that are logged in, and what each is doing. Any thread may look, and cancel."""

import hmac
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count

from basketry.db.database import Database
from basketry.errors import Error, Interrupted
from basketry.server.auth.users import User

_LISTING = (
    "STRUCT(pid INTEGER, usename VARCHAR, application_name VARCHAR, client_addr VARCHAR, "
    "query_start TIMESTAMPTZ, state VARCHAR, query VARCHAR, backend_start TIMESTAMPTZ, "
    "wait_event_type VARCHAR, wait_event VARCHAR)[]"
)
_MOST_KEPT_FOR_WRITERS = 5  # connections
_CHECK_SECONDS = 0.05
_SHOWN_QUERY_LENGTH = 1024


@dataclass(eq=False)
class Member:
    pid: int
    user: User
    address: str
    hang_up: Callable[[], None]
    interrupt: Callable[[], None] = lambda: None
    key: bytes = field(default_factory=lambda: secrets.token_bytes(4))  # for CancelRequest
    secret: str = field(default_factory=secrets.token_hex)
    application: str = ""
    query: str = ""  # the latest
    connected: float = field(default_factory=time.time)
    started: float = 0  # its latest statement, by the calendar
    began: float = 0  # likewise, by the monotonic clock
    is_working: bool = False
    is_in_transaction: bool = False
    waits_for: str | None = None
    writes: int = 0  # rises whenever it may have stored or freed something
    is_writing: bool = False
    is_growing: bool = False  # by this statement, its TEMP tables may
    has_keys: bool = False  # its TEMP tables, as far as is known
    committing: threading.Lock = field(default_factory=threading.Lock)
    dismissal: Error | None = None  # why the connection is being ended
    _ended: float = 0
    _timeout: float = 0
    _cancellation: Error | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def identity(self) -> dict[str, object]:
        """For the log."""
        return {"pid": self.pid, "user": self.user.name}

    @property
    def state(self) -> str:
        idle = "idle in transaction" if self.is_in_transaction else "idle"
        return "active" if self.is_working else idle

    @property
    def is_cancelled(self) -> bool:
        return self._cancellation is not None

    def was_active_since(self, moment: float) -> bool:
        return self.is_working or self._ended > moment

    @contextmanager
    def working(self, seconds: float) -> Iterator[None]:
        """Only in here can it be cancelled. `seconds` is its timeout, or 0."""
        self.begin_statement(seconds)
        self.is_working = True
        try:
            yield
        except Error as error:  # an interrupt can also show as a failed transaction
            is_its_effect = isinstance(error, Interrupted) or error.sqlstate == "25000"
            raise (self._cancellation or error) if is_its_effect else error from None
        finally:
            with self._lock:
                self.is_working = self.is_writing = self.is_growing = False
                self._cancellation, self.waits_for, self._ended = None, None, time.monotonic()

    def begin_statement(self, seconds: float) -> None:
        self.started, self.began, self._timeout = time.time(), time.monotonic(), seconds

    def check(self) -> None:
        if self._cancellation:
            raise Interrupted

    def wait_for(self, what: str) -> None:
        """Call it again and again while waiting."""
        self.waits_for = what
        self.check()

    def cancel(self, reason: Error | None = None) -> None:
        with self._lock:
            if self.is_working:
                reason = reason or Interrupted("The statement was cancelled.")
                self._cancellation = self._cancellation or reason
                self.interrupt()

    def dismiss(self, reason: Error) -> None:
        self.dismissal = reason
        self.cancel()
        self.hang_up()

    def enforce(self) -> None:
        """Called again and again, since an interrupt that falls between two queries is lost."""
        if self._cancellation or self.dismissal:
            self.cancel()
        elif self._timeout and time.monotonic() > self.began + self._timeout:
            message = f"The statement ran past its statement_timeout of {self._timeout:g} s."
            self.cancel(Interrupted(message))


class SessionRegistry:
    def __init__(self, most: int) -> None:
        self._most, self._pids = most, count(1)
        self._members: dict[int, Member] = {}
        self._lock = threading.Lock()

    @contextmanager
    def joined(self, user: User, address: str, hang_up: Callable[[], None]) -> Iterator[Member]:
        with self._lock:
            self._require_room(user)
            member = Member(next(self._pids), user, address, hang_up)
            self._members[member.pid] = member
        try:
            yield member
        finally:
            with self._lock:
                del self._members[member.pid]

    def _require_room(self, user: User) -> None:
        """A few are kept for writers. Of the rest, no user gets more than about three quarters."""
        users = [each.user for each in self._members.values()]
        kept = min(_MOST_KEPT_FOR_WRITERS, (self._most + 2) // 4)
        free = self._most - len(users) - kept
        own = sum(each.name == user.name for each in users)
        if len(users) >= self._most:
            message = f"The server has its {self._most} connections already."
        elif not user.may_write and free <= 0:
            message = "The server's last connections are kept for writers."
        elif not user.may_write and own and own >= 3 * (free - 1):
            message = f"{user.name} has {own} connections already, and the rest are for others."
        else:
            return
        raise Error(message, hint="See --max-connections.", sqlstate="53300")

    def await_commits(self, check: Callable[[], None]) -> None:
        """Those that are under way now."""
        for member in self.members():
            while not member.committing.acquire(timeout=_CHECK_SECONDS):
                check()
            member.committing.release()

    def members(self) -> list[Member]:
        with self._lock:
            return list(self._members.values())

    def cancel(self, pid: int, key: bytes) -> None:
        member = self._members.get(pid)
        if member and hmac.compare_digest(member.key, key):
            member.cancel()

    def show_in(self, database: Database) -> None:
        """For pg_stat_activity, pg_cancel_backend and pg_terminate_backend."""
        database.define("_basketry_clients", self._listing, ["VARCHAR"], _LISTING, varies=True)
        given = ["VARCHAR", "INTEGER", "BOOLEAN"]
        database.define("_basketry_signal", self._signal, given, "BOOLEAN", varies=True)

    def _asker(self, secret: str) -> Member | None:
        return next((each for each in self.members() if each.secret == secret), None)

    def _within_reach(self, asker: Member | None) -> list[Member]:
        """A writer reaches everyone, and any other the connections of the same user."""
        return [
            each
            for each in self.members()
            if asker and (asker.user.may_write or asker.user.name == each.user.name)
        ]

    def _listing(self, secret: str) -> list[dict[str, object]]:
        asker = self._asker(secret)
        is_guest = asker is not None and asker.user.is_guest
        return [
            {
                "pid": each.pid,
                "usename": each.user.name,
                "application_name": each.application,
                "client_addr": each.address,
                "query_start": datetime.fromtimestamp(each.started or each.connected, UTC),
                "state": each.state,
                "query": None
                if is_guest and each is not asker
                else each.query[:_SHOWN_QUERY_LENGTH],
                "backend_start": datetime.fromtimestamp(each.connected, UTC),
                "wait_event_type": each.waits_for and "Lock",
                "wait_event": each.waits_for,
            }
            for each in self._within_reach(asker)
        ]

    def _signal(self, secret: str, pid: int, ends: bool) -> bool:
        reached = self._within_reach(asker := self._asker(secret))
        member = next((each for each in reached if each.pid == pid), None)
        if member and asker and ends:
            message = f"The client with pid {asker.pid} ended this connection."
            member.dismiss(Error(message, sqlstate="57P01"))
        elif member:
            member.cancel()
        return member is not None
