"""What `.help mine` prints. The tests run its examples."""

MINE_HELP = """\
MINE { [CLOSED | MAXIMAL] ITEMSETS | RULES [CONSEQUENTS UP TO n] }
  [WITH (extra_column, ...)]
  OF { item PER key, ... | list | COLUMNS (column, ...) }
FROM ... [WHERE ...] [GROUP BY ...]
HAVING { condition | ANY GROUP (condition) }
[QUALIFY ...] [ORDER BY ...] [LIMIT n]

Itemsets have  itemset, size, frequency, support
Rules have     antecedent, consequent, size, frequency, support,
               confidence, lift
WITH adds      baskets, grouping_id, label; to rules also itemset,
               antecedent_frequency, consequent_frequency, leverage,
               conviction, improvement, p_value

HAVING needs a floor, such as support >= 1% or frequency >= 10, unless the
query ends in ORDER BY support DESC LIMIT n. WHERE picks rows before mining;
ask about items in HAVING.

Examples, for basketry --sample:

  MINE ITEMSETS OF product PER order_id FROM sales
  HAVING size >= 2 ORDER BY support DESC LIMIT 10;

  MINE RULES OF product PER order_id FROM sales
  HAVING support >= 1% AND 'tea' IN antecedent ORDER BY lift DESC;

  MINE ITEMSETS OF product PER order_id FROM sales GROUP BY region
  HAVING ANY GROUP (support >= 5% AND size = 3);"""
