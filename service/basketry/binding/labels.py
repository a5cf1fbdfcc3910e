"""Binds LABEL, whose names come from a second reading of the rows."""

from dataclasses import replace

from basketry.binding.analyzer import Analyzer
from basketry.db.database import Database, Values
from basketry.errors import Error, NotSupported
from basketry.planning.bound_query import select_from
from basketry.planning.dependencies import Trait
from basketry.query import MiningQuery
from basketry.sqltext import Sql, compose


def bind_label(query: MiningQuery, database: Database, analyzer: Analyzer, values: Values) -> Sql:
    """A query for the item and the name of each row that passes WHERE, even if it fails FILTER."""
    items, relation, where = query.items, query.relation, query.where
    item, at = items.unfiltered or items.expression, items.label.locate()
    # A common table that draws has been stored by the time that it is read.
    own_rows = select_from(replace(relation, with_clauses=()), [item], where)
    if analyzer.dependencies(own_rows.text, values).has(Trait.DRAWS | Trait.DRAWS_IN_VIEW):
        raise NotSupported(
            "LABEL reads the rows again, and these are drawn at random each time.",
            at=at,
            hint="Draw them once, as in WITH drawn AS (FROM sales USING SAMPLE 10%) MINE ...",
        )
    rows = select_from(relation, [item, items.label], where)
    if len(database.describe(rows, values)) != 2:
        raise Error("LABEL must be one expression, not a set of columns.", at=at, sqlstate="42804")
    if not items.filter:
        return rows
    # FILTER may be what keeps the item from failing. TRY does not take every expression.
    tried = select_from(relation, [compose("TRY({})", item), items.label], where)
    return tried if database.binds(tried, values) else rows
