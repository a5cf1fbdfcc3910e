"""Finds the most frequent itemsets of a task, without being told a floor.

A search starts at a floor estimated from a sample. The estimate decides only the cost: a search
that finds enough itemsets has missed none above its floor, and one that does not is run again.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from basketry.execution.budget import ItemsetChunks, blaming
from basketry.execution.in_memory import mine_branches
from basketry.mining.baskets import PART_LINES, Baskets, frequent_codes
from basketry.mining.itemsets import TooManyResults, count_rows, keep
from basketry.mining.jit import Int32s
from basketry.mining.miner import mine
from basketry.mining.rows import join_rows
from basketry.mining.spec import ALL
from basketry.planning.tasks import ItemConstraints, Task, TopK, without_floors
from basketry.runtime.threads import Threads

# A search may list this many itemsets for each wanted one, plus these, before a tie is suspected.
_SPARE_FACTOR, _SPARE_ROWS = 20, 50_000
_SAMPLE_SHARE = 16
_SAMPLE_RUNS = 8


@dataclass(frozen=True)
class TopKSearch:
    """Finds the floor by raising it during the search."""

    task: Task
    baskets: Baskets
    ordinals: Int32s
    limit: int
    threads: Threads

    def top(self, wanted: TopK) -> ItemsetChunks:
        with blaming(self.task):
            return self._top(wanted)

    def estimate_floor(self, rows: int) -> int:
        """A floor that most likely lets `rows` itemsets through, if these baskets are typical."""
        sample = _sample(self.baskets)
        if sample.basket_count == self.task.baskets or not sample.basket_count:
            return self.task.bounds.min_count
        constraints = without_floors(self.task.constraints)
        found = replace(self, baskets=sample)._search(constraints, 1, self.limit, rows, True)
        count = _floor(found, rows)
        spread = math.sqrt(count * (1 - count / sample.basket_count) + 1)
        # Too high a floor costs another try; too low a one can cost without bound.
        lowered = max(count - 2.5 * spread, 0.8 * max(count, 1))
        estimate = lowered * self.task.baskets / sample.basket_count
        return max(self.task.bounds.min_count, int(estimate))

    def _top(self, wanted: TopK) -> ItemsetChunks:
        """Search until the count of the last wanted itemset is known. There are two retries.

        Too few itemsets mean that the estimate was too high. The floor then falls steeply, which
        is cheap because the search raises it again. More than a `modest` number suggest a huge tie,
        which a rising floor cannot shed, so the next try skips ties. That one finds the true floor
        but only some of the itemsets at it, and a last step lists those that are wanted.
        """
        lowest, constraints = self.task.bounds.min_count, self.task.constraints
        floor = self.estimate_floor(wanted.rows)
        modest = min(self.limit, _modest(wanted))
        skips_ties = False
        while True:
            limit = self.limit if skips_ties else modest
            try:
                found = self._search(constraints, floor, limit, wanted.rows, skips_ties)
            except TooManyResults:
                if skips_ties:
                    raise
                skips_ties = True
                continue
            if count_rows(found) >= wanted.rows or floor == lowest:
                break
            floor = max(lowest, floor // 8)
        floor = max(floor, _floor(found, wanted.rows))
        if not skips_ties:
            return _reaching(found, floor)
        if wanted.cuts_ties and self.task.kind == ALL:
            return _by_size(self.task, wanted, floor, partial(self._one_size, wanted, modest))
        return self._search(constraints, floor, self.limit)

    def _search(
        self,
        constraints: tuple[ItemConstraints, ...],
        floor: int,
        limit: int,
        top: int = 0,
        skips_ties: bool = False,
    ) -> ItemsetChunks:
        top = min(top, self.limit + 1)
        options = {"kind": self.task.kind, "top": top, "skips_ties": skips_ties}
        return mine_branches(
            mine, self.baskets, constraints, floor, limit, self.ordinals, self.threads, **options
        )

    def _one_size(
        self, wanted: TopK, modest: int, constraints: tuple[ItemConstraints, ...], floor: int
    ) -> ItemsetChunks:
        """List the itemsets of one size, but only the first ones of a huge tie at the floor.

        Such a tie is split on one item after another, in the result's order, until a part is small
        enough to list. Parts are taken in that order too, so the rest can be left unsearched.
        """
        with suppress(TooManyResults):
            return self._search(constraints, floor, modest)
        codes, _ = frequent_codes(self.baskets, floor, self.threads)
        order = codes[np.argsort(self.ordinals[codes])].tolist()
        found = self._search(constraints, floor + 1, self.limit)
        # Itemsets with the next item sort before those without it, so their part is popped first.
        pending, ties = [(constraints, 0)], 0
        while pending and ties < wanted.rows:
            part, decided = pending.pop()
            try:
                listed = self._search(part, floor, modest)
                chunks = [keep(chunk, chunk.counts == floor) for chunk in listed]
                found, ties = found + chunks, ties + count_rows(chunks)
            except TooManyResults:
                if decided == len(order):
                    raise
                item = frozenset([order[decided]])
                without = tuple(
                    replace(branch, excluded=branch.excluded | item)
                    for branch in part
                    if not item & branch.required
                )
                with_it = tuple(
                    replace(branch, required=branch.required | item)
                    for branch in part
                    if not item & branch.excluded
                )
                pending += [(without, decided + 1), (with_it, decided + 1)]
        return found


def top_across_partitions(
    task: Task,
    wanted: TopK,
    floor: int,
    run: Callable[[Task], ItemsetChunks],
    run_if_few: Callable[[Task], ItemsetChunks | None],
) -> ItemsetChunks:
    """Lower the estimated `floor` until `run`, which mines all the task's baskets, finds enough.

    No floor rises during these runs, so it falls in small steps: one too low could list far more.
    """

    def mine_at(constraints: tuple[ItemConstraints, ...], floor: int) -> ItemsetChunks:
        attempt = replace(task, constraints=constraints).raised_to(floor)
        return run(attempt) if attempt.constraints else []

    while True:
        if wanted.cuts_ties and task.kind == ALL:
            # Only a huge tie calls for a pass for each size.
            whole = task.raised_to(floor)
            few = run_if_few(whole) if whole.constraints else []
            found = _by_size(task, wanted, floor, mine_at) if few is None else few
        else:
            found = mine_at(task.constraints, floor)
        if count_rows(found) >= wanted.rows or floor == task.bounds.min_count:
            return reaching_top(found, wanted)
        floor = max(task.bounds.min_count, floor * 2 // 3)


def _by_size(
    task: Task,
    wanted: TopK,
    floor: int,
    mine_at: Callable[[tuple[ItemConstraints, ...], int], ItemsetChunks],
) -> ItemsetChunks:
    """Mine a size at a time. Once there are enough, a longer itemset must beat them, not tie."""
    found: ItemsetChunks = []
    last_start = max(
        max(branch.bounds.min_size, len(branch.required)) for branch in task.constraints
    )
    for size in range(task.bounds.min_size, task.bounds.max_size + 1):
        constraints = tuple(
            replace(branch, bounds=replace(branch.bounds, min_size=size, max_size=size))
            for branch in task.constraints
            if branch.bounds.min_size <= size <= branch.bounds.max_size
        )
        raised = max(floor, _floor(found, wanted.rows) + 1)
        level = mine_at(constraints, raised) if constraints else []
        if not count_rows(level) and size >= last_start:
            break
        found += level
        found = reaching_top(found, wanted)
    return found


def reaching_top(found: ItemsetChunks, wanted: TopK) -> ItemsetChunks:
    """The wanted rows, with all that tie with the last."""
    return _reaching(found, _floor(found, wanted.rows))


def is_huge_tie(top: ItemsetChunks, wanted: TopK) -> bool:
    return count_rows(top) > _modest(wanted)


def _modest(wanted: TopK) -> int:
    return _SPARE_FACTOR * wanted.rows + _SPARE_ROWS


def _floor(found: ItemsetChunks, rows: int) -> int:
    """The count of the given row from the top, or 0 if there are fewer."""
    if count_rows(found) < rows:
        return 0
    return int(np.partition(np.concatenate([chunk.counts for chunk in found]), -rows)[-rows])


def _reaching(found: ItemsetChunks, floor: int) -> ItemsetChunks:
    return [keep(chunk, chunk.counts >= floor) for chunk in found]


def _sample(baskets: Baskets) -> Baskets:
    """Take evenly spaced runs of baskets, or all the baskets if they are few."""
    if baskets.line_count < PART_LINES // 2:
        return baskets
    lines = max(baskets.line_count // _SAMPLE_SHARE, PART_LINES // 8) // _SAMPLE_RUNS
    runs = [run for block in baskets.blocks for run in block.split(lines)]
    picked = runs[:: max(1, len(runs) // _SAMPLE_RUNS)]
    return replace(baskets, blocks=(join_rows(picked),))
