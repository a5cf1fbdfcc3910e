"""Keeps a stored view's names at what they meant when it was made.

DuckDB looks a name up afresh each time, TEMP objects first. So a view's definition records the
schema of each name, and wherever the session would find something else, the name is qualified.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from basketry.binding.analyzer import Analyzer
from basketry.binding.namespace import TEMPORARY, Namespace, beside, split_name
from basketry.errors import Error
from basketry.language.statements import dotted_name, name_parts
from basketry.language.syntax import token_at
from basketry.language.tokens import Tokens, tokenize
from basketry.planning.dependencies import (
    Dependencies,
    Kind,
    Name,
    Place,
    Reference,
    SearchPath,
    Trait,
)
from basketry.sqltext import Sql, fold, quote_text

_Written = tuple[Kind, tuple[str, ...]]  # a name as the query has it, folded


@dataclass(frozen=True)
class Definition:
    text: str
    path: SearchPath = ()  # its maker's; empty in format 0001, where names lie beside the view
    targets: Mapping[_Written, Name] = field(default_factory=dict)

    def bindings(self, database: str) -> str:
        """As JSON, with null for the view's own database, whose file may be renamed."""

        def stored(place: Place | Name) -> list[str | None]:
            return [
                None if fold(place.database) == fold(database) else place.database,
                place.schema,
            ]

        names = [
            {"kind": kind, "written": parts, "schema": stored(target)}
            for (kind, parts), target in self.targets.items()
        ]
        return json.dumps({"search_path": list(map(stored, self.path)), "names": names})

    @classmethod
    def read(cls, text: str, bindings: str | None, database: str) -> Definition:
        if bindings is None:
            return cls(text)
        stored = json.loads(bindings)
        path = tuple(Place(other or database, schema) for other, schema in stored["search_path"])
        targets = {}
        for entry in stored["names"]:
            (other, schema), parts = entry["schema"], tuple(entry["written"])
            targets[entry["kind"], parts] = Name(other or database, schema, parts[-1])
        return cls(text, path, targets)


@dataclass(frozen=True)
class ViewQuery:
    """A definition, ready to run along its path in this session."""

    tokens: Tokens
    path: SearchPath
    dependencies: Dependencies
    qualified: Mapping[Name, tuple[str, ...]]  # the names that were qualified, as they were written

    def as_written(self, column: str) -> str:
        """DuckDB names a column without an alias after its expression, with our qualifiers."""
        for (database, schema, name), parts in self.qualified.items():
            added = rf'"?{re.escape(database)}"?\."?{re.escape(schema)}"?\.(?="?{re.escape(name)})'
            written = "".join(f"{part}." for part in parts[:-1]).replace("\\", r"\\")
            column = re.sub(added, written, column, flags=re.IGNORECASE)
        return column


def define(text: str, home: Place, analyzer: Analyzer) -> tuple[Definition, list[str]]:
    """With notices.

    Names are looked up along the search path, and then beside the view. The default schema comes
    last, as it does for DuckDB's own views.
    """
    if home == TEMPORARY:
        return Definition(text), []
    namespace = analyzer.namespace
    *chosen, last = namespace.search_path()
    around = [home, Place(home.database, "main")]
    path = tuple(
        dict.fromkeys(
            [*chosen, *around, last] if last.schema == "main" else [*chosen, last, *around]
        )
    )
    targets, hidden = {}, set()
    for reference in analyzer.dependencies(text, {}, path).references:
        target = namespace.resolve(reference.kind, reference.parts, path, temporary=False)
        if target and reference.path == path:  # not within an ordinary view, which has its own
            targets[reference.kind, tuple(map(fold, reference.parts))] = target
            if target != reference.target:
                hidden.add(target.name)
    notices = [
        f"The view uses the stored {name}, not the temporary one." for name in sorted(hidden)
    ]
    return Definition(text, path, targets), notices


