"""One-hot tables: a column for each item, which says whether the row's basket holds it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from basketry.db.arrays import from_numpy, to_booleans, to_numpy
from basketry.loading.column_names import PERSON_RANK, is_id, is_measure, item_rank, key_rank
from basketry.loading.incoming import BAD_VALUE, BadInput, Reading, listed
from basketry.loading.numbers import MISSING_WORDS
from basketry.loading.sample import Column, Sample

_PRESENT = frozenset("true t yes y x ja oui si sí wahr vrai verdadero checked ✓".split())
_ABSENT = MISSING_WORDS.union("false f no n ? - nein non falsch faux falso unchecked".split())
_QUANTITY = re.compile(r"-?\d+([.,]\d+)?(e[-+]\d+)?")
_ZERO_OR_ONE = re.compile(r"[01]([.,]0+)?(e[-+]0+)?")
_LEAST_ABSENCE = 0.4  # of the cells, before numbers are taken for quantities
_LEAST_QUANTITY_COLUMNS, _LEAST_OF_A_LISTING = 3, 8


@lru_cache(4096)
def is_present(cell: str) -> bool | None:
    """None for a value that says neither."""
    word = cell.strip().lower()
    if word in _PRESENT or word in _ABSENT:
        return word in _PRESENT
    return float(word.replace(",", ".")) > 0 if _QUANTITY.fullmatch(word) else None


@lru_cache(4096)
def is_flag(cell: str) -> bool:
    word = cell.lower()
    return word in _PRESENT or word in _ABSENT or _ZERO_OR_ONE.fullmatch(word) is not None


def has_flags(column: Column) -> bool:
    return all(map(is_flag, column.counts))


def item_columns(columns: Sequence[Column], is_told: bool) -> list[Column]:
    """The longest block that says, in one manner, whether items are there.

    If the user `is_told` the layout, it reaches from the first such column to the last.
    """
    manners = [_manner(column) for column in columns]
    usual = Counter(filter(None, manners)).most_common(1)
    fitting = [
        at
        for at, (column, manner) in enumerate(zip(columns, manners, strict=True))
        if (usual and manner == usual[0][0])
        or (manner == "" and column.name)
        or (is_told and manner)
    ]
    blocks = [fitting[:1]]
    for before, at in pairwise(fitting):
        # A stray value, or an item that the first rows always hold, must not end the block.
        if is_told or at == before + 1 or (at == before + 2 and _may_be_item(columns[at - 1])):
            blocks[-1].append(at)
        else:
            blocks.append([at])
    block = max(blocks, key=lambda each: sum(bool(manners[at]) for at in each))
    found = columns[block[0] : block[-1] + 1] if block else []
    return [column for column in found if column.name or column.filled]


def _manner(column: Column) -> str | None:
    """Such as t for t/f, or 1 for numbers. Empty if it never says yes; None if it is no item's."""
    rows, are_flags = len(column.cells), has_flags(column)
    if not are_flags:
        is_index = len(column.counts) == rows and (column.at == 0 or is_id(column.name))
        is_ever_absent = column.filled < rows or any(
            is_present(cell) is False for cell, _ in column.counts.most_common(9)
        )
        if is_index or not is_ever_absent or column.is_amount or is_measure(column.name):
            return None
        meanings = [(is_present(cell), count) for cell, count in column.counts.items()]
        held, strays = (sum(n for each, n in meanings if each is wanted) for wanted in (True, None))
        if 10 * strays > rows or strays > held:
            return None
    word = next(filter(is_present, column.counts), "").lower()
    if not column.name and word.isalpha() and not column.is_typed:
        return None  # baskets of letters
    return "1" if word[:1].isdigit() else word


def _may_be_item(column: Column) -> bool:
    small = (
        n for cell, n in column.counts.items() if is_flag(cell) or re.fullmatch(r"\d\d?", cell)
    )
    return 2 * sum(small) > column.filled and not is_measure(column.name)


def is_matrix(items: Sequence[Column], sample: Sample) -> bool:
    """Whether these make up the table, and are not just some flags or amounts in it."""
    places = {column.at for column in items}
    others = [
        column
        for column in sample.columns
        if column.at not in places and column.filled and not column.is_unique
        if not column.is_temporal
    ]
    filled = [column for column in items if column.filled]
    if all(map(has_flags, items)):
        return len(filled) > 1 and len(items) > len(others)
    # Counts also describe customers and products, and would be lost. So they must outweigh more.
    used = [
        n for each in items if (n := sum(n for cell, n in each.counts.items() if is_present(cell)))
    ]
    beside = [each for each in sample.columns if each.at not in places and not each.is_temporal]
    is_listing = beside and (key_rank(beside[0].name) == PERSON_RANK or item_rank(beside[0].name))
    least = _LEAST_OF_A_LISTING if is_listing else max(_LEAST_QUANTITY_COLUMNS, 2 * len(beside) - 1)
    return len(used) >= least and sum(used) <= (1 - _LEAST_ABSENCE) * len(used) * len(sample.rows)


def presence_in(
    columns: Sequence[pa.Array], names: Sequence[str]
) -> tuple[NDArray[np.bool_], set[str]]:
    """A row for each column, and the names of those that hold quantities."""
    present, counting = np.empty((len(columns), len(columns[0])), np.bool_), set()
    for at, (column, name) in enumerate(zip(columns, names, strict=True)):
        if pa.types.is_boolean(column.type) and not column.null_count:
            present[at] = to_booleans(column)
            continue
        plain = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
        encoded = plain.dictionary_encode(null_encoding="encode")
        cells = ["" if value is None else str(value) for value in encoded.dictionary.to_pylist()]
        meanings = list(map(is_present, cells))
        if None in meanings:
            complaint = (
                f"Column {name} of a one-hot table (or use --layout table, or --keep for this "
                "column) must be true, false or a quantity"
            )
            raise BadInput(BAD_VALUE.join([complaint, name, cells[meanings.index(None)]]))
        if not all(is_flag(cell.strip()) for cell in cells):
            counting.add(name)
        present[at] = np.array(meanings, np.bool_)[to_numpy(encoded.indices)]
    return present, counting


def note_quantities(names: Sequence[str], reading: Reading) -> None:
    if names and reading.options.layout is None:
        reading.notices.append(
            f"In {listed(names)}, a number above zero was taken to mean that the basket holds that "
            "item. --layout table keeps all numbers, and --keep COLUMN those of one column."
        )


def item_lists(rows: NDArray[Any], items: NDArray[Any], count: int) -> pa.Array:
    """`count` lists of column numbers, from the places of the cells that are present."""
    order = np.argsort(rows, kind="stable")
    offsets = np.concatenate([[0], np.cumsum(np.bincount(rows, minlength=count))])
    return pa.LargeListArray.from_arrays(
        from_numpy(offsets), from_numpy(items[order].astype(np.int32))
    )


def dense_item_lists(present: NDArray[np.bool_]) -> pa.Array:
    """`present` has a row for each basket. It is read in the order in which it lies in memory."""
    if present.flags.c_contiguous:
        rows, items = np.divmod(np.flatnonzero(present), present.shape[1])
    else:
        items, rows = np.divmod(np.flatnonzero(present.T), present.shape[0])
    return item_lists(rows, items, len(present))


def named_lists(lists: Iterable[pa.Array], names: pa.Array) -> pa.Table:
    chunks = [
        pa.LargeListArray.from_arrays(
            each.offsets, pa.DictionaryArray.from_arrays(each.values, names)
        )
        for each in lists
    ]
    return pa.Table.from_arrays([pa.chunked_array(chunks)], ["items"])
