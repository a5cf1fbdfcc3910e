"""Random batches under every method, against DuckDB's own grouping and brute force."""

from collections import Counter
from fractions import Fraction

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from basketry.planning import overlap
from basketry.settings import KERNELS, METHODS
from tests.support import oracle
from tests.support.helpers import explain, union, use

SCHEMA = pa.schema(
    {
        "k": pa.int64(),
        "x": pa.int32(),
        "g": pa.string(),
        "item": pa.int32(),
        "items": pa.list_(pa.int32()),
    }
)
items = st.integers(0, 4)
rows = st.lists(
    st.tuples(
        st.integers(0, 9) | st.none(),
        st.integers(0, 5) | st.none(),
        st.sampled_from(["a", "b", "B", None]),
        items | st.none(),
        st.lists(items, max_size=5) | st.none(),
    ),
    min_size=4,
    max_size=30,
)
atoms = st.one_of(
    st.builds(
        "x {} {}".format, st.sampled_from(["<", "<=", "=", "<>", ">=", ">"]), st.integers(0, 5)
    ),
    st.sampled_from(
        ["x IS NULL", "x BETWEEN 1 AND 3", "g IN ('a', 'B')", "k % 2 = 0", "k < 5", "x > 1.5"]
    ),
)
wheres = st.recursive(
    atoms,
    lambda parts: (
        st.builds("({} {} {})".format, parts, st.sampled_from(["AND", "OR"]), parts)
        | parts.map("NOT {}".format)
    ),
    max_leaves=3,
)
GROUPINGS = {
    "": [],
    "GROUP BY g": ["g"],
    "GROUP BY ROLLUP (g, x // 3)": ["g", "x // 3"],
    "GROUP BY CUBE (g COLLATE NOCASE, x > 2)": ["g COLLATE NOCASE", "x > 2"],
    "GROUP BY k > 4, GROUPING SETS ((g), (), g)": ["k > 4", "g"],
}
SHAPES = {
    "items": ("items", "rowid"),
    "item PER k": ("[item]", "k"),
    "items PER k, g": ("items", "k || g"),
}
queries = st.tuples(
    st.sampled_from(sorted(SHAPES)),
    st.none() | wheres,
    st.sampled_from(["", "", *GROUPINGS]),
    st.integers(1, 4).map(lambda count: ("frequency", count))
    | st.integers(1, 6).map(lambda tenths: ("support", Fraction(tenths, 10))),
    st.sampled_from([(1, 9), (1, 9), (2, 9), (1, 2), (2, 3)]),
)


def fill(con, table):
    con.register(
        "given",
        pa.Table.from_pylist([dict(zip(SCHEMA.names, row, strict=True)) for row in table], SCHEMA),
    )
    con.sql("CREATE OR REPLACE TABLE t AS FROM given")


def spell(shape, where, group_by, floor, sizes):
    return (
        f"MINE ITEMSETS WITH (grouping_id, baskets) OF {shape} FROM t {f'WHERE {where}' if where else ''} "
        f"{group_by} HAVING {floor[0]} >= {floor[1]} AND size BETWEEN {sizes[0]} AND {sizes[1]}"
    )


def folded(groups, group_by):
    return tuple(str(value).lower() if "NOCASE" in group_by else value for value in groups)


def expected(con, shape, where, group_by, floor, sizes):
    columns, (values, key) = GROUPINGS[group_by], SHAPES[shape]
    grouping_id = f"grouping_id({', '.join(columns)})" if columns else "0"
    select = ", ".join([*columns, grouping_id, f"list(({key}, {values}))"])
    answer = Counter()
    for *groups, lines in con.sql(
        f"SELECT {select} FROM t WHERE {where or 'true'} {group_by}"
    ).fetchall():
        baskets = {}
        for basket, members in lines or ():
            if basket is not None:
                baskets.setdefault(basket, []).extend(members or ())
        least = floor[1] * len(baskets) if floor[0] == "support" else floor[1]
        for itemset, count in oracle.count_itemsets(baskets.values()).items():
            if count >= least and sizes[0] <= len(itemset) <= sizes[1]:
                answer[folded(groups, group_by), itemset, count, len(baskets)] += 1
    return answer


def observed(result, group_by):
    return Counter(
        (folded([*groups, grouping_id], group_by), tuple(itemset), count, baskets)
        for *groups, itemset, _, count, _, grouping_id, baskets in result.fetchall()
    )


def check(con, batch):
    results = con.batch([spell(*query) for query in batch])
    for query, result in zip(batch, results, strict=True):
        assert observed(result, query[2]) == expected(con, *query), spell(*query)


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=settings().max_examples // 3)
@given(
    rows,
    st.lists(queries, min_size=1, max_size=4),
    st.sampled_from(KERNELS),
    st.sampled_from([2, 3, 7, None]),
)
def test_random_batches(shared, method, table, batch, kernel, partition):
    fill(shared, table)
    use(shared, method=method, kernel=kernel, partition_baskets=partition)
    check(shared, batch)


