"""Pruning from Φ: splits HAVING into disjoint branches, each with items required and excluded.

The branches may let more through than HAVING does, never less; DuckDB has the last word.
Items are known here by their codes.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import groupby

from basketry.planning.bounds import UNBOUNDED, Bounds, has_floor
from basketry.planning.tasks import ItemConstraints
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
class Pruning:
    # The bounds of each come from what is left of HAVING there, once the baskets are counted.
    branches: list[tuple[ItemConstraints, Condition]]
    conditions: list[Condition]  # the parts of HAVING about items that the branches stand for
    is_partial: bool  # they would have made too many branches


def plan_pruning(having: Condition, target: Target, matches: Matches, item_count: int) -> Pruning:
    everything = frozenset(range(item_count)) if _needs_complement(matches) else frozenset()
    allowed = allowed_consequents(having, target, matches, item_count)

    def implied(condition: Condition) -> Condition:
        widened = _widen_exclusions(condition, matches, allowed)
        return _translate(widened, target, matches, everything)

    def useful(condition: Condition) -> Condition:
        """With true for each leaf that the search can do nothing with."""
        if isinstance(condition, AllOf | AnyOf):
            return _join(condition, list(map(useful, condition.parts)))
        if isinstance(condition, ItemTest):
            return condition if condition in matches and implied(condition) != _TRUE else _TRUE
        is_size = isinstance(condition, Comparison) and condition.measure == "size"
        return condition if is_size or has_floor(condition) else _TRUE

    having = useful(having)
    branches, is_partial = _branches(implied(having))
    conditions = [
        part
        for part in conjuncts(having)
        if any(isinstance(leaf, ItemTest) for leaf in leaves(part))
        and _branches(implied(part))[0] != _branches(_TRUE)[0]
    ]
    return Pruning(branches, conditions, is_partial)


def _branches(condition: Condition) -> tuple[list[tuple[ItemConstraints, Condition]], bool]:
    pending = [(frozenset[int](), frozenset[int](), condition)]
    branches: list[tuple[ItemConstraints, Condition]] = []
    is_partial = False
    while pending:
        required, excluded, tree = pending.pop()
        while banned := _banned(tree):
            excluded, tree = excluded | banned, _assume(tree, frozenset(), banned)
        tests = list(_tests(tree))
        if tree == _FALSE:
            continue
        if not tests or len(branches) + len(pending) + 2 > MOST_BRANCHES:
            items = ItemConstraints(Bounds(1, 1, UNBOUNDED), required, excluded)
            branches += [(items, part) for part in split_by_size(tree)]
            is_partial |= bool(tests)
            continue
        one = frozenset([min(min(tests, key=lambda test: len(test.codes)).codes)])
        with_it, without = _assume(tree, one, frozenset()), _assume(tree, frozenset(), one)
        if with_it == without:
            pending.append((required, excluded, with_it))
        else:
            pending += [(required | one, excluded, with_it), (required, excluded | one, without)]
    return branches, is_partial


def allowed_consequents(
    having: Condition, target: Target, matches: Matches, item_count: int
) -> Codes | None:
    """The only items that a consequent may hold, or None for any."""
    match having:
        case ItemTest("consequent", inclusion) if having in matches:
            named = frozenset[int]().union(*matches[having])
            if having.negated:
                return frozenset(range(item_count)) - named if inclusion == "any" else None
            is_limited = target.consequents is None or inclusion in ("within", "equals")
            return named if is_limited else None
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
            widened = (_widen_exclusions(part, matches, consequents) for part in parts)
            return type(condition)(tuple(widened))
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
    edges = (edge for value in values for edge in (math.ceil(value), math.floor(value) + 1))
    starts = sorted({1, *(max(1, edge) for edge in edges)})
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
            relation = "<" if size < value else ">" if size > value else "="
            return _TRUE if relation in operator else _FALSE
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
        translated = [_translate(part, target, matches, everything) for part in condition.parts]
        return _join(condition, translated)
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
    bans = (part.codes for part in conjuncts(tree) if isinstance(part, Holds) and part.negated)
    return frozenset[int]().union(*bans)


def _tests(tree: Condition) -> Iterator[Holds]:
    return (leaf for leaf in leaves(tree) if isinstance(leaf, Holds))