def prepare_query(
    view: Name, definition: Definition, analyzer: Analyzer, written: Sql = Sql()
) -> ViewQuery:
    """Errors point into the definition, or into the statement in which it was just `written`."""
    namespace, tokens = analyzer.namespace, tokenize(written or Sql.written(definition.text))
    session_path = namespace.search_path()
    if view.database == TEMPORARY.database:
        return ViewQuery(tokens, session_path, analyzer.dependencies(definition.text, {}), {})
    is_at_home = session_path[0] == Place(view.database, view.schema)
    path = definition.path or (session_path if is_at_home else beside(view, session_path))
    path = tuple(filter(None, map(namespace.schema, path)))
    # Its MINEs run along `path`. The rest of a live view runs inside a view of DuckDB's.
    paths = {path, session_path, beside(view, session_path)}
    found, edits, qualified = analyzer.dependencies(definition.text, {}, path), {}, {}
    for reference in found.references:
        kind, parts = reference.kind, reference.parts
        target = definition.targets.get((kind, tuple(map(fold, parts))))
        target = target or namespace.resolve(kind, parts, path, temporary=False)
        if not target:
            continue
        if not (name := _name_of(reference, tokens)):
            _require_unmoved(reference, target, path)
            continue
        if not all(_is_same(namespace.resolve(kind, parts, each), target) for each in paths):
            target = target._replace(name=parts[-1])
            full = quote_text(target.sql) if reference.is_text else target.sql
            edits[name.span], qualified[target] = Sql.written(full, name.locate()), parts
    if edits:
        tokens = tokenize(tokens.edited((*span, edits[span]) for span in sorted(edits)))
        found = analyzer.dependencies(tokens.sql.text, {}, path)
    _refuse_hidden(found, namespace)
    return ViewQuery(tokens, path, found, qualified)


def _name_of(reference: Reference, query: Tokens) -> Tokens | None:
    """None where it cannot be qualified: in a view or a macro, or as a column's method."""
    if reference.offset is None:
        return None
    first = token_at(query, reference.offset)
    first += 2 if query.key(first + 1) == ":" else 0  # past an alias
    first += 1 if query.key(first) in ("LATERAL", "::", "TABLE") else 0
    name = dotted_name(query, first)
    parts = (
        split_name(name_parts(name)[0])
        if reference.is_text and len(name) == 1
        else name_parts(name)
    )
    is_method = query.key(first - 1) == "."
    is_there = list(map(fold, parts)) == list(map(fold, reference.parts))
    return name if is_there and not is_method else None


def _require_unmoved(reference: Reference, target: Name, path: SearchPath) -> None:
    found = reference.target
    is_stored = found is not None and found.database != TEMPORARY.database
    if found and is_stored and reference.path == path and not _is_same(found, target):
        raise Error(
            f"It uses {target.schema}.{found.name} through a macro or query(), where that name "
            f"now means {found.schema}.{found.name}.",
            hint="Write the schema there, or create the view again.",
            sqlstate="42P09",
        )


def _is_same(found: Name | None, target: Name) -> bool:
    return found is not None and list(map(fold, found)) == list(map(fold, target))


def _refuse_hidden(found: Dependencies, namespace: Namespace) -> None:
    """What could not be qualified. A refresh would keep a temporary table's rows for everyone."""
    hidden = [
        reference.target.name
        for reference in found.references
        if reference.target
        and reference.target.database == TEMPORARY.database
        and namespace.resolve(reference.kind, reference.parts, reference.path, temporary=False)
    ]
    if found.has(Trait.UNKNOWN_TABLES):
        temporary = {
            fold(each.name) for each in found.tables if each.database == TEMPORARY.database
        }
        stored = {fold(each.name) for each in found.tables if each.database != TEMPORARY.database}
        hidden += temporary & stored
    if hidden:
        raise Error(
            f"It uses {min(hidden)} through a view or a macro, where a temporary one hides it.",
            hint="Drop or rename the temporary one.",
            sqlstate="42P09",
        )
