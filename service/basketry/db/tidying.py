"""What a connection must undo, whatever became of its statement. No cancel may cut that short."""

import threading
from contextlib import suppress

import duckdb


class Tidying:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection
        self.shield = threading.Lock()  # while it is held, `interrupt` does nothing
        self.owed: list[str] = []

    def interrupt(self) -> None:
        if self.shield.acquire(blocking=False):
            try:
                with suppress(duckdb.ConnectionException):
                    self._connection.interrupt()
            finally:
                self.shield.release()

    def settle(self) -> None:
        """Run the statements that are owed. Those that a failed transaction refuses must wait."""
        while self.owed:
            try:
                with self.shield:
                    self._connection.execute(self.owed[0])
            except duckdb.Error as error:
                if "transaction is aborted" in str(error):
                    return
            del self.owed[0]
