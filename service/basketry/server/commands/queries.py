"""The statements that DuckDB and the miner run."""

import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import pyarrow as pa

from basketry.db.arrays import arrow_file
from basketry.db.row_stream import RowStream
from basketry.db.rows import Rows
from basketry.engine.view_statements import refreshed_ids
from basketry.errors import Error
from basketry.language.script import Statement
from basketry.language.statements import QUERIES, inner_statement, read_head
from basketry.language.tokens import Tokens, tokenize
from basketry.language.view_commands import CreateView, Refresh, parse_view_command
from basketry.result import Result
from basketry.server import log
from basketry.server.commands.client import Client
from basketry.server.commands.portals import Outcome
from basketry.server.commands.translation import without_parameters
from basketry.server.huge_values import CAPPED
from basketry.server.postgres.edits import lower_name
from basketry.server.postgres.refusals import as_refusal
from basketry.server.values.rows import ResultColumn
from basketry.server.values.types import BY_NAME, TEXT, type_modifier, type_named
from basketry.sqltext import Sql, compose
from basketry.views.grants import following_grants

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
_KEY_WORDS = frozenset(("primary", "unique", "index", "references"))
_BATCH_ROWS = 16_384
_BYTES_HELD_WHILE_SENDING = 128_000_000
_ARROW_COLUMN = ResultColumn("basketry arrow", BY_NAME["bytea"], is_binary=True)


@dataclass(frozen=True)
class _Planned:
    written: Tokens
    tokens: Tokens  # as DuckDB gets them
    uses_catalog: bool = False
    names: list[str] | None = None  # of its columns, in place of DuckDB's unless empty
    before: Sequence[str] = ()  # statements that belong to it
    after: Sequence[str] = ()


def run_queries(client: Client, statements: list[Tokens]) -> Iterator[Outcome]:
    """Several are run as one script, so that their MINEs share their work."""
    client.enter()
    planned = [_plan(client, tokens, applies=True) for tokens in statements]
    checked_in = client.transaction.snapshots
    command = parse_view_command(planned[0].tokens)
    if isinstance(command, CreateView) and not command.is_temporary:
        client.make_room_for_catalog()
    if isinstance(command, Refresh) and client.may_write:
        client.take_turn_to_refresh(refreshed_ids(command, client.session))
    results = client.run([Statement(each.tokens, {}) for each in planned])
    for each in planned:
        tokens, began = each.tokens, time.monotonic()
        _enter(client, inner_statement(tokens))
        if client.member.user.is_guest and client.transaction.snapshots != checked_in:
            client.rights.runnable(tokens)
        if tokens.starts_with("PREPARE"):
            client.require_room(tokens)
        try:
            result = _result(client, each, results)
        except Error as error:
            raise _explained(error, client, each.written) from None
        if isinstance(command, Refresh):
            facts = {
                "seconds": time.monotonic() - began,
                "statement": log.masked_sql(tokens.sql.text),
            }
            log.note("refresh", **client.member.identity, **facts)
        if tokens.starts_with("PREPARE"):
            client.prepared_in_sql[lower_name(tokens, tokens.first + 1)] = inner_statement(tokens)
        yield _outcome(client, each, result)
        del result


def _enter(client: Client, statement: Tokens) -> None:
    if client.member.user.is_guest or not _may_write(statement):
        client.enter()
    elif statement.key(statement.first) in ("DROP", "DELETE", "TRUNCATE"):
        client.enter(writes=True)
    else:
        is_schema = statement.key(statement.first) in ("CREATE", "ALTER")
        client.enter_to_store(
            adds_key=is_schema and not _KEY_WORDS.isdisjoint(statement.spelling())
        )


def _result(client: Client, planned: _Planned, results: Iterator[Result]) -> Result:
    if not planned.before and not planned.after:
        return next(results)
    with following_grants(planned.tokens, client.session.catalog):
        for text in planned.before:
            client.ask(text)
        result = next(results)
        for text in planned.after:
            client.ask(text)
    return result


