"""The served database: opened once, locked down, and shared by all clients' connections."""

import shutil
import tempfile
import threading
from collections.abc import Callable, Container, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from basketry.cluster.schedulers import Schedulers
from basketry.db.database import TUNING, Database, Recast
from basketry.db.database_file import Piece
from basketry.db.parser import pure_functions
from basketry.engine.session import Host, Session
from basketry.errors import Error, InvalidValue
from basketry.opening import open_session
from basketry.planning.dependencies import Name
from basketry.runtime.cache import Cache
from basketry.server.admission import SHARES, Admission
from basketry.server.auth.users import Users
from basketry.server.backups import pieces_of_file, pieces_of_memory
from basketry.server.guard import Guard, refused_functions
from basketry.server.huge_values import define_size_check
from basketry.server.postgres.catalog import install_catalog
from basketry.server.pressure import Pressure
from basketry.server.registry import Member, SessionRegistry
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
_SPILL = "basketry-spill-"
_LEAST_MEMORY = 64_000_000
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
    read_only: bool = False


class ServedDatabase:
    def __init__(self, options: ServeOptions, registry: SessionRegistry, users: Users) -> None:
        self.folder = options.folder and options.folder.resolve()
        self.users, self.is_read_only, self._registry = users, options.read_only, registry
        self.upgrading = threading.Lock()
        with ExitStack() as self._cleanup:
            # These last longer than DuckDB's use of them. To close any handle of the database's
            # file would release DuckDB's lock on it.
            outer = self._cleanup.enter_context(ExitStack())
            root = open_session(options.database, options.read_only, options.sample)
            self.database = self._cleanup.enter_context(closing(root)).database
            self.name = str(self._ask("SELECT current_database()")[0][0])
            path = options.database and options.database.resolve()
            self._file = path and outer.enter_context(open(path, "rb", buffering=0))
            self._spill = outer.enter_context(_spill_folder(None if self.is_read_only else path))
            self._share_resources(options)
            registry.show_in(self.database)
            define_size_check(self.database, self._memory)
            pure_functions()  # it takes a while, so no client should wait for it
            self.names = install_catalog(self.database)
            listed = "SELECT function_name FROM duckdb_functions() WHERE internal AND function_type"
            table_functions = {name for (name,) in self._ask(f"{listed} ^@ 'table'")}
            self._refused = refused_functions(table_functions)
            self._lock_down()
            watching = Database(self.database, False, lambda: None)
            self.pressure = Pressure(watching, registry, self._memory, self._spill)
            self._cleanup.callback(self.pressure.close)
            self._cleanup = self._cleanup.pop_all()

    def _share_resources(self, options: ServeOptions) -> None:
        memory = options.memory or self.database.setting("memory_limit")
        self._memory = parse_bytes(memory)
        if self._memory < _LEAST_MEMORY:
            raise InvalidValue(f"--memory must be at least {spell_bytes(_LEAST_MEMORY)}.")
        self._set("memory_limit", f"'{self._memory}B'")
        self._set("temp_directory", quote_text(str(self._spill)))
        self._set("max_temp_directory_size", f"'{shutil.disk_usage(self._spill).free // 2}B'")
        self._set("scheduler_process_partial", "true")  # so that long queries take turns
        mining_bytes = self._memory // 2
        self._admission = Admission(mining_bytes)
        self.ceiling = (
            Settings(mine_memory=spell_bytes(mining_bytes), mine_max_results=options.max_results)
            .changed("mine_cluster", options.cluster)
            .changed("mine_cache", options.cache)
            .resolved(memory)
        )
        megabytes = mining_bytes // SHARES // 10**6 or 1
        self.defaults = replace(self.ceiling, mine_memory=f"{megabytes}MB")
        self._cache = Cache(self.ceiling.cache_bytes)
        self._cleanup.callback(self._cache.resize, 0)
        self.schedulers = self._cleanup.enter_context(closing(Schedulers()))
        if self.ceiling.mine_cluster:
            self.schedulers.client(self.ceiling.mine_cluster)  # to fail now, not at a MINE

    def close(self) -> None:
        self._cleanup.close()

    def open_session(
        self, member: Member, recast: Recast, granted: Callable[[], Container[Name]] | None
    ) -> Session:
        """A client's session. It streams its rows, and mines within the server's limits."""

        @contextmanager
        def admit(size: int) -> Iterator[None]:
            with self._admission.holding(member.user, size, partial(member.wait_for, "mining")):
                member.waits_for = None
                yield

        host = Host(
            self.defaults,
            self.ceiling,
            recast,
            admit,
            self.schedulers,
            self._cache,
            member.user.name,
            self._admission.largest,
            granted,
        )
        session = Session(self.database, False, host)
        if not member.user.may_write:
            session.database.tune(f"SET operator_memory_limit = '{self._memory // SHARES}B'")
        return session

    def guard(self, may_write: bool) -> Guard:
        return Guard(may_write, self.folder, self._refused)

    def backup(self, check: Callable[[], None]) -> Generator[Piece]:
        with closing(Database(self.database, False, check)) as database:
            if self._file:
                yield from pieces_of_file(self._file, database, self._registry, check)
            else:
                yield from pieces_of_memory(self.name, database, self._spill)

    def _lock_down(self) -> None:
        for name in _SWITCHED_OFF:
            self._set(name, "false")
        if self.folder:
            self._set("allowed_directories", f"[{quote_text(str(self.folder))}]")
        self._set("allowed_configs", str([*CLIENT_SETTINGS, *_SET_AT_CONNECT, *TUNING]))
        self._set("enable_external_access", "false")
        self._set("lock_configuration", "true")

    def _set(self, name: str, value: str) -> None:
        self._ask(f"SET GLOBAL {name} = {value}")

    def _ask(self, text: str) -> list[tuple[Any, ...]]:
        return self.database.rows(Sql(text), {})


@contextmanager
def _spill_folder(database: Path | None) -> Iterator[Path]:
    """DuckDB lets every client read the files in it. So it is a new one, which holds no others."""
    home = database and Path(f"{database}.tmp")
    try:
        if home:
            home.mkdir(exist_ok=True)
            for left in home.glob(f"{_SPILL}*"):  # by a server that was killed
                shutil.rmtree(left, ignore_errors=True)
        folder = tempfile.TemporaryDirectory(prefix=_SPILL, dir=home, ignore_cleanup_errors=True)
    except OSError as error:
        raise Error(f"Cannot make a folder in {home or 'TMPDIR'}: {error.strerror}.") from None
    try:
        with folder as name:
            yield Path(name)
    finally:
        with suppress(OSError):
            if home:
                home.rmdir()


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
