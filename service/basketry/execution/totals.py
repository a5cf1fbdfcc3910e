"""Gives patterns their totals, in a pass over the ledger's baskets."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from basketry.db.arrays import from_numpy
from basketry.errors import InvalidValue
from basketry.execution.backend import Backend
from basketry.execution.context import TaskContext
from basketry.execution.passes import Passes
from basketry.execution.pattern_sets import PatternSet, RuleList
from basketry.mining.baskets import PART_LINES
from basketry.mining.itemsets import Itemsets, concatenate, take
from basketry.mining.jit import Int64s
from basketry.mining.subsets import owners
from basketry.mining.totals import (
    ADD,
    ADD_FLOATS,
    BY_ITEM,
    GREATEST,
    LEAST,
    MARK,
    OWN,
    WHOLE,
    Lines,
    Totaller,
    build_tree,
    merged,
)
from basketry.planning.bound_query import Total
from basketry.planning.search_plan import Slices
from basketry.planning.tasks import Task
from basketry.scan.basket_store import Partition
from basketry.scan.ledger import Amounts, Ledger

_SCOPES = {"own": OWN, "basket": WHOLE, "consequent": BY_ITEM}
_OPERATIONS = {"min": LEAST, "max": GREATEST, "distinct": MARK}
_HALF = 2**32 - 1
_LEAST_MARK_BYTES = 4_000_000


class _Column(NamedTuple):
    """What the kernel adds up: some bits of some numbers."""

    operation: int
    scope: int
    numbers: NDArray[np.integer]  # by row
    shift: int = 0
    mask: int = -1


class _Patterns(NamedTuple):
    itemsets: Itemsets
    groups: Int64s  # positions among the tasks
    is_consequent: NDArray[np.bool_]  # for each item of each itemset, if that is needed


def total_columns(
    totals: Sequence[Total], pattern_sets: Mapping[Task, PatternSet], ledger: Ledger, passes: Passes
) -> list[pa.Array]:
    """For each total, its value in each row of the patterns' table."""
    local = replace(passes.resources, cluster_threads=0)  # only the coordinator has the ledger
    passes = replace(passes, store=ledger.store, backend=Backend(), resources=local)
    patterns = _listed(pattern_sets, any(total.scope == "consequent" for total in totals))
    runner = _Runner(list(pattern_sets), ledger, passes)
    columns = {total: _columns(total, ledger) for total in totals if total.reduction != "distinct"}
    found = iter(runner.run([each for part in columns.values() for each in part], patterns))
    is_held = patterns.itemsets.counts > 0
    return [
        _finished(
            total, ledger.amounts[total.amount], [next(found) for _ in columns[total]], is_held
        )
        if total in columns
        else from_numpy(runner.count_distinct(total, patterns))
        for total in totals
    ]


def _listed(pattern_sets: Mapping[Task, PatternSet], needs_consequents: bool) -> _Patterns:
    wholes, consequents = [], []
    for patterns in pattern_sets.values():
        if isinstance(patterns, RuleList):
            wholes.append(take(patterns.index.itemsets, patterns.rules.unions))
            consequents += [
                take(patterns.index.itemsets, patterns.rules.consequents)
            ] * needs_consequents
        else:
            wholes.append(concatenate(patterns))
    itemsets = concatenate(wholes)
    groups = np.repeat(np.arange(len(wholes)), [len(each.counts) for each in wholes])
    is_consequent = np.zeros(len(itemsets.ordinals), np.bool_)
    if consequents:
        is_consequent[np.searchsorted(_keys(itemsets), _keys(concatenate(consequents)))] = True
    return _Patterns(itemsets, groups, is_consequent)


def _keys(itemsets: Itemsets) -> Int64s:
    """For each item of each itemset; they ascend."""
    return (owners(itemsets) << 32) + itemsets.ordinals


def _columns(total: Total, ledger: Ledger) -> list[_Column]:
    """A sum that could pass 64 bits is kept in halves, of 32 bits each. Its count comes last."""
    amounts, scope = ledger.amounts[total.amount], _SCOPES[total.scope]
    if total.reduction in _OPERATIONS:
        return [_Column(_OPERATIONS[total.reduction], scope, amounts.low)]
    count = [_Column(ADD, scope, amounts.is_known)] if len(amounts.is_known) else []
    if total.reduction == "count":
        return count or [_Column(ADD, scope, np.ones(len(amounts.low), np.int8))]
    if pa.types.is_floating(amounts.type):
        return [_Column(ADD_FLOATS, scope, amounts.low), *count]
    if not len(amounts.high) and amounts.largest * len(amounts.low) < 2**63:
        return [_Column(ADD, scope, amounts.low), *count]
    words = filter(len, (amounts.low, amounts.high))
    halves = (_Column(ADD, scope, word, *bits) for word in words for bits in ((0, _HALF), (32, -1)))
    return [*halves, *count]


