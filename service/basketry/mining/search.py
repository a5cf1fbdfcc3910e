"""The depth-first search of Eclat and LCM. Threads claim the root's columns one at a time.

A kernel cannot allocate, so the search suspends itself when its output or its arena is full, and
Python resumes it with a larger one. That is why it does not recurse: its whole position is `depth`,
the rows `written`, and the `pivot` of each projection on the path.
"""

from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np

from basketry.mining.all_sets import (
    Recorder,
    allocate_recorder,
    drop_dead_ends,
    has_room_for_records,
    visit_all,
)
from basketry.mining.closed_sets import (
    Lister,
    allocate_chunk,
    allocate_lister,
    has_room_for_itemset,
    visit_closed,
)
from basketry.mining.intrinsics import add_shared, raise_shared, read_shared
from basketry.mining.itemsets import Itemsets
from basketry.mining.jit import Int32s, Int64s, UInt32s, kernel, step
from basketry.mining.lineage import NO_LINEAGE
from basketry.mining.memory import allocate
from basketry.mining.projection import PROJECTION, header
from basketry.mining.root import Root
from basketry.mining.shared_search import UNSHARED, Sharing
from basketry.mining.spec import SearchSpec, Sizes
from basketry.mining.workspace import Workspace, allocate_workspace

_NEXT_PIVOT, _FOUND, _FLOOR = 0, 8, 16  # cells that all threads share, a cache line apart
_FINISHED, _NEEDS_OUTPUT, _NEEDS_ARENA = range(3)
_REPORT_EVERY = 4096  # itemsets
_FIRST_RECORDS = 1 << 18


@dataclass(frozen=True)
class Search:
    """Each thread calls `records` or `closed_sets`, and gets its share of the answer.

    The shares are incomplete if `stop[0]` was set, or if the search `overflowed`.
    """

    root: Root
    spec: SearchSpec
    stop: Int64s
    _shared: Int64s = field(default_factory=lambda: np.zeros(_FLOOR + 1, np.int64))

    def __post_init__(self) -> None:
        self._shared[_NEXT_PIVOT] = self.root.first_pivot

    @property
    def overflowed(self) -> bool:
        return bool(self._shared[_FOUND] > self.spec.max_results)

    def fraction_done(self) -> float:
        return min(1.0, float(self._shared[_NEXT_PIVOT]) / (len(self.root.codes) + 1))

    def records(self, sharing: Sharing) -> UInt32s:
        space = allocate_workspace(self.root, self.spec)
        lineage = NO_LINEAGE if self.root.lineage is None else self.root.lineage
        out, depth, written = allocate_recorder(sharing, lineage, _FIRST_RECORDS), 0, 0
        while True:
            is_finished, space, depth, written = self._fill(space, out, None, depth, written)
            if is_finished:
                return out.records[:written]
            full, out = out, allocate_recorder(sharing, lineage, 4 * written)
            out.records[:written] = full.records[:written]

    def closed_sets(self, ordinals: Int32s) -> list[Itemsets]:
        space = allocate_workspace(self.root, self.spec)
        out, depth = allocate_lister(ordinals, self.root.longest), 0
        chunks: list[Itemsets] = []
        while True:
            is_finished, space, depth, rows = self._fill(space, None, out, depth, 0)
            offsets, items, counts = out.itemsets
            chunk = Itemsets(offsets[: rows + 1], items[: offsets[rows]], counts[:rows])
            if is_finished:  # a copy, or a few rows would keep the whole buffer alive
                return [*chunks, deepcopy(chunk)]
            chunks.append(chunk)
            out = out._replace(itemsets=allocate_chunk(self.root.longest))

    def _fill(
        self,
        space: Workspace,
        recorder: Recorder | None,
        lister: Lister | None,
        depth: int,
        written: int,
    ) -> tuple[bool, Workspace, int, int]:
        """Search until finished, or until the output is full. The arena grows on the way."""
        while True:
            outcome, depth, written = _search(
                self.root.cells,
                self.spec,
                self._shared,
                self.stop,
                space,
                recorder,
                lister,
                depth,
                written,
            )
            if outcome != _NEEDS_ARENA:
                return outcome == _FINISHED, space, depth, written
            # The child that did not fit is laid out, so its `end` says how much is needed.
            arena = allocate(2 * space.projections["end"][depth + 1], np.int64)
            arena[: len(space.arena)] = space.arena
            space = space._replace(arena=arena)


def compile_search() -> None:
    """By searching a root without columns."""
    root = Root(np.zeros(0, np.int64), np.zeros(1, PROJECTION), allocate(8, np.int64), 1, 0)
    Search(root, SearchSpec(1, Sizes(1, 1), 1), np.zeros(1, np.int64)).records(UNSHARED)


@kernel
def _search(
    root: Int64s,
    spec: SearchSpec,
    shared: Int64s,
    stop: Int64s,
    space: Workspace,
    recorder: Recorder | None,
    lister: Lister | None,
    depth: int,
    written: int,
) -> tuple[int, int, int]:
    """Visit pivots from `depth` on. Returns why it stopped, then the new `depth` and `written`.

    numba compiles this once for each kind of output, without the branches for the other.
    """
    outcome, unreported = _FINISHED, 0
    while not read_shared(stop, 0):
        projection = space.projections[depth]
        if projection.pivot > projection.last_pivot and depth:
            depth -= 1
            continue
        if projection.pivot > projection.last_pivot:
            projection.pivot = projection.last_pivot = add_shared(shared, _NEXT_PIVOT, 1)
            if projection.pivot >= projection.claimable:
                break
        if unreported >= _REPORT_EVERY:
            total, unreported = add_shared(shared, _FOUND, unreported) + unreported, 0
            if total > spec.max_results:
                break
        cells = space.arena if depth else root
        floor = max(spec.min_count, read_shared(shared, _FLOOR))
        end, found, descended = -1, 0, False
        if recorder is not None:  # noqa: SIM102 (numba prunes only plain tests for None)
            if has_room_for_records(recorder, written):
                written = drop_dead_ends(recorder, written, depth + 1, spec.sizes)
                end, found, descended = visit_all(
                    cells, depth, floor, spec, space, recorder, written
                )
        if lister is not None:  # noqa: SIM102
            if has_room_for_itemset(lister, written):
                end, found, descended = visit_closed(
                    cells, depth, floor, spec, space, lister, written
                )
        # A visit takes effect only below, where `written` and the pivot advance. One that lacks
        # room has changed nothing that the path depends on, so the next call simply repeats it.
        if end < 0 or (descended and space.projections[depth + 1].end > len(space.arena)):
            outcome = _NEEDS_OUTPUT if end < 0 else _NEEDS_ARENA
            break
        if spec.top and found:
            _enter(space.best, header(cells, projection).counts[projection.pivot], found)
            raise_shared(shared, _FLOOR, space.best[0] + spec.skips_ties)
        written, unreported = end, unreported + found
        projection.pivot += 1
        depth += descended
    add_shared(shared, _FOUND, unreported)
    return outcome, depth, written


@step
def _enter(heap: Int64s, count: int, times: int) -> None:
    """Enter `times` itemsets with this count in the min-heap, each in place of a rarer one."""
    while times and heap[0] < count:
        at, times = 0, times - 1
        while 2 * at + 1 < len(heap):
            child = 2 * at + 1
            child += child + 1 < len(heap) and heap[child + 1] < heap[child]
            if heap[child] >= count:
                break
            heap[at], at = heap[child], child
        heap[at] = count
