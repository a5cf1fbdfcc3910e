"""A mining query as plain data: the tuple (R, a, Σ, Φ, β) of the PMM+ paper."""

from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from numbers import Real
from typing import Literal

from basketry.errors import InvalidValue
from basketry.sqltext import Sql

ITEMSET_COLUMNS = ("itemset", "size", "frequency", "support")
EXTRA_COLUMNS = ("baskets", "grouping_id", "label")

Operator = Literal["<", "<=", "=", "<>", ">=", ">"]


@dataclass(frozen=True)
class AllOf:
    """True when it has no parts."""

    parts: tuple["Condition", ...] = ()


@dataclass(frozen=True)
class AnyOf:
    parts: tuple["Condition", ...]


@dataclass(frozen=True)
class Comparison:
    """`size`, `frequency` or `support` against an exact number."""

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
class Opaque:
    """A condition that only DuckDB understands."""

    sql: Sql


Condition = AllOf | AnyOf | Comparison | ColumnTest | Opaque  # NOT is pushed into the leaves


@dataclass(frozen=True)
class Relation:
    """R: a FROM clause, with the WITH clauses that it needs, outermost first."""

    scopes: tuple[Sql, ...]
    tables: Sql
    sample: Sql


@dataclass(frozen=True)
class Items:
    """a: a list in each row, or, with keys, the values of all rows that share them."""

    expression: Sql
    keys: tuple[Sql, ...]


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

    extras: tuple[str, ...]
    qualify: Sql
    order_by: Sql
    limit: Sql  # with its keywords


@dataclass(frozen=True)
class MiningQuery:
    text: Sql
    relation: Relation
    items: Items
    where: Sql  # Σ
    having: Condition  # Φ and β; `planning.bounds` finds β once the baskets are counted
    grouping: Grouping
    presentation: Presentation
    shares_scan: bool  # false if its rows are random, or depend on which others are selected
    where_parts: Condition | None = None  # Σ taken apart, once a batch calls for that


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
