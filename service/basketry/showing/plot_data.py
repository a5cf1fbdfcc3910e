"""Picks the rows of a result that a plot can show."""

from dataclasses import dataclass
from typing import NamedTuple

from duckdb import DuckDBPyRelation

from basketry.errors import InvalidValue
from basketry.planning.measures import MEASURES
from basketry.showing.cells import spell_items


class Pattern(NamedTuple):
    group: str
    items: list[str]  # the itemset, or the antecedent
    consequent: list[str]
    support: float
    confidence: float
    lift: float

    @property
    def label(self) -> str:
        return " ⇒ ".join(map(spell_items, filter(None, (self.items, self.consequent))))


@dataclass(frozen=True)
class PlotData:
    relation: DuckDBPyRelation  # with the columns of `Pattern`
    total: int
    has_rules: bool
    group_names: list[str]

    def top(self, count: int, order: str) -> list[Pattern]:
        ordered = self.relation.order(f"{order}, len(items), items, consequent, grp")
        return [Pattern(*row) for row in ordered.limit(count).fetchall()]

    def by_group(self, patterns: int, groups: int) -> tuple[list[Pattern], int, int]:
        """The rows of the commonest patterns in the fullest groups, and the count of each."""
        query = f"""
            WITH patterns AS (SELECT items, consequent, max(support) AS best
                              FROM rows GROUP BY ALL),
                 groups AS (SELECT grp, count(*) AS size FROM rows GROUP BY ALL)
            SELECT rows.*, (SELECT count(*) FROM patterns), (SELECT count(*) FROM groups) FROM rows
            JOIN (FROM patterns ORDER BY best DESC, items, consequent LIMIT {patterns})
                USING (items, consequent)
            JOIN (FROM groups ORDER BY size DESC, grp LIMIT {groups}) USING (grp)
            ORDER BY best DESC, items, consequent"""
        selected = self.relation.query("rows", query)
        rows = selected.fetchall() if selected is not None else []
        pattern_count, group_count = rows[0][-2:] if rows else (0, 0)
        return [Pattern(*row[:-2]) for row in rows], pattern_count, group_count


def plot_data(relation: DuckDBPyRelation, names: list[str], total: int) -> PlotData:
    """`relation` has the result's columns, as c0, c1, ..."""
    places = {name.lower(): at for at, name in enumerate(names)}
    has_rules = {"antecedent", "consequent", "support", "confidence", "lift"} <= places.keys()
    if not has_rules and not {"itemset", "support"} <= places.keys():
        raise InvalidValue(
            "This result has no itemsets or rules to plot.",
            hint=(
                "It needs the columns itemset and support, or antecedent, consequent, support, "
                "confidence and lift."
            ),
        )
    if not total:
        raise InvalidValue("This result has no rows to plot.")

    def listed(name: str) -> str:
        is_list = relation.types[places[name]].id == "list"
        return f"c{places[name]}::VARCHAR[]" if is_list else f"[c{places[name]}::VARCHAR]"

    first = places["antecedent" if has_rules else "itemset"]
    measure_names = {measure.name for measure in MEASURES}
    grouped = [at for at in range(first) if names[at].lower() not in measure_names]
    groups = [f"coalesce(c{at}::VARCHAR, '(all)')" for at in grouped]
    measures = [
        f"c{places[name]}::DOUBLE AS {name}" if has_rules or name == "support" else f"0 AS {name}"
        for name in Pattern._fields[3:]
    ]
    items = listed("antecedent" if has_rules else "itemset")
    consequent = listed("consequent") if has_rules else "[]::VARCHAR[]"
    group = f"concat_ws(' / ', {', '.join(groups)})" if groups else "''"
    columns = f"{group} AS grp, {items} AS items, {consequent} AS consequent, {', '.join(measures)}"
    shown = relation.project(columns).filter("support IS NOT NULL AND lift IS NOT NULL")
    return PlotData(shown, total, has_rules, [names[at] for at in grouped])
