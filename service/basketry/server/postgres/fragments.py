"""Translates the parts of a statement of which DuckDB gives a tree: queries and expressions."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from basketry.db.parser import select_of
from basketry.language.tokens import Tokens, tokenize
from basketry.server.postgres.context import Context
from basketry.server.postgres.expression import Expr, cast, column
from basketry.server.postgres.expression_walker import Place
from basketry.server.postgres.masking import Masked
from basketry.server.postgres.query_walker import QueryWalker
from basketry.server.postgres.rules.assignment import assigned
from basketry.server.postgres.rules.output import shown
from basketry.server.postgres.scope import Scope
from basketry.server.postgres.sql_types import (
    COLUMN_SCALE,
    MOST_DIGITS,
    TEXT,
    UNKNOWN,
    Type,
    decimal,
)
from basketry.sqltext import Sql, compose, quote_text

Purpose = Literal["result", "view", "table"]

_WRITE = 'WITH "MINE write" AS ({}) SELECT 1'  # DuckDB gives only the tree of a SELECT


class Fragment(NamedTuple):
    sql: Sql | None  # None if it means the same as it was written
    names: list[str] | None = None  # of its result, if they may not be in the text


def translate_query(query: Tokens, context: Context, purpose: Purpose = "result") -> Fragment:
    masked = Masked(query)
    if (root := masked.parse()) is None or masked.hides(root) == query:
        return Fragment(None)  # DuckDB will say what is wrong, or it is all a MINE
    walker = QueryWalker(context, masked, root, names_apart=purpose == "result")
    columns = walker.query(root, Scope())
    if purpose == "table" or (purpose == "result" and context.may_pad):
        finish: Callable[[Expr], Expr] = shown if purpose == "result" else _for_a_new_table
        walker.convert(root, columns(), lambda _, value: finish(value))
    return Fragment(masked.spell(root) if masked.is_changed else None, walker.names)


def _for_a_new_table(value: Expr) -> Expr:
    """A calculated decimal makes a numeric without limits, so that no later row is rounded."""
    if value.is_null:
        return cast(value, TEXT)
    if value.kind != "numeric" or "(" in value.type.declared:
        return value
    kind = decimal(MOST_DIGITS, max(value.type.scale, COLUMN_SCALE if value.type.declared else 0))
    return value if kind.name == value.type.name else cast(value, kind)


def translate_write(statement: Tokens, context: Context, *hidden: Tokens) -> Fragment:
    """An INSERT, UPDATE or DELETE."""
    masked = Masked(statement)
    if (root := masked.parse(_WRITE, *hidden)) is None:
        return Fragment(None)
    walker = QueryWalker(context, masked, root)
    write = root["cte_map"]["map"][0]["value"]["query_node"]
    columns = walker.query(write, Scope())
    returned = write["returning_list"] if context.may_pad else []
    if [item["class"] for item in returned] == ["STAR"] and "from_table" not in write:
        returned[:] = [column(each.name, each.type) for each in columns()] or returned
    for at, item in enumerate(returned):
        if item["class"] != "STAR" and (padded := shown(item)) is not item:
            returned[at] = padded.named(item.get("alias") or item["column_names"][-1])
            masked.is_changed = True
    if not masked.is_changed:
        return Fragment(None)
    text = masked.spell(root)
    return Fragment(text.slice(text.text.index("(") + 1, text.text.rindex(")")))


def translate_expression(
    expression: Tokens, context: Context, scope: Scope | None = None, target: Type = UNKNOWN
) -> Sql | None:
    """None if it means the same as it was written. It may be for a column of type `target`."""
    masked = Masked(expression)
    if (value := _rewritten(masked, context, scope or Scope(), target)) is None:
        return None
    text = masked.spell(select_of([value]))
    return compose("({})", text.slice(len("SELECT "), len(text.text)))


def translate_default(expression: Tokens, context: Context, target: Type) -> Sql | None:
    """A constant stays one, as tools expect to read it back."""
    if (value := _rewritten(Masked(expression), context, Scope(), target)) is None:
        return None
    text = context.value(value)
    return Sql(f"({value.sql})" if text is None else quote_text(text))


def _rewritten(masked: Masked, context: Context, scope: Scope, target: Type) -> Expr | None:
    if (root := masked.parse("SELECT ({}\n)")) is None or len(root["select_list"]) != 1:
        return None
    walker = QueryWalker(context, masked, root)
    value = walker.expressions.expression(root["select_list"][0], Place(scope))
    stored = assigned(value, target, context)
    return stored if stored is not value or masked.is_changed else None


def translate_table(with_clause: Tokens, table: Tokens, context: Context) -> tuple[Sql, Sql, Scope]:
    """The WITH clause and one table of a FROM clause, with the scope that they make."""
    mark = 'SELECT "MINE table" FROM '
    masked = Masked(tokenize(compose(f"{{}} {mark}{{}}", with_clause.sql, table.sql)))
    if (root := masked.parse()) is None:
        return with_clause.sql, table.sql, Scope()
    walker = QueryWalker(context, masked, root)
    scope = walker.with_clause(root, Scope())
    sources = walker.from_clause.sources(root["from_table"], scope)
    text = masked.spell(root)
    cut = text.text.index(mark)
    return (
        text.slice(0, cut),
        text.slice(cut + len(mark), len(text.text)),
        Scope(scope, tuple(sources)),
    )
