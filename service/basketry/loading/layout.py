"""Recognises how a file lays its baskets out, from its first rows.

A table's columns each hold their own kind of value. In a file of baskets the same items turn up in
any column, but only once in a row. A one-hot table holds nothing but true and false.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from basketry.loading.head import FIMI, Head, Row
from basketry.loading.incoming import BadInput
from basketry.loading.options import Options

TRUE_WORDS = ("1", "1.0", "1,0", "true", "t", "yes", "y", "x")
FALSE_WORDS = ("", "0", "0.0", "0,0", "false", "f", "no", "n", "?")

_FLAGS = frozenset(["", "0", "1", "0.0", "1.0", "0,0", "1,0", "true", "false"])
_TYPED = re.compile(r"[-+]?[\d.,]*\d(e[-+]?\d+)?|\d+[-/.]\w+[-/.]\d+\b.*|true|false", re.IGNORECASE)
_ID_NAME = re.compile(
    r"|unnamed: 0|index|(.*[ _])?(t?id|no|number)|(basket|order|transaction|invoice)_?(id|no)?"
)
_ITEMS_NAME = re.compile(
    r"(items?|products?|articles?|col|column|unnamed|v)[ _:(]*(\d*|s\))|basket"
)
_TITLE = re.compile(r"^[#`]|: |\b(19|20)\d\d\b|\b(report|export|data|baskets|transactions)", re.I)
_HEADING = re.compile(r"\b(items?|products?|articles?|transactions?|baskets?|id)\b(?! *\d)", re.I)
_MOST_TITLE_ROWS = 30


@dataclass(frozen=True)
class Shape:
    layout: str
    first_line: int  # of the data
    names: list[str] | None = None  # from the header
    width: int = 0
    id_column: int | None = None
    sample: tuple[list[str], ...] = ()
    notices: tuple[str, ...] = ()


def recognise(head: Head, options: Options, layout: str | None) -> Shape:
    rows, name = head.rows, head.source.name
    if not rows:
        return _line_shape(head, options, layout)
    start = 0 if options.skip is not None else _header_position(rows)
    layout = layout or _guess_layout(head, start, options)
    if layout == "baskets":
        return _basket_shape(head, options)
    first, body = rows[start], rows[start + 1 :]
    has_header = options.header if options.header is not None else not _looks_like_data(first, body)
    if layout == "onehot" and not has_header:
        raise BadInput(
            f"{name} needs a header, which names the items of a one-hot table.",
            hint="If its first row is one, use --header.",
        )
    if layout == "table" and has_header and not options.header and _recurs_in_place(first, body):
        raise BadInput(
            f"{name}, line {first.line}: this row's values recur below it, so it may be data.",
            hint="Use --no-header, or --header if it names the columns.",
        )
    data = body if has_header else rows[start:]
    sample, names = tuple(row.cells for row in data), first.cells if has_header else None
    id_column = find_index_column(first.cells, sample, options) if layout == "onehot" else None
    shape = Shape(layout, first.line + has_header, names, first.fields, id_column, sample)
    return replace(shape, notices=tuple(_doubts(name, shape, data, options)))


def _doubts(name: str, shape: Shape, data: list[Row], options: Options) -> Iterator[str]:
    names, sample = shape.names or [], shape.sample
    if shape.layout == "onehot":
        if options.id_column is None and shape.id_column is not None:
            yield from _id_notices(name, names, data, shape.id_column)
        spells_false = any(cell and cell.lower() in FALSE_WORDS for row in sample for cell in row)
        if not spells_false and shape.id_column is None and any(row.follows_gap for row in data):
            yield f"The empty rows of {name} were left out. If they are baskets, put a 0 in each."
    elif names and options.header is None and not options.split_columns:
        is_typed = any(_is_typed(_column(sample, at)) for at in range(len(names)))
        if not is_typed and not any(_HEADING.search(each.replace("_", " ")) for each in names):
            yield f"The first row of {name} was taken for a header. For data, use --no-header."


def is_onehot(names: list[str], sample: tuple[list[str], ...]) -> bool:
    flagged = [
        all(cell.lower() in _FLAGS for cell in _column(sample, at)) for at in range(len(names))
    ]
    has_index = not flagged[0] and _is_index(names[0], _column(sample, 0))
    is_filled = sum(any(_column(sample, at)) for at in range(has_index, len(names))) >= 2
    return is_filled and all(flagged[has_index:]) and not {name.lower() for name in names} <= _FLAGS


def find_index_column(
    names: list[str], sample: tuple[list[str], ...], options: Options
) -> int | None:
    if options.id_column is not None:
        return _chosen_column(options.id_column, names)
    cells = _column(sample, 0)
    return 0 if _ID_NAME.fullmatch(names[0].lower()) or _is_index(names[0], cells) else None


def _is_index(name: str, cells: list[str]) -> bool:
    """An item's column with a stray value must not pass for one, or the item would be lost."""
    if len(set(cells)) < len(cells):
        return False
    flags = sum(cell.lower() in TRUE_WORDS + FALSE_WORDS for cell in cells)
    counts_up = all(map(str.isdecimal, cells)) and cells == sorted(cells, key=int)
    return (
        2 * flags < len(cells)
        or (counts_up and flags < len(cells))
        or _ID_NAME.fullmatch(name.lower()) is not None
    )


