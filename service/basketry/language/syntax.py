"""DuckDB's syntax tree of a statement, MINEs included.

DuckDB hands over only the tree of a SELECT. So a MINE is masked as a SELECT of all its expressions,
and a statement that writes is wrapped in a WITH clause.
"""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property, lru_cache

from basketry.db.parser import Node, parse_query, walk
from basketry.errors import Error
from basketry.language.clauses import cut_clauses, without_percentages
from basketry.language.grouping import parse_grouping
from basketry.language.script import MAX_NESTING
from basketry.language.spans import find_mines
from basketry.language.statements import CHANGES_ROWS, QUERIES, inner_statement, read_head
from basketry.language.tokens import Tokens, tokenize
from basketry.sqltext import Sql, compose, fold, join

MINE_MARK = "MINE at "  # and its offset; the name of the first column of a masked MINE
LONGEST_REMEMBERED = 2000  # characters
_AFTER_PIVOT_KEYS = frozenset("USING GROUP ORDER LIMIT UNION EXCEPT INTERSECT )".split())


@dataclass(frozen=True)
class Syntax:
    """Offsets count from the start of the statement."""

    tree: Node
    text: Sql  # what was parsed
    start: int  # only a fixed head comes before this offset

    def offset_of(self, node: Node) -> int | None:
        if "query_location" not in node:
            return None
        offset = node["query_location"]
        if not self.text.text.isascii():  # DuckDB counts bytes
            offset = len(self.text.text.encode()[:offset].decode(errors="ignore"))
        location = self.text.locate(offset)
        return location.offset if location else None

    @cached_property
    def operand_offsets(self) -> set[int | None]:
        operands = (
            node for node in walk(self.tree) if node.get("class") in ("COLUMN_REF", "FUNCTION")
        )
        return {self.offset_of(node) for node in operands if not node.get("is_operator")}

    @cached_property
    def names(self) -> set[tuple[str, str]]:
        """All that it calls or takes for a table, even in unused common tables; folded."""
        return {
            (kind, fold(node[kind]))
            for node in walk(self.tree)
            for kind in ("function_name", "table_name")
            if kind in node
        }


def parse_statement(text: str) -> Syntax | None:
    """Of its query, or of its change to rows. None if it has neither, or DuckDB cannot tell.

    Callers must not change the tree.
    """
    return (_remembered if len(text) <= LONGEST_REMEMBERED else _parse_statement)(text)


def _parse_statement(text: str) -> Syntax | None:
    tokens = inner_statement(tokenize(Sql.written(text)))
    head, template = read_head(tokens.split(";")[0]), "{}"
    if head.verb in CHANGES_ROWS or head.verb == "COPY":
        template = 'WITH "MINE write" AS ({}) SELECT 1'
    elif head.body and head.kind in ("MACRO", "FUNCTION"):
        is_table = head.body.starts_with("TABLE")
        tokens, template = (head.body.after(1), "{}") if is_table else (head.body, "SELECT {}")
    elif head.body:
        tokens = head.body
    elif head.verb not in QUERIES:
        return None
    masked = compose(template, as_select(tokens))
    tree = parse_query(masked.text)
    return Syntax(tree, masked, tokens.span[0]) if tree else None


_remembered = lru_cache(maxsize=512)(_parse_statement)


def may_be_call(statement: Tokens, index: int) -> bool:
    """Whether the name before a bracket may be a function's. It is no only if that is certain."""
    name, first = fold(statement.name(index) or statement.text(index).strip("'")), index
    while statement.key(first - 1) == ".":
        first -= 2
    head = read_head(inner_statement(statement))
    if (index == head.name.last - 1 and head.name) or statement.key(first - 1) == "REFERENCES":
        return False
    syntax, offset = (
        parse_statement(statement.sql.text),
        statement.all[first].start - statement.span[0],
    )
    if syntax is None or offset < syntax.start or not name.isidentifier():
        return True
    # A list of columns has only names, and what is a call somewhere is taken for one everywhere.
    entries = statement.inside(index + 1).split(",") if index + 1 in statement.closers else []
    lists_names = entries and all(len(each) == 1 and each.name(each.first) for each in entries)
    return not lists_names or ("function_name", name) in syntax.names


def may_read(statement: Tokens, table: str) -> bool:
    syntax = parse_statement(statement.sql.text)
    return ("table_name", table) in syntax.names if syntax else table in statement.spelling()


