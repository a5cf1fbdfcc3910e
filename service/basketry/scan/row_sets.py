"""A row set is what one mining query sees: the rows of one group, under one WHERE clause."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from basketry.db.arrays import from_numpy
from basketry.errors import LimitExceeded
from basketry.mining.jit import Int64s, UInt32s
from basketry.planning.bound_query import BoundColumn
from basketry.scan.segments import Segments

MAX_ROW_SETS = 1_000_000


@dataclass(frozen=True)
class Family:
    """One WHERE clause, by its number in the scan, with one grouping set."""

    where: int
    columns: tuple[BoundColumn, ...]


@dataclass(frozen=True)
class GroupValues:
    """Segment s has the value `values[codes[s]]`, or NULL if that code is -1."""

    values: pa.Array
    codes: Int64s

    @classmethod
    def of(cls, values: pa.Array, codes: Int64s, renaming: UInt32s | None) -> GroupValues:
        if renaming is not None:
            codes = np.append(renaming.astype(np.int64), -1)[codes]
        return cls(values, codes)

    def of_segments(self, segments: Int64s) -> pa.Array:
        """A segment of -1 gives NULL too."""
        codes = np.append(self.codes, -1)[segments]
        return self.values.take(from_numpy(codes, valid=codes >= 0))


class RowSets:
    """Numbered through all families. Row set r also owns a private segment, `first_private + r`.

    That holds its own version of each basket whose rows lie in several segments.
    """

    def __init__(
        self, segments: Segments, groups: Mapping[BoundColumn, GroupValues], families: list[Family]
    ) -> None:
        self.first_private = len(segments)
        self.segments: list[Int64s] = []
        self.numbers: dict[Family, range] = {}
        for family in families:
            first = len(self.segments)
            passing = np.flatnonzero(segments.passing(family.where))
            keys = [groups[column].codes[passing] for column in family.columns]
            self.segments += _split(passing, keys, MAX_ROW_SETS - first)
            self.numbers[family] = range(first, len(self.segments))

    def by_family(self) -> Iterator[Int64s]:
        """For each family, the row set of each shared segment, or -1."""
        for numbers in self.numbers.values():
            owners = np.full(self.first_private, -1)
            for number in numbers:
                owners[self.segments[number]] = number
            yield owners


def require_few_groups(segments: Segments, families: Iterable[Family]) -> None:
    """Fails early, while rows are still being read. Only plain values are sure to stay apart."""
    groups = {
        column: GroupValues(codebook.values, segments.group_codes(column))
        for column, codebook in segments.codebooks.items()
        if column.is_plain
    }
    coarser = {
        Family(family.where, tuple(filter(groups.__contains__, family.columns)))
        for family in families
    }
    RowSets(segments, groups, list(coarser))


def _split(segments: Int64s, keys: list[Int64s], most: int) -> list[Int64s]:
    if not len(segments):
        return []
    keys = keys or [np.zeros_like(segments)]
    order = np.lexsort(keys[::-1])
    changes = np.diff(np.array(keys)[:, order]).any(axis=0)
    if changes.sum() >= most:
        raise LimitExceeded(
            f"This batch has more than {MAX_ROW_SETS:,} groups.",
            hint="Each group is mined on its own. To make baskets, use PER, not GROUP BY.",
        )
    return np.split(segments[order], np.flatnonzero(changes) + 1)