@settings(max_examples=settings().max_examples // 2)
@given(
    rows, queries, st.lists(st.none() | wheres, min_size=2, max_size=10), st.sampled_from([9, None])
)
def test_shared_searches(shared, table, query, clauses, partition):
    fill(shared, table)
    use(shared, partition_baskets=partition)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(overlap, "LEAST_SEGMENT_BASKETS", 0)
        patch.setattr(overlap, "LEAST_OVERLAP", 0)
        check(shared, [(query[0], where, *query[2:]) for where in clauses])


@settings(max_examples=settings().max_examples // 2)
@given(rows, st.lists(wheres, min_size=1, max_size=5))
def test_elementary_predicates_partition_the_selected_rows(shared, table, clauses):
    fill(shared, table)
    use(shared)
    batch = union(
        f"MINE ITEMSETS OF items FROM t WHERE {where} HAVING support > 0" for where in clauses
    )

    def selected(where):
        return [
            row for (row,) in shared.sql(f"SELECT rowid FROM t WHERE {where} ORDER BY 1").fetchall()
        ]

    segments = explain(shared, batch, analyze=False)["segments"]
    covered = [row for segment in segments for row in selected(segment["predicate"])]
    assert len(covered) == len(set(covered))
    for number, where in enumerate(clauses):
        own = [segment for segment in segments if number in segment["queries"]]
        assert sorted(row for segment in own for row in selected(segment["predicate"])) == selected(
            where
        )


VALUES = {
    "INTEGER": (["1", "2", "3"], ["2", "2.0", "2.4", "'2.4'", "2e0", "-1", "99999999999"]),
    "BIGINT": (
        ["9007199254740992", "9007199254740993"],
        ["9007199254740992e0", "9007199254740993"],
    ),
    "DOUBLE": (["0.1", "'nan'", "'inf'", "'-0.0'"], ["0.1", "0", "1e308", "'nan'", "1e-1"]),
    "FLOAT": (["0.1", "0.2"], ["0.1", "1e-1"]),
    "DECIMAL(5,2)": (["2.55", "2.56"], ["2.555", "2.55", "'2.555'", "3", "2.550"]),
    "DATE": (
        ["'2011-06-01'", "'2011-06-02'"],
        ["'2011-06-01'", "'2011-06-01 10:00'", "TIMESTAMP '2011-06-01 10:00'", "DATE '2011-06-02'"],
    ),
    "TIMESTAMP": (
        ["'2011-06-01'", "'2011-06-01 10:00'"],
        ["'2011-06-01'", "DATE '2011-06-01'", "'2011-06-01 12:00:00+02'"],
    ),
    "TIMESTAMPTZ": (
        ["'2011-06-01'", "'2011-06-01 10:00'"],
        ["'2011-06-01'", "DATE '2011-06-01'", "'2011-06-01 10:00:00+09'"],
    ),
    "VARCHAR": (["'a'", "'B'", "'it''s'", "''"], ["'a'", "'b'", "'it''s'", "''"]),
    "VARCHAR COLLATE NOCASE": (["'a'", "'B'", "'A'"], ["'a'", "'b'"]),
    "ENUM('z', 'a')": (["'z'", "'a'"], ["'a'", "'m'"]),
    "BOOLEAN": (["true", "false"], ["true", "0"]),
}


@pytest.mark.parametrize("kind", VALUES)
def test_conditions_mean_what_they_mean_in_a_select(con, kind):
    values, constants = VALUES[kind]
    con.sql(f"SET TimeZone = 'Asia/Tokyo'; CREATE TABLE t (v {kind})")
    con.sql("INSERT INTO t VALUES (NULL), " + ", ".join(f"({value})" for value in values))
    clauses = [
        f"v {operator} {constant}" for constant in constants for operator in ("<", "<=", "<>")
    ]
    clauses += [f"NOT {constants[0]} < v", "v IS NOT NULL", f"v NOT IN ({constants[0]}, NULL)"]
    batch = union(
        f"MINE ITEMSETS OF [rowid] FROM t WHERE {where} HAVING support > 0" for where in clauses
    )
    plain = union(f"SELECT [rowid] FROM t WHERE {where}" for where in clauses)
    assert sorted(row[:2] for row in con.sql(batch).fetchall()) == sorted(con.sql(plain).fetchall())


def test_an_expression_runs_only_on_its_own_rows(con):
    con.sql("CREATE TABLE t AS FROM (VALUES ('n', '1'), ('n', '1'), ('s', 'x')) v(kind, text)")
    batch = union(
        [
            "MINE ITEMSETS OF [text::INT::VARCHAR] FROM t WHERE kind = 'n' HAVING support > 0",
            "MINE ITEMSETS OF [text] FROM t WHERE kind = 's' HAVING support > 0",
        ]
    )
    assert sorted(con.sql(batch).fetchall()) == [(0, ["1"], 1, 2, 1.0), (1, ["x"], 1, 1, 1.0)]


def test_more_than_64_queries_and_several_relations(con):
    con.sql("CREATE TABLE t AS FROM range(300); CREATE TABLE u AS FROM range(7)")
    clauses = [f"t WHERE range % {number + 2} = 1" for number in range(70)] + ["u"]
    results = con.batch(
        [f"MINE ITEMSETS OF [1] FROM {clause} HAVING support > 0" for clause in clauses]
    )
    assert [result.fetchall()[0][2] for result in results] == [
        len(range(1, 300, n + 2)) for n in range(70)
    ] + [7]


def test_group_columns(shop):
    result = shop.sql(
        """MINE ITEMSETS WITH (grouping_id) OF category PER order_id FROM sales
           GROUP BY ROLLUP (sales.region, year(ordered_at) AS "the year")
           HAVING support >= 50% AND size = 1 AND (region IS NULL OR region = 'West') AND itemset = ['dairy']
           ORDER BY size"""
    )
    assert result.columns == [
        "region",
        "the year",
        "itemset",
        "size",
        "frequency",
        "support",
        "grouping_id",
    ]
    assert [(row[0], row[1], row[-1]) for row in result.fetchall()] == [
        ("West", 2026, 0),
        ("West", None, 1),
        (None, None, 3),
    ]
