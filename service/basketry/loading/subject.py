"""What to mine in a loaded table: its item and its key, and what is unclear about them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from duckdb.sqltypes import DuckDBPyType

from basketry.db.destination import Destination
from basketry.loading.basket_key import Key, Kinds, Spell, completed_key, rows_of_first_keys
from basketry.loading.column_names import field_rank, is_order_key, item_rank, key_rank
from basketry.loading.incoming import BadInput, listed
from basketry.loading.options import Options, as_list
from basketry.loading.order_lines import OrderLines, find_order_lines, likely_items, stands_together
from basketry.loading.sample import Column, Sample, queried_sample, rows_for
from basketry.sqltext import Sql


@dataclass(frozen=True)
class Subject:
    item: str | None  # SQL; None for all columns
    keys: Sequence[str] = ()
    is_list: bool = False
    is_text: bool = False
    doubts: Sequence[str] = ()


class _List(NamedTuple):
    column: Column
    sql: str
    element: DuckDBPyType


_WIDE_TABLE = Subject(
    None,
    doubts=[
        "No column was found that ties rows into baskets. For order lines, name the columns with "
        "--key and --item. If columns hold items, use --layout baskets or --layout onehot; if a "
        "cell holds several, --split."
    ],
)


def find_subject(table: str, options: Options, spell: Spell, database: Destination) -> Subject:
    kinds = dict(database.describe(Sql(f"FROM {table}"), {}))
    sample = queried_sample(table, f"FROM {table}", kinds, database)
    keys = sample.chosen(as_list(options.key), "--key")
    told = sample.chosen([] if options.item is None else [options.item], "--item")
    key = Key(keys, [spell(each.name) for each in keys])
    lines = None if keys else find_order_lines(sample)
    lists = sorted(
        _lists(told or sample.columns, kinds, spell), key=lambda each: -item_rank(each.column.name)
    )
    if lists and (options.split or told or not _are_tags(lists[0].column, lines)):
        if lines and lines.item is lists[0].column and is_order_key(lines.key.name):
            key = Key([lines.key], [spell(lines.key.name)])
        return _list_subject(lists, key, spell)
    if not keys:
        is_whole = len(sample.rows) < rows_for(len(kinds))
        # In a long table in no order, the first rows may not show that an order's id repeats.
        named = (each for each in sample.columns if is_order_key(each.name))
        if not (first := lines.key if lines else None if is_whole else next(named, None)):
            return _WIDE_TABLE
        probe = sample if is_whole else rows_of_first_keys(table, first.name, kinds, database)
        if probe.columns[first.at].is_unique:
            return _WIDE_TABLE
        key = completed_key(probe.columns[first.at], probe, kinds, spell)
        keys, sample = ([first], sample) if stands_together(first) else (key.columns, probe)
    items = told or likely_items(sample, keys) or ([lines.item] if lines else [])
    if not items and options.key:
        raise BadInput("It is not clear which column holds the items.", hint="Name it with --item.")
    if not items:
        return _WIDE_TABLE
    doubts = [*filter(None, [key.doubt]), *_item_doubts(items, keys, sample, bool(told))]
    name = items[0].name
    return Subject(spell(name), key.spelled, False, kinds[name].id == "varchar", doubts)


def _lists(columns: Sequence[Column], kinds: Kinds, spell: Spell) -> Iterator[_List]:
    """JSON may wrap a list in an object, as in line_items.data."""
    for column in columns:
        kind, name = kinds[column.name], spell(column.name)
        inner = [(f"{name}.{spell(field)}", each) for field, each in _fields(kind)]
        for sql, each in [(name, kind), *inner]:
            if each.id in ("list", "array"):
                yield _List(column, sql, _children(each)[0][1])


def _children(kind: DuckDBPyType) -> list[tuple[str, DuckDBPyType]]:
    return [(name, each) for name, each in kind.children if isinstance(each, DuckDBPyType)]


def _fields(kind: DuckDBPyType) -> list[tuple[str, DuckDBPyType]]:
    return _children(kind) if kind.id == "struct" else []


def _are_tags(column: Column, lines: OrderLines | None) -> bool:
    """Whether its lists describe order lines, and are no baskets."""
    if not lines or not lines.is_evident or lines.item is column:
        return False
    return item_rank(lines.item.name) >= item_rank(column.name)


def _list_subject(lists: list[_List], key: Key, spell: Spell) -> Subject:
    best, *others = lists
    rank, item = item_rank(best.column.name), best.sql
    rivals = [each.column.name for each in others if item_rank(each.column.name) == rank]
    doubts = [f"The items may also be in {listed(rivals)}; --item settles it."] if rivals else []
    if fields := [name for name, _ in _fields(best.element)]:
        item = f"list_transform({item}, lambda line: line.{spell(max(fields, key=field_rank))})"
        doubts.append(
            f"Its lines have the fields {listed(fields)}; the statement can name another."
        )
    return Subject(item, key.spelled, is_list=True, doubts=doubts)


def _item_doubts(
    items: list[Column], keys: list[Column], sample: Sample, is_told: bool
) -> Iterator[str]:
    item, *rivals = items
    is_unnamed = not is_told and not item_rank(item.name) and not key_rank(keys[0].name)
    if rivals:
        yield f"The item may also be {listed([each.name for each in rivals])}; --item settles it."
    elif is_unnamed and len(sample.columns) > 3:
        yield "Only their values suggest these two columns; --key and --item name others."
    # A ledger has a row for the sale, one for each line, and one for the payment.
    baskets = list(zip(*(key.cells for key in keys), strict=True))
    count = len(set(baskets))
    for column in sample.columns:
        if count > 3 and column is not item and 1 < len(column.counts) <= 6 and not column.is_typed:
            held = Counter(cell for _, cell in set(zip(baskets, column.cells, strict=True)) if cell)
            if sum(each >= 0.95 * count for each in held.values()) > 1:
                yield (
                    f"Each basket has rows of several kinds of {column.name} "
                    f"({', '.join(column.counts)}). If only one holds items, select it with WHERE."
                )
