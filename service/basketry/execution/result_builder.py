"""Shapes the patterns of one MINE, over all its groups, as an Arrow table."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from basketry.db.arrays import from_numpy
from basketry.execution.item_facts import ItemFacts
from basketry.execution.pattern_sets import PatternSet, RuleList, count_patterns
from basketry.mining.fisher import adjusted, log_p_values
from basketry.mining.itemsets import (
    Itemsets,
    build_index,
    concatenate,
    no_itemsets,
    sizes_of,
    take,
)
from basketry.mining.jit import Int64s
from basketry.mining.memory import allocate
from basketry.mining.rules import best_simpler_rules, join_rules
from basketry.planning.measures import count_columns, names_column
from basketry.planning.tasks import Task
from basketry.query import MiningQuery
from basketry.runtime.threads import Threads
from basketry.scan.codebook import Dictionary
from basketry.scan.scanner import Groups

_SMALL_CHUNK = 1 << 15  # rows; smaller chunks are joined, as each batch has a fixed cost
_RULE_CHUNK = 1 << 16

_Columns = dict[str, pa.Array]


@dataclass(frozen=True)
class PatternTable:
    """The patterns within HAVING's bounds, group after group. The rest of HAVING is yet to come.

    The table has the group columns g0, g1, ..., then the sides and `count_columns`; itemsets also
    have their support. With GROUP BY, it ends in grouping_id and baskets. Totals come last.
    """

    table: pa.Table
    baskets: int  # without GROUP BY
    notices: tuple[str, ...] = ()


class _RuleRun(NamedTuple):
    """Some of a group's rules."""

    group: int
    baskets: int
    part: RuleList
    rivals: Int64s | None  # their best simpler rules, if those are needed


