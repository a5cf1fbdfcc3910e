"""Hides from DuckDB's parser what a translation must keep as it is, and puts it back afterwards."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from basketry.db.parser import Node, parse_query, spell_query
from basketry.errors import LimitExceeded, Location
from basketry.language.spans import find_mines
from basketry.language.tokens import Tokens
from basketry.sqltext import Sql, compose, fold, join

_MASK = "MINE mask "
_PRINTED_MASK = re.compile(rf'(?:SELECT )?"{_MASK}(\d+)"')
_PRINTED_NAME = re.compile(r"""'[^']*'|"((?:[^"]|"")+)"|(\w+)""")
_LONG_LIST = 2000  # tokens
_LONGEST = 1_000_000  # characters; a tree takes about a hundred times the memory of its text


@dataclass
class Masked:
    """The text of a MINE is DuckDB's. A long list of constants would only make a huge tree."""

    tokens: Tokens
    hidden: list[Tokens] = field(default_factory=list)
    parsed: bytes = b""
    is_changed: bool = False  # whether its tree has been

    def parse(self, template: str = "{}", *queries: Tokens) -> Node | None:
        """`queries` are hidden too."""
        edits, done = [], self.tokens.first
        spans = [(each, "SELECT ") for each in (*queries, *find_mines(self.tokens))]
        spans += [(each, "SELECT ") for each in _pivots(self.tokens)]
        spans += [(each, "") for each in _long_lists(self.tokens)]
        self.hidden = []
        for part, head in sorted(spans, key=lambda span: span[0].first):
            if part.first >= done:
                edits.append((*part.span, Sql(f'{head}"{_MASK}{len(self.hidden)}"')))
                self.hidden.append(part)
                done = part.last
        text = compose(template, self.tokens.edited(edits)).text
        if len(text) > _LONGEST:
            message = (
                f"Apart from MINEs and rows of data, a query can have {_LONGEST:,} characters."
            )
            raise LimitExceeded(message, hint="Send data by COPY, or as parameters.")
        self.parsed = text.encode(errors="replace")
        return parse_query(text, _LONGEST)

    def hides(self, query: Node) -> Tokens | None:
        """What the query stands for, if it is a mask."""
        name = query.get("select_list", [{}])[0].get("column_names", [""])[0]
        is_mask = name.startswith(_MASK) and name[len(_MASK) :].isdigit()
        return self.hidden[int(name[len(_MASK) :])] if is_mask and self.hidden else None

    def written(self, node: Node) -> str:
        """The text from which a call or a type was parsed. The tree drops how they were spelled."""
        start = node.get("query_location", 0)
        end = start + node.get("query_location_length", 0)
        return self.parsed[start:end].decode(errors="ignore")

    def written_type(self, cast: Node) -> str:
        """Empty for a cast that the parser has added. Its tree has one type for float and real."""
        kind, brackets = cast["type_expr"], ""
        while kind["type_name"] == "list" and "query_location" not in kind:
            kind, brackets = kind["children"][0], f"{brackets}[]"
        is_written = "query_location" in cast  # as in INTERVAL '1 day'
        return (self.written(kind) or (kind["type_name"] if is_written else "")) + brackets

    def place_of(self, name: str) -> Location | None:
        index = self._first_uses.get(fold(name))
        return None if index is None else self.tokens.locate(index)

    @cached_property
    def _first_uses(self) -> dict[str, int]:
        names = ((self.tokens.name(index), index) for index in reversed(self.tokens.indices()))
        return {fold(name): index for name, index in names if name}

    def spell(self, query: Node) -> Sql:
        """Errors that point at a name in it lead to where the client first wrote that name."""
        text = spell_query(query)
        pieces: list[Sql | str] = []
        for number, piece in enumerate(_PRINTED_MASK.split(text) if self.hidden else [text]):
            if number % 2:
                pieces.append(self.hidden[int(piece)].sql)
                continue
            done = 0
            for found in _PRINTED_NAME.finditer(piece):
                if place := self.place_of(found[1] or found[2] or ""):
                    pieces += [piece[done : found.start()], Sql.written(found[0], place)]
                    done = found.end()
            pieces.append(piece[done:])
        return join("", pieces)


def _pivots(tokens: Tokens) -> Iterator[Tokens]:
    """DuckDB gives no tree of the statement PIVOT, whose columns may depend on the data."""
    for index in tokens.indices():
        if tokens.all[index].key not in ("PIVOT", "PIVOT_WIDER"):
            continue
        rest = tokens.between(index, tokens.last)
        end = next((at for at in rest.outermost() if rest.key(at) == ")"), tokens.last)
        starts = index == tokens.first or tokens.key(index - 1) in ("(", ")")
        is_clause = index + 1 in tokens.closers and len(tokens.inside(index + 1).split("FOR")) > 1
        if starts and not is_clause and len(tokens.between(index, end).split("ON")) > 1:
            yield tokens.between(index, end)


def _long_lists(tokens: Tokens) -> Iterator[Tokens]:
    for opener, closer in tokens.closers.items() if len(tokens) > _LONG_LIST else ():
        if closer - opener > _LONG_LIST and tokens.key(opener - 1) == "IN":
            listed = tokens.inside(opener)
            others = (at for at in listed.indices() if listed.kind(at) not in ("number", "string"))
            if all(listed.key(at) in (",", "-") for at in others):
                yield listed
