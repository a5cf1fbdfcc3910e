"""A mining query as plain data: the tuple (R, a, Σ, Φ, β) of the PMM+ paper."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Literal

from basketry.sqltext import Sql

ITEMSET_COLUMNS = ("itemset", "size", "frequency", "support")
EXTRA_COLUMNS = ("baskets", "label")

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
class Opaque:
    """A condition that only DuckDB understands."""

    sql: Sql


Condition = AllOf | AnyOf | Comparison | Opaque  # NOT is already pushed into the leaves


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
    presentation: Presentation
