"""What a load left in its table, and a first statement to try on it."""

from dataclasses import dataclass, field
from functools import partial

from basketry.db.destination import Destination
from basketry.loading.options import Options
from basketry.loading.subject import Subject, find_subject
from basketry.loading.writer import Target
from basketry.sqltext import RESERVED_WORDS, Sql, spell_name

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
    doubts: list[str] = field(default_factory=list)  # about the statement, and so the counts
    premise: str = ""  # of the counts, where the layout does not settle them

    def __str__(self) -> str:
        items = "" if self.items is None else f" of {self.items:,} different items"
        holds = "would hold" if self.doubts else "holds"
        start = f"{self.premise}, it {holds}" if self.premise else f"It {holds}"
        doubts = "".join(f"\n{doubt}" for doubt in self.doubts)
        return (
            f"Loaded {self.rows:,} rows into {self.table} (layout {self.layout}). "
            f"{start} {self.baskets:,} baskets{items}.{(doubts and doubts + '\n') or ' '}"
            f"Try:\n{self.statement};"
        )


def summarise(
    target: Target,
    layout: str,
    rows: int,
    options: Options,
    notices: list[str],
    database: Destination,
) -> LoadSummary:
    reserved = {word for (word,) in database.rows(Sql(RESERVED_WORDS), {})}
    spell = partial(spell_name, reserved=reserved)
    subject = Subject("items", is_list=True)
    if layout == "table":
        subject = find_subject(target.sql, options, spell, database)
    item, key, doubts = subject.item, ", ".join(subject.keys), list(subject.doubts)
    known = " AND ".join(f"{each} IS NOT NULL" for each in subject.keys) or "true"
    counted = f"count(DISTINCT ({key})) FILTER ({known})" if key else "count(*)"
    lines = f"SELECT {f'unnest({item})' if subject.is_list else item} AS item FROM {target.sql}"
    spellings = "[count(item), count(DISTINCT trim(item::VARCHAR))]"
    distinct = f"(SELECT {spellings} FROM (SELECT DISTINCT item FROM ({lines})))"
    strays = f"count({item or 1}) FILTER (NOT ({known}))"
    query = f"SELECT {counted}, {strays}, {distinct if item else '[NULL, NULL]'} FROM {target.sql}"
    baskets, keyless, (items, trimmed) = database.row(Sql(query), {})
    if trimmed != items and not subject.is_list and subject.is_text:
        item, items = f"trim({item})", trimmed
    if keyless:
        doubts.append(
            f"{keyless:,} of its rows have no {key}, and are in no basket. "
            "If they continue the order above them, load again with --fill-down COLUMN."
        )
    premise = "With a basket in each row" if layout == "table" else ""
    if subject.is_list and layout == "table":
        premise += f" and the items in {item}"
    if key:
        premise = f"With {key} as the basket and {item} as the item"
    table = ".".join(map(spell, target.parts))
    of = f"{item} PER {key}" if key else item or "COLUMNS (*)"
    statement = f"MINE ITEMSETS OF {of} FROM {table} {_TAIL}"
    name = ".".join(target.parts)
    return LoadSummary(name, layout, rows, baskets, items, statement, notices, doubts, premise)
