import gzip
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import duckdb
import psycopg
import pytest

import basketry
from basketry.views import catalog, catalog_schema, catalog_upgrade
from tests.language.test_scripts import scans  # noqa: F401
from tests.support.helpers import failure, spelled, store
from tests.support.serving import serving

MINE = "MINE ITEMSETS OF items FROM t HAVING frequency >= 2"
BEFORE, AFTER = {"a": 2}, {"a": 3, "b": 2, "ab": 2}
MORE = "INSERT INTO t VALUES (9, ['a', 'b'])"


@pytest.fixture
def path(tmp_path):
    with basketry.connect(tmp_path / "basketry.duckdb") as con:
        store(con, "ab a")
        con.sql(f"CREATE VIEW live AS {MINE}; CREATE MATERIALIZED VIEW kept AS {MINE}")
    return tmp_path / "basketry.duckdb"


@pytest.fixture
def db(path):
    with basketry.connect(path) as con:
        yield con


@pytest.mark.parametrize(
    ("setup", "query"),
    [
        ("", "FROM live"),
        ("", 'SELECT l.* FROM (SELECT 1), main."LIVE" l'),
        ("", "FROM query_table('live')"),
        ("CREATE VIEW over_it AS FROM live; CREATE MACRO m() AS TABLE FROM over_it", "FROM m()"),
        ("ALTER VIEW live RENAME TO other", "FROM other"),
        (
            f"CREATE TEMP VIEW mine AS WITH w AS (FROM t) {MINE.replace('FROM t', 'FROM w')}",
            "FROM mine",
        ),
        (
            "CREATE VIEW top AS FROM live WHERE itemset IN (SELECT itemset FROM (MINE ITEMSETS OF itemset FROM live HAVING support > 0))",
            "FROM top",
        ),
        (
            "ATTACH ':memory:' AS other; USE other; CREATE TABLE t (id INT, items TEXT[]); USE basketry",
            "USE other; FROM basketry.main.live",
        ),
        ("", "CREATE OR REPLACE TABLE copy AS FROM live; FROM copy"),
    ],
)
def test_a_live_view_is_never_stale(db, setup, query):
    db.sql(setup)
    assert spelled(db.sql(query)) == BEFORE
    db.sql(MORE.replace(" t ", " basketry.main.t "))
    assert spelled(db.sql(query)) == AFTER


def test_refreshing(db):
    db.sql(
        """CREATE MATERIALIZED VIEW a_last (n) AS SELECT count(*) FROM kept;
           CREATE VIEW between_them AS MINE ITEMSETS OF itemset FROM kept HAVING support > 0;
           CREATE MATERIALIZED VIEW a_later AS FROM between_them"""
    )
    db.sql(MORE)
    assert spelled(db.sql("FROM kept")) == BEFORE
    db.sql("REFRESH MATERIALIZED VIEWS")
    assert spelled(db.sql("FROM kept")) == AFTER
    assert db.sql("SELECT n, (SELECT count(*) FROM a_later) FROM a_last").fetchall() == [(3, 3)]
    times = "SELECT count(DISTINCT refreshed_at), bool_and(refreshed_at > created_at) FROM _basketry.views"
    assert db.sql(times).fetchall() == [(1, True)]


def test_refreshing_many_is_one_batch_and_one_transaction(con, scans):  # noqa: F811
    con.sql(";".join(f"CREATE MATERIALIZED VIEW v{n} AS {MINE} AND size <= {n}" for n in (1, 2, 3)))
    con.sql(f"{MORE}; {MORE}; REFRESH MATERIALIZED VIEW v1, v2, v3")
    assert scans[-1] == 3
    con.sql(f"{MORE}; SET mine_max_results = 2")
    assert "In the view v2" in failure(con, "REFRESH MATERIALIZED VIEWS").message
    assert spelled(con.sql("FROM v1")) == {"a": 3, "b": 3}


def test_columns_are_listed_and_follow_the_source(db):
    listed = "SELECT list(data_type ORDER BY ordinal_position) FROM information_schema.columns WHERE table_name = ?"
    for name in ("live", "kept"):
        assert db.sql(listed, [name]).fetchall() == [(["VARCHAR[]", "BIGINT", "BIGINT", "DOUBLE"],)]
    store(db, [[1], [1]])
    assert (
        db.sql(
            "REFRESH MATERIALIZED VIEW kept; SELECT itemset FROM kept UNION ALL SELECT itemset FROM live"
        ).fetchall()
        == [([1],)] * 2
    )


def test_views_follow_transactions(con):
    store(con, "ab a")
    con.sql(f"BEGIN; CREATE VIEW v AS {MINE}; CREATE MATERIALIZED VIEW m AS FROM v; {MORE}")
    assert (spelled(con.sql("FROM v")), spelled(con.sql("FROM m"))) == (AFTER, BEFORE)
    con.sql("ROLLBACK")
    assert "does not exist" in failure(con, "FROM v").message
    assert con.sql("FROM duckdb_schemas() WHERE schema_name = '_basketry'").fetchall() == []


