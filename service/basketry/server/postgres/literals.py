"""Literals that DuckDB would refuse or misread, such as '{a,b}' and '\\x0102'."""

import re

from basketry.language.tokens import Tokens
from basketry.server.postgres.casts import find_casts, holding
from basketry.server.postgres.edits import Edits, only_string, string_at
from basketry.server.postgres.inference import Ask, cast_types, infer
from basketry.server.values.spelling import MAY_DIFFER, for_duckdb
from basketry.sqltext import quote_text

_MAY_DIFFER = re.compile(MAY_DIFFER)


def depends_on_tables(tokens: Tokens) -> bool:
    """Whether the types of columns may decide how it is respelled."""
    return any(_MAY_DIFFER.match(string_at(tokens, index) or "") for index in tokens.indices())


def respell_literals(tokens: Tokens, ask: Ask) -> Tokens:
    texts = {
        index: text for index in tokens.indices() if (text := string_at(tokens, index)) is not None
    }
    if not texts:
        return tokens
    cast = cast_types(tokens)
    doubtful = [at for at, text in texts.items() if at not in cast and _MAY_DIFFER.match(text)]
    holes = [tokens.between(index, index + 1) for index in doubtful]
    types = cast | dict(zip(doubtful, infer(tokens, holes, ask) if holes else [], strict=True))
    edits = Edits(tokens)
    for index, text in texts.items():
        kind = types.get(index)
        respelled = for_duckdb(text, kind) if kind else text
        if kind and kind.element and kind.duck == "JSON[]":  # DuckDB would read the text as JSON
            edits.replace(index, index + 1, f"{quote_text(respelled)}::VARCHAR[]")
        elif kind and kind.element and index not in cast:  # ANY needs a list, not text
            edits.replace(index, index + 1, f"{quote_text(respelled)}::{_list_type(kind.duck)}")
        elif kind and kind.name == "numeric" and index not in cast:
            # Without a cast it would take the other operand's decimal places.
            edits.replace(index, index + 1, f"{quote_text(text)}::{holding(text)}")
        elif respelled != text or tokens.text(index)[0] in "eE":  # DuckDB's E'' lacks \u
            edits.replace(index, index + 1, quote_text(respelled))
    for each in find_casts(tokens):  # PostgreSQL's array types have any number of dimensions
        text = only_string(each.operand) or ""
        if text.startswith("{{") and each.pg_type.element:
            edits.after(each.type.last - 1, "[]" * (len(text) - len(text.lstrip("{")) - 1))
    return edits.applied()


def _list_type(name: str) -> str:
    return name.replace("DECIMAL", "DECIMAL(38, 12)")
