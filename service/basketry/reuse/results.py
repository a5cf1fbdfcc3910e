"""Keeps each MINE's patterns, for whoever asks the same again."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, combinations

from basketry.binding.analyzer import Analyzer
from basketry.execution.result_builder import PatternTable
from basketry.planning.bound_query import BoundQuery
from basketry.query import AllOf, Condition, ItemTest, Opaque, conjuncts, leaves
from basketry.reuse.shelf import Key, Shelf
from basketry.settings import Settings
from basketry.sqltext import under_with_clauses

_MOST_CONDITIONS = 5  # whose subsets are tried


@dataclass(frozen=True)
class Mined:
    """With what EXPLAIN says of its search."""

    patterns: PatternTable
    prunes: list[str]
    groups: int


def results_once(
    queries: Sequence[BoundQuery],
    mine: Callable[[Sequence[BoundQuery]], list[Mined]],
    shelf: Shelf,
    analyzer: Analyzer,
    settings: Settings,
) -> tuple[list[Mined], bool]:
    """Each query's result, and whether any was kept. The others are mined as one batch."""
    if not shelf.cache:
        return mine(queries), False
    limits = replace(settings, mine_cache=None)  # under others, the same query may be refused

    def key_of(bound: BoundQuery) -> Key | None:
        text = under_with_clauses(bound.query.relation.with_clauses, bound.query.text).text
        whole = (replace(bound, outer=AllOf()), limits)
        return shelf.key(whole, analyzer.dependencies(text, shelf.values))

    def stamped(condition: Condition) -> Key | None:
        """With what its parameters mean. None if that may change, as `current_date` does."""
        texts = [leaf.sql.text for leaf in leaves(condition) if isinstance(leaf, Opaque | ItemTest)]
        found = analyzer.dependencies(f"SELECT {', '.join([*texts, '1'])}", shelf.values)
        return shelf.key(condition, found)

    wholes = list(map(key_of, queries))
    filters = [list(map(stamped, conjuncts(bound.outer))) for bound in queries]
    keys = [
        whole.part(frozenset(parts)) if whole and all(parts) else None
        for whole, parts in zip(wholes, filters, strict=True)
    ]

    def look_up(at: int) -> Mined | None:
        """The query around it filters again, so a result for some of its conditions will do."""
        whole, parts = wholes[at], list(filter(None, filters[at]))[:_MOST_CONDITIONS]
        subsets = (
            some for count in range(len(parts), -1, -1) for some in combinations(parts, count)
        )
        looser = (whole and whole.part(frozenset(some)) for some in subsets)
        return next(filter(None, map(shelf.get, chain([keys[at]], looser))), None)

    found = {at: kept for at in range(len(queries)) if (kept := look_up(at))}
    missing = [at for at in range(len(queries)) if at not in found]
    with shelf.claiming_as_user(keys[at] for at in missing):
        found |= {at: kept for at in missing if (kept := look_up(at))}
        is_any_kept, start = bool(found), time.perf_counter()
        if missing := [at for at in missing if at not in found]:
            found |= dict(zip(missing, mine([queries[at] for at in missing]), strict=True))
        seconds = time.perf_counter() - start
        for at in missing:
            size = found[at].patterns.table.get_total_buffer_size()
            shelf.put(keys[at], found[at], size, seconds / len(missing))
    return [found[at] for at in range(len(queries))], is_any_kept