def test_replacing_and_dropping(db):
    db.sql(
        f"CREATE OR REPLACE VIEW live AS {MINE} AND size > 1; CREATE VIEW IF NOT EXISTS live AS {MINE}"
    )
    assert db.sql("FROM live").fetchall() == []
    db.sql(f"CREATE OR REPLACE MATERIALIZED VIEW kept (a, b) AS {MINE}")
    assert db.sql("FROM kept").columns == ["a", "b", "frequency", "support"]
    db.sql("DROP VIEW live; DROP MATERIALIZED VIEW kept; DROP MATERIALIZED VIEW IF EXISTS kept")
    assert db.sql("FROM _basketry.views").fetchall() == []


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        (f"CREATE OR REPLACE MATERIALIZED VIEW t AS {MINE}", "already is a table"),
        (f"CREATE MATERIALIZED VIEW kept AS {MINE}", "OR REPLACE"),
        ("CREATE OR REPLACE MATERIALIZED VIEW kept AS FROM kept", "cannot read itself"),
        ("CREATE VIEW v AS MINE ITEMSETS OF nope FROM t HAVING support > 0", "nope"),
        (
            "DROP TABLE kept; CREATE TABLE kept AS FROM t; REFRESH MATERIALIZED VIEW kept",
            "is a table, not",
        ),
        ("REFRESH MATERIALIZED VIEW live", "never stale"),
        (f"CREATE VIEW a, b AS {MINE}", "Expected AS"),
        ("REFRESH kept", "MATERIALIZED VIEW"),
        ("DROP VIEW kept", "DROP MATERIALIZED VIEW"),
        ("DROP MATERIALIZED VIEW t", "is a table, not"),
        (
            "DROP TABLE t; SELECT 1, live FROM (SELECT 2 AS live); FROM live",
            "In the view live: Table with name t",
        ),
        (
            "CREATE OR REPLACE VIEW live AS MINE ITEMSETS OF itemset FROM live HAVING support > 0; FROM live",
            "live",
        ),
    ],
)
def test_errors(db, sql, words):
    assert words in str(failure(db, sql))


@pytest.mark.parametrize(
    "query", ["FROM live", "SELECT count(*) FROM live", "FROM live WHERE size > 9"]
)
def test_plain_duckdb(path, query):
    with duckdb.connect(path, read_only=True) as plain:
        assert plain.sql("FROM kept").fetchall() == [(["a"], 1, 2, 1.0)]
        with pytest.raises(duckdb.Error, match="only Basketry"):
            plain.sql(query).fetchall()


def test_a_new_catalog_is_what_the_revisions_lead_to_and_what_is_described(db):
    listing = "SELECT sql FROM duckdb_tables() WHERE schema_name = '_basketry' ORDER BY table_name"
    with basketry.connect() as migrated:
        migrated.sql(catalog_upgrade.upgrade_sql(catalog.MIGRATIONS, None))
        for query in (listing, "FROM _basketry.alembic_version"):
            assert db.sql(query).fetchall() == migrated.sql(query).fetchall()
    for name, table in catalog_schema.metadata.tables.items():
        stored = db.sql(f"SELECT column_name, \"null\" = 'YES' FROM (DESCRIBE {name})").fetchall()
        assert stored == [(column.name, column.nullable) for column in table.columns]


def test_a_newer_catalog_is_refused(db):
    db.sql("UPDATE _basketry.alembic_version SET version_num = '9999'")
    for sql in ("FROM live", "REFRESH MATERIALIZED VIEWS", f"CREATE VIEW v AS {MINE}"):
        assert "newer Basketry" in failure(db, sql).message


@pytest.mark.parametrize("fails", [False, True])
def test_an_older_catalog_upgrades_whole_or_not_at_all(db, tmp_path, monkeypatch, fails):
    migrations = shutil.copytree(catalog.MIGRATIONS, tmp_path / "migrations")
    newest = catalog._revisions()[-1]
    (migrations / "versions" / "9000_more.py").write_text(
        f"from alembic import op\nrevision, down_revision = '9000', '{newest}'\n"
        f"def upgrade():\n op.execute('CREATE TABLE _basketry.more (x INT)')\n op.execute('SELECT {'nope' if fails else 1}')"
    )
    monkeypatch.setattr(catalog, "MIGRATIONS", migrations)
    assert spelled(db.sql("FROM live")) == BEFORE
    create = f"CREATE VIEW another AS {MINE}; FROM another"
    assert failure(db, create) if fails else spelled(db.sql(create)) == BEFORE
    state = "SELECT version_num, (SELECT count(*) FROM duckdb_tables() WHERE table_name = 'more') FROM _basketry.alembic_version"
    assert db.sql(state).fetchall() == [(newest, 0) if fails else ("9000", 1)]


def test_a_stored_catalog_of_the_first_format(tmp_path):
    """The file holds what the `path` fixture made in the first format. Never write it again."""
    path = tmp_path / "old.duckdb"
    path.write_bytes(
        gzip.decompress(
            (Path(__file__).parents[1] / "stored" / "format-0001.duckdb.gz").read_bytes()
        )
    )
    with basketry.connect(path) as con:
        assert spelled(con.sql("FROM kept")) == spelled(con.sql("FROM live")) == BEFORE
        con.sql(f"{MORE}; REFRESH MATERIALIZED VIEWS")
        assert spelled(con.sql("FROM kept")) == spelled(con.sql("FROM live")) == AFTER


