"""Data frames, matrices and lists are loaded and registered as what they mean."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

import basketry
from tests.support.baskets import FOUR, assert_finds, itemset_counts
from tests.support.helpers import frequencies

GOODS = ["jam", "oats", "tea"]


def matrix(baskets):
    return np.array([[item in basket for item in GOODS] for basket in baskets])


def onehot(baskets):
    return pd.DataFrame(matrix(baskets), columns=GOODS)


def lines(baskets):
    rows = [(n, item) for n, basket in enumerate(baskets) for item in basket]
    return pd.DataFrame(rows, columns=["order_id", "product"])


OBJECTS = {
    "lists": lambda baskets: baskets,
    "tuples": lambda baskets: tuple(map(tuple, baskets)),
    "sets": lambda baskets: list(map(set, baskets)),
    "padded lists": lambda baskets: [[*each, None, np.nan][:3] for each in baskets],
    "pairs": lambda baskets: list(lines(baskets).itertuples(index=False)),
    "pairs below names": lambda baskets: [["order", "item"], *lines(baskets).to_numpy().tolist()],
    "a Series of lists": pd.Series,
    "a Series of sets": lambda baskets: pd.Series(map(frozenset, baskets)),
    "a Series of arrays": lambda baskets: lines(baskets).groupby("order_id")["product"].unique(),
    "a Series of text": lambda baskets: pd.Series(map(", ".join, baskets)),
    "an exploded Series": lambda baskets: pd.Series(baskets).explode(),
    "a Polars Series": pl.Series,
    "order lines": lines,
    "a key in the index": lambda baskets: lines(baskets).set_index("order_id"),
    "categories": lambda baskets: lines(baskets).astype({"product": "category"}),
    "slots": lambda baskets: pd.DataFrame([[*each, None, None][:3] for each in baskets]),
    "booleans": onehot,
    "ones": lambda baskets: onehot(baskets).astype(int),
    "nullable": lambda baskets: onehot(baskets).astype("boolean").replace(False, pd.NA),
    "sparse": lambda baskets: onehot(baskets).astype(pd.SparseDtype(bool, False)),
    "beside a date": lambda baskets: onehot(baskets).assign(day=dt.date(2026, 3, 1)),
    "a cross table": lambda baskets: pd.crosstab(
        lines(baskets).order_id, lines(baskets)["product"]
    ),
    "with margins": lambda baskets: pd.crosstab(
        lines(baskets).order_id, lines(baskets)["product"], margins=True
    ),
    "a pivot": lambda baskets: lines(baskets).assign(n=2).pivot_table(["n"], "order_id", "product"),
    "Polars": lambda baskets: pl.from_pandas(onehot(baskets)),
    "Polars lines": lambda baskets: pl.from_pandas(lines(baskets)).lazy(),
    "Arrow": lambda baskets: pa.table(onehot(baskets).astype("uint8")),
    "an array of names": lambda baskets: np.array([[*each, "", ""][:3] for each in baskets]),
}


@pytest.mark.parametrize("copies", [1, 500])
@pytest.mark.parametrize("kind", OBJECTS)
def test_loading(con, kind, copies):
    assert_finds(con, con.load(OBJECTS[kind](FOUR * copies), "t"), FOUR * copies)
    assert con.sql("SELECT view_name FROM duckdb_views() WHERE NOT internal").fetchall() == []


@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        np.asfortranarray,
        lambda cells: 3.0 * cells,
        scipy.sparse.csr_array,
        scipy.sparse.coo_matrix,
    ],
)
def test_a_matrix_has_a_row_for_each_basket(con, form):
    baskets = [*FOUR, []]
    assert_finds(con, con.load(form(matrix(baskets)), "t", item_names=GOODS), baskets)
    numbers = [list(map(GOODS.index, each)) for each in baskets]
    assert_finds(con, con.load(form(matrix(baskets)), "u"), numbers)
    with pytest.raises(basketry.Error, match="3 different names"):
        con.load(form(matrix(baskets)), "v", item_names=GOODS[:2])


@pytest.mark.parametrize(
    "baskets",
    [
        [[1, 2], [2, 3], [3, 4]],
        [["a", "b"], ["a", "c"]],
        [["tea", "jam"], ["tea", "jam"], ["tea", "oats"], ["milk", "jam"]],
        [["a", "b"], ["c", "d"]],
        [["7"], [], ["7", "8"]],
    ],
)
def test_a_list_s_baskets_are_taken_as_they_are(con, baskets):
    con.load(baskets, "t")
    assert con.sql("FROM t").fetchall() == list(enumerate(baskets, 1))


def test_other_columns_follow_the_items(con):
    con.load(
        onehot(FOUR).assign(store=list("abab")).set_index(pd.Index([7, 9, 8, 6], name="bill")), "t"
    )
    assert con.sql("FROM t LIMIT 2").fetchall() == [(1, ["jam", "tea"], 7, "a"), (2, GOODS, 9, "b")]


@pytest.mark.parametrize(
    "data",
    [42, [], {"a": [1]}, [{"a": 1}], [["a"], "b"], np.zeros((2, 2, 2)), pd.DataFrame()],
    ids=repr,
)
def test_what_is_no_data(con, data):
    with pytest.raises(basketry.Error):
        con.load(data, "t")


@pytest.mark.parametrize("kind", ["a Series of sets", "a Series of arrays", "a Polars Series"])
def test_registered_collections_are_lists(con, kind):
    con.register("f", OBJECTS[kind](FOUR))
    mine = f"MINE ITEMSETS OF {con.sql('FROM f').columns[-1]} FROM f HAVING support > 0"
    assert frequencies(con.sql(mine)) == itemset_counts(FOUR)


@pytest.mark.parametrize(
    ("usual", "rare", "expected"),
    [
        (2, 2.4, (2, 2.4)),
        (85123, "85123A", ("85123", "85123A")),
        (1, 2**70, (1, 2**70)),
        ("a", 7, ("a", "7")),
        (None, "a", (None, "a")),
        (Decimal("1.5"), Decimal("1.125"), (Decimal("1.5"), Decimal("1.125"))),
        ([1], [2, "x"], (["1"], ["2", "x"])),
        ([], {"b", "a"}, ([], ["a", "b"])),
    ],
)
def test_an_object_column_is_judged_on_all_rows(con, usual, rare, expected):
    con.register(
        "f", pd.DataFrame({"x": pd.Series([usual] * 7777 + [rare] + [usual] * 9000, dtype=object)})
    )
    assert tuple(x for (x,) in con.sql("FROM f LIMIT 2 OFFSET 7776").fetchall()) == expected


def test_an_index_bins_and_sparse_columns(con):
    frame = pd.DataFrame(
        {"age": pd.cut([5, 50, np.nan], [0, 18, 99]), "n": pd.arrays.SparseArray([0, 2, 0])},
        pd.Index([7, 8, 9], name="order_id"),
    )
    con.register("f", frame)
    assert con.sql("FROM f").fetchall() == [(7, "(0, 18]", 0), (8, "(18, 99]", 2), (9, None, 0)]


@pytest.mark.parametrize(
    "data",
    [matrix(FOUR), scipy.sparse.csr_array(matrix(FOUR)), FOUR]
    + [
        pd.Series(values, dtype=object)
        for values in (
            [["a"], "b"],
            [True, 2],
            [2**60 + 1, 0.5],
            [object()],
            [dt.date(2026, 1, 1), dt.datetime(2026, 1, 1, 5)],
        )
    ],
)
def test_register_refuses_what_it_would_change(con, data):
    with pytest.raises(basketry.Error, match=r"con\.load"):
        con.register("f", data)


@pytest.mark.parametrize("cells", [(1, 0), (1.0, 0.0), ("Yes", "No"), (2, 0)])
def test_absence_as_an_item_gets_its_cure(con, cells):
    con.register("f", pd.DataFrame(np.where(matrix(FOUR), *cells), columns=GOODS))
    (notice,) = con.sql("MINE ITEMSETS OF COLUMNS (*) FROM f HAVING support > 0").notices
    cured = con.sql(
        f"MINE ITEMSETS {notice[notice.index('OF COLUMNS') : notice.rindex(')') + 1]} FROM f HAVING support > 0"
    )
    assert (frequencies(cured), cured.notices) == (itemset_counts(FOUR), [])


def test_no_index_that_holds_data_is_lost(con):
    frame = pd.DataFrame({"p": ["tea", "tea", "jam", "jam"]}, index=[7, 8, 7, 8])
    assert_finds(con, con.load(frame, "t"), [["tea", "jam"]] * 2)
    con.register("f", frame.groupby("p")["p"].count())
    assert con.sql("FROM f").fetchall() == [("jam", 2), ("tea", 2)]
    con.register("f", frame.set_index("p", drop=False))
    assert con.sql("FROM f").columns == ["p"]


def test_a_vocabulary_names_the_columns_by_number(con):
    con.load(scipy.sparse.csr_array([[1, 0]]), "t", item_names={"jam": 1, "tea": 0})
    assert con.sql("FROM t").fetchall() == [(1, ["tea"])]
