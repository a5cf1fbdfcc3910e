"""The line to a server: SQL goes out, and Arrow comes back."""

import json
import os
import re
import selectors
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import psycopg
import pyarrow as pa
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.pq import DiagnosticField, ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult

from basketry.addresses import DEFAULT_PORT, NATIVE, PASSWORD_VARIABLE
from basketry.db.arrays import arrow_file
from basketry.db.rows import NO_ROWS, Rows
from basketry.errors import Error, Interrupted, InvalidValue, LimitExceeded, NotSupported
from basketry.result import Result
from basketry.runtime.memory_watch import WATCH
from basketry.sqltext import Sql

_CONNECT_SECONDS = 15
_COPY_BYTES = 1_000_000
_KINDS: dict[str, type[Error]] = {"54000": LimitExceeded, "53200": LimitExceeded}


class Link:
    def __init__(self, url: str, password: str | None, settings: dict[str, str]) -> None:
        self._notices: list[str] = []
        self._connection = _connect(url, password, settings)
        self._connection.add_notice_handler(
            lambda told: self._notices.append(told.message_primary or "")
        )
        if "Basketry" not in (self._connection.info.parameter_status("server_version") or ""):
            self.close()
            raise InvalidValue(
                "That server is PostgreSQL itself, not basketry serve.",
                hint="Load its tables with: basketry load shop.duckdb URL --source-table NAME",
            )

    @property
    def in_transaction(self) -> bool:
        return self._connection.info.transaction_status != TransactionStatus.IDLE

    def close(self) -> None:
        self._connection.close()

    def cancel(self) -> None:
        with suppress(psycopg.Error):
            self._connection.cancel_safe()

    def run(self, sql: Sql) -> Iterator[Result]:
        """A result for each statement. They have all run before the first is returned."""
        if "\0" in sql.text:
            raise InvalidValue(
                "SQL sent to a server cannot hold a NUL character.", sqlstate="22021"
            )
        results, failure = [], None
        with _reported():
            self._connection.pgconn.send_query(sql.text.encode(errors="surrogateescape"))
            for answer, notices in self._answers():
                if answer.status == ExecStatus.FATAL_ERROR:
                    failure = failure or _error(answer, sql)
                else:
                    results.append(Result(_rows(answer), notices))
        yield from results
        if failure:
            raise failure

    def upload(self, table: str, batches: Iterable[pa.RecordBatch]) -> None:
        statement = f"COPY {table} FROM STDIN (FORMAT arrow)".encode()
        with _reported(), self._connection.cursor() as cursor, cursor.copy(statement) as copy:
            for batch in batches:
                data = memoryview(arrow_file(batch.schema, batch))
                for start in range(0, len(data), _COPY_BYTES):
                    copy.write(data[start : start + _COPY_BYTES])

    def download(self, statement: str) -> Iterator[bytes]:
        with (
            _reported(),
            self._connection.cursor() as cursor,
            cursor.copy(statement.encode()) as copy,
        ):
            yield from map(bytes, copy)

    def _answers(self) -> list[tuple[PGresult, list[str]]]:
        """After Ctrl-C they are still read to their end, so that the connection stays usable."""
        line, is_interrupted = self._connection.pgconn, False
        answers: list[tuple[PGresult, list[str]]] = []
        while True:
            try:
                while (is_sending := line.flush()) or line.is_busy():
                    with selectors.DefaultSelector() as selector:
                        writing = selectors.EVENT_WRITE if is_sending else 0
                        selector.register(line.socket, selectors.EVENT_READ | writing)
                        # A cancel that arrives just before its statement begins is lost.
                        if not selector.select(1) and is_interrupted:
                            self.cancel()
                    line.consume_input()
                if (answer := line.get_result()) is None:
                    break
            except KeyboardInterrupt:
                is_interrupted = True
                self.cancel()
                continue
            except psycopg.OperationalError:
                if not answers or answers[-1][0].status != ExecStatus.FATAL_ERROR:
                    raise
                break  # the server has said why it hung up
            answers.append((answer, self._notices.copy()))
            self._notices.clear()
        if is_interrupted:
            raise KeyboardInterrupt
        return answers


def _connect(url: str, password: str | None, settings: dict[str, str]) -> psycopg.Connection:
    try:
        given = conninfo_to_dict(url)
    except psycopg.Error:  # its message would repeat the password
        hint = "Write postgresql://USER@HOST:PORT/DATABASE, with %-escapes for odd characters."
        raise InvalidValue("The server's URL is malformed.", hint=hint) from None
    options = [f"-c {name}={value}" for name, value in ({NATIVE: "on"} | settings).items()]
    defaults = {
        "host": "127.0.0.1",
        "port": DEFAULT_PORT,
        "connect_timeout": _CONNECT_SECONDS,
        "application_name": "basketry",
        "password": os.environ.get(PASSWORD_VARIABLE),
    }
    options.append(str(given.get("options", "")))
    chosen: dict[str, Any] = {**defaults, **given, "options": " ".join(options)}
    chosen["password"] = password or chosen["password"]
    try:
        return psycopg.connect(make_conninfo("", **chosen), autocommit=True, client_encoding="UTF8")
    except psycopg.Error as error:
        if "no password supplied" in str(error):
            hint = f"Set {PASSWORD_VARIABLE}, or put it in the URL."
            raise Error("The server asks for a password.", hint=hint, sqlstate="28P02") from None
        reason = re.sub(r"(?s).*failed: (FATAL: +)?", "", str(error).partition("\n")[0])
        message = f"Cannot connect to {chosen['host']} port {chosen['port']}: {reason}"
        raise Error(message, sqlstate="08001") from None


def _rows(answer: PGresult) -> Rows:
    if not answer.nfields:
        return replace(NO_ROWS, affected=answer.command_tuples or 0)
    if not answer.ntuples or answer.fname(0) != b"basketry arrow":
        raise NotSupported("Only a PostgreSQL client can read this statement's result.")
    head, *parts = (_table(answer.get_value(row, 0) or b"") for row in range(answer.ntuples))
    types, zone = json.loads(head.schema.metadata[b"basketry"])
    table = pa.concat_tables(parts).rename_columns(head.column_names) if parts else head
    return Rows(table.replace_schema_metadata(), tuple(types), zone)


def _table(data: bytes) -> pa.Table:
    WATCH.require_room(len(data))
    return pa.ipc.open_stream(data).read_all()


def _error(answer: PGresult, sql: Sql) -> Error:
    def field(code: DiagnosticField) -> str:
        return (answer.error_field(code) or b"").decode()

    sqlstate, position = field(DiagnosticField.SQLSTATE), field(DiagnosticField.STATEMENT_POSITION)
    message = field(DiagnosticField.MESSAGE_PRIMARY) or "The connection to the server was lost."
    if sqlstate == Interrupted.sqlstate:
        return Interrupted(message)
    return _KINDS.get(sqlstate, Error)(
        "\n".join(filter(None, (message, field(DiagnosticField.MESSAGE_DETAIL)))),
        at=sql.locate(int(position) - 1) if position else None,
        hint=field(DiagnosticField.MESSAGE_HINT) or None,
        sqlstate=sqlstate or "08006",
    )


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        if error.pgresult:
            raise _error(error.pgresult, Sql()) from None
        raise Error("The connection to the server is closed or lost.", sqlstate="08006") from None
