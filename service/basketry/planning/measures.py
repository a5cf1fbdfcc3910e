"""The one table of a result's columns. The parser, the help and the server all read it.

A new measure is an entry whose formula is SQL over a pattern's counts: `size`, `frequency`,
`baskets`, and for rules `antecedent_frequency` and `consequent_frequency`. A ratio is one
division, so that equal fractions give equal numbers, and over zero it is NULL. A product of counts
is exact in a DOUBLE up to 2^53, and beyond that equal products round alike.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Literal

from basketry.query import MiningQuery, Target
from basketry.sqltext import quote_name


@dataclass(frozen=True)
class Measure:
    name: str
    of: Literal["itemsets", "rules", "both"]
    type: str | None  # in SQL; None where it is that of the items
    formula: str | None = None  # None if the mined table has it; see `formula_of` for its braces
    is_extra: bool = False  # shown only if WITH names it
    needs: tuple[str, ...] = ()  # columns that `ResultBuilder` adds to the mined table only for it
    exact_over: str | None = None  # HAVING compares `frequency` over this count, as a fraction
    is_per_group: bool = False  # the same in all rows of a group
    gives_way: bool = False  # a group column may have its name, which then means that column


def _spelled(items: str) -> str:
    """A list of items as text, quoted as in CSV where that is needed to read it back."""
    return f"""array_to_string(list_transform({items}::VARCHAR[], lambda item: CASE
        WHEN regexp_matches(item, '^$|[,"]|=>') THEN '"' || replace(item, '"', '""') || '"'
        ELSE item END), ', ')"""


def _of_rules(
    name: str, formula: str | None, kind: str = "DOUBLE", needs: tuple[str, ...] = ()
) -> Measure:
    return Measure(name, "rules", kind, formula, is_extra=True, needs=needs, gives_way=True)


MEASURES = (
    Measure("itemset", "itemsets", None),
    Measure("antecedent", "rules", None),
    Measure("consequent", "rules", None),
    Measure("size", "both", "BIGINT"),
    Measure("frequency", "both", "BIGINT"),
    Measure("support", "both", "DOUBLE", "frequency::DOUBLE / baskets", exact_over="baskets"),
    Measure(
        "confidence",
        "rules",
        "DOUBLE",
        "frequency::DOUBLE / nullif(antecedent_frequency, 0)",
        exact_over="antecedent_frequency",
    ),
    Measure(
        "lift",
        "rules",
        "DOUBLE",
        """frequency::DOUBLE * baskets
        / nullif(antecedent_frequency::DOUBLE * consequent_frequency, 0)""",
    ),
    Measure("baskets", "both", "BIGINT", is_extra=True, is_per_group=True),
    Measure("grouping_id", "both", "BIGINT", is_extra=True, is_per_group=True),
    Measure("label", "itemsets", "VARCHAR", _spelled("{itemset names}"), is_extra=True),
    Measure(
        "label",
        "rules",
        "VARCHAR",
        f"{_spelled('{antecedent names}')} || ' => ' || {_spelled('{consequent names}')}",
        is_extra=True,
    ),
    Measure(
        "itemset",
        "rules",
        None,
        "list_sort(list_concat(antecedent, {consequents}), 'ASC')",
        is_extra=True,
    ),
    Measure("antecedent_frequency", "rules", "BIGINT", is_extra=True),
    Measure("consequent_frequency", "rules", "BIGINT", is_extra=True),
    Measure(
        "leverage",
        "rules",
        "DOUBLE",
        "{excess} / ({n} * {n})",
        is_extra=True,
    ),
    Measure(
        "conviction",
        "rules",
        "DOUBLE",
        """CASE WHEN frequency < antecedent_frequency
            THEN (baskets - consequent_frequency)::DOUBLE * antecedent_frequency
                / (baskets::DOUBLE * (antecedent_frequency - frequency))
        WHEN frequency > 0 AND consequent_frequency < baskets THEN 'infinity'::DOUBLE END""",
        is_extra=True,
    ),
    Measure(
        "improvement",
        "rules",
        "DOUBLE",
        """(frequency::HUGEINT * "rival antecedent"
            - "rival frequency"::HUGEINT * antecedent_frequency)::DOUBLE
        / nullif(antecedent_frequency::DOUBLE * "rival antecedent", 0)""",
        is_extra=True,
        needs=("rival frequency", "rival antecedent"),
    ),
    Measure("p_value", "rules", "DOUBLE", is_extra=True, needs=("p_value",)),
    _of_rules("p_adjusted", None, needs=("p_adjusted",)),
    _of_rules("jaccard", "{f} / nullif({a} + {c} - {f}, 0)"),
    _of_rules("cosine", "sqrt({f} * {f} / nullif({a} * {c}, 0))"),
    _of_rules("kulczynski", "{f} * ({a} + {c}) / nullif(2 * {a} * {c}, 0)"),
    _of_rules("imbalance", "abs({a} - {c}) / nullif({a} + {c} - {f}, 0)"),
    _of_rules("zhang", "{excess} / nullif(greatest({f} * ({n} - {a}), {a} * ({c} - {f})), 0)"),
    _of_rules(
        "odds_ratio",
        """CASE WHEN {f} < least({a}, {c})
            THEN {f} * ({n} - {a} - {c} + {f}) / (({a} - {f}) * ({c} - {f}))
        WHEN {f} * ({n} - {a} - {c} + {f}) > 0 THEN 'infinity'::DOUBLE END""",
    ),
    _of_rules(
        "chi_square",
        "{n} * {excess} * {excess} / nullif(({a} * ({n} - {a})) * ({c} * ({n} - {c})), 0)",
    ),
    _of_rules("antecedent_label", _spelled("{antecedent names}"), "VARCHAR"),
    _of_rules("consequent_label", _spelled("{consequent names}"), "VARCHAR"),
)
_SHORTHANDS = {
    "f": "frequency::DOUBLE",
    "a": "antecedent_frequency::DOUBLE",
    "c": "consequent_frequency::DOUBLE",
    "n": "baskets::DOUBLE",
    "excess": """(frequency::HUGEINT * baskets
        - antecedent_frequency::HUGEINT * consequent_frequency)::DOUBLE""",
}


def formula_of(measure: Measure, query: MiningQuery) -> str:
    """Besides the shorthands, `{consequents}` is always a list, and so are each side's names."""
    consequents = "[consequent]" if query.target.consequents is None else "consequent"
    lists = {"itemset": "itemset", "antecedent": "antecedent", "consequent": consequents}
    names = {
        f"{side} names": quote_name(names_column(side)) if query.needs_names else items
        for side, items in lists.items()
    }
    return (measure.formula or "").format_map(_SHORTHANDS | names | {"consequents": consequents})


