"""Carries out a `SearchPlan`, from its tasks to each query's table."""

import math
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np
import pyarrow as pa

from basketry.execution.budget import ItemsetChunks
from basketry.execution.in_memory import within
from basketry.execution.item_facts import ItemFacts
from basketry.execution.listings import Listings
from basketry.execution.methods import ItemsetsByTask
from basketry.execution.notices import absence_notices, find_notices
from basketry.execution.passes import Passes
from basketry.execution.pattern_sets import (
    PatternSet,
    RuleList,
    count_patterns,
    derive_rules,
    picked,
    spread_over_groups,
)
from basketry.execution.profile import Profile
from basketry.execution.result_builder import PatternTable, ResultBuilder
from basketry.execution.solver import solve
from basketry.execution.totals import total_columns
from basketry.mining.itemsets import concatenate, count_rows
from basketry.mining.jit import Int64s
from basketry.mining.lineage import without_ancestors
from basketry.planning.bound_query import BoundQuery, Total
from basketry.planning.bounds import (
    condition_before_values,
    find_bounds,
    group_condition,
    remaining_condition,
)
from basketry.planning.query_plan import QueryPlan
from basketry.planning.search_plan import SearchPlan
from basketry.planning.tasks import Task, TopK
from basketry.query import AllOf, Condition, Opaque, leaves
from basketry.scan.scanner import EncodedBaskets

# Has DuckDB apply a condition to patterns, and returns the rows that pass, ascending.
ResidualFilter = Callable[[BoundQuery, PatternTable, Condition], Int64s]
PatternSets = dict[Task, PatternSet]

_GROWTH = 6  # of the itemsets wanted, after a round in which too few rows passed


