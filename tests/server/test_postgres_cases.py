"""SQL means through the server what it means on a real PostgreSQL, or is refused.

`QUERIES=50000 .venv/bin/pytest tests/server/test_postgres_cases.py --timeout 0` is the long run.
"""

import os
from pathlib import Path

import psycopg
import pytest

import basketry
from tests.server.test_guests import make_shop
from tests.support.differences import REFUSED, answer, connected, copy_the_shop, difference
from tests.support.random_sql import TABLE, random_query
from tests.support.serving import serving, serving_here

CASES = Path(__file__).with_name("postgres_cases.sql").read_text("utf-8").splitlines()
REFUSALS = {
    "SELECT 5 # 3;",
    "SELECT (DATE '2026-01-01', DATE '2026-02-01') OVERLAPS (DATE '2026-01-15', DATE '2026-03-01');",
    "SELECT 5 BETWEEN SYMMETRIC 10 AND 1;",
    "SELECT 12.5::money;",
    "SELECT 'NaN'::float8 > 1e308, 'NaN'::numeric;",
    """SELECT "A", "a" FROM (SELECT 1 AS "A", 2 AS "a") x;""",
    """SELECT substring('Thomas' from '%#"o_a#"_' for '#');""",
    "INSERT INTO acc VALUES (9, 0.1234567890123, 1);",
    "INSERT INTO acc VALUES (10, 1e-30::float8, 1);",
    "SELECT to_tsvector('a');",
    "SELECT '127.0.0.1'::inet;",
    "SELECT k FROM acc ORDER BY k FETCH FIRST 1 ROWS WITH TIES;",
    r"SELECT 'aa' ~ '(a)\1';",
    "SELECT rank(1) WITHIN GROUP (ORDER BY k) FROM acc;",
    "SELECT k FROM acc ORDER BY k FOR UPDATE;",
    "SELECT 'NaN'::numeric;",
    """SELECT '{"a":1}'::jsonb @> '{"a":1}', '{"a":1}'::jsonb ? 'a';""",
    """SELECT '{"a":1, "b":2}'::jsonb = '{"b":2, "a":1}'::jsonb;""",
    """SELECT '{"a":1}'::jsonb || '{"b":2}'::jsonb;""",
    "SELECT 1 << 31, |/ 16;",
    "CREATE TABLE child (p int REFERENCES acc (k) ON DELETE CASCADE);",
    "TRUNCATE made RESTART IDENTITY;",
}
OTHERWISE = {
    """CREATE TABLE w ("Item" text, "item" text);""",  # names ignore case
    "SELECT interval '1 mon', interval '1 quarter';",  # only DuckDB has quarters
}
# British Columbia stopped changing its clocks in 2026, which older zone data does not know.
KNOWS_VANCOUVER = (
    "SELECT TIMESTAMPTZ '2027-01-04 12:00Z' AT TIME ZONE 'America/Vancouver' = '2027-01-04 05:00'"
)


@pytest.fixture
def both(postgres):
    with serving_here() as served, connected(postgres) as real, connected(served.url) as ours:
        real.execute("CREATE SCHEMA cases; SET search_path = cases")
        yield real, ours
        real.execute("DROP SCHEMA cases CASCADE")


def test_the_cases(both):
    real, ours = both
    copy_the_shop(real)
    is_current = answer(real, KNOWS_VANCOUVER) == [(True,)]
    found = {}
    for sql in (line for line in CASES if line and not line.startswith("--")):
        if is_current or "2027-01-04 12:00+00" not in sql:
            found[sql] = found.get(sql) or difference(answer(real, sql), answer(ours, sql))
    assert {sql for sql, outcome in found.items() if outcome == REFUSED} == REFUSALS
    different = {sql: each for sql, each in found.items() if each and each != REFUSED}
    assert different.keys() == OTHERWISE, different


def test_a_guest_gets_a_writers_answers(tmp_path):
    """Its functions are listed and capped, which must change nothing else."""
    script = "CREATE TABLE sales AS FROM given; GRANT SELECT ON sales TO north"
    with basketry.connect(sample=True) as shop, basketry.connect(tmp_path / "shop.duckdb") as con:
        con.register("given", shop.sql("FROM sales").arrow())
        con.sql(script)
    with (
        serving(make_shop(tmp_path, "SELECT 1")) as served,
        connected(served.url) as writer,
        connected(served.url_of("north")) as guest,
    ):
        writer.execute(TABLE.replace("TEMP ", "") + "; GRANT SELECT ON ALL TABLES IN SCHEMA main TO north")  # fmt: skip
        queries = [sql for sql in CASES if sql.startswith(("SELECT", "WITH"))]
        queries += (random_query(number)[0] for number in range(100))
        expected = ((sql, answer(writer, sql)) for sql in queries)
        answers = {
            sql: (rows, answer(guest, sql)) for sql, rows in expected if isinstance(rows, list)
        }
    assert {sql: str(both[1]) for sql, both in answers.items() if difference(*both)} == {}


def test_random_queries(both):
    """Either side may fail alone on a value: SQL leaves open whether an unused one is calculated."""
    for connection in both:
        connection.execute(TABLE)
    count, zone, silent, answered = int(os.environ.get("QUERIES", "400")), None, {}, 0
    for sql, wanted_zone in sorted(map(random_query, range(count)), key=lambda pair: pair[1]):
        for connection in both if wanted_zone != zone else ():
            connection.execute(f"SET TIME ZONE '{wanted_zone}'")
        zone, answers = wanted_zone, [answer(connection, sql) for connection in both]
        errors = [each for each in answers if isinstance(each, psycopg.Error)]
        answered += not errors
        if (outcome := difference(*answers)) and outcome != REFUSED:
            is_open = errors and (errors[0].sqlstate.startswith("22") or errors[0] is answers[0])
            silent |= {} if is_open else {(sql, zone): outcome}
    assert silent == {}
    assert answered > 0.85 * count
