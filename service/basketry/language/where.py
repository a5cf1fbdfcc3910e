"""Takes WHERE apart into comparisons of columns with constants, as far as it is made of those."""

from dataclasses import replace

from sqlglot import exp

from basketry.language.conditions import (
    opaque,
    parse_condition,
    parse_expression,
    read_comparisons,
    spell,
)
from basketry.language.tokens import Tokens, tokenize
from basketry.query import AllOf, ColumnTest, Condition, MiningQuery, Operator

_MOST_TOKENS = 2000  # DuckDB tests a longer clause faster than it could be analysed


def with_where_parts(query: MiningQuery) -> MiningQuery:
    tokens = tokenize(query.where)
    if len(tokens) > _MOST_TOKENS:
        return query
    return replace(query, where_parts=parse_condition(tokens, _read_leaf) if tokens else AllOf())


def _read_leaf(tokens: Tokens, negated: bool) -> Condition:
    tree = parse_expression(tokens.sql)
    test, is_null = tree, not negated
    if isinstance(test, exp.Not):
        test, is_null = test.this, negated
    if isinstance(test, exp.Is) and isinstance(test.expression, exp.Null) and _is_column(test.this):
        is_null = is_null != bool(test.args.get("negate"))
        return ColumnTest(spell(test.this), "=" if is_null else "<>", None)
    return (tree and read_comparisons(tree, negated, _read_test)) or opaque(tokens.sql, negated)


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


def _is_column(node: exp.Expr) -> bool:
    return isinstance(node, exp.Column) and isinstance(node.this, exp.Identifier)
