"""INSERT ... VALUES. Its rows may be many, so most of their values never become a tree."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from basketry.language.statements import StatementHead, name_parts, read_head
from basketry.language.tokens import Tokens, tokenize
from basketry.server.postgres.context import Context
from basketry.server.postgres.edits import lower_name
from basketry.server.postgres.expression import constant
from basketry.server.postgres.fragments import Fragment, translate_expression, translate_write
from basketry.server.postgres.rules.assignment import assigned
from basketry.server.postgres.rules.casts import converted
from basketry.server.postgres.sql_types import UNKNOWN, Type, read_type
from basketry.sqltext import Sql, fold

_STRING = r"'(?:[^']|'')*+'"
_DAY, _CLOCK = r"\d{4}-\d\d-\d\d", r"(?:[ T]\d\d:\d\d:\d\d(?:\.\d{1,6})?)?"
_FLOAT = r"'?-?\d+(?:\.\d+)?(?:e[+-]?[0-2]?\d)?'?"
# By kind of column: the literals that DuckDB reads rightly, and the casts that change nothing.
_PLAIN = {
    "integer": (r"'?-?\d+'?", "int[248]|integer|bigint|smallint"),
    "double": (_FLOAT, "float8|double precision|int[48]"),
    "real": (_FLOAT, "float[48]|real|int[48]"),
    "boolean": ("true|false|'(?:t|f|true|false)'", "bool|boolean"),
    "date": (f"'{_DAY}'", "date"),
    "timestamp": (f"'{_DAY}{_CLOCK}'", "timestamp(?: without time zone)?"),
    "timestamptz": (
        rf"'{_DAY}{_CLOCK}(?:[+-]\d\d(?::\d\d)?)?'",
        "timestamptz|timestamp with time zone",
    ),
    "json": (_STRING, "json"),
    "other": (_STRING, "uuid"),
}
_RETURNS_COLUMNS = re.compile(r'(?i)RETURNING [\w"., ]+')
_CAST_STRING = re.compile(rf"[( ]*({_STRING})((?:[ )]|::[\w ]+(?:\[\])?)*)")


@dataclass(frozen=True)
class LiteralInsert:
    table: Tokens
    names: list[str]  # folded; empty for all columns
    values: Tokens  # from VALUES to the last row
    tail: Tokens  # ON CONFLICT, RETURNING

    @classmethod
    def read(cls, statement: Tokens, head: StatementHead) -> LiteralInsert | None:
        rest, names = head.rest, []
        if not statement.starts_with("INSERT", "INTO") or not head.name:
            return None
        if rest.first in rest.closers:
            names = [lower_name(each, each.first) for each in rest.inside(rest.first).split(",")]
            rest = rest.between(rest.closers[rest.first] + 1, rest.last)
        end = rest.first if rest.starts_with("VALUES") else rest.last
        while (
            rest.key(end) in ("VALUES", ",")
            and rest.key(end + 1) == "("
            and end + 1 in rest.closers
        ):
            end = rest.closers[end + 1] + 1
        tail = rest.between(end, rest.last)
        if not rest.starts_with("VALUES", "(") or (
            tail and tail.key(end) not in ("ON", "RETURNING")
        ):
            return None
        return cls(head.name, names, rest.between(rest.first, end), tail)

    def cells(self) -> Iterator[tuple[int, int, int]]:
        """Each with its place in its row, its first token and its end."""
        listed, closers = self.values.all, self.values.closers
        opener = self.values.first + 1
        while opener < self.values.last:
            place, first, index = 0, opener + 1, opener + 1
            while index <= closers[opener]:
                if listed[index].key == "," or index == closers[opener]:
                    if first < index:
                        yield place, first, index
                    place, first = place + 1, index + 1
                index = closers.get(index, index) + 1
            opener = index + 1


def translate_insert(statement: Tokens, head: StatementHead, context: Context) -> Fragment:
    if not (insert := LiteralInsert.read(statement, head)):
        return translate_write(statement, context)
    columns = context.table_columns(name_parts(insert.table), insert.table.locate())
    by_name = {fold(each.name): each.type for each in columns}
    types = [by_name.get(name, UNKNOWN) for name in insert.names or by_name]
    edits = list(_edits(insert, types, context))
    edited = statement.edited(edits) if edits else None
    if not insert.tail or (
        _RETURNS_COLUMNS.fullmatch(insert.tail.sql.text) and not context.may_pad
    ):
        return Fragment(edited)
    statement = tokenize(edited) if edited else statement
    insert = LiteralInsert.read(statement, read_head(statement)) or insert
    return Fragment(translate_write(statement, context, insert.values).sql or edited)


def _edits(
    insert: LiteralInsert, types: list[Type], context: Context
) -> Iterator[tuple[int, int, Sql]]:
    listed, source = insert.values.all, insert.values.source.text
    plain, known = list(map(_plain_values, types)), dict[tuple[int, str], Sql | None]()
    for place, first, end in insert.cells():
        start, stop = listed[first].start, listed[end - 1].end
        if place >= len(types) or plain[place].fullmatch(source, start, stop):
            continue
        if (key := (place, source[start:stop])) not in known:
            known[key] = _value(insert.values.between(first, end), types[place], context)
        if new := known[key]:
            yield start, stop, new


@lru_cache(1024)
def _plain_values(column: Type) -> re.Pattern[str]:
    literal, casts = _PLAIN.get(column.kind, ("null", "null"))
    if column.kind == "text":
        length, casts = column.modifier("varchar", "char"), "varchar|text"
        literal = _STRING if length is None else f"'(?:[^']|''){{0,{length}}}(?<! )'"
    elif column.kind == "numeric":
        places = f"{{0,{column.scale}}}" if column.is_unlimited else "{0,18}"
        literal, casts = rf"'?-?\d{{1,19}}(?:\.\d{places})?'?", r"int[48]|decimal\(\d+,\d+\)"
    elif column.name in ("VARCHAR[]", "INTEGER[]", "BIGINT[]") and not column.declared:
        element = _STRING if column.element.kind == "text" else r"-?\d+"
        literal = rf"(?:array)?\[{element}(?:, ?{element})*+\]"
    elif column.modifier("timestamp", "timestamptz") is not None:
        literal = "null"
    return re.compile(rf"(?i)default|[( ]*(?:null|{literal})(?:[ )]|::(?:{casts}))*")


def _value(cell: Tokens, column: Type, context: Context) -> Sql | None:
    if parts := _CAST_STRING.fullmatch(cell.sql.text):
        casts = list(map(read_type, re.findall(r"::([\w ]+(?:\[\])?)", parts[2])))
        if all(kind and kind.name != "UINTEGER" for kind in casts):
            value = constant(parts[1][1:-1].replace("''", "'"))
            for kind in filter(None, casts):
                value = converted(value, kind, context)
            return Sql.written(assigned(value, column, context).sql, cell.locate())
    return translate_expression(cell, context, target=column)
