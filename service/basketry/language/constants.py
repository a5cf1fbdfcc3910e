"""The exact values of constant expressions. `5/6` is five sixths, and `0.07` seven hundredths."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from numbers import Real

from sqlglot import exp

from basketry.errors import InvalidValue

_ARITHMETIC: dict[type[exp.Expr], Callable[[Fraction, Fraction], Fraction]] = {
    exp.Add: operator.add,
    exp.Sub: operator.sub,
    exp.Mul: operator.mul,
    exp.Div: operator.truediv,
}
_VARYING = (exp.Rand, exp.AggFunc, exp.Window, exp.Any, exp.All)
_LARGEST_EXPONENT = 400  # past any DOUBLE; 1e999999999 would take minutes to spell out


@dataclass(frozen=True)
class Constants:
    parameters: Mapping[str, object]
    evaluate: Callable[[str], object]  # asks DuckDB for the value of an expression

    def value(self, node: exp.Expr) -> object:
        if isinstance(node, exp.Placeholder):
            return self.parameters[node.name.lower()]
        if isinstance(node, exp.Literal):
            return node.name if node.is_string else Decimal(node.name)
        return self.evaluate(node.sql(dialect="duckdb"))

    def number(self, node: exp.Expr) -> Fraction:
        if isinstance(node, exp.Paren):
            return self.number(node.this)
        if isinstance(node, exp.Neg):
            return -self.number(node.this)
        if type(node) in _ARITHMETIC and all(map(is_plain, node.iter_expressions())):
            try:
                return _ARITHMETIC[type(node)](self.number(node.this), self.number(node.expression))
            except ZeroDivisionError:
                raise InvalidValue("A threshold divides by zero.", sqlstate="22012") from None
        return _exact(self.value(node))


def is_plain(node: exp.Expr) -> bool:
    """Whether the expression is only literals, parameters and arithmetic."""
    plain: tuple[type, ...] = (exp.Literal, exp.Placeholder, exp.Paren, exp.Neg, *_ARITHMETIC)
    return all(isinstance(part, plain) for part in node.walk())


def is_constant(node: exp.Expr, result_columns: tuple[str, ...]) -> bool:
    """Whether the expression has one value for all result rows."""
    for part in node.walk():
        in_subquery = part.find_ancestor(exp.Select) is not None
        if isinstance(part, exp.Column) and (
            not in_subquery or part.name.lower() in result_columns
        ):
            return False
        if isinstance(part, _VARYING) and not in_subquery:
            return False
    return True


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
    shown = "NULL" if value is None else repr(value) if isinstance(value, str) else value
    raise InvalidValue(f"A threshold must be a finite number, not {shown}.")
