"""What HAVING lets the search skip: the floor (β), and the sizes that can pass."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from fractions import Fraction

from basketry.query import AllOf, AnyOf, Comparison, Condition, Opaque, conjuncts, leaves

UNBOUNDED = 2**62


@dataclass(frozen=True)
class Bounds:
    min_count: int
    min_size: int
    max_size: int

    @classmethod
    def around(cls, several: Collection[Bounds]) -> Bounds:
        """The tightest bounds that cover all of them."""
        return cls(
            min(bounds.min_count for bounds in several),
            min(bounds.min_size for bounds in several),
            max(bounds.max_size for bounds in several),
        )

    def is_reachable(self, baskets: int) -> bool:
        return self.min_count <= baskets and self.min_size <= self.max_size

    def covers(self, other: Bounds) -> bool:
        return (
            self.min_count <= other.min_count
            and self.min_size <= other.min_size
            and self.max_size >= other.max_size
        )


def has_floor(having: Condition) -> bool:
    match having:
        case Comparison(measure, operator, _):
            return measure in ("support", "frequency") and operator in (">=", ">", "=")
        case AllOf(parts):
            return any(map(has_floor, parts))
        case AnyOf(parts):
            return all(map(has_floor, parts))
    return False


def asks_for_absence(having: Condition) -> bool:
    """Whether only a frequency of 0 could pass."""
    match having:
        case Comparison("frequency", "<" | "<=" | "=", value):
            return 0 < value <= 1 if having.operator == "<" else 0 <= value < 1
        case Comparison("support" | "confidence", "<=" | "=", value):
            return value == 0
        case AllOf(parts):
            return any(map(asks_for_absence, parts))
        case AnyOf(parts):
            return bool(parts) and all(map(asks_for_absence, parts))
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
        case AnyOf(parts):
            return Bounds.around([find_bounds(part, baskets) for part in parts])
        case AllOf(parts) if parts:
            each = [find_bounds(part, baskets) for part in parts]
            return Bounds(
                max(bounds.min_count for bounds in each),
                max(bounds.min_size for bounds in each),
                min(bounds.max_size for bounds in each),
            )
    return Bounds(1, 1, UNBOUNDED)


def confidence_floor(having: Condition) -> Fraction:
    match having:
        case Comparison("confidence", ">=" | ">" | "=", value):
            return min(max(value, Fraction(0)), Fraction(2))
        case AllOf(parts):
            return max(map(confidence_floor, parts), default=Fraction(0))
        case AnyOf(parts):
            return min(map(confidence_floor, parts))
    return Fraction(0)


def remaining_condition(having: Condition) -> Condition:
    """HAVING without the parts that its bounds already enforce."""
    return AllOf(tuple(part for part in conjuncts(having) if not _is_bound(part)))


def group_condition(having: Condition) -> Condition:
    """The parts of HAVING that all rows of a group pass, or none."""

    def is_per_group(part: Condition) -> bool:
        return all(isinstance(leaf, Opaque) and leaf.is_per_group for leaf in leaves(part))

    return AllOf(tuple(filter(is_per_group, conjuncts(having))))


def floor_of(having: Condition) -> Condition:
    """β: the comparisons that the floor comes from."""
    if isinstance(having, AllOf | AnyOf):
        return type(having)(tuple(floor_of(part) for part in having.parts if has_floor(part)))
    return having if has_floor(having) else AllOf()


def without_floor(having: Condition) -> Condition:
    """Φ: what HAVING asks beyond its floor."""
    return AllOf(
        tuple(part for part in conjuncts(having) if not (_is_bound(part) and has_floor(part)))
    )


def condition_before_values(having: Condition) -> Condition:
    """What is left of HAVING that can be tested before there are values, and again afterwards."""

    def is_early(part: Condition) -> bool:
        opaque = (leaf for leaf in leaves(part) if isinstance(leaf, Opaque))
        return not any(leaf.uses_values or leaf.is_random for leaf in opaque)

    return AllOf(tuple(filter(is_early, conjuncts(remaining_condition(having)))))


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
