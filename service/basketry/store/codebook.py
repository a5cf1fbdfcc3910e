"""Numbers the distinct values of a column, and turns numbers back into values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basketry.mining.jit import Int32s, UInt32s
from basketry.mining.workers import Workers
from basketry.store.arrays import from_numpy, to_numpy

_INT32 = np.iinfo(np.int32)


@dataclass(frozen=True)
class Encoded:
    """Code c stands for `values[c]`. Some codes may be unused."""

    codes: list[UInt32s]
    values: pa.Array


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


def encode(chunks: Sequence[pa.Array], spread: int, workers: Workers) -> Encoded:
    """Encode chunks (at least one) without NULLs. Integers within `spread` skip the hashing."""
    if pa.types.is_integer(chunks[0].type) and any(map(len, chunks)):
        numbers = [to_numpy(chunk) for chunk in chunks]
        ranges = workers.map(lambda part: (part.min(), part.max()), filter(len, numbers))
        low, high = int(min(low for low, _ in ranges)), int(max(high for _, high in ranges))
        if low >= 0 and high < spread:
            low = 0  # which spares a copy
        if high - low < spread:
            values = np.arange(low, high + 1, dtype=numbers[0].dtype)
            return Encoded(workers.map(lambda part: _less(part, low), numbers), from_numpy(values))
    local = workers.map(pc.dictionary_encode, chunks)
    united = pc.dictionary_encode(pa.concat_arrays([chunk.dictionary for chunk in local]))
    ends = np.cumsum([len(chunk.dictionary) for chunk in local])
    renamings = np.split(to_numpy(united.indices).view(np.uint32), ends[:-1])
    codes = workers.map(
        lambda at: renamings[at].take(to_numpy(local[at].indices)), range(len(local))
    )
    return Encoded(codes, united.dictionary)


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
