"""MERGE, of which DuckDB gives no tree. It is cut into its tables and expressions."""

from collections.abc import Iterator

from basketry.language.statements import StatementHead, name_parts
from basketry.language.tokens import Tokens
from basketry.server.postgres.context import Context
from basketry.server.postgres.edits import lower_name
from basketry.server.postgres.fragments import Fragment, translate_expression, translate_table
from basketry.server.postgres.scope import Scope, Source
from basketry.server.postgres.sql_types import UNKNOWN, Type
from basketry.sqltext import Sql, fold


def translate_merge(statement: Tokens, head: StatementHead, context: Context) -> Fragment:
    first, *actions = head.rest.split("RETURNING")[0].split("WHEN")
    alias, *others = first.split("USING")
    if not others or not actions:
        return Fragment(None)
    table, *conditions = others[0].split("ON")
    condition = conditions[-1] if conditions and len(others) == 1 else table.between(0, 0)
    table = others[0].between(table.first, condition.first - 1) if condition else others[0]
    with_clause = statement.between(statement.first, head.name.first - 2)
    common_tables, source, sources = translate_table(with_clause, table, context)
    columns = context.table_columns(name_parts(head.name), head.name.locate())
    name = lower_name(alias, alias.last - 1) if alias else fold(name_parts(head.name)[-1])
    target = Source(name, lambda: columns)
    scope = Scope(sources.outer, (*sources.sources, target))
    edits: list[tuple[int, int, Sql]] = [(*table.span, source)]
    edits += [(*with_clause.span, common_tables)] if with_clause else []
    parts = [(condition, UNKNOWN), *(part for each in actions for part in _parts(each, target))]
    for expression, column in parts:
        if expression and (new := translate_expression(expression, context, scope, column)):
            edits.append((*expression.span, new))
    return Fragment(statement.edited(sorted(edits, key=lambda edit: edit[0])))


def _parts(clause: Tokens, target: Source) -> Iterator[tuple[Tokens, Type]]:
    """The expressions of one WHEN, each with the type of the column that it is for."""
    test, *actions = clause.split("THEN")
    if len(conditions := test.split("AND")) > 1:
        yield test.between(conditions[1].first, test.last), UNKNOWN
    action = actions[0] if actions else test
    if action.starts_with("UPDATE", "SET"):
        for change in action.after(2).split(","):
            if change.key(change.first + 1) == "=":
                yield change.after(2), target.type_of(lower_name(change, change.first)) or UNKNOWN
    elif action.starts_with("INSERT") and len(sides := action.after(1).split("VALUES")) == 2:
        listed, values = sides
        names = [each.name for each in target.columns()]
        if listed.is_bracketed():
            names = [
                lower_name(each, each.first) for each in listed.inside(listed.first).split(",")
            ]
        cells = values.inside(values.first).split(",") if values.is_bracketed() else []
        for cell, name in zip(cells, names, strict=False):
            yield cell, target.type_of(name) or UNKNOWN
