"""The first rows of a text file, split at the separator that suits them."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from basketry.loading.files import SourceFile
from basketry.loading.incoming import BadInput
from basketry.loading.list_text import BRACKETED
from basketry.loading.options import Options

FIMI, LISTS = " ", "\x1d"  # in place of a separator, for lines that are not read as CSV

_SAMPLE_ROWS, _SAMPLE_CELLS = 2000, 200_000
_DELIMITERS = "\t;,|"
_NUMBERS_LINE = re.compile(r"[-\d \t:]*\d[ \t]*|[@#%].*|\s*")
_DECLARATION = re.compile(r'"?sep=(.)"?')


@dataclass(frozen=True)
class Row:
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
    if not given and options.layout in (None, "baskets") and not options.split_columns:
        if _is_fimi(lines):
            return Head(source, FIMI, True, [], tuple(lines))
        if lines and all(re.fullmatch(BRACKETED, line.strip()) for line in lines[1:] or lines):
            return Head(source, LISTS, False, [], tuple(lines))
    heads = [_split(source, delimiter, skip, lines) for delimiter in given or _DELIMITERS]
    head = max(heads, key=_fit)
    if not head.rows:
        next(islice(source.rows(head.delimiter), skip + _SAMPLE_ROWS, None), None)  # may say why
        raise BadInput(f"{source.name} has no rows.")
    return head


def _is_fimi(lines: list[str]) -> bool:
    has_spaces = any(re.match(r"\s*\d+ +-?\d", line) or line.startswith("@") for line in lines)
    return has_spaces and all(map(_NUMBERS_LINE.fullmatch, lines))


def _split(source: SourceFile, delimiter: str, skip: int, lines: list[str]) -> Head:
    separators = sum(line.count(delimiter) for line in lines)
    trims_starts = 0 < separators < 1.25 * sum(line.count(f"{delimiter} ") for line in lines)
    rows: list[Row] = []
    follows_gap, cell_count = False, 0
    # A wrong separator breaks the quotes. With the right one, the error comes up again later.
    with suppress(BadInput):
        for line, fields in source.rows(delimiter, trims_starts):
            cells = [field.strip() for field in fields] if line > skip else []
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append(Row(line, cells, len(fields), follows_gap))
            follows_gap, cell_count = not cells, cell_count + len(fields)
            if len(rows) >= _SAMPLE_ROWS or cell_count >= _SAMPLE_CELLS:
                break
    return Head(source, delimiter, trims_starts, rows)


def _fit(head: Head) -> tuple[float, int, int]:
    """The right separator parts the most rows, and then the most evenly.

    One that is always followed by a space is more likely punctuation.
    """
    widths = Counter(row.fields for row in head.rows if row.fields > 1)
    parted = widths.total() / (2 if head.trims_starts else 1)
    return parted, max(widths.values(), default=0), len(head.rows) + (head.delimiter == ",")
