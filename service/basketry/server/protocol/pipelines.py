"""Runs the rows of a pipelined INSERT as one statement, since DuckDB takes a millisecond for each.

Up to the next Sync they succeed or fail together anyway. If one fails, the first is blamed.
"""

from dataclasses import dataclass

from basketry.errors import Error
from basketry.language.statements import name_parts, read_head
from basketry.language.tokens import Tokens, tokenize
from basketry.server.commands import parameters
from basketry.server.commands.client import Client
from basketry.server.commands.portals import Bind, Prepared
from basketry.server.commands.queries import run_queries
from basketry.server.postgres.inserts import LiteralInsert
from basketry.server.protocol import backend, frontend
from basketry.server.protocol.wire import Wire
from basketry.sqltext import Sql, compose, quote_text

_DESCRIBE, _EXECUTE = (b"D", b"P\0"), (b"E", b"\0\0\0\0\0")  # the unnamed portal, to its end
_MAY_READ_ROWS = ("SELECT", "FROM", "TABLE", "MINE")
_SEES_EACH_ROW = """
    SELECT 1 FROM duckdb_triggers() WHERE lower(table_name) = lower({0}) UNION ALL
    SELECT 1 FROM duckdb_constraints()
    WHERE lower(table_name) = lower({0}) AND lower(referenced_table) = lower({0})"""


@dataclass(frozen=True)
class Pipeline:
    wire: Wire
    client: Client

    def insert_rows(self, prepared: Prepared, first: Bind) -> bool:
        """False, with nothing taken from the wire, unless more rows have arrived after `first`."""
        if not prepared.tokens.starts_with("INSERT") or first.portal:
            return False
        binds, replies, taken = self._waiting(first)
        if len(binds) < 2 or not (insert := _one_plain_row(prepared.tokens)):
            return False
        self.client.enter()
        query = _SEES_EACH_ROW.format(quote_text(name_parts(insert.table)[-1]))
        if self.client.translator.remembered(query, lambda: self.client.ask(query)):
            return False
        row = insert.values.after(1)
        rows = parameters.rows_of_values(self.client, prepared, row, binds)
        head = prepared.tokens.between(prepared.tokens.first, row.first).sql
        self.client.close_portal("")
        self.wire.skip(taken)
        next(run_queries(self.client, [tokenize(compose("{} {}", head, Sql(rows)))]))
        self.wire.write(b"".join(replies))
        return True

    def _waiting(self, first: Bind) -> tuple[list[Bind], list[bytes], int]:
        """The whole rows, the answer to each, and the bytes that they take."""
        binds, replies, taken = [], [], 0
        bind: Bind | None = first
        reply = backend.BIND_COMPLETE
        for kind, body, end in self.wire.waiting():
            if bind and (kind, body) == _EXECUTE:
                binds.append(bind)
                replies.append(reply + backend.complete("INSERT 0 1"))
                bind, reply, taken = None, backend.BIND_COMPLETE, end
            elif bind and (kind, body) == _DESCRIBE:
                reply += backend.row_description([])
            elif not bind and kind == b"B" and body.startswith(f"\0{first.statement}\0".encode()):
                try:
                    bind = frontend.read_bind(body)
                except Error:
                    break  # it is reported in its turn
            else:
                break
        return binds, replies, taken


def _one_plain_row(statement: Tokens) -> LiteralInsert | None:
    insert = LiteralInsert.read(statement, read_head(statement))
    if not insert or insert.tail or not insert.values.after(1).is_bracketed():
        return None
    return (
        None
        if any(insert.values.key(at) in _MAY_READ_ROWS for at in insert.values.indices())
        else insert
    )
