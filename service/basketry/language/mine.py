"""Parses one MINE into a `MiningQuery`. Expressions stay the user's own text."""

from basketry.language.clauses import cut_clauses
from basketry.language.constants import Constants
from basketry.language.grouping import parse_grouping
from basketry.language.having import parse_having
from basketry.language.head import parse_head
from basketry.language.ranking import find_ranking
from basketry.language.tokens import Tokens
from basketry.planning.measures import extra_columns, shown_columns
from basketry.query import AllOf, Condition, Grouping, MiningQuery, Presentation, Relation
from basketry.sqltext import Sql, join


def parse_mine(mine: Tokens, with_clauses: tuple[Sql, ...], constants: Constants) -> MiningQuery:
    target, extras, rest = parse_head(mine.after(1), constants.parameters)
    clauses = cut_clauses(rest)
    bodies, tables = clauses.bodies, clauses.sql("FROM")
    order_by = bodies["ORDER BY"].listed("a sort key") if "ORDER BY" in bodies else []

    def is_same_column(one: str, other: str) -> bool:
        return constants.stands_alone(f"{one} FROM {tables.text} GROUP BY {other}")

    grouping, ranking = Grouping(), None
    if "GROUP BY" in bodies:
        grouping = parse_grouping(bodies["GROUP BY"], is_same_column)
    having: Condition = AllOf()
    if "HAVING" in bodies:
        having = parse_having(bodies["HAVING"], target, constants)
    if not clauses.in_any_group and target.kind != "maximal":
        shown = [""] * len(grouping.columns) + shown_columns(target)
        keys = [key.sql for key in order_by]
        ranking = find_ranking(clauses, having, keys, shown, target, constants)
    # A name that is not the measure's only makes the measure be computed in vain.
    later = [bodies[name] for name in ("HAVING", "QUALIFY", "ORDER BY") if name in bodies]
    names = {*extras, *(name for body in later for name in body.spelling())}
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
    )