def _header_position(rows: list[Row]) -> int:
    """Titles above a table fill fewer cells than its header."""
    filled = [sum(map(bool, row.cells)) for row in rows]
    usual = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    wide = (
        at
        for at, row in enumerate(rows[:_MOST_TITLE_ROWS])
        if len(row.cells) >= usual and filled[at] >= usual - 1 - usual // 4
    )
    return next(wide, 0)


def _guess_layout(head: Head, start: int, options: Options) -> str:
    first, body = head.rows[start], head.rows[start + 1 :]
    sample = tuple(row.cells for row in body)
    if options.split_columns or (not body and len(head.rows) == 1 and options.header is not False):
        return "table"
    if is_onehot(first.cells, sample):
        return "onehot"
    typed = [at for at in range(len(first.cells)) if _is_typed(_column(sample, at))]
    named = [at for at in typed if not _TYPED.fullmatch(first.cells[at])]
    mixing = _mixing([row.cells for row in head.rows])
    widths = Counter(row.fields for row in head.rows[start:])
    is_ragged = max(widths.values()) < 0.8 * widths.total()
    lengths = Counter(len(row.cells) for row in head.rows[start:])
    is_packed = sum(all(cells) for cells in sample) >= 0.95 * len(sample)
    is_padded = is_packed and max(lengths.values()) < 0.9 * lengths.total()
    if _is_item_header(first, body) and (is_ragged or mixing > 0.3):
        return "baskets"
    if named and (named != [0] or not (is_ragged or is_padded) or mixing < 0.3):
        return "table"
    recurs = not _is_novel(first, body)
    if not (is_ragged or is_padded) and recurs and _has_runs(head.rows):
        if options.header is None:
            raise _unclear(head.source.name)
        return "table"
    if mixing > 0.3 and (is_ragged or is_padded or recurs):
        return "baskets"
    if is_ragged and not typed[1:]:
        return "baskets"
    if not is_ragged and (
        options.header is not None or (not recurs and not _looks_like_data(first, body))
    ):
        return "table"
    raise _unclear(head.source.name)


def _has_runs(rows: list[Row]) -> bool:
    """Whether equal first cells stand together, as the keys of order lines do."""
    runs = [key for key, _ in groupby(row.cells[0] for row in rows)]
    return 1 < len(runs) == len(set(runs)) <= 0.8 * len(rows)


def _unclear(name: str) -> BadInput:
    return BadInput(
        f"It is not clear how {name} is laid out.",
        hint="Use --layout table for order lines or a wide table, --layout baskets for a basket a "
        "line, or --layout onehot for a column of true and false for each item.",
    )


