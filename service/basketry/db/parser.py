"""DuckDB's own parser, which cannot disagree with the engine. It uses no user's connection."""

import json
import re
import threading
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import duckdb

from basketry.db.failures import reported
from basketry.db.private_view import private_cursor
from basketry.sqltext import Sql

Node = dict[str, Any]  # of the syntax tree, as `json_serialize_sql` writes it

_SERIALIZE = (
    "SELECT json_serialize_sql(?, skip_null := true, skip_empty := true, skip_default := true)"
)
_LONGEST = 300_000  # characters; a tree takes about a hundred times the memory of its text
_MOST_LEVELS = 150
_PART = re.compile(r'"MINE part (\d+)"')

_thread = threading.local()


def parse_query(text: str, longest: int = _LONGEST) -> Node | None:
    """None unless it is one SELECT of a moderate size."""
    if len(text) > longest:
        return None
    try:
        ((serialized,),) = _cursor().execute(_SERIALIZE, [text]).fetchall()
        statements = json.loads(serialized).get("statements", [])
    except duckdb.Error, RuntimeError, UnicodeError:
        return None
    return statements[0]["node"] if len(statements) == 1 else None


def spell_query(node: Node) -> str:
    try:
        return _spelled(node)
    except duckdb.SerializationException:
        return _spelled_in_parts(node)


def spell_expression(node: Node) -> str:
    """Without its alias."""
    return spell_query(select_of([node | {"alias": ""}])).removeprefix("SELECT ")


def _spelled(node: Node) -> str:
    tree = json.dumps({"error": False, "statements": [{"node": node}]})
    return str(_cursor().execute("SELECT json_deserialize_sql(?)", [tree]).fetchall()[0][0])


def _spelled_in_parts(query: Node) -> str:
    """DuckDB reads back only 256 levels of JSON, which a sum of a hundred terms has."""
    parts: list[str] = []

    def shallow(value: Any, depth: int) -> Any:
        if isinstance(value, list):
            return [shallow(each, depth + 1) for each in value]
        if not isinstance(value, dict):
            return value
        if depth < _MOST_LEVELS or value.get("class") not in (
            "FUNCTION",
            "CASE",
            "CAST",
            "SUBQUERY",
        ):
            return {field: shallow(each, depth + 1) for field, each in value.items()}
        parts.append(_spelled_in_parts(select_of([value | {"alias": ""}])).removeprefix("SELECT "))
        names = {"column_names": [f"MINE part {len(parts) - 1}"], "alias": value.get("alias", "")}
        return {"class": "COLUMN_REF", "type": "COLUMN_REF"} | names

    return _PART.sub(lambda name: parts[int(name[1])], _spelled(shallow(query, 0)))


def select_of(items: Sequence[Node], table: Node | None = None) -> Node:
    return {
        "type": "SELECT_NODE",
        "cte_map": {},
        "select_list": list(items),
        "from_table": table or {"type": "EMPTY"},
        "aggregate_handling": "STANDARD_HANDLING",
    }


def is_statement(text: str) -> bool:
    try:
        _cursor().extract_statements(text)
    except duckdb.Error, TypeError:  # the latter for text that is not Unicode
        return False
    return True


def require_parsable(statement: Sql) -> None:
    with reported(statement):
        _cursor().extract_statements(statement.text)


def is_expression(text: str) -> bool:
    """Whether it is complete as it stands, which tells a keyword after it from a like name."""
    return is_statement(f"SELECT ({text}\n) IS NULL")


@cache
def reserved_words() -> frozenset[str]:
    """In capitals. Unless it is quoted, no name of any kind is one of these."""
    listed = "SELECT upper(keyword_name) FROM duckdb_keywords() WHERE keyword_category = 'reserved'"
    return frozenset(word for (word,) in _cursor().execute(listed).fetchall())


@cache
def pure_functions() -> frozenset[str]:
    """The built-in scalar functions and operators whose value depends only on their arguments."""
    listed = """
        SELECT function_name FROM duckdb_functions() WHERE function_type NOT LIKE 'table%'
        GROUP BY ALL HAVING bool_and(function_type = 'scalar' AND stability = 'CONSISTENT')"""
    return frozenset(name for (name,) in _cursor().execute(listed).fetchall())


def children(node: Node) -> Iterator[tuple[str, Node]]:
    """Each with the name of the field that holds it."""
    for field, value in node.items():
        for child in value if isinstance(value, list) else (value,):
            if isinstance(child, dict):
                yield field, child
            elif isinstance(child, list):  # a row of VALUES
                yield from ((field, cell) for cell in child if isinstance(cell, dict))


def walk(node: Node, skipped: str = "") -> Iterator[Node]:
    """It does not enter the fields named `skipped`."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += (child for field, child in children(node) if field != skipped)


def _cursor() -> duckdb.DuckDBPyConnection:
    if not hasattr(_thread, "cursor"):
        _thread.cursor = private_cursor()
    cursor: duckdb.DuckDBPyConnection = _thread.cursor
    return cursor
