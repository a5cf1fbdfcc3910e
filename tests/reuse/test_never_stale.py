"""A random walk through every kind of change, in two worlds: one with the cache and one without."""

import os
import random
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass

import pandas as pd
import psycopg
import pytest

import basketry
from basketry.runtime.cache import Cache
from basketry.server.served_database import ServeOptions
from tests.support.serving import serving_here

STEPS = int(os.environ.get("EXAMPLES", "100"))
CONNECTIONS = 3
LINES = "SELECT range // 3 AS k, chr(97 + (hash(range, {n}) % 4)::INT) AS item, range % 5 AS v FROM range(30)"
SCHEMA = f"""
    CREATE TABLE t AS {LINES.format(n=0)};
    CREATE SCHEMA other; CREATE TABLE other.t AS {LINES.format(n=1)};
    CREATE TABLE wanted AS SELECT 'a' AS name;
    CREATE TABLE log (k BIGINT);
    CREATE TRIGGER copied AFTER INSERT ON log FOR EACH STATEMENT INSERT INTO main.t VALUES (0, 'z', 1), (1, 'z', 1), (-(SELECT count(*) FROM main.t), 'a', 2);
    CREATE TABLE moments AS SELECT *, TIMESTAMPTZ '2026-01-01 00:00Z' + INTERVAL (k * 5) HOUR AS seen FROM t;
    CREATE TABLE derived (k BIGINT, v BIGINT, item AS (v + coalesce(getvariable('x'), 0)));
    INSERT INTO derived SELECT k, v FROM t;
    CREATE MACRO keeps(v) AS v < 4;
    CREATE VIEW part AS FROM t WHERE v < 4;
    CREATE VIEW live AS MINE ITEMSETS OF item PER k FROM t GROUP BY k % 2 AS g HAVING frequency >= 2"""


def mine(source="t", rest="", having="frequency >= 2", target="ITEMSETS", items="item"):
    return f"MINE {target} OF {items} PER k FROM {source} {rest} HAVING {having}"


OF_T = [
    mine(),
    mine(having="frequency >= 3"),
    mine(having="frequency >= 2 AND 'a' IN itemset"),
    mine(target="CLOSED ITEMSETS"),
    mine(target="RULES"),
    mine(having="size >= 2") + " ORDER BY support DESC LIMIT 3",
    mine(rest="WHERE v < 3"),
    mine(rest="GROUP BY k % 2 AS g"),
    mine("part"),
    "SELECT * FROM live WHERE g = 1",
]
OF_WANTED = [
    mine(having="frequency >= 2 AND list_contains(itemset, (SELECT min(name) FROM wanted))"),
    mine(rest="WHERE item <> (SELECT min(name) FROM wanted)"),
]
OF_ZONE = [mine("moments", "WHERE hour(seen) < 12")]
OF_MACRO = [mine(rest="WHERE keeps(v)")]
OF_FILES = [mine("'{folder}/0.csv'"), mine("read_csv('{folder}/*.csv')")]
OF_VARIABLE = [
    mine(rest="WHERE v <> coalesce(getvariable('x'), 0)"),
    mine("derived"),
    "SELECT * FROM live WHERE g = getvariable('x') % 2",
]
ROW = "({n} % 12, chr(97 + {n} % 5), {n} % 5)"

