"""Turns the filter around a MINE into a condition that its search may prune by.

DuckDB still applies the filter itself. So the condition may let more rows pass, but never fewer.
"""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

from basketry.binding.outer_filters import OuterFilter, column_names, is_transparent
from basketry.db.database import Database, Values
from basketry.db.parser import Node, spell_expression, walk
from basketry.errors import InvalidSyntax, InvalidValue
from basketry.language.conditions import combine
from basketry.language.constants import Constants
from basketry.language.having import parse_having
from basketry.language.splicing import typed_columns
from basketry.language.syntax import parse_statement
from basketry.language.tokens import tokenize
from basketry.planning.bound_query import NO_ROWS, BoundQuery
from basketry.planning.measures import pattern_columns, shown_columns
from basketry.query import AllOf, AnyOf, Comparison, Condition, ItemTest, Opaque
from basketry.sqltext import Sql, compose, fold, under_with_clauses

_ROUNDING = Fraction(1, 10**6)  # more than a FLOAT's; outside a MINE, shares compare as floats
_ARITHMETIC = ("+", "-", "*", "/")
_INTEGERS = frozenset("tinyint smallint integer bigint utinyint usmallint uinteger ubigint".split())


@dataclass(frozen=True)
class Pushdown:
    bound: BoundQuery
    database: Database
    constants: Constants

    def condition(self, outer: OuterFilter) -> Condition:
        if outer.wants_nothing:
            return NO_ROWS
        columns = self._filterable_columns() if outer.conditions else set()
        parts: list[Condition] = []
        for node in outer.conditions:
            used = {fold(names[-1]) for names in column_names(node)}
            if not used <= columns or not (text := self._spelled(node)):
                continue
            if used & pattern_columns(self.bound.query.target):
                parts.append(self._on_patterns(node, text))
                continue
            # It may fail on a group that has no rows, or that another condition drops.
            passes = compose("coalesce(TRY(({}) IS TRUE), true)", text)
            if used:
                parts.append(Opaque(passes, is_per_group=True))
            elif not self.constants.evaluate(passes.text):
                return NO_ROWS
        return combine(parts, is_conjunction=True)

    @property
    def _values(self) -> Values:
        return self.constants.parameters

    def _filterable_columns(self) -> set[str]:
        """Those of its result by which rows can be dropped early, with no effect on the others."""
        query, syntax = self.bound.query, parse_statement(self.bound.query.text.text)
        if query.presentation.limit or query.in_any_group or syntax is None:
            return set()
        shown = [*self.bound.group_names, *shown_columns(query.target), *query.presentation.extras]
        columns = set(map(fold, shown))
        for window in (node for node in walk(syntax.tree) if node.get("class") == "WINDOW"):
            keys = (each.get("column_names", []) for each in window.get("partitions", ()))
            columns &= {fold(key[0]) for key in keys if len(key) == 1} - pattern_columns(
                query.target
            )
        return columns

    def _spelled(self, condition: Node) -> Sql | None:
        """None unless it means the same here. A mistake in it is for DuckDB to report, in place."""
        text = Sql(spell_expression(condition))
        found = self.constants.dependencies(text)
        if not is_transparent(found) or any(
            each.kind == "type" and each.target for each in found.references
        ):
            return None
        trial = compose("SELECT TRY({}) FROM ({})", text, typed_columns(self.bound))
        trial = under_with_clauses(self.bound.query.relation.with_clauses, trial)
        return text if self.database.binds(trial, self._values) else None

    def _on_patterns(self, node: Node, text: Sql) -> Condition:
        # HAVING calculates with exact fractions, where the outer query may round.
        if any(part.get("function_name") in _ARITHMETIC for part in walk(node)):
            return AllOf()
        if self._has_failing_constant(node):
            return AllOf()
        try:
            return self._loosened(
                parse_having(tokenize(text), self.bound.query.target, self.constants)
            )
        except InvalidSyntax, InvalidValue:  # such as for support >= 2, which is a slip in HAVING
            return AllOf()

    def _has_failing_constant(self, condition: Node) -> bool:
        """The search would compute it, where the outer query might never come to it."""
        calls = (
            part for part in walk(condition) if part.get("class") in ("FUNCTION", "CAST", "CASE")
        )
        tests = [
            f"TRY({spell_expression(part)}) IS NULL" for part in calls if not column_names(part)
        ]
        return bool(tests and self.constants.evaluate(" OR ".join(tests)))

    def _loosened(self, condition: Condition) -> Condition:
        match condition:
            case AllOf(parts) | AnyOf(parts):
                loose = list(map(self._loosened, parts))
                is_conjunction = isinstance(condition, AllOf)
                return (
                    combine(loose, is_conjunction)
                    if is_conjunction or AllOf() not in loose
                    else AllOf()
                )
            case Comparison():
                return _allowing_for_rounding(condition)
            case ItemTest() if self._has_item_type(condition):
                return condition
        return AllOf()

    def _has_item_type(self, test: ItemTest) -> bool:
        """Otherwise a cast could fail on an item that is in no row of the result."""
        listed = ", ".join(f"({item})[1]" if test.is_list else item for item in test.items)
        kinds = {
            str(kind.id)
            for _, kind in self.database.describe(Sql(f"SELECT {listed}"), self._values)
        }
        kinds.add(self.bound.items.type_id)
        return kinds == {"varchar"} or kinds <= _INTEGERS


def _allowing_for_rounding(comparison: Comparison) -> Condition:
    operator, value = comparison.operator, comparison.value
    is_floor = operator in (">=", ">", "=")
    if comparison.measure in ("support", "confidence"):
        lowered = replace(comparison, operator=">=", value=value - abs(value) * _ROUNDING)
        return lowered if is_floor else AllOf()
    if value.denominator == 1:
        return comparison
    # DuckDB rounds a text such as '2.4' to the column's whole numbers.
    if is_floor:
        return replace(comparison, operator=">=", value=Fraction(math.floor(value)))
    is_cap = operator != "<>"
    return (
        replace(comparison, operator="<=", value=Fraction(math.ceil(value))) if is_cap else AllOf()
    )
