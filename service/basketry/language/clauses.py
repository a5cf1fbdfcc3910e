"""Parses one MINE into a `MiningQuery`. Expressions stay the user's own text."""

from collections.abc import Iterable
from itertools import chain, pairwise

from basketry.errors import InvalidSyntax
from basketry.language.constants import Constants
from basketry.language.grouping import parse_grouping
from basketry.language.having import parse_having
from basketry.language.head import SYNOPSIS, parse_head
from basketry.language.ranking import find_ranking, needs_all_rows
from basketry.language.spans import MineSpan, is_random
from basketry.language.tokens import Tokens
from basketry.planning.measures import extra_columns, shown_columns
from basketry.query import (
    AllOf,
    Condition,
    Grouping,
    Items,
    MiningQuery,
    Presentation,
    Relation,
)
from basketry.sqltext import Sql, compose, join

_ORDER = ("FROM", "WHERE", "GROUP BY", "HAVING", "QUALIFY", "ORDER BY", "LIMIT")
_MANY_ROW_WORDS = frozenset("UNNEST UNLIST GENERATE_SUBSCRIPTS REGEXP_SPLIT_TO_TABLE OVER".split())
_CLAUSE_BY_FIRST_WORD = {name.split()[0]: name for name in (*_ORDER, "USING SAMPLE")}
_CLAUSE_BY_FIRST_WORD |= {"OFFSET": "LIMIT", "FETCH": "LIMIT"}
_BEFORE_AN_OPERAND = (
    "AND",
    "OR",
    "NOT",
    "IN",
    "LIKE",
    "ILIKE",
    "BETWEEN",
    "FROM",
    "COLLATE",
    "ZONE",
)


def parse_mine(span: MineSpan, constants: Constants) -> MiningQuery:
    target, extras, rest = parse_head(span.tokens.after(1), constants.parameters)
    subject, clauses = _split_clauses(rest)
    items = _parse_items(subject)
    if "FROM" not in clauses:
        raise rest.expected("FROM", subject.last, f"For example: {SYNOPSIS}")
    _refuse_late_per(clauses["FROM"], items)
    text = {name: tokens.sql for name, tokens in clauses.items()}
    order_by = clauses["ORDER BY"].listed("a sort key") if "ORDER BY" in clauses else []
    grouping = Grouping()
    if "GROUP BY" in clauses:
        rows = f"FROM {text['FROM'].text} GROUP BY"
        grouping = parse_grouping(
            clauses["GROUP BY"], lambda one, other: constants.stands_alone(f"{one} {rows} {other}")
        )
    having: Condition = AllOf()
    in_any_group = False
    if "HAVING" in clauses:
        having, in_any_group = parse_having(clauses["HAVING"], target, constants)
    later = [
        clauses[name].spelling() for name in ("HAVING", "QUALIFY", "ORDER BY") if name in clauses
    ]
    words = {*extras, *chain(*later)}
    top = None
    if not in_any_group and target.kind != "maximal":
        shown = [""] * len(grouping.columns) + shown_columns(target)
        top = find_ranking(
            clauses.get("QUALIFY"), order_by, clauses.get("LIMIT"), shown, target, constants
        )
    if top and needs_all_rows(top, clauses, target, constants):
        top = None
    return MiningQuery(
        text=span.tokens.sql,
        target=target,
        relation=Relation(span.with_clauses, text["FROM"], text.get("USING SAMPLE", Sql())),
        items=items,
        where=text.get("WHERE", Sql()),
        having=having,
        grouping=grouping,
        presentation=Presentation(
            extras,
            text.get("QUALIFY", Sql()),
            join(", ", (key.sql for key in order_by)),
            text.get("LIMIT", Sql()),
        ),
        in_any_group=in_any_group,
        ranking=top,
        mentions=frozenset(name for name in extra_columns(target) if words & {name, "columns"}),
        shares_scan=_shares_scan(subject, clauses, constants),
    )


def _words(parts: Iterable[Tokens]) -> set[str]:
    return {(part.name(index) or "").upper() for part in parts for index in part.indices()}


