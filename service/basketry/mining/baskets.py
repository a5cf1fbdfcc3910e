"""Encoded baskets: what the store hands to the miners."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from basketry.mining.jit import Int64s, UInt32s, kernel, unsigned
from basketry.mining.memory import allocate

MAX_LINES = 2**32 - 64  # kernels address items and count baskets with 32 bits


@dataclass(frozen=True)
class Block:
    """Basket i is codes[offsets[i]:offsets[i + 1]], in any order and maybe with repeats."""

    offsets: Int64s
    codes: UInt32s

    def __post_init__(self) -> None:
        # Arrow's buffers are read-only, and numba would compile again for writable ones.
        self.offsets.flags.writeable = self.codes.flags.writeable = False

    @property
    def basket_count(self) -> int:
        return len(self.offsets) - 1

    @property
    def line_count(self) -> int:
        return int(self.offsets[-1] - self.offsets[0])

    def split(self, lines: int) -> Iterator["Block"]:
        """Runs of whole baskets with about `lines` codes each."""
        targets = np.linspace(self.offsets[0], self.offsets[-1], self.line_count // lines + 2)
        cuts = np.searchsorted(self.offsets, targets[1:-1].astype(np.int64))
        for first, last in pairwise([0, *cuts, self.basket_count]):
            if first < last:
                yield Block(self.offsets[first : last + 1], self.codes)


@dataclass(frozen=True)
class Baskets:
    """Item codes are below `item_count`."""

    blocks: tuple[Block, ...]
    item_count: int

    @property
    def basket_count(self) -> int:
        return sum(block.basket_count for block in self.blocks)

    @property
    def line_count(self) -> int:
        return sum(block.line_count for block in self.blocks)


def group_rows(rows: Sequence[Block], keys: Sequence[UInt32s], key_count: int) -> Block:
    """Unite the rows that have the same key. Keys that no row has make no basket."""
    keys = [key.view() for key in keys]
    cursors = np.full(key_count, -1, np.int64)
    for block, key in zip(rows, keys, strict=True):
        key.flags.writeable = False
        _measure_baskets(block.offsets, key, cursors)
    used = cursors >= 0
    offsets = np.concatenate([[0], np.cumsum(cursors[used])])
    cursors[used] = offsets[:-1]
    codes = allocate(offsets[-1], np.uint32)
    for block, key in zip(rows, keys, strict=True):
        _deal_rows(block.offsets, block.codes, key, cursors, codes)
    return Block(offsets, codes)


@kernel
def _measure_baskets(offsets: Int64s, keys: UInt32s, sizes: Int64s) -> None:
    for row in range(len(keys)):
        sizes[keys[row]] = max(sizes[keys[row]], 0) + offsets[row + 1] - offsets[row]


@kernel
def _deal_rows(
    offsets: Int64s, codes: UInt32s, keys: UInt32s, cursors: Int64s, out: UInt32s
) -> None:
    for row in range(len(keys)):
        cursor = cursors[keys[row]]
        for line in range(unsigned(offsets[row]), unsigned(offsets[row + 1])):
            out[unsigned(cursor)] = codes[line]
            cursor += 1
        cursors[keys[row]] = cursor


@kernel
def count_codes(codes: UInt32s, counts: Int64s) -> None:
    """`np.bincount`, without its copy to 64 bits and its hold on the GIL."""
    for code in codes:
        counts[code] += 1
