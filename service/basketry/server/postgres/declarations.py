"""Keeps the part of a column's type that DuckDB drops, such as the length of a varchar(3).

It stands in a branch of the column's default that is never taken. So it follows the column through
renames, transactions and copies of the file, and DESCRIBE reports it through plain views too.
"""

import re

from basketry.server.postgres.sql_types import MOST_DIGITS, QUOTIENT, Type

# As DuckDB prints it.
_MARKED_DEFAULT = (
    r"(?s)^CASE  WHEN \(\('basketry type ([^']*)' IS NULL\)\) THEN \(NULL\) ELSE (.*) END$"
)


def marked_default(declared: str, default: str | None) -> str | None:
    if not declared:
        return default
    return f"CASE WHEN 'basketry type {declared}' IS NULL THEN NULL ELSE {default or 'NULL'} END"


def split_default(stored: str | None) -> tuple[str, str | None]:
    """The declared type, and the default proper."""
    if not (parts := re.match(_MARKED_DEFAULT, stored or "")):
        return "", stored
    return parts[1], None if parts[2] == "NULL" else parts[2]


def needs_mark(kind: Type) -> bool:
    """A decimal's own type says it all, unless it has the width of a numeric without limits."""
    return bool(kind.declared) and not _is_limited(kind.name)


def declared_type(name: str, default: str | None) -> Type:
    declared, _ = split_default(default)
    if _is_limited(name):
        return Type(name, name.lower().replace("decimal", "numeric").partition("[")[0])
    is_quotient = name.startswith(QUOTIENT.name) and not declared
    return Type(name, declared, is_quotient)


def _is_limited(name: str) -> bool:
    return name.startswith("DECIMAL") and not name.startswith(f"DECIMAL({MOST_DIGITS},")
