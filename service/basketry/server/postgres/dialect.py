"""The steps from a tool's statement to one that DuckDB runs. docs/server.md lists their effects."""

from dataclasses import dataclass

from basketry.errors import NotSupported
from basketry.language.statements import dotted_name, read_head
from basketry.language.syntax import may_be_call
from basketry.language.tokens import Tokens
from basketry.server.postgres.calls import rewrite_calls
from basketry.server.postgres.casts import rewrite_casts
from basketry.server.postgres.catalog import CatalogNames
from basketry.server.postgres.column_names import name_calls
from basketry.server.postgres.edits import Edits, lower_name, string_at
from basketry.server.postgres.inference import Ask

_USER_WORDS = ("CURRENT_USER", "SESSION_USER", "CURRENT_ROLE")
_BEFORE_A_TABLE = ("FROM", "JOIN", ",", "(", "TABLE")
_SCHEMA_COLUMNS = ("nspname", "schemaname", "table_schema")
_COLLATIONS_OF_BYTES = ("default", "c", "posix")


@dataclass(frozen=True)
class Translated:
    tokens: Tokens
    uses_catalog: bool


def translate(statement: Tokens, names: CatalogNames, ask: Ask) -> Translated:
    tokens = _drop_qualifiers(statement, ask)
    for step in (_rewrite_statement, name_calls, rewrite_casts, rewrite_calls):
        tokens = step(tokens)
    tokens = _point_at_catalog(tokens, names)
    uses_catalog = "_pg." in tokens.sql.text and "_pg" in tokens.spelling()
    if uses_catalog and "public" in tokens.sql.text and not has_public_schema(ask):
        tokens = _look_in_main(tokens)
    if uses_catalog and _is_stored(tokens):
        raise NotSupported(
            "A stored view or macro cannot use PostgreSQL's catalog or the functions that only "
            "the server has: it would fail wherever else the database is opened.",
            hint="Use DuckDB's functions, or make it TEMP.",
        )
    return Translated(tokens, uses_catalog)


def _drop_qualifiers(tokens: Tokens, ask: Ask) -> Tokens:
    edits, index, means_main = Edits(tokens), tokens.first, None
    while index < tokens.last:
        key, end = tokens.key(index), index + 1
        qualifier = lower_name(tokens, index) if tokens.key(end) == "." else None
        if key == "OPERATOR" and tokens.key(end) == "(" and end in tokens.closers:
            operator, end = tokens.inside(end).split(".")[-1], tokens.closers[end] + 1
            edits.replace(index, end, f" {operator.sql.text} ")
        elif key == "COLLATE":
            name = end + 2 if lower_name(tokens, end) == "pg_catalog" else end
            if lower_name(tokens, name) in _COLLATIONS_OF_BYTES:
                edits.replace(index, end := name + 1, "")
        elif qualifier == "pg_catalog":
            edits.replace(index, end := end + 1, "")
        elif qualifier == "public":
            if means_main is None:
                means_main = not has_public_schema(ask) and _is_only_a_qualifier(tokens, "public")
            if means_main:
                edits.replace(index, end, "main")
        index = end
    return edits.applied()


def has_public_schema(ask: Ask) -> bool:
    return bool(ask("FROM duckdb_schemas() WHERE lower(schema_name) = 'public'"))


def _look_in_main(tokens: Tokens) -> Tokens:
    """Answers a tool that asks the catalog about the schema public from the schema main."""
    edits = Edits(tokens)
    for index in tokens.indices():
        is_schema = lower_name(tokens, index - 2) in _SCHEMA_COLUMNS
        text = string_at(tokens, index) if is_schema else None
        if text in ("public", "^(public)$") and tokens.key(index - 1) in ("=", "LIKE", "~"):
            edits.replace(index, index + 1, f"'{text.replace('public', 'main')}'")
    return edits.applied()


def _is_only_a_qualifier(tokens: Tokens, name: str) -> bool:
    uses = (index for index in tokens.indices() if lower_name(tokens, index) == name)
    return all(tokens.key(index + 1) == "." for index in uses)


def _rewrite_statement(tokens: Tokens) -> Tokens:
    """Above all, the ways in which tools make temporary tables."""
    edits, first = Edits(tokens), tokens.first
    if tokens.starts_with("REFRESH", "MATERIALIZED", "VIEW", "CONCURRENTLY") and len(tokens) > 4:
        edits.replace(first + 3, first + 4, "")  # readers never wait for a refresh
    if tokens.key(first) == "CREATE" and tokens.key(first + 1) in ("LOCAL", "GLOBAL", "UNLOGGED"):
        edits.replace(first + 1, first + 2, "")
    if tokens.key(first) == "SELECT" and len(parts := tokens.split("INTO")) == 2:
        into = parts[1]
        is_temporary = into.key(into.first) in ("TEMP", "TEMPORARY")
        start = into.first + 1 if is_temporary else into.first
        if table := dotted_name(into, start + 1 if into.key(start) == "TABLE" else start):
            kind = "TEMP TABLE" if is_temporary else "TABLE"
            edits.before(first, f"CREATE {kind} {table.sql.text} AS ")
            edits.replace(into.first - 1, table.last, "")
    return edits.applied()


def _point_at_catalog(tokens: Tokens, names: CatalogNames) -> Tokens:
    edits = Edits(tokens)
    for index in tokens.indices():
        if not (name := lower_name(tokens, index)) or tokens.key(index - 1) == ".":
            continue
        before, after = tokens.key(index - 1), tokens.key(index + 1)
        if name == "information_schema" and after == ".":
            if lower_name(tokens, index + 2) in names.information:
                edits.replace(index, index + 1, "_pg.info")
        elif before != "AS" and (
            tokens.key(index) in _USER_WORDS
            or (name == "user" and len(tokens) == 2 and before == "SELECT")
        ):
            end = index + 3 if tokens.has(index + 1, "(", ")") else index + 1
            edits.replace(index, end, "(_pg.own.session().user)")
        elif after == "(":
            if name in names.functions and may_be_call(tokens, index):
                edits.before(index, "_pg.main.")
        elif name in names.tables and before in _BEFORE_A_TABLE and after != ".":
            edits.before(index, "_pg.main.")
    return edits.applied()


def _is_stored(tokens: Tokens) -> bool:
    head = read_head(tokens)
    is_code = head.kind in ("VIEW", "MACRO", "FUNCTION")
    return head.verb == "CREATE" and is_code and not head.is_temporary
