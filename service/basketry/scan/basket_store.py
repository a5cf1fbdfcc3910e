"""Encoded baskets at rest, in memory or in a scratch file, ready to be read a partition at a time.

Every pass reads the store and not the source, so all passes see the same baskets.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import IO, NamedTuple

import numpy as np

from basketry.mining.baskets import Baskets, Block
from basketry.mining.jit import Int64s, UInt32s
from basketry.mining.rows import gather_rows, offsets_of, sort_rows
from basketry.planning.partitions import Capacity, cut_partitions, mining_bytes
from basketry.runtime.memory_watch import WATCH
from basketry.runtime.scratch import discard, scratch_file

_PIECE_BYTES = 100  # while pieces are sorted or planned; many groups make millions of them
_WORTH_A_BLOCK = 4096  # baskets in a range, for it to be used where it lies and not copied


class Pieces(NamedTuple):
    """Piece i is the baskets firsts[i]:lasts[i] of a run. They are in order of segment."""

    segments: Int64s
    runs: Int64s
    firsts: Int64s
    lasts: Int64s


@dataclass(frozen=True)
class PartitionPlan:
    pieces: Pieces
    segments: Int64s  # ascending
    sizes: Int64s  # baskets of each

    def positions_of(self, segments: Int64s) -> Int64s:
        """Where those of a planned query's segments stand that are in this partition."""
        first, last = np.searchsorted(segments, [self.segments[0], self.segments[-1] + 1])
        return np.searchsorted(self.segments, segments[first:last])

    def by_run(self) -> list[tuple[int, Int64s, Int64s]]:
        """Each run that it draws on, with the ranges of baskets."""
        _, runs, firsts, lasts = self.pieces
        return [(int(runs[own[0]]), firsts[own], lasts[own]) for own in self.pieces_by_run()]

    def pieces_by_run(self) -> list[Int64s]:
        order = np.argsort(self.pieces.runs, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(self.pieces.runs[order])) + 1)


@dataclass(frozen=True)
class Partition:
    """Baskets in memory, in order of segment. With several segments there is just one block."""

    baskets: Baskets
    sizes: Int64s

    def select(self, positions: Int64s) -> Baskets:
        """The baskets of the segments at these positions."""
        if len(positions) == len(self.sizes):
            return self.baskets
        blocks = _pick(self.baskets.blocks[0], self._bounds[positions], self._bounds[positions + 1])
        return Baskets(tuple(blocks), self.baskets.item_count)

    @cached_property
    def lines(self) -> Int64s:
        """Of each segment."""
        if len(self.sizes) == 1:
            return np.array([self.baskets.line_count])
        return np.diff(self.baskets.blocks[0].offsets[self._bounds])

    @cached_property
    def _bounds(self) -> Int64s:
        return offsets_of(self.sizes)


@dataclass(frozen=True)
class Assembly:
    """Makes a partition of its parts of runs."""

    item_count: int
    renaming: UInt32s | None  # the final code for each code that was added

    def partition(self, plan: PartitionPlan, blocks: list[Block]) -> Partition:
        if len(plan.segments) > 1 and len(blocks) > 1:
            segments, _, firsts, lasts = plan.pieces
            positions = np.searchsorted(plan.segments, segments).astype(np.uint32)
            keys = [
                np.repeat(positions[own], (lasts - firsts)[own]) for own in plan.pieces_by_run()
            ]
            blocks = [sort_rows(blocks, keys, len(plan.segments))[0]]
        if self.renaming is not None:
            blocks = [renamed(block, self.renaming) for block in blocks]
        return Partition(Baskets(tuple(blocks), self.item_count), plan.sizes)


class _StoredRun(NamedTuple):
    position: int
    baskets: int
    lines: int


