"""Works out what a query reads, writes and calls, from DuckDB's own syntax tree.

It follows ordinary views, macros and triggers, and leaves out the common tables that nothing reads.
Where DuckDB gives no tree, every word counts as a name, which can only report too much.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from basketry.binding.namespace import Namespace, beside, split_name
from basketry.db.database import Values
from basketry.db.parser import Node, children, walk
from basketry.db.write_clock import EVERYTHING, HIDDEN_WRITER, Tables
from basketry.language.statements import (
    CHANGES_ROWS,
    QUERIES,
    StatementHead,
    inner_statement,
    name_parts,
    read_head,
)
from basketry.language.syntax import LONGEST_REMEMBERED, MINE_MARK, Syntax, parse_statement
from basketry.language.tokens import Tokens, tokenize
from basketry.planning.dependencies import (
    Dependencies,
    Kind,
    Name,
    Reference,
    SearchPath,
    Trait,
    WriteSet,
)
from basketry.sqltext import Sql, fold, words_in

_TRIGGER_HEAD = re.compile(r"(?s).*?FOR EACH (?:ROW|STATEMENT) ")  # as DuckDB prints it
_MAKES_ROWS = frozenset(
    "range generate_series unnest repeat repeat_row json_each json_tree".split()
)
_READS_FILES = re.compile(r"read_(parquet|csv|(nd)?json(_objects)?|text|blob)(_auto)?|parquet_scan")
_DATA_FILE = re.compile(r"(?i)\.(parquet|[ct]sv|(nd)?jsonl?)(\.gz|\.zst)?$")
_SESSION_WORDS = re.compile(r"current_\w+|localtime(stamp)?|(session_)?user")  # parsed as columns
_WRITING_NODES = ("INSERT_QUERY_NODE", "UPDATE_QUERY_NODE", "DELETE_QUERY_NODE", "COPY_QUERY_NODE")
_UNPARSED = Trait.UNNAMED_COLUMNS | Trait.SUBQUERIES | Trait.UNNESTS

_CHANGES_ROWS = re.compile(r"(?i)\b(?:INSERT|UPDATE|DELETE|MERGE)\b")
_LONGEST_WRITE = 100_000  # characters; to look into a longer one would slow a bulk load

_Text = tuple[str | None, int | None]  # of an argument, if it is constant; and its offset


@dataclass(frozen=True)
class Analyzer:
    namespace: Namespace

    def dependencies(self, text: str, values: Values, path: SearchPath = ()) -> Dependencies:
        """Of a query, along the session's search path unless one is given."""
        path = path or self.namespace.search_path()
        known = {} if values or len(text) > LONGEST_REMEMBERED else self.namespace.analyses()
        if (text, path) not in known:
            walker = _Walker(self, values)
            walker.enter(text, _Frame(path), is_outermost=True)
            known[text, path] = walker.finish()
        return known[text, path]

    def of_statement(self, statement: Tokens, values: Values) -> Dependencies:
        """Of any statement; or of what it would run, if it is an EXPLAIN or a PREPARE."""
        inner = inner_statement(statement)
        found = self.dependencies(statement.sql.text, values)
        writes = found.writes | self._written_by(read_head(inner))
        if found.has(Trait.SEQUENCES) or (found.mines is None and inner.starts_with("WITH")):
            writes = replace(writes, is_unknown=True)
        return replace(found, writes=writes)

    def tables_written_by(self, statement: str) -> Tables:
        """It needs a tree only where one write may lie within another, or within a query."""
        if len(statement) > _LONGEST_WRITE or HIDDEN_WRITER in fold(statement):
            return EVERYTHING
        tokens = tokenize(Sql(statement))
        head = read_head(inner_statement(tokens))
        writes = self._written_by(head)
        if len(_CHANGES_ROWS.findall(statement)) > (head.verb in CHANGES_ROWS - {"TRUNCATE"}):
            found = self.dependencies(statement, {})
            writes |= found.writes | WriteSet(is_unknown=found.mines is None)
        is_script = len(tokens.split(";")) > 1
        return EVERYTHING if writes.is_unknown or is_script else writes.names

    def may_write_unseen(self, statement: str, values: Values) -> bool:
        """Through a view or a macro. That the database has no such one is quicker to see."""
        texts = [statement, *(text for _, text in self._texts_by_name("views"))]
        may_call = any("(" in text for text in texts)
        if not may_call or not self.namespace.is_in_any_definition(HIDDEN_WRITER):
            return False
        return HIDDEN_WRITER in self.words_behind(statement, values)

    def may_call(self, function: str, statement: str) -> bool:
        """Itself, or through views. That no view has the word is quicker to see."""
        if function in statement.lower():
            return True
        in_any_view = self.namespace.remembered(
            f"a view calls {function}",
            "views",
            lambda: any(function in text.lower() for _, text in self._texts_by_name("views")),
        )
        return in_any_view and function in self.words_behind(statement, {})

    def words_behind(self, text: str, values: Values) -> set[str]:
        """Its words, and those of all it may use. That needs no tree, and can rule a name out."""
        words: set[str] = set()
        pending = [text, *(value for value in values.values() if isinstance(value, str))]
        unread, knows_macros = self._texts_by_name("views"), False
        while pending:
            text = " ".join(pending)
            words |= words_in(text)
            if "(" in text and not knows_macros:  # the list of functions is slow to read
                unread, knows_macros = [*unread, *self._texts_by_name("functions")], True
            pending = [body for name, body in unread if name <= words]
            unread = [(name, body) for name, body in unread if not name <= words] if pending else []
        return words

    def reads_by_text(self, body: str) -> bool:
        """Whether a macro, or one that it calls, may use query() or query_table()."""
        known = self.namespace.remembered("reads by text", "functions", dict[str, bool])
        if body not in known:
            known[body] = not self.words_behind(body, {}).isdisjoint(("query", "query_table"))
        return known[body]

    def _texts_by_name(self, listing: Literal["views", "functions"]) -> list[tuple[set[str], str]]:
        def read() -> list[tuple[set[str], str]]:
            if listing == "functions":
                macros = self.namespace.functions().items()
                texts = [(name, body) for name, macro in macros for _, body in macro.overloads]
            else:
                found = self.namespace.definitions()
                texts = [*found.views.items()]
                texts += [(name, " ".join(each)) for name, each in found.triggers.items()]
            return [(words_in(name.name), text) for name, text in texts]

        return self.namespace.remembered(f"texts of {listing}", listing, read)

    def _written_by(self, head: StatementHead) -> WriteSet:
        """What the head shows. Only some statements have a tree, and a huge one has none."""
        keys = {head.rest.key(index) for index in head.rest.outermost()}
        if head.verb == "COPY" and head.name.starts_with("FROM"):  # a whole database
            return WriteSet(is_unknown=True)
        if head.verb in QUERIES or (head.verb == "COPY" and "TO" in keys):
            return WriteSet(files=head.verb == "COPY")
        parts = name_parts(head.name)
        names = frozenset(map(fold, parts[-1:]))
        if head.verb in ("CREATE", "DROP") and head.kind in ("TABLE", "VIEW"):
            return WriteSet(names, is_unknown=head.verb == "DROP" and bool(head.rest))
        alters = (head.verb, head.kind) == ("ALTER", "TABLE") and not head.rest.starts_with(
            "RENAME"
        )
        if not parts or not (alters or head.verb in CHANGES_ROWS or head.verb == "COPY"):
            return WriteSet(is_unknown=True)
        table = self.namespace.resolve("table", parts, self.namespace.search_path())
        is_unknown = alters or table in self.namespace.definitions().triggers
        return WriteSet(names, frozenset([table] if table else []), is_unknown=is_unknown)


