"""Finds the number of a known 64-bit hash, whose bits are well mixed already."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from basketry.mining.jit import UInt32s, kernel, signed

_CACHED_BUCKETS = 1 << 18  # a nearly empty table spares the processor wrong guesses

Hashes = NDArray[np.uint64]


class HashIndex(NamedTuple):
    """An open-addressing table. A bucket holds a number plus one."""

    hashes: Hashes
    buckets: UInt32s


def index_hashes(hashes: Hashes) -> HashIndex | None:
    """None if two are equal."""
    size = max(2 ** (len(hashes).bit_length() + 1), _CACHED_BUCKETS)
    index = HashIndex(hashes.copy(), np.zeros(size, np.uint32))
    return index if _fill(index) else None


@kernel
def _fill(index: HashIndex) -> bool:
    hashes, buckets = index
    for number in range(len(hashes)):
        at = signed(hashes[number]) & (len(buckets) - 1)
        while buckets[at]:
            if hashes[buckets[at] - 1] == hashes[number]:
                return False
            at = (at + 1) & (len(buckets) - 1)
        buckets[at] = number + 1
    return True


@kernel
def find_hashes(index: HashIndex, wanted: Hashes, numbers: UInt32s) -> bool:
    """Writes their numbers, and returns whether all were known."""
    hashes, buckets = index
    for row in range(len(wanted)):
        at = signed(wanted[row]) & (len(buckets) - 1)
        while buckets[at] and hashes[buckets[at] - 1] != wanted[row]:
            at = (at + 1) & (len(buckets) - 1)
        if not buckets[at]:
            return False
        numbers[row] = buckets[at] - 1
    return True
