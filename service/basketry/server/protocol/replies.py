"""Sends what a statement gave: notices, rows, or a COPY in either direction."""

from collections.abc import Iterator
from dataclasses import dataclass

from basketry.errors import Error
from basketry.server.commands.client import Client
from basketry.server.commands.portals import Outcome, Transfer
from basketry.server.protocol import backend
from basketry.server.protocol.frontend import read_text
from basketry.server.protocol.wire import Fatal, Wire
from basketry.server.values.rows import ResultColumn, encoded, field_messages


@dataclass(frozen=True)
class Replies:
    wire: Wire
    client: Client

    def send(self, outcome: Outcome, columns: list[ResultColumn], most: int | None = None) -> None:
        notices, outcome.notices = outcome.notices, []
        if self.client.variables.get("client_min_messages").lower() not in ("warning", "error"):
            self.wire.write(b"".join(map(backend.notice, notices)))
        transfer, outcome.transfer = outcome.transfer, None
        count = self._copy(transfer) if transfer else 0
        for batch in outcome.take(most):
            self.client.member.check()
            self.wire.stream(field_messages(b"D", encoded(batch, columns)))
            count += len(batch)
        if count == most and not transfer:
            self.wire.write(backend.PORTAL_SUSPENDED)
        else:
            self.wire.write(backend.complete(outcome.tag.format(count)))

    def _copy(self, transfer: Transfer) -> int:
        is_incoming = transfer.receive is not None
        response = backend.copy_response(is_incoming, transfer.is_binary, transfer.column_count)
        self.wire.send(response)
        if transfer.receive:
            return transfer.receive(self._incoming())
        count = 0
        for data, rows in transfer.messages or ():
            self.client.member.check()
            self.wire.stream(data)
            count += rows
        self.wire.write(backend.COPY_DONE)
        return count

    def _incoming(self) -> Iterator[bytes]:
        while True:
            kind, body = self.wire.read(self.client.limits.message_bytes)
            self.client.member.check()
            if kind == b"c":
                return
            if kind == b"f":
                raise Error(f"The client gave up the COPY: {read_text(body)}", sqlstate="57014")
            if kind == b"d":
                yield body
            elif kind not in (b"H", b"S"):
                raise Fatal("Expected the data of a COPY.")
