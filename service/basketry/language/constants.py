"""The exact values of constant expressions. `5/6` is five sixths, and `0.07` seven hundredths."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from numbers import Real

from sqlglot import exp

from basketry.errors import InvalidValue
from basketry.language.conditions import spell
from basketry.planning.dependencies import Dependencies, Trait
from basketry.sqltext import Sql, fold

_ARITHMETIC: dict[type[exp.Expr], Callable[[Fraction, Fraction], Fraction]] = {
    exp.Add: operator.add,
    exp.Sub: operator.sub,
    exp.Mul: operator.mul,
    exp.Div: operator.truediv,
}
_VARYING = (exp.Column, exp.PositionalColumn, exp.Rand, exp.AggFunc, exp.Window, exp.Any, exp.All)
_NO_CALLS = (exp.Array, exp.Cast)  # which sqlglot counts among the functions
_QUANTIFIERS = ("ALL", "SOME")  # before a list, sqlglot takes these for functions
_LARGEST_EXPONENT = 400  # past any DOUBLE; 1e999999999 would take minutes to spell out


class NoNumber(Exception):
    """NULL, infinity, or text that DuckDB must judge."""


@dataclass(frozen=True)
class Constants:
    parameters: Mapping[str, object]
    evaluate: Callable[[str], object]  # asks DuckDB for the value of an expression
    stands_alone: Callable[[str], bool]  # asks whether an expression needs no outer column
    dependencies: Callable[[Sql], Dependencies]  # of what follows SELECT

    def is_constant(self, node: exp.Expr) -> bool:
        """Whether the expression has one value for all result rows."""
        outer = list(node.walk(prune=lambda part: isinstance(part, exp.Query)))
        if isinstance(node, exp.Values) or any(isinstance(part, _VARYING) for part in outer):
            return False
        if any(
            isinstance(part, exp.Anonymous) and part.name.upper() in _QUANTIFIERS for part in outer
        ):
            return False
        may_call = any(
            not isinstance(part, _NO_CALLS) for part in node.find_all(exp.Func, exp.Query)
        )
        if may_call and self.dependencies(Sql(spell(node))).has(Trait.DRAWS):
            return False
        return not node.find(exp.Column, exp.Dot) or self.stands_alone(spell(node))

    def number(self, node: exp.Expr) -> Fraction:
        if isinstance(node, exp.Paren):
            return self.number(node.this)
        if isinstance(node, exp.Neg):
            return -self.number(node.this)
        if isinstance(node, exp.Placeholder):
            return _exact(self.parameters.get(fold(node.name)))
        if _is_float_text(node):  # as a server's client sends a parameter
            return _exact(node.this.name)
        if isinstance(node, exp.Literal):
            return _exact(node.name)
        if type(node) in _ARITHMETIC and is_plain(node):
            try:
                return _ARITHMETIC[type(node)](self.number(node.this), self.number(node.expression))
            except ZeroDivisionError:
                raise InvalidValue("A threshold divides by zero.", sqlstate="22012") from None
        value = self.evaluate(spell(node))
        return _simplest(value) if isinstance(value, float) else _exact(value)


def is_plain(node: exp.Expr) -> bool:
    """Whether the expression is only literals, parameters and arithmetic."""
    plain: tuple[type, ...] = (exp.Literal, exp.Placeholder, exp.Paren, exp.Neg, *_ARITHMETIC)
    return all(isinstance(part, plain) for part in node.walk())


def _is_float_text(node: exp.Expr) -> bool:
    return isinstance(node, exp.Cast) and node.this.is_string and node.to.is_type("double", "float")


def _simplest(value: float) -> Fraction:
    """A short fraction that rounds to a computed DOUBLE: `(SELECT 5/6)` is five sixths too."""
    spelled = _exact(value)
    nearest = (spelled.limit_denominator(10**digits) for digits in range(1, 13))
    return next((fraction for fraction in nearest if float(fraction) == value), spelled)


def _exact(value: object) -> Fraction:
    """A float counts as its shortest decimal spelling."""
    if isinstance(value, Fraction):
        return value
    if isinstance(value, Real | Decimal | str) and not isinstance(value, bool):
        try:
            number = Decimal(str(value))
            if number.is_finite() and abs(number.adjusted()) <= _LARGEST_EXPONENT:
                return Fraction(number)
        except InvalidOperation:
            pass
    raise NoNumber
