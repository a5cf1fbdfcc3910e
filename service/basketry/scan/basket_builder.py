"""Turns scanned rows into encoded baskets, for the queries that share their items and keys."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basketry.db.arrays import from_booleans, from_numpy, to_numpy
from basketry.mining.baskets import Block
from basketry.mining.jit import Int64s, UInt32s
from basketry.mining.rows import gather_rows, unite_rows
from basketry.planning.intervals import Mask
from basketry.planning.partitions import Capacity, mining_bytes
from basketry.runtime.threads import Threads
from basketry.scan.basket_store import BasketStore
from basketry.scan.codebook import SMALL_SPREAD, Codebook
from basketry.scan.hash_partitioner import HashPartitioner
from basketry.scan.item_columns import as_blocks, flatten, with_codes
from basketry.scan.row_sets import RowSets

_LINE_BYTES = 12  # its code as encoded, united and sorted
_KEY_BYTES, _LIST_BYTES = 4, 24


def row_cost(batch: pa.RecordBatch, items: int = 0) -> int:
    """The memory that storing these rows will need; their items are in the given column."""
    column = batch.column(items)
    if not pa.types.is_nested(column.type):
        return int(batch.nbytes) + (_LINE_BYTES + _KEY_BYTES) * len(column)
    return int(batch.nbytes) + _LIST_BYTES * len(column) + _LINE_BYTES * len(column.flatten())


class BasketBuilder:
    """Its batches have the columns item, key0, key1, ..., and segment if there are several."""

    def __init__(
        self, key_count: int, capacity: Capacity, threads: Threads, codebook: Codebook | None = None
    ) -> None:
        self._capacity, self._threads = capacity, threads
        self._keys = [f"key{number}" for number in range(key_count)]
        self._partitioner = HashPartitioner(self._keys, row_cost, capacity.bytes)
        self._lines: tuple[list[Block], list[pa.RecordBatch]] | None = None
        self.codebook = codebook or Codebook(threads)
        self.store = BasketStore()
        self.keyless: list[Int64s] = []  # counts by segment of the rows with NULL in a key

    @property
    def bytes_written(self) -> int:
        return self._partitioner.bytes_written + self.store.bytes_written

    def add(
        self,
        columns: Sequence[list[pa.Array]],
        segments: list[UInt32s] | None,
        wanted: Mask,
        fits: bool,
    ) -> None:
        """`columns` holds the items and keys of each batch. Only `wanted` segments are kept."""
        names, batches = ["item", *self._keys], []
        for at, arrays in enumerate(columns):
            if segments is None:
                batch = pa.record_batch(arrays, names)
            else:
                batch = pa.record_batch([*arrays, from_numpy(segments[at])], [*names, "segment"])
                batch = batch if wanted.all() else batch.filter(from_booleans(wanted[segments[at]]))
            batches.append(self._without_keyless(batch))
        items = [batch["item"] for batch in batches]
        if not self._keys:
            self._keep_baskets(as_blocks(items, self.codebook), _segments_of(batches), fits)
        elif fits:
            rows = as_blocks(items, self.codebook)
            self._lines = rows, [batch.drop_columns("item") for batch in batches]
        else:
            coded = zip(batches, with_codes(items, self.codebook), strict=True)
            self._partitioner.add([batch.set_column(0, "item", codes) for batch, codes in coded])

    def finish(self, row_sets: RowSets) -> None:
        """Form the baskets of order lines, now that all are known."""
        if self._lines:
            self._unite(*self._lines, row_sets, True)
            self._lines = None
        for batches in self._partitioner.read():
            flat = (flatten(batch["item"]) for batch in batches)
            rows = [Block(offsets, to_numpy(codes)) for offsets, codes in flat]
            self._unite(rows, batches, row_sets, False)

    def close(self) -> None:
        self._partitioner.close()
        self.store.close()

    def _without_keyless(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        if not any(batch[key].null_count for key in self._keys):
            return batch
        has_key = reduce(pc.and_, (batch[key].is_valid() for key in self._keys))
        lost = batch.filter(pc.invert(has_key))
        segments = _segments_of([lost])
        self.keyless.append(np.bincount(segments[0]) if segments else np.array([len(lost)]))
        return batch.filter(has_key)

    def _keep_baskets(
        self, baskets: list[Block], segments: list[UInt32s] | None, fits: bool
    ) -> None:
        count = sum(block.basket_count for block in baskets)
        is_over = count > (self._capacity.baskets or count)
        self.store.add(baskets, segments, to_disk=is_over or not fits)

    def _unite(
        self, rows: list[Block], batches: list[pa.RecordBatch], row_sets: RowSets, fits: bool
    ) -> None:
        """The batches have the rows' keys and segments."""
        segments = _segments_of(batches)
        key_columns = [[batch[key] for batch in batches] for key in self._keys]
        keys, key_count = _number_keys(key_columns, self._threads)
        if segments is None:
            baskets, _ = unite_rows(rows, keys, key_count, None, self._threads)
            self._keep_baskets([baskets], None, fits)
            return
        homes, is_split = np.zeros(key_count, np.uint32), np.zeros(key_count, np.bool_)
        for key, segment in zip(keys, segments, strict=True):
            homes[key] = segment
        for key, segment in zip(keys, segments, strict=True):
            is_split[key[homes[key] != segment]] = True
        if is_split.any():
            split = [is_split[key] for key in keys]
            self._add_versions(*_keep(split, rows, keys, segments), row_sets, fits)
            rows, keys = _keep([~each for each in split], rows, keys, segments)[:2]
        baskets, used = unite_rows(rows, keys, key_count, homes, self._threads)
        self._keep_baskets([baskets], [homes[used]], fits)

    def _add_versions(
        self,
        rows: list[Block],
        keys: list[UInt32s],
        segments: list[UInt32s],
        row_sets: RowSets,
        fits: bool,
    ) -> None:
        """Give each row set its own version of the baskets that lie in several segments."""
        spent = 0
        for owners in row_sets.by_family():
            seen = [owners[segment] >= 0 for segment in segments]
            seen_rows, seen_keys, seen_segments = _keep(seen, rows, keys, segments)
            privates = [
                (owners[each] + row_sets.first_private).astype(np.uint32) for each in seen_segments
            ]
            columns = [list(map(from_numpy, column)) for column in (privates, seen_keys)]
            versions, count = _number_keys(columns, self._threads)
            homes = np.zeros(count, np.uint32)
            homes[np.concatenate(versions)] = np.concatenate(privates)
            baskets, used = unite_rows(seen_rows, versions, count, homes, self._threads)
            spent += mining_bytes(baskets.basket_count, baskets.line_count)
            self._keep_baskets([baskets], [homes[used]], fits and spent <= self._capacity.bytes)


