"""Numbers the distinct values of a column, and turns numbers back into values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basketry.mining.jit import Int32s, UInt32s
from basketry.mining.workers import Workers
from basketry.sqltext import Sql, compose
from basketry.store.arrays import from_numpy, to_booleans, to_numpy
from basketry.store.database import Database, Values

SMALL_SPREAD = 1 << 14  # counters for this many codes cost next to nothing
_INT32 = np.iinfo(np.int32)


@dataclass(frozen=True)
class Dictionary:
    """Kernels write `labels[code]` for an item, and labels are ordered like the items."""

    labels: Int32s
    type: pa.DataType
    values: pa.Array | None  # by label; None where the labels are the items themselves

    def decode(self, labels: Int32s) -> pa.Array:
        if self.values is None:
            return from_numpy(labels).cast(self.type, safe=False)
        return pc.take(self.values, from_numpy(labels), boundscheck=False)


class Codebook:
    """Code c stands for `values[c]`, and keeps that meaning. Some codes may be unused."""

    values: pa.Array  # set by the first `encode`

    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._is_new = True
        self._lowest: int | None = None  # while the values are all integers from this one on

    def encode(self, chunks: Sequence[pa.Array], spread: int = SMALL_SPREAD) -> list[UInt32s]:
        """Encode chunks (at least one) without NULLs. Integers within `spread` skip the hashing."""
        if self._is_new:
            self.values = chunks[0].slice(0, 0)
        codes = self._subtract(chunks, spread)
        self._is_new = False
        return self._hash(chunks) if codes is None else codes

    def encode_from_one(self, chunks: Sequence[pa.Array]) -> list[UInt32s]:
        """Each code plus one, and 0 for NULL."""
        known = self.encode([chunk.drop_null() for chunk in chunks])
        codes = [np.zeros(len(chunk), np.uint32) for chunk in chunks]
        for chunk, theirs, own in zip(chunks, known, codes, strict=True):
            own[to_booleans(chunk.is_valid()) if chunk.null_count else slice(None)] = theirs + 1
        return codes

    def _subtract(self, chunks: Sequence[pa.Array], spread: int) -> list[UInt32s] | None:
        is_range = self._is_new or self._lowest is not None
        if not (is_range and pa.types.is_integer(self.values.type) and any(map(len, chunks))):
            return None
        numbers = [to_numpy(chunk) for chunk in chunks]
        ranges = self._workers.map(lambda part: (part.min(), part.max()), filter(len, numbers))
        low, high = int(min(low for low, _ in ranges)), int(max(high for _, high in ranges))
        lowest = self._lowest
        if lowest is None:
            lowest = 0 if low >= 0 and high < spread else low  # 0 spares a copy
        if low < lowest or high - lowest >= max(spread, len(self.values)):
            return None
        self._lowest, count = lowest, max(high - lowest + 1, len(self.values))
        self.values = from_numpy(np.arange(lowest, lowest + count, dtype=numbers[0].dtype))
        return self._workers.map(lambda part: _less(part, lowest), numbers)

    def _hash(self, chunks: Sequence[pa.Array]) -> list[UInt32s]:
        # A thread's chunks share one hash table, so that each value is entered there only once.
        shares = self._workers.deal([at for at, chunk in enumerate(chunks) if len(chunk)])
        local = self._workers.map(
            lambda share: pa.chunked_array([chunks[at] for at in share]).dictionary_encode().chunks,
            filter(None, shares),
        )
        dictionaries = [self.values, *(own[-1].dictionary for own in local)]
        united = pc.dictionary_encode(pa.concat_arrays(dictionaries))
        self.values, self._lowest = united.dictionary, None
        ends = np.cumsum(list(map(len, dictionaries)))
        renamings = np.split(to_numpy(united.indices).view(np.uint32), ends[:-1])[1:]
        codes = [np.zeros(0, np.uint32)] * len(chunks)

        def rename(thread: int) -> None:
            for at, chunk in zip(shares[thread], local[thread], strict=True):
                own = to_numpy(chunk.indices).view(np.uint32)
                codes[at] = renamings[thread].take(own) if thread or ends[0] else own

        self._workers.map(rename, range(len(local)))
        return codes


def _less(numbers: Int32s, low: int) -> UInt32s:
    if low == 0 and numbers.itemsize == 4:
        return numbers.view(np.uint32)
    # Differences are small, so they come out right modulo 2 ** 32 for every integer type.
    return np.subtract(numbers, np.uint32(low % 2**32), dtype=np.uint32, casting="unsafe")


def sorted_dictionary(values: pa.Array) -> Dictionary:
    """For distinct values that Arrow orders as DuckDB does."""
    if pa.types.is_integer(values.type):
        numbers = to_numpy(values)
        if not len(numbers) or (_INT32.min <= numbers.min() and numbers.max() <= _INT32.max):
            return Dictionary(numbers.astype(np.int32), values.type, None)
    order = pc.sort_indices(values)
    labels = np.empty(len(values), np.int32)
    labels[to_numpy(order)] = np.arange(len(values))
    return Dictionary(labels, values.type, values.take(order))


def merged_dictionary(
    values: pa.Array, example: Sql, database: Database, parameters: Values
) -> tuple[Dictionary, UInt32s]:
    """For values that only DuckDB can compare, as the type of `example`. Some may prove equal.

    Also returns each value's code in the new dictionary.
    """
    table = pa.table([values, from_numpy(np.arange(len(values)))], ["item", "code"])
    ranking = compose(
        "SELECT dense_rank() OVER (ORDER BY cast_to_type(item, {}) ASC) - 1 "
        'FROM temp."MINE values" ORDER BY code ASC',
        example,
    )
    with database.registered("MINE values", table):
        ranks = to_numpy(database.table(ranking, parameters).column(0).combine_chunks())
    distinct = values.take(from_numpy(np.unique(ranks, return_index=True)[1]))
    return Dictionary(
        np.arange(len(distinct), dtype=np.int32), values.type, distinct
    ), ranks.astype(np.uint32)
