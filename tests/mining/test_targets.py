"""Every target, measure and clause, alone and combined, against brute force."""

from dataclasses import dataclass
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import basketry
from basketry.execution import dense, top_k
from basketry.planning.measures import extra_columns, shown_columns
from basketry.query import Target
from basketry.settings import KERNELS, METHODS
from tests.mining.test_itemsets import comparisons, compounds
from tests.support import oracle
from tests.support.helpers import store, use

GROUPS = 2
item = st.integers(0, 6)
tables = st.lists(st.lists(st.integers(0, 5), max_size=6, unique=True), min_size=2, max_size=16)
LIST_TESTS = {
    "{one} IN {side}": lambda side, named: named[0] in side,
    "{one} NOT IN {side}": lambda side, named: named[0] not in side,
    "list_contains({side}, {one})": lambda side, named: named[0] in side,
    "{one} = ANY({side})": lambda side, named: named[0] in side,
    "list_has_any({side}, {named})": lambda side, named: bool({*side} & {*named}),
    "{named} && {side}": lambda side, named: bool({*side} & {*named}),
    "list_has_all({side}, {named})": lambda side, named: {*side} >= {*named},
    "list_has_all({named}, {side})": lambda side, named: {*side} <= {*named},
    "{side} @> {named}": lambda side, named: {*side} >= {*named},
    "{side} <@ {named}": lambda side, named: {*side} <= {*named},
    "{side} = {named}": lambda side, named: side == named,
    "{side} <> {named}": lambda side, named: side != named,
    "list_sum({side}) % 3 = {one} % 3": lambda side, named: sum(side) % 3 == named[0] % 3,
}
SINGLE_TESTS = {
    "{side} = {one}": lambda side, named: side[0] == named[0],
    "{one} <> {side}": lambda side, named: side[0] != named[0],
    "{side} IN ({one}, 2)": lambda side, named: side[0] in (named[0], 2),
    "{side} IN {named}": lambda side, named: side[0] in named,
}
RULE_TESTS = [
    ("confidence >= 2/3", lambda row: row["confidence"] >= Fraction(2, 3)),
    ("confidence > 50%", lambda row: row["confidence"] > Fraction(1, 2)),
    ("lift > 1", lambda row: row["lift"] > 1),
    ("improvement > 0", lambda row: row["improvement"] > 0),
]
TARGETS = {
    "ITEMSETS": 0,
    "CLOSED ITEMSETS": 0,
    "MAXIMAL ITEMSETS": 0,
    "RULES": 1,
    "RULES CONSEQUENTS UP TO 2": 2,
}


@st.composite
def item_tests(draw, target):
    side = draw(
        st.sampled_from(["itemset", "antecedent", "consequent"] if TARGETS[target] else ["itemset"])
    )
    tests = SINGLE_TESTS if (side, target) == ("consequent", "RULES") else LIST_TESTS
    template, named = (
        draw(st.sampled_from(sorted(tests))),
        sorted(draw(st.sets(item, min_size=1, max_size=3))),
    )
    text = template.format(side=side, one=named[0], named=named)
    return f"({text})", lambda row: tests[template](row[side], named)


@dataclass
class Case:
    target: str
    grouped: bool
    floor: int | None
    condition: tuple
    ranking: str  # none, any group, limit, limit with a second key, or per group
    rows: int
    extras: tuple

    def sql(self):
        having = " AND ".join(
            [self.condition[0]] + [f"frequency >= {self.floor}"] * bool(self.floor)
        )
        group = "g" if self.grouped else "grouping_id"
        tail = {
            "limit": f"ORDER BY support DESC LIMIT {self.rows} OFFSET 1",
            "second key": f"ORDER BY frequency DESC, size DESC LIMIT {self.rows}",
            "per group": f"QUALIFY row_number() OVER (PARTITION BY {group} ORDER BY support DESC) <= {self.rows}",
        }.get(self.ranking, "")
        return (
            f"MINE {self.target} WITH ({', '.join(self.extras)}) OF items FROM t "
            f"{f'GROUP BY id % {GROUPS} AS g' if self.grouped else ''} "
            f"HAVING {f'ANY GROUP ({having})' if self.ranking == 'any group' else having} {tail}"
        )


@st.composite
def cases(draw):
    target = draw(st.sampled_from(sorted(TARGETS)))
    ranking = draw(
        st.sampled_from(["none", "none", "any group", "limit", "second key", "per group"])
    )
    leaves = (
        item_tests(target)
        | item_tests(target)
        | st.just(("size >= 2", lambda row: row["size"] >= 2))
    )
    if target != "MAXIMAL ITEMSETS":  # there, a comparison could move the floor
        leaves |= comparisons()
    if TARGETS[target]:
        leaves |= st.sampled_from(RULE_TESTS)
    condition = draw(
        st.just(("true", lambda row: True)) | st.recursive(leaves, compounds, max_leaves=3)
    )
    needs_floor = ranking in ("none", "any group") or target == "MAXIMAL ITEMSETS"
    floor = draw(st.integers(1, 3) if needs_floor else st.sampled_from([None, None, 2]))
    extras = ("baskets", "label")
    if TARGETS[target] and draw(st.booleans()):
        extras = tuple(name for name in extra_columns(Target("rules")) if name != "grouping_id")
    return Case(
        target, draw(st.booleans()), floor, condition, ranking, draw(st.integers(1, 7)), extras
    )


