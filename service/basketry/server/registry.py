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
    "query_start TIMESTAMPTZ, state VARCHAR, query VARCHAR)[]"
)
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
    started: float = 0
    is_working: bool = False
    dismissal: Error | None = None  # why the connection is being ended
    _deadline: float | None = None
    _cancellation: Error | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @contextmanager
    def working(self, seconds: float) -> Iterator[None]:
        """Only in here can it be cancelled. `seconds` is its timeout, or 0."""
        self.started = time.time()
        self._deadline = time.monotonic() + seconds if seconds else None
        self.is_working = True
        try:
            yield
        except Interrupted as error:
            raise self._cancellation or error from None
        finally:
            with self._lock:
                self.is_working, self._cancellation, self._deadline = False, None, None

    def check(self) -> None:
        if self._cancellation:
            raise Interrupted

    def cancel(self, reason: str = "The statement was cancelled.") -> None:
        with self._lock:
            if self.is_working:
                self._cancellation = self._cancellation or Interrupted(reason)
                self.interrupt()

    def dismiss(self, reason: Error) -> None:
        self.dismissal = reason
        self.cancel()
        self.hang_up()

    def enforce(self) -> None:
        """Called again and again, since an interrupt that falls between two queries is lost."""
        if self._cancellation or self.dismissal:
            self.cancel()
        elif (deadline := self._deadline) and time.monotonic() > deadline:
            self.cancel("The statement ran past its statement_timeout.")


class SessionRegistry:
    def __init__(self, most: int) -> None:
        self._most, self._pids = most, count(1)
        self._members: dict[int, Member] = {}
        self._lock = threading.Lock()

    @contextmanager
    def joined(self, user: User, address: str, hang_up: Callable[[], None]) -> Iterator[Member]:
        with self._lock:
            if len(self._members) >= self._most:
                message = f"The server has its {self._most} connections already."
                raise Error(message, hint="See --max-connections.", sqlstate="53300")
            member = Member(next(self._pids), user, address, hang_up)
            self._members[member.pid] = member
        try:
            yield member
        finally:
            with self._lock:
                del self._members[member.pid]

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

    def _within_reach(self, secret: str) -> list[Member]:
        """A writer reaches everyone, and a reader the connections of the same user."""
        members = self.members()
        asker = next((each.user for each in members if each.secret == secret), None)
        return [
            each
            for each in members
            if asker and (asker.role == "writer" or asker.name == each.user.name)
        ]

    def _listing(self, secret: str) -> list[dict[str, object]]:
        return [
            {
                "pid": each.pid,
                "usename": each.user.name,
                "application_name": each.application,
                "client_addr": each.address,
                "query_start": datetime.fromtimestamp(each.started, UTC),
                "state": "active" if each.is_working else "idle",
                "query": each.query[:_SHOWN_QUERY_LENGTH],
            }
            for each in self._within_reach(secret)
        ]

    def _signal(self, secret: str, pid: int, ends: bool) -> bool:
        member = next((each for each in self._within_reach(secret) if each.pid == pid), None)
        if member and ends:
            member.dismiss(Error("Another client ended this connection.", sqlstate="57P01"))
        elif member:
            member.cancel()
        return member is not None
