"""Reads a condition from sqlglot's syntax tree: its AND, OR and NOT, and its comparisons."""

from collections.abc import Callable
from functools import lru_cache

import sqlglot
from sqlglot import exp
from sqlglot.dialects.duckdb import DuckDB

from basketry.language.syntax import with_quoted_columns
from basketry.query import AllOf, AnyOf, Condition, Operator
from basketry.sqltext import Sql, fold

ReadLeaf = Callable[[exp.Expr, bool], Condition]  # a leaf, and whether it is negated
_Compared = tuple[exp.Expr, Operator, exp.Expr]

_OPERATORS: dict[type[exp.Expr], Operator] = {
    exp.LT: "<",
    exp.LTE: "<=",
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.GTE: ">=",
    exp.GT: ">",
}
_NEGATED: dict[Operator, Operator] = {
    "<": ">=",
    "<=": ">",
    "=": "<>",
    "<>": "=",
    ">=": "<",
    ">": "<=",
}
_MIRRORED: dict[Operator, Operator] = {
    "<": ">",
    "<=": ">=",
    "=": "=",
    "<>": "<>",
    ">=": "<=",
    ">": "<",
}
_LONGEST = 20_000  # characters; sqlglot would take longer than the mining


class _Dialect(DuckDB):
    def to_json_path(self, path: exp.Expr | None) -> exp.Expr | None:
        """Paths stay text: sqlglot fails on some that DuckDB knows."""
        return path


_DIALECT = _Dialect()


def read_condition(tree: exp.Expr, read_leaf: ReadLeaf, negated: bool = False) -> Condition:
    """With each NOT pushed into the leaves."""
    tree, negated = without_not(tree, negated)
    if not isinstance(tree, exp.And | exp.Or):
        return read_leaf(tree, negated)
    parts = [read_condition(part, read_leaf, negated) for part in operands(tree)]
    return combine(parts, isinstance(tree, exp.And) != negated)


def operands(tree: exp.Expr) -> list[exp.Expr]:
    """Of a run of ANDs, or of ORs, in the order of the text."""
    return list(tree.flatten(unnest=False))


def combine(parts: list[Condition], is_conjunction: bool) -> Condition:
    kind = AllOf if is_conjunction else AnyOf
    flat = [leaf for part in parts for leaf in (part.parts if isinstance(part, kind) else [part])]
    return flat[0] if len(flat) == 1 else kind(tuple(flat))


def parse_expression(sql: Sql) -> exp.Expr | None:
    """None where sqlglot cannot read it; DuckDB still may. Callers must not change the tree."""
    return _parse_text(sql.text) if len(sql.text) < _LONGEST else None


@lru_cache(maxsize=1024)
def _parse_text(text: str) -> exp.Expr | None:
    # Without brackets, sqlglot would take a column such as `reset` for a command, and warn.
    text = f"({text}\n)"
    return _parse(text) or _parse(with_quoted_columns(text))


def _parse(text: str) -> exp.Expr | None:
    try:
        tree = sqlglot.parse_one(text, dialect=_DIALECT)
    except sqlglot.errors.SqlglotError, RecursionError:
        return None
    return tree.this.pop() if isinstance(tree, exp.Paren | exp.Subquery) else None


def column_name(node: exp.Expr) -> str:
    """In lower case; empty for anything but a column without a table."""
    return fold(node.name) if isinstance(node, exp.Column) and not node.args.get("table") else ""


def without_not(node: exp.Expr, negated: bool) -> tuple[exp.Expr, bool]:
    while isinstance(node, exp.Not | exp.Paren):
        node, negated = node.this, negated != isinstance(node, exp.Not)
    return node, negated


def spell(node: exp.Expr) -> str:
    return node.sql(dialect=_DIALECT, comments=False)


def read_comparisons(
    leaf: exp.Expr,
    negated: bool,
    read: Callable[[exp.Expr, Operator, exp.Expr], Condition | None],
) -> Condition | None:
    """Rewrite a comparison, BETWEEN or IN list with `read`, which is offered both directions."""
    leaf, negated = without_not(leaf, negated)
    comparisons, is_conjunction = _comparisons(leaf)
    parts = []
    for left, operator, right in comparisons:
        operator = _NEGATED[operator] if negated else operator
        left, right = _unbracketed(left), _unbracketed(right)
        part = read(left, operator, right) or read(right, _MIRRORED[operator], left)
        if part is None:
            return None
        parts.append(part)
    return combine(parts, is_conjunction != negated) if parts else None


def _comparisons(leaf: exp.Expr) -> tuple[list[_Compared], bool]:
    if type(leaf) in _OPERATORS:
        return [(leaf.this, _OPERATORS[type(leaf)], leaf.expression)], True
    if isinstance(leaf, exp.Between) and not leaf.args.get("symmetric"):
        return [(leaf.this, ">=", leaf.args["low"]), (leaf.this, "<=", leaf.args["high"])], True
    if isinstance(leaf, exp.In):
        return [(leaf.this, "=", value) for value in leaf.expressions], False
    return [], True


def _unbracketed(node: exp.Expr) -> exp.Expr:
    while isinstance(node, exp.Paren):
        node = node.this
    return node
