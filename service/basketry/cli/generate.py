"""`basketry generate`: fills a table with synthetic baskets."""

import argparse

lazy import pyarrow as pa

from basketry.cli.arguments import DATABASE_HELP, open_database, within
from basketry.cli.terminal import say
from basketry.sqltext import quote_name
lazy from basketry.synthetic import SCHEMA, Independent, Quest, generate

_EXAMPLE = "example: basketry generate shop.duckdb --table baskets --baskets 100000 --items 1000"


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="basketry generate",
        description="Make a table (basket_id, items) of synthetic baskets. A seed fixes them.",
        epilog=_EXAMPLE,
    )
    add = parser.add_argument
    add("database", metavar="DB", help=DATABASE_HELP)
    add("--table", required=True, metavar="NAME")
    add("--baskets", required=True, type=within(int, 1, 10**12), metavar="N")
    add(
        "--items",
        required=True,
        type=within(int, 1, 2**31 - 1),
        metavar="N",
        help="different items",
    )
    add("--seed", type=within(int, 0, 2**64), default=0, metavar="N")
    add("--replace", action="store_true", help="replace the table if it exists")
    add("--basket-size", type=within(float, 1, 10**5), default=10, metavar="X", help="mean (10)")
    add("--patterns", type=within(int, 1, 10**6), default=2000, metavar="N", help="planted (2000)")
    add("--pattern-size", type=within(float, 1, 100), default=4, metavar="X", help="mean (4)")
    add(
        "--density",
        type=within(float, 0, 1),
        metavar="P",
        help="instead of the three above: put each item in each basket with this probability",
    )
    return parser


def run(arguments: argparse.Namespace) -> None:
    model: Independent | Quest
    if arguments.density is None:
        model = Quest(
            arguments.items, arguments.basket_size, arguments.patterns, arguments.pattern_size
        )
    else:
        model = Independent(arguments.items, arguments.density)
    batches = generate(model, arguments.baskets, arguments.seed)
    create = "CREATE OR REPLACE" if arguments.replace else "CREATE"
    with open_database(arguments.database) as connection:
        connection.register("generated baskets", pa.RecordBatchReader.from_batches(SCHEMA, batches))
        connection.sql(
            f'{create} TABLE {quote_name(arguments.table)} AS FROM temp."generated baskets"'
        )
    say(f"Made {quote_name(arguments.table)} with {arguments.baskets:,} baskets.")
