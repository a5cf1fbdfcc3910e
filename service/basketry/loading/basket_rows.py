"""The query for the layouts `baskets` and `onehot`: `basket_id`, `items`, and any other columns."""

from collections.abc import Sequence
from contextlib import closing

import pyarrow as pa

from basketry.db.arrays import from_texts
from basketry.loading.incoming import Reading, distinct_names
from basketry.loading.layout import Roles
from basketry.loading.matrix import dense_item_lists, named_lists, note_quantities, presence_in
from basketry.loading.sample import Sample
from basketry.sqltext import Sql, quote_name

NUMBER = "row_number() OVER ()"
_BATCH_CELLS = 1 << 25


def basket_select(rows: str, number: str, items: str, others: dict[str, str]) -> str:
    names = distinct_names(["basket_id", "items", *others])[2:]
    entries = [f"{number} AS basket_id", f"{items} AS items"]
    entries += [
        f"{value} AS {quote_name(name)}" for name, value in zip(names, others.values(), strict=True)
    ]
    return f"SELECT {', '.join(entries)} FROM {rows}"


def onehot_lists(
    select: str, cells: Sequence[str], reading: Reading, names: Sequence[str]
) -> list[pa.Array]:
    """The numbers of each row's items. SQL is slow to plan a test for each column."""
    query, rows = Sql(f"SELECT {', '.join(cells)} FROM ({select})"), _BATCH_CELLS // len(cells)
    lists, counting = [], set()
    with closing(reading.scout.batches(query, {}, max(2048, min(rows, 1 << 18)))) as batches:
        for batch in batches:
            present, with_quantities = presence_in(batch.columns, names)
            lists.append(dense_item_lists(present.T))
            counting |= with_quantities
    note_quantities([name for name in names if name in counting], reading)
    return lists


def onehot_select(
    lists: list[pa.Array],
    names: Sequence[str],
    select: str,
    others: dict[str, str],
    reading: Reading,
) -> str:
    """`others` are values in `select`, which has a row for each list."""
    shared = reading.share(named_lists(lists, from_texts(names)))
    rows = f'(SELECT items AS "MINE items" FROM {shared})'
    if others:
        rows += f" POSITIONAL JOIN ({select})"
    return basket_select(rows, NUMBER, '"MINE items"', others)


def with_number_items(select: str, sample: Sample, roles: Roles, reading: Reading) -> str:
    """Items that are all plain whole numbers become integers."""
    firsts = (row[at] for row in sample.rows[:20] for at in roles.items(len(row)))
    has_words = any(cell[:1].isalpha() and cell != roles.padding for cell in firsts)
    if has_words or reading.target_types.get("items") == "VARCHAR[]":
        return select
    plain = "coalesce(TRY_CAST(item AS BIGINT)::VARCHAR = item, false)"
    facts = (
        f"SELECT bool_and({plain}), max(abs(TRY_CAST(item AS HUGEINT))) "
        "FROM (SELECT unnest(items) AS item FROM ({}))"
    )
    if not reading.row(facts.replace("{}", f"{select} LIMIT 2048"))[0]:
        return select
    are_numbers, largest = reading.row(facts.replace("{}", select))
    kind = "INTEGER" if are_numbers and largest < 2**31 else "BIGINT"
    return f"SELECT * REPLACE (items::{kind}[] AS items) FROM ({select})" if are_numbers else select