def expected(table, case):
    groups = [table[at::GROUPS] for at in range(GROUPS)] if case.grouped else [table]
    counts, most = list(map(oracle.count_itemsets, groups)), TARGETS[case.target]

    def patterns(group):
        found = {key: count for key, count in counts[group].items() if count >= (case.floor or 1)}
        if case.target[0] in "CM":
            found = oracle.condensed(found, 1, case.target[0] == "M")
        return [
            sides for key in found for sides in (oracle.splits(key, most) if most else [(key,)])
        ]

    def row(group, sides):
        make = oracle.rule_row if most else oracle.itemset_row
        found = make(*sides, counts[group], len(groups[group])) | {"g": group, "sides": sides}
        if "p_adjusted" in case.extras:
            items = sum(len(itemset) == 1 for itemset in counts[group])
            found |= oracle.more_measures(found, items, most)
        return found

    rows = [row(group, sides) for group in range(len(groups)) for sides in patterns(group)]
    rows = list(filter(case.condition[1], rows))
    if case.ranking == "any group":
        rows = [
            row(group, sides)
            for group in range(len(groups))
            for sides in {each["sides"] for each in rows}
        ]
    rows.sort(key=lambda each: (-each["support"], each["g"], each["size"], each["sides"]))
    if case.ranking == "limit":
        return rows[1 : case.rows + 1]
    if case.ranking == "second key":
        return sorted(
            rows, key=lambda each: (-each["frequency"], -each["size"], each["g"], each["sides"])
        )[: case.rows]
    if case.ranking == "per group":
        return [
            each
            for group in range(GROUPS)
            for each in [own for own in rows if own["g"] == group][: case.rows]
        ]
    return rows


def check(con, table, case):
    store(con, table)
    result = con.sql(case.sql())
    assert result.columns == ["g"] * case.grouped + [
        *shown_columns(Target("rules" if TARGETS[case.target] else "itemsets")),
        *case.extras,
    ]
    got, wanted = result.arrow().to_pylist(), expected(table, case)
    if case.ranking not in ("limit", "second key"):
        got, wanted = (
            sorted(rows, key=lambda row: (row.get("g", 0), row["label"])) for rows in (got, wanted)
        )
    for row in wanted:
        row |= {name: float(value) for name, value in row.items() if isinstance(value, Fraction)}
        if case.target == "RULES":
            (row["consequent"],) = row["consequent"]
        for name in ("p_value", "p_adjusted"):
            row[name] = pytest.approx(row.get(name, 0), rel=1e-11)
    assert got == [{name: row[name] for name in result.columns} for row in wanted], case.sql()


@settings(max_examples=settings().max_examples * 4)
@given(tables, cases())
def test_in_memory(shared, table, case):
    use(shared)
    check(shared, table, case)


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=settings().max_examples // 2)
@given(tables, cases(), st.sampled_from(KERNELS), st.sampled_from([3, 5, None]))
def test_under_every_method(shared, method, table, case, kernel, partition):
    use(shared, method=method, kernel=kernel, partition_baskets=partition)
    with pytest.MonkeyPatch.context() as patch:
        if partition == 5:  # as for sparse data
            patch.setattr(dense, "LEAST_DENSITY", 2)
        check(shared, table, case)


@given(tables, cases().filter(lambda case: case.ranking in ("limit", "second key", "per group")))
def test_when_every_tie_counts_as_huge(shared, table, case):
    use(shared)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(top_k, "_SPARE_ROWS", 1)
        patch.setattr(top_k, "_SPARE_FACTOR", 0)
        check(shared, table, case)


@pytest.mark.parametrize("draw", ["random() < 0.5", "coin()", "nextval('turns') % 2 = 0"])
def test_a_random_condition_is_drawn_for_each_row(con, draw):
    con.sql("CREATE MACRO coin() AS random() < 0.5; CREATE SEQUENCE turns; SELECT setseed(0.5)")
    query = f"MINE ITEMSETS OF range(8) FROM range(20) GROUP BY range HAVING support > 0 AND {draw}"
    kept = con.sql(f"SELECT count(*) FROM ({query}) GROUP BY range").fetchall()
    assert [60 < count < 195 for (count,) in kept] == [True] * 20


def test_a_random_item_is_drawn_once(con):
    item = "(FROM range(6) ORDER BY random() LIMIT 1)"
    query = f"MINE ITEMSETS OF range(6) FROM range(2) HAVING support > 0 AND {item} IN itemset"
    assert {len(con.sql(query)) for _ in range(8)} == {32}


@pytest.mark.parametrize(
    "ending",
    [
        "QUALIFY row_number() OVER (ORDER BY support DESC, itemset) <= 9 ORDER BY count(*) OVER (PARTITION BY size) DESC, itemset",
        "ORDER BY support DESC, count(*) OVER (PARTITION BY size) DESC, itemset LIMIT 3",
    ],
)
def test_a_window_in_order_by_sees_all_rows(con, ending):
    mine = "MINE ITEMSETS OF range(if(range = 0, 8, 3)) FROM range(4)"
    whole = con.sql(f"FROM ({mine} HAVING support > 0) {ending}")
    assert con.sql(f"{mine} HAVING support > 0 {ending}").fetchall() == whole.fetchall()
    with pytest.raises(basketry.Error, match="needs a floor"):
        con.sql(f"{mine} {ending}")
