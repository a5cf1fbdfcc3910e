"""Apriori's step from the frequent itemsets of one size to the candidates of the next."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from basketry.mining.itemsets import Index, Itemsets, build_index, from_matrix, look_up
from basketry.mining.jit import Int32s, Int64s, kernel, signed

_CHUNK_PAIRS = 1 << 16


class Joins(NamedTuple):
    """Candidate i is the union of the rows lefts[i] and rights[i]."""

    lefts: Int64s
    rights: Int64s


class Level:
    """Frequent itemsets of one size, in lexicographic order.

    >>> level = Level(np.int32([[1, 2], [1, 3], [1, 4], [2, 3]]), np.ones(4, np.int64))
    >>> [level.unions(level.joins(rows)).tolist() for rows in level.chunks()]
    [[[1, 2, 3]]]
    """

    def __init__(self, matrix: Int32s, counts: Int64s) -> None:
        self.matrix = matrix
        self.itemsets = from_matrix(matrix, counts)
        self._index = build_index(self.itemsets)
        new_prefix = (matrix[1:, :-1] != matrix[:-1, :-1]).any(axis=1)
        ends = np.append(np.flatnonzero(new_prefix) + 1, len(matrix))
        self._ends = np.repeat(ends, np.diff(ends, prepend=0))  # of the rows with the same prefix
        self._pairs_before = np.concatenate(
            [[0], np.cumsum(self._ends - np.arange(len(matrix)) - 1)]
        )

    @classmethod
    def of(cls, itemsets: Itemsets, size: int) -> Level:
        matrix = itemsets.ordinals.reshape(-1, size)
        order = np.lexsort(matrix.T[::-1])
        return cls(matrix[order], itemsets.counts[order])

    def chunks(self) -> Iterator[range]:
        """Runs of left-hand rows, each with a modest number of joins."""
        targets = np.arange(0, self._pairs_before[-1], _CHUNK_PAIRS)
        firsts = np.unique(np.searchsorted(self._pairs_before, targets, side="right") - 1)
        return (range(*ends) for ends in pairwise([*firsts, len(self.matrix)]))

    def joins(self, lefts: range) -> Joins:
        """The joins of these rows with later ones, where every subset of the union is frequent."""
        most = self._pairs_before[lefts.stop] - self._pairs_before[lefts.start]
        out = Joins(*np.empty((2, most), np.int64))
        subset = np.empty(self.matrix.shape[1], np.int32)
        found = _join(self._index, self._ends, lefts.start, lefts.stop, subset, out)
        return Joins(out.lefts[:found], out.rights[:found])

    def unions(self, joins: Joins) -> Int32s:
        return np.column_stack([self.matrix[joins.lefts], self.matrix[joins.rights, -1]])


@kernel
def _join(index: Index, ends: Int64s, first: int, last: int, subset: Int32s, out: Joins) -> int:
    ordinals, size, found = index.itemsets.ordinals, len(subset), 0
    for left in range(first, last):
        for right in range(left + 1, ends[left]):
            subset[size - 1] = ordinals[right * size + size - 1]
            # Leaving out either of the last two items gives a parent, which is frequent.
            for gap in range(size - 1):
                for at in range(size - 1):
                    subset[at] = ordinals[left * size + at + (at >= gap)]
                if look_up(index, subset, signed(0), size) < 0:
                    break
            else:
                out.lefts[found], out.rights[found] = left, right
                found += 1
    return found
