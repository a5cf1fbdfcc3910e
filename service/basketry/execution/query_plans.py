"""A query is one MINE over its encoded baskets: what its groups must be mined for."""

from dataclasses import dataclass
from typing import Protocol

from basketry.binding.columns import BoundQuery
from basketry.db.database import Database, Values
from basketry.execution.pattern_sets import RuleSpec
from basketry.execution.result_builder import PatternTable, ResultBuilder
from basketry.execution.tasks import ItemConstraints, Task
from basketry.mining.jit import Int64s
from basketry.mining.spec import ALL, CLOSED, MAXIMAL
from basketry.planning.bounds import Bounds, confidence_floor, find_bounds
from basketry.planning.constraints import Branch, allowed_consequents, find_branches
from basketry.planning.measures import count_columns
from basketry.query import Condition, ItemTest, MiningQuery, leaves
from basketry.runtime.threads import Threads
from basketry.scan.named_items import NamedItem, find_named_items
from basketry.scan.scanner import EncodedBaskets

_KINDS = {"itemsets": ALL, "rules": ALL, "closed": CLOSED, "maximal": MAXIMAL}
_SHORT_RULES = 4  # up to this least size, mining the subsets too is cheaper than counting them


class ResidualFilter(Protocol):
    """Has DuckDB apply a condition to patterns, and returns the rows that pass, ascending."""

    def __call__(
        self, bound: BoundQuery, patterns: PatternTable, condition: Condition
    ) -> Int64s: ...


@dataclass(frozen=True)
class QueryPlan:
    bound: BoundQuery
    tasks: list[Task]  # one for each group; without branches if nothing in it can pass
    rule_spec: RuleSpec | None
    has_all_subsets: bool  # of each itemset that it mines
    named: list[NamedItem]
    builder: ResultBuilder


def plan_query(
    number: int,
    bound: BoundQuery,
    encoded: EncodedBaskets,
    database: Database,
    values: Values,
    threads: Threads,
) -> QueryPlan:
    query, ordinals, groups = bound.query, encoded.dictionary.ordinals, encoded.groups[number]
    tests = {leaf: None for leaf in leaves(query.having) if isinstance(leaf, ItemTest)}
    named = find_named_items(tests, bound, encoded.dictionary, database, values) if tests else {}
    matches = {test: tuple(item.codes for item in items) for test, items in named.items()}
    branches = find_branches(query.having, query.target, matches, len(ordinals))
    least, rule_spec = find_bounds(query.having, 0).min_size, None
    has_all_subsets = False
    if query.target.kind == "rules":
        least = max(least, 2)
        has_all_subsets = (
            len(branches) == 1
            and not branches[0].required
            and least <= _SHORT_RULES
            and not query.ranking
        )
        allowed = allowed_consequents(query.having, query.target, matches, len(ordinals))
        most = query.target.consequents or 1
        rule_spec = RuleSpec(
            most,
            float(confidence_floor(query.having)),
            least,
            None if allowed is None else ordinals[list(allowed)],
            needs_all_subsets=most > 1 or "rival frequency" in count_columns(query),
        )
    sizes = [int(encoded.store.sizes[segments].sum()) for segments in groups.segments]
    constraints = {
        size: _constraints(query, branches, size, least, has_all_subsets) for size in set(sizes)
    }
    tasks = [
        Task(
            groups.segments[group],
            size,
            constraints[size],
            _KINDS[query.target.kind],
            number,
            group,
        )
        for group, size in threads.checking(enumerate(sizes))
    ]
    items = list({item.text: item for each in named.values() for item in each}.values())
    return QueryPlan(
        bound,
        tasks,
        rule_spec,
        has_all_subsets,
        items,
        ResultBuilder(query, groups, encoded.dictionary, threads),
    )


def _constraints(
    query: MiningQuery, branches: list[Branch], baskets: int, least: int, with_subsets: bool
) -> tuple[ItemConstraints, ...]:
    constraints = []
    for branch in branches:
        found = find_bounds(branch.condition, baskets)
        # What is maximal depends on the floor, which is one for the whole query.
        floor = find_bounds(query.having, baskets) if query.target.kind == "maximal" else found
        bounds = Bounds(floor.min_count, max(found.min_size, least), found.max_size)
        if bounds.is_reachable(baskets):
            bounds = Bounds(bounds.min_count, 1, bounds.max_size) if with_subsets else bounds
            constraints.append(ItemConstraints(bounds, branch.required, branch.excluded))
    return tuple(constraints)
