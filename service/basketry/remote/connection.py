"""Statements run on the server; files and data frames are read here."""

from collections.abc import Iterator
from itertools import groupby

from basketry.connection import Connection
from basketry.errors import NotSupported
from basketry.language.script import Statement
from basketry.remote.database import RemoteDatabase
from basketry.remote.link import Link
from basketry.result import Result
from basketry.sqltext import join
lazy from basketry.loading.destination import Destination


class RemoteConnection(Connection):
    def __init__(self, url: str, password: str | None, read_only: bool) -> None:
        super().__init__(":memory:", read_only=False)
        settings = {"default_transaction_read_only": str(read_only)}
        self._link = Link(
            url, password, settings | {"TimeZone": self._database.setting("TimeZone")}
        )
        self._served = RemoteDatabase(self._link, self._database)
        self._session.helpers.append(self._link.cancel)

    def close(self) -> None:
        super().close()
        self._link.close()

    def register(self, name: str, frame: object) -> None:
        """Copies the frame to a temporary table."""
        with self._turn:
            self._threads.resume()
            self._database.register("frame", frame)
            try:
                self._served.copy("FROM temp.frame", name)
            finally:
                self._database.unregister("frame")

    @property
    def _destination(self) -> Destination:
        return self._served

    def _results(self, statements: list[Statement]) -> Iterator[Result]:
        # MINEs that follow each other go together, so that the server can batch them.
        for _, group in groupby(statements, key=lambda each: each.may_mine or id(each)):
            with self._turn, self._session.working():
                self._threads.resume()
                self._threads.progress.begin("Running on the server")
                script = [self._served.with_values(_answerable(each)) for each in group]
                results = self._link.run(join(";\n", script))
                first = next(results)
            yield first
            yield from results


def _answerable(statement: Statement) -> Statement:
    tokens = statement.tokens
    if tokens.starts_with("COPY") and {"stdin", "stdout"} & {*tokens.spelling()}:
        hint = "Use .load or .output, or a PostgreSQL client."
        raise NotSupported("This COPY needs a PostgreSQL client.", at=tokens.locate(), hint=hint)
    return statement
