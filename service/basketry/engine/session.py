"""The state of one connection."""

import os
import re
import threading
from collections.abc import Callable, Container, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import count
from typing import Any

import pyarrow as pa

from basketry.binding.analyzer import Analyzer
from basketry.binding.namespace import Namespace
from basketry.cluster.schedulers import Schedulers
from basketry.db.database import Database, Place, Recast, Values
from basketry.db.private_view import default_memory_limit
from basketry.errors import Forbidden, InvalidValue, LimitExceeded, NotSupported
from basketry.planning.dependencies import Name
from basketry.reuse.shelf import Shelf
from basketry.reuse.stamps import Stamper
from basketry.runtime.cache import Cache
from basketry.runtime.memory_watch import WATCH, within_memory
from basketry.runtime.threads import Threads
from basketry.settings import Settings, parse_bytes
from basketry.sqltext import Sql, quote_text
from basketry.views.catalog import Catalog

Admit = Callable[[int], AbstractContextManager[object]]  # waits for that much mining memory


@dataclass(frozen=True)
class Host:
    """What a server lays down for its sessions. A program of its own has the defaults."""

    defaults: Settings = field(default_factory=Settings)
    ceiling: Settings | None = None
    recast: Recast | None = None  # with one, the user's rows come as a stream
    admit: Admit = lambda _: nullcontext()
    schedulers: Schedulers | None = None  # they outlast the session
    cache: Cache | None = None  # likewise
    user: str = ""
    largest_share: int | None = None  # of mining memory, for one MINE
    granted: Callable[[], Container[Name]] | None = None  # for a guest: what it may read

    def within_share(self, settings: Settings) -> Settings:
        if self.largest_share and settings.memory_bytes > self.largest_share:
            return replace(settings, mine_memory=f"{self.largest_share // 1000}KB")
        return settings


_PRIVATE_SETTINGS = ("memory_limit", "threads", "TimeZone")


@lru_cache(1)
def _empty_database(*values: str) -> Database:
    """Opening one takes longer than loading a small file."""
    database = Database(":memory:", False, lambda: None)
    for name, value in zip(_PRIVATE_SETTINGS, values, strict=True):
        database.rows(Sql(f"SET GLOBAL {name} = {quote_text(value)}"), {})
    return database


