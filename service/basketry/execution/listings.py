"""Answers a task from the frequent itemsets that a looser one has listed from the same baskets."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from basketry.execution.budget import ItemsetChunks
from basketry.execution.solver import widened
from basketry.execution.top_k import is_huge_tie, reaching_top
from basketry.mining.itemsets import Itemsets, concatenate, count_rows, keep
from basketry.mining.jit import Int32s
from basketry.mining.spec import ALL, MAXIMAL
from basketry.mining.subsets import only_closed
from basketry.planning.bounds import Bounds
from basketry.planning.tasks import ItemConstraints, Task, TopK

_FEW_ITEMS = 100_000
_LISTING_BYTES = 600  # of its Python objects


class Complete(NamedTuple):
    """All of one group's itemsets within the bounds."""

    bounds: Bounds
    itemsets: Itemsets


type ByGroup = Mapping[int, list[Complete]]


@dataclass
class Listings:
    """Those of one query. Other statements read `known` too, so it never changes."""

    known: ByGroup
    added: dict[int, Complete] = field(default_factory=dict)

    def answer(self, task: Task, wanted: TopK | None, ordinals: Int32s) -> ItemsetChunks | None:
        """What a search would find, or None if no listing can tell."""
        for bounds, itemsets in self.known.get(task.group, ()):
            reach = task.raised_to(bounds.min_count) if wanted else task
            if not reach.constraints:
                continue
            needed = (reach if task.kind == ALL else widened(reach)).bounds
            if not bounds.covers(needed):
                continue
            itemsets = keep(itemsets, itemsets.counts >= needed.min_count)
            if task.kind != ALL:
                itemsets = only_closed(itemsets, task.kind == MAXIMAL)
            found = [
                keep(itemsets, _within(itemsets, each, ordinals)) for each in reach.constraints
            ]
            if wanted is None:
                return found
            has_all = bounds.min_count <= task.bounds.min_count
            top = reaching_top(found, wanted)
            if (has_all or count_rows(found) >= wanted.rows) and not is_huge_tie(top, wanted):
                return top
        return None

    def add(self, task: Task, found: ItemsetChunks, lines: int) -> None:
        """A listing that is longer than its baskets is as quick to find again as to filter."""
        is_short = sum(len(chunk.ordinals) for chunk in found) <= max(lines, _FEW_ITEMS)
        if task.kind == ALL and task.is_plain and is_short:
            # A chunk may be a view, which would keep a whole search's buffer alive.
            self.added[task.group] = Complete(task.bounds, deepcopy(concatenate(found)))

    def added_to(self, known: ByGroup) -> tuple[ByGroup, int]:
        """With their size in bytes. Those that a new one covers are left out."""
        united = dict(known)
        for group, new in self.added.items():
            others = (each for each in known.get(group, ()) if not new.bounds.covers(each.bounds))
            united[group] = [new, *others]
        held = (each.itemsets for listed in united.values() for each in listed)
        return united, sum(_LISTING_BYTES + sum(array.nbytes for array in each) for each in held)


def _within(itemsets: Itemsets, branch: ItemConstraints, ordinals: Int32s) -> NDArray[np.bool_]:
    sizes, bounds = np.diff(itemsets.offsets), branch.bounds
    fits = (sizes >= bounds.min_size) & (sizes <= bounds.max_size)
    fits &= itemsets.counts >= bounds.min_count
    for codes, wanted in ((branch.required, len(branch.required)), (branch.excluded, 0)):
        if codes and len(fits):
            is_named = np.isin(itemsets.ordinals, ordinals[list(codes)])
            fits &= np.add.reduceat(is_named, itemsets.offsets[:-1], dtype=np.int32) == wanted
    return fits
