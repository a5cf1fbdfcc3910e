"""What some result columns need to know of a query's items. Each is found when it is first used."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basketry.db.arrays import from_booleans, from_numpy, to_numpy
from basketry.execution.context import TaskContext
from basketry.execution.passes import Passes
from basketry.mining.baskets import frequent_codes
from basketry.mining.jit import Int32s, Int64s
from basketry.planning.bound_query import BoundQuery
from basketry.planning.search_plan import Slices
from basketry.planning.tasks import Task
from basketry.scan.basket_store import Partition
from basketry.scan.codebook import Dictionary
from basketry.scan.levels import last_steps
from basketry.scan.scanner import Groups


@dataclass
class ItemFacts:
    bound: BoundQuery
    groups: Groups
    dictionary: Dictionary
    passes: Passes
    find_labels: Callable[[BoundQuery], pa.Array]

    def prepare(self) -> None:
        """Finds what the query's columns will use."""
        if self.bound.query.needs_names:
            _ = self.names
        if "p_adjusted" in self.bound.query.mentions:
            _ = self.occurring

    @cached_property
    def occurring(self) -> list[Int64s]:
        """The codes in each group's baskets. The dictionary may list more."""
        sized = zip(self.groups.segments, self.groups.baskets.tolist(), strict=True)
        tasks = [
            Task(segments, baskets, (), group=at) for at, (segments, baskets) in enumerate(sized)
        ]
        found = [np.zeros(0, np.int64)] * len(tasks)
        for by_task in self.passes.scan(
            self.passes.planner.plan_pass(tasks), _codes_in, "Counting"
        ):
            for task, codes in by_task.items():
                found[task.group] = np.union1d(found[task.group], codes)
        return found

    @cached_property
    def names(self) -> pa.Array:
        """As `label` shows them, in order of ordinal."""
        if self.bound.query.items.label:
            return self.find_labels(self.bound)
        paths, occurs = self.dictionary.values, np.zeros(len(self.dictionary.ordinals), np.bool_)
        for codes in self.occurring:
            occurs[self.dictionary.ordinals[codes]] = True
        steps = last_steps(paths)
        numbers = to_numpy(steps.dictionary_encode(null_encoding="encode").indices)
        is_shared = np.bincount(numbers, occurs)[numbers] > 1
        return pc.if_else(from_booleans(is_shared), paths, steps)

    def names_of(self, ordinals: Int32s) -> pa.Array:
        if not len(ordinals):
            return pa.nulls(0, pa.string())
        return self.names.take(from_numpy(np.searchsorted(self._ordinals, ordinals)))

    @cached_property
    def _ordinals(self) -> Int32s:
        return np.sort(self.dictionary.ordinals)


def _codes_in(context: TaskContext, partition: Partition, slices: Slices) -> dict[Task, Int64s]:
    return context.each(
        partition, slices, lambda _, baskets, threads: frequent_codes(baskets, 1, threads)[0]
    )
