"""Functions of text."""

import re

from basketry.server.postgres.expression import Expr, constant, failure, fill, fill_as_is
from basketry.server.postgres.rules.call import Call
from basketry.server.postgres.rules.output import as_output, as_text
from basketry.server.postgres.sql_types import BYTEA, INTEGER, JSONB, TEXT

_PLACEHOLDER = re.compile(r"%(?:(\d+)\$)?([-\d*]*)(.?)", re.DOTALL)
_LITERAL = (
    r"""if(contains($1, '\'), 'E', '') || '''' """
    r"""|| replace(replace($1, '''', ''''''), '\', '\\') || ''''"""
)


def concatenated(call: Call, left: Expr, right: Expr) -> Expr | None:
    if JSONB in (left.type, right.type):
        raise call.refusal("Joining jsonb values is not supported.", "Use json_merge_patch.")
    if {left.kind, right.kind}.isdisjoint(("text", "untyped")) or "bytea" in (
        left.kind,
        right.kind,
    ):
        return None
    left, right = (
        each if each.kind in ("other", "json") else as_text(each) for each in (left, right)
    )
    return call.changed(left, right, type=TEXT)


def concat(call: Call, *given: Expr) -> Expr | None:
    if all(each.kind == "array" for each in given):
        return None  # DuckDB's own, which joins lists
    return call.changed(*(each if each.kind == "other" else as_output(each) for each in given))


def substring(call: Call, text: Expr, start: Expr, count: Expr | None = None) -> Expr | None:
    """Places before the first are empty. DuckDB counts a negative one from the end."""
    is_plain = start.number is not None and int(start.number) > 0
    if count is None:
        return None if is_plain else fill(TEXT, "substring($1, if($2 < 1, 1, $2))", text, start)
    if is_plain and count.number is not None and int(count.number) >= 0:
        return None
    kept = "if($2 < 1, if($2 + $3 < 1, 0, $2 + $3 - 1), $3)"
    fails = failure("22011", "A substring cannot have a negative length.")
    is_negative = "$3 < 0 AND $1 IS NOT NULL AND $2 IS NOT NULL"
    template = f"substring($1, if($2 < 1, 1, $2), if({is_negative}, {fails}, {kept}))"
    return fill(TEXT, template, text, start, count)


def trim(call: Call, text: Expr, characters: Expr | None = None) -> Expr:
    """By default only spaces go. DuckDB would take all of Unicode's too."""
    name = "trim" if call.name == "btrim" else call.name
    return fill(TEXT, f"{name}($1, $2)", text, characters or constant(" "))


def pad(call: Call, text: Expr, length: Expr, filling: Expr | None = None) -> Expr:
    filling = filling or constant(" ")
    if filling.string:
        return fill(TEXT, f"{call.name}($1, $2::INTEGER, $3)", text, length, filling)
    cut = "left($1, if($2 < 0, 0, $2))"
    return fill(
        TEXT, f"if($3 = '', {cut}, {call.name}($1, $2::INTEGER, $3))", text, length, filling
    )


def split_part(call: Call, text: Expr, separator: Expr, number: Expr) -> Expr:
    """An empty separator splits nothing."""
    part = "split_part($1, $2, $3)"
    if not separator.string:
        part = f"if($2 = '', if(abs($3) = 1, $1, ''), {part})"
    if number.number is None or int(number.number) == 0:
        fails = failure("22023", "split_part counts its fields from 1.")
        part = f"if($3 = 0, {fails}, {part})"
    return fill(
        TEXT, f"if($1 IS NULL OR $2 IS NULL OR $3 IS NULL, NULL, {part})", text, separator, number
    )


def initcap(call: Call, text: Expr) -> Expr:
    words = r"regexp_extract_all($1, '[\pL\pN]+|[^\pL\pN]+')"
    capital = "replace(upper(_word[1]), 'ẞ', 'ß') || lower(_word[2:])"
    return fill(
        TEXT, f"array_to_string(list_transform({words}, lambda _word: {capital}), '')", text
    )


def quote_literal(call: Call, value: Expr) -> Expr:
    quoted = fill(TEXT, _LITERAL, as_text(value))
    return quoted if call.name == "quote_literal" else fill(TEXT, "coalesce($1, 'NULL')", quoted)


def format_text(call: Call, template: Expr, *values: Expr) -> Expr | None:
    """PostgreSQL's has %s where DuckDB's has {}."""
    text = call.constant(template, "template")
    if "%" not in text or ("{}" in text and not re.search("%[sIL]", text)):
        return None if "{" in text and values else template
    pieces, done, number = [], 0, 0
    for found in _PLACEHOLDER.finditer(text):
        pieces.append(constant(text[done : found.start()] + ("%" if found[0] == "%%" else "")))
        done = found.end()
        if found[0] == "%%":
            continue
        number = int(found[1] or number + 1)
        if found[2] or found[3] not in ("s", "I", "L") or not 0 < number <= len(values):
            if "{" in text:
                return None
            raise call.refusal(
                f"format takes %s, %I and %L here, each with a value, not {found[0]}."
            )
        value = as_output(values[number - 1])
        if found[3] == "I":
            call.context.uses_catalog = True
            value = fill(TEXT, "_pg.main.quote_ident($1)", value)
        pieces.append(
            fill(TEXT, f"coalesce({_LITERAL}, 'NULL')", value) if found[3] == "L" else value
        )
    return call.changed(*pieces, constant(text[done:]), name="concat", type=TEXT)


def encode(call: Call, data: Expr, form: Expr) -> Expr:
    lines = r"regexp_replace(to_base64($1), '.{76}', '\0' || chr(10), 'g')"
    templates = {
        ("encode", "hex"): (TEXT, "lower(hex($1))"),
        ("encode", "base64"): (TEXT, lines),
        ("decode", "hex"): (BYTEA, "unhex($1)"),
        ("decode", "base64"): (BYTEA, r"from_base64(regexp_replace($1, '\s', '', 'g'))"),
    }
    if not (found := templates.get((call.name, name := call.constant(form, "format").lower()))):
        raise call.refusal(f"{call.name} takes hex and base64 here, not {name}.")
    return fill(*found, data)


def to_hex(call: Call, number: Expr) -> Expr:
    digits = 16 if number.type.digits > INTEGER.digits else 8
    return fill(TEXT, f"right(lower(to_hex($1)), {digits})", number)


def string_to_array(call: Call, text: Expr, separator: Expr, null: Expr | None = None) -> Expr:
    parts = """CASE WHEN $1 = '' THEN [] WHEN $2 = '' AND $1 IS NOT NULL THEN [$1]
        ELSE string_split($1, coalesce($2, '')) END"""
    found = fill(TEXT.array, parts, text, separator)
    if null is not None:
        found = fill(TEXT.array, "list_transform($1, lambda _part: nullif(_part, $2))", found, null)
    return fill_as_is(TEXT, "unnest($1)", found) if call.name.endswith("table") else found
