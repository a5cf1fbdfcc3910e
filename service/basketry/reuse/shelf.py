"""The cache as one statement sees it: each thing lies under the stamp of what it was made from."""

from collections.abc import Callable, Collection, Hashable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from basketry.db.database import Values
from basketry.db.write_clock import WriteClock
from basketry.planning.dependencies import Dependencies
from basketry.reuse.stamps import Stamp, Stamper
from basketry.runtime.cache import Cache


@dataclass(frozen=True)
class Key:
    subject: Hashable
    stamp: Stamp
    source: Dependencies = field(compare=False)

    def part(self, subject: Hashable) -> Key:
        """For something that is made from this."""
        return Key((self.subject, subject), self.stamp, self.source)


@dataclass(frozen=True)
class Shelf:
    """A key of None stands for what cannot be kept, which spares the callers that case."""

    cache: Cache | None  # None if nothing is to be reused
    stamper: Stamper
    clock: WriteClock
    values: Values
    check_interrupt: Callable[[], None]
    user: str

    def key(self, subject: Hashable, source: Dependencies) -> Key | None:
        stamp = self.cache and self.stamper.stamp(source, self.values)
        return Key(subject, stamp, source) if stamp else None

    def get(self, key: Key | None) -> Any:
        return self.cache.get(key) if self.cache and key else None

    def put(self, key: Key | None, value: object, size: int, seconds: float) -> bool:
        """Whether it is kept. It is not if its source has changed while it was made."""
        if not (self.cache and key and self.stamper.stamp(key.source, self.values) == key.stamp):
            return False
        is_outdated = partial(_is_outdated, self.clock, key.stamp)
        return self.cache.put(key, value, size, seconds, is_outdated)

    def claiming(self, keys: Iterable[Key | None]) -> AbstractContextManager[None]:
        """Statements that want the same at one moment take turns, so that only one makes it."""
        wanted: Collection[Key] = set(filter(None, keys))
        return (self.cache or _NOTHING).claiming(wanted, self.check_interrupt)

    def claiming_as_user(self, keys: Iterable[Key | None]) -> AbstractContextManager[None]:
        """For a claim that may last far longer than the work on one key. No other user waits."""
        return self.claiming(key and key.part(self.user) for key in keys)


_NOTHING = Cache()


def _is_outdated(clock: WriteClock, stamp: Stamp) -> bool:
    return clock.last_change(stamp.tables) != stamp.version
