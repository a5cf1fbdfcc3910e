"""Binds the WHERE clauses of a batch. DuckDB casts and orders the constants in them."""

import re
from collections.abc import Iterable, Mapping

from basketry.binding.columns import bind_columns
from basketry.db.database import Database, Values
from basketry.language.where import parse_where
from basketry.planning.bound_query import BoundColumn, BoundQuery
from basketry.planning.intervals import Point
from basketry.planning.scan_plan import Filters
from basketry.query import ColumnTest, Condition, Opaque, Relation, leaves
from basketry.sqltext import Sql, quote_text

_SMALL_NUMBER = re.compile(r"-?[0-9]{1,9}")
_EXACT = frozenset(
    "tinyint smallint integer bigint utinyint usmallint uinteger ubigint decimal".split()
)
# The constants that DuckDB casts to a column's type, or that mean the same if they are so cast.
# With any others it may cast the column, which can make two of its values equal.
_CONSTANT_TYPES = {
    **dict.fromkeys(_EXACT, _EXACT),
    "double": _EXACT | {"double"},
    "boolean": {"boolean"},
    "varchar": {"varchar"},
    "time": {"varchar", "time"},
    "date": {"varchar", "date"},
    "timestamp": {"varchar", "date", "timestamp"},
    "timestamp with time zone": {"varchar", "date", "timestamp", "timestamp with time zone"},
    "timestamp_ns": {"varchar"},
}


def bind_filters(
    queries: Iterable[BoundQuery], database: Database, values: Values
) -> dict[Relation, Filters]:
    """For each relation whose queries could share a scan, and differ in their WHERE."""
    clauses: dict[Relation, dict[Sql, None]] = {}
    for bound in queries:
        if bound.shares_scan:
            clauses.setdefault(bound.query.relation, {})[bound.query.where] = None
    return {
        relation: _bind(relation, wheres, database, values)
        for relation, wheres in clauses.items()
        if len(wheres) > 1
    }


def _bind(relation: Relation, wheres: Iterable[Sql], database: Database, values: Values) -> Filters:
    parts = {where: parsed for where in wheres if (parsed := parse_where(where))}
    constants: dict[str, dict[str, None]] = {}
    for leaf in (leaf for condition in parts.values() for leaf in leaves(condition)):
        if isinstance(leaf, ColumnTest):
            constants.setdefault(leaf.column, {}).update(
                {leaf.constant: None} if leaf.constant else {}
            )
    points, casts_text = {}, set()
    if constants:
        columns = bind_columns(relation, list(map(Sql, constants)), Sql(), database, values)
        texts = list({text: None for each in constants.values() for text in each})
        described = database.describe(Sql(f"SELECT {', '.join([*texts, '0'])}"), values)
        kinds = {text: kind.id for text, (_, kind) in zip(texts, described, strict=False)}
        for name, column in zip(constants, columns, strict=True):
            is_comparable = column.is_plain or column.type_id == "double"
            allowed = _CONSTANT_TYPES.get(column.type_id, ()) if is_comparable else ()
            usable = {text: kinds[text] for text in constants[name] if kinds[text] in allowed}
            points[name] = _rank(column, usable, database, values) if usable else {}
            if column.type_id == "varchar":
                casts_text |= {(name, text) for text in constants[name] if kinds[text] != "varchar"}

    def can_fail(leaf: Condition) -> bool:
        if isinstance(leaf, ColumnTest):
            return (leaf.column, leaf.constant) in casts_text
        return isinstance(leaf, Opaque) and leaf.can_fail

    def depends_on_order(condition: Condition) -> bool:
        """As `val::INT > 5 AND kind = 'num'` does. Only alone does it get DuckDB's own order."""
        found = list(leaves(condition))
        return len(found) > 1 and any(map(can_fail, found))

    return Filters(
        {where: each for where, each in parts.items() if not depends_on_order(each)}, points
    )


def _rank(
    column: BoundColumn, kinds: Mapping[str, str], database: Database, values: Values
) -> dict[str, Point]:
    if column.type_id in ("integer", "bigint") and all(map(_SMALL_NUMBER.fullmatch, kinds)):
        ranks = {number: rank for rank, number in enumerate(sorted({*map(int, kinds)}), 1)}
        return {text: Point(ranks[int(text)], str(int(text))) for text in kinds}  # saves a query
    rows = []
    for number, (text, kind) in enumerate(kinds.items()):
        cast = f"TRY_CAST({text} AS {column.type})"
        if column.type_id == "varchar":
            cast += " COLLATE C"  # as the column, whatever the default
        rows.append(f"({number}, {cast}, {'true' if kind == 'varchar' else f'{cast} = {text}'})")
    ranking = (
        f"SELECT n, dense_rank() OVER (ORDER BY v ASC), min(v::VARCHAR) OVER (PARTITION BY v) "
        f"FROM (VALUES {', '.join(rows)}) AS constants(n, v, is_exact) "
        f"WHERE v IS NOT NULL AND is_exact AND TRY_CAST(v::VARCHAR AS {column.type}) = v"
    )
    texts = list(kinds)
    is_bare = column.type_id in _EXACT
    return {
        texts[number]: Point(rank, spelled if is_bare else quote_text(spelled))
        for number, rank, spelled in database.rows(Sql(ranking), values)
        if "\0" not in spelled
    }