@dataclass(frozen=True)
class ResultBuilder:
    query: MiningQuery
    groups: Groups
    dictionary: Dictionary
    facts: ItemFacts
    threads: Threads

    def build(self, pattern_sets: Mapping[Task, PatternSet]) -> PatternTable:
        if any(map(count_patterns, pattern_sets.values())):  # its passes cannot start on a thread
            self.facts.prepare()
        if self.query.target.kind == "rules":
            runs = _bundled(self._rule_runs(pattern_sets), lambda run: len(run.part))
            batches = self.threads.map(self._rule_batch, runs)
        else:
            chunks = _bundled(_itemset_chunks(pattern_sets), lambda pair: len(pair[1].counts))
            batches = self.threads.map(self._itemset_batch, chunks)
        return PatternTable(pa.Table.from_batches(batches), int(self.groups.baskets.sum()))

    def one_row_each(self) -> PatternTable:
        """A made-up pattern in each group, for conditions that are about the group alone."""
        empty = self.build({}).table
        rows = len(self.groups.baskets)
        owners = np.arange(rows if self.groups.values else 0)
        about_patterns = empty.column_names[
            len(self.groups.values) : -2 if self.groups.values else None
        ]
        columns = {name: pa.nulls(rows, empty[name].type) for name in about_patterns}
        table = pa.Table.from_batches([self._batch(columns, owners)])
        return PatternTable(table, int(self.groups.baskets.sum()))

    def _itemset_batch(self, chunks: list[tuple[int, Itemsets]]) -> pa.RecordBatch:
        itemsets = concatenate([chunk for _, chunk in chunks])
        lengths = [len(chunk.counts) for _, chunk in chunks]
        owners = self._owners([group for group, _ in chunks], lengths)
        support = allocate(len(itemsets.counts), np.float64)
        baskets = self.groups.baskets
        wholes = baskets[owners] if self.groups.values else baskets.sum()
        np.divide(itemsets.counts, wholes, out=support)
        counts = {"size": sizes_of(itemsets), "frequency": itemsets.counts, "support": support}
        columns = {name: from_numpy(values) for name, values in counts.items()}
        columns = {"itemset": self._lists(itemsets), **columns, **self._names(itemset=itemsets)}
        return self._batch(columns, owners)

    def _rule_runs(self, pattern_sets: Mapping[Task, PatternSet]) -> Iterator[_RuleRun]:
        """There is at least one."""
        needs_rivals = "rival frequency" in count_columns(self.query)
        no_rules = RuleList(build_index(no_itemsets()), join_rules([]))
        yield _RuleRun(0, 0, no_rules, np.zeros((0, 2), np.int64) if needs_rivals else None)
        for task, patterns in pattern_sets.items():
            if not isinstance(patterns, RuleList) or not len(patterns):
                continue
            index, rules = patterns.index, patterns.rules
            rivals = best_simpler_rules(index, rules, task.baskets) if needs_rivals else None
            for first in range(0, len(patterns), _RULE_CHUNK):
                rows = slice(first, first + _RULE_CHUNK)
                part = RuleList(index, rules.picked(rows))
                yield _RuleRun(
                    task.group, task.baskets, part, None if rivals is None else rivals[rows]
                )

    def _rule_batch(self, runs: list[_RuleRun]) -> pa.RecordBatch:
        names, lefts, rights, numbers = count_columns(self.query), [], [], []
        for group, total, part, rivals in runs:
            itemsets, rules = part.index.itemsets, part.rules
            lefts.append(take(itemsets, rules.antecedents))
            rights.append(take(itemsets, rules.consequents))
            frequencies = itemsets.counts[rules.unions], lefts[-1].counts, rights[-1].counts
            values: list[NDArray[Any]] = [*frequencies, *(() if rivals is None else rivals.T)]
            if "p_value" in names or "p_adjusted" in names:
                logarithms = log_p_values(*frequencies, total, self.threads.stop)
            if "p_value" in names:
                values.append(np.exp(logarithms))
            if "p_adjusted" in names:
                items = len(self.facts.occurring[group]) if len(part) else 0
                sizes, most = sizes_of(itemsets)[rules.unions], self.query.target.consequents or 1
                values.append(adjusted(logarithms, sizes, items, most))
            numbers.append(values)
        antecedents, consequents = concatenate(lefts), concatenate(rights)
        counts = [sizes_of(antecedents) + sizes_of(consequents)]
        counts += [
            np.concatenate(each) if each[1:] else each[0] for each in zip(*numbers, strict=True)
        ]
        is_list = self.query.target.consequents is not None
        columns = {
            "antecedent": self._lists(antecedents),
            "consequent": self._lists(consequents)
            if is_list
            else self.dictionary.decode(consequents.ordinals),
            **dict(zip(names, map(from_numpy, counts), strict=True)),
            **self._names(antecedent=antecedents, consequent=consequents),
        }
        owners = self._owners([run.group for run in runs], [len(run.part) for run in runs])
        return self._batch(columns, owners)

    def _owners(self, groups: list[int], rows: list[int]) -> Int64s:
        return np.repeat(groups, rows) if self.groups.values else np.zeros(0, np.int64)

    def _lists(self, itemsets: Itemsets) -> pa.Array:
        items = self.dictionary.decode(itemsets.ordinals)
        list_type = pa.list_(pa.field("l", items.type))  # as DuckDB names the field
        return pa.ListArray.from_arrays(from_numpy(itemsets.offsets), items, list_type)

    def _names(self, **sides: Itemsets) -> _Columns:
        return {
            names_column(side): pa.ListArray.from_arrays(
                from_numpy(itemsets.offsets), self.facts.names_of(itemsets.ordinals)
            )
            for side, itemsets in (sides.items() if self.query.needs_names else ())
        }

    def _batch(self, columns: _Columns, owners: Int64s) -> pa.RecordBatch:
        if self.groups.values:
            rows = from_numpy(owners)
            values = {f"g{at}": column.take(rows) for at, column in enumerate(self.groups.values)}
            ids, totals = self.groups.grouping_ids[owners], self.groups.baskets[owners]
            columns = values | columns
            columns |= {"grouping_id": from_numpy(ids), "baskets": from_numpy(totals)}
        return pa.RecordBatch.from_arrays(list(columns.values()), list(columns))


def _itemset_chunks(pattern_sets: Mapping[Task, PatternSet]) -> list[tuple[int, Itemsets]]:
    """With their groups. There is at least one."""
    listed = [(task, each) for task, each in pattern_sets.items() if not isinstance(each, RuleList)]
    return [(task.group, chunk) for task, each in listed for chunk in each] or [(0, no_itemsets())]


def _bundled[Part](parts: Iterable[Part], count: Callable[[Part], int]) -> Iterator[list[Part]]:
    """In order, in runs that are worth a batch."""
    bundle: list[Part] = []
    rows = 0
    for part in parts:
        if bundle and max(rows, count(part)) >= _SMALL_CHUNK:
            yield bundle
            bundle, rows = [], 0
        bundle.append(part)
        rows += count(part)
    yield bundle
