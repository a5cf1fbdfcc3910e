"""The shell's own commands."""

import argparse
import shlex
import sys
import tempfile
import webbrowser
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from basketry.cli.console import Console
from basketry.cli.export import format_of
from basketry.cli.help_text import MINE_HELP
from basketry.cli.load import add_load_arguments, load_and_report
from basketry.cli.profile import profile
from basketry.cli.scripts import FORMATS, read_script
from basketry.cli.terminal import printable, say
from basketry.db.marks import MARK, SCHEMA
from basketry.errors import Error, InvalidSyntax

_RELATIONS = f"""
    SELECT if(table_schema = current_schema() AND table_catalog IN (current_database(), 'temp'), '',
              if(table_catalog = current_database(), '', table_catalog || '.')
              || table_schema || '.')
           || table_name AS name,
           CASE WHEN sql LIKE '%''{MARK}%'
                THEN if(estimated_size IS NULL, 'live view', 'materialized view')
                WHEN table_type = 'VIEW' THEN 'view' ELSE 'table' END AS kind,
           estimated_size AS rows, table_name,
           CASE table_catalog WHEN 'temp' THEN 'temp' WHEN current_database() THEN table_schema END
               AS schema
    FROM information_schema.tables JOIN (
        SELECT database_name, schema_name, table_name AS name, sql, estimated_size
        FROM duckdb_tables()
        UNION ALL SELECT database_name, schema_name, view_name, sql, NULL FROM duckdb_views()
    ) AS made ON (database_name, schema_name, made.name) = (table_catalog, table_schema, table_name)
    WHERE table_schema NOT IN ('{SCHEMA}', 'pg_catalog', 'information_schema')"""


class Quit(Exception):
    """The user is done."""


@dataclass(frozen=True)
class Command:
    usage: str
    purpose: str
    run: Callable[..., None]
    counts: range  # of its arguments


def run_command(console: Console, line: str) -> None:
    name, _, rest = line.rstrip("; \t").replace("\t", " ").partition(" ")
    name = ".tables" if name == "\\d" and not rest else ALIASES.get(name, name.lower())
    if name not in COMMANDS:
        raise InvalidSyntax(f"There is no command {name}.", hint=".help lists them.")
    command = COMMANDS[name]
    keeps_quotes = name in (".schema", ".profile")  # they take SQL names
    words = shlex.shlex(rest, posix=not keeps_quotes)
    words.whitespace_split, words.commenters, words.escape = True, "", ""
    try:
        arguments = list(words)
    except ValueError:
        raise InvalidSyntax("A quote is never closed.") from None
    if len(arguments) not in command.counts:
        raise InvalidSyntax(f"Usage: {name} {command.usage}".strip())
    command.run(console, *arguments)


def _help(_: Console, topic: str = "") -> None:
    if topic.lower() == "mine":
        print(MINE_HELP)
        return
    for name, command in COMMANDS.items():
        print(f"{f'{name} {command.usage}':32}{command.purpose}")
    print("\nEnd SQL with ; and Enter. Tab completes, Ctrl-R searches the history, Ctrl-C cancels.")
    print("As in psql: \\d [TABLE], \\dt, \\dv, \\i FILE, \\q.")


def _tables(console: Console) -> None:
    query = f"SELECT name, kind, rows FROM ({_RELATIONS}) ORDER BY name"
    console.deliver(console.connection.sql(query))


def _schema(console: Console, *name: str) -> None:
    query = (
        'SELECT table_name AS "table", column_name AS "column", data_type AS type '
        "FROM information_schema.columns "
        f"WHERE table_schema NOT IN ('{SCHEMA}', 'pg_catalog') "
        "ORDER BY table_catalog, table_schema, table_name, ordinal_position"
    )
    if name:
        query = (
            f'SELECT column_name AS "column", column_type AS type FROM (DESCRIBE {"".join(name)})'
        )
    console.deliver(console.connection.sql(query))


