"""Rearranges rows of item codes: sorts them, unites them into baskets, picks some out."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from basketry.mining.baskets import PART_LINES, Block
from basketry.mining.jit import Int64s, UInt32s, kernel, unsigned
from basketry.mining.memory import allocate
from basketry.runtime.threads import Threads


def offsets_of(lengths: np.typing.ArrayLike) -> Int64s:
    lengths = np.asarray(lengths)
    offsets = allocate(len(lengths) + 1, np.int64)
    offsets[0] = 0
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def sort_rows(
    rows: Sequence[Block], keys: Sequence[UInt32s], key_count: int
) -> tuple[Block, Int64s]:
    """The rows in order of key, and how many each key has."""
    if len(rows) == 1 and (keys[0][1:] >= keys[0][:-1]).all():
        return rows[0], np.diff(np.searchsorted(keys[0], np.arange(key_count + 1, dtype=np.uint32)))
    counts, lines = _measure(rows, keys, key_count)
    next_row, next_line = offsets_of(counts), offsets_of(lines)
    offsets, codes = allocate(next_row[-1] + 1, np.int64), allocate(next_line[-1], np.uint32)
    offsets[-1] = len(codes)
    _deal(rows, keys, next_row, next_line, offsets, codes, (0, key_count))
    return Block(offsets, codes), counts


def unite_rows(
    rows: Sequence[Block],
    keys: Sequence[UInt32s],
    key_count: int,
    homes: UInt32s | None,
    threads: Threads,
) -> tuple[Block, Int64s]:
    """One basket for each key that has rows, and those keys. They are in order of their `homes`."""
    counts, lines = _measure(rows, keys, key_count)
    used = np.flatnonzero(counts > 0)
    if homes is not None:
        narrow = homes.astype(np.min_scalar_type(homes.max(initial=0)))  # which sorts far faster
        used = used[np.argsort(narrow[used], kind="stable")]
    offsets, next_line, nothing = offsets_of(lines[used]), lines, np.zeros(0, np.int64)
    next_line[used] = offsets[:-1]
    codes = allocate(offsets[-1], np.uint32)
    # Each thread goes through all rows, and copies those of its own keys.
    shares = threads.count if len(codes) > PART_LINES else 1
    ranges = pairwise(key_count * share // shares for share in range(shares + 1))
    threads.map(partial(_deal, rows, keys, nothing, next_line, nothing, codes), ranges)
    return Block(offsets, codes), used


def gather_rows(block: Block, firsts: Int64s, lasts: Int64s) -> Block:
    """A copy of the rows firsts[0]:lasts[0], then firsts[1]:lasts[1], and so on."""
    offsets = allocate((lasts - firsts).sum() + 1, np.int64)
    codes = allocate((block.offsets[lasts] - block.offsets[firsts]).sum(), np.uint32)
    _gather(block.offsets, block.codes, firsts, lasts, offsets, codes)
    return Block(offsets, codes)


def join_rows(blocks: Sequence[Block]) -> Block:
    lengths = np.concatenate([np.diff(block.offsets) for block in blocks])
    codes = np.concatenate([block.codes[block.offsets[0] : block.offsets[-1]] for block in blocks])
    return Block(offsets_of(lengths), codes)


def _measure(
    rows: Sequence[Block], keys: Sequence[UInt32s], key_count: int
) -> tuple[Int64s, Int64s]:
    counts, lines = np.zeros((2, key_count), np.int64)
    for block, key in zip(rows, keys, strict=True):
        _add_sizes(block.offsets, _read_only(key), counts, lines)
    return counts, lines


def _deal(
    rows: Sequence[Block],
    keys: Sequence[UInt32s],
    next_row: Int64s,
    next_line: Int64s,
    offsets: Int64s,
    codes: UInt32s,
    key_range: tuple[int, int],
) -> None:
    for block, key in zip(rows, keys, strict=True):
        _deal_rows(
            block.offsets,
            block.codes,
            _read_only(key),
            *key_range,
            next_row,
            next_line,
            offsets,
            codes,
        )


def _read_only(array: UInt32s) -> UInt32s:
    view = array.view()
    view.flags.writeable = False
    return view


@kernel
def _add_sizes(offsets: Int64s, keys: UInt32s, counts: Int64s, lines: Int64s) -> None:
    for row in range(len(keys)):
        counts[keys[row]] += 1
        lines[keys[row]] += offsets[row + 1] - offsets[row]


@kernel
def _deal_rows(
    offsets: Int64s,
    codes: UInt32s,
    keys: UInt32s,
    first_key: int,
    end_key: int,
    next_row: Int64s,
    next_line: Int64s,
    out_offsets: Int64s,
    out_codes: UInt32s,
) -> None:
    """Without `out_offsets`, rows of one key run together."""
    for row in range(len(keys)):
        key = keys[row]
        if not first_key <= key < end_key:
            continue
        cursor = next_line[key]
        if len(out_offsets):
            out_offsets[unsigned(next_row[key])] = cursor
            next_row[key] += 1
        for line in range(unsigned(offsets[row]), unsigned(offsets[row + 1])):
            out_codes[unsigned(cursor)] = codes[line]
            cursor += 1
        next_line[key] = cursor


@kernel
def _gather(
    offsets: Int64s,
    codes: UInt32s,
    firsts: Int64s,
    lasts: Int64s,
    out_offsets: Int64s,
    out_codes: UInt32s,
) -> None:
    rows, written = 0, 0
    for run in range(len(firsts)):
        start, end = offsets[firsts[run]], offsets[lasts[run]]
        for row in range(unsigned(firsts[run]), unsigned(lasts[run])):
            out_offsets[unsigned(rows)] = offsets[row] - start + written
            rows += 1
        for line in range(end - start):
            out_codes[unsigned(written + line)] = codes[unsigned(start + line)]
        written += end - start
    out_offsets[rows] = written
