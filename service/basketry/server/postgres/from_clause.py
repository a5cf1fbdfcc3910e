"""The tables of a FROM clause, as sources of columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from basketry.db.parser import Node, pure_functions, select_of
from basketry.server.postgres.context import Column
from basketry.server.postgres.expression import (
    STAR,
    Expr,
    as_table,
    cast,
    column,
    fill_as_is,
    is_unqualified,
    operands,
    position,
)
from basketry.server.postgres.expression_walker import ExpressionWalker, Place
from basketry.server.postgres.rules import has_rule
from basketry.server.postgres.rules.catalog import catalog_table
from basketry.server.postgres.rules.coercion import common_type, unified
from basketry.server.postgres.rules.json import MEMBERS, members
from basketry.server.postgres.scope import Columns, Scope, Source, renamed
from basketry.server.postgres.sql_types import BIGINT, INTEGER, UNKNOWN
from basketry.sqltext import fold

_ALSO_SCALARS = ("now", "version", "current_database", "current_schema", "current_schemas")
_ALSO_TABLE_FUNCTIONS = ("range", "repeat", "recommend")


def is_values(query: Node) -> bool:
    """Whether it is a bare VALUES list, which the parser gives as a SELECT * from one."""
    table = query.get("from_table", {})
    return (table.get("type"), table.get("alias")) == ("EXPRESSION_LIST", "valueslist")


@dataclass(frozen=True)
class FromClause:
    expressions: ExpressionWalker
    query: Callable[[Node, Scope], Columns]
    referenced: set[str]  # the names of all columns that the statement uses
    tables: set[str]  # and of all tables

    def sources(self, table: Node, scope: Scope) -> list[Source]:
        is_function = table["type"] == "TABLE_FUNCTION" and self._is_scalar(table["function"])
        match table["type"]:
            case "EMPTY":
                return []
            case "JOIN":
                return self._join(table, scope)
            case "BASE_TABLE":
                columns = self._named_table(table, scope)
            case "SUBQUERY":
                columns = self.query(table["subquery"]["node"], scope)
            case "EXPRESSION_LIST":
                columns = self._values(table, scope)
            case "TABLE_FUNCTION":
                columns = self._function(table, scope)
            case _:  # PIVOT, DESCRIBE and the like
                if "source" in table:
                    self.sources(table["source"], scope)
                elif "query" in table:
                    self.query(table["query"], scope)
                columns = self._described(table, scope)
        name = fold(table.get("alias") or table.get("table_name", ""))
        named = renamed(columns, table.get("column_name_alias", []))
        is_stored = table["type"] == "BASE_TABLE" and not scope.common_table(
            fold(table["table_name"])
        )
        if is_stored and "column_name_alias" not in table:
            path, context = tuple(table["qualified_name"]["path"]), self.expressions.context
            return [Source(name, named, lambda: context.primary_key(path))]
        return [Source(name, named, is_function=is_function)]

    def stored_table(self, path: Sequence[str], alias: str | None = None) -> Source:
        context, place = self.expressions.context, self.expressions.masked.place_of(path[0])
        columns = cache(lambda: context.table_columns(path, place))
        if "." not in path[-1]:
            columns()  # to learn whether the result may need padding
        return Source(fold(alias or path[-1]), columns)

    def rows(self, table: Node, scope: Scope, conversion: Callable[[int, Expr], Expr]) -> None:
        """Of a VALUES list."""
        for row in table["values"]:
            for at, cell in enumerate(row):
                row[at] = conversion(at, value := self.expressions.expression(cell, Place(scope)))
                self.expressions.masked.is_changed |= row[at] is not value

    def values_as_named(self, values: Source) -> list[Node]:
        """PostgreSQL's are column1, column2, ..., where DuckDB counts from col0."""
        self.expressions.masked.is_changed = True
        named = enumerate(values.columns(), 1)
        return [column(each.name, each.type).named(f"column{at}") for at, each in named]

    def _join(self, join: Node, scope: Scope) -> list[Source]:
        left = self.sources(join["left"], scope)
        right = self.sources(join["right"], Scope(scope, tuple(left)))
        both = [
            replace(source, may_be_missing=True) if join["join_type"] in (outer, "FULL") else source
            for side, outer in ((left, "RIGHT"), (right, "LEFT"))
            for source in side
        ]
        if "condition" in join:
            place = Place(Scope(scope, tuple(both)))
            join["condition"] = self.expressions.expression(join["condition"], place)
        if "alias" in join:
            return [Source(fold(join["alias"]), self._described(join, scope))]
        return both

    def _named_table(self, table: Node, scope: Scope) -> Columns:
        path, context = table["qualified_name"]["path"], self.expressions.context
        if len(path) == 1 and (common := scope.common_table(fold(path[0]))):
            return common.columns
        if in_catalog := catalog_table(path, self.tables, context):
            table["alias"] = table.get("alias") or path[-1]
            path = table["qualified_name"]["path"] = in_catalog
            table["catalog_name"], table["schema_name"], table["table_name"] = in_catalog
            self.expressions.masked.is_changed = True
        return self.stored_table(path).columns

    def _values(self, table: Node, scope: Scope) -> Columns:
        self.rows(table, scope, lambda _, value: value)
        if len(set(map(len, table["values"]))) > 1:
            return self._described(table, scope)  # DuckDB will say what is wrong
        given = [list(cells) for cells in zip(*table["values"], strict=True)]
        united = [unified(cells, self.expressions.context) for cells in given]
        self.expressions.masked.is_changed |= united != given
        table["values"] = [list(row) for row in zip(*united, strict=True)]
        columns = [Column(f"col{at}", common_type(cells)) for at, cells in enumerate(united)]
        is_known = all(each.type != UNKNOWN for each in columns)
        return (lambda: columns) if is_known else self._described(table, scope)

    def _function(self, table: Node, scope: Scope) -> Columns:
        """In PostgreSQL any function is a table, whose one column is named after the alias."""
        call = Expr(self.expressions.within(table["function"], Place(scope)))
        name, given = call.name, list(operands(call))
        is_series = name == "generate_series" and all(each.kind == "integer" for each in given)
        value = call if is_series else self.expressions.rewritten(call, Place(scope, True))
        table["function"] = value
        if not self._is_scalar(call):
            return self._described(table, scope)
        alias = table["alias"] = table.get("alias") or name
        own_name = name if name in self.referenced else "value" if "elements" in name else alias
        names = ["key", "value"] if name in MEMBERS else [own_name]
        table["column_name_alias"] = table.get("column_name_alias") or names
        self.expressions.masked.is_changed = True
        numbers = [Column("ordinality", BIGINT)] if "with_ordinality" in table else []
        if is_series:  # a list of all the numbers could be huge
            kind = BIGINT if any(each.type == BIGINT for each in given) else INTEGER
            ordinality = (position(2, BIGINT).named(each.name) for each in numbers)
            self._select_from(table, [cast(position(1, BIGINT), kind), *ordinality], dict(table))
            return lambda: [Column(own_name, kind), *numbers]
        if name == "unnest" and len(given) > 1 and not numbers:
            items = [fill_as_is(each.type.element, "unnest($1)", each) for each in given]
            self._select_from(table, [item.named(name) for item in items], None)
        elif name in MEMBERS and len(given) == 1 and not numbers:
            self._select_from(table, members(name, given[0]), None)
        elif value.name != "unnest":
            table["function"] = fill_as_is(UNKNOWN, "unnest([$1])", value)
        return self._described(table, scope)

    def _is_scalar(self, call: Node) -> bool:
        """Whether it is no table function of DuckDB's own."""
        name = call["function_name"].lower()
        is_known = has_rule(name) or name in pure_functions() or name in (*_ALSO_SCALARS, *MEMBERS)
        has_options = any("name" in each for each in call.get("arguments", ()))
        return (
            is_known
            and is_unqualified(call)
            and not has_options
            and name not in _ALSO_TABLE_FUNCTIONS
        )

    def _select_from(self, table: Node, items: list[Expr], inner: Node | None) -> None:
        names = {"column_name_alias": table["column_name_alias"]}
        subquery = as_table(select_of(items, inner), table["alias"]) | names
        table.clear()
        table.update(subquery)

    def _described(self, table: Node, scope: Scope) -> Columns:
        masked, context = self.expressions.masked, self.expressions.context
        return cache(lambda: scope.describe(masked.spell(select_of([STAR], table)), context))
