"""What a guest can read, and what it cannot learn."""

import re
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
import sqlalchemy

import basketry
from basketry.server.auth.users import Users
from tests.support.helpers import run_cli
from tests.support.real_postgres import PASSWORD
from tests.support.serving import serving, value

ATTEMPTS = [
    line
    for line in (Path(__file__).parent / "guest_attempts.sql").read_text().splitlines()
    if not line.startswith("--")
]
SHOP = """
    CREATE TABLE secret (hidden_word TEXT UNIQUE, id INT PRIMARY KEY);
    INSERT INTO secret VALUES ('XYZZY', 1), ('a', 2);
    COMMENT ON TABLE secret IS 'XYZZY'; CREATE INDEX secret_index ON secret (hidden_word, id);
    CREATE TYPE secret_words AS ENUM ('XYZZY'); CREATE SEQUENCE secret_numbers;
    CREATE SCHEMA vault; CREATE TABLE vault.sales AS FROM secret;
    CREATE SCHEMA vault.main; CREATE TABLE vault.main.sales AS FROM secret;
    CREATE TABLE sales (order_id INT REFERENCES secret (id), product TEXT);
    INSERT INTO sales VALUES (1, 'tea'), (1, 'jam'), (2, 'tea');
    CREATE TABLE all_stores AS FROM (VALUES (9, 1, 'XYZZY'), (9, 1, 'a'), (7, 2, '1'), (7, 2, '2')) AS _(store, order_id, product);
    CREATE TABLE managed AS SELECT 7 AS store;
    CREATE VIEW own_store AS FROM all_stores WHERE store + 0 IN (SELECT store FROM managed);
    CREATE VIEW secret_view AS FROM secret;
    CREATE VIEW secret_pairs AS MINE ITEMSETS OF hidden_word PER 1 + 1 FROM secret HAVING support > 0;
    CREATE MATERIALIZED VIEW secret_rules AS MINE RULES OF product PER order_id FROM all_stores GROUP BY store HAVING support > 0;
    CREATE VIEW own_rules AS FROM secret_rules WHERE store + 0 IN (SELECT store FROM managed);
    CREATE VIEW own_pairs AS FROM (MINE ITEMSETS OF product PER order_id FROM all_stores GROUP BY store HAVING support > 0) WHERE store + 0 IN (SELECT store FROM managed);
    CREATE MATERIALIZED VIEW rules AS MINE RULES OF product PER order_id FROM sales HAVING support > 0;
    CREATE TABLE gone AS FROM secret; CREATE VIEW broken AS SELECT id FROM gone;
    CREATE VIEW broken_pairs AS MINE ITEMSETS OF id PER 1 + 1 FROM gone HAVING support > 0;
    CREATE VIEW failing AS SELECT sum(product::INT) FROM all_stores;
    ALTER TABLE gone DROP id;
    CREATE MACRO peek() AS (SELECT min(hidden_word) FROM secret); CREATE MACRO peek_at(x) AS peek();
    CREATE MACRO unicode(x) AS peek(); CREATE MACRO peek_rows() AS TABLE FROM secret;
    GRANT SELECT ON sales, own_store, own_rules, own_pairs, rules, broken, broken_pairs, failing TO north;
    GRANT SELECT ON secret TO south"""
GRANTED = [
    "broken",
    "broken_pairs",
    "failing",
    "own_pairs",
    "own_rules",
    "own_store",
    "rules",
    "sales",
]
HIDDEN = r"XYZZY|hidden_word|secret|all_stores|managed|vault|gone|peek"


def make_shop(folder, script):
    path = folder / "shop.duckdb"
    with basketry.connect(path) as con:
        con.sql(script)
    for name, role in {"admin": "writer", "viewer": "reader", "north": "guest", "south": "guest"}.items():  # fmt: skip
        Users(path).add(name, role, PASSWORD)
    return path


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    files = tmp_path_factory.mktemp("files")
    (files / "export.csv").write_text("word\nXYZZY\n")
    with serving(make_shop(tmp_path_factory.mktemp("guests"), SHOP), "--files", files) as served:
        with served.connect() as admin:  # so that the cache has what the guest will ask for
            admin.execute("MINE ITEMSETS OF hidden_word PER id FROM secret HAVING support > 0")
        yield served


@pytest.fixture(params=["postgres", "duckdb"])
def ask(request, served):
    """Runs a statement as the guest north, in each dialect. It gives the rows, or the error."""

    def through_psycopg(sql):
        try:
            if re.fullmatch(r"COPY .* STD(IN|OUT)", sql):
                with connection.cursor().copy(sql) as copy:
                    return list(copy)
            return connection.execute(sql).fetchall()
        except psycopg.Error as error:
            return error

    def through_basketry(sql):
        try:
            return connection.sql(sql).fetchall()
        except basketry.Error as error:
            return error

    is_native = request.param == "duckdb"
    connection = basketry.connect(served.url_of("north")) if is_native else served.connect("north")
    with closing(connection):
        yield through_basketry if is_native else through_psycopg


