"""Recognises the statements that DuckDB cannot run: mining settings, and EXPLAIN of a MINE."""

from dataclasses import dataclass
from typing import Literal

from basketry.errors import NotSupported
from basketry.language.tokens import Tokens
from basketry.settings import Settings
from basketry.sqltext import Sql, quote_text

_ANALYZE = ("ANALYZE", "ANALYSE")
_EXPLAIN_OPTIONS = {
    **{f"{word}{value}": "analyze" for word in _ANALYZE for value in ("", " TRUE", " ON")},
    **{f"{word} {value}": "plan" for word in _ANALYZE for value in ("FALSE", "OFF")},
    "FORMAT JSON": "json",
    "FORMAT TEXT": "text",
}


@dataclass(frozen=True)
class SettingCommand:
    verb: Literal["SET", "RESET", "SHOW"]
    name: str
    value: Sql = Sql()  # an expression


def parse_setting_command(statement: Tokens) -> SettingCommand | None:
    verb, rest = statement.key(statement.first), statement.after(1)
    scope = rest.key(rest.first)
    if scope in ("SESSION", "LOCAL", "GLOBAL"):
        rest = rest.after(1)
    name = (rest.name(rest.first) or "").lower()
    if verb not in ("SET", "RESET", "SHOW") or not name.startswith("mine_"):
        return None
    if verb == "SHOW" and not hasattr(Settings(), name):
        return None  # it may be a table
    if scope in ("LOCAL", "GLOBAL"):
        message = f"{name} belongs to the connection, so it cannot be {scope}."
        raise NotSupported(message, at=statement.locate(statement.first + 1))
    if verb != "SET":
        if len(rest) > 1:
            raise rest.expected("the end of the statement", rest.first + 1)
        return SettingCommand("SHOW" if verb == "SHOW" else "RESET", name)
    if rest.key(rest.first + 1) not in ("=", "TO"):
        raise rest.expected("= and a value", rest.first + 1)
    value = rest.after(2).required("a value")
    if len(value) == 1 and value.starts_with("DEFAULT"):
        return SettingCommand("RESET", name)
    word = value.name(value.first) if len(value) == 1 else None
    return SettingCommand("SET", name, Sql(quote_text(word)) if word else value.sql)


@dataclass(frozen=True)
class Explain:
    statement: Tokens
    analyze: bool
    as_json: bool


def parse_explain(statement: Tokens) -> Explain | None:
    if not statement.starts_with("EXPLAIN"):
        return None
    rest, options = statement.after(1), []
    if rest.key(rest.first) in _ANALYZE:
        rest, options = rest.after(1), [rest.between(rest.first, rest.first + 1)]
    if rest.first in rest.closers and rest.key(rest.first + 1) in (*_ANALYZE, "FORMAT"):
        options += rest.inside(rest.first).listed("an option")
        rest = rest.between(rest.closers[rest.first] + 1, rest.last)
    chosen = set()
    for option in options:
        words = " ".join(option.text(index).strip("'").upper() for index in option.indices())
        if words not in _EXPLAIN_OPTIONS:
            raise option.expected("ANALYZE, FORMAT JSON or FORMAT TEXT", option.first)
        chosen.add(_EXPLAIN_OPTIONS[words])
    return Explain(rest, "analyze" in chosen, "json" in chosen)
