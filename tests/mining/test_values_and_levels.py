"""Values, names, hierarchies and measures, alone and combined, against brute force."""

import csv
import io
from collections import Counter, namedtuple
from decimal import Decimal
from itertools import combinations

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import oracle
from tests.support.helpers import use

Line = namedtuple("Line", "basket shop top middle product name quantity price weight")
SCHEMA = pa.schema(
    zip(
        Line._fields,
        [pa.int32(), pa.int8(), *[pa.string()] * 4, pa.int64(), pa.decimal128(8, 2), pa.float64()],
        strict=True,
    )
)


def or_null(*values):
    return st.sampled_from([*values, None])


LINES = st.lists(
    st.builds(
        Line,
        st.integers(0, 5),
        st.integers(0, 1),
        or_null("Food", "Food", "a > b"),
        or_null("Dairy", "Food", ""),
        or_null("milk", "tea", "jam", 'x"y'),
        or_null("M", "T", "jam"),
        or_null(1, 1, 2, -1, 0, 2**62),
        or_null(Decimal("0.10"), Decimal("2.35"), Decimal("-2.35")),
        or_null(0.5, 1.25, -3.0),
    ),
    min_size=6,
    max_size=24,
)
SETTINGS = st.sampled_from(
    [
        {},
        {},
        {"memory": "64KB"},
        {"partition_baskets": 2},
        {"kernel": "fastarm"},
        {"method": "seqa"},
        {"method": "common_counting"},
        {"method": "amm"},
        {"method": "pmm_plus", "partition_baskets": 3},
    ]
)
TARGETS = [
    "ITEMSETS",
    "CLOSED ITEMSETS",
    "MAXIMAL ITEMSETS",
    "RULES",
    "RULES CONSEQUENTS UP TO 2",
]


def over(reduce, field, empty=None):
    def aggregate(lines):
        values = [value for line in lines if (value := getattr(line, field)) is not None]
        return reduce(values) if values else empty

    return aggregate


# Each is given the pattern's own lines, the consequent's, or all those of its baskets.
AGGREGATES = {
    "sum(price)": ("own", over(sum, "price")),
    "sum(quantity)": ("own", over(sum, "quantity")),
    "sum(weight)": ("own", over(sum, "weight")),
    "avg(weight)": ("own", over(lambda values: sum(values) / len(values), "weight")),
    "min(price)": ("own", over(min, "price")),
    "max(name)": ("own", over(max, "name")),
    "count(*)": ("own", len),
    "count(price)": ("own", over(len, "price", 0)),
    "count(DISTINCT name)": ("own", over(lambda values: len(set(values)), "name", 0)),
    "basket_sum(price)": ("basket", over(sum, "price")),
    "basket_sum(quantity)": ("basket", over(sum, "quantity")),
    "consequent_sum(quantity)": ("consequent", over(sum, "quantity")),
    "consequent_sum(weight)": ("consequent", over(sum, "weight")),
}
MEASURES = "jaccard cosine kulczynski imbalance zhang odds_ratio chi_square p_adjusted".split()


def quoted(text, separator):
    out = io.StringIO()
    csv.writer(out, delimiter=separator, lineterminator="").writerow([text])
    return "" if text is None else out.getvalue()


def paths_of(line):
    """{path: last step}, from the top down."""
    steps = line.top, line.middle, line.product
    return {
        " > ".join(quoted(each, ">") for each in steps[: depth + 1]): step
        for depth, step in enumerate(steps)
        if step is not None
    }


