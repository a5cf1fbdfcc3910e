"""A client's side of the translation of its statements: what it may be asked, and a cache."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from basketry.binding.namespace import Namespace
from basketry.db.database import Database
from basketry.db.schema_changes import Listing
from basketry.errors import Error
from basketry.language.script import Statement
from basketry.language.spans import find_mines
from basketry.language.tokens import Tokens, tokenize
from basketry.server.postgres.catalog import CatalogNames
from basketry.server.postgres.dialect import Translated, translate
from basketry.server.postgres.edits import Edits
from basketry.server.postgres.refusals import as_refusal
from basketry.sqltext import Sql, compose

if TYPE_CHECKING:
    from basketry.server.commands.client import Client

_MOST_REMEMBERED = 1000
_LONGEST_REMEMBERED = 10_000  # characters


@dataclass(frozen=True)
class Translator:
    client: Client

    def translated(self, statement: Tokens, applies: bool) -> Translated:
        key, answers = (
            (statement.source.text, statement.first, statement.last),
            self._answers("names"),
        )
        found: Translated | None = answers.get(key)
        if found is None:
            try:
                found = translate(statement, self, applies)
            except Error as error:
                raise as_refusal(error, statement) from None
            is_short = len(statement.source.text) <= _LONGEST_REMEMBERED
            if applies and is_short and found.context.is_repeatable:
                answers[key] = found
        return replace(found, tokens=self.client.rights.runnable(found.tokens))

    def remembered[Answer](
        self, key: object, find: Callable[[], Answer], listing: Listing = "names"
    ) -> Answer:
        if key not in (answers := self._answers(listing)):
            answers[key] = find()
        answer: Answer = answers[key]
        return answer

    def _answers(self, listing: Listing) -> dict[object, Any]:
        """Whatever changes a view or a macro counts as a change of names too."""
        answers = self.namespace.remembered(
            f"translations by {listing}", listing, dict[object, Any]
        )
        if len(answers) > _MOST_REMEMBERED:
            answers.clear()
        self.database.changes.note_reading(listing)
        return answers

    def describe(self, query: Sql) -> list[tuple[str, str, str | None]]:
        tokens = tokenize(compose("DESCRIBE {}", query))
        if "$" in query.text:
            tokens = without_parameters(tokens)
        tokens = self.client.rights.runnable(tokens)
        if find_mines(tokens):
            (result,) = self.client.run([Statement(tokens, {})])
            batches = result.rows.stream or result.rows.table.to_batches()
            rows = [
                row for batch in batches for row in zip(*batch.to_pydict().values(), strict=True)
            ]
        else:
            rows = self.database.rows_unless_unbound(tokens.sql)
        return [(name, kind, default) for name, kind, _, _, default, _ in rows]

    @property
    def catalog_names(self) -> CatalogNames:
        return self.client.served.names

    @property
    def namespace(self) -> Namespace:
        return self.client.session.namespace

    @property
    def database(self) -> Database:
        return self.client.session.database

    def ask(self, text: str) -> list[tuple[Any, ...]]:
        return self.client.ask(text)

    def checked(self, statement: Tokens) -> Tokens:
        return self.client.guard.checked(statement)

    def require_rights(self, statement: Tokens) -> None:
        self.client.rights.require_as_written(statement)

    def evaluate(self, select: str) -> Any:
        return self.ask(self.client.rights.runnable(tokenize(Sql(select))).sql.text)[0][0]

    def setting(self, name: str) -> str | None:
        return self.client.setting(name)

    def set_variable(self, name: str, value: str | None, is_local: bool) -> None:
        self.client.set_variable(name, value, is_local)


def without_parameters(tokens: Tokens) -> Tokens:
    edits = Edits(tokens)
    for index in tokens.indices():
        if tokens.key(index) in ("$", "?"):
            edits.replace(index, index + 2 if tokens.key(index) == "$" else index + 1, " NULL ")
    return edits.applied()
