"""Reads a relation once, and stores the baskets of all the MINEs over it."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from basketry.db.database import BATCH_ROWS, Database, Values
from basketry.db.row_stream import Batches
from basketry.mining.jit import Int64s, UInt32s
from basketry.mining.lineage import spans_of
from basketry.planning.bound_query import BoundColumn
from basketry.planning.partitions import Capacity
from basketry.planning.scan_plan import BasketForm, BasketRequest, ScanPlan
from basketry.runtime.scratch import scratch_errors
from basketry.runtime.threads import Threads
from basketry.scan.basket_builder import BasketBuilder, row_cost
from basketry.scan.basket_store import Assembly, BasketStore
from basketry.scan.codebook import Dictionary, merged_dictionary, sorted_dictionary
from basketry.scan.condensing import condense, filled
from basketry.scan.hash_partitioner import fill_buffers
from basketry.scan.item_columns import with_items_listed
from basketry.scan.ledger import Ledger, LedgerWriter
from basketry.scan.levels import parent_codes
from basketry.scan.row_sets import MAX_ROW_SETS, Family, GroupValues, RowSets, require_few_groups
from basketry.scan.segments import Segments

_GROUP_BYTES = 300


@dataclass(frozen=True)
class Groups:
    """The groups of one MINE, over all its grouping sets."""

    segments: list[Int64s]  # of each group, ascending; none is empty
    baskets: Int64s  # of each group
    values: list[pa.Array]  # of each group column
    grouping_ids: Int64s
    keyless_rows: int


@dataclass(frozen=True)
class EncodedBaskets:
    """The baskets of the queries that share their items and keys.

    It needs no connection, and no search changes it, so it can serve any number until it is closed.
    """

    store: BasketStore
    dictionary: Dictionary
    groups: dict[int, Groups]  # by the number of the request in the `ScanPlan`
    bytes_written: int
    ledger: Ledger | None = None  # if any of them has aggregates

    @property
    def size(self) -> int:
        """In memory, roughly."""
        items = self.dictionary.values
        groups = sum(len(each.segments) for each in self.groups.values())
        names = [items, *(column for each in self.groups.values() for column in each.values)]
        text = sum(each.get_total_buffer_size() for each in names if each is not None)
        held = self.store.size + (self.ledger.size if self.ledger else 0)
        return int(held + self.dictionary.ordinals.nbytes + _GROUP_BYTES * groups + text)

    def close(self) -> None:
        self.store.close()
        if self.ledger:
            self.ledger.store.close()


@dataclass(frozen=True)
class Scan:
    """What came of a `ScanPlan`."""

    plan: ScanPlan
    segments: Segments
    encoded: list[EncodedBaskets]
    rows: int

    @property
    def size(self) -> int:
        return sum(encoded.size for encoded in self.encoded)

    def close(self) -> None:
        for encoded in self.encoded:
            encoded.close()


@dataclass(frozen=True)
class Scanner:
    database: Database
    parameters: Values
    capacity: Capacity
    threads: Threads

    def scan(self, plan: ScanPlan) -> Scan:
        group_columns = list({column: None for each in plan.requests for column in each.groups})
        segments = Segments(plan, group_columns, self.threads)
        wheres = {where: number for number, where in enumerate(plan.wheres)}
        families = [_families(request, wheres[request.where]) for request in plan.requests]
        numbers: dict[BasketForm, list[int]] = {}
        for number, request in enumerate(plan.requests):
            numbers.setdefault(request.form, []).append(number)
        used = {
            form: list({family: None for number in each for family in families[number]})
            for form, each in numbers.items()
        }
        with scratch_errors(), ExitStack() as on_failure:
            builders = {
                form: on_failure.enter_context(closing(self._builder(form))) for form in used
            }
            writer = LedgerWriter(plan, self.capacity, self.threads) if plan.amounts else None
            if writer:
                on_failure.callback(writer.close)
            rows = self._read(plan, segments, builders, used, writer)
            values = {column: self._group_values(column, segments) for column in group_columns}
            encoded = []
            for form, builder in builders.items():
                row_sets = RowSets(segments, values, used[form])
                builder.finish(row_sets)
                dictionary, assembly = self._vocabulary(form[0], builder.codebook.values)
                segment_count = len(segments) + len(row_sets.segments)
                builder.store.seal(assembly, segment_count)
                renaming = slice(None) if assembly.renaming is None else assembly.renaming
                ordinals = dictionary.ordinals[renaming]
                ledger = None
                if writer:
                    ledger = writer.finish(row_sets, segment_count, ordinals, self._dictionary)
                groups = {
                    at: self._groups(
                        plan.requests[at], families[at], row_sets, values, builder, segments
                    )
                    for at in numbers[form]
                }
                written = builder.bytes_written + (ledger.bytes_written if ledger else 0)
                encoded.append(EncodedBaskets(builder.store, dictionary, groups, written, ledger))
            on_failure.pop_all()
        return Scan(plan, segments, encoded, rows)

    def _builder(self, form: BasketForm) -> BasketBuilder:
        return BasketBuilder(len(form) - 1, self.capacity, self.threads)

    def _batches(self, plan: ScanPlan, batch_rows: int) -> Batches:
        with closing(self.database.batches(plan.sql, self.parameters, batch_rows)) as batches:
            yield from filled(batches, batch_rows)

    def _items(self, column: BoundColumn, seen: pa.Array) -> pa.Array:
        """The items that these values of the batches stand for."""
        return seen

    def _read(
        self,
        plan: ScanPlan,
        segments: Segments,
        builders: dict[BasketForm, BasketBuilder],
        families: dict[BasketForm, list[Family]],
        ledger: LedgerWriter | None,
    ) -> int:
        positions = {form: plan.positions(form) for form in builders}

        rows_at = plan.first_selector_position + segments.tests

        def cost(batch: pa.RecordBatch) -> int:
            return sum(row_cost(batch, at[0]) for at in positions.values()) * (2 if ledger else 1)

        lengths = []

        def counted(stream: Batches) -> Iterator[pa.RecordBatch]:
            has_paths = any(column.is_paths for column in plan.values)
            threads = self.threads if has_paths else self.threads.alone()
            for batch in threads.stream(partial(with_items_listed, plan.values), stream):
                lengths.append(len(batch))
                yield ledger.numbered(batch) if ledger else batch

        items = {at[0] for form, at in positions.items() if form[0] not in segments.codebooks}
        may_join = all(len(at) > 1 and at[0] in items for at in positions.values())
        items |= {rows_at} if ledger else set()
        batch_rows = min(BATCH_ROWS, max(2048, self.capacity.bytes // 4096))
        judged = MAX_ROW_SETS  # fewer segments than that cost little, however many groups they make
        with closing(self._batches(plan, batch_rows)) as stream:
            condensed = condense(counted(stream), items, may_join, self.threads)
            for batches, fits in fill_buffers(condensed, cost, self.capacity.bytes):
                numbers = None if segments.is_single else segments.assign(batches)
                if len(segments) > judged:
                    judged = 2 * len(segments)
                    for each in families.values():
                        require_few_groups(segments, each)
                for form, builder in builders.items():
                    wanted = segments.passing_any({family.where for family in families[form]})
                    columns = [batch.select(positions[form]).columns for batch in batches]
                    builder.add(columns, numbers, wanted, fits)
                    if ledger:
                        ledger.add_items(batches, builder.codebook)
                        columns = [
                            batch.select([rows_at, *positions[form][1:]]).columns
                            for batch in batches
                        ]
                        ledger.builder.add(columns, numbers, wanted, fits)
        return sum(lengths)

    def _vocabulary(self, column: BoundColumn, seen: pa.Array) -> tuple[Dictionary, Assembly]:
        items = self._items(column, seen)
        dictionary, renaming = self._dictionary(column, items)
        count = len(dictionary.ordinals)
        if column.is_paths:
            dictionary = replace(dictionary, lineage=spans_of(parent_codes(items, renaming, count)))
        lineage = dictionary.lineage if column.keeps_relatives_apart else None
        return dictionary, Assembly(count, renaming, lineage)

    def _dictionary(
        self, column: BoundColumn, values: pa.Array
    ) -> tuple[Dictionary, UInt32s | None]:
        if column.is_plain:
            return sorted_dictionary(values), None
        return merged_dictionary(values, column.example, self.database, self.parameters)

    def _group_values(self, column: BoundColumn, segments: Segments) -> GroupValues:
        values, renaming = segments.codebooks[column].values, None
        if not column.is_plain:
            dictionary, renaming = self._dictionary(column, values)
            values = dictionary.values
        return GroupValues.of(values, segments.group_codes(column), renaming)

    def _groups(
        self,
        request: BasketRequest,
        families: list[Family],
        row_sets: RowSets,
        values: dict[BoundColumn, GroupValues],
        builder: BasketBuilder,
        segments: Segments,
    ) -> Groups:
        members, examples, grouping_ids, sizes = [], [], [], builder.store.layout.sizes
        bits = [1 << at for at in reversed(range(len(request.groups)))]
        for family, grouped in zip(families, request.grouping_sets, strict=True):
            for number in self.threads.checking(row_sets.numbers[family]):
                held = np.append(row_sets.segments[number], row_sets.first_private + number)
                if len(held := held[sizes[held] > 0]):
                    members.append(held)
                    examples.append(row_sets.segments[number][0])
                    grouping_ids.append(sum(bits) - sum(bits[at] for at in grouped))
        ids = np.array(grouping_ids, np.int64)
        columns = [
            values[column].of_segments(np.where(ids & bit, -1, np.array(examples, np.int64)))
            for column, bit in zip(request.groups, bits, strict=True)
        ]
        passing = segments.passing(families[0].where) if builder.keyless else np.zeros(0, np.bool_)
        keyless = sum(int(counts[passing[: len(counts)]].sum()) for counts in builder.keyless)
        baskets = np.array([sizes[each].sum() for each in members], np.int64)
        return Groups(members, baskets, columns, ids, keyless)


def _families(request: BasketRequest, where: int) -> list[Family]:
    return [
        Family(where, tuple(request.groups[at] for at in each)) for each in request.grouping_sets
    ]
