"""Expressions of DuckDB's syntax tree that know their types, and templates that make new ones."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

from basketry.db.parser import (
    Node,
    parse_query,
    pure_functions,
    spell_expression,
    walk,
)
from basketry.server.postgres.sql_types import (
    BIGINT,
    BOOLEAN,
    DOUBLE,
    INTEGER,
    MOST_DIGITS,
    UNKNOWN,
    UNTYPED,
    Type,
    decimal,
)
from basketry.sqltext import quote_text

STAR = {"class": "STAR", "type": "STAR"}

_REPEATABLE_SIZE = 8  # nodes; a larger operand is evaluated once, or nesting would multiply it
_PLAIN_CLASSES = frozenset("CONSTANT CAST OPERATOR COMPARISON CONJUNCTION CASE BETWEEN".split())


class Expr(dict[str, Any]):
    """A node. Its type is found only if a rule asks, since that may take a call to DuckDB."""

    def __init__(self, node: Node, type: Type | Callable[[Expr], Type] = UNKNOWN) -> None:
        super().__init__(node)
        self._type = type

    @property
    def type(self) -> Type:
        if not isinstance(self._type, Type):
            self._type = self._type(self)
        return self._type

    @property
    def kind(self) -> str:
        return self.type.kind

    @property
    def name(self) -> str:
        """Of its function or operator; otherwise the node's type, such as COMPARE_IN."""
        return str(self["function_name"].lower() if "function_name" in self else self["type"])

    @property
    def string(self) -> str | None:
        """Its value, if it is a string literal."""
        literal = self.get("literal", {})
        return str(literal.get("text", "")) if literal.get("kind") == "STRING" else None

    @property
    def number(self) -> str | None:
        literal = self.get("literal", {})
        is_number = literal.get("kind") in ("INTEGER", "NUMERIC")
        return str(literal["text"]).replace("_", "") if is_number else None

    @property
    def is_null(self) -> bool:
        return bool(self.get("literal", {}).get("kind") == "NULL_LITERAL")

    @cached_property
    def is_constant(self) -> bool:
        return self._is_pure and all(each.is_constant for each in operands(self))

    @cached_property
    def size(self) -> int:
        """Its nodes. What cannot be repeated, such as random() or a subquery, counts as many."""
        is_repeatable = self._is_pure or self["class"] == "COLUMN_REF"
        return 1 + sum(each.size for each in operands(self)) if is_repeatable else 1000

    @property
    def _is_pure(self) -> bool:
        if self["class"] == "FUNCTION":
            return is_unqualified(self) and self.name in pure_functions()
        return self["class"] in _PLAIN_CLASSES

    @property
    def sql(self) -> str:
        is_typed_text = self["class"] == "CAST" and self["child"].string is not None
        if is_typed_text and self.type != UNKNOWN:  # an INSERT may have thousands
            return f"{quote_text(self['child'].string)}::{self.type.name}"
        return spell_expression(self)

    def named(self, alias: str) -> Expr:
        return Expr(self | {"alias": alias}, lambda _: self.type)

    def typed(self, type: Type) -> Expr:
        return Expr(self, type)


def is_unqualified(node: Node) -> bool:
    return len(node["qualified_name"]["path"]) == 1


def operands(node: Node) -> Iterator[Expr]:
    """The expressions right under it, but not those of a subquery."""
    for field, value in node.items():
        for child in value if isinstance(value, list) else (value,):
            if isinstance(child, Expr):
                yield child
            elif isinstance(child, dict) and field not in ("subquery", "type_expr"):
                yield from operands(child)


def with_operands(node: Node, change: Callable[[Expr], Node]) -> Node:
    """A copy, in which each of its `operands` is changed."""

    def copied(value: Any) -> Any:
        if isinstance(value, Expr):
            return change(value)
        if isinstance(value, list):
            return list(map(copied, value))
        return with_operands(value, change) if isinstance(value, dict) else value

    kept = ("subquery", "type_expr")
    return {field: value if field in kept else copied(value) for field, value in node.items()}


def as_table(query: Node, alias: str = "") -> Node:
    return {"type": "SUBQUERY", "alias": alias, "subquery": {"node": query}}


def column(name: str, type: Type) -> Expr:
    return Expr({"class": "COLUMN_REF", "type": "COLUMN_REF", "column_names": [name]}, type)


def position(number: int, type: Type) -> Expr:
    kind = "POSITIONAL_REFERENCE"
    return Expr({"class": kind, "type": kind, "index": number}, type)


