"""Reads the bodies of clients' messages. Whatever the bytes, it returns or raises an Error."""

import shlex
import struct

from basketry.errors import Error
from basketry.server.commands.portals import Bind
from basketry.server.values.decoding import utf8

_LONGEST_NAME = 1000  # of a statement or a portal


class Fields:
    def __init__(self, body: bytes) -> None:
        self._body, self._at = body, 0

    def take(self, size: int) -> bytes:
        if not 0 <= size <= len(self._body) - self._at:
            raise _malformed()
        self._at += size
        return self._body[self._at - size : self._at]

    def number(self, form: str) -> int:
        return int(struct.unpack(form, self.take(struct.calcsize(form)))[0])

    def numbers(self, form: str) -> list[int]:
        return [self.number(form) for _ in range(self.number(">H"))]

    def text(self) -> str:
        if (end := self._body.find(0, self._at)) < 0:
            raise _malformed()
        return utf8(self.take(end + 1 - self._at)[:-1])

    def name(self) -> str:
        if len(text := self.text()) > _LONGEST_NAME:
            raise Error(f"A name can have {_LONGEST_NAME} characters.", sqlstate="42622")
        return text

    def value(self) -> bytes | None:
        size = self.number(">i")
        return None if size == -1 else self.take(size)

    def formats(self) -> list[bool]:
        """True for binary."""
        codes = self.numbers(">H")
        if any(code > 1 for code in codes):
            raise _malformed()
        return [code == 1 for code in codes]

    def end(self) -> None:
        if self._at != len(self._body):
            raise _malformed()


def read_text(body: bytes) -> str:
    """The text of a Query or a CopyFail."""
    text = (fields := Fields(body)).text()
    fields.end()
    return text


def read_parse(body: bytes) -> tuple[str, str, list[int]]:
    """The statement's name, its text, and the types of its parameters."""
    fields = Fields(body)
    parts = fields.name(), fields.text(), fields.numbers(">I")
    fields.end()
    return parts


def read_bind(body: bytes) -> Bind:
    fields = Fields(body)
    head = fields.name(), fields.name(), fields.formats()
    values = [fields.value() for _ in range(fields.number(">H"))]
    bind = Bind(*head, values, fields.formats())
    fields.end()
    return bind


def read_target(body: bytes) -> tuple[bool, str]:
    """Of a Describe or a Close: whether it is a portal, and its name."""
    if body[:1] not in (b"P", b"S"):
        raise _malformed()
    return body[:1] == b"P", read_text(body[1:])


def read_execute(body: bytes) -> tuple[str, int | None]:
    """The portal, and the most rows to send."""
    fields = Fields(body)
    name, most = fields.text(), fields.number(">i")
    fields.end()
    return name, most if most > 0 else None


def read_startup(fields: Fields) -> dict[str, str]:
    """Its settings, with those that `options` holds as `-c name=value`."""
    settings = {}
    while name := fields.text():
        settings[name] = fields.text()
    fields.end()
    words = shlex.shlex(settings.pop("options", ""), posix=True)
    words.whitespace_split, words.commenters, words.quotes = True, "", ""
    try:
        given = [word.removeprefix("-c").lstrip("-").partition("=") for word in words]
    except ValueError:
        raise _malformed() from None
    return {name.replace("-", "_"): value for name, _, value in given if name} | settings


def read_sasl_start(body: bytes) -> tuple[str, bytes]:
    """The mechanism, and its first message."""
    fields = Fields(body)
    parts = fields.text(), fields.value() or b""
    fields.end()
    return parts


def _malformed() -> Error:
    return Error("The client sent a malformed message.", sqlstate="08P01")
