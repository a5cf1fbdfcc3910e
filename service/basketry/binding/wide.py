"""Turns `OF COLUMNS (...)` into a list of text items, now that its columns can be looked up."""

from dataclasses import replace

from duckdb.sqltypes import DuckDBPyType

from basketry.binding.columns import which_are_collated
from basketry.db.database import Database, Values
from basketry.db.parser import Node, walk
from basketry.errors import Error
from basketry.language.statements import dotted_name
from basketry.language.syntax import parse_statement
from basketry.language.tokens import Tokens, tokenize
from basketry.planning.bound_query import numbered, select_list_from
from basketry.query import Items, MiningQuery
from basketry.sqltext import Sql, compose, fold, join, quote_name, quote_text, words_in

_PATTERN_FUNCTIONS = ("regexp_full_match", "regexp_matches", "like_escape", "ilike_escape")


def with_item_list(query: MiningQuery, database: Database, values: Values) -> MiningQuery:
    taken: set[str] = set()

    def claim(select_list: Sql) -> list[tuple[str, DuckDBPyType]]:
        """Its columns. The items of two with one name could not be told apart."""
        columns = database.describe(select_list_from(query.relation, select_list), values)
        if twice := taken & {fold(name) for name, _ in columns}:
            raise Error(
                f"Two entries of COLUMNS give a column named {min(twice)}.",
                at=select_list.locate(),
                hint="Leave one out with EXCLUDE, or give it another name with AS or RENAME.",
                sqlstate="42701",
            )
        taken.update(fold(name) for name, _ in columns)
        return columns

    def flags(row: Sql, columns: list[tuple[str, DuckDBPyType]]) -> MiningQuery:
        """DuckDB hands BOOLEANs over ten times as fast as it makes lists of their names."""
        names = tuple(name for name, _ in columns)
        return replace(query, items=Items(row, (), flags=names, spelling=spelling))

    lists, plain, spelling = [], [], compose("COLUMNS ({})", query.items.expression)
    entries = tokenize(query.items.expression).listed("a column")
    for entry, node in zip(entries, _parse_entries(query.items.expression, entries), strict=True):
        is_column = node.get("class") == "COLUMN_REF"  # it may be named like `user`
        if is_column and "alias" not in node:
            plain.append(entry.sql)
        elif not is_column and database.binds(compose("SELECT {}", entry.sql), values):
            raise Error(
                "COLUMNS takes columns, and this is a constant.",
                at=entry.locate(),
                hint="List the columns, or write * or * EXCLUDE (id). To pick them by a pattern, "
                "write COLUMNS (COLUMNS('pattern')).",
                sqlstate="42804",
            )
        elif star := _star_in(node):
            narrowed = _without_groups(entry, star, query, database, values)
            columns = claim(narrowed)
            if (
                not entries[1:]
                and star is node
                and _are_flags(columns)
                and "replace_list" not in star
            ):
                return flags(compose("row(UNPACK(COLUMNS({})))", narrowed), columns)
            named = _by_name(star, columns, query, is_pattern=star is not node)  # twice as fast
            if not named or not database.binds(select_list_from(query.relation, named), values):
                named = _unpacked(compose("COLUMNS({})", narrowed), columns)
            lists.append(named)
        elif any(part.get("columns") for part in walk(node) if part.get("class") == "STAR"):
            lists.append(_unpacked(compose("({})", entry.sql), claim(entry.sql)))
        else:
            value = _without_alias(entry) if "alias" in node else entry.sql
            lists.append(compose("[{}]", _item(value, *claim(entry.sql)[0])))
    if plain:  # one look-up serves them all
        described = claim(join(", ", plain))
        if not lists and _are_flags(described):
            return flags(compose("row({})", join(", ", plain)), described)
        items = (_item(column, *kind) for column, kind in zip(plain, described, strict=True))
        lists.append(compose("[{}]", join(", ", items)))
    expression = compose("list_concat({})", join(", ", lists)) if len(lists) > 1 else lists[0]
    return replace(query, items=Items(expression, (), spelling=spelling))


def require_one_collation(written: MiningQuery, database: Database, values: Values) -> None:
    """All items have one type, so one column's collation would merge the values of the others."""
    listed = join(", ", written.items.levels) or written.items.expression
    select = select_list_from(written.relation, listed)
    kinds = [str(kind) for _, kind in database.describe(select, values)]
    texts = [f"c{at}" for at, kind in enumerate(kinds) if kind == "VARCHAR"]
    if len(which_are_collated(texts, numbered(select, len(kinds)), database, values)) < len(texts):
        raise Error(
            f"Only some text columns of {'LEVELS' if written.items.levels else 'COLUMNS'} "
            "have a collation.",
            at=written.items.expression.locate(),
            hint="Give all the same one, or write lower(name COLLATE C) AS name for those.",
            sqlstate="42P21",
        )


def _are_flags(columns: list[tuple[str, DuckDBPyType]]) -> bool:
    return all(kind.id == "boolean" for _, kind in columns)


