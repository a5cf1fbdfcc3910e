"""Exact frequent-itemset mining as SQL over DuckDB."""

# Importing on first use lets the command line start, or print its help, without DuckDB.
from basketry.errors import Error, Interrupted, LimitExceeded
lazy from basketry.connection import Connection
lazy from basketry.opening import connect
lazy from basketry.query import Query
lazy from basketry.result import Result

__version__ = "0.1.0"
__all__ = ["Connection", "Error", "Interrupted", "LimitExceeded", "Query", "Result", "connect"]
