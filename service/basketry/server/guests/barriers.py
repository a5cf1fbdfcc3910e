"""Keeps a guest's conditions away from the rows that a granted view hides.

DuckDB may test an outer condition before the view's own, and a failing cast quotes its value. So

    SELECT main.own_store.price FROM main.own_store WHERE ...

becomes

    SELECT own_store.price FROM (FROM (FROM main.own_store) OFFSET 0) AS own_store WHERE ...
"""

from basketry.errors import Forbidden
from basketry.language.syntax import Syntax, token_at
from basketry.language.tokens import Tokens
from basketry.server.named_objects import Named, named_objects
from basketry.server.postgres.edits import Edits
from basketry.sqltext import Sql, behind_barrier, fold, quote_name


def with_barriers(query: Tokens, syntax: Syntax, views: list[Named]) -> Tokens:
    edits, done = Edits(query), set()
    for view in views:
        offset = syntax.offset_of(view.node)
        if offset is None and view.is_whole and "where_clause" not in syntax.tree:
            continue  # as in TABLE name or SUMMARIZE name, which have no condition
        if offset is not None and offset in done:  # a MINE's tree may repeat an expression
            continue
        done.add(offset)
        if view.kind == "rules":
            _shield_rules(view, query, syntax, edits)
        elif name := view.written(syntax, query):
            alias = "" if view.node.get("alias") else f" AS {quote_name(view.parts[-1])}"
            edits.replace(name.first, name.last, f"({_shielded(view)}){alias}")
        else:
            raise _unplaced(view)
    unaliased = {view.name for view in views if not view.node.get("alias")}
    for column in named_objects(syntax.tree):
        if (
            column.kind == "column"
            and len(column.parts) > 2
            and fold(column.parts[-2]) in unaliased
        ):
            name = column.written(syntax, query)
            if name and name.first not in done:
                done.add(name.first)
                edits.replace(name.first, name.last - 3, "")
    return edits.applied()


def _shield_rules(view: Named, query: Tokens, syntax: Syntax, edits: Edits) -> None:
    offset = syntax.offset_of(view.node)
    first = token_at(query, offset or 0)
    first += 2 if query.key(first + 1) == ":" else 1 if query.key(first) == "LATERAL" else 0
    if offset is None or first + 1 not in query.closers or query.key(first + 1) != "(":
        raise _unplaced(view)
    argument = query.inside(first + 1).split(",")[0]
    edits.before(first, f"(WITH _granted_rules AS ({_shielded(view)}) FROM ")
    edits.replace(argument.first, argument.last, "'_granted_rules'")
    edits.after(query.closers[first + 1], ")" if view.node.get("alias") else ") AS recommend")


def _shielded(view: Named) -> str:
    return behind_barrier(Sql(f"FROM {'.'.join(map(quote_name, view.parts))}")).text


def _unplaced(view: Named) -> Forbidden:
    return Forbidden(f"Here a guest must write SELECT * FROM {view.parts[-1]}.")
