"""Walks the expressions of a syntax tree, and applies the rules from the inside out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from basketry.db.parser import Node, walk
from basketry.server.postgres.context import Column, Context
from basketry.server.postgres.expression import Expr
from basketry.server.postgres.masking import Masked
from basketry.server.postgres.rules import apply_rule
from basketry.server.postgres.rules.call import Call
from basketry.server.postgres.scope import Columns, Scope, Source
from basketry.server.postgres.sql_types import UNKNOWN, Type
from basketry.server.postgres.typer import type_of

_MOST_PARENTS = 8  # that a rule may look at


@dataclass(frozen=True)
class Place:
    """Where an expression stands."""

    scope: Scope
    gives_rows: bool = False  # in a select list or in FROM, where a function may return a set
    parents: tuple[Node, ...] = ()  # the nearest first
    is_duckdbs: bool = False  # in a lambda, which PostgreSQL lacks


@dataclass(frozen=True)
class ExpressionWalker:
    context: Context
    masked: Masked
    subquery: Callable[[Node, Scope], Columns]

    def expression(self, node: Node, place: Place) -> Expr:
        if node.get("syntax_type") == "LAMBDA_KEYWORD":
            names = [
                each["column_names"][0] for each in walk(node["lhs"]) if "column_names" in each
            ]
            unknown = Source("", lambda: [Column(name, UNKNOWN) for name in names])
            inner = Place(Scope(place.scope, (unknown,)), is_duckdbs=True)
            return Expr(self.within(node, inner))
        expr = self._typed(node, replace(place, parents=(node, *place.parents[:_MOST_PARENTS])))
        return expr if place.is_duckdbs else self.rewritten(expr, place)

    def rewritten(self, expr: Expr, place: Place) -> Expr:
        """Its operands have been rewritten already."""
        call = Call(expr, self.context, self.masked, place.parents, place.scope, place.gives_rows)
        if (rewritten := apply_rule(call)) is None:
            return expr
        self.masked.is_changed = self.masked.is_changed or rewritten != expr
        return rewritten.named(expr.get("alias", ""))

    def within(self, node: Node, place: Place) -> Node:
        """A copy of any other part of the tree, with its expressions rewritten."""

        def walked(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(walked, value))
            if not isinstance(value, dict) or value.get("class") == "TYPE":
                return value
            return self.expression(value, place) if "class" in value else self.within(value, place)

        copy = {
            field: each if field == "subquery" else walked(each) for field, each in node.items()
        }
        if copy.get("type") == "DESCENDING" and copy["null_order"] == "ORDER_DEFAULT":
            copy["null_order"], self.masked.is_changed = "NULLS FIRST", True  # NULL is the largest
        return copy

    def _typed(self, node: Node, place: Place) -> Expr:
        if node["class"] == "COLUMN_REF":
            return Expr(node, partial(self._column_type, place.scope))
        copy = self.within(node, place)
        if node["class"] == "SUBQUERY":
            columns = self.subquery(node["subquery"]["node"], place.scope)
            if node["subquery_type"] == "SCALAR":
                return Expr(copy, lambda _: columns()[0].type.settled)
        return Expr(copy, lambda expr: type_of(expr, self.context))

    def _column_type(self, scope: Scope, reference: Expr) -> Type:
        parts = reference["column_names"]
        return scope.type_of(parts) or scope.type_of_other(reference, self.context)
