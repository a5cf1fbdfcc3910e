"""Recognises GRANT and REVOKE."""

from dataclasses import dataclass

from basketry.errors import NotSupported
from basketry.language.statements import dotted_name
from basketry.language.tokens import Tokens

_OTHER_OBJECTS = frozenset("SCHEMA DATABASE SEQUENCE FUNCTION PROCEDURE TYPE DOMAIN ALL".split())
_ALL_PRIVILEGES = ("ALL", "ON"), ("ALL", "PRIVILEGES", "ON")
_SPECIAL_GRANTEES = ("PUBLIC", "CURRENT_USER", "CURRENT_ROLE", "SESSION_USER")


@dataclass(frozen=True)
class GrantCommand:
    revokes: bool
    names: list[Tokens]
    names_schemas: bool  # and so all the tables and views that are in them now
    grantees: list[str]


def parse_grant_command(statement: Tokens) -> GrantCommand | None:
    """
    >>> from basketry.language.script import script_tokens
    >>> parse_grant_command(script_tokens('GRANT SELECT ON a, s.b TO North, "South"')).grantees
    ['north', 'South']
    """
    if not statement.starts_with("GRANT") and not statement.starts_with("REVOKE"):
        return None
    revokes, rest = statement.starts_with("REVOKE"), statement.after(1)
    privileges = [("SELECT", "ON"), *(_ALL_PRIVILEGES if revokes else ())]
    privilege = next((each for each in privileges if rest.starts_with(*each)), None)
    if not privilege and len(rest.split("ON")) == 1:
        raise rest.expected("SELECT ON and a name", rest.first + rest.starts_with("SELECT"))
    if not privilege:
        raise _not_supported(rest)
    connective = "FROM" if revokes else "TO"
    subject, *others = rest.after(len(privilege)).split(connective)
    if len(others) != 1:
        raise statement.expected(f"{connective} and a user", statement.last)
    names_schemas = subject.starts_with("ALL", "TABLES", "IN", "SCHEMA")
    if names_schemas or subject.starts_with("TABLE"):
        subject = subject.after(4 if names_schemas else 1)
    elif subject.key(subject.first) in _OTHER_OBJECTS and subject.name(subject.first + 1):
        raise _not_supported(subject)
    names, users = subject.listed("a name"), others[0]
    for name in names:
        if (end := dotted_name(name, name.first).last) < name.last:
            raise name.expected(f"a comma or {connective}", end)
    if revokes and len(users) > 1 and users.key(users.last - 1) in ("CASCADE", "RESTRICT"):
        users = users.between(users.first, users.last - 1)
    return GrantCommand(revokes, names, names_schemas, list(map(_grantee, users.listed("a user"))))


def _grantee(user: Tokens) -> str:
    """As PostgreSQL reads it: in lower case, unless it is quoted."""
    if user.key(user.first) in _SPECIAL_GRANTEES or user.key(user.first + 1) in ("WITH", "GRANTED"):
        raise _not_supported(user)
    if len(user) > 1 or (name := user.name(user.first)) is None:
        raise user.expected("a user's name", user.first, "Put an odd name in double quotes.")
    return name.lower() if user.kind(user.first) == "word" else name


def _not_supported(place: Tokens) -> NotSupported:
    return NotSupported(
        "Only SELECT can be granted, on whole tables and views, to users by their names.",
        at=place.locate(),
        hint="Write GRANT SELECT ON name TO user. For some rows or columns, grant a view of them.",
    )
