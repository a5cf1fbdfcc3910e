"""The operator's log: one line for each event, with nobody's data in it."""

import json
import logging
import re
import traceback
from pathlib import Path

from basketry.errors import Error, RowError
from basketry.language.tokens import Tokens, tokenize
from basketry.sqltext import Sql

_log = logging.getLogger("basketry.server")

_LONGEST = 2000  # characters of one value
_PLAIN = re.compile(r"[\w.:/@+-]+", re.ASCII)
_IN_VIEW = re.compile(r"(?:In the view .*?: )*")
_QUOTED = re.compile(r"""(?<!\w)["'].*["']|(?<!\w)["'].*|\([^)]* = .*\)""")
_UNQUOTED_NAME = re.compile(r"(?<=with name )\S+")
_SHORTEST_SOUGHT = 3  # a shorter literal would be found among the message's own words


def note(event: str, **facts: object) -> None:
    _write(logging.INFO, event, facts)


def warn(event: str, **facts: object) -> None:
    _write(logging.WARNING, event, facts)


def fault(error: BaseException, **facts: object) -> None:
    """Without its message, which may hold data."""
    frames = traceback.extract_tb(error.__traceback__)[-8:]
    trace = " < ".join(f"{Path(each.filename).name}:{each.lineno}" for each in reversed(frames))
    _write(logging.ERROR, "fault", facts | {"type": type(error).__name__, "trace": trace})


def masked_sql(query: str) -> str:
    """Without literals and comments.

    >>> masked_sql("SELECT name FROM t -- mine\\nWHERE card = '4111' AND n > 7")
    'SELECT name FROM t WHERE card = ? AND n > ?'
    """
    tokens, parts, end = _tokens(query), list[str](), 0
    for index in tokens.indices():
        token = tokens.all[index]
        parts += (
            " " * (token.start > end),
            "?" if _is_literal(tokens, index) else tokens.text(index),
        )
        end = token.end
    return "".join(parts).strip()


def masked_message(error: Error, query: str) -> str:
    """Its first line, without the values that it quotes from the statement or from rows.

    >>> masked_message(Error('Column "nope" not found near "4111".'), "SELECT nope, '4111'")
    'Column ?.'
    """
    line = error.message.partition("\n")[0]
    view = prefix[0] if (prefix := _IN_VIEW.match(line)) else ""
    line, tokens = line.removeprefix(view), _tokens(query)
    if isinstance(error, RowError):
        return view + error.condition
    names = {tokens.name(index) for index in tokens.indices()}
    line = _QUOTED.sub(lambda quoted: quoted[0] if quoted[0][1:-1] in names else "?", line)
    line = _UNQUOTED_NAME.sub(lambda name: name[0] if view or name[0] in names else "?", line)
    literals = {tokens.text(at).strip("'$") for at in tokens.indices() if _is_literal(tokens, at)}
    for literal in sorted(literals, key=len, reverse=True):
        if len(literal) >= _SHORTEST_SOUGHT and literal in line:
            line = re.sub(rf"(?<!\w){re.escape(literal)}(?!\w)", "?", line)
    return view + line


def _tokens(query: str) -> Tokens:
    return tokenize(Sql(query[: 5 * _LONGEST]))


def _is_literal(tokens: Tokens, index: int) -> bool:
    is_parameter = tokens.key(index - 1) == "$"
    return tokens.kind(index) == "string" or (tokens.kind(index) == "number" and not is_parameter)


def _write(level: int, event: str, facts: dict[str, object]) -> None:
    listed = (f"{name}={_spelled(value)}" for name, value in facts.items() if value is not None)
    _log.log(level, "%s", " ".join([event, *listed]))


def _spelled(value: object) -> str:
    """As a JSON string unless it is one plain word, so that no text can start a line or a field."""
    text = f"{value:.3f}" if isinstance(value, float) else str(value)
    text = text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..."
    return text if _PLAIN.fullmatch(text) else json.dumps(text, ensure_ascii=not text.isprintable())