class World:
    """What a statement with these clauses must find in some lines."""

    def __init__(self, lines, form, is_filtered):
        self.lines = [line for line in lines if line.weight != -3.0]
        self.form, self.is_filtered = form, is_filtered
        chains = [list(paths_of(line)) for line in self.lines] if form == "levels" else []
        self.above = {pair for chain in chains for pair in combinations(chain, 2)}

    def items(self, line):
        if self.is_filtered and line.quantity == 2:
            return set()
        return set(paths_of(line)) if self.form == "levels" else {line.product} - {None}

    def names(self):
        if self.form == "levels":
            steps = {path: paths_of(line)[path] for line in self.lines for path in self.items(line)}
            uses = Counter(steps.values())
            return {path: step if uses[step] == 1 else path for path, step in steps.items()}
        chosen = {}
        for item in {line.product for line in self.lines} - {None}:
            votes = Counter(line.name for line in self.lines if line.product == item)
            del votes[None]
            best = min(votes, key=lambda name: (-votes[name], name), default=item)
            chosen[item] = best if self.form == "labelled" else item
        uses = Counter(chosen.values())
        return {
            item: f"{name} ({item})" if uses[name] > 1 else name for item, name in chosen.items()
        }

    def baskets(self, shop):
        found = {}
        for line in self.lines:
            if shop in (None, line.shop):
                found.setdefault(line.basket, []).append(line)
        return [(set().union(*map(self.items, lines)), lines) for lines in found.values()]

    def lowest(self, itemset):
        return tuple(
            item for item in itemset if not any((item, other) in self.above for other in itemset)
        )

    def patterns(self, shop, target, floor, most):
        """Each as (antecedent or itemset, consequent)."""
        found = oracle.frequent([items for items, _ in self.baskets(shop)], floor)
        if target in ("CLOSED ITEMSETS", "MAXIMAL ITEMSETS"):
            found = map(self.lowest, oracle.condensed(found, floor, target[0] == "M"))
        found = [each for each in found if len(each) <= most and each == self.lowest(each)]
        if "RULES" not in target:
            return {(each, ()) for each in found}
        return {rule for each in found for rule in oracle.splits(each, 1 + ("2" in target))}

    def row(self, shop, pattern, target, aggregates):
        baskets, (left, right) = self.baskets(shop), pattern
        whole = {*left, *right}
        lines = [line for items, lines in baskets if whole <= items for line in lines]
        scopes = {
            "basket": lines,
            "own": [line for line in lines if self.items(line) & whole],
            "consequent": [line for line in lines if self.items(line) & set(right)],
        }
        names = self.names()
        sides = [", ".join(quoted(names[item], ",") for item in side) for side in pattern if side]
        row = {"frequency": sum(whole <= items for items, _ in baskets), "size": len(whole)}
        row["label"] = " => ".join(sides)
        for at, text in enumerate(aggregates):
            scope, aggregate = AGGREGATES[text]
            row[f"v{at}"] = aggregate(scopes[scope])
        if right:
            counts = oracle.count_itemsets([items & whole for items, _ in baskets])
            items = len(set().union(*(items for items, _ in baskets)))
            rule = oracle.rule_row(left, right, counts, len(baskets))
            measures = oracle.more_measures(rule, items, 1 + ("2" in target))
            row |= {
                name: value if value is None else pytest.approx(float(value))
                for name, value in measures.items()
            }
            row |= {"antecedent_label": sides[0], "consequent_label": sides[1]}
        return row


def pattern_of(row):
    if "itemset" in row:
        return tuple(row["itemset"]), ()
    right = row["consequent"]
    return tuple(row["antecedent"]), tuple(right) if isinstance(right, list) else (right,)


@pytest.mark.parametrize("form", ["plain", "labelled", "levels"])
@settings(max_examples=settings().max_examples * 2 // 3)
@given(
    lines=LINES,
    chosen=SETTINGS,
    target=st.sampled_from(TARGETS),
    aggregates=st.lists(st.sampled_from(sorted(AGGREGATES)), max_size=4, unique=True),
    is_filtered=st.booleans(),
    grouping=st.sampled_from([None, "HAVING {}", "HAVING ANY GROUP ({})"]),
    floor=st.integers(1, 3),
    most=st.integers(2, 3),
    needs_lines=st.booleans(),
)
def test_against_brute_force(
    shared, form, lines, chosen, target, aggregates, is_filtered, grouping, floor, most, needs_lines
):
    shared.register("given", pa.Table.from_pylist([line._asdict() for line in lines], SCHEMA))
    shared.sql("CREATE OR REPLACE TABLE lines AS FROM given")
    use(shared, **chosen)
    is_rules, world = "RULES" in target, World(lines, form, is_filtered)
    aggregates = [each for each in aggregates if is_rules or "consequent" not in each]
    aggregates = ["count(*)", *aggregates] if needs_lines else aggregates
    extras = ["label", *(f"{each} AS v{at}" for at, each in enumerate(aggregates))]
    extras += ["antecedent_label", "consequent_label", *MEASURES] if is_rules else []
    items = {
        "plain": "product",
        "labelled": "product LABEL name",
        "levels": "LEVELS (top, middle, product)",
    }[form] + " FILTER (WHERE quantity IS DISTINCT FROM 2)" * is_filtered
    having = f"frequency >= {floor} AND size <= {most}" + " AND v0 >= 3" * needs_lines
    found = shared.sql(f"""
        MINE {target} WITH ({", ".join(extras)}) OF {items} PER basket
        FROM lines WHERE weight IS DISTINCT FROM -3.0
        {"GROUP BY ROLLUP (shop)" if grouping else ""} {(grouping or "HAVING {}").format(having)}""")

    shops = {None, *(line.shop for line in world.lines)} if grouping else {None}
    wanted = {
        (shop, pattern)
        for shop in shops
        for pattern in world.patterns(shop, target, floor, most)
        if not needs_lines or world.row(shop, pattern, target, ["count(*)"])["v0"] >= 3
    }
    if grouping and "ANY" in grouping:
        wanted = {(shop, pattern) for shop in shops for _, pattern in wanted}
    rows = found.arrow().to_pylist()
    assert Counter((row.get("shop"), pattern_of(row)) for row in rows) == Counter(wanted)
    for row in rows:
        expected = world.row(row.get("shop"), pattern_of(row), target, aggregates)
        assert {name: row[name] for name in expected} == expected
