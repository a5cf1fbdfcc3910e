"""The `mine_*` settings of a connection."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from typing import Any

from basketry.errors import InvalidValue

_LARGEST_COUNT = 2**62


@dataclass(frozen=True)
class Settings:
    mine_max_results: int = 20_000_000

    def changed(self, name: str, value: str | None) -> "Settings":
        """With one setting changed. None restores its default."""
        _require_known(name)
        parsed = getattr(Settings(), name) if value is None else _PARSERS[name](name, value)
        return replace(self, **{name: parsed})

    def shown(self, name: str) -> object:
        _require_known(name)
        return getattr(self, name)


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


_PARSERS: dict[str, Callable[[str, str], Any]] = {"mine_max_results": _count}
