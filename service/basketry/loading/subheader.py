"""A second row that belongs to the header: units, or the names under a heading."""

import re
from dataclasses import replace
from itertools import zip_longest

from basketry.loading.clues import TYPED, cells_at, header_position, is_novel
from basketry.loading.head import Head, Row
from basketry.loading.incoming import BadInput, Reading
from basketry.loading.numbers import MISSING_WORDS

_LEAST_ROWS = 3
_WORD = re.compile(r"(?=.*([^\W\d]|[%$€£¥]))\D+")  # not a mere mark, such as - or ?


def with_one_header(head: Head, reading: Reading) -> Head:
    """The two rows made one, which stands on the line of the second."""
    options, rows = reading.options, head.rows
    if options.subheader is False or options.header is False or len(rows) < 2:
        return head
    start = 0 if options.skip is not None else header_position(rows)
    at = next((at for at in (start + 1, start, start - 1) if _may_be_subheader(rows, at)), None)
    if at is None and not options.subheader:
        return head
    at = at or min(start + 1, len(rows) - 1)
    upper, lower = rows[at - 1 : at + 1]
    if not options.subheader and not _is_no_data(rows, at):
        raise BadInput(
            f"{head.source.name}, line {lower.line}: this row has text where numbers or dates "
            "follow, so it may belong to the header.",
            hint=f"Use --subheader to leave it out, --skip {lower.line - 1} if it has the names, "
            "or --no-subheader if it is data.",
        )
    if not options.subheader:
        reading.notices.append(
            f"Line {lower.line} of {head.source.name} was taken for a part of the header. "
            "--no-subheader keeps it as data."
        )
    above, below = _padded(upper, lower)
    merged = [low or high for high, low in zip(above, below, strict=True)]
    names = above if all(above[1:]) else merged
    header = Row(lower.line, names, max(upper.fields, lower.fields), upper.follows_gap)
    return replace(head, rows=[*rows[: at - 1], header, *rows[at + 1 :]])


def _may_be_subheader(rows: list[Row], at: int) -> bool:
    if not 0 < at < len(rows) - _LEAST_ROWS:
        return False
    above, below = _padded(rows[at - 1], rows[at])
    if all(below[1:]) and not all(above[1:]):
        return False  # a title, or headings that the names can do without
    has_no_gap = all(map(any, zip(above[1:], below[1:], strict=True)))
    is_whole = has_no_gap and len(above) >= len(rows[at + 1].cells)
    if not is_whole or above == below or any(map(TYPED.fullmatch, above + below)):
        return False
    # One odd word is more likely a value, such as "unknown".
    words = set(_words_over_figures(rows, at).values())
    is_telling = len(words) > 1 or (len(words) == 1 and _is_no_data(rows, at))
    return is_telling and is_novel(rows[at], rows[at + 1 :])


def _is_no_data(rows: list[Row], at: int) -> bool:
    """It has no key, and no text but over figures and under the header's gaps."""
    (above, below), words = _padded(rows[at - 1], rows[at]), _words_over_figures(rows, at)
    return not below[0] and all(
        column in words or not above[column] for column, cell in enumerate(below) if cell
    )


def _words_over_figures(rows: list[Row], at: int) -> dict[int, str]:
    sample = tuple(row.cells for row in rows[at + 1 :])
    return {
        column: cell
        for column, cell in enumerate(rows[at].cells)
        if _WORD.fullmatch(cell)
        and not _is_missing(cell)
        and _are_figures(cells_at(sample, column))
    }


def _padded(upper: Row, lower: Row) -> tuple[list[str], list[str]]:
    above, below = zip(*zip_longest(upper.cells, lower.cells, fillvalue=""), strict=True)
    return list(above), list(below)


def _are_figures(cells: list[str]) -> bool:
    filled = [cell for cell in cells if not _is_missing(cell)]
    odd = sum(not TYPED.fullmatch(cell) for cell in filled)
    return len(filled) >= _LEAST_ROWS and odd <= len(filled) // 20


def _is_missing(cell: str) -> bool:
    return f"'{cell.lower()}'" in MISSING_WORDS
