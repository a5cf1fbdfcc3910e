"""A task is one mining query: a MINE, or one group of it."""

from dataclasses import dataclass, field, replace
from itertools import count

from basketry.mining.spec import ALL
from basketry.planning.bounds import Bounds
from basketry.planning.partitions import Integers


@dataclass(frozen=True)
class ItemConstraints:
    """One branch of a search: the itemsets in the bounds that hold some codes and lack others."""

    bounds: Bounds
    required: frozenset[int] = frozenset()
    excluded: frozenset[int] = frozenset()


@dataclass(frozen=True)
class TopK:
    """Asks for at least `rows` itemsets, and all that come before the last of them.

    With `cuts_ties`, the order is by count, size, then itemset; otherwise all ties are included.
    """

    rows: int
    cuts_ties: bool


def without_floors(constraints: tuple[ItemConstraints, ...]) -> tuple[ItemConstraints, ...]:
    return tuple(replace(each, bounds=replace(each.bounds, min_count=1)) for each in constraints)


@dataclass(frozen=True, eq=False, slots=True)
class Task:
    """A method may return any itemsets within `bounds`, but must return all in `constraints`."""

    segments: Integers
    baskets: int
    constraints: tuple[ItemConstraints, ...]  # disjoint
    kind: int = ALL
    query: int | None = None  # None for an intermediate query of Mine Merge
    group: int = 0
    _serial: int = field(default_factory=count().__next__, init=False)

    def __hash__(self) -> int:
        return self._serial

    def __eq__(self, other: object) -> bool:
        """A task is equal only to itself, and to its copy that comes back from a cluster."""
        return isinstance(other, Task) and self._serial == other._serial

    @property
    def bounds(self) -> Bounds:
        if len(self.constraints) == 1:
            return self.constraints[0].bounds
        return Bounds.around([branch.bounds for branch in self.constraints])

    @property
    def is_plain(self) -> bool:
        """Whether it asks for all itemsets within its bounds."""
        first = self.constraints[0]
        return len(self.constraints) == 1 and not (first.required or first.excluded)

    def raised_to(self, floor: int) -> Task:
        reachable = []
        for branch in self.constraints:
            bounds = replace(branch.bounds, min_count=max(floor, branch.bounds.min_count))
            if bounds.is_reachable(self.baskets):
                reachable.append(replace(branch, bounds=bounds))
        return replace(self, constraints=tuple(reachable))
