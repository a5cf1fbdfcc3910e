"""What the names in a stored view mean, and which views a statement reads or changes."""

import gzip
import subprocess
import sys
from pathlib import Path

import pytest

import basketry
from basketry.db.database import Database
from tests.support.helpers import explain, failure

KINDS = ["VIEW", "MATERIALIZED VIEW"]
REFRESH = "REFRESH MATERIALIZED VIEWS"
SETUP = """
    CREATE SCHEMA eu; CREATE SCHEMA rep;
    CREATE TABLE main.sales AS SELECT ['main'] AS items; CREATE TABLE eu.sales AS SELECT ['eu'] AS items"""


def mine(source="sales", items="items"):
    return f"MINE ITEMSETS OF {items} FROM {source} HAVING frequency >= 1"


def items(con, view):
    return sorted(
        item for (item,) in con.sql(f"SELECT DISTINCT unnest(itemset) FROM {view}").fetchall()
    )


@pytest.fixture
def db(con):
    con.sql(SETUP)
    return con


@pytest.fixture
def filed(tmp_path):
    with basketry.connect(tmp_path / "shop.duckdb") as con:
        con.sql(SETUP)
        yield con


@pytest.mark.parametrize("source", ["s: z", "z AS s", "s: main.z", "(s: z CROSS JOIN range(1))", "query_table('z')", "via('z')", "over_z"])  # fmt: skip
def test_a_refresh_follows_every_way_to_name_a_view(db, source):
    db.sql(f"""
        CREATE MATERIALIZED VIEW z AS {mine()}; CREATE VIEW over_z AS FROM s: z;
        CREATE MACRO via(name) AS TABLE FROM query_table(name);
        CREATE MATERIALIZED VIEW a AS SELECT max(frequency) FROM {source};
        INSERT INTO sales VALUES (['main']); {REFRESH}""")
    assert db.sql("FROM a").fetchall() == [(2,)]


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT count(*) FROM p: live",
        "SELECT count(*) FROM (PIVOT p: live ON size USING max(frequency))",
        "SELECT count(*) FROM query_table('li' || 've'), query('FROM live')",
        "CREATE TABLE c (n INT); INSERT INTO c SELECT size FROM p: live; FROM c",
        "CREATE TABLE c (n INT); MERGE INTO c USING live ON false WHEN NOT MATCHED THEN INSERT VALUES (size); FROM c",
        "SET VARIABLE n = (SELECT count(*) FROM p: live); SELECT getvariable('n')",
    ],
)
def test_a_live_view_is_read_wherever_it_stands(db, statement):
    db.sql(f"CREATE VIEW live AS {mine()}")
    assert db.sql(statement).fetchall() == [(1,)]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("view", ["rep.v", "main.v"])
@pytest.mark.parametrize(
    "query",
    [
        mine(),
        mine("s: sales"),
        mine("query_table('sales')"),
        mine("query('FROM sales')"),
        mine("everything()"),
        f"WITH w AS (FROM sales) {mine('w')}",
        f"SELECT items AS itemset FROM sales, ({mine('range(1)', '[1]')})",
        f"SELECT items AS itemset FROM everything(), ({mine('range(1)', '[1]')})",
    ],
)
def test_a_view_keeps_the_schema_that_its_maker_meant(db, kind, view, query):
    db.sql(f"SET search_path = eu; CREATE MACRO everything() AS TABLE FROM sales; CREATE {kind} {view} AS {query}")  # fmt: skip
    assert items(db, view) == ["eu"]
    db.sql("CREATE TABLE rep.sales AS SELECT ['rep'] AS items")
    db.sql("CREATE OR REPLACE TABLE eu.sales AS SELECT ['new'] AS items")
    for path in ("main", "rep", "eu"):
        db.sql(f"SET search_path = {path}; {REFRESH}")
        assert (items(db, view), db.sql("SELECT current_schema()").fetchall()) == (
            ["new"],
            [(path,)],
        )


