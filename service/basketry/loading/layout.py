"""Recognises how a file lays its baskets out, from its first rows.

A table's columns each hold their own kind of value. In a file of baskets the same items turn up in
any column, but only once in a row. A one-hot table holds nothing but true and false.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from basketry.loading.clues import (
    FALSE_WORDS,
    HEADING,
    ID_NAME,
    TOTAL,
    TYPED,
    cells_at,
    has_runs,
    header_position,
    is_item_header,
    is_novel,
    is_typed,
    looks_like_data,
    mixed_share,
    recurs_in_place,
    stands_out,
)
from basketry.loading.head import FIMI, Head, Row
from basketry.loading.id_column import (
    chosen_column,
    find_index_column,
    id_notices,
    is_index,
    leading_id,
)
from basketry.loading.incoming import BadInput
from basketry.loading.options import Options

_FLAGS = frozenset(["", "0", "1", "0.0", "1.0", "0,0", "1,0", "true", "false"])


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
    start = 0 if options.skip is not None else header_position(rows)
    layout = layout or _guess_layout(head, start, options)
    if layout == "baskets":
        return _basket_shape(head, options)
    first, body = rows[start], rows[start + 1 :]
    has_header = options.header if options.header is not None else not looks_like_data(first, body)
    if layout == "onehot" and not has_header:
        raise BadInput(
            f"{name} needs a header, which names the items of a one-hot table.",
            hint="If its first row is one, use --header.",
        )
    if layout == "table" and has_header and not options.header and recurs_in_place(first, body):
        raise BadInput(
            f"{name}, line {first.line}: this row's values recur below it, so it may be data.",
            hint="Use --no-header, or --header if it names the columns.",
        )
    is_one_list = first.fields == 1 and _shares_items(first, body)
    if layout == "table" and has_header and options.header is None and is_one_list:
        raise BadInput(
            f"{name} seems to have a whole basket in each cell of its one column.",
            hint="Use --no-header --split column1, or --header if its first row is a name.",
        )
    data = body if has_header else rows[start:]
    sample, names = tuple(row.cells for row in data), first.cells if has_header else None
    id_column = find_index_column(first.cells, sample, options) if layout == "onehot" else None
    shape = Shape(layout, first.line + has_header, names, first.fields, id_column, sample)
    return replace(shape, notices=tuple(_doubts(name, shape, data, options)))


def _shares_items(first: Row, body: list[Row]) -> bool:
    first_items, *others = (
        {item.strip() for item in re.split("[,;|]", row.cells[0])} for row in (first, *body)
    )
    return any(len(items) > 1 and first_items & items for items in others)


def _doubts(name: str, shape: Shape, data: list[Row], options: Options) -> Iterator[str]:
    names, sample = shape.names or [], shape.sample
    if shape.layout == "onehot":
        if options.id_column is None and shape.id_column is not None:
            yield from id_notices(name, names, data, shape.id_column)
        spells_false = any(cell and cell.lower() in FALSE_WORDS for row in sample for cell in row)
        if not spells_false and shape.id_column is None and any(row.follows_gap for row in data):
            yield f"The empty rows of {name} were left out. If they are baskets, put a 0 in each."
    elif names and options.header is None and not options.split_columns:
        has_types = any(is_typed(cells_at(sample, at)) for at in range(len(names)))
        is_known = (
            HEADING.match(each.replace("_", " ")) or ID_NAME.fullmatch(each.lower())
            for each in names
        )
        if not has_types and len(sample) < 20 and not any(is_known):
            yield f"The first row of {name} was taken for a header. For data, use --no-header."


def is_onehot(names: list[str], sample: tuple[list[str], ...]) -> bool:
    flagged = [
        all(cell.lower() in _FLAGS for cell in cells_at(sample, at)) for at in range(len(names))
    ]
    has_index = not flagged[0] and is_index(names[0], cells_at(sample, 0))
    is_filled = sum(any(cells_at(sample, at)) for at in range(has_index, len(names))) >= 2
    return is_filled and all(flagged[has_index:]) and not {name.lower() for name in names} <= _FLAGS


def _without_stray_row(sample: tuple[list[str], ...]) -> tuple[list[str], ...]:
    """One row with an NA, or of sums, leaves a table one-hot. The load then stops at it."""

    def is_stray(row: list[str]) -> bool:
        numbers = sum(cell.isdecimal() and cell not in _FLAGS for cell in row)
        are_sums = numbers > max(2, len(row) // 2)
        return are_sums or any(cell.lower() in ("na", "nan", "n/a", "#n/a") for cell in row)

    kept = tuple(row for row in sample if not is_stray(row))
    return kept if len(sample) - 1 == len(kept) >= 10 else sample


def _guess_layout(head: Head, start: int, options: Options) -> str:
    first, body = head.rows[start], head.rows[start + 1 :]
    sample = tuple(row.cells for row in body)
    if options.split_columns or (not body and len(head.rows) == 1 and options.header is not False):
        return "table"
    untotalled = tuple(row for row in sample if not TOTAL.fullmatch(row[0]))
    if is_onehot(first.cells, untotalled) or is_onehot(first.cells, _without_stray_row(untotalled)):
        return "onehot"
    typed = [at for at in range(len(first.cells)) if is_typed(cells_at(sample, at))]
    named = [at for at in typed if not TYPED.fullmatch(first.cells[at])]
    mixing = mixed_share([row.cells for row in head.rows])
    widths = Counter(row.fields for row in head.rows[start:])
    is_ragged = max(widths.values()) < 0.8 * widths.total()
    lengths = Counter(len(row.cells) for row in head.rows[start:])
    is_packed = sum(all(cells) for cells in sample) >= 0.95 * len(sample)
    is_padded = is_packed and max(lengths.values()) < 0.9 * lengths.total()
    if is_item_header(first, body) and (is_ragged or (is_padded and not named) or mixing > 0.3):
        return "baskets"
    if named and (named != [0] or not (is_ragged or is_padded) or mixing < 0.3):
        return "table"
    recurs = not is_novel(first, body)
    if not (is_ragged or is_padded) and recurs and has_runs(head.rows):
        if options.header is None:
            raise _unclear(head.source.name)
        return "table"
    if mixing > 0.3 and (is_ragged or is_padded or recurs):
        return "baskets"
    if is_ragged and not typed[1:]:
        return "baskets"
    if not is_ragged and options.header is not None:
        return "table"
    if not is_ragged and not recurs and not looks_like_data(first, body):
        return "table"
    raise _unclear(head.source.name)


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
        headed = next((at for at in top if is_item_header(rows[at], rows)), 0)
        gap = max((at for at in top if rows[at].follows_gap), default=0)
        is_title = gap and all(
            len(row.cells) <= 2 and is_novel(row, rows[gap:]) for row in rows[:gap]
        )
        is_title = is_title and not any(row.follows_gap for row in rows[gap + 1 : gap + 4])
        rows = rows[headed or (gap if is_title else 0) :]
    first, body = rows[0], rows[1:]
    has_header = options.header
    if has_header is None:
        from_zero = first.cells[-3:] == [str(at) for at in range(first.fields)][-3:]
        from_one = first.cells == [str(at + 1) for at in range(len(first.cells))]
        is_numbering = (from_zero or from_one) and not is_typed([row.cells[-1] for row in body])
        has_header = is_item_header(first, body) or is_numbering
        if not has_header and options.skip is None and stands_out(first, body):
            raise BadInput(
                f"{name}, line {first.line}: nothing in this row occurs in the rows below it.",
                hint=(
                    "Use --skip with the number of lines above the baskets, --skip 0 if it is "
                    "one, or --layout table if it names the columns of a table."
                ),
            )
    data, names = body if has_header else rows, first.cells if has_header else None
    if options.id_column is None:
        id_column = leading_id(name, names, data)
        notices = id_notices(name, names, data, id_column)
    else:
        id_column, notices = chosen_column(options.id_column, names or []), ()
    return Shape("baskets", first.line + has_header, names, 0, id_column, (), notices)


def _line_shape(head: Head, options: Options, layout: str | None) -> Shape:
    if head.delimiter != FIMI:
        return Shape("baskets", 1)
    name, lines = head.source.name, (line.split() for line in head.lines)
    rows = [Row(0, cells, len(cells), False) for cells in lines if cells[0].isdigit()]
    if layout is None and {row.fields for row in rows} in ({2}, {3}) and has_runs(rows):
        raise BadInput(
            f"{name} may hold order lines, or a basket on each line.",
            hint="Use --layout table --delimiter ' ', or --layout baskets.",
        )
    is_open = options.id_column is None and len(rows) >= 20
    return Shape("baskets", 1, notices=id_notices(name, None, rows, None) if is_open else ())
