"""Every error that a user can cause. SQLSTATE codes are PostgreSQL's (its manual, appendix A)."""

from contextlib import suppress
from dataclasses import dataclass
from unicodedata import east_asian_width

lazy import psycopg

_EXCERPT_REACH = 60  # characters shown on either side of the place


@dataclass(frozen=True)
class Location:
    """A place in the text that the user wrote."""

    text: str
    offset: int

    def excerpt(self) -> str:
        """The line, with a caret under the place.

        >>> print(Location("SELECT 1,\\n  nope", 12).excerpt())
        LINE 2:   nope
                  ^
        """
        before = self.text[: self.offset].rpartition("\n")[2]
        after = self.text[self.offset :].partition("\n")[0].rstrip()
        if len(before) > _EXCERPT_REACH:
            before = "..." + before[-_EXCERPT_REACH:]
        if len(after) > _EXCERPT_REACH:
            after = after[:_EXCERPT_REACH] + "..."
        line = self.text.count("\n", 0, self.offset) + 1
        lead = f"LINE {line}: {before}"
        width = sum(2 if east_asian_width(character) in "WF" else 1 for character in lead)
        return f"{lead}{after}\n{' ' * width}^".replace("\t", " ")


class Error(Exception):
    """`message` names the cause, `hint` what to change, and `position` where (from 0)."""

    sqlstate = "42000"

    def __init__(
        self,
        message: str,
        *,
        at: Location | None = None,
        hint: str | None = None,
        sqlstate: str | None = None,
    ) -> None:
        super().__init__(message)
        self.message, self.location, self.hint = message, at, hint
        self.sqlstate = sqlstate or self.sqlstate

    @property
    def position(self) -> int | None:
        return self.location.offset if self.location else None

    def __str__(self) -> str:
        excerpt = self.location.excerpt() if self.location else None
        return "\n".join(filter(None, [self.message, excerpt, self.hint and f"Hint: {self.hint}"]))


class InvalidSyntax(Error):
    sqlstate = "42601"


class InvalidValue(Error):
    sqlstate = "22023"


class NotSupported(Error):
    sqlstate = "0A000"


class Forbidden(Error):
    sqlstate = "42501"


class LimitExceeded(Error):
    """The job is past a stated limit. Nothing is ever cut short instead."""

    sqlstate = "54000"


class RowError(Error):
    """DuckDB met it while it worked on rows, so its message may quote anyone's data."""

    @property
    def condition(self) -> str:
        """PostgreSQL's name for its kind, such as UniqueViolation."""
        with suppress(KeyError):
            return psycopg.errors.lookup(self.sqlstate).__name__
        return self.sqlstate


class Invalidated(Error):
    """After a fatal error, DuckDB refuses all work until the database is opened anew."""

    sqlstate = "57P02"


class Interrupted(Error):
    sqlstate = "57014"

    def __init__(self, message: str = "The statement was interrupted.") -> None:
        super().__init__(message)
