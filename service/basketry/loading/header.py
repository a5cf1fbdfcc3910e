"""Finds where a text file's data starts: below titles, a header, and a row of units."""

import re
from collections import Counter
from itertools import takewhile, zip_longest

from basketry.loading.column_names import HEADING, is_id, is_slot, stem_of
from basketry.loading.head import Row
from basketry.loading.incoming import BadInput, Reading
from basketry.loading.matrix import has_flags, is_flag
from basketry.loading.numbers import MISSING_WORDS
from basketry.loading.sample import MANY_ROWS, TYPED, Column, Sample, pattern_of

_TITLE = re.compile(r"^#|: |\b(19|20)\d\d\b|\b(report|export|data|baskets|transactions)", re.I)
_WORD = re.compile(r"(?=.*([^\W\d]|[%$€£¥]))\D+")  # not a mere mark, such as - or ?
# The types and roles in Orange's tab files, or dashes for units.
_NO_DATA = re.compile(r"[dcst]|discrete|continuous|string|time|class|meta|ignore|-|")
_MOST_TITLE_ROWS = 30
_LEAST_ROWS = 3
_TRIED_ROWS = 200


def table_start(rows: list[Row]) -> int:
    """Titles above a table fill fewer cells than its header."""
    usual = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    wide = (
        at
        for at, row in enumerate(rows[:_MOST_TITLE_ROWS])
        if len(row.cells) >= usual and sum(map(bool, row.cells)) >= usual - 1 - usual // 4
    )
    top = range(min(len(rows) - 1, _MOST_TITLE_ROWS))
    start = next(wide, 0)
    return next((at for at in top[:start] if _heads_slots(rows[at], rows[at + 1 :])), start)


def baskets_start(rows: list[Row]) -> int:
    """A short first row may be a basket. So a title must be marked, or set off by an empty row."""
    comments = len(list(takewhile(_is_comment, rows)))
    body = rows[comments:]
    are_comments = body and comments and not any(map(_is_comment, body))
    if are_comments and all(_is_novel(row, body) for row in rows[:comments]):
        return comments
    top = range(1, min(len(rows), 6))
    gap = max((at for at in top if rows[at].follows_gap), default=0)
    is_title = all(len(row.cells) <= 2 and _is_novel(row, rows[gap:]) for row in rows[:gap])
    return gap if is_title and not any(row.follows_gap for row in rows[gap + 1 : gap + 4]) else 0


def _is_comment(row: Row) -> bool:
    return row.cells[0].startswith(("#", "%"))


def is_header(first: Row, body: list[Row]) -> bool | None:
    """None for words that recur nowhere: they may be names, or a basket of rare items."""
    if _heads_slots(first, body):
        return True
    columns = _columns_below(body)
    if len(columns) == 1 and not _is_novel(*_in_pieces(first, body)):
        return False
    pairs = list(zip(first.cells, columns, strict=False))
    recurring = sum(cell in column.counts for cell, column in pairs)
    if columns and sum(map(has_flags, columns)) > len(columns) / 2 and len(first.cells) > 1:
        flagged = [cell for cell, column in pairs if has_flags(column) and column.filled]
        if len(set(flagged)) == len(flagged) and sum(map(is_flag, flagged)) < len(flagged):
            return True
    verdicts = [_names_column(cell, column) for cell, column in pairs]
    if True in verdicts and len(first.cells) > 1 and 2 * recurring < len(first.cells):
        return True
    if False in verdicts:
        words = Row(0, [cell for cell in first.cells if not TYPED.fullmatch(cell)], 0, False)
        is_novel = any(words.cells) and _is_novel(words, body) and len(body) >= MANY_ROWS
        return None if is_novel and not TYPED.fullmatch(first.cells[0]) else False
    return None if _is_novel(first, body) or 0 < 2 * recurring < len(first.cells) else False


def _in_pieces(first: Row, body: list[Row]) -> tuple[Row, list[Row]]:
    """One column may hold a whole basket in each cell."""
    rows = [row._replace(cells=re.split(r" *[,;|] *", row.cells[0])) for row in (first, *body)]
    return rows[0], rows[1:]


def _columns_below(body: list[Row]) -> list[Column]:
    return Sample("", None, [row.cells for row in body[:_TRIED_ROWS]]).columns


def _names_column(cell: str, column: Column) -> bool | None:
    """None if the column's values have no form that a name could differ from."""
    if cell.lower() in MISSING_WORDS:
        return True if not cell and column.at == 0 and column.is_unique else None
    if column.is_typed:
        return not TYPED.fullmatch(cell)
    is_coded = len(column.patterns) == 1 and len(column.counts) > 1
    return pattern_of(cell) not in column.patterns if is_coded else None