def _segments_of(batches: Sequence[pa.RecordBatch]) -> list[UInt32s] | None:
    has_segments = "segment" in batches[0].schema.names
    return [to_numpy(batch["segment"]) for batch in batches] if has_segments else None


def _keep(
    masks: list[Mask], rows: list[Block], keys: list[UInt32s], segments: list[UInt32s]
) -> tuple[list[Block], list[UInt32s], list[UInt32s]]:
    picks = list(map(np.flatnonzero, masks))
    return (
        [gather_rows(block, pick, pick + 1) for block, pick in zip(rows, picks, strict=True)],
        [key[pick] for key, pick in zip(keys, picks, strict=True)],
        [segment[pick] for segment, pick in zip(segments, picks, strict=True)],
    )


def _number_keys(columns: list[list[pa.Array]], threads: Threads) -> tuple[list[UInt32s], int]:
    """A number for each row's combination of values, and a bound on those numbers."""
    spread = max(SMALL_SPREAD, 2 * sum(map(len, columns[0])))

    def number(chunks: list[pa.Array]) -> tuple[list[UInt32s], int]:
        codebook = Codebook(threads)
        return codebook.encode(chunks, spread), len(codebook.values)

    numbers, count = number(columns[0])
    for column in columns[1:]:
        codes, radix = number(column)
        pairs = zip(numbers, codes, strict=True)
        numbers, count = number(
            [from_numpy(high.astype(np.uint64) * radix + low) for high, low in pairs]
        )
    return numbers, count
