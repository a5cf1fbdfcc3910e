"""Times statements in whichever Basketry is on the path. It imports nothing else of this project.

It reads a database's path and lists of statements as JSON. Each list gets a new connection.
"""

import json
import sys
import time

import basketry


def timed(connection, statement: str) -> tuple[float, int]:
    """Its seconds, and a digest of its rows in any order."""
    start = time.perf_counter()
    rows = connection.sql(statement).arrow()
    seconds = time.perf_counter() - start
    if not rows.num_columns:
        return seconds, 0
    connection.register("answer", rows)
    return seconds, connection.sql("SELECT sum(hash(answer)) FROM answer").fetchall()[0][0]


def main() -> None:
    path, runs = json.load(sys.stdin)
    outcomes = []
    for statements in runs:
        with basketry.connect(path, read_only=True) as connection:
            connection.sql("SELECT max(COLUMNS(*)) FROM sales")  # so that no time is the disk's
            outcomes.append([timed(connection, each) for each in statements])
    json.dump(outcomes, sys.stdout, default=int)


if __name__ == "__main__":
    main()
