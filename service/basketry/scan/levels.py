"""The items of LEVELS: paths such as `Food > Dairy > milk`, and which lies above which."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from basketry.db.arrays import from_numpy, from_texts, to_booleans, to_numpy
from basketry.mining.jit import Int64s, UInt32s
from basketry.mining.rows import offsets_of

# A step with > is in quotes, and part of one has an odd number of those. So this cuts rightly.
_PATH = r'(?s)^(?:(?P<above>.*) > )?(?P<step>"(?:[^"]|"")*"|[^>"]+)$'


def paths_of(steps: pa.Array) -> pa.Array:
    """From a struct of each row's steps, a list of its paths. Each is spelled only once."""
    items: list[pa.Array] = []
    codes, path_of_row, paths = [], np.zeros(len(steps), np.int64), None
    for column in steps.flatten():
        encoded = column.dictionary_encode(null_encoding="encode")
        width = len(encoded.dictionary)
        pairs, path_of_row = _numbered(path_of_row * width + to_numpy(encoded.indices))
        last = encoded.dictionary.take(from_numpy(pairs % max(width, 1)))
        written = _quoted(last)
        if paths is not None:
            above = paths.take(from_numpy(pairs // max(width, 1)))
            written = pc.binary_join_element_wise(above, written, _text(" > "))
        paths, is_item = written, to_booleans(last.is_valid())
        first = sum(map(len, items))
        codes.append(
            np.where(is_item, first + np.cumsum(is_item) - 1, -1).astype(np.int32)[path_of_row]
        )
        items.append(paths.filter(last.is_valid()))
    matrix = np.column_stack(codes)
    if matrix.min(initial=0) < 0:
        offsets, flat = offsets_of((matrix >= 0).sum(axis=1)), matrix[matrix >= 0]
    else:
        offsets, flat = np.arange(len(steps) + 1) * len(codes), matrix.ravel()
    listed = pa.DictionaryArray.from_arrays(from_numpy(flat), pa.concat_arrays(items), safe=False)
    return pa.LargeListArray.from_arrays(from_numpy(offsets), listed)


def parent_codes(paths: pa.Array, renaming: UInt32s | None, count: int) -> Int64s:
    """For each code, that of the nearest item above it, or -1."""
    above = pc.struct_field(pc.extract_regex(paths, _PATH), "above")
    parents = pc.index_in(pc.replace_substring_regex(above, "( > )+$", ""), paths, skip_nulls=True)
    has_parent = to_booleans(parents.is_valid())
    children, found = np.flatnonzero(has_parent), to_numpy(parents)[has_parent]
    codes = np.full(count, -1)
    if renaming is None:
        codes[children] = found
    else:
        codes[renaming[children]] = renaming[found]
    return codes


def last_steps(paths: pa.Array) -> pa.Array:
    """Without their quotes."""
    steps = pc.struct_field(pc.extract_regex(paths, _PATH), "step")
    return pc.replace_substring(pc.replace_substring_regex(steps, '^"|"$', ""), '""', '"')


def _numbered(keys: Int64s) -> tuple[Int64s, Int64s]:
    """The distinct keys, and each key's position among them."""
    if keys.max(initial=0) > 4 * len(keys):
        encoded = from_numpy(keys).dictionary_encode()
        return to_numpy(encoded.dictionary), to_numpy(encoded.indices).astype(np.int64)
    occurs = np.zeros(keys.max(initial=0) + 1, np.bool_)
    occurs[keys] = True
    return np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[keys]


def _quoted(steps: pa.Array) -> pa.Array:
    """A NULL step is written as nothing."""
    quote, nothing = _text('"'), _text("")
    quoted = pc.binary_join_element_wise(
        quote, pc.replace_substring(steps, '"', '""'), quote, nothing
    )
    return pc.coalesce(
        pc.if_else(pc.match_substring_regex(steps, '^$|[>"]'), quoted, steps), nothing
    )


def _text(text: str) -> pa.Scalar:
    return from_texts([text]).cast(pa.string())[0]
