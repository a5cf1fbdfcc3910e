"""When to cut baskets into loads although they would fit at once.

Line for line, a load that stays in the processor's cache is searched up to three times as fast.
"""

from collections.abc import Sequence
from dataclasses import replace

from basketry.execution.passes import Passes
from basketry.execution.tasks import Task
from basketry.mining.root import repeat_much
from basketry.planning.partitions import mining_bytes

# Fitted to timings.
_LOAD_BYTES = mining_bytes(200_000, 2_000_000)
_LEAST_LOADS = 8
_LEAST_THRESHOLD = 32  # in one load; below it, chance makes too many candidates
_CANDIDATE_BYTES = 12_000_000  # more take longer to count than small loads save
_LEAST_QUOTA = 10_000_000  # so that spare candidates are next to nothing in it


def with_small_loads(passes: Passes, tasks: Sequence[Task]) -> Passes | None:
    """None if they do not promise to pay."""
    stage = passes.stage
    if passes.site.cuts_small or passes.kernel != "auto" or passes.quota.limit < _LEAST_QUOTA:
        return None
    if passes.capacity.bytes <= _LOAD_BYTES or stage.mining_bytes < _LEAST_LOADS * _LOAD_BYTES:
        return None
    per_load = stage.sizes.sum() * _LOAD_BYTES / stage.mining_bytes
    spanning = [task for task in tasks if task.baskets > per_load]
    if not any(task.baskets >= _LEAST_LOADS * per_load for task in spanning):
        return None
    support = min(task.bounds.min_count / task.baskets for task in spanning)
    if support * per_load < _LEAST_THRESHOLD:
        return None
    capacity = replace(passes.capacity, bytes=_LOAD_BYTES)
    first = stage.read(stage.plan(spanning[0].segments, capacity)[0])
    if repeat_much(first.baskets, support, passes.workers):  # the more at once, the more merge
        return None
    return with_few_candidates(replace(passes, capacity=capacity))


def with_few_candidates(passes: Passes) -> Passes:
    """For an attempt that is soon given up if they abound."""
    return replace(passes, candidate_bytes=_CANDIDATE_BYTES)
