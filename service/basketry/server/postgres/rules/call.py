"""What a rule is given."""

from collections.abc import Callable
from dataclasses import dataclass

from basketry.db.parser import Node
from basketry.errors import NotSupported
from basketry.server.postgres.context import Context
from basketry.server.postgres.expression import Expr, fill, operands, with_operands
from basketry.server.postgres.masking import Masked
from basketry.server.postgres.scope import Scope
from basketry.server.postgres.sql_types import UNKNOWN, Type
from basketry.server.postgres.typer import type_of

_EXAMPLES = {
    "pattern": "DD",
    "number pattern": "9",
    "number of places": "1",
    "unit": "day",
    "set of flags": "",
    "template": "",
    "format": "hex",
}


@dataclass(frozen=True)
class Call:
    """A function, an operator or any other node, whose operands have been rewritten already."""

    expr: Expr
    context: Context
    masked: Masked
    parents: tuple[Node, ...]  # as they were written; the nearest first
    scope: Scope
    gives_rows: bool  # it stands where a function may return a set

    @property
    def name(self) -> str:
        return self.expr.name

    @property
    def arguments(self) -> list[Expr]:
        if "function_name" in self.expr:
            return [each["expression"] for each in self.expr.get("arguments", ())]
        return list(operands(self.expr))

    def is_written_as(self, name: str) -> bool:
        """The parser gives `a ~ b` and regexp_matches(a, b) the same tree, for one."""
        written = self.masked.written(self.expr).lower().lstrip('"')
        if not written:  # as in FROM
            return True
        return written.startswith(name) and written[len(name) :].lstrip('" \t\r\n')[:1] == "("

    def changed(self, *arguments: Expr, name: str = "", type: Type | None = None) -> Expr:
        """The same call on other arguments. An aggregate keeps its DISTINCT, FILTER and window."""
        if not name and not type and list(arguments) == self.arguments:
            return self.expr
        if "function_name" in self.expr:
            listed = [{"expression": each.named("")} for each in arguments]
            path = {"path": [name or self.name]}
            node = self.expr | {"arguments": listed, "function_name": path["path"][0]}
            node["qualified_name"] = path
        else:
            remaining = iter(arguments)
            node = with_operands(self.expr, lambda _: next(remaining))
        return Expr(node, type or (lambda expr: type_of(expr, self.context)))

    def operator(self, symbol: str, left: Expr, right: Expr) -> Expr:
        """DuckDB's own."""
        if symbol == self.name and [left, right] == self.arguments:
            return self.expr
        node = fill(UNKNOWN, f"$1 {symbol} $2", left, right)
        return Expr(node, lambda expr: type_of(expr, self.context))

    def constant(self, value: Expr, what: str) -> str:
        if (text := self.context.value(value)) is None:
            if not self.context.applies and what in _EXAMPLES:  # a parameter, yet to be given
                return _EXAMPLES[what]
            raise self.refusal(f"{self.name} needs a constant {what} here.")
        return text

    def refusal(self, message: str, hint: str | None = None) -> NotSupported:
        return NotSupported(message, at=self.masked.place_of(self.name), hint=hint)


Rule = Callable[..., Expr | None]  # given the call and its arguments; None leaves it as it is
