"""Reads HAVING: exact comparisons of the counted measures, and the rest as it was written."""

from collections.abc import Sequence, Set
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

from sqlglot import exp

from basketry.db.parser import is_expression
from basketry.errors import Error, InvalidSyntax, InvalidValue
from basketry.language.clauses import without_percentages
from basketry.language.conditions import (
    column_name,
    combine,
    operands,
    parse_expression,
    read_comparisons,
)
from basketry.language.constants import Constants, NoNumber, is_plain
from basketry.language.item_tests import read_item_test
from basketry.language.script import MAX_NESTING
from basketry.language.side_comparisons import comparing_sets
from basketry.language.syntax import as_select
from basketry.language.tokens import Tokens
from basketry.language.values import AGGREGATE_HINT
from basketry.planning.dependencies import Trait
from basketry.planning.measures import MEASURES, measures_of, pattern_columns
from basketry.query import Comparison, Condition, Opaque, Operator, Target
from basketry.sqltext import Sql, compose

_SUMS = {"basket_sum", "consequent_sum"}
_EXACT = {"size", "frequency", *(measure.name for measure in MEASURES if measure.exact_over)}


def parse_having(
    tokens: Tokens, target: Target, constants: Constants, values: Set[str] = frozenset()
) -> Condition:
    """`values` are the names that WITH has defined."""
    for index in tokens.indices():
        if tokens.has(index, "ANY", "GROUP"):
            hint = "Write HAVING ANY GROUP (condition), with the whole condition in the brackets."
            raise InvalidSyntax(
                "ANY GROUP must be the whole HAVING.", at=tokens.locate(index), hint=hint
            )

    def read(tokens: Tokens, tree: exp.Expr | None, negated: bool, depth: int) -> Condition:
        """The tree gives the meaning. The tokens follow it, since each leaf goes back to DuckDB.

        Without a tree, the parts are parsed on their own: a floor beside odd syntax still counts.
        """
        tree = tree or parse_expression(without_percentages(tokens.required("a condition")))
        kind, parts = _cut(tokens) if depth <= 3 * MAX_NESTING else (None, [])
        subtrees: Sequence[exp.Expr | None] = [None] * len(parts)
        if tree is not None:
            subtrees = operands(tree) if isinstance(tree, exp.And | exp.Or) else [tree.this]
        if kind is None or len(subtrees) != len(parts) or (tree and type(tree) is not kind):
            return _read_leaf(tokens, tree, negated, target, constants, values)
        negated = negated != (kind is exp.Not)
        conditions = [read(*each, negated, depth + 1) for each in zip(parts, subtrees, strict=True)]
        return combine(conditions, (kind is exp.And) != negated)

    return read(tokens, None, False, 0)


def _cut(tokens: Tokens) -> tuple[type[exp.Expr] | None, list[Tokens]]:
    """The loosest of OR, AND, NOT and brackets, with the text of its operands."""
    if len(parts := tokens.split("OR")) > 1:
        return exp.Or, parts
    cuts, first, may_be_between = [], tokens.first, False
    for index in tokens.outermost():
        may_be_between |= tokens.key(index) == "BETWEEN"
        if tokens.key(index) == "AND" and (
            not may_be_between or is_expression(_for_duckdb(tokens.between(first, index)))
        ):
            cuts.append(index)
            first, may_be_between = index + 1, False
    if cuts:
        return exp.And, tokens.split_at(cuts)
    if tokens.starts_with("NOT"):
        return exp.Not, [tokens.after(1)]
    inner = tokens.inside(tokens.first) if tokens.is_bracketed() else None
    if inner is not None and (not inner or is_expression(f"1 + {_for_duckdb(inner)}")):
        return exp.Paren, [inner]  # and not a subquery, which could not follow the plus
    return None, []


def _for_duckdb(tokens: Tokens) -> str:
    return as_select(without_percentages(tokens)).text


