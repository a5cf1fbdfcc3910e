"""Watches the memory and the disk that all clients share, and stops a reader who fills them.

DuckDB gives only totals. So a statement is known by the rise that it has seen, and a TEMP table by
the growth while its owner was writing.
"""

import shutil
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

from basketry.db.database import Database
from basketry.errors import Error, Invalidated, LimitExceeded
from basketry.runtime.blame import Rise, likeliest_cause
from basketry.runtime.scratch import scratch_bytes, scratch_folder
from basketry.server.registry import Member, SessionRegistry
from basketry.settings import spell_bytes
from basketry.sqltext import Sql

_TICK_SECONDS, _IDLE_SECONDS = 0.025, 1
_STOPPING_SECONDS = 2  # for a statement to end and free what it holds
_USAGE = Sql("SELECT tag, memory_usage_bytes, temporary_storage_bytes FROM duckdb_memory()")
_KEYS = "keys and indexes"
_NEVER_SPILLED = ("ALLOCATOR", "ART_INDEX", "TRANSACTION")


class _Gauge(NamedTuple):
    level: int
    limit: int
    sqlstate: str


@dataclass
class _Account:
    """Of one connection."""

    statement: float = 0  # when it began
    rises: dict[str, Rise] = field(default_factory=dict)
    writes: int = 0  # as far as they have been seen
    temporary: Counter[str] = field(default_factory=Counter)  # bytes, by gauge


class Pressure:
    def __init__(
        self, database: Database, registry: SessionRegistry, memory: int, spill_folder: Path
    ) -> None:
        self._database, self._registry = database, registry
        self._memory, self._spill_folder = memory, spill_folder
        self._accounts: WeakKeyDictionary[Member, _Account] = WeakKeyDictionary()
        self._stored: dict[str, _Gauge] = {}
        self._stopped_at = 0.0
        self._is_closed = threading.Event()
        self.invalidation: Invalidated | None = None
        self._thread = threading.Thread(target=self._run, name="basketry", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._is_closed.set()
        self._thread.join()
        self._database.close()

    def _run(self) -> None:
        looked = 0.0
        while not self._is_closed.wait(_TICK_SECONDS):
            members = self._registry.members()
            if time.monotonic() > looked + _IDLE_SECONDS or any(
                each.was_active_since(looked - _TICK_SECONDS) for each in members
            ):
                looked = time.monotonic()
                try:
                    self._look(members, looked)
                except Invalidated as error:
                    self.invalidation = error
                    return
                except Error, OSError:  # it too may find no memory
                    continue

    def _look(self, members: list[Member], now: float) -> None:
        usage = self._database.rows(_USAGE, {})
        spilled = sum(on_disk for *_, on_disk in usage)
        sizes = Counter({tag: in_memory + on_disk for tag, in_memory, on_disk in usage})
        spill_room = (shutil.disk_usage(self._spill_folder).free + spilled) // 2
        scratch = scratch_bytes()
        scratch_room = (shutil.disk_usage(scratch_folder()).free + scratch) // 2
        unspillable = sum(sizes[tag] for tag in _NEVER_SPILLED)
        running = {
            "memory that DuckDB cannot spill": _Gauge(unspillable, self._memory * 3 // 4, "53200"),
            "disk space for spilling": _Gauge(spilled, spill_room * 9 // 10, "53100"),
            "disk space for scratch files": _Gauge(scratch, scratch_room, "53100"),
        }
        stored = {
            _KEYS: _Gauge(sizes["ART_INDEX"], self._memory // 4, "53200"),
            "rows": _Gauge(sizes["IN_MEMORY_TABLE"], (self._memory + spill_room) // 4, "53100"),
        }
        for member in members:
            self._accounts.setdefault(member, _Account())
        self._charge(members, stored)
        for member in members:
            if member.is_growing and (refusal := self.refusal_to_grow(member)):
                member.cancel(refusal)
        for what, gauge in running.items():
            self._stop_cause([each for each in members if each.is_working], what, gauge, now)

    def _charge(self, members: list[Member], gauges: dict[str, _Gauge]) -> None:
        writing = [each for each in members if each.is_writing or self._has_written(each)]
        for what, gauge in gauges.items():
            growth = gauge.level - self._stored.get(what, gauge).level
            causes = [each for each in writing if _may_hold(each, what)]
            for member in members:
                account = self._accounts[member]
                size = account.temporary[what] + (growth // len(causes) if member in causes else 0)
                most = gauge.level if _may_hold(member, what) else 0
                account.temporary[what] = max(0, min(size, most))
        for member in members:
            self._accounts[member].writes = member.writes
        self._stored = gauges

    def _has_written(self, member: Member) -> bool:
        return member.writes != self._accounts[member].writes

    def refusal_to_grow(self, reader: Member) -> Error | None:
        """Each user has a gauge's limit, and all readers together twice that."""
        readers = [each for each in self._registry.members() if not each.user.may_write]
        for what, gauge in self._stored.items():
            by_user: Counter[str] = Counter()
            for each in readers:
                if (account := self._accounts.get(each)) and _may_hold(each, what):
                    by_user[each.user.name] += account.temporary[what]
            own = by_user[reader.user.name] if _may_hold(reader, what) else 0
            if own > gauge.limit or (own and by_user.total() > 2 * gauge.limit):
                return LimitExceeded(
                    f"The {what} of a reader's TEMP tables can take {spell_bytes(gauge.limit)}, "
                    "and those of all readers twice that.",
                    hint="Drop a TEMP table. One without keys and indexes can be much larger.",
                    sqlstate=gauge.sqlstate,
                )
        return None

    def _stop_cause(self, working: list[Member], what: str, gauge: _Gauge, now: float) -> None:
        rises = {}
        for member in working:
            account = self._accounts[member]
            if account.statement != member.began:
                account.statement, account.rises = member.began, {}
            rises[member] = account.rises.setdefault(what, Rise(member.began))
            rises[member].note(gauge.level)
        if gauge.level <= gauge.limit:
            return
        is_stopping = any(each.is_cancelled for each in working)
        if is_stopping and now < self._stopped_at + _STOPPING_SECONDS:
            return
        cause = likeliest_cause({at: rises[at] for at in working if not at.is_cancelled}, now)
        if cause and not cause.user.may_write:
            self._stopped_at = now
            message = (
                f"This statement took too much of the {what}, past {spell_bytes(gauge.limit)}."
            )
            hint = "Filter or aggregate its rows earlier."
            cause.cancel(LimitExceeded(message, hint=hint, sqlstate=gauge.sqlstate))


def _may_hold(member: Member, what: str) -> bool:
    return what != _KEYS or member.has_keys or member.user.may_write
