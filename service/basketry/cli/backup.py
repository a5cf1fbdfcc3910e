"""`basketry backup`: a consistent copy of a database, also while it is served."""

import argparse
from functools import partial
from pathlib import Path

from basketry.cli.arguments import DATABASE_HELP, asking_for_password
from basketry.cli.terminal import say
lazy from basketry.backup import back_up
lazy from basketry.settings import spell_bytes


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="basketry backup",
        description="Copy a database to a DuckDB file, with its views, grants and record of loads. "
        "A server goes on serving meanwhile. Its users are in DB.users: copy that file too.",
        epilog="example: basketry backup postgresql://admin@127.0.0.1:5433/shop monday.duckdb",
    )
    parser.add_argument("source", metavar="SOURCE", help=f"{DATABASE_HELP}, for a writer")
    parser.add_argument("target", metavar="FILE", type=Path, help="the copy, on this machine")
    parser.add_argument("--replace", action="store_true", help="replace an earlier backup")
    return parser


def run(arguments: argparse.Namespace) -> None:
    target = arguments.target.expanduser()
    asking_for_password(partial(back_up, arguments.source, target, arguments.replace))
    say(f"Wrote {target} ({spell_bytes(target.stat().st_size)}).")