def _basket_shape(head: Head, options: Options) -> Shape:
    rows, name = head.rows, head.source.name
    if options.skip is None:
        top = range(1, min(len(rows), 6))
        headed = next((at for at in top if _is_item_header(rows[at], rows)), 0)
        gap = max((at for at in top if rows[at].follows_gap), default=0)
        is_title = gap and all(
            len(row.cells) <= 2 and _is_novel(row, rows[gap:]) for row in rows[:gap]
        )
        is_title = is_title and not any(row.follows_gap for row in rows[gap + 1 : gap + 4])
        rows = rows[headed or (gap if is_title else 0) :]
    first, body = rows[0], rows[1:]
    has_header = options.header
    if has_header is None:
        numbered = first.cells[-3:] == [str(at) for at in range(first.fields)][
            -3:
        ] or first.cells == [str(at + 1) for at in range(len(first.cells))]
        has_header = _is_item_header(first, body) or (
            numbered and not _is_typed([row.cells[-1] for row in body])
        )
        if not has_header and options.skip is None and _stands_out(first, body):
            raise BadInput(
                f"{name}, line {first.line}: nothing in this row occurs in the rows below it.",
                hint=(
                    "Use --skip with the number of lines above the baskets, --skip 0 if it is "
                    "one, or --layout table if it names the columns of a table."
                ),
            )
    data, names = body if has_header else rows, first.cells if has_header else None
    id_column = (
        _chosen_column(options.id_column, names or [])
        if options.id_column is not None
        else _leading_id(name, names, data)
    )
    notices = () if options.id_column is not None else _id_notices(name, names, data, id_column)
    return Shape("baskets", first.line + has_header, names, 0, id_column, (), notices)


def _line_shape(head: Head, options: Options, layout: str | None) -> Shape:
    if head.delimiter != FIMI:
        return Shape("baskets", 1)
    name, lines = head.source.name, (line.split() for line in head.lines)
    rows = [Row(0, cells, len(cells), False) for cells in lines if cells[0].isdigit()]
    if layout is None and {row.fields for row in rows} in ({2}, {3}) and _has_runs(rows):
        raise BadInput(
            f"{name} may hold order lines, or a basket on each line.",
            hint="Use --layout table --delimiter ' ', or --layout baskets.",
        )
    is_open = options.id_column is None and len(rows) >= 20
    return Shape("baskets", 1, notices=_id_notices(name, None, rows, None) if is_open else ())


def _id_notices(
    name: str, names: list[str] | None, rows: list[Row], id_column: int | None
) -> tuple[str, ...]:
    firsts = {row.cells[0] for row in rows}
    if id_column is not None and not (names and _ID_NAME.fullmatch(names[0].lower())):
        return (f"The first column of {name} was left out as an id. --id-column none keeps it.",)
    is_apart = not any(firsts.intersection(row.cells[1:]) for row in rows)
    if id_column is None and not names and is_apart and 2 < len(firsts) == len(rows):
        return (f"The first column of {name} was kept as items. For ids, use --id-column 1.",)
    return ()


def _leading_id(name: str, names: list[str] | None, rows: list[Row]) -> int | None:
    if names and len(names) > 1 and _ID_NAME.fullmatch(names[0].lower()):
        return 0
    firsts = [row.cells[0] for row in rows]
    others = [cell for row in rows for cell in row.cells[1:] if cell]
    if len(rows) < 2 or not others or (names and _ITEMS_NAME.fullmatch(names[0].lower())):
        return None
    is_unique, is_apart = len(set(firsts)) == len(firsts), not set(firsts) & set(others)
    has_one_pattern = len({re.sub(r"\d+", "0", cell) for cell in firsts}) == 1 and any(
        map(str.isdigit, firsts[0])
    )
    numbers = [int(re.sub(r"\D", "", cell)[-18:]) for cell in firsts] if has_one_pattern else []
    steps = {later - earlier for earlier, later in pairwise(numbers)}
    counts_up = len(numbers) > 2 and (steps == {1} or (is_apart and len(steps) == 1))
    differs = has_one_pattern and re.sub(r"\d+", "0", firsts[0]) not in {
        re.sub(r"\d+", "0", cell) for cell in others
    }
    if is_unique and (counts_up or differs or (is_apart and len(rows) >= 20)):
        return 0
    if differs or (is_apart and has_one_pattern and len(set(firsts)) > 20):
        raise BadInput(
            f"The first column of {name} is unlike the items, but its values repeat.",
            hint="Use --id-column 1 to leave it out, --id-column none to keep it as an item, or "
            "--layout table if rows with the same value make one basket.",
        )
    return None


