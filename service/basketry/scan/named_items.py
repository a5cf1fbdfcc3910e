"""Finds the items that HAVING names among those of the data, comparing as DuckDB does."""

from typing import Any

import numpy as np
import pyarrow as pa

from basketry.db.arrays import from_numpy
from basketry.db.database import Database, Values
from basketry.planning.bound_query import BoundQuery
from basketry.planning.query_plan import NamedItem
from basketry.query import ItemTest, leaves
from basketry.scan.codebook import Dictionary
from basketry.sqltext import Sql, compose, join, under_with_clauses


def find_named_items(
    bound: BoundQuery, dictionary: Dictionary, database: Database, values: Values
) -> dict[ItemTest, list[NamedItem]]:
    """Each test's items, NULLs aside. A test that cannot be taken apart is left out."""
    tests = {leaf: None for leaf in leaves(bound.wanted) if isinstance(leaf, ItemTest)}
    if not tests:
        return {}
    codes = from_numpy(np.arange(len(dictionary.ordinals)))
    table = pa.table([dictionary.decode(dictionary.ordinals), codes], ["item", "code"])
    items = compose(
        '(SELECT cast_to_type(item, {}) AS item, code FROM temp."MINE items")', bound.items.example
    )
    named, has_one_consequent = {}, bound.query.target.consequents is None
    with database.registered("MINE items", table):
        for test in tests:
            lookup = _lookup(test, items, has_one_consequent)
            query = under_with_clauses(bound.query.relation.with_clauses, lookup)
            if not database.binds(query, values):
                continue
            rows = database.rows(query, values)
            if len(test.items) > 1:
                rows = _as_one_list(test, rows, items, bound, database, values)
            named[test] = [
                NamedItem(text, frozenset(found or ())) for text, found in rows if text is not None
            ]
    return named


def _as_one_list(
    test: ItemTest,
    rows: list[tuple[Any, ...]],
    items: Sql,
    bound: BoundQuery,
    database: Database,
    values: Values,
) -> list[tuple[Any, ...]]:
    """IN gives its whole list one type and collation, so it may match other items than `=` does."""
    listed = ", ".join(test.items)
    query = compose("SELECT list(code) FROM {} WHERE item IN ({})", items, listed)
    (codes,) = database.row(under_with_clauses(bound.query.relation.with_clauses, query), values)
    is_same = set(codes or ()) == {code for _, found in rows for code in found or ()}
    return rows if is_same else [(listed, codes)]


def _lookup(test: ItemTest, items: Sql, has_one_consequent: bool) -> Sql:
    if test.is_list:
        (elements,) = test.items
        template = (
            "SELECT any_value(element)::VARCHAR, list(code) FILTER (code IS NOT NULL) "
            "FROM unnest({}) WITH ORDINALITY AS named(element, place) "
            "LEFT JOIN (FROM {} WHERE list_has_any([item], {})) ON list_has_any([item], [element]) "
            "GROUP BY place"
        )
        return compose(template, elements, items, elements)
    # A single consequent is compared with =, which casts more freely than a list function.
    is_compared = test.side == "consequent" and has_one_consequent
    match = "item = ({})" if is_compared else "list_contains([item], {})"
    selects = (
        compose("SELECT ({})::VARCHAR, list(code) FROM {} WHERE " + match, item, items, item)
        for item in test.items
    )
    return join(" UNION ALL ", selects)
