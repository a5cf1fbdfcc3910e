"""Caps the functions that make a huge value from a few words, as in `repeat('x', 1900000000)`.

DuckDB neither counts their memory nor can interrupt them. So a reader's call is sent to a macro in
sql/postgres/7_capped.sql, which first works out the size. Calls that are plainly small stay as
they are.
"""

import re
from collections.abc import Callable
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from basketry.binding.namespace import Namespace
from basketry.db.database import Database
from basketry.db.parser import spell_expression, walk
from basketry.errors import Error, LimitExceeded
from basketry.language.syntax import may_be_call, parse_statement, token_at
from basketry.language.tokens import Tokens
from basketry.server.named_objects import named_objects
from basketry.server.postgres.edits import Edits, lower_name, operand_start, string_at
from basketry.settings import spell_bytes
from basketry.sqltext import fold, quote_name

CAPPED = "_pg.capped."
_MOST_BYTES = 256_000_000
_SMALL = 1000  # characters or elements
_SHORT = 32  # characters of a replacement or a separator
_BUILT_IN = ("system", "main", "pg_catalog")
_WIDE_FIELD = re.compile(r"(%[-+ #,\d.$]*|\{[^{}]*:[^{}]*)(\d{4}|\*|\{)")
_REFUSAL = "values would take"

type _Arguments = list[Tokens]


def _number(argument: Tokens) -> int | None:
    text = argument.sql.text.replace("_", "")
    return int(text) if text.isdecimal() and len(text) < 19 else None


def _text(argument: Tokens) -> str | None:
    return string_at(argument, argument.first) if len(argument) == 1 else None


def _is_small(argument: Tokens) -> bool:
    return (number := _number(argument)) is not None and number <= _SMALL


def _repeats_little(given: _Arguments) -> bool:
    text, count = _text(given[0]), _number(given[1])
    return text is not None and count is not None and len(text) * count <= _SMALL


def _replaces_little(given: _Arguments) -> bool:
    """Calls within each other multiply their growth, as do references to what was matched."""
    if (new := _text(given[2])) is None or len(new) > _SHORT or new.count("\\") > 3:
        return False
    return len(new) <= 1 or not _MAY_CALL.search(given[0].sql.text)


def _joins_closely(given: _Arguments) -> bool:
    return (separator := _text(given[1])) is not None and len(separator) <= _SHORT


def _has_narrow_fields(given: _Arguments) -> bool:
    return (pattern := _text(given[0])) is not None and not _WIDE_FIELD.search(pattern)


_PATTERNS = ("format", "printf")  # a macro cannot take any number of arguments
# How many arguments each takes, and when a call is plainly small.
_FUNCTIONS: dict[str, tuple[range, Callable[[_Arguments], bool]]] = {
    "repeat": (range(2, 3), _repeats_little),
    "replace": (range(3, 4), _replaces_little),
    "regexp_replace": (range(3, 5), _replaces_little),
    "array_to_string": (range(2, 3), _joins_closely),
    **dict.fromkeys(("lpad", "rpad"), (range(3, 4), lambda given: _is_small(given[1]))),
    **dict.fromkeys(
        ("list_resize", "array_resize"), (range(2, 4), lambda given: _is_small(given[1]))
    ),
    "bitstring": (range(2, 3), lambda given: _is_small(given[1])),
    **dict.fromkeys(
        ("range", "generate_series"), (range(1, 4), lambda given: all(map(_is_small, given)))
    ),
    **dict.fromkeys(_PATTERNS, (range(1, 10**6), _has_narrow_fields)),
}
_MAY_CALL = re.compile("(?i)" + "|".join(_FUNCTIONS))