def _read_leaf(
    tokens: Tokens,
    tree: exp.Expr | None,
    negated: bool,
    target: Target,
    constants: Constants,
    values: Set[str],
) -> Condition:
    sql = without_percentages(tokens)
    has_percent = sql.text != tokens.sql.text

    def read(subject: exp.Expr, operator: Operator, bound: exp.Expr) -> Comparison | None:
        name = column_name(subject)
        if name not in _EXACT & measures_of(target).keys() or not constants.is_constant(bound):
            return None
        value = constants.number(bound)
        comparison = Comparison(name, operator, _as_ratio(value) if name == "confidence" else value)
        if is_plain(bound):
            _refuse_wrong_unit(comparison, has_percent)
        return comparison

    _refuse_slips(tokens, tree)
    sql = compose("NOT ({})", sql) if negated else sql
    try:
        rewritten = comparing_sets(tree, target, constants) if tree else Sql()
        rewritten = compose("NOT ({})", rewritten) if rewritten and negated else rewritten
        with suppress(NoNumber):
            if tree and (known := read_comparisons(tree, negated, read)):
                return known
        if tree and (test := read_item_test(tree, negated, sql, target, constants)):
            return replace(test, rewritten=rewritten)
    except Error as error:
        error.location = tokens.locate()
        raise
    found = constants.dependencies(sql)
    if found.has(Trait.AGGREGATES) or {each.parts[-1].lower() for each in found.references} & _SUMS:
        message = "HAVING cannot have an aggregate."
        raise InvalidSyntax(message, at=tokens.locate(), hint=AGGREGATE_HINT)
    is_unnamed, is_random = found.has(Trait.UNNAMED_COLUMNS), found.has(Trait.DRAWS)
    uses_values = bool(values) and (is_unnamed or not found.columns.isdisjoint({*values, "mine"}))
    sees_patterns = is_unnamed or found.columns & {*pattern_columns(target), *values, "mine"}
    is_per_group = not (is_random or sees_patterns)
    return Opaque(sql, is_random, is_per_group, rewritten=rewritten, uses_values=uses_values)


def _as_ratio(value: Fraction) -> Fraction:
    """A confidence copied from a result stands for the ratio of counts that it was rounded from."""
    ratio = value.limit_denominator(2**26)  # no two of these round to the same DOUBLE
    return ratio if 0 < value < 1 and float(ratio) == float(value) else value


def _refuse_slips(tokens: Tokens, tree: exp.Expr | None) -> None:
    if tree and any(
        not call.find_ancestor(exp.Query, exp.Window) for call in tree.find_all(exp.Count)
    ):
        hint = "The number of baskets that hold an itemset is its frequency, as in frequency >= 10."
        raise InvalidSyntax("MINE's HAVING has no rows to count.", at=tokens.locate(), hint=hint)
    for index in tokens.outermost():
        if tokens.key(index) == ",":
            hint = "Join conditions with AND, and write decimals with a point."
            raise tokens.expected("AND or OR", index, hint)
        if tokens.key(index) != "%" or index == tokens.first:
            continue
        before, sign = tokens.all[index - 1], tokens.all[index]
        touches = (
            before.kind == "number" and before.end == sign.start and tokens.key(index - 2) != "$"
        )
        is_sum = tokens.key(index + 1) in ("+", "-") and tokens.all[index + 1].start > sign.end
        if (touches and is_sum) or (index + 1 == tokens.last and not touches):
            hint = (
                "Write a percentage as 5%, with no space; in a sum as (5%); for a parameter ?/100."
            )
            raise InvalidSyntax(
                "This % would mean a remainder.", at=tokens.locate(index), hint=hint
            )


def _refuse_wrong_unit(comparison: Comparison, has_percent: bool) -> None:
    measure, operator, value = comparison.measure, comparison.operator, comparison.value
    if measure == "support" and value > 1 and operator in (">=", ">", "="):
        shown = _spelled(value)
        choices = [f"frequency {operator} {shown} for a number of baskets"]
        if value <= 100:
            choices.insert(0, f"support {operator} {shown}% for a share of the baskets")
        raise InvalidValue(
            f"support is a fraction from 0 to 1, so it cannot reach {shown}.",
            hint="100% is every basket." if has_percent else f"Write {', or '.join(choices)}.",
        )
    if measure == "confidence" and value > 1 and operator in (">=", ">", "="):
        raise InvalidValue(
            f"confidence is a fraction from 0 to 1, so it cannot reach {_spelled(value)}.",
            hint=None if has_percent else f"Write confidence {operator} {_spelled(value)}%.",
        )
    if measure == "frequency" and (has_percent or 0 < value < 1):
        raise InvalidValue(
            "frequency is a number of baskets, not a share of them.",
            hint=f"Write support {operator} {_spelled(value * 100)}%.",
        )


def _spelled(value: Fraction) -> str:
    return f"{Decimal(value.numerator) / value.denominator:.10g}"
