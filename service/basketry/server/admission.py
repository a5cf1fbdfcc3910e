"""Shares the server's mining memory between users. What does not fit waits its turn."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from basketry.server.auth.users import User

SHARES = 4  # a MINE takes one, unless it asks for more
_CHECK_SECONDS = 0.05

type _Pool = Literal["common", "reserve"]


@dataclass(eq=False)
class _Request:
    user: User
    size: int


class Admission:
    """One share is a reserve for users with no MINE running, so that nobody can hold everything."""

    def __init__(self, total_bytes: int) -> None:
        self._share = total_bytes // SHARES
        self.largest = total_bytes - self._share
        self._free: dict[_Pool, int] = {"common": self.largest, "reserve": self._share}
        self._held: Counter[str] = Counter()
        self._waiting: list[_Request] = []
        self._changed = threading.Condition()

    @contextmanager
    def holding(self, user: User, size: int, while_waiting: Callable[[], None]) -> Iterator[None]:
        request = _Request(user, max(min(size, self.largest), self._share))
        with self._changed:
            self._waiting.append(request)
            try:
                while not (pool := self._pool_for(request)):
                    while_waiting()
                    self._changed.wait(_CHECK_SECONDS)
                self._move(request, pool, 1)
            finally:
                self._waiting.remove(request)
                self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._move(request, pool, -1)
                self._changed.notify_all()

    def _move(self, request: _Request, pool: _Pool, sign: int) -> None:
        self._free[pool] -= sign * request.size
        self._held[request.user.name] += sign * request.size

    def _pool_for(self, request: _Request) -> _Pool | None:
        queue = self._queue()
        if queue[:1] == [request] and request.size <= self._free["common"]:
            return "common"
        newcomers = (each for each in queue if not self._held[each.user.name])
        fitting = (each for each in newcomers if each.size <= self._free["reserve"])
        return "reserve" if next(fitting, None) is request else None

    def _queue(self) -> list[_Request]:
        """Each user's oldest request, if that user may have more. Who holds least comes first."""
        oldest: dict[str, _Request] = {}
        for request in self._waiting:
            oldest.setdefault(request.user.name, request)
        allowed = filter(self._may_have_more, oldest.values())
        return sorted(allowed, key=lambda request: self._held[request.user.name])

    def _may_have_more(self, request: _Request) -> bool:
        held = self._held[request.user.name]
        half = SHARES // 2 * self._share
        return not held or request.user.may_write or held + request.size <= half
