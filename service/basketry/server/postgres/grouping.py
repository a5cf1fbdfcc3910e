"""A query that groups by a table's primary key may select that table's other columns."""

from basketry.db.parser import Node
from basketry.server.postgres.expression import Expr
from basketry.server.postgres.scope import Source
from basketry.sqltext import fold


def add_dependent_columns(select: Node, sources: list[Source], used: set[str] | None) -> bool:
    """DuckDB wants them in GROUP BY, where they change no group. `used` is None under a star."""
    if len(select.get("group_sets", ())) != 1 or "group_expressions" not in select:
        return False
    items, grouped = select["select_list"], set()
    for each in select["group_expressions"]:
        place = int(each.number) if each.number and each.number.isdigit() else 0
        value = items[place - 1] if 0 < place <= len(items) else each
        grouped.add(tuple(map(fold, value.get("column_names", ())))[-2:])
    added = []
    for source in sources:
        names = {each.name for each in source.columns()} if source.primary_key() else set()
        missing = {
            name for name in names if grouped.isdisjoint({(fold(name),), (source.name, fold(name))})
        }
        if missing.isdisjoint(source.primary_key()):
            added += [
                (source.name, name) for name in sorted(missing) if not used or fold(name) in used
            ]
    for parts in added:
        select["group_sets"][0].append(len(select["group_expressions"]))
        reference = {"class": "COLUMN_REF", "type": "COLUMN_REF", "column_names": list(parts)}
        select["group_expressions"].append(Expr(reference))
    return bool(added)