@dataclass(frozen=True)
class Executor:
    encoded: EncodedBaskets
    passes: Passes
    residual_filter: ResidualFilter
    listings: Mapping[int, Listings]  # by query; empty if nothing is reused
    find_labels: Callable[[BoundQuery], pa.Array]
    _facts: dict[int, ItemFacts] = field(default_factory=dict)  # by query
    _answered: ItemsetsByTask = field(default_factory=dict)  # from those, since the last search

    def hopeful_groups(self, number: int, bound: BoundQuery) -> Container[int]:
        """Those that are not ruled out as a whole. A top-k search there would never find enough."""
        condition, count = group_condition(bound.wanted), len(self.encoded.groups[number].baskets)
        if condition == AllOf() or not count:
            return range(count)
        rows = self._builder(number, bound).one_row_each()
        return set(self.residual_filter(bound, rows, condition).tolist())

    def plan(self, queries: list[QueryPlan]) -> SearchPlan:
        tasks: list[Task] = []
        top_k: dict[Task, TopK] = {}
        for query in queries:
            hopeful = [task for task in query.tasks if task.constraints]
            tasks += hopeful
            top_k |= dict.fromkeys(hopeful, wanted) if (wanted := query.top_k) else {}
        return self._plan_search(queries, top_k, tasks)

    def _plan_search(
        self, queries: Sequence[QueryPlan], top_k: dict[Task, TopK], tasks: list[Task]
    ) -> SearchPlan:
        """For the tasks that no earlier listing answers."""
        for task in self.passes.threads.checking(tasks) if self.listings else ():
            listings = self.listings[task.query or 0]
            if (found := listings.answer(task, top_k.get(task), self.passes.ordinals)) is not None:
                self._answered[task] = found
        open_tasks = [task for task in tasks if task not in self._answered]
        return self.passes.planner.plan_search(queries, top_k, open_tasks)

    def _solve(self, plan: SearchPlan) -> ItemsetsByTask:
        answered, layout = self._answered.copy(), self.encoded.store.layout
        self._answered.clear()
        for task, chunks in answered.items():
            self.passes.budget.hold(task, count_rows(chunks))
        found = solve(self.passes, plan)
        for task, chunks in found.items() if self.listings else ():
            if task not in plan.top_k:
                self.listings[task.query or 0].add(
                    task, chunks, int(layout.lines[task.segments].sum())
                )
        return answered | found

    def run(self, plan: SearchPlan, gives_notices: bool) -> list[PatternTable]:
        found = self._search(plan)
        tables, uncounted = [], replace(self.passes, profile=Profile())
        for query in plan.queries:
            patterns = {task: found.pop(task, []) for task in query.tasks}
            if query.bound.query.in_any_group:
                patterns = self._in_any_group(query, patterns)
            elif query.ranks_across_groups:
                patterns = self._with_all_ties(query, patterns)
            keyless = self.encoded.groups[query.number].keyless_rows
            notices: tuple[str, ...] = ()
            if gives_notices:
                notices = tuple(find_notices(query, patterns, keyless, uncounted))
                notices += tuple(absence_notices(query.bound.query, self.encoded.dictionary))
            if query.bound.totals and not query.bound.query.in_any_group:
                patterns = self._worth_totalling(query, patterns)
            tables.append(replace(self._with_totals(query, patterns), notices=notices))
        return tables

    def _with_totals(self, query: QueryPlan, patterns: PatternSets) -> PatternTable:
        with self.passes.profile.timing("output"):
            built = self._builder(query.number, query.bound).build(patterns)
        table, ledger = built.table, self.encoded.ledger
        totals = total_columns(query.bound.totals, patterns, ledger, self.passes) if ledger else []
        for number, column in enumerate(totals):
            table = table.append_column(Total.column_name(number), [column])
        return replace(built, table=table)

    def _worth_totalling(self, query: QueryPlan, patterns: PatternSets) -> PatternSets:
        passing = self._passing(query, patterns, condition_before_values(query.bound.query.having))
        return {task: picked(each, passing[task]) for task, each in patterns.items()}

    def empty_results(self, plan: SearchPlan) -> list[PatternTable]:
        return [self._builder(query.number, query.bound).build({}) for query in plan.queries]

    def _builder(self, number: int, bound: BoundQuery) -> ResultBuilder:
        groups, dictionary = self.encoded.groups[number], self.encoded.dictionary
        if number not in self._facts:
            self._facts[number] = ItemFacts(
                bound, groups, dictionary, self.passes, self.find_labels
            )
        return ResultBuilder(
            bound.query, groups, dictionary, self._facts[number], self.passes.threads
        )

    def _search(self, plan: SearchPlan) -> PatternSets:
        """A top-k search is repeated for more itemsets until enough of its rows pass HAVING."""
        patterns: PatternSets = {}
        by_number = {query.number: query for query in plan.queries}
        while True:
            found = self._solve(plan)
            specs = {task: spec for task in found if (spec := by_number[task.query or 0].rule_spec)}
            patterns |= found | derive_rules(self.passes, found, specs)
            for task in found:
                if (bound := by_number[task.query or 0].bound).drops_ancestors:
                    patterns[task] = self._without_ancestors(found[task], bound)
            # A search that found fewer than it wanted has found everything.
            open_ended = {
                task: found[task]
                for task, wanted in plan.top_k.items()
                if count_rows(found[task]) >= wanted.rows
            }
            top_k = {
                task: replace(plan.top_k[task], rows=_GROWTH * plan.top_k[task].rows)
                for query in (plan.queries if open_ended else ())
                for task in self._unsatisfied(query, patterns, open_ended)
            }
            if not top_k:
                return patterns
            self.passes.profile.note(
                "Too few of the top itemsets passed HAVING, so more were sought."
            )
            plan = self._plan_search(plan.queries, top_k, list(top_k))

    def _without_ancestors(self, found: ItemsetChunks, bound: BoundQuery) -> ItemsetChunks:
        dictionary = self.encoded.dictionary
        spans = dictionary.lineage[np.argsort(dictionary.ordinals)]
        return within(
            [without_ancestors(each, spans) for each in found], find_bounds(bound.wanted, 0)
        )

    def _with_all_ties(self, query: QueryPlan, patterns: PatternSets) -> PatternSets:
        """Further sort keys need the whole tie at the bar, but not each group's tie below it."""
        bar, tasks = _bar(query, patterns, self._passing(query, patterns)), []
        for task in query.tasks:
            self.passes.budget.hold(task, 0)
            tasks.append(task.raised_to(math.ceil(bar * _whole(query, task))))
        unranked = replace(query.bound, query=replace(query.bound.query, ranking=None))
        found = self._search(self.plan([replace(query, bound=unranked, tasks=tasks)]))
        return {task: found.get(task, []) for task in tasks}

    def _unsatisfied(
        self, query: QueryPlan, patterns: PatternSets, open_ended: ItemsetsByTask
    ) -> list[Task]:
        """The tasks in which a row of the result may yet be hiding."""
        ranking = query.bound.query.ranking
        tasks = [task for task in query.tasks if task in open_ended]
        if ranking is None or not tasks:
            return []
        patterns = {task: patterns.get(task, []) for task in query.tasks}
        passing = self._passing(query, patterns)
        lowest = {task: int(_counts(open_ended[task]).min()) for task in tasks}
        sure = dict(passing)
        for task in tasks if ranking.is_only_key else ():
            if query.rule_spec and isinstance(rules := patterns[task], RuleList):
                is_sure = rules.precede_unlisted(lowest[task], query.rule_spec.most_consequents)
                sure[task] = passing[task][is_sure[passing[task]]]
        tasks = [task for task in tasks if len(sure[task]) < ranking.rows]
        if ranking.is_per_group:
            return tasks
        bar = _bar(query, patterns, passing)
        return [task for task in tasks if lowest[task] >= bar * _whole(query, task)]

    def _passing(
        self, query: QueryPlan, patterns: PatternSets, condition: Condition | None = None
    ) -> dict[Task, Int64s]:
        """Each task's rows that pass the rest of HAVING, or that part of it."""
        starts = np.cumsum([0, *map(count_patterns, patterns.values())])
        rows = np.arange(starts[-1])
        condition = condition or remaining_condition(query.bound.query.having)
        if condition != AllOf() and len(rows):
            if any(isinstance(leaf, Opaque) and leaf.uses_values for leaf in leaves(condition)):
                table = self._with_totals(query, patterns)
            else:
                table = self._builder(query.number, query.bound).build(patterns)
            rows = self.residual_filter(query.bound, table, condition)
        parts = np.split(rows, np.searchsorted(rows, starts[1:-1]))
        return {
            task: part - start for task, part, start in zip(patterns, parts, starts, strict=False)
        }

    def _in_any_group(self, query: QueryPlan, patterns: PatternSets) -> PatternSets:
        patterns = self._worth_totalling(query, patterns) if query.bound.totals else patterns
        passing = self._passing(query, patterns)
        if not any(map(len, passing.values())):
            return {task: [] for task in patterns}
        return spread_over_groups(self.passes, patterns, passing, query.rule_spec)


def _bar(query: QueryPlan, patterns: PatternSets, passing: dict[Task, Int64s]) -> Fraction:
    """The measure of the last row within the limit, over all groups; 0 if there are too few."""
    limit = query.bound.query.ranking.rows if query.bound.query.ranking else 0
    counts = np.concatenate([_counts(patterns[task])[rows] for task, rows in passing.items()])
    wholes = np.repeat([_whole(query, task) for task in passing], list(map(len, passing.values())))
    if len(counts) < limit:
        return Fraction(0)
    last = np.argpartition(counts / wholes, -limit)[-limit]
    return Fraction(int(counts[last]), int(wholes[last]))


def _whole(query: QueryPlan, task: Task) -> int:
    """What a count is divided by, to give the measure that the query ranks by."""
    ranking = query.bound.query.ranking
    return task.baskets if ranking and ranking.measure == "support" else 1


def _counts(patterns: PatternSet) -> Int64s:
    if isinstance(patterns, RuleList):
        return patterns.index.itemsets.counts[patterns.rules.unions]
    return concatenate(patterns).counts
