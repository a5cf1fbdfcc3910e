"""Brings the order lines of each basket together when they do not fit in memory.

Lines are dealt into buckets in a scratch file, by a hash of their key. A bucket that is still too
large is dealt again, by other bits of that hash.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import pairwise
from typing import IO

import numpy as np
import pyarrow as pa

from basketry.db.arrays import from_numpy, to_numpy
from basketry.db.private_view import private_view
from basketry.mining.rows import offsets_of
from basketry.runtime.scratch import discard, scratch_file

_HASH_BITS = 8
_BUCKETS = 1 << _HASH_BITS
_CACHED_BYTES = 64_000_000  # more at once is slower to deal out, or to bring together


class HashPartitioner:
    def __init__(
        self,
        keys: Sequence[str],
        cost: Callable[[pa.RecordBatch], int],
        budget: int,
        depth: int = 0,
    ) -> None:
        self._keys, self._cost, self._budget, self._depth = keys, cost, budget, depth
        self._file: IO[bytes] | None = None
        self._schema = pa.schema([])
        self._places: dict[int, list[tuple[int, int]]] = {}  # of each bucket's batches in the file
        self._costs = [0] * _BUCKETS
        self.bytes_written = 0

    def add(self, batches: Iterable[pa.RecordBatch]) -> None:
        for some, _ in fill_buffers(batches, self._cost, min(self._budget, _CACHED_BYTES)):
            self._deal(some)

    def _deal(self, batches: Sequence[pa.RecordBatch]) -> None:
        table = pa.Table.from_batches(batches)
        with private_view(table.select(self._keys)) as cursor:
            digit = f"(hash({', '.join(self._keys)}) >> {self._depth * _HASH_BITS}) % {_BUCKETS}"
            digits = cursor.sql(f"SELECT ({digit})::UTINYINT FROM given").to_arrow_table().column(0)
        buckets = to_numpy(digits.combine_chunks())
        table = table.take(from_numpy(np.argsort(buckets, kind="stable")))
        self._file, self._schema = self._file or scratch_file(), table.schema
        for bucket, (first, last) in enumerate(pairwise(offsets_of(np.bincount(buckets)))):
            for batch in table.slice(first, last - first).to_batches() if last > first else ():
                length = self._file.write(batch.serialize())
                self._places.setdefault(bucket, []).append((self.bytes_written, length))
                self._costs[bucket] += self._cost(batch)
                self.bytes_written += length

    def read(self) -> Iterator[list[pa.RecordBatch]]:
        """Sets of whole baskets, each within the budget unless one basket is larger."""
        # If dealing again parted nothing, this is very likely one basket.
        may_part = len(self._places) > 1 or self._depth < 2
        can_deal = may_part and (self._depth + 2) * _HASH_BITS <= 64
        pending: list[pa.RecordBatch] = []
        spent = 0
        for bucket in self._places:
            if self._costs[bucket] > self._budget and can_deal:
                yield from self._deal_again(self._read_bucket(bucket))
                continue
            if pending and spent + self._costs[bucket] > min(self._budget, _CACHED_BYTES):
                yield pending
                pending, spent = [], 0
            stored = self._read_bucket(bucket)
            pending += pa.Table.from_batches(stored).combine_chunks().to_batches()
            spent += self._costs[bucket]
        if pending:
            yield pending
        self.close()

    def close(self) -> None:
        discard(self._file)

    def _read_bucket(self, bucket: int) -> Iterator[pa.RecordBatch]:
        assert self._file is not None
        for start, length in self._places[bucket]:
            self._file.seek(start)
            yield pa.ipc.read_record_batch(self._file.read(length), self._schema)

    def _deal_again(self, batches: Iterator[pa.RecordBatch]) -> Iterator[list[pa.RecordBatch]]:
        inner = HashPartitioner(self._keys, self._cost, self._budget, self._depth + 1)
        with closing(inner):
            inner.add(batches)
            yield from inner.read()
            self.bytes_written += inner.bytes_written


def fill_buffers(
    batches: Iterable[pa.RecordBatch], cost: Callable[[pa.RecordBatch], int], budget: int
) -> Iterator[tuple[list[pa.RecordBatch], bool]]:
    """Runs of batches that cost about `budget`, each with whether it is the only one, and fits."""
    pending: list[pa.RecordBatch] = []
    spent, is_first = 0, True
    for batch in batches:
        needed = cost(batch)
        if pending and spent + needed > budget:
            yield pending, False
            pending, spent, is_first = [], 0, False
        pending.append(batch)
        spent += needed
    yield pending, is_first and spent <= budget
