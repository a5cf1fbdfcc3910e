"""Aggregates in WITH against DuckDB's own join, LABEL, and what both refuse."""

import pytest

from tests.support.helpers import explain, failure, report_on, union, use

SHOP = "OF product PER order_id FROM sales"


@pytest.fixture
def lines(con):
    con.sql("""
        CREATE TYPE grade AS ENUM ('low', 'mid', 'high');
        CREATE TABLE lines AS
        SELECT hash(range) % 900 AS basket, (hash(range, 'item') % 5)::INT AS item,
               nullif((hash(range, 'n') % 41)::INT - 20, 7) AS n
        FROM range(4000)""")
    return con


def joined(con, aggregate):
    """For the pairs, by DuckDB alone."""
    return con.sql(f"""
        WITH held AS (SELECT DISTINCT basket, item FROM lines),
        pairs AS (SELECT a.basket, [a.item, b.item] AS itemset
                  FROM held AS a JOIN held AS b ON a.basket = b.basket AND a.item < b.item)
        SELECT itemset, {aggregate} AS total FROM pairs JOIN lines USING (basket)
        WHERE item IN itemset GROUP BY itemset ORDER BY itemset""")


def mined(con, aggregate):
    return con.sql(f"""
        SELECT itemset, total FROM (
            MINE ITEMSETS WITH ({aggregate} AS total) OF item PER basket FROM lines
            HAVING frequency >= 1 AND size = 2) ORDER BY itemset""")


AGGREGATES = [
    "sum(n::TINYINT)",
    "sum(n > 0)",
    "sum(abs(n)::UBIGINT * 922337203685477580)",
    "sum(n::HUGEINT * 10 ** 3)",
    "sum(n * 100000000000000000000000000000000)",
    "sum((n / 7)::DECIMAL(4, 1))",
    "sum((n / 7)::DECIMAL(38, 25))",
    "sum(n::FLOAT / 4)",
    "sum(if(n = 20 AND item = 0, 'nan'::DOUBLE, 1)) > 0",
    "sum(n) FILTER (WHERE n > 100)",
    "sum(NULL)",
    "sum(n::BIGNUM)",
    "sum(n) / count(n) + max(n) - min(n)",
    "avg(n)",
    "avg((n / 7)::DECIMAL(9, 2))",
    "avg(DATE '2026-01-01' + n)",
    "epoch(avg(to_days(n) + to_months(n) + to_seconds(n)))",
    "count(*) FILTER (n < 0)",
    "count(DISTINCT basket)",
    "count(DISTINCT n / 2)",
    "count(DISTINCT ['a', 'A', 'b'][n % 4] COLLATE NOCASE)",
    "count(DISTINCT [n, item])",
    "min(DATE '2026-01-01' + n * basket::INT)",
    "max(TIMESTAMPTZ '2026-01-01' + to_hours(n * basket::INT))",
    "max(['low', 'mid', 'high'][item % 3 + 1]::grade)",
    "min(md5(basket::VARCHAR))",
    "max({'a': n, 'b': basket})",
    "max(if(n = 20 AND item = 0, 'nan'::DOUBLE, n))::VARCHAR",
    "min(n * 100000000000000000000000000000000)",
    "min(n > -20)",
]


@pytest.mark.parametrize("aggregate", AGGREGATES)
def test_values_and_types_are_duckdb_s(lines, aggregate):
    expected = joined(lines, aggregate)
    rows = [
        (itemset, pytest.approx(total) if isinstance(total, float) else total)
        for itemset, total in expected.fetchall()
    ]
    for memory in (None, "100KB"):
        use(lines, memory=memory)
        found = mined(lines, aggregate)
        assert (found.types, found.fetchall()) == (expected.types, rows)


def test_a_sum_past_its_type_fails(lines):
    with pytest.raises(Exception, match="too large"):
        mined(lines, "sum(170141183460469231731687303715884105727)")


def test_without_per_a_row_is_its_own(con):
    con.sql("CREATE TABLE t AS FROM (VALUES (['a', 'b'], 5), (['a'], 2), ([], 9)) AS v(items, n)")
    found = con.sql("""
        MINE ITEMSETS WITH (sum(n) AS total, count(*) AS rows, count(DISTINCT n) AS kinds)
        OF items FROM t HAVING frequency >= 1 ORDER BY itemset""")
    assert [(row[0], *row[4:]) for row in found.fetchall()] == [
        (["a"], 7, 2, 2),
        (["a", "b"], 5, 1, 1),
        (["b"], 5, 1, 1),
    ]


def test_a_list_with_per_has_basket_sum(lines):
    query = "MINE ITEMSETS WITH (basket_sum(n) AS total) OF {} PER basket FROM lines HAVING frequency >= 1 ORDER BY itemset"
    expected = lines.sql(query.format("item")).fetchall()
    assert lines.sql(query.format("[item, item, NULL]")).fetchall() == expected


