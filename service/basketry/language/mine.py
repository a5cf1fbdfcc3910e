"""Parses one MINE into a `MiningQuery`. Expressions stay the user's own text."""

from dataclasses import replace

from basketry.errors import InvalidSyntax
from basketry.language.clauses import cut_clauses
from basketry.language.constants import Constants
from basketry.language.grouping import parse_grouping
from basketry.language.having import parse_having
from basketry.language.head import parse_head
from basketry.language.ranking import find_ranking
from basketry.language.tokens import Tokens
from basketry.language.values import parse_values
from basketry.planning.measures import extra_columns, shown_columns, taken_by_groups
from basketry.query import (
    AllOf,
    Condition,
    GroupColumn,
    Grouping,
    MiningQuery,
    Presentation,
    Relation,
)
from basketry.sqltext import Sql, fold, join


def parse_mine(mine: Tokens, with_clauses: tuple[Sql, ...], constants: Constants) -> MiningQuery:
    target, entries, rest = parse_head(mine.after(1), constants.parameters)
    clauses = cut_clauses(rest)
    bodies, tables = clauses.bodies, clauses.sql("FROM")
    order_by = bodies["ORDER BY"].listed("a sort key") if "ORDER BY" in bodies else []

    def is_same_column(one: str, other: str) -> bool:
        return constants.stands_alone(f"{one} FROM {tables.text} GROUP BY {other}")

    grouping, ranking = Grouping(), None
    if "GROUP BY" in bodies:
        grouping = parse_grouping(bodies["GROUP BY"], is_same_column)
    target = replace(target, taken=taken_by_groups(target, map(_group_name, grouping.columns)))
    values, aggregates = parse_values(
        [each for each in entries if len(each) > 1], target, constants
    )
    extras = tuple(_shown_name(entry) for entry in entries)
    _refuse_repeats(entries, extras)
    value_names = {fold(value.name) for value in values}
    having: Condition = AllOf()
    if "HAVING" in bodies:
        having = parse_having(bodies["HAVING"], target, constants, value_names)
    filters = [bodies[name] for name in ("HAVING", "QUALIFY") if name in bodies]
    filters_values = any(not value_names.isdisjoint(each.spelling()) for each in filters)
    if not clauses.in_any_group and target.kind != "maximal" and not filters_values:
        shown = [""] * len(grouping.columns) + shown_columns(target)
        keys = [key.sql for key in order_by]
        ranking = find_ranking(clauses, having, keys, shown, target, constants)
    # A name that is not the measure's only makes the measure be computed in vain.
    names = {name for part in (*entries, *filters, *order_by) for name in part.spelling()}
    return MiningQuery(
        text=mine.sql,
        target=target,
        relation=Relation(with_clauses, tables, clauses.sql("USING SAMPLE")),
        items=clauses.items,
        where=clauses.sql("WHERE"),
        having=having,
        grouping=grouping,
        presentation=Presentation(
            extras,
            clauses.sql("QUALIFY"),
            join(", ", (key.sql for key in order_by)),
            clauses.sql("LIMIT"),
        ),
        in_any_group=clauses.in_any_group,
        ranking=ranking,
        mentions=frozenset(name for name in extra_columns(target) if names & {name, "columns"}),
        values=values,
        aggregates=aggregates,
    )


def _group_name(column: GroupColumn) -> str:
    return fold(column.alias or column.expression.text.rpartition(".")[2].strip('" '))


def _shown_name(entry: Tokens) -> str:
    name = entry.name(entry.last - 1) or ""
    return name if len(entry) > 1 else name.lower()


def _refuse_repeats(entries: list[Tokens], names: tuple[str, ...]) -> None:
    seen = set()
    for entry, name in zip(entries, names, strict=True):
        if fold(name) in seen:
            message, hint = f"WITH has {name} twice.", "Leave one out, or give it another name."
            raise InvalidSyntax(
                message, at=entry.locate(entry.last - 1), hint=hint, sqlstate="42701"
            )
        seen.add(fold(name))
