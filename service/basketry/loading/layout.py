"""The one judge of layout, for files, frames, matrices and lists.

Order lines have a key that repeats and an item that recurs across keys. Slots share one vocabulary.
A matrix is mostly absence. Whatever is none of these stays a table.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from basketry.loading import matrix, slots
from basketry.loading.cell_lists import find_list_form
from basketry.loading.column_names import is_id, is_order_key, is_row_number
from basketry.loading.incoming import BadInput, Reading, distinct_names, listed
from basketry.loading.options import as_list
from basketry.loading.order_lines import find_order_lines
from basketry.loading.sample import MANY_ROWS, Column, Sample

KEPT_AS_ITEMS = "The first column of {} was kept as items. For ids, use --id-column 1."

_FEW_FLAGS = 7


@dataclass(frozen=True)
class Roles:
    """Columns by their places. In `baskets` and `onehot`, all that are not listed hold items."""

    layout: str
    kept: list[int] = field(default_factory=list)  # they follow the items
    left_out: list[int] = field(default_factory=list)
    padding: str = ""
    notices: list[str] = field(default_factory=list)

    def items(self, width: int) -> list[int]:
        return sorted(set(range(width)).difference(self.kept, self.left_out))


class Unclear(BadInput):
    def __init__(self, source: str) -> None:
        super().__init__(
            f"It is not clear how {source} is laid out.",
            hint="Use --layout table for order lines or a wide table, --layout baskets for a "
            "basket a line, or --layout onehot for a column of true and false for each item.",
        )


def judge(sample: Sample, reading: Reading, layout: str | None) -> Roles:
    options = reading.options
    has_same_columns = {name.lower() for name in sample.names or ["?"]} <= {*reading.target_types}
    if layout is None and (options.is_about_table or has_same_columns or not sample.rows):
        layout = "table"
    if layout == "table":
        return Roles("table")
    chosen_id = sample.chosen(options.id_columns, "--id-column")
    told = {column.at for column in (*chosen_id, *sample.chosen(as_list(options.keep), "--keep"))}
    padding = slots.find_padding(sample)
    unpadded = sample
    if padding:
        rows = [[cell if cell != padding else "" for cell in row] for row in sample.rows]
        unpadded = replace(sample, rows=rows)
    open_columns = [column for column in unpadded.columns if column.at not in told]
    layout, items = _find_items(unpadded, open_columns, reading, layout)
    if layout == "table":
        return Roles("table")
    places = {column.at for column in items}
    others = [column for column in sample.columns if column.at not in places]
    ids = chosen_id if options.id_column is not None else _spare_ids(others, told, reading)
    left_out = [each for each in others if each in ids or not (each.name or each.filled)]
    kept = [column for column in others if column not in left_out]
    roles = Roles(layout, [each.at for each in kept], [each.at for each in left_out], padding)
    guessed = [each for each in kept if each.at not in told]
    notices = _notices(sample, roles, items, guessed, ids if not chosen_id else [], reading)
    return replace(roles, notices=list(notices))


def _find_items(
    sample: Sample, columns: list[Column], reading: Reading, layout: str | None
) -> tuple[str, list[Column]]:
    if not columns:
        raise BadInput(f"No column of {sample.source} is left for the items.")
    leading = []
    if sample.names is None and reading.options.id_column is None:
        leading = slots.leading_columns(sample)
    after = [column for column in columns if column.at >= len(leading)]
    flags = [] if layout == "baskets" else matrix.item_columns(after, layout == "onehot")
    if layout == "onehot":
        return layout, flags or columns
    is_named = sample.names is not None
    found = slots.named_slots(columns) if is_named else slots.without_trailing(after, sample)
    if layout == "baskets":
        _require_no_repeating_id(sample, after, reading)
        return layout, found or _without_ids(columns, reading)
    # Baskets of numbers also hold nothing but numbers and blanks, but they fill up from the left.
    is_matrix = matrix.is_matrix(flags, sample) and (
        all(map(matrix.has_flags, flags)) or not slots.is_padded(flags)
    )
    if is_matrix and (is_named or not sample.is_ragged):
        return ("table", []) if _are_flags_of_lines(flags, sample) else ("onehot", flags)
    if is_named:
        are_baskets = found and not _has_lines_beside(found, sample)
        return ("baskets", found) if are_baskets else ("table", [])
    return _judge_without_names(sample, found, reading)


def _judge_without_names(
    sample: Sample, after: list[Column], reading: Reading
) -> tuple[str, list[Column]]:
    is_even = not sample.is_ragged and not slots.is_padded(sample.columns)
    is_told = reading.options.header is not None
    if is_even and slots.has_runs(sample):
        is_apart = slots.is_first_apart(sample) or not slots.are_unnamed_slots(after, sample)
        if is_told or is_apart or len(sample.rows) >= MANY_ROWS:
            return "table", []
        raise Unclear(sample.source)
    if slots.are_unnamed_slots(after, sample):
        _require_no_repeating_id(sample, after, reading)
        return "baskets", after
    if is_told or find_order_lines(sample) or any(map(find_list_form, sample.columns)):
        return "table", []
    raise Unclear(sample.source)


def _require_no_repeating_id(sample: Sample, items: list[Column], reading: Reading) -> None:
    if reading.options.id_column is None and sample.names is None and items[0].at == 0:
        slots.require_items_first(sample)


def _are_flags_of_lines(flags: Sequence[Column], sample: Sample) -> bool:
    """Beside many flags, a store and its customers pass for lines, so the key needs a name."""
    if len(flags) <= _FEW_FLAGS:
        return _has_lines_beside(flags, sample)
    places = {column.at for column in flags}
    others = [column for column in sample.columns if column.at not in places]
    rows = list(zip(*(column.cells for column in others), strict=True))
    lines = find_order_lines(Sample(sample.source, [column.name for column in others], rows))
    return lines is not None and is_order_key(lines.key.name)


def _has_lines_beside(items: Sequence[Column], sample: Sample) -> bool:
    lines = find_order_lines(sample)
    return bool(lines and lines.is_evident and {lines.key, lines.item}.isdisjoint(items))


def _without_ids(columns: list[Column], reading: Reading) -> list[Column]:
    if len(columns) == 1 or reading.options.id_column is not None:
        return columns
    ids = [each for each in columns if is_id(each.name) and (each.name or each.at == 0)]
    return [each for each in columns if each not in ids and not each.is_temporal] or columns


def _spare_ids(others: list[Column], told: set[int], reading: Reading) -> list[Column]:
    """An id is left out where `basket_id` says as much, it has no name, or the table lacks it."""

    def is_spare(column: Column) -> bool:
        if reading.target_types and column.name:
            stored = distinct_names(["basket_id", "items", column.name])[-1]
            return stored.lower() not in reading.target_types
        return not column.name or (is_row_number(column.name) and slots.numbers_the_rows(column))

    ids = (each for each in others if each.is_unique or (each.name and is_id(each.name)))
    first = next((each for each in ids if each.at not in told and not each.is_temporal), None)
    return [first] if first and is_spare(first) else []


def _notices(
    sample: Sample,
    roles: Roles,
    items: list[Column],
    kept: list[Column],
    ids: list[Column],
    reading: Reading,
) -> Iterator[str]:
    def spelled(columns: Sequence[Column]) -> str:
        return listed([each.name or f"column{each.at + 1}" for each in columns])

    source = sample.source
    for column in ids:
        if not column.name or not is_row_number(column.name) or reading.target_types:
            yield (
                f"Column {column.name or column.at + 1} of {source} was left out as an id. "
                f"--keep {column.at + 1} keeps it as a column, and --id-column none as an item."
            )
    if kept:
        yield (
            f"The items of {source} were taken from {spelled(items)}, and not from "
            f"{spelled(kept)}. --layout table keeps all columns as they are."
        )
    if roles.layout == "baskets" and roles.padding:
        yield f"In {source}, {roles.padding} was taken for an empty slot."
    if roles.layout == "baskets" and sample.names and all(each.name.isdecimal() for each in items):
        yield f"The first row of {source} was taken for the slots' numbers. --no-header keeps it."
    if roles.layout == "onehot" and sample.names is None:
        yield f"{source} has no header, so its items are named after their places."
    is_open = roles.layout == "baskets" and reading.options.id_column is None and not sample.names
    is_telling = items[0].is_unique or (len(sample.rows) >= MANY_ROWS and len(items) > 1)
    may_be_ids = items[0].at == 0 and is_telling and len(sample.rows) > 2
    if is_open and may_be_ids and slots.is_first_apart(sample):
        yield KEPT_AS_ITEMS.format(source)