def _refuse_late_per(tables: Tokens, items: Items) -> None:
    per = tables.last - 2
    if not items.keys and per > tables.first and _is_per(tables, per) and tables.name(per + 1):
        hint = f"PER follows the items: OF {items.expression.text} PER {tables.text(per + 1)} FROM"
        raise InvalidSyntax("PER is out of place.", at=tables.locate(per), hint=hint)


def _shares_scan(subject: Tokens, clauses: dict[str, Tokens], constants: Constants) -> bool:
    """In a shared scan, each of its expressions must give one steady value for each row."""
    selected = [part for part in (subject, clauses.get("GROUP BY")) if part]
    where = [clauses["WHERE"]] if "WHERE" in clauses else []
    macros = [text for part in selected + where for text in constants.definitions.called_by(part)]
    sources = [clauses[name] for name in ("FROM", "USING SAMPLE") if name in clauses]
    return not (
        _words(selected + macros) & _MANY_ROW_WORDS
        or "COLUMNS" in _words(where + macros)
        or any(map(is_random, selected + where + macros + sources))
    )


def _split_clauses(rest: Tokens) -> tuple[Tokens, dict[str, Tokens]]:
    """What stands between OF and the first clause, and each clause's body by its name."""
    starts: dict[str, int] = {}
    for index in rest.outermost():
        if rest.key(index) == "(" and index not in rest.closers:
            raise InvalidSyntax("This bracket is never closed.", at=rest.locate(index))
        name = _clause_at(rest, index)
        if name is None or (name == "LIMIT" and name in starts):
            continue
        later = _ORDER[_ORDER.index(name) :] if name in _ORDER else (name,)
        if any(other in starts for other in later):
            hint = f"Each clause stands once, in this order: {', '.join(_ORDER)}."
            raise InvalidSyntax(f"{name} is out of place.", at=rest.locate(index), hint=hint)
        starts[name] = index
    cuts = [*starts.values(), rest.last]
    clauses = {}
    for name, (first, last) in zip(starts, pairwise(cuts), strict=True):
        body = rest.between(first + len(name.split()), last).required(f"more after {name}")
        clauses[name] = rest.between(first, last) if name in ("LIMIT", "USING SAMPLE") else body
    return rest.between(rest.first, cuts[0]), clauses


def _clause_at(rest: Tokens, index: int) -> str | None:
    name = _CLAUSE_BY_FIRST_WORD.get(rest.key(index))
    if name is None or rest.key(index - 1) == "AS" or rest.has(index - 1, "DISTINCT", "FROM"):
        return None
    return name if name == "LIMIT" or rest.has(index, *name.split()) else None


def _parse_items(subject: Tokens) -> Items:
    if subject.starts_with("COLUMNS", "(") and subject.first + 1 in subject.closers:
        entries = subject.inside(subject.first + 1)
        if entries.last + 1 < subject.last:
            raise subject.expected("FROM", entries.last + 1, "With COLUMNS, each row is a basket.")
        return Items(entries.required("a column").sql, (), is_select_list=True)
    per = next((index for index in subject.outermost() if _is_per(subject, index)), subject.last)
    value = subject.between(subject.first, per).required("the items to mine")
    if len(value.split(",")) > 1:
        hint = f"To mine several values of a row together, make them a list: OF [{value.sql.text}]."
        raise value.expected("PER or FROM", value.split(",")[0].last, hint)
    expression = value.sql
    for index in value.outermost():
        if (
            value.has(index, "FILTER", "(")
            and index > value.first
            and value.closers[index + 1] == per - 1
        ):
            condition = value.inside(index + 1)
            condition = condition.after(condition.starts_with("WHERE")).required("a condition")
            kept = value.between(value.first, index).required("the items to mine")
            expression = compose("CASE WHEN ({}) THEN ({}) END", condition.sql, kept.sql)
    keys = (
        subject.between(per + 1, subject.last).listed("a basket key") if per < subject.last else []
    )
    return Items(expression, tuple(key.sql for key in keys))


def _is_per(subject: Tokens, index: int) -> bool:
    """`per` may also be a column. It is the keyword only where an expression has just ended."""
    before = subject.key(index - 1)
    follows_symbol = subject.kind(index - 1) == "symbol" and before not in (")", "]", "}")
    return (
        subject.key(index) == "PER"
        and index > subject.first
        and not follows_symbol
        and before not in _BEFORE_AN_OPERAND
    )
