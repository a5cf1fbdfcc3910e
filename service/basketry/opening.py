"""Opens a database: a file, one in memory, or one that `basketry serve` holds."""

import os
from contextlib import ExitStack
from importlib.resources import as_file, files

import duckdb

from basketry.addresses import is_server
from basketry.connection import Connection
from basketry.engine.driver import LocalDriver
from basketry.engine.session import Session
from basketry.errors import InvalidValue
from basketry.settings import Settings
from basketry.sqltext import Sql
lazy from basketry.remote.driver import RemoteDriver


def connect(
    path: str | os.PathLike[str] | duckdb.DuckDBPyConnection | None = None,
    *,
    read_only: bool = False,
    sample: bool = False,
    password: str | None = None,
    cluster: object = None,
) -> Connection:
    """Open a DuckDB file or a server's postgresql:// URL; without either, a database in memory.

    A DuckDB connection is used as it is, and left open.
    With `sample`, that database holds the synthetic shop as the table `sales`. `cluster` is a
    Dask client, or a scheduler's address, to mine on.
    """
    if sample and path is not None:
        raise InvalidValue("The sample shop opens in memory, so it takes no database file.")
    if read_only and path is None:
        raise InvalidValue("Only a database file or a server can be opened read-only.")
    if isinstance(path, duckdb.DuckDBPyConnection):
        if read_only:
            raise InvalidValue("A DuckDB connection is made read-only when it is opened.")
        return Connection(LocalDriver(open_session(path, False, False, cluster)))
    if not isinstance(path, str | os.PathLike | None):
        raise InvalidValue(f"A database is named by its path, not by {path!r}.")
    if is_server(path):
        if cluster is not None:
            raise InvalidValue("A server's cluster is chosen with basketry serve --cluster.")
        return Connection(RemoteDriver(str(path), password, read_only))
    return Connection(LocalDriver(open_session(path, read_only, sample, cluster)))


def open_session(
    path: str | os.PathLike[str] | duckdb.DuckDBPyConnection | None,
    read_only: bool,
    sample: bool,
    cluster: object = None,
) -> Session:
    with ExitStack() as on_failure:
        place = (
            path if isinstance(path, duckdb.DuckDBPyConnection) else os.fspath(path or ":memory:")
        )
        session = Session(place, read_only)
        on_failure.callback(session.close)
        if isinstance(cluster, str):
            session.change_setting("mine_cluster", cluster)
        elif cluster is not None:
            session.settings = Settings(mine_cluster=session.schedulers.adopt(cluster))
        if sample:
            with as_file(files("basketry.sample_db") / "sales.parquet") as sales:
                create = Sql("CREATE TABLE sales AS FROM read_parquet($path)")
                session.database.run(create, {"path": str(sales)})
        on_failure.pop_all()
    return session
