"""Runs a statement on a real PostgreSQL and through the server, and says how the answers differ."""

import math
from decimal import Decimal

import numpy as np
import psycopg
from psycopg.adapt import Loader
from psycopg.types.string import TextLoader

from basketry import connect

REFUSED = "refused"


class RealLoader(Loader):
    """Two texts may stand for one real, as 9e9 and 8.999999e9 do."""

    def load(self, data):
        return float(np.float32(bytes(data).decode()))


def connected(url):
    connection = psycopg.connect(url, autocommit=True, prepare_threshold=None)
    connection.adapters.register_loader("interval", TextLoader)  # Python's has no months
    connection.adapters.register_loader("float4", RealLoader)
    connection.execute("SET TIME ZONE 'UTC'")
    return connection


def copy_the_shop(real):
    with connect(sample=True) as shop:
        sales = shop.sql("SELECT order_id, ordered_at, product, category, price FROM sales")
        real.execute(
            "CREATE TEMP TABLE sales (order_id int, ordered_at timestamp, product text, category text, price numeric(6, 2))"
        )
        with real.cursor().copy("COPY sales FROM STDIN") as copy:
            for row in sales.fetchall():
                copy.write_row(row)


def answer(connection, sql):
    """The rows of the last result, or the error."""
    try:
        cursor = connection.execute(sql)
        while cursor.nextset():
            pass
        return cursor.fetchall() if cursor.description else []
    except psycopg.Error as error:
        return error


def difference(expected, found):
    """None if they agree, REFUSED, or else both answers."""
    if isinstance(found, psycopg.Error):
        if isinstance(expected, psycopg.Error):
            return None
        if found.sqlstate == "0A000":
            return REFUSED
    elif not isinstance(expected, psycopg.Error) and agree(expected, found):
        return None
    if isinstance(expected, list) and isinstance(found, list) and len(expected) == len(found):
        return next(pair for pair in zip(expected, found, strict=True) if not agree(*pair))
    return expected, found


def agree(expected, found):
    """In type, and in 12 digits."""
    if type(expected) is not type(found):
        return False
    if isinstance(expected, list | tuple):
        return len(expected) == len(found) and all(map(agree, expected, found, strict=True))
    if isinstance(expected, float | Decimal):
        both_nan = expected != expected and found != found
        if isinstance(found, Decimal) and found.as_tuple().exponent == -20:
            # PostgreSQL rounds a large standard deviation to fewer digits than 12.
            _, digits, exponent = expected.as_tuple()
            if len(digits) >= 10 and abs(expected - found) <= Decimal(1).scaleb(exponent):
                return True
        return both_nan or math.isclose(expected, found, rel_tol=1e-12, abs_tol=1e-15)
    return expected == found
