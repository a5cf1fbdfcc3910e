"""Tab completion and highlighting."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial

from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from pygments.lexer import inherit, words
from pygments.lexers.sql import SqlLexer
from pygments.token import Keyword

from basketry.cli.dot_commands import COMMANDS
from basketry.cli.scripts import FORMATS
from basketry.connection import Connection
from basketry.db.marks import SCHEMA
from basketry.errors import Error
from basketry.planning.measures import MEASURES
from basketry.settings import Settings
from basketry.sqltext import RESERVED_WORDS, spell_name, words_in

_MINE_WORDS = (
    "MINE ITEMSETS RULES CLOSED MAXIMAL CONSEQUENTS PER COLUMNS QUALIFY MATERIALIZED REFRESH"
).split()
_AFTER = {
    "MINE": ["ITEMSETS", "RULES", "CLOSED ITEMSETS", "MAXIMAL ITEMSETS"],
    "CLOSED": ["ITEMSETS"],
    "MAXIMAL": ["ITEMSETS"],
    "ITEMSETS": ["OF", "WITH"],
    "RULES": ["OF", "WITH", "CONSEQUENTS UP TO"],
    "REFRESH": ["MATERIALIZED VIEW", "MATERIALIZED VIEWS"],
    ".HELP": ["mine"],
    ".MODE": list(FORMATS),
    ".TIMER": ["on", "off"],
}
_BEFORE_A_TABLE = frozenset(
    "FROM JOIN INTO TABLE VIEW UPDATE DESCRIBE .SCHEMA .PROFILE \\D".split()
)
_PATH_COMMANDS = (".read", ".load", ".output", ".plot", "\\i")
_CONTEXT = re.compile(r"(?:(?P<before>[.\\]?\w+)\s+|(?P<table>\w+)\.)?(?P<word>\"[^\"]*|\w*)$")


class MineLexer(SqlLexer):  # type: ignore[misc]
    tokens = {"root": [(words(_MINE_WORDS, suffix=r"\b"), Keyword), inherit]}  # noqa: RUF012


class SqlCompleter(Completer):
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        listed = self._rows("SELECT upper(keyword_name) FROM duckdb_keywords()")
        self._keywords = {word for (word,) in listed}
        self._spell = partial(spell_name, reserved={word for (word,) in self._rows(RESERVED_WORDS)})

    def get_completions(
        self, document: Document, complete_event: CompleteEvent
    ) -> Iterator[Completion]:
        typed = document.text_before_cursor
        if re.fullmatch(r"\s*\.\w*", typed):
            yield from _matching(typed.strip(), COMMANDS)
        elif typed.split(" ")[0] in _PATH_COMMANDS:
            yield from PathCompleter(expanduser=True).get_completions(
                Document(typed.split(" ")[-1]), complete_event
            )
        elif context := _CONTEXT.search(typed[-200:]):
            yield from _matching(context["word"], self._choices(context, document.text))

    def _choices(self, context: re.Match[str], text: str) -> list[str]:
        before, mentioned = (context["before"] or "").upper(), words_in(text)
        case = str.lower if context["word"].islower() else str
        if before in _AFTER:
            return list(map(case, _AFTER[before]))
        if before in ("SET", "RESET", "SHOW") and context["word"]:
            return list(vars(Settings()))
        columns = self._rows(
            "SELECT table_name, column_name FROM information_schema.columns "
            f"WHERE table_schema NOT IN ('{SCHEMA}', 'pg_catalog')"
        )
        tables = sorted({self._spell(table) for table, _ in columns})
        if before in _BEFORE_A_TABLE:
            return tables
        qualifier = {(context["table"] or "").lower()} & {table.lower() for table, _ in columns}
        likely = [column for table, column in columns if table.lower() in (qualifier or mentioned)]
        names = list(map(self._spell, likely or [column for _, column in columns]))
        if context["table"]:
            return names
        results = [measure.name for measure in MEASURES] if "mine" in mentioned else []
        names = results + names if "having" in mentioned else names + results
        return [*names, *tables, *map(case, [*_MINE_WORDS, *sorted(self._keywords)])]

    def _rows(self, query: str) -> list[tuple[str, ...]]:
        with suppress(Error):  # as in a failed transaction
            return self._connection.sql(query).fetchall()
        return []


def _matching(word: str, choices: Iterable[str]) -> Iterator[Completion]:
    wanted = word.lower().lstrip('"')
    for choice in dict.fromkeys(choices):
        if choice.lower().lstrip('"').startswith(wanted) and choice.isprintable():
            yield Completion(choice, -len(word))
