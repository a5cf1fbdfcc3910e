"""One logged-in client's messages, each with its answer."""

import time
from collections.abc import Callable
from contextlib import closing

import duckdb

from basketry.errors import Error, Invalidated, InvalidSyntax, LimitExceeded, NotSupported
from basketry.language.script import Statement, script_tokens, split_script
from basketry.language.tokens import Tokens, tokenize
from basketry.server import log
from basketry.server.commands import dispatch, parameters
from basketry.server.commands.client import Client
from basketry.server.commands.portals import Outcome, Portal, Prepared
from basketry.server.commands.variables import IDLE_TIMEOUT, STATEMENT_TIMEOUT
from basketry.server.huge_values import as_limit
from basketry.server.protocol import backend, frontend
from basketry.server.protocol.pipelines import Pipeline
from basketry.server.protocol.replies import Replies
from basketry.server.protocol.wire import Disconnected, Fatal, Wire
from basketry.sqltext import Sql

_LIMITS = ("53", "54")  # classes of SQLSTATE


class ProtocolHandler:
    def __init__(self, wire: Wire, client: Client) -> None:
        self._wire, self._client, self._limits = wire, client, client.limits
        self._replies = Replies(wire, client)
        self._skips_to_sync = False
        self._handlers: dict[bytes, Callable[[bytes], None]] = {
            b"Q": self._simple_query,
            b"P": self._parse,
            b"B": self._bind,
            b"D": self._describe,
            b"E": self._execute,
            b"C": self._close,
            b"S": lambda _: client.transaction.finish(),
            b"H": lambda _: None,
            b"F": _refuse_function_call,
            # What is left of a COPY that has failed.
            **dict.fromkeys((b"d", b"c", b"f"), lambda _: None),
        }

    def run(self) -> None:
        self._wire.write(backend.key_data(self._client.member.pid, self._client.member.key))
        self._ready()
        while not self._client.member.dismissal:
            kind, body = self._next_message()
            if kind == b"X":
                return
            if kind not in self._handlers:
                raise Fatal(f"The protocol has no message of kind {kind[0]:#04x} that works here.")
            if self._skips_to_sync and kind != b"S":
                continue
            self._skips_to_sync = not self._handle(kind, body) and kind not in b"QSF"
            if kind in b"QSF":
                self._ready()
            elif kind == b"H" or self._skips_to_sync or self._wire.is_backed_up:
                self._wire.send()

    def _next_message(self) -> tuple[bytes, bytes]:
        client = self._client
        client.member.is_in_transaction = not client.transaction.is_idle
        patience = client.variables.seconds(IDLE_TIMEOUT) if client.member.is_in_transaction else 0
        if not self._wire.await_message(patience or None):
            message = f"The connection was idle in a transaction for {patience:g} s."
            raise Fatal(message, hint=f"See {IDLE_TIMEOUT}.", sqlstate="25P03")
        return self._wire.read(self._limits.message_bytes)

    def _handle(self, kind: bytes, body: bytes) -> bool:
        """False if it has failed."""
        member, began = self._client.member, time.monotonic()
        try:
            with self._client.working():
                self._handlers[kind](body)
            if (seconds := time.monotonic() - began) > self._limits.slow_seconds:
                statement = log.masked_sql(member.query)
                log.note("slow", **member.identity, seconds=seconds, statement=statement)
            return True
        except Fatal, Disconnected:
            raise
        except Invalidated as error:
            self._client.served.pressure.invalidation = error
            raise reopening() from None
        except Error as error:
            failure = as_limit(error)
        except RecursionError:
            failure = LimitExceeded("The statement is nested too deeply.", sqlstate="54001")
        except Exception as error:
            log.fault(error, **member.identity)
            failure = Error(f"Basketry has a fault: {error!r}", sqlstate="XX000")
        self._client.transaction.fail()
        self._report(failure, time.monotonic() - began)
        return False

    def _report(self, failure: Error, seconds: float) -> None:
        member = self._client.member
        is_limit = failure.sqlstate.startswith(_LIMITS) or STATEMENT_TIMEOUT in failure.message
        log.warn(
            "limit" if is_limit else "failed",
            **member.identity,
            seconds=seconds,
            sqlstate=failure.sqlstate,
            error=log.masked_message(failure, member.query),
            statement=log.masked_sql(member.query),
        )
        if not member.dismissal:
            shown = self._client.rights.shown(failure)
            self._wire.write(backend.error_response(shown, member.query))

    def _ready(self) -> None:
        if not self._client.member.dismissal:
            for name, value in self._client.variables.news().items():
                self._wire.write(backend.parameter_status(name, value))
            self._wire.write(backend.ready(self._client.transaction.status))
            self._wire.send()

    def _simple_query(self, body: bytes) -> None:
        client, query = self._client, frontend.read_text(body)
        client.member.query = query
        client.close_portal("")
        statements = _split(self._bounded(query))
        if not statements:
            self._wire.write(backend.EMPTY_QUERY)
        for number, outcome in enumerate(dispatch.run(client, statements), 1):
            with closing(outcome):
                # Committed before it is acknowledged, unless rows have yet to be read.
                commits = client.is_native or number == len(statements)
                if commits and not (outcome.columns or outcome.transfer):
                    client.transaction.finish()
                if outcome.columns:
                    self._wire.write(backend.row_description(outcome.columns))
                self._replies.send(outcome, outcome.columns)
            if commits:
                client.transaction.finish()
            client.begin_statement()

    def _bounded(self, text: str) -> str:
        hint = "Send data by COPY, or as parameters."
        if len(text) > (most := self._limits.sql_bytes):
            raise LimitExceeded(f"A query can have at most {most:,} characters.", hint=hint)
        if len(text) > (most := self._limits.sql_tokens) and len(duckdb.tokenize(text)) > most:
            raise LimitExceeded(f"A query can have at most {most:,} words and signs.", hint=hint)
        return text

    def _parse(self, body: bytes) -> None:
        name, query, oids = frontend.read_parse(body)
        self._client.member.query = query
        if not name:
            self._client.prepared.pop(name, None)
        tokens = script_tokens(self._bounded(query))
        first, *others = [*filter(None, tokens.split(";"))] or [tokens.between(0, 0)]
        if others:
            raise InvalidSyntax("A prepared statement must be just one.", at=others[0].locate())
        self._client.add_prepared(name, parameters.prepare(first, query, oids))
        self._wire.write(backend.PARSE_COMPLETE)

    def _bind(self, body: bytes) -> None:
        bind = frontend.read_bind(body)
        prepared = self._prepared(bind.statement)
        if Pipeline(self._wire, self._client).insert_rows(prepared, bind):
            return
        tokens = parameters.with_values(self._client, prepared, bind)
        portal = Portal(_statement(tokens), bind.binary_results, prepared.columns, prepared)
        self._client.add_portal(bind.portal, portal)
        self._wire.write(backend.BIND_COMPLETE)

    def _prepared(self, name: str) -> Prepared:
        if name not in self._client.prepared:
            raise Error(f'There is no prepared statement "{name}".', sqlstate="26000")
        self._client.member.query = self._client.prepared[name].text
        return self._client.prepared[name]

    def _portal(self, name: str) -> Portal:
        portal = self._client.portal(name)
        self._client.member.query = portal.source.text if portal.source else ""
        return portal

    def _describe(self, body: bytes) -> None:
        is_portal, name = frontend.read_target(body)
        if is_portal:
            self._describe_portal(name)
            return
        client, prepared = self._client, self._prepared(name)
        types = parameters.settle_types(client, prepared)
        example = _statement(parameters.with_examples(prepared))
        prepared.columns = dispatch.describe(client, example.tokens) if example else []
        self._wire.write(backend.parameter_description(types))
        self._wire.write(backend.row_description(prepared.columns))

    def _describe_portal(self, name: str) -> None:
        portal = self._portal(name)
        kind, body = self._wire.peek(self._limits.message_bytes)
        runs_next = kind == b"E" and frontend.read_execute(body)[0] == name
        if portal.statement and dispatch.is_command(portal.statement.tokens):
            runs_next = False  # a COMMIT would close this portal before its Execute
        if portal.outcome or (portal.statement and runs_next):  # binding it twice is slower
            portal.promised = self._outcome(portal).columns
        else:
            statement = portal.statement
            portal.promised = dispatch.describe(self._client, statement.tokens) if statement else []
        if portal.source:
            portal.source.columns = portal.promised
        self._wire.write(backend.row_description(portal.formatted(portal.promised)))

    def _execute(self, body: bytes) -> None:
        name, most = frontend.read_execute(body)
        portal = self._portal(name)
        if not portal.statement and not portal.outcome:
            self._wire.write(backend.EMPTY_QUERY)
            return
        if portal.outcome and portal.outcome.columns:
            self._client.transaction.require_sound()
        outcome = self._outcome(portal)
        self._replies.send(outcome, portal.encoding(outcome.columns), most)

    def _outcome(self, portal: Portal) -> Outcome:
        if not portal.outcome:
            assert portal.statement
            portal.outcome = next(dispatch.run(self._client, [portal.statement]))
        return portal.outcome

    def _close(self, body: bytes) -> None:
        is_portal, name = frontend.read_target(body)
        if is_portal:
            self._client.close_portal(name)
        else:
            self._client.prepared.pop(name, None)
        self._wire.write(backend.CLOSE_COMPLETE)


def reopening() -> Fatal:
    """DuckDB's own words may tell of another client's tables."""
    return Fatal(
        "DuckDB met a fatal error, so the server is opening the database again.",
        hint="Connect again. All that was committed to its file is kept.",
        sqlstate=Invalidated.sqlstate,
    )


def _refuse_function_call(_: bytes) -> None:
    raise NotSupported("The protocol's function calls, as for large objects, are not supported.")


def _split(script: str) -> list[Statement]:
    try:
        return split_script(script)
    except Error as error:
        if error.sqlstate == "42P02" and "?" in tokenize(Sql(script)).spelling():
            raise NotSupported("The operator ? is not supported.", at=error.location) from None
        raise


def _statement(tokens: Tokens) -> Statement | None:
    """A parameter may have held the query of a mine(), which is unwrapped here."""
    return next(iter(split_script(tokens.sql)), None)
