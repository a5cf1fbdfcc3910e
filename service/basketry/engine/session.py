"""The state of one connection."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from itertools import count

import pyarrow as pa

from basketry.cluster.schedulers import Schedulers
from basketry.db.database import Database, Recast
from basketry.db.private_view import default_memory_limit
from basketry.errors import InvalidValue, LimitExceeded, NotSupported
from basketry.language.definitions import Definitions
from basketry.runtime.memory_watch import WATCH, within_memory
from basketry.runtime.threads import Threads
from basketry.settings import Settings, parse_bytes
from basketry.sqltext import Sql, quote_text
from basketry.views.catalog import Catalog


class Session:
    def __init__(self, place: str | Database, read_only: bool) -> None:
        self.threads, self.schedulers = Threads(), Schedulers()
        self.database = Database(place, read_only, self.threads.check)
        if isinstance(place, str):
            self._require_storage(place)
            self._leave_memory_for_mining()
        self.catalog = Catalog(self.database)
        self.definitions = Definitions(
            self.database.definitions, lambda: self.database.schema_version
        )
        self.settings = Settings()
        self.numbers = count()  # for the names of temporary objects
        self.recast: Recast | None = None  # with one, the user's rows come as a stream
        self.admit: Callable[[int], AbstractContextManager[object]] = nullcontext  # mining bytes
        self.helpers: list[Callable[[], None]] = []  # interrupts of those who work for it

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
        WATCH.machine_bytes = parse_bytes(default_memory_limit()) * 5 // 4
        if self.database.setting("memory_limit") == default_memory_limit():
            self.database.rows(Sql(f"SET memory_limit = '{WATCH.machine_bytes // 2}B'"), {})

    @contextmanager
    def working(self) -> Iterator[None]:
        """Around a statement or a load, so that what stops the libraries is an `Error`."""
        hint = "If this statement is the cause, raise its floor or limit its size."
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
            hint = "RESET any of DuckDB's Arrow settings that you changed."
            raise NotSupported(f"Arrow cannot handle this data: {error}", hint=hint) from None

    def interrupt(self) -> None:
        self.threads.interrupt()
        for interrupt in (self.database.interrupt, *self.helpers):
            interrupt()

    def close(self) -> None:
        self.schedulers.close()
        self.threads.close()
        self.database.close()

    @contextmanager
    def private_database(self) -> Iterator[Database]:
        """An empty one for the length of a job, with this one's limits and interrupts."""
        with closing(Database(":memory:", False, self.threads.check)) as database:
            for name in ("memory_limit", "threads", "TimeZone"):
                database.rows(
                    Sql(f"SET {name} = {quote_text(str(self.database.setting(name)))}"), {}
                )
            self.helpers.append(database.interrupt)
            try:
                yield database
            finally:
                self.helpers.pop()

    def prepare_to_mine(self) -> Settings:
        """Follow DuckDB's own settings, and return ours with their defaults filled in."""
        query = Sql("SELECT current_setting('threads'), current_setting('memory_limit')")
        thread_count, memory_limit = self.database.row(query, {})
        self.threads.resize(thread_count)
        return self.settings.resolved(memory_limit)
