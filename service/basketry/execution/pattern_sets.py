"""A task's patterns: its itemsets as they are, or the rules made from them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from basketry.execution.budget import ItemsetChunks, Overflow, blaming
from basketry.execution.passes import Passes
from basketry.mining.itemsets import (
    Index,
    Itemsets,
    build_index,
    concatenate,
    count_rows,
    distinct,
    find,
    sizes_of,
    take,
)
from basketry.mining.jit import Int64s
from basketry.mining.rules import RuleLimits, Rules, join_rules, make_rules
from basketry.mining.subsets import missing_sides, missing_subsets
from basketry.planning.query_plan import RuleSpec
from basketry.planning.tasks import Task


@dataclass(frozen=True)
class RuleList:
    index: Index
    rules: Rules

    def __len__(self) -> int:
        return len(self.rules.unions)

    def precede_unlisted(self, lowest: int, most_consequents: int) -> NDArray[np.bool_]:
        """Which surely sort before the rules of the itemsets that a cut tie at `lowest` left out.

        The first rule that an itemset can give has its shortest prefix as the antecedent. Those
        rules sort as their itemsets do, but any other may come after a later itemset's.
        """
        (offsets, ordinals, counts), (unions, lefts, rights) = self.index.itemsets, self.rules
        sizes = np.diff(offsets)
        is_shortest = sizes[lefts] == np.maximum(1, sizes[unions] - most_consequents)
        is_prefix = ordinals[offsets[lefts + 1] - 1] < ordinals[offsets[rights]]
        precedes: NDArray[np.bool_] = (counts[unions] > lowest) | (is_shortest & is_prefix)
        return precedes


PatternSet = ItemsetChunks | RuleList


def count_patterns(patterns: PatternSet) -> int:
    return len(patterns) if isinstance(patterns, RuleList) else count_rows(patterns)


def picked(patterns: PatternSet, rows: Int64s) -> PatternSet:
    """`rows` ascend."""
    if len(rows) == count_patterns(patterns):
        return patterns
    if isinstance(patterns, RuleList):
        return RuleList(patterns.index, patterns.rules.picked(rows))
    return [take(concatenate(patterns), rows)]


def derive_rules(
    passes: Passes, found: Mapping[Task, ItemsetChunks], specs: Mapping[Task, RuleSpec]
) -> dict[Task, RuleList]:
    """A search may leave out subsets of its itemsets; one pass counts those that rules need."""
    mined = {task: concatenate(found[task]) for task in specs}
    missing = {
        task: _missing(passes, task, mined[task], spec)
        for task, spec in specs.items()
        if not spec.has_all_subsets
    }
    counted = passes.count({task: sets for task, sets in missing.items() if len(sets.counts)})
    lists = {}
    for task, spec in specs.items():
        passes.threads.progress.begin("Making rules")
        with passes.profile.timing("rules"):
            unions = np.flatnonzero(sizes_of(mined[task]) >= spec.least_size)
            subsets = [counted[task]] if task in counted else []
            index = build_index(concatenate([mined[task], *subsets]))
            room = passes.budget.room(task)
            limits = RuleLimits(spec.most_consequents, spec.min_confidence, room)
            may_conclude = spec.may_conclude(index.itemsets.ordinals)
            with blaming(task):
                rules = make_rules(index, unions, may_conclude, limits, passes.threads)
        lists[task] = RuleList(index, rules)
        passes.budget.hold(task, len(lists[task]))
    return lists


def spread_over_groups(
    passes: Passes,
    pattern_sets: Mapping[Task, PatternSet],
    passing: Mapping[Task, Int64s],
    rule_spec: RuleSpec | None,
) -> dict[Task, PatternSet]:
    """The patterns that pass in some group, with their counts in each: ANY GROUP."""
    sides: list[list[Itemsets]] = []  # by task, then by column
    for task, patterns in pattern_sets.items():
        if isinstance(patterns, RuleList):
            picked = patterns.rules.picked(passing[task])
            sides.append([take(patterns.index.itemsets, rows) for rows in picked])
        elif not rule_spec:
            sides.append([take(concatenate(patterns), passing[task])])
    columns = [concatenate(column) for column in zip(*sides, strict=True)]
    first = next(iter(pattern_sets))
    itemsets = distinct(concatenate(columns))
    if rule_spec and rule_spec.needs_all_subsets:
        itemsets = concatenate([itemsets, _missing(passes, first, itemsets, rule_spec)])
    index, rules = build_index(itemsets), join_rules([])
    if rule_spec:
        rules = Rules(*(find(index, column) for column in columns))
        keys = rules.unions * len(itemsets.counts) + rules.consequents
        rules = rules.picked(np.unique(keys, return_index=True)[1])
    for task in pattern_sets:
        passes.budget.hold(task, 0)
    for task in pattern_sets:
        passes.budget.hold(task, len(rules.unions if rule_spec else itemsets.counts))
    everywhere = dict.fromkeys(pattern_sets, itemsets)
    counted = passes.count(everywhere) if len(itemsets.counts) else everywhere
    return {
        task: RuleList(index._replace(itemsets=recounted), rules) if rule_spec else [recounted]
        for task, recounted in counted.items()
    }


def _missing(passes: Passes, task: Task, itemsets: Itemsets, rule_spec: RuleSpec) -> Itemsets:
    if not rule_spec.needs_all_subsets:
        return missing_sides(itemsets, rule_spec.may_conclude(itemsets.ordinals))
    missing = missing_subsets(itemsets, passes.budget.limit)
    if missing is None:
        raise Overflow(task)
    return missing
