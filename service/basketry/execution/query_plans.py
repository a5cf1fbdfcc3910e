"""A job is one MINE over its staged baskets: what its groups must be mined for."""

from dataclasses import dataclass
from typing import Protocol

from basketry.binding.columns import BoundQuery
from basketry.db.database import Database, Values
from basketry.execution.pattern_sets import RuleWish
from basketry.execution.result_builder import Patterns, Shaper
from basketry.execution.tasks import Scope, Task
from basketry.mining.jit import Int64s
from basketry.mining.spec import ALL, CLOSED, MAXIMAL
from basketry.planning.bounds import Bounds, confidence_floor, find_bounds
from basketry.planning.constraints import Branch, allowed_consequents, find_branches
from basketry.query import Condition, ItemTest, MiningQuery, leaves
from basketry.runtime.threads import Workers
from basketry.scan.named_items import NamedItem, find_named_items
from basketry.scan.scanner import Staged

_KINDS = {"itemsets": ALL, "rules": ALL, "closed": CLOSED, "maximal": MAXIMAL}
_SHORT_RULES = 4  # up to this least size, mining the subsets too is cheaper than counting them


class Judge(Protocol):
    """Has DuckDB apply a condition to patterns, and returns the rows that pass, ascending."""

    def __call__(self, bound: BoundQuery, patterns: Patterns, condition: Condition) -> Int64s: ...


@dataclass(frozen=True)
class Job:
    bound: BoundQuery
    tasks: list[Task]  # one for each group; without scopes if nothing in it can pass
    wish: RuleWish | None
    has_all_subsets: bool  # of each itemset that it mines
    named: list[NamedItem]
    shaper: Shaper


def make_job(
    number: int,
    bound: BoundQuery,
    staged: Staged,
    database: Database,
    values: Values,
    workers: Workers,
) -> Job:
    query, labels, groups = bound.query, staged.dictionary.labels, staged.groups[number]
    tests = {leaf: None for leaf in leaves(query.having) if isinstance(leaf, ItemTest)}
    named = find_named_items(tests, bound, staged.dictionary, database, values) if tests else {}
    matches = {test: tuple(item.codes for item in items) for test, items in named.items()}
    branches = find_branches(query.having, query.target, matches, len(labels))
    least, wish = find_bounds(query.having, 0).min_size, None
    has_all_subsets = False
    if query.target.kind == "rules":
        least = max(least, 2)
        has_all_subsets = (
            len(branches) == 1
            and not branches[0].required
            and least <= _SHORT_RULES
            and not query.top
        )
        allowed = allowed_consequents(query.having, query.target, matches, len(labels))
        most = query.target.consequents or 1
        wish = RuleWish(
            most,
            float(confidence_floor(query.having)),
            least,
            None if allowed is None else labels[list(allowed)],
            needs_all_subsets=most > 1 or "improvement" in query.mentions,
        )
    sizes = [int(staged.stage.sizes[segments].sum()) for segments in groups.segments]
    scopes = {size: _scopes(query, branches, size, least, has_all_subsets) for size in set(sizes)}
    tasks = [
        Task(groups.segments[group], size, scopes[size], _KINDS[query.target.kind], number, group)
        for group, size in workers.checking(enumerate(sizes))
    ]
    items = list({item.text: item for each in named.values() for item in each}.values())
    return Job(
        bound,
        tasks,
        wish,
        has_all_subsets,
        items,
        Shaper(query, groups, staged.dictionary, workers),
    )


def _scopes(
    query: MiningQuery, branches: list[Branch], baskets: int, least: int, with_subsets: bool
) -> tuple[Scope, ...]:
    scopes = []
    for branch in branches:
        found = find_bounds(branch.condition, baskets)
        # What is maximal depends on the floor, which is one for the whole query.
        floor = find_bounds(query.having, baskets) if query.target.kind == "maximal" else found
        bounds = Bounds(floor.min_count, max(found.min_size, least), found.max_size)
        if bounds.is_reachable(baskets):
            bounds = Bounds(bounds.min_count, 1, bounds.max_size) if with_subsets else bounds
            scopes.append(Scope(bounds, branch.required, branch.excluded))
    return tuple(scopes)