def _chosen_column(choice: str | int, names: list[str]) -> int | None:
    wanted, lowered = str(choice).lower(), [name.lower() for name in names]
    if wanted in lowered:
        return lowered.index(wanted)
    if wanted.isdecimal() and 1 <= int(wanted) <= (len(names) or int(wanted)):
        return int(wanted) - 1
    if wanted != "none":
        raise BadInput(
            f"There is no column {choice}.",
            hint="--id-column takes a name, a number from 1, or none.",
        )
    return None


def _column(sample: tuple[list[str], ...], at: int) -> list[str]:
    return [cells[at] if at < len(cells) else "" for cells in sample]


def _is_typed(cells: list[str]) -> bool:
    filled = list(filter(None, cells))
    return sum(_TYPED.fullmatch(cell) is not None for cell in filled) > 0.8 * len(filled)


def _is_item_header(row: Row, rows: list[Row]) -> bool:
    """Such as `id, item 1, item 2`. Items may be named so too, but recur, in any order."""
    lowered = [cell.lower() for cell in row.cells]
    items = lowered[1:] if len(lowered) > 1 and _ID_NAME.fullmatch(lowered[0]) else lowered
    stems = {item.rstrip("0123456789") for item in items}
    is_series = len(items) > 2 and len(stems) == 1 and all(stems) and not stems & set(items)
    if not is_series and not all(map(_ITEMS_NAME.fullmatch, items)):
        return False
    numbers = [int(digits[-9:]) for item in items if (digits := re.sub(r"\D", "", item))]
    counts_up = not numbers or (
        numbers[0] <= 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    )
    return counts_up and _is_novel(row, [other for other in rows if other is not row])


def _mixing(sample: list[list[str]]) -> float:
    """The share of cells whose value stands in another column too; 0 if rows repeat values."""
    cells = [(cell, at) for row in sample for at, cell in enumerate(row) if cell]
    if sum(len(set(filter(None, row))) for row in sample) < 0.9 * len(cells):
        return 0
    columns = Counter(cell for cell, _ in set(cells))
    later = [cell for cell, at in cells if at]
    return sum(columns[cell] > 1 for cell in later) / max(len(later), 1)


def _is_novel(row: Row, others: list[Row]) -> bool:
    cells = set(filter(None, row.cells))
    return not any(cells.intersection(other.cells) for other in others)


def _stands_out(first: Row, body: list[Row]) -> bool:
    """Whether it shares no item with the others, although practically all of them do."""
    counts = Counter(cell for row in body for cell in set(row.cells))
    loners = sum(all(counts[cell] == 1 for cell in row.cells if cell) for row in body)
    is_unlikely = len(body) >= 20 and loners <= len(body) // 200
    reads_as_title = len(first.cells) <= 2 and _TITLE.search(first.cells[0]) is not None
    reads_as_title = reads_as_title and not _TITLE.search(body[-1].cells[0] if body else "#")
    heads_columns = len(body) > 1 and (
        {row.fields for row in body} == {len(first.cells)} or any(map(_HEADING.search, first.cells))
    )
    return (
        (is_unlikely or reads_as_title or heads_columns)
        and _is_novel(first, body)
        and not _is_typed(first.cells)
    )


def _recurs_in_place(first: Row, body: list[Row]) -> bool:
    """Whether most of its cells are among several values of their own columns."""
    sample = tuple(row.cells for row in body if row.cells != first.cells)
    columns = (set(_column(sample, at)) - {""} for at in range(len(first.cells)))
    recurring = sum(
        cell in values and len(values) > 1
        for cell, values in zip(first.cells, columns, strict=True)
    )
    return 2 * recurring >= len(first.cells)


def _looks_like_data(first: Row, body: list[Row]) -> bool:
    sample = tuple(row.cells for row in body)
    typed = [cell for at, cell in enumerate(first.cells) if _is_typed(_column(sample, at))]
    texts = Row(0, [cell for cell in first.cells if not _TYPED.fullmatch(cell)], 0, False)
    all_typed = bool(typed) and all(map(_TYPED.fullmatch, typed))
    return all_typed and (
        len(body) < 20
        or not any(texts.cells)
        or not _is_novel(texts, body)
        or _TYPED.fullmatch(first.cells[0]) is not None
    )
