"""Plans the reading of a batch: which queries share a scan, and the one SELECT that makes it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from basketry.planning.bound_query import Amount, BoundColumn, BoundQuery, numbered, select_from
from basketry.planning.dependencies import Dependencies
from basketry.planning.intervals import Point, Selector, build_selector
from basketry.query import Condition, Opaque, Relation
from basketry.sqltext import Sql, compose, join

_FLAG = "CASE WHEN ({}) THEN true ELSE false END"

BasketForm = tuple[BoundColumn, ...]  # items and keys


@dataclass(frozen=True)
class Filters:
    """The different WHERE clauses over one relation, as binding found them."""

    parts: Mapping[Sql, Condition]  # of those that mean the same beside others as alone
    points: Mapping[str, Mapping[str, Point]]  # by column and constant


@dataclass(frozen=True)
class BasketRequest:
    """What one query needs of a scan."""

    form: BasketForm
    where: Sql
    groups: tuple[BoundColumn, ...]
    grouping_sets: tuple[tuple[int, ...], ...]
    dependencies: Dependencies
    amounts: tuple[Amount, ...] = ()


@dataclass(frozen=True)
class ScanPlan:
    """It holds all that the baskets depend on but the parameters' values, and nothing of HAVING."""

    relation: Relation
    requests: tuple[BasketRequest, ...]
    selector: Selector | None = field(compare=False)  # None if there is just one WHERE

    @cached_property
    def wheres(self) -> list[Sql]:
        return list(dict.fromkeys(request.where for request in self.requests))

    @cached_property
    def values(self) -> list[BoundColumn]:
        """Items and group columns."""
        columns = ((request.form[0], *request.groups) for request in self.requests)
        return list(dict.fromkeys(column for each in columns for column in each))

    @cached_property
    def keys(self) -> list[BoundColumn]:
        return list(dict.fromkeys(key for request in self.requests for key in request.form[1:]))

    @cached_property
    def amounts(self) -> list[Amount]:
        """If there are any, all its requests have one form."""
        return list(dict.fromkeys(each for request in self.requests for each in request.amounts))

    @property
    def first_selector_position(self) -> int:
        return len(self.values) + len(self.keys)

    def positions(self, form: BasketForm) -> list[int]:
        items, *keys = form
        first_key = len(self.values)
        return [self.values.index(items), *(first_key + self.keys.index(key) for key in keys)]

    def reading(self, tables: Sql) -> ScanPlan:
        """The same plan over another FROM clause that gives the same rows."""
        return replace(self, relation=replace(self.relation, tables=tables))

    @cached_property
    def sql(self) -> Sql:
        """Its columns are the `values`, the `keys`, the selector's tests, and the `amounts`."""
        return self.select((), with_rowid=False)

    @property
    def count_sql(self) -> Sql:
        return compose("SELECT count(*) FROM ({})", self.sql)

    def select(self, left_out: Collection[int], with_rowid: bool) -> Sql:
        """Like `sql`, but without the columns at some positions. The rowid comes last."""
        columns, selector = [*self.values, *self.keys], self.selector
        outputs = [column.as_value(f"c{at}") for at, column in enumerate(self.values)]
        outputs += [key.as_key(f"c{at}") for at, key in enumerate(self.keys, len(self.values))]
        expressions = [column.expression for column in columns]
        inner_filter, outer_filter = self.wheres[0], ""
        if selector:
            expressions = list(map(self._guarded, columns))
            expressions += [Sql(axis.band_sql()) for axis in selector.axes.values()]
            first_flag = len(expressions)
            expressions += [compose(_FLAG, flag.sql) for flag in selector.flags]
            outputs += [f"c{at}" for at in range(len(outputs), len(expressions))]
            inner_filter = Sql(selector.range_filter() or "")
            if selector.flags and all(self.wheres):
                flagged = {flag.sql for flag in selector.flags}
                if banded := [where for where in self.wheres if where not in flagged]:
                    expressions.append(_any_of(banded))
                tests = (f"c{at}" for at in range(first_flag, len(expressions)))
                outer_filter = f" WHERE {' OR '.join(tests)}"
        outputs = [output for at, output in enumerate(outputs) if at not in left_out]
        for column, _ in self.amounts:
            outputs.append(column.as_value(f"c{len(expressions)}"))
            expressions.append(self._guarded(column) if selector else column.expression)
        if with_rowid:
            outputs.append(f"c{len(expressions)}")
            expressions.append(Sql("rowid"))
        rows = numbered(select_from(self.relation, expressions, inner_filter), len(expressions))
        return compose("SELECT {} FROM {}{}", ", ".join(outputs), rows, outer_filter)

    def _guarded(self, column: BoundColumn) -> Sql:
        """An expression may fail on the rows that only other queries select."""
        if column.is_bare or column.flags:
            return column.expression
        wheres = {
            each.where: None
            for each in self.requests
            if column in (*each.form, *each.groups, *(amount.column for amount in each.amounts))
        }
        if not all(wheres):
            return column.expression
        is_used = _any_of(compose(_FLAG, where) for where in wheres)
        return compose("CASE WHEN {} THEN ({}) END", is_used, column.expression)


def plan_scans(
    queries: Sequence[BoundQuery], filters: Mapping[Relation, Filters]
) -> list[tuple[ScanPlan, list[int]]]:
    """Each with the positions of its queries. `filters` lacks a relation that has one WHERE."""
    sharers: dict[object, list[int]] = {}
    for position, bound in enumerate(queries):
        relation, where = bound.query.relation, bound.query.where
        key: object = position
        if bound.shares_scan:
            is_shareable = relation in filters and where in filters[relation].parts
            key = relation if is_shareable else (relation, where)
        form = (bound.items, *bound.keys) if bound.totals else None
        sharers.setdefault((key, form), []).append(position)
    return [
        (_plan_scan([queries[at] for at in positions], filters), positions)
        for positions in sharers.values()
    ]


def _plan_scan(queries: list[BoundQuery], filters: Mapping[Relation, Filters]) -> ScanPlan:
    relation, selector = queries[0].query.relation, None
    requests = tuple(
        BasketRequest(
            (bound.items, *bound.keys),
            bound.query.where,
            bound.groups,
            bound.query.grouping.sets,
            bound.dependencies,
            tuple(dict.fromkeys(total.amount for total in bound.totals)),
        )
        for bound in queries
    )
    if len(wheres := dict.fromkeys(request.where for request in requests)) > 1:
        clauses = [(Opaque(where), filters[relation].parts[where]) for where in wheres]
        selector = build_selector(clauses, filters[relation].points)
    return ScanPlan(relation, requests, selector)


def _any_of(wheres: Iterable[Sql]) -> Sql:
    return join(" OR ", (compose("({})", where) for where in wheres))
