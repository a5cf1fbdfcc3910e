"""Reads the cells of CSV tables as text.

DuckDB reads a clean file where it lies. Any other is first written out again, row by row, which
also finds the line of a bad row.
"""

import csv
import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from basketry.loading.clues import TOTAL
from basketry.loading.files import MAX_LINE_BYTES
from basketry.loading.head import Head
from basketry.loading.incoming import BadInput, Reading
from basketry.loading.layout import Shape
from basketry.sqltext import literal_path, quote_text

_FIGURE = re.compile(r"[-\d., ]+")
_MOST_FOOTER_ROWS = 5


def is_plain(head: Head, shape: Shape) -> bool:
    return (
        shape.first_line == 1 + (shape.names is not None)
        and not head.trims_starts
        and head.delimiter.isascii()
    )


def read_csv_sql(path: Path, width: int, delimiter: str, has_header: bool, quote: str = '"') -> str:
    columns = ", ".join(f"c{at}: 'VARCHAR'" for at in range(width))
    return (
        f"read_csv({literal_path(path)}, auto_detect = false, columns = {{{columns}}}, "
        f"delim = {quote_text(delimiter)}, quote = '{quote}', escape = '{quote}', "
        f"header = {has_header}, "
        "strict_mode = true, hive_partitioning = false, compression = 'none', "
        f"max_line_size = {MAX_LINE_BYTES}, "
        f"buffer_size = {2 * MAX_LINE_BYTES})"
    )


def cells_sql(head: Head, shape: Shape, rewrite: bool, reading: Reading) -> str:
    """The columns c0, c1, ..., without empty rows, repeated headers, or rows of totals."""
    if rewrite or not is_plain(head, shape):
        rows = read_csv_sql(_rewritten(head, shape, reading), shape.width, ",", False)
    else:
        rows = read_csv_sql(head.source.path, shape.width, head.delimiter, shape.names is not None)
    filled = " OR ".join(f"c{at} IS NOT NULL AND trim(c{at}) <> ''" for at in range(shape.width))
    conditions = [f"CASE WHEN c0[1] > ' ' THEN true ELSE {filled} END"]
    totals, footers = _totals(head, shape)
    for cells in [*footers, *([shape.names] if shape.names and shape.width > 1 else [])]:
        differs = (
            f"coalesce(trim(c{at}), '') <> {quote_text(cell)}" for at, cell in enumerate(cells)
        )
        quick = f"NOT contains(c0, {quote_text(cells[0])})"
        conditions.append(f"CASE WHEN {quick} THEN true ELSE {' OR '.join(differs)} END")
    for patterns in totals:
        matches = (
            f"regexp_full_match(coalesce(trim(c{at}), ''), '{pattern}', 'i')"
            for at, pattern in enumerate(patterns)
        )
        conditions.append(f"NOT ({' AND '.join(matches)})")
    notice = f"Rows of totals in {head.source.name} were left out."
    if totals and notice not in reading.notices:
        reading.notices.append(notice)
    return f"FROM {rows} WHERE {' AND '.join(conditions)}"


def data_rows(head: Head, shape: Shape, reading: Reading) -> Iterator[tuple[int, list[str]]]:
    reading.progress.begin(f"Tidying {head.source.name}")
    for line, fields in head.source.rows(head.delimiter, head.trims_starts):
        if line >= shape.first_line and any(map(str.strip, fields)):
            if not line % 4096:
                reading.check_interrupt()
            yield line, fields


def _rewritten(head: Head, shape: Shape, reading: Reading) -> Path:
    path, width = reading.scratch_path(), shape.width
    named = len(shape.names) if shape.names else width  # a header may end in spare separators
    with path.open("w", encoding="utf-8", newline="") as out:
        writer = csv.writer(out)
        for line, fields in data_rows(head, shape, reading):
            if len(fields) != width:
                if len(fields) < named or any(map(str.strip, fields[width:])):
                    raise BadInput(
                        f"{head.source.name}, line {line}: {len(fields)} fields, "
                        f"where the table has {named}.",
                        hint=(
                            "Mend the row; or, for a file with a basket on each line, "
                            "use --layout baskets."
                        ),
                    )
                fields = (fields + [""] * width)[:width]
            writer.writerow(fields)
    return path


def _totals(head: Head, shape: Shape) -> tuple[set[tuple[str, ...]], list[list[str]]]:
    """For each kind of row of totals, its cells' patterns; and the notes below the last one."""
    with head.source.path.open("rb") as stream:
        stream.seek(max(0, head.source.path.stat().st_size - 8192))
        lines = stream.read().decode(errors="ignore").splitlines()
    filled = [line for line in lines if line.strip(f"{head.delimiter} ")][-_MOST_FOOTER_ROWS:]
    tail = [_padded(next(csv.reader([line], delimiter=head.delimiter)), shape) for line in filled]
    notes = list(takewhile(lambda row: _is_note(row) and not _is_total(row), reversed(tail)))
    sample = [_padded(row, shape) for row in shape.sample]
    ordinary = [row for row in sample if not _is_total(row) and row not in notes]
    usual_blanks = max((row.count("") for row in ordinary), default=0)
    starts_with_number = all(row[0].isdigit() for row in ordinary[:20])
    totals = [
        row
        for row in sample + tail
        if _is_total(row) and (row.count("") > usual_blanks or starts_with_number)
    ]
    patterns = {
        tuple(cell and (TOTAL if TOTAL.fullmatch(cell) else _FIGURE).pattern for cell in row)
        for row in totals
    }
    ends_in_totals = len(notes) < len(tail) and tail[-1 - len(notes)] in totals
    return patterns, notes if ends_in_totals else []


def _padded(cells: list[str], shape: Shape) -> list[str]:
    return ([cell.strip() for cell in cells] + [""] * shape.width)[: shape.width]


def _is_note(row: list[str]) -> bool:
    return len(row) > 1 and not any(row[1:]) and " " in row[0]


def _is_total(row: list[str]) -> bool:
    label, *figures = [cell for cell in row if cell] or [""]
    return TOTAL.fullmatch(label) is not None and all(map(_FIGURE.fullmatch, figures))
