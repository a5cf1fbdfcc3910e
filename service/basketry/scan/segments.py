"""Sorts rows into segments: those that pass the same WHERE clauses and share their group values.

Only combinations that occur get a number, so the 2^n possible ones are never listed.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from basketry.db.arrays import from_numpy, has_runs, run_starts, to_booleans, to_numpy
from basketry.mining.jit import Int64s, UInt32s
from basketry.planning.bound_query import BoundColumn
from basketry.planning.intervals import Mask, Selector
from basketry.planning.scan_plan import ScanPlan
from basketry.runtime.threads import Threads
from basketry.scan.codebook import Codebook

Words = NDArray[np.uint64]  # a row of words for each thing described
Field = NDArray[np.integer] | Mask

_GROUP_BITS = 32


class _Signatures:
    """Numbers the distinct combinations of some small whole numbers, of the given bit widths."""

    def __init__(self, widths: list[int], threads: Threads) -> None:
        self._places: list[tuple[int, int, int]] = []
        word = shift = 0
        for width in widths:
            word, shift = (word + 1, 0) if shift + width > 64 else (word, shift)
            self._places.append((word, shift, width))
            shift += width
        self._width, self._codebook = word + 1, Codebook(threads)

    def __len__(self) -> int:
        return len(self._codebook.values)

    def pack(self, fields: Iterator[Field], rows: int) -> Words:
        words = np.zeros((self._width, rows), np.uint64)
        for (word, shift, _), values in zip(self._places, fields, strict=True):
            words[word] |= np.left_shift(values, shift, dtype=np.uint64, casting="unsafe")
        return words.T

    def encode(self, chunks: Sequence[Words]) -> list[UInt32s]:
        return self._codebook.encode(list(map(self._to_arrow, chunks)), spread=0)

    def field(self, index: int, first: int = 0) -> Int64s:
        """One field of the combinations numbered `first` and up."""
        values, (word, shift, width) = self._codebook.values, self._places[index]
        words = np.frombuffer(values.buffers()[1] or b"", np.uint64, len(values) * self._width)
        shifted = words.reshape(-1, self._width)[first:, word] >> shift
        return (shifted & ((1 << width) - 1)).view(np.int64)

    def _to_arrow(self, words: Words) -> pa.Array:
        if self._width == 1:
            return from_numpy(words[:, 0])
        buffers = [None, pa.py_buffer(np.ascontiguousarray(words))]
        return pa.Array.from_buffers(pa.binary(8 * self._width), len(words), buffers)


class Segments:
    """A row's *class* is its bands, flags and group codes. Several classes may make one segment."""

    def __init__(self, scan: ScanPlan, groups: Sequence[BoundColumn], threads: Threads) -> None:
        self._scan, self._threads = scan, threads
        self.codebooks = {column: Codebook(threads) for column in groups}
        self._selector = scan.selector or Selector((), {}, ())
        band_widths = [axis.null_band.bit_length() for axis in self._selector.axes.values()]
        self.tests = len(band_widths) + len(self._selector.flags)  # columns of each batch
        flag_widths = [1] * len(self._selector.flags)
        group_widths = [_GROUP_BITS] * len(self.codebooks)
        self._classes = _Signatures(band_widths + flag_widths + group_widths, threads)
        self._segments = _Signatures([1] * len(self._selector.conditions) + group_widths, threads)
        self._segment_of_class = np.zeros(0, np.uint32)
        self.is_single = not self.tests and not groups

    def __len__(self) -> int:
        return 1 if self.is_single else len(self._segments)

    def assign(self, batches: Sequence[pa.RecordBatch]) -> list[UInt32s]:
        """Each row's segment."""
        runs = self._threads.map(self._first_of_runs, batches)
        classes = self.classify([batch for batch, _ in runs])
        self._number_new_classes()

        def spread(at: int) -> UInt32s:
            segments, lengths = self._segment_of_class.take(classes[at]), runs[at][1]
            return segments if lengths is None else np.repeat(segments, lengths)

        return self._threads.map(spread, range(len(batches)))

    def _first_of_runs(self, batch: pa.RecordBatch) -> tuple[pa.RecordBatch, Int64s | None]:
        """One row for each run of rows of one class, and how long the runs are."""
        first = self._scan.first_selector_position
        group_positions = map(self._scan.values.index, self.codebooks)
        telling = [*group_positions, *range(first, first + self.tests)]
        if not has_runs(compared := [batch.column(at) for at in telling]):
            return batch, None
        starts = run_starts(compared)
        rows, unused = from_numpy(starts), pa.nulls(len(starts))
        columns = [
            each.take(rows) if at in telling else unused for at, each in enumerate(batch.columns)
        ]
        return pa.record_batch(columns, batch.schema.names), np.diff(starts, append=len(batch))

    def classify(self, batches: Sequence[pa.RecordBatch]) -> list[UInt32s]:
        """Each row's class."""
        groups = [self._group_codes(column, batches) for column in self.codebooks]

        def describe(at: int) -> Words:
            tests = batches[at].columns[self._scan.first_selector_position :][: self.tests]
            fields = (
                to_booleans(test) if test.type == pa.bool_() else to_numpy(test) for test in tests
            )
            group_fields = (codes[at] for codes in groups)
            return self._classes.pack(chain(fields, group_fields), len(batches[at]))

        return self._classes.encode(self._threads.map(describe, range(len(batches))))

    def passing(self, where: int) -> Mask:
        """Which segments pass the scan's n-th WHERE."""
        return self._segments.field(where) != 0 if self.tests else np.ones(len(self), np.bool_)

    def passing_any(self, wheres: Iterable[int]) -> Mask:
        return np.asarray(np.any([self.passing(where) for where in wheres], axis=0))

    def group_codes(self, column: BoundColumn) -> Int64s:
        """Each segment's code in the column's codebook; -1 for NULL."""
        position = len(self._selector.conditions) + list(self.codebooks).index(column)
        return self._segments.field(position) - 1

    def predicates(self, most: int, threads: Threads) -> tuple[int, list[tuple[str, list[int]]]]:
        """How many elementary predicates occur, and the first few with the clauses they pass."""
        if not self.tests:
            return 1, [(self._scan.wheres[0].text or "true", list(range(len(self._scan.wheres))))]
        bands, flags = self._describe_classes(0)
        passing = np.array(list(self._selector.passing(bands, flags, len(self._classes))))
        sets = _Signatures([1] * len(passing), threads)
        (numbers,) = sets.encode([sets.pack(iter(passing), passing.shape[1])])
        firsts = np.unique(numbers, return_index=True)[1]
        firsts = firsts[passing[:, firsts].any(axis=0)]
        firsts = firsts[np.lexsort([firsts, *(band[firsts] for band in bands.values())])]
        return len(firsts), [
            (
                self._selector.describe(bands, flags, np.flatnonzero(numbers == numbers[first])),
                np.flatnonzero(passing[:, first]).tolist(),
            )
            for first in firsts[:most]
        ]

    def _group_codes(self, column: BoundColumn, batches: Sequence[pa.RecordBatch]) -> list[UInt32s]:
        """One above the codebook's, so that 0 is NULL."""
        chunks = [batch.column(self._scan.values.index(column)) for batch in batches]
        return self.codebooks[column].encode_from_one(chunks)

    def _describe_classes(self, first: int) -> tuple[dict[str, Int64s], list[Mask]]:
        axes = self._selector.axes
        bands = {column: self._classes.field(at, first) for at, column in enumerate(axes)}
        return bands, [self._classes.field(at, first) != 0 for at in range(len(axes), self.tests)]

    def _number_new_classes(self) -> None:
        first = len(self._segment_of_class)
        count = len(self._classes) - first
        passing = self._selector.passing(*self._describe_classes(first), count)
        groups = [self._classes.field(self.tests + at, first) for at in range(len(self.codebooks))]
        words = self._segments.pack(chain(passing, groups), count)
        # Partitions follow the order of segments, which this makes that of groups, then of clauses.
        order = np.lexsort([*words.T[:1], *groups[::-1]])
        segments = np.empty(count, np.uint32)
        (segments[order],) = self._segments.encode([words[order]])
        self._segment_of_class = np.concatenate([self._segment_of_class, segments])
