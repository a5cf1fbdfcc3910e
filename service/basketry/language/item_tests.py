"""Recognises the conditions in HAVING that ask for items, or rule them out."""

from typing import Literal

from sqlglot import exp

from basketry.language.conditions import column_name, spell, without_not
from basketry.language.constants import Constants
from basketry.language.side_comparisons import list_sides
from basketry.query import ItemTest, Target
from basketry.sqltext import Sql

_Inclusion = Literal["any", "all", "within", "equals"]

# What f(side, x) means; and what f(x, side) does, where x is a list.
_ONE_ITEM = frozenset("list_contains list_has array_contains array_has contains".split())
_TWO_LISTS: dict[str, tuple[_Inclusion, _Inclusion]] = {
    "list_has_any": ("any", "any"),
    "array_has_any": ("any", "any"),
    "list_has_all": ("all", "within"),
    "array_has_all": ("all", "within"),
    "<@": ("within", "all"),
    "=": ("equals", "equals"),
}
_NAMES: dict[type[exp.Expr], str] = {
    exp.ArrayContains: "list_contains",
    exp.Contains: "list_contains",
    exp.ArrayOverlaps: "list_has_any",
    exp.ArrayContainsAll: "list_has_all",
    exp.ArrayContainedBy: "<@",
    exp.EQ: "=",
    exp.NEQ: "=",
}


def read_item_test(
    leaf: exp.Expr, negated: bool, sql: Sql, target: Target, constants: Constants
) -> ItemTest | None:
    leaf, negated = without_not(leaf, negated)
    negated = negated != isinstance(leaf, exp.NEQ)
    has_one_consequent = target.kind == "rules" and target.consequents is None
    lists = list_sides(target)

    def test(
        side: exp.Expr, inclusion: _Inclusion, items: list[exp.Expr], is_list: bool
    ) -> ItemTest | None:
        if not all(map(constants.is_constant, items)):
            return None
        return ItemTest(
            column_name(side), inclusion, tuple(map(spell, items)), is_list, negated, sql
        )

    def is_single(node: exp.Expr) -> bool:
        return has_one_consequent and column_name(node) == "consequent"

    if isinstance(leaf, exp.In) and is_single(leaf.this) and leaf.expressions:
        return test(leaf.this, "any", leaf.expressions, False)
    name, operands = _call(leaf)
    if len(operands) != 2:
        return None
    for turned, (side, other) in enumerate([operands, operands[::-1]]):
        if name in _TWO_LISTS and column_name(side) in lists:
            return test(side, _TWO_LISTS[name][turned], [other], True)
        if name in _ONE_ITEM and not turned and column_name(side) in lists:
            return test(side, "any", [other], False)
        if is_single(side) and (name == "=" or (name in _ONE_ITEM and turned)):
            return test(side, "any", [other], name != "=")
    return None


def _call(leaf: exp.Expr) -> tuple[str, list[exp.Expr]]:
    if isinstance(leaf, exp.In) and leaf.args.get("field"):
        return "list_contains", [leaf.args["field"], leaf.this]
    if isinstance(leaf, exp.Anonymous):
        return leaf.name.lower(), leaf.expressions
    if isinstance(leaf, exp.EQ) and isinstance(leaf.expression, exp.Any):
        container = leaf.expression.this.unnest()
        return (
            ("", [])
            if isinstance(container, exp.Query)
            else ("list_contains", [container, leaf.this])
        )
    if type(leaf) in _NAMES:
        return _NAMES[type(leaf)], [leaf.this, leaf.expression]
    return "", []
