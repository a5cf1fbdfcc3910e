"""Encoded baskets at rest, in memory or in a scratch file, ready to be read a partition at a time.

Every pass reads the store and not the source, so all passes see the same baskets.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import IO, NamedTuple

import numpy as np

from basketry.mining.baskets import Baskets, Block
from basketry.mining.jit import Int64s, UInt32s
from basketry.mining.rows import gather_rows, offsets_of, sort_rows
from basketry.planning.partitions import Layout, PartitionPlan, is_skewed
from basketry.runtime.scratch import discard, scratch_file

_MOST_PIECES, _LEAST_PIECE_LINES = 256, 1 << 16
_WORTH_A_BLOCK = 4096  # baskets in a range, for it to be used where it lies and not copied


@dataclass(frozen=True)
class Partition:
    """Baskets in memory, in order of segment. With several segments there is just one block."""

    baskets: Baskets
    sizes: Int64s
    lines: Int64s  # of each segment, roughly

    def select(self, positions: Int64s) -> Baskets:
        """The baskets of the segments at these positions."""
        if len(positions) == len(self.sizes):
            return self.baskets
        blocks = _pick(self.baskets.blocks[0], self._bounds[positions], self._bounds[positions + 1])
        return replace(self.baskets, blocks=tuple(blocks))

    @cached_property
    def _bounds(self) -> Int64s:
        return offsets_of(self.sizes)


@dataclass(frozen=True)
class Assembly:
    """Makes a partition of its parts of runs."""

    item_count: int
    renaming: UInt32s | None  # the final code for each code that was added
    lineage: Int64s | None = None

    def partition(self, plan: PartitionPlan, blocks: list[Block]) -> Partition:
        if len(plan.segments) > 1 and len(blocks) > 1:
            segments, _, firsts, lasts = plan.extents
            positions = np.searchsorted(plan.segments, segments).astype(np.uint32)
            keys = [np.repeat(positions[at], (lasts - firsts)[at]) for at in plan.extents_by_run()]
            blocks = [sort_rows(blocks, keys, len(plan.segments))[0]]
        if self.renaming is not None:
            blocks = [renamed(block, self.renaming) for block in blocks]
        baskets = Baskets(tuple(blocks), self.item_count, lineage=self.lineage)
        return Partition(baskets, plan.sizes, plan.lines)


class _StoredRun(NamedTuple):
    position: int
    baskets: int
    lines: int


class BasketStore:
    """Add runs, `seal`, then read the partitions that its `layout` was cut into."""

    is_on_workers = False

    def __init__(self) -> None:
        self._runs: list[Block | _StoredRun] = []
        self._parts: list[Int64s] = [np.zeros((5, 0), np.int64)]  # `Extents` and their lines
        self._file: IO[bytes] | None = None
        self.longest = 0  # lines in one basket
        self.bytes_written = 0

    def add(self, rows: Sequence[Block], segments: Sequence[UInt32s] | None, to_disk: bool) -> None:
        """Each row is a basket. Without `segments`, all lie in segment 0."""
        if segments is None:
            for block in rows:
                self._add_run(block, np.array([block.basket_count]), to_disk)
        else:
            count = max(int(part.max(initial=0)) for part in segments) + 1
            self._add_run(*sort_rows(rows, segments, count), to_disk)

    def seal(self, assembly: Assembly, segment_count: int) -> None:
        self.assembly = assembly
        self.layout, self._parts = Layout(self._parts, segment_count, self.is_on_workers), []
        if self._file:
            self._file.flush()

    @property
    def size(self) -> int:
        """In memory, once it is sealed."""
        return sum(sys.getsizeof(run) for run in self._runs) + self.layout.size

    def contents(self) -> tuple[Int64s, list[Block]]:
        """Before `seal`, and if nothing went to disk: its pieces with their lines, and its runs."""
        runs = [run for run in self._runs if isinstance(run, Block)]
        return np.concatenate(self._parts, axis=1), runs

    def read(self, plan: PartitionPlan) -> Partition:
        return self.assembly.partition(plan, self.blocks(plan))

    def blocks(self, plan: PartitionPlan) -> list[Block]:
        return [self._read_run(*part) for part in plan.by_run()]

    def close(self) -> None:
        self._runs = []
        discard(self._file)

    def _add_run(self, block: Block, sizes: Int64s, to_disk: bool) -> None:
        if not block.basket_count:
            return
        segments, bounds = np.flatnonzero(sizes), offsets_of(sizes[sizes > 0])
        if len(pieces := _uneven_pieces(block)):
            cuts = np.union1d(bounds, pieces)
            segments, bounds = segments[np.searchsorted(bounds, cuts[:-1], "right") - 1], cuts
        runs, lines = np.full(len(segments), len(self._runs)), np.diff(block.offsets[bounds])
        self._parts.append(np.array([segments, runs, bounds[:-1], bounds[1:], lines]))
        self.longest = max(self.longest, int(np.diff(block.offsets).max()))
        if not to_disk:
            self._runs.append(block)
            return
        self._file = self._file or scratch_file()
        line_count = int(block.offsets[-1])
        self._runs.append(_StoredRun(self.bytes_written, block.basket_count, line_count))
        padding = np.zeros(line_count % 2, np.uint32)
        for array in (block.offsets, block.codes[:line_count], padding):
            self.bytes_written += self._file.write(array.data)

    def _read_run(self, number: int, firsts: Int64s, lasts: Int64s) -> Block:
        run = self._runs[number]
        if isinstance(run, Block):
            return cut_run(run, firsts, lasts)
        # The mapping ends with this call, so its pages do not pile up in the process.
        assert self._file is not None
        split = 8 * (run.baskets + 1)
        size = split + 4 * run.lines
        mapped = np.memmap(self._file, np.uint8, "r", run.position, size).view(np.ndarray)
        block = Block(mapped[:split].view(np.int64), mapped[split:].view(np.uint32))
        return gather_rows(block, firsts, lasts)


def _uneven_pieces(run: Block) -> Int64s:
    """Where to cut a run whose baskets grow or shrink along it, so that each extent's are alike."""
    count = min(_MOST_PIECES, run.line_count // _LEAST_PIECE_LINES)
    if count < 2:
        return np.zeros(0, np.int64)
    places = np.linspace(run.offsets[0], run.offsets[-1], count + 1).astype(np.int64)
    cuts = np.union1d(np.searchsorted(run.offsets, places), [0, run.basket_count])
    return cuts if is_skewed(np.diff(cuts), np.diff(run.offsets[cuts])) else cuts[:0]


def cut_run(run: Block, firsts: Int64s, lasts: Int64s) -> Block:
    is_one_range = np.array_equal(firsts[1:], lasts[:-1])
    return run.between(firsts[0], lasts[-1]) if is_one_range else gather_rows(run, firsts, lasts)


def _pick(block: Block, firsts: Int64s, lasts: Int64s) -> list[Block]:
    gaps = firsts[1:] != lasts[:-1]
    firsts, lasts = firsts[np.append(True, gaps)], lasts[np.append(gaps, True)]
    if len(firsts) > 1 and (lasts - firsts).mean() < _WORTH_A_BLOCK:
        return [gather_rows(block, firsts, lasts)]
    return [block.between(first, last) for first, last in zip(firsts, lasts, strict=True)]


def renamed(block: Block, renaming: UInt32s) -> Block:
    first, last = block.offsets[[0, -1]]
    return Block(block.offsets - first, renaming[block.codes[first:last]])
