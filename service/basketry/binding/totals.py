"""Binds the aggregates in WITH. Each becomes SQL over a few totals, which the kernel can keep."""

from dataclasses import dataclass, field, replace

from basketry.binding.columns import bind_columns, require_one_type
from basketry.db.database import Database, Values
from basketry.errors import Error, NotSupported
from basketry.language.constants import Constants
from basketry.planning.bound_query import BoundAggregate, BoundColumn, Total, select_from
from basketry.planning.dependencies import Trait
from basketry.query import Aggregate, MiningQuery, Reduction, Scope
from basketry.sqltext import Sql, compose, quote_name

_EXACT = ("hugeint", "decimal", "bignum")  # types of a sum
_SUMMED_AS_THEY_ARE = frozenset(
    "tinyint smallint integer bigint utinyint usmallint uinteger hugeint decimal double".split()
)
_MICROSECONDS_A_DAY = 86_400_000_000
# For the average of moments: each as a number, and that number back as a moment.
_MOMENTS = {
    "TIMESTAMP": ("epoch_us(({})::TIMESTAMP)", "make_timestamp({})"),
    "TIMESTAMP_NS": ("epoch_ns(({})::TIMESTAMP_NS)", "make_timestamp_ns({})"),
    "TIMESTAMP WITH TIME ZONE": ("epoch_us(({}))", "make_timestamptz({})"),
    "TIME": ("epoch_us(({}))", "TIME '00:00' + to_microseconds({})"),
}


def bind_aggregates(
    query: MiningQuery,
    items: BoundColumn,
    is_filter_steady: bool,
    constants: Constants,
    database: Database,
    values: Values,
) -> tuple[tuple[BoundAggregate, ...], tuple[Total, ...]]:
    binder = _Binder(query, items, is_filter_steady, constants, database, values)
    return tuple(map(binder.bind, query.aggregates)), tuple(binder.totals)


@dataclass(frozen=True)
class _Binder:
    query: MiningQuery
    items: BoundColumn
    is_filter_steady: bool
    constants: Constants
    database: Database
    values: Values
    totals: dict[Total, int] = field(default_factory=dict)

    def bind(self, aggregate: Aggregate) -> BoundAggregate:
        scope, given, reduction = self._scope(aggregate), aggregate.argument, aggregate.reduction
        kind = self._type_of(aggregate)
        if scope != "basket" and self.query.items.filter and self.is_filter_steady:
            # It may fail on the rows that FILTER drops, as the items may.
            given = compose("CASE WHEN ({}) THEN ({}) END", self.query.items.filter, given)
        if reduction == "count":
            return _typed(f"coalesce({self._count(given, scope)}, 0)", "BIGINT")
        if reduction in ("min", "max", "distinct"):
            column = self._column(given)
            require_one_type(given, column.type)
            total = self._total(Total(reduction, scope, column))
            if reduction == "distinct":
                return _typed(total, "BIGINT")
            return BoundAggregate(
                compose("cast_to_type({}, {})", total, column.example), column.example
            )
        if reduction == "sum":
            return _typed(self._sum(given, scope), kind)
        return _typed(self._average(given, scope, kind, aggregate), kind)

    def _type_of(self, aggregate: Aggregate) -> str:
        """DuckDB also refuses what no aggregate may hold, such as unnest or a window."""
        name = "count" if aggregate.reduction == "distinct" else aggregate.reduction
        call = compose(name + "(({}))", aggregate.argument)
        select = select_from(self.query.relation, [call], self.query.where)
        try:
            return str(self.database.describe(select, self.values)[0][1])
        except Error as error:
            error.location = error.location or aggregate.text.locate()
            error.hint = (
                error.hint or "An aggregate takes one value of each row, from FROM's columns."
            )
            raise

    def _scope(self, aggregate: Aggregate) -> Scope:
        items = self.query.items
        if not items.keys:
            return "basket"  # which is its one row
        if self.items.is_list and not items.levels and aggregate.scope != "basket":
            raise NotSupported(
                f"{aggregate.text.text} needs one item in each row, and OF gives a list.",
                at=aggregate.text.locate(),
                hint="Use basket_sum(x). For a hierarchy, write OF LEVELS (category, product).",
            )
        return aggregate.scope

    def _average(self, given: Sql, scope: Scope, kind: str, aggregate: Aggregate) -> str:
        if kind == "DOUBLE":  # both from one column, or a random value would be drawn twice
            total, count = self._sum(given, scope), self._sum(given, scope, "count")
            return f"{total}::DOUBLE / {count}"
        if kind in _MOMENTS:
            as_number, as_moment = _MOMENTS[kind]
            number = compose(as_number, given)
            total = f"{self._sum(number, scope)}::HUGEINT"
            count = self._sum(number, scope, "count")
            nearest = f"sign({total}) * ((2 * abs({total}) + {count} - 1) // (2 * {count}))"
            return as_moment.format(f"({nearest})::BIGINT")
        if kind != "INTERVAL":
            message, hint = (
                f"avg cannot give a {kind} here.",
                "Cast its value to TIMESTAMP or TIME.",
            )
            raise NotSupported(message, at=aggregate.text.locate(), hint=hint)
        if self.constants.dependencies(aggregate.argument).has(Trait.DRAWS):
            message = "avg reads an interval in parts, so it cannot take a random one."
            raise NotSupported(message, at=aggregate.text.locate(), hint="Write avg(epoch(x)).")
        count = self._count(given, scope)
        parts = (
            "12 * year({0}) + month({0})",
            "day({0})",
            "(60 * hour({0}) + minute({0})) * 60_000_000 + microsecond({0})",
        )
        months, days, rest = (
            f"{self._sum(Sql(part.format(f'({given.text})')), scope)}::HUGEINT" for part in parts
        )
        # As in DuckDB, what is left of the months goes to the days, and of those to the rest.
        days = f"({days} + {months} % {count} * 30)"
        rest = f"({rest} + {days} % {count} * {_MICROSECONDS_A_DAY})"
        return (
            f"to_months(({months} // {count})::INT) + to_days(({days} // {count})::INT) "
            f"+ to_microseconds(({rest} // {count})::BIGINT)"
        )

    def _count(self, given: Sql, scope: Scope) -> str:
        is_known = self._column(compose("(({}) IS NOT NULL)::TINYINT", given))
        return f"{self._total(Total('sum', scope, is_known))}::BIGINT"

    def _sum(self, given: Sql, scope: Scope, reduction: Reduction = "sum") -> str:
        column = self._column(given)
        if column.type_id not in _SUMMED_AS_THEY_ARE:
            ((_, kind),) = self.database.describe(
                compose("SELECT sum({})", column.example), self.values
            )
            wider = "HUGEINT" if kind.id in _EXACT else "DOUBLE"
            column = self._column(compose("({})::" + wider, given))
        return self._total(Total(reduction, scope, replace(column, is_plain=True)))

    def _column(self, expression: Sql) -> BoundColumn:
        relation, where = self.query.relation, self.query.where
        return bind_columns(relation, [expression], where, self.database, self.values)[0]

    def _total(self, total: Total) -> str:
        return quote_name(Total.column_name(self.totals.setdefault(total, len(self.totals))))


def _typed(formula: str, kind: str) -> BoundAggregate:
    cast = "HUGEINT::BIGNUM" if kind == "BIGNUM" else kind  # no decimal casts to that
    return BoundAggregate(Sql(f"({formula})::{cast}"), Sql(f"NULL::{kind}"))
