"""A mining query as plain data: the tuple (R, a, Σ, Φ, β) of the PMM+ paper."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from numbers import Real
from typing import Literal

from basketry.errors import InvalidValue
from basketry.sqltext import Sql

Operator = Literal["<", "<=", "=", "<>", ">=", ">"]


@dataclass(frozen=True)
class AllOf:
    """True when it has no parts."""

    parts: tuple[Condition, ...] = ()


@dataclass(frozen=True)
class AnyOf:
    parts: tuple[Condition, ...]


@dataclass(frozen=True)
class Comparison:
    """`size`, `frequency`, `support` or `confidence` against an exact number."""

    measure: str
    operator: Operator
    value: Fraction


@dataclass(frozen=True)
class ColumnTest:
    """A column against a constant, as SQL. Without one, `=` is IS NULL and `<>` IS NOT NULL."""

    column: str
    operator: Operator
    constant: str | None


@dataclass(frozen=True)
class ItemTest:
    """Whether a side holds `any` or `all` of some items, lies `within` them, or `equals` them."""

    side: str  # itemset, antecedent or consequent
    inclusion: Literal["any", "all", "within", "equals"]
    items: tuple[str, ...]  # as SQL: single items, or else one list
    is_list: bool
    negated: bool
    sql: Sql  # the whole test, negation included
    rewritten: Sql = Sql()  # what DuckDB must run in its place, if that differs


@dataclass(frozen=True)
class Holds:
    """For planning: the itemset has one of these item codes, or with `negated` none."""

    codes: frozenset[int]
    negated: bool


@dataclass(frozen=True)
class Opaque:
    """A condition that only DuckDB understands."""

    sql: Sql
    is_random: bool = False  # so it may be evaluated only once
    is_per_group: bool = False  # in HAVING: all rows of a group pass, or none
    can_fail: bool = True  # in WHERE: some row may make it raise an error
    rewritten: Sql = Sql()  # likewise
    uses_values: bool = False  # in HAVING: it names one that WITH has defined


# NOT is already pushed into the leaves.
Condition = AllOf | AnyOf | Comparison | ColumnTest | ItemTest | Holds | Opaque


def leaves(condition: Condition) -> Iterator[Condition]:
    if isinstance(condition, AllOf | AnyOf):
        for part in condition.parts:
            yield from leaves(part)
    else:
        yield condition


def conjuncts(condition: Condition) -> tuple[Condition, ...]:
    return condition.parts if isinstance(condition, AllOf) else (condition,)


def spell_condition(condition: Condition) -> str | None:
    """For people to read. None if there is no condition."""
    match condition:
        case Opaque(sql) | ItemTest(sql=sql):
            return sql.text
        case Comparison(measure, operator, value):
            is_short = abs(value) < 2**60 and Fraction(f"{float(value):.12g}") == value
            return f"{measure} {operator} {f'{float(value):.12g}' if is_short else value}"
        case AllOf(parts):
            return " AND ".join(filter(None, map(spell_condition, parts))) or None
        case AnyOf(parts):
            return f"({' OR '.join(spell_condition(part) or 'true' for part in parts)})"
    return None


@dataclass(frozen=True)
class Target:
    kind: Literal["itemsets", "closed", "maximal", "rules"] = "itemsets"
    consequents: int | None = None  # CONSEQUENTS UP TO
    taken: frozenset[str] = frozenset()  # names of extra columns that its group columns have


@dataclass(frozen=True)
class Ranking:
    """Only this many rows with the highest `measure` can be in the result."""

    rows: int
    measure: str
    is_per_group: bool
    is_only_key: bool  # so ties go by size, then itemset


@dataclass(frozen=True)
class Relation:
    """R: a FROM clause, with the WITH clauses that it needs, outermost first."""

    with_clauses: tuple[Sql, ...]
    tables: Sql
    sample: Sql


@dataclass(frozen=True)
class Items:
    """a: a list in each row, or, with keys, the values of all rows that share them."""

    expression: Sql
    keys: tuple[Sql, ...]
    is_select_list: bool = False  # of COLUMNS (...); binding turns it into a list expression
    flags: tuple[str, ...] = ()  # if all those columns are BOOLEAN: their names, and it is a struct
    spelling: Sql = field(default=Sql(), compare=False)  # as written, once that has happened
    levels: tuple[Sql, ...] = ()  # of LEVELS (...); then it is a struct of their texts
    label: Sql = Sql()
    filter: Sql = Sql()  # the condition of FILTER, which is also a part of `expression`
    unfiltered: Sql = Sql()


Reduction = Literal["sum", "avg", "min", "max", "count", "distinct"]
Scope = Literal["own", "consequent", "basket"]  # which rows of a basket that holds the pattern


@dataclass(frozen=True)
class Aggregate:
    reduction: Reduction
    scope: Scope
    argument: Sql
    text: Sql = field(compare=False)

    @staticmethod
    def column(number: int) -> str:
        return f"MINE aggregate {number}"


@dataclass(frozen=True)
class NamedValue:
    name: str
    formula: Sql  # with a column for each aggregate
    written_name: Sql = field(compare=False)


@dataclass(frozen=True)
class GroupColumn:
    expression: Sql
    alias: str | None


@dataclass(frozen=True)
class Grouping:
    """Each set lists the columns that it groups by. Without GROUP BY there is one empty set."""

    columns: tuple[GroupColumn, ...] = ()
    sets: tuple[tuple[int, ...], ...] = ((),)


@dataclass(frozen=True)
class Presentation:
    """The clauses that act on the result as they do in any SELECT."""

    extras: tuple[str, ...]  # extra columns and named values
    qualify: Sql
    order_by: Sql
    limit: Sql  # with its keywords


@dataclass(frozen=True)
class MiningQuery:
    text: Sql
    target: Target
    relation: Relation
    items: Items
    where: Sql  # Σ
    having: Condition  # Φ and β; `planning.bounds` finds β once the baskets are counted
    grouping: Grouping
    presentation: Presentation
    in_any_group: bool
    ranking: Ranking | None
    mentions: frozenset[str]  # the extra columns that it shows or uses
    values: tuple[NamedValue, ...] = ()
    aggregates: tuple[Aggregate, ...] = ()

    @property
    def needs_names(self) -> bool:
        """Whether it has labels that show other names than its items' own."""
        has_label = any(name.endswith("label") for name in self.mentions)
        return has_label and bool(self.items.label or self.items.levels)


@dataclass(frozen=True)
class Query:
    """The paper's tuple, for `Connection.batch`. All but `min_support` is SQL.

    >>> print(Query("r1", "a2", where="a1 > 5", having="size < 4", min_support=0.03).sql())
    MINE ITEMSETS OF a2
    FROM r1
    WHERE a1 > 5
    HAVING support >= 0.03 AND (size < 4
    )
    """

    relation: str
    items: str
    where: str | None = None
    having: str | None = None
    min_support: float | Decimal | Fraction | None = None

    def sql(self) -> str:
        """Each part ends its line, as it may end in a comment."""
        if not isinstance(self.min_support, Real | Decimal | None):
            raise InvalidValue(f"min_support must be a number, not {self.min_support!r}.")
        floor = None if self.min_support is None else f"support >= {self.min_support}"
        having = " AND ".join(filter(None, [floor, self.having and f"({self.having}\n)"]))
        clauses = {"MINE ITEMSETS OF": self.items, "FROM": self.relation, "WHERE": self.where}
        clauses["HAVING"] = having
        return "\n".join(f"{keyword} {part}" for keyword, part in clauses.items() if part)
