"""When to cut baskets into partitions although they would fit at once.

Line for line, a partition in the processor's cache is searched up to three times as fast.
"""

from collections.abc import Sequence
from dataclasses import replace

from basketry.execution.passes import Passes
from basketry.execution.tasks import Task
from basketry.mining.root import repeat_much
from basketry.planning.partitions import mining_bytes

# Fitted to timings.
_PARTITION_BYTES = mining_bytes(200_000, 2_000_000)
_LEAST_PARTITIONS = 8
_LEAST_THRESHOLD = 32  # in one partition; below it, chance makes too many candidates
_CANDIDATE_BYTES = 12_000_000  # more take longer to count than small partitions save
_LEAST_BUDGET = 10_000_000  # so that spare candidates are next to nothing in it


def with_small_partitions(passes: Passes, tasks: Sequence[Task]) -> Passes | None:
    """None if they do not promise to pay."""
    store = passes.store
    if passes.backend.cuts_small or passes.kernel != "auto" or passes.budget.limit < _LEAST_BUDGET:
        return None
    if (
        passes.capacity.bytes <= _PARTITION_BYTES
        or store.mining_bytes < _LEAST_PARTITIONS * _PARTITION_BYTES
    ):
        return None
    per_partition = store.sizes.sum() * _PARTITION_BYTES / store.mining_bytes
    spanning = [task for task in tasks if task.baskets > per_partition]
    if not any(task.baskets >= _LEAST_PARTITIONS * per_partition for task in spanning):
        return None
    support = min(task.bounds.min_count / task.baskets for task in spanning)
    if support * per_partition < _LEAST_THRESHOLD:
        return None
    capacity = replace(passes.capacity, bytes=_PARTITION_BYTES)
    first = store.read(store.plan(spanning[0].segments, capacity)[0])
    if repeat_much(first.baskets, support, passes.threads):  # the more at once, the more merge
        return None
    return with_few_candidates(replace(passes, capacity=capacity))


def with_few_candidates(passes: Passes) -> Passes:
    """For an attempt that is soon given up if they abound."""
    return replace(passes, candidate_bytes=_CANDIDATE_BYTES)
