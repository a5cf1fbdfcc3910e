"""Writes a result to a file, in the format of its extension."""

import datetime
import math
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

lazy import xlsxwriter
lazy from xlsxwriter.exceptions import FileCreateError

from basketry.cli.formats import named_columns, write_result
from basketry.errors import Error, InvalidValue, LimitExceeded
from basketry.result import Result
from basketry.showing.cells import spell_items

_FORMATS = {
    ".csv": "csv",
    ".json": "json",
    ".md": "markdown",
    ".txt": "table",
    ".parquet": "parquet",
    ".xlsx": "xlsx",
}
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_575, 16_384, 32_767


def format_of(path: Path) -> str:
    """Also checks the folder, so that no time goes into a result that cannot be kept."""
    if path.suffix.lower() not in _FORMATS:
        raise InvalidValue(
            f"{path} has no known extension.", hint=f"Use one of {', '.join(_FORMATS)}."
        )
    if not os.access(path.parent, os.W_OK):
        raise Error(f"Cannot write in the folder {path.parent}.", sqlstate="58030")
    return _FORMATS[path.suffix.lower()]


def export(result: Result, path: Path) -> None:
    """The file appears whole, or stays as it was."""
    kind = format_of(path)
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".basketry-") as folder:
            draft = Path(folder) / "draft"
            if kind == "xlsx":
                _write_sheet(result, draft)
            elif kind == "parquet":
                with result.relation() as relation:
                    named_columns(relation, result.columns).write_parquet(str(draft))
            else:
                with draft.open("wb") as out:
                    write_result(result, kind, out)
            if path.exists():
                shutil.copymode(path, draft)  # a private file stays private
            draft.replace(path.resolve())
    except OSError as error:
        raise Error(f"Cannot write {path}: {error.strerror}.", sqlstate="58030") from None


def _write_sheet(result: Result, path: Path) -> None:
    if len(result) > _SHEET_ROWS or len(result.columns) > _SHEET_COLUMNS:
        raise LimitExceeded(
            f"A sheet holds {_SHEET_ROWS:,} rows of {_SHEET_COLUMNS:,} columns.",
            hint="Write CSV or Parquet.",
        )
    book = xlsxwriter.Workbook(path, {"constant_memory": True})
    with _closing_book(book):
        sheet = book.add_worksheet()
        styles = {datetime.date: "yyyy-mm-dd", datetime.datetime: "yyyy-mm-dd hh:mm:ss"}
        formats: dict[type, object] = {
            kind: book.add_format({"num_format": style}) for kind, style in styles.items()
        }
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(result.columns) - 1, 20)
        for row, values in enumerate([result.columns, *result.fetchall()]):
            for column, value in enumerate(map(_cell, values)):
                if isinstance(value, str):
                    sheet.write_string(row, column, value)  # never a formula or a link
                elif value is not None:
                    sheet.write(row, column, value, formats.get(type(value)))


@contextmanager
def _closing_book(book: Any) -> Iterator[None]:
    try:
        with book:
            yield
    except FileCreateError as error:
        raise error.args[0] from None  # the OSError that it wraps


def _cell(value: object) -> object:
    """As text, unless a spreadsheet can hold it exactly."""
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if value is None or isinstance(value, float):
        return value
    if isinstance(value, int | Decimal) and len(Decimal(value).normalize().as_tuple().digits) <= 15:
        return value
    is_local = not getattr(value, "tzinfo", None)
    if isinstance(value, datetime.date) and value.year > 1900 and is_local:
        return value
    if isinstance(value, list):
        value = spell_items([item if item is None else str(item) for item in value])
    text = str(value)
    if len(text) > _CELL_CHARACTERS:
        raise LimitExceeded(
            f"A cell holds {_CELL_CHARACTERS:,} characters.", hint="Write CSV or Parquet."
        )
    return text
