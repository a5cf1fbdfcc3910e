"""Statements run on the server; files and data frames are read here."""

import json
from collections.abc import Iterator
from itertools import groupby

from basketry.engine.session import Session
from basketry.errors import NotSupported
from basketry.language.script import Statement
from basketry.remote.database import RemoteDatabase
from basketry.remote.link import Link
from basketry.result import Result
from basketry.sqltext import Sql, join, quote_text
from basketry.views.load_record import Load


class RemoteDriver:
    """Its session is an empty database in memory."""

    def __init__(self, url: str, password: str | None, read_only: bool) -> None:
        self.session = Session(":memory:", read_only=False)
        zone = self.session.database.setting("TimeZone")
        settings = {"default_transaction_read_only": str(read_only), "TimeZone": zone}
        self._link = Link(url, password, settings)
        self.destination = RemoteDatabase(self._link, self.session.database)
        self.session.helpers.append(self._link.cancel)

    def close(self) -> None:
        self.session.close()
        self._link.close()

    def register(self, name: str, frame: object) -> None:
        """Copies the frame to a temporary table."""
        self.session.threads.resume()
        self.session.database.register("frame", frame)
        try:
            self.destination.copy("FROM temp.frame", name)
        finally:
            self.session.database.unregister("frame")

    def record_load(self, load: Load) -> None:
        list(self._link.run(Sql(f"RECORD {quote_text(json.dumps(load))}")))

    def results(self, statements: list[Statement]) -> Iterator[Result]:
        session = self.session
        # MINEs that follow each other go together, so that the server can batch them.
        for _, group in groupby(statements, key=lambda each: each.may_mine or id(each)):
            with session.turn, session.working():
                session.threads.resume()
                session.threads.progress.begin("Running on the server")
                script = [self.destination.with_values(_answerable(each)) for each in group]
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
