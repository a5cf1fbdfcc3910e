"""The query that reads a MINE's rows, shaped by the types of its items and keys.

Arrow hashes and sorts most types just as DuckDB does. For the others (floats, intervals, ENUM,
collated text, structs...), DuckDB has the last word on which values are equal, and on their order.
"""

from dataclasses import dataclass

from duckdb.sqltypes import INTEGER, DuckDBPyType

from basketry.errors import Error
from basketry.query import MiningQuery
from basketry.sqltext import Sql, compose, join
from basketry.store.database import Database, Values

_PLAIN_TYPES = frozenset(
    "boolean tinyint smallint integer bigint utinyint usmallint uinteger ubigint decimal varchar "
    "blob date time timestamp timestamp_s timestamp_ms timestamp_ns".split()
) | {"timestamp with time zone"}
_FLOAT_TYPES = ("float", "double")
# A collation shows in one of these: case or a locale's order, accents, composed characters.
_IS_COLLATED = (
    "cast_to_type('a', {0}) < 'B' OR cast_to_type('a', {0}) = 'á' "
    "OR cast_to_type('á', {0}) = 'a' || chr(769)"
)


@dataclass(frozen=True)
class Source:
    scan: Sql  # its columns are the item or list, then the keys
    is_list: bool
    item_type: str
    is_plain: bool  # Arrow keeps the items' type, equality and order
    example: Sql  # a NULL of the items' type, collation included


def within_scopes(scopes: tuple[Sql, ...], query: Sql) -> Sql:
    for scope in reversed(scopes):
        query = compose("{} SELECT * FROM ({})", scope, query)
    return query


def bind_source(query: MiningQuery, database: Database, values: Values) -> Source:
    rows = _rows(query)
    item_type, *key_types = database.types(rows, values)
    if len(key_types) != len(query.items.keys):
        raise Error(
            "The items and each key must be one expression, not a set of columns.",
            at=query.items.expression.locate(),
            sqlstate="42804",
        )
    is_list = item_type.id in ("list", "array")
    if not is_list and not key_types:
        raise _needs_per(query, item_type)
    if is_list:
        item_type = item_type.children[0][1]  # type: ignore[assignment]

    keys = [f"key{number}" for number in range(len(key_types))]
    rows = compose("({}) AS lines({})", rows, ", ".join(["item", *keys]))
    elements = ["item[1]" if is_list else "item", *keys]
    is_plain, *plain_keys = _which_are_plain(
        rows, elements, [item_type, *key_types], database, values
    )

    item = "item"
    if item_type.id == "null":
        item, item_type, is_plain = f"item::INTEGER{'[]' * is_list}", INTEGER, True
    elif not is_plain and item_type.id not in _FLOAT_TYPES:
        item = "item::VARCHAR[]" if is_list else "item::VARCHAR"
    keys = [
        key if plain else f"CASE WHEN {key} IS NOT NULL THEN dense_rank() OVER (ORDER BY {key}) END"
        for key, plain in zip(keys, plain_keys, strict=True)
    ]
    scan = compose("SELECT {} FROM {}", ", ".join([item, *keys]), rows)
    example = Sql(f"NULL::{item_type}")
    if not is_plain:
        example = compose("(SELECT {} FROM {} LIMIT 0)", elements[0], rows)
    return Source(scan, is_list, str(item_type), is_plain, example)


def _rows(query: MiningQuery) -> Sql:
    columns = (compose("({})", column) for column in (query.items.expression, *query.items.keys))
    clauses = [
        compose("SELECT {} FROM {}", join(", ", columns), query.relation.tables),
        query.where and compose("WHERE {}", query.where),
        query.relation.sample,
    ]
    return within_scopes(query.relation.scopes, join(" ", filter(None, clauses)))


def _which_are_plain(
    rows: Sql, columns: list[str], types: list[DuckDBPyType], database: Database, values: Values
) -> list[bool]:
    plain = [kind.id in _PLAIN_TYPES and str(kind) != "JSON" for kind in types]
    texts = [index for index, kind in enumerate(types) if str(kind) == "VARCHAR"]
    if texts:
        tests = ", ".join(_IS_COLLATED.format(columns[index]) for index in texts)
        probe = compose(
            "SELECT {} FROM (SELECT 1) LEFT JOIN (FROM {} LIMIT 0) ON true", tests, rows
        )
        for index, is_collated in zip(texts, database.row(probe, values), strict=True):
            plain[index] = not is_collated
    return plain


def _needs_per(query: MiningQuery, item_type: DuckDBPyType) -> Error:
    item = query.items.expression
    hint = f"Name the key that the rows of one basket share, as in OF {item.text} PER order_id."
    if item_type.id == "varchar":
        hint += f" If the text lists several items, write OF string_split({item.text}, ',')."
    return Error(
        f"{item.text} is a single {item_type} value, not a list, so a row is not a basket.",
        at=item.locate(),
        hint=hint,
        sqlstate="42804",
    )
