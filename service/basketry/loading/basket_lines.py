"""Reads files with a basket on each line: ragged or padded CSV, lists, FIMI and SPMF."""

import re
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

from basketry.loading.head import FIMI, LISTS, Head
from basketry.loading.incoming import BadInput, Reading, complain
from basketry.loading.layout import Shape
from basketry.loading.list_text import listed_items, trimmed_items
from basketry.loading.text_tables import data_rows, is_plain, read_csv_sql
from basketry.sqltext import literal_path, quote_text

_NEVER, _ITEM_END, _LINE_BREAK = "\x1d", "\x1f", "\x1e"  # control characters, which text has not
_NAMED_ITEM = re.compile(r"@ITEM=(\d+)=(.*)")


class BasketLines(NamedTuple):
    lines: str  # a query for the column c0
    items: str  # an expression over it: a list of trimmed text


def numbered_baskets(files: list[BasketLines], reading: Reading) -> str:
    """The columns `number` and `items`.

    Numbering rows as they stream by would keep DuckDB to one thread. Parquet's come numbered.
    """
    selects, before = [], 0
    for lines, items in files:
        path = reading.scratch_path()
        copy = (
            f"COPY ({lines}) TO {quote_text(str(path))} (FORMAT parquet, COMPRESSION uncompressed, "
            "DICTIONARY_SIZE_LIMIT 0)"
        )
        (count,) = reading.row(copy)
        rows = (
            f"read_parquet({literal_path(path)}, file_row_number = true, hive_partitioning = false)"
        )
        selects.append(
            f"(SELECT {before + 1} + file_row_number AS number, {items} AS items FROM {rows})"
        )
        before += count
    return f"FROM ({' UNION ALL '.join(selects)})"


def basket_lines(head: Head, shape: Shape, rewrite: bool, reading: Reading) -> BasketLines:
    if not head.rows:
        return {FIMI: _fimi_lines, LISTS: _list_lines}[head.delimiter](head, rewrite, reading)
    path, delimiter = head.source.path, head.delimiter
    has_header, line = shape.names is not None, "c0"
    if rewrite or head.source.has_quotes or not is_plain(head, shape):
        path, delimiter, has_header = _rewritten(head, shape, reading), _ITEM_END, False
        line = f"replace(c0, '{_LINE_BREAK}', chr(10))"
    mark, code = quote_text(delimiter), rf"\x{{{ord(delimiter):x}}}"
    cells = f"string_split({line}, {mark})"
    if (at := shape.id_column) is not None:
        cells = f"list_concat({cells}[:{at}], {cells}[{at + 2}:])" if at else f"{cells}[2:]"
    is_untidy = f"regexp_matches(c0, '(^|{code})[\\s\u00a0{code}]|[\\s\u00a0{code}]($|{code})')"
    return BasketLines(
        f"FROM {read_csv_sql(path, 1, _NEVER, has_header, '')} "
        f"WHERE regexp_matches(c0, '[^\\s{code}]')",
        f"CASE WHEN {is_untidy} THEN {trimmed_items(cells)} ELSE {cells} END",
    )


def with_number_items(select: str, reading: Reading) -> str:
    """Items that are all plain whole numbers become integers."""
    if reading.target_types.get("items") == "VARCHAR[]":
        return select
    plain = "coalesce(TRY_CAST(item AS BIGINT)::VARCHAR = item, false)"
    facts = (
        f"SELECT bool_and({plain}), max(abs(TRY_CAST(item AS HUGEINT))) "
        f"FROM (SELECT unnest(items) AS item FROM {{}})"
    )
    if not reading.row(facts.replace("{}", f"({select} LIMIT 2048)"))[0]:
        return select
    are_numbers, largest = reading.row(facts.replace("{}", f"({select})"))
    kind = "INTEGER" if are_numbers and largest < 2**31 else "BIGINT"
    return f"SELECT number, items::{kind}[] AS items FROM ({select})" if are_numbers else select


def _rewritten(head: Head, shape: Shape, reading: Reading) -> Path:
    path = reading.scratch_path()
    with path.open("w", encoding="utf-8", newline="") as out:
        for line, fields in data_rows(head, shape, reading):
            text = _ITEM_END.join(fields)
            if text.count(_ITEM_END) >= len(fields) or _NEVER in text or _LINE_BREAK in text:
                raise BadInput(
                    f"{head.source.name}, line {line}: an item holds a control character."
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
    with head.source.path.open(encoding="utf-8") as text:
        preamble = takewhile(lambda line: not line.strip()[:1].isdigit(), text)
        names = {match[1]: match[2] for line in preamble if (match := _NAMED_ITEM.match(line))}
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