def describe_query(client: Client, tokens: Tokens) -> list[ResultColumn]:
    """Its columns. Nothing is mined, read or changed."""
    client.enter()
    if tokens.starts_with("EXPLAIN"):
        return [ResultColumn("explain_key", TEXT), ResultColumn("explain_value", TEXT)]
    planned = _plan(client, tokens, applies=False)
    select = _rows_of(client, planned.tokens)
    if select is None:
        return []
    try:
        (result,) = client.run([Statement(tokenize(compose("DESCRIBE {}", select)), {})])
    except Error as error:
        raise _explained(error, client, tokens) from None
    columns = (batch.to_pydict().values() for batch in _batches(result.rows))
    listed = [row for values in columns for row in zip(*values, strict=True)]
    return _columns(planned, [row[0] for row in listed], [row[1] for row in listed])


def checked_insert(client: Client, table: Tokens, values: list[str], source: str) -> Sql:
    """An INSERT of these values from a table of the server's, if the client may insert there."""
    nothing = f"SELECT {', '.join(['NULL'] * len(values))} LIMIT 0"
    next(run_queries(client, [tokenize(compose("INSERT INTO {} {}", table.sql, nothing))]))
    insert = compose("INSERT INTO {} SELECT {} FROM {}", table.sql, ", ".join(values), source)
    return _plan(client, tokenize(insert), applies=False).tokens.sql


def _rows_of(client: Client, tokens: Tokens) -> Sql | None:
    """A query with the statement's columns, if it has any."""
    if tokens.starts_with("EXECUTE"):
        inner = _prepared(client, tokens)
        return _rows_of(client, without_parameters(inner)) if inner else None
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


def _plan(client: Client, written: Tokens, applies: bool) -> _Planned:
    if client.is_native:
        tokens = client.guard.checked(written)
        client.rights.require_as_written(tokens)
        tokens = client.rights.runnable(tokens)
        _inform_catalog(client, tokens, written)
        return _Planned(written, tokens)
    translated = client.translator.translated(written, applies)
    context, tokens = translated.context, translated.tokens
    _inform_catalog(client, tokens, written)
    around = context.before, context.after
    return _Planned(written, tokens, context.uses_catalog, translated.names, *around)


def _inform_catalog(client: Client, tokens: Tokens, written: Tokens) -> None:
    if "_pg" in tokens.sql.text.replace(CAPPED, ""):
        client.update_catalog(with_definitions="view" in written.sql.text.lower())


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
        columns = _columns(planned, result.columns, result.types)
        batches = _with_refusals(stream, planned.written)
    return Outcome(tag, columns, batches, result.notices, close=stream.close)


def _batches(rows: Rows) -> RowStream:
    if rows.stream:
        return rows.stream
    stream = RowStream(None, (batch for batch in rows.table.to_batches(_BATCH_ROWS)))
    if rows.table.nbytes > _BYTES_HELD_WHILE_SENDING:  # the client may be slow
        stream.set_aside()
    return stream


def _with_refusals(stream: RowStream, statement: Tokens) -> Iterator[pa.RecordBatch]:
    try:
        for batch in stream:  # noqa: UP028, since `yield from` would close the stream with it
            yield batch
    except Error as error:
        raise as_refusal(error, statement) from None


def _columns(planned: _Planned, names: list[str], types: list[str]) -> list[ResultColumn]:
    if planned.names and len(planned.names) == len(names):  # unnest may give several
        names = [name or given for name, given in zip(planned.names, names, strict=True)]
    return [
        ResultColumn(_as_written(name), type_named(kind, planned.uses_catalog), type_modifier(kind))
        for name, kind in zip(names, types, strict=True)
    ]


def _as_written(column: str) -> str:
    """DuckDB names a column without an alias after its expression, with the server's qualifiers."""
    return column.replace(CAPPED, "").replace("_pg.main.", "")


def _in_arrow_format(rows: Rows, batches: RowStream) -> Iterator[pa.RecordBatch]:
    """A row with the names, types and time zone; then a row for each batch."""
    head = json.dumps([rows.types, rows.time_zone])
    names = list(map(_as_written, rows.table.column_names))
    schema = rows.table.rename_columns(names).schema.with_metadata({"basketry": head})
    files = chain([arrow_file(schema)], (arrow_file(batch.schema, batch) for batch in batches))
    return (pa.record_batch([pa.array([file])], ["data"]) for file in files)


def _explained(error: Error, client: Client, statement: Tokens) -> Error:
    if error.sqlstate == "25006" and not client.may_write:
        return client.refusal_to_write()
    if "file system operations are disabled" in error.message:
        return client.guard.no_files(error.location)
    return error if client.is_native else as_refusal(error, statement)
