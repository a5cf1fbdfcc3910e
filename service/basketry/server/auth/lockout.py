"""Slows down the guessing of passwords."""

import threading
import time
from collections import Counter, deque

from basketry.errors import Error

Caller = tuple[str, str]  # an address and a user's name


class Lockout:
    """By name as well as address: one tool with a stale password must not lock out the others."""

    def __init__(self, most_failures: int, seconds: float) -> None:
        self._most, self._seconds = most_failures, seconds
        self._failures: deque[tuple[float, Caller]] = deque()
        self._counts: Counter[Caller] = Counter()
        self._lock = threading.Lock()

    def judge(self, caller: Caller, is_right: bool) -> None:
        """Raises unless the caller may come in. While locked out, a right password is no help."""
        with self._lock:
            now = time.monotonic()
            while self._failures and self._failures[0][0] < now - self._seconds:
                _, forgiven = self._failures.popleft()
                self._counts[forgiven] -= 1
                if not self._counts[forgiven]:
                    del self._counts[forgiven]
            if self._counts[caller] >= self._most:
                message = f"Too many wrong passwords. Try again in {self._seconds:g} seconds."
                raise Error(message, sqlstate="28000")
            if not is_right:
                self._failures.append((now, caller))
                self._counts[caller] += 1
                # Tools look for these words.
                message = f'password authentication failed for user "{caller[1]}"'
                raise Error(message, sqlstate="28P01")
