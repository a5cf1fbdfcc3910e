"""`basketry load`: puts files, or rows of another database, into a table."""

import argparse
from typing import Any

import basketry
from basketry.addresses import is_server
from basketry.cli.arguments import DATABASE_HELP, open_database
from basketry.cli.progress_bar import progress_bar
from basketry.cli.terminal import printable, say
from basketry.loading.options import DATE_ORDERS, FORMATS, LAYOUTS

_EXAMPLES = """\
examples:
  basketry load shop.duckdb 'orders/*.csv.gz' --table sales
  basketry load shop.duckdb postgresql://me@localhost/shop --source-table order_lines
"""


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="basketry load",
        description="Load order lines, a wide table, a basket a line, or a one-hot table.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("database", metavar="DB", help=DATABASE_HELP)
    add_load_arguments(parser)
    return parser


def add_load_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "sources",
        metavar="SOURCE",
        nargs="+",
        help="a file, a pattern, - for standard input, or a SQLAlchemy URL",
    )
    add("--table", metavar="NAME", help="default: after the source")
    add("--layout", choices=LAYOUTS, help="default: recognised, if it is clear")
    add("--append", action="store_true", help="add to an existing table")
    add("--replace", action="store_true", help="replace an existing table")
    add = parser.add_argument_group("what a file can leave open").add_argument
    add("--format", choices=FORMATS, help="default: by its name or first bytes")
    add("--encoding", metavar="NAME", help="default: UTF-8, UTF-16 or Windows-1252")
    add("--delimiter", metavar="CHAR", help="default: a comma, semicolon, tab or bar")
    add("--decimal", choices=".,", metavar="MARK", help="the decimal mark: . or ,")
    add("--date-order", choices=DATE_ORDERS, help="for dates such as 01/02/2026")
    add("--skip", type=int, metavar="N", help="lines above the header or the data")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row has names")
    add("--subheader", action=argparse.BooleanOptionalAction, help="whether the next row has units")
    add("--sheet", metavar="NAME", help="of a spreadsheet")
    add("--id-column", metavar="COLUMN", help="a name, number or none: not an item, and left out")
    add(
        "--split",
        action="append",
        default=[],
        metavar="COLUMN",
        help="make lists of a,b or ['a', 'b']",
    )
    add("--split-on", default=",", metavar="TEXT", help="default: a comma")
    add = parser.add_argument_group("another database").add_argument
    add("--source-table", metavar="NAME", help="default: the same as --table")
    add("--query", metavar="SQL", help="in that database's dialect")


def run(arguments: argparse.Namespace) -> None:
    options = vars(arguments)
    with open_database(name := options.pop("database")) as connection:
        if not is_server(name):
            # DuckDB keeps what it writes in memory until it nears its limit.
            connection.sql("SET memory_limit = '512MB'")
        load_and_report(connection, options)


def load_and_report(connection: basketry.Connection, options: dict[str, Any]) -> None:
    with progress_bar(connection):
        summary = connection.load(**options)
    for notice in summary.notices:
        say(f"Notice: {notice}")
    print(printable(str(summary)), flush=True)
