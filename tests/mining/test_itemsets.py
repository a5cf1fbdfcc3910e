"""MINE ITEMSETS against brute force."""

from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import basketry
from tests.support import oracle
from tests.support.helpers import failure, frequencies, spelled, store

items = st.none() | st.integers(-2, 6)
baskets = st.lists(st.none() | st.lists(items, max_size=8), max_size=25)
keys = st.none() | st.integers(0, 4)
lines = st.lists(st.tuples(keys, st.sampled_from(["x", "y", "", None]), items), max_size=40)

OPERATORS = {
    "<": Fraction.__lt__,
    "<=": Fraction.__le__,
    "=": Fraction.__eq__,
    "<>": Fraction.__ne__,
    ">=": Fraction.__ge__,
    ">": Fraction.__gt__,
}
MIRRORED = {"<": ">", "<=": ">=", "=": "=", "<>": "<>", ">=": "<=", ">": "<"}


@st.composite
def comparisons(draw):
    measure = draw(st.sampled_from(["size", "frequency", "support"]))
    operator = draw(st.sampled_from(sorted(OPERATORS)))
    if measure == "support":
        value = draw(st.fractions(0, 1, max_denominator=12))
    else:
        value = draw(st.fractions(1, 5, max_denominator=2))
    number = f"{value.numerator}/{value.denominator}"
    text = draw(
        st.sampled_from(
            [f"{measure} {operator} {number}", f"{number} {MIRRORED[operator]} {measure}"]
        )
    )
    return text, lambda row: OPERATORS[operator](Fraction(row[measure]), value)


def memberships(item):
    return f"{item} IN itemset", lambda row: item in row["itemset"]


def compounds(parts):
    def both(pair):
        return f"({pair[0][0]} AND {pair[1][0]})", lambda row: pair[0][1](row) and pair[1][1](row)

    def either(pair):
        return f"({pair[0][0]} OR {pair[1][0]})", lambda row: pair[0][1](row) or pair[1][1](row)

    def negation(part):
        return f"NOT {part[0]}", lambda row: not part[1](row)

    pairs = st.tuples(parts, parts)
    return pairs.map(both) | pairs.map(either) | parts.map(negation)


conditions = st.recursive(
    comparisons() | st.integers(0, 3).map(memberships), compounds, max_leaves=5
)


@given(baskets, st.integers(0, 25), st.sampled_from([">=", ">"]))
def test_lists_at_boundary_thresholds(shared, rows, count, operator):
    store(shared, rows)
    total = max(len(rows), 1)
    count = min(count, total)
    result = shared.sql(f"MINE ITEMSETS OF items FROM t HAVING support {operator} {count}/{total}")
    least = count + (operator == ">")
    assert sorted(result.fetchall()) == sorted(
        (list(itemset), len(itemset), frequency, frequency / total)
        for itemset, frequency in oracle.count_itemsets(rows).items()
        if frequency >= least
    )


@given(lines, st.integers(1, 3), st.booleans())
def test_order_lines(shared, rows, min_count, two_keys):
    schema = pa.schema({"a": pa.int64(), "b": pa.string(), "item": pa.int16()})
    shared.register(
        "lines",
        pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in rows], schema),
    )
    grouped, keyless = {}, 0
    for a, b, item in rows:
        key = (a, b) if two_keys else (a,)
        if None in key:
            keyless += 1
        else:
            grouped.setdefault(key, []).append(item)
    result = shared.sql(
        f"MINE ITEMSETS WITH (baskets) OF item PER {'a, b' if two_keys else 'a'} FROM lines "
        f"HAVING frequency >= {min_count}"
    )
    assert frequencies(result) == oracle.frequent(grouped.values(), min_count)
    assert all(row[-1] == len(grouped) for row in result.fetchall())
    assert [notice.split()[0] for notice in result.notices if "NULL" in notice] == [
        str(keyless)
    ] * bool(keyless)


@given(baskets, st.integers(1, 2))
def test_lists_with_a_key_are_united(shared, rows, min_count):
    store(shared, rows)
    united = [[item for row in rows[key::4] for item in row or ()] for key in range(4)]
    result = shared.sql(f"MINE ITEMSETS OF items PER id % 4 FROM t HAVING frequency >= {min_count}")
    assert frequencies(result) == oracle.frequent(united, min_count)


@given(baskets, conditions)
def test_any_having_condition(shared, rows, condition):
    store(shared, rows)
    text, passes = condition
    result = shared.sql(f"MINE ITEMSETS OF items FROM t HAVING {text} AND support > 0")
    assert frequencies(result) == {
        itemset: count
        for itemset, count in oracle.count_itemsets(rows).items()
        if passes(
            {
                "itemset": itemset,
                "size": len(itemset),
                "frequency": count,
                "support": Fraction(count, len(rows)),
            }
        )
    }


