"""Spellings that DuckDB's parser would refuse or misread, so that no tree could show them."""

import re
from collections.abc import Callable
from functools import cache

from basketry.db.parser import is_statement
from basketry.language.spans import find_mines
from basketry.language.statements import StatementHead, dotted_name, read_head
from basketry.language.syntax import as_select
from basketry.language.tokens import Tokens
from basketry.server.postgres.context import Context
from basketry.server.postgres.edits import Edits, lower_name, string_at
from basketry.server.postgres.rules.json import ARROW, PATH_OPERATORS
from basketry.server.postgres.rules.patterns import QUANTIFIED
from basketry.sqltext import quote_name, quote_text

_COLLATIONS_OF_BYTES = ("default", "c", "posix")
_RESERVED_BY_DUCKDB = frozenset(
    "ANTI ASOF AT BY COLUMNS DESCRIBE GENERATED GLOB LAMBDA MAP PIVOT POSITIONAL QUALIFY SEMI SHOW "
    "STRUCT SUMMARIZE TUPLE UNPACK UNPIVOT".split()
)
_UNICODE_ESCAPE = re.compile(r"\\(?:([0-9a-fA-F]{4})|\+([0-9a-fA-F]{6})|\\)")
# Nearly all statements have none of these, and need not be read token by token.
_MAY_NEED_IT = re.compile(
    r"(?i)pg_catalog|public|operator|collate|like\s+(a|s)|\b[ex]'|&'|[#-]>|\)\s*with|exists|only"
    r"|tablesample"
)


def respelled(statement: Tokens, context: Context) -> Tokens:
    tokens = _with_quoted_names(_statement(statement))
    if not _MAY_NEED_IT.search(tokens.sql.text):
        return tokens
    edits, index = Edits(tokens), tokens.first
    in_mines = {at for mine in find_mines(tokens) for at in mine.indices()}
    means_main = cache(lambda: _means_main(tokens, context))
    while index < tokens.last:
        found = _qualifier(tokens, index, means_main)
        if not found and index not in in_mines:
            found = next(filter(None, (step(tokens, index) for step in _STEPS)), None)
        end, text = found or (index + 1, None)
        if text is not None:
            edits.replace(index, end, text)
        index = end
    return edits.applied()


def _with_quoted_names(tokens: Tokens) -> Tokens:
    """Words that only DuckDB reserves are taken for names, if the statement parses only so."""
    words = [
        index
        for index in tokens.indices()
        if tokens.all[index].key in _RESERVED_BY_DUCKDB
        and tokens.key(index - 1) not in ("GROUP", "ORDER", "PARTITION", "GENERATED")
        and tokens.key(index + 1) not in ("TIME", "ALWAYS", "BY")
    ]
    if not words or is_statement(as_select(tokens).text):
        return tokens
    edits = Edits(tokens)
    for index in words:
        edits.replace(index, index + 1, quote_name(lower_name(tokens, index)))
    quoted = edits.applied()
    return quoted if is_statement(as_select(quoted).text) else tokens


def _qualifier(
    tokens: Tokens, index: int, means_main: Callable[[], bool]
) -> tuple[int, str] | None:
    """Also in a MINE, where a tool may have written a table's name."""
    name = lower_name(tokens, index) if tokens.key(index + 1) == "." else None
    if name == "pg_catalog":
        return index + 2, ""
    return (index + 1, "main") if name == "public" and means_main() else None


def _means_main(tokens: Tokens, context: Context) -> bool:
    uses = (index for index in tokens.indices() if lower_name(tokens, index) == "public")
    return all(tokens.key(index + 1) == "." for index in uses) and not context.has_public_schema()


def _operator(tokens: Tokens, index: int) -> tuple[int, str] | None:
    if tokens.has(index, "OPERATOR", "(") and index + 1 in tokens.closers:
        return tokens.closers[
            index + 1
        ] + 1, f" {tokens.inside(index + 1).split('.')[-1].sql.text} "
    if tokens.key(index).startswith("#"):
        for end in (index + 3, index + 2, index + 1):
            if (
                end <= tokens.last
                and (text := tokens.between(index, end).sql.text) in PATH_OPERATORS
            ):
                return end, f" {PATH_OPERATORS[text]} "
    if tokens.key(index) == "->" and tokens.kind(index + 1) in ("string", "number"):
        return index + 1, f" {ARROW} "
    is_pattern = tokens.key(index - 1) in ("LIKE", "ILIKE") and tokens.key(index + 1) == "("
    if is_pattern and tokens.key(index) in QUANTIFIED:
        return index + 1, quote_name(QUANTIFIED[tokens.key(index)])
    return None


def _collation(tokens: Tokens, index: int) -> tuple[int, str] | None:
    name = index + (3 if lower_name(tokens, index + 1) == "pg_catalog" else 1)
    is_plain = tokens.key(index) == "COLLATE" and lower_name(tokens, name) in _COLLATIONS_OF_BYTES
    return (name + 1, "") if is_plain else None


