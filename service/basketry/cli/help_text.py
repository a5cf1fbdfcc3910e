"""What `.help mine` prints. The tests run its examples."""

from textwrap import fill

from basketry.planning.measures import extra_columns, shown_columns
from basketry.query import Target

_ITEMSETS, _RULES = Target("itemsets"), Target("rules")
_RULE_EXTRAS = [name for name in extra_columns(_RULES) if name not in extra_columns(_ITEMSETS)]


def _listed(lead: str, names: list[str]) -> str:
    return fill(", ".join(names), 72, initial_indent=lead.ljust(15), subsequent_indent=" " * 15)


MINE_HELP = f"""\
MINE {{ [CLOSED | MAXIMAL] ITEMSETS | RULES [CONSEQUENTS UP TO n] }}
  [WITH ({{ extra_column | expression AS name }}, ...)]
  OF {{ item [LABEL name] PER key, ... | LEVELS (top, ...) PER key, ...
     | list | COLUMNS (column, ...) }}
FROM ... [WHERE ...] [GROUP BY ...]
HAVING {{ condition | ANY GROUP (condition) }}
[QUALIFY ...] [ORDER BY ...] [LIMIT n]

{_listed("Itemsets have", shown_columns(_ITEMSETS))}
{_listed("Rules have", shown_columns(_RULES))}
{_listed("WITH adds", extra_columns(_ITEMSETS))}
{_listed("and to rules", _RULE_EXTRAS)}

HAVING needs a floor, such as support >= 1% or frequency >= 10, unless the
query ends in ORDER BY support DESC LIMIT n. WHERE picks rows before mining;
ask about items in HAVING.

Examples, for basketry --sample:

  MINE ITEMSETS OF product PER order_id FROM sales
  HAVING size >= 2 ORDER BY support DESC LIMIT 10;

  MINE ITEMSETS WITH (sum(price * quantity) AS revenue) OF product PER order_id
  FROM sales HAVING frequency >= 50 AND size >= 2 ORDER BY revenue DESC LIMIT 10;

  MINE RULES OF product PER order_id FROM sales
  HAVING support >= 1% AND 'tea' IN antecedent ORDER BY lift DESC;

  MINE ITEMSETS OF product PER order_id FROM sales GROUP BY region
  HAVING ANY GROUP (support >= 5% AND size = 3);"""