def _heads_slots(row: Row, body: list[Row]) -> bool:
    """Such as `id, item 1, item 2`, or pandas' `0,1,2`. Items may be named so too, but recur."""
    names = row.cells[1:] if len(row.cells) > 1 and is_id(row.cells[0]) else row.cells
    numbers = [int(digits[-9:]) for name in names if (digits := re.sub(r"\D", "", name))]
    start = numbers[0] if numbers else 0
    if start > 1 or numbers != list(range(start, start + len(numbers))):
        return False
    if len(names) > 1 and all(map(str.isdecimal, names)):
        is_widest = all(len(other.cells) <= other.fields == row.fields for other in body)
        last = Counter(other.cells[-1].removesuffix(".0") for other in body)
        are_words = not any(map(TYPED.fullmatch, last))
        are_others = is_widest and len(row.cells) == row.fields and not last.keys() & {*names}
        has_floats = any(other.cells[-1].endswith(".0") for other in body)
        is_padded = any(len(other.cells) < other.fields for other in body) or not row.cells[0]
        return are_words or (is_widest and has_floats) or (start == 0 and are_others and is_padded)
    stems = {stem_of(name) for name in names}
    is_series = len(names) == len(numbers) > 2 and len(stems) == 1 and all(stems)
    is_series = is_series and len({other.fields for other in body}) > 1  # a survey is never ragged
    return (is_series or all(map(is_slot, names))) and _is_novel(row, body)


def _is_novel(row: Row, others: list[Row]) -> bool:
    cells = set(filter(None, row.cells))
    return all(cells.isdisjoint(other.cells) for other in others)


def require_basket(first: Row, body: list[Row], source: str) -> None:
    """Refuses a first row that shares no item with the others, although nearly all of them do."""
    if not _is_novel(first, body) or all(map(TYPED.fullmatch, first.cells)):
        return
    counts = Counter(cell for row in body for cell in set(row.cells))
    loners = sum(all(counts[cell] == 1 for cell in row.cells if cell) for row in body)
    is_unlikely = len(body) >= MANY_ROWS and loners <= len(body) // 200
    reads_as_title = len(first.cells) <= 2 and _TITLE.search(first.cells[0]) is not None
    reads_as_title = reads_as_title and not _TITLE.search(body[-1].cells[0] if body else "#")
    heads_columns = len(body) > 1 and (
        {row.fields for row in body} == {len(first.cells)} or any(map(HEADING.match, first.cells))
    )
    if is_unlikely or reads_as_title or heads_columns:
        raise BadInput(
            f"{source}, line {first.line}: nothing in this row occurs in the rows below it.",
            hint="Use --header if it names the columns, --skip with the number of lines above the "
            "baskets, or --skip 0 if it is one. For a table, use --layout table.",
        )


def with_one_header(rows: list[Row], source: str, reading: Reading) -> list[Row]:
    """A second row that belongs to the header is merged into it, on the line of the second."""
    options = reading.options
    if options.subheader is False or options.header is False or len(rows) < 2:
        return rows
    start = 0 if options.skip is not None else table_start(rows)
    marks = len(list(takewhile(lambda row: _is_marks(row, rows), rows[start + 1 : start + 3])))
    at = next((at for at in (start + 1, start, start - 1) if _may_be_subheader(rows, at)), None)
    if at is None and not options.subheader and not marks:
        return rows
    at = start + marks if marks else at or min(start + 1, len(rows) - 1)
    upper, lower = rows[start if marks else at - 1], rows[at]
    if not options.subheader and not marks and not _is_no_data(rows, at):
        raise BadInput(
            f"{source}, line {lower.line}: this row has text where numbers or dates "
            "follow, so it may belong to the header.",
            hint=f"Use --subheader to leave it out, --skip {lower.line - 1} if it has the names, "
            "or --no-subheader if it is data.",
        )
    if not options.subheader:
        reading.notices.append(
            f"Line {lower.line} of {source} was taken for a part of the header. "
            "--no-subheader keeps it as data."
        )
    above, below = _padded(upper, lower)
    merged = [low or high for high, low in zip(above, below, strict=True)]
    names = above if all(above[1:]) or marks else merged
    header = Row(lower.line, names, max(upper.fields, lower.fields), upper.follows_gap)
    return [*rows[: rows.index(upper)], header, *rows[at + 1 :]]


def _is_marks(row: Row, rows: list[Row]) -> bool:
    if not all(map(_NO_DATA.fullmatch, row.cells)):
        return False
    body = rows[rows.index(row) + 1 :]
    is_wide = len(row.cells) > 1 or len(row.cells[0]) > 1
    is_flags = bool(row.cells[0]) and all(map(is_flag, row.cells))
    return is_wide and not is_flags and len(body) > 1 and _is_novel(row, body)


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
    return is_telling and _is_novel(rows[at], rows[at + 1 :])


def _is_no_data(rows: list[Row], at: int) -> bool:
    """It has no key, and no text but over figures and under the header's gaps."""
    (above, below), words = _padded(rows[at - 1], rows[at]), _words_over_figures(rows, at)
    return not below[0] and all(
        column in words or not above[column] for column, cell in enumerate(below) if cell.strip("-")
    )


def _words_over_figures(rows: list[Row], at: int) -> dict[int, str]:
    return {
        column.at: cell
        for cell, column in zip(rows[at].cells, _columns_below(rows[at + 1 :]), strict=False)
        if _WORD.fullmatch(cell) and cell.lower() not in MISSING_WORDS
        if column.is_typed and column.filled >= _LEAST_ROWS
    }


def _padded(upper: Row, lower: Row) -> tuple[list[str], list[str]]:
    above, below = zip(*zip_longest(upper.cells, lower.cells, fillvalue=""), strict=True)
    return list(above), list(below)