# Each change, with the queries that it may affect.
CHANGES = {
    f"INSERT INTO t VALUES {ROW}, (100 + {{n}}, 'a', 1)": OF_T,
    "UPDATE t SET item = chr(97 + (hash(k, v, {n}) % 4)::INT)": OF_T,
    "DELETE FROM t WHERE k = {n} % 10": OF_T,
    f"TRUNCATE t; INSERT INTO t {LINES}": OF_T,
    f"CREATE OR REPLACE TEMP TABLE t AS {LINES}": OF_T,
    "DROP TABLE IF EXISTS temp.t": OF_T,
    "MERGE INTO t USING (SELECT {n} + 200 AS id) ON k = id WHEN NOT MATCHED THEN INSERT VALUES (id, 'b', 1)": OF_T,
    "WITH added AS (INSERT INTO t VALUES (300 + {n}, 'c', 1) RETURNING k) SELECT count(*) FROM added": OF_T,
    "WITH added AS (INSERT INTO t VALUES (400 + {n}, 'c', 1) RETURNING k) INSERT INTO wanted SELECT 'y' FROM added": OF_T,
    "INSERT INTO log VALUES ({n})": OF_T,
    "PREPARE p{n} AS INSERT INTO t VALUES (500 + {n}, 'd', 1); " + mine() + "; EXECUTE p{n}": OF_T,
    "COPY t FROM '{folder}/0.csv'": OF_T,
    "ALTER TABLE other.t ALTER item TYPE VARCHAR USING item || 'x'": [mine("other.t")],
    "ALTER TABLE other.t RENAME TO old{n}; ALTER TABLE other.old{n} RENAME item TO was; "
    f"CREATE TABLE other.new AS {LINES}; ALTER TABLE other.new RENAME TO t": [mine("other.t")],
    "CREATE OR REPLACE VIEW part AS FROM main.t WHERE v <> {n} % 5": [mine("part")],
    "CREATE OR REPLACE MACRO keeps(v) AS v <> {n} % 5": OF_MACRO,
    "CREATE OR REPLACE TEMP MACRO keeps(v) AS v <> {n} % 5": OF_MACRO,
    "UPDATE wanted SET name = chr(97 + {n} % 4)": OF_WANTED,
    "SET search_path = 'other,main'": OF_T,
    "RESET search_path": OF_T,
    "SET SESSION TimeZone = 'Asia/Tokyo'": OF_ZONE,
    "SET SESSION TimeZone = 'America/Lima'": OF_ZONE,
    "SET GLOBAL integer_division = {n} % 2 = 0": [mine(rest="WHERE v / 2 = 1")],
    "SET VARIABLE x = 1 + {n} % 4": OF_VARIABLE,
    "SET mine_max_results = 2; " + mine(): OF_T,
    "CHECKPOINT": OF_T,
    "BEGIN": [],
    "BEGIN; " + mine(): [],
    "COMMIT": OF_T,
    "ROLLBACK": OF_T,
    "same file": OF_FILES,
    "new file": OF_FILES,
    "write within another's transaction": OF_T,
    "temporary table everywhere": OF_T,
    "frame": [mine("frame")],
    "load": [mine("other.t")],
    "parameter": [],
}
CONTROL = ["BEGIN; " + mine(), "COMMIT", "COMMIT", "ROLLBACK"]


@dataclass
class World:
    connections: list
    frame: pd.DataFrame

    def run(self, number, sql, params=None):
        """Its rows and notices, or else the kind of its error."""
        connection, notices = self.connections[number], []
        try:
            if isinstance(connection, basketry.Connection):
                result = connection.sql(sql, params)
                return sorted(map(repr, result.fetchall())), result.notices
            connection.add_notice_handler(
                listen := lambda each: notices.append(each.message_primary)
            )
            cursor = connection.execute(sql.replace("%", "%%").replace("?", "%s"), params or ())
            connection.remove_notice_handler(listen)
            return sorted(map(repr, cursor.fetchall() if cursor.description else [])), notices
        except (basketry.Error, psycopg.Error) as error:
            return error.sqlstate


def open_world(folder, name, is_served, cleanup):
    path, size = folder / name / "shop.duckdb", "0" if name == "fresh" else None
    path.parent.mkdir()
    connections = [cleanup.enter_context(basketry.connect(path)) for _ in range(CONNECTIONS)]
    connections[0].sql(SCHEMA)
    frame = connections[0].sql("SELECT k, v AS item FROM t").df()
    for connection in connections:
        connection.register("frame", frame)
        connection.sql(f"SET mine_cache = '{size or '1GB'}'")
    if is_served:
        options = ServeOptions(path, folder=folder / "files", cache=size)
        served = cleanup.enter_context(serving_here(options=options))
        clients = [served.connect(prepare_threshold=None) for _ in range(CONNECTIONS)]
        connections[1:] = map(cleanup.enter_context, clients[1:])
        clients[0].close()
    return World(connections, frame)