class Session:
    def __init__(self, place: Place, read_only: bool, host: Host | None = None) -> None:
        self.host = host or Host()
        self.cache = self.host.cache or Cache()
        self.threads, self.schedulers = Threads(), self.host.schedulers or Schedulers()
        self.database = Database(place, read_only, self.threads.check)
        if not isinstance(place, Database):
            WATCH.machine_bytes = parse_bytes(default_memory_limit()) * 5 // 4
        if isinstance(place, str):
            self._require_storage(place)
            self._leave_memory_for_mining()
        self.namespace = Namespace(self.database)
        self.analyzer = Analyzer(self.namespace)
        self.database.writes.tables_written_by = self.analyzer.tables_written_by
        self._stamper = Stamper(self.database, self.analyzer)
        self.catalog = Catalog(self.database, self.namespace)
        self.settings = self.host.defaults
        self._known_limits: tuple[int | None, Any] = None, ()
        self.turn = threading.RLock()  # calls from several threads wait for each other
        self.calls = 0  # rises with each statement, load and registration
        self.numbers = count()  # for the names of temporary objects
        self.helpers: list[Callable[[], None]] = []  # interrupts of those who work for it

    @property
    def is_guest(self) -> bool:
        return self.host.granted is not None

    def may_read(self, table: Name) -> bool:
        return self.host.granted is None or table in self.host.granted()

    def change_setting(self, name: str, value: str | None) -> None:
        """None restores its default."""
        changed, ceiling = self.settings.changed(name, value), self.host.ceiling
        if value is None:
            default: Any = self.host.defaults.shown(name)
            changed = replace(changed, **{name: default})
        elif ceiling and name == "mine_cluster":
            raise Forbidden("Only the server's operator can choose a cluster, with --cluster.")
        elif ceiling and name == "mine_cache" and changed.cache_bytes:
            raise Forbidden(
                "All clients share this server's cache, so one can only set mine_cache to '0'.",
                hint="Its operator sets the size with --cache.",
            )
        elif ceiling and (
            changed.memory_bytes > ceiling.memory_bytes
            or changed.mine_max_results > ceiling.mine_max_results
        ):
            raise Forbidden(
                f"This server allows a {name} of at most {ceiling.shown(name)}.",
                hint="Its operator sets that with --memory or --max-results.",
            )
        self.settings = changed
        self.prepare_to_mine()  # so that a smaller cache frees its memory at once

    def _require_storage(self, path: str) -> None:
        """DuckDB opens a CSV or Parquet file as a database in memory, where writes are lost."""
        query = "SELECT path FROM duckdb_databases() WHERE database_name = current_database()"
        if os.path.isfile(path) and self.database.row(Sql(query), {})[0] is None:
            self.close()
            raise InvalidValue(
                f"{path} is a data file, not a DuckDB database.",
                hint=f"Name a database first, as in: basketry load shop.duckdb {path}",
            )

    def _leave_memory_for_mining(self) -> None:
        """DuckDB would fill 80% with its cache. A limit that someone has chosen stays."""
        if self.database.setting("memory_limit") == default_memory_limit():
            self.database.rows(Sql(f"SET memory_limit = '{WATCH.machine_bytes // 2}B'"), {})

    @contextmanager
    def working(self) -> Iterator[None]:
        """Around a statement or a load, so that what stops the libraries is an `Error`."""
        hint = "If this statement is the cause, raise its floor or limit its size."
        self.database.expect_changes()
        try:
            with within_memory(hint), WATCH.watching(self.interrupt, self.threads.resume):
                yield
        except (pa.ArrowCapacityError, pa.ArrowInvalid) as error:
            if not re.search("overflow|cannot contain more", str(error)):
                raise
            raise LimitExceeded(
                "The distinct items, or those of one part of the result, pass 2 GB of text.",
                hint="Mine short codes or hashes of the items, and join their texts afterwards.",
            ) from None
        except RecursionError:
            raise LimitExceeded("An expression is too long or too deeply nested.") from None
        except NotImplementedError as error:
            raise NotSupported(f"Arrow cannot handle this data: {error}") from None

    def interrupt(self) -> None:
        self.threads.interrupt()
        for interrupt in (self.database.interrupt, *self.helpers):
            interrupt()

    def close(self) -> None:
        if not self.host.schedulers:
            self.schedulers.close()
        if not self.host.cache:
            self.cache.resize(0)
        self.threads.close()
        self.database.close()

    @contextmanager
    def private_database(self) -> Iterator[Database]:
        """An empty one, with this one's limits and interrupts. Make only TEMP objects in it."""
        query = Sql(
            f"SELECT {', '.join(f"current_setting('{name}')" for name in _PRIVATE_SETTINGS)}"
        )
        shared = _empty_database(*map(str, self.database.row(query, {})))
        with closing(Database(shared, False, self.threads.check)) as database:
            self.helpers.append(database.interrupt)
            try:
                yield database
            finally:
                self.helpers.pop()

    def _limits(self) -> tuple[int, str]:
        """DuckDB's. To set one is a write that changes everything."""
        changed_at = self.database.writes.clock.last_change(frozenset())
        if (
            changed_at is None
            or changed_at != self._known_limits[0]
            or not self.database.sees_all_writes
        ):
            query = Sql("SELECT current_setting('threads'), current_setting('memory_limit')")
            self._known_limits = changed_at, self.database.row(query, {})
        thread_count, memory_limit = self._known_limits[1]
        return thread_count, memory_limit

    def prepare_to_mine(self) -> Settings:
        """Follow DuckDB's own settings, and return ours with their defaults filled in."""
        thread_count, memory_limit = self._limits()
        self.threads.resize(thread_count)
        settings = self.settings.resolved(memory_limit)
        if not self.host.cache:
            self.cache.resize(settings.cache_bytes)
        return settings

    def shelf(self, values: Values) -> Shelf:
        """The papers' methods reuse nothing, so that they stay comparable."""
        settings = self.prepare_to_mine()
        reuses = settings.cache_bytes and settings.mine_method == settings.mine_kernel == "auto"
        cache, clock = self.cache if reuses else None, self.database.writes.clock
        self.cache.drop_outdated(clock.now)
        return Shelf(cache, self._stamper, clock, values, self.threads.check, self.host.user)
