"""GRANT, REVOKE, CHECKPOINT and backups: what the server adds when a writer runs them."""

from collections.abc import Generator
from contextlib import closing

from basketry.errors import InvalidValue
from basketry.language.grant_commands import parse_grant_command
from basketry.language.tokens import Tokens, tokenize
from basketry.server import log
from basketry.server.backups import CHECKPOINT
from basketry.server.commands.client import Client
from basketry.server.commands.control import Command
from basketry.server.commands.portals import Outcome, Transfer
from basketry.server.commands.queries import run_queries
from basketry.server.postgres.context import has_public_schema
from basketry.server.protocol.backend import message
from basketry.sqltext import Sql


def _grant(client: Client, tokens: Tokens) -> Outcome:
    client.require_writer()
    command, users = parse_grant_command(tokens), client.served.users.all()
    assert command
    for name in command.grantees:
        if name not in users and not command.revokes:
            hint = "Add one with basketry user add. A name with capitals needs double quotes."
            raise InvalidValue(f"There is no user {name}.", hint=hint, sqlstate="42704")
    client.enter()
    if command.names_schemas and not has_public_schema(client.ask):
        named = (each for each in command.names if each.spelling() == ("public",))
        tokens = tokenize(tokens.edited((*each.span, Sql("main")) for each in named))
    client.make_room_for_catalog()
    outcome = next(run_queries(client, [tokens]))
    for name in command.grantees:
        if name not in users:
            outcome.notices.append(f"There is no user {name}.")
        elif not users[name].is_guest:
            outcome.notices.append(f"{name} is a {users[name].role}, and can read every table.")
    log.note("grant", **client.member.identity, statement=log.masked_sql(tokens.sql.text))
    return outcome


def _checkpoint(client: Client, tokens: Tokens) -> Outcome:
    client.require_writer()
    with client.taking_turns([CHECKPOINT], "backup"):
        return next(run_queries(client, [tokens]))


def _backup(client: Client, _: Tokens) -> Outcome | None:
    """As the data of a COPY: each message has a file's suffix, a NUL, and a piece of that file."""
    if not client.is_native:
        return None
    client.require_writer("A backup")

    def messages() -> Generator[tuple[bytes, int]]:
        size = 0
        with closing(client.served.backup(client.member.check)) as pieces:
            for suffix, data in pieces:
                size += len(data)
                yield message(b"d", suffix.encode() + b"\0" + data), 0
        log.note("backup", **client.member.identity, bytes=size)

    sent = messages()
    return Outcome("COPY {}", transfer=Transfer(1, True, messages=sent), close=sent.close)


COMMANDS: dict[str, Command] = {
    **dict.fromkeys(("GRANT", "REVOKE"), _grant),
    "CHECKPOINT": _checkpoint,
    "BACKUP": _backup,
}
