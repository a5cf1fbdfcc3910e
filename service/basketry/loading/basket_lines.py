"""Reads files with a basket on each line: ragged or padded CSV, lists, FIMI and SPMF."""

import re
from itertools import islice
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import NamedTuple

from basketry.loading.cell_lists import listed_items, trimmed_items
from basketry.loading.head import FIMI, LISTS, Head
from basketry.loading.incoming import BadInput, Reading, complain
from basketry.loading.shape import Shape
from basketry.loading.text_tables import is_plain, read_csv_sql
from basketry.sqltext import literal_path, quote_text

_NEVER, _ITEM_END, _LINE_BREAK = "\x1d", "\x1f", "\x1e"  # control characters, which text has not
_NAMED_ITEM = re.compile(rb"@ITEM=(\d+)=([^\r\n]*)")


class BasketLines(NamedTuple):
    lines: str  # a query for the column c0
    items: str  # an expression over it: a list of trimmed text
    others: tuple[str, ...] = ()  # expressions for the cells that are kept beside the items


def numbered_baskets(files: list[BasketLines], reading: Reading) -> str:
    """The columns `number`, `items`, and o0, o1, ... for the other cells.

    Numbering rows as they stream by would keep DuckDB to one thread. Parquet's come numbered.
    """
    selects, before = [], 0
    for lines, items, others in files:
        path = reading.scratch_path()
        copy = (
            f"COPY ({lines}) TO {quote_text(str(path))} (FORMAT parquet, COMPRESSION uncompressed, "
            "DICTIONARY_SIZE_LIMIT 0)"
        )
        (count,) = reading.row(copy)
        rows = (
            f"read_parquet({literal_path(path)}, file_row_number = true, hive_partitioning = false)"
        )
        kept = "".join(f", {cell} AS o{at}" for at, cell in enumerate(others))
        number = f"{before + 1} + file_row_number AS number"
        selects.append(f"(SELECT {number}, {items} AS items{kept} FROM {rows})")
        before += count
    return f"FROM ({' UNION ALL '.join(selects)})"


def basket_lines(shape: Shape, rewrite: bool, reading: Reading) -> BasketLines:
    head, roles = shape.head, shape.roles
    if not head.rows:
        return {FIMI: _fimi_lines, LISTS: _list_lines}[head.delimiter](head, rewrite, reading)
    path, delimiter = head.source.path, head.delimiter
    has_header, line = shape.sample.names is not None, "c0"
    if rewrite or head.source.has_quotes or not is_plain(shape) or len(delimiter) > 1:
        path, delimiter, has_header = _rewritten(shape, reading), _ITEM_END, False
        line = f"replace(c0, '{_LINE_BREAK}', chr(10))"
    mark, code = quote_text(delimiter), rf"\x{{{ord(delimiter):x}}}"
    cells = slots = f"string_split({line}, {mark})"
    if places := sorted(roles.kept + roles.left_out):
        numbers = [at + 1 for at in places]
        slots = f"list_filter({cells}, lambda item, place: place NOT IN {numbers})"
        slots = f"{cells}[{len(places) + 1}:]" if numbers[-1] == len(places) else slots
    is_untidy = f"regexp_matches(c0, '(^|{code})[\\s\u00a0{code}]|[\\s\u00a0{code}]($|{code})')"
    items = f"CASE WHEN {is_untidy} THEN {trimmed_items(slots)} ELSE {slots} END"
    if roles.padding:
        items = f"list_filter({items}, lambda item: item <> {quote_text(roles.padding)})"
    if _has_floats(shape):
        items = rf"list_transform({items}, lambda item: regexp_replace(item, '^(\d+)\.0$', '\1'))"
    conditions = [f"regexp_matches(c0, '[^\\s{code}]')"]
    if names := shape.sample.names:  # as where files were joined
        conditions.append(f"rtrim(c0, {mark}) <> {quote_text(delimiter.join(names))}")
    return BasketLines(
        f"FROM {read_csv_sql(path, 1, _NEVER, has_header, '')} WHERE {' AND '.join(conditions)}",
        items,
        tuple(f"nullif({cells}[{at + 1}], '')" for at in roles.kept),
    )


def _has_floats(shape: Shape) -> bool:
    """pandas writes the numbers of a column with gaps as 102.0, which is still item 102."""
    columns = shape.sample.columns
    return any(
        any(cell.endswith(".0") for cell in column.counts)
        and all(
            re.fullmatch(r"\d+\.0", cell) or cell == shape.roles.padding for cell in column.counts
        )
        for column in map(columns.__getitem__, shape.roles.items(len(columns)))
    )


def _rewritten(shape: Shape, reading: Reading) -> Path:
    path = reading.scratch_path()
    with path.open("w", encoding="utf-8", newline="") as out:
        for line, fields in shape.data_rows(reading):
            text = _ITEM_END.join(fields)
            if text.count(_ITEM_END) >= len(fields) or _NEVER in text or _LINE_BREAK in text:
                raise BadInput(
                    f"{shape.sample.source}, line {line}: an item holds a control character."
                )
            if "\n" in text or "\r" in text:
                text = re.sub(r"\r\n?|\n", _LINE_BREAK, _ITEM_END.join(map(str.strip, fields)))
            out.write(text + "\n")
    return path


def _whole_lines(head: Head, rewrite: bool, reading: Reading) -> str:
    path = head.source.path
    if rewrite or reading.options.skip:  # for its line ends
        path = reading.scratch_path()
        with (
            head.source.path.open(encoding="utf-8") as text,
            path.open("w", encoding="utf-8") as out,
        ):
            out.writelines(islice(text, reading.options.skip, None))
    return read_csv_sql(path, 1, _NEVER, False, "")


def _list_lines(head: Head, rewrite: bool, reading: Reading) -> BasketLines:
    complaint = "Expected a list in brackets (--skip leaves out lines above the first)"
    return BasketLines(
        f"FROM {_whole_lines(head, rewrite, reading)} WHERE trim(c0) <> ''",
        listed_items("trim(c0)", complaint, ""),
    )


def _fimi_lines(head: Head, rewrite: bool, reading: Reading) -> BasketLines:
    with (
        head.source.path.open("rb") as stream,
        mmap(stream.fileno(), 0, access=ACCESS_READ) as text,
    ):
        found = _NAMED_ITEM.findall(text) if text.find(b"@") >= 0 else []
    names = {code.decode(): name.decode() for code, name in found}
    complaint = complain(
        "Expected item numbers parted by spaces (sequences and utilities cannot be mined)", "", "c0"
    )
    line = (
        r"CASE WHEN regexp_full_match(c0, '[\d \t]*') THEN replace(c0, chr(9), ' ') "
        rf"ELSE {complaint} END"
    )
    items = f"list_filter(string_split({line}, ' '), lambda item: item <> '')"
    if str(reading.options.id_column) == "1":
        items += "[2:]"
    if names:
        pairs = ", ".join(f"'{code}': {quote_text(name.strip())}" for code, name in names.items())
        items = f"list_transform({items}, lambda item: coalesce(MAP {{{pairs}}}[item], item))"
    rows = _whole_lines(head, rewrite, reading)
    return BasketLines(rf"FROM {rows} WHERE NOT regexp_matches(c0, '^\s*([@#%]|$)')", items)
