"""Reads the command line, runs the SQL, and turns errors into messages."""

import argparse
import gc
import os
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

import basketry
from basketry.addresses import is_server
from basketry.cli.arguments import DATABASE_HELP, open_database
from basketry.cli.scripts import FORMATS, read_script
from basketry.cli.terminal import say
from basketry.errors import Error
lazy from basketry.cli.console import Console  # --help and the first prompt need no DuckDB
lazy from basketry.cli.dot_commands import Quit, run_command
lazy from basketry.cli.export import format_of
lazy from basketry.cli.shell import Shell

_EXAMPLE = """\
other commands, each with its own --help:
  basketry load         load files or another database's rows
  basketry generate     make a table of synthetic baskets
  basketry serve        let BI tools connect, as if to PostgreSQL
  basketry user         add, remove or list the server's users
  basketry backup       copy a database, also while it is served

example:
  basketry --sample -c "MINE ITEMSETS OF product PER order_id FROM sales
                        HAVING support >= 2% AND size >= 2 ORDER BY support DESC"
"""
_COMMANDS = ("backup", "generate", "load", "serve", "user")
_INTERRUPTED, _BROKEN_PIPE = 130, 141  # as a shell reports those signals


def main() -> NoReturn:
    # Imports make many objects that live forever. Looking through them is a fifth of a short run.
    gc.set_threshold(200_000)
    words = sys.argv[1:]
    if words and words[0] in _COMMANDS:
        command = import_module(f"basketry.cli.{words.pop(0)}")
        run, arguments = command.run, command.parser().parse_args(words)
    else:
        run, arguments = _run, _parser().parse_args(words)
    status = 0
    try:
        run(arguments)
    except Error as error:
        say(f"Error: {error}")
        status = 1
    except KeyboardInterrupt:
        say("Interrupted.")
        status = _INTERRUPTED
    except OSError as error:
        # Otherwise Python's last flush would fail too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = _BROKEN_PIPE if isinstance(error, BrokenPipeError) else 1
        if status == 1:
            say(f"Error: Cannot write the result: {error.strerror}.")
    gc.freeze()
    sys.exit(status)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="basketry",
        description="Mine itemsets and rules with SQL. Without -c, -f or a piped script, "
        "this opens the shell.",
        epilog=_EXAMPLE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "database", metavar="DB", nargs="?", help=f"{DATABASE_HELP} (default: in memory)"
    )
    where.add_argument("--sample", action="store_true", help="open the synthetic sample shop")
    parser.add_argument(
        "--read-only", action="store_true", help="change nothing, and let others read the file too"
    )
    what = parser.add_mutually_exclusive_group()
    what.add_argument("-c", dest="command", metavar="SQL", help="run this SQL")
    what.add_argument("-f", dest="file", metavar="FILE", type=Path, help="run this script")
    parser.add_argument(
        "--format", choices=FORMATS, default="table", help="how to print results (default: table)"
    )
    parser.add_argument(
        "-o",
        dest="output",
        metavar="FILE",
        type=Path,
        help="write the last result: .csv, .json, .md, .txt, .parquet, .xlsx",
    )
    parser.add_argument("--version", action="version", version=f"basketry {basketry.__version__}")
    return parser


def _run(arguments: argparse.Namespace) -> None:
    def open_console() -> Console:
        connection = open_database(arguments.database, arguments.sample, arguments.read_only)
        return Console(connection, run_command, arguments.format)

    has_script = arguments.command is not None or arguments.file or not sys.stdin.isatty()
    if not has_script and not arguments.output:
        # A server may ask for a password, so it is opened before the prompt.
        console = open_console() if is_server(arguments.database) else None
        Shell(lambda: console or open_console()).run()
        sys.stdout.flush()
        os._exit(0)  # without waiting for kernels that are still being compiled
    if not has_script:
        raise Error(
            "-o needs a script, by -c, -f or a pipe.", hint="In the shell, use .output FILE."
        )
    if arguments.output:
        format_of(arguments.output)
    script = arguments.command if arguments.command is not None else read_script(arguments.file)
    console = open_console()
    console.holds_last = arguments.output is not None
    try:
        with console.connection, suppress(Quit):
            console.run(script)
    except Error:
        console.release()
        raise
    if path := console.output or (console.held is None and arguments.output):
        raise Error(f"The script gave no result to write to {path}.")
    if console.held is not None:
        console.save(console.held, arguments.output)
