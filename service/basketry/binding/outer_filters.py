"""Finds what a query asks of the MINEs and live views in it: the WHERE and LIMIT 0 around them.

A condition moves inwards only where dropping the rows that fail it changes no other row.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from basketry.binding.analyzer import Analyzer
from basketry.db.database import Values
from basketry.db.parser import Node, walk
from basketry.language.spans import find_mines
from basketry.language.syntax import MINE_MARK, parse_statement
from basketry.language.tokens import Tokens
from basketry.planning.dependencies import Dependencies, Name, Trait
from basketry.sqltext import fold

_ROW_WISE = "CONSTANT PARAMETER COLUMN_REF COMPARISON CONJUNCTION OPERATOR BETWEEN CAST TYPE"
_MOVABLE = frozenset([None, "FUNCTION", "CASE", "COLLATE", *_ROW_WISE.split()])
_KEPT_SIDES = {
    "INNER": ("left", "right"),
    "RIGHT": ("right",),
    **dict.fromkeys(("LEFT", "SEMI", "ANTI"), ("left",)),
}


@dataclass(frozen=True)
class OuterFilter:
    conditions: tuple[Node, ...] = ()  # over bare names, some of which may be another table's
    wants_nothing: bool = False

    def __bool__(self) -> bool:
        return self.wants_nothing or bool(self.conditions)

    def __and__(self, other: OuterFilter) -> OuterFilter:
        return OuterFilter(
            self.conditions + other.conditions, self.wants_nothing or other.wants_nothing
        )

    def renamed(self, rename: Callable[[list[str]], list[str] | None]) -> OuterFilter:
        """Without the conditions that have a column for which `rename` gives None."""
        kept = (each for each in self.conditions if all(map(rename, column_names(each))))
        return OuterFilter(tuple(_renamed(each, rename) for each in kept), self.wants_nothing)


NO_FILTER = OuterFilter()


def find_outer_filters(
    statement: Tokens, analyzer: Analyzer, values: Values, around: OuterFilter
) -> dict[int | Name, OuterFilter]:
    """For MINEs by their offsets in the statement, and for the views that it reads just once."""
    text = statement.sql.text
    syntax = parse_statement(text) if around or _may_filter(statement) else None
    if syntax is None or not is_transparent(found := analyzer.dependencies(text, values)):
        return {}
    tree = syntax.tree
    pusher = _Pusher(tree, found)
    pusher.into_query(tree, around)
    for node in walk(tree):
        if any(_is_zero(each.get("limit"), values) for each in node.get("modifiers", ())):
            pusher.into_query(node, OuterFilter(wants_nothing=True))
        elif node.get("type") == "SELECT_NODE" and "where_clause" in node:
            movable = filter(_is_movable, _conjuncts(node["where_clause"]))
            pusher.into_table(node["from_table"], OuterFilter(tuple(movable)))
    return {target: each for target, each in pusher.filters.items() if each}


def _may_filter(statement: Tokens) -> bool:
    """This spares most statements a tree. A MINE's own WHERE is on rows, before any are mined."""
    inner = {index for mine in find_mines(statement) for index in mine.outermost()}
    return any(
        statement.key(index) in ("LIMIT", "FETCH")
        or (statement.key(index) == "WHERE" and index not in inner)
        for index in statement.indices()
    )


def is_transparent(found: Dependencies) -> bool:
    """Whether its tree shows all that it does. A macro may hide a window, or a second reading."""
    return not found.has(Trait.DRAWS | Trait.SEQUENCES | Trait.UNKNOWN_TABLES) and all(
        each.database == "system" and not each.name.startswith("query") for each in found.functions
    )


def column_names(condition: Node) -> list[list[str]]:
    return [node["column_names"] for node in walk(condition) if "column_names" in node]


