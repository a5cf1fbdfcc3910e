"""What the first rows of a file show about its header, titles and columns."""

import re
from collections import Counter
from itertools import groupby

from basketry.loading.head import Row

TRUE_WORDS = ("1", "1.0", "1,0", "true", "t", "yes", "y", "x")
FALSE_WORDS = ("", "0", "0.0", "0,0", "false", "f", "no", "n", "?")
TYPED = re.compile(r"[-+]?[\d.,]*\d(e[-+]?\d+)?|\d+[-/.]\w+[-/.]\d+\b.*|true|false", re.IGNORECASE)
ID_NAME = re.compile(
    r"|unnamed: 0|index|(.*[ _])?(t?id|no|number)|(basket|order|transaction|invoice)_?(id|no)?"
)
ITEMS_NAME = re.compile(
    r"(items?|produ(?:[ck]t[os]?|it)|arti(?:cles?|kel)|col|column|unnamed|v)[ _:(]*(\d*|s\))|basket"
)
HEADING = re.compile(r"\b(items?|products?|articles?|transactions?|baskets?|id)\b(?! *\d)", re.I)
_TITLE = re.compile(r"^#|: |\b(19|20)\d\d\b|\b(report|export|data|baskets|transactions)", re.I)
TOTAL = re.compile(r"(.+ |sub-?)?totals?:?|sums?:?", re.IGNORECASE)
_MOST_TITLE_ROWS = 30


def cells_at(sample: tuple[list[str], ...], at: int) -> list[str]:
    return [cells[at] if at < len(cells) else "" for cells in sample]


def is_typed(cells: list[str]) -> bool:
    filled = list(filter(None, cells))
    return sum(TYPED.fullmatch(cell) is not None for cell in filled) > 0.8 * len(filled)


def header_position(rows: list[Row]) -> int:
    """Titles above a table fill fewer cells than its header."""
    filled = [sum(map(bool, row.cells)) for row in rows]
    usual = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    wide = (
        at
        for at, row in enumerate(rows[:_MOST_TITLE_ROWS])
        if len(row.cells) >= usual and filled[at] >= usual - 1 - usual // 4
    )
    return next(wide, 0)


def is_item_header(row: Row, rows: list[Row]) -> bool:
    """Such as `id, item 1, item 2`. Items may be named so too, but recur, in any order."""
    lowered = [cell.lower() for cell in row.cells]
    items = lowered[1:] if len(lowered) > 1 and ID_NAME.fullmatch(lowered[0]) else lowered
    stems = {item.rstrip("0123456789") for item in items}
    is_series = len(items) > 2 and len(stems) == 1 and all(stems) and not stems & set(items)
    is_series = is_series and len({other.fields for other in rows}) > 1  # a survey is never ragged
    if not is_series and not all(map(ITEMS_NAME.fullmatch, items)):
        return False
    numbers = [int(digits[-9:]) for item in items if (digits := re.sub(r"\D", "", item))]
    start = numbers[0] if numbers else 0
    counts_up = start <= 1 and numbers == list(range(start, start + len(numbers)))
    return counts_up and is_novel(row, [other for other in rows if other is not row])


def has_runs(rows: list[Row]) -> bool:
    """Whether equal first cells stand together as keys do, and not by sorting baskets."""
    runs = [key for key, _ in groupby(row.cells[0] for row in rows)]
    is_apart = set(runs).isdisjoint(cell for row in rows for cell in row.cells[1:])
    is_sorted = all(
        row.cells in (sorted(row.cells), sorted(row.cells, key=lambda cell: (len(cell), cell)))
        for row in rows
    )
    return (is_apart or not is_sorted) and 1 < len(runs) == len(set(runs)) <= 0.8 * len(rows)


def mixed_share(sample: list[list[str]]) -> float:
    """The share of cells whose value stands in another column too; 0 if rows repeat values."""
    cells = [(cell, at) for row in sample for at, cell in enumerate(row) if cell]
    if sum(len(set(filter(None, row))) for row in sample) < 0.9 * len(cells):
        return 0
    columns = Counter(cell for cell, _ in set(cells))
    later = [cell for cell, at in cells if at]
    return sum(columns[cell] > 1 for cell in later) / max(len(later), 1)


def is_novel(row: Row, others: list[Row]) -> bool:
    cells = set(filter(None, row.cells))
    return not any(cells.intersection(other.cells) for other in others)


def stands_out(first: Row, body: list[Row]) -> bool:
    """Whether it shares no item with the others, although practically all of them do."""
    counts = Counter(cell for row in body for cell in set(row.cells))
    loners = sum(all(counts[cell] == 1 for cell in row.cells if cell) for row in body)
    is_unlikely = len(body) >= 20 and loners <= len(body) // 200
    reads_as_title = len(first.cells) <= 2 and _TITLE.search(first.cells[0]) is not None
    reads_as_title = reads_as_title and not _TITLE.search(body[-1].cells[0] if body else "#")
    heads_columns = len(body) > 1 and (
        {row.fields for row in body} == {len(first.cells)} or any(map(HEADING.match, first.cells))
    )
    is_suspect = is_unlikely or reads_as_title or heads_columns
    return is_suspect and is_novel(first, body) and not is_typed(first.cells)


def recurs_in_place(first: Row, body: list[Row]) -> bool:
    """Whether most of its cells are among several values of their own columns."""
    sample = tuple(row.cells for row in body if row.cells != first.cells)
    columns = (set(cells_at(sample, at)) - {""} for at in range(len(first.cells)))
    recurring = sum(
        cell in values and len(values) > 1
        for cell, values in zip(first.cells, columns, strict=True)
    )
    return 2 * recurring >= len(first.cells)


def looks_like_data(first: Row, body: list[Row]) -> bool:
    sample = tuple(row.cells for row in body)
    typed = [cell for at, cell in enumerate(first.cells) if is_typed(cells_at(sample, at))]
    texts = Row(0, [cell for cell in first.cells if not TYPED.fullmatch(cell)], 0, False)
    all_typed = bool(typed) and all(map(TYPED.fullmatch, typed))
    return all_typed and (
        len(body) < 20
        or not any(texts.cells)
        or not is_novel(texts, body)
        or TYPED.fullmatch(first.cells[0]) is not None
    )
