"""Recognises a top-k query, in LIMIT or in QUALIFY."""

import math
from contextlib import suppress
from dataclasses import replace

from sqlglot import exp

from basketry.language.clauses import Clauses
from basketry.language.conditions import (
    column_name,
    parse_expression,
    read_comparisons,
    read_condition,
)
from basketry.language.constants import Constants, NoNumber
from basketry.planning.dependencies import Trait
from basketry.planning.measures import pattern_columns
from basketry.query import (
    Comparison,
    Condition,
    Opaque,
    Operator,
    Ranking,
    Target,
    conjuncts,
    leaves,
)
from basketry.sqltext import Sql, compose, fold

_RANKED_BY = ("support", "frequency")
_TIE_KEYS = ["size", "itemset"]

_Key = tuple[str, bool]  # a column, and whether it descends


def find_ranking(
    clauses: Clauses,
    having: Condition,
    order_by: list[Sql],
    columns: list[str],
    target: Target,
    constants: Constants,
) -> Ranking | None:
    """`columns` are those of the result, for a sort key that is a number.

    A top-k search tries the clauses on some rows first, and never lists the rest. So no clause may
    be random, or have a window that would miss those rows.
    """
    qualify, limit, ranking = clauses.sql("QUALIFY"), clauses.sql("LIMIT"), None
    if not (qualify or (limit and order_by)):
        return None
    keys = [_parse_key(key) for key in order_by]
    tree = parse_expression(qualify) if qualify else None
    with suppress(NoNumber):
        if tree and constants.dependencies(qualify).windows == 1:
            ranking = _ranking_by_window(tree, target, constants)
        elif not qualify and (rows := _rows_needed(limit, constants)) is not None:
            ranking = _ranking(rows, [_sort_key(key, columns) for key in keys], False)
    if not ranking or any(isinstance(leaf, Opaque) and leaf.is_random for leaf in leaves(having)):
        return None
    if qualify and limit and constants.dependencies(compose("1 {}", limit)).has(Trait.DRAWS):
        return None
    ranked = _windows(tree) if tree else []
    for text, key in zip(order_by, keys, strict=True):
        if key is None or not isinstance(key.this.unnest(), exp.Column | exp.Literal):
            harmless = [
                each for each in _windows(key) if each in ranked or _is_best(each, ranking, target)
            ]
            if constants.dependencies(compose("1 ORDER BY {}", text)).windows > len(harmless):
                return None
    if ranking.is_only_key and (len(order_by) > 1 or qualify):
        order = str(constants.evaluate("current_setting('default_order')"))
        return replace(ranking, is_only_key=order.upper().startswith("ASC"))
    return ranking


def _parse_key(key: Sql) -> exp.Ordered | None:
    select = parse_expression(compose("SELECT 1 ORDER BY {}", key))
    return select.find(exp.Ordered) if select else None


def _windows(tree: exp.Expr | None) -> list[exp.Window]:
    """Those outside subqueries."""
    nodes = tree.walk(prune=lambda node: isinstance(node, exp.Query)) if tree else ()
    return [node for node in nodes if isinstance(node, exp.Window)]


def _is_best(window: exp.Window, ranking: Ranking, target: Target) -> bool:
    """Whether it gives a group's highest measure, which unlisted rows cannot change."""
    partition = window.args.get("partition_by") or []
    used = {fold(column.name) for key in partition for column in key.find_all(exp.Column)}
    is_max = isinstance(window.this, exp.Max) and column_name(window.this.this) == ranking.measure
    is_whole = not window.args.get("order") and not window.args.get("spec")
    return is_max and is_whole and used.isdisjoint(pattern_columns(target))


def _ranking(
    rows: int, keys: list[_Key], is_per_group: bool, numbers_ties: bool = True
) -> Ranking | None:
    if not keys or keys[0][0] not in _RANKED_BY or not keys[0][1]:
        return None
    is_only_key = (
        numbers_ties and keys[1:] == [(name, False) for name in _TIE_KEYS][: len(keys) - 1]
    )
    return Ranking(max(rows, 1), keys[0][0], is_per_group, is_only_key)


def _sort_key(key: exp.Ordered | None, columns: list[str]) -> _Key:
    if key is None:
        return "", False
    value = key.this.unnest()
    is_position = value.is_int and 1 <= value.to_py() <= len(columns)
    name = columns[value.to_py() - 1] if is_position else column_name(value)
    return name, bool(key.args.get("desc"))


def _rows_needed(limit: Sql, constants: Constants) -> int | None:
    select = parse_expression(compose("SELECT 1 {}", limit))
    clause = select.args.get("limit") if select else None
    if select is None or clause is None:
        return None
    options = clause.args.get("limit_options")
    if options and (options.args.get("percent") or options.args.get("with_ties")):
        return None
    count = (
        (clause.args.get("count") or exp.Literal.number(1))
        if isinstance(clause, exp.Fetch)
        else clause.expression
    )
    parts = [count, *([offset.expression] if (offset := select.args.get("offset")) else [])]
    if not all(part is not None and constants.is_constant(part) for part in parts):
        return None
    return sum(math.ceil(constants.number(part)) for part in parts)


def _ranking_by_window(qualify: exp.Expr, target: Target, constants: Constants) -> Ranking | None:
    """For a QUALIFY with just one window, since any other would see that rows are missing."""
    rankings = []

    def read(window: exp.Expr, operator: Operator, bound: exp.Expr) -> Condition | None:
        if not isinstance(window, exp.Window) or not constants.is_constant(bound):
            return None
        partition = list(map(column_name, window.args.get("partition_by") or []))
        order = window.args["order"].expressions if window.args.get("order") else []
        keys = [(column_name(key.this), bool(key.args.get("desc"))) for key in order]
        call = window.this
        is_plain = isinstance(call, exp.RowNumber | exp.Rank) and not any(call.args.values())
        if is_plain and {"", *pattern_columns(target)}.isdisjoint(partition):
            rankings.append(_ranking(1, keys, bool(partition), isinstance(call, exp.RowNumber)))
        return Comparison("rank", operator, constants.number(bound))

    condition = read_condition(
        qualify, lambda leaf, negated: read_comparisons(leaf, negated, read) or Opaque(Sql())
    )
    limits = [
        part.value
        for part in conjuncts(condition)
        if isinstance(part, Comparison) and part.operator in ("<", "<=", "=")
    ]
    if not limits or not rankings or rankings[0] is None:
        return None
    return replace(rankings[0], rows=max(1, math.floor(min(limits))))