@pytest.mark.parametrize("kind", KINDS)
def test_a_later_table_does_not_take_over_a_name(db, kind):
    db.sql(f"CREATE {kind} rep.v AS {mine()}; CREATE TABLE rep.sales AS SELECT ['rep'] AS items")
    db.sql(REFRESH)
    assert items(db, "rep.v") == ["main"]
    assert "sales" in failure(db, f"DROP TABLE main.sales; {REFRESH}; FROM rep.v").message


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("source", ["sales", "main.sales", '"SALES" AS s', "query_table('sales')", "via(sales)"])  # fmt: skip
def test_no_temporary_object_hides_a_name(db, kind, source):
    db.sql(f"""
        CREATE MACRO mark(word) AS word || '!'; CREATE MACRO via(name) AS TABLE FROM query_table(name);
        CREATE TYPE code AS VARCHAR;
        CREATE {kind} v AS SELECT itemset, mark('x'), (SELECT max(items) FROM sales)
                           FROM ({mine(source, "[reverse(mark(items[1]))::code]")})""")
    before = db.sql("FROM v")
    db.sql("""
        CREATE TEMP TABLE sales AS SELECT ['temp'] AS items; CREATE TEMP MACRO mark(word) AS 'temp';
        CREATE TEMP MACRO reverse(word) AS 'temp'; CREATE TEMP TYPE code AS INTEGER""")
    after = db.sql(f"{REFRESH}; FROM v")
    assert (after.columns, after.fetchall()) == (before.columns, [(["!niam"], "x!", ["main"])])


@pytest.mark.parametrize("kind", KINDS)
def test_a_name_that_cannot_be_qualified_is_refused_while_it_is_hidden(db, kind):
    db.sql(f"CREATE VIEW plain AS FROM sales; CREATE {kind} v AS {mine('plain')}")
    db.sql("CREATE TEMP TABLE sales AS SELECT ['temp'] AS items")
    error = failure(db, f"{REFRESH}; FROM v")
    assert (error.sqlstate, "In the view v" in error.message) == ("42P09", True)


def test_a_view_that_is_made_beside_a_temporary_table(db):
    db.sql(
        "CREATE TEMP TABLE sales AS SELECT ['temp'] AS items; CREATE TEMP TABLE only_here AS FROM sales"
    )
    assert "stored sales" in db.sql(f"CREATE MATERIALIZED VIEW v AS {mine()}").notices[0]
    db.sql(f"CREATE MATERIALIZED VIEW w AS {mine('only_here')}; CREATE TEMP VIEW x AS {mine()}")
    assert [items(db, view) for view in "vwx"] == [["main"], ["temp"], ["temp"]]


@pytest.mark.parametrize("source", ["sales", "eu.sales", "shop.eu.sales"])
def test_a_renamed_or_attached_file(filed, tmp_path, source):
    filed.sql(f"SET search_path = eu; CREATE VIEW rep.live AS {mine(source)}")
    filed.sql(f"CREATE MATERIALIZED VIEW rep.kept AS {mine(source)}")
    assert "shop" not in filed.sql("SELECT list(bindings -> '$..schema')::TEXT FROM _basketry.views").fetchall()[0][0]  # fmt: skip
    filed.close()
    renamed = (tmp_path / "shop.duckdb").rename(tmp_path / "other.duckdb")
    with basketry.connect(renamed) as con:
        con.sql(f"INSERT INTO eu.sales VALUES (['new']); {REFRESH}")
        assert items(con, "rep.live") == items(con, "rep.kept") == ["eu", "new"]
    with basketry.connect() as con:
        con.sql(f"{SETUP}; ATTACH '{renamed}' AS third; REFRESH MATERIALIZED VIEW third.rep.kept")
        assert items(con, "third.rep.live") == items(con, "third.rep.kept") == ["eu", "new"]


@pytest.mark.parametrize(
    ("name", "meant"), [("format-0001-schemas", "main"), ("format-0002", "eu")]
)
def test_stored_catalogs_keep_their_meaning(tmp_path, name, meant):
    """The views in rep were made under search_path = eu. Never write these files again."""
    path = tmp_path / "old.duckdb"
    path.write_bytes(gzip.decompress((Path(__file__).parents[1] / f"stored/{name}.duckdb.gz").read_bytes()))  # fmt: skip

    def check(con):
        found = [items(con, view) for view in ("eu.live", "eu.kept", "rep.live", "rep.kept")]
        assert found == [["eu"], ["eu"], [meant], [meant]]
        assert con.sql("FROM rep.live").columns == con.sql("FROM rep.kept").columns == ["itemset", "total(size)"]  # fmt: skip

    with basketry.connect(path, read_only=True) as con:
        check(con)
    with basketry.connect(path) as con:
        con.sql(
            "CREATE TEMP TABLE sales AS SELECT ['temp'] AS items; CREATE TEMP MACRO total(n) AS 0"
        )
        for change in ("", f"CREATE VIEW another AS {mine()}"):
            con.sql(f"{change}; {REFRESH}")
            check(con)
        assert con.sql("FROM _basketry.alembic_version").fetchall() == [("0004",)]