def _precision(tokens: Tokens, index: int) -> tuple[int, str] | None:
    """The parser takes one only after a quoted name."""
    if lower_name(tokens, index) != "timestamp" or tokens.key(index + 1) != "(":
        return None
    if not tokens.has(index + 3, ")", "WITH", "TIME", "ZONE"):
        return None
    return index + 7, f'"timestamptz"({tokens.text(index + 2)})'


def _string(tokens: Tokens, index: int) -> tuple[int, str] | None:
    r"""DuckDB's E'' lacks \u, its X'' is a blob and not bits, and it has no U&''."""
    if tokens.has(index, "U", "&") and tokens.between(index, index + 3).sql.text[2:3] == "'":
        text = _UNICODE_ESCAPE.sub(
            lambda found: chr(min(int(found[1] or found[2] or "5c", 16), 0x10FFFF)),
            string_at(tokens, index + 2) or "",
        )
        return index + 3, quote_text(text)
    prefix = tokens.text(index)[0].upper() if tokens.kind(index) == "string" else ""
    if prefix == "X" and re.fullmatch("[0-9a-fA-F]+", digits := tokens.text(index)[2:-1]):
        return index + 1, f"B'{int(digits, 16):0{4 * len(digits)}b}'"
    if prefix == "E" and (value := string_at(tokens, index)) is not None:
        return index + 1, quote_text(value)
    return None


def _clause(tokens: Tokens, index: int) -> tuple[int, str] | None:
    if tokens.has(index - 2, "EXISTS", "(", "SELECT", "FROM"):
        return index + 1, "SELECT 1"
    if tokens.key(index) == "ONLY" and tokens.key(index - 1) in ("FROM", "JOIN", "UPDATE", "TABLE"):
        return index + 1, ""  # no table inherits here
    is_share = tokens.key(index - 3) == "TABLESAMPLE" and tokens.key(index - 2) in (
        "BERNOULLI",
        "SYSTEM",
    )
    if is_share and tokens.kind(index) == "number" and tokens.key(index + 1) == ")":
        return index + 1, f"{tokens.text(index)} PERCENT"
    return None


_STEPS = (_clause, _operator, _collation, _precision, _string)


def _statement(tokens: Tokens) -> Tokens:
    """Above all, the ways in which tools make temporary tables."""
    edits, first = Edits(tokens), tokens.first
    if tokens.starts_with("REFRESH", "MATERIALIZED", "VIEW", "CONCURRENTLY") and len(tokens) > 4:
        edits.replace(first + 3, first + 4, "")  # readers never wait for a refresh
    if tokens.key(first) == "CREATE" and tokens.key(first + 1) in ("LOCAL", "GLOBAL", "UNLOGGED"):
        edits.replace(first + 1, first + 2, "")
    if tokens.key(first) == "CREATE" and (head := read_head(tokens)).kind == "INDEX":
        _index(tokens, head, edits)
    if tokens.key(first) == "PREPARE" and first + 2 in tokens.closers:
        _declared_parameters(tokens, edits)
    if tokens.key(first) == "SELECT" and len(parts := tokens.split("INTO")) == 2:
        into = parts[1]
        is_temporary = into.key(into.first) in ("TEMP", "TEMPORARY")
        start = into.first + 1 if is_temporary else into.first
        if table := dotted_name(into, start + 1 if into.key(start) == "TABLE" else start):
            kind = "TEMP TABLE" if is_temporary else "TABLE"
            edits.before(first, f"CREATE {kind} {table.sql.text} AS ")
            edits.replace(into.first - 1, table.last, "")
    return edits.applied()


def _index(tokens: Tokens, head: StatementHead, edits: Edits) -> None:
    """DuckDB has one kind of index, and wants a name for each."""
    rest, on = head.rest, head.name.first - 1
    if rest.starts_with("USING") and rest.key(rest.first + 1) in ("BTREE", "HASH"):
        edits.replace(rest.first, rest.first + 2, "")
    if tokens.key(on - 1) == "INDEX":
        names = (lower_name(rest, at) for at in rest.indices() if not rest.has(at - 1, "USING"))
        words = [lower_name(tokens, head.name.last - 1), *filter(None, names), "idx"]
        edits.before(on, quote_name("_".join(word for word in words if word != "using")) + " ")


def _declared_parameters(prepare: Tokens, edits: Edits) -> None:
    """DuckDB's PREPARE has no list of types, so each parameter gets a cast."""
    listed = prepare.inside(prepare.first + 2)
    types = {str(number): each.sql.text for number, each in enumerate(listed.split(","), 1)}
    edits.replace(listed.first - 1, listed.last + 1, "")
    for index in prepare.indices()[:-1]:
        if prepare.key(index) == "$" and (kind := types.get(prepare.text(index + 1))):
            edits.replace(index, index + 2, f"CAST(${prepare.text(index + 1)} AS {kind})")
