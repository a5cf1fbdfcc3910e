"""Parses the named values in WITH, such as `sum(price * quantity) AS revenue`."""

from collections.abc import Iterator
from typing import get_args

from basketry.db.parser import Node, require_parsable, walk
from basketry.errors import InvalidSyntax, NotSupported
from basketry.language.constants import Constants
from basketry.language.syntax import as_select, parse_statement, token_at
from basketry.language.tokens import Tokens
from basketry.planning.dependencies import Trait
from basketry.query import Aggregate, NamedValue, Reduction, Scope, Target
from basketry.sqltext import Sql, compose, fold, quote_name

_AGGREGATES: dict[str, tuple[Reduction, Scope]] = {
    **{name: (name, "own") for name in get_args(Reduction) if name != "distinct"},
    "count_star": ("count", "own"),
    "consequent_sum": ("sum", "consequent"),
    "basket_sum": ("sum", "basket"),
}
_CHOICE = "WITH has sum, avg, min, max, count, count(DISTINCT x), consequent_sum and basket_sum."
AGGREGATE_HINT = "Name it in WITH, as in WITH (sum(price) AS revenue), and use that name here."


def parse_values(
    entries: list[Tokens], target: Target, constants: Constants
) -> tuple[tuple[NamedValue, ...], tuple[Aggregate, ...]]:
    """Each entry ends in AS and a name. In its expression, columns stand for its aggregates."""
    values, numbers = [], dict[Aggregate, int]()
    for entry in entries:
        expression, edits = entry.between(entry.first, entry.last - 2), []
        for call, name in _aggregate_calls(expression):
            number = numbers.setdefault(_aggregate(call, name, target), len(numbers))
            edits.append((*call.span, Sql(quote_name(Aggregate.column(number)))))
        formula = expression.edited(edits)
        found = constants.dependencies(formula)
        if found.has(Trait.AGGREGATES | Trait.UNNESTS) or found.windows:
            raise NotSupported(
                "A value in WITH cannot have this aggregate, a window or unnest.",
                at=expression.locate(),
                hint=f"{_CHOICE} Put a SELECT around the MINE for the rest.",
            )
        if any(node.get("class") == "STAR" for node in _own_nodes(f"SELECT {expression.sql.text}")):
            message = "A value must be one expression, not a set of columns."
            raise InvalidSyntax(message, at=expression.locate())
        written = entry.between(entry.last - 1, entry.last)
        values.append(NamedValue(written.name(written.first) or "", formula, written.sql))
    return tuple(values), tuple(numbers)


def calls_aggregate(select: str) -> bool:
    return any(map(_aggregate_name, _own_nodes(select)))


def _own_nodes(select: str) -> Iterator[Node]:
    syntax = parse_statement(select)
    return walk(syntax.tree, skipped="subquery") if syntax else iter(())


def _aggregate_name(node: Node) -> str | None:
    name = fold(node["function_name"]) if node.get("class") == "FUNCTION" else ""
    return name if name in _AGGREGATES else None


def _aggregate_calls(expression: Tokens) -> Iterator[tuple[Tokens, str]]:
    """In the order of the text. Those of a subquery are its own."""
    lead = "SELECT "
    if not (syntax := parse_statement(lead + expression.sql.text)):
        require_parsable(as_select(compose("SELECT {}", expression.sql)))
        raise expression.expected("an expression", expression.first)
    calls = {
        token_at(expression, offset - len(lead)): name
        for node in walk(syntax.tree, skipped="subquery")
        if (name := _aggregate_name(node)) and (offset := syntax.offset_of(node)) is not None
    }
    end = 0
    for first in sorted(calls):
        if first < end:
            raise InvalidSyntax("An aggregate cannot hold another.", at=expression.locate(first))
        if expression.key(first + 1) != "(" or expression.key(first - 1) == ".":
            hint = f"Write {calls[first]}(x)."
            raise expression.expected("a plain call of an aggregate", first, hint)
        end = expression.closers[first + 1] + 1
        if expression.has(end, "FILTER", "("):
            end = expression.closers[end + 1] + 1
        yield expression.between(first, end), calls[first]


def _aggregate(call: Tokens, name: str, target: Target) -> Aggregate:
    (reduction, scope), given = _AGGREGATES[name], call.inside(call.first + 1)
    after = call.between(given.last + 1, call.last)
    if given.starts_with("DISTINCT"):
        if name != "count":
            raise NotSupported("Only count takes DISTINCT here.", at=given.locate(), hint=_CHOICE)
        reduction = "distinct"
    if given.starts_with("DISTINCT") or given.starts_with("ALL"):
        given = given.after(1)
    argument = Sql("1") if name == "count_star" else given.required("a value").sql
    if len(given.split(",")) > 1 or len(given.split("ORDER")) > 1:
        raise InvalidSyntax(f"Here {name} takes just one value.", at=given.locate())
    if scope == "consequent" and target.kind != "rules":
        hint = "Write sum(x) for the rows of an itemset."
        raise InvalidSyntax("Only MINE RULES has consequent_sum.", at=call.locate(), hint=hint)
    if after:
        condition = after.inside(after.first + 1)
        condition = condition.after(condition.starts_with("WHERE"))
        argument = compose("CASE WHEN ({}) THEN ({}) END", condition.sql, argument)
    return Aggregate(reduction, scope, argument, call.sql)
