"""Reads the cells of CSV tables as text.

DuckDB reads a clean file where it lies. Any other is first written out again, row by row, which
also finds the line of a bad row.
"""

import csv
from pathlib import Path

from basketry.loading.files import MAX_LINE_BYTES
from basketry.loading.incoming import BadInput, Reading
from basketry.loading.shape import Shape
from basketry.sqltext import literal_path, quote_text


def is_plain(shape: Shape) -> bool:
    head = shape.head
    is_tidy = not head.trims_starts and head.delimiter.isascii() and not head.is_printed
    return (
        is_tidy and not shape.left_out and shape.first_line == 1 + (shape.sample.names is not None)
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


def cells_sql(shape: Shape, rewrite: bool, reading: Reading) -> str:
    """The columns c0, c1, ..., without empty rows, repeated headers, or rows of totals."""
    head, names = shape.head, shape.sample.names
    if rewrite or not is_plain(shape):
        rows = read_csv_sql(_rewritten(shape, reading), shape.width, ",", False)
    else:
        rows = read_csv_sql(head.source.path, shape.width, head.delimiter, names is not None)
    text = f"concat({', '.join(f'c{at}' for at in range(shape.width))})"
    conditions = [f"CASE WHEN c0[1] > ' ' THEN true ELSE trim({text}) <> '' END"]
    if names and shape.width > 1:
        cells = ", ".join(f"c{at}" for at in range(len(names)))
        trimmed = f"list_transform([{cells}], lambda cell: coalesce(trim(cell), ''))"
        differs = f"array_to_string({trimmed}, chr(31)) <> {quote_text(chr(31).join(names))}"
        conditions.append(
            f"CASE WHEN NOT contains(c0, {quote_text(names[0])}) OR {bool(not names[0])} AND "
            f"c0[1] > ' ' THEN true ELSE {differs} END"
        )
    return f"FROM {rows} WHERE {' AND '.join(conditions)}"


def _rewritten(shape: Shape, reading: Reading) -> Path:
    path, width = reading.scratch_path(), shape.width
    named = len(shape.sample.names or ()) or width  # a header may end in spare separators
    with path.open("w", encoding="utf-8", newline="") as out:
        writer = csv.writer(out)
        for line, fields in shape.data_rows(reading):
            if len(fields) != width:
                if len(fields) < named or any(map(str.strip, fields[width:])):
                    raise BadInput(
                        f"{shape.sample.source}, line {line}: {len(fields)} fields, "
                        f"where the table has {named}.",
                        hint=(
                            "Mend the row, or leave out the last N with --footer N. "
                            "For a basket on each line, use --layout baskets."
                        ),
                    )
                fields = (fields + [""] * width)[:width]
            writer.writerow(fields)
    return path
