"""What binding finds out about a query, as plain data for the planner."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from basketry.planning.dependencies import Dependencies
from basketry.query import (
    AllOf,
    AnyOf,
    Condition,
    MiningQuery,
    Reduction,
    Relation,
    Scope,
    conjuncts,
)
from basketry.sqltext import Sql, compose, join, under_with_clauses

NO_ROWS = AnyOf(())  # a condition that nothing passes

_BARE_COLUMN = re.compile(r'(?:\w+|"[^"]+")(?:\.(?:\w+|"[^"]+"))*')
_EQUAL_AS_TEXT = ("uuid", "hugeint", "uhugeint", "enum")


@dataclass(frozen=True)
class BoundColumn:
    """An expression over R. For a list of items, the type is that of its elements."""

    expression: Sql
    is_list: bool
    name: str = field(compare=False)
    type: str
    type_id: str
    is_plain: bool  # Arrow keeps its type, equality and order
    example: Sql = field(compare=False)  # a NULL of its type, collation included
    flags: tuple[str, ...] = ()  # if it is a struct of BOOLEANs: the item that each stands for
    is_paths: bool = False  # it is a struct of the steps of LEVELS, which stands for their paths
    keeps_relatives_apart: bool = False  # then searches pair no item with its ancestor

    @property
    def is_struct(self) -> bool:
        """Whether DuckDB gives a struct, of which Basketry makes the list of items."""
        return bool(self.flags) or self.is_paths

    @property
    def is_bare(self) -> bool:
        """Whether it is just a column, which no row can make fail."""
        return _BARE_COLUMN.fullmatch(self.expression.text) is not None

    @property
    def is_text(self) -> bool:
        return self.type_id == "varchar" and not self.is_list

    def as_value(self, name: str) -> str:
        """How the column, selected as `name`, is read when its values are needed."""
        brackets = "[]" if self.is_list else ""
        if self.type_id == "null":
            return f"{name}::INTEGER{brackets}"
        if self.is_plain or self.is_struct or self.type_id in ("float", "double"):
            return name
        return f"{name}::VARCHAR{brackets}"

    @property
    def can_be_hashed(self) -> bool:
        """Whether equal values are the same in Arrow. Otherwise only DuckDB can number them."""
        return self.is_plain or self.type_id in _EQUAL_AS_TEXT

    def as_key(self, name: str) -> str:
        """How it is read when only equality matters."""
        if self.can_be_hashed:
            return self.as_value(name)
        return f"CASE WHEN {name} IS NOT NULL THEN dense_rank() OVER (ORDER BY {name}) END"


class Amount(NamedTuple):
    """A column that aggregates range over."""

    column: BoundColumn
    is_ranked: bool  # only the order of its values matters


@dataclass(frozen=True)
class Total:
    """What a kernel can work out for each pattern."""

    reduction: Reduction  # but not avg
    scope: Scope
    column: BoundColumn

    @property
    def amount(self) -> Amount:
        return Amount(self.column, self.reduction not in ("sum", "count"))

    @staticmethod
    def column_name(number: int) -> str:
        return f"MINE total {number}"


class BoundAggregate(NamedTuple):
    formula: Sql  # over totals
    example: Sql  # a NULL of its type


@dataclass(frozen=True)
class BoundQuery:
    query: MiningQuery
    items: BoundColumn
    keys: tuple[BoundColumn, ...]
    groups: tuple[BoundColumn, ...]
    dependencies: Dependencies  # of its baskets
    shares_scan: bool  # false if its rows are random, or depend on which others are selected
    outer: Condition = field(default_factory=AllOf)  # what the query around it will ask of its rows
    aggregates: tuple[BoundAggregate, ...] = field(default=(), compare=False)
    totals: tuple[Total, ...] = ()
    naming_rows: Sql = field(default=Sql(), compare=False)  # with LABEL: each row's item and name

    @property
    def drops_ancestors(self) -> bool:
        """Closed and maximal sets of LEVELS are found with their ancestors, which then go."""
        return self.items.is_paths and not self.items.keeps_relatives_apart

    @property
    def wanted(self) -> Condition:
        """The search may leave out whatever fails this."""
        if self.outer == AllOf():
            return self.query.having
        return AllOf((*conjuncts(self.query.having), *conjuncts(self.outer)))

    @property
    def group_names(self) -> list[str]:
        named = zip(self.query.grouping.columns, self.groups, strict=True)
        return [written.alias or _plain_name(column) for written, column in named]


def _plain_name(column: BoundColumn) -> str:
    """Without the suffix that DuckDB gives the second of two columns with one name."""
    last = column.expression.text.rpartition(".")[2].strip('" ')
    is_second = re.fullmatch(rf"(?i){re.escape(last)}_\d+", column.name)
    return column.name[: len(last)] if is_second else column.name


def select_from(relation: Relation, expressions: Sequence[Sql], where: Sql = Sql()) -> Sql:
    """A query without aliases, so that the user's WHERE cannot see any of ours."""
    columns = join(", ", (compose("({})", expression) for expression in expressions))
    return select_list_from(relation, columns, where)


def select_list_from(relation: Relation, columns: Sql, where: Sql = Sql()) -> Sql:
    clauses = [
        compose("SELECT {} FROM {}", columns, relation.tables),
        where and compose("WHERE {}", where),
        relation.sample,
    ]
    return under_with_clauses(relation.with_clauses, join(" ", filter(None, clauses)))


def numbered(query: Sql, count: int) -> Sql:
    """The query as a table with the columns c0, c1, ..."""
    return compose("({}) AS lines({})", query, ", ".join(f"c{index}" for index in range(count)))