@pytest.mark.parametrize(
    ("rows", "having", "expected"),
    [
        ("ab " * 7 + "c " * 93, "support >= 0.07", {"a": 7, "b": 7, "ab": 7, "c": 93}),
        ("a a b b", "support >= 0.5", {"a": 2, "b": 2}),
        ("a a b b", "support > 0.5", {}),
        ("aab ab b", "frequency >= 1", {"a": 2, "b": 3, "ab": 2}),
        ("ab a ac", "frequency >= 1", {"a": 3, "b": 1, "c": 1, "ab": 1, "ac": 1}),
        ("a a a a a b", "support >= 5/6", {"a": 5}),
        ("a a a a a b", "support >= 0.83333333333333333333333333333333333333334", {}),
        (
            "a a a a a b",
            "support > 0 AND support > 0.83333333333333333333333333333333333333333 OR frequency = 7",
            {"a": 5},
        ),
        ("a a a b", "support > 0 AND support <= 0.74999999999999999999999999999999", {"b": 1}),
        ("a a a b", "support >= 1e-300 AND support <> 1e-300", {"a": 3, "b": 1}),
        ("ab ab ac", "frequency BETWEEN 2 AND 2", {"b": 2, "ab": 2}),
        ("ab ab ac", "frequency IN (1, 3)", {"a": 3, "c": 1, "ac": 1}),
        ("ab ab ac", "NOT support < 50%", {"a": 3, "b": 2, "ab": 2}),
        ("ab ab ac", "frequency >= 3 OR size = 2 AND frequency >= 2", {"a": 3, "ab": 2}),
        ("ab ab ac", "frequency >= (SELECT count(*) FROM t)", {"a": 3}),
        ("ab ab ac", "frequency >= ceil(2.1)", {"a": 3}),
        ("ab ab ac", "frequency >= 1 AND 10%frequency = 1", {"a": 3}),
        ("ab ab ac", "support >= 1% AND support * 2 > 150%", {"a": 3}),
        (
            "ab ab ac",
            "support >= 1% AND CASE WHEN size = 1 AND true THEN support > 70% END",
            {"a": 3},
        ),
        ("a a a a a b", "support >= (SELECT 5/6)", {"a": 5}),
        ("ab ab ac", "support >= (SELECT support FROM (SELECT 0.9 AS support))", {"a": 3}),
        ("ab ab ac", "frequency >= 2 AND size = (SELECT frequency - 1)", {"b": 2}),
        ("ab ab ac", "frequency >= 3 AND (NULL IS NULL OR size <= NULL)", {"a": 3}),
        ("ab ab ac", "support >= (60%) + (10%)", {"a": 3}),
        ("ab ab ac", "frequency >= 1e30", {}),
        ("ab ab ac", "frequency >= 1 AND size < 1", {}),
    ],
)
def test_small_cases(con, rows, having, expected):
    store(con, rows)
    assert spelled(con.sql(f"MINE ITEMSETS OF items FROM t HAVING {having}")) == expected


@pytest.mark.parametrize("value", [0.07, "0.07", Fraction(7, 100), np.float32(0.07)])
def test_a_parameter_counts_as_its_decimal_spelling(con, value):
    store(con, "ab " * 7 + "c " * 93)
    assert len(con.sql("MINE ITEMSETS OF items FROM t HAVING support >= ?", [value])) == 4


def test_one_long_basket(con):
    store(con, [list(range(30))])
    query = "MINE ITEMSETS OF items FROM t HAVING frequency >= 1"
    error = failure(con, query)
    assert isinstance(error, basketry.LimitExceeded)
    assert "mine_max_results" in error.message
    for target in ("CLOSED", "MAXIMAL"):
        assert frequencies(con.sql(query.replace("MINE", f"MINE {target}"))) == {
            tuple(range(30)): 1
        }
    assert len(con.sql(query + " AND size <= 2")) == 465
    assert len(con.sql(query + " AND size >= 28")) == 466


def test_the_result_limit_is_exact(con):
    store(con, [list(range(10))])
    query = "MINE ITEMSETS OF items FROM t HAVING frequency >= 1"
    assert len(con.sql(f"SET mine_max_results = 1023; {query}")) == 1023
    assert "1,022" in failure(con, f"SET mine_max_results = 1022; {query}").message


def test_filter_keeps_the_basket_and_where_removes_it(con):
    store(con, "ab ab z z")
    lines = "(SELECT id, unnest(items) AS item FROM t)"
    having = "HAVING frequency >= 1 AND size = 2"
    filtered = f"MINE ITEMSETS OF item FILTER (WHERE item <> 'z') PER id FROM {lines} {having}"
    removed = f"MINE ITEMSETS OF item PER id FROM {lines} WHERE item <> 'z' {having}"
    assert con.sql(filtered).fetchall() == [(["a", "b"], 2, 2, 0.5)]
    assert con.sql(removed).fetchall() == [(["a", "b"], 2, 2, 1.0)]


@pytest.mark.parametrize("tail", ["", "ORDER BY support"])
def test_an_empty_result_keeps_its_columns_and_types(con, tail):
    store(con, "a b")
    full = con.sql(f"MINE ITEMSETS OF items FROM t HAVING frequency >= 1 {tail}")
    for where in ("true", "false"):
        empty = con.sql(f"MINE ITEMSETS OF items FROM t WHERE {where} HAVING frequency >= 2 {tail}")
        assert empty.fetchall() == []
        assert empty.arrow().schema == full.arrow().schema
        assert empty.types == ["VARCHAR[]", "BIGINT", "BIGINT", "DOUBLE"]
