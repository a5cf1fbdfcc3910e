"""What HAVING lets the search skip: the floor (β), and the sizes that can pass."""

import math
from dataclasses import dataclass
from fractions import Fraction

from basketry.query import AllOf, AnyOf, Comparison, Condition

UNBOUNDED = 2**62


@dataclass(frozen=True)
class Bounds:
    min_count: int
    min_size: int
    max_size: int


def has_floor(having: Condition) -> bool:
    match having:
        case Comparison(measure, operator, _):
            return measure in ("support", "frequency") and operator in (">=", ">", "=")
        case AllOf(parts):
            return any(map(has_floor, parts))
        case AnyOf(parts):
            return all(map(has_floor, parts))
    return False


def find_bounds(having: Condition, baskets: int) -> Bounds:
    """The tightest bounds that every passing itemset meets.

    >>> find_bounds(Comparison("support", ">=", Fraction("0.07")), baskets=100).min_count
    7
    """
    match having:
        case Comparison("size", _, value):
            return Bounds(1, *_whole_range(having, value))
        case Comparison("frequency" | "support" as measure, _, value):
            count = value * baskets if measure == "support" else value
            return Bounds(_whole_range(having, count)[0], 1, UNBOUNDED)
        case AllOf(parts) | AnyOf(parts) if parts:
            tighter, looser = (max, min) if isinstance(having, AllOf) else (min, max)
            each = [find_bounds(part, baskets) for part in parts]
            return Bounds(
                tighter(bounds.min_count for bounds in each),
                tighter(bounds.min_size for bounds in each),
                looser(bounds.max_size for bounds in each),
            )
    return Bounds(1, 1, UNBOUNDED)


def remaining_condition(having: Condition) -> Condition:
    """HAVING without the parts that its bounds already enforce."""
    parts = having.parts if isinstance(having, AllOf) else (having,)
    return AllOf(tuple(part for part in parts if not _is_bound(part)))


def _is_bound(condition: Condition) -> bool:
    match condition:
        case Comparison("size", operator, _):
            return operator != "<>"
        case Comparison("frequency" | "support", operator, _):
            return operator in (">=", ">")
    return False


def _whole_range(comparison: Comparison, value: Fraction) -> tuple[int, int]:
    """The positive whole numbers that can stand in this relation to `value`."""
    lows = {">=": math.ceil(value), "=": math.ceil(value), ">": math.floor(value) + 1}
    highs = {"<=": math.floor(value), "=": math.floor(value), "<": math.ceil(value) - 1}
    low, high = lows.get(comparison.operator, 1), highs.get(comparison.operator, UNBOUNDED)
    return min(max(low, 1), UNBOUNDED), min(max(high, 0), UNBOUNDED)
