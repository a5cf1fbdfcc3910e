"""Takes WHERE apart into comparisons of columns with constants, as far as it is made of those."""

from sqlglot import exp

from basketry.language.conditions import (
    parse_expression,
    read_comparisons,
    read_condition,
    spell,
)
from basketry.query import AllOf, ColumnTest, Condition, Opaque, Operator
from basketry.sqltext import Sql

_LONGEST = 8000  # characters
# What gives an answer for any values. Casts, sums and products are not among them.
_GIVES_NUMBER = (
    *(exp.Year, exp.Quarter, exp.Month, exp.Week, exp.Day, exp.DayOfWeek, exp.DayOfYear, exp.Hour),
    *(exp.Extract, exp.Length, exp.Mod),
)
_NEVER_FAILS = (
    *_GIVES_NUMBER,
    *(exp.Column, exp.Identifier, exp.Var, exp.Paren, exp.Is, exp.Like, exp.ILike, exp.Between),
    *(exp.LT, exp.LTE, exp.GT, exp.GTE, exp.Lower, exp.Upper, exp.Trim, exp.StartsWith),
    *(exp.TimestampTrunc, exp.DateTrunc),
)


def parse_where(where: Sql) -> Condition | None:
    """None if sqlglot cannot read it, or DuckDB would test it faster than it could be analysed."""
    if not where:
        return AllOf()
    tree = parse_expression(where) if len(where.text) <= _LONGEST else None
    return read_condition(tree, _read_leaf) if tree else None


def _read_leaf(leaf: exp.Expr, negated: bool) -> Condition:
    """An opaque leaf needs no text, since it makes DuckDB test the whole clause."""
    if isinstance(leaf, exp.Is) and isinstance(leaf.expression, exp.Null) and _is_column(leaf.this):
        is_null = negated == bool(leaf.args.get("negate"))
        return ColumnTest(spell(leaf.this), "=" if is_null else "<>", None)
    return read_comparisons(leaf, negated, _read_test) or Opaque(Sql(), can_fail=_can_fail(leaf))


def _read_test(subject: exp.Expr, operator: Operator, constant: exp.Expr) -> ColumnTest | None:
    value = constant.this if type(constant) in (exp.Neg, exp.Cast) else constant
    if not _is_column(subject) or not isinstance(
        value, exp.Literal | exp.Placeholder | exp.Boolean
    ):
        return None
    if isinstance(constant, exp.Cast) and not constant.to.is_type(
        "date", "timestampntz", "timestamptz", "time"
    ):
        return None  # sqlglot respells some type names, and with them their meaning
    return ColumnTest(spell(subject), operator, spell(constant))


def _can_fail(node: exp.Expr) -> bool:
    """On some rows. What uses no column fails on all or none."""
    if not node.find(exp.Column, exp.Query):
        return False
    parts = list(node.iter_expressions())
    if isinstance(node, exp.EQ | exp.NEQ | exp.In):  # these cast text to the other side's type
        are_numbers = all(isinstance(part, _GIVES_NUMBER) or part.is_number for part in parts)
        if not are_numbers and sum(not part.is_string for part in parts) > 1:
            return True
    elif not isinstance(node, _NEVER_FAILS):
        return True
    return any(map(_can_fail, parts))


def _is_column(node: exp.Expr) -> bool:
    return isinstance(node, exp.Column) and isinstance(node.this, exp.Identifier)
