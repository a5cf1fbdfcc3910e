"""Writes a spreadsheet's sheet out as CSV, so that it is read like any other table."""

import csv
from dataclasses import replace

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from basketry.loading.files import SourceFile
from basketry.loading.incoming import BadInput, Reading


def as_csv(source: SourceFile, reading: Reading) -> SourceFile:
    path = reading.scratch_path()
    try:
        with source.path.open("rb") as stream, path.open("w", encoding="utf-8", newline="") as out:
            book = CalamineWorkbook.from_filelike(stream)
            name = _choose_sheet(book, source.name, reading.options.sheet)
            sheet, writer = book.get_sheet_by_name(name, load_merged_cells=False), csv.writer(out)
            for row in sheet.iter_rows() if sheet.start else ():
                reading.check_interrupt()
                writer.writerow(map(_spell, row))
    except CalamineError as error:
        raise BadInput(f"{source.name} cannot be read as a spreadsheet: {error}.") from None
    return replace(source, name=f"{source.name} (sheet {name})", path=path)


def _choose_sheet(book: CalamineWorkbook, label: str, wanted: str | None) -> str:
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
    return (
        int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell
    )
