"""Connections to Dask schedulers. One is made when it is first needed, and again if it is lost."""

import threading
from typing import Any

from basketry.errors import Error, InvalidValue

_CONNECT_SECONDS = 5


class Schedulers:
    def __init__(self) -> None:
        self._given: dict[str, Any] = {}
        self._connected: dict[str, Any] = {}
        self._lock = threading.Lock()

    def adopt(self, client: Any) -> str:
        """Use the caller's client, and leave it open. Returns its scheduler's address."""
        address = getattr(getattr(client, "scheduler", None), "address", None)
        if not isinstance(address, str) or not hasattr(client, "submit") or client.asynchronous:
            raise InvalidValue("A cluster is an open dask.distributed Client, or an address.")
        self._given[address] = client
        return address

    def client(self, address: str) -> Any:
        with self._lock:
            for known in (self._given, self._connected):
                if address in known and known[address].status == "running":
                    return known[address]
            self.close()
            self._connected[address] = _connect(address)
            return self._connected[address]

    def close(self) -> None:
        while self._connected:
            self._connected.popitem()[1].close()


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        hint = 'In a clone of Basketry, run: pip install ".[cluster]"'
        raise Error("A cluster needs the extra [cluster], which brings Dask.", hint=hint) from None
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False, name="basketry")
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        reason = error.__cause__ or error
        raise Error(
            f"Cannot reach a Dask scheduler at {address}: {reason}",
            hint="Start one with `dask scheduler`, or RESET mine_cluster to mine here.",
            sqlstate="08001",
        ) from None
