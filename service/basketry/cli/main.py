"""Reads the command line, runs the SQL, and turns errors into messages."""

import argparse
import gc
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import NoReturn

import basketry
from basketry.cli.terminal import say
from basketry.errors import Error

_EXAMPLE = """\
other commands, each with its own --help:
  basketry load         load files or another database's rows
  basketry generate     make a table of synthetic baskets

example:
  basketry --sample -c "MINE ITEMSETS OF product PER order_id FROM sales
                        HAVING support >= 2% AND size >= 2 ORDER BY support DESC"
"""
_COMMANDS = ("generate", "load")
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
        os.dup2(
            os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno()
        )  # or Python's last flush fails
        status = _BROKEN_PIPE if isinstance(error, BrokenPipeError) else 1
        if status == 1:
            say(f"Error: Cannot write the result: {error.strerror}.")
    gc.freeze()
    sys.exit(status)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="basketry",
        description="Mine frequent itemsets with SQL. Without -c or -f, the SQL is read from "
        "standard input.",
        epilog=_EXAMPLE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "database", metavar="DB", nargs="?", help="a DuckDB file (default: in memory)"
    )
    where.add_argument("--sample", action="store_true", help="open the synthetic sample shop")
    what = parser.add_mutually_exclusive_group()
    what.add_argument("-c", dest="command", metavar="SQL", help="run this SQL")
    what.add_argument("-f", dest="file", metavar="FILE", type=Path, help="run this script")
    parser.add_argument(
        "--format",
        choices=["table", "csv", "json", "markdown"],
        default="table",
        help="how to print results (default: table)",
    )
    parser.add_argument("--version", action="version", version=f"basketry {basketry.__version__}")
    return parser


def _run(arguments: argparse.Namespace) -> None:
    from basketry.cli.formats import write_result  # --help needs no DuckDB

    script = arguments.command if arguments.command is not None else _read_script(arguments.file)
    with basketry.connect(arguments.database, sample=arguments.sample) as connection:
        for result in connection.stream(script):
            for notice in result.notices:
                say(f"Notice: {notice}")
            if result.columns:
                write_result(result, arguments.format, sys.stdout.buffer)


def _read_script(file: Path | None) -> str:
    if file is None and sys.stdin.isatty():
        say("Type SQL, then press Ctrl-D to run it. See basketry --help.")
    name = file or "standard input"
    try:
        return (file.read_bytes() if file else sys.stdin.buffer.read()).decode("utf-8-sig")
    except OSError as error:
        raise Error(f"Cannot read {name}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Error(f"Line {line} of {name} is not UTF-8 text.", hint="Save it as UTF-8.") from None
