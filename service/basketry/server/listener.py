"""Accepts connections, gives each a thread, and watches over them all."""

import gc
import ipaddress
import os
import socket
import ssl
import threading
import time
from contextlib import closing, suppress
from copy import copy
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import basketry
from basketry.errors import Error, Invalidated, InvalidValue
from basketry.server import log
from basketry.server.auth.lockout import Lockout
from basketry.server.auth.scram import channel_binding
from basketry.server.auth.users import User, Users
from basketry.server.commands.client import Client
from basketry.server.limits import Limits
from basketry.server.protocol import backend
from basketry.server.protocol.handler import ProtocolHandler, reopening
from basketry.server.protocol.handshake import Authenticator
from basketry.server.protocol.wire import Disconnected, Wire
from basketry.server.registry import Member, SessionRegistry
from basketry.server.served_database import ServedDatabase, ServeOptions

_TICK_SECONDS = 0.05
_USERS_SECONDS = 1
_FAREWELL_SECONDS = 2  # for a client to take its last message
_SHUTDOWN_SECONDS = 20
_KEEPALIVE = {"TCP_KEEPIDLE": 60, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 6}


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    certificate: Path | None = None
    key: Path | None = None


@dataclass(eq=False)
class _Connection:
    wire: Wire
    address: str
    deadline: float | None  # for the login, or for the farewell
    member: Member | None = None


class Server:
    def __init__(
        self, address: Address, options: ServeOptions, users: Users, limits: Limits
    ) -> None:
        self._limits, self._registry = limits, SessionRegistry(limits.connections)
        self._connections: dict[_Connection, threading.Thread] = {}
        self._options, self._users = options, users
        self._is_stopping, self._signals = False, list[str]()
        self._is_open = threading.Event()
        tls = _tls(address)
        self._socket, is_loopback = _listen(address, has_tls=tls is not None)
        binding = channel_binding(address.certificate.read_bytes()) if address.certificate else None
        lockout = Lockout(limits.wrong_passwords, limits.lockout_seconds)
        self._authenticator = Authenticator(
            users, self._registry, limits, lockout, tls, binding, needs_tls=not is_loopback
        )
        try:
            self.served = ServedDatabase(options, self._registry, users)
        except BaseException:
            self._socket.close()
            raise
        self._is_open.set()
        self.host, self.port = address.host, int(self._socket.getsockname()[1])

    def run(self) -> None:
        """Serves until `stop`, then rolls back open transactions and closes the database."""
        log.note(
            "start",
            version=basketry.__version__,
            database=self._options.database or "memory",
            host=self.host,
            port=self.port,
            process=os.getpid(),
        )
        try:
            with self._socket:
                self._serve_until_stopped()
            self._dismiss_all(Error("The server is shutting down.", sqlstate="57P01"))
        finally:
            self.served.close()
            self._log_signals()
            log.note("stop")

    def stop(self) -> None:
        """Safe in a signal handler."""
        self._is_stopping = True

    def note_signal(self, name: str) -> None:
        """Safe in a signal handler, as logging is not."""
        self._signals.append(name)

    def _log_signals(self) -> None:
        while self._signals:
            log.note("signal", name=self._signals.pop(0))

    def _serve_until_stopped(self) -> None:
        self._socket.settimeout(_TICK_SECONDS)
        watched = users_read = 0.0
        while not self._is_stopping:
            self._accept()
            self._log_signals()
            if invalidation := self.served.pressure.invalidation:
                self._reopen(invalidation)
            if (now := time.monotonic()) >= watched + _TICK_SECONDS:
                self._watch(watched := now)
            if now >= users_read + _USERS_SECONDS:
                users_read = now
                self._follow_users()

    def _reopen(self, invalidation: Invalidated) -> None:
        """New clients wait meanwhile. If it fails, the server stops, so that it is started anew."""
        log.warn("invalidated", error=log.masked_message(invalidation, ""))
        self._is_open.clear()
        if not self._dismiss_all(reopening()):
            raise Error("A statement does not stop, so the database cannot be opened again.")
        self.served.close()
        gc.collect()  # DuckDB hands out the failed instance for as long as anything refers to it
        self.served = ServedDatabase(self._options, self._registry, self._users)
        self._is_open.set()
        log.warn("reopened", lost=None if self._options.database else "all that was in memory")

    def _dismiss_all(self, reason: Error) -> bool:
        """False if a statement refuses to stop. What is committed is safe in DuckDB's log."""
        deadline = time.monotonic() + _SHUTDOWN_SECONDS
        while time.monotonic() < deadline:
            self._log_signals()
            connections = list(self._connections)
            for connection in connections if self._is_stopping else ():
                if not connection.member:
                    connection.wire.shut(socket.SHUT_RDWR)
            members = self._registry.members()
            if not members and not (connections and self._is_stopping):
                return True
            for member in members:
                if not member.dismissal:
                    member.dismiss(copy(reason))
            time.sleep(_TICK_SECONDS)
            self._watch(time.monotonic())
        return False

    def _accept(self) -> None:
        try:
            sock, (address, *_) = self._socket.accept()
        except TimeoutError:
            return
        except OSError:  # such as too many open files
            time.sleep(_TICK_SECONDS)
            return
        waiting = [
            other for other in list(self._connections) if not other.member and other.deadline
        ]
        if len(waiting) >= self._limits.handshakes:
            log.warn("limit", address=waiting[0].address, error="Too many are logging in at once.")
            waiting[0].deadline = None
            waiting[0].wire.shut(socket.SHUT_RDWR)
        _tune(sock)
        deadline = time.monotonic() + self._limits.handshake_seconds
        connection = _Connection(Wire(sock, self._limits.stall_seconds), address, deadline)
        thread = threading.Thread(target=self._serve, args=[connection], daemon=True)
        self._connections[connection] = thread
        try:
            thread.start()
        except RuntimeError:  # the system has no more threads
            del self._connections[connection]
            sock.close()

    def _watch(self, now: float) -> None:
        for connection in list(self._connections):
            if member := connection.member:
                if member.is_working and not member.dismissal and connection.wire.has_hung_up():
                    member.dismiss(Error("The client has hung up.", sqlstate="08006"))
                if member.dismissal and not connection.deadline:
                    connection.deadline = now + _FAREWELL_SECONDS
                member.enforce()
            if connection.deadline and now > connection.deadline:
                connection.wire.shut(socket.SHUT_RDWR)

    def _follow_users(self) -> None:
        if members := self._registry.members():
            with suppress(Error):  # an unreadable file stops new logins, which report it
                roles = {name: user.role for name, user in self._authenticator.users.all().items()}
                for member in members:
                    if roles.get(member.user.name) != member.user.role:
                        message = "This user was removed, or has a new role."
                        member.dismiss(Error(message, sqlstate="28000"))

    def _serve(self, connection: _Connection) -> None:
        try:
            with closing(connection.wire), suppress(Disconnected):
                try:
                    self._serve_client(connection)
                except Error as error:
                    _log_end(connection, error)
                    connection.wire.send(backend.error_response(error, severity="FATAL"))
        except Exception as error:
            log.fault(error, address=connection.address)
        finally:
            del self._connections[connection]

    def _serve_client(self, connection: _Connection) -> None:
        user, settings = self._authenticator.admit(connection.wire, connection.address)
        connection.deadline = None
        while self._is_open.wait(_SHUTDOWN_SECONDS) and not self._is_stopping:
            served = self.served
            try:
                if self._serve_user(connection, user, dict(settings), served):
                    return
            except Invalidated as error:  # at its login, which can still wait
                served.pressure.invalidation = error
            time.sleep(_TICK_SECONDS)
        raise Error("The server is not ready for connections.", sqlstate="57P03")

    def _serve_user(
        self, connection: _Connection, user: User, settings: dict[str, str], served: ServedDatabase
    ) -> bool:
        """False if the database must first be opened again."""
        hang_up = partial(connection.wire.shut, socket.SHUT_RD)
        with self._registry.joined(user, connection.address, hang_up) as member:
            if served.pressure.invalidation:
                return False
            with closing(Client(served, member, settings, self._limits)) as client:
                connection.member = member
                application = settings.get("application_name")
                facts = {"role": user.role, "address": member.address, "application": application}
                log.note("login", **member.identity, **facts)
                with suppress(Disconnected):
                    ProtocolHandler(connection.wire, client).run()
                if member.dismissal:
                    raise member.dismissal
        return True


