"""From a new socket to a known user: TLS, the startup message and the password."""

import secrets
import ssl
from dataclasses import dataclass, field

from basketry.server.auth.lockout import Lockout
from basketry.server.auth.scram import BOUND_MECHANISM, MECHANISM, Exchange, Verifier
from basketry.server.auth.users import User, Users
from basketry.server.limits import Limits
from basketry.server.protocol import backend
from basketry.server.protocol.frontend import Fields, read_sasl_start, read_startup
from basketry.server.protocol.wire import Disconnected, Fatal, Wire
from basketry.server.registry import SessionRegistry

_CANCEL, _TLS, _GSS = 80877102, 80877103, 80877104
_LONGEST_NAME = 200


@dataclass(frozen=True)
class Authenticator:
    users: Users
    registry: SessionRegistry
    limits: Limits
    lockout: Lockout
    tls: ssl.SSLContext | None
    binding: bytes | None  # the hash of its certificate
    needs_tls: bool
    _secret: bytes = field(default_factory=secrets.token_bytes)

    def admit(self, wire: Wire, address: str) -> tuple[User, dict[str, str]]:
        """The user, and the settings that they ask for."""
        settings = self._start(wire)
        if self.needs_tls and not wire.is_encrypted:
            raise Fatal("This server needs TLS.", hint="Use sslmode=require.", sqlstate="28000")
        name = settings.pop("user", "")[:_LONGEST_NAME]
        settings.pop("database", None)  # there is only one, and tools guess its name
        # psql asks for its terminal's encoding, and then follows what the server reports.
        settings.pop("client_encoding", None)
        return self._authenticate(wire, name, address), settings

    def _start(self, wire: Wire) -> dict[str, str]:
        asked: set[int] = set()
        while True:
            fields = Fields(wire.read_startup(self.limits.handshake_bytes))
            code = fields.number(">I")
            if code == _CANCEL:
                self.registry.cancel(fields.number(">I"), fields.take(4))
                raise Disconnected
            if code not in (_TLS, _GSS) or code in asked:
                break
            asked.add(code)
            if code == _TLS and self.tls:
                wire.encrypt(self.tls)
            else:
                wire.send(b"N")
        if code >> 16 != 3:
            raise Fatal("This server speaks version 3 of PostgreSQL's protocol.", sqlstate="0A000")
        settings = read_startup(fields)
        extensions = [name for name in settings if name.startswith("_pq_.")]
        if extensions or code & 0xFFFF:
            wire.write(backend.oldest_protocol(extensions))
        return {name: value for name, value in settings.items() if name not in extensions}

    def _authenticate(self, wire: Wire, name: str, address: str) -> User:
        def answer_to(step: int, data: bytes) -> bytes:
            wire.send(backend.authentication(step, data))
            kind, body = wire.read(self.limits.handshake_bytes)
            if kind != b"p":
                raise Fatal("Expected a password.")
            return body

        binding = self.binding if wire.is_encrypted else None
        offered = [BOUND_MECHANISM, MECHANISM] if binding else [MECHANISM]
        mechanism, first = read_sasl_start(
            answer_to(backend.SASL, "\0".join([*offered, "\0"]).encode())
        )
        if mechanism not in offered or (mechanism == BOUND_MECHANISM) != first.startswith(b"p"):
            raise Fatal(f"Passwords are checked by {' or '.join(offered)} only.")
        user = self.users.all().get(name)
        verifier = user.verifier if user else Verifier.for_nobody(name, self._secret)
        exchange = Exchange(verifier, first, binding)
        proof = exchange.answer(answer_to(backend.SASL_CONTINUE, exchange.challenge))
        self.lockout.judge((address, name), is_right=proof is not None)
        assert user
        assert proof
        wire.write(backend.authentication(backend.SASL_FINAL, proof))
        wire.write(backend.authentication(backend.ACCEPTED))
        return user
