"""Binds a MINE's expressions, and decides how their values cross into Arrow.

Arrow hashes and sorts most types just as DuckDB does. For the others (floats, intervals, ENUM,
collated text, structs...), DuckDB has the last word on which values are equal, and on their order.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

from duckdb.sqltypes import DuckDBPyType

from basketry.db.database import Database, Values
from basketry.errors import Error, NotSupported
from basketry.planning.bound_query import BoundColumn, numbered, select_from
from basketry.query import MiningQuery, Relation
from basketry.sqltext import Sql, compose, join

_PLAIN_TYPES = frozenset(
    "boolean tinyint smallint integer bigint utinyint usmallint uinteger ubigint decimal varchar "
    "blob date time timestamp timestamp_s timestamp_ms timestamp_ns".split()
) | {"timestamp with time zone"}
_MIXED_TYPES = re.compile(r"^(?!ENUM).*\b(UNION\(|VARIANT\b)")
# A collation shows in one of these: case or a locale's order, accents, composed characters.
_IS_COLLATED = (
    "cast_to_type('a', {0}) < 'B' OR cast_to_type('a', {0}) = 'á' "
    "OR cast_to_type('á', {0}) = 'a' || chr(769)"
)


Known = dict[object, list[BoundColumn]]


def bind_form(
    query: MiningQuery, database: Database, values: Values, known: Known | None = None
) -> tuple[BoundColumn, tuple[BoundColumn, ...], tuple[BoundColumn, ...]]:
    """The items, keys and groups.

    Columns in `known` are not bound again, which leaves a simple WHERE to the scan to check.
    """
    if known is None or "(" in query.where.text:  # the scan would let a window function pass
        known = {}
    groups = [column.expression for column in query.grouping.columns]
    listed = Sql("[NULL::VARCHAR]") if query.items.flags else query.items.expression
    if levels := query.items.levels:  # a path has its steps' collation
        listed = compose(
            "[concat({})]", join(", ", (compose("({})::VARCHAR", each) for each in levels))
        )
    expressions = [*groups, listed, *query.items.keys]
    name = query.relation, len(groups), *expressions
    columns = known[name] = known.get(name) or bind_columns(
        query.relation, expressions, query.where, database, values, len(groups)
    )
    items, *keys = columns[len(groups) :]
    if query.items.flags:
        items = replace(items, expression=query.items.expression, flags=query.items.flags)
    if levels:
        database.describe(
            select_from(query.relation, [query.items.expression], query.where), values
        )
        is_listed = query.target.kind in ("itemsets", "rules")
        items = replace(
            items, expression=query.items.expression, is_paths=True, keeps_relatives_apart=is_listed
        )
    if items.is_list and query.items.label:
        hint = "Unnest the list into rows, and write OF item LABEL name PER key."
        message = "LABEL needs one item in each row, and OF gives a list."
        raise Error(message, at=query.items.label.locate(), hint=hint, sqlstate="42804")
    if not items.is_list and not keys:
        raise _needs_per(items, groups)
    return items, tuple(keys), tuple(columns[: len(groups)])


def bind_columns(
    relation: Relation,
    expressions: Sequence[Sql],
    where: Sql,
    database: Database,
    values: Values,
    items_at: int | None = None,
) -> list[BoundColumn]:
    select = select_from(relation, expressions, where)
    described = database.describe(select, values)
    if len(described) != len(expressions):
        message = "The items, each key and each group must be one expression, not a set of columns."
        raise Error(message, at=expressions[items_at or 0].locate(), sqlstate="42804")
    for expression, (_, kind) in zip(expressions, described, strict=True):
        if items_at is not None:
            require_one_type(expression, str(kind))
    rows = numbered(select, len(expressions))
    lists = [
        at == items_at and kind.id in ("list", "array") for at, (_, kind) in enumerate(described)
    ]
    kinds = [
        _element(kind) if is_list else kind
        for (_, kind), is_list in zip(described, lists, strict=True)
    ]
    elements = [f"c{at}[1]" if is_list else f"c{at}" for at, is_list in enumerate(lists)]
    texts = [
        element for element, kind in zip(elements, kinds, strict=True) if str(kind) == "VARCHAR"
    ]
    collated = which_are_collated(texts, rows, database, values)

    def column(at: int, kind: DuckDBPyType) -> BoundColumn:
        spelled = "INTEGER" if kind.id == "null" else str(kind)
        is_plain = (
            kind.id in (*_PLAIN_TYPES, "null")
            and spelled != "JSON"
            and elements[at] not in collated
        )
        example = Sql(f"NULL::{spelled}")
        if not is_plain:
            example = compose("(SELECT {} FROM {} LIMIT 0)", elements[at], rows)
        return BoundColumn(
            expressions[at], lists[at], described[at][0], spelled, kind.id, is_plain, example
        )

    return [column(at, kind) for at, kind in enumerate(kinds)]


def require_one_type(expression: Sql, kind: str) -> None:
    if _MIXED_TYPES.search(kind):
        message = f"MINE cannot use values of type {kind}, which mixes several types."
        raise NotSupported(message, at=expression.locate(), hint="Cast them to one type.")


def _element(kind: DuckDBPyType) -> DuckDBPyType:
    element = kind.children[0][1]
    assert isinstance(element, DuckDBPyType)
    return element


def which_are_collated(texts: list[str], rows: Sql, database: Database, values: Values) -> set[str]:
    if not texts:
        return set()
    tests = ", ".join(map(_IS_COLLATED.format, texts))
    probe = compose("SELECT {} FROM (SELECT 1) LEFT JOIN (FROM {} LIMIT 0) ON true", tests, rows)
    return set(compress(texts, database.row(probe, values)))


def _needs_per(items: BoundColumn, groups: list[Sql]) -> Error:
    item = items.expression.text
    hint = f"Name the key that the rows of one basket share, as in OF {item} PER order_id."
    if groups:
        hint = (
            f"PER makes baskets, and GROUP BY mines each group on its own. Perhaps you mean "
            f"OF {item} PER {join(', ', groups).text}."
        )
    elif items.type_id == "varchar":
        hint += f" If the text lists several items, write OF string_split({item}, ',')."
    return Error(
        f"{item} is a single {items.type} value, not a list, so a row is not a basket.",
        at=items.expression.locate(),
        hint=hint,
        sqlstate="42804",
    )
