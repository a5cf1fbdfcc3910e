"""The user's macros and views, which can hide a draw or a window from whoever reads a query."""

from collections.abc import Callable

from basketry.language.tokens import Tokens, tokenize
from basketry.sqltext import Sql

# The name and text of each view and macro. A table with a trigger is listed too, without text.
Listed = list[tuple[str, str | None]]
_NO_CALLS = {"", *"and or not in any group over rollup cube sets columns filter row_number".split()}


class Definitions:
    def __init__(self, read: Callable[[], Listed], version: Callable[[], object]) -> None:
        """Reading takes longer than a small MINE, so it is repeated only when `version` changes."""
        self._read, self._version = read, version
        self._known: tuple[object, Listed] | None = None

    def called_by(self, tokens: Tokens) -> list[Tokens]:
        """The macros that it calls, and all that those may use."""
        calls = (index for index in tokens.indices() if tokens.key(index + 1) == "(")
        return self._behind({(tokens.name(index) or "").lower() for index in calls} - _NO_CALLS)

    def used_by(self, tokens: Tokens) -> list[Tokens]:
        """Views too. This goes by names, so it may find too many."""
        return self._behind(_calls_and_tables(tokens))

    def _behind(self, names: set[str]) -> list[Tokens]:
        if not names:
            return []
        if self._known is None or self._known[0] != self._version():
            self._known = self._version(), self._read()
        unread, found = [(name.lower(), text) for name, text in self._known[1] if text], []
        while reached := [tokenize(Sql(text)) for name, text in unread if name in names]:
            unread = [(name, text) for name, text in unread if name not in names]
            names = names.union(*map(_calls_and_tables, reached))
            found += reached
        return found


def _calls_and_tables(tokens: Tokens) -> set[str]:
    return {
        (tokens.name(index) or "").lower()
        for index in tokens.indices()
        if tokens.key(index + 1) == "(" or tokens.key(index - 1) in ("FROM", "JOIN", ",", ".")
    }