def constant(value: str | int) -> Expr:
    literal = {"kind": "STRING" if isinstance(value, str) else "INTEGER", "text": str(value)}
    return Expr({"class": "CONSTANT", "type": "VALUE_CONSTANT", "literal": literal}, literal_type)


def literal_type(literal: Expr) -> Type:
    if (number := literal.number) is None:
        is_untyped = literal.is_null or literal.string is not None
        is_boolean = literal["literal"]["kind"] == "BOOLEAN"
        return UNTYPED if is_untyped else BOOLEAN if is_boolean else UNKNOWN
    whole, point, fraction = number.lstrip("-").partition(".")
    if not (whole + fraction).isdigit() or len(whole + fraction) > MOST_DIGITS:
        return DOUBLE
    if point:
        return decimal(len(whole), len(fraction))
    size = abs(int(number))
    return INTEGER if size < 2**31 else BIGINT if size < 2**63 else Type("HUGEINT")


def cast(value: Expr, type: Type) -> Expr:
    """DuckDB's own cast, also to the type that it has. A literal would otherwise adapt."""
    return fill(type, f"CAST($1 AS {type.name})", value)


def failure(sqlstate: str, message: str, subject: str = "") -> str:
    """SQL that fails when it is reached. The text of the SQL `subject` comes before the message.

    It is a cast that db/failures.py knows. error() is volatile, so no window could sort by it.
    """
    parts = filter(None, (f"'SQLSTATE {sqlstate}: '", subject, quote_text(message)))
    return f"CASE WHEN ({' || '.join(parts)})::BOOLEAN THEN NULL END"


def refusal(what: str) -> str:
    """For what only a row's values can show."""
    return failure("0A000", f"{what} is not supported.")


def fill(type: Type, template: str, *values: Expr) -> Expr:
    """The template, with the values for $1, $2, ... Each is evaluated just once.

    It calls only DuckDB's built-in functions, so that a stored view works without the server.
    """
    tree, repeated = _parsed(template)
    if all(values[at].size <= _REPEATABLE_SIZE for at in repeated):
        return _substituted(tree, values).typed(type)
    given = {f"_{at}": each for at, each in enumerate(values) if not _is_short_constant(each)}
    inner = [
        column(f"_{at}", UNKNOWN) if f"_{at}" in given else each for at, each in enumerate(values)
    ]
    holes = ", ".join(f"${number}" for number in range(2, len(given) + 2))
    call, _ = _parsed(f"invoke(lambda {', '.join(given)}: $1, {holes})")
    return _substituted(call, [_substituted(tree, inner), *given.values()]).typed(type)


def fill_as_is(type: Type, template: str, *values: Expr) -> Expr:
    """For a template that no lambda may hold: one with an aggregate, a subquery or unnest."""
    return _substituted(_parsed(template)[0], values).typed(type)


def each_element(elements: Expr, change: Callable[[Expr], Expr]) -> Expr:
    element = column("_element", elements.type.element)
    if (changed := change(element)) is element:
        return elements
    template = "list_transform($1, lambda _element: $2)"
    return fill_as_is(changed.type.array, template, elements, changed)


def _is_short_constant(value: Expr) -> bool:
    return value.is_constant and value.size <= _REPEATABLE_SIZE


@lru_cache(4096)
def _parsed(template: str) -> tuple[Node, list[int]]:
    """With the holes that it repeats, or has within a lambda."""
    query = parse_query(f"SELECT {template}")
    assert query, template
    tree = query["select_list"][0]
    lambdas = (node for node in walk(tree) if node.get("class") == "LAMBDA")
    nodes = [*walk(tree), *(node for each in lambdas for node in walk(each))]
    uses = Counter(int(node["identifier"]) - 1 for node in nodes if "identifier" in node)
    return tree, [at for at, count in uses.items() if count > 1]


def _substituted(tree: Node, values: Sequence[Expr]) -> Expr:
    def copied(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(copied, value))
        if not isinstance(value, dict) or value.get("class") == "TYPE":
            return value
        if "identifier" in value:
            given = values[int(value["identifier"]) - 1]
            is_named = "alias" in value or "alias" in given
            return given.named(value.get("alias", "")) if is_named else given
        node = {field: copied(each) for field, each in value.items() if "location" not in field}
        return Expr(node) if "class" in node else node

    result: Expr = copied(tree)
    return result
