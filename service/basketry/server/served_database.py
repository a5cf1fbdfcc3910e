"""The served database: opened once, locked down, and shared by all clients' connections."""

import os
import tempfile
import threading
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from basketry.cluster.schedulers import Schedulers
from basketry.db.database import Recast
from basketry.db.parser import pure_functions
from basketry.engine.session import Host, Session
from basketry.errors import InvalidValue
from basketry.opening import open_session
from basketry.runtime.cache import Cache
from basketry.server.admission import Admission
from basketry.server.guard import Guard, refused_functions
from basketry.server.postgres.catalog import install_catalog
from basketry.server.registry import SessionRegistry
from basketry.settings import Settings, parse_bytes, spell_bytes
from basketry.sqltext import Sql, quote_text

# DuckDB's settings that a client may change, for itself.
CLIENT_SETTINGS = (
    "timezone calendar default_order default_null_order integer_division explain_output "
    "ieee_floating_point_ops scalar_subquery_error_on_multiple_rows order_by_non_integer_literal"
).split()
_SET_AT_CONNECT = (
    "errors_as_json enable_progress_bar enable_progress_bar_print python_enable_replacements"
).split()
_LEAST_MEMORY = 64_000_000
_MINES_AT_ONCE = 4  # with the default mine_memory
_SWITCHED_OFF = (
    "autoinstall_known_extensions autoload_known_extensions allow_community_extensions "
    "allow_persistent_secrets python_enable_replacements"
).split()


@dataclass(frozen=True)
class ServeOptions:
    database: Path | None = None
    sample: bool = False
    folder: Path | None = None  # whose files clients may read, and writers write
    memory: str | None = None  # for DuckDB; mining gets half as much again
    max_results: int = Settings().mine_max_results
    cluster: str | None = None
    cache: str | None = None


class ServedDatabase:
    def __init__(self, options: ServeOptions, registry: SessionRegistry) -> None:
        self.folder = options.folder and options.folder.resolve()
        with ExitStack() as self._cleanup:
            root = open_session(options.database, read_only=False, sample=options.sample)
            self.database = self._cleanup.enter_context(closing(root)).database
            if not options.database:  # or DuckDB would spill into the current folder
                spill = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="basketry-"))
                self._set("temp_directory", quote_text(os.path.join(spill, "spill")))
            memory = options.memory or self.database.setting("memory_limit")
            if parse_bytes(memory) < _LEAST_MEMORY:
                raise InvalidValue(f"--memory must be at least {spell_bytes(_LEAST_MEMORY)}.")
            self._set("memory_limit", f"'{parse_bytes(memory)}B'")
            mining_bytes = parse_bytes(memory) // 2
            self.admission = Admission(mining_bytes)
            self.upgrading = threading.Lock()
            self.loads = Admission(1)
            self.ceiling = (
                Settings(
                    mine_memory=spell_bytes(mining_bytes), mine_max_results=options.max_results
                )
                .changed("mine_cluster", options.cluster)
                .changed("mine_cache", options.cache)
                .resolved(memory)
            )
            self._cache = Cache(self.ceiling.cache_bytes)
            self._cleanup.callback(self._cache.resize, 0)
            self.schedulers = self._cleanup.enter_context(closing(Schedulers()))
            if self.ceiling.mine_cluster:
                self.schedulers.client(self.ceiling.mine_cluster)  # to fail now, not at a MINE
            megabytes = mining_bytes // _MINES_AT_ONCE // 10**6 or 1
            self.defaults = replace(self.ceiling, mine_memory=f"{megabytes}MB")
            registry.show_in(self.database)
            pure_functions()  # it takes a while, so no client should wait for it
            self.names = install_catalog(self.database)
            self.name = str(self._ask("SELECT current_database()")[0][0])
            listed = "SELECT function_name FROM duckdb_functions() WHERE internal AND function_type"
            table_functions = {name for (name,) in self._ask(f"{listed} ^@ 'table'")}
            self._refused = refused_functions(table_functions)
            self._lock_down()
            self._cleanup = self._cleanup.pop_all()

    def close(self) -> None:
        self._cleanup.close()

    def open_session(self, recast: Recast) -> Session:
        """A client's session. It streams its rows, and mines within the server's limits."""
        host = Host(
            self.defaults,
            self.ceiling,
            recast,
            self.admission.holding,
            self.schedulers,
            self._cache,
        )
        return Session(self.database, False, host)

    def guard(self, may_write: bool) -> Guard:
        return Guard(may_write, self.folder, self._refused)

    def _lock_down(self) -> None:
        for name in _SWITCHED_OFF:
            self._set(name, "false")
        if self.folder:
            self._set("allowed_directories", f"[{quote_text(str(self.folder))}]")
        self._set("allowed_configs", str([*CLIENT_SETTINGS, *_SET_AT_CONNECT]))
        self._set("enable_external_access", "false")
        self._set("lock_configuration", "true")

    def _set(self, name: str, value: str) -> None:
        self._ask(f"SET GLOBAL {name} = {value}")

    def _ask(self, text: str) -> list[tuple[Any, ...]]:
        return self.database.rows(Sql(text), {})


def require_apart(folder: Path, *private: Path | None) -> None:
    """Clients could read or overwrite whatever is in the folder."""
    if not folder.is_dir():
        raise InvalidValue(f"--files must name a folder, and {folder} is none.")
    for path in filter(None, private):
        if path.resolve().is_relative_to(folder.resolve()):
            raise InvalidValue(
                f"The folder {folder} holds {path}, which clients must not reach.",
                hint="Give --files a folder of its own.",
            )
