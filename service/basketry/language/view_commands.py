"""Recognises the statements about mining views."""

from dataclasses import dataclass

from basketry.language.spans import find_mines
from basketry.language.tokens import Tokens

_READ_NO_ROWS = frozenset(
    "DROP ALTER DESCRIBE DESC SHOW PREPARE COMMENT PRAGMA "
    "BEGIN START COMMIT END ROLLBACK ABORT".split()
)


@dataclass(frozen=True)
class CreateView:
    name: Tokens
    columns: list[str]
    query: Tokens
    is_materialized: bool
    is_temporary: bool
    replaces: bool
    if_missing: bool


@dataclass(frozen=True)
class Refresh:
    names: list[Tokens] | None  # None for all


@dataclass(frozen=True)
class DropView:
    names: list[Tokens]
    is_materialized: bool
    if_exists: bool


ViewCommand = CreateView | Refresh | DropView


def parse_view_command(statement: Tokens) -> ViewCommand | None:
    rest = statement.after(1)

    def take(*keys: str) -> bool:
        nonlocal rest
        found = rest.starts_with(*keys)
        rest = rest.after(len(keys) * found)
        return found

    if statement.starts_with("REFRESH"):
        if take("MATERIALIZED", "VIEWS") and not rest:
            return Refresh(None)
        if not take("MATERIALIZED", "VIEW"):
            raise rest.expected("MATERIALIZED VIEW and names, or MATERIALIZED VIEWS", rest.first)
        return Refresh(_names(rest))
    if statement.starts_with("DROP"):
        is_materialized = take("MATERIALIZED")
        if not take("VIEW"):
            return None
        if_exists = take("IF", "EXISTS")
        last = rest.last - (len(rest) > 1 and rest.key(rest.last - 1) in ("CASCADE", "RESTRICT"))
        return DropView(_names(rest.between(rest.first, last)), is_materialized, if_exists)
    if not statement.starts_with("CREATE"):
        return None
    replaces, is_temporary = take("OR", "REPLACE"), take("TEMP") or take("TEMPORARY")
    is_materialized = take("MATERIALIZED")
    if not take("VIEW") or not (is_materialized or find_mines(statement)):
        return None
    if_missing = take("IF", "NOT", "EXISTS")
    cut = next((index for index in rest.outermost() if rest.key(index) in ("AS", "(")), rest.last)
    name, *others = _names(rest.between(rest.first, cut))
    if others:
        raise rest.expected("AS and a query", name.last)
    columns, rest = [], rest.between(cut, rest.last)
    if rest.first in rest.closers:
        listed = rest.inside(rest.first)
        columns = [
            _names(entry)[0].name(entry.first) or "" for entry in listed.listed("a column name")
        ]
        rest = rest.between(listed.last + 1, rest.last)
    if not take("AS"):
        raise rest.expected("AS and a query", rest.first)
    query = rest.between(rest.first, rest.last - 2 * rest.has(rest.last - 2, "WITH", "DATA"))
    return CreateView(
        name,
        columns,
        query.required("a query"),
        is_materialized,
        is_temporary,
        replaces,
        if_missing,
    )


def reads_rows(statement: Tokens) -> bool:
    """Whether running it would read the views that it names."""
    head = [statement.key(index) for index in statement.indices()[:5]]
    if head[0] == "CREATE":
        return (
            next((key for key in head if key in ("TABLE", "VIEW", "MACRO", "FUNCTION")), None)
            == "TABLE"
        )
    if head[0] == "EXPLAIN":
        return "ANALYZE" in head or bool(find_mines(statement))
    return head[0] not in _READ_NO_ROWS and len(head) > 1


def name_parts(name: Tokens) -> list[str]:
    return [name.name(index) or "" for index in name.indices()[::2]]


def _names(listed: Tokens) -> list[Tokens]:
    names = listed.listed("a name")
    for name in names:
        for step, index in enumerate(range(name.first, name.last + 1 - len(name) % 2)):
            if (name.key(index) != "." if step % 2 else name.name(index) is None) or step > 4:
                raise name.expected("a name", index)
    return names