@dataclass(frozen=True)
class _Frame:
    """Where in the query the walk is."""

    path: SearchPath
    syntax: Syntax | None = None  # only while it is in the query's own text
    # The common tables in sight, each with the frame of its definition.
    common_tables: Mapping[str, tuple[Node, _Frame]] = field(default_factory=dict)
    arguments: Mapping[str, frozenset[_Text]] = field(default_factory=dict)  # of a macro
    is_nested: bool = False  # in a subquery, whose rows are not the query's own
    is_in_view: bool = False


class _Walker:
    """It keeps its own stack, since DuckDB takes deeper expressions than Python can recurse."""

    def __init__(self, analyzer: Analyzer, values: Values) -> None:
        self._analyzer, self._namespace, self._values = analyzer, analyzer.namespace, values
        self._pending: list[tuple[Node, _Frame]] = []
        self._seen: set[object] = set()
        self._references: list[Reference] = []
        self._mentioned: set[Name] = set()
        self._columns: set[str] = set()
        self._parameters: set[str] = set()
        self._files: set[str] = set()
        self._mines: set[int] | None = set()
        self._traits, self._windows, self._writes = Trait(0), 0, WriteSet()

    def enter(self, text: str, frame: _Frame, is_outermost: bool = False) -> None:
        if syntax := parse_statement(text):
            self._pending.append(
                (syntax.tree, replace(frame, syntax=syntax if is_outermost else None))
            )
            return
        self._mention(text, frame)
        self._reads_unknown(frame)
        self._traits |= _UNPARSED
        self._windows += 1
        self._mines = None if is_outermost else self._mines

    def finish(self) -> Dependencies:
        while self._pending:
            self._visit(*self._pending.pop())

        def targets(kind: Kind) -> frozenset[Name]:
            return frozenset(
                each.target for each in self._references if each.kind == kind and each.target
            )

        return Dependencies(
            targets("table") | self._mentioned,
            targets("function"),
            self._traits,
            self._windows,
            frozenset(self._columns),
            frozenset(self._parameters),
            frozenset(self._files),
            self._writes,
            tuple(self._references),
            None if self._mines is None else frozenset(self._mines),
        )

    def _visit(self, node: Node, frame: _Frame) -> None:
        category, kind = node.get("class"), node.get("type")
        if node.get("cte_map"):
            frame = self._with_common_tables(node["cte_map"]["map"], frame)
        if "sample" in node:
            self._add(Trait.DRAWS, frame)
        if category == "COLUMN_REF":
            self._column(node["column_names"], frame)
        elif category == "POSITIONAL_REFERENCE" or (category == "STAR" and node.get("columns")):
            self._traits |= Trait.UNNAMED_COLUMNS
        elif category == "PARAMETER":
            self._parameters.add(fold(node["identifier"]))
        elif category == "WINDOW":
            self._windows += not frame.is_nested
        elif category == "TYPE":
            self._refer("type", _parts(node), frame, _offset(node, frame))
        elif kind == "BASE_TABLE":
            self._table(_parts(node), frame, _offset(node, frame))
        elif kind == "SHOW_REF":
            self._traits |= Trait.CATALOG
        elif kind == "RECURSIVE_CTE_NODE":
            self._pending.append((node["left"], frame))  # there its name is still another's
            itself = {fold(node["cte_name"]): (node, frame)}
            frame = replace(frame, common_tables={**frame.common_tables, **itself})
            node = {field: value for field, value in node.items() if field != "left"}
        elif kind in _WRITING_NODES:
            self._write(node, frame)
        if kind == "TABLE_FUNCTION":
            offset, node = _offset(node, frame), node["function"]
            self._call(node, frame, offset, is_table=True)
        elif category in ("FUNCTION", "WINDOW"):
            self._call(node, frame, _offset(node, frame), is_table=False)
        if kind == "SUBQUERY":
            self._traits |= Trait.SUBQUERIES
        for name, child in children(node):
            if name != "cte_map":
                is_nested = name == "subquery" and not frame.is_nested
                self._pending.append(
                    (child, replace(frame, is_nested=True) if is_nested else frame)
                )

    def _with_common_tables(self, entries: list[Node], frame: _Frame) -> _Frame:
        for entry in entries:
            query, inner = entry["value"]["query_node"], replace(frame, is_nested=True)
            if query["type"] in _WRITING_NODES:  # it runs even if nothing reads it
                self._visit_once(query, inner)
            named = {fold(entry["key"]): (query, inner)}
            frame = replace(frame, common_tables={**frame.common_tables, **named})
        return frame

    def _visit_once(self, query: Node, frame: _Frame) -> None:
        if self._is_new(id(query)):
            self._pending.append((query, frame))

    def _column(self, parts: list[str], frame: _Frame) -> None:
        if parts[0].startswith(MINE_MARK) and frame.syntax and self._mines is not None:
            self._mines.add(int(parts[0].removeprefix(MINE_MARK)))
        elif len(parts) == 1 and _SESSION_WORDS.fullmatch(fold(parts[0])):
            self._traits |= Trait.SESSION
        self._columns.update(map(fold, parts))

    def _table(
        self, parts: tuple[str, ...], frame: _Frame, offset: int | None, is_text: bool = False
    ) -> None:
        if len(parts) == 1 and fold(parts[0]) in frame.common_tables:
            self._visit_once(*frame.common_tables[fold(parts[0])])
            return
        table = self._refer("table", parts, frame, offset, is_text)
        if table is None:  # a file, unless it lies in a schema within a schema
            self._traits |= Trait.FILES | Trait.UNKNOWN_TABLES if len(parts) > 2 else Trait.FILES
            self._files.add(path := ".".join(parts))
            self._traits |= Trait(0) if _DATA_FILE.search(path) else Trait.UNKNOWN_FILES
        elif table.database == "system":
            self._traits |= Trait.CATALOG
        elif (view := self._namespace.definitions().views.get(table)) and self._is_new(table):
            self.enter(view, _Frame(beside(table, frame.path), is_nested=True, is_in_view=True))

    def _call(self, call: Node, frame: _Frame, offset: int | None, is_table: bool) -> None:
        parts = _parts(call)
        if call.get("is_operator") or parts == ("list_value",):
            return  # this spares most queries the list of functions
        name = fold(parts[-1])
        function = self._refer("function", parts, frame, offset)
        if function is None and len(parts) > 1:  # a column's method, as in product.lower()
            function = self._refer("function", parts[-1:], frame, None)
        traits, overloads = self._namespace.functions()[function] if function else (Trait(0), [])
        arguments = [each["expression"] for each in call.get("arguments", [])]
        if overloads:
            self._expand(call, function, overloads, frame, is_table)
        elif is_table and name in ("query", "query_table") and arguments:
            self._read_by_text(name == "query", self._texts(arguments[0], frame), frame)
        elif is_table and name.startswith(("duckdb_", "pragma_")):
            self._traits |= Trait.CATALOG
        elif is_table and name not in _MAKES_ROWS:
            self._read_files(
                arguments[0] if arguments and _READS_FILES.fullmatch(name) else None, frame
            )
        elif not is_table:
            self._add(traits | Trait.UNNESTS if name in ("unnest", "unlist") else traits, frame)
        if name in ("nextval", "currval", "setval") and arguments:
            for text, at in self._texts(arguments[0], frame):
                self._refer("sequence", split_name(text or ""), frame, at, is_text=True)

    def _expand(
        self,
        call: Node,
        macro: object,
        overloads: list[tuple[list[str], str]],
        frame: _Frame,
        is_table: bool,
    ) -> None:
        """A macro's body sees its caller's common tables and search path."""
        for parameters, body in overloads:
            arguments = {}
            if self._analyzer.reads_by_text(body):  # only then can an argument be a table's name
                for position, given in enumerate(call.get("arguments", [])):
                    name = given.get("name") or "".join(parameters[position : position + 1])
                    arguments[fold(name)] = self._texts(given["expression"], frame)
                arguments = (
                    dict.fromkeys(map(fold, parameters), frozenset({(None, None)})) | arguments
                )
            inner = replace(frame, arguments=arguments, is_nested=frame.is_nested or is_table)
            around = frame.path, *frame.common_tables, inner.is_nested, frame.is_in_view
            if self._is_new((macro, body, around, *arguments.values())):
                self.enter(body, inner)

    def _read_by_text(self, is_query: bool, texts: frozenset[_Text], frame: _Frame) -> None:
        is_computed = any(text is None for text, _ in texts)
        for text, offset in texts:
            if text is None:
                self._reads_unknown(frame)
            elif is_computed:
                self._mention(text, frame)
            elif not is_query:
                self._table(split_name(text), frame, offset, is_text=True)
            elif self._is_new(text):
                self.enter(text, replace(frame, arguments={}, is_nested=True))

    def _read_files(self, paths: Node | None, frame: _Frame) -> None:
        is_written_out = paths and all(node.get("class") != "COLUMN_REF" for node in walk(paths))
        texts = (
            [text for text, _ in self._texts(paths, frame)] if paths and is_written_out else [""]
        )
        self._files.update(filter(None, texts))
        self._traits |= Trait.FILES if all(texts) else Trait.FILES | Trait.UNKNOWN_FILES

    def _texts(self, argument: Node, frame: _Frame) -> frozenset[_Text]:
        """The strings and bare names in it; and one of None, unless it is just a list of those."""
        texts: set[_Text] = set()
        for node in walk(argument):
            category, offset = node.get("class"), _offset(node, frame)
            if category == "CONSTANT":
                texts.add((node["literal"].get("text", ""), offset))
            elif category == "PARAMETER":
                value = self._values.get(fold(node["identifier"]))
                listed = value if isinstance(value, list | tuple) else [value]
                texts.update((each if isinstance(each, str) else None, None) for each in listed)
            elif category == "COLUMN_REF":
                name = ".".join(node["column_names"])
                texts |= frame.arguments.get(fold(name), {(name, offset)})
            elif (
                category not in (None, "CAST", "TYPE") and node.get("function_name") != "list_value"
            ):
                texts.add((None, None))
        return frozenset(texts)

    def _write(self, node: Node, frame: _Frame) -> None:
        if node["type"] == "COPY_QUERY_NODE":
            self._writes |= WriteSet(files=True)
            if "table" in node["info"]:
                self._table(_parts(node["info"]), frame, None)
            return
        parts = _parts(node if node["type"] == "INSERT_QUERY_NODE" else node["table"])
        table = self._namespace.resolve("table", parts, frame.path)
        self._writes |= WriteSet(frozenset([fold(parts[-1])]), frozenset([table] if table else []))
        triggers = self._namespace.definitions().triggers.get(table) if table else None
        for trigger in filter(self._is_new, triggers or ()):
            self.enter(_TRIGGER_HEAD.sub("", trigger, 1).rstrip(";"), _Frame(frame.path))

    def _reads_unknown(self, frame: _Frame) -> None:
        self._traits |= Trait.UNKNOWN_TABLES
        for query, around in frame.common_tables.values():
            self._visit_once(query, around)

    def _mention(self, text: str, frame: _Frame) -> None:
        words = self._analyzer.words_behind(text, self._values)
        self._columns |= words
        self._mentioned.update(self._namespace.named_by("table", words))
        if "(" in text:
            for function in self._namespace.named_by("function", words):
                self._add(self._namespace.functions()[function].traits, frame)
        if words & {"sample", "tablesample"}:
            self._add(Trait.DRAWS, frame)

    def _refer(
        self,
        kind: Kind,
        parts: tuple[str, ...],
        frame: _Frame,
        offset: int | None,
        is_text: bool = False,
    ) -> Name | None:
        target = self._namespace.resolve(kind, parts, frame.path)
        self._references.append(Reference(kind, parts, frame.path, target, offset, is_text))
        return target

    def _add(self, traits: Trait, frame: _Frame) -> None:
        if frame.is_nested:
            traits &= ~(Trait.AGGREGATES | Trait.UNNESTS)
        if frame.is_in_view and Trait.DRAWS in traits:
            traits = traits & ~Trait.DRAWS | Trait.DRAWS_IN_VIEW
        self._traits |= traits

    def _is_new(self, key: object) -> bool:
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new


def _parts(node: Node) -> tuple[str, ...]:
    return tuple(node["qualified_name"]["path"])


def _offset(node: Node, frame: _Frame) -> int | None:
    return frame.syntax.offset_of(node) if frame.syntax else None