def _finished(
    total: Total, amounts: Amounts, parts: list[Int64s], is_held: NDArray[np.bool_]
) -> pa.Array:
    if total.reduction == "count":
        return from_numpy(parts[0])
    if amounts.values and amounts.value_ordinals is not None:
        ranked = amounts.values.decode(amounts.value_ordinals)
        return ranked.take(from_numpy(parts[0], valid=parts[0] >= 0))
    valid = parts.pop() > 0 if len(amounts.is_known) else is_held
    if pa.types.is_floating(amounts.type):
        return from_numpy(parts[0].view(np.float64), valid)
    words = np.column_stack([parts[0], parts[0] >> 63])
    if parts[1:]:
        halves = [
            parts[at].view(np.uint64) if at % 2 == 0 else parts[at] for at in range(len(parts))
        ]
        sums = np.sum([half.astype(object) << 32 * at for at, half in enumerate(halves)], axis=0)
        is_decimal = total.amount.column.type_id == "decimal"
        if np.abs(sums).max(initial=0) >= (10**38 if is_decimal else 2**127):
            raise InvalidValue("A sum is too large for its type.", sqlstate="22003")
        words = np.column_stack(
            [(sums % 2**64).astype(np.uint64).view(np.int64), (sums >> 64).astype(np.int64)]
        )
    buffers = [pa.py_buffer(np.packbits(valid, bitorder="little")), pa.py_buffer(words)]
    return pa.Array.from_buffers(
        pa.decimal128(38, getattr(amounts.type, "scale", 0)), len(valid), buffers
    )


@dataclass(frozen=True)
class _Runner:
    tasks: list[Task]
    ledger: Ledger
    passes: Passes

    def run(self, columns: list[_Column], patterns: _Patterns, words: int = 0) -> Iterator[Int64s]:
        """Each column's total for each pattern."""
        itemsets = patterns.itemsets
        if not columns or not len(itemsets.counts):
            yield from (np.zeros(0, np.int64) for _ in columns)
            return
        ranked, lines = self._ranked(itemsets)
        tree, rows, places = build_tree(ranked, patterns.groups, len(self.tasks))
        kinds, count = [column[:2] for column in columns], self.passes.threads.count
        totallers = [
            Totaller(tree, lines, kinds, int(places.max()) + 1, words) for _ in range(count)
        ]
        roots = {self.tasks[at]: at for at in np.unique(patterns.groups).tolist()}
        plan = self.passes.planner.plan_pass(list(roots))
        list(
            self.passes.scan(
                plan, partial(_total_partition, roots, columns, totallers), "Totalling"
            )
        )
        tally = merged([each.tally for each in totallers])
        for at, column in enumerate(columns):
            if column.operation == MARK:
                yield np.bitwise_count(tally.marks.view(np.uint64)).sum(axis=1, dtype=np.int64)[
                    rows
                ]
            elif column.scope == BY_ITEM:
                parts = np.where(patterns.is_consequent, tally.by_place[at][places], 0)
                parts = parts.view(np.float64 if column.operation == ADD_FLOATS else np.int64)
                yield np.add.reduceat(parts, itemsets.offsets[:-1]).view(np.int64)
            else:
                yield tally.by_itemset[at][rows]

    def count_distinct(self, total: Total, patterns: _Patterns) -> Int64s:
        """Each pattern takes a bit for each value. A pass serves as many as fit in memory."""
        ordinals, passes = self.ledger.amounts[total.amount].value_ordinals, self.passes
        words = (0 if ordinals is None else len(ordinals)) // 64 + 1
        room = max(passes.resources.candidate_bytes // passes.threads.count, _LEAST_MARK_BYTES)
        step, counts = max(1, room // (8 * words)), [np.zeros(0, np.int64)]
        for first in range(0, len(patterns.groups), step):
            rows = np.arange(first, min(first + step, len(patterns.groups)))
            some = patterns._replace(
                itemsets=take(patterns.itemsets, rows), groups=patterns.groups[rows]
            )
            counts += self.run(_columns(total, self.ledger), some, words)
        return np.concatenate(counts)

    def _ranked(self, itemsets: Itemsets) -> tuple[Itemsets, Lines]:
        """With ranks for their items, the rarest first."""
        ledger = self.ledger
        used, positions = np.unique(itemsets.ordinals, return_inverse=True)
        of_code = np.searchsorted(used, ledger.ordinals).clip(max=len(used) - 1)
        of_code[used[of_code] != ledger.ordinals] = len(used)
        counts = np.bincount(of_code, ledger.line_counts, len(used) + 1)
        ranks = np.append(np.argsort(np.argsort(counts[:-1], kind="stable")), len(used))
        lines = Lines(ledger.ends, ledger.codes, ranks[of_code].astype(np.uint32))
        return itemsets._replace(ordinals=ranks[positions].astype(np.int32)), lines


def _total_partition(
    roots: Mapping[Task, int],
    columns: list[_Column],
    totallers: list[Totaller],
    context: TaskContext,
    partition: Partition,
    slices: Slices,
) -> None:
    parts = [
        (roots[task], part)
        for task, positions in context.threads.checking(slices.items())
        for block in partition.select(positions).blocks
        for part in block.split(PART_LINES // 4)
    ]
    pending = iter(parts)  # each thread takes the next, atomically

    def work(totaller: Totaller) -> None:
        for root, baskets in context.threads.checking(pending):
            rows = baskets.codes[baskets.offsets[0] : baskets.offsets[-1]]
            amounts = np.empty((len(columns), len(rows)), np.int64)
            for row, (_, _, numbers, shift, mask) in zip(amounts, columns, strict=True):
                row[:] = (
                    numbers[rows] >> shift & mask if shift or mask != -1 else numbers.take(rows)
                )
            totaller.add(root, baskets, amounts, context.threads.stop)

    with context.profile.timing("totals"):
        context.threads.map(work, totallers)
