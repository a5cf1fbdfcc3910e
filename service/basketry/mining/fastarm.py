"""FastARM (Fakhrahmad, Zolghadri Jahromi and Sadreddini): Apriori on sparse bit vectors.

The paper's partitions are our 64-bit words, and its hash tables are sorted runs of the words that
are not zero. One vector is spread out at a time, which gives the paper's direct access by key.
"""

from typing import NamedTuple

import numpy as np

from basketry.mining.apriori import Joins, Level
from basketry.mining.baskets import Baskets, frequent_codes
from basketry.mining.intrinsics import popcount, read_shared
from basketry.mining.itemsets import Itemsets, TooManyResults
from basketry.mining.jit import Int32s, Int64s, UInt32s, kernel, unsigned
from basketry.mining.lineage import overlap
from basketry.mining.memory import OverBudget, allocate
from basketry.mining.spec import SearchSpec
from basketry.runtime.threads import Threads

_WORD_BYTES = 12  # with its key


class Vectors(NamedTuple):
    """Vector v has the words at starts[v]:ends[v]. Word i covers baskets from 64 * keys[i]."""

    starts: Int64s
    ends: Int64s
    keys: UInt32s
    words: Int64s


def mine_fastarm(
    baskets: Baskets, spec: SearchSpec, ordinals: Int32s, threads: Threads, budget: int
) -> list[Itemsets]:
    """The same answer as `miner.mine`. Two levels of vectors must fit in `budget` bytes."""
    codes, bounds = frequent_codes(baskets, spec.min_count, threads)
    order = np.argsort(ordinals[codes])
    vectors, counts = encode_vectors(baskets, codes[order], bounds[order])
    frequent = counts >= spec.min_count
    vectors = vectors._replace(starts=vectors.starts[frequent], ends=vectors.ends[frequent])
    level = Level(ordinals[codes[order][frequent]].reshape(-1, 1), counts[frequent])
    found, held = [], 0
    for size in range(1, spec.sizes.most + 1):
        held += len(level.matrix)
        if held > spec.max_results:
            raise TooManyResults
        if size >= spec.sizes.least:
            found.append(level.itemsets)
        if size == spec.sizes.most or not any(level.chunks()):
            break
        rest = spec._replace(max_results=spec.max_results - held)
        room = None if size + 1 == spec.sizes.most else budget
        # Once no pair holds relatives, no longer candidate can.
        spans = (
            None if size > 1 or baskets.lineage is None else baskets.lineage[codes[order][frequent]]
        )
        level, vectors = _next_level(level, vectors, rest, room, spans, threads)
    return found


def encode_vectors(baskets: Baskets, codes: Int64s, bounds: Int64s) -> tuple[Vectors, Int64s]:
    """The one scan: the vector and frequency of each code, which occurs at most `bounds` times."""
    vectors = _allocate_vectors(np.minimum(bounds, baskets.basket_count // 64 + 1))
    vector_of_code = np.full(baskets.item_count, -1, np.int64)
    vector_of_code[codes] = np.arange(len(codes))
    counts, first = np.zeros(len(codes), np.int64), 0
    for block in baskets.blocks:
        _encode(block.offsets, block.codes, first, vector_of_code, vectors, counts)
        first += block.basket_count
    return vectors, counts


def _allocate_vectors(lengths: Int64s) -> Vectors:
    starts, words = np.cumsum(lengths) - lengths, int(lengths.sum())
    return Vectors(starts, starts.copy(), allocate(words, np.uint32), allocate(words, np.int64))


def _next_level(
    level: Level,
    vectors: Vectors,
    spec: SearchSpec,
    budget: int | None,
    spans: Int64s | None,
    threads: Threads,
) -> tuple[Level, Vectors]:
    """Without a `budget`, the new level is the last, and gets no vectors. `spans` are by row."""
    span = int(vectors.keys[vectors.ends - 1].max()) + 1
    totals: list[int] = []

    def intersect(joins: Joins, out: Vectors) -> tuple[Int64s, Int64s]:
        counts, lengths = np.zeros((2, len(joins.lefts)), np.int64)
        _intersect(vectors, joins, np.zeros(span, np.int64), counts, lengths, out, threads.stop)
        return counts, lengths

    def measure(lefts: range) -> tuple[Int64s, ...]:
        joins = level.joins(lefts)
        if spans is not None:
            are_apart = ~overlap(spans[joins.lefts], spans[joins.rights])
            joins = Joins(joins.lefts[are_apart], joins.rights[are_apart])
        counts, lengths = intersect(joins, _allocate_vectors(np.zeros(0, np.int64)))
        frequent = counts >= spec.min_count
        totals.append(int(frequent.sum()))
        if sum(totals) > spec.max_results:
            raise TooManyResults
        return tuple(column[frequent] for column in (*joins, counts, lengths))

    chunks = threads.map(measure, level.chunks())
    lefts, rights, counts, lengths = map(np.concatenate, zip(*chunks, strict=True))
    following = Level(level.unions(Joins(lefts, rights)), counts)
    if budget is None:
        return following, vectors
    if (needed := _WORD_BYTES * (int(lengths.sum()) + len(vectors.words))) > budget:
        raise OverBudget("FastARM's bit vectors", needed)
    out = _allocate_vectors(lengths)

    def fill(rows: slice) -> None:
        share = out._replace(starts=out.starts[rows], ends=out.ends[rows])
        intersect(Joins(lefts[rows], rights[rows]), share)

    ends = np.cumsum([len(chunk[0]) for chunk in chunks])
    threads.map(fill, map(slice, [0, *ends], ends, strict=False))
    return following, out


@kernel
def _encode(
    offsets: Int64s,
    codes: UInt32s,
    first: int,
    vector_of_code: Int64s,
    out: Vectors,
    counts: Int64s,
) -> None:
    for basket in range(len(offsets) - 1):
        key, bit = (first + basket) >> 6, 1 << ((first + basket) & 63)
        for line in range(unsigned(offsets[basket]), unsigned(offsets[basket + 1])):
            vector = vector_of_code[codes[line]]
            if vector < 0:
                continue
            end = out.ends[vector]
            if end == out.starts[vector] or out.keys[end - 1] != key:
                out.keys[end], out.words[end] = key, 0
                out.ends[vector] = end = end + 1
            counts[vector] += out.words[end - 1] & bit == 0
            out.words[end - 1] |= bit


@kernel
def _intersect(
    vectors: Vectors,
    joins: Joins,
    by_key: Int64s,
    counts: Int64s,
    lengths: Int64s,
    out: Vectors,
    stop: Int64s,
) -> None:
    """AND each pair, count its bits and its non-zero words, and keep those if `out` has vectors."""
    starts, ends, keys, words = vectors
    for join in range(len(counts)):
        if read_shared(stop, 0):
            return
        left, right = joins.lefts[join], joins.rights[join]
        if join == 0 or joins.lefts[join - 1] != left:
            for at in range(starts[left], ends[left]):
                by_key[keys[at]] = words[at]
        count, length = 0, 0
        for at in range(unsigned(starts[right]), unsigned(ends[right])):
            both = by_key[keys[at]] & words[at]
            if len(out.ends) and both:
                out.keys[out.ends[join]], out.words[out.ends[join]] = keys[at], both
                out.ends[join] += 1
            count += popcount(both)
            length += both != 0
        counts[join], lengths[join] = count, length
        if join + 1 == len(counts) or joins.lefts[join + 1] != left:
            for at in range(starts[left], ends[left]):
                by_key[keys[at]] = 0
