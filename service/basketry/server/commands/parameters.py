"""Parameters. Each value is written into the statement as a quoted literal, so it stays a value."""

import re
from collections import Counter
from collections.abc import Sequence

from basketry.errors import Error, InvalidValue, LimitExceeded
from basketry.language.script import find_parameters
from basketry.language.spans import find_mines
from basketry.language.tokens import Tokens
from basketry.server.commands.client import Client
from basketry.server.commands.portals import Bind, Prepared
from basketry.server.postgres.catalog import NO_RULES
from basketry.server.postgres.edits import Edits
from basketry.server.postgres.inference import cast_types, infer
from basketry.server.postgres.input_syntax import exact_number
from basketry.server.postgres.sql_types import NUMERIC
from basketry.server.values.decoding import from_binary, utf8
from basketry.server.values.spelling import MAY_DIFFER, for_duckdb
from basketry.server.values.types import BY_NAME, BY_OID, TEXT, PgType, type_named
from basketry.sqltext import quote_text

_MOST_PARAMETERS = 65_535  # the protocol counts them in two bytes
_MAY_DIFFER = re.compile(MAY_DIFFER)


def prepare(tokens: Tokens, text: str, oids: Sequence[int]) -> Prepared:
    uses = Counter(number for _, number in _places(tokens))
    types = [BY_OID.get(oid) for oid in oids]
    return Prepared(tokens, text, types + [None] * (max(uses, default=0) - len(types)), uses)


def settle_types(client: Client, prepared: Prepared) -> list[PgType]:
    """Infer those that the client has left open. What cannot be told is text."""
    if None in prepared.types and not prepared.is_inferred:
        client.enter()
        _type_recommendations(prepared)
        cast = cast_types(prepared.tokens)  # as written: the translation turns some into calls
        for index, number in _places(prepared.tokens):
            prepared.types[number - 1] = prepared.types[number - 1] or cast.get(index)
        known = _filled(prepared, {at: None for at, kind in enumerate(prepared.types) if kind})
        if known.starts_with("DECLARE"):
            known = known.split("FOR")[-1]
        elif known.starts_with("COPY", "(") and known.first + 1 in known.closers:
            known = known.inside(known.first + 1)
        translated = client.translator.translated(known, applies=False)
        for name, met in translated.context.parameters.items():
            prepared.types[int(name) - 1] = prepared.types[int(name) - 1] or type_named(met.name)
        tokens = translated.tokens
        places = _places(tokens)
        holes = [tokens.between(index, index + 2) for index, _ in places]
        kinds = infer(tokens, holes, client.ask)
        for (_, number), kind in zip(places, kinds, strict=True):
            prepared.types[number - 1] = prepared.types[number - 1] or kind
        prepared.is_inferred = True
    return [kind or TEXT for kind in prepared.types]


def _type_recommendations(prepared: Prepared) -> None:
    """Until its table is named, the items of `recommend` are taken for text."""
    for name in _tables_of_rules(prepared.tokens):
        given = prepared.tokens.inside(name.first - 1).split(",")
        for each, kind in zip(given, (TEXT, TEXT.array, BY_NAME["int8"]), strict=False):
            for _, number in _places(each) if len(each) == 2 else ():
                prepared.types[number - 1] = prepared.types[number - 1] or kind


def _tables_of_rules(tokens: Tokens) -> list[Tokens]:
    """The parameters that are the first argument of `recommend`."""
    firsts = (at for at, _ in _places(tokens) if tokens.has(at - 2, "RECOMMEND", "("))
    return [tokens.between(at, at + 2) for at in firsts if at - 1 in tokens.closers]


def with_examples(prepared: Prepared) -> Tokens:
    """Enough to find its columns. A MINE needs numbers for its thresholds."""
    kinds = enumerate(prepared.types)
    texts = {at: "1" if kind and kind.category == "N" else None for at, kind in kinds}
    for name in _tables_of_rules(prepared.tokens):
        texts[_places(name)[0][1] - 1] = NO_RULES
    return _filled(prepared, texts)


def with_values(client: Client, prepared: Prepared, bind: Bind) -> Tokens:
    texts = _texts(client, prepared, bind)
    # Outside a MINE the rules read a literal as what it meets. Inside, its type must be known now.
    is_doubtful = any(_MAY_DIFFER.match(text or "") for text in texts.values())
    if is_doubtful and None in prepared.types and find_mines(prepared.tokens):
        settle_types(client, prepared)
    return _filled(prepared, texts)


