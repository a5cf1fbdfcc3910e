"""The one query that reads a relation for all the MINEs over it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from basketry.binding.columns import BoundColumn, BoundQuery, numbered, select_from
from basketry.binding.points import place_constants
from basketry.db.database import Database, Values
from basketry.planning.intervals import Selector, build_selector
from basketry.query import Opaque
from basketry.sqltext import Sql, compose, join

# Unlike IS TRUE, this stops early as WHERE does, so that `kind = 'number'` guards `x::INT > 0`.
_FLAG = "CASE WHEN ({}) THEN true ELSE false END"
_BARE_COLUMN = re.compile(r'(?:\w+|"[^"]+")(?:\.(?:\w+|"[^"]+"))*')

BasketForm = tuple[BoundColumn, ...]  # items and keys


@dataclass(frozen=True)
class ScanQuery:
    """Its columns are the `values`, the `keys`, then the selector's bands and flags."""

    sql: Sql
    values: list[BoundColumn]  # items and group columns
    keys: list[BoundColumn]
    wheres: list[Sql]
    selector: Selector | None  # None if there is just one WHERE, which the query applies

    def positions(self, form: BasketForm) -> list[int]:
        items, *keys = form
        return [
            self.values.index(items),
            *(len(self.values) + self.keys.index(key) for key in keys),
        ]

    @property
    def first_selector_position(self) -> int:
        return len(self.values) + len(self.keys)


def plan_scan(
    queries: Sequence[BoundQuery], database: Database, parameters: Values, tables: Sql = Sql()
) -> ScanQuery:
    """With `tables`, the query reads those in place of the relation's own."""
    relation = queries[0].query.relation
    clauses = {bound.query.where: bound.query.where_parts for bound in queries}
    values = _users((column, bound) for bound in queries for column in (bound.items, *bound.groups))
    keys = _users((column, bound) for bound in queries for column in bound.keys)
    outputs = [column.as_value(f"c{at}") for at, column in enumerate(values)]
    outputs += [column.as_key(f"c{at}") for at, column in enumerate(keys, len(values))]
    expressions = [column.expression for column in (*values, *keys)]
    selector, inner_filter, outer_filter = None, next(iter(clauses)), ""
    if len(clauses) > 1:
        parts = [(Opaque(where), parts or Opaque(where)) for where, parts in clauses.items()]
        points = place_constants((each for _, each in parts), relation, database, parameters)
        selector = build_selector(parts, points)
        expressions = [_guarded(*used) for used in (*values.items(), *keys.items())]
        expressions += [Sql(axis.band_sql()) for axis in selector.axes.values()]
        first_flag = len(expressions)
        expressions += [compose(_FLAG, flag.sql) for flag in selector.flags]
        outputs += [f"c{at}" for at in range(len(outputs), len(expressions))]
        inner_filter = Sql(selector.range_filter() or "")
        if selector.flags and all(clauses):
            # Filtering on the flags, not the clauses, draws a volatile clause only once.
            analysed = [where for where in clauses if Opaque(where) not in selector.flags]
            expressions += [_any_of(analysed)] * bool(analysed)
            outer_filter = " WHERE " + " OR ".join(
                f"c{at}" for at in range(first_flag, len(expressions))
            )
    rows = numbered(
        select_from(replace(relation, tables=tables or relation.tables), expressions, inner_filter),
        len(expressions),
    )
    sql = compose("SELECT {} FROM {}{}", ", ".join(outputs), rows, outer_filter)
    return ScanQuery(sql, list(values), list(keys), list(clauses), selector)


def _users(uses: Iterable[tuple[BoundColumn, BoundQuery]]) -> dict[BoundColumn, dict[Sql, None]]:
    """Each column, with the WHERE clauses of the queries that use it."""
    users: dict[BoundColumn, dict[Sql, None]] = {}
    for column, bound in uses:
        users.setdefault(column, {})[bound.query.where] = None
    return users


def _guarded(column: BoundColumn, wheres: dict[Sql, None]) -> Sql:
    """An expression may fail on the rows that only other queries select."""
    if not all(wheres) or _BARE_COLUMN.fullmatch(column.expression.text):
        return column.expression
    is_used = _any_of(compose(_FLAG, where) for where in wheres)
    return compose("CASE WHEN {} THEN ({}) END", is_used, column.expression)


def _any_of(wheres: Iterable[Sql]) -> Sql:
    return join(" OR ", (compose("({})", where) for where in wheres))