def write_file(path, number):
    """Of the same size and with the same time of modification as the one that it replaces."""
    rows = (
        f"{at // 3},{'abcd'[random.Random(number * 99 + at).randrange(4)]},1" for at in range(30)
    )
    path.write_text("\n".join(["k,item,v", *rows]))
    os.utime(path, ns=(10**18 + 1, 10**18 + 1))
    time.sleep(0.06)  # until then it is too new to be trusted


@pytest.mark.parametrize("is_served", [False, True], ids=["connections", "server"])
def test_each_answer_equals_a_fresh_one(tmp_path, monkeypatch, is_served):
    chance, folder, seen, get = random.Random(1), tmp_path / "files", Counter(), Cache.get
    folder.mkdir()
    write_file(folder / "0.csv", 0)

    def counted(cache, key):
        seen[type(kept := get(cache, key)).__name__] += 1
        return kept

    monkeypatch.setattr(Cache, "get", counted)
    with ExitStack() as cleanup:
        worlds = [open_world(tmp_path, each, is_served, cleanup) for each in ("kept", "fresh")]

        def both(number, sql, n=0, params=None):
            for statement in sql.format(n=n, folder=folder).split("; "):
                kept, fresh = (world.run(number, statement, params) for world in worlds)
                assert kept == fresh, f"step {n} on connection {number}: {statement}"
                seen["failed" if isinstance(kept, str) else "answered"] += 1
            if isinstance(kept, str):
                for world in worlds:
                    world.run(number, "ROLLBACK")

        changes = []
        for n in range(1, STEPS):
            changes = changes or chance.sample([*CHANGES, *CONTROL], len(CHANGES) + len(CONTROL))
            change, number = changes.pop(), chance.randrange(CONNECTIONS)
            affected = CHANGES[change] and [
                CHANGES[change][0],
                chance.choice(CHANGES[change][1:] or CHANGES[change]),
            ]
            asked = [(each, sql) for sql in dict.fromkeys(affected) for each in range(CONNECTIONS)]
            for each in chance.sample(asked, len(asked) * 5 // 6):
                both(*each, n)
            if change.endswith("file"):
                write_file(folder / f"{n if change == 'new file' else 0}.csv", n)
            elif change == "write within another's transaction":
                for world in worlds:
                    world.run(number, "ROLLBACK")
                    world.run(number - 1, "ROLLBACK")
                both(number, f"{mine('shop.t')}; BEGIN; {mine('shop.t')}", n)
                both(number - 1, f"INSERT INTO shop.t VALUES {ROW}, (700 + {{n}}, 'a', 1)", n)
                both(number, f"{mine('shop.t')}; COMMIT", n)
            elif change == "temporary table everywhere":
                for each in range(CONNECTIONS):
                    both(each, "ROLLBACK")
                    both(each, "RESET search_path; SET SESSION TimeZone = 'UTC'")
                    both(each, f"CREATE OR REPLACE TEMP TABLE t AS {LINES}", n + each)
            elif change == "frame":
                for world in worlds:
                    world.frame["item"].array[n % 30] += 7
            elif change == "load":
                rows = pd.DataFrame({"k": [600 + n] * 2, "item": ["a", "b"], "v": [1, 1]})
                for world in worlds:
                    world.run(0, "ROLLBACK")
                    world.connections[0].load(rows, "other.t", append=True)
            elif change == "parameter":
                for value in (1, 2, "2", 2.5):
                    both(number, mine(rest="WHERE v < ?"), n, [value])
                    both(number, "SELECT * FROM live WHERE g + 1 = ?", n, [value])
            else:
                both(number, change, n)
            for each in chance.sample(asked, len(asked)):
                both(*each, n)
            if "mine_max_results" in change:
                both(number, "RESET mine_max_results", n)
    assert seen["answered"] > 5 * seen["failed"] > 0
    assert min(seen[kind] for kind in ("Mined", "Scanned", "CodedColumn", "dict")) > STEPS // 20
