"""The first rows of a text file, split at the separator that suits them."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from basketry.loading.cell_lists import BRACKETED, are_lists
from basketry.loading.files import SourceFile
from basketry.loading.incoming import BadInput
from basketry.loading.options import Options
from basketry.loading.sample import SAMPLE_CELLS, SAMPLE_ROWS, TYPED

FIMI, LISTS = "\x1c", "\x1d"  # in place of a separator, for lines that are not read as CSV

_DELIMITERS = ("\t", ";", ",", "|", "::")
_NUMBERS_LINE = re.compile(r"[-\d \t:]*\d[ \t]*|[@#%].*|\s*")
_DECLARATION = re.compile(r'"?sep=(.)"?')


class Row(NamedTuple):
    line: int
    cells: list[str]  # trimmed, and without the empty ones at the end
    fields: int  # as written
    follows_gap: bool  # an empty row stands before it


@dataclass(frozen=True)
class Head:
    source: SourceFile
    delimiter: str
    trims_starts: bool  # every separator is followed by a space
    rows: list[Row]  # none for FIMI and LISTS
    lines: tuple[str, ...] = ()  # the first ones, for those two
    is_whole: bool = False  # the file has no more rows
    is_printed: bool = False  # it has rules, and cells padded to one width


def is_rule(fields: list[str]) -> bool:
    """Or the count of rows that an SQL shell prints below its table."""
    if len(fields) == 1 and re.fullmatch(r"\(\d+ rows?( affected)?\)", fields[0]):
        return True
    return "---" in "".join(fields[:2]) and not "".join(fields).strip("-+=|: ")


def read_file_head(source: SourceFile, options: Options) -> Head:
    with source.path.open(encoding="utf-8") as text:
        lines = [line.rstrip("\n") for line in islice(text, 50 + (options.skip or 0))]
    if lines and lines[0].startswith("```") and not options.skip:
        hint = "Remove that line, and the one that closes it."
        raise BadInput(f"{source.name} starts with a Markdown code fence.", hint=hint)
    declared = _DECLARATION.fullmatch(lines[0].strip(" ")) if lines else None
    skip = options.skip if options.skip is not None else int(declared is not None)
    given = "," if source.format == "xlsx" else options.separator or (declared and declared[1])
    lines = [line for line in lines[skip:] if line.strip()]
    if not given and options.layout in (None, "baskets") and not options.is_about_table:
        if _is_fimi(lines):
            return Head(source, FIMI, True, [], tuple(lines))
        if lines and all(re.fullmatch(BRACKETED, line.strip()) for line in lines[1:] or lines):
            return Head(source, LISTS, False, [], tuple(lines))
    present = [each for each in _DELIMITERS if each == "," or any(each in line for line in lines)]
    heads = [_split(source, each, skip, lines) for each in ([given] if given else present)]
    head = max(heads, key=_fit)
    if not given and 2 * _fit(head)[0] < len(head.rows):
        spaced = _split(source, " ", skip, lines)
        head = spaced if _is_parted_by_spaces(spaced.rows, head.rows) else head
    if not head.rows:
        next(islice(source.rows(head.delimiter), skip + SAMPLE_ROWS, None), None)  # may say why
        raise BadInput(f"{source.name} has no rows.")
    return head


def _is_fimi(lines: list[str]) -> bool:
    has_spaces = any(re.match(r"\s*\d+ +-?\d", line) or line.startswith("@") for line in lines)
    are_flags = all(re.fullmatch(r"([01] +){2,}[01] *", line) for line in lines)
    return has_spaces and not are_flags and all(map(_NUMBERS_LINE.fullmatch, lines))


def _is_parted_by_spaces(rows: list[Row], otherwise: list[Row]) -> bool:
    """Names have spaces too. Baskets have words in any place, and a table a column of numbers."""
    if not rows or len(rows) < len(otherwise) or any(len(row.cells) > 1 for row in otherwise[3:]):
        return False
    if len({len(row.cells) for row in rows[1:]}) == 1 and len(rows) > 2:
        columns = zip(*(row.cells for row in rows[1:]), strict=True)
        if len(rows[1].cells) > 1 and any(all(map(TYPED.fullmatch, each)) for each in columns):
            return True
    return are_lists([row.cells for row in rows])


def _split(source: SourceFile, delimiter: str, skip: int, lines: list[str]) -> Head:
    separators = sum(line.count(delimiter) for line in lines)
    trims_starts = 0 < separators < 1.25 * sum(line.count(f"{delimiter} ") for line in lines)
    trims_starts = trims_starts or delimiter == " "
    rows: list[Row] = []
    follows_gap, is_printed, is_whole, cell_count = False, False, False, 0
    # A wrong separator breaks the quotes. With the right one, the error comes up again later.
    with suppress(BadInput):
        for line, fields in source.rows(delimiter, trims_starts):
            cells = [field.strip() for field in fields] if line > skip else []
            if is_rule(cells):
                cells, is_printed = [], True
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append(
                    Row(line, cells, len(cells if delimiter == " " else fields), follows_gap)
                )
            follows_gap, cell_count = not cells, cell_count + len(fields)
            if len(rows) >= SAMPLE_ROWS or cell_count >= SAMPLE_CELLS:
                break
        else:
            is_whole = True
    return Head(source, delimiter, trims_starts, rows, (), is_whole, is_printed)


def _fit(head: Head) -> tuple[float, int, int]:
    """The right separator parts the most rows, and then the most evenly.

    One that is always followed by a space is more likely punctuation.
    """
    widths = Counter(row.fields for row in head.rows if row.fields > 1)
    parted = widths.total() / (2 if head.trims_starts else 1)
    return parted, max(widths.values(), default=0), len(head.rows) + (head.delimiter == ",")
