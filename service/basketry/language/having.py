"""Reads HAVING: exact comparisons of the counted measures, and the rest as it was written."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

from sqlglot import exp

from basketry.errors import Error, InvalidSyntax, InvalidValue
from basketry.language.conditions import (
    column_name,
    opaque,
    parse_condition,
    parse_expression,
    read_comparisons,
)
from basketry.language.constants import Constants, NoNumber, is_plain
from basketry.language.item_tests import read_item_test
from basketry.language.tokens import Tokens
from basketry.planning.measures import MEASURES, measures_of
from basketry.query import Comparison, Condition, Operator, Target
from basketry.sqltext import Sql

_EXACT = {"size", "frequency", *(measure.name for measure in MEASURES if measure.exact_over)}
# What may follow a percentage. No operand starts like this, so `%` is not the remainder there.
_AFTER_PERCENT = frozenset(
    "AND OR THEN ELSE END WHEN IS IN BETWEEN NOT AS ) ] } , * / < <= = >= >".split()
)


def parse_having(tokens: Tokens, target: Target, constants: Constants) -> tuple[Condition, bool]:
    """The condition, and whether it stands in ANY GROUP."""
    in_any_group = tokens.starts_with("ANY", "GROUP") and tokens.after(2).is_bracketed()
    if in_any_group:
        tokens = tokens.inside(tokens.first + 2)
    for index in tokens.indices():
        if tokens.has(index, "ANY", "GROUP"):
            hint = "Write HAVING ANY GROUP (condition), with the whole condition in the brackets."
            raise InvalidSyntax(
                "ANY GROUP must be the whole HAVING.", at=tokens.locate(index), hint=hint
            )
    condition = parse_condition(
        tokens, lambda leaf, negated: _read_leaf(leaf, negated, target, constants)
    )
    return condition, in_any_group


def _read_leaf(tokens: Tokens, negated: bool, target: Target, constants: Constants) -> Condition:
    percentages = list(_percentages(tokens))
    sql = tokens.sql.replace(percentages)

    def read(subject: exp.Expr, operator: Operator, bound: exp.Expr) -> Comparison | None:
        name = column_name(subject)
        if (
            name not in _EXACT
            or name not in measures_of(target)
            or not constants.is_constant(bound)
        ):
            return None
        value = constants.number(bound)
        comparison = Comparison(name, operator, _as_ratio(value) if name == "confidence" else value)
        if is_plain(bound):
            _refuse_wrong_unit(comparison, bool(percentages))
        return comparison

    tree = parse_expression(sql)
    _refuse_slips(tokens, tree)
    whole = replace(opaque(sql, negated), is_random=constants.is_random(tokens))
    if tree is None or whole.is_random:
        return whole
    try:
        comparisons = read_comparisons(tree, negated, read)
        return comparisons or read_item_test(tree, negated, whole.sql, target, constants) or whole
    except NoNumber:
        return whole
    except Error as error:
        error.location = tokens.locate()
        raise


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


def _percentages(tokens: Tokens) -> Iterator[tuple[int, int, Sql]]:
    """Edits to `tokens.sql` that turn `3%` into `0.03`."""
    origin = tokens.span[0]
    for index in tokens.indices()[:-1]:
        number, sign = tokens.all[index], tokens.all[index + 1]
        if number.kind != "number" or sign.key != "%" or number.end != sign.start:
            continue
        if tokens.key(index - 1) == "$" or tokens.text(index).lower().startswith(("0x", "0b")):
            continue
        if index + 2 == tokens.last or tokens.key(index + 2) in _AFTER_PERCENT:
            digits, _, exponent = tokens.text(index).lower().partition("e")
            whole, _, decimals = digits.replace("_", "").partition(".")
            whole = whole.zfill(3)
            fraction = f"{whole[:-2]}.{whole[-2:]}{decimals}{exponent and 'e' + exponent} "
            yield (
                number.start - origin,
                sign.end - origin,
                Sql.written(fraction, tokens.locate(index)),
            )


def _refuse_wrong_unit(comparison: Comparison, has_percent: bool) -> None:
    measure, operator, value = comparison.measure, comparison.operator, comparison.value
    if measure == "support" and value > 1 and operator in (">=", ">", "="):
        shown = _spelled(value)
        choices = [f"support {operator} {shown}% for a share of the baskets"] * (value <= 100)
        choices += [f"frequency {operator} {shown} for a number of baskets"]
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
