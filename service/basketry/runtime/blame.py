"""Guesses which statement has filled something that all of them share, such as memory.

Nobody counts memory by statement. So each notes how much the level has risen while it ran.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

SMALL_BYTES = 16_000_000  # a statement that has seen less growth is not to blame


@dataclass
class Rise:
    began: float  # when the statement did
    lowest: float = math.inf
    size: float = 0

    def note(self, level: float) -> None:
        self.lowest = min(self.lowest, level)
        self.size = level - self.lowest


def likeliest_cause[Suspect](rises: Mapping[Suspect, Rise], now: float) -> Suspect | None:
    """The one whose start best fits that of the rise.

    One that began earlier has seen the same rise, but more slowly. A later one has seen less of it.

    >>> likeliest_cause({"old": Rise(0, size=9e9), "cause": Rise(90, size=9e9),
    ...                  "new": Rise(99, size=3e9)}, now=100)
    'cause'
    """
    least = max([SMALL_BYTES, *(rise.size / 2 for rise in rises.values())])
    fits = {
        suspect: rise.size**2 / max(now - rise.began, 1e-3)
        for suspect, rise in rises.items()
        if rise.size >= least
    }
    return max(fits, key=fits.__getitem__, default=None)
