"""Brings the order lines of each basket together when they do not fit in memory.

Lines are dealt into scratch files by a hash of their key. A file that is still too large is dealt
again, by other bits of that hash.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import IO

import numpy as np
import pyarrow as pa

from basketry.mining.rows import offsets_of
from basketry.store.arrays import from_numpy, to_numpy
from basketry.store.database import private_view
from basketry.store.scratch import scratch_file

_HASH_BITS = 6
_FILES = 1 << _HASH_BITS


class Spool:
    def __init__(
        self,
        keys: Sequence[str],
        cost: Callable[[pa.RecordBatch], int],
        budget: int,
        depth: int = 0,
    ) -> None:
        self._keys, self._cost, self._budget, self._depth = keys, cost, budget, depth
        self._files: dict[int, tuple[IO[bytes], pa.RecordBatchStreamWriter]] = {}
        self._costs = [0] * _FILES
        self.bytes_written = 0

    def add(self, batches: Sequence[pa.RecordBatch]) -> None:
        table = pa.Table.from_batches(batches)
        with private_view(table.select(self._keys)) as cursor:
            digit = f"(hash({', '.join(self._keys)}) >> {self._depth * _HASH_BITS}) % {_FILES}"
            digits = cursor.sql(f"SELECT ({digit})::UTINYINT FROM given").to_arrow_table().column(0)
        numbers = to_numpy(digits.combine_chunks())
        table = table.take(from_numpy(np.argsort(numbers, kind="stable")))
        for number, (first, last) in enumerate(pairwise(offsets_of(np.bincount(numbers)))):
            for batch in table.slice(first, last - first).to_batches() if last > first else ():
                if number not in self._files:
                    file = scratch_file()
                    self._files[number] = file, pa.ipc.new_stream(file, table.schema)
                self._files[number][1].write_batch(batch)
                self._costs[number] += self._cost(batch)

    def read(self) -> Iterator[list[pa.RecordBatch]]:
        """Sets of whole baskets, each within the budget unless one basket is larger."""
        # If dealing again parted nothing, this is very likely one basket.
        can_deal = (self._depth + 2) * _HASH_BITS <= 64 and (
            len(self._files) > 1 or self._depth < 3
        )
        pending: list[pa.RecordBatch] = []
        for number, (file, writer) in self._files.items():
            writer.close()
            self.bytes_written += file.tell()
            file.seek(0)
            if self._costs[number] > self._budget and can_deal:
                yield from self._deal_again(pa.ipc.open_stream(file))
            else:
                if pending and sum(map(self._cost, pending)) + self._costs[number] > self._budget:
                    yield pending
                    pending = []
                pending += pa.ipc.open_stream(file).read_all().combine_chunks().to_batches()
            file.close()
        if pending:
            yield pending

    def close(self) -> None:
        for file, _ in self._files.values():
            with suppress(OSError):  # on a full disk, closing tries the failed write again
                file.close()

    def _deal_again(self, batches: Iterator[pa.RecordBatch]) -> Iterator[list[pa.RecordBatch]]:
        inner = Spool(self._keys, self._cost, self._budget, self._depth + 1)
        try:
            for some, _ in fill_buffers(batches, self._cost, self._budget):
                inner.add(some)
            yield from inner.read()
        finally:
            self.bytes_written += inner.bytes_written
            inner.close()


def fill_buffers(
    batches: Iterator[pa.RecordBatch], cost: Callable[[pa.RecordBatch], int], budget: int
) -> Iterator[tuple[list[pa.RecordBatch], bool]]:
    """Runs of batches that cost about `budget`, each with whether it is the only one, and fits."""
    pending: list[pa.RecordBatch] = []
    spent, is_first = 0, True
    for batch in batches:
        if pending and spent + cost(batch) > budget:
            yield pending, False
            pending, spent, is_first = [], 0, False
        pending.append(batch)
        spent += cost(batch)
    yield pending, is_first and spent <= budget
