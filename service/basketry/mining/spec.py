"""What a search is to find."""

from typing import NamedTuple

ALL, CLOSED, MAXIMAL = range(3)


class Sizes(NamedTuple):
    least: int
    most: int


class SearchSpec(NamedTuple):
    """With `top`, the floor rises to the count of the top-th itemset that a thread has found.

    The result then holds all itemsets at or above the final floor, and some that came too early.
    With `skips_ties` it may lack some at that floor, but `top` always remain.
    """

    min_count: int
    sizes: Sizes
    max_results: int
    kind: int = ALL
    top: int = 0
    skips_ties: bool = False
