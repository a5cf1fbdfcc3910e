"""Each error points at the user's own text, marked ▶ here, and says what to change."""

import pytest

import basketry
from tests.support.helpers import failure, store

HEAD = "MINE ITEMSETS OF items FROM t"


@pytest.mark.parametrize(
    ("marked", "words"),
    [
        (f"▶{HEAD}", "HAVING support >= 1%"),
        (f"▶{HEAD} HAVING support >= 0.1 OR size = 1", "each side needs a floor"),
        (
            f"{HEAD} HAVING ▶support >= 5",
            "support >= 5% for a share of the baskets, or frequency >= 5",
        ),
        (f"{HEAD} HAVING size > 1 AND ▶500 < support", "Write frequency > 500"),
        (f"{HEAD} HAVING ▶support >= 150%", "100% is every basket"),
        (f"{HEAD} HAVING ▶frequency >= 3%", "Write support >= 3%"),
        (f"{HEAD} HAVING ▶frequency >= 0.03", "Write support >= 3%"),
        (f"{HEAD} HAVING ▶support >= 1/0", "divides by zero"),
        (f"▶{HEAD} HAVING support >= NULL", "needs a floor"),
        (f"{HEAD} HAVING support >= 60▶% - 10%", "in a sum as (5%)"),
        (f"{HEAD} HAVING support >= 50 ▶%", "with no space"),
        (f"{HEAD} HAVING support >= 0▶,5", "with a point"),
        (f"{HEAD} HAVING ▶count(*) >= 2", "frequency >= 10"),
        (f"{HEAD} HAVING support > 0 AND ▶items = ['a']", "IN itemset"),
        ("MINE ITEMSETS OF items FROM t ▶PER id", "OF items PER id FROM"),
        ("FROM (MINE ▶ITEMSET OF items FROM t)", "Expected ITEMSETS"),
        ("MINE ITEMSETS OF ▶1::UNION(n INT, s TEXT) PER id FROM t", "Cast them"),
        (f"{HEAD} GROUP BY ▶1 HAVING support > 0", "Name the columns"),
        (f"{HEAD} GROUP BY ▶nope HAVING support > 0", '"nope" not found'),
        (f"{HEAD} GROUP BY ▶len(items) AS size HAVING support > 0", "AS group_size"),
        (f"{HEAD} GROUP BY ▶CUBE ({'id, ' * 13})", "4,096 grouping sets"),
        (f"EXPLAIN (▶FORMAT YAML) {HEAD}", "FORMAT JSON"),
        ("MINE ▶CLOSED RULES OF items FROM t HAVING support > 0", "MINE CLOSED ITEMSETS"),
        (
            "▶MINE MAXIMAL ITEMSETS OF items FROM t ORDER BY support DESC LIMIT 5",
            "MAXIMAL needs a floor",
        ),
        ("▶MINE RULES OF items FROM t ORDER BY lift DESC LIMIT 5", "a plain ORDER BY support DESC"),
        (
            f"▶{HEAD} QUALIFY row_number() OVER (PARTITION BY size ORDER BY support DESC) < 3",
            "needs a floor",
        ),
        (
            f"▶{HEAD} HAVING ANY GROUP (size = 1) ORDER BY support DESC LIMIT 1",
            "ANY GROUP needs a floor",
        ),
        (f"{HEAD} HAVING ▶ANY GROUP (support > 0) AND size = 1", "whole HAVING"),
        (
            "MINE RULES OF items FROM t HAVING support > 0 AND ▶confidence >= 50",
            "confidence >= 50%",
        ),
        ("MINE RULES OF items FROM t GROUP BY ▶id AS lift HAVING support > 0", "AS group_lift"),
        ("MINE RULES CONSEQUENTS UP TO ▶0 OF items FROM t", "whole number"),
        ("MINE ITEMSETS WITH (▶leverage) OF items FROM t", "Only MINE RULES"),
        ("MINE ITEMSETS OF COLUMNS (▶'i.*') FROM t HAVING support > 0", "constant"),
        ("MINE ITEMSETS OF COLUMNS (id, ▶nope) FROM t HAVING support > 0", '"nope" not found'),
        ("MINE ITEMSETS OF COLUMNS (id) ▶PER id FROM t HAVING support > 0", "each row is a basket"),
        ("SET ▶mine_method = 'fast'", "auto, pmm_plus, pmm, amm, seqp, seqa, common_counting"),
        ("SET ▶mine_kernel = apriori", "auto, fastarm"),
        ("SET ▶mine_memory = 'lots'", "512MB"),
        (f"{HEAD} HAVING ▶suport >= 0.1", 'Candidate bindings: "support"'),
        (f"{HEAD} HAVING support >= 1% AND▶", "Expected a condition"),
        (f"{HEAD} HAVING support >= 1% AND ▶nope(itemset)", "nope does not exist"),
        (f"{HEAD} HAVING support >= 1% ORDER BY ▶lift", "Only MINE RULES has lift"),
        (f"{HEAD} HAVING support >= 1% ▶WHERE id > 1", "in this order"),
        (f"{HEAD} WHERE 'é日' = ▶nope HAVING support >= 1%", '"nope" not found'),
        (f"{HEAD} WHERE id > 1 ▶2 HAVING support >= 1%", "Syntax error"),
        (f"{HEAD} WHERE ▶support > 0.1", "belongs in HAVING"),
        (f"{HEAD} WHERE ▶(id > 1 HAVING support >= 1%", "never closed"),
        (f"{HEAD} WHERE id = ▶'a HAVING support >= 1%", "unterminated string"),
        (f"{HEAD} WHERE id > ▶$least HAVING support >= 1%", "No value was given"),
        (f"SELECT 1;\n{HEAD}\nWHERE items[1]▶::INT > 0 HAVING support >= 1%", "LINE 3"),
        ("MINE ITEMSETS OF ▶id FROM t HAVING support >= 1%", "OF id PER order_id"),
        (
            "MINE ITEMSETS OF ▶items[1] FROM t GROUP BY id HAVING support >= 1%",
            "OF items[1] PER id",
        ),
        ("MINE ITEMSETS OF items FROM ▶nope HAVING support >= 1%", "nope does not exist"),
        ("MINE ITEMSETS OF id PER ▶nope FROM t HAVING support >= 1%", '"nope" not found'),
        ("MINE ITEMSETS OF id PER ▶FROM t", "Expected a basket key"),
        ("MINE ITEMSETS OF id▶, id FROM t", "OF [id, id]"),
        ("MINE ITEMSETS OF items ▶HAVING support > 0", "Expected FROM"),
        ("MINE ITEMSETS ▶FROM t", "Expected OF"),
        ("MINE ▶ITEMSET OF items FROM t", "Expected ITEMSETS"),
        ("MINE▶", "Expected ITEMSETS"),
        ("MINE ITEMSETS WITH (▶nope) OF items FROM t", "baskets, "),
        (f"SELECT ▶nope FROM ({HEAD} HAVING support > 0)", '"nope" not found'),
        (f"FROM ({HEAD} HAVING support > 0) WHERE ▶nope", '"nope" not found'),
        (f"FROM mine('{HEAD} WHERE ''a'' = ▶nope HAVING support > 0')", '"nope" not found'),
        (f"FROM mine(▶'{HEAD}; DROP TABLE t')", "one whole query"),
        (f"FROM t o, ({HEAD} WHERE id = ▶o.id HAVING support > 0)", "not the query around it"),
        (f"FROM t o, ({HEAD} HAVING support > 0 AND size = ▶o.id)", "not the query around it"),
        (
            f"WITH RECURSIVE t AS (SELECT [1] items UNION SELECT itemset FROM (▶{HEAD} HAVING support > 0)) FROM t",
            "recursive",
        ),
        (f"CREATE MACRO m() AS TABLE ▶{HEAD} HAVING support > 0", "CREATE TABLE"),
        ("SELECT 'é', ▶nope FROM t", '"nope" not found'),
        ("SELECT 1 FROM ▶self", "does not exist"),
        ("SET ▶mine_max_results = 0", "whole number"),
        ("SET ▶mine_nope = 1", "mine_max_results"),
    ],
)
def test_error(con, marked, words):
    store(con, "ab a")
    error = failure(con, marked.replace("▶", ""))
    assert words in str(error)
    assert error.position == marked.index("▶")
    assert "MINE result" not in str(error)
    assert "exception_type" not in str(error)
    assert con.sql("SELECT count(*) FROM t").fetchall() == [(2,)]


@pytest.mark.parametrize("params", [[1, 2], {"other": 1}, "1", 1, [object()], [float("nan")]])
def test_wrong_parameters(con, params):
    assert failure(con, "MINE ITEMSETS OF [1] FROM range(1) HAVING support > ?", params).message


def test_wrong_calls(con, tmp_path):
    assert "UTF-8" in failure(con, "SELECT '\udcff'").message
    assert "text" in failure(con, None).message
    assert failure(con, "SELECT ?", [object()]).message
    with pytest.raises(basketry.Error):
        con.register("numbers", [1, 2])
    with pytest.raises(basketry.Error, match="missing"):
        basketry.connect(tmp_path / "missing" / "shop.duckdb")
    con.close()
    assert "closed" in failure(con, "SELECT 1").message
