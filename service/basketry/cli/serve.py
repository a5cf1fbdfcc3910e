"""`basketry serve`: lets BI tools and drivers connect as if to PostgreSQL."""

import argparse
import gc
import logging
import os
import secrets
import signal
import sys
import threading
from functools import partial
from pathlib import Path
from urllib.parse import quote

from basketry.addresses import DEFAULT_PORT, PASSWORD_VARIABLE
from basketry.cli.arguments import database_file, within
from basketry.cli.terminal import say
from basketry.cli.warm_up import warm_up
from basketry.errors import InvalidValue
from basketry.server.limits import Limits
from basketry.settings import Settings
lazy from basketry.server.auth.users import Users
lazy from basketry.server.listener import Address, Server
lazy from basketry.server.served_database import ServeOptions, require_apart

_EXAMPLE = """\
example:
  basketry serve --sample
  psql postgresql://admin@127.0.0.1:5433/memory
"""
_FIRST_USER = "admin"
_ISO_MOMENT = "%Y-%m-%dT%H:%M:%S%z"


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="basketry serve",
        description="Serve a database over PostgreSQL's protocol. With no user yet, this makes "
        f"{_FIRST_USER}, with the password in {PASSWORD_VARIABLE} or a random one.",
        epilog=_EXAMPLE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "database",
        metavar="DB",
        nargs="?",
        type=database_file,
        help="a DuckDB file (default: in memory)",
    )
    where.add_argument("--sample", action="store_true", help="serve the synthetic sample shop")
    add = parser.add_argument
    add("--host", default="127.0.0.1", help="any but loopback needs TLS (default: 127.0.0.1)")
    add(
        "--port",
        type=within(int, 0, 65535),
        default=DEFAULT_PORT,
        help="0: any free one (%(default)s)",
    )
    add("--tls-cert", type=Path, metavar="FILE", help="the server's certificate, as PEM")
    add("--tls-key", type=Path, metavar="FILE", help="its key, unless the same file holds it")
    add("--files", type=Path, metavar="FOLDER", help="clients may read its files; writers, write")
    add("--memory", metavar="SIZE", help="for SQL; mining gets half as much again (half the RAM)")
    add("--cache", metavar="SIZE", help="to reuse baskets and results; 0: none (half of mining's)")
    add("--cluster", metavar="ADDRESS", help="a Dask scheduler, to mine on its workers")
    add("--read-only", action="store_true", help="change nothing, and let others read the file too")
    duration = partial(add, type=within(float, 0, 10**8), metavar="SECONDS")
    duration(
        "--statement-timeout",
        default=Limits.statement_seconds,
        help="for readers and guests; 0: none (%(default)s)",
    )
    duration(
        "--idle-timeout",
        default=Limits.idle_transaction_seconds,
        help="within a transaction; 0: none (%(default)s)",
    )
    duration("--log-slow", default=Limits.slow_seconds, help="log longer statements (%(default)s)")
    add = partial(add, type=within(int, 1, 2**62), metavar="N")
    most = Settings().mine_max_results
    add("--max-results", default=most, help=f"highest mine_max_results ({most:,})")
    add("--max-connections", default=Limits.connections, help="default: %(default)s")
    return parser


def run(arguments: argparse.Namespace) -> None:
    if arguments.tls_key and not arguments.tls_cert:
        raise InvalidValue("--tls-key needs --tls-cert.")
    if arguments.files:
        require_apart(arguments.files, arguments.database, arguments.tls_key or arguments.tls_cert)
    if arguments.read_only and not (arguments.database and arguments.database.exists()):
        raise InvalidValue("--read-only needs a database file that exists.")
    if arguments.database and not arguments.database.exists():
        say(f"Notice: There is no {arguments.database} yet, so it starts empty.")
    users = Users(arguments.database)
    names = list(users.all())
    # The dialect's rules recurse through a tree as deep as DuckDB lets an expression be.
    sys.setrecursionlimit(20_000)
    server = Server(
        Address(arguments.host, arguments.port, arguments.tls_cert, arguments.tls_key),
        ServeOptions(
            arguments.database,
            arguments.sample,
            arguments.files,
            arguments.memory,
            arguments.max_results,
            arguments.cluster,
            arguments.cache,
            arguments.read_only,
        ),
        users,
        Limits(
            connections=arguments.max_connections,
            statement_seconds=arguments.statement_timeout,
            slow_seconds=arguments.log_slow,
            idle_transaction_seconds=arguments.idle_timeout,
        ),
    )
    if not names:
        given = os.environ.get(PASSWORD_VARIABLE)
        users.add(_FIRST_USER, "writer", password := given or secrets.token_urlsafe(18))
        shown = f"password (shown only now): {password}"
        if given:
            shown = f"the password in {PASSWORD_VARIABLE}"
        print(f"Made the user {_FIRST_USER}, with {shown}")
    for name in ("SIGTERM", "SIGINT", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), partial(_on_signal, server))
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt=_ISO_MOMENT)
    logging.getLogger("basketry").setLevel(logging.INFO)
    gc.freeze()
    gc.set_threshold(20_000)
    sys.setswitchinterval(0.0005)  # a small query takes the interpreter's lock some twenty times
    host = f"[{arguments.host}]" if ":" in arguments.host else arguments.host
    user = quote(_FIRST_USER if _FIRST_USER in names or not names else names[0], safe="")
    print(
        f"Serving postgresql://{user}@{host}:{server.port}/{quote(server.served.name)}", flush=True
    )
    threading.Thread(target=warm_up, daemon=True).start()
    server.run()
    os._exit(0)  # without waiting for kernels that are still being compiled


def _on_signal(server: Server, number: int, _: object) -> None:
    """SIGHUP asks a service to read its settings again. The users, it follows anyway."""
    server.note_signal(name := signal.Signals(number).name)
    if name != "SIGHUP":
        server.stop()
