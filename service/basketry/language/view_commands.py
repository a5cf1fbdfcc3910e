"""Recognises the statements about mining views."""

from dataclasses import dataclass

from basketry.errors import NotSupported
from basketry.language.spans import find_mines
from basketry.language.statements import read_head
from basketry.language.tokens import Tokens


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


@dataclass(frozen=True)
class Rename:
    """Of a materialized view."""

    name: Tokens
    new_name: Tokens
    if_exists: bool


ViewCommand = CreateView | Refresh | DropView | Rename


def parse_view_command(statement: Tokens) -> ViewCommand | None:
    if statement.starts_with("REFRESH"):
        if statement.starts_with("REFRESH", "MATERIALIZED", "VIEWS") and len(statement) == 3:
            return Refresh(None)
        if not statement.starts_with("REFRESH", "MATERIALIZED", "VIEW"):
            wanted = "MATERIALIZED VIEW and names, or MATERIALIZED VIEWS"
            raise statement.expected(wanted, statement.first + 1)
        return Refresh(_names(statement.after(3)))
    head = read_head(statement)
    is_materialized, rest = "MATERIALIZED" in head.modifiers, head.rest
    if (head.verb, head.kind) == ("DROP", "VIEW"):
        has_mode = rest and rest.key(rest.last - 1) in ("CASCADE", "RESTRICT")
        names = statement.between(head.name.first, rest.last - 1 if has_mode else rest.last)
        return DropView(_names(names), is_materialized, "IF" in head.modifiers)
    if (head.verb, head.kind) == ("ALTER", "VIEW") and is_materialized:
        if not rest.starts_with("RENAME", "TO") or len(rest) != 3:
            hint = "To change anything else, write CREATE OR REPLACE MATERIALIZED VIEW."
            raise NotSupported("ALTER MATERIALIZED VIEW takes RENAME TO and a name.", hint=hint)
        return Rename(_names(head.name)[0], _names(rest.after(2))[0], "IF" in head.modifiers)
    is_create_view = (head.verb, head.kind) == ("CREATE", "VIEW")
    if not is_create_view or not (is_materialized or find_mines(statement)):
        return None
    (name,), columns = _names(head.name), []
    if rest.first in rest.closers:
        listed = rest.inside(rest.first)
        entries = listed.listed("a column name")
        columns = [_names(entry)[0].name(entry.first) or "" for entry in entries]
        rest = rest.between(listed.last + 1, rest.last)
    if not rest.starts_with("AS") or head.body is None:
        raise rest.expected("AS and a query", rest.first)
    query, replaces = head.body.required("a query"), "REPLACE" in head.modifiers
    return CreateView(
        name, columns, query, is_materialized, head.is_temporary, replaces, "IF" in head.modifiers
    )


def _names(listed: Tokens) -> list[Tokens]:
    names = listed.listed("a name")
    for name in names:
        for step, index in enumerate(range(name.first, name.last + 1 - len(name) % 2)):
            if (name.key(index) != "." if step % 2 else name.name(index) is None) or step > 4:
                raise name.expected("a name", index)
    return names
