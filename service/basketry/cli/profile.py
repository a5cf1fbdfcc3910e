"""`.profile`: what the baskets of a table are like, and a floor to start from."""

import math
from decimal import Decimal

from basketry.connection import Connection

_COMMONEST = 10
_FIRST_RESULT_ROWS = 200


def profile(connection: Connection, table: str, item: str, keys: list[str]) -> str:
    """The names are SQL, as the user typed them."""
    subject = f"{item} PER {', '.join(keys)}" if keys else item
    mine = f"MINE ITEMSETS OF {subject} FROM {table} HAVING"
    singles = connection.sql(
        "SELECT itemset[1]::VARCHAR, frequency, support, count(*) OVER () "
        f"FROM ({mine} frequency >= 1 AND size = 1) "
        f"ORDER BY frequency DESC, 1 LIMIT {_COMMONEST}"
    ).fetchall()
    if not singles:
        return f"{table} has no items."
    baskets, mean, (median, most_of, largest) = connection.sql(
        "SELECT count(*), avg(size), quantile_disc(size, [0.5, 0.9, 1]) "
        f"FROM ({_sizes(connection, table, item, keys)})"
    ).fetchall()[0]
    lines = [
        f"{baskets:,} baskets of {singles[0][3]:,} different items",
        f"Items in a basket: {mean:.1f} on average; "
        f"median {median:,}, 90% up to {most_of:,}, largest {largest:,}",
        "The commonest items:",
        *(
            f"  {support:6.1%} {count:>{len(f'{baskets:,}')},}  {name}"
            for name, count, support, _ in singles
        ),
    ]
    top = connection.sql(
        f"SELECT min(frequency) FROM ({mine} size >= 2 "
        f"ORDER BY support DESC LIMIT {_FIRST_RESULT_ROWS})"
    )
    if (count := top.fetchall()[0][0]) is None:
        return "\n".join([*lines, "No basket has two items."])
    floor = f"frequency >= {max(count, 2)}"
    if count >= 10:
        floor = f"support >= {_rounded_down(100 * count / baskets)}%"
    lines.append("A floor to start from, for a few hundred sets of two or more items:")
    return "\n".join([*lines, f"  {mine} {floor} AND size >= 2;"])


def _sizes(connection: Connection, table: str, item: str, keys: list[str]) -> str:
    if not keys:
        return f"SELECT coalesce(list_unique({item}), 0) AS size FROM {table}"
    is_list = connection.sql(f"SELECT {item} FROM {table} LIMIT 0").types[0].endswith("]")
    size = f"list_unique(flatten(list({item})))" if is_list else f"count(DISTINCT {item})"
    known = " AND ".join(f"{key} IS NOT NULL" for key in keys)
    return f"SELECT {size} AS size FROM {table} WHERE {known} GROUP BY {', '.join(keys)}"


def _rounded_down(percent: float) -> str:
    """To two digits."""
    exponent = math.floor(math.log10(percent)) - 1
    return f"{Decimal(math.floor(percent / 10**exponent)).scaleb(exponent).normalize():f}"
