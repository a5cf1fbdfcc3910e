"""Cuts a socket's bytes into messages, within limits of size and time."""

import select
import socket
import ssl
import struct
from collections.abc import Iterator
from contextlib import suppress

from basketry.errors import Error

_CHUNK_BYTES = 262_144
_HUNG_UP = getattr(select, "POLLRDHUP", 0)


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

    def read(self, most_bytes: int, idle_seconds: float | None) -> tuple[bytes, bytes]:
        """A message's kind and body. With no `idle_seconds`, it may be any time in coming."""
        message, self._peeked = self._peeked, None
        if message:
            return message
        if not self._incoming:
            self._receive(idle_seconds)
        return self._take(1), self._take(self._length(most_bytes))

    def peek(self, most_bytes: int) -> tuple[bytes, bytes]:
        self._peeked = self.read(most_bytes, self._stall_seconds)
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
        return len(self._outgoing) > _CHUNK_BYTES

    def stream(self, data: bytes | memoryview) -> None:
        """Blocks while the client does not read, and with it the query that makes the rows."""
        if len(self._outgoing) + len(data) > _CHUNK_BYTES:
            self.send(data)
        else:
            self._outgoing += data

    def send(self, data: bytes | memoryview = b"") -> None:
        kept, self._outgoing = self._outgoing, bytearray()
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
            if not hasattr(select, "poll"):
                if not select.select([self._socket], [], [], 0)[0]:
                    return False
                return not socket.socket.recv(self._socket, 1, socket.MSG_PEEK)
            watch = select.poll()
            watch.register(self._socket, _HUNG_UP)
            return bool(watch.poll(0))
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
            self._receive(self._stall_seconds)
        taken = bytes(self._incoming[:size])
        del self._incoming[:size]
        return taken

    def _receive(self, seconds: float | None) -> None:
        try:
            self._socket.settimeout(seconds)
            data = self._socket.recv(_CHUNK_BYTES // 4)
        except TimeoutError:
            raise Fatal(f"The client was silent for {seconds} seconds.", sqlstate="08006") from None
        except OSError:
            raise Disconnected from None
        if not data:
            raise Disconnected
        self._incoming += data