def _parse_entries(listed: Sql, entries: list[Tokens]) -> list[Node]:
    """An empty node for one that DuckDB cannot parse, and will report."""
    if syntax := parse_statement(f"SELECT {listed.text}"):
        nodes: list[Node] = syntax.tree.get("select_list", [])
        return nodes if len(nodes) == len(entries) else [{}] * len(entries)
    return [_parse_entries(each.sql, [each])[0] for each in entries] if entries[1:] else [{}]


def _star_in(entry: Node) -> Node | None:
    """Of `t.*`, or of a pattern such as `* LIKE 'a%'` or `* NOT SIMILAR TO 'a.'`."""
    first = entry["children"][0] if entry.get("type") == "OPERATOR_NOT" else entry
    if first.get("is_operator") or first.get("function_name") in _PATTERN_FUNCTIONS:
        first = first["arguments"][0]["expression"]
    return first if first.get("class") == "STAR" and not first.get("columns") else None


def _without_groups(
    entry: Tokens, star: Node, query: MiningQuery, database: Database, values: Values
) -> Sql:
    """A group column may not be among those that this star stands for."""

    def binds(select_list: Sql) -> bool:
        return database.binds(select_list_from(query.relation, select_list), values)

    # DuckDB lets a star's EXCLUDE, REPLACE and RENAME name a column only once.
    named = [{"column": name} for name in star.get("exclude_list", [])]
    named += [{"column": each["key"]} for each in star.get("replace_list", [])]
    named += [
        *star.get("qualified_exclude_list", []),
        *(each["key"] for each in star.get("rename_list", [])),
    ]
    narrowed = entry
    for group in query.grouping.columns:
        (node,) = _parse_entries(group.expression, [entry])
        *table, column = map(fold, node.get("column_names", [""]))
        is_named = any(
            fold(each["column"]) == column
            and (not table or fold(each.get("table", table[-1])) == table[-1])
            for each in named
        )
        excluding = _excluding(narrowed, ".".join(map(quote_name, [*table, column])))
        if column and not is_named and binds(compose("{}, 1", excluding)):
            narrowed = tokenize(excluding)
    if narrowed is not entry and not binds(narrowed.sql):
        raise Error("This * stands for no column but those of GROUP BY.", at=entry.locate())
    return narrowed.sql


def _excluding(star: Tokens, column: str) -> Sql:
    at = next(index for index in star.indices() if star.key(index) == "*")
    before, rest = star.between(star.first, at + 1), star.between(at + 1, star.last)
    if not rest.starts_with("EXCLUDE"):
        return compose("{} EXCLUDE ({}) {}", before.sql, column, rest.sql)
    others = rest.inside(at + 2) if at + 2 in rest.closers else dotted_name(rest, at + 2)
    after = rest.between(rest.closers.get(at + 2, others.last - 1) + 1, rest.last)
    return compose("{} EXCLUDE ({}, {}) {}", before.sql, column, others.sql, after.sql)


def _by_name(
    star: Node, columns: list[tuple[str, DuckDBPyType]], query: MiningQuery, is_pattern: bool
) -> Sql | None:
    """None where a name may mean another thing than in the star. A pattern cannot be unpacked."""
    table = star.get("relation_name")
    may_join_by_name = {"using", "natural"} & words_in(query.relation.tables.text)
    if (may_join_by_name and not is_pattern) or star.keys() & {"replace_list", "rename_list"}:
        return None
    if len({fold(name) for name, _ in columns}) < len(columns):
        return None
    qualifier = f"{quote_name(table)}." if table else ""
    items = (_item(Sql(qualifier + quote_name(name)), name, kind) for name, kind in columns)
    return compose("[{}]", join(", ", items))


def _unpacked(several: Sql, columns: list[tuple[str, DuckDBPyType]]) -> Sql:
    texts = compose("[UNPACK({}::VARCHAR)]", several)
    prefixes = ", ".join(
        quote_text(name if kind.id == "boolean" else f"{name}=") for name, kind in columns
    )
    flags = ", ".join(str(kind.id == "boolean") for _, kind in columns)
    # DuckDB allows no operators in an expression with UNPACK, so these are all functions.
    template = (
        "list_transform({}, lambda value, place: list_extract([{}]::VARCHAR[], place) || CASE "
        "WHEN list_extract([{}], place) = false THEN value "
        "WHEN value = 'true' THEN '' END)"
    )
    return compose(template, texts, prefixes, flags)


def _without_alias(entry: Tokens) -> Sql:
    if entry.key(entry.first + 1) == ":":
        return entry.after(2).sql
    end = entry.last - 2 if entry.key(entry.last - 2) == "AS" else entry.last - 1
    return entry.between(entry.first, end).sql


def _item(value: Sql, name: str, kind: DuckDBPyType) -> Sql:
    if kind.id == "boolean":
        return compose("CASE WHEN {} THEN {} END", value, quote_text(name))
    return compose("{} || ({})::VARCHAR", quote_text(f"{name}="), value)
