"""Encoded baskets: what the scan hands to the miners."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from basketry.mining.jit import Int64s, UInt32s, kernel
from basketry.runtime.threads import Threads

MAX_LINES = 2**31  # in memory at once: kernels address items and count baskets with 32 bits
PART_LINES = 1 << 18  # what one thread works on at a time, so that it stays in its cache


@dataclass(frozen=True)
class Block:
    """Basket i is codes[offsets[i]:offsets[i + 1]], in any order and maybe with repeats."""

    offsets: Int64s
    codes: UInt32s
    segment: int = 0  # tells blocks apart in a shared search

    def __post_init__(self) -> None:
        # Arrow's buffers are read-only, and numba would compile again for writable ones.
        self.offsets.flags.writeable = self.codes.flags.writeable = False

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle only these baskets' codes, not those of a larger block that they lie in."""
        first, last = self.offsets[[0, -1]]
        return _restored, (self.offsets - first, self.codes[first:last], self.segment)

    def __sizeof__(self) -> int:
        """Dask goes by this when it moves data, or spills it."""
        return self.offsets.nbytes + 4 * self.line_count

    @property
    def basket_count(self) -> int:
        return len(self.offsets) - 1

    @property
    def line_count(self) -> int:
        return int(self.offsets[-1] - self.offsets[0])

    def between(self, first: int, last: int) -> Block:
        return replace(self, offsets=self.offsets[first : last + 1])

    def split(self, lines: int) -> Iterator[Block]:
        """Runs of whole baskets with about `lines` codes each."""
        cuts = []
        if (parts := self.line_count // lines + 1) > 1:
            targets = self.offsets[0] + np.arange(1, parts) * (self.line_count // parts)
            cuts = np.searchsorted(self.offsets, targets).tolist()
        for first, last in pairwise([0, *cuts, self.basket_count]):
            if first < last:
                yield self.between(first, last)


def _restored(offsets: Int64s, codes: UInt32s, segment: int) -> Block:
    return Block(
        np.require(offsets, requirements="A"), np.require(codes, requirements="A"), segment
    )


@dataclass(frozen=True)
class Baskets:
    """Item codes are below `item_count`. The miners pass over those marked in `ignored`."""

    blocks: tuple[Block, ...]
    item_count: int
    ignored: NDArray[np.bool_] | None = None
    pivots: NDArray[np.bool_] | None = None  # a closed or maximal set must hold one of these
    lineage: Int64s | None = None  # with these spans by code, no itemset holds two relatives

    @property
    def basket_count(self) -> int:
        return sum(block.basket_count for block in self.blocks)

    @property
    def line_count(self) -> int:
        return sum(block.line_count for block in self.blocks)

    def parts(self) -> list[Block]:
        # Every part gets counters for all items, so parts grow with the number of items.
        lines = max(PART_LINES, 8 * self.item_count)
        return [part for block in self.blocks for part in block.split(lines)]


def frequent_codes(baskets: Baskets, min_count: int, threads: Threads) -> tuple[Int64s, Int64s]:
    """The codes that occur `min_count` times, commonest first, and how often.

    Repeats within a basket are counted here, so a few of these may prove infrequent.
    """

    def count(share: list[Block]) -> Int64s:
        counts = np.zeros(baskets.item_count, np.int64)
        for block in share:
            threads.check()
            count_codes(block.codes[block.offsets[0] : block.offsets[-1]], counts)
        return counts

    counts = np.sum(threads.map(count, threads.deal(baskets.parts())), axis=0)
    if baskets.ignored is not None:
        counts[baskets.ignored] = 0
    codes = np.flatnonzero(counts >= min_count)
    codes = codes[np.argsort(-counts[codes], kind="stable")]
    return codes, counts[codes]


@kernel
def count_codes(codes: UInt32s, counts: Int64s) -> None:
    """`np.bincount`, without its copy to 64 bits and its hold on the GIL."""
    for code in codes:
        counts[code] += 1


@kernel
def has_pair(offsets: Int64s, codes: UInt32s) -> bool:
    """Whether some basket holds two different items."""
    for basket in range(len(offsets) - 1):
        for line in range(offsets[basket] + 1, offsets[basket + 1]):
            if codes[line] != codes[line - 1]:
                return True
    return False