def rows_of_values(client: Client, prepared: Prepared, row: Tokens, binds: list[Bind]) -> str:
    """The row of a VALUES clause, once for each set of values."""
    places, cast = _places(row), cast_types(row)
    firsts, lasts = (
        [row.first, *(at + 2 for at, _ in places)],
        [*(at for at, _ in places), row.last],
    )
    between = [row.between(*span).sql.text for span in zip(firsts, lasts, strict=True)]
    rows = []
    for bind in binds:
        texts, parts = _texts(client, prepared, bind), between[:1]
        for (index, number), after in zip(places, between[1:], strict=True):
            parts += _literal(texts[number - 1], prepared.types[number - 1], cast.get(index)), after
        rows.append(" ".join(parts))
    return ", ".join(rows)


def _texts(client: Client, prepared: Prepared, bind: Bind) -> dict[int, str | None]:
    values, binary = bind.values, bind.binary_values
    if len(values) != len(prepared.types) or len(binary) not in (0, 1, len(values)):
        message = f"The statement has {len(prepared.types)} parameters, but got {len(values)}."
        raise Error(message, sqlstate="08P01")
    texts: dict[int, str | None] = {}
    for at, data in enumerate(values):
        if data is not None and binary and binary[at % len(binary)]:
            texts[at] = from_binary(data, prepared.types[at] or settle_types(client, prepared)[at])
        else:
            texts[at] = None if data is None else utf8(data)
        if "\0" in (texts[at] or ""):
            raise InvalidValue(f"Parameter ${at + 1} holds a NUL character.", sqlstate="22021")
    size = sum(len(texts[number - 1] or "") * count for number, count in prepared.uses.items())
    if size > client.limits.message_bytes:  # a value counts each time that it is used
        raise LimitExceeded(f"A statement's values can have {client.limits.message_bytes:,} bytes.")
    return texts


def _filled(prepared: Prepared, texts: dict[int, str | None]) -> Tokens:
    tokens = prepared.tokens
    if not texts:
        return tokens
    edits, cast, mines = Edits(tokens), cast_types(tokens), find_mines(tokens)
    for index, number in _places(tokens):
        if number - 1 not in texts:
            continue
        text, kind = texts[number - 1], prepared.types[number - 1]
        if tokens.has(index - 2, "UP", "TO") and text and text.isascii() and text.isdigit():
            literal = text  # CONSEQUENTS takes no expression
        elif any(mine.first <= index < mine.last for mine in mines):
            literal = _literal_in_mine(text, kind or cast.get(index))
        else:
            literal = _literal(text, kind, cast.get(index))
        edits.replace(index, index + 2, f" {literal} ")
    return edits.applied()


def _literal(text: str | None, kind: PgType | None, cast: PgType | None) -> str:
    """Bare text takes the type of what it meets, as in PostgreSQL."""
    literal = "NULL" if text is None else quote_text(text)
    if not kind or kind.category in "SZ" or kind is cast:
        return literal
    name = f"{kind.element.name}[]" if kind.element else kind.name
    if name == "numeric" and text:
        name = exact_number(text)[1].name
    # psycopg sends each small number as int2, whose products would soon overflow.
    return f"({literal}::{'int4' if name == 'int2' else name})"


def _literal_in_mine(text: str | None, kind: PgType | None) -> str:
    """No rule reaches there, so it is spelled for DuckDB."""
    if kind and kind.element:
        listed = "NULL" if text is None else quote_text(for_duckdb(text, kind))
        return f"({listed}::{kind.duck.replace('DECIMAL', NUMERIC.name)})"
    return _literal((text and kind and for_duckdb(text, kind)) or text, kind, None)


def _places(tokens: Tokens) -> list[tuple[int, int]]:
    places = []
    for index, name in find_parameters(tokens):
        is_number = name.isascii() and name.isdigit() and len(name) < 6
        if not is_number or not 0 < int(name) <= _MOST_PARAMETERS:
            message = f"There is no parameter ${name}."
            raise Error(message, at=tokens.locate(index), sqlstate="42P02")
        places.append((index, int(name)))
    return places