def test_a_temporary_table_does_not_reach_a_refresh(db):
    db.sql("CREATE TEMP TABLE t AS SELECT ['temp'] AS items FROM range(2)")
    db.sql("REFRESH MATERIALIZED VIEW kept")
    assert db.sql("SELECT itemset FROM kept").fetchall() == [(["a"],)]


def test_a_failed_refresh_leaves_the_session_as_it_was(db):
    db.sql("CREATE SCHEMA s; CREATE TABLE s.t AS SELECT '1' AS n")
    db.sql("CREATE MATERIALIZED VIEW s.m AS SELECT n::INTEGER FROM t, main.live")
    db.sql("UPDATE s.t SET n = 'x'")
    with pytest.raises(basketry.Error, match="convert"):
        db.sql("REFRESH MATERIALIZED VIEW s.m")
    assert db.sql("SELECT current_schema()").fetchall() == [("main",)]
    db.sql("CREATE MACRO patterns() AS TABLE FROM live")
    assert db.sql("SELECT itemset FROM patterns()").fetchall() == [(["a"],)]


def test_indirect_reads_of_a_live_view(db):
    assert spelled(db.sql("FROM query('FROM live')")) == BEFORE
    assert "PREPARE" in failure(db, "PREPARE p AS FROM live; EXECUTE p").message
    circle = "CREATE OR REPLACE VIEW live AS MINE ITEMSETS OF itemset FROM live HAVING support > 0"
    assert "cannot read itself" in failure(db, circle).message
    assert spelled(db.sql("FROM live")) == BEFORE


def test_mining_views_lists_them(con):
    mine = "MINE ITEMSETS OF [1] FROM range(1) HAVING support > 0"
    empty = con.sql("FROM mining_views()")
    assert (empty.columns, len(empty)) == (["schema", "name", "kind", "definition", "refreshed_at"], 0)  # fmt: skip
    con.sql(f"""
        CREATE SCHEMA s; CREATE VIEW s.live AS {mine}; CREATE MATERIALIZED VIEW kept AS {mine};
        CREATE VIEW ages AS SELECT name, refreshed_at FROM mining_views()""")
    listed = (
        "SELECT * REPLACE (refreshed_at <= now() AS refreshed_at) FROM mining_views() ORDER BY 2"
    )
    assert con.sql(listed).fetchall() == [("main", "kept", "materialized", mine, True), ("s", "live", "live", mine, None)]  # fmt: skip
    (before,) = con.sql("SELECT max(refreshed_at) FROM ages").fetchall()
    assert con.sql("REFRESH MATERIALIZED VIEWS; SELECT max(refreshed_at) FROM ages").fetchall() > [before]  # fmt: skip
    kinds = "MINE ITEMSETS OF [kind] FROM mining_views() HAVING support > 0"
    assert list(map(len, con.batch([kinds, kinds, "DROP VIEW s.live", kinds]))) == [2, 2, 0, 1]


@pytest.mark.parametrize("body", ["MINE ITEMSETS OF [n::INT] FROM t HAVING support > 0", "SELECT n::INT FROM t"])  # fmt: skip
@pytest.mark.parametrize("change", ["DROP TABLE t", "INSERT INTO t VALUES ('x')"])
def test_a_failed_refresh_names_its_view(con, body, change):
    con.sql(f"""
        CREATE TABLE t AS SELECT '1' AS n; CREATE MATERIALIZED VIEW v AS {body};
        CREATE MATERIALIZED VIEW fine AS MINE ITEMSETS OF [1] FROM range(1) HAVING support > 0; {change}""")
    assert failure(con, "REFRESH MATERIALIZED VIEWS").message.startswith("In the view v: ")


def test_a_failed_transaction_gives_up_its_turn_to_refresh(server, pg):
    with server.connect() as failed:
        with pytest.raises(psycopg.errors.DivisionByZero):
            failed.execute("BEGIN; REFRESH MATERIALIZED VIEW rules; SELECT 1 / 0")
        assert pg.execute("REFRESH MATERIALIZED VIEW rules").statusmessage


@pytest.mark.parametrize("is_served", [False, True])
def test_refreshes_at_once_take_turns(tmp_path, is_served):
    def refresh(_):
        with basketry.connect(place) as con:
            for _ in range(5):
                con.sql("REFRESH MATERIALIZED VIEWS")
            return len(con.sql("FROM v"))

    with basketry.connect(place := tmp_path / "shop.duckdb") as con:
        con.sql("CREATE MATERIALIZED VIEW v AS MINE ITEMSETS OF [range % 7] FROM range(99_000) HAVING support > 0")  # fmt: skip
    with serving(place) if is_served else nullcontext() as served, ThreadPoolExecutor() as pool:
        place = served.url if served else place
        assert list(pool.map(refresh, range(3))) == [7] * 3
