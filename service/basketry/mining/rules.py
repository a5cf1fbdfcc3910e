"""Makes rules from counted itemsets."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from basketry.mining.intrinsics import read_shared
from basketry.mining.itemsets import Index, TooManyResults, look_up, sizes_of
from basketry.mining.jit import Int32s, Int64s, inline, kernel, signed
from basketry.mining.subsets import rows_without
from basketry.runtime.memory_watch import WATCH
from basketry.runtime.threads import Threads

_STEP_BYTES = 160  # for each rule, while the simpler ones are looked up and sorted
_CHUNK_ITEMSETS = 1 << 14
_ROUNDING = 1 - 1e-12  # lets rules at the confidence floor pass; the exact test comes later


class Rules(NamedTuple):
    """Rows of an index: the itemset of both sides, and each side's."""

    unions: Int64s
    antecedents: Int64s
    consequents: Int64s

    def picked(self, rows: Int64s | slice) -> Rules:
        return Rules(self.unions[rows], self.antecedents[rows], self.consequents[rows])


class RuleLimits(NamedTuple):
    most_consequents: int
    min_confidence: float
    max_results: int


def join_rules(chunks: list[Rules]) -> Rules:
    WATCH.require_room(2 * sum(column.nbytes for chunk in chunks for column in chunk))
    return Rules(*np.concatenate([np.zeros((3, 0), np.int64), *map(np.array, chunks)], axis=1))


def make_rules(
    index: Index,
    unions: Int64s,
    may_conclude: NDArray[np.bool_],
    limits: RuleLimits,
    threads: Threads,
) -> Rules:
    """The rules of these rows, whose sides must all be in the index.

    `may_conclude` marks, among all the index's ordinals, those that a consequent may hold.
    """
    longest, totals = int(sizes_of(index.itemsets).max(initial=0)), []

    def make(first: int) -> Rules:
        rows, room = unions[first : first + _CHUNK_ITEMSETS], 4 * _CHUNK_ITEMSETS
        while True:
            out = Rules(*np.empty((3, room), np.int64))
            scratch = np.empty(longest + 1, np.int64), np.empty(longest + 1, np.int32)
            count = _make_rules(index, rows, may_conclude, limits, *scratch, out, threads.stop)
            if count <= room or count > limits.max_results:
                break
            room = count
        totals.append(count)
        if sum(totals) > limits.max_results:
            raise TooManyResults
        return Rules(*(column[:count].copy() for column in out))

    return join_rules(threads.map(make, range(0, len(unions), _CHUNK_ITEMSETS)))


def best_simpler_rules(index: Index, rules: Rules, baskets: int) -> Int64s:
    """The best confidence from a proper subset of each antecedent, as counts [both, antecedent].

    The index must hold all subsets of the unions. Every proper subset lies within one that lacks a
    single item, so the best is handed up from the shortest antecedents, a level at a time.
    """
    counts, sizes = index.itemsets.counts, sizes_of(index.itemsets)
    best = np.empty((len(rules.unions), 2), np.int64)
    below = np.zeros((0, 2), np.int64)  # the best of each rule a level down and its rivals
    for asked, level, positions, simpler in reversed(list(_simpler_levels(index, rules, sizes))):
        if simpler is None:
            everywhere = np.full(len(level.unions), baskets)  # the empty antecedent's count
            rivals = np.column_stack([counts[level.consequents], everywhere])
        else:
            rivals = _most_confident(below[simpler])
        best[asked] = rivals[positions]
        itself = np.column_stack([counts[level.unions], counts[level.antecedents]])
        below = _most_confident(np.stack([itself, rivals], axis=1))
    return best


