"""Walks the queries of a syntax tree: their scopes and their columns."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from basketry.db.parser import Node, select_of, walk
from basketry.errors import NotSupported
from basketry.server.postgres.column_names import column_name
from basketry.server.postgres.context import Column, Context
from basketry.server.postgres.expression import (
    Expr,
    as_table,
    cast,
    column,
)
from basketry.server.postgres.expression_walker import ExpressionWalker, Place
from basketry.server.postgres.from_clause import FromClause, is_values
from basketry.server.postgres.grouping import add_dependent_columns
from basketry.server.postgres.masking import Masked
from basketry.server.postgres.rules.coercion import common_type, unified
from basketry.server.postgres.scope import Columns, Scope, Source, renamed
from basketry.server.postgres.sql_types import UNKNOWN, UNTYPED, Type, widened
from basketry.server.postgres.write_walker import WRITES, WriteWalker
from basketry.sqltext import fold

Conversion = Callable[[int, Expr], Expr]  # of a query's column, by its place

_DUCKDBS_VALUE = re.compile(r"col\d+")
_PLAIN_STAR = {"class", "type", "relation_name", "query_location", "query_location_length"}


class QueryWalker:
    """It changes the tree in place."""

    def __init__(
        self, context: Context, masked: Masked, root: Node, names_apart: bool = False
    ) -> None:
        """With `names_apart`, the result gets its names from `names`, which spares a rewrite."""
        self.context, self.masked, self._result = context, masked, root if names_apart else None
        references = (node["column_names"][-1] for node in walk(root) if "column_names" in node)
        self._referenced = set(map(fold, references))
        self.expressions = ExpressionWalker(context, masked, self._subquery)
        tables = {fold(node["table_name"]) for node in walk(root) if "table_name" in node}
        self.from_clause = FromClause(self.expressions, self.query, self._referenced, tables)
        self.names: list[str] | None = None  # of the result, if they are not in the tree

    def query(self, node: Node, outer: Scope, is_named: bool = True) -> Columns:
        scope = self.with_clause(node, outer)
        if node["type"] in WRITES:
            return self._write(node, scope)
        if node["type"] == "SET_OPERATION_NODE":
            return self._set_operation(node, scope, is_named)
        if node["type"] == "RECURSIVE_CTE_NODE":
            return self._recursion(node, scope)
        if node["type"] != "SELECT_NODE" or self.masked.hides(node):
            return self._described(node, outer)
        return self._select(node, scope, outer, is_named)

    def convert(self, node: Node, columns: list[Column], conversion: Conversion) -> None:
        """It puts a SELECT around the query, so that DISTINCT and ORDER BY see the old values."""
        given = [_stand_in(at, each) for at, each in enumerate(columns)]
        converted = [conversion(at, value) for at, value in enumerate(given)]
        if all(new is old for new, old in zip(converted, given, strict=True)):
            return
        items = [value.named(each.name) for value, each in zip(converted, columns, strict=True)]
        inner: Node = node | {"cte_map": {}}  # a common table that writes must stay outermost
        table = as_table(inner, "_") | {
            "column_name_alias": [f"_column{at}" for at in range(len(items))]
        }
        outer = select_of(items, table) | {"cte_map": node["cte_map"]}
        node.clear()
        node.update(outer)
        self.masked.is_changed = True

    def _subquery(self, node: Node, scope: Scope) -> Columns:
        return self.query(node, scope, is_named=False)

    def _described(self, node: Node, scope: Scope) -> Columns:
        query = dict(node)
        return cache(lambda: scope.describe(self.masked.spell(query), self.context))

    def with_clause(self, node: Node, scope: Scope) -> Scope:
        for entry in node["cte_map"].get("map", ()):
            name, table = fold(entry["key"]), entry["value"]
            columns = renamed(self.query(table["query_node"], scope), table.get("aliases", []))
            scope = Scope(scope, common_tables={name: Source(name, columns)})
        return scope

    def _select(self, node: Node, outer: Scope, around: Scope, is_named: bool) -> Columns:
        sources = self.from_clause.sources(node["from_table"], outer)
        scope = Scope(outer, tuple(sources))
        if is_values(node) and not any(map(_DUCKDBS_VALUE.fullmatch, self._referenced)):
            node["select_list"] = self.from_clause.values_as_named(sources[0])
        items, scope = self._items(node["select_list"], scope, is_named, node is self._result)
        rest = {key: node[key] for key in node.keys() - {"cte_map", "from_table", "select_list"}}
        node.update(self.expressions.within(rest, Place(scope)), select_list=items)
        used = None if any(item["class"] == "STAR" for item in items) else self._referenced
        self.masked.is_changed |= add_dependent_columns(node, sources, used)
        merges = any(map(_merges_columns, _joins(node["from_table"])))
        described = self._described(node, around)
        return cache(lambda: _columns(items, sources, merges) or _declared(described(), sources))

    def _items(
        self, listed: list[Node], scope: Scope, is_named: bool, is_result: bool = False
    ) -> tuple[list[Expr], Scope]:
        """With the scope of the later clauses, which see the aliases."""
        items, names = [], []
        stars = [any(node.get("class") == "STAR" for node in _own_nodes(each)) for each in listed]
        # A query may use DuckDB's names, such as "sum(x)".
        keeps_names = not is_result and any("(" in name for name in self._referenced)
        for node, has_star in zip(listed, stars, strict=True):
            name = node.get("alias") or column_name(node, self.masked)
            item = self.expressions.expression(node, Place(scope, gives_rows=True))
            is_bare = item.get("column_names") == node.get("column_names", ())
            if "alias" in node:
                scope = replace(scope, aliases={**scope.aliases, fold(name): item})
            elif is_named and not (has_star or is_bare or self._would_hide(name, scope)):
                item = item.named(Expr(node).sql if keeps_names else name)
                is_needed = not is_result or any(stars) or fold(name) in self._referenced
                self.masked.is_changed |= is_needed
            items.append(item)
            is_own = is_bare and is_result and "alias" not in node  # as its table spells it
            names.append("" if is_own else name)
        if not is_result and len(set(names)) > len(set(map(fold, names))):
            _refuse_like_names(names, self._referenced)
        if is_result and not any(stars):
            self.names = names
        return items, scope

    def _would_hide(self, name: str, scope: Scope) -> bool:
        """In DuckDB, an alias comes before a column of an outer query."""
        if fold(name) not in self._referenced or not scope.outer or not scope.outer.has(name):
            return False
        return not any(source.type_of(name) for source in scope.sources)

    def _set_operation(self, node: Node, scope: Scope, is_named: bool) -> Columns:
        branches = [self.query(child, scope, is_named) for child in node["children"]]
        node.update(self.expressions.within({"modifiers": node.get("modifiers", [])}, Place(scope)))
        if "NAME" in node["setop_type"] or all(map(self.masked.hides, node["children"])):
            return self._described(node, scope)
        tables = [branch() for branch in branches]
        if len(set(map(len, tables))) > 1:
            return branches[0]  # DuckDB will say what is wrong
        given = [
            [_stand_in(at, each) for each in cells]
            for at, cells in enumerate(zip(*tables, strict=True))
        ]
        united = [unified(cells, self.context) for cells in given]
        for row, (child, columns) in enumerate(zip(node["children"], tables, strict=True)):
            pairs = [(old[row], new[row]) for old, new in zip(given, united, strict=True)]
            self.convert(child, columns, _replacing(pairs))
        types = (common_type(cells) for cells in united)
        result = [Column(each.name, kind) for each, kind in zip(tables[0], types, strict=True)]
        return lambda: result

    def _recursion(self, node: Node, scope: Scope) -> Columns:
        """DuckDB rounds each later row to the types of the first."""
        first = self.query(node["left"], scope)()
        types = [widened(each.type) for each in first]
        self.convert(node["left"], first, lambda at, value: _as_type(value, types[at]))
        result = [Column(each.name, kind) for each, kind in zip(first, types, strict=True)]
        name = fold(node["cte_name"])
        itself = Source(name, renamed(lambda: result, node.get("aliases", [])))
        self.query(node["right"], Scope(scope, common_tables={name: itself}))
        return lambda: result

    def _write(self, node: Node, outer: Scope) -> Columns:
        sources = WriteWalker(self).write(node, outer)
        listed = node.get("returning_list", [])
        items, _ = self._items(listed, Scope(outer, tuple(sources)), is_named=True)
        node["returning_list"] = items
        return cache(lambda: _columns(items, sources, merges=False) or [])


def _stand_in(place: int, given: Column) -> Expr:
    """For a query's column, in the SELECT that `convert` puts around it."""
    return given.literal or column(f"_column{place}", given.type)


