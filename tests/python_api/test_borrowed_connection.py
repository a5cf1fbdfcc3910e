"""`connect` takes a DuckDB connection as it is, and gives it back so."""

import duckdb
import pyarrow as pa
import pytest

import basketry
from tests.support.baskets import FOUR, itemset_counts
from tests.support.helpers import frequencies, run_cli

MINE = "MINE ITEMSETS OF items FROM t HAVING support > 0"
STATE = "SELECT name, value FROM duckdb_settings()"


@pytest.fixture
def plain():
    with duckdb.connect() as connection:
        yield connection


def test_it_sees_what_the_connection_sees_and_changes_no_setting(plain):
    plain.register("t", pa.table({"items": FOUR}))
    before = plain.sql(STATE).fetchall()
    with basketry.connect(plain) as con:
        assert frequencies(con.sql(MINE)) == itemset_counts(FOUR)
        con.sql(
            "CREATE MATERIALIZED VIEW r AS MINE RULES OF items FROM (VALUES (['a', 'b'])) _(items) HAVING support > 0"
        )
        assert con.sql("SELECT item FROM recommend('r', ['a'], 1)").fetchall() == [("b",)]
        assert con.load(FOUR, "loaded").baskets == 4
        with pytest.raises(basketry.Error, match="nope") as caught:
            con.sql("MINE ITEMSETS OF nope FROM t HAVING support > 0")
        assert caught.value.sqlstate == "42703"
    assert plain.sql(STATE).fetchall() == before
    with pytest.raises(basketry.Error, match="closed"):
        con.sql("SELECT 1")
    assert plain.sql("SELECT count(*) FROM loaded").fetchall() == [(4,)]


def test_its_owner_goes_on_using_it(plain):
    with basketry.connect(plain) as con:
        plain.execute("CREATE TABLE t AS SELECT ['a'] AS items")
        con.sql(f"CREATE VIEW v AS {MINE}")
        plain.execute("BEGIN; INSERT INTO t VALUES (['b']); ALTER VIEW v RENAME TO w")
        assert frequencies(con.sql("FROM w")) == {("a",): 1, ("b",): 1}
        plain.execute("ROLLBACK")
        assert frequencies(con.sql("FROM v")) == {("a",): 1}
        with basketry.connect(plain) as second:
            assert len(second.sql(MINE)) == 1


def test_a_closed_one_is_refused(plain):
    plain.close()
    with pytest.raises(basketry.Error, match="closed"):
        basketry.connect(plain)


def test_the_command_opens_a_file_beside_other_readers(tmp_path):
    with basketry.connect(path := tmp_path / "shop.duckdb") as con:
        con.load(FOUR, "t")
    with duckdb.connect(path, read_only=True):
        assert run_cli(path, "--read-only", "-c", MINE)[0] == 0
        status, _, error = run_cli(path, "--read-only", "-c", "DROP TABLE t")
    assert (status, "read-only" in error) == (1, True)


@pytest.mark.parametrize("scope", ["GLOBAL", "SESSION"])
@pytest.mark.parametrize(
    "setting",
    ["produce_arrow_string_view", "arrow_output_list_view", "arrow_lossless_conversion", "arrow_large_buffer_size"],
)  # fmt: skip
def test_arrow_settings_change_no_answer(tmp_path, scope, setting):
    (tmp_path / "day.csv").write_text("order_id,product,price\n1,tea,1.5\n1,jam,2.5\n2,tea,1.5\n")
    queries = [
        "MINE RULES WITH (label) OF product PER order_id FROM t GROUP BY price > 0, 'a' || '' HAVING support > 0",
        "MINE ITEMSETS OF [price::DECIMAL(4, 1)] FROM t GROUP BY order_id::HUGEINT HAVING support > 0",
        "MINE ITEMSETS OF md5(product)::UUID PER order_id::TEXT FROM t HAVING support > 0",
        "MINE ITEMSETS OF COLUMNS (price > 2 AS dear, product) FROM t HAVING support > 0",
        "FROM (MINE ITEMSETS OF [product] FROM t HAVING support > 0) JOIN t ON product IN itemset",
    ]

    def answers(*changes):
        with duckdb.connect() as own, basketry.connect(own) as con:
            for change in changes:
                own.execute(f"SET {scope} {change}")
            before = own.execute("FROM duckdb_settings()").fetchall()
            con.load(tmp_path / "day.csv", table="t")
            results = list(map(con.sql, queries))
            assert own.execute("FROM duckdb_settings()").fetchall() == before
            return [(sorted(each.fetchall()), each.df().shape) for each in results]

    assert answers("arrow_output_version = '1.5'", f"{setting} = true") == answers()
