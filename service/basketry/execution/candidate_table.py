"""Unites what the slices of one task report."""

import numpy as np

from basketry.execution.budget import ItemsetChunks
from basketry.mining.itemsets import Itemsets, build_index, concatenate, find, keep, no_itemsets
from basketry.mining.jit import Int64s

_COPIES = 3  # the table, its index and its enlarged successor


def bytes_held(itemsets: Itemsets) -> int:
    """With the working copies that candidates need."""
    return _COPIES * sum(array.nbytes for array in itemsets)


class CandidateTable:
    """Candidates, with the sum of their reported counts."""

    def __init__(self, thresholds: list[int]) -> None:
        self._slices = len(thresholds)
        self._slack = sum(thresholds) - len(thresholds)  # what all slices could hide together
        self.itemsets = no_itemsets()
        self._reports, self._slack_used, self._reporters = np.zeros((3, 0), np.int64)

    def add(self, chunks: ItemsetChunks, threshold: int, reporter: int = 0) -> None:
        """Take in one slice's itemsets. `reporter` is its partition's bit, if it has one."""
        new = concatenate(chunks)
        rows = find(build_index(self.itemsets), new)
        known, fresh = rows[rows >= 0], keep(new, rows < 0)
        counts = self.itemsets.counts.copy()
        counts[known] += new.counts[rows >= 0]
        self._reports[known] += 1
        self._slack_used[known] += threshold - 1
        self._reporters[known] |= reporter
        self.itemsets = concatenate([self.itemsets._replace(counts=counts), fresh])
        self._reports = np.append(self._reports, np.ones(len(fresh.counts), np.int64))
        self._slack_used = np.append(self._slack_used, np.full(len(fresh.counts), threshold - 1))
        self._reporters = np.append(self._reporters, np.full(len(fresh.counts), reporter))

    def sort_out(self, min_count: int) -> tuple[Itemsets, Itemsets, Int64s]:
        """The frequent itemsets that every slice reported, and the others that may be frequent.

        Those come with the bits of the partitions that have reported them.
        """
        possible = self.itemsets.counts + self._slack - self._slack_used >= min_count
        complete = self._reports == self._slices
        certain, unsure = possible & complete, possible & ~complete
        return keep(self.itemsets, certain), keep(self.itemsets, unsure), self._reporters[unsure]