class BasketStore:
    """Add runs, `seal`, then plan and read partitions."""

    def __init__(self) -> None:
        self._runs: list[Block | _StoredRun] = []
        self._parts: list[Int64s] = [np.zeros((5, 0), np.int64)]  # `Pieces` and their lines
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

    def seal(self, item_count: int, renaming: UInt32s | None, segment_count: int) -> None:
        self.assembly = Assembly(item_count, renaming)
        WATCH.require_room(_PIECE_BYTES * sum(part.shape[1] for part in self._parts))
        table = np.concatenate(self._parts, axis=1)
        self._table, self._parts = table[:, np.argsort(table[0], kind="stable")], []
        self._first_pieces = np.searchsorted(self._table[0], np.arange(segment_count + 1))
        self.sizes: Int64s = np.diff(
            offsets_of(self._table[3] - self._table[2])[self._first_pieces]
        )
        self.mining_bytes = mining_bytes(int(self.sizes.sum()), int(self._table[4].sum()))
        if self._file:
            self._file.flush()

    def contents(self) -> tuple[Int64s, list[Block]]:
        """Before `seal`, and if nothing went to disk: its pieces with their lines, and its runs."""
        return np.concatenate(self._parts, axis=1), [
            run for run in self._runs if isinstance(run, Block)
        ]

    def bytes_to_mine(self, segments: Int64s) -> int:
        return mining_bytes(
            int(self.sizes[segments].sum()), int(self._pieces_of(segments)[4].sum())
        )

    def plan(
        self, segments: Int64s, capacity: Capacity, run_by_run: bool = False
    ) -> list[PartitionPlan]:
        """With `run_by_run`, each piece is a partition of its own, provided that all fit."""
        ids, runs, firsts, lasts, lines = self._pieces_of(segments)
        places, plans = offsets_of(lasts - firsts), []
        is_given = run_by_run and all(map(capacity.holds, lasts - firsts, lines, strict=True))
        cuts = places.tolist() if is_given else cut_partitions(ids, lasts - firsts, lines, capacity)
        for start, end in pairwise(cuts):
            own = slice(np.searchsorted(places, start, "right") - 1, np.searchsorted(places, end))
            pieces = Pieces(ids[own], runs[own], firsts[own].copy(), lasts[own].copy())
            pieces.firsts[0] += start - places[own.start]
            pieces.lasts[-1] -= places[own.stop] - end
            starts = np.flatnonzero(np.diff(pieces.segments, prepend=-1))
            sizes = np.add.reduceat(pieces.lasts - pieces.firsts, starts)
            plans.append(PartitionPlan(pieces, pieces.segments[starts], sizes))
        return plans

    def read(self, plan: PartitionPlan) -> Partition:
        return self.assembly.partition(plan, self.blocks(plan))

    def blocks(self, plan: PartitionPlan) -> list[Block]:
        return [self._read_run(*part) for part in plan.by_run()]

    def close(self) -> None:
        self._runs = []
        discard(self._file)

    def _pieces_of(self, segments: Int64s) -> Int64s:
        counts = self._first_pieces[segments + 1] - self._first_pieces[segments]
        WATCH.require_room(_PIECE_BYTES * int(counts.sum()))
        skips = np.repeat(self._first_pieces[segments] - offsets_of(counts)[:-1], counts)
        return self._table[:, skips + np.arange(len(skips))]

    def _add_run(self, block: Block, sizes: Int64s, to_disk: bool) -> None:
        if not block.basket_count:
            return
        segments, bounds = np.flatnonzero(sizes), offsets_of(sizes[sizes > 0])
        runs, lines = np.full(len(segments), len(self._runs)), np.diff(block.offsets[bounds])
        self._parts.append(np.array([segments, runs, bounds[:-1], bounds[1:], lines]))
        self.longest = max(self.longest, int(np.diff(block.offsets).max()))
        if not to_disk:
            self._runs.append(block)
            return
        self._file = self._file or scratch_file()
        self._runs.append(
            _StoredRun(self.bytes_written, block.basket_count, int(block.offsets[-1]))
        )
        for array in (
            block.offsets,
            block.codes[: block.offsets[-1]],
            np.zeros(block.offsets[-1] % 2, np.uint32),
        ):
            self.bytes_written += self._file.write(array.data)

    def _read_run(self, number: int, firsts: Int64s, lasts: Int64s) -> Block:
        run = self._runs[number]
        if isinstance(run, Block):
            return cut_run(run, firsts, lasts)
        # The mapping ends with this call, so its pages do not pile up in the process.
        assert self._file is not None
        split = 8 * (run.baskets + 1)
        mapped = np.memmap(self._file, np.uint8, "r", run.position, split + 4 * run.lines).view(
            np.ndarray
        )
        return gather_rows(
            Block(mapped[:split].view(np.int64), mapped[split:].view(np.uint32)), firsts, lasts
        )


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
