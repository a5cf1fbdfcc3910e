"""What to mine in a loaded table: its item and its key, and what is unclear about them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from duckdb.sqltypes import DuckDBPyType

from basketry.db.destination import Destination
from basketry.loading.column_names import PERSON_RANK, field_rank, is_place, item_rank, key_rank
from basketry.loading.incoming import BadInput, listed
from basketry.loading.options import Options, as_list
from basketry.loading.order_lines import find_order_lines, likely_items, stands_together
from basketry.loading.sample import Column, Sample, queried_sample, rows_for
from basketry.sqltext import Sql, quote_name

Spell = Callable[[str], str]

_PROBED_KEYS = 100
_NO_KEY = (
    "No column was found that ties rows into baskets. For order lines, name the columns with --key "
    "and --item. If columns hold items, use --layout baskets or --layout onehot; if a cell holds "
    "several, --split."
)


@dataclass(frozen=True)
class Subject:
    item: str | None  # SQL; None for all columns
    keys: Sequence[str] = ()
    is_list: bool = False
    is_text: bool = False
    doubts: Sequence[str] = ()


def find_subject(
    table: str, layout: str, options: Options, spell: Spell, database: Destination
) -> Subject:
    if layout != "table":
        return Subject("items", is_list=True)
    kinds = dict(database.describe(Sql(f"FROM {table}"), {}))
    sample = queried_sample(table, f"FROM {table}", kinds, database)
    keys = sample.chosen(as_list(options.key), "--key")
    told = sample.chosen([] if options.item is None else [options.item], "--item")
    lists = [each for each in told or sample.columns if kinds[each.name].id in ("list", "array")]
    lists.sort(key=lambda column: -item_rank(column.name))
    lines = None if keys else find_order_lines(sample)
    are_lines = lines and lines.is_evident and not options.split and not told
    if lists and not (
        are_lines
        and lines
        and item_rank(lines.item.name) >= item_rank(lists[0].name)
        and lines.item not in lists
    ):
        if not keys and lines and key_rank(lines.key.name) > PERSON_RANK and lines.item in lists:
            keys = [lines.key]
        return _list_subject(lists, [spell(each.name) for each in keys], kinds, spell)
    doubts: list[str] = []
    spelled = [spell(each.name) for each in keys]
    if not keys:
        is_whole = len(sample.rows) < rows_for(len(kinds))
        # In a long table in no order, the first rows may not show that an order's id repeats.
        named = (
            each for each in sample.columns if key_rank(each.name) > PERSON_RANK and not is_whole
        )
        if not (key := lines.key if lines else next(named, None)):
            return Subject(None, doubts=[_NO_KEY])
        probe = sample if is_whole else _rows_of_some_keys(table, key, kinds, database)
        key = probe.columns[key.at]
        keys, spelled = _completed_key(key, probe, kinds, spell)
        if key.is_unique:
            return Subject(None, doubts=[_NO_KEY])
        doubts += _key_doubts(key, keys, spelled)
        if lines and len(keys) == 1 and stands_together(lines.key):
            keys = [lines.key]
        else:
            sample = probe
    items = told or likely_items(sample, keys) or ([lines.item] if lines else [])
    if not items:
        if options.key:
            raise BadInput(
                "It is not clear which column holds the items.", hint="Name it with --item."
            )
        return Subject(None, doubts=[_NO_KEY])
    is_unnamed = not told and not item_rank(items[0].name) and not key_rank(keys[0].name)
    if items[1:]:
        doubts.append(
            f"The item may also be {listed([each.name for each in items[1:]])}; --item settles it."
        )
    elif is_unnamed and len(kinds) > 3:
        doubts.append("Only their values suggest these two columns; --key and --item name others.")
    if marks := _kinds_of_rows(keys, items[0], sample):
        doubts.append(
            f"Each basket has rows of several kinds of {marks.name} ({', '.join(marks.counts)}). "
            "If only one kind holds items, select it with WHERE."
        )
    name = items[0].name
    return Subject(spell(name), spelled, False, kinds[name].id == "varchar", doubts)


def _list_subject(
    lists: list[Column], keys: list[str], kinds: dict[str, DuckDBPyType], spell: Spell
) -> Subject:
    best, *others = lists
    item, element = spell(best.name), kinds[best.name].children[0][1]
    rivals = [each.name for each in others if item_rank(each.name) == item_rank(best.name)]
    doubts = [f"The items may also be in {listed(rivals)}; --item settles it."] if rivals else []
    if isinstance(element, DuckDBPyType) and element.id == "struct":
        fields = [name for name, _ in element.children]
        named = max(fields, key=field_rank)
        item = f"list_transform({item}, lambda line: line.{spell(named)})"
        doubts.append(
            f"Its lines have the fields {listed(fields)}; the statement can name another."
        )
    return Subject(item, keys, is_list=True, doubts=doubts)


def _rows_of_some_keys(
    table: str, key: Column, kinds: dict[str, DuckDBPyType], database: Destination
) -> Sample:
    """All rows of the first few, wherever in the table they are."""
    value = quote_name(key.name)
    firsts = f"SELECT {value} FROM {table} LIMIT {_PROBED_KEYS}"
    select = (
        f"FROM (FROM {table} WHERE list_contains((SELECT list({value}) FROM ({firsts})), {value}))"
    )
    return queried_sample(table, select, kinds, database)


def _completed_key(
    key: Column, probe: Sample, kinds: dict[str, DuckDBPyType], spell: Spell
) -> tuple[list[Column], list[str]]:
    """A basket has one day and one place. Receipt numbers restart, and a customer comes again."""
    keys, spelled = [key], [spell(key.name)]
    rank = key_rank(key.name)
    if key.is_temporal or (rank > PERSON_RANK and stands_together(key)):
        return keys, spelled
    times = [
        each for each in probe.columns if kinds[each.name].id.startswith(("date", "timestamp"))
    ]
    for column in [*(each for each in probe.columns if is_place(each.name)), *times[:1]]:
        value = spell(column.name)
        if kinds[column.name].id.startswith("timestamp"):
            days = replace(column, cells=[cell[:10] for cell in column.cells])
            if rank > PERSON_RANK or _repeats([*keys, column]) < _repeats([*keys, days]) / 2:
                column, value = days, f"{value}::DATE"
        rows, before, after = len(probe.rows), _repeats(keys), _repeats([*keys, column])
        is_visit = rank == PERSON_RANK and kinds[column.name].id == "date"
        parts_baskets = rows - after >= 1.2 * (rows - before) and 6 * after >= rows
        if column is not key and column.filled == rows and (is_visit or parts_baskets):
            keys.append(column)
            spelled.append(value)
    if till := _what_tells_runs_apart(keys, probe):
        keys, spelled = [*keys, till], [*spelled, spell(till.name)]
    return keys, spelled


def _what_tells_runs_apart(keys: list[Column], probe: Sample) -> Column | None:
    """Where lines come in runs and a key has several, a column that gives each run its own."""
    rows, runs = len(probe.rows), _runs(keys)
    if runs > 0.8 * rows or rows - _repeats(keys) > 0.8 * runs:
        return None
    fitting = (
        column
        for column in probe.columns
        if column.filled == rows and not column.is_amount and not column.is_temporal
        if rows - _repeats([*keys, column]) >= 0.98 * _runs([*keys, column]) <= 1.2 * runs
    )
    return min(fitting, key=lambda column: len(column.counts), default=None)


def _runs(keys: Sequence[Column]) -> int:
    return sum(1 for _ in groupby(zip(*(key.cells for key in keys), strict=True)))


def _kinds_of_rows(keys: list[Column], item: Column, sample: Sample) -> Column | None:
    """A ledger has a row for the sale, one for each line, and one for the payment."""
    baskets = list(zip(*(key.cells for key in keys), strict=True))
    count = len(set(baskets))
    for column in sample.columns:
        if column is not item and 1 < len(column.counts) <= 6 and not column.is_typed:
            held = Counter(cell for _, cell in set(zip(baskets, column.cells, strict=True)) if cell)
            if count > 3 and sum(n >= 0.95 * count for n in held.values()) > 1:
                return column
    return None


def _repeats(keys: Sequence[Column]) -> int:
    return len(keys[0].cells) - len(set(zip(*(key.cells for key in keys), strict=True)))


def _key_doubts(key: Column, keys: list[Column], spelled: list[str]) -> Iterator[str]:
    rank = key_rank(key.name)
    if key.is_temporal or rank == PERSON_RANK:
        yield "No column was found that numbers the orders; --key names one."
    elif len(keys) > 1:
        yield f"A {key.name} comes again with another {listed(spelled[1:])}; --key settles it."
    elif not stands_together(key) and (not rank or key.neighbours > key.filled / 4):
        yield (
            f"Values of {key.name} come again far apart. If it takes more columns to tell baskets "
            "apart, name each with --key."
        )
