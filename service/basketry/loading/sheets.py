"""Writes a spreadsheet's sheet out as CSV, so that it is read like any other table."""

import csv
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetVisibleEnum,
)
from xlsxwriter.utility import xl_rowcol_to_cell

from basketry.loading.files import SourceFile
from basketry.loading.incoming import BadInput, Reading, listed

# Calamine shows such a cell as an empty one. A formula that gives empty text has the type "str".
_FORMULA_WITHOUT_VALUE = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)
_TRIED_ROWS = 200


def as_csv(source: SourceFile, reading: Reading) -> SourceFile:
    path, errors = reading.scratch_path(), []
    try:
        with (
            ThreadPoolExecutor(1) as beside,
            source.path.open("rb") as stream,
            path.open("w", encoding="utf-8", newline="") as out,
        ):
            has_merges = b"opendocument" not in stream.read(100)  # those of ods cannot be read
            stream.seek(0)
            book = CalamineWorkbook.from_filelike(stream)
            name = _choose_sheet(book, source.name, reading)
            formulas = beside.submit(_formulas_without_values, source, name)
            sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges)
            writer, (_, left) = csv.writer(out), sheet.start or (0, 0)
            for number, row in enumerate(_rows(sheet, has_merges)):
                reading.check_interrupt()
                for at, cell in enumerate(row):
                    if type(cell) is float and cell.is_integer() and abs(cell) < 2**53:
                        row[at] = int(cell)  # a spreadsheet holds every number as a float
                    elif type(cell) is CellError:
                        errors.append((number, left + at, cell.value))
                        row[at] = ""
                writer.writerow(row)
    except BaseException as error:
        # A date far out of range makes the reader panic, with a class that cannot be imported.
        is_bad = isinstance(error, CalamineError | OverflowError)
        if not is_bad and type(error).__name__ != "PanicException":
            raise
        raise BadInput(f"{source.name} cannot be read as a spreadsheet: {error}.") from None
    label = f"{source.name} (sheet {name})"
    if errors:
        reading.notices.append(
            f"{len(errors):,} of the cells in {label} held an error and became NULL, such as "
            f"{errors[0][2]} in {xl_rowcol_to_cell(*errors[0][:2])}."
        )
    if cells := formulas.result():
        reading.notices.append(
            f"{len(cells):,} of the cells in {label} held a formula without a stored value and "
            f"became NULL, such as {cells[0].decode()}. "
            "Saving it in a spreadsheet program stores them."
        )
    return replace(source, name=label, path=path)


def _rows(sheet: CalamineSheet, has_merges: bool) -> Iterator[list[Any]]:
    """A cell that is merged down, as an order's id often is, counts in each row."""
    if not sheet.start:
        return
    merges = defaultdict(list)
    for (top, left), (bottom, _) in (has_merges and sheet.merged_cell_ranges) or ():
        if left >= sheet.start[1]:
            merges[top].append((left - sheet.start[1], bottom))
    carried: list[tuple[int, int, Any]] = []
    rows: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
    for number, row in enumerate(rows):
        carried = [merge for merge in carried if merge[1] >= number]
        carried += [(at, end, row[at]) for at, end in merges.get(number, ()) if at < len(row)]
        for at, _, value in carried:
            row[at] = value
        yield row


def _formulas_without_values(source: SourceFile, sheet: str) -> list[bytes]:
    """Programs that write workbooks often leave the calculating to whoever opens them."""
    try:
        with zipfile.ZipFile(source.path) as book:
            sheets = ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet")
            links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
            ids = next(each.attrib.values() for each in sheets if each.get("name") == sheet)
            target = next(each.attrib["Target"] for each in links if each.get("Id") in [*ids][2:])
            content = book.read(target[1:] if target.startswith("/") else f"xl/{target}")
    except KeyError, StopIteration, zipfile.BadZipFile:  # another format than xlsx
        return []
    return _FORMULA_WITHOUT_VALUE.findall(content) if b"<f" in content else []


def _choose_sheet(book: CalamineWorkbook, label: str, reading: Reading) -> str:
    wanted = reading.options.sheet
    visible = [
        sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible
    ]
    if wanted is not None:
        choices = [name for name in book.sheet_names if name.lower() == str(wanted).lower()]
    elif len(choices := visible) > 1:
        starts = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=_TRIED_ROWS)
            for name in visible
        }
        filled = [name for name, rows in starts.items() if rows]
        choices = [name for name in filled if not _is_prose(starts[name])] or filled or visible[:1]
        if len(choices) == 1 and (notes := [name for name in filled if name not in choices]):
            reading.notices.append(
                f"Sheet {choices[0]} of {label} was loaded, and not {listed(notes)}. "
                "--sheet chooses another."
            )
    if len(choices) != 1:
        problem = "has several sheets with data" if choices else f"has no sheet {wanted}"
        raise BadInput(
            f"{label} {problem}.", hint=f"Choose with --sheet from: {', '.join(book.sheet_names)}."
        )
    return choices[0]


def _is_prose(rows: list[list[Any]]) -> bool:
    """In a read-me no value recurs much, and no column holds only numbers or dates."""
    cells = [cell for row in rows for cell in row if cell != ""]
    columns = ([cell for cell in column if cell != ""] for column in zip(*rows[1:], strict=True))
    filled = sum(any(cell != "" for cell in row) for row in rows[1:])
    has_figures = any(
        sum(not isinstance(cell, str) for cell in column) >= max(1, 0.8 * filled)
        for column in columns
    )
    return not has_figures and len(set(cells)) > 0.8 * len(cells)
