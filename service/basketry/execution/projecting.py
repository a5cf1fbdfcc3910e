"""Closed and maximal sets of sparse data that does not fit in memory, without listing subsets.

Items are ordered, and cut into ranges. The sets whose last item is in a range lie wholly in the
baskets that hold an item of it. Those are gathered in one pass, and searched in memory. Where one
item's baskets are too many for that, they are cut again by the items before it.
"""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
from numpy.typing import NDArray

from basketry.execution.budget import ItemsetChunks, blaming
from basketry.execution.context import TaskContext
from basketry.execution.in_memory import spec_for
from basketry.execution.passes import Passes
from basketry.mining.baskets import Baskets, Block
from basketry.mining.constrained import holding_all, holding_any
from basketry.mining.itemsets import concatenate, count_rows, from_matrix
from basketry.mining.jit import Int64s
from basketry.mining.miner import mine
from basketry.mining.spec import CLOSED, SearchSpec, Sizes
from basketry.planning.partitions import mining_bytes
from basketry.planning.search_plan import Slices
from basketry.planning.tasks import Task
from basketry.scan.basket_store import Partition

Mask = NDArray[np.bool_]  # over item codes

MOST_PASSES = 300
_FULL = 0.9  # of a partition, since a range's size is only estimated


class _TooManyPasses(Exception):
    pass


def condense_projected(passes: Passes, task: Task) -> ItemsetChunks | None:
    """None if memory is so small that it would take too many passes."""
    projector = _Projector(passes, task)
    try:
        projector.search([], np.zeros(len(passes.ordinals), np.bool_))
    except _TooManyPasses:
        passes.budget.hold(task, 0)
        return None
    return projector.found


@dataclass
class _Projector:
    passes: Passes
    task: Task
    found: ItemsetChunks = field(default_factory=list)
    _passes_made: int = 0

    def search(self, required: list[int], excluded: Mask) -> None:
        """For the sets that hold all the required items, and none of the excluded."""
        bounds, (counts, baskets, lines) = self.task.bounds, self._count(required)
        is_frequent, is_perfect = counts >= bounds.min_count, counts == baskets
        if baskets < bounds.min_count or (is_perfect & excluded).any():
            return
        closure = np.flatnonzero(is_perfect)
        is_wanted = self.task.kind == CLOSED or not (is_frequent & ~is_perfect).any()
        if is_wanted and bounds.min_size <= len(closure) <= bounds.max_size:
            itemset = np.sort(self.passes.ordinals[closure])[None]
            self._keep([from_matrix(itemset, np.array([baskets]))])
        if len(closure) >= bounds.max_size:
            return
        order = np.flatnonzero(is_frequent & ~is_perfect & ~excluded)
        order = order[np.argsort(-counts[order], kind="stable")]
        pending = self._ranges(counts[order] / baskets, baskets, lines)
        while pending:
            self._require_few(len(pending))
            first, end = pending.pop()
            later = excluded.copy()
            later[order[end:]] = True
            if self._search_range(required, _mask(order[first:end], len(counts)), later):
                continue
            if end - first == 1:
                self.search([*required, int(order[first])], later)
            else:
                pending += [(first, middle := (first + end) // 2), (middle, end)]

    def _count(self, required: list[int]) -> tuple[Int64s, int, int]:
        """Of the baskets with these items: each item's count, their number, and their lines."""
        counts, baskets, lines = np.zeros(len(self.passes.ordinals), np.int64), 0, 0
        self._passes_made += 1
        plan = self.passes.planner.plan_pass([self.task])
        for codes, found, held in self.passes.scan(
            plan, partial(_count_items, required), "Counting"
        ):
            counts[codes] += found
            baskets, lines = baskets + held[0], lines + held[1]
        return counts, baskets, lines

    def _ranges(
        self, supports: NDArray[np.float64], baskets: int, lines: int
    ) -> list[tuple[int, int]]:
        """So that each one's baskets fit, if items occur independently."""
        capacity = self.passes.resources.capacity
        share = min(
            capacity.bytes / mining_bytes(baskets, lines), (capacity.baskets or baskets) / baskets
        )
        # A basket lacks all items of a range with the product of their chances to be absent.
        absence, most = -np.log1p(-supports), -np.log1p(-_FULL * min(share, 1))
        ends, ranges, first = np.cumsum(absence), [], 0
        while first < len(supports):
            end = max(first + 1, int(np.searchsorted(ends, ends[first] - absence[first] + most)))
            ranges.append((first, end))
            first = end
        return ranges

    def _search_range(self, required: list[int], pivots: Mask, excluded: Mask) -> bool:
        """False if its baskets do not fit."""
        passes, blocks = self.passes, list[Block]()
        self._passes_made += 1
        plan = passes.planner.plan_pass([self.task])
        for gathered in passes.scan(plan, partial(_gather, required, pivots), "Gathering"):
            blocks += gathered
            baskets = Baskets(tuple(blocks), len(pivots), excluded, pivots)
            if not passes.resources.capacity.holds(baskets.basket_count, baskets.line_count):
                return False
        room = passes.budget.room(self.task) - count_rows(self.found)
        spec = spec_for(self.task.bounds, room)._replace(kind=self.task.kind)
        passes.profile.searches += 1
        with blaming(self.task):
            self._keep(passes.backend.run(passes, partial(_search, baskets, spec)))
        return True

    def _keep(self, chunks: ItemsetChunks) -> None:
        self.found += chunks
        self.passes.budget.hold(self.task, count_rows(self.found))

    def _require_few(self, more: int) -> None:
        if self._passes_made + more > MOST_PASSES:
            raise _TooManyPasses


def _mask(codes: Int64s, count: int) -> Mask:
    mask = np.zeros(count, np.bool_)
    mask[codes] = True
    return mask


def _count_items(
    required: list[int], context: TaskContext, partition: Partition, _: Slices
) -> tuple[NDArray[np.int32], Int64s, tuple[int, int]]:
    """A search counts an item once in a basket, which a tally of lines would not."""
    baskets = holding_all(partition.baskets, required, context.threads)
    codes = np.arange(baskets.item_count, dtype=np.int32)
    found = concatenate(
        mine(baskets, SearchSpec(1, Sizes(1, 1), len(codes)), codes, context.threads)
    )
    return found.ordinals, found.counts, (baskets.basket_count, baskets.line_count)


def _gather(
    required: list[int], pivots: Mask, context: TaskContext, partition: Partition, _: Slices
) -> tuple[Block, ...]:
    with context.profile.timing("gather"):
        return holding_any(
            holding_all(partition.baskets, required, context.threads), pivots, context.threads
        ).blocks


def _search(baskets: Baskets, spec: SearchSpec, context: TaskContext) -> ItemsetChunks:
    with context.profile.timing("mine"):
        return mine(baskets, spec, context.ordinals, context.threads)
