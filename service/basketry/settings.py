"""The `mine_*` settings of a connection."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from typing import Any

from basketry.errors import InvalidValue

METHODS = ("auto", "pmm_plus", "pmm", "amm", "seqp", "seqa", "common_counting")
KERNELS = ("auto", "fastarm")

_LARGEST_COUNT = 2**62
_SIZE = re.compile(r"\s*(\d{1,18}\.?\d{0,18})\s*(?:([kmgtp])(i?)b?|b|bytes?)\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Settings:
    mine_method: str = "auto"
    mine_kernel: str = "auto"
    mine_memory: str | None = None  # half of DuckDB's memory_limit
    mine_partition_baskets: int | None = None
    mine_max_results: int = 20_000_000
    mine_cluster: str | None = None
    mine_cache: str | None = None  # half of mine_memory

    def changed(self, name: str, value: str | None) -> Settings:
        """With one setting changed. None restores its default."""
        _require_known(name)
        parsed = getattr(Settings(), name) if value is None else _PARSERS[name](name, value)
        return replace(self, **{name: parsed})

    def shown(self, name: str) -> object:
        _require_known(name)
        return getattr(self, name)

    def resolved(self, duckdb_memory_limit: str) -> Settings:
        """With the default memory filled in. DuckDB's own default follows a container's limit."""
        memory = self.mine_memory or spell_bytes(parse_bytes(duckdb_memory_limit) // 2)
        cache = self.mine_cache or spell_bytes(parse_bytes(memory) // 2)
        return replace(self, mine_memory=memory, mine_cache=cache)

    @property
    def cache_bytes(self) -> int:
        assert self.mine_cache, "resolve the settings first"
        return 0 if self.mine_cache == "0" else parse_bytes(self.mine_cache)

    @property
    def memory_bytes(self) -> int:
        assert self.mine_memory, "resolve the settings first"
        return parse_bytes(self.mine_memory)


def parse_bytes(size: str) -> int:
    """In DuckDB's units.

    >>> parse_bytes("1.5kB"), parse_bytes("2 MiB")
    (1500, 2097152)
    """
    match = _SIZE.fullmatch(size)
    if not match:
        raise InvalidValue(f"'{size}' is not a size.", hint="Write it like '512MB' or '4GiB'.")
    number, prefix, is_binary = match.groups()
    power = "kmgtp".index(prefix.lower()) + 1 if prefix else 0
    return int(Decimal(number) * (1024 if is_binary else 1000) ** power)


def spell_bytes(size: int) -> str:
    """Rounded up."""
    return f"{math.ceil(size / 10**6)}MB" if size > 10**7 else f"{math.ceil(size / 1000)}KB"


def _require_known(name: str) -> None:
    if name not in _PARSERS:
        hint = f"The mining settings are {', '.join(_PARSERS)}."
        raise InvalidValue(f"There is no setting {name}.", hint=hint, sqlstate="42704")


def _count(name: str, value: str) -> int:
    try:
        number = Decimal(value)
        if 1 <= number <= _LARGEST_COUNT and number == int(number):
            return int(number)
    except InvalidOperation:
        pass
    raise InvalidValue(f"{name} must be a whole number from 1 to 2^62, not '{value}'.")


def _size(_: str, value: str) -> str:
    parse_bytes(value)
    return value.strip()


def _size_or_zero(name: str, value: str) -> str:
    return "0" if value.strip() == "0" or not parse_bytes(value) else _size(name, value)


def _address(name: str, value: str) -> str | None:
    if value.strip().lower() in ("", "none", "null"):
        return None
    if not re.fullmatch(r"((tcp|tls)://)?(\[[\w:.%]+\]|[\w.-]+):\d{1,5}", value.strip()):
        hint = "Write it like 'tcp://10.0.0.5:8786', or with tls://."
        raise InvalidValue(f"{name} must be a scheduler's address, not '{value}'.", hint=hint)
    return value.strip()


def _one_of(choices: tuple[str, ...]) -> Callable[[str, str], str]:
    def parse(name: str, value: str) -> str:
        if value.lower() not in choices:
            raise InvalidValue(f"{name} cannot be '{value}'. It is one of {', '.join(choices)}.")
        return value.lower()

    return parse


_PARSERS: dict[str, Callable[[str, str], Any]] = {
    "mine_method": _one_of(METHODS),
    "mine_kernel": _one_of(KERNELS),
    "mine_memory": _size,
    "mine_partition_baskets": _count,
    "mine_max_results": _count,
    "mine_cluster": _address,
    "mine_cache": _size_or_zero,
}