class _Pusher:
    def __init__(self, tree: Node, found: Dependencies) -> None:
        self.filters: defaultdict[int | Name, OuterFilter] = defaultdict(OuterFilter)
        nodes = list(walk(tree))
        self._uses = Counter(fold(node["table_name"]) for node in nodes if "table_name" in node)
        self._bodies: defaultdict[str, list[Node]] = defaultdict(list)
        for node in nodes:
            for entry in node.get("cte_map", {}).get("map", ()):
                self._bodies[fold(entry["key"])].append(entry["value"])
        self._references = defaultdict(list)
        for each in found.references:
            if each.kind == "table":
                self._references[fold(each.parts[-1])].append(each)

    def into_query(self, query: Node, wanted: OuterFilter) -> None:
        if not wanted or query["type"] not in ("SELECT_NODE", "SET_OPERATION_NODE"):
            return
        if (offset := _offset_of_mine(query)) is not None:
            self.filters[offset] &= wanted
        if wanted.wants_nothing:
            for part in query.get("children", ()):
                self.into_query(part, wanted)
            self.into_table(query.get("from_table", {}), OuterFilter(wants_nothing=True))
        elif offset is None and _keeps_rows(query):
            self.into_table(query["from_table"], wanted.renamed(_sources_of_columns(query)))

    def into_table(self, table: Node, wanted: OuterFilter) -> None:
        if table.get("type") == "JOIN":
            if "using_columns" in table or table["ref_type"] == "NATURAL":  # these merge columns
                wanted = wanted.renamed(lambda parts: parts if len(parts) > 1 else None)
            is_plain = table["ref_type"] in ("REGULAR", "CROSS", "NATURAL")
            kept = _KEPT_SIDES.get(table["join_type"], ()) if is_plain else ()
            for side in ("left", "right") if wanted.wants_nothing else kept:
                self.into_table(table[side], wanted)
            return
        name = fold(table.get("table_name", ""))
        qualifiers = [[], [_name_of(table)]] if "column_name_alias" not in table else []
        wanted = wanted.renamed(
            lambda parts: parts[-1:] if list(map(fold, parts[:-1])) in qualifiers else None
        )
        if table.get("type") == "SUBQUERY":
            self.into_query(table["subquery"]["node"], wanted)
        elif table.get("type") == "BASE_TABLE" and self._uses[name] == 1:
            match self._bodies[name], self._references[name]:
                case [body], [] if "aliases" not in body:
                    self.into_query(body["query_node"], wanted)
                case [], [reference] if reference.target and reference.offset is not None:
                    self.filters[reference.target] &= wanted


def _name_of(table: Node) -> str:
    """By which its query knows it."""
    return fold(table.get("alias") or table.get("table_name", ""))


def _offset_of_mine(query: Node) -> int | None:
    name = query.get("select_list", [{}])[0].get("column_names", [""])[0]
    return int(name.removeprefix(MINE_MARK)) if name.startswith(MINE_MARK) else None


def _keeps_rows(select: Node) -> bool:
    """Whether each of its rows comes from one row of its FROM, whatever the others are."""
    if select["type"] != "SELECT_NODE" or select.keys() & {"group_sets", "having", "qualify"}:
        return False
    parts = (
        part
        for each in [*select["select_list"], *select.get("modifiers", ())]
        for part in walk(each)
    )
    return (
        select["aggregate_handling"] == "STANDARD_HANDLING"
        and all(each["type"] == "ORDER_MODIFIER" for each in select.get("modifiers", ()))
        and not any(
            part.get("class") == "WINDOW"
            or part.get("columns")
            or part.get("function_name") in ("unnest", "unlist")
            for part in parts
        )
    )


def _sources_of_columns(select: Node) -> Callable[[list[str]], list[str] | None]:
    """For a column of its result, the column of its FROM that it is."""
    stars = [each for each in select["select_list"] if each["class"] == "STAR"]
    named: defaultdict[str, list[Node]] = defaultdict(list)
    for each in select["select_list"]:
        if each["class"] != "STAR":
            named[fold(each.get("alias") or each.get("column_names", [""])[-1])].append(each)
    table = select["from_table"]
    has_plain_star = (
        len(stars) == 1
        and not any(field.endswith("_list") for field in stars[0])
        and table["type"] != "JOIN"
        and fold(stars[0].get("relation_name", _name_of(table))) == _name_of(table)  # no struct's
        and "" not in named
    )

    def source(parts: list[str]) -> list[str] | None:
        match named.get(fold(parts[-1]), []):
            case [] if has_plain_star:
                return parts
            case [only] if not stars and "" not in named:
                found: list[str] | None = only.get("column_names")
                return found
        return None

    return source


def _conjuncts(condition: Node) -> Iterator[Node]:
    if condition["type"] != "CONJUNCTION_AND":
        yield condition
        return
    for part in condition["children"]:
        yield from _conjuncts(part)


def _is_movable(condition: Node) -> bool:
    """A call with a qualifier may be a column's method, which names that column in another way."""
    return all(
        node.get("class") in _MOVABLE and len(node.get("qualified_name", {}).get("path", ())) < 2
        for node in walk(condition)
    )


def _is_zero(limit: Node | None, values: Values) -> bool:
    if limit and limit["class"] == "CAST":
        return _is_zero(limit["child"], values)
    if limit and limit["class"] == "PARAMETER":
        value = values.get(fold(limit["identifier"]))
        return isinstance(value, int) and value == 0
    return limit is not None and limit.get("literal", {}).get("text") == "0"


def _renamed(part: Any, rename: Callable[[list[str]], list[str] | None]) -> Any:
    if isinstance(part, list):
        return [_renamed(each, rename) for each in part]
    if not isinstance(part, dict):
        return part
    return {
        field: rename(value) if field == "column_names" else _renamed(value, rename)
        for field, value in part.items()
    }
