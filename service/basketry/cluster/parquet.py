"""Tells whether workers can read a relation themselves: Parquet files, taken a row at a time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import duckdb

from basketry.binding.columns import BoundQuery
from basketry.db.database import Database
from basketry.language.tokens import Tokens, tokenize
from basketry.sqltext import Sql, compose, quote_name, quote_text, words_in

FILES = '"MINE files"'  # the view that stands for the files, which on a worker shows its own part

_READERS = ("read_parquet", "parquet_scan")
_OPTIONS = ("hive_partitioning", "union_by_name", "binary_as_string", "filename")
_ACROSS_ROWS = frozenset(
    "GROUP HAVING QUALIFY WINDOW ORDER LIMIT OFFSET FETCH UNION EXCEPT INTERSECT USING".split()
)
_STARTS_QUERY = frozenset("SELECT FROM WITH VALUES TABLE PIVOT UNPIVOT DESCRIBE SUMMARIZE".split())
_OF_THE_MOMENT = re.compile(r"current_\w+|localtime(stamp)?|session_user|OVER", re.IGNORECASE)
_DEEPEST = 16  # views within views


@dataclass(frozen=True)
class ParquetRelation:
    tables: Sql  # the FROM clause, over FILES
    paths: Sql  # the reader's first argument
    options: str  # its others, each after a comma


def find_parquet(queries: Sequence[BoundQuery], database: Database) -> ParquetRelation | None:
    """None if only the coordinator can be sure to read the same rows as it would alone."""
    relation = queries[0].query.relation
    if relation.with_clauses or relation.sample or not queries[0].query.shares_scan:
        return None
    columns = (each for bound in queries for each in (bound.items, *bound.keys, *bound.groups))
    parts = {column.expression for column in columns} | {bound.query.where for bound in queries}
    macros = {name.lower() for name, _ in database.definitions()}
    if not all(_is_row_wise(tokenize(part), macros) for part in parts):
        return None
    return _over_files(tokenize(relation.tables), database, macros, _DEEPEST)


def _over_files(
    tables: Tokens, database: Database, macros: set[str], depth: int
) -> ParquetRelation | None:
    """For one table with perhaps an alias: a file, a reader, a view or a subquery."""
    first = tables.first
    is_call = (tables.name(first) or "").lower() in _READERS and first + 1 in tables.closers
    end = tables.closers.get(first + is_call, first) + 1
    alias = tables.between(end + (tables.key(end) == "AS"), tables.last)
    if not depth or (
        alias
        and (
            alias.name(alias.first) is None
            or len(list(alias.outermost())) > 1 + (alias.key(alias.first + 1) == "(")
        )
    ):
        return None
    name, found = tables.name(first), None
    if is_call:
        found = _from_call(tables.inside(first + 1).split(","))
    elif tables.key(first) == "(":
        found = _from_query(tables.inside(first), database, macros, depth)
    elif name and (known := _definitions_of(name, database)):
        view = re.fullmatch(r"(?s)CREATE (?:TEMP )?VIEW [^(]*? AS (.*);\s*", known[0])
        if view and len(known) == 1:
            found = _from_query(tokenize(Sql(view[1])), database, macros, depth)
    elif (path := name or tables.text(first)[1:-1].replace("''", "'")).lower().endswith(".parquet"):
        found, name = (
            ParquetRelation(Sql(FILES), Sql(quote_text(path)), ""),
            path.rpartition("/")[2].partition(".")[0],
        )
    called = alias.sql or quote_name(name or "unnamed_subquery")
    return found and ParquetRelation(
        compose("{} AS {}", found.tables, called), found.paths, found.options
    )


def _from_call(arguments: list[Tokens]) -> ParquetRelation | None:
    paths, *options = arguments
    if not all(len(each) == 3 and each.spelling()[0] in _OPTIONS for each in options):
        return None
    return ParquetRelation(Sql(FILES), paths.sql, "".join(f", {each.sql.text}" for each in options))


def _from_query(
    query: Tokens, database: Database, macros: set[str], depth: int
) -> ParquetRelation | None:
    outer = [at for at in query.outermost() if not query.has(at - 1, "DISTINCT", "FROM")]
    keys = [query.key(at) for at in outer]
    if (
        keys[:1] not in (["SELECT"], ["FROM"])
        or keys.count("FROM") != 1
        or _ACROSS_ROWS & {*keys}
        or keys[1] == "DISTINCT"
    ):
        return None
    start = outer[keys.index("FROM")] + 1
    end = outer[keys.index("WHERE")] if "WHERE" in keys else query.last
    head, tail = query.between(query.first, start), query.between(end, query.last)
    if not (_is_row_wise(head, macros) and _is_row_wise(tail, macros)):
        return None
    found = _over_files(query.between(start, end), database, macros, depth - 1)
    return found and ParquetRelation(
        compose("({} {} {})", head.sql, found.tables, tail.sql), found.paths, found.options
    )


def _definitions_of(name: str, database: Database) -> list[str]:
    query = Sql(
        "SELECT sql FROM duckdb_views() WHERE lower(view_name) = lower($name) "
        "UNION ALL SELECT sql FROM duckdb_tables() WHERE lower(table_name) = lower($name)"
    )
    return [text or "" for (text,) in database.rows(query, {"name": name})]


def _is_row_wise(tokens: Tokens, macros: set[str]) -> bool:
    """Whether it gives the same for a row, whenever and with whichever others that is read."""
    for index in tokens.indices():
        name = (tokens.name(index) or "").lower()
        if tokens.key(index) == "(" and tokens.key(index + 1) in _STARTS_QUERY:
            return False
        if _OF_THE_MOMENT.fullmatch(tokens.key(index)) or name in ("file_row_number", "file_index"):
            return False
        if tokens.key(index + 1) == "(" and (name in macros or name in _unsteady_functions()):
            return False
    return True


@cache
def _unsteady_functions() -> frozenset[str]:
    """DuckDB's own that aggregate, draw, or read the clock or session; and macros of those."""
    with duckdb.connect() as connection:
        listed = connection.sql(
            "SELECT function_name, bool_or(function_type = 'scalar' AND stability = 'CONSISTENT') "
            "AND NOT bool_or(stability = 'VOLATILE'), string_agg(macro_definition, ' ') "
            "FROM duckdb_functions() GROUP BY ALL"
        ).fetchall()
    macros = {
        name: set(re.findall(r'(\w+)"?\(', text)) | words_in(text) & {"current_timestamp"}
        for name, _, text in listed
        if text
    }
    unsteady = {name for name, is_steady, _ in listed if not is_steady and name not in macros}
    unsteady = unsteady - {"unnest", "error", "timezone"} | {
        "age",
        "current_timestamp",
        "getvariable",
    }
    while more := {name for name, calls in macros.items() if calls & unsteady} - unsteady:
        unsteady |= more
    return frozenset(unsteady)
