"""The tables, functions and types that a query itself names, from DuckDB's syntax tree.

Unlike the analyzer, it looks into no view or macro, and passes over nothing: unused common tables
count too, and what it does not know is reported as unknown.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from basketry.binding.namespace import split_name
from basketry.db.parser import Node, children
from basketry.language.statements import dotted_name, name_parts
from basketry.language.syntax import Syntax, token_at
from basketry.language.tokens import Tokens
from basketry.sqltext import fold

type Kind = Literal["table", "rules", "function", "table function", "type", "column", "unknown"]

_EXPRESSIONS = frozenset(
    "BETWEEN CASE CAST COLLATE COLUMN_REF COMPARISON CONJUNCTION CONSTANT FUNCTION LAMBDA OPERATOR "
    "PARAMETER POSITIONAL_REFERENCE STAR SUBQUERY TYPE WINDOW".split()
)
_STRUCTURES = frozenset(
    "SELECT_NODE SET_OPERATION_NODE RECURSIVE_CTE_NODE EMPTY BASE_TABLE SUBQUERY JOIN PIVOT "
    "EXPRESSION_LIST TABLE_FUNCTION SHOW_REF ORDER_MODIFIER LIMIT_MODIFIER LIMIT_PERCENT_MODIFIER "
    "DISTINCT_MODIFIER ORDER_DEFAULT ASCENDING DESCENDING".split()
)


@dataclass(frozen=True)
class Named:
    kind: Kind  # `rules` is the table that `recommend` reads
    parts: tuple[str, ...]
    node: Node
    is_whole: bool = False  # a table in the FROM of the whole statement, or of a DESCRIBE

    @property
    def name(self) -> str:
        return fold(self.parts[-1])

    def written(self, syntax: Syntax, statement: Tokens) -> Tokens | None:
        """Its name in the text, if that can be found."""
        if (offset := syntax.offset_of(self.node)) is None:
            return None
        first = token_at(statement, offset)
        first += 2 if statement.key(first + 1) == ":" else 0  # past an alias
        name = dotted_name(statement, first)
        is_there = list(map(fold, name_parts(name))) == list(map(fold, self.parts))
        return name if is_there else None


def named_objects(tree: Node) -> Iterator[Named]:
    pending: list[tuple[Node, frozenset[str]]] = [(tree, frozenset())]
    whole = {id(tree.get("from_table"))}
    while pending:
        node, common = pending.pop()
        for entry in node.get("cte_map", {}).get("map", ()):
            pending.append((entry["value"], common))
            common |= {fold(entry["key"])}
        kind = None if "class" in node else node.get("type")
        if kind == "SHOW_REF":
            whole.add(id(node.get("query", {}).get("from_table")))
        yield from _named_by(node, common, id(node) in whole)
        for field, child in children(node["function"] if kind == "TABLE_FUNCTION" else node):
            is_recursion = kind == "RECURSIVE_CTE_NODE" and field == "right"
            if field != "cte_map":
                pending.append(
                    (child, common | {fold(node["cte_name"])} if is_recursion else common)
                )
        if kind == "TABLE_FUNCTION":
            pending += ((child, common) for field, child in children(node) if field != "function")


def _named_by(node: Node, common: frozenset[str], is_whole: bool) -> Iterator[Named]:
    category, kind = node.get("class"), node.get("type")
    if category in ("FUNCTION", "WINDOW"):
        yield Named("function", _parts(node), node)
    elif category == "TYPE":
        yield Named("type", _parts(node), node)
    elif category == "COLUMN_REF":
        yield Named("column", tuple(node["column_names"]), node)
    elif category:
        if category not in _EXPRESSIONS:
            yield Named("unknown", (category,), node)
    elif kind == "BASE_TABLE":
        if len(parts := _parts(node)) > 1 or fold(parts[0]) not in common:
            yield Named("table", parts, node, is_whole)
    elif kind == "TABLE_FUNCTION":
        yield (call := Named("table function", _parts(node["function"]), node))
        if call.name == "recommend":
            yield from _rules(node, common)
    elif kind == "SHOW_REF" and "query" not in node:
        yield Named("unknown", ("SHOW",), node)
    elif "pivot_enum" in node:
        yield Named("type", (node["pivot_enum"],), node)
    elif isinstance(kind, str) and kind not in _STRUCTURES:
        yield Named("unknown", (kind,), node)


def _rules(table: Node, common: frozenset[str]) -> Iterator[Named]:
    """DuckDB parses the name again, so only plain ones are sure to mean the same there."""
    given = table["function"].get("arguments", [])
    first = given[0]["expression"] if given and "name" not in given[0] else {}
    name = first.get("literal", {}).get("text") or ".".join(first.get("column_names", ()))
    if not re.fullmatch(r'(\w+|"[^".]+")(\.(\w+|"[^".]+")){0,2}', name):
        yield Named("unknown", ("recommend over a computed name",), table)
    elif fold(name) not in common or not name.isidentifier():
        yield Named("rules", split_name(name), table)


def _parts(node: Node) -> tuple[str, ...]:
    return tuple(node["qualified_name"]["path"])
