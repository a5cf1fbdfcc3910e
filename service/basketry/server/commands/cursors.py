"""DECLARE, FETCH, MOVE and CLOSE. Cursors only go forward."""

from basketry.errors import Error, NotSupported
from basketry.language.statements import QUERIES
from basketry.language.tokens import Tokens
from basketry.server.commands.client import Client
from basketry.server.commands.control import Command, exact_name
from basketry.server.commands.portals import Outcome, Portal
from basketry.server.commands.queries import run_queries


def _declare(client: Client, tokens: Tokens) -> Outcome:
    name = exact_name(tokens, tokens.first + 1)
    cut = next((at for at in tokens.indices()[2:] if tokens.key(at) == "FOR"), tokens.last)
    options = [tokens.key(at) for at in range(tokens.first + 2, cut)]
    query = tokens.between(cut + 1, tokens.last)
    if name is None or "CURSOR" not in options or query.key(query.first) not in QUERIES:
        raise tokens.expected("a name, CURSOR FOR and a query", tokens.first + 1)
    outlives = options[-2:] == ["WITH", "HOLD"]
    if not outlives:
        client.transaction.require_explicit("A cursor without WITH HOLD")
    portal = Portal(None, ["BINARY" in options], outlives_transaction=outlives)
    client.add_portal(name, portal)
    (portal.outcome,) = run_queries(client, [query])
    notices, portal.outcome.notices = portal.outcome.notices, []
    return Outcome("DECLARE CURSOR", notices=notices)


def fetch(client: Client, tokens: Tokens) -> Outcome:
    portal = client.portal(exact_name(tokens, tokens.last - 1) or "")
    if portal.outcome is None:
        raise Error("That portal has not been run.", sqlstate="55000")
    words = [tokens.text(index).upper() for index in tokens.indices()[1:-1]]
    fillers = ("FORWARD", "NEXT", "FROM", "IN")
    amount = " ".join(word for word in words if word not in fillers) or "1"
    if amount != "ALL" and not (amount.isdecimal() and len(amount) < 19):
        raise NotSupported("Cursors only go forward.", at=tokens.locate(), sqlstate="55000")
    batches = portal.outcome.take(None if amount == "ALL" else int(amount))
    if tokens.starts_with("MOVE"):
        return Outcome(f"MOVE {sum(map(len, batches))}")
    return Outcome("FETCH {}", portal.formatted(portal.outcome.columns), batches)


def _close(client: Client, tokens: Tokens) -> Outcome:
    if tokens.key(tokens.first + 1) == "ALL":
        for name in [name for name in client.portals if name]:
            client.close_portal(name)
        return Outcome("CLOSE CURSOR ALL")
    client.portal(name := exact_name(tokens, tokens.first + 1) or "")
    client.close_portal(name)
    return Outcome("CLOSE CURSOR")


COMMANDS: dict[str, Command] = {"DECLARE": _declare, "FETCH": fetch, "MOVE": fetch, "CLOSE": _close}
