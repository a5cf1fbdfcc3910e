"""The statements about transactions, settings and the session, which the server runs itself."""

from collections.abc import Callable

from basketry.db.turns import LOADING
from basketry.errors import Error, Forbidden, NotSupported
from basketry.language.statements import ENDS_TRANSACTION
from basketry.language.tokens import Tokens
from basketry.server.commands.client import Client
from basketry.server.commands.portals import Outcome
from basketry.server.postgres.edits import lower_name, string_at
from basketry.sqltext import quote_name
from basketry.views.load_record import Load, record

# Returns None to leave the statement to DuckDB.
Command = Callable[[Client, Tokens], Outcome | None]

_MODE_WORDS = frozenset(
    "WORK TRANSACTION ISOLATION LEVEL READ COMMITTED UNCOMMITTED REPEATABLE SERIALIZABLE ONLY "
    "WRITE NOT DEFERRABLE ,".split()
)
_NAMES_IN_WORDS = {
    ("TIME", "ZONE"): "timezone",
    ("TRANSACTION", "ISOLATION", "LEVEL"): "transaction_isolation",
    ("SESSION", "AUTHORIZATION"): "session_authorization",
    ("NAMES",): "client_encoding",
    ("ROLE",): "session_authorization",
}


def _begin(client: Client, tokens: Tokens) -> Outcome:
    notices = ["There is a transaction already."] if client.transaction.is_explicit else []
    _set_modes(client, tokens.after(1))
    client.transaction.is_explicit = True
    return Outcome("BEGIN" if tokens.starts_with("BEGIN") else "START TRANSACTION", notices=notices)


def _set_modes(client: Client, modes: Tokens) -> None:
    read_only, isolation = _modes(modes)
    client.transaction.isolation = isolation or client.transaction.isolation
    if read_only is not None:
        client.transaction.set_read_only(read_only)


def _modes(modes: Tokens) -> tuple[bool | None, str | None]:
    """Whether it is read-only, and its isolation level; None for what is not said."""
    keys = [modes.key(index) for index in modes.indices()]
    for index, key in enumerate(keys, modes.first):
        if key not in _MODE_WORDS:
            raise modes.expected("a transaction mode", index)
    if "SERIALIZABLE" in keys and "ONLY" not in keys:
        raise NotSupported("The strictest isolation level here is REPEATABLE READ.")
    is_strict = "REPEATABLE" in keys or "SERIALIZABLE" in keys
    isolation = ("repeatable read" if is_strict else "read committed") if "LEVEL" in keys else None
    return True if "ONLY" in keys else False if "WRITE" in keys else None, isolation


def _end(client: Client, tokens: Tokens) -> Outcome:
    transaction, rest = client.transaction, tokens.after(1)
    rest = rest.after(rest.key(rest.first) in ("WORK", "TRANSACTION"))
    commits = tokens.key(tokens.first) in ("COMMIT", "END")
    if rest.starts_with("TO") and not commits:
        transaction.roll_back_to(_last_name(rest), client.keeps_snapshot)
        return Outcome("ROLLBACK")
    if rest:
        raise rest.expected("the end of the statement", rest.first)
    tag = "COMMIT" if commits and not transaction.has_failed else "ROLLBACK"
    notices = [] if transaction.is_explicit else ["There is no transaction to end."]
    transaction.end(commits)
    return Outcome(tag, notices=notices)


def _savepoint(client: Client, tokens: Tokens) -> Outcome:
    verb = tokens.key(tokens.first)
    act = client.transaction.save if verb == "SAVEPOINT" else client.transaction.release
    act(_last_name(tokens))
    return Outcome(verb)


def _last_name(tokens: Tokens) -> str:
    if len(tokens) < 2 or (name := exact_name(tokens, tokens.last - 1)) is None:
        raise tokens.expected("a name", tokens.last)
    return name


def exact_name(tokens: Tokens, index: int) -> str | None:
    """As PostgreSQL reads it: in lower case, unless it is quoted."""
    name = tokens.name(index)
    return name.lower() if name and tokens.kind(index) == "word" else name


def _setting(tokens: Tokens) -> tuple[str, Tokens]:
    """The name at the start, and what follows it."""
    for words, name in _NAMES_IN_WORDS.items():
        if tokens.starts_with(*words):
            return name, tokens.after(len(words))
    length = 3 if tokens.key(tokens.first + 1) == "." else 1
    if tokens.name(tokens.first + length - 1) is None:
        raise tokens.expected("the name of a setting", tokens.first)
    written = tokens.between(tokens.first, tokens.first + length)
    return "".join(written.spelling()), tokens.after(length)


