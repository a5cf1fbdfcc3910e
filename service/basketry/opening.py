"""Opens a database: a file, one in memory, or one that `basketry serve` holds."""

import os
from importlib.resources import as_file, files

from basketry.addresses import is_server
from basketry.connection import Connection
from basketry.errors import InvalidValue
lazy from basketry.remote.connection import RemoteConnection


def connect(
    path: str | os.PathLike[str] | None = None,
    *,
    read_only: bool = False,
    sample: bool = False,
    password: str | None = None,
    cluster: object = None,
) -> Connection:
    """Open a DuckDB file or a server's postgresql:// URL; without either, a database in memory.

    With `sample`, that database holds the synthetic shop as the table `sales`. `cluster` is a
    Dask client, or a scheduler's address, to mine on.
    """
    if sample and path is not None:
        raise InvalidValue("The sample shop opens in memory, so it takes no database file.")
    if not isinstance(path, str | os.PathLike | None):
        raise InvalidValue(f"A database is named by its path, not by {path!r}.")
    if is_server(path):
        if cluster is not None:
            raise InvalidValue("A server's cluster is chosen with basketry serve --cluster.")
        return RemoteConnection(str(path), password, read_only)
    connection = Connection(os.fspath(path or ":memory:"), read_only, cluster)
    if sample:
        with as_file(files("basketry.sample_db") / "sales.parquet") as sales:
            connection.sql("CREATE TABLE sales AS FROM read_parquet(?)", [str(sales)])
    return connection
