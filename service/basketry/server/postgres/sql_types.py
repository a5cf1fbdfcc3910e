"""The type of an expression: DuckDB's, with what PostgreSQL knows beyond it."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

from basketry.errors import NotSupported

MOST_DIGITS = 38  # of a DECIMAL
# A column declared NUMERIC has so few places that a MINE can multiply two. A quotient has more.
COLUMN_SCALE, QUOTIENT_SCALE = 12, 20
MOMENTS = ("date", "timestamp", "timestamptz")  # kinds; each holds the earlier ones
OBJECT_TYPES = ("regclass", "regtype", "regproc", "regnamespace")

_WHOLE_DIGITS = {
    **dict.fromkeys(("TINYINT", "UTINYINT"), 3),
    **dict.fromkeys(("SMALLINT", "USMALLINT"), 5),
    **dict.fromkeys(("INTEGER", "UINTEGER"), 10),
    "BIGINT": 19,
}
# Clients see these as numeric, so they must calculate like it.
_HUGE_DIGITS = {"UBIGINT": 20, "HUGEINT": MOST_DIGITS, "UHUGEINT": MOST_DIGITS}
_KINDS = {
    **dict.fromkeys(_WHOLE_DIGITS, "integer"),
    **dict.fromkeys(("DECIMAL", *_HUGE_DIGITS), "numeric"),
    **dict.fromkeys(("TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"), "timestamp"),
    **dict.fromkeys(("VARCHAR", "ENUM"), "text"),
    **dict.fromkeys(("STRUCT", "TUPLE"), "row"),
    **{name: name.lower() for name in "BOOLEAN DATE TIME INTERVAL JSON DOUBLE UNTYPED".split()},
    "TIMESTAMP WITH TIME ZONE": "timestamptz",
    "FLOAT": "real",
    "BLOB": "bytea",
    '"NULL"': "untyped",
}
_LIST = re.compile(r"\[\d*\]$")


@dataclass(frozen=True)
class Type:
    name: str  # as DuckDB spells it; empty if it is not known
    declared: str = ""  # PostgreSQL's, where that says more: "varchar(3)", "numeric", "regclass"
    is_rounded: bool = False  # it comes from a quotient, so its last places mean nothing

    @property
    def kind(self) -> str:
        return _kind(self.name)

    @property
    def is_number(self) -> bool:
        return self.kind in ("integer", "numeric", "real", "double")

    @property
    def settled(self) -> Type:
        """A literal that has met no type is text."""
        return TEXT if self == UNTYPED else self

    @property
    def element(self) -> Type:
        return replace(self, name=_LIST.sub("", self.name))

    @property
    def array(self) -> Type:
        return replace(self, name=f"{self.name}[]")

    @property
    def digits(self) -> tuple[int, int]:
        """Of an exact number, before and after the point."""
        if not self.name.startswith("DECIMAL"):
            return _WHOLE_DIGITS.get(self.name) or _HUGE_DIGITS[self.name], 0
        width, scale = map(int, re.findall(r"\d+", self.name))
        return width - scale, scale

    @property
    def scale(self) -> int:
        return self.digits[1]

    @property
    def is_unlimited(self) -> bool:
        """Whether it stands for a numeric that was declared without a precision."""
        return self.name.startswith(f"DECIMAL({MOST_DIGITS},") and "(" not in self.declared

    @property
    def is_shown_otherwise(self) -> bool:
        """Than it is held: a char(n) is padded, and a regclass named."""
        return self.declared.startswith("char(") or self.declared in OBJECT_TYPES

    def modifier(self, *families: str) -> int | None:
        """The number in its declaration, if it was declared as one of these.

        >>> Type("VARCHAR", "char(5)").modifier("char", "varchar")
        5
        """
        family, _, number = self.declared.partition("(")
        return int(number[:-1]) if number and family in families else None


@lru_cache(1024)
def _kind(name: str) -> str:
    return "array" if _LIST.search(name) else _KINDS.get(name.partition("(")[0], "other")


def decimal(whole: int, scale: int, is_rounded: bool = False) -> Type:
    """With as many of the whole digits as there is room for."""
    return Type(f"DECIMAL({min(max(whole, 1) + scale, MOST_DIGITS)},{scale})", "", is_rounded)


def widened(kind: Type) -> Type:
    """With room for whatever may be calculated from a value of this type."""
    return QUOTIENT if kind.kind == "numeric" else kind.settled


UNKNOWN = Type("")  # only within DuckDB's own syntax, which no rule touches
UNTYPED = Type("UNTYPED")  # a string, NULL or a parameter, which takes the type that it meets
BOOLEAN, TEXT, JSON, BYTEA = Type("BOOLEAN"), Type("VARCHAR"), Type("JSON"), Type("BLOB")
INTEGER, BIGINT, REAL, DOUBLE = Type("INTEGER"), Type("BIGINT"), Type("FLOAT"), Type("DOUBLE")
DATE, TIME, INTERVAL = Type("DATE"), Type("TIME"), Type("INTERVAL")
TIMESTAMP, TIMESTAMPTZ = Type("TIMESTAMP"), Type("TIMESTAMP WITH TIME ZONE")
JSONB = Type(JSON.name, "jsonb")  # it is held as written, not in its normal form
NUMERIC = Type(decimal(MOST_DIGITS, COLUMN_SCALE).name, "numeric")
QUOTIENT = decimal(MOST_DIGITS, QUOTIENT_SCALE, is_rounded=True)

_NAMED = {
    **dict.fromkeys(("int2", "smallint"), Type("SMALLINT")),
    **dict.fromkeys(("int", "int4", "integer"), INTEGER),
    **dict.fromkeys(("int8", "bigint", "oid"), BIGINT),
    **dict.fromkeys(("numeric", "decimal", "dec"), NUMERIC),
    **dict.fromkeys(("float", "float8", "double", "double precision"), DOUBLE),
    **dict.fromkeys(("real", "float4"), REAL),
    **dict.fromkeys(("text", "name", "bpchar", '"char"', "varchar"), TEXT),
    **dict.fromkeys(("bool", "boolean"), BOOLEAN),
    "json": JSON,
    "jsonb": JSONB,
    **dict.fromkeys(("int2vector", "oidvector"), Type("USMALLINT[]")),
    **{name: Type("UINTEGER", name) for name in OBJECT_TYPES},
    "char": Type("VARCHAR", "char(1)"),
    "timetz": Type("TIME WITH TIME ZONE"),
    "uuid": Type("UUID"),
    "bytea": BYTEA,
    "date": DATE,
    "time": TIME,
    "timestamp": TIMESTAMP,
    "timestamptz": TIMESTAMPTZ,
    "interval": INTERVAL,
}
_SHORT_NAMES = {
    **dict.fromkeys(("character varying", "char varying"), "varchar"),
    "character": "char",
    "timestamp with time zone": "timestamptz",
    "timestamp without time zone": "timestamp",
    "time with time zone": "timetz",
    "time without time zone": "time",
}
_WRITTEN = re.compile(
    r'(?P<name>[\w" ]+?) ?(?:\((?P<numbers>[-\d, ]+)\))?(?P<zone> with(?:out)? time zone)?'
    r"(?P<lists>(?: ?\[ ?\d* ?\]| array)*)"
)


@lru_cache(1024)
def read_type(written: str) -> Type | None:
    """What PostgreSQL means by a type. None leaves it to DuckDB.

    >>> [read_type(text).name for text in ("float", "NUMERIC(9)[]", "character varying(7)")]
    ['DOUBLE', 'DECIMAL(9,0)[]', 'VARCHAR']
    """
    if not (parts := _WRITTEN.fullmatch(" ".join(written.lower().split()))):
        return None
    name = parts["name"] + (parts["zone"] or "")
    name = _SHORT_NAMES.get(name, name if name == '"char"' else name.strip('"'))
    if name not in _NAMED:
        return None
    numbers = list(map(int, re.findall(r"-?\d+", parts["numbers"] or "")))
    found = _with_modifiers(name, *numbers[:2]) if numbers else _NAMED[name]
    for _ in re.findall(r"\[|array", parts["lists"]):
        found = found.array
    return found


def _with_modifiers(name: str, size: int, scale: int = 0) -> Type:
    plain = _NAMED[name]
    if plain is NUMERIC:
        if not 0 <= scale <= min(size, MOST_DIGITS) or (size > MOST_DIGITS and scale > 30):
            raise NotSupported(f"The type numeric({size},{scale}) is not supported.")
        return Type(f"DECIMAL({min(size, MOST_DIGITS)},{scale})", f"numeric({size},{scale})")
    if name == "float":
        return REAL if size <= 24 else DOUBLE
    if plain.kind == "text":
        return Type(plain.name, f"{'varchar' if name == 'varchar' else 'char'}({size})")
    if plain is INTERVAL and size < 6:
        raise NotSupported("An interval with a precision is not supported.")
    return Type(plain.name, f"{name}({size})") if size < 6 else plain