@pytest.mark.parametrize(
    "statement",
    [
        "INSERT INTO kept FROM kept",
        "INSERT OR IGNORE INTO main.KEPT (size) VALUES (1)",
        f"INSERT INTO kept {mine()}; {mine()}",
        "UPDATE kept SET size = 2",
        "DELETE FROM kept",
        "TRUNCATE kept",
        "WITH gone AS (DELETE FROM kept RETURNING *) FROM gone",
        "WITH one AS (SELECT 1) MERGE INTO kept USING one ON true WHEN MATCHED THEN DELETE",
        "COPY kept FROM 'kept.parquet'",
        "ALTER TABLE kept ADD COLUMN note TEXT",
        "ALTER TABLE kept DROP COLUMN size",
        "ALTER TABLE IF EXISTS kept ALTER size TYPE TEXT",
        "EXPLAIN ANALYZE DELETE FROM kept",
        "PREPARE p AS DELETE FROM kept; EXECUTE p",
        "CREATE TRIGGER t AFTER INSERT ON sales FOR EACH STATEMENT DELETE FROM kept; INSERT INTO sales VALUES ([])",
        "ALTER TABLE kept RENAME TO other; ALTER TABLE other RENAME TO kept; DELETE FROM kept",
        "BEGIN; DROP TABLE kept; SELECT 1; ROLLBACK; DELETE FROM kept",
    ],
)
def test_only_a_refresh_changes_a_materialized_view(db, statement):
    before = db.sql(f"CREATE MATERIALIZED VIEW kept AS {mine()}; FROM kept").fetchall()
    assert failure(db, statement).sqlstate == "42809"
    assert db.sql("FROM kept").fetchall() == before


def test_a_like_named_table_can_be_changed(db, tmp_path):
    db.sql("CREATE MATERIALIZED VIEW kept AS SELECT 1 AS n; CREATE TABLE eu.kept AS FROM kept")
    db.sql(
        "INSERT INTO eu.kept FROM kept; SET search_path = eu; INSERT INTO kept VALUES (3); USE main"
    )
    (tmp_path / "more.csv").write_text("n\n1\n2\n")
    with pytest.raises(basketry.Error, match="materialized view"):
        db.load(tmp_path / "more.csv", table="kept", append=True, layout="table")
    db.sql("DROP MATERIALIZED VIEW kept; CREATE TABLE kept (n INT); INSERT INTO kept FROM eu.kept")
    assert db.sql("SELECT sum(n) FROM kept").fetchall() == [(5,)]


def test_the_server_refuses_those_changes_too(pg):
    for statement in ("INSERT INTO rules (size) VALUES (1)", "COPY rules FROM STDIN"):
        with pytest.raises(Exception, match="only a refresh"):
            pg.execute(statement)


def test_a_materialized_view_keeps_collations(filed, tmp_path):
    rules = "MINE RULES OF word PER id FROM lines HAVING frequency >= 1"
    path = tmp_path / "shop.duckdb"
    filed.sql("CREATE TABLE lines (id INT, word TEXT COLLATE NOCASE); INSERT INTO lines VALUES (1, 'tea'), (1, 'jam')")  # fmt: skip
    filed.sql(f"CREATE TABLE t AS {rules}")
    filed.close()
    # The process ends without a checkpoint, so the next one replays the log.
    script = f"import basketry, os; basketry.connect({str(path)!r}).sql({f'CREATE MATERIALIZED VIEW v AS SELECT *, {{a: antecedent}} AS s FROM ({rules})'!r}); os._exit(0)"
    subprocess.run([sys.executable, "-c", script], check=True)
    with basketry.connect(path) as con:
        for change in ("", f"CREATE INDEX i ON v (size); {REFRESH}"):
            con.sql(change)
            ask = "FROM recommend('{}', ['TEA'], 3)"
            assert con.sql(ask.format("v")).fetchall() == con.sql(ask.format("t")).fetchall() != []
        assert con.sql(
            "SELECT count(*) FROM v, duckdb_indexes() WHERE s.a[1] = 'TEA'"
        ).fetchall() == [(1,)]
        con.sql(
            f"CREATE OR REPLACE TABLE lines AS SELECT 1 AS id, unnest(['tea', 'jam']) AS word; {REFRESH}"
        )
        assert con.sql(ask.format("v")).fetchall() == []


