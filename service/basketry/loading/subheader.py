"""A second row that belongs to the header: units, or the names under a heading."""

from dataclasses import replace
from itertools import zip_longest

from basketry.loading.clues import TYPED, cells_at, header_position, is_novel
from basketry.loading.head import Head, Row
from basketry.loading.incoming import BadInput, Reading
from basketry.loading.numbers import MISSING_WORDS

_LEAST_ROWS = 3


def with_one_header(head: Head, reading: Reading) -> Head:
    """The two rows made one, which stands on the line of the second."""
    options, rows = reading.options, head.rows
    if options.subheader is False or options.header is False or len(rows) < 2:
        return head
    start = 0 if options.skip is not None else header_position(rows)
    at = next((at for at in (start + 1, start, start - 1) if _is_subheader(rows, at)), None)
    if at is None and not options.subheader:
        return head
    at = at or min(start + 1, len(rows) - 1)
    upper, lower = rows[at - 1 : at + 1]
    if not options.subheader and _is_complete(upper, rows) and _is_complete(lower, rows):
        raise BadInput(
            f"{head.source.name}, line {lower.line}: this row has text where numbers or dates "
            "follow, so it may belong to the header.",
            hint=f"Use --subheader to leave it out, --skip {lower.line - 1} if it has the names, "
            "or --no-subheader if it is data.",
        )
    names = upper.cells
    if not _is_complete(upper, rows):
        names = [below or above for above, below in zip_longest(names, lower.cells, fillvalue="")]
    if not options.subheader:
        reading.notices.append(
            f"Line {lower.line} of {head.source.name} was taken for a part of the header. "
            "--no-subheader keeps it as data."
        )
    header = Row(lower.line, names, max(upper.fields, lower.fields), upper.follows_gap)
    return replace(head, rows=[*rows[: at - 1], header, *rows[at + 1 :]])


def _is_subheader(rows: list[Row], at: int) -> bool:
    if not 0 < at < len(rows) - _LEAST_ROWS:
        return False
    upper, lower, body = rows[at - 1], rows[at], rows[at + 1 :]
    pairs = list(zip_longest(upper.cells, lower.cells, fillvalue=""))
    is_header = len(pairs) >= len(body[0].cells) and all(map(any, pairs[1:]))
    has_values = any(TYPED.fullmatch(cell) for pair in pairs for cell in pair)
    if not is_header or has_values or upper.cells == lower.cells or not is_novel(lower, body):
        return False
    if _is_complete(lower, rows) and not _is_complete(upper, rows):
        return False  # a title, or headings that the names can do without
    sample = tuple(row.cells for row in body)
    return any(
        not _is_missing(cell)
        and not any(map(str.isdigit, cell))
        and _all_typed(cells_at(sample, column))
        for column, cell in enumerate(lower.cells)
    )


def _is_complete(row: Row, rows: list[Row]) -> bool:
    """The first column may be an index without a name."""
    return len(row.cells) >= len(rows[len(rows) // 2].cells) and all(row.cells[1:])


def _all_typed(cells: list[str]) -> bool:
    filled = [cell for cell in cells if not _is_missing(cell)]
    return (
        len(filled) >= _LEAST_ROWS
        and sum(not TYPED.fullmatch(cell) for cell in filled) <= len(filled) // 20
    )


def _is_missing(cell: str) -> bool:
    return f"'{cell.lower()}'" in MISSING_WORDS
