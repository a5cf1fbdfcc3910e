"""What a batch really did, counted as it goes, for EXPLAIN ANALYZE."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass
class Profile:
    scans: int = 0
    partitions: int = 0
    baskets_read: int = 0
    candidates: int = 0
    searches: int = 0
    shared_searches: int = 0
    level_wise_fallbacks: int = 0
    workers: int = 0  # of a cluster
    bytes_moved: int = 0
    readers: set[str] = field(default_factory=set)  # who read the relations
    events: Counter[str] = field(default_factory=Counter)  # where a plan had to give way
    seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))

    def note(self, event: str) -> None:
        self.events[event] += 1

    @contextmanager
    def timing(self, phase: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[phase] += time.perf_counter() - start
