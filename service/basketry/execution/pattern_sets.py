"""A task's patterns: its itemsets as they are, or the rules made from them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from basketry.execution.passes import Passes
from basketry.execution.tasks import Found, Overflow, Task, blaming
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
from basketry.mining.jit import Int32s, Int64s
from basketry.mining.rules import Recipe, Rules, join_rules, make_rules
from basketry.mining.subsets import missing_sides, missing_subsets


@dataclass(frozen=True)
class RuleList:
    index: Index
    rules: Rules

    def __len__(self) -> int:
        return len(self.rules.unions)


@dataclass(frozen=True)
class RuleWish:
    most_consequents: int
    min_confidence: float
    least_size: int
    consequents: Int32s | None  # the labels that may be concluded; None for all
    needs_all_subsets: bool

    def may_conclude(self, labels: Int32s) -> np.typing.NDArray[np.bool_]:
        return (
            np.ones(len(labels), np.bool_)
            if self.consequents is None
            else np.isin(labels, self.consequents)
        )


Findings = Found | RuleList


def count_patterns(findings: Findings) -> int:
    return len(findings) if isinstance(findings, RuleList) else count_rows(findings)


def derive_rules(
    passes: Passes, found: Mapping[Task, Found], wishes: Mapping[Task, RuleWish], partial: set[Task]
) -> dict[Task, RuleList]:
    """`partial` tasks may lack subsets of their itemsets; one pass counts those that rules need."""
    mined = {task: concatenate(found[task]) for task in wishes}
    missing = {}
    for task in (task for task in wishes if task in partial):
        missing[task] = _missing(passes, task, mined[task], wishes[task])
    uncounted = {task: own for task, own in missing.items() if len(own.counts)}
    counted = passes.count(uncounted) if uncounted else {}
    lists = {}
    for task, wish in wishes.items():
        passes.workers.progress.begin("Making rules")
        with passes.profile.timing("rules"):
            unions = np.flatnonzero(sizes_of(mined[task]) >= wish.least_size)
            index = build_index(
                concatenate([mined[task], *([counted[task]] if task in counted else [])])
            )
            recipe = Recipe(wish.most_consequents, wish.min_confidence, passes.quota.room(task))
            with blaming(task):
                rules = make_rules(
                    index, unions, wish.may_conclude(index.itemsets.labels), recipe, passes.workers
                )
        lists[task] = RuleList(index, rules)
        passes.quota.hold(task, len(lists[task]))
    return lists


def spread_over_groups(
    passes: Passes,
    findings: Mapping[Task, Findings],
    passing: Mapping[Task, Int64s],
    wish: RuleWish | None,
) -> dict[Task, Findings]:
    """The patterns that pass in some group, with their counts in each: ANY GROUP."""
    sides: list[list[Itemsets]] = []  # by task, then by column
    for task, own in findings.items():
        if isinstance(own, RuleList):
            sides.append(
                [take(own.index.itemsets, rows) for rows in own.rules.picked(passing[task])]
            )
        elif not wish:
            sides.append([take(concatenate(own), passing[task])])
    columns = [concatenate(column) for column in zip(*sides, strict=True)]
    first = next(iter(findings))
    itemsets = distinct(concatenate(columns))
    if wish and wish.needs_all_subsets:
        itemsets = concatenate([itemsets, _missing(passes, first, itemsets, wish)])
    index, rules = build_index(itemsets), join_rules([])
    if wish:
        rules = Rules(*(find(index, column) for column in columns))
        rules = rules.picked(
            np.unique(rules.unions * len(itemsets.counts) + rules.consequents, return_index=True)[1]
        )
    for task in findings:
        passes.quota.hold(task, 0)
    for task in findings:
        passes.quota.hold(task, len(rules.unions if wish else itemsets.counts))
    everywhere = dict.fromkeys(findings, itemsets)
    counted = passes.count(everywhere) if len(itemsets.counts) else everywhere
    return {
        task: RuleList(index._replace(itemsets=own), rules) if wish else [own]
        for task, own in counted.items()
    }


def _missing(passes: Passes, task: Task, itemsets: Itemsets, wish: RuleWish) -> Itemsets:
    if not wish.needs_all_subsets:
        return missing_sides(itemsets, wish.may_conclude(itemsets.labels))
    missing = missing_subsets(itemsets, passes.quota.limit)
    if missing is None:
        raise Overflow(task)
    return missing
