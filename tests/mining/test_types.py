"""Items and keys of every ordinary type mean what they mean to DuckDB."""

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

# Three values in ascending order; then maybe another spelling of the first.
VALUES = {
    "TINYINT": ["-128", "0", "127"],
    "BIGINT": ["-9223372036854775807", "5", "9223372036854775807"],
    "UBIGINT": ["18446744073709551613", "18446744073709551614", "18446744073709551615"],
    "UINTEGER": ["4294967290", "4294967292", "4294967295"],
    "INTEGER": ["1000000", "1000002", "1000007"],
    "HUGEINT": ["-1", "9", "170141183460469231731687303715884105727"],
    "UHUGEINT": ["2", "10", "340282366920938463463374607431768211455"],
    "DECIMAL(20,2)": ["-1.50", "2.25", "10.00"],
    "DOUBLE": ["0.0", "'infinity'", "'nan'", "'-0.0'"],
    "FLOAT": ["0.1", "2", "10"],
    "VARCHAR": ["''", "'Z'", "'é'"],
    "BLOB": [r"'\x00'", "'a'", r"'\xFF'"],
    "DATE": ["'1969-12-31'", "'2024-02-29'", "'infinity'"],
    "TIME": ["'01:00:00'", "'09:00:00'", "'10:00:00'"],
    "TIMESTAMP": ["'1900-01-01'", "'2020-01-01 10:00:00.5'", "'2020-01-02'"],
    "TIMESTAMPTZ": ["'2020-01-01 12:00:00+02'", "'2020-01-01 11:00:00+00'", "'2021-01-01'"],
    "TIMETZ": ["'01:00:00+00'", "'09:00:00+01'", "'20:00:00+02'"],
    "INTERVAL": ["'1 month'", "'40 days'", "'1 year'", "'30 days'"],
    "UUID": [f"'{digit * 8}-0000-0000-0000-000000000000'" for digit in "07f"],
    "BIT": ["'001'", "'010'", "'111'"],
    "JSON": ["'1'", "'[1]'", "'{}'"],
    "ENUM('z', 'it''s', 'a')": ["'z'", "'it''s'", "'a'"],
    "STRUCT(n INTEGER, s VARCHAR)": ["(2, 'a, ''b')", "(10, 'NULL')", "(10, NULL)"],
    "VARCHAR COLLATE NOCASE": ["'a'", "'B'", "'c'", "'A'"],
    "VARCHAR COLLATE NOACCENT": ["'e'", "'f'", "'g'", "'é'"],
}


def fill(con, kind):
    low, middle, high, *other = VALUES[kind]
    again = other[0] if other else low
    con.sql(f"CREATE TABLE t (id INTEGER, x {kind})")
    rows = [(1, high), (1, low), (1, middle), (2, again), (2, high), (2, "NULL"), (3, middle)]
    con.sql("INSERT INTO t VALUES " + ", ".join(f"({key}, {value})" for key, value in rows))


@pytest.mark.parametrize("kind", VALUES)
@pytest.mark.parametrize(
    "source", ["x PER id FROM t", "xs FROM (SELECT list(x) xs FROM t GROUP BY id)"]
)
def test_items(con, kind, source):
    fill(con, kind)
    mined = con.sql(f"MINE ITEMSETS OF {source} HAVING frequency >= 2")
    assert mined.types[0] == con.sql("SELECT [x] FROM t").types[0]
    assert sorted(row[1:3] for row in mined.fetchall()) == [(1, 2)] * 3 + [(2, 2)]
    same = con.sql(
        f"SELECT itemset = (SELECT [min(x), max(x)] FROM t) "
        f"FROM (MINE ITEMSETS OF {source} HAVING frequency >= 2 AND size = 2)"
    )
    assert same.fetchall() == [(True,)]


@pytest.mark.parametrize("kind", VALUES)
def test_keys(con, kind):
    fill(con, kind)
    mined = con.sql("MINE ITEMSETS WITH (baskets) OF id PER x FROM t HAVING frequency >= 2")
    rows = sorted((itemset, count, total) for itemset, _, count, _, total in mined.fetchall())
    assert rows == [([1], 3, 3), ([1, 2], 2, 3), ([2], 2, 3)]
    assert len(mined.notices) == 1


@pytest.mark.parametrize("kind", [kind for kind in VALUES if kind != "DOUBLE"])
def test_python_values_are_those_of_duckdb(con, kind):
    with duckdb.connect() as plain:
        for each in (con, plain):
            each.sql("SET TimeZone = 'Asia/Tokyo'")
            fill(each, kind)
        query = "SELECT x, [x], x FROM t"
        assert repr(con.sql(query).fetchall()) == repr(plain.sql(query).fetchall())


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        ("[true, false]", [False, True]),
        ("[2, 1]::INTEGER[2]", [1, 2]),
        ("[[2], [1, 5]]", [[1, 5], [2]]),
        ("[(2, 'a'), (1, 'b')]", [(1, "b"), (2, "a")]),
    ],
)
def test_list_expressions(con, items, expected):
    result = con.sql(f"MINE ITEMSETS OF {items} FROM range(2) HAVING frequency >= 2 AND size = 2")
    assert result.fetchall() == [(expected, 2, 2, 1.0)]


@pytest.mark.parametrize(
    "items", ["[]", "[NULL]", "NULL::INTEGER[]", "NULL PER range", "1 PER NULL"]
)
def test_no_items_at_all(con, items):
    assert con.sql(f"MINE ITEMSETS OF {items} FROM range(2) HAVING support > 0").fetchall() == []


def test_collation_applies_to_having(con):
    fill(con, "VARCHAR COLLATE NOCASE")
    query = "MINE ITEMSETS OF x PER id FROM t HAVING frequency >= 2 AND 'C' IN itemset"
    assert len(con.sql(query)) == 2


@pytest.mark.parametrize(
    "make",
    [
        pa.table,
        pl.DataFrame,
        pd.DataFrame,
        lambda columns: pd.DataFrame(columns).astype({"item": "category", "id": "float"}),
    ],
)
def test_frames_in_and_out(con, make):
    con.register("lines", make({"id": [1, 1, 2, 2], "item": ["b", "a", "a", "b"]}))
    result = con.sql("MINE ITEMSETS OF item PER id FROM lines HAVING support >= 1 AND size = 2")
    assert result.columns == ["itemset", "size", "frequency", "support"]
    assert result.pl().rows() == result.fetchall() == [(["a", "b"], 2, 2, 1.0)]
    assert [list(itemset) for itemset in result.df()["itemset"]] == [["a", "b"]]
    assert isinstance(result.arrow(), pa.Table)
