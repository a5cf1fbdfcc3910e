"""Plans one MINE: what each of its groups must be searched for, and which rules to make."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from basketry.mining.spec import ALL, CLOSED, MAXIMAL
from basketry.planning.bound_query import BoundQuery
from basketry.planning.bounds import (
    UNBOUNDED,
    Bounds,
    asks_for_absence,
    confidence_floor,
    find_bounds,
    floor_of,
)
from basketry.planning.constraints import Pruning, allowed_consequents, plan_pruning
from basketry.planning.measures import count_columns
from basketry.planning.partitions import Integers
from basketry.planning.tasks import ItemConstraints, Task, TopK
from basketry.query import AllOf, Comparison, Condition, ItemTest, MiningQuery, leaves

_KINDS = {"itemsets": ALL, "rules": ALL, "closed": CLOSED, "maximal": MAXIMAL}
_SHORT_RULES = 4  # up to this least size, mining the subsets too is cheaper than counting them


class NamedItem(NamedTuple):
    """An item that HAVING names, with the codes that equal it."""

    text: str
    codes: frozenset[int]


@dataclass(frozen=True)
class RuleSpec:
    most_consequents: int
    min_confidence: float
    least_size: int
    consequents: NDArray[np.int32] | None  # the ordinals that may be concluded; None for all
    needs_all_subsets: bool
    has_all_subsets: bool  # the search itself lists them, so that none is left to count

    def may_conclude(self, ordinals: NDArray[np.int32]) -> NDArray[np.bool_]:
        if self.consequents is None:
            return np.ones(len(ordinals), np.bool_)
        return np.isin(ordinals, self.consequents)


@dataclass(frozen=True)
class QueryPlan:
    number: int  # of its request in the scan
    bound: BoundQuery
    tasks: list[Task]  # one for each group; without constraints if nothing in it can pass
    pruning: Pruning
    sizes: Bounds  # of the itemsets that are searched for, whatever the floor
    rule_spec: RuleSpec | None
    named: list[NamedItem]  # in its own HAVING

    @property
    def ranks_across_groups(self) -> bool:
        """Whether further sort keys need the whole tie at the last place, over all groups."""
        ranking = self.bound.query.ranking
        is_overall = ranking is not None and not (ranking.is_per_group or ranking.is_only_key)
        return is_overall and len(self.tasks) > 1

    @property
    def top_k(self) -> TopK | None:
        if (ranking := self.bound.query.ranking) is None:
            return None
        cuts_ties = ranking.is_only_key or self.ranks_across_groups
        return TopK(ranking.rows, cuts_ties)


def plan_query(
    number: int,
    bound: BoundQuery,
    groups: Iterable[tuple[Integers, int]],
    hopeful: Container[int],
    named: Mapping[ItemTest, Sequence[NamedItem]],
    ordinals: NDArray[np.int32],
) -> QueryPlan:
    """`groups` has the segments of each, and its baskets' count. Only the hopeful are searched."""
    query, wanted = bound.query, bound.wanted
    matches = {test: tuple(item.codes for item in items) for test, items in named.items()}
    if bound.drops_ancestors:
        wanted, matches = _with_ancestors(wanted, len(query.items.levels)), {}
    hopeful = () if asks_for_absence(query.having) else hopeful
    pruning = plan_pruning(wanted, query.target, matches, len(ordinals))
    overall, rule_spec = find_bounds(wanted, 0), None
    least = overall.min_size
    if query.target.kind == "rules":
        least, most = max(least, 2), query.target.consequents or 1
        allowed = allowed_consequents(wanted, query.target, matches, len(ordinals))
        is_whole = len(pruning.branches) == 1 and not pruning.branches[0][0].required
        rule_spec = RuleSpec(
            most,
            float(confidence_floor(wanted)),
            least,
            None if allowed is None else ordinals[list(allowed)],
            needs_all_subsets=most > 1 or "rival frequency" in count_columns(query),
            has_all_subsets=is_whole and least <= _SHORT_RULES and not query.ranking,
        )
    from_one = rule_spec is not None and rule_spec.has_all_subsets
    by_baskets: dict[int, tuple[ItemConstraints, ...]] = {}
    tasks, kind = [], _KINDS[query.target.kind]
    for group, (segments, baskets) in enumerate(groups):
        if group in hopeful and baskets not in by_baskets:
            by_baskets[baskets] = _constraints(query, pruning, baskets, least, from_one)
        constraints = by_baskets[baskets] if group in hopeful else ()
        tasks.append(Task(segments, baskets, constraints, kind, number, group))
    written = (named.get(leaf, ()) for leaf in leaves(query.having) if isinstance(leaf, ItemTest))
    items = list({item.text: item for each in written for item in each}.values())
    sizes = Bounds(1, 1 if from_one else least, overall.max_size)
    return QueryPlan(number, bound, tasks, pruning, sizes, rule_spec, items)


def _with_ancestors(wanted: Condition, levels: int) -> Condition:
    """What holds of a set before its ancestors are dropped. Each item may have brought some."""
    sizes = find_bounds(wanted, 0)
    most = Fraction(min(sizes.max_size * levels, UNBOUNDED))
    least = Comparison("size", ">=", Fraction(sizes.min_size))
    return AllOf((floor_of(wanted), least, Comparison("size", "<=", most)))


def _constraints(
    query: MiningQuery, pruning: Pruning, baskets: int, least: int, from_one: bool
) -> tuple[ItemConstraints, ...]:
    constraints = []
    for items, condition in pruning.branches:
        found = find_bounds(condition, baskets)
        # What is maximal depends on the floor, which is one for the whole query.
        floor = find_bounds(query.having, baskets) if query.target.kind == "maximal" else found
        bounds = Bounds(floor.min_count, max(found.min_size, least), found.max_size)
        if bounds.is_reachable(baskets):
            bounds = replace(bounds, min_size=1) if from_one else bounds
            constraints.append(replace(items, bounds=bounds))
    return tuple(constraints)
