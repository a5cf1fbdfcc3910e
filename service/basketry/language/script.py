"""Cuts a script into statements, and gives each its parameter values."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from basketry.errors import InvalidSyntax, InvalidValue, LimitExceeded
from basketry.language.tokens import Tokens, tokenize
from basketry.sqltext import Sql, compose, fold, quote_text

Parameters = Sequence[object] | Mapping[str, object] | None

MAX_NESTING = 64  # of MINEs that read each other, and of brackets in one

_MENTIONS_MINE = re.compile(
    r"(?i)^(?:'|\$\w*\$)\s*mine\s|\bmine\s+(?:itemsets|rules|closed|maximal)\b"
)
_DEFINES_PARAMETERS = "PREPARE"
_MOST_BITS = 4096


@dataclass(frozen=True)
class Statement:
    """`values` holds its parameters by name; the n-th `?` has become `$n`."""

    tokens: Tokens
    values: Mapping[str, object]

    @property
    def may_mine(self) -> bool:
        return any(self.tokens.key(index) == "MINE" for index in self.tokens.indices())


def split_script(text: str | Sql, parameters: Parameters = None) -> list[Statement]:
    """The statements of `text`. Positional parameters are numbered through the whole script."""
    script = script_tokens(text)
    values = _by_name(parameters)
    script, inlined = _inline_mine_parameters(_number_parameters(script), values)
    statements, unused = [], set(values) - inlined
    for tokens in filter(None, script.split(";")):
        used = {}
        for index, name in find_parameters(tokens):
            if name not in values:
                message = f"No value was given for parameter ${name}."
                raise InvalidValue(message, at=tokens.locate(index), sqlstate="42P02")
            used[name] = values[name]
        unused -= set(used)
        statements.append(Statement(tokens, used))
    if unused:
        listed = ", ".join(f"${name}" for name in sorted(unused))
        raise InvalidValue(
            f"A value was given for {listed}, which the SQL does not use.",
            hint="A parameter is written ?, $1 or $name.",
        )
    return statements


def script_tokens(text: str | Sql) -> Tokens:
    """Its tokens, with those of each `mine('...')` in place of the call."""
    if not isinstance(text, str | Sql):
        raise InvalidValue(f"SQL must be text, not {type(text).__name__}.")
    return _unwrap_mine_calls(tokenize(Sql.written(text) if isinstance(text, str) else text))


def is_complete(text: str) -> bool:
    """Whether no statement is left unfinished, nor a quote or a comment open."""
    tokens = tokenize(Sql(f"{text}\n;"))
    return (
        len(tokens) > 0
        and tokens.key(tokens.last - 1) == ";"
        and (len(tokens) == 1 or tokens.key(tokens.last - 2) == ";")
        and tokens.span[1] > len(text)
    )


def _by_name(parameters: Parameters) -> dict[str, object]:
    if isinstance(parameters, Mapping):
        return {fold(str(name)): _native(value) for name, value in parameters.items()}
    if parameters is None:
        return {}
    if isinstance(parameters, str | bytes) or not isinstance(parameters, Sequence):
        raise InvalidValue(f"Parameters must be a list or a dict, not {type(parameters).__name__}.")
    return {str(number): _native(value) for number, value in enumerate(parameters, 1)}


def _native(value: object) -> object:
    """DuckDB refuses numpy's scalars. Going by their text keeps a float32's short spelling."""
    if isinstance(value, int) and value.bit_length() > _MOST_BITS:
        raise InvalidValue(f"A parameter has more than {_MOST_BITS:,} bits.", sqlstate="22003")
    if isinstance(value, np.floating):
        return float(str(value))
    return value.item() if isinstance(value, np.integer | np.bool_ | np.str_) else value


def find_parameters(statement: Tokens) -> Iterator[tuple[int, str]]:
    if not statement.starts_with(_DEFINES_PARAMETERS):
        for index in statement.indices():
            if statement.key(index) == "$" and statement.kind(index + 1) in ("word", "number"):
                yield index, fold(statement.text(index + 1))


def _number_parameters(script: Tokens) -> Tokens:
    """Parts of a statement run on their own, so each `?` needs a name that does not move."""
    edits, highest = [], 0
    for statement in script.split(";"):
        if statement.starts_with(_DEFINES_PARAMETERS):
            continue
        for index in statement.indices():
            if statement.key(index) == "$" and statement.kind(index + 1) == "number":
                number = statement.text(index + 1)
                highest = max(highest, int(number) if number.isdigit() and len(number) < 10 else 0)
            elif statement.key(index) == "?":
                _, _, start, end = script.all[index]
                has_number = (
                    script.kind(index + 1) == "number" and script.all[index + 1].start == end
                )
                highest += not has_number
                name = " $" if has_number else f" ${highest} "
                edits.append((start, end, Sql.written(name, script.locate(index))))
    return tokenize(script.source.replace(edits)) if edits else script


def _inline_mine_parameters(
    script: Tokens, values: Mapping[str, object]
) -> tuple[Tokens, set[str]]:
    """Unwrap each `mine($n)` whose value is a query. Returns those parameters' names too."""
    edits, names = [], set()
    for index, name in find_parameters(script) if values else ():
        is_argument = script.has(index - 2, "MINE", "(") and script.key(index + 2) == ")"
        if is_argument and isinstance(text := values.get(name), str):
            literal = Sql.written(quote_text(text))
            if _MENTIONS_MINE.search(literal.text):
                edits.append((*script.between(index, index + 2).span, literal))
                names.add(name)
    if edits:
        script = _number_parameters(_unwrap_mine_calls(tokenize(script.source.replace(edits))))
    return script, names


def _unwrap_mine_calls(script: Tokens) -> Tokens:
    """Turn each `FROM mine('MINE ...')` into the subquery that it stands for."""
    for _ in range(MAX_NESTING):
        calls = [index for index in script.indices() if _is_mine_call(script, index)]
        if not calls:
            return script
        edits = [
            (
                *script.between(index, index + 4).span,
                compose("({})", _quoted_query(script, index + 2)),
            )
            for index in calls
        ]
        script = tokenize(script.source.replace(edits))
    raise LimitExceeded(f"mine() calls are nested more than {MAX_NESTING} deep.")


def _is_mine_call(script: Tokens, index: int) -> bool:
    """Other calls are left alone: `mine` may be the user's own macro."""
    return (
        script.has(index, "MINE", "(")
        and script.key(index - 1) in ("FROM", "JOIN", ",", "(", "LATERAL", "USING")
        and script.kind(index + 2) == "string"
        and script.key(index + 3) == ")"
        and _MENTIONS_MINE.search(script.text(index + 2)) is not None
    )


def _quoted_query(script: Tokens, index: int) -> Sql:
    literal = script.between(index, index + 1).sql
    if literal.text[0] not in "$'":
        raise script.expected("the query between plain quotes or $$", index)
    fence = literal.text.index("$", 1) + 1 if literal.text[0] == "$" else 1
    body = literal.slice(fence, len(literal.text) - fence)
    if fence == 1:
        body = body.replace(
            (at.start(), at.start() + 1, Sql()) for at in re.finditer("''", body.text)
        )
    queries = list(filter(None, tokenize(body).split(";")))
    if len(queries) != 1 or not _is_balanced(queries[0]):
        message = "mine() takes one whole query, with its brackets closed."
        raise InvalidSyntax(message, at=script.locate(index))
    return queries[0].sql


def _is_balanced(query: Tokens) -> bool:
    return not any(
        query.key(index) in ("(", ")") and index not in query.closers for index in query.outermost()
    )
