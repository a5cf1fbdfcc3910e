"""Shapes the patterns of one MINE, over all its groups, as an Arrow table."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from basketry.db.arrays import from_numpy
from basketry.execution.pattern_sets import PatternSet, RuleList
from basketry.mining.fisher import p_values
from basketry.mining.itemsets import (
    Itemsets,
    build_index,
    concatenate,
    from_matrix,
    no_itemsets,
    sizes_of,
    take,
)
from basketry.mining.jit import Int64s
from basketry.mining.memory import allocate
from basketry.mining.rules import Rules, best_simpler_rules, join_rules
from basketry.planning.measures import count_columns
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
    have their support. With GROUP BY, it ends in grouping_id and baskets.
    """

    table: pa.Table
    baskets: int  # without GROUP BY
    notices: tuple[str, ...] = ()


@dataclass(frozen=True)
class ResultBuilder:
    query: MiningQuery
    groups: Groups
    dictionary: Dictionary
    threads: Threads

    def build(self, pattern_sets: Mapping[Task, PatternSet]) -> PatternTable:
        baskets = np.array([task.baskets for task in pattern_sets], np.int64)
        if self.query.target.kind == "rules":
            parts = self._rule_parts(pattern_sets)
            batches = self.threads.map(lambda part: self._rule_batch(*part, baskets), parts)
        else:
            bundles = _bundles(pattern_sets)
            batches = self.threads.map(lambda bundle: self._itemset_batch(bundle, baskets), bundles)
        return PatternTable(pa.Table.from_batches(batches), int(baskets.sum()))

    def one_row_each(self, tasks: list[Task]) -> PatternTable:
        """A made-up pattern in each group, for conditions that are about the group alone."""
        if not len(self.dictionary.ordinals):
            return self.build({task: [] for task in tasks})
        one = from_matrix(self.dictionary.ordinals[None, :1].copy(), np.ones(1, np.int64))
        rule = RuleList(build_index(one), Rules(*np.zeros((3, 1), np.int64)))
        made_up: PatternSet = rule if self.query.target.kind == "rules" else [one]
        return self.build(dict.fromkeys(tasks, made_up))

    def _itemset_batch(self, chunks: list[tuple[int, Itemsets]], baskets: Int64s) -> pa.RecordBatch:
        itemsets = concatenate([chunk for _, chunk in chunks])
        lengths = [len(chunk.counts) for _, chunk in chunks]
        owners = self._owners([group for group, _ in chunks], lengths)
        support = allocate(len(itemsets.counts), np.float64)
        wholes = baskets[owners] if self.groups.values else baskets.sum()
        np.divide(itemsets.counts, wholes, out=support)
        counts = {"size": sizes_of(itemsets), "frequency": itemsets.counts, "support": support}
        columns = {name: from_numpy(values) for name, values in counts.items()}
        return self._batch({"itemset": self._lists(itemsets), **columns}, owners, baskets)

    def _rule_parts(
        self, pattern_sets: Mapping[Task, PatternSet]
    ) -> Iterator[tuple[int, RuleList, Int64s | None]]:
        """Runs (at least one) of a group's rules, with their best simpler rules if needed."""
        needs_rivals = "rival frequency" in count_columns(self.query)
        no_rules = RuleList(build_index(no_itemsets()), join_rules([]))
        yield 0, no_rules, np.zeros((0, 2), np.int64) if needs_rivals else None
        for task, patterns in pattern_sets.items():
            if not isinstance(patterns, RuleList) or not len(patterns):
                continue
            index, rules = patterns.index, patterns.rules
            rivals = best_simpler_rules(index, rules, task.baskets) if needs_rivals else None
            for first in range(0, len(patterns), _RULE_CHUNK):
                rows = slice(first, first + _RULE_CHUNK)
                part = RuleList(index, rules.picked(rows))
                yield task.group, part, None if rivals is None else rivals[rows]

    def _rule_batch(
        self, group: int, part: RuleList, rivals: Int64s | None, baskets: Int64s
    ) -> pa.RecordBatch:
        itemsets, (unions, lefts, rights) = part.index.itemsets, part.rules
        antecedents, consequents = take(itemsets, lefts), take(itemsets, rights)
        is_list = self.query.target.consequents is not None
        sizes = sizes_of(antecedents) + sizes_of(consequents)
        frequencies = itemsets.counts[unions], antecedents.counts, consequents.counts
        values: list[NDArray[Any]] = [sizes, *frequencies]
        if rivals is not None:
            values.extend(rivals.T)
        if "p_value" in count_columns(self.query):
            total = int(baskets[group]) if len(part) else 0
            values.append(p_values(*frequencies, total, self.threads.stop))
        columns = {
            "antecedent": self._lists(antecedents),
            "consequent": self._lists(consequents)
            if is_list
            else self.dictionary.decode(consequents.ordinals),
            **dict(zip(count_columns(self.query), map(from_numpy, values), strict=True)),
        }
        return self._batch(columns, self._owners([group], [len(part)]), baskets)

    def _owners(self, groups: list[int], rows: list[int]) -> Int64s:
        return np.repeat(groups, rows) if self.groups.values else np.zeros(0, np.int64)

    def _lists(self, itemsets: Itemsets) -> pa.Array:
        items = self.dictionary.decode(itemsets.ordinals)
        list_type = pa.list_(pa.field("l", items.type))  # as DuckDB names the field
        return pa.ListArray.from_arrays(from_numpy(itemsets.offsets), items, list_type)

    def _batch(self, columns: _Columns, owners: Int64s, baskets: Int64s) -> pa.RecordBatch:
        if self.groups.values:
            rows = from_numpy(owners)
            values = {f"g{at}": column.take(rows) for at, column in enumerate(self.groups.values)}
            ids, totals = self.groups.grouping_ids[owners], baskets[owners]
            columns = values | columns
            columns |= {"grouping_id": from_numpy(ids), "baskets": from_numpy(totals)}
        return pa.RecordBatch.from_arrays(list(columns.values()), list(columns))


def _bundles(pattern_sets: Mapping[Task, PatternSet]) -> Iterator[list[tuple[int, Itemsets]]]:
    """Chunks with their groups, in order, in runs that are worth a batch. There is at least one."""
    bundle: list[tuple[int, Itemsets]] = []
    rows = 0
    for task, chunks in pattern_sets.items():
        if isinstance(chunks, RuleList):
            continue
        for chunk in chunks:
            if bundle and max(rows, len(chunk.counts)) >= _SMALL_CHUNK:
                yield bundle
                bundle, rows = [], 0
            bundle.append((task.group, chunk))
            rows += len(chunk.counts)
    yield bundle or [(0, no_itemsets())]