def test_a_batch_equals_its_queries_one_by_one(shop):
    queries = [
        f"MINE ITEMSETS WITH ({value} AS v) {SHOP} WHERE {where} HAVING support >= 2%"
        for value, where in [
            ("sum(quantity)", "region = 'North'"),
            ("sum(12 // quantity)", "quantity > 1"),
            ("size", "price > 2"),
            ("count(DISTINCT store)", "ordered_at < '2026-06-01'"),
        ]
    ]
    shop.sql("SET mine_cache = '0'")
    alone = [(at, *row) for at, query in enumerate(queries) for row in shop.sql(query).fetchall()]
    assert sorted(shop.sql(union(queries)).fetchall()) == sorted(alone)


def test_kept_answers_follow_the_values_and_names(lines):
    query = "MINE ITEMSETS WITH (label, {} AS v) OF item LABEL {} PER basket FROM lines HAVING frequency >= {} ORDER BY itemset"
    steps = [
        (query.format("sum(n)", "'a'", 100), "nothing"),
        (query.format("sum(n)", "'a'", 100), "result"),
        (query.format("sum(n) + 1", "'a'", 50), "baskets"),
        (query.format("sum(n)", "n", 50), "result"),
        (query.format("sum(-n)", "n", 50), "baskets"),
    ]
    for statement, reused in steps:
        assert report_on(lines, statement)["reused"] == reused
    lines.sql("UPDATE lines SET n = n * 2 + 1")
    kept = [lines.sql(statement).fetchall() for statement, _ in steps]
    lines.sql("SET mine_cache = '0'")
    assert kept == [lines.sql(statement).fetchall() for statement, _ in steps]


def test_names_from_another_table_are_never_stale(lines):
    lines.sql("CREATE TABLE names AS SELECT range AS id, 'old' || range AS name FROM range(5)")
    query = """
        MINE ITEMSETS WITH (label, sum((SELECT max(length(name)) FROM names)) / count(*) AS width)
        OF item LABEL (SELECT name FROM names WHERE id = item) PER basket FROM lines
        HAVING frequency >= 1 AND itemset = [0]"""
    assert lines.sql(query).fetchall()[0][4:] == ("old0", 4)
    lines.sql("UPDATE names SET name = 'newer' || id")
    assert lines.sql(query).fetchall()[0][4:] == ("newer0", 6)


def test_top_k_shows_values_and_a_view_keeps_them(shop):
    head = f"MINE ITEMSETS WITH (sum(price * $times) AS revenue) {SHOP} HAVING size = 2"
    tail = "ORDER BY frequency DESC LIMIT 5"
    expected = shop.sql(f"{head} AND frequency >= 50 {tail}", {"times": 2}).fetchall()
    assert shop.sql(f"{head} {tail}", {"times": 2}).fetchall() == expected
    for kind in ("VIEW live", "MATERIALIZED VIEW stored"):
        shop.sql(f"CREATE {kind} AS {head.replace('$times', '2')} {tail}")
        query = f"FROM {kind.split()[-1]} WHERE revenue > {expected[1][-1]} - 0.01"
        assert expected[1] in shop.sql(query).fetchall()


def test_a_mine_without_values_reads_no_more(shop):
    assert "totals" not in explain(shop, f"MINE ITEMSETS {SHOP} HAVING support >= 2%")["seconds"]


def test_new_words_can_name_columns(con):
    con.sql("CREATE TABLE levels AS SELECT 1 AS label, 2 AS levels, 3 AS cosine, 4 AS basket_sum")
    found = con.sql("""
        MINE RULES WITH (label, sum(basket_sum) AS total) OF [label, levels] FROM levels
        GROUP BY cosine HAVING frequency >= 1 AND cosine = 3 ORDER BY label""")
    assert [(row[0], *row[-2:]) for row in found.fetchall()] == [(3, "1 => 2", 4), (3, "2 => 1", 4)]
    found = con.sql(
        "MINE ITEMSETS WITH (label) OF label LABEL levels PER label FROM levels HAVING support > 0"
    )
    assert found.fetchall() == [([1], 1, 1, 1.0, "2")]