def names_column(side: str) -> str:
    """Of the mined table, where items are shown under other names."""
    return f"MINE {side} names"


@cache
def measures_of(target: Target) -> dict[str, Measure]:
    """By name, in the order of the result."""
    kind = "rules" if target.kind == "rules" else "itemsets"
    measures = (measure for measure in MEASURES if measure.of in (kind, "both"))
    return {measure.name: measure for measure in measures if measure.name not in target.taken}


def taken_by_groups(target: Target, names: Iterable[str]) -> frozenset[str]:
    measures = measures_of(target)
    return frozenset(name for name in names if name in measures and measures[name].gives_way)


def shown_columns(target: Target) -> list[str]:
    return [name for name, measure in measures_of(target).items() if not measure.is_extra]


def extra_columns(target: Target) -> list[str]:
    return [name for name, measure in measures_of(target).items() if measure.is_extra]


def pattern_columns(target: Target) -> set[str]:
    """Those that differ between the rows of one group."""
    return {name for name, measure in measures_of(target).items() if not measure.is_per_group}


def used_measures(query: MiningQuery) -> list[Measure]:
    measures = measures_of(query.target).values()
    return [
        measure for measure in measures if not measure.is_extra or measure.name in query.mentions
    ]


def count_columns(query: MiningQuery) -> dict[str, str]:
    """The numbers that the mined table has for each pattern, with their SQL types."""
    names = ["size", "frequency"]
    if query.target.kind == "rules":
        names += ["antecedent_frequency", "consequent_frequency"]
    names += [name for measure in used_measures(query) for name in measure.needs]
    types = {measure.name: measure.type for measure in MEASURES}
    return {name: types.get(name) or "BIGINT" for name in names}
