"""Builds the root projection from encoded baskets, a cache-sized part at a time."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from basketry.mining.baskets import PART_LINES, Baskets, Block, frequent_codes
from basketry.mining.jit import Int64s, UInt32s, kernel, signed, unsigned
from basketry.mining.lines import (
    SEGMENT_BIT,
    TRIAL_BASKETS,
    Lines,
    MergeTable,
    allocate_lines,
    allocate_merge_table,
    count_pairs,
    merge_repeats,
    tally,
)
from basketry.mining.memory import allocate
from basketry.mining.projection import (
    BITS,
    LEAVES,
    LISTS,
    PROJECTION,
    bit_arrays,
    choose_form,
    fill_bits,
    fill_lists,
    header,
    lay_out,
    lists,
)
from basketry.mining.spec import ALL, SearchSpec
from basketry.runtime.threads import Threads


@dataclass(frozen=True)
class Root:
    """Column c is the item `codes[c]`, commonest first."""

    codes: Int64s
    projection: NDArray[Any]  # one PROJECTION record
    cells: Int64s
    longest: int  # no basket holds more frequent items
    projection_lines: int  # no pivot's baskets hold more lines; 0 unless the form is LISTS
    first_pivot: int = 0  # the columns before it only extend others
    lineage: Int64s | None = None  # by column


@dataclass(frozen=True)
class _Part:
    lines: Lines
    counts: Int64s  # per column, weighted
    occurrences: Int64s  # per column, in lines
    pairs: int
    longest: int
    merged: bool


def build_root(baskets: Baskets, spec: SearchSpec, threads: Threads) -> Root | None:
    """Returns None if no itemset can meet the spec."""
    sizes, ignored, is_whole = spec.sizes, baskets.ignored, spec.kind != ALL
    codes, _ = frequent_codes(replace(baskets, ignored=None), spec.min_count, threads)
    witnesses = codes[:0] if ignored is None or not is_whole else codes[ignored[codes]]
    codes = codes if ignored is None else codes[~ignored[codes]]
    first_pivot = 0
    if baskets.pivots is not None:
        first_pivot = len(codes) - int(baskets.pivots[codes].sum())
        codes = codes[np.argsort(baskets.pivots[codes], kind="stable")]
    projection = np.zeros(1, PROJECTION)
    projection["claimable"], projection["whole"] = len(codes), is_whole
    if min(len(codes), sizes.most) < sizes.least:
        return None
    codes = np.concatenate([codes, witnesses])  # ignored items still decide what is closed
    parts = _to_parts(baskets, codes, sizes.least, threads)
    longest = max(part.longest for part in parts)
    if longest < sizes.least:
        return None
    few_left = sum(len(part.lines.items) for part in parts) <= 4 * PART_LINES
    is_shared = any(block.segment for block in baskets.blocks)
    if len(parts) > 1 and few_left and not is_shared and all(part.merged for part in parts):
        parts = [_summarize(_concatenate([part.lines for part in parts]), len(codes), longest, 0)]
    has_body = is_whole or is_shared or sizes.most > 1
    root = _assemble(parts, codes, projection, longest, has_body, threads)
    lineage = None if baskets.lineage is None else baskets.lineage[codes]
    return replace(root, first_pivot=first_pivot, lineage=lineage)


def repeat_much(baskets: Baskets, support: float, threads: Threads) -> bool:
    """Whether the first baskets merge into few, once their rare items are dropped."""
    first = replace(baskets, blocks=tuple(baskets.parts()[:1]))
    codes, counts = frequent_codes(first, math.ceil(support * first.basket_count), threads)
    kept = sum(len(part.lines.items) for part in _to_parts(first, codes, 1, threads))
    return bool(4 * kept < 3 * counts.sum())


def build_bit_root(baskets: Baskets, codes: Int64s, threads: Threads) -> Root:
    """A root for closed sets. On dense data it is a small fraction of the baskets' size."""
    width, parts = len(codes), _to_parts(baskets, codes, 1, threads)
    projection, cells = _empty_bit_root(width, sum(len(part.lines.tags) for part in parts))
    counts, unused = np.sum([part.counts for part in parts], axis=0), np.zeros(width, np.int64)
    first_word = 0
    for part in parts:
        _fill_part(cells, projection, part.lines, first_word, 0, unused, unused, counts, unused)
        first_word += len(part.lines.tags)
    return Root(codes, projection, cells, max(part.longest for part in parts), 0)


def join_bit_roots(roots: Iterable[Root], codes: Int64s, words: int) -> Root:
    """One root with the baskets of all `roots`, which come one at a time and fit in `words`."""
    projection, cells = _empty_bit_root(len(codes), words)
    items, counts, tags, matrix = bit_arrays(cells, projection[0])
    items[:], first, longest = np.arange(len(codes)), 0, 0
    for root in roots:
        _, part_counts, part_tags, part_matrix = bit_arrays(root.cells, root.projection[0])
        end = first + len(part_tags)
        counts += part_counts
        tags[first:end], matrix[first:end] = part_tags, part_matrix
        first, longest = end, max(longest, root.longest)
    return Root(codes, projection, cells, longest, 0)


def _empty_bit_root(width: int, words: int) -> tuple[NDArray[Any], Int64s]:
    projection = np.zeros(1, PROJECTION)
    projection["claimable"], projection["whole"] = width, True
    _lay_out_bits(projection, width, words)
    return projection, np.zeros(projection["end"].item(), np.int64)


def _to_parts(baskets: Baskets, codes: Int64s, shortest: int, threads: Threads) -> list[_Part]:
    width = len(codes)
    columns = np.full(baskets.item_count, width, np.uint32)
    columns[codes] = np.arange(width)
    return threads.map(lambda block: _to_part(block, columns, width, shortest), baskets.parts())


