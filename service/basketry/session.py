"""The state of one connection."""

from dataclasses import dataclass, field

from basketry.mining.workers import Workers
from basketry.settings import Settings
from basketry.sqltext import Sql
from basketry.store.database import Database


@dataclass
class Session:
    database: Database
    workers: Workers
    settings: Settings = field(default_factory=Settings)

    def prepare_to_mine(self) -> Settings:
        """Follow DuckDB's own settings, and return ours with their defaults filled in."""
        query = Sql("SELECT current_setting('threads'), current_setting('memory_limit')")
        threads, memory_limit = self.database.row(query, {})
        self.workers.resize(threads)
        return self.settings.resolved(memory_limit)
