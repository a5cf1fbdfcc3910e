"""Real servers on loopback, and a client that speaks the protocol by hand."""

import os
import re
import socket
import struct
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psycopg
from scramp import ScramClient

from basketry.server.auth.users import Users
from basketry.server.limits import Limits
from basketry.server.listener import Address, Server
from basketry.server.served_database import ServeOptions
from tests.support.helpers import command
from tests.support.real_postgres import PASSWORD

SLOW = "SELECT count(*) FROM range(10_000_000_000_000) WHERE hash(range) = 7"


@dataclass
class Served:
    port: int
    process: subprocess.Popen | None = None
    printed: str = ""

    @property
    def url(self):
        return self.url_of("admin")

    def url_of(self, user, password=PASSWORD):
        return f"postgresql://{user}:{password}@127.0.0.1:{self.port}/shop"

    def accepts(self, user):
        with suppress(psycopg.OperationalError), self.connect(user):
            return True
        return False

    def connect(self, user="admin", **options):
        return psycopg.connect(self.url_of(user), **{"autocommit": True, **options})


@contextmanager
def serving(*arguments, password=PASSWORD, **options):
    """`basketry serve`, as a process."""
    environment = {**os.environ, "BASKETRY_PASSWORD": password, "TZ": "UTC"}
    with subprocess.Popen(
        command("serve", *arguments, "--port", 0),
        stdout=subprocess.PIPE,
        text=True,
        env=environment,
        **options,
    ) as process:
        try:
            printed = ""
            while "postgresql://" not in printed:
                printed += (line := process.stdout.readline())
                assert line, printed
            yield Served(int(re.search(r":(\d+)/", printed)[1]), process, printed)
        finally:
            process.kill()


@contextmanager
def serving_here(tls=(), needs_tls=False, options=None, **limits):
    """In this process, where limits can be lowered. It has `admin` and the reader `viewer`."""
    users = Users(None)
    users.add("admin", "writer", PASSWORD)
    users.add("viewer", "reader", PASSWORD)
    server = Server(
        Address("127.0.0.1", 0, *tls),
        options or ServeOptions(sample=True),
        users,
        Limits(**limits),
    )
    object.__setattr__(
        server._authenticator, "needs_tls", needs_tls
    )  # as on an address that tests may not use
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield Served(server.port)
    finally:
        server.stop()
        thread.join()


def value(connection, sql, params=None):
    return connection.execute(sql, params).fetchone()[0]


def packed(kind, *parts):
    body = b"".join(part.encode() + b"\0" if isinstance(part, str) else part for part in parts)
    return kind + struct.pack(">I", len(body) + 4) + body


def startup(user="admin"):
    return packed(b"", struct.pack(">I", 3 << 16), "user", user, "")


class Raw:
    def __init__(self, served, logs_in=True):
        self.socket = socket.create_connection(("127.0.0.1", served.port), timeout=30)
        self.file = self.socket.makefile("rb")
        if logs_in:
            self._log_in()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.file.close()
        self.socket.close()

    def _log_in(self):
        scram = ScramClient(["SCRAM-SHA-256"], "admin", PASSWORD)
        first = scram.get_client_first().encode()
        self.send(startup(), packed(b"p", "SCRAM-SHA-256", struct.pack(">I", len(first)), first))
        self.read()
        scram.set_server_first(self.read()[1][4:].decode())
        self.send(packed(b"p", scram.get_client_final().encode()))
        scram.set_server_final(self.read()[1][4:].decode())
        self.until_ready()

    def send(self, *messages):
        self.socket.sendall(b"".join(messages))

    def read(self):
        """A message; None once the server has hung up."""
        try:
            head = self.file.read(5)
        except ConnectionError:
            return None
        return (
            (head[:1], self.file.read(struct.unpack(">I", head[1:])[0] - 4))
            if len(head) == 5
            else None
        )

    def until_ready(self):
        messages = []
        while (message := self.read()) and (messages.append(message) or message[0] != b"Z"):
            pass
        return messages

    def exchange(self, *messages):
        """The kinds of the answers, with each error's SQLSTATE."""
        self.send(*messages)
        return " ".join(
            re.search(rb"\0C(\w+)", body)[1].decode() if kind == b"E" else kind.decode()
            for kind, body in self.until_ready()
        )


def wait_until(condition):
    """The test's own timeout ends the wait."""
    while not condition():
        time.sleep(0.02)
