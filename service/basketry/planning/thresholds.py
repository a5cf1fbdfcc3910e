"""Local thresholds for a query whose baskets are mined in several slices.

A slice that does not report an itemset holds it at most t - 1 times, where t is its threshold. So
if the t - 1 of all slices add up to less than the query's floor, every frequent itemset is
reported somewhere. Any shares that keep that sum will do; low thresholds are the ones to avoid.
"""

from bisect import bisect_left
from collections.abc import Sequence

_COMFORTABLE = 16  # below this, chance alone makes subsets of long baskets locally frequent


def local_thresholds(slices: Sequence[int], lines: Sequence[int], min_count: int) -> list[int]:
    """A threshold for each slice, given their baskets and lines. One above its size skips it.

    Shares go by lines, since long baskets hold more of every itemset.

    >>> local_thresholds([2000, 2000, 1], [8000, 8000, 4], 41)
    [20, 20, 2]
    >>> local_thresholds([2000, 2000], [2000, 18000], 401)
    [41, 361]
    """
    total = sum(lines) or 1
    if min_count > sum(slices):
        return [size + 1 for size in slices]

    def slack(lowest: int, share: int) -> list[int]:
        return [
            min(size, max(lowest - 1, share * held // total))
            for size, held in zip(slices, lines, strict=True)
        ]

    lowest = max(2, min(_COMFORTABLE, min_count // (2 * len(slices)) + 1))
    while sum(slack(lowest, 0)) >= min_count:
        lowest -= 1
    share = bisect_left(range(min_count), min_count, key=lambda r: sum(slack(lowest, r))) - 1
    return [each + 1 for each in slack(lowest, share)]
