"""The state of one connection."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count

from basketry.catalog.store import Catalog
from basketry.mining.workers import Workers
from basketry.settings import Settings
from basketry.sqltext import Sql, quote_text
from basketry.store.database import Database


class Session:
    def __init__(self, path: str, read_only: bool) -> None:
        self.workers = Workers()
        self.database = Database(path, read_only, self.workers.check)
        self.catalog = Catalog(self.database)
        self.settings = Settings()
        self.numbers = count()  # for the names of temporary objects
        self._private: list[Database] = []

    def interrupt(self) -> None:
        self.workers.interrupt()
        for database in (self.database, *self._private):
            database.interrupt()

    def close(self) -> None:
        self.workers.close()
        self.database.close()

    @contextmanager
    def private_database(self) -> Iterator[Database]:
        """An empty one for the length of a job, with this one's limits and interrupts."""
        with closing(Database(":memory:", False, self.workers.check)) as database:
            for name in ("memory_limit", "threads", "TimeZone"):
                database.rows(
                    Sql(f"SET {name} = {quote_text(str(self.database.setting(name)))}"), {}
                )
            self._private.append(database)
            try:
                yield database
            finally:
                self._private.pop()

    def prepare_to_mine(self) -> Settings:
        """Follow DuckDB's own settings, and return ours with their defaults filled in."""
        query = Sql("SELECT current_setting('threads'), current_setting('memory_limit')")
        threads, memory_limit = self.database.row(query, {})
        self.workers.resize(threads)
        return self.settings.resolved(memory_limit)
