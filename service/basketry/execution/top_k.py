"""The most frequent itemsets of a task, without being told a floor."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from basketry.execution.in_memory import mine_scopes
from basketry.execution.tasks import Found, Scope, Task, blaming, without_floors
from basketry.mining.baskets import PART_LINES, Baskets, frequent_codes
from basketry.mining.itemsets import TooManyResults, count_rows, keep
from basketry.mining.jit import Int32s
from basketry.mining.miner import mine
from basketry.mining.rows import join_rows
from basketry.mining.spec import ALL
from basketry.runtime.threads import Workers

_SPARE_FACTOR, _SPARE_ROWS = 20, 50_000  # so many more than wanted are listed without a thought
_SAMPLE_SHARE = 16
_SAMPLE_RUNS = 8


@dataclass(frozen=True)
class Wanted:
    """At least this many itemsets, and all that come before the last of them.

    With `cuts_ties`, the order is by count, size, then itemset; otherwise all ties are included.
    """

    rows: int
    cuts_ties: bool
    cuts_within_size: bool


@dataclass(frozen=True)
class InMemory:
    """Finds the floor by raising it during the search."""

    task: Task
    baskets: Baskets
    labels: Int32s
    limit: int
    workers: Workers

    def top(self, wanted: Wanted) -> Found:
        with blaming(self.task):
            return self._top(wanted)

    def estimate_floor(self, rows: int) -> int:
        """A floor that most likely lets `rows` itemsets through, if these baskets are typical."""
        sample = _sample(self.baskets)
        if sample.basket_count == self.task.baskets or not sample.basket_count:
            return self.task.bounds.min_count
        scopes = without_floors(self.task.scopes)
        count = _floor(
            replace(self, baskets=sample)._search(scopes, 1, self.limit, rows, True), rows
        )
        spread = math.sqrt(count * (1 - count / sample.basket_count) + 1)
        # Too high a floor costs another try; too low a one can cost without bound.
        estimate = (
            max(count - 2.5 * spread, 0.8 * max(count, 1)) * self.task.baskets / sample.basket_count
        )
        return max(self.task.bounds.min_count, int(estimate))

    def _top(self, wanted: Wanted) -> Found:
        lowest, scopes = self.task.bounds.min_count, self.task.scopes
        floor, modest = (
            self.estimate_floor(wanted.rows),
            min(self.limit, _SPARE_FACTOR * wanted.rows + _SPARE_ROWS),
        )
        skips_ties = False
        while True:
            try:
                found = self._search(
                    scopes, floor, self.limit if skips_ties else modest, wanted.rows, skips_ties
                )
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
            return by_size(
                self.task,
                wanted,
                floor,
                lambda scopes, floor: self._level(scopes, floor, wanted, modest),
            )
        return self._search(scopes, floor, self.limit)

    def _search(
        self,
        scopes: tuple[Scope, ...],
        floor: int,
        limit: int,
        top: int = 0,
        skips_ties: bool = False,
    ) -> Found:
        options = {
            "kind": self.task.kind,
            "top": min(top, self.limit + 1),
            "skips_ties": skips_ties,
        }
        return mine_scopes(
            mine, self.baskets, scopes, floor, limit, self.labels, self.workers, **options
        )

    def _level(self, scopes: tuple[Scope, ...], floor: int, wanted: Wanted, modest: int) -> Found:
        """The itemsets of one size. Of a huge tie at the floor, only the first."""
        try:
            return self._search(scopes, floor, modest if wanted.cuts_within_size else self.limit)
        except TooManyResults:
            if not wanted.cuts_within_size:
                raise
        codes, _ = frequent_codes(self.baskets, floor, self.workers)
        order = codes[np.argsort(self.labels[codes])].tolist()
        found = self._search(scopes, floor + 1, self.limit)
        # Those with the next item come before those without it.
        pending, ties = [(scopes, 0)], 0
        while pending and ties < wanted.rows:
            part, decided = pending.pop()
            try:
                chunks = [
                    keep(chunk, chunk.counts == floor)
                    for chunk in self._search(part, floor, modest)
                ]
                found, ties = found + chunks, ties + count_rows(chunks)
            except TooManyResults:
                if decided == len(order):
                    raise
                one = frozenset([order[decided]])
                without = tuple(
                    replace(s, excluded=s.excluded | one) for s in part if not one & s.required
                )
                with_it = tuple(
                    replace(s, required=s.required | one) for s in part if not one & s.excluded
                )
                pending += [(without, decided + 1), (with_it, decided + 1)]
        return found


def top_across_loads(
    task: Task,
    wanted: Wanted,
    floor: int,
    run: Callable[[Task], Found],
    run_if_few: Callable[[Task], Found | None],
) -> Found:
    """`run` mines all the task's baskets; `floor` is an estimate, and falls until it is enough."""

    def mine_at(scopes: tuple[Scope, ...], floor: int) -> Found:
        attempt = replace(task, scopes=scopes).raised_to(floor)
        return run(attempt) if attempt.scopes else []

    while True:
        if wanted.cuts_ties and task.kind == ALL:
            # Only a huge tie calls for a pass for each size.
            whole = task.raised_to(floor)
            few = run_if_few(whole) if whole.scopes else []
            found = by_size(task, wanted, floor, mine_at) if few is None else few
        else:
            found = mine_at(task.scopes, floor)
        if count_rows(found) >= wanted.rows or floor == task.bounds.min_count:
            return _reaching(found, _floor(found, wanted.rows))
        floor = max(task.bounds.min_count, floor * 2 // 3)


def by_size(
    task: Task, wanted: Wanted, floor: int, mine_at: Callable[[tuple[Scope, ...], int], Found]
) -> Found:
    """One size at a time. Once there are enough, a longer itemset must beat them, not just tie."""
    found: Found = []
    last_start = max(max(scope.bounds.min_size, len(scope.required)) for scope in task.scopes)
    for size in range(task.bounds.min_size, task.bounds.max_size + 1):
        scopes = tuple(
            replace(scope, bounds=replace(scope.bounds, min_size=size, max_size=size))
            for scope in task.scopes
            if scope.bounds.min_size <= size <= scope.bounds.max_size
        )
        level = mine_at(scopes, max(floor, _floor(found, wanted.rows) + 1)) if scopes else []
        if not count_rows(level) and size >= last_start:
            break
        found += level
        found = _reaching(found, _floor(found, wanted.rows))
    return found


def _floor(found: Found, rows: int) -> int:
    """The count of the given row from the top, or 0 if there are fewer."""
    if count_rows(found) < rows:
        return 0
    return int(np.partition(np.concatenate([chunk.counts for chunk in found]), -rows)[-rows])


def _reaching(found: Found, floor: int) -> Found:
    return [keep(chunk, chunk.counts >= floor) for chunk in found]


def _sample(baskets: Baskets) -> Baskets:
    """Runs of baskets from all over, unless there are too few to bother."""
    if baskets.line_count < PART_LINES // 2:
        return baskets
    lines = max(baskets.line_count // _SAMPLE_SHARE, PART_LINES // 8) // _SAMPLE_RUNS
    runs = [run for block in baskets.blocks for run in block.split(lines)]
    picked = runs[:: max(1, len(runs) // _SAMPLE_RUNS)]
    return replace(baskets, blocks=(join_rows(picked),))
