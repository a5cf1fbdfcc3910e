"""Keeps what the aggregates in WITH need of each row of a scan: its items, and its amounts.

A second store holds the same baskets as the first, with row numbers in place of items.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from basketry.db.arrays import from_numpy, to_booleans, to_numpy
from basketry.errors import LimitExceeded
from basketry.mining.baskets import count_codes
from basketry.mining.jit import Int32s, Int64s, UInt32s
from basketry.planning.bound_query import Amount, BoundColumn
from basketry.planning.partitions import Capacity
from basketry.planning.scan_plan import ScanPlan
from basketry.runtime.scratch import discard, scratch_file
from basketry.runtime.threads import Threads
from basketry.scan.basket_builder import BasketBuilder
from basketry.scan.basket_store import Assembly, BasketStore
from basketry.scan.codebook import Codebook, Dictionary
from basketry.scan.item_columns import as_blocks, flatten
from basketry.scan.row_sets import RowSets

type Ordering = Callable[[BoundColumn, pa.Array], tuple[Dictionary, UInt32s | None]]

_MOST_ROWS = 2**32 - 1
_CHUNK_ROWS = 1 << 22
_AMPLE_ROWS = 1 << 26


class _Column:
    """Numbers that arrive in chunks. They go to a scratch file when they are told to."""

    def __init__(self, dtype: type[np.generic]) -> None:
        self._buffer, self._filled, self.length = np.empty(0, dtype), 0, 0
        self._file: IO[bytes] | None = None

    @property
    def held(self) -> int:
        return self._filled * self._buffer.itemsize

    def append(self, chunk: NDArray[Any]) -> None:
        first, end = self._filled, self._filled + len(chunk)
        if end > len(self._buffer):  # room that is never written to takes no memory
            old, room = self._buffer, max(2 * end, min(16 * end, _AMPLE_ROWS))
            self._buffer = np.empty(room, old.dtype)
            self._buffer[:first] = old[:first]
        self._buffer[first:end] = chunk
        self._filled, self.length = end, self.length + len(chunk)

    def spill(self) -> None:
        self._file = self._file or scratch_file()
        self._file.write(self._buffer[: self._filled].data)
        self._buffer, self._filled = np.empty(0, self._buffer.dtype), 0

    def finish(self) -> NDArray[Any]:
        """A mapping outlasts its file."""
        if not self._file or not self.length:
            return self._buffer[: self._filled]
        self.spill()
        self._file.flush()
        return np.memmap(self._file, self._buffer.dtype, "r+", 0, self.length).view(np.ndarray)

    def close(self) -> None:
        discard(self._file)


class _RareColumn(_Column):
    """It stays empty for as long as its numbers are the `usual` ones."""

    def __init__(self, dtype: type[np.generic], usual: Callable[[int, int], NDArray[Any]]) -> None:
        super().__init__(dtype)
        self._usual = usual

    def put(self, first: int, end: int, chunk: NDArray[Any] | None) -> None:
        if chunk is not None or self.length:
            for start in range(self.length, first, _CHUNK_ROWS):
                self.append(self._usual(start, min(first, start + _CHUNK_ROWS)))
            self.append(self._usual(first, end) if chunk is None else chunk)


@dataclass(frozen=True)
class Amounts:
    """One column, by row. `low` is a whole number's last 64 bits, a float's bits, or a rank."""

    low: Int64s  # 0 for NULL; of ranks, -1
    high: Int64s  # what is left above `low`, taken as signed; empty if that is always 0
    is_known: NDArray[np.int8]  # empty if no row has NULL
    largest: int  # of all sizes of `low`
    type: pa.DataType
    values: Dictionary | None  # what the ranks stand for
    value_ordinals: Int32s | None  # by rank


@dataclass(frozen=True)
class Ledger:
    store: BasketStore
    ends: Int64s  # row r has the items codes[ends[r]:ends[r + 1]]; if this is empty, just codes[r]
    codes: UInt32s
    ordinals: Int32s  # by code
    line_counts: Int64s  # by code
    amounts: dict[Amount, Amounts]
    bytes_written: int

    @property
    def size(self) -> int:
        arrays = (
            each for one in self.amounts.values() for each in (one.low, one.high, one.is_known)
        )
        return self.store.size + sum(each.nbytes for each in (self.ends, self.codes, *arrays))


class _RowNumbers(Codebook):
    """For the baskets of row numbers, which are their own codes."""

    def encode(self, chunks: Sequence[pa.Array], spread: int = 0) -> list[UInt32s]:
        return list(map(to_numpy, chunks))


class _AmountWriter:
    def __init__(self, amount: Amount) -> None:
        self.amount, self.low = amount, _Column(np.int64)
        self.high = _RareColumn(np.int64, lambda first, end: np.zeros(end - first, np.int64))
        self.is_known = _RareColumn(np.int8, lambda first, end: np.ones(end - first, np.int8))
        self._dictionaries: list[pa.Array] = []
        self._largest = self._listed = 0

    def add(self, column: pa.Array) -> None:
        first, self._type = self.low.length, column.type
        known = to_booleans(column.is_valid()) if column.null_count else None
        if self.amount.is_ranked:
            encoded = column.dictionary_encode()
            low = to_numpy(encoded.indices) + np.int64(self._listed)
            self._dictionaries.append(encoded.dictionary)
            self._listed += len(encoded.dictionary)
            self.low.append(low if known is None else np.where(known, low, -1))
            return
        low, high = _words(column, known)
        self.low.append(low)
        self.high.put(first, self.low.length, high)
        self.is_known.put(first, self.low.length, known)
        self._largest = max(self._largest, int(low.max(initial=0)), -int(low.min(initial=0)))

    def finish(self, ordering: Ordering, threads: Threads) -> Amounts:
        low, values, ordinals = self.low.finish(), None, None
        if self.amount.is_ranked:
            codebook = Codebook(threads)
            codes = np.concatenate(codebook.encode(self._dictionaries, spread=0))
            values, renaming = ordering(self.amount.column, codebook.values)
            ordinals, ranks = np.unique(values.ordinals, return_inverse=True)
            by_entry = np.append(ranks[codes if renaming is None else renaming[codes]], -1)
            for first in range(0, len(low), _CHUNK_ROWS):
                low[first : first + _CHUNK_ROWS] = by_entry[low[first : first + _CHUNK_ROWS]]
        rest = self.high.finish(), self.is_known.finish()
        return Amounts(low, *rest, self._largest, self._type, values, ordinals)


class LedgerWriter:
    def __init__(self, plan: ScanPlan, capacity: Capacity, threads: Threads) -> None:
        self._writers, form = list(map(_AmountWriter, plan.amounts)), plan.requests[0].form
        self._items_at, self._most_bytes = plan.positions(form)[0], capacity.bytes // 2
        self._threads = threads
        self.builder = BasketBuilder(len(form) - 1, capacity, threads, _RowNumbers(threads))
        self._ends = _RareColumn(np.int64, np.arange)
        self._codes, self._rows, self._items = _Column(np.uint32), 0, 0
        self._bytes_written = 0

    def numbered(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Takes its last columns, which are the amounts, and gives it row numbers instead."""
        first, kept = self._rows, batch.num_columns - len(self._writers)
        self._rows += len(batch)
        if self._rows > _MOST_ROWS:
            raise LimitExceeded(f"A MINE with aggregates can read {_MOST_ROWS:,} rows.")
        for writer, column in zip(self._writers, batch.columns[kept:], strict=True):
            writer.add(column)
        items = batch.column(self._items_at)
        has_one_each = not (items.null_count or pa.types.is_nested(items.type) or self._ends.length)
        ends = None if has_one_each else self._items + flatten(items)[0]
        self._ends.put(
            first + bool(first), self._rows + 1, None if ends is None else ends[bool(first) :]
        )
        self._items = self._rows if ends is None else int(ends[-1])
        self._spill_if_full()
        numbers = from_numpy(np.arange(first, self._rows, dtype=np.uint32))
        return batch.select(range(kept)).append_column("row", numbers)

    def add_items(self, batches: Sequence[pa.RecordBatch], codebook: Codebook) -> None:
        """Of the rows that were numbered, in their order, however they were joined since."""
        for block in as_blocks([batch.column(self._items_at) for batch in batches], codebook):
            self._codes.append(block.codes[block.offsets[0] : block.offsets[-1]])
        self._spill_if_full()

    def finish(
        self, row_sets: RowSets, segments: int, ordinals: Int32s, ordering: Ordering
    ) -> Ledger:
        """`ordinals` are by the codes of the items as they were read."""
        self.builder.finish(row_sets)
        self.builder.store.seal(Assembly(self._rows, None), segments)
        codes, counts = self._codes.finish(), np.zeros(len(ordinals), np.int64)
        codes.flags.writeable = False
        count_codes(codes, counts)
        amounts = {each.amount: each.finish(ordering, self._threads) for each in self._writers}
        ends, written = self._ends.finish(), self._bytes_written + self.builder.bytes_written
        for column in self._columns():
            column.close()
        return Ledger(self.builder.store, ends, codes, ordinals, counts, amounts, written)

    def close(self) -> None:
        self.builder.close()
        for column in self._columns():
            column.close()

    def _columns(self) -> Iterator[_Column]:
        yield from (self._ends, self._codes)
        for writer in self._writers:
            yield from (writer.low, writer.high, writer.is_known)

    def _spill_if_full(self) -> None:
        if (held := sum(column.held for column in self._columns())) > self._most_bytes:
            self._bytes_written += held
            for column in self._columns():
                column.spill()


def _words(column: pa.Array, known: NDArray[np.bool_] | None) -> tuple[Int64s, Int64s | None]:
    """The `low` and `high` of `Amounts`. DuckDB hands a HUGEINT over as a decimal."""
    words: Int64s = np.zeros((0, 2), np.int64)
    width = column.type.byte_width // 8
    if pa.types.is_integer(column.type):
        words = to_numpy(column).astype(np.int64, copy=False)[:, None]
    elif len(column):
        words = np.frombuffer(
            column.buffers()[1], np.int64, width * len(column), 8 * width * column.offset
        )
        words = words.reshape(-1, width)
    words = words if known is None else words * known[:, None]
    low = np.ascontiguousarray(words[:, 0])
    high = words[:, 1] - (low >> 63) if words.shape[1] > 1 else low[:0]
    return low, high if high.any() else None
