"""The state of one client's session."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict
from functools import partial
from typing import Any

from basketry.addresses import NATIVE
from basketry.db.arrays import safe_for_arrow
from basketry.engine.driver import LocalDriver, run_script
from basketry.errors import Error, Forbidden, LimitExceeded
from basketry.language.script import Statement
from basketry.language.tokens import Tokens
from basketry.result import Result
from basketry.server.commands.portals import Portal, Prepared
from basketry.server.commands.rights import Rights
from basketry.server.commands.transaction import Transaction
from basketry.server.commands.translation import Translator
from basketry.server.commands.variables import IDLE_TIMEOUT, STATEMENT_TIMEOUT, Variables
from basketry.server.limits import Limits
from basketry.server.postgres.catalog import SessionFacts
from basketry.server.registry import Member
from basketry.server.served_database import ServedDatabase
from basketry.server.values.types import recast
from basketry.sqltext import Sql
from basketry.views.grants import with_oids

_TEMP_KEYS = "SELECT 1 FROM duckdb_tables() WHERE temporary AND index_count > 0"


class Client:
    def __init__(
        self, served: ServedDatabase, member: Member, startup: dict[str, str], limits: Limits
    ) -> None:
        self.served, self.member, self.limits = served, member, limits
        self.may_write = member.user.may_write and not served.is_read_only
        self.guard = served.guard(self.may_write)
        self.is_native = startup.pop(NATIVE, None) is not None
        self.portals: dict[str, Portal] = {}
        self.prepared: dict[str, Prepared] = {}
        self.prepared_in_sql: dict[str, Tokens] = {}  # by PREPARE, which DuckDB keeps
        self._startup = startup
        self._restored: dict[str, str] = {}  # what SET LOCAL has hidden
        self._connect()

    def _connect(self) -> None:
        self.rights = Rights(self)
        granted = self.rights.granted if self.member.user.is_guest else None
        types = safe_for_arrow if self.is_native else recast
        self.session = self.served.open_session(self.member, types, granted)
        self.member.interrupt = self.session.interrupt
        self.transaction = Transaction(
            self.session.database, self.member, self.may_write, self._close_portals
        )
        self.translator = Translator(self)
        self._facts: SessionFacts | None = None
        try:
            self.variables = Variables(self.member.user.name, self.ask, self._time_limits())
            for name, value in self._startup.items():
                self.variables.set(name, value)
            self.variables.keep_as_initial()
        except Error:
            self.session.close()
            raise

    def _time_limits(self) -> dict[str, float]:
        statement = 0 if self.member.user.may_write else self.limits.statement_seconds
        return {STATEMENT_TIMEOUT: statement, IDLE_TIMEOUT: self.limits.idle_transaction_seconds}

    def run(self, statements: list[Statement]) -> Iterator[Result]:
        return run_script(LocalDriver(self.session), statements)

    def ask(self, text: str) -> list[tuple[Any, ...]]:
        """The server's own query, as this client."""
        return self.session.database.rows(Sql(text), {})

    def close(self) -> None:
        with closing(self.session):
            self.transaction.end(commits=False)
            for name in list(self.portals):
                self.close_portal(name)

    def start_afresh(self) -> None:
        self.close()
        self.prepared.clear()
        self.prepared_in_sql.clear()
        try:
            self._connect()
        except Error as error:  # such as for a search_path whose schema is gone
            self.member.dismiss(error)
            raise

    @contextmanager
    def working(self) -> Iterator[None]:
        self.session.threads.resume()
        self.member.application = self.variables.get("application_name")
        with self.member.working(self.variables.seconds(STATEMENT_TIMEOUT)):
            yield

    def begin_statement(self) -> None:
        """For each further one of a script, which has a timeout of its own."""
        self.member.begin_statement(self.variables.seconds(STATEMENT_TIMEOUT))

    def enter(self, writes: bool = False) -> None:
        self.member.check()
        self.rights.renew()
        self.transaction.enter(writes, self.variables.get("default_transaction_read_only") == "on")

    def enter_to_store(self, adds_key: bool = False) -> None:
        """For a statement that may add rows, which in a reader's case go to TEMP tables."""
        self.enter(writes=True)
        if not self.member.user.may_write:
            has_keys = self.translator.remembered(_TEMP_KEYS, lambda: bool(self.ask(_TEMP_KEYS)))
            self.member.has_keys = has_keys or adds_key
            if refusal := self.served.pressure.refusal_to_grow(self.member):
                raise refusal
            self.member.is_growing = True

    @property
    def keeps_snapshot(self) -> bool:
        return self.setting("transaction_isolation") == "repeatable read"

    def make_room_for_catalog(self) -> None:
        """Two transactions that each made it would conflict, as dbt's do."""
        catalog, name = self.session.catalog, self.served.name
        is_read_only = self.setting("transaction_read_only") == "on"
        if self.keeps_snapshot or is_read_only or catalog.is_current(name):
            return
        if self.transaction.pause():
            with self.served.upgrading, self.member.committing, self.session.database.snapshot():
                catalog.upgrade(name)
            self.enter()

    @contextmanager
    def taking_turns(self, keys: list[str], waits_for: str) -> Iterator[None]:
        database = self.session.database
        while_waiting = partial(self.member.wait_for, waits_for)
        with database.changes.shared.turns.taken(keys, database, while_waiting):
            self.member.waits_for = None
            yield

    def take_turn_to_refresh(self, view_ids: list[str]) -> None:
        """Until the transaction ends. To wait helps only if it can then take a new snapshot."""
        is_fixed = self.transaction.is_explicit and self.keeps_snapshot
        if not is_fixed and self.transaction.pause():
            self.transaction.held.enter_context(self.taking_turns(view_ids, "refresh"))
            self.enter()
        else:
            self.transaction.held.enter_context(self.session.database.turns(view_ids))

    def require_writer(self, what: str | None = None) -> None:
        """Without `what`, it is for a change to the database."""
        if what and not self.member.user.may_write:
            raise Forbidden(f"{what} needs the role writer.")
        if not what and not self.may_write:
            raise self.refusal_to_write()

    def refusal_to_write(self) -> Error:
        user = self.member.user
        if user.may_write:
            return Error("This server was started with --read-only.", sqlstate="25006")
        message = f"{user.name} is a {user.role}, and cannot change the database."
        return Forbidden(
            message, hint=None if user.is_guest else "A reader may write to TEMP tables."
        )

    def setting(self, name: str) -> str | None:
        """None for a name that neither PostgreSQL's clients nor mining know."""
        if name.lower() == "transaction_read_only":
            by_default = self.variables.get("default_transaction_read_only") == "on"
            return "on" if self.transaction.forbids_writes(by_default) else "off"
        if name.lower() == "transaction_isolation":
            return self.transaction.isolation or self.variables.get("default_transaction_isolation")
        if name in self.variables:
            return self.variables.get(name)
        return self._mining_settings().get(name.lower())

    def settings(self) -> dict[str, str]:
        return self.variables.all() | self._mining_settings()

    def set_variable(self, name: str, value: str | None, is_local: bool) -> None:
        """A local value lasts until the transaction ends."""
        if not is_local:
            self._restored.pop(name.lower(), None)
        elif name in self.variables:
            self._restored.setdefault(name.lower(), self.variables.get(name))
            self.transaction.held.callback(self._restore, name.lower())
        self.variables.set(name, value)

    def _restore(self, name: str) -> None:
        if name in self._restored:
            self.session.threads.resume()
            self.variables.set(name, self._restored.pop(name))

    def update_catalog(self, with_definitions: bool) -> None:
        member, rights = self.member, self.rights
        definitions = self._definitions() if with_definitions and not member.user.is_guest else {}
        grants = with_oids(rights.grants(), self.session.catalog)
        identity = member.user.name, member.pid, member.secret, self.may_write
        facts = SessionFacts(*identity, self.settings(), definitions, rights.guests(), grants)
        if facts != self._facts:
            self.ask(facts.sql())
            self._facts = facts

    def _mining_settings(self) -> dict[str, str]:
        return {name: str(value or "") for name, value in asdict(self.session.settings).items()}

    def _definitions(self) -> dict[str, str]:
        """The text of each mining view, by its id."""
        catalog, found = self.session.catalog, {}
        for view in catalog.views():
            with suppress(Error):  # a view that cannot be used can still be listed
                found[view.id] = catalog.definition(view).text
        return found

    def portal(self, name: str) -> Portal:
        if name not in self.portals:
            raise Error(f'There is no cursor or portal "{name}".', sqlstate="34000")
        return self.portals[name]

    def add_portal(self, name: str, portal: Portal) -> None:
        if name and name in self.portals:
            raise Error(f'There already is a cursor or portal "{name}".', sqlstate="42P03")
        if len(self.portals) >= (most := self.limits.portals):
            raise LimitExceeded(f"A connection can have at most {most} open cursors and portals.")
        self.close_portal(name)
        size = portal.size + sum(other.size for other in self.portals.values())
        if size > 2 * self.limits.message_bytes:
            raise LimitExceeded("The open portals of this connection hold too much text.")
        self.portals[name] = portal

    def close_portal(self, name: str) -> None:
        if portal := self.portals.pop(name, None):
            portal.close()

    def add_prepared(self, name: str, prepared: Prepared) -> None:
        if name and name in self.prepared:
            raise Error(f'There already is a prepared statement "{name}".', sqlstate="42P05")
        if name:
            self.require_room(prepared.tokens)
        self.prepared[name] = prepared

    def require_room(self, statement: Tokens) -> None:
        kept = [*(each.tokens for each in self.prepared.values()), *self.prepared_in_sql.values()]
        size = sum(len(tokens.source.text) for tokens in (statement, *kept))
        if len(kept) >= self.limits.prepared or size > 2 * self.limits.sql_bytes:
            raise LimitExceeded(
                f"A connection can keep {self.limits.prepared:,} prepared statements, of "
                f"{2 * self.limits.sql_bytes:,} characters in all."
            )

    def _close_portals(self, commits: bool) -> None:
        for name, portal in list(self.portals.items()):
            if not portal.outlives_transaction or not (commits or portal.is_held):
                self.close_portal(name)
            portal.is_held = True