def starts_operand(statement: Tokens, index: int) -> bool:
    """Whether a keyword stands there as the name of a column or function."""
    syntax = parse_statement(statement.sql.text)
    offset = statement.all[index].start - statement.span[0]
    return syntax is not None and offset in syntax.operand_offsets


def with_quoted_columns(expression: str) -> str:
    """For sqlglot, which takes a column such as `insert` or `map` for its keyword."""
    text = f"SELECT {expression}"
    syntax, tokens = parse_statement(text), tokenize(Sql(text)).after(1)
    nodes = walk(syntax.tree) if syntax else ()
    starts = {syntax.offset_of(node) for node in nodes if syntax and "column_names" in node}
    words = (token for token in tokens.all if token.kind == "word" and token.start in starts)
    return tokens.edited((at, end, Sql(f'"{text[at:end]}"')) for *_, at, end in words).text


def as_select(query: Tokens | Sql) -> Sql:
    """With a SELECT for each MINE, and an IN for each PIVOT. It is only for parsing."""
    tokens = query if isinstance(query, Tokens) else tokenize(query)
    for _ in range(MAX_NESTING):
        edits, done = [], tokens.first
        try:
            for mine in find_mines(tokens):
                if mine.first >= done:
                    edits.append((*mine.span, _masked(mine)))
                    done = mine.last
        except Error:
            break  # the MINE's own parser reports the mistake, in its turn
        if not edits:
            break
        tokens = tokenize(tokens.edited(edits))
    return tokens.edited(sorted(_pivot_values(tokens), key=lambda edit: edit[0]))


def has_open_pivot(query: Tokens) -> bool:
    """One without a list of values, for which DuckDB first runs a query of its own."""
    return bool(_pivot_values(query))


def token_at(tokens: Tokens, offset: int) -> int:
    """The first token that does not start before this offset of the statement."""
    return bisect_left(tokens.all, tokens.span[0] + offset, key=lambda token: token.start)


def _masked(mine: Tokens) -> Sql:
    of = next((index for index in mine.outermost() if mine.key(index) == "OF"), mine.last)
    clauses = cut_clauses(mine.between(of + 1, mine.last))
    items, bodies = clauses.items, clauses.bodies
    expressions = [*items.keys, items.label, clauses.sql("QUALIFY")]
    if mine.key(of - 1) == ")" and (opener := mine.opener(of - 1)) is not None:  # of WITH
        entries = mine.inside(opener).split(",")
        expressions += [
            each.between(each.first, each.last - 2).sql for each in entries if len(each) > 2
        ]
    if "HAVING" in bodies:
        expressions.append(without_percentages(bodies["HAVING"]))
    if "GROUP BY" in bodies:
        grouping = parse_grouping(bodies["GROUP BY"], lambda *_: False)
        expressions += [column.expression for column in grouping.columns]
    location = mine.locate()
    mark = f'"{MINE_MARK}{location.offset if location else 0}"'
    listed: list[Sql | str] = [
        mark,
        *(compose("({})", each) for each in expressions if each),
        items.expression,
    ]
    parts = [
        compose("SELECT {} FROM {}", join(", ", listed), clauses.sql("FROM")),
        "WHERE" in bodies and compose("WHERE {}", clauses.sql("WHERE")),
        clauses.sql("USING SAMPLE"),
        "ORDER BY" in bodies and compose("ORDER BY {}", clauses.sql("ORDER BY")),
        clauses.sql("LIMIT"),
    ]
    return join(" ", (part for part in parts if part))


def _pivot_values(tokens: Tokens) -> list[tuple[int, int, Sql]]:
    """Without a list of values, DuckDB makes several statements of a PIVOT."""
    edits = []
    for pivot in (at for at in tokens.indices() if tokens.all[at].key in ("PIVOT", "PIVOT_WIDER")):
        on = end = None
        for index in tokens.between(pivot, tokens.last).outermost():
            if tokens.key(index) == "ON":  # a join's comes before the PIVOT's own
                on, end = index, None
            elif on and not end and tokens.key(index) in _AFTER_PIVOT_KEYS:
                end = index
            if tokens.key(index) in (")", "UNION", "EXCEPT", "INTERSECT"):
                break
        for key in tokens.between(on + 1, end or tokens.last).split(",") if on else ():
            if key and len(key.split("IN")) == 1:
                edits.append((key.span[1], key.span[1], Sql(" IN (NULL)")))
    return edits
