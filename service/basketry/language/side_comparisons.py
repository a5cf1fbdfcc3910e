"""In HAVING, a side of a pattern equals a constant list that has its items in any order."""

from sqlglot import exp

from basketry.errors import InvalidValue
from basketry.language.conditions import column_name, spell
from basketry.language.constants import Constants
from basketry.query import Target
from basketry.sqltext import Sql, fold, quote_text

# The cast lets `=` go on comparing, say, numbers with text. It must change no element, as 2.4 to 2.
_AS_SETS = """({side} = {given} OR invoke(
    lambda _side, _given: invoke(
        lambda _list: coalesce(
            {is_same} AND list_count(_list) = len(_list)
            AND list_has_all(_side, _list) AND list_has_all(_list, _side), false),
        TRY(cast_to_type(_given, _side))),
    {side}, {given}))"""


def list_sides(target: Target) -> set[str]:
    if target.kind != "rules":
        return {"itemset"}
    return {"itemset", "antecedent", *(["consequent"] if target.consequents else [])}


def comparing_sets(condition: exp.Expr, target: Target, constants: Constants) -> Sql:
    """SQL for the condition, with each such `=`, `<>` and IN rewritten. Empty if it has none."""
    sides, rewritten = list_sides(target), list[str]()

    def rewrite(node: exp.Expr) -> exp.Expr:
        for side, lists in _operands(node) if not node.find_ancestor(exp.Query) else ():
            if (name := column_name(side.unnest())) in sides and all(
                map(constants.is_constant, lists)
            ):
                any_equal = " OR ".join(_equal(name, each, constants) for each in lists)
                rewritten.append(f"({'NOT ' if isinstance(node, exp.NEQ) else ''}({any_equal}))")
                return exp.Var(this=rewritten[-1])
        return node

    if not any(column_name(column) in sides for column in condition.find_all(exp.Column)):
        return Sql()
    changed = condition.transform(rewrite)
    return Sql(spell(changed) if rewritten else "")


def _operands(node: exp.Expr) -> list[tuple[exp.Expr, list[exp.Expr]]]:
    if isinstance(node, exp.EQ | exp.NEQ):
        return [(node.this, [node.expression]), (node.expression, [node.this])]
    return [(node.this, node.expressions)] if isinstance(node, exp.In) and node.expressions else []


def _equal(side: str, given: exp.Expr, constants: Constants) -> str:
    text = given.name if given.is_string else None
    if isinstance(given, exp.Placeholder):
        text = (
            value if isinstance(value := constants.parameters.get(fold(given.name)), str) else None
        )
    if text is not None and not text.lstrip().startswith("["):
        item = quote_text(text)
        raise InvalidValue(
            f"{side} is a list, and {item} is a single item.",
            hint=f"Write {side} = [{item}], or {item} IN {side}.",
            sqlstate="42804",
        )
    is_same = "_list = _given" if text is None else "true"
    return _AS_SETS.format(side=side, given=f"({spell(given)})", is_same=is_same)
