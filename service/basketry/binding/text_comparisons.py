"""DuckDB casts a text to the column that it meets only once there is a row: after the mining."""

from basketry.db.database import Database, Values
from basketry.db.parser import walk
from basketry.language.result_sql import select_passing
from basketry.language.splicing import typed_rows
from basketry.language.syntax import parse_statement
from basketry.planning.bound_query import BoundQuery
from basketry.query import AllOf, ItemTest, Opaque, leaves
from basketry.sqltext import compose, join, under_with_clauses

_PLAIN = ("COLUMN_REF", "CONSTANT", "PARAMETER", "COMPARISON", "BETWEEN", "OPERATOR")
# Without the unnest, DuckDB would know the NULLs beforehand, and fold the tests on them away.
_ROW_OF_NULLS = """
    SELECT unnest([COLUMNS(*)]) FROM (SELECT 1 AS "MINE row") LEFT JOIN ({}) ON true"""
_LISTS = ("list_value", "contains", "list_contains")


def try_text_comparisons(bound: BoundQuery, database: Database, values: Values) -> None:
    """So HAVING's comparisons with texts are tried on a row of NULLs beforehand."""
    tests = [
        compose("({})", leaf.sql)
        for leaf in leaves(bound.query.having)
        if isinstance(leaf, Opaque | ItemTest) and _compares_with_text(leaf, bound)
    ]
    if tests:
        columns = select_passing(bound.query, "*", typed_rows(bound, None), AllOf())
        row = compose(_ROW_OF_NULLS, columns)
        select = compose("SELECT {} FROM ({}) AS mine", join(", ", tests), row)
        database.rows(under_with_clauses(bound.query.relation.with_clauses, select), values)


def _compares_with_text(leaf: Opaque | ItemTest, bound: BoundQuery) -> bool:
    """And does nothing else, so that a row of NULLs cannot make it fail."""
    if isinstance(leaf, ItemTest) and bound.items.type_id == "varchar" and not leaf.rewritten:
        return False
    syntax = parse_statement(f"SELECT {leaf.sql.text}")
    nodes = [node for node in walk(syntax.tree) if "class" in node] if syntax else []
    is_plain = all(node["class"] in _PLAIN or node.get("function_name") in _LISTS for node in nodes)
    has_text = any(
        node["class"] == "PARAMETER" or node.get("literal", {}).get("kind") == "STRING"
        for node in nodes
    )
    return is_plain and has_text and not any(node["type"] == "OPERATOR_COALESCE" for node in nodes)