def _set(client: Client, tokens: Tokens) -> Outcome | None:
    verb, rest = tokens.key(tokens.first), tokens.after(1)
    if rest.starts_with("SESSION", "CHARACTERISTICS", "AS"):
        for name, mode in zip(("read_only", "isolation"), _modes(rest.after(3)), strict=True):
            if mode is not None:
                client.variables.set(f"default_transaction_{name}", str(mode))
        return Outcome(verb)
    if rest.starts_with("TRANSACTION"):
        _set_modes(client, rest)
        return Outcome(verb)
    if rest.starts_with("GLOBAL"):
        raise Forbidden("Clients cannot change the server's settings.", at=rest.locate())
    is_local = rest.starts_with("LOCAL")
    is_session = rest.starts_with("SESSION") and rest.key(rest.first + 1) != "AUTHORIZATION"
    name, value = _setting(rest.after(1) if is_local or is_session else rest)
    if name == "variable" or name.startswith("mine_"):
        return None
    if name == "all" and verb == "RESET":
        client.variables.reset_all()
        client.session.settings = client.served.defaults
    else:
        value = value.after(value.key(value.first) in ("=", "TO"))
        text = None if verb == "RESET" else _value(value.required("a value"))
        client.set_variable(name, text, is_local)
    return Outcome(verb)


def _value(tokens: Tokens) -> str | None:
    if len(tokens) == 1 and tokens.key(tokens.first) in ("DEFAULT", "LOCAL", "NONE"):
        return None
    parts = []
    for part in tokens.listed("a value"):
        if len(part) > 1 + (part.key(part.first) in ("-", "+")):
            raise part.expected("a plain value", part.first + 1)
        text = string_at(part, part.first)
        parts.append(text if text is not None else part.name(part.first) or part.sql.text)
    return ", ".join(parts)


def show(client: Client, tokens: Tokens) -> Outcome | None:
    if len(tokens) < 2 or not tokens.name(tokens.first + 1) or client.is_native:
        return None
    name, rest = _setting(tokens.after(1))
    if name == "all" and not rest:
        values = dict(sorted(client.settings().items(), key=lambda pair: pair[0].lower()))
        return Outcome.of_texts("SHOW", {"name": list(values), "setting": list(values.values())})
    if rest or (value := client.setting(name)) is None:
        return None
    return Outcome.of_texts("SHOW", {client.variables.spelling(name): [value]})


def _discard(client: Client, tokens: Tokens) -> Outcome:
    what = tokens.key(tokens.first + 1)
    if what == "ALL":
        if client.transaction.is_explicit:
            raise Error("DISCARD ALL cannot run inside a transaction.", sqlstate="25001")
        client.transaction.finish()
        client.start_afresh()
    elif what in ("TEMP", "TEMPORARY"):
        client.enter(writes=not client.member.user.is_guest)
        listed = "SELECT table_name, table_type FROM information_schema.tables"
        for name, kind in client.ask(f"{listed} WHERE table_catalog = 'temp'"):
            client.ask(f"DROP {'VIEW' if kind == 'VIEW' else 'TABLE'} temp.{quote_name(name)}")
    elif what not in ("PLANS", "SEQUENCES"):
        raise tokens.expected("ALL, TEMP, PLANS or SEQUENCES", tokens.first + 1)
    return Outcome(f"DISCARD {what}")


def _deallocate(client: Client, tokens: Tokens) -> Outcome:
    is_all = tokens.key(tokens.last - 1) == "ALL"
    name, folded = _last_name(tokens), lower_name(tokens, tokens.last - 1)
    if not is_all and name not in client.prepared and folded not in client.prepared_in_sql:
        raise Error(f'There is no prepared statement "{name}".', sqlstate="26000")
    for each in [each for each in client.prepared if each and (is_all or each == name)]:
        del client.prepared[each]
    for each in [each for each in client.prepared_in_sql if is_all or each == folded]:
        client.ask(f"DEALLOCATE {quote_name(each)}")
        del client.prepared_in_sql[each]
    return Outcome("DEALLOCATE ALL" if is_all else "DEALLOCATE")


def _lock(client: Client, _: Tokens) -> Outcome | None:
    """Loads take turns, since each numbers its baskets on from those that it sees."""
    if not client.is_native:
        return None
    client.require_writer()
    client.transaction.held.enter_context(client.taking_turns([LOADING], "load"))
    return Outcome("LOCK TABLE")


def _record(client: Client, tokens: Tokens) -> Outcome | None:
    """The files of a load, which its client cannot write into the catalog itself."""
    if not client.is_native:
        return None
    client.require_writer()
    client.enter(writes=True)
    record(Load.from_json(string_at(tokens, tokens.first + 1) or ""), client.session.catalog)
    return Outcome("RECORD")


COMMANDS: dict[str, Command] = {
    **dict.fromkeys(("BEGIN", "START"), _begin),
    **dict.fromkeys(ENDS_TRANSACTION, _end),
    **dict.fromkeys(("SAVEPOINT", "RELEASE"), _savepoint),
    **dict.fromkeys(("SET", "RESET"), _set),
    "SHOW": show,
    "DISCARD": _discard,
    "DEALLOCATE": _deallocate,
    "LOCK": _lock,
    "RECORD": _record,
    "UNLISTEN": lambda *_: Outcome("UNLISTEN"),  # pools send it; nothing can listen
}
