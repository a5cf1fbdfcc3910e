"""Lets the connections to one database take turns, where DuckDB would fail the later one."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

LOADING = "loading"  # each load numbers its baskets on from those that it sees
_CHECK_SECONDS = 0.05


class Turns:
    def __init__(self) -> None:
        self._holders: dict[str, object] = {}
        self._changed = threading.Condition()

    @contextmanager
    def taken(
        self, wanted: Iterable[str], holder: object, while_waiting: Callable[[], None] | None
    ) -> Iterator[None]:
        """All at once, so that no two wait for each other.

        Without `while_waiting` it does not wait, and takes only those that are free.
        """
        keys = set(wanted)
        with self._changed:
            while while_waiting and any(
                self._holders.get(key, holder) is not holder for key in keys
            ):
                while_waiting()
                self._changed.wait(_CHECK_SECONDS)
            keys -= self._holders.keys()
            self._holders |= dict.fromkeys(keys, holder)
        try:
            yield
        finally:
            with self._changed:
                for key in keys:
                    del self._holders[key]
                self._changed.notify_all()
