"""Numbers the distinct values of a column, and turns numbers back into values."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basketry.db.arrays import from_numpy, to_booleans, to_numpy
from basketry.db.database import Database, Values
from basketry.mining.jit import Int32s, Int64s, UInt32s
from basketry.mining.lineage import NO_LINEAGE
from basketry.runtime.memory_watch import WATCH
from basketry.runtime.threads import Threads
from basketry.sqltext import Sql, compose

SMALL_SPREAD = 1 << 14  # counters for this many codes cost next to nothing
_TRIAL_VALUES = 1 << 14
_ENTRY_BYTES = 64  # in a hash table of Arrow's
_INT32 = np.iinfo(np.int32)


@dataclass(frozen=True)
class Dictionary:
    """Kernels write `ordinals[code]` for an item, and ordinals are ordered like the items."""

    ordinals: Int32s
    type: pa.DataType
    values: pa.Array | None  # by ordinal; None where the ordinals are the items themselves
    lineage: Int64s = field(default_factory=lambda: NO_LINEAGE)  # by code, for LEVELS

    def decode(self, ordinals: Int32s) -> pa.Array:
        if self.values is None:
            return from_numpy(ordinals).cast(self.type, safe=False)
        # Arrow's buffer grows by doubling.
        WATCH.require_room(
            3 * len(ordinals) * self.values.get_total_buffer_size() // (len(self.values) or 1)
        )
        return pc.take(self.values, from_numpy(ordinals), boundscheck=False)


class Codebook:
    """Code c stands for `values[c]`, and keeps that meaning. Some codes may be unused."""

    values: pa.Array  # set by the first `encode`

    def __init__(self, threads: Threads) -> None:
        self._threads = threads
        self._is_new = True
        self._lowest: int | None = None  # while the values are all integers from this one on

    def encode(self, chunks: Sequence[pa.Array], spread: int = SMALL_SPREAD) -> list[UInt32s]:
        """Encode chunks (at least one) without NULLs. Integers within `spread` skip the hashing."""
        if pa.types.is_dictionary(chunks[0].type):
            renamings = self.encode([chunk.dictionary for chunk in chunks], spread)
            return self._threads.map(
                lambda at: renamings[at].take(to_numpy(chunks[at].indices)), range(len(chunks))
            )
        if self._is_new:
            self.values = chunks[0].slice(0, 0)
        codes = self._subtract(chunks, spread)
        self._is_new = False
        return self._hash(chunks) if codes is None else codes

    def encode_items(self, chunks: Sequence[pa.Array]) -> list[UInt32s]:
        """Every code gets counters, so only a small share of them may be unused."""
        return self.encode(chunks, max(SMALL_SPREAD, sum(map(len, chunks)) // 32))

    def encode_from_one(self, chunks: Sequence[pa.Array]) -> list[UInt32s]:
        """Each code plus one, and 0 for NULL."""
        known = self.encode([chunk.drop_null() for chunk in chunks])
        codes = [np.zeros(len(chunk), np.uint32) for chunk in chunks]
        for chunk, valid, shifted in zip(chunks, known, codes, strict=True):
            shifted[to_booleans(chunk.is_valid()) if chunk.null_count else slice(None)] = valid + 1
        return codes

    def _subtract(self, chunks: Sequence[pa.Array], spread: int) -> list[UInt32s] | None:
        is_range = self._is_new or self._lowest is not None
        if not (is_range and pa.types.is_integer(self.values.type) and any(map(len, chunks))):
            return None
        numbers = [to_numpy(chunk) for chunk in chunks]
        ranges = self._threads.map(lambda part: (part.min(), part.max()), filter(len, numbers))
        low, high = int(min(low for low, _ in ranges)), int(max(high for _, high in ranges))
        lowest = self._lowest
        if lowest is None:
            lowest = 0 if low >= 0 and high < spread else low  # 0 spares a copy
        if low < lowest or high - lowest >= max(spread, len(self.values)):
            return None
        self._lowest, count = lowest, max(high - lowest + 1, len(self.values))
        self.values = from_numpy(np.arange(lowest, lowest + count, dtype=numbers[0].dtype))
        return self._threads.map(lambda part: _less(part, lowest), numbers)

    def _hash(self, chunks: Sequence[pa.Array]) -> list[UInt32s]:
        """Each thread hashes a share of the chunks in one table; then the tables are united."""
        self._lowest = None
        WATCH.require_room(
            2 * self.values.get_total_buffer_size() + _ENTRY_BYTES * len(self.values)
        )
        inputs = [self.values, *chunks]  # the known values come first, so they keep their codes
        filled = [at for at, chunk in enumerate(inputs) if len(chunk)]
        if not any(filled):
            return [np.zeros(0, np.uint32)] * len(chunks)
        is_divided = len(filled) > 1 and not _hardly_repeat(next(filter(len, chunks)))
        shares = self._threads.deal(filled) if is_divided else [filled]
        tables = self._threads.map(lambda share: _hashed([inputs[at] for at in share]), shares)
        dictionaries = [values for values, _ in tables]
        self.values, renamings = _hashed(dictionaries) if tables[1:] else (dictionaries[0], [])
        places = {at: (share, n) for share, held in enumerate(shares) for n, at in enumerate(held)}

        def codes_of(at: int) -> UInt32s:
            if at not in places:
                return np.zeros(0, np.uint32)
            share, number = places[at]
            codes = tables[share][1][number]
            return renamings[share].take(codes) if share else codes

        threads = self._threads if renamings else self._threads.alone()
        return threads.map(codes_of, range(1, len(inputs)))


def _hashed(chunks: list[pa.Array]) -> tuple[pa.Array, list[UInt32s]]:
    """The distinct values in order of appearance, and the codes of each chunk. None is empty."""
    encoded = pa.chunked_array(chunks).dictionary_encode().chunks
    return encoded[-1].dictionary, [to_numpy(each.indices).view(np.uint32) for each in encoded]


def _hardly_repeat(values: pa.Array) -> bool:
    """Then uniting the threads' hash tables would take as long as filling them."""
    trial = values[:_TRIAL_VALUES]
    return bool(10 * len(trial.unique()) > 9 * len(trial))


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
    ordinals = np.empty(len(values), np.int32)
    ordinals[to_numpy(order)] = np.arange(len(values))
    return Dictionary(ordinals, values.type, values.take(order))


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
    ordinals = np.arange(len(distinct), dtype=np.int32)
    return Dictionary(ordinals, values.type, distinct), ranks.astype(np.uint32)