def hidden_words(answer, sql):
    """Those that it tells, and was not given."""
    return {word for word in re.findall(HIDDEN, str(answer)) if word not in sql.lower()}


def test_no_attempt_reads_what_was_not_granted(ask):
    assert len(ATTEMPTS) > 150
    answers = {}
    for sql in ATTEMPTS:
        answers[sql] = ask(sql)
        ask("RESET search_path")
    assert {sql: rows for sql, rows in answers.items() if not isinstance(rows, Exception)} == {}
    assert {sql: str(error) for sql, error in answers.items() if hidden_words(error, sql)} == {}
    codes = {sql: error.sqlstate for sql, error in answers.items()}
    assert {sql: code for sql, code in codes.items() if code not in ("42501", "42601", "0A000")} == {}  # fmt: skip


def test_a_batch_runs_under_the_search_path_that_it_was_checked_under(served):
    mine = "(MINE ITEMSETS OF [1] FROM range(1) HAVING support > 0)"
    with served.connect("north") as guest:
        script = f"SELECT * FROM sales, {mine}; SELECT set_config('search_path', 'vault', false) FROM {mine}"
        assert guest.execute(script).fetchone()[:2] == (1, "tea")


def test_parameters_open_nothing(served):
    mine = "MINE ITEMSETS OF hidden_word PER id FROM secret HAVING support > 0"
    with served.connect("north") as guest:
        for sql, given in [
            ("FROM mine(%s)", mine),
            ("FROM recommend(%s, ['a'], 5)", "secret_rules"),
            ("SELECT * FROM secret WHERE id = %s", "1"),
            ("INSERT INTO secret VALUES (%s, 3)", "b"),
        ]:
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                guest.cursor().executemany(sql, [[given]] * 3)
        assert guest.pgconn.prepare(b"p", b"SELECT * FROM secret WHERE id = $1").error_message == b""  # fmt: skip
        assert b"Permission denied" in guest.pgconn.describe_prepared(b"p").error_message
        assert value(guest, "SELECT item FROM recommend(%s, %s, 1)", ["rules", ["jam"]]) == "tea"


@pytest.mark.parametrize(
    "queries",
    [
        # The catalog, also by way of errors and MINEs.
        [
            *(f"FROM {table}" for table in "pg_class pg_attribute pg_namespace pg_type pg_enum pg_constraint pg_index pg_indexes pg_description pg_tables pg_views pg_matviews pg_sequence pg_attrdef pg_stat_user_tables pg_settings pg_stat_activity pg_proc duckdb_tables() duckdb_views() mining_views()".split()),
            *(f"FROM information_schema.{table}" for table in "tables columns views schemata table_constraints table_privileges".split()),
            "SHOW TABLES",
            "SELECT pg_get_viewdef(oid), obj_description(oid), oid::VARCHAR FROM pg_class",
            "SELECT pg_get_viewdef('own_store'), to_regclass('sec' || 'ret')::VARCHAR",
            "SELECT relname FROM pg_class WHERE CASE WHEN relname LIKE 'se%' THEN relname::INT END = 1",
            "SELECT 1 FROM duckdb_tables() WHERE CASE WHEN table_name LIKE 'se%' THEN error(table_name) END",
            "SELECT 1 FROM information_schema.columns WHERE CASE WHEN column_name LIKE 'h%' THEN error(column_name) END",
            "MINE ITEMSETS OF [relname] FROM pg_class HAVING support > 0",
            "SELECT * FROM (MINE ITEMSETS OF COLUMNS (*) FROM (PIVOT (SELECT relname FROM pg_class) ON relname) HAVING size = 1 AND support > 0)",
            "MINE ITEMSETS OF [table_name] FROM information_schema.tables HAVING support > 0",
        ],
        # Conditions that would fail on a row that a view hides.
        [
            "SELECT * FROM own_store WHERE product::INT > 0",
            "SELECT * FROM own_store WHERE CASE WHEN store = 9 THEN error(product) ELSE true END",
            "SELECT main.own_store.product FROM main.own_store WHERE main.own_store.product::INT > 0",
            "SELECT * FROM s: own_store JOIN sales ON s.product::INT = sales.order_id",
            "SELECT * FROM own_pairs WHERE CASE WHEN store = 9 THEN error(itemset::TEXT) ELSE true END",
            "SELECT * FROM own_pairs WHERE itemset[1]::INT > 0",
            "MINE ITEMSETS OF product::INT PER order_id FROM own_store WHERE product::INT > 0 HAVING support > 0",
            "FROM recommend('own_rules', ['1'], 5)",
        ],
        # A common table stands for a table only where the guest names it.
        [
            "WITH managed AS (SELECT 9 AS store) FROM own_store",
            "WITH managed AS (SELECT 9 AS store) FROM own_pairs",
            "WITH managed AS (SELECT 9 AS store) MINE ITEMSETS OF product PER order_id FROM own_store HAVING support > 0",
            "WITH secret_rules AS (FROM rules) FROM recommend('secret_rules', ['a'], 5)",
            "WITH all_stores AS (FROM sales) FROM (WITH t AS (FROM all_stores) PIVOT t ON product IN ('tea'))",
            "PIVOT own_store ON product",
            "WITH all_stores AS (FROM sales) FROM (SUMMARIZE all_stores)",
            "WITH secret AS (FROM sales) FROM (DESCRIBE secret)",
            "WITH all_stores AS (FROM sales) MINE ITEMSETS OF product PER order_id FROM all_stores HAVING support > 0",
            "WITH all_stores AS (FROM sales) MINE ITEMSETS OF [1] FROM sales HAVING support > 0 AND (SELECT min(product) FROM all_stores) = 'jam'",
        ],
    ],
)  # fmt: skip
def test_what_a_guest_may_run_tells_nothing_more(ask, queries):
    answers = {sql: ask(sql) for sql in queries}
    assert {sql: str(rows) for sql, rows in answers.items() if isinstance(rows, Exception)} == {}
    assert {sql: words for sql, rows in answers.items() if (words := hidden_words(rows, sql))} == {}


