"""A column of items in Arrow: one item or a list of them in each row, as values or as codes."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basketry.db.arrays import from_numpy, from_texts, to_booleans, to_numpy
from basketry.mining.baskets import Block
from basketry.mining.jit import Int64s
from basketry.mining.memory import allocate
from basketry.mining.rows import offsets_of
from basketry.planning.bound_query import BoundColumn
from basketry.scan.codebook import Codebook
from basketry.scan.levels import paths_of


def flatten(column: pa.Array) -> tuple[Int64s, pa.Array]:
    """Each row's range among the items, and the items without NULLs."""
    if not pa.types.is_nested(column.type):
        if not column.null_count:
            return _one_each(len(column)), column
        return offsets_of(to_booleans(column.is_valid())), column.drop_null()
    items = column.flatten()
    if pa.types.is_large_list(column.type) and len(column) and not column.null_count:
        offsets = to_numpy(column.offsets)
        offsets = offsets - offsets[0] if offsets[0] else offsets
    else:
        lengths = to_numpy(pc.list_value_length(column))
        if column.null_count:
            lengths = lengths * to_booleans(column.is_valid())
        offsets = offsets_of(lengths)
    if items.null_count:
        valid_before, items = flatten(items)
        offsets = valid_before[offsets]
    return offsets, items


@lru_cache(maxsize=2)
def _one_each(rows: int) -> Int64s:
    """Most batches of a scan have one length, and share these offsets."""
    return np.arange(rows + 1)


def as_lists(offsets: Int64s, items: pa.Array) -> pa.Array:
    return pa.LargeListArray.from_arrays(from_numpy(offsets), items)


def with_items_listed(columns: Sequence[BoundColumn], batch: pa.RecordBatch) -> pa.RecordBatch:
    """Of its first columns, each struct becomes lists: of the flags that are true, or of paths."""
    for at, column in enumerate(columns):
        if column.is_struct and pa.types.is_struct((struct := batch.column(at)).type):
            names = from_texts(column.flags).cast(pa.string())
            lists = paths_of(struct) if column.is_paths else _listed(struct, names)
            batch = batch.set_column(at, batch.schema.names[at], lists)
    return batch


def _listed(flags: pa.Array, names: pa.Array) -> pa.Array:
    rows = [to_numpy(pc.indices_nonzero(each)).view(np.int64) for each in flags.flatten()]
    offsets = offsets_of(np.bincount(np.concatenate(rows), minlength=len(flags)))
    codes, ends = allocate(offsets[-1], np.int32), offsets[:-1].copy()
    for code, holding in enumerate(rows):
        codes[ends[holding]] = code
        ends[holding] += 1
    return as_lists(offsets, pa.DictionaryArray.from_arrays(from_numpy(codes), names, safe=False))


def as_blocks(chunks: Sequence[pa.Array], codebook: Codebook) -> list[Block]:
    offsets, items = zip(*map(flatten, chunks), strict=True)
    return list(map(Block, offsets, codebook.encode_items(items), strict=True))


def with_codes(chunks: Sequence[pa.Array], codebook: Codebook) -> list[pa.Array]:
    """The same rows, with codes in place of their values."""
    if pa.types.is_nested(chunks[0].type):
        return [
            as_lists(rows.offsets, from_numpy(rows.codes)) for rows in as_blocks(chunks, codebook)
        ]
    codes = codebook.encode_items([chunk.drop_null() for chunk in chunks])
    return [
        pc.replace_with_mask(pa.nulls(len(chunk), pa.uint32()), chunk.is_valid(), coded)
        if chunk.null_count  # such a line still makes a basket
        else coded
        for chunk, coded in zip(chunks, map(from_numpy, codes), strict=True)
    ]
