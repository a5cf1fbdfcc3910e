"""Walks an INSERT, UPDATE or DELETE, and fits the values that it stores to their columns."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from basketry.db.parser import Node, select_of, walk
from basketry.server.postgres.context import Column
from basketry.server.postgres.expression import STAR, Expr, as_table, failure, fill_as_is
from basketry.server.postgres.expression_walker import Place
from basketry.server.postgres.from_clause import is_values
from basketry.server.postgres.rules.assignment import assigned
from basketry.server.postgres.scope import Scope, Source
from basketry.server.postgres.sql_types import BOOLEAN, UNKNOWN
from basketry.sqltext import fold

if TYPE_CHECKING:
    from basketry.server.postgres.query_walker import QueryWalker

WRITES = ("INSERT_QUERY_NODE", "UPDATE_QUERY_NODE", "DELETE_QUERY_NODE")


@dataclass(frozen=True)
class WriteWalker:
    queries: QueryWalker

    def write(self, node: Node, outer: Scope) -> list[Source]:
        """Returns what its RETURNING clause sees."""
        tables, is_insert = self.queries.from_clause, node["type"] == "INSERT_QUERY_NODE"
        table = node.get("table_ref", node) if is_insert else node["table"]
        sources = [
            target := tables.stored_table(table["qualified_name"]["path"], table.get("alias"))
        ]
        for other in (*node.get("using_clauses", ()), *filter(None, [node.get("from_table")])):
            sources += tables.sources(other, outer)
        if "select_statement" in node:
            self._insert(node, target.columns(), outer)
            conflict = Scope(outer, (target, replace(target, name="excluded")))
            self._clauses(node.get("on_conflict_info", {}), target, conflict)
        self._clauses(node, target, Scope(outer, tuple(sources)))
        return sources

    def _clauses(self, node: Node, target: Source, scope: Scope) -> None:
        clauses = {key: node[key] for key in node.keys() & {"set_info", "condition"}}
        node.update(self.queries.expressions.within(clauses, Place(scope)))
        changes = node.get("set_info", {})
        for at, name in enumerate(changes.get("columns", ())):
            value, kind = changes["expressions"][at], target.type_of(name) or UNKNOWN
            changes["expressions"][at] = assigned(value, kind, self.queries.context)
            self.queries.masked.is_changed |= changes["expressions"][at] is not value

    def _insert(self, node: Node, columns: list[Column], scope: Scope) -> None:
        queries, query = self.queries, node["select_statement"]["node"]
        types = {fold(each.name): each.type for each in columns}
        names = list(map(fold, node.get("columns", ()))) or list(types)

        def stored(place: int, value: Expr) -> Expr:
            kind = types.get(names[place], UNKNOWN) if place < len(names) else UNKNOWN
            return assigned(value, kind, queries.context)

        if (hidden := queries.masked.hides(query)) and hidden.starts_with("VALUES"):
            may_repeat = len(hidden.split(",")) > 1 and "default" not in hidden.spelling()
        elif is_values(query) and not query.get("modifiers"):
            queries.from_clause.rows(query["from_table"], queries.with_clause(query, scope), stored)
            has_default = any(each.get("class") == "DEFAULT" for each in walk(query))
            may_repeat = len(query["from_table"]["values"]) > 1 and not has_default
        else:
            given, may_repeat = queries.query(query, scope)(), True
            if node.get("column_order") == "INSERT_BY_NAME":
                names = [fold(each.name) for each in given]
            queries.convert(query, given, stored)
        conflict = node.get("on_conflict_info", {})
        keys = list(map(fold, conflict.get("indexed_columns", ())))
        if may_repeat and conflict.get("action_type") == "UPDATE" and keys and {*keys} <= {*names}:
            node["select_statement"]["node"] = _with_unique_keys(
                query, list(map(names.index, keys))
            )
            queries.masked.is_changed = True


def _with_unique_keys(query: Node, places: list[int]) -> Node:
    """Of two new rows with one key, DuckDB would silently drop one."""
    keys = [f"#{place + 1}" for place in places]
    keyed = f"count(*) FILTER ({' AND '.join(f'{each} IS NOT NULL' for each in keys)})"
    is_repeated = f"{keyed} OVER (PARTITION BY {', '.join(keys)}) > 1"
    fails = failure("21000", "ON CONFLICT DO UPDATE cannot change a row a second time.")
    check = fill_as_is(BOOLEAN, f"CASE WHEN {is_repeated} THEN {fails} ELSE true END")
    return select_of([STAR], as_table(query)) | {"qualify": check}
