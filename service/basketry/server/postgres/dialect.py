"""Translates a statement from PostgreSQL's meaning to DuckDB's. rules/ lists what changes."""

from dataclasses import dataclass

from basketry.errors import NotSupported
from basketry.language.statements import QUERIES, inner_statement, read_head
from basketry.language.tokens import Tokens, tokenize
from basketry.server.postgres.context import Asker, Context
from basketry.server.postgres.fragments import (
    Fragment,
    Purpose,
    translate_expression,
    translate_query,
    translate_write,
)
from basketry.server.postgres.inserts import translate_insert
from basketry.server.postgres.merges import translate_merge
from basketry.server.postgres.respelling import respelled
from basketry.server.postgres.tables import translate_alter, translate_create, translate_drop

_SHOWS = ("DESCRIBE", "DESC", "SUMMARIZE")


@dataclass(frozen=True)
class Translated:
    tokens: Tokens
    names: list[str] | None  # of its columns, if DuckDB's may not be right
    context: Context


def translate(statement: Tokens, client: Asker, applies: bool) -> Translated:
    """The guard sees each new text before DuckDB does: a respelling can join two words."""
    context = Context(client, applies)
    tokens = client.checked(statement)
    if (changed := respelled(tokens, context)) is not tokens:
        tokens = client.checked(changed)
    client.require_rights(tokens)
    inner = inner_statement(tokens)
    sql, names = _statement(inner, context) if inner else Fragment(None)
    if context.uses_catalog and context.is_stored:
        raise NotSupported(
            "A stored view or table cannot use PostgreSQL's catalog or the functions that only "
            "the server has: it would fail wherever else the database is opened.",
            hint="Use DuckDB's functions, or make it TEMP.",
        )
    if sql:
        tokens = client.checked(tokenize(tokens.edited([(*inner.span, sql)])))
    return Translated(tokens, names if len(inner) == len(statement) else None, context)


def _statement(statement: Tokens, context: Context) -> Fragment:
    head = read_head(statement)
    match head.verb, head.kind:
        case "INSERT", _:
            return translate_insert(statement, head, context)
        case (("UPDATE" | "DELETE"), _):
            return translate_write(statement, context)
        case "MERGE", _:
            return translate_merge(statement, head, context)
        case "CREATE", ("TABLE" | "VIEW") if head.body:
            context.is_stored = head.kind == "VIEW" and not head.is_temporary
            return _within(
                statement, head.body, context, "view" if head.kind == "VIEW" else "table"
            )
        case (("CREATE" | "ALTER"), "TABLE") if head.name:
            context.is_stored = True
            route = translate_create if head.verb == "CREATE" else translate_alter
            return route(statement, head, context)
        case "DROP", "TABLE" if head.name:
            return translate_drop(statement, head, context)
        case "COPY", _ if (
            statement.key(statement.first + 1) == "(" and statement.first + 1 in statement.closers
        ):
            return _within(statement, statement.inside(statement.first + 1), context, "view")
        case "EXECUTE", _ if statement.first + 2 in statement.closers:
            given = filter(None, statement.inside(statement.first + 2).split(","))
            changed = ((each, translate_expression(each, context)) for each in given)
            return Fragment(statement.edited((*old.span, new) for old, new in changed if new))
        case verb, _ if verb in _SHOWS:
            is_query = statement.key(statement.first + 1) in QUERIES - {"TABLE"}
            return (
                _within(statement, statement.after(1), context, "view")
                if is_query
                else Fragment(None)
            )
        case verb, _ if verb in QUERIES and verb != "SHOW":
            return translate_query(statement, context)
    return Fragment(None)


def _within(statement: Tokens, query: Tokens, context: Context, purpose: Purpose) -> Fragment:
    sql = translate_query(query, context, purpose).sql if query else None
    return Fragment(statement.edited([(*query.span, sql)]) if sql else None)