def _to_part(block: Block, columns: UInt32s, width: int, shortest: int) -> _Part:
    out = allocate_lines(block.line_count, block.basket_count // 64 + 1)
    seen = np.full(width + 1, -1, np.int64)
    count, slots, longest = _list_lines(block.offsets, block.codes, columns, shortest, seen, out)
    lines = Lines(out.items[:count], out.slots[:count], out.tags[: (slots + 63) // 64])
    part = _summarize(lines, width, longest, TRIAL_BASKETS)
    part.lines.tags[:] |= block.segment << SEGMENT_BIT
    return part


def _summarize(lines: Lines, width: int, longest: int, trial: int) -> _Part:
    out = allocate_lines(len(lines.items), len(lines.tags))
    table = allocate_merge_table(len(lines.tags), width)
    counts, occurrences = np.zeros((2, width), np.int64)
    count, words, pairs = _merge_and_count(lines, trial, table, out, counts, occurrences)
    merged = words < len(lines.tags)
    if merged:
        lines = Lines(out.items[:count].copy(), out.slots[:count].copy(), out.tags[:words])
    return _Part(lines, counts, occurrences, pairs, longest, merged)


def _concatenate(pieces: list[Lines]) -> Lines:
    first_slots = 64 * np.cumsum([0] + [len(piece.tags) for piece in pieces], dtype=np.uint32)
    return Lines(
        np.concatenate([piece.items for piece in pieces]),
        np.concatenate(
            [piece.slots + first for piece, first in zip(pieces, first_slots, strict=False)]
        ),
        np.concatenate([piece.tags for piece in pieces]),
    )


def _assemble(
    parts: list[_Part],
    codes: Int64s,
    projection: NDArray[Any],
    longest: int,
    has_body: bool,
    threads: Threads,
) -> Root:
    width = len(codes)
    first_words = np.cumsum([0] + [len(part.lines.tags) for part in parts])
    first_lines = np.cumsum([0] + [len(part.lines.items) for part in parts])
    counts = np.sum([part.counts for part in parts], axis=0)
    earlier = np.cumsum([np.zeros(width, np.int64)] + [part.occurrences for part in parts], axis=0)
    bounds = np.concatenate([[0], np.cumsum(earlier[-1])])
    pairs = sum(part.pairs for part in parts)

    _lay_out_root(projection, counts, first_words[-1], first_lines[-1], pairs, has_body)
    cells = allocate(projection["end"].item(), np.int64)

    def fill(index: int) -> None:
        place = first_words[index], first_lines[index], bounds[:-1] + earlier[index]
        cursors = np.empty(width, np.int64)
        _fill_part(cells, projection, parts[index].lines, *place, cursors, counts, bounds)

    threads.map(fill, range(len(parts)))
    lines_per_basket = longest if projection["whole"] else np.minimum(np.arange(width), longest)
    reach = earlier[-1] * lines_per_basket
    projection_lines = min(reach.max(), first_lines[-1]) if projection["form"] == LISTS else 0
    return Root(codes, projection, cells, longest, int(projection_lines))


@kernel
def _list_lines(
    offsets: Int64s, codes: UInt32s, columns: UInt32s, shortest: int, seen: Int64s, out: Lines
) -> tuple[int, int, int]:
    """Write each basket's distinct columns. Infrequent items map to the last entry of `seen`."""
    count, slot, longest = 0, 0, 0
    for basket in range(len(offsets) - 1):
        start = count
        seen[len(seen) - 1] = basket
        for line in range(unsigned(offsets[basket]), unsigned(offsets[basket + 1])):
            column = columns[codes[line]]
            out.items[unsigned(count)], out.slots[unsigned(count)] = column, slot
            count += seen[column] != basket
            seen[column] = basket
        longest = max(longest, count - start)
        count = count if count - start >= shortest else start
        slot += count > start
    return count, slot, longest


@kernel
def _merge_and_count(
    lines: Lines, trial: int, table: MergeTable, out: Lines, counts: Int64s, occurrences: Int64s
) -> tuple[int, int, int]:
    lines = merge_repeats(lines, len(counts), trial, table, out)
    tally(lines, counts)
    for column in lines.items:
        occurrences[column] += 1
    return len(lines.items), len(lines.tags), count_pairs(lines)


@kernel
def _lay_out_root(
    projections: NDArray[Any], counts: Int64s, words: int, lines: int, pairs: int, has_body: bool
) -> None:
    form = choose_form(counts, words, lines, pairs) if has_body else LEAVES
    lay_out(projections[0], form, len(counts), words, lines)


@kernel
def _lay_out_bits(projections: NDArray[Any], width: int, words: int) -> None:
    lay_out(projections[0], BITS, width, words, signed(0))


@kernel
def _fill_part(
    cells: Int64s,
    projections: NDArray[Any],
    lines: Lines,
    first_word: int,
    first_line: int,
    firsts: Int64s,
    cursors: Int64s,
    counts: Int64s,
    bounds: Int64s,
) -> None:
    projection = projections[0]
    head = header(cells, projection)
    for word in range(len(lines.tags)):
        head.tags[first_word + word] = lines.tags[word]
    if projection.form == BITS:
        fill_bits(cells, projection, lines, first_word)
    elif projection.form == LISTS:
        fill_lists(cells, projection, lines, first_word, first_line, firsts, cursors)
    if first_word == 0:
        for column in range(projection.width):
            head.items[column], head.counts[column] = column, counts[column]
        if projection.form == LISTS:
            for column in range(projection.width + 1):
                lists(cells, projection).bounds[column] = bounds[column]