def _refuse_like_names(names: list[str], referenced: set[str]) -> None:
    """DuckDB would read the first for both."""
    for name, count in Counter(map(fold, set(names))).items():
        if count > 1 and name in referenced:
            raise NotSupported(
                f"Columns whose names differ only in case, as {name}, are not supported."
            )


def _joins(table: Node) -> list[Node]:
    is_join = table["type"] == "JOIN"
    return [table, *_joins(table["left"]), *_joins(table["right"])] if is_join else []


def _merges_columns(join: Node) -> bool:
    is_one_sided = join["join_type"] in ("SEMI", "ANTI")
    return is_one_sided or "using_columns" in join or join["ref_type"] == "NATURAL"


def _own_nodes(item: Node) -> list[Node]:
    return [] if item["class"] == "SUBQUERY" else list(walk(item, skipped="subquery"))


def _columns(items: list[Expr], sources: list[Source], merges: bool) -> list[Column] | None:
    """None where only DuckDB can tell."""
    found = []
    for item in items:
        if item["class"] != "STAR":
            if item.type == UNKNOWN or (item.name == "unnest" and item.kind == "row"):
                return None
            name = item.get("alias") or item.get("column_names", [""])[-1]
            is_literal = item.type == UNTYPED and item["class"] == "CONSTANT"
            found.append(Column(name, item.type, item if is_literal else None))
            continue
        table = fold(item.get("relation_name", ""))
        meant = [source for source in sources if not table or source.name == table]
        if item.keys() - _PLAIN_STAR or not meant or (merges and not table):
            return None
        found += (each for source in meant for each in source.columns())
    return found


def _declared(columns: list[Column], sources: list[Source]) -> list[Column]:
    """DuckDB does not know how they were declared."""
    known = {(each.name, each.type.name): each for source in sources for each in source.columns()}
    return [known.get((each.name, each.type.name), each) for each in columns]


def _as_type(value: Expr, kind: Type) -> Expr:
    return value if value.type.name == kind.name or value.is_null else cast(value, kind)


def _replacing(pairs: list[tuple[Expr, Expr]]) -> Conversion:
    return lambda at, value: value if pairs[at][1] is pairs[at][0] else pairs[at][1]
