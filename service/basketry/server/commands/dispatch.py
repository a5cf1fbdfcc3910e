"""Hands each statement to whatever runs it."""

from collections.abc import Iterator
from itertools import groupby

from basketry.language.script import Statement
from basketry.language.statements import ENDS_TRANSACTION, name_parts, read_head
from basketry.language.tokens import Tokens
from basketry.server.commands import administration, control, cursors
from basketry.server.commands.client import Client
from basketry.server.commands.copy_command import parse_copy
from basketry.server.commands.copy_in import copy_in
from basketry.server.commands.copy_out import copy_out
from basketry.server.commands.portals import Outcome
from basketry.server.commands.queries import describe_query, run_queries
from basketry.server.values.rows import ResultColumn
from basketry.sqltext import fold


def _copy(client: Client, tokens: Tokens) -> Outcome | None:
    if not (command := parse_copy(tokens)):
        return None
    return (copy_in if command.is_incoming else copy_out)(client, command)


_COMMANDS = control.COMMANDS | cursors.COMMANDS | administration.COMMANDS | {"COPY": _copy}


def run(client: Client, statements: list[Statement]) -> Iterator[Outcome]:
    """Each statement runs when its outcome is asked for."""
    groups = groupby(statements, key=lambda each: each.may_mine and not is_command(each.tokens))
    for can_batch, group in groups:
        if can_batch:
            for batch in _plannable([each.tokens for each in group]):
                yield from run_queries(client, batch)
        else:
            yield from (_run_one(client, each.tokens) for each in group)


def _plannable(statements: list[Tokens]) -> Iterator[list[Tokens]]:
    """A batch is translated before it runs. So it must not make a table that it goes on to use,
    nor go on to call set_config, which takes effect as it is translated."""
    batch: list[Tokens] = []
    made: set[str] = set()
    for tokens in statements:
        if batch and not {*made, "set_config"}.isdisjoint(tokens.spelling()):
            yield batch
            batch, made = [], set()
        batch.append(tokens)
        if (head := read_head(tokens)).verb == "CREATE":
            made.update(map(fold, name_parts(head.name)[-1:]))
    yield batch


def describe(client: Client, tokens: Tokens) -> list[ResultColumn]:
    verb = _verb(tokens)
    if verb == "FETCH":
        return cursors.fetch(client, tokens).columns  # rows are taken only as they are sent
    if verb == "SHOW" and (shown := control.show(client, tokens)):
        return shown.columns
    return describe_query(client, tokens) if verb == "SHOW" or verb not in _COMMANDS else []


def is_command(tokens: Tokens) -> bool:
    """Whether the server may run it itself."""
    return _verb(tokens) in _COMMANDS


def _run_one(client: Client, tokens: Tokens) -> Outcome:
    verb = _verb(tokens)
    if verb not in ENDS_TRANSACTION:
        client.transaction.require_sound()
    outcome = _COMMANDS[verb](client, tokens) if verb in _COMMANDS else None
    return outcome or next(run_queries(client, [tokens]))


def _verb(tokens: Tokens) -> str:
    return tokens.key(tokens.first)
