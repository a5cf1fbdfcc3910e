"""Lays out rows whose columns have types: of Parquet, JSON, databases and data frames."""

from collections.abc import Sequence

from basketry.loading.basket_rows import (
    NUMBER,
    basket_select,
    onehot_lists,
    onehot_select,
    with_number_items,
)
from basketry.loading.cell_lists import trimmed_items
from basketry.loading.column_names import is_id
from basketry.loading.incoming import BadInput, Incoming, Reading, located
from basketry.loading.layout import Roles, judge
from basketry.loading.sample import Sample, queried_sample, text_sql
from basketry.loading.tables import finished_table, lists_to_split
from basketry.sqltext import quote_name, quote_text

_LISTS = ("list", "array")


def laid_out(
    source: str,
    select: str,
    reading: Reading,
    folders: Sequence[str] = (),
    roles: Roles | None = None,
) -> Incoming:
    """`folders` are the last columns, and hold no items. `roles` if they have been judged."""
    kinds = reading.describe(select)
    names = [name for name in kinds if name not in folders]
    sample = queried_sample(source, f"FROM ({select})", {n: kinds[n] for n in names}, reading.scout)
    lists = [at for at, name in enumerate(names) if kinds[name].id in _LISTS]
    if roles is None and lists:
        roles = _roles_beside(lists, sample, reading)
    roles = roles or judge(sample, reading, reading.options.layout)
    reading.notices.extend(roles.notices)
    if roles.layout == "table":
        nested = {
            at for at, name in enumerate(names) if kinds[name].id in (*_LISTS, "struct", "map")
        }
        forms = (
            {} if lists and not reading.options.split else lists_to_split(sample, reading, nested)
        )
        return Incoming(finished_table(select, names, forms, sample, reading), "table")
    items = [names[at] for at in roles.items(len(names))]
    others = {name: quote_name(name) for name in [*(names[at] for at in roles.kept), *folders]}
    if roles.layout == "onehot":
        is_plain = ("boolean", "tinyint", "smallint", "integer", "bigint")
        cells = [quote_name(n) if kinds[n].id in is_plain else text_sql(n, kinds[n]) for n in items]
        try:
            found = onehot_lists(select, cells, reading, items)
        except BadInput as error:
            raise located(error, lambda *_: source) from None
        return Incoming(onehot_select(found, items, select, others, reading), "onehot")
    if lists:
        return Incoming(
            basket_select(f"({select})", NUMBER, quote_name(items[0]), others), "baskets"
        )
    slots = (
        f"nullif({text_sql(name, kinds[name])}, {quote_text(roles.padding)})" for name in items
    )
    baskets = basket_select(f"({select})", NUMBER, trimmed_items(f"[{', '.join(slots)}]"), others)
    return Incoming(with_number_items(baskets, sample, roles, reading), "baskets")


def _roles_beside(lists: list[int], sample: Sample, reading: Reading) -> Roles:
    """A column of lists can be mined as it is."""
    if reading.options.layout in (None, "table"):
        return Roles("table")
    if len(lists) > 1 or reading.options.layout == "onehot":
        names = ", ".join(sample.columns[at].name for at in lists)
        raise BadInput(f"{sample.source} has lists in {names}.", hint="Use --layout table.")
    ids = sample.chosen(reading.options.id_columns, "--id-column")
    stored = reading.target_types
    left_out = [
        each.at
        for each in sample.columns
        if each in ids or (stored and is_id(each.name) and each.name.lower() not in stored)
        if each.at not in lists
    ]
    kept = [each.at for each in sample.columns if each.at not in (*lists, *left_out)]
    return Roles("baskets", kept, left_out)