def _log_end(connection: _Connection, error: Error) -> None:
    if member := connection.member:
        log.note("disconnected", **member.identity, reason=log.masked_message(error, ""))
    else:
        is_of_setting = not error.sqlstate.startswith(("08", "28", "53"))
        reason = log.masked_message(error, "") if is_of_setting else error.message
        log.warn("refused", address=connection.address, sqlstate=error.sqlstate, reason=reason)


def _tls(address: Address) -> ssl.SSLContext | None:
    if not address.certificate:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(address.certificate, address.key)
    except OSError as error:
        raise InvalidValue(
            f"Cannot use the certificate {address.certificate} and its key: {error}.",
            hint="Both must be PEM files.",
        ) from None
    return context


def _listen(address: Address, has_tls: bool) -> tuple[socket.socket, bool]:
    """The socket, and whether only this machine can reach it."""
    try:
        found = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)
        family, *_, place = min(found, key=lambda each: each[0] != socket.AF_INET)
        is_loopback = ipaddress.ip_address(place[0]).is_loopback
        if not is_loopback and not has_tls:
            raise InvalidValue(
                f"Other machines can reach {address.host}, so the server needs TLS there.",
                hint="Give --tls-cert and --tls-key.",
            )
        return socket.create_server(place, family=family, backlog=256), is_loopback
    except (OSError, UnicodeError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise Error(f"Cannot listen on {address.host} port {address.port}: {reason}.") from None


def _tune(sock: socket.socket) -> None:
    """Send at once, and notice a peer that has vanished."""
    with suppress(OSError):
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _KEEPALIVE.items():
            if hasattr(socket, name):
                sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
