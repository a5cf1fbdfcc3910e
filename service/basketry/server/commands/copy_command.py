"""Reads COPY ... FROM STDIN and COPY ... TO STDOUT."""

import re
from dataclasses import dataclass

from basketry.errors import InvalidValue, NotSupported
from basketry.language.tokens import Tokens, tokenize
from basketry.server.commands.variables import SWITCHES
from basketry.server.postgres.edits import string_at
from basketry.sqltext import Sql, compose

BINARY_SIGNATURE = b"PGCOPY\n\xff\r\n\0"

_FORMATS = ("text", "csv", "binary", "arrow")  # the last is for Basketry's own clients
_WITH_VALUES = ("FORMAT", "DELIMITER", "NULL", "QUOTE", "ESCAPE", "ENCODING", "FORCE_QUOTE")


@dataclass(frozen=True)
class CopyCommand:
    subject: Tokens  # a table, perhaps with columns; or a query in brackets
    is_incoming: bool
    format: str
    delimiter: str
    null: str
    quote: str
    escape: str
    has_header: bool
    quotes_all: bool
    encoding: str

    def select_from_table(self) -> Tokens:
        subject = self.subject
        bracket = next((at for at in subject.outermost() if subject.key(at) == "("), subject.last)
        table = subject.between(subject.first, bracket).required("a table")
        listed = subject.inside(bracket).sql if bracket in subject.closers else Sql("*")
        return tokenize(compose("SELECT {} FROM {}", listed, table.sql))


def parse_copy(tokens: Tokens) -> CopyCommand | None:
    """None for a COPY of a file."""
    streams = (("FROM", "STDIN"), ("TO", "STDOUT"))
    ends = (at for at in tokens.outermost() if (tokens.key(at), tokens.key(at + 1)) in streams)
    if (cut := next(ends, None)) is None:
        return None
    options = _options(tokens.between(cut + 2, tokens.last))
    form = options.get("FORMAT", "text").lower()
    is_csv, quote = form == "csv", options.get("QUOTE", '"')
    command = CopyCommand(
        tokens.between(tokens.first + 1, cut).required("a table or a query"),
        tokens.key(cut) == "FROM",
        form,
        options.get("DELIMITER", "," if is_csv else "\t"),
        options.get("NULL", "" if is_csv else "\\N"),
        quote,
        options.get("ESCAPE", quote),
        bool(options.get("HEADER")),
        "FORCE_QUOTE" in options,
        options.get("ENCODING", "UTF8").upper().replace("WIN", "CP").replace("UTF-8", "UTF8"),
    )
    is_only_read = form == "arrow" or command.encoding != "UTF8"
    if form not in _FORMATS or (is_only_read and not command.is_incoming):
        raise NotSupported(
            "COPY with a client takes the formats text, csv and binary, and writes UTF-8."
        )
    # In others, such as SJIS, half a character may look like a backslash or a delimiter.
    if not re.fullmatch(r"UTF8|LATIN[1-9]|CP125\d|EUC_(JP|KR)", command.encoding):
        hint = "Save the file as UTF-8, or use basketry load."
        raise NotSupported(f"COPY cannot read the encoding {command.encoding}.", hint=hint)
    for mark in (command.delimiter, command.quote, command.escape):
        if len(mark.encode()) != 1 or mark in "\r\n":
            raise InvalidValue(
                "COPY's delimiter, quote and escape must each be one ASCII character."
            )
    return command


def _options(tokens: Tokens) -> dict[str, str]:
    """In today's syntax or the older one: `(FORMAT csv, HEADER)`, `WITH CSV HEADER`."""
    fillers = ("(", ")", ",", "WITH", "AS")
    words = [at for at in reversed(tokens.indices()) if tokens.key(at) not in fillers]
    options = {}
    while words:
        key = tokens.key(index := words.pop())
        if key in ("CSV", "BINARY"):
            options["FORMAT"] = key
        elif key in ("HEADER", "FREEZE"):
            word = tokens.text(words[-1]).strip("'").lower() if words else ""
            if word in SWITCHES or word == "match":
                words.pop()
            options[key] = "on" if SWITCHES.get(word, True) else ""
        elif (
            key in _WITH_VALUES and words and (key != "FORCE_QUOTE" or tokens.key(words[-1]) == "*")
        ):
            text = string_at(tokens, value := words.pop())
            options[key] = tokens.text(value) if text is None else text
        else:
            raise NotSupported(
                f"COPY has no option {tokens.text(index)} here.", at=tokens.locate(index)
            )
    return options