def _simpler_levels(
    index: Index, rules: Rules, sizes: Int64s
) -> Iterator[tuple[Int64s, Rules, Int64s, Int64s | None]]:
    """Yield the rules that are needed at each size of antecedent, from the longest down.

    A rule's simpler rules each lack one item of its antecedent. They may have missed the confidence
    floor, so a level is the given rules of its size plus the simpler rules of the level above.
    Each tuple holds the rows of `rules` that have this size, the level, their positions in it, and
    for each rule of the level its simpler rules' positions in the next one (None at size 1).
    """
    offsets, ordinals, counts = index.itemsets
    lengths = sizes[rules.antecedents]

    def gather(length: int, inherited: Rules) -> tuple[Int64s, Rules, Int64s, Int64s]:
        asked = np.flatnonzero(lengths == length)
        WATCH.require_room(_STEP_BYTES * len(asked))
        both = join_rules([rules.picked(asked), inherited])
        # A union and a consequent identify a rule, so one that many rules lead to is kept once.
        _, firsts, positions = np.unique(
            both.unions * len(counts) + both.consequents, return_index=True, return_inverse=True
        )
        return asked, both.picked(firsts), positions[: len(asked)], positions[len(asked) :]

    longest = int(lengths.max(initial=1))
    asked, level, positions, _ = gather(longest, join_rules([]))
    for length in range(longest, 1, -1):
        WATCH.require_room(_STEP_BYTES * length * len(level.unions))
        gone = ordinals[(offsets[level.antecedents][:, None] + np.arange(length)).ravel()]
        unions, antecedents, consequents = (np.repeat(column, length) for column in level)
        simpler = Rules(
            rows_without(index, unions, gone), rows_without(index, antecedents, gone), consequents
        )
        next_asked, next_level, next_positions, simpler_positions = gather(length - 1, simpler)
        yield asked, level, positions, simpler_positions.reshape(-1, length)
        asked, level, positions = next_asked, next_level, next_positions
    yield asked, level, positions, None


def _most_confident(choices: Int64s) -> Int64s:
    """Pick each rule's most confident choice. The axes are rule, choice and (both, antecedent)."""
    confidence = choices[:, :, 0] / np.maximum(choices[:, :, 1], 1)
    best: Int64s = choices[np.arange(len(choices)), confidence.argmax(axis=1)]
    return best


@kernel
def _make_rules(
    index: Index,
    unions: Int64s,
    may_conclude: NDArray[np.bool_],
    limits: RuleLimits,
    chosen: Int64s,
    side: Int32s,
    out: Rules,
    stop: Int64s,
) -> int:
    """Returns the number of rules, even if `out` holds fewer. `chosen` places the consequent."""
    offsets, ordinals, counts = index.itemsets
    found, floor = 0, limits.min_confidence * _ROUNDING
    for union in unions:
        start, end = signed(offsets[union]), signed(offsets[union + 1])
        depth, most = 0, min(limits.most_consequents, end - start - 1)
        chosen[0] = start - 1
        while depth >= 0 and found <= limits.max_results and not read_shared(stop, 0):
            chosen[depth] += 1
            if chosen[depth] == end:
                depth -= 1
                continue
            if not may_conclude[chosen[depth]]:
                continue
            antecedent = _find_antecedent(index, start, end, chosen, depth, side)
            if counts[union] < floor * counts[antecedent]:
                continue  # a longer consequent has a commoner antecedent, so it would fail too
            if found < len(out.unions):
                for at in range(depth + 1):
                    side[at] = ordinals[chosen[at]]
                out.unions[found], out.antecedents[found] = union, antecedent
                out.consequents[found] = look_up(index, side, signed(0), depth + 1)
            found += 1
            if depth + 1 < most:
                chosen[depth + 1] = chosen[depth]
                depth += 1
    return found


@inline
def _find_antecedent(
    index: Index, start: int, end: int, chosen: Int64s, depth: int, side: Int32s
) -> int:
    size, skipped = 0, 0
    for place in range(start, end):
        if skipped <= depth and place == chosen[skipped]:
            skipped += 1
        else:
            side[size] = index.itemsets.ordinals[place]
            size += 1
    return look_up(index, side, signed(0), size)
