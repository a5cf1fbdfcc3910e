"""What a client's role adds to the guard: caps for readers, and grants for guests."""

from functools import cached_property
from typing import TYPE_CHECKING

from basketry.errors import Error
from basketry.language.tokens import Tokens
from basketry.planning.dependencies import Name
from basketry.server.guests.rights import GuestRights, for_guest
from basketry.server.huge_values import with_capped_calls
from basketry.server.postgres.catalog_names import with_catalog_names
from basketry.views.grants import Grant, grants_in

if TYPE_CHECKING:
    from basketry.server.commands.client import Client


class Rights:
    def __init__(self, client: Client) -> None:
        self.client = client
        self._granted: frozenset[Name] | None = None  # in this statement

    @cached_property
    def _guest(self) -> GuestRights:
        return GuestRights(self.client.session, self.client.served.names, self.granted)

    def renew(self) -> None:
        """Before each statement. A REVOKE must not wait for the end of a guest's transaction."""
        client, self._granted = self.client, None
        if not client.member.user.is_guest or not client.transaction.is_open:
            return
        changes = client.session.database.changes
        if not client.keeps_snapshot and changes.is_behind("grants"):
            client.transaction.pause()
        elif changes.is_behind("revocations"):
            message = "A grant has been revoked since this transaction began."
            raise Error(message, hint="Run it again.", sqlstate="40001")

    def shown(self, error: Error) -> Error:
        member = self.client.member
        if not member.user.is_guest:
            return error
        return for_guest(error, member.query, self._guest.has_read_views)

    def grants(self) -> list[Grant]:
        """Those in force that the client may know of."""
        client, user = self.client, self.client.member.user
        grants = grants_in(client.served.name, client.session.catalog)
        removals = client.served.users.removals() if grants else {}
        return [
            grant
            for grant in grants
            if grant.granted_at > removals.get(grant.grantee, 0)
            and (grant.grantee == user.name or not user.is_guest)
        ]

    def guests(self) -> list[str]:
        """Those that the client may know of."""
        if (user := self.client.member.user).is_guest:
            return [user.name]
        users = self.client.served.users.all().values()
        return [each.name for each in users if each.is_guest and each.name != user.name]

    def granted(self) -> frozenset[Name]:
        """To a guest. They are read in its own snapshot, with the tables that they name."""
        if self._granted is None:
            self._granted = frozenset(grant.table for grant in self.grants())
        return self._granted

    def require_as_written(self, statement: Tokens) -> None:
        if self.client.member.user.is_guest:
            self._guest.require_as_written(statement)

    def runnable(self, statement: Tokens) -> Tokens:
        """The last step before DuckDB, for every text that holds a client's words."""
        client, user = self.client, self.client.member.user
        namespace = client.session.namespace
        if user.is_guest:
            statement = self._guest.runnable(statement)
        elif client.is_native:
            statement = with_catalog_names(statement, namespace, client.served.names, False)
        return statement if user.may_write else with_capped_calls(statement, namespace)
