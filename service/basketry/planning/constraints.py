"""Pruning from Φ: splits HAVING into disjoint branches, each with items required and excluded.

The branches may let more through than HAVING does, never less; DuckDB has the last word.
Items are known here by their codes.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import groupby

from basketry.planning.bounds import has_floor
from basketry.query import (
    AllOf,
    AnyOf,
    Comparison,
    Condition,
    Holds,
    ItemTest,
    Target,
    conjuncts,
    leaves,
)

Codes = frozenset[int]
Matches = Mapping[ItemTest, tuple[Codes, ...]]  # for each item named in a test, the codes it equals

MOST_BRANCHES = 64  # each costs a pass over the baskets in memory

_MOST_SIZE_RUNS = 16
_TRUE, _FALSE = AllOf(), AnyOf(())


@dataclass(frozen=True)
class Branch:
    required: Codes = frozenset()
    excluded: Codes = frozenset()
    condition: Condition = _TRUE  # what is left of HAVING, for its bounds


def find_branches(
    having: Condition, target: Target, matches: Matches, item_count: int
) -> list[Branch]:
    everything = frozenset(range(item_count)) if _needs_complement(matches) else frozenset()
    allowed = allowed_consequents(having, target, matches, item_count)
    having = _widen_exclusions(having, matches, allowed)
    pending = [
        (frozenset[int](), frozenset[int](), _translate(having, target, matches, everything))
    ]
    branches: list[Branch] = []
    while pending:
        required, excluded, tree = pending.pop()
        while banned := _banned(tree):
            excluded, tree = excluded | banned, _assume(tree, frozenset(), banned)
        tests = list(_tests(tree))
        if tree == _FALSE:
            continue
        if not tests or len(branches) + len(pending) + 2 > MOST_BRANCHES:
            branches += [Branch(required, excluded, part) for part in split_by_size(tree)]
            continue
        one = frozenset([min(min(tests, key=lambda test: len(test.codes)).codes)])
        pending.append((required | one, excluded, _assume(tree, one, frozenset())))
        pending.append((required, excluded | one, _assume(tree, frozenset(), one)))
    return branches


def allowed_consequents(
    having: Condition, target: Target, matches: Matches, item_count: int
) -> Codes | None:
    """The only items that a consequent may hold, or None for any."""
    match having:
        case ItemTest("consequent", inclusion) if having in matches:
            named = frozenset[int]().union(*matches[having])
            if having.negated:
                return frozenset(range(item_count)) - named if inclusion == "any" else None
            return (
                named if target.consequents is None or inclusion in ("within", "equals") else None
            )
        case AllOf(parts) | AnyOf(parts):
            each = [allowed_consequents(part, target, matches, item_count) for part in parts]
            known = [codes for codes in each if codes is not None]
            if known and isinstance(having, AllOf):
                return known[0].intersection(*known)
            return known[0].union(*known) if known and len(known) == len(each) else None
    return None


def _widen_exclusions(
    condition: Condition, matches: Matches, consequents: Codes | None
) -> Condition:
    """An item that may be neither in the antecedent nor the consequent is not in the itemset."""
    match condition:
        case AllOf(parts) | AnyOf(parts):
            return type(condition)(
                tuple(_widen_exclusions(part, matches, consequents) for part in parts)
            )
        case ItemTest("antecedent", "any", negated=True) if (
            condition in matches and consequents is not None
        ):
            return _holds(frozenset[int]().union(*matches[condition]) - consequents, True)
    return condition


def split_by_size(condition: Condition) -> list[Condition]:
    """One condition for each run of sizes that it treats alike, as in `size = 1 OR size >= 30`."""
    values = [
        leaf.value
        for leaf in leaves(condition)
        if isinstance(leaf, Comparison) and leaf.measure == "size"
    ]
    starts = sorted(
        {1}
        | {max(1, edge) for value in values for edge in (math.ceil(value), math.floor(value) + 1)}
    )
    if len(starts) > _MOST_SIZE_RUNS:
        return [condition]
    runs = [
        (rest, next(sizes))
        for rest, sizes in groupby(starts, lambda size: _at_size(condition, size))
    ]
    ends: list[Condition] = [Comparison("size", "<", Fraction(start)) for _, start in runs[1:]]
    return [
        AllOf((rest, Comparison("size", ">=", Fraction(start)), end))
        for (rest, start), end in zip(runs, [*ends, _TRUE], strict=True)
        if rest != _FALSE
    ]


def _at_size(condition: Condition, size: int) -> Condition:
    """Only the floors that hold at this size."""
    match condition:
        case AllOf(parts) | AnyOf(parts):
            return _join(condition, [_at_size(part, size) for part in parts])
        case Comparison("size", operator, value):
            return (
                _TRUE
                if ("<" if size < value else ">" if size > value else "=") in operator
                else _FALSE
            )
    return condition if has_floor(condition) else _TRUE


def _needs_complement(matches: Matches) -> bool:
    return any(
        test.side == "itemset" and test.inclusion in ("within", "equals") for test in matches
    )


def _translate(
    condition: Condition, target: Target, matches: Matches, everything: Codes
) -> Condition:
    """What the condition implies for the itemset of both sides."""
    if isinstance(condition, AllOf | AnyOf):
        return _join(
            condition, [_translate(part, target, matches, everything) for part in condition.parts]
        )
    if not isinstance(condition, ItemTest) or condition not in matches:
        return condition
    each, inclusion, is_whole = matches[condition], condition.inclusion, condition.side == "itemset"
    named = frozenset[int]().union(*each)
    if condition.negated:  # an item that one side lacks may stand on the other
        if is_whole and inclusion == "all":
            return _join(_FALSE, [_holds(codes, True) for codes in each])
        return _holds(named, True) if is_whole and inclusion == "any" else _TRUE
    parts: list[Condition] = [_holds(named, False)] if inclusion in ("any", "within") else []
    if inclusion in ("all", "equals"):
        parts += [_holds(codes, False) for codes in each]
    if inclusion in ("within", "equals") and is_whole:
        parts.append(_holds(everything - named, True))
    elif inclusion in ("within", "equals") and condition.side == "antecedent":
        parts.append(Comparison("size", "<=", Fraction(len(named) + (target.consequents or 1))))
    return _join(_TRUE, parts)


def _holds(codes: Codes, negated: bool) -> Condition:
    return Holds(codes, negated) if codes else _TRUE if negated else _FALSE


def _join(like: AllOf | AnyOf, parts: list[Condition]) -> Condition:
    kind, decisive = type(like), _FALSE if isinstance(like, AllOf) else _TRUE
    if decisive in parts:
        return decisive
    flat = [leaf for part in parts for leaf in (part.parts if isinstance(part, kind) else [part])]
    return flat[0] if len(flat) == 1 else kind(tuple(flat))


def _assume(tree: Condition, present: Codes, absent: Codes) -> Condition:
    if isinstance(tree, AllOf | AnyOf):
        return _join(tree, [_assume(part, present, absent) for part in tree.parts])
    if isinstance(tree, Holds) and tree.codes & present:
        return _FALSE if tree.negated else _TRUE
    return _holds(tree.codes - absent, tree.negated) if isinstance(tree, Holds) else tree


def _banned(tree: Condition) -> Codes:
    return frozenset[int]().union(
        *(part.codes for part in conjuncts(tree) if isinstance(part, Holds) and part.negated)
    )


def _tests(tree: Condition) -> Iterator[Holds]:
    return (leaf for leaf in leaves(tree) if isinstance(leaf, Holds))
