"""Writes a spreadsheet's sheet out as CSV, so that it is read like any other table."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from basketry.loading.files import SourceFile
from basketry.loading.incoming import BadInput, Reading


def as_csv(source: SourceFile, reading: Reading) -> SourceFile:
    path = reading.scratch_path()
    try:
        with source.path.open("rb") as stream, path.open("w", encoding="utf-8", newline="") as out:
            has_merges = b"opendocument" not in stream.read(100)  # those of ods cannot be read
            stream.seek(0)
            book = CalamineWorkbook.from_filelike(stream)
            name = _choose_sheet(book, source.name, reading.options.sheet)
            sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges)
            writer = csv.writer(out)
            for row in _rows(sheet, has_merges):
                reading.check_interrupt()
                writer.writerow(map(_spell, row))
    except BaseException as error:
        # A date far out of range makes the reader panic, with a class that cannot be imported.
        is_bad = isinstance(error, CalamineError | OverflowError)
        if not is_bad and type(error).__name__ != "PanicException":
            raise
        raise BadInput(
            f"{source.name} cannot be read as a spreadsheet: {error}.",
            hint="If it is a zip archive, unpack it first.",
        ) from None
    return replace(source, name=f"{source.name} (sheet {name})", path=path)


def _rows(sheet: CalamineSheet, has_merges: bool) -> Iterator[list[Any]]:
    """A cell that is merged down a column, as an order's id often is, counts in each row."""
    if not sheet.start:
        return
    merges = defaultdict(list)
    for (top, left), (bottom, right) in (has_merges and sheet.merged_cell_ranges) or ():
        if left == right and left >= sheet.start[1]:
            merges[top].append((left - sheet.start[1], bottom))
    carried: list[tuple[int, int, Any]] = []
    for number, row in enumerate(sheet.iter_rows()):
        carried = [merge for merge in carried if merge[1] >= number]
        carried += [(at, end, row[at]) for at, end in merges.get(number, ()) if at < len(row)]
        for at, _, value in carried:
            row[at] = value
        yield row


def _choose_sheet(book: CalamineWorkbook, label: str, wanted: str | int | None) -> str:
    visible = [
        sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible
    ]
    if wanted is not None:
        choices = [name for name in book.sheet_names if name.lower() == str(wanted).lower()]
    elif len(choices := visible) > 1:
        choices = [
            name for name in visible if book.get_sheet_by_name(name, load_merged_cells=False).start
        ] or visible[:1]
    if len(choices) != 1:
        problem = "has several sheets with data" if choices else f"has no sheet {wanted}"
        raise BadInput(
            f"{label} {problem}.", hint=f"Choose with --sheet from: {', '.join(book.sheet_names)}."
        )
    return choices[0]


def _spell(cell: object) -> object:
    """A spreadsheet holds every number as a float."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    return cell
