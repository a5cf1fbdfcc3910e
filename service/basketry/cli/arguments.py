"""What several commands read from their command lines."""

import argparse
import getpass
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import basketry
from basketry.addresses import is_server
lazy from basketry.connection import Connection

DATABASE_HELP = "a DuckDB file, or the postgresql:// URL of basketry serve"


def within(kind: Callable[[str], float], low: float, high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= kind(text) <= high:
            raise argparse.ArgumentTypeError(f"must be from {low:,} to {high:,}")
        return kind(text)

    return number


def database_file(text: str) -> Path:
    if is_server(text) or Path(text).is_dir():
        raise argparse.ArgumentTypeError("must be the database's file")
    return Path(text).expanduser()


def open_database(name: str | None, sample: bool = False, read_only: bool = False) -> Connection:
    return asking_for_password(partial(basketry.connect, name, sample=sample, read_only=read_only))


def asking_for_password[Outcome](connect: Callable[..., Outcome]) -> Outcome:
    """Asks for a server's password, if none is known and there is someone to ask."""
    try:
        return connect()
    except basketry.Error as error:
        if error.sqlstate != "28P02" or not sys.stderr.isatty():
            raise
    try:
        return connect(password=getpass.getpass())
    except EOFError:
        raise KeyboardInterrupt from None
