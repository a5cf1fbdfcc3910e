"""Refuses the statements that would reach past the database.

DuckDB itself is locked against other files, extensions and settings (served_database.py), and runs
a reader's statements read-only (commands/transaction.py). This closes what those leave open: ending
that transaction, attaching in memory, and the files that DuckDB must be able to use.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from basketry.db.marks import SCHEMA
from basketry.errors import Forbidden, InvalidSyntax, Location
from basketry.language.commands import parse_setting_command
from basketry.language.statements import CHANGES_ROWS, QUERIES, inner_statement, read_head
from basketry.language.syntax import may_be_call
from basketry.language.tokens import Tokens, tokenize
from basketry.server.postgres.edits import Edits, lower_name, string_at
from basketry.sqltext import Sql, quote_text, words_in

_OTHER_VERBS = CHANGES_ROWS | {"COMMENT", "REFRESH", "EXECUTE", "DEALLOCATE", "USE"}
_ONLY_ALONE = frozenset(("CHECKPOINT", "GRANT", "REVOKE"))  # the server must see them by their verb
_FOR_WRITERS = _ONLY_ALONE | {"ANALYZE", "ANALYSE", "VACUUM"}
_REFUSED_VERBS = frozenset(
    "ATTACH DETACH INSTALL LOAD FORCE IMPORT EXPORT PRAGMA CALL CONNECT DISCONNECT "
    "SET RESET BEGIN START COMMIT END ROLLBACK ABORT LISTEN NOTIFY DO LOCK".split()
)
_OBJECTS = frozenset("TABLE VIEW MACRO FUNCTION SCHEMA SEQUENCE TYPE INDEX TRIGGER".split())
_HARMLESS_TABLE_FUNCTIONS = re.compile(
    r"range|generate_series|unnest|repeat|repeat_row|json_each|json_tree|query_table|summary"
    r"|histogram(_values)?|pg_timezone_names|icu_calendar_names"
    r"|pragma_(table_info|show|version|collations|database_size|storage_info)"
    r"|duckdb_(columns|constraints|databases|dependencies|functions|indexes|keywords|memory|schemas"
    r"|sequences|settings|tables|triggers|types|variables|views|extensions)"
)
_FILE_READERS = re.compile(
    r"read_(csv|parquet|json|ndjson|text|blob)\w*|parquet_(scan|schema|metadata)|sniff_csv|glob"
)
_DATA_FILE = re.compile(r"(?i)\.(csv|tsv|parquet|json|jsonl|ndjson)(\.gz|\.zst)?$")
_REFUSED_SCALARS = ("json_serialize_plan", "write_log")
_PLAIN_DOLLAR_QUOTES = re.compile(r"(\$\w*\$).*\1", re.ASCII | re.DOTALL)


def refused_functions(table_functions: set[str]) -> frozenset[str]:
    """Those not known to be harmless, so that a newer DuckDB opens nothing by itself."""
    unknown = {name for name in table_functions if not _HARMLESS_TABLE_FUNCTIONS.fullmatch(name)}
    return frozenset(unknown.union(_REFUSED_SCALARS))


@dataclass(frozen=True)
class Guard:
    may_write: bool
    folder: Path | None  # the only one whose files clients may name
    refused: frozenset[str]

    def checked(self, statement: Tokens) -> Tokens:
        """The statement, with the full path of each file that it names."""
        tokens = _as_tokenized(statement)
        edits = Edits(tokens)
        self._check_kind(tokens, edits)
        for index in tokens.indices():
            if tokens.key(index) == ";":
                raise InvalidSyntax("Expected one statement.", at=tokens.locate(index))
            if self.folder and _is_file_as_table(tokens, index):
                self._place(tokens, index, edits)
            if tokens.key(index) != "(":
                continue
            if tokens.key(index + 1) == "COPY" and tokens.key(index - 1) in ("AS", "MATERIALIZED"):
                raise Forbidden("COPY must be a statement of its own.", at=tokens.locate(index + 1))
            name = lower_name(tokens, index - 1) or (string_at(tokens, index - 1) or "").lower()
            if name in self.refused and may_be_call(tokens, index - 1):
                self._check_call(tokens, index, name, edits)
        return edits.applied()

    def no_files(self, at: Location | None) -> Forbidden:
        if self.folder:
            return Forbidden("That file is outside the folder that the server shares.", at=at)
        hint = "Use \\copy or basketry load, or start the server with --files FOLDER."
        return Forbidden("Clients cannot read or write the server's files.", at=at, hint=hint)

    def _check_kind(self, tokens: Tokens, edits: Edits) -> None:
        is_outermost, tokens = len(inner_statement(tokens)) == len(tokens), inner_statement(tokens)
        verb = tokens.key(tokens.first)
        if verb == "WITH" or verb not in QUERIES:
            _keep_out_of_catalog(tokens)
        if verb in ("CREATE", "DROP", "ALTER"):
            if (kind := read_head(tokens).kind) not in _OBJECTS:
                error = _not_through_server(f"{verb} {kind}", tokens)
                error.hint = "See basketry user --help." if kind in ("USER", "ROLE") else None
                raise error
        elif verb == "COPY":
            self._check_copy(tokens, edits)
        elif verb in ("SET", "RESET") and tokens.key(tokens.first + 1) == "VARIABLE":
            name = tokens.name(tokens.first + 2)
            if name is None or name.lower().startswith("basketry "):
                raise Forbidden("That variable is Basketry's own.", at=tokens.locate())
        elif verb in ("SET", "RESET") and parse_setting_command(tokens):
            pass
        elif verb in _FOR_WRITERS and (is_outermost or verb not in _ONLY_ALONE):
            self._require_writer(verb, tokens)
        elif verb in _REFUSED_VERBS | _ONLY_ALONE or tokens.starts_with("UPDATE", "EXTENSIONS"):
            raise _not_through_server(verb, tokens)
        elif verb not in QUERIES and verb not in _OTHER_VERBS:
            raise tokens.expected("a statement", tokens.first)

    def _check_copy(self, tokens: Tokens, edits: Edits) -> None:
        words = [index for index in tokens.outermost() if tokens.key(index) in ("FROM", "TO")]
        if not words or tokens.starts_with("COPY", "FROM"):
            raise _not_through_server("This COPY", tokens)
        path = words[0] + 1
        if not (self.folder and _is_file_as_table(tokens, path)):  # which is placed later
            self._place(tokens, path, edits)
        if tokens.key(path + 1) not in ("(", "WITH") and path + 1 < tokens.last:
            raise tokens.expected("options in brackets", path + 1)
        if tokens.key(words[0]) == "TO":
            self._require_writer("Writing a file", tokens)
            options = words_in(tokens.between(path + 1, tokens.last).sql.text)
            if options & {"filename_pattern", "file_extension"}:
                raise _not_through_server("A pattern for file names", tokens)

    def _check_call(self, tokens: Tokens, opener: int, name: str, edits: Edits) -> None:
        if not _FILE_READERS.fullmatch(name) or opener not in tokens.closers:
            raise _not_through_server(f"{name}()", tokens.between(opener - 1, opener))
        first = tokens.inside(opener).split(",")[0]
        is_list = first.starts_with("[") and first.closers.get(first.first) == first.last - 1
        for path in first.inside(first.first).split(",") if is_list else [first]:
            single = path if len(path) == 1 else path.between(path.first, path.first)
            self._place(single, path.first, edits)

    def _place(self, tokens: Tokens, index: int, edits: Edits) -> None:
        if not self.folder:
            raise self.no_files(tokens.locate(index))
        name = string_at(tokens, index)
        if name is None:
            raise Forbidden("A file's name must be a plain string here.", at=tokens.locate(index))
        path = self.folder / name
        if ".." in path.parts or "\0" in name or not path.resolve().is_relative_to(self.folder):
            raise self.no_files(tokens.locate(index))
        edits.replace(index, index + 1, quote_text(str(path)))

    def _require_writer(self, what: str, tokens: Tokens) -> None:
        if not self.may_write:
            raise Forbidden(f"{what} needs the role writer.", at=tokens.locate())


def _is_file_as_table(tokens: Tokens, index: int) -> bool:
    """Only so that its name may be relative. DuckDB itself keeps such a table inside the folder."""
    return (
        tokens.key(index - 1) in ("FROM", "JOIN")
        and tokens.key(index - 2) != "DISTINCT"
        and _DATA_FILE.search(string_at(tokens, index) or "") is not None
    )


def _keep_out_of_catalog(tokens: Tokens) -> None:
    """The definitions in it are run without passing here again."""
    if SCHEMA in tokens.sql.text.lower() and SCHEMA in words_in(tokens.sql.text):
        raise Forbidden(f"Only a plain SELECT may name the schema {SCHEMA}.", at=tokens.locate())


def _not_through_server(what: str, tokens: Tokens) -> Forbidden:
    return Forbidden(f"{what} is not allowed through the server.", at=tokens.locate())


def _as_tokenized(tokens: Tokens) -> Tokens:
    """The tokenizer saw an ASCII stand-in. This makes sure that DuckDB sees the same tokens."""
    text = tokens.source.text
    if text.isascii():
        return tokens
    gaps = []
    for index in tokens.indices():
        token, spelling = tokens.all[index], tokens.text(index)
        is_odd = spelling[:1] == "$" and not _PLAIN_DOLLAR_QUOTES.fullmatch(spelling)
        if not spelling.isascii() and (token.kind in ("number", "symbol") or is_odd):
            raise tokens.expected("plain ASCII", index)
        end = tokens.all[index + 1].start if index + 1 < tokens.last else token.end
        if not text[token.end : end].isascii():
            gaps.append((token.end, end, Sql(" ")))
    return tokenize(tokens.edited(gaps)) if gaps else tokens
