"""The PostgreSQL types that clients see, and which of them stands for each of DuckDB's."""

import re
from dataclasses import dataclass
from functools import lru_cache

from basketry.db.arrays import safe_for_arrow


@dataclass(frozen=True, eq=False)
class PgType:
    oid: int
    name: str
    sql_name: str  # as format_type spells it
    duck: str  # DuckDB's type for its values
    size: int
    category: str
    array_oid: int = 0
    element: PgType | None = None

    @property
    def array(self) -> PgType:
        return BY_OID[self.array_oid]


_SCALARS = (
    PgType(16, "bool", "boolean", "BOOLEAN", 1, "B", 1000),
    PgType(17, "bytea", "bytea", "BLOB", -1, "U", 1001),
    PgType(20, "int8", "bigint", "BIGINT", 8, "N", 1016),
    PgType(21, "int2", "smallint", "SMALLINT", 2, "N", 1005),
    PgType(23, "int4", "integer", "INTEGER", 4, "N", 1007),
    PgType(25, "text", "text", "VARCHAR", -1, "S", 1009),
    PgType(114, "json", "json", "JSON", -1, "U", 199),
    PgType(700, "float4", "real", "FLOAT", 4, "N", 1021),
    PgType(701, "float8", "double precision", "DOUBLE", 8, "N", 1022),
    PgType(1082, "date", "date", "DATE", 4, "D", 1182),
    PgType(1083, "time", "time without time zone", "TIME", 8, "D", 1183),
    PgType(1114, "timestamp", "timestamp without time zone", "TIMESTAMP", 8, "D", 1115),
    PgType(1184, "timestamptz", "timestamp with time zone", "TIMESTAMPTZ", 8, "D", 1185),
    PgType(1186, "interval", "interval", "INTERVAL", 16, "T", 1187),
    PgType(1266, "timetz", "time with time zone", "TIMETZ", 12, "D", 1270),
    PgType(1700, "numeric", "numeric", "DECIMAL", -1, "N", 1231),
    PgType(2950, "uuid", "uuid", "UUID", 16, "U", 2951),
    # No user's column has these, but parameters and the catalog do.
    PgType(18, "char", '"char"', "VARCHAR", 1, "Z", 1002),
    PgType(19, "name", "name", "VARCHAR", 64, "S", 1003),
    PgType(22, "int2vector", "int2vector", "SMALLINT[]", -1, "A", 1006),
    PgType(26, "oid", "oid", "BIGINT", 4, "N", 1028),
    PgType(1042, "bpchar", "character", "VARCHAR", -1, "S", 1014),
    PgType(1043, "varchar", "character varying", "VARCHAR", -1, "S", 1015),
    PgType(3802, "jsonb", "jsonb", "JSON", -1, "U", 3807),
)
_ARRAYS = tuple(
    PgType(
        each.array_oid, f"_{each.name}", f"{each.sql_name}[]", f"{each.duck}[]", -1, "A", 0, each
    )
    for each in _SCALARS
)
BY_OID = {each.oid: each for each in (*_SCALARS, *_ARRAYS)}
BY_NAME = {each.name: each for each in BY_OID.values()}
TEXT = BY_NAME["text"]

# DuckDB's types that have no counterpart, by the PostgreSQL type that holds all their values.
_WIDENED = {
    **dict.fromkeys(("tinyint", "utinyint"), "int2"),
    **dict.fromkeys(("hugeint", "uhugeint", "ubigint", "bignum"), "numeric"),
    **dict.fromkeys(("timestamp_s", "timestamp_ms", "timestamp_ns"), "timestamp"),
    **dict.fromkeys(("struct", "tuple", "map", "union", "variant"), "json"),
    "usmallint": "int4",
    "uinteger": "int8",
    "time_ns": "time",
    "timestamptz_ns": "timestamptz",
}
_SPELLINGS = {
    **{each.duck.lower(): each.name for each in reversed(_SCALARS)},
    **{spelling: each.name for each in _SCALARS for spelling in (each.name, each.sql_name)},
    **_WIDENED,
    "varchar": "text",
    "int": "int4",
    "datetime": "timestamp",
}
# The catalog's views give these types to the columns that clients need in a special one.
_IN_CATALOG = {"uinteger": "oid", "enum": "char"}
_LIST = re.compile(r"\[\d*\]$")


@lru_cache(4096)
def type_named(name: str, in_catalog: bool = False) -> PgType:
    """For a type of either system. Whatever has no counterpart is text.

    >>> [type_named(name).name for name in ("DECIMAL(9,2)", "INTEGER[]", "INTEGER[][]", "BIT")]
    ['numeric', '_int4', 'json', 'text']
    """
    base = _LIST.sub("", name)
    if in_catalog and name == "USMALLINT[]":
        return BY_NAME["int2vector"]
    if _LIST.search(base):  # PostgreSQL's nested arrays cannot be ragged
        return BY_NAME["json"]
    word = " ".join(re.sub(r"(?s)\(.*\)", " ", base).lower().split())
    scalar = BY_NAME[(in_catalog and _IN_CATALOG.get(word)) or _SPELLINGS.get(word, "text")]
    return scalar.array if base != name else scalar


def type_modifier(name: str) -> int:
    """PostgreSQL's packing of a numeric's precision and scale."""
    match = re.match(r"DECIMAL\((\d+),(\d+)\)", name)
    return (int(match[1]) << 16 | int(match[2])) + 4 if match else -1


def recast(value: str, name: str) -> str:
    """SQL for a value of DuckDB's in a form that the encoders know."""
    kind = type_named(name)
    scalar = kind.element or kind
    if scalar.name == "json" and not name.startswith("JSON"):
        as_list = f"list_transform({value}, lambda each: to_json(each))"
        return as_list if kind.element else f"to_json({value})"
    if name.startswith(("BIGNUM", "GEOMETRY", "TYPE")):
        return f"{value}::VARCHAR{'[]' if kind.element else ''}"
    if name.startswith(("TIMESTAMP_", "TIME_", "TIMESTAMPTZ_")):
        return safe_for_arrow(f"{value}::{kind.duck}", kind.duck)
    return safe_for_arrow(value, name)