@pytest.mark.parametrize("analyze", [False, True])
def test_explain_of_a_live_view_is_that_of_its_mine(db, analyze):
    query = f"{mine()} AND size < 3"
    db.sql(f"CREATE VIEW live AS {query}")
    through, direct = (explain(db, each, analyze) for each in ("SELECT size FROM live", query))
    names = ("method", "reason", "queries", "segments", "scans")
    assert [through.get(name) for name in names] == [direct.get(name) for name in names]
    outer = explain(db, mine("live", "itemset"), analyze)["queries"]
    assert [each["relation"] for each in outer] == ["sales", "live"]
    assert "In the view live" in failure(db, "DROP TABLE sales; EXPLAIN FROM live").message


@pytest.mark.parametrize(
    "statement",
    ["SELECT 1", "SELECT count(*) FROM plain", "INSERT INTO sales VALUES ([])", "BEGIN; CREATE OR REPLACE TABLE c (n INT); COMMIT; FROM c", mine()],
)  # fmt: skip
def test_views_cost_other_statements_no_query(db, monkeypatch, statement):
    def queries():
        db.sql(statement)
        asked, calling = [], Database._calling
        with monkeypatch.context() as patch:
            patch.setattr(
                Database, "_calling", lambda self, sql: asked.append(sql) or calling(self, sql)
            )
            db.sql(statement)
        return asked

    db.sql("CREATE VIEW plain AS FROM sales")
    without = queries()
    db.sql(f"CREATE VIEW live AS {mine()}; CREATE MATERIALIZED VIEW kept AS FROM live")
    assert queries() == without


def test_another_connection_s_new_view_is_seen(filed, tmp_path):
    filed.sql("SELECT 1; BEGIN; FROM sales")
    with basketry.connect(tmp_path / "shop.duckdb") as other:
        other.sql(f"CREATE VIEW live AS {mine()}; CREATE MACRO m() AS TABLE FROM live")
    filed.sql("SELECT abs(1); COMMIT")
    assert items(filed, "m()") == ["main"]


def test_a_failed_transaction_ends_after_any_change_of_the_schema(filed, tmp_path):
    filed.sql("BEGIN")
    with pytest.raises(basketry.Error):
        filed.sql("SELECT error('failed')")
    with basketry.connect(next(tmp_path.glob("*.duckdb"))) as other:
        other.sql("CREATE VIEW later AS SELECT 1 AS one")
    filed.sql("ROLLBACK")
    assert filed.sql("FROM later").fetchall() == [(1,)]


@pytest.mark.parametrize(
    "source",
    [
        "outer_macro('z')",
        "(SELECT bin AS frequency FROM histogram(z, frequency, technique := 'sample'))",
        "(WITH RECURSIVE z AS (FROM z UNION FROM z) FROM z)",
    ],
)
def test_a_refresh_follows_a_name_through_macros_and_recursion(con, source):
    con.sql(f"""
        CREATE TABLE t AS SELECT [1] AS items;
        CREATE MACRO inner_macro(name) AS TABLE FROM query_table(name);
        CREATE MACRO outer_macro(name) AS TABLE FROM inner_macro(name);
        CREATE MATERIALIZED VIEW z AS MINE ITEMSETS OF items FROM t HAVING frequency > 0;
        CREATE MATERIALIZED VIEW a AS SELECT max(frequency)::INT FROM {source};
        INSERT INTO t VALUES ([1]);
        REFRESH MATERIALIZED VIEWS""")
    assert con.sql("FROM a").fetchall() == [(2,)]


@pytest.mark.parametrize("source", ["through()", "query('FROM t')"])
def test_a_name_that_cannot_be_qualified_does_not_move_silently(con, source):
    con.sql(f"""
        CREATE SCHEMA rep; CREATE TABLE t AS SELECT [1] AS items; CREATE MACRO through() AS TABLE FROM t;
        CREATE MATERIALIZED VIEW rep.v AS MINE ITEMSETS OF items FROM {source} HAVING frequency > 0;
        CREATE TABLE rep.t AS SELECT [2] AS items""")
    with pytest.raises(basketry.Error, match=r"now means rep\.t"):
        con.sql("REFRESH MATERIALIZED VIEWS")
