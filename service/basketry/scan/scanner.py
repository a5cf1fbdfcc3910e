"""Reads a relation once, and stores the baskets of all the MINEs over it."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from basketry.binding.columns import BoundColumn, BoundQuery
from basketry.db.database import BATCH_ROWS, Database, Values
from basketry.db.row_stream import Batches
from basketry.mining.jit import Int64s, UInt32s
from basketry.planning.partitions import Capacity
from basketry.runtime.scratch import scratch_errors
from basketry.runtime.threads import Threads
from basketry.scan.basket_builder import BasketBuilder, row_cost
from basketry.scan.basket_store import BasketStore
from basketry.scan.codebook import Dictionary, merged_dictionary, sorted_dictionary
from basketry.scan.condensing import condense
from basketry.scan.hash_partitioner import fill_buffers
from basketry.scan.row_sets import MAX_ROW_SETS, Family, GroupValues, RowSets, require_few_groups
from basketry.scan.scan_query import BasketForm, ScanQuery, plan_scan
from basketry.scan.segments import Segments


@dataclass(frozen=True)
class Groups:
    """The groups of one MINE, over all its grouping sets."""

    segments: list[Int64s]  # of each group, ascending; none is empty
    values: list[pa.Array]  # of each group column
    grouping_ids: Int64s
    keyless_rows: int


@dataclass(frozen=True)
class EncodedBaskets:
    """The baskets of the queries that share their items and keys."""

    store: BasketStore
    dictionary: Dictionary
    groups: dict[int, Groups]  # by the query's position in the scan
    bytes_written: int


@dataclass(frozen=True)
class Scan:
    query: ScanQuery
    segments: Segments
    encoded: list[EncodedBaskets]
    rows: int


@dataclass(frozen=True)
class Scanner:
    database: Database
    parameters: Values
    capacity: Capacity
    threads: Threads

    def scan(self, queries: Sequence[BoundQuery], cleanup: ExitStack) -> Scan:
        """Scratch files last until `cleanup` closes."""
        query = self._plan(queries)
        group_columns = list({column: None for bound in queries for column in bound.groups})
        segments = Segments(query, group_columns, self.threads)
        forms: dict[BasketForm, dict[int, BoundQuery]] = {}
        for position, bound in enumerate(queries):
            forms.setdefault((bound.items, *bound.keys), {})[position] = bound
        builders = {form: cleanup.enter_context(closing(self._builder(form))) for form in forms}
        wheres = {where: number for number, where in enumerate(query.wheres)}
        families = {
            position: _families(bound, wheres[bound.query.where])
            for position, bound in enumerate(queries)
        }
        used = {
            form: list({family: None for position in own for family in families[position]})
            for form, own in forms.items()
        }
        with scratch_errors():
            rows = self._read(query, segments, builders, used)
            values = {column: self._group_values(column, segments) for column in group_columns}
            encoded = []
            for form, own in forms.items():
                row_sets = RowSets(segments, values, used[form])
                builder = builders[form]
                builder.finish(row_sets)
                dictionary, renaming = self._dictionary(form[0], builder.codebook.values)
                builder.store.seal(
                    len(dictionary.ordinals), renaming, len(segments) + len(row_sets.segments)
                )
                groups = {
                    position: self._groups(
                        bound, families[position], row_sets, values, builder, segments
                    )
                    for position, bound in own.items()
                }
                encoded.append(
                    EncodedBaskets(builder.store, dictionary, groups, builder.bytes_written)
                )
        return Scan(query, segments, encoded, rows)

    def _plan(self, queries: Sequence[BoundQuery]) -> ScanQuery:
        return plan_scan(queries, self.database, self.parameters)

    def _builder(self, form: BasketForm) -> BasketBuilder:
        return BasketBuilder(len(form) - 1, self.capacity, self.threads)

    def _read(
        self,
        query: ScanQuery,
        segments: Segments,
        builders: dict[BasketForm, BasketBuilder],
        families: dict[BasketForm, list[Family]],
    ) -> int:
        positions = {form: query.positions(form) for form in builders}

        def cost(batch: pa.RecordBatch) -> int:
            return sum(row_cost(batch, own[0]) for own in positions.values())

        lengths = []

        def counted(stream: Batches) -> Iterator[pa.RecordBatch]:
            for batch in stream:
                lengths.append(len(batch))
                yield batch

        items = {own[0] for form, own in positions.items() if form[0] not in segments.codebooks}
        may_join = all(len(own) > 1 and own[0] in items for own in positions.values())
        batch_rows = min(BATCH_ROWS, max(2048, self.capacity.bytes // 4096))
        judged = MAX_ROW_SETS  # fewer segments than that cost little, however many groups they make
        with closing(self.database.batches(query.sql, self.parameters, batch_rows)) as stream:
            condensed = condense(counted(stream), items, may_join, self.threads)
            for batches, fits in fill_buffers(condensed, cost, self.capacity.bytes):
                numbers = None if segments.is_single else segments.assign(batches)
                if len(segments) > judged:
                    judged = 2 * len(segments)
                    for own in families.values():
                        require_few_groups(segments, own)
                for form, builder in builders.items():
                    wanted = segments.passing_any({family.where for family in families[form]})
                    columns = [batch.select(positions[form]).columns for batch in batches]
                    builder.add(columns, numbers, wanted, fits)
        return sum(lengths)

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
        bound: BoundQuery,
        families: list[Family],
        row_sets: RowSets,
        values: dict[BoundColumn, GroupValues],
        builder: BasketBuilder,
        segments: Segments,
    ) -> Groups:
        members, examples, grouping_ids = [], [], []
        bits = [1 << at for at in reversed(range(len(bound.groups)))]
        for family, grouped in zip(families, bound.query.grouping.sets, strict=True):
            for number in self.threads.checking(row_sets.numbers[family]):
                own = np.append(row_sets.segments[number], row_sets.first_private + number)
                if len(own := own[builder.store.sizes[own] > 0]):
                    members.append(own)
                    examples.append(row_sets.segments[number][0])
                    grouping_ids.append(sum(bits) - sum(bits[at] for at in grouped))
        ids = np.array(grouping_ids, np.int64)
        columns = [
            values[column].of_segments(np.where(ids & bit, -1, np.array(examples, np.int64)))
            for column, bit in zip(bound.groups, bits, strict=True)
        ]
        passing = segments.passing(families[0].where) if builder.keyless else np.zeros(0, np.bool_)
        keyless = sum(int(counts[passing[: len(counts)]].sum()) for counts in builder.keyless)
        return Groups(members, columns, ids, keyless)


def _families(bound: BoundQuery, where: int) -> list[Family]:
    return [
        Family(where, tuple(bound.groups[at] for at in each)) for each in bound.query.grouping.sets
    ]
