"""The operator's log."""

import logging
import re
import signal
import subprocess
from contextlib import suppress

import psycopg
import pytest

from tests.support.serving import SLOW, serving, serving_here

LINE = re.compile(r"\d{4}-\d\d-\d\dT[\d:]{8}[+-]\d{4} (INFO|WARNING|ERROR) (\w+)( .*)?")


@pytest.fixture
def logged(caplog):
    """Runs statements, whether they fail or not, and gives the log so far."""
    caplog.set_level(logging.INFO, "basketry.server")
    with serving_here(slow_seconds=0) as served, served.connect() as connection:

        def run(*statements):
            for sql, *params in ([each] if isinstance(each, str) else each for each in statements):
                with suppress(psycopg.Error):
                    connection.execute(sql, params or None)
            return caplog.messages

        run.served = served
        yield run


def test_each_event_is_one_line():
    with serving("--sample", "--log-slow", 0.2, stderr=subprocess.PIPE) as served:
        with served.connect(application_name="till") as connection:
            connection.execute("CREATE MATERIALIZED VIEW v AS SELECT 1; REFRESH MATERIALIZED VIEWS")
            connection.execute("SELECT sleep_ms(300)")
            for sql in ("FROM nothing", f"SET statement_timeout = 50; SELECT 1; {SLOW}"):
                with pytest.raises(psycopg.Error):
                    connection.execute(sql)
        with pytest.raises(psycopg.OperationalError):
            psycopg.connect(served.url_of("admin", "wrong"))
        served.process.send_signal(signal.SIGTERM)
        lines = served.process.stderr.read().splitlines()
    events = [LINE.fullmatch(line)[2] for line in lines]
    assert {"start", "login", "refresh", "slow", "failed", "limit", "refused", "signal"} < set(
        events
    )
    assert events[-1] == "stop"
    assert any(line.endswith("login pid=1 user=admin role=writer address=127.0.0.1 application=till") for line in lines)  # fmt: skip
    assert any(line.endswith('sqlstate=42P01 error="Table with name nothing does not exist!" statement="FROM nothing"') for line in lines)  # fmt: skip


def test_no_value_reaches_the_log(logged):
    lines = logged(
        "CREATE TABLE cards (name TEXT PRIMARY KEY, number BIGINT UNIQUE CHECK (number > 0), items TEXT[])",
        "INSERT INTO cards VALUES ('Xyzzy O''Plugh', 4111222233334444, ['Xyzzy', 'Plugh'])",
        "INSERT INTO cards FROM cards",
        "INSERT INTO cards SELECT 'b', number, NULL FROM cards",
        "SELECT name::INT FROM cards",
        "SELECT name::DATE FROM cards",
        "SELECT items[1]::INT FROM cards",
        ("SELECT nextval(%s)", "Xyzzy"),
        "SELECT number::INT FROM cards",
        "SELECT number * number FROM cards",
        "SELECT error(name) FROM cards",
        "SELECT strptime(name, '%Y') FROM cards",
        "SELECT name::JSON FROM cards",
        "SELECT regexp_matches('a', '(' || name) FROM cards",
        "SELECT nope FROM (PIVOT cards ON name)",
        "SELECT $tag$Xyzzy$tag$, E'Plugh\\'', 4111222233334444.5 /* Xyzzy */ -- Plugh",
        "SELECT 'Xyzzy' 'Plugh' 4111222233334444",
        "SELECT 'Xyzzy",
        "SELECT 1 /* Xyzzy",
        "SELECT 'Xyzzy' + 4111222233334444, nope",
        "FROM 'Xyzzy'",
        "SET mine_memory = 'Xyzzy'",
        "SET TIME ZONE 'Xyzzy'",
        "SET search_path = 'Xyzzy'",
        ("SELECT %s::INT", "Xyzzy"),
        ("FROM mine(%s)", "MINE RULES OF 'Xyzzy' 'Plugh' FROM"),
        "SET mine_max_results = 1",
        "MINE ITEMSETS OF items FROM cards GROUP BY name, number HAVING support > 0",
        "CREATE VIEW v AS MINE ITEMSETS OF [name::INT] FROM cards HAVING support > 0; FROM v",
    )
    assert [line for line in lines if re.search("(?i)xyzzy|plugh|4111", line)] == []
    assert sum(line.startswith(("failed", "limit")) for line in lines) > 20


def test_no_text_can_forge_a_line(logged):
    forged = "x\nlogin pid=9\r\u2028\x1b[2K user=admin"
    with suppress(psycopg.OperationalError):
        logged.served.connect(application_name=forged).close()
        psycopg.connect(logged.served.url, user=forged)
    lines = logged(f'SELECT "{forged}"', f'SELECT 1 AS "{forged}"')
    assert sum("pid=9" in line for line in lines) == 4
    assert all(line.isprintable() for line in lines)
    assert not any("pid=9" in re.sub(r'"(\\.|[^"\\])*"', "", line) for line in lines)


def test_a_failed_refresh_names_its_view(logged):
    lines = logged(
        "CREATE TABLE gone AS SELECT [1] AS items",
        "CREATE MATERIALIZED VIEW fine AS MINE ITEMSETS OF [1] FROM range(1) HAVING support > 0",
        "CREATE MATERIALIZED VIEW orphan AS MINE ITEMSETS OF items FROM gone HAVING support > 0",
        "DROP TABLE gone",
        "REFRESH MATERIALIZED VIEWS",
    )
    assert 'error="In the view orphan: Table with name gone does not exist!"' in lines[-1]
