"""The server's side of SCRAM-SHA-256 (RFC 5802). scramp's own refuses libpq's empty user name."""

import hashlib
import hmac
import re
import secrets
from base64 import b64decode, b64encode
from contextlib import suppress
from dataclasses import dataclass

from asn1crypto import pem, x509
from scramp import ScramException
from scramp.utils import saslprep

from basketry.errors import Error

MECHANISM = "SCRAM-SHA-256"
BOUND_MECHANISM = f"{MECHANISM}-PLUS"  # the password's proof covers the certificate too

_ITERATIONS = 4096  # PostgreSQL's; clients repeat them at each login
_FIRST = re.compile(rb"((?:[ny]|p=tls-server-end-point),,)(n=[^,]*,r=([!-+\--~]+)(?:,.*)?)")
_FINAL = re.compile(rb"(c=([^,]*),r=([^,]*)(?:,.*)?),p=([A-Za-z0-9+/]{43}=)")
_VERIFIER = re.compile(rf"{MECHANISM}\$(\d+):(.+)\$(.+):(.+)")


@dataclass(frozen=True)
class Verifier:
    """Proves a password without holding it. Its text is the one that PostgreSQL stores."""

    iterations: int
    salt: bytes
    stored_key: bytes
    server_key: bytes

    @classmethod
    def of(cls, password: str) -> Verifier:
        with suppress(ScramException):  # as in libpq, what cannot be normalised stays as it is
            password = saslprep(password)
        salt, given = secrets.token_bytes(16), password.encode(errors="surrogateescape")
        salted = hashlib.pbkdf2_hmac("sha256", given, salt, _ITERATIONS)
        stored = hashlib.sha256(_sign(salted, b"Client Key")).digest()
        return cls(_ITERATIONS, salt, stored, _sign(salted, b"Server Key"))

    @classmethod
    def for_nobody(cls, name: str, secret: bytes) -> Verifier:
        """No password fits it, and a client cannot tell it from a real user's."""
        salt = _sign(secret, name.encode())[:16]
        return cls(_ITERATIONS, salt, secrets.token_bytes(32), secrets.token_bytes(32))

    @classmethod
    def parse(cls, text: str) -> Verifier:
        if not (match := _VERIFIER.fullmatch(text)):
            raise ValueError("a verifier is malformed")
        return cls(int(match[1]), *map(b64decode, match.groups()[1:]))

    def __str__(self) -> str:
        parts = (self.salt, self.stored_key, self.server_key)
        salt, stored, server = (b64encode(part).decode() for part in parts)
        return f"{MECHANISM}${self.iterations}:{salt}${stored}:{server}"


class Exchange:
    def __init__(self, verifier: Verifier, client_first: bytes, binding: bytes | None) -> None:
        """`binding` is the certificate's hash, if the server has offered to bind the channel."""
        self._verifier = verifier
        self._header, self._client_first, client_nonce = _parts(_FIRST, client_first)
        # A client that could bind it, but saw no offer, is talking through someone in the middle.
        if self._header.startswith(b"y" if binding else b"p"):
            raise Error("The client and the server disagree on channel binding.", sqlstate="28000")
        self._header += binding if binding and self._header.startswith(b"p") else b""
        self._nonce = client_nonce + b64encode(secrets.token_bytes(18))
        salt = b64encode(verifier.salt)
        self.challenge = b"r=%s,s=%s,i=%d" % (self._nonce, salt, verifier.iterations)

    def answer(self, client_final: bytes) -> bytes | None:
        """The server's own proof; None if the client's is wrong."""
        signed, header, nonce, proof = _parts(_FINAL, client_final)
        transcript = b",".join((self._client_first, self.challenge, signed))
        signature = _sign(self._verifier.stored_key, transcript)
        client_key = bytes(a ^ b for a, b in zip(b64decode(proof), signature, strict=True))
        fits = hmac.compare_digest(hashlib.sha256(client_key).digest(), self._verifier.stored_key)
        if not fits or (header, nonce) != (b64encode(self._header), self._nonce):
            return None
        return b"v=" + b64encode(_sign(self._verifier.server_key, transcript))


def channel_binding(certificate_file: bytes) -> bytes | None:
    """The hash of RFC 5929. It is not defined for a signature that names no hash of its own."""
    blocks = pem.unarmor(certificate_file, multiple=True)
    encoded = next((data for kind, _, data in blocks if kind == "CERTIFICATE"), None)
    certificate = encoded and x509.Certificate.load(encoded)
    if not certificate or certificate.signature_algo not in ("rsassa_pkcs1v15", "ecdsa"):
        return None
    name = "sha256" if certificate.hash_algo in ("md5", "sha1") else certificate.hash_algo
    return hashlib.new(name, certificate.dump()).digest()


def _sign(key: bytes, message: bytes) -> bytes:
    return hmac.digest(key, message, "sha256")


def _parts(pattern: re.Pattern[bytes], message: bytes) -> tuple[bytes, ...]:
    if not (match := pattern.fullmatch(message)):
        raise Error("The client's SCRAM message is malformed.", sqlstate="08P01")
    return match.groups()
