"""Closed and maximal sets of dense data that does not fit in memory as baskets.

Its frequent itemsets would be too many to list. But at one bit for each basket and frequent item,
it is small: two passes build those bit vectors, and the pruning search runs on them.
"""

import numpy as np

from basketry.execution.in_memory import goal_for
from basketry.execution.passes import Passes
from basketry.execution.tasks import Found, Task, blaming
from basketry.mining.baskets import frequent_codes
from basketry.mining.itemsets import count_rows
from basketry.mining.miner import mine_root
from basketry.mining.root import build_bit_root

LEAST_DENSITY = 0.05  # of set bits
_LEVELS = 4  # the search's levels below the root take some times its size


def condense_dense(passes: Passes, task: Task) -> Found | None:
    """None if the data is sparse, or too large even so."""
    plan, counts, words = passes.plan([task]), np.zeros(len(passes.labels), np.int64), 0
    for load, _ in passes.scan(plan):
        codes, found = frequent_codes(load.baskets, 1, passes.workers)
        counts[codes] += found
        words += sum(part.basket_count // 64 + 1 for part in load.baskets.parts())
    codes = np.flatnonzero(counts >= task.bounds.min_count)
    codes = codes[np.argsort(-counts[codes], kind="stable")]
    if len(codes) < task.bounds.min_size:
        return []
    needed = 8 * words * len(codes) * _LEVELS * passes.workers.threads
    if counts[codes].mean() < LEAST_DENSITY * task.baskets or needed > passes.candidate_bytes:
        return None
    root = build_bit_root(
        (load.baskets for load, _ in passes.scan(plan)), codes, words, passes.workers
    )
    goal = goal_for(task.bounds, passes.quota.room(task))._replace(kind=task.kind)
    passes.profile.partitions += len(plan.loads)
    with blaming(task), passes.profile.timing("mine"):
        closed = mine_root(root, goal, passes.labels, passes.workers)
    passes.quota.hold(task, count_rows(closed))
    return closed
