"""Parameters. Each value is written into the statement as a quoted literal, so it stays a value."""

from collections.abc import Sequence

from basketry.errors import Error, InvalidValue, LimitExceeded
from basketry.language.script import find_parameters
from basketry.language.tokens import Tokens
from basketry.server.commands.client import Client
from basketry.server.commands.portals import Prepared
from basketry.server.commands.queries import guarded_translation
from basketry.server.postgres.edits import Edits
from basketry.server.postgres.inference import cast_types, infer
from basketry.server.values.decoding import from_binary, utf8
from basketry.server.values.types import BY_OID, TEXT, PgType
from basketry.sqltext import quote_text

_MOST_PARAMETERS = 65_535  # the protocol counts them in two bytes


def prepare(tokens: Tokens, text: str, oids: Sequence[int]) -> Prepared:
    count = max((number for _, number in _places(tokens)), default=0)
    types = [BY_OID.get(oid) for oid in oids]
    return Prepared(tokens, text, types + [None] * (count - len(types)))


def settle_types(client: Client, prepared: Prepared) -> list[PgType]:
    """Infer those that the client has left open. What cannot be told is text."""
    if None in prepared.types and not prepared.is_inferred:
        client.enter()
        cast = cast_types(prepared.tokens)  # as written: the translation turns some into calls
        for index, number in _places(prepared.tokens):
            prepared.types[number - 1] = prepared.types[number - 1] or cast.get(index)
        known = _filled(prepared, {at: None for at, kind in enumerate(prepared.types) if kind})
        if known.starts_with("DECLARE"):
            known = known.split("FOR")[-1]
        elif known.starts_with("COPY", "(") and known.first + 1 in known.closers:
            known = known.inside(known.first + 1)
        tokens = guarded_translation(client, client.guard.checked(known)).tokens
        places = _places(tokens)
        holes = [tokens.between(index, index + 2) for index, _ in places]
        kinds = infer(tokens, holes, client.ask)
        for (_, number), kind in zip(places, kinds, strict=True):
            prepared.types[number - 1] = prepared.types[number - 1] or kind
        prepared.is_inferred = True
    return [kind or TEXT for kind in prepared.types]


def with_examples(prepared: Prepared) -> Tokens:
    """Enough to find its columns. A MINE needs numbers for its thresholds."""
    kinds = enumerate(prepared.types)
    texts = {at: "1" if kind and kind.category == "N" else None for at, kind in kinds}
    return _filled(prepared, texts)


def with_values(
    client: Client, prepared: Prepared, values: Sequence[bytes | None], binary: Sequence[bool]
) -> Tokens:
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
    size = sum(len(texts[number - 1] or "") for _, number in _places(prepared.tokens))
    if size > client.limits.message_bytes:  # a value counts each time that it is used
        raise LimitExceeded(f"A statement's values can have {client.limits.message_bytes:,} bytes.")
    return _filled(prepared, texts)


def _filled(prepared: Prepared, texts: dict[int, str | None]) -> Tokens:
    tokens = prepared.tokens
    if not texts:
        return tokens
    edits, cast = Edits(tokens), cast_types(tokens)
    for index, number in _places(tokens):
        if number - 1 in texts:
            text, kind = texts[number - 1], prepared.types[number - 1]
            literal = "NULL" if text is None else quote_text(text)
            # Bare text takes the type of what it meets, as in PostgreSQL.
            if tokens.has(index - 2, "UP", "TO") and text and text.isascii() and text.isdigit():
                literal = text  # CONSEQUENTS takes no expression
            elif kind and kind.category not in "SZ" and kind is not cast.get(index):
                name = f"{kind.element.name}[]" if kind.element else kind.name
                # psycopg sends each small number as int2, and DuckDB would calculate in it.
                name = "int4" if name == "int2" else name
                literal = f"({literal}::{name})"
            edits.replace(index, index + 2, f" {literal} ")
    return edits.applied()


def _places(tokens: Tokens) -> list[tuple[int, int]]:
    places = []
    for index, name in find_parameters(tokens):
        is_number = name.isascii() and name.isdigit() and len(name) < 6
        if not is_number or not 0 < int(name) <= _MOST_PARAMETERS:
            message = f"There is no parameter ${name}."
            raise Error(message, at=tokens.locate(index), sqlstate="42P02")
        places.append((index, int(name)))
    return places
