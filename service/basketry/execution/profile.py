"""What a batch really did, counted as it goes, for EXPLAIN ANALYZE."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple


class ElementaryPredicate(NamedTuple):
    predicate: str
    queries: list[int]  # by position in the batch


@dataclass
class Profile:
    explains: bool = False  # whether to describe the segments, which takes time
    segments: list[ElementaryPredicate] = field(default_factory=list)
    segment_count: int = 0
    groups: dict[int, int] = field(default_factory=dict)
    source_rows: int = 0
    baskets: int = 0
    mining_bytes: int = 0  # estimated, had all baskets been mined at once
    scratch_bytes: int = 0
    most_partitions: int = 0  # that one store needs
    small_partitions: int = 0  # if `auto` cuts more than memory calls for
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
    seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))

    @contextmanager
    def timing(self, phase: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[phase] += time.perf_counter() - start