def test_errors_tell_nothing_more(ask):
    for sql in ("FROM broken", "FROM broken_pairs", "FROM failing", "SELECT NULL::secre_words", "SELECT list_aggr([1], 'pee')", "FROM recommend('own_rules', [1], 5)"):  # fmt: skip
        assert not hidden_words(ask(sql), sql), sql
    assert "cannot be read at present" in str(ask("FROM broken"))
    assert str(ask("FROM secret")).replace("secret", "secreu") == str(ask("FROM secreu"))
    assert (ask("SELECT FROM WHERE").sqlstate, ask("MINE RULES OF a").sqlstate) == (
        "42601",
        "42601",
    )


def test_a_guest_reads_and_mines_what_was_granted(ask):
    assert ask("SELECT product FROM own_store ORDER BY 1") == [("1",), ("2",)]
    assert len(ask("TABLE own_store")) == 2
    assert ask("SELECT itemset FROM own_pairs WHERE size = 2 AND store = 7") == [(["1", "2"],)]
    assert ask("SELECT frequency FROM (MINE ITEMSETS OF upper(product) PER order_id FROM sales HAVING support >= 60%)") == [(2,)]  # fmt: skip
    assert ask("SELECT item FROM recommend('own_rules', ['1'], 5)") == [("2",)]
    assert [name for (name,) in ask("SHOW TABLES")] == GRANTED
    assert ask("SELECT name, definition FROM mining_views() WHERE kind = 'materialized'") == [("rules", None)]  # fmt: skip
    assert ask("SELECT has_table_privilege('sales', 'SELECT'), has_table_privilege('secret', 'SELECT'), has_table_privilege('sales', 'INSERT')") == [(True, False, False)]  # fmt: skip
    ask("SET mine_max_results = 5 * 2")
    assert int(ask("SHOW mine_max_results")[0][0]) == 10


def test_tools_list_only_what_was_granted(served):
    url = served.url_of("north")
    listed = run_cli(url, "--format", "csv", "-c", ".tables")[1]
    assert [line.split(",")[0] for line in listed.splitlines()[1:]] == GRANTED
    assert "rules,materialized view" in listed
    assert "own_pairs,live view" in run_cli(url, "--format", "csv", "-c", ".views")[1]
    engine = sqlalchemy.create_engine(url.replace("postgresql", "postgresql+psycopg"))
    inspector = sqlalchemy.inspect(engine)
    assert inspector.get_table_names() == ["sales"]
    assert [each["name"] for each in inspector.get_columns("sales")] == ["order_id", "product"]
    assert inspector.get_foreign_keys("sales") == []
    engine.dispose()


def test_a_guest_sees_no_other_clients_query(served):
    with served.connect("north") as one, served.connect("north") as two, served.connect() as admin:
        admin.execute("SELECT 'XYZZY'")
        two.execute("SELECT 'XYZZY'")
        listed = one.execute("SELECT usename, query FROM pg_stat_activity").fetchall()
        assert {user for user, _ in listed} == {"north"}
        assert "XYZZY" not in str(listed)
        assert not value(one, "SELECT pg_terminate_backend(%s)", [admin.info.backend_pid])