def define_size_check(database: Database, memory: int) -> None:
    database.define_on_columns("_basketry_fits", partial(_fit, min(memory // 8, _MOST_BYTES)))


def _fit(most: int, sizes: pa.ChunkedArray) -> pa.ChunkedArray:
    """DuckDB makes the values of up to 2,048 rows in one step, so these count together."""
    if (size := pc.sum(sizes).as_py()) > most:
        raise ValueError(f"{_REFUSAL} {spell_bytes(min(size, 2**70))}, past {spell_bytes(most)}")
    return pc.is_valid(sizes)


def as_limit(error: Error) -> Error:
    """DuckDB wraps the check's refusal in words of its own."""
    if not (found := re.search(rf"ValueError: ({_REFUSAL} .*?B, past \w+)", error.message)):
        return error
    message = f"A function's {found[1]}, which is the limit for a reader or a guest."
    return LimitExceeded(message, hint="Make them shorter, or make rows in place of a list.")


def with_capped_calls(statement: Tokens, namespace: Namespace) -> Tokens:
    if not _MAY_CALL.search(statement.sql.text):
        return statement
    edits, capped = Edits(statement), []
    for index in statement.indices():
        if statement.key(index + 1) == "(" and index + 1 in statement.closers:
            name = lower_name(statement, index) or fold(string_at(statement, index) or "")
            if name in _FUNCTIONS and _cap(statement, index, name, namespace, edits):
                capped.append(name)
    if capped:
        _keep_column_names(statement, set(capped), edits)
    return edits.applied()


def _cap(statement: Tokens, index: int, name: str, namespace: Namespace, edits: Edits) -> bool:
    """False if the call stays as it is."""
    first = operand_start(statement, index)
    before = statement.between(first, max(first, index - 1))
    is_built_in = all(lower_name(before, at) in _BUILT_IN for at in before.indices()[::2])
    is_method = bool(before) and not is_built_in  # as in name.repeat(3)
    inside = statement.inside(index + 1)
    given = [*([before] if is_method else []), *filter(None, inside.split(","))]
    counts, is_plainly_small = _FUNCTIONS[name]
    if len(given) not in counts or is_plainly_small(given):
        return False
    if not _is_scalar_call(statement, first, index, name, is_method):
        return False
    if is_method and len(before) == 1 and _is_schema_of(name, before, namespace):
        return False
    if name in _PATTERNS:
        edits.before(given[0].first, f"{CAPPED}pattern(")
        edits.after(given[0].last - 1, ")")
    elif is_method:
        edits.before(first, f"{CAPPED}{name}(")
        edits.replace(index - 1, index + 2, "," if inside else "")
    else:
        edits.replace(first, index + 1, f" {CAPPED}{name}")
    return True


def _keep_column_names(statement: Tokens, functions: set[str], edits: Edits) -> None:
    """DuckDB names a column after its expression, and COLUMNS in a MINE makes items of that."""
    if not (syntax := parse_statement(statement.sql.text)):
        return
    for item in (item for node in walk(syntax.tree) for item in node.get("select_list", ())):
        nodes = list(walk(item))
        is_changed = any(fold(node.get("function_name", "")) in functions for node in nodes)
        is_several = any(node.get("class") == "STAR" for node in walk(item, skipped="subquery"))
        offsets = [at for node in nodes if (at := syntax.offset_of(node)) is not None]
        if not is_changed or "alias" in item or is_several or not offsets:
            continue
        first = _start_of_entry(statement, token_at(statement, min(offsets)))
        if first is not None:
            edits.before(first, f" {quote_name(spell_expression(item))}: ")


def _start_of_entry(statement: Tokens, index: int) -> int | None:
    """In a SELECT's list or a MINE's COLUMNS. None in a clause that only its tree lists there."""
    while statement.key(index - 1) == "(" and not statement.has(index - 3, "OF", "COLUMNS"):
        index -= 1
    opener = statement.enclosers.get(index)
    if opener is not None and statement.has(opener - 2, "OF", "COLUMNS"):
        return index
    before = statement.between(statement.first if opener is None else opener + 1, index)
    heads = [key for at in before.outermost() if (key := statement.key(at)) in ("SELECT", "MINE")]
    return index if heads[-1:] == ["SELECT"] else None


def _is_scalar_call(statement: Tokens, first: int, index: int, name: str, is_method: bool) -> bool:
    """Without a tree, it counts as one unless it stands where a table does."""
    syntax = parse_statement(statement.sql.text)
    offset = statement.all[first].start - statement.span[0]
    if syntax is None or offset < syntax.start:
        is_table = statement.key(first - 1) in ("FROM", "JOIN")
        return not is_table and may_be_call(statement, index)
    calls = (each for each in named_objects(syntax.tree) if each.kind == "function")
    offsets = {syntax.offset_of(call.node) for call in calls if call.name == name}
    return bool(offsets) if is_method else offset in offsets


def _is_schema_of(function: str, qualifier: Tokens, namespace: Namespace) -> bool:
    parts = lower_name(qualifier, qualifier.first), function
    return namespace.resolve("function", parts, namespace.search_path()) is not None
