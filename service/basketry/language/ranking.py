"""Recognises a top-k query, in LIMIT or in QUALIFY."""

import math
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import chain

from sqlglot import exp

from basketry.language.conditions import (
    column_name,
    parse_condition,
    parse_expression,
    read_comparisons,
)
from basketry.language.constants import Constants, NoNumber
from basketry.language.tokens import Tokens
from basketry.planning.measures import pattern_columns
from basketry.query import Comparison, Condition, Opaque, Operator, Ranking, Target, conjuncts
from basketry.sqltext import Sql, compose

_RANKED_BY = ("support", "frequency")
_TIE_KEYS = ["size", "itemset"]

_Key = tuple[str, bool]  # a column, and whether it descends


def find_ranking(
    qualify: Tokens | None,
    order_by: list[Tokens],
    limit: Tokens | None,
    columns: list[str],
    target: Target,
    constants: Constants,
) -> Ranking | None:
    """`columns` are those of the result, for a sort key that is a number."""
    top = None
    with suppress(NoNumber):
        if qualify and any(qualify.key(index) == "OVER" for index in qualify.indices()):
            top = _top_by_window(qualify, target, constants)
        elif limit and order_by and not qualify:
            rows = _rows_needed(limit, constants)
            if rows is not None:
                top = _top(rows, [_sort_key(key, columns) for key in order_by], False)
    is_ranked_further = len(order_by) > 1 or qualify is not None
    if top and top.is_only_key and is_ranked_further:
        order = str(constants.evaluate("current_setting('default_order')"))
        return replace(top, is_only_key=order.upper().startswith("ASC"))
    return top


def needs_all_rows(
    top: Ranking, clauses: dict[str, Tokens], target: Target, constants: Constants
) -> bool:
    """A top-k search tries the clauses on some rows first, and never lists the rest."""

    def named(*names: str) -> list[Tokens]:
        return [clauses[name] for name in names if name in clauses]

    def is_blind(window: tuple[str, ...]) -> bool:
        """To the rows that are not listed."""
        is_best = window[:4] == ("max", "(", top.measure, ")")
        if is_best and pattern_columns(target).isdisjoint(window[4:]) and "order" not in window:
            return True
        return any(window in _windows(qualify) for qualify in named("QUALIFY"))

    macros = chain(*map(constants.definitions.called_by, named("QUALIFY", "ORDER BY")))
    return (
        any(map(constants.is_random, named("HAVING", "LIMIT")))
        or any(map(_windows, macros))
        or not all(map(is_blind, chain(*map(_windows, named("ORDER BY")))))
    )


def _windows(clause: Tokens) -> list[tuple[str, ...]]:
    """The spelling of each call with OVER, outside subqueries."""
    found, index = [], clause.first
    while index < clause.last:
        if clause.key(index) == "(" and clause.key(index + 1) in ("SELECT", "FROM", "WITH"):
            index = clause.closers.get(index, index)
        elif clause.key(index) == "OVER" and (opener := clause.opener(index - 1)) is not None:
            found.append(
                clause.between(opener - 1, clause.closers.get(index + 1, index) + 1).spelling()
            )
        index += 1
    return found


def _top(
    rows: int, keys: list[_Key], is_per_group: bool, numbers_ties: bool = True
) -> Ranking | None:
    if not keys or keys[0][0] not in _RANKED_BY or not keys[0][1]:
        return None
    is_only_key = (
        numbers_ties and keys[1:] == [(name, False) for name in _TIE_KEYS][: len(keys) - 1]
    )
    return Ranking(max(rows, 1), keys[0][0], is_per_group, is_only_key)


def _sort_key(key: Tokens, columns: list[str]) -> _Key:
    first, *rest = (word for word in key.spelling() if word not in "()")
    if first.isdigit() and 1 <= int(first) <= len(columns):
        first = columns[int(first) - 1]
    is_column = set(rest) <= {"asc", "desc", "nulls", "first", "last"}
    return first if is_column else "", "desc" in rest


def _rows_needed(limit: Tokens, constants: Constants) -> int | None:
    select = parse_expression(compose("SELECT 1 {}", limit.sql))
    clause = select.args.get("limit") if select else None
    if select is None or clause is None or {"%", "percent", "ties"} & set(limit.spelling()):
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


def _top_by_window(qualify: Tokens, target: Target, constants: Constants) -> Ranking | None:
    """Any other window would see that rows are missing, so there must be just one."""
    tops = []

    def read(window: exp.Expr, operator: Operator, bound: exp.Expr) -> Condition | None:
        if not isinstance(window, exp.Window) or not constants.is_constant(bound):
            return None
        partition = list(map(column_name, window.args.get("partition_by") or []))
        order = window.args["order"].expressions if window.args.get("order") else []
        keys = [(column_name(key.this), bool(key.args.get("desc"))) for key in order]
        by_pattern = {"", *pattern_columns(target)}
        if isinstance(window.this, exp.RowNumber | exp.Rank) and not by_pattern & set(partition):
            tops.append(_top(1, keys, bool(partition), isinstance(window.this, exp.RowNumber)))
        return Comparison("rank", operator, constants.number(bound))

    def read_leaf(leaf: Tokens, negated: bool) -> Condition:
        tree = parse_expression(leaf.sql)
        return (tree and read_comparisons(tree, negated, read)) or Opaque(Sql())

    condition = parse_condition(qualify, read_leaf)
    limits: list[Fraction] = [
        part.value
        for part in conjuncts(condition)
        if isinstance(part, Comparison) and part.operator in ("<", "<=", "=")
    ]
    windows = [index for index in qualify.indices() if qualify.key(index) == "OVER"]
    is_plain = len(windows) == 1 and qualify.has(windows[0] - 2, "(", ")")  # no ORDER BY of its own
    if not is_plain or not limits or not tops or tops[0] is None:
        return None
    return replace(tops[0], rows=max(1, math.floor(min(limits))))
