"""Has DuckDB cast and order the constants that WHERE clauses compare columns with."""

import re
from collections.abc import Iterable, Mapping

from basketry.binding.columns import BoundColumn, bind_columns
from basketry.db.database import Database, Values
from basketry.planning.intervals import Point
from basketry.query import ColumnTest, Condition, Relation, leaves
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


def place_constants(
    conditions: Iterable[Condition], relation: Relation, database: Database, values: Values
) -> dict[str, dict[str, Point]]:
    """By column and constant. Those that cannot be placed exactly are left out."""
    constants: dict[str, dict[str, None]] = {}
    for leaf in (leaf for condition in conditions for leaf in leaves(condition)):
        if isinstance(leaf, ColumnTest):
            constants.setdefault(leaf.column, {}).update(
                {leaf.constant: None} if leaf.constant else {}
            )
    if not constants:
        return {}
    columns = bind_columns(relation, list(map(Sql, constants)), Sql(), database, values)
    texts = list({text: None for each in constants.values() for text in each})
    select = Sql(f"SELECT {', '.join([*texts, '0'])}")
    kinds = {
        text: kind.id
        for text, (_, kind) in zip(texts, database.describe(select, values), strict=False)
    }
    points = {}
    for name, column in zip(constants, columns, strict=True):
        allowed = (
            _CONSTANT_TYPES.get(column.type_id, ())
            if column.is_plain or column.type_id == "double"
            else ()
        )
        usable = {text: kinds[text] for text in constants[name] if kinds[text] in allowed}
        points[name] = _rank(column, usable, database, values) if usable else {}
    return points


def _rank(
    column: BoundColumn, kinds: Mapping[str, str], database: Database, values: Values
) -> dict[str, Point]:
    if column.type_id in ("integer", "bigint") and all(map(_SMALL_NUMBER.fullmatch, kinds)):
        ranks = {number: rank for rank, number in enumerate(sorted({*map(int, kinds)}), 1)}
        return {text: Point(ranks[int(text)], str(int(text))) for text in kinds}  # saves a query
    rows = []
    for number, (text, kind) in enumerate(kinds.items()):
        cast = f"TRY_CAST({text} AS {column.type})"
        cast += " COLLATE C" * (column.type_id == "varchar")  # as the column, whatever the default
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