def _views(console: Console) -> None:
    query = (
        "SELECT listed.name, listed.kind, refreshed_at::TIMESTAMP(0) AS refreshed, "
        "regexp_replace(definition, '\\s+', ' ', 'g') AS definition "
        f"FROM ({_RELATIONS}) AS listed LEFT JOIN mining_views() AS mining "
        "ON (mining.schema, mining.name) = (listed.schema, table_name) "
        "WHERE listed.kind <> 'table' ORDER BY 1"
    )
    console.deliver(console.connection.sql(query))


class _LoadParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InvalidSyntax(f"{message}.", hint=self.format_usage().strip())


def _load(console: Console, *arguments: str) -> None:
    parser = _LoadParser(prog=".load", add_help=False)
    add_load_arguments(parser)
    load_and_report(console.connection, vars(parser.parse_args(arguments)))


def _read(console: Console, name: str) -> None:
    path, outer = Path(name).expanduser(), console.reading
    if path.resolve() in outer:
        raise Error(f"{name} reads itself.")
    console.reading += (path.resolve(),)
    try:
        console.run(read_script(path))
    finally:
        console.reading = outer


def _mode(console: Console, mode: str = "") -> None:
    if mode and mode.lower() not in FORMATS:
        raise InvalidSyntax(f"There is no mode {mode}.", hint=f"Choose from {', '.join(FORMATS)}.")
    console.mode = mode.lower() or console.mode
    if not mode:
        print(console.mode)


def _output(console: Console, name: str = "") -> None:
    path = Path(name).expanduser() if name else None
    if path:
        format_of(path)
    console.output = path


def _timer(console: Console, state: str = "") -> None:
    if state.lower() not in ("", "on", "off"):
        raise InvalidSyntax("Usage: .timer on|off")
    console.shows_time = state.lower() == "on" if state else not console.shows_time


def _plot(console: Console, name: str = "") -> None:
    if console.last is None:
        raise Error("There is no result to plot yet.", hint="Run a MINE first.")
    if name and not name.lower().endswith((".html", ".htm")):
        raise InvalidSyntax("A plot is a web page, so its name must end in .html.")
    plot = console.last.plot()
    path = Path(name or Path(tempfile.mkdtemp(prefix="basketry-"), "plot.html")).expanduser()
    plot.save(path)
    say(f"Wrote {path}")
    if not name and sys.stdout.isatty():
        webbrowser.open(path.as_uri())


def _profile(console: Console, table: str, item: str, *keys: str) -> None:
    print(printable(profile(console.connection, table, item, [key.strip(",") for key in keys])))


def _quit(_: Console) -> None:
    raise Quit


COMMANDS = {
    ".help": Command("[mine]", "This list; or the syntax of MINE, with examples", _help, range(2)),
    ".tables": Command("", "List tables and views", _tables, range(1)),
    ".schema": Command("[TABLE]", "List columns and their types", _schema, range(4)),
    ".views": Command("", "List views, with their definitions", _views, range(1)),
    ".profile": Command(
        "TABLE ITEM [KEY ...]", "Describe baskets, and suggest a floor", _profile, range(2, 9)
    ),
    ".load": Command("SOURCE [OPTIONS]", "Load data, as basketry load does", _load, range(1000)),
    ".read": Command("FILE", "Run a script", _read, range(1, 2)),
    ".mode": Command("|".join(FORMATS), "Choose how results are printed", _mode, range(2)),
    ".output": Command("[FILE]", "Write the next result to a file", _output, range(2)),
    ".plot": Command("[FILE.html]", "Draw the last result", _plot, range(2)),
    ".timer": Command("on|off", "Show how long statements take", _timer, range(2)),
    ".quit": Command("", "Leave", _quit, range(1)),
}
ALIASES = {
    "\\d": ".schema",
    "\\dt": ".tables",
    "\\dv": ".views",
    "\\i": ".read",
    "\\q": ".quit",
    "\\?": ".help",
    ".exit": ".quit",
}
