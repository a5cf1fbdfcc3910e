"""The statements that DuckDB and the miner run."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import pyarrow as pa

from basketry.db.arrays import arrow_file
from basketry.db.row_stream import RowStream
from basketry.db.rows import Rows
from basketry.errors import Error, NotSupported
from basketry.language.script import Statement
from basketry.language.statements import QUERIES, inner_statement, read_head
from basketry.language.tokens import Tokens, tokenize
from basketry.result import Result
from basketry.server.commands.client import Client
from basketry.server.commands.portals import Outcome
from basketry.server.commands.variables import is_on
from basketry.server.postgres.column_names import column_names
from basketry.server.postgres.dialect import Translated, translate
from basketry.server.postgres.edits import Edits, arguments, calls, lower_name, only_string
from basketry.server.postgres.literals import respell_literals
from basketry.server.values.rows import ResultColumn
from basketry.server.values.types import BY_NAME, TEXT, type_modifier, type_named
from basketry.sqltext import Sql, compose, quote_text

_WRITES = (
    "INSERT",
    "UPDATE",
    "DELETE",
    "MERGE",
)  # those that count their rows, and may return them
_TAGS = {
    **{verb: verb + " {}" for verb in ("UPDATE", "DELETE", "MERGE", "COPY")},
    **dict.fromkeys(QUERIES, "SELECT {}"),
    "INSERT": "INSERT 0 {}",
    "TRUNCATE": "TRUNCATE TABLE",
    "REFRESH": "REFRESH MATERIALIZED VIEW",
}
_WRITE_NOTHING = QUERIES | {"SET", "RESET", "USE", "PREPARE", "DEALLOCATE"}
_BATCH_ROWS = 16_384
_BYTES_HELD_WHILE_SENDING = 128_000_000
_ARROW_COLUMN = ResultColumn("basketry arrow", BY_NAME["bytea"], is_binary=True)


@dataclass(frozen=True)
class _Planned:
    written: Tokens
    tokens: Tokens  # as DuckDB gets them
    uses_catalog: bool


def run_queries(client: Client, statements: list[Tokens]) -> Iterator[Outcome]:
    """Several are run as one script, so that their MINEs share their work."""
    client.enter()
    planned = [_plan(client, tokens, applies=True) for tokens in statements]
    results = client.run([Statement(each.tokens, {}) for each in planned])
    for each in planned:
        tokens = each.tokens
        client.enter(writes=_may_write(inner_statement(tokens)))
        if tokens.starts_with("PREPARE"):
            client.require_room(tokens)
        try:
            result = next(results)
        except Error as error:
            raise _explained(error, client) from None
        if tokens.starts_with("PREPARE"):
            client.prepared_in_sql[lower_name(tokens, tokens.first + 1)] = inner_statement(tokens)
        yield _outcome(client, each, result)
        del result


def describe_query(client: Client, tokens: Tokens) -> list[ResultColumn]:
    """Its columns. Nothing is mined, read or changed."""
    client.enter()
    if tokens.starts_with("EXPLAIN"):
        return [ResultColumn("explain_key", TEXT), ResultColumn("explain_value", TEXT)]
    planned = _plan(client, tokens, applies=False)
    select = _rows_of(client, planned.tokens)
    if select is None:
        return []
    (result,) = client.run([Statement(tokenize(compose("DESCRIBE {}", select)), {})])
    columns = (batch.to_pydict().values() for batch in _batches(result.rows))
    listed = [row for values in columns for row in zip(*values, strict=True)]
    return _columns(planned, [row[0] for row in listed], [row[1] for row in listed])


def checked_target(client: Client, table: Tokens, column_count: int) -> Sql:
    """A table and its columns, as DuckDB knows them, if the client may insert there."""
    nothing = f"SELECT {', '.join(['NULL'] * column_count)} LIMIT 0"
    insert = tokenize(compose("INSERT INTO {} {}", table.sql, nothing))
    next(run_queries(client, [insert]))
    text = _plan(client, insert, applies=False).tokens.sql
    return text.slice(len("INSERT INTO "), len(text.text) - len(nothing))


def _rows_of(client: Client, tokens: Tokens) -> Sql | None:
    """A query with the statement's columns, if it has any."""
    if tokens.starts_with("EXECUTE"):
        inner = _prepared(client, tokens)
        return _rows_of(client, _without_parameters(inner)) if inner else None
    head = read_head(tokens)
    if head.verb in _WRITES:
        if len(parts := tokens.split("RETURNING")) < 2:
            return None
        end = head.name.last + 2 if head.rest.starts_with("AS") else head.name.last
        return compose("SELECT {} FROM {}", parts[-1].sql, tokens.between(head.name.first, end).sql)
    if tokens.key(tokens.first) in ("SELECT", "FROM", "MINE", "WITH"):
        return tokens.sql
    return compose("FROM ({})", tokens.sql) if head.verb in QUERIES else None


