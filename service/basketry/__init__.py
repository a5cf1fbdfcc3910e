"""Exact frequent-itemset mining as SQL over DuckDB."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from basketry.errors import Error, Interrupted, LimitExceeded

if TYPE_CHECKING:
    from basketry.connection import Connection
    from basketry.opening import connect
    from basketry.query import Query
    from basketry.result import Result

__version__ = "0.1.0"
__all__ = ["Connection", "Error", "Interrupted", "LimitExceeded", "Query", "Result", "connect"]

_HOMES = {"Connection": "connection", "connect": "opening", "Query": "query", "Result": "result"}


def __getattr__(name: str) -> Any:
    # Importing on first use lets the command line start, or print its help, without DuckDB.
    if name not in _HOMES:
        raise AttributeError(f"module 'basketry' has no attribute {name!r}")
    return getattr(import_module(f"basketry.{_HOMES[name]}"), name)