@pytest.mark.parametrize(
    ("head", "tail", "words"),
    [
        ("WITH (sum(price) AS s) OF [product, store]", "", "OF LEVELS"),
        ("WITH (sum(price) AS support) OF product", "", "Choose another name"),
        ("WITH (1 AS s, 2 AS S) OF product", "", "twice"),
        ("WITH (1 AS region) OF product", "GROUP BY region", "already has a column"),
        ("WITH (t + 1 AS s, 1 AS t) OF product", "", "earlier"),
        ("WITH (price AS s) OF product", "", "sum(price)"),
        ("WITH (sum(price)) OF product", "", " AS "),
        ("WITH (nonsense) OF product", "", "Choose from"),
        ("WITH (median(price) AS s) OF product", "", "WITH has sum"),
        ("WITH (sum(DISTINCT price) AS s) OF product", "", "Only count takes DISTINCT"),
        ("WITH (sum(max(price)) AS s) OF product", "", "cannot hold another"),
        ("WITH (sum(store) AS s) OF product", "", "sum(VARCHAR)"),
        ("WITH (consequent_sum(price) AS s) OF product", "", "Only MINE RULES"),
        ("WITH (min(unnest([price, 1])) AS s) OF product", "", "one value of each row"),
        ("WITH (max(row_number() OVER ()) AS s) OF product", "", "one value of each row"),
        ("WITH (avg(to_seconds(random())) AS s) OF product", "", "avg(epoch(x))"),
        ("WITH (sum(prise) AS s) OF product", "", "FROM's columns"),
        ("WITH (sum(price / size) AS s) OF product", "", "FROM's columns"),
        ("WITH (min(price::VARIANT) AS s) OF product", "", "mixes several types"),
        ("WITH (sum(COLUMNS('price|quantity')) AS s) OF product", "", "set of columns"),
        ("WITH (COLUMNS('size|frequency') AS s) OF product", "", "set of columns"),
        ("OF product LABEL COLUMNS('store|region')", "", "set of columns"),
        ("OF [product] LABEL store", "", "LABEL"),
        ("OF LEVELS (category, product) LABEL store", "", "LABEL"),
        ("OF product LABEL nowhere", "", "nowhere"),
    ],
)
def test_mistakes_say_what_to_write(shop, head, tail, words):
    query = f"MINE ITEMSETS {head} PER order_id FROM sales {tail} HAVING frequency >= 100"
    assert words in str(failure(shop, query))


@pytest.mark.parametrize(
    "tail",
    ["ORDER BY s DESC LIMIT 5", "HAVING s >= 1000", "HAVING s > 9 ORDER BY support DESC LIMIT 5"],
)
def test_a_value_sets_no_floor(shop, tail):
    error = failure(shop, f"MINE ITEMSETS WITH (sum(price) AS s) {SHOP} {tail}")
    assert "HAVING frequency >= 10" in error.hint


@pytest.mark.parametrize("key", ["sum(price) DESC", "count(*)", "basket_sum(price)"])
def test_an_aggregate_to_sort_by_is_named_in_with(shop, key):
    error = failure(shop, f"MINE ITEMSETS {SHOP} HAVING frequency >= 100 ORDER BY {key}")
    assert "Name it in WITH" in error.hint


def test_an_average_draws_each_value_once(lines):
    assert {total for _, total in mined(lines, "avg(if(random() < 0.5, 1, NULL))").fetchall()} == {
        1
    }


def test_a_sample_is_drawn_once_for_its_names(shop):
    query = "MINE ITEMSETS WITH (label) OF product LABEL upper(product) PER order_id FROM {} HAVING frequency >= 1 AND size = 1"
    assert "WITH drawn" in failure(shop, query.format("sales TABLESAMPLE 10 ROWS")).hint
    found = shop.sql(f"WITH drawn AS (FROM sales USING SAMPLE 10) {query.format('drawn')}")
    assert {row[-1] == row[0][0].upper() for row in found.fetchall()} == {True}


@pytest.mark.parametrize("item", ["(SELECT item)", "if(n < 0, 'x', item::VARCHAR)::INT"])
def test_names_beside_a_filter(lines, item):
    found = lines.sql(f"""
        MINE ITEMSETS WITH (label) OF {item} LABEL 'no. ' || item FILTER (WHERE n >= 0) PER basket
        FROM lines HAVING frequency >= 1 AND size = 1 ORDER BY label""")
    assert [row[-1] for row in found.fetchall()] == [f"no. {each}" for each in range(5)]


@pytest.mark.parametrize(
    ("items", "words"),
    [
        ("LEVELS (category, product)", "whole path"),
        ("upper(product) LABEL product", "not their names"),
    ],
)
def test_a_shown_name_in_having_gets_a_notice(shop, items, words):
    query = f"MINE ITEMSETS OF {items} PER order_id FROM sales HAVING support >= 5% AND 'tea' IN itemset"
    assert words in shop.sql(query).notices[0]


def test_an_average_of_moments_draws_each_once(lines):
    found = mined(lines, "avg(if(random() < 0.5, DATE '2026-01-01', NULL))::VARCHAR")
    assert {total for _, total in found.fetchall()} == {"2026-01-01 00:00:00"}
