"""`basketry load`: puts files, or rows of another database, into a table."""

import argparse
from typing import Any

import basketry
from basketry.addresses import is_server
from basketry.cli.arguments import DATABASE_HELP, open_database
from basketry.cli.progress_bar import progress_bar
from basketry.cli.terminal import printable, say
from basketry.loading.options import DATE_ORDERS, FORMATS, LAYOUTS

_COLUMN_LISTS = {
    "--key": "the basket of order lines",
    "--keep": "not an item, but kept beside the items",
    "--text": "not turned into numbers or dates",
    "--fill-down": "carried down from an order's first line, or none",
    "--split": "made into lists, from a,b or ['a', 'b']",
}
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
    add("--schema", metavar="NAME", help="the table's; it is made if need be")
    add("--layout", choices=LAYOUTS, help="default: recognised, if it is clear")
    add("--append", action="store_true", help="add to a table the files that it lacks")
    add("--force", action="store_true", help="append also files that it has")
    add("--replace", action="store_true", help="replace an existing table")
    add = parser.add_argument_group("what a file can leave open").add_argument
    add("--format", choices=FORMATS, help="default: by its name or first bytes")
    add("--encoding", metavar="NAME", help="default: recognised")
    add("--delimiter", metavar="TEXT", help="default: recognised")
    add("--decimal", choices=".,", metavar="MARK", help="the decimal mark: . or ,")
    add("--date-order", choices=DATE_ORDERS, help="for dates such as 01/02/2026")
    add("--skip", type=int, metavar="N", help="lines above the header or the data")
    add("--footer", type=int, default=0, metavar="N", help="rows below the data")
    add("--keep-totals", action="store_true", help="load totals and final notes as data")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row has names")
    add("--subheader", action=argparse.BooleanOptionalAction, help="whether the next row has units")
    add("--sheet", metavar="NAME", help="of a spreadsheet; or the file in a zip archive")
    add(
        "--partitions",
        action=argparse.BooleanOptionalAction,
        help="columns from folders like store=7",
    )
    add = parser.add_argument_group("columns, by name or by number from 1").add_argument
    add("--item", metavar="COLUMN", help="the item of order lines")
    add("--id-column", metavar="COLUMN", help="not an item, and left out; or none")
    for option, meaning in _COLUMN_LISTS.items():
        add(option, action="append", default=[], metavar="COLUMN", help=f"{meaning}; repeatable")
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
