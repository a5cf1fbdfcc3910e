"""DuckDB's own parser, which cannot disagree with the engine. It uses no user's connection."""

import json
import threading
from collections.abc import Iterator
from functools import cache
from typing import Any

import duckdb

from basketry.db.private_view import private_cursor

Node = dict[str, Any]  # of the syntax tree, as `json_serialize_sql` writes it

_SERIALIZE = (
    "SELECT json_serialize_sql(?, skip_null := true, skip_empty := true, skip_default := true)"
)
_LONGEST = 300_000  # characters; a tree takes about a hundred times the memory of its text

_thread = threading.local()


def parse_query(text: str) -> Node | None:
    """None unless it is one SELECT of a moderate size."""
    if len(text) > _LONGEST:
        return None
    try:
        ((serialized,),) = _cursor().execute(_SERIALIZE, [text]).fetchall()
        statements = json.loads(serialized).get("statements", [])
    except duckdb.Error, RuntimeError, UnicodeError:
        return None
    return statements[0]["node"] if len(statements) == 1 else None


def spell_query(node: Node) -> str:
    tree = json.dumps({"error": False, "statements": [{"node": node}]})
    return str(_cursor().execute("SELECT json_deserialize_sql(?)", [tree]).fetchall()[0][0])


def is_expression(text: str) -> bool:
    """Whether it is complete as it stands, which tells a keyword after it from a like name."""
    try:
        _cursor().extract_statements(f"SELECT ({text}\n) IS NULL")
    except duckdb.Error, TypeError:  # the latter for text that is not Unicode
        return False
    return True


@cache
def reserved_words() -> frozenset[str]:
    """In capitals. Unless it is quoted, no name of any kind is one of these."""
    listed = "SELECT upper(keyword_name) FROM duckdb_keywords() WHERE keyword_category = 'reserved'"
    return frozenset(word for (word,) in _cursor().execute(listed).fetchall())


def children(node: Node) -> Iterator[tuple[str, Node]]:
    """Each with the name of the field that holds it."""
    for field, value in node.items():
        for child in value if isinstance(value, list) else (value,):
            if isinstance(child, dict):
                yield field, child
            elif isinstance(child, list):  # a row of VALUES
                yield from ((field, cell) for cell in child if isinstance(cell, dict))


def walk(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += (child for _, child in children(node))


def _cursor() -> duckdb.DuckDBPyConnection:
    if not hasattr(_thread, "cursor"):
        _thread.cursor = private_cursor()
    cursor: duckdb.DuckDBPyConnection = _thread.cursor
    return cursor
