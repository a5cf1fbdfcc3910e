"""Cuts a socket's bytes into messages, within limits of size and time."""

import select
import socket
import ssl
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import suppress

from basketry.errors import Error

_CHUNK_BYTES = 262_144
_LONGEST_SILENCE = 0.1  # seconds; only by sending does one learn that a busy client has died
# The option whose first byte is the state of a TCP connection, and that byte while it is open.
_STATE_OPTION, _ESTABLISHED = {
    "linux": (getattr(socket, "TCP_INFO", None), 1),
    "darwin": (getattr(socket, "TCP_CONNECTION_INFO", None), 4),
}.get(sys.platform, (None, None))


class Fatal(Error):
    """Ends the connection."""

    sqlstate = "08P01"


class Disconnected(Exception):
    """The client is gone."""


class Wire:
    def __init__(self, sock: socket.socket, stall_seconds: float) -> None:
        self._socket, self._stall_seconds = sock, stall_seconds
        self._incoming, self._outgoing = bytearray(), bytearray()
        self._peeked: tuple[bytes, bytes] | None = None
        self._sent_at = time.monotonic()
        sock.settimeout(stall_seconds)

    @property
    def is_encrypted(self) -> bool:
        return isinstance(self._socket, ssl.SSLSocket)

    def encrypt(self, context: ssl.SSLContext) -> None:
        if self._incoming:  # it would pass for encrypted
            raise Fatal("The client sent data before TLS began.")
        self.send(b"S")
        try:
            self._socket = secured = context.wrap_socket(
                self._socket, server_side=True, do_handshake_on_connect=False
            )
            secured.do_handshake()
        except OSError:
            raise Disconnected from None

    def read_startup(self, most_bytes: int) -> bytes:
        """The first messages have no letter for their kind."""
        return self._take(self._length(most_bytes))

    def await_message(self, seconds: float | None) -> bool:
        """False if none has begun to arrive by then."""
        if not self._peeked and not self._incoming:
            if not self._receive(seconds):
                return False
            self._sent_at = time.monotonic()  # it is alive, which is all that sending would tell
        return True

    def read(self, most_bytes: int) -> tuple[bytes, bytes]:
        """A message's kind and body."""
        message, self._peeked = self._peeked, None
        return message or (self._take(1), self._take(self._length(most_bytes)))

    def peek(self, most_bytes: int) -> tuple[bytes, bytes]:
        self._peeked = self.read(most_bytes)
        return self._peeked

    def waiting(self) -> Iterator[tuple[bytes, bytes, int]]:
        """The whole messages that have arrived but not been read, each with where it ends."""
        data, at = self._incoming, 0
        while at + 5 <= len(data):
            end = at + 1 + int.from_bytes(data[at + 1 : at + 5])
            if not at + 5 <= end <= len(data):
                return
            yield bytes(data[at : at + 1]), bytes(data[at + 5 : end]), end
            at = end

    def skip(self, size: int) -> None:
        del self._incoming[:size]

    def write(self, data: bytes) -> None:
        """Kept until the next `send`, if it is little."""
        self._outgoing += data

    @property
    def is_backed_up(self) -> bool:
        is_overdue = self._outgoing and time.monotonic() > self._sent_at + _LONGEST_SILENCE
        return bool(is_overdue) or len(self._outgoing) > _CHUNK_BYTES

    def stream(self, data: bytes | memoryview) -> None:
        """Blocks while the client does not read, and with it the query that makes the rows."""
        if len(self._outgoing) + len(data) > _CHUNK_BYTES:
            self.send(data)
        else:
            self._outgoing += data

    def send(self, data: bytes | memoryview = b"") -> None:
        kept, self._outgoing = self._outgoing, bytearray()
        self._sent_at = time.monotonic()
        try:
            self._socket.settimeout(self._stall_seconds)
            for whole in (kept, data):
                rest = memoryview(whole)
                while rest:
                    rest = rest[self._socket.send(rest[: 4 * _CHUNK_BYTES]) :]
        except OSError:
            self.shut(socket.SHUT_RDWR)  # nothing may follow half a message
            raise Disconnected from None

    def has_hung_up(self) -> bool:
        """Any thread may ask, as it takes nothing from the socket."""
        try:
            if _STATE_OPTION is not None:
                state = self._socket.getsockopt(socket.IPPROTO_TCP, _STATE_OPTION, 256)[0]
                return state != _ESTABLISHED
            # This misses a hang-up behind messages that have not been read.
            is_readable = select.select([self._socket], [], [], 0)[0]
            return bool(is_readable) and not socket.socket.recv(self._socket, 1, socket.MSG_PEEK)
        except OSError, ValueError:
            return True

    def shut(self, how: int) -> None:
        """Wakes the connection's own thread. SSLSocket's method would drop the encryption."""
        with suppress(OSError):
            socket.socket.shutdown(self._socket, how)

    def close(self) -> None:
        self._socket.close()

    def _length(self, most_bytes: int) -> int:
        size: int = struct.unpack(">I", self._take(4))[0] - 4
        if not 0 <= size <= most_bytes:
            raise Fatal(f"A message claims {size:,} bytes, and can have 0 to {most_bytes:,}.")
        return size

    def _take(self, size: int) -> bytes:
        while len(self._incoming) < size:
            if not self._receive(self._stall_seconds):
                message = f"The client was silent for {self._stall_seconds:g} seconds."
                raise Fatal(message, sqlstate="08006")
        taken = bytes(self._incoming[:size])
        del self._incoming[:size]
        return taken

    def _receive(self, seconds: float | None) -> bool:
        try:
            self._socket.settimeout(seconds)
            data = self._socket.recv(_CHUNK_BYTES // 4)
        except TimeoutError:
            return False
        except OSError:
            raise Disconnected from None
        if not data:
            raise Disconnected
        self._incoming += data
        return True