def _prepared(client: Client, execute: Tokens) -> Tokens | None:
    return client.prepared_in_sql.get(lower_name(execute, execute.first + 1))


def _without_parameters(tokens: Tokens) -> Tokens:
    edits = Edits(tokens)
    for index in tokens.indices():
        if tokens.key(index) in ("$", "?"):
            edits.replace(index, index + 2 if tokens.key(index) == "$" else index + 1, " NULL ")
    return edits.applied()


def _plan(client: Client, written: Tokens, applies: bool) -> _Planned:
    tokens = client.guard.checked(written)
    if client.is_native:
        return _Planned(written, tokens, uses_catalog=False)
    translated = guarded_translation(client, _with_settings(client, tokens, applies))
    if translated.uses_catalog:
        client.update_catalog(with_definitions="view" in tokens.sql.text.lower())
    tokens = respell_literals(translated.tokens, client.ask)
    return _Planned(written, tokens, translated.uses_catalog)


def guarded_translation(client: Client, tokens: Tokens) -> Translated:
    """The guard must see what DuckDB will: dropping a qualifier can bring two words together."""
    translated = translate(tokens, client.served.names, client.ask)
    if translated.tokens is tokens:
        return translated
    return replace(translated, tokens=client.guard.checked(translated.tokens))


def _with_settings(client: Client, tokens: Tokens, applies: bool) -> Tokens:
    """Puts the values of current_setting and set_config in place of the calls."""
    edits = Edits(tokens)
    for index, name in calls(tokens):
        if name not in ("current_setting", "set_config") or not (given := arguments(tokens, index)):
            continue
        setting, value = only_string(given[0]), None
        if name == "set_config" and len(given) == 3:
            value = only_string(given[1])
            if applies:
                if setting is None or (value is None and given[1].spelling() != ("null",)):
                    raise NotSupported("set_config takes only constants.", at=tokens.locate(index))
                word = only_string(given[2]) or given[2].sql.text
                client.set_variable(setting, value, is_on(word, "set_config's third argument"))
        else:
            value = client.setting(setting or "")
            if value is None and len(given) == 1 and not given[0].starts_with("NULL"):
                continue  # it may be one of DuckDB's
        first = index - 2 if tokens.key(index - 1) == "." else index
        literal = "NULL::VARCHAR" if value is None else quote_text(value)
        edits.replace(first, tokens.closers[index + 1] + 1, literal)
    return edits.applied()


def _may_write(tokens: Tokens) -> bool:
    keys = map(tokens.key, tokens.indices())
    return tokens.key(tokens.first) not in _WRITE_NOTHING or any(key in _WRITES for key in keys)


def _tag(client: Client, tokens: Tokens) -> str:
    if tokens.starts_with("EXECUTE"):
        tokens = _prepared(client, tokens) or tokens
    head = read_head(tokens)
    if head.kind == "TABLE" and head.body is not None:
        return "SELECT {}"
    if "MATERIALIZED" in head.modifiers:
        return f"{head.verb} MATERIALIZED VIEW"
    return f"{head.verb} {head.kind}" if head.kind else _TAGS.get(head.verb, head.verb)


def _outcome(client: Client, planned: _Planned, result: Result) -> Outcome:
    tag, rows = _tag(client, planned.tokens), result.rows
    if not result.columns:
        return Outcome(tag.format(rows.affected), notices=result.notices)
    stream = _batches(rows)
    if client.is_native:
        columns, batches = [_ARROW_COLUMN], _in_arrow_format(rows, stream)
    else:
        columns, batches = _columns(planned, result.columns, result.types), stream
    return Outcome(tag, columns, batches, result.notices, close=stream.close)


def _batches(rows: Rows) -> RowStream:
    if rows.stream:
        return rows.stream
    stream = RowStream(None, (batch for batch in rows.table.to_batches(_BATCH_ROWS)))
    if rows.table.nbytes > _BYTES_HELD_WHILE_SENDING:  # the client may be slow
        stream.set_aside()
    return stream


def _columns(planned: _Planned, names: list[str], types: list[str]) -> list[ResultColumn]:
    return [
        ResultColumn(name, type_named(kind, planned.uses_catalog), type_modifier(kind))
        for name, kind in zip(column_names(planned.written, names), types, strict=True)
    ]


def _in_arrow_format(rows: Rows, batches: RowStream) -> Iterator[pa.RecordBatch]:
    """A row with the names, types and time zone; then a row for each batch."""
    head = json.dumps([rows.types, rows.time_zone])
    schema = rows.table.schema.with_metadata({"basketry": head})
    files = chain([arrow_file(schema)], (arrow_file(batch.schema, batch) for batch in batches))
    return (pa.record_batch([pa.array([file])], ["data"]) for file in files)


def _explained(error: Error, client: Client) -> Error:
    if error.sqlstate == "25006" and not client.may_write:
        return client.reader_refusal()
    if "file system operations are disabled" in error.message:
        return client.guard.no_files(error.location)
    return error
