"""What a load left in its table, and a first statement to try on it."""

import re
from dataclasses import dataclass, field
from functools import partial
from itertools import compress

from basketry.db.destination import Destination
from basketry.sqltext import RESERVED_WORDS, Sql, quote_name, spell_name

_KEY_NAMES = (
    r"order|invoice|transaction|basket|receipt|ticket|session|visit|cart|^tid$",
    r"member|customer|user|client",
)
_ITEM_NAMES = (
    r"(item|product|article)_? ?(name|desc\w*)|description",
    r"^(item|product|article)s?$",
    r"item|product|article|sku|code",
)
_MOST_KEYS = 20
_TAIL = "HAVING size >= 2 ORDER BY support DESC LIMIT 10"


@dataclass(frozen=True)
class LoadSummary:
    """`baskets` and `items` are counted over the whole table, as `statement` would see it."""

    table: str
    layout: str
    rows: int  # that were added
    baskets: int
    items: int | None  # None for a wide table
    statement: str
    notices: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        items = "" if self.items is None else f" of {self.items:,} different items"
        return (
            f"Loaded {self.rows:,} rows into {self.table} (layout {self.layout}). "
            f"It holds {self.baskets:,} baskets{items}. Try:\n{self.statement};"
        )


def summarise(
    table: str, layout: str, rows: int, notices: list[str], database: Destination
) -> LoadSummary:
    source = quote_name(table)
    columns: dict[str, str] = {
        name: kind.id for name, kind in database.describe(Sql(f"FROM {source}"), {})
    }
    reserved = {word for (word,) in database.rows(Sql(RESERVED_WORDS), {})}
    spell = partial(spell_name, reserved=reserved)
    lists = [name for name, kind in columns.items() if kind in ("list", "array")]
    keys, item = ([], lists[0]) if lists else _order_line_columns(source, columns, database)
    baskets, items, subject = "count(*)", "NULL", "COLUMNS (*)"
    if item and keys:
        key = ", ".join(map(spell, keys))
        known = " AND ".join(f"{spell(name)} IS NOT NULL" for name in keys)
        subject, items = f"{spell(item)} PER {key}", f"count(DISTINCT {spell(item)})"
        baskets = f"count(DISTINCT ({key})) FILTER ({known})"
    elif item:
        subject = spell(item)
        lines = f"SELECT unnest({subject}) AS item FROM {source}"
        items = f"(SELECT count(DISTINCT item) FROM ({lines}))"
    counts = database.row(Sql(f"SELECT {baskets}, {items} FROM {source}"), {})
    statement = f"MINE ITEMSETS OF {subject} FROM {spell(table)} {_TAIL}"
    return LoadSummary(table, layout, rows, counts[0], counts[1], statement, notices)


def _order_line_columns(
    source: str, columns: dict[str, str], database: Destination
) -> tuple[list[str], str | None]:
    """The likeliest basket key and item, going by names and by which values repeat."""
    names = [
        name
        for name, kind in columns.items()
        if not re.match("date|time|bool|double|float|decimal", kind)
        or (kind == "double" and name.lower().endswith(("id", "_no")))  # as pandas writes ids
    ]
    if not names:
        return [], None

    def named(patterns: tuple[str, ...], choices: list[str]) -> str | None:
        found = (name for each in patterns for name in choices if re.search(each, name.lower()))
        return next(found, None)

    # Each count(DISTINCT) takes megabytes, so a wide table cannot have one for every column.
    key_names = (*_KEY_NAMES, r"(^|_)id$")
    asked = [names[0], *(name for name in names[1:] if named(key_names, [name]))][:_MOST_KEYS]
    counts = ", ".join(
        f"count(DISTINCT {quote_name(name)}) < count({quote_name(name)})" for name in asked
    )
    repeats = database.row(Sql(f"SELECT {counts} FROM (FROM {source} LIMIT 20000)"), {})
    repeating = list(compress(asked, repeats))
    key = named(key_names, [name for name in repeating if not named(_ITEM_NAMES[:2], [name])])
    if key is None and len(columns) == 2 and next(iter(columns)) in repeating:
        key = next(iter(columns))
    others = [name for name in names if name != key]
    texts = [name for name in others if columns[name] == "varchar"]
    item = named(_ITEM_NAMES, others) or next(iter(texts or others), None)
    if key is None or item is None:
        return [], None
    days = [name for name, kind in columns.items() if kind == "date"]
    is_person = not named(_KEY_NAMES[:1], [key]) and named(_KEY_NAMES[1:], [key])
    return [key, *days[:1]] if is_person else [key], item
